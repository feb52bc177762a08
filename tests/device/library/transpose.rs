//! Transposes.

use super::support::{HUGE, assert_refused, one_huge_test_at_a_time, unaligned};
use crate::harness::Test;
use std::fmt::Debug;
use terrane::Result;
use terrane::prelude::*;
use terrane_kernels::transpose;

pub fn tests() -> Vec<Test> {
    tests![
        any_shape_and_element_is_turned,
        mismatched_shapes_are_refused,
        #[gpu]
        transposes_pass_32_bits,
    ]
}

fn any_shape_and_element_is_turned(device: &Device) -> Result<()> {
    fn check<T: DeviceCopy + PartialEq + Debug>(device: &Device, element: fn(usize) -> T) -> Result<()> {
        for (rows, cols) in [(0, 40), (40, 0), (1, 9), (3, 1301), (2051, 2), (64, 128), (131, 67)] {
            let x: Vec<T> = (0..rows * cols).map(element).collect();
            let mut y = device.zeros(x.len())?;
            transpose(device, (rows, cols), &unaligned(device, &x)?.slice(1..), &mut y)?;
            let expected = (0..x.len()).map(|i| x[i % rows * cols + i / rows]);
            assert!(y.to_vec()?.into_iter().eq(expected), "{rows} x {cols} of {:?}", element(0));
        }
        Ok(())
    }
    check(device, |i| i as u16)?;
    check(device, |i| [i; 2])?;
    check(device, |i| [i as u32; 9])
}

fn mismatched_shapes_are_refused(device: &Device) -> Result<()> {
    let (x, mut y) = (device.zeros::<u16>(6)?, device.zeros(5)?);
    assert_refused(transpose(device, (2, 3), &x, &mut y), &["`y` has 5", "[3, 2] has 6"]);
    assert_refused(transpose(device, (1, 5), &x, &mut y), &["`x` has 6", "[1, 5] has 5"]);
    transpose(device, (usize::MAX, 0), &x.slice(..0), &mut y.slice_mut(..0))
}

fn transposes_pass_32_bits(device: &Device) -> Result<()> {
    let _turn = one_huge_test_at_a_time();
    for (rows, cols) in [(HUGE / 5, 5), (65_537, 65_539)] {
        let (mut x, mut y) = (device.zeros::<u8>(rows * cols)?, device.zeros(rows * cols)?);
        x.slice_mut(rows * cols - 2..).copy_from_slice(&[1, 2])?;
        transpose(device, (rows, cols), &x, &mut y)?;
        assert_eq!(y.slice(rows * (cols - 1) - 2..=rows * (cols - 1)).to_vec()?, [0, 1, 0]);
        assert_eq!(y.slice(rows * cols - 2..).to_vec()?, [0, 2]);
    }
    Ok(())
}
