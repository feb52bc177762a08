//! Terrane's hidden trait items stay out of the way of a program's own.

use terrane::prelude::*;

trait Own: Sized {
    const LAST: u8 = 1;

    fn describe() -> u8 {
        2
    }

    fn from_float(_: f64) -> u8 {
        3
    }

    fn encode(&self) -> u8 {
        4
    }

    fn plus(self, _: Self) -> u8 {
        5
    }

    fn digit(self, _: u32) -> u8 {
        6
    }
}

impl Own for u32 {}

#[derive(Clone, Copy, DeviceType)]
struct Counter(u32);

impl Counter {
    fn add_to(&mut self, more: u32) {
        self.0 += more;
    }
}

#[test]
fn a_program_may_use_any_ordinary_method_name() {
    fn all<T: atomic::Atomic + terrane_kernels::SortKey + Own>(x: T) -> [u8; 6] {
        [T::LAST, T::describe(), T::from_float(0.0), x.encode(), x.plus(x), x.digit(0)]
    }
    assert_eq!(all(0u32), [1, 2, 3, 4, 5, 6]);
    let mut counter = Counter(1);
    counter.add_to(2);
    assert_eq!(counter.0, 3);
}
