//! A derivative knows only of a kernel's slices, and may run on copies of them.

use super::agrees;
use super::refusals::{is_refused_at, one, place};
use crate::harness::Test;
use terrane::gradient::unrecorded;
use terrane::prelude::*;
use terrane::{ErrorKind, Result, Tape};

pub fn tests() -> Vec<Test> {
    tests![
        an_address_from_elsewhere,
        results_that_depend_on_an_address,
        addresses_within_a_slice,
        references_that_pass_through_memory
    ]
}

fn line(mark: &str) -> String {
    place("addresses.rs", include_str!("addresses.rs"), mark)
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
        let mut work = |on: &Stream| reach::launch(on, one(), which, x.address(), &table, &mut y);
        let error = Tape::record(device, &mut work).map(drop).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert!(error.to_string().contains(&line(mark)), "{error}");
        Tape::record(device, |on| unrecorded(|| work(on)))?;
    }
    Ok(())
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
