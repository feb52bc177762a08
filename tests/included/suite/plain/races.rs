//! Functions that are given memory which other threads write.

pub fn set(out: &mut [u32], at: usize, value: u32) {
    out[at] = value;
}

pub fn sort(keys: &mut [u32]) {
    keys.sort_unstable();
}

pub fn tail(keys: &mut [u32], from: usize) -> &mut [u32] {
    &mut keys[from..]
}

/// Stands for a race that changes the index between a library's check and its use.
pub fn unchecked(table: &[u32], index: &usize) -> u32 {
    // SAFETY: not so. The guards must catch it.
    unsafe { *table.as_ptr().wrapping_add(*index) }
}

/// The same for a table of its own, through an address that has been in memory.
pub fn unchecked_local(index: &usize) -> u32 {
    let table = [1, 2, 3, 4];
    // SAFETY: not so.
    unsafe { *std::hint::black_box(&table[..]).as_ptr().wrapping_add(*index) }
}

/// The same for a reference that only its caller follows.
pub fn unchecked_reference<'a>(table: &'a [u32], index: &usize) -> &'a u32 {
    // SAFETY: not so.
    unsafe { &*table.as_ptr().wrapping_add(*index) }
}
