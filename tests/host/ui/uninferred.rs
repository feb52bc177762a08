//! A number has no inherent methods until its type is known, so the host calls the trait's here.
#![allow(warnings)]
use terrane::device;

#[device]
trait Real {
    fn max(self, other: Self) -> Self;
}

#[device]
impl Real for f32 {
    fn max(self, other: f32) -> f32 { other }
}

#[device]
fn by_value(x: f32) -> f32 {
    let start = 1.0;
    start.max(x) //~ multiple applicable items
}

#[device]
fn by_reference(x: f32) -> f32 {
    let start = &1.0;
    start.max(x) //~ multiple applicable items
}
