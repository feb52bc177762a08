//! A type, variant or trait of the user's is theirs, whatever std calls by that name.

use terrane::prelude::*;

mod types {
    use terrane::prelude::*;

    #[derive(Clone, Copy, DeviceType)]
    pub struct Box(pub i32, pub i32);

    #[device]
    impl Box {
        pub fn new(low: i32, high: i32) -> Self {
            Self(low, high)
        }
    }

    #[derive(DeviceType)]
    pub struct Vec<T, const N: usize>(pub [T; N]);

    #[device]
    impl<T: Copy, const N: usize> Vec<T, N> {
        pub fn splat(value: T) -> Vec<T, N> {
            Vec([value; N])
        }
    }

    macro_rules! wrapper {
        ($name:ident) => {
            #[derive(DeviceType)]
            pub struct $name(pub i32);

            #[device]
            impl $name {
                pub fn new(value: i32) -> Self {
                    Self(value)
                }
            }
        };
    }
    wrapper!(String);

    #[device]
    pub fn length(of: i32) -> i32 {
        String::new(of).0
    }

    #[derive(DeviceType)]
    pub struct Index(pub i32);

    #[device]
    impl Index {
        pub fn next(value: i32) -> Self {
            Self(value ^ 1)
        }
    }

    #[derive(Clone, Copy, PartialEq, DeviceType)]
    pub enum Status {
        Ok,
        Err,
        Some,
        None,
    }

    #[device]
    impl Status {
        pub fn of(value: i32) -> Self {
            if value > 0 { Self::Ok } else { Self::Err }
        }
    }

    #[derive(Clone, Copy, DeviceType)]
    pub enum Option<T> {
        Some(T, T),
        None,
    }

    #[device]
    impl<T> Option<T> {
        pub fn unwrap_or(self, other: T) -> T {
            if let Option::Some(_, second) = self { second } else { other }
        }
    }
}

mod traits {
    use terrane::prelude::*;

    #[derive(Clone, Copy, DeviceType)]
    pub struct Bits(pub i32);

    #[device]
    pub trait Drop {
        fn release(&self) -> i32;
    }

    #[device]
    impl Drop for Bits {
        fn release(&self) -> i32 {
            !self.0
        }
    }

    #[device]
    pub trait Add {
        fn add(self, other: Self) -> i32;
    }

    #[device]
    impl Add for Bits {
        fn add(self, other: Self) -> i32 {
            self.0 | other.0
        }
    }

    #[device]
    impl Add for bool {
        fn add(self, other: Self) -> i32 {
            self as i32 - other as i32
        }
    }

    #[device]
    pub trait Default {
        fn default() -> Self;
    }

    #[device]
    impl Default for Bits {
        fn default() -> Self {
            Self(7)
        }
    }

    #[device]
    pub trait Sum: Add + Default + Copy {
        fn sum(self) -> i32 {
            Add::add(self, <Self as Default>::default())
        }
    }

    #[device]
    impl Sum for Bits {}

    /// Std's is still itself under its path.
    #[device]
    impl std::ops::Add<i32> for Bits {
        type Output = i32;

        fn add(self, other: i32) -> i32 {
            self.0 & other
        }
    }
}

mod users {
    use terrane::device;

    use super::traits::*;

    #[device]
    pub fn twice<T: Add + Copy>(value: T, other: impl Sum) -> i32 {
        value.add(value) ^ other.sum()
    }

    #[device]
    pub fn with_std<T: std::ops::Add<i32, Output = i32>>(value: T) -> i32 {
        value + 6
    }
}

struct Shape;

impl Shape {
    const THREADS: usize = 32;
}

/// Its option names a type that the macros' own code has too.
#[kernel(max_threads = Shape::THREADS)]
fn bounded() {}

cases! {
    fn types_named_like_the_heaps(a, b) -> [i32; 4] {
        use types::{Box, Index, Vec};
        let vector: Vec<i32, 2> = Vec::splat(b);
        [Box::new(a, b).1, vector.0[1], types::length(a), Index::next(a).0]
    } => [1, 1, 0, 1];

    fn unit_variants_named_like_stds(a, b) -> [bool; 4] {
        use types::Status;
        let imported = {
            use Status::*;
            [Ok, Err, Some, None][(a & 3) as usize]
        };
        [Status::of(b) == Status::Ok, imported == Status::Err, matches!(imported, Status::Ok), imported != Status::Some]
    } => [true, false, true, true];

    fn an_option_of_ones_own(a, b) -> i32 {
        use types::Option::{self, *};
        let pair: Option<i32> = if a < b { Some(a, b) } else { None };
        [(a, b)].into_iter().map(|(a, b)| (Some)(a, b)).fold(pair.unwrap_or(5), |sum, next| sum ^ next.unwrap_or(0) ^ 2)
    } => 2;

    fn traits_named_like_stds(a, b) -> [i32; 6] {
        use traits::{Add, Bits, Drop};
        let default: Bits = traits::Default::default();
        let by_path = Add::add(Bits(a), default);
        [by_path, (a < b).add(a > b), Bits(b).release(), users::twice(Bits(b), Bits(8)), users::with_std(Bits(a)), Bits(b) + 3]
    } => [7, 1, -2, 14, 0, 1];
}
