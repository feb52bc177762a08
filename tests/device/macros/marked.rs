//! Macros that are marked `#[device]`, in each kind of device code, and the faults within them.

use terrane::prelude::*;

mod ones {
    #[terrane::device]
    macro_rules! value {
        () => {
            1
        };
    }
    pub(super) use value;
}

mod twos {
    #[terrane::device]
    macro_rules! value {
        () => {
            2
        };
    }

    #[terrane::device]
    macro_rules! sum {
        () => { 0 };
        ($first:expr $(, $rest:expr)*) => { $crate::macros::marked::add($first, $crate::macros::marked::twos::sum!($($rest),*)) };
    }
    pub(super) use {sum, value};
}

use ones::value;

#[device]
fn add(a: i32, b: i32) -> i32 {
    a + b
}

#[device]
macro_rules! repeat {
    ($count:literal, $step:stmt) => {
        #[unroll]
        for _ in 0..$count {
            $step
        }
    };
}

#[derive(Clone, Copy, DeviceType)]
struct Counter<F: Fn(i32) -> i32>(i32, F);

#[device]
impl<F: Fn(i32) -> i32> Counter<F> {
    fn advanced(mut self, other: F) -> i32 {
        repeat!(2, self.0 = other((self.1)(self.0)));
        self.0
    }
}

#[device]
trait Total {
    fn part(&self) -> i32;

    fn total(&self) -> i32 {
        twos::sum!(self.part(), self.part().abs(), value!())
    }
}

#[device]
impl Total for i32 {
    fn part(&self) -> i32 {
        macro_rules! me {
            () => {
                *self
            };
        }
        me!() * twos::value!()
    }
}

#[device]
macro_rules! halved {
    ($value:expr) => {{
        let value: i32 = $value?;
        let half: i32;
        // SAFETY: the instruction only computes.
        unsafe { ptx!("shr.s32 {}, {}, 1;", out(half), in(value), options(pure), else { half = value >> 1 }) };
        if half == 0 {
            return None;
        }
        half
    }};
}

#[device]
fn quarter(value: i32) -> Option<i32> {
    Some(halved!(Some(halved!(value.checked_abs()))))
}

#[derive(DeviceType)]
struct Doubling(i32);

#[device]
impl std::ops::Add<i32> for Doubling {
    type Output = i32;

    fn add(self, other: i32) -> i32 {
        self.0.add(other) * twos::value!()
    }
}

sevens! {
    fn a_macro_leaves_its_function(x) {
        [quarter(x * 4).unwrap_or(-1), quarter(2).unwrap_or(-1), quarter(i32::MIN).unwrap_or(-1)]
    } => [7, -1, -1];

    fn a_path_or_an_import_finds_the_hosts_macro(x) {
        let imported = { use twos::value; value!() };
        let by_module = { use twos as chosen; chosen::value!() };
        let beside_a_glob = { use std::cmp::*; max(value!(), 0) };
        [value!(), twos::value!(), imported, by_module, beside_a_glob]
    } => [1, 2, 2, 2, 1];

    fn methods_call_marked_macros(x) {
        let next = |n: i32| n + 1;
        [Counter(x, next).advanced(next), x.total(), Doubling(x) + 1]
    } => [11, 29, 16];

    and quotes_call_macros, a_fault_in_a_macro_has_the_hosts_line_and_message
}

fn quotes_call_macros(device: &Device) -> terrane::Result<()> {
    #[kernel]
    fn apply(function: impl Fn(i32) -> i32, out: &mut [i32]) {
        out[0] = function(out[0]);
    }

    let step = 5;
    let function = expr!(|start: i32| {
        macro_rules! advance { ($n:ident) => { $n += #step + start }; }
        let mut start = start * 100;
        repeat!(3, advance!(start));
        #[cfg(false)]
        missing();
        twos::sum!(start, #step)
    });
    let mut out = device.upload(&[7])?;
    apply::launch(device, Grid::new(1, 1), &function, &mut out)?;
    assert_eq!(out.to_vec()?, [741]);
    Ok(())
}

#[device]
macro_rules! risky {
    ($case:expr, $a:expr, $b:expr) => {{
        let limit = $b + 1;
        match $case {
            0 => $a / $b,
            1 => [1, 2][$a as usize],
            2 => panic!("{limit} and {}", $a),
            3 => {
                assert!($a * limit < [0, $b][1].abs());
                0
            }
            _ => $a,
        }
    }};
}

const CALL_LINE: u32 = line!() + 5;
#[device]
#[rustfmt::skip]
fn fail(case: i32, zero: i32) -> i32 {
    let limit = 9;
    risky!(
        case,
        limit + (case / 4) % (4 - case),
        zero
    )
}

/// A panic in the macro's own code points at its call, and one in an argument at that argument.
fn a_fault_in_a_macro_has_the_hosts_line_and_message(device: &Device) -> terrane::Result<()> {
    #[kernel]
    fn run(case: i32, out: &mut [i32]) {
        out[0] = fail(case, out[0]);
    }

    for case in 0..5 {
        let mut out = device.zeros(1)?;
        run::launch(device, Grid::new(1, 1), case, &mut out)?;
        let error = device.synchronize().unwrap_err();
        let fault = error.fault().unwrap();
        let message = crate::harness::quietly(|| fail(case, 0)).unwrap_err();
        assert_eq!(fault.message, message);
        assert_eq!(fault.line, CALL_LINE + if case == 4 { 2 } else { 0 }, "for case {case}");
    }
    Ok(())
}
