//! What rustc accepts but no kernel can do is an error at the user's line, never a wrong result.

use std::ops::{Deref, Index, IndexMut};

use terrane::prelude::*;
use terrane::{Code, ErrorKind};

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![
        deref,
        drop_in_a_generic_type,
        an_unmarked_index_mut,
        an_unmarked_namesake_of_std,
        an_unmarked_module_named_like_stds,
        an_unmarked_function_that_shadows,
        an_unmarked_method_by_its_path,
        a_function_of_std_under_anothers_name,
        a_closure_that_takes_one_field_and_changes_another,
        names_in_the_wrong_case,
        a_function_named_like_a_constructor,
        a_vast_kernel,
        on_the_host
    ]
}

#[track_caller]
fn refused(code: terrane::Result<Code>, cause: &str) -> terrane::Result<()> {
    let error = code.map(drop).expect_err("the kernel is refused");
    let text = error.to_string();
    assert!(
        error.kind() == ErrorKind::Compile && text.starts_with(file!()) && text.contains(cause),
        "{text}"
    );
    Ok(())
}

#[derive(DeviceType)]
struct Pair([u32; 2]);

impl Deref for Pair {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        &self.0[1..]
    }
}

fn deref(_: &Device) -> terrane::Result<()> {
    #[kernel]
    fn measure(out: &mut [usize]) {
        out[0] = Pair([1, 2]).len();
    }

    #[kernel]
    fn first(out: &mut [u32]) {
        out[0] = Pair([1, 2])[0];
    }
    refused(measure::compile(Target::sm(90)), "do not run `Deref`")?;
    refused(first::compile(Target::sm(90)), "do not run `Deref`")
}

fn drop_in_a_generic_type(_: &Device) -> terrane::Result<()> {
    #[derive(DeviceType)]
    struct Guard<'a>(&'a mut u32);

    impl Drop for Guard<'_> {
        fn drop(&mut self) {
            *self.0 = 1;
        }
    }

    #[kernel]
    fn guarded(out: &mut [u32]) {
        let _guard = Guard(&mut out[0]);
    }
    refused(guarded::compile(Target::sm(90)), "do not run `Drop`")
}

fn an_unmarked_index_mut(_: &Device) -> terrane::Result<()> {
    #[derive(DeviceType)]
    struct Cell(u32);

    #[device]
    impl Index<()> for Cell {
        type Output = u32;

        fn index(&self, (): ()) -> &u32 {
            &self.0
        }
    }

    impl IndexMut<()> for Cell {
        fn index_mut(&mut self, (): ()) -> &mut u32 {
            &mut self.0
        }
    }

    #[kernel]
    fn write() {
        Cell(0)[()] = 1;
    }
    refused(write::compile(Target::sm(90)), "`IndexMut`")
}

fn an_unmarked_namesake_of_std(_: &Device) -> terrane::Result<()> {
    fn max(a: u32, b: u32) -> u32 {
        a + b
    }

    #[kernel]
    fn larger(out: &mut [u32]) {
        out[0] = max(1, 2);
    }
    refused(larger::compile(Target::sm(90)), "max` is not marked `#[device]`")
}

fn an_unmarked_module_named_like_stds(_: &Device) -> terrane::Result<()> {
    mod cmp {
        pub fn max(a: u32, b: u32) -> u32 {
            a + b
        }
    }

    #[kernel]
    fn called(out: &mut [u32]) {
        out[0] = cmp::max(1, 2);
    }

    #[kernel]
    fn passed(out: &mut [u32]) {
        out[0] = (1..3).fold(0, cmp::max);
    }
    refused(called::compile(Target::sm(90)), "cmp::max` is not marked `#[device]`")?;
    refused(passed::compile(Target::sm(90)), "cmp::max` is not marked `#[device]`")
}

#[kernel]
fn apply(f: impl Fn(u32) -> u32, x: &mut [u32]) {
    x[0] = f(x[0]);
}

#[device]
fn scale<T: Scalar>(x: T) -> T {
    x + x
}

fn an_unmarked_function_that_shadows(_: &Device) -> terrane::Result<()> {
    fn scale<T>(x: T) -> T {
        x
    }

    #[device]
    fn shift(x: u32) -> u32 {
        x + 1
    }

    #[kernel]
    fn in_its_body(x: &mut [u32]) {
        fn shift(x: u32) -> u32 {
            x
        }
        x[0] = shift(x[0]);
    }
    let sm = Target::sm(90);
    refused(apply::compile(sm, &expr!(|x: u32| scale(x))), "scale` is not marked")?;
    refused(apply::compile(sm, &expr!(|x: u32| Some(x).map_or(0, scale))), "scale` is not marked")?;
    refused(in_its_body::compile(sm), "shift` is not marked")?;
    {
        fn shift(x: u32) -> u32 {
            x
        }
        refused(apply::compile(sm, &expr!(|x: u32| shift(x))), "shift` is not marked")
    }
}

