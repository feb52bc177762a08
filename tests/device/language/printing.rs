//! `println!` writes Rust's text, and `printf!` writes C's.

use terrane::prelude::*;

use crate::harness::{Test, run_scenario};

pub fn tests() -> Vec<Test> {
    tests![
        rusts_formats_match_the_host,
        c_formats_match_the_host,
        a_fault_points_at_the_users_line,
        a_huge_panic_message_is_still_a_fault,
        #[scenario]
        rusts_formats_on_the_device,
        #[scenario]
        rusts_formats_on_the_host,
        #[scenario]
        c_formats_on_the_device,
        #[scenario]
        c_formats_on_the_host,
    ]
}

#[derive(Debug, DeviceType)]
struct Report<'a> {
    name: &'a str,
    rows: [Option<&'a [u16]>; 2],
    wide: i128,
}

#[derive(Clone, Copy, DeviceType)]
struct Celsius(f32);

impl std::fmt::Display for Celsius {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.1} °C", self.0)
    }
}

#[device]
fn describe(values: &[u16], x: f32) {
    let (width, report) = (values.len(), Report { name: "µ\n", rows: [None, Some(values)], wide: -1 << 100 });
    println!();
    print!("{} {1:?} {x:e} {:>width$.prec$}|{{}}|", -1i8, 'ß', prec = 2);
    println!("{x:09.3} {} {:#06x} {:?}", Celsius(x), values[1], (x > 1.0, 1..=width, Ok::<u8, ()>(1)));
    println!("{report:#?} {values:?}");
    eprintln!("{} {:?}", dbg!(values[0] + 1), "done");
}

#[kernel]
fn describe_once(values: &[u16], x: f32) {
    describe(values, x);
}

fn rusts_formats_on_the_device() -> terrane::Result<()> {
    let device = &Device::open()?;
    describe_once::launch(device, Grid::new(1, 1), &device.upload(&[1, 500, 3])?, 1.255)
}

fn rusts_formats_on_the_host() -> terrane::Result<()> {
    describe(&[1, 500, 3], 1.255);
    Ok(())
}

fn rusts_formats_match_the_host(_: &Device) -> terrane::Result<()> {
    let [device, host] =
        ["rusts_formats_on_the_device", "rusts_formats_on_the_host"].map(|name| run_scenario(name, &[]));
    assert!(host.stdout.contains("Some(\n") && host.stderr.contains("values[0] + 1 = 2"));
    assert_eq!((device.stdout, device.stderr), (host.stdout, host.stderr));
    Ok(())
}

#[device]
fn c_formats(small: i8, large: u64, x: f32, size: usize) {
    printf!("%d %llu %.1f %zu\n", small, large, x, size);
    printf!("%d %llu %.1f %zu\n", -1i8, 1u64 << 40, 1.5f32, 7usize);
    printf!(
        "[%5s|%-4u|%#x|%c|%hd|%lld|%08.2e|%g|100%%]\n",
        "ab",
        size as u8,
        255,
        b'c',
        small,
        small,
        x,
        x as f64
    );
    printf!("no arguments\n");
}

#[kernel]
fn c_formats_once(small: i8, large: u64, x: f32, size: usize) {
    c_formats(small, large, x, size);
}

fn c_formats_on_the_device() -> terrane::Result<()> {
    let device = &Device::open()?;
    c_formats_once::launch(device, Grid::new(1, 1), -1, 1 << 40, 1.5, 7)
}

fn c_formats_on_the_host() -> terrane::Result<()> {
    c_formats(-1, 1 << 40, 1.5, 7);
    Ok(())
}

fn c_formats_match_the_host(_: &Device) -> terrane::Result<()> {
    let expected =
        "-1 1099511627776 1.5 7\n".repeat(2) + "[   ab|7   |0xff|c|-1|-1|1.50e+00|1.5|100%]\nno arguments\n";
    assert_eq!(run_scenario("c_formats_on_the_host", &[]).stdout, expected);
    assert_eq!(run_scenario("c_formats_on_the_device", &[]).stdout, expected);
    Ok(())
}

fn a_fault_points_at_the_users_line(device: &Device) -> terrane::Result<()> {
    #[device]
    #[track_caller]
    fn require(holds: bool) {
        assert!(holds, "not so");
    }

    #[kernel]
    fn fail(which: usize, x: &[u8]) {
        if global_idx().x == 37 {
            require(which != 0);
            let _ = x.get(which).unwrap();
            let _ = 1 + x[which + 1];
        }
    }
    let (line, x) = (line!() - 5, device.upload(&[0, 0])?);
    for (which, line, column) in [(0, line, 13), (2, line + 1, 34), (1, line + 2, 25)] {
        fail::launch(device, Grid::new(2, 32), which, &x)?;
        let error = device.synchronize().unwrap_err();
        let fault = error.fault().unwrap();
        assert_eq!((&*fault.kernel, &*fault.file, fault.line, fault.column), ("fail", file!(), line, column));
        assert_eq!((fault.block, fault.thread), ([1, 0, 0], [5, 0, 0]));
    }
    Ok(())
}

fn a_huge_panic_message_is_still_a_fault(device: &Device) -> terrane::Result<()> {
    #[kernel]
    fn fail(x: &[u64]) {
        panic!("{x:?}");
    }
    fail::launch(device, 1, &device.zeros(100_000)?)?;
    assert!(device.synchronize().unwrap_err().to_string().contains("too large to report"));
    Ok(())
}
