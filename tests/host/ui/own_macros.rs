//! Kernels know a macro, a derive or an operator by its name, so that name must mean std's.
#![allow(warnings)]
use terrane::prelude::*;

mod mine {
    macro_rules! always { ($($any:tt)*) => { true }; }
    pub(crate) use {always as matches, always as printf};
}

#[device]
fn by_path(x: u32) -> bool {
    mine::matches!(x, 1) //~ `matches` is ambiguous
}

#[device]
fn imported() {
    use mine::printf;
    printf!("text"); //~ `printf` is ambiguous
}

#[device]
fn renamed(x: u32) {
    use std::assert_ne as assert_eq;
    assert_eq!(x, 1); //~ `assert_eq` is ambiguous
}

#[device]
fn in_the_body(x: u32) {
    macro_rules! assert { ($holds:expr) => {}; }
    assert!(x > 0); //~ `assert` is ambiguous
}

mod renamed_derive {
    use std::prelude::v1::Hash as PartialEq;

    #[derive(PartialEq, terrane::DeviceType)]
    struct Hashed(u32); //~~ `PartialEq` is ambiguous
}

mod own_trait {
    #[derive(terrane::DeviceType)]
    struct Flag(bool);

    trait Not {
        fn not(self) -> bool;
    }

    impl std::ops::Not for Flag {
        type Output = bool;
        fn not(self) -> bool { !self.0 }
    }

    #[terrane::device]
    impl Not for Flag { //~ put `#[device]` on the trait `Not` too
        fn not(self) -> bool { true }
    }
}
