//! Kernels know a macro, a derive or an operator by its name, so that name must mean std's. Any other macro is marked.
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

mod beside_the_function {
    macro_rules! assert { ($holds:expr) => {}; }

    #[terrane::device]
    fn checked(x: u32) {
        assert!(x > 0); //~ `assert` is ambiguous
    }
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

mod unmarked {
    use terrane::prelude::*;

    macro_rules! nothing { ($($any:tt)*) => {}; }
    macro_rules! leave { ($($any:tt)*) => { unreachable!() }; }

    #[device]
    macro_rules! inner { ($x:expr) => { $x + 1 }; }
    macro_rules! outer { (0) => { 0 }; ($($all:tt)*) => { inner!($($all)*) }; }

    #[device]
    fn swallowed(x: u32) {
        nothing!(x); //~ mark its definition with `#[device]`
        nothing!(x);
    }

    #[device]
    fn diverging() {
        leave!(); //~ mark its definition with `#[device]`
    }

    #[device]
    fn passed_on() -> u32 {
        outer!(0) //~ mark its definition with `#[device]`
    }

    #[kernel]
    fn caller(out: &mut [u32]) {
        swallowed(1);
        out[0] = passed_on();
    }

    #[device]
    nothing!(); //~ not on its call
}

mod mistakes {
    use terrane::prelude::*;

    const limit: u32 = 1;

    #[device]
    macro_rules! one { () => { 1 }; }

    #[device]
    fn wrong_type() -> bool {
        let flag: bool = 1u8; //~ mismatched types
        one!() > 0
    }

    #[device]
    fn heap() {
        macro_rules! list { () => { vec![1] }; }
        list!(); //~ no `vec!`
    }

    #[device]
    fn refusing() {
        macro_rules! refuse { () => { compile_error!("no") }; } //~ no
        refuse!();
    }

    #[device]
    fn lower_case_constant(x: u32) -> u32 {
        macro_rules! is_limit { () => { match x { limit => 1, _ => 0 } }; }
        is_limit!() //~~ cannot shadow constants
    }

    #[kernel(crate = "terrane")] //~ write `crate = library::terrane`
    fn quoted_path() {}

    macro_rules! writer {
        ($value:expr) => {
            #[device]
            fn written() -> u32 {
                macro_rules! kind { ($t:ty) => { 1 }; ($e:expr) => { 2 }; }
                kind!($value) //~ several rules of this macro could take a fragment
            }
        };
    }
    writer!(limit);
}
