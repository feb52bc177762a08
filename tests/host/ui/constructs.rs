use terrane::prelude::*;

#[kernel]
fn heap(n: usize) {
    let _: Vec<f32> = Default::default(); //~ no `Vec`: use an array
    let _ = Box::new(n); //~ no `Box`: hold the value itself
    let _ = String::new(); //~ no `String`: use a `&str`
}

#[kernel]
fn vec_macro() {
    let _ = vec![1, 2]; //~ no `vec!`: use an array
}

#[device]
fn dynamic(_: &dyn Fn()) {} //~ no `dyn`: use a generic parameter

#[device]
fn pointer(_: fn(f32) -> f32) {} //~ no `fn` pointers: take an `impl Fn`

#[device]
async fn waiting() {} //~ cannot be `async`

#[device]
fn future() {
    let _ = async {}; //~ cannot be `async`
}

macro_rules! twice {
    ($x:expr) => {
        2 * $x
    };
}

#[device]
fn unknown_macro(n: u32) -> u32 {
    twice!(n) //~ mark its definition with `#[device]`
}

#[device]
fn conditional() {
    #[cfg(unix)]
    let _ = format!(""); //~ kernels have no `format!`
}

#[device]
fn unrolled() {
    #[unroll(0)] //~ a number from 1 to 1024
    for _ in 0..4 {}
}

#[device]
fn computed_format() {
    println!(concat!("a", "b")); //~ the format must be a string literal
}
