//! A trait of the user's with std's method names, and methods that are called by their paths.

use std::ops::{Add, Neg};

use terrane::prelude::*;

/// Each method differs from std's, so that a wrong choice shows.
mod own {
    use terrane::device;

    #[device]
    pub trait Real: Copy {
        fn sqrt(self) -> Self;
        #[allow(dead_code, reason = "only its name matters")]
        fn max(self, other: Self) -> Self;
        fn floor(&self) -> Self;
        fn from_bits(bits: u64) -> Self;
    }

    macro_rules! reals {
        ($($t:ty)*) => {$(
            #[device]
            impl Real for $t {
                fn sqrt(self) -> Self {
                    self.sqrt() + <$t>::sqrt(self) + Self::sqrt(self)
                }

                fn max(self, other: Self) -> Self {
                    -self.max(other)
                }

                fn floor(&self) -> Self {
                    (*self).floor() + 100.0
                }

                fn from_bits(bits: u64) -> Self {
                    f64::from_bits(bits) as Self + 1.0
                }
            }
        )*};
    }
    reals!(f32 f64);

    #[device]
    pub trait Power {
        fn pow(self, exponent: u32) -> Self;
        fn abs(self) -> Self;
    }

    #[device]
    impl Power for i32 {
        fn pow(self, exponent: u32) -> i32 {
            self.pow(exponent) + 1
        }

        fn abs(self) -> i32 {
            -1
        }
    }

    /// An unsigned number has no `abs` of its own.
    #[device]
    impl Power for u32 {
        fn pow(self, _: u32) -> u32 {
            0
        }

        fn abs(self) -> u32 {
            77
        }
    }

    #[device]
    pub fn through_a_bound<T: Real>(x: T) -> [T; 3] {
        [x.sqrt(), T::sqrt(x), T::from_bits(0)]
    }

    #[device]
    pub fn on_floats(mut x: f64) -> [f64; 8] {
        let shared = &x;
        let (behind_reference, by_reference) = (shared.sqrt(), shared.floor());
        let captured = || x.sqrt() + shared.max(1.0);
        let captured = captured();
        let unique = &mut x;
        [
            unique.sqrt(),
            behind_reference,
            by_reference,
            captured,
            x.floor(),
            Real::sqrt(x),
            f64::sqrt(x),
            [x].map(f64::sqrt)[0],
        ]
    }

    #[device]
    pub fn on_integers(n: i32) -> [i32; 5] {
        [n.pow(2), Power::pow(n, 2), n.abs(), (n as u32).abs() as i32, [n].iter().map(|n| n.pow(3)).sum()]
    }
}

mod blanket {
    use terrane::{Float, device};

    #[device]
    pub trait Magnitude {
        fn abs(self) -> Self;
    }

    #[device]
    impl<T: Float> Magnitude for T {
        fn abs(self) -> T {
            self.abs() + Float::abs(self)
        }
    }
}

#[device]
fn by_paths<T: Float>(x: T) -> [T; 4] {
    [
        Float::sqrt(x),
        <T as Float>::abs(-x),
        terrane::Float::mul_add(x, x, x),
        Scalar::cast(Scalar::cast::<u8>(x)),
    ]
}

#[derive(Clone, Copy, DeviceType)]
struct Pair<T>(T, T);

impl<T: Copy + Add<Output = T>> Pair<T> {
    #[device]
    fn new(both: T) -> Self {
        Self(both, both)
    }

    #[device]
    fn total(&self) -> T {
        self.0 + self.1
    }

    #[device]
    fn width() -> i32 {
        2
    }

    #[device]
    fn flip(&mut self)
    where
        T: Neg<Output = T>,
    {
        self.0 = -self.1;
    }

    #[allow(dead_code)]
    fn on_the_host(&self) -> Vec<T> {
        vec![self.0, self.1]
    }
}

#[device]
impl Pair<bool> {
    #[device]
    fn marked_twice(self) -> bool {
        self.0 != self.1
    }
}

cases! {
    fn a_floats_own_method_comes_before_a_traits(a, b) -> ([f64; 8], [f32; 3]) {
        let x = (a % 5 + 5).pow(2) as f64 / 4.0;
        (own::on_floats(x), own::through_a_bound(x as f32))
    } => ([2.5, 2.5, 106.0, 8.75, 6.0, 7.5, 2.5, 2.5], [7.5, 7.5, 1.0]);

    fn an_integers_own_method_comes_before_a_traits(a, b) -> [i32; 5] {
        own::on_integers(b % 8 - 3)
    } => [4, 5, 2, 77, -8];

    fn a_bounds_method_comes_before_a_blanket_traits(a, b) -> f32 {
        blanket::Magnitude::abs(-(b as f32))
    } => 2.0;

    fn methods_of_numbers_that_are_not_yet_inferred(a, b) -> (f32, i32, i32) {
        let root = 16.0;
        let root = root.sqrt().max(a as f32);
        (root, 3.min(b), *[1, 5].iter().fold(&2, |most, next| next.max(most)))
    } => (4.0, 1, 5);

    fn paths_through_terranes_traits(a, b) -> ([f64; 4], f32) {
        (by_paths((b % 4 + 3).pow(2) as f64), [4.0f32].map(Float::sqrt)[0])
    } => ([4.0, 16.0, 272.0, 16.0], 2.0);

    fn paths_through_stds_traits(a, b) -> [i64; 6] {
        let (a, b) = (a / 2, b / 2 + 1);
        let mut items = IntoIterator::into_iter([a, b]);
        let first = Iterator::next(&mut items).unwrap_or(Default::default());
        let sum: i32 = std::iter::Sum::sum(items);
        [Add::add(a, b), <i32 as Ord>::max(a, b), first, sum, PartialEq::eq(&a, &b) as i32, Clone::clone(&b)].map(From::from)
    } => [1, 1, 0, 1, 0, 1];

    fn single_methods_are_marked(a, b) -> (i32, i32, bool) {
        let mut pair = Pair::new(b / 2 + 2);
        let total = pair.total();
        pair.flip();
        (total + Pair::<u8>::width(), pair.0, Pair(a < b, false).marked_twice())
    } => (6, -2, true);
}
