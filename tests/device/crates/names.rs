//! A name is another crate's just where the host takes it so.

use terrane::prelude::*;

use crate::harness::Test;

/// Defines a test for each function, which must give the same for 4 in a kernel as on the host.
macro_rules! on_four {
    ($($name:ident: $function:path;)*) => {
        $(fn $name(device: &Device) -> terrane::Result<()> {
            #[kernel]
            fn run(values: &mut [f32]) {
                values[0] = $function(values[0]);
            }

            let mut values = device.upload(&[4.0f32])?;
            run::launch(device, Grid::new(1, 1), &mut values)?;
            assert_eq!(values.to_vec()?, [$function(4.0)]);
            Ok(())
        })*

        pub fn tests() -> Vec<Test> {
            tests![$($name),*]
        }
    };
}

on_four! {
    a_macro_imports_what_it_needs: in_macros::run;
    an_import_that_cfg_drops_does_not_count: dropped::run;
    a_glob_brings_no_private_import: private::run;
    a_marked_function_comes_before_the_crates: either::run;
    a_constant_of_a_number_trait_is_a_value: constants::run;
    paths_lead_through_extension_traits_and_dollar_crate: paths::run;
}

mod in_macros {
    use terrane::prelude::*;

    #[device]
    macro_rules! middle {
        ($x:expr) => {{
            use glam::{Vec3Swizzles, vec3};
            vec3($x, 1.0, 2.0).zxy().y
        }};
    }

    #[device]
    pub fn run(x: f32) -> f32 {
        macro_rules! is_zero {
            ($x:expr) => {{
                use num_traits::Zero;
                $x.is_zero()
            }};
        }
        if is_zero!(x) { 1.0 } else { middle!(x) }
    }
}

mod dropped {
    #[cfg(target_arch = "nvptx64")]
    use num_traits::Float;
    use terrane::prelude::*;

    #[device]
    fn root<T: Float>(x: T) -> T {
        x.sqrt()
    }

    #[device]
    pub fn run(x: f32) -> f32 {
        root(x)
    }
}

mod private {
    use inner::*;
    use terrane::prelude::*;

    mod inner {
        use num_traits::Float;

        #[terrane::device]
        pub fn root<T: Float>(x: T) -> T {
            x.sqrt()
        }
    }

    #[device]
    fn magnitude<T: Float>(x: T) -> T {
        x.abs()
    }

    #[device]
    pub fn run(x: f32) -> f32 {
        magnitude(root(x))
    }
}

mod either {
    #[cfg(panic = "abort")]
    use glam::vec2;
    #[cfg(not(panic = "abort"))]
    use own::vec2;
    use terrane::prelude::*;

    mod own {
        #[terrane::device]
        pub fn vec2(y: f32, x: f32) -> glam::Vec2 {
            glam::Vec2::new(x, y)
        }
    }

    #[device]
    pub fn run(x: f32) -> f32 {
        vec2(x, 1.0).x
    }
}

mod constants {
    use num_traits::{AsPrimitive, ConstOne};
    use terrane::prelude::*;

    #[device]
    fn one<T: ConstOne + AsPrimitive<f32>>() -> f32 {
        let one = T::ONE;
        one.as_()
    }

    #[device]
    pub fn run(x: f32) -> f32 {
        x + one::<u8>()
    }
}

mod paths {
    use glam::FloatExt;
    pub use glam::vec2;
    use terrane::prelude::*;

    #[device]
    macro_rules! pair {
        ($x:expr) => {
            $crate::crates::names::paths::vec2($x, 1.0)
        };
    }

    #[device]
    pub fn run(x: f32) -> f32 {
        FloatExt::lerp(x, 2.0, 0.5) + pair!(x).x
    }
}
