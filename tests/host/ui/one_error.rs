//! A refusal is one error, however many callers the refused code has.
#![allow(warnings)]
use terrane::prelude::*;

#[device]
fn total(x: u32) -> u32 {
    let mut items = Vec::new(); //~ no `Vec`: use an array
    items.push(x);
    items[0]
}

#[derive(Clone, Copy, DeviceType)]
struct Point(u32);

#[device]
impl Point {
    fn boxed(self) -> u32 {
        *Box::new(self.0) //~ no `Box`
    }

    fn sound(self) -> u32 { self.0 }
}

#[device]
impl std::ops::Add for Point {
    type Output = Self;

    fn add(self, _: Self) -> Self {
        Self(String::new().len() as u32) //~ no `String`
    }
}

#[device]
trait Shape {
    fn sides(&self) -> u32;
    fn corners(&self) -> u32 {
        vec![1][0] //~ no `vec!`
    }
}

#[device]
impl Shape for Point {
    fn sides(&self) -> u32 {
        std::vec::Vec::<u8>::new().len() as u32 //~ no `Vec`
    }
}

#[kernel]
fn caller(out: &mut [u32]) {
    let point = Point(total(1)) + Point(2);
    out[0] = point.boxed() + point.sound() + point.sides() + point.corners() + Point::boxed(point);
    out[1] = Some(1).map(total).unwrap();
}

#[kernel]
fn refused(out: &mut [u32]) {
    out[0] = *Box::new(1); //~ no `Box`
}

#[derive(Clone, Copy, DeviceType)]
#[repr(packed)] //~ kernels have no packed structs
struct Packed(u8, u32);

#[kernel]
fn user_of_a_refused_type(items: &[Packed], out: &mut [u8]) {
    out[0] = items[0].0;
}

fn host(device: &Device, out: &mut Buffer<u32>) -> terrane::Result<()> {
    caller::launch(device, 1, out)?;
    refused::launch(device, 1, out)?;
    device.upload(&[Packed(1, 2)])?;
    refused::compile(Target::sm(90)).map(drop)
}