fn an_unmarked_method_by_its_path(_: &Device) -> terrane::Result<()> {
    #[derive(Clone, Default, DeviceType)]
    struct Square(u32);

    #[device]
    #[allow(dead_code)]
    trait Area {
        fn area<T>(&self, _unit: T) -> u32 {
            1
        }
    }

    #[device]
    impl<T: Clone> Area for T {}

    #[allow(clippy::should_implement_trait)]
    impl Square {
        fn area<T>(&self, _unit: T) -> u32 {
            2
        }

        fn default() -> Self {
            Self(3)
        }

        fn clone(&self) -> Self {
            Self(4)
        }
    }

    let sm = Target::sm(90);
    refused(
        apply::compile(sm, &expr!(|x: u32| Square::area(&Square(x), ()))),
        "Square::area` is not marked",
    )?;
    refused(apply::compile(sm, &expr!(|_: u32| <Square>::default().0)), "Square::default` is not marked")?;
    refused(apply::compile(sm, &expr!(|x: u32| Square::clone(&Square(x)).0)), "Square::clone` is not marked")
}

fn a_function_of_std_under_anothers_name(_: &Device) -> terrane::Result<()> {
    use std::cmp::min as max;
    refused(apply::compile(Target::sm(90), &expr!(|x: u32| max(x, 1))), "cmp::min`")
}

fn a_closure_that_takes_one_field_and_changes_another(device: &Device) -> terrane::Result<()> {
    #[kernel]
    fn mixed(out: &mut [u32]) {
        let mut pair = (Pair([1, 2]), 0);
        let take = || {
            pair.1 += 1;
            pair.0
        };
        pair.0 = Pair([3, 4]);
        out[0] = take().0[0] + pair.0.0[0] + pair.1;
    }

    #[kernel]
    fn on_one_path(assigns: bool, out: &mut [u32]) {
        let mut pair = (Pair([1, 2]), 0);
        let take = || {
            pair.1 += 1;
            pair.0
        };
        if assigns {
            pair.0 = Pair([3, 4]);
            out[1] = pair.0.0[0];
        }
        out[0] = take().0[0] + pair.1;
    }

    let mut out = device.zeros(2)?;
    on_one_path::launch(device, Grid::new(1, 1), false, &mut out)?;
    assert_eq!(out.to_vec()?, [2, 0]);
    on_one_path::launch(device, Grid::new(1, 1), true, &mut out)?;
    assert!(device.synchronize().unwrap_err().to_string().contains("this closure has taken"));
    refused(mixed::compile(Target::sm(90)), "this closure has taken")
}

#[allow(non_upper_case_globals)]
fn names_in_the_wrong_case(_: &Device) -> terrane::Result<()> {
    #[derive(PartialEq, DeviceType)]
    struct Colour(u32);

    impl Colour {
        const Red: Self = Self(1);
    }

    #[kernel]
    fn constant(out: &mut [bool]) {
        out[0] = matches!(Colour(0), Colour::Red);
    }
    refused(constant::compile(Target::sm(90)), "write `Red` all in capitals")
}

#[allow(non_snake_case)]
fn a_function_named_like_a_constructor(_: &Device) -> terrane::Result<()> {
    #[derive(DeviceType)]
    struct Metres(u32);

    fn Doubled(x: u32) -> Metres {
        Metres(2 * x)
    }
    let quote = expr!(|x: u32| [x].map(Doubled)[0].0);
    refused(apply::compile(Target::sm(90), &quote), "Doubled` is no constructor")
}

fn a_vast_kernel(_: &Device) -> terrane::Result<()> {
    #[device]
    fn sixteen_times(f: impl Fn() -> u32) -> u32 {
        let four_times = || f() ^ f() ^ f() ^ f();
        four_times() ^ four_times() ^ four_times() ^ four_times()
    }

    #[kernel]
    fn vast(out: &mut [u32]) {
        // Closures are always inlined, so each of these is sixteen times as large as the last.
        let x = out[0];
        let a = || sixteen_times(|| x);
        let b = || sixteen_times(a);
        let c = || sixteen_times(b);
        let d = || sixteen_times(c);
        let e = || sixteen_times(d);
        out[0] = sixteen_times(e);
    }
    refused(vast::compile(Target::sm(90)), "expressions")
}

fn on_the_host(_: &Device) -> terrane::Result<()> {
    let calls: [fn(); 3] = [|| _ = thread_idx(), || _ = shared::<u32>(), sync_threads];
    for call in calls {
        assert!(crate::harness::quietly(call).unwrap_err().contains("only within a launch"));
    }
    Ok(())
}
