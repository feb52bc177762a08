use terrane::prelude::*;

#[kernel]
fn result() -> f32 { 1.0 } //~ a kernel returns nothing

#[kernel]
fn scalar_output(_: &mut f32) {} //~ take `&mut [T]`

#[kernel(fast)] //~ unknown kernel option
fn option() {}

#[kernel]
struct NotAFunction; //~ `#[kernel]` goes on a function

#[device(inline)] //~ `#[device]` takes no options
fn device_option() {}

#[device]
struct Marked; //~ a type takes `#[derive(DeviceType)]`

#[device]
const CONSTANT: u32 = 1; //~ goes on a function, an `impl` or a trait

struct Plain;

impl Clone for Plain {
    #[device]
    fn clone(&self) -> Self { Self } //~ on the whole `impl`
}

#[derive(Clone, Copy, DeviceType)]
struct Total(u32);

#[kernel]
fn struct_output(_: &mut Total) {} //~ take `&mut [T]`

#[device]
impl Drop for Plain { //~ kernels do not run `Drop`
    fn drop(&mut self) {}
}

#[derive(DeviceType)]
union Bits { int: u32, float: f32 } //~ kernels have no unions

#[derive(DeviceType)]
#[repr(packed)] //~ kernels have no packed structs
struct Packed(u8, u32);

#[derive(DeviceType, Arguments)]
struct NoSlices(u32); //~ named fields and one lifetime

#[derive(DeviceType)]
struct Guard(u32); //~ kernels do not run `Drop`, which `Guard`

impl Drop for Guard {
    fn drop(&mut self) {}
}
