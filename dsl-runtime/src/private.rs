#![allow(missing_docs)]

pub use crate::lang::intrinsics::discriminant;
pub use crate::lang::simt::ptx;
pub use crate::lang::{IndexMutIsMarked, IndexMutIsMissing, IndexMutProbe, branch, from_residual};
pub use crate::lang::{functions as std, inherent, twins};
pub use crate::launch::{
    Argument, Arguments, HasCounterpart, NamedArgument, Referent, Writable, compile, compile_for, explain,
    launch, quote_of, resources,
};
pub use crate::memory::DeviceSlice;
pub use crate::tree::*;
pub use terrane_macros::{resume, resume_with_cfg};

#[path = "dead_code.rs"]
pub mod dead_code;
#[path = "second_stage.rs"]
pub mod second_stage;

pub mod tree {
    pub use crate::tree::*;
}

/// The operators, whose twins are always in scope. A copy calls the originals through this import.
pub mod operator_traits {
    pub use ::std::ops::{
        Add as _, AddAssign as _, BitAnd as _, BitAndAssign as _, BitOr as _, BitOrAssign as _, BitXor as _,
        BitXorAssign as _, Div as _, DivAssign as _, Index as _, IndexMut as _, Mul as _, MulAssign as _,
        Neg as _, Not as _, Rem as _, RemAssign as _, Shl as _, ShlAssign as _, Shr as _, ShrAssign as _,
        Sub as _, SubAssign as _,
    };

    pub use crate::tree::lookup::{ExcusesBoth as _, ExcusesImport as _};
}

/// The same for the other traits that have twins.
pub mod std_traits {
    pub use ::std::prelude::rust_2021::{
        AsMut as _, AsRef as _, Clone as _, DoubleEndedIterator as _, ExactSizeIterator as _, Into as _,
        IntoIterator as _, Iterator as _, Ord as _, PartialEq as _, PartialOrd as _, TryInto as _,
    };

    pub use crate::Scalar as _;
    pub use crate::tree::lookup::{ExcusesBoth as _, ExcusesImport as _};
}

/// The traits of std that a `#[device] impl` is known by, without the derive macros of the same names.
#[allow(hidden_glob_reexports, unused)]
pub mod twinned_traits {
    pub use ::std::iter::{Product, Sum};
    pub use ::std::ops::*;
    pub use ::std::prelude::rust_2021::*;

    macro_rules! hidden {
        () => {};
    }
    use {hidden as Clone, hidden as Ord, hidden as PartialEq, hidden as PartialOrd};
}

/// Each macro that kernels know, alone in a module for a glob import.
pub mod macros {
    macro_rules! modules {
        ($($from:ident: $($name:ident)*;)*) => {$($(pub mod $name { pub use ::$from::$name; })*)*};
    }

    modules! {
        std: print println eprint eprintln dbg matches todo unimplemented unreachable;
        std: assert assert_eq assert_ne debug_assert debug_assert_eq debug_assert_ne;
        terrane_macros: printf ptx;
    }
}

/// std's derive macros, without the traits of the same names. rustc shows this name beside an ambiguous one.
#[allow(hidden_glob_reexports, dead_code)]
pub mod write_the_path_of_a_derive_that_is_not_from_std {
    pub use self::both::*;

    mod both {
        pub use ::std::prelude::v1::{Clone, Ord, PartialEq, PartialOrd};
    }

    enum Clone {}
    enum Ord {}
    enum PartialEq {}
    enum PartialOrd {}
}

pub mod quoted {
    pub use crate::quote::function::callable;
    pub use crate::quote::splice::*;
}

pub mod printf {
    pub use crate::lang::printf::*;
    use crate::output::{Destination, Output};
    use crate::report::printf::{pack, render};

    /// `printf!` on the host.
    pub fn print(format: &str, arguments: &[Argument]) {
        // SAFETY: the macro checked the arguments against the format.
        let payload = packed(format, arguments, |format, arguments| unsafe { pack(format, arguments) });
        let mut output = Output::default();
        output.push(Destination::Stdout, &render(&payload));
        output.flush();
    }
}
