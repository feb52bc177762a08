//! Outside LLVM modules, and intrinsics by name.

use super::{apply, assert_refused, mapped};
use crate::harness::{Test, run_scenario};
use terrane::prelude::*;
use terrane::{ErrorKind, Result, call_llvm, link_llvm};

pub fn tests() -> Vec<Test> {
    tests![
        linked_functions_are_called,
        intrinsics_are_called,
        a_bad_module_is_refused,
        a_bad_call_is_refused,
        llvm_cannot_end_the_process,
        #[gpu]
        nvvm_intrinsics_run,
        #[gpu]
        a_function_that_is_not_inlined_prints_in_order,
        #[scenario]
        print_from_functions,
    ]
}

const TRIPLE: &str = "
define i32 @triple(i32 %x) {
  %y = mul i32 %x, 3
  ret i32 %y
}";

const CALLERS: &str = "
declare i32 @triple(i32)
declare i32 @absent(i32)
define void @triple_in_place(ptr %place) {
  %x = load i32, ptr %place
  %y = call i32 @triple(i32 %x)
  store i32 %y, ptr %place
  ret void
}
define i32 @incomplete(i32 %x) {
  %y = call i32 @absent(i32 %x)
  ret i32 %y
}";

/// The quote that calls a function from `u32` to `u32`.
macro_rules! calling {
    ($name:literal) => {
        // SAFETY: each function that runs takes any number, and touches no memory.
        &expr!(|v: u32| unsafe { call_llvm::<u32, _>($name, (v,)) })
    };
}

#[kernel]
fn ninefold(x: &mut [u32]) {
    let mut value = x[0];
    // SAFETY: the function reads and writes one `u32`.
    unsafe {
        call_llvm::<(), _>("triple_in_place", (&mut value,));
        x[0] = value;
        call_llvm::<(), _>("triple_in_place", (&raw mut x[0],));
    }
}

fn linked_functions_are_called(device: &Device) -> Result<()> {
    [TRIPLE, CALLERS, TRIPLE].into_iter().try_for_each(link_llvm)?;
    assert_eq!(mapped(device, calling!("triple"), &[1, 5])?, [3, 15]);
    let mut x = device.upload(&[2])?;
    ninefold::launch(device, Grid::new(1, 1), &mut x)?;
    assert_eq!(x.to_vec()?, [18]);
    assert!(!ninefold::compile(Target::sm(90))?.ptx().contains("triple"));
    Ok(())
}

fn intrinsics_are_called(device: &Device) -> Result<()> {
    assert_eq!(mapped(device, calling!("llvm.bswap.i32"), &[0x0102_0304])?, [0x0403_0201]);
    Ok(())
}

fn a_bad_module_is_refused(_: &Device) -> Result<()> {
    link_llvm(TRIPLE)?;
    let refused = |module: &[u8], words| assert_refused(link_llvm(module), ErrorKind::InvalidInput, words);
    refused(b"int main() {}", "expected top-level entity");
    refused(
        b"define i32 @early() { %a = add i32 %b, 1\n %b = add i32 1, 1\n ret i32 %a }",
        "does not dominate",
    );
    refused(b"BC\xc0\xde\x35\x14\0\0\x05\0\0\0\x62\x0c\x30\x24", "cannot link the module");
    refused(TRIPLE.replace("3\n", "4\n").as_bytes(), "another module defines `triple`");
    Ok(())
}

fn a_bad_call_is_refused(device: &Device) -> Result<()> {
    let foreign = "target triple = \"riscv64-unknown-linux-gnu\"\ndefine i32 @foreign(i32 %x) { ret i32 %x }";
    [TRIPLE, CALLERS, foreign].into_iter().try_for_each(link_llvm)?;
    let refused = |f, words| assert_refused(mapped::<u32>(device, f, &[0]), ErrorKind::Compile, words);
    let bad = [
        (calling!("nowhere"), "no linked module defines `nowhere`"),
        (calling!("incomplete"), "no linked module defines `absent`"),
        (calling!("llvm.nothing"), "llvm.nothing"),
        (calling!("llvm.trap"), "llvm.trap"),
        (calling!("triple_in_place"), "is a `void (ptr)`, but is called as a `i32 (i32)`"),
        (calling!("foreign"), "is for riscv64"),
        (calling!("two words"), "a constant name of letters"),
        // SAFETY: it never runs.
        (&expr!(|v| unsafe { call_llvm("triple", v) }), "must be a tuple"),
        // SAFETY: it never runs.
        (&expr!(|v| unsafe { call_llvm("triple", ([v; 2],)) }), "cannot take or give a `[u32; 2]`"),
    ];
    bad.into_iter().for_each(|(f, words)| refused(f, words));
    Ok(())
}

fn warp_sum() -> Expr<fn(u32) -> u32> {
    // SAFETY: whole warps run it.
    expr!(|v| unsafe { call_llvm("llvm.nvvm.redux.sync.add", (v, u32::MAX)) })
}

fn llvm_cannot_end_the_process(_: &Device) -> Result<()> {
    assert_refused(apply::compile(Target::sm(75), &warp_sum()), ErrorKind::Compile, "redux.sync.add");
    assert!(apply::compile(Target::sm(80), &warp_sum())?.ptx().contains("redux.sync.add"));
    assert_refused(mapped(&Device::cpu()?, &warp_sum(), &[0]), ErrorKind::Compile, "cannot run on the CPU");
    Ok(())
}

fn nvvm_intrinsics_run(device: &Device) -> Result<()> {
    // SAFETY: it only reads a register.
    let lane = expr!(|v: u32| v + unsafe { call_llvm::<u32, _>("llvm.nvvm.read.ptx.sreg.laneid", ()) });
    assert_eq!(mapped(device, &lane, &[10; 3])?, [10, 11, 12]);
    Ok(())
}

const PRINTERS: &str = r#"
@format = private constant [4 x i8] c"%d\0A\00"
declare i32 @vprintf(ptr, ptr)
define i32 @say(i32 %x) noinline {
  %arguments = alloca i32, align 8
  store i32 %x, ptr %arguments
  %status = call i32 @vprintf(ptr @format, ptr %arguments)
  ret i32 %x
}
define void @say_two() noinline {
  %x = call i32 @say(i32 2)
  ret void
}"#;

#[kernel]
fn count_aloud() {
    println!("1");
    // SAFETY: the functions only print.
    unsafe {
        call_llvm::<(), _>("say_two", ());
        println!("3");
        call_llvm::<u32, _>("say", (4u32,));
    }
    println!("5");
}

fn print_from_functions() -> Result<()> {
    let device = Device::open()?;
    link_llvm(PRINTERS)?;
    count_aloud::launch(&device, Grid::new(1, 1))?;
    device.synchronize()
}

/// The driver's own buffer would give the even numbers apart from the odd ones.
fn a_function_that_is_not_inlined_prints_in_order(_: &Device) -> Result<()> {
    let child = run_scenario("print_from_functions", &[]);
    assert_eq!((child.code, &*child.stdout), (Some(0), "1\n2\n3\n4\n5\n"), "{child:?}");
    Ok(())
}
