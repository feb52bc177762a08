//! Runs expressions on the host and in a kernel, and requires the same value or the same panic.

use std::cmp::Ordering;
use std::collections::HashSet;

use fastrand::Rng;
use terrane::Result;
use terrane::prelude::*;

use crate::harness::quietly;

/// Each fault takes a launch of its own, so only this many messages are tried for each expression.
const MOST_FAULTS: usize = 12;

/// Defines a test of expressions, which see the variables that the statements make from the input.
macro_rules! cases {
    ($name:ident($input:ident in $inputs:expr) { $($setup:tt)* } $($case:expr;)*) => {
        fn $name(device: &terrane::Device) -> terrane::Result<()> {
            use $crate::std_oracle::{Digest, Input};

            #[terrane::device]
            #[allow(warnings, clippy::all, reason = "each expression is written to reach one twin")]
            fn evaluate(mut case: u32, $input: Input) -> u64 {
                $($setup)*
                $(
                    if case == 0 {
                        return ($case).digest();
                    }
                    case = case.wrapping_sub(1);
                )*
                0
            }

            #[terrane::kernel]
            fn run(jobs: &[(u32, Input)], out: &mut [u64]) {
                let i = terrane::global_idx().x;
                if i < jobs.len() {
                    out[i] = evaluate(jobs[i].0, jobs[i].1);
                }
            }

            $crate::std_oracle::compare(&[$(stringify!($case)),*], &$inputs, evaluate, |jobs| {
                let mut out = device.zeros::<u64>(jobs.len())?;
                run::launch(device, jobs.len(), &device.upload(jobs)?, &mut out)?;
                device.synchronize()?;
                out.to_vec()
            })
        }
    };
}

#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Input {
    pub a: u128,
    pub b: u128,
    pub n: usize,
    /// How much of `data` a slice takes.
    pub len: usize,
    pub data: [i32; 8],
}

fn input(random: &mut Rng, (a, b): (u128, u128), counts: &[usize]) -> Input {
    let data = [(); 8].map(|()| random.i32(-3..9));
    Input { a, b, n: counts[random.usize(..counts.len())], len: random.usize(..=8), data }
}

/// Each pair of the edge values of a width, and random values of every magnitude.
pub fn integers(bits: u32) -> Vec<Input> {
    let (top, half, mut random) = (1u128 << (bits - 1), 1u128 << (bits / 2), Rng::with_seed(1));
    let square = (half - 1) * (half - 1);
    let edges = [0, 1, 2, 3, 10, 100, half - 1, half, square - 1, square, top - 1, top, top + 1, !0, !1, !6];
    let counts = [0, 1, 2, 3, 7, bits - 1, bits, bits + 1, 256, u32::MAX].map(|count| count as usize);
    let mut pairs: Vec<_> = edges.iter().flat_map(|&a| edges.map(|b| (a, b))).collect();
    let mut any = || (random.i128(..) >> (128 - bits) >> random.u32(..bits)) as u128;
    pairs.extend((0..200).map(|_| (any(), any())));
    pairs.into_iter().map(|pair| input(&mut random, pair, &counts)).collect()
}

/// Indices in and around a short slice, and now and then the greatest.
pub fn indices() -> Vec<Input> {
    let (values, mut random) = ([0, 1, 2, 3, 4, 5, 7, 8, 9, usize::MAX], Rng::with_seed(1));
    let pairs = values.iter().flat_map(|&a| values.map(|b| (a as u128, b as u128)));
    pairs.cycle().take(1000).map(|pair| input(&mut random, pair, &values)).collect()
}

type Job = (u32, Input);

pub fn compare(
    texts: &[&str],
    inputs: &[Input],
    on_host: fn(u32, Input) -> u64,
    on_device: impl Fn(&[Job]) -> Result<Vec<u64>>,
) -> Result<()> {
    let mut differences = Vec::new();
    for (case, text) in (0..).zip(texts) {
        let (mut jobs, mut expected, mut messages) = (Vec::new(), Vec::new(), HashSet::new());
        let mut found = Vec::new();
        for &input in inputs {
            match quietly(|| on_host(case, input)) {
                Ok(digest) => {
                    jobs.push((case, input));
                    expected.push(digest);
                }
                Err(message) if messages.len() < MOST_FAULTS && messages.insert(message.clone()) => {
                    let outcome = faulted(on_device(&[(case, input)]))?;
                    if outcome.as_ref().err() != Some(&message) {
                        found.push(format!("gives {outcome:?}, not the panic {message:?}, for {input:?}"));
                    }
                }
                Err(_) => {}
            }
        }
        assert!(!jobs.is_empty(), "`{text}` panics for every input");
        match faulted(on_device(&jobs))? {
            Ok(digests) => {
                let wrong = (0..jobs.len()).find(|&i| digests[i] != expected[i]);
                found.extend(wrong.map(|i| format!("has another value for {:?}", jobs[i].1)));
            }
            Err(message) => found.push(format!("faults where the host does not: {message}")),
        }
        differences.extend(found.iter().take(2).map(|difference| format!("`{text}` {difference}")));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    Ok(())
}

/// Takes a fault's message out of the errors.
fn faulted<T>(outcome: Result<T>) -> Result<Result<T, String>> {
    outcome.map(Ok).or_else(|error| error.fault().map(|fault| Err(fault.message.clone())).ok_or(error))
}

#[device]
pub fn mix(state: u64, value: u64) -> u64 {
    let product = (state ^ value).wrapping_add(0x9e37_79b9).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    product ^ product >> 29
}

/// A hash of a value, so that one kernel can give results of every type.
#[device]
pub trait Digest: DeviceType + Sized {
    fn digest(self) -> u64;
}

macro_rules! digests {
    ($([$($generics:tt)*] $t:ty, |$value:pat_param| $digest:expr;)*) => {$(
        #[device]
        impl<$($generics)*> Digest for $t {
            fn digest(self) -> u64 {
                let $value = self;
                $digest
            }
        }
    )*};
    ($($t:ty)*) => {
        digests!($([] $t, |value| value as u64;)*);
    };
}

digests!(u8 u16 u32 usize i8 i16 i32 i64 isize bool char Ordering);
digests! {
    [] u64, |value| value;
    [] u128, |value| mix((value >> 64) as u64, 1) ^ value as u64;
    [] i128, |value| (value as u128).digest();
    [] f32, |value| (value as f64).digest();
    [] f64, |value| ((value * 1024.0) as i64, 1.0 / value < 0.0).digest();
    [T: Digest + Copy] &T, |value| T::digest(*value);
    [T: Digest + Copy] &mut T, |value| T::digest(*value);
    [T: Digest] Option<T>, |value| if let Some(value) = value { mix(1, value.digest()) } else { 0 };
    [T: Digest, E: Digest] Result<T, E>, |value| match value { Ok(a) => mix(1, a.digest()), Err(b) => mix(2 << 32, b.digest()) };
    [A: Digest, B: Digest] (A, B), |(a, b)| mix(mix(1, a.digest()), b.digest());
    [A: Digest, B: Digest, C: Digest] (A, B, C), |(a, b, c)| ((a, b), c).digest();
    [A: Digest, B: Digest, C: Digest, D: Digest] (A, B, C, D), |(a, b, c, d)| ((a, b), (c, d)).digest();
    [T: Digest + Copy] &[T], |items| (0..items.len()).fold(1, |state, i| mix(state, T::digest(items[i])));
    [T: Digest + Copy] &mut [T], |items| <&[T]>::digest(items);
    [T: Digest + Copy, const N: usize] [T; N], |items| items.as_slice().digest();
}
