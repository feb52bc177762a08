use terrane::prelude::*;

#[kernel]
fn scale(a: f32, y: &mut [f32]) {
    y[0] *= a;
}

#[kernel]
fn optional(_: Option<u32>) {} //~ cannot cross between host and device

#[derive(Clone, Copy, DeviceType)]
enum NoRepr { A(u32), B }

#[kernel]
fn elements(_: &[NoRepr]) {} //~~ `NoRepr` cannot cross ;; needs a `repr`

#[device]
fn shared_references() {
    shared::<&u32>(); //~~ `&u32` cannot cross between host and device
}

fn launches(device: &Device, floats: &mut Buffer<f32>, ints: &mut Buffer<u32>) {
    scale::launch(device, 1, 2.0, ints); //~ mismatched types ;; DeviceSlice<f32>
    scale::launch(device, 1, 2u32, floats); //~ expected `f32`, found `u32`
    scale::launch(device, 1, floats); //~ this function takes 4 arguments but 3 arguments were supplied
    scale::launch(device, 1, 2.0, &*floats); //~ types differ in mutability
    scale::launch(device, 1, 2.0, &mut [1.0]); //~ mismatched types
}
