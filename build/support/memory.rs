//! What the C library does for the host: copying, filling and comparing a number of bytes that is not constant.
//!
//! The accesses are volatile, or LLVM would turn these loops back into calls of the C library. The number in a name
//! divides both addresses. Each function needs its ranges to be valid.

#[inline(always)]
unsafe fn copy_element<T>(to: *mut u8, from: *const u8, offset: usize) {
    unsafe { to.add(offset).cast::<T>().write_volatile(from.add(offset).cast::<T>().read_volatile()) }
}

#[inline(always)]
unsafe fn copy_up<T>(to: *mut u8, from: *const u8, bytes: usize) {
    if size_of::<T>() == 1 {
        return unsafe { write_bytes(to, bytes, |offset| from.add(offset).read_volatile()) };
    }
    let whole = bytes / size_of::<T>();
    for index in 0..whole {
        unsafe { copy_element::<T>(to, from, index * size_of::<T>()) }
    }
    for offset in whole * size_of::<T>()..bytes {
        unsafe { copy_element::<u8>(to, from, offset) }
    }
}

/// Writes each byte that `byte` gives, a word at a time where it can. Each store to a GPU's local memory goes to L2.
#[inline(always)]
unsafe fn write_bytes(to: *mut u8, bytes: usize, byte: impl Fn(usize) -> u8) {
    let head = bytes.min((to as usize).wrapping_neg() % 4);
    let mut offset = 0;
    while offset < head {
        unsafe { to.add(offset).write_volatile(byte(offset)) }
        offset += 1;
    }
    while bytes - offset >= 4 {
        let word = u32::from_le_bytes(std::array::from_fn(|index| byte(offset + index)));
        unsafe { to.add(offset).cast::<u32>().write_volatile(word) }
        offset += 4;
    }
    while offset < bytes {
        unsafe { to.add(offset).write_volatile(byte(offset)) }
        offset += 1;
    }
}

#[inline(always)]
unsafe fn fill<T: Copy>(to: *mut u8, bytes: usize, byte: u8, repeated: T) {
    if size_of::<T>() == 1 {
        return unsafe { write_bytes(to, bytes, |_| byte) };
    }
    let whole = bytes / size_of::<T>();
    for index in 0..whole {
        unsafe { to.cast::<T>().add(index).write_volatile(repeated) }
    }
    for offset in whole * size_of::<T>()..bytes {
        unsafe { to.add(offset).write_volatile(byte) }
    }
}

#[inline(always)]
unsafe fn copy_down<T>(to: *mut u8, from: *const u8, bytes: usize) {
    let whole = bytes / size_of::<T>();
    for offset in (whole * size_of::<T>()..bytes).rev() {
        unsafe { copy_element::<u8>(to, from, offset) }
    }
    for index in (0..whole).rev() {
        unsafe { copy_element::<T>(to, from, index * size_of::<T>()) }
    }
}

macro_rules! by_alignment {
    ($($T:ty: $copy:ident $move:ident $fill:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $copy(to: *mut u8, from: *const u8, bytes: usize) {
            unsafe { copy_up::<$T>(to, from, bytes) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $move(to: *mut u8, from: *const u8, bytes: usize) {
            if to.cast_const() <= from {
                unsafe { copy_up::<$T>(to, from, bytes) }
            } else {
                unsafe { copy_down::<$T>(to, from, bytes) }
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $fill(to: *mut u8, byte: u8, bytes: usize) {
            unsafe { fill(to, bytes, byte, <$T>::MAX / 0xff * <$T>::from(byte)) }
        }
    )*};
}

by_alignment! {
    u8: terrane_memcpy_1 terrane_memmove_1 terrane_memset_1;
    u16: terrane_memcpy_2 terrane_memmove_2 terrane_memset_2;
    u32: terrane_memcpy_4 terrane_memmove_4 terrane_memset_4;
    u64: terrane_memcpy_8 terrane_memmove_8 terrane_memset_8;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn terrane_memcmp(left: *const u8, right: *const u8, bytes: usize) -> i32 {
    for offset in 0..bytes {
        let left = unsafe { left.add(offset).read_volatile() };
        let right = unsafe { right.add(offset).read_volatile() };
        if left != right {
            return i32::from(left) - i32::from(right);
        }
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn terrane_strlen(text: *const u8) -> usize {
    let mut len = 0;
    while unsafe { text.add(len).read_volatile() } != 0 {
        len += 1;
    }
    len
}
