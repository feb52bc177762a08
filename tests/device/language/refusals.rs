//! What rustc accepts but no kernel can do is an error at the user's line, never a wrong result.

use std::ops::{Deref, Index, IndexMut};

use terrane::prelude::*;
use terrane::{Code, ErrorKind};

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![
        recursion,
        deref,
        drop_in_a_generic_type,
        an_unmarked_index_mut,
        an_unmarked_namesake_of_std,
        names_in_the_wrong_case,
        a_vast_kernel,
        on_the_host
    ]
}

#[track_caller]
fn refused(code: terrane::Result<Code>, cause: &str) -> terrane::Result<()> {
    let error = code.expect_err("the kernel is refused");
    let text = error.to_string();
    assert!(
        error.kind() == ErrorKind::Compile && text.starts_with(file!()) && text.contains(cause),
        "{text}"
    );
    Ok(())
}

fn recursion(_: &Device) -> terrane::Result<()> {
    #[device]
    fn is_even(n: u32) -> bool {
        n == 0 || is_odd(n - 1)
    }

    #[device]
    fn is_odd(n: u32) -> bool {
        n != 0 && (|| is_even(n - 1))()
    }

    #[kernel]
    fn parity(n: u32, out: &mut [bool]) {
        out[0] = is_even(n);
    }
    refused(parity::compile(Target::sm(90)), "is_even -> is_odd -> is_even")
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

#[allow(non_snake_case, non_upper_case_globals)]
fn names_in_the_wrong_case(_: &Device) -> terrane::Result<()> {
    #[derive(PartialEq, DeviceType)]
    struct Colour(u32);

    impl Colour {
        const Red: Self = Self(1);

        fn Grey(level: u32) -> u32 {
            level * 0x0001_0101
        }
    }

    #[kernel]
    fn constant(out: &mut [bool]) {
        out[0] = matches!(Colour(0), Colour::Red);
    }

    #[kernel]
    fn function(out: &mut [u32]) {
        out[0] = <Colour>::Grey(1);
    }
    refused(constant::compile(Target::sm(90)), "write `Red` all in capitals")?;
    refused(function::compile(Target::sm(90)), "lower-case letter")
}

fn a_vast_kernel(_: &Device) -> terrane::Result<()> {
    #[device]
    fn tree(depth: u32) -> u32 {
        if depth == 0 { 1 } else { tree(depth - 1) ^ tree(depth - 1) }
    }

    #[kernel]
    fn vast(out: &mut [u32]) {
        out[0] = tree(60);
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
