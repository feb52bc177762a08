//! Kernels that are built at run time.

use super::assert_refused;
use crate::harness::Test;
use std::sync::Arc;
use terrane::prelude::*;
use terrane::{Args, BuiltKernel, ErrorKind, KernelBuilder, Result};

pub fn tests() -> Vec<Test> {
    tests![
        the_parameter_list_is_decided_at_run_time,
        parameters_are_told_apart_by_their_places,
        mismatched_arguments_are_refused,
        faults_and_code_carry_the_name,
        a_parameter_of_another_kernel_is_refused,
        options_apply,
    ]
}

/// `out = bias[0] + last + the sum of scale * input`, where every other input holds bytes.
fn weighted_sum(inputs: usize, bias: &Arc<Buffer<f64>>, last: f64) -> BuiltKernel {
    let (mut builder, i) = (KernelBuilder::new("weighted_sum"), Symbol::<usize>::new("i"));
    let (out, last) = (builder.slice_mut::<f64>(), Expr::argument(last));
    let sum = (0..inputs).fold(expr!(#bias[0] + #last), |sum, k| {
        let value = match k % 2 {
            0 => expr!(#(builder.slice::<u8>())[#i] as f64),
            _ => expr!(#(builder.slice::<f64>())[#i]),
        };
        expr!(#sum + #(builder.value::<u16>()) as f64 * #value)
    });
    builder.build(&expr! {
        let #i = global_idx().x;
        if #i >= #out.len() {
            return;
        }
        #out[#i] = #sum;
    })
}

fn the_parameter_list_is_decided_at_run_time(device: &Device) -> Result<()> {
    let (bytes, floats) = (device.upload(&[1u8, 2])?, device.upload(&[0.5, 0.25])?);
    let (bias, mut out) = (Arc::new(device.upload(&[1000.0])?), device.zeros::<f64>(2)?);
    for (inputs, last, expected) in
        [(0, 1.0, [1001.0; 2]), (40, 0.0, [1090.0, 1135.0]), (40, 1.0, [1091.0, 1136.0])]
    {
        let args = (0..inputs).fold(Args::new().slice_mut(&mut out), |args, k| {
            if k % 2 == 0 { args.slice(&bytes) } else { args.slice(&floats) }.value(3u16)
        });
        weighted_sum(inputs, &bias, last).launch(device, 2, args)?;
        assert_eq!(out.to_vec()?, expected);
    }
    Ok(())
}

fn quotient(swapped: bool) -> BuiltKernel {
    let mut builder = KernelBuilder::new("my quotient");
    let (a, b, out) = (builder.value::<i32>(), builder.value::<i32>(), builder.slice_mut::<i32>());
    let (a, b) = if swapped { (b, a) } else { (a, b) };
    builder.build(&expr!(#out[0] = #a / #b))
}

fn parameters_are_told_apart_by_their_places(device: &Device) -> Result<()> {
    let mut out = device.zeros::<i32>(1)?;
    for (swapped, expected) in [(false, 4), (true, 0)] {
        quotient(swapped).launch(
            device,
            Grid::new(1, 1),
            Args::new().value(8).value(2).slice_mut(&mut out),
        )?;
        assert_eq!(out.to_vec()?, [expected]);
    }
    Ok(())
}

fn mismatched_arguments_are_refused(device: &Device) -> Result<()> {
    let (kernel, mut out) = (quotient(false), device.upload(&[7])?);
    let refused =
        |args, words| assert_refused(kernel.launch(device, 1, args), ErrorKind::InvalidInput, words);
    refused(Args::new(), "`my quotient`: it takes (i32, i32, &mut [i32]), but the launch gives ()");
    refused(Args::new().value(1).value(1u32), "argument 2 is a `u32`");
    refused(Args::new().value(1).value(1).slice(&out), "argument 3 is a `&[i32]`");
    let extra = kernel.launch(device, 1, Args::new().value(1).value(1).slice_mut(&mut out).value(1.0));
    assert_refused(extra, ErrorKind::InvalidInput, "gives (i32, i32, &mut [i32], f64)");
    assert_eq!(out.to_vec()?, [7]);
    Ok(())
}

fn faults_and_code_carry_the_name(device: &Device) -> Result<()> {
    let kernel = quotient(false);
    kernel.launch(device, 1, Args::new().value(1).value(0).slice_mut(&mut device.zeros::<i32>(1)?))?;
    assert_refused(device.synchronize(), ErrorKind::Fault, &format!("`my quotient` failed at {}", file!()));
    assert!(kernel.compile(Target::sm(90))?.ptx().contains("quotient"));
    Ok(())
}

fn a_parameter_of_another_kernel_is_refused(device: &Device) -> Result<()> {
    let foreign = KernelBuilder::new("first").slice_mut::<u32>();
    let kernel = KernelBuilder::new("second").build(&expr!(#foreign[0] = 1));
    assert_refused(kernel.launch(device, 1, Args::new()), ErrorKind::Compile, "outside its scope");
    Ok(())
}

fn options_apply(device: &Device) -> Result<()> {
    let mut builder = KernelBuilder::new("bounded").fast_math().max_threads(64).min_blocks(2);
    let x = builder.slice_mut::<f32>();
    let kernel = builder.build(&expr!(#x[0] /= #x[1]));
    let code = kernel.compile(Target::sm(90))?;
    assert!([".maxntid 64", ".minnctapersm 2", ".approx"].iter().all(|text| code.ptx().contains(text)));
    let launch = kernel.launch(device, Grid::new(1, 65), Args::new().slice_mut(&mut device.zeros::<f32>(2)?));
    assert_refused(launch, ErrorKind::InvalidInput, "64");
    Ok(())
}
