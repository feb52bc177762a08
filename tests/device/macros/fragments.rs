//! Each kind of fragment reaches a kernel that a macro writes, and raises no warning there.
#![deny(warnings)]

use terrane::prelude::*;

#[derive(DeviceType)]
struct Pair<T>(T, T);

#[derive(DeviceType)]
struct Cell {
    value: i32,
}

macro_rules! kernel_with {
    (
        $out:ident, $($setup:stmt),*; $item:item $vis:vis $ty:ty, $path:path, $small:pat, $cell:pat, $pair:pat_param,
        $label:lifetime, $count:literal, $unroll:meta, $block:block, $choice:expr, $record:expr, $op:tt
    ) => {
        #[kernel]
        $vis fn run($out: &mut [$ty]) {
            $($setup)*
            $item
            let $pair = $path(<$ty>::MAX, $count);
            #[$unroll]
            $label: for i in 0..$count {
                if i == 2 {
                    break $label;
                }
                $block
            }
            $out[2] = match $out[0] {
                $small => 3,
                _ => 0,
            };
            $out[3] = { $choice $op 10 };
            if let ref whole @ $cell = $record {
                $out[4] = whole.value;
            }
            macro_rules! less { ($v:expr) => { $v - 1 }; }
            $out[5] = less!($choice) * less!($count);
        }
    };
}

kernel_with!(
    out, let a = 4, out[0] += 1, let b: i32 = a + 1; const SCALE: i32 = 100; pub(super) i32, Pair<i32>, 0 | 1,
    Cell { value: 1 } | Cell { value: 5.. }, Pair(_, c), 'rounds, 3, unroll(2), { out[1] += c * SCALE },
    if a > b { a } else { b }, Cell { value: b }, *
);

fn each_kind_of_fragment_reaches_a_kernel(device: &Device) -> terrane::Result<()> {
    let mut out = device.zeros(6)?;
    run::launch(device, Grid::new(1, 1), &mut out)?;
    assert_eq!(out.to_vec()?, [1, 600, 3, 50, 5, 8]);
    Ok(())
}

pub fn tests() -> Vec<crate::harness::Test> {
    tests![each_kind_of_fragment_reaches_a_kernel]
}
