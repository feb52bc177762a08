//! Times the ways in which bytes reach a device, for each size 2^N. These figures set the sizes at which
//! `upload` and `to_vec` change their route.
//!
//! `cargo run --release --example transfer [LARGEST_N]`

use std::hint::black_box;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};
use terrane::memory::Route;
use terrane::prelude::*;
use terrane::{Error, ErrorKind, Result};

const PAGE: usize = 4096;

/// The median of some times in microseconds, and half their interquartile range as a share of it.
#[derive(Clone, Copy)]
struct Figure {
    median: f64,
    spread: f64,
}

/// Repeats `trial`, which times itself, for about a twentieth of a second.
fn measure(mut trial: impl FnMut() -> Result<Duration>) -> Result<Figure> {
    trial()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 5 || times.len() < 101 && start.elapsed() < Duration::from_millis(50) {
        times.push(trial()?.as_secs_f64() * 1e6);
    }
    times.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| times[quarter * (times.len() - 1) / 4]);
    Ok(Figure { median, spread: (high - low) / 2.0 / median })
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    work().map(|()| start.elapsed())
}

fn touched(bytes: usize) -> Vec<u8> {
    let mut buffer = vec![0; bytes];
    buffer.iter_mut().step_by(PAGE).for_each(|byte| *byte = 1);
    black_box(buffer)
}

/// How long pinning takes, and how long unpinning.
fn pin_times(device: &Device, bytes: &[u8]) -> Result<(Duration, Duration)> {
    let start = Instant::now();
    let pinned = device.pin(bytes, |_| Ok(Instant::now()))?;
    Ok((pinned - start, pinned.elapsed()))
}

/// Passes a buffer to another thread and back, and gives the time for one way.
fn hand_off(bytes: usize) -> Result<Figure> {
    let ((there, arrivals), (back, returns)) = (channel::<Vec<u8>>(), channel());
    std::thread::spawn(move || arrivals.iter().try_for_each(|buffer| back.send(buffer)));
    let mut buffer = Some(touched(bytes));
    measure(|| {
        let start = Instant::now();
        buffer = buffer.take().and_then(|buffer| there.send(buffer).ok()).and_then(|()| returns.recv().ok());
        Ok(start.elapsed() / 2)
    })
}

const HOST_COLUMNS: [&str; 6] =
    ["register fresh", "register+unreg.", "unregister", "host copy", "alloc-touch-free", "hand-off"];

fn host_row(device: &Device, data: &[u8]) -> Result<[Figure; 6]> {
    let mut copy = touched(data.len());
    // Each stays until the next is made, so that the two have different addresses.
    let mut fresh = Vec::new();
    Ok([
        measure(|| {
            fresh = touched(data.len());
            Ok(pin_times(device, &fresh)?.0)
        })?,
        measure(|| pin_times(device, data).map(|(pin, unpin)| pin + unpin))?,
        measure(|| Ok(pin_times(device, data)?.1))?,
        measure(|| {
            timed(|| {
                black_box(&mut copy).copy_from_slice(data);
                Ok(())
            })
        })?,
        measure(|| {
            timed(|| {
                drop(touched(data.len()));
                Ok(())
            })
        })?,
        hand_off(data.len())?,
    ])
}

const UPLOAD_COLUMNS: [&str; 5] = ["plain", "staged", "registered", "chosen", "already pinned"];

fn upload_row(device: &Device, data: &[u8]) -> Result<[Figure; 5]> {
    let mut buffer = device.zeros(data.len())?;
    let mut by = |route| {
        buffer.fill(device, 0)?;
        let figure = measure(|| timed(|| buffer.copy_from_slice_by(data, route)));
        assert!(buffer.to_vec()? == data, "{route:?} carried other bytes");
        figure
    };
    let routes = [by(Route::Plain)?, by(Route::Staged)?, by(Route::Registered)?, by(Route::Fastest)?];
    let pinned = device.pin(data, |pinned| {
        measure(|| timed(|| buffer.copy_from(device, pinned).and_then(|()| device.synchronize())))
    })?;
    Ok([routes[0], routes[1], routes[2], routes[3], pinned])
}

fn print_table<const N: usize>(title: &str, columns: [&str; N], rows: &[(u32, [Figure; N])]) {
    println!("\n{title:<7}{}", columns.map(|column| format!("{column:>18}")).concat());
    for (n, row) in rows {
        let cell = |figure: Figure| format!("{:>12.1} ±{:>3.0}%", figure.median, figure.spread * 100.0);
        println!("2^{n:<5}{}", row.map(cell).concat());
    }
}

/// Says from which size on the column `winner` stays ahead of the column `loser`.
fn print_crossing<const N: usize>(what: &str, rows: &[(u32, [Figure; N])], winner: usize, loser: usize) {
    match rows.iter().rev().take_while(|(_, row)| row[winner].median < row[loser].median).last() {
        Some((n, _)) => println!("{what} from 2^{n} bytes."),
        None => println!("{what} at no size here."),
    }
}

fn main() -> Result<()> {
    let largest =
        std::env::args().nth(1).map_or(Some(26), |n| n.parse().ok()).filter(|n| (12..=32).contains(n));
    let largest =
        largest.ok_or_else(|| Error::new(ErrorKind::InvalidInput, "LARGEST_N must be from 12 to 32"))?;
    let device = Device::open()?;
    println!("On {device}. Times are medians in µs, ± half the interquartile range.");
    if !device.is_gpu() {
        println!("Registering costs the CPU nothing, so only a GPU's figures say where to change route.");
    }
    let data: Vec<u8> =
        (0..1usize << largest).map(|i| (i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8).collect();
    let (mut host, mut uploads) = (Vec::new(), Vec::new());
    for n in 12..=largest {
        host.push((n, host_row(&device, &data[..1 << n])?));
        uploads.push((n, upload_row(&device, &data[..1 << n])?));
    }
    print_table("Host", HOST_COLUMNS, &host);
    print_table("Upload", UPLOAD_COLUMNS, &uploads);
    println!();
    print_crossing("Registering and unregistering overtakes a host copy", &host, 1, 3);
    print_crossing("A registered upload overtakes a plain one", &uploads, 2, 0);
    print_crossing("A staged upload overtakes a plain one", &uploads, 1, 0);
    print_crossing("A registered upload overtakes a staged one", &uploads, 2, 1);
    Ok(())
}
