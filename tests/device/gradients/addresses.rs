//! A derivative knows only of a kernel's slices, and may run on copies of them.

use super::agrees;
use super::refusals::{is_refused_at, one, place};
use crate::harness::Test;
use terrane::gradient::unrecorded;
use terrane::prelude::*;
use terrane::{ErrorKind, Result, Tape, call_llvm, link_llvm};

pub fn tests() -> Vec<Test> {
    tests![
        an_address_from_elsewhere,
        an_address_for_linked_code,
        #[gpu]
        an_address_for_inline_ptx,
        results_that_depend_on_an_address,
        a_pointer_that_is_aligned_far,
        addresses_within_a_slice,
        references_that_pass_through_memory
    ]
}

fn line(mark: &str) -> String {
    place("addresses.rs", include_str!("addresses.rs"), mark)
}

/// Asserts that a tape fails at the line of `mark`, unless the work is `unrecorded`.
fn is_not_recorded(device: &Device, mark: &str, mut work: impl FnMut(&Stream) -> Result<()>) -> Result<()> {
    let error = Tape::record(device, &mut work).map(drop).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains(&line(mark)), "{error}");
    Tape::record(device, |on| unrecorded(|| work(on))).map(drop)
}

fn an_address_from_elsewhere(device: &Device) -> Result<()> {
    #[kernel]
    fn reach(#[comptime] which: u32, address: u64, table: &[u64], y: &mut [f64]) {
        // SAFETY: both addresses are that of a float which nothing else uses.
        unsafe {
            match which {
                0 => y[0] = *(address as *const f64),  // loaded
                1 => *(address as *mut f64) = y[0],    // stored
                _ => y[0] = *(table[0] as *const f64), // listed
            }
        }
    }
    let x = device.upload(&[3.0])?;
    let table = device.upload(&[x.address()])?;
    let mut y = device.zeros(1)?;
    for (which, mark) in (0..).zip(["loaded", "stored", "listed"]) {
        is_not_recorded(device, mark, |on| reach::launch(on, one(), which, x.address(), &table, &mut y))?;
    }
    Ok(())
}

fn an_address_for_linked_code(device: &Device) -> Result<()> {
    #[kernel]
    fn reach(table: &[u64], y: &mut [f64]) {
        // SAFETY: it loads the float at that address.
        y[0] = unsafe { call_llvm("float_at", (table[0] + 8,)) }; // linked
    }
    link_llvm(
        "define double @float_at(i64 %number) {
             %address = inttoptr i64 %number to ptr
             %float = load double, ptr %address
             ret double %float
         }",
    )?;
    let x = device.upload(&[2.0, 3.0])?;
    let table = device.upload(&[x.address()])?;
    let mut y = device.zeros(1)?;
    is_not_recorded(device, "linked", |on| reach::launch(on, one(), &table, &mut y))
}

fn an_address_for_inline_ptx(device: &Device) -> Result<()> {
    #[kernel]
    fn reach(address: u64, y: &mut [f64]) {
        let float: f64;
        // SAFETY: it loads the float at that address.
        unsafe { ptx!("ld.f64 {}, [{}];", out(float), in(address)) }; // assembled
        y[0] = float;
    }
    #[kernel]
    fn store(number: u64, y: &mut [u64]) {
        // SAFETY: it stores to the slice's first element.
        unsafe { ptx!("st.u64 [{}], {};", in(&raw mut y[0]), in(number)) };
    }
    let x = device.upload(&[3.0])?;
    let mut y = device.zeros(1)?;
    is_not_recorded(device, "assembled", |on| reach::launch(on, one(), x.address(), &mut y))?;
    let mut stored = device.zeros(1)?;
    Tape::record(device, |on| store::launch(on, one(), 7, &mut stored))?;
    assert_eq!(stored.to_vec()?, [7]);
    Ok(())
}

fn a_pointer_that_is_aligned_far(device: &Device) -> Result<()> {
    #[kernel]
    fn page(x: &[f64], y: &mut [f64]) {
        let start = ((x.as_ptr() as usize + 511) & !511) as *const f64; // rebuilt
        // SAFETY: `x` is longer than 512 bytes.
        y[0] = unsafe { *start };
    }
    is_refused_at(device, &line("rebuilt"), "the address of a slice", |on, x, y| {
        let mut long = on.zeros(100)?;
        long.slice_mut(..2).copy_from(on, x)?;
        page::launch(on, one(), &long, y)
    })
}

fn results_that_depend_on_an_address(device: &Device) -> Result<()> {
    #[kernel]
    fn look(#[comptime] which: u32, a: &[f64], b: &[f64], y: &mut [f64]) {
        let first = a.as_ptr() as usize;
        let second = b.as_ptr() as usize;
        let factor = match which {
            0 => (a.as_ptr() == b.as_ptr()) as u8,        // same
            1 => (second.wrapping_sub(first) == 8) as u8, // apart
            2 => (first % 512 == 0) as u8,                // aligned
            _ => (first >> 4) as u8,
        };
        y[0] = a[0] * factor as f64; // converted
    }
    for (which, mark) in (0..).zip(["same", "apart", "aligned", "converted"]) {
        is_refused_at(device, &line(mark), "the address of a slice", |on, x, y| {
            look::launch(on, one(), which, x, x, y)
        })?;
    }
    Ok(())
}

fn addresses_within_a_slice(device: &Device) -> Result<()> {
    const TABLES: [&[f64]; 2] = [&[1.0, 2.0], &[3.0]];
    #[kernel]
    fn walk(x: &[f64], y: &mut [f64]) {
        // SAFETY: `x` and `y` have four elements.
        unsafe {
            std::ptr::copy(x.as_ptr(), y.as_mut_ptr(), 2);
            let end = x.as_ptr().add(x.len());
            let mut next = x.as_ptr();
            while next < end && !next.is_null() {
                y[2] += *next * (end as usize - next as usize) as f64;
                next = next.add(1);
            }
            let skipped = x.as_ptr() as usize / 8 % 2 + (x.as_ptr() as usize & 15);
            let either = [x, &y[..2]][x.len() % 2];
            y[3] = *((x.as_ptr() as usize + 8) as *const f64) * either[skipped] * TABLES[x.len() % 2][1];
        }
    }
    agrees(device, 4, 4, |on, x, y| walk::launch(on, one(), x, y))
}

fn references_that_pass_through_memory(device: &Device) -> Result<()> {
    #[derive(Clone, Copy, DeviceType)]
    enum Source<'a> {
        Slice(&'a [f64]),
        Pair([&'a f64; 2]),
    }
    #[device]
    fn product(x: &[f64], last: Option<&f64>) -> f64 {
        match x.split_first() {
            Some((first, rest)) => product(rest, Some(first)) * x[0],
            None => *last.unwrap_or(&1.0),
        }
    }
    #[kernel]
    fn indirect(x: &[f64], y: &mut [f64]) {
        let name = ["even", "odd"][x.len() % 2];
        assert!(x.len() > 1, "{x:?} is {name}, at {:?}", x.as_ptr());
        let sources = [Source::Slice(x), Source::Pair([&x[0], &x[1]])];
        for i in 0..y.len() {
            y[i] = match sources[i] {
                Source::Slice(all) => product(all, None) * name.as_bytes()[0] as f64,
                Source::Pair(pair) => pair[0] * pair[i],
            };
        }
    }
    agrees(device, 4, 2, |on, x, y| indirect::launch(on, one(), x, y))
}
