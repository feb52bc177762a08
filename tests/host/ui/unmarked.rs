use terrane::prelude::*;

fn helper(x: f32) -> f32 { x }

#[kernel]
fn function(y: &mut [f32]) {
    y[0] = helper(1.0); //~ not marked `#[device]` ;; put `#[device]` on the function
}

#[derive(Clone, Copy, DeviceType)]
struct Metres(f32);

impl Metres {
    fn feet(self) -> f32 { self.0 * 3.28 }
}

impl std::ops::Add for Metres {
    type Output = Self;
    fn add(self, other: Self) -> Self { Self(self.0 + other.0) }
}

impl PartialEq for Metres {
    fn eq(&self, other: &Self) -> bool { (self.0 - other.0).abs() < 0.01 }
}

impl std::ops::Index<u8> for Metres {
    type Output = f32;
    fn index(&self, _: u8) -> &f32 { &self.0 }
}

impl Iterator for Metres {
    type Item = f32;
    fn next(&mut self) -> Option<f32> { None }
}

#[device]
fn method(m: Metres) -> f32 {
    m.feet() //~ this method of `Metres` is not device code ;; put `#[device]` on it
}

#[device]
fn operator(m: Metres) -> Metres {
    m + m //~ this operator on `Metres` ;; put `#[device]` on the operator's `impl`
}

#[device]
fn comparison(m: Metres) -> bool {
    m == m //~ comparing `Metres` ;; put `#[device]` on the `impl`
}

#[device]
fn index(m: Metres) -> f32 {
    m[0] //~ this_index_impl_must_be_marked_device
}

#[device]
fn iterator(m: Metres) {
    for _ in m {} //~ iterating over `Metres` is not device code
}

#[device]
trait Shape {
    fn sides(&self) -> u32 { 0 }
}

impl Shape for Metres { //~ this_impl_must_be_marked_device
    fn sides(&self) -> u32 { 2 }
}

struct Hidden(f32);

#[device]
fn underived() -> f32 {
    Hidden(1.0).0 //~ kernels cannot use the type `Hidden` ;; add `#[derive(DeviceType)]`
}

#[derive(DeviceType)]
struct Outer(Hidden); //~~ kernels cannot use the type `Hidden`

#[allow(non_upper_case_globals)]
const limit: u32 = 3;

#[device]
fn lower_case_constant(n: u32) -> bool {
    matches!(n, limit) //~~ cannot shadow constants
}

struct Unit;

#[device]
fn underived_unit() {
    let _ = Unit; //~ kernels cannot use the type `Unit` ;; add `#[derive(DeviceType)]`
}

#[device]
fn cloned_copy<T: Copy>(x: &T) -> T {
    x.clone() //~~ cloning `T` is not device code ;; needs the bound `Clone`
}
