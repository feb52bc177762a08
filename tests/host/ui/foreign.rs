//! What cannot be marked gets the advice to include it.
#![allow(warnings)]
use terrane::prelude::*;

#[kernel]
fn function(out: &mut [u32]) {
    out[0] = std::process::id(); //~ not marked `#[device]` ;; `terrane::include_module!`
}

#[kernel]
fn method(out: &mut [u32]) {
    out.sort_by_cached_key(|x| *x); //~ mark_it_device_if_it_is_yours_or_else_use_include_module
}

#[kernel]
fn associated_function(out: &mut [u32]) {
    out[0] = u32::from_str_radix("7", 8).unwrap(); //~ this method of `u32` is not device code ;; `terrane::include_module!` ;; `glam-0-34`
}

#[device]
fn method_of_a_bound<H: std::fmt::Write>(sink: &mut H) {
    sink.write_char('a'); //~ mark_it_device_if_it_is_yours_or_else_use_include_module
}

#[device]
fn foreign_type(_: std::time::Duration) {} //~ kernels cannot use the type `Duration` ;; `terrane::include_module!`

fn in_a_buffer(device: &Device) {
    device.upload(&[std::time::Duration::ZERO]); //~ cannot cross ;; `terrane::Opaque<T>`
}

#[derive(DeviceType)]
struct Sink;

#[device]
impl std::fmt::Write for Sink { //~ cannot use std's trait `Write` ;; `terrane::include_module!`
    fn write_str(&mut self, _: &str) -> std::fmt::Result { Ok(()) }
}
