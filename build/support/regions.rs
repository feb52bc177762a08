//! Finds the bounds of an address that guarded code has loaded from memory.

/// The allocations of one call. `count` pairs of a start and a size follow it.
#[repr(C)]
struct Regions {
    callers: *const Regions,
    count: usize,
}

#[repr(C)]
struct Bounds {
    offset: usize,
    size: usize,
}

/// The end of one allocation may be the start of another, so the bounds span all that the address touches.
#[unsafe(no_mangle)]
unsafe extern "C" fn terrane_find_bounds(address: *const u8, mut list: *const Regions) -> Bounds {
    let mut before = 0;
    let mut after = 0;
    while let Some(regions) = unsafe { list.as_ref() } {
        for &[start, size] in unsafe { std::slice::from_raw_parts(list.add(1).cast::<[usize; 2]>(), regions.count) } {
            let offset = (address as usize).wrapping_sub(start);
            if offset <= size {
                before = offset.max(before);
                after = (size - offset).max(after);
            }
        }
        list = regions.callers;
    }
    Bounds { offset: before, size: before + after }
}
