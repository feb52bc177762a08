//! A kernel's parameter may be written as an alias of a slice or of a reference.

use std::sync::Arc;

use terrane::prelude::*;

use crate::harness::Test;

pub fn tests() -> Vec<Test> {
    tests![aliases_as_parameters, aliases_as_fields]
}

type Input<'a, T> = &'a [T];
type Output<'a> = &'a mut [u32];
type Factor<'a> = &'a u32;
type Row = [u32];
type Pair = [u32; 2];

fn aliases_as_parameters(device: &Device) -> terrane::Result<()> {
    #[kernel]
    fn mix<T: Scalar>(
        x: Input<'_, T>,
        by: Factor<'_>,
        row: &Row,
        pair: &Pair,
        out: Output<'_>,
        copy: &mut Row,
    ) {
        out[0] = x[1].cast::<u32>() * *by + row[0] + pair[1];
        copy[0] = row.len() as u32;
    }
    let x = Arc::new(device.upload(&[1u8, 2])?);
    let row = device.upload(&[100, 0, 0])?;
    let mut out = device.zeros(1)?;
    let mut copy = device.zeros(1)?;
    mix::launch(device, Grid::new(1, 1), &x, &10, &row, &[0, 3], &mut out, &mut copy)?;
    assert_eq!(out.to_vec()?, [123]);
    assert_eq!(copy.to_vec()?, [3]);
    Ok(())
}

fn aliases_as_fields(device: &Device) -> terrane::Result<()> {
    #[derive(DeviceType, Arguments)]
    struct Job<'a> {
        x: Input<'a, u32>,
        by: Factor<'a>,
        row: &'a Row,
        out: Output<'a>,
    }

    #[kernel]
    fn run(job: Job<'_>) {
        job.out[0] = job.x[0] * *job.by + job.row[1];
    }
    let x = device.upload(&[4, 5])?;
    let mut out = device.zeros(1)?;
    run::launch(device, Grid::new(1, 1), JobArgs { x: &x, by: &10, row: &x, out: &mut out })?;
    assert_eq!(out.to_vec()?, [45]);
    Ok(())
}
