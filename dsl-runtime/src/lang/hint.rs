//! The twins of the functions in `std::hint`. None of them changes the generated code.

use terrane_macros::twin;

#[twin]
pub fn black_box<T>(value: T) -> T {
    value
}

#[twin]
pub fn spin_loop() {}

#[twin]
pub fn cold_path() {}

#[twin]
pub fn select_unpredictable<T>(condition: bool, if_true: T, if_false: T) -> T {
    if condition { if_true } else { if_false }
}

/// A fault costs no more than a bounds check, and is easier to find than undefined behaviour.
#[twin]
pub unsafe fn unreachable_unchecked() -> ! {
    panic!("hint::unreachable_unchecked must never be reached")
}

#[twin]
pub unsafe fn assert_unchecked(_condition: bool) {}
