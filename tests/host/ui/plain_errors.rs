//! Each of these reads as it does without the macro, and shows once.
use terrane::prelude::*;

#[kernel]
fn mismatch(x: &[f32], y: &mut [u32]) {
    y[0] = x[0]; //~ mismatched types ;; expected `u32`, found `f32`
}

#[device]
fn operands(a: f32, n: u32) -> f32 {
    a * n //~ cannot multiply `f32` by `u32`
}

#[device]
fn returned(a: f32) -> u32 {
    a + 1.0 //~ mismatched types ;; because of return type
}

#[device]
fn arguments() -> u32 {
    returned(1.0, 2.0) //~ this function takes 1 argument but 2 arguments were supplied
}

#[device]
fn no_method(a: f32) -> f32 {
    a.square() //~ no method named `square` found for type `f32`
}

#[device]
fn index_type(x: &[f32], i: u32) -> f32 {
    x[i] //~ cannot be indexed by `u32`
}

#[derive(DeviceType)]
struct Point(f32);

#[device]
impl Point {
    fn field(&self) -> f32 {
        self.1 //~ no field `1` on type `&Point`
    }
}

#[kernel]
fn immutable(x: &[f32]) {
    x[0] = 1.0; //~ cannot assign to `x[_]`, which is behind a `&` reference
}

#[device]
fn format(point: Point) {
    println!("{point}"); //~ `Point` doesn't implement `std::fmt::Display`
}
