//! Stored forms of the enums that cannot derive their own, as they are public or another crate's.

/// Declares an enum with the same unit variants as `$original`, and the conversions between the two.
macro_rules! stored_enum {
    ($name:ident for $original:ident { $($variant:ident),* } $(else $fallback:ident)?) => {
        #[derive(Clone, Copy, nanoserde::SerBin, nanoserde::DeBin)]
        enum $name {
            $($variant,)*
        }

        impl From<$original> for $name {
            fn from(original: $original) -> Self {
                match original {
                    $($original::$variant => Self::$variant,)*
                    $(_ => Self::$fallback,)?
                }
            }
        }

        impl From<$name> for $original {
            fn from(stored: $name) -> Self {
                match stored {
                    $($name::$variant => Self::$variant,)*
                }
            }
        }
    };
}
pub(super) use stored_enum;
