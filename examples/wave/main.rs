//! Solves the wave equation on a staggered grid, compares it with the exact solution, and draws it.
//!
//!     cargo run --release --example wave -- [CELLS] [STEPS] [FILE.png]
//!
//! Built with `--features mpi` and started by `mpirun`, it shares the rows among the ranks.

mod basin;

use basin::Basin;
use std::error::Error;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;
use terrane::expr;
use terrane_arrays::{Array, Session, s};

const USAGE: &str = "usage: wave [CELLS] [STEPS] [FILE.png], with at least 2 cells";
const MOST_PIXELS_ACROSS: usize = 1024;

fn number(argument: Option<&OsString>, default: usize) -> Result<usize, &'static str> {
    argument
        .map_or(Some(default), |text| text.to_str()?.parse::<u32>().ok().map(|number| number as usize))
        .ok_or(USAGE)
}

/// Blue below zero, white at zero and red above.
fn draw(height: &Array<f64>) -> Result<Vec<u8>, Box<dyn Error>> {
    let stride = height.shape()[0].div_ceil(MOST_PIXELS_ACROSS);
    let colours = height.slice(s![..;stride, ..;stride]).mapv(&expr!(|height: f64| {
        let fade = (255.0 * (1.0 - height.abs())) as u8;
        u32::from_le_bytes(if height < 0.0 { [fade, fade, 255, 255] } else { [255, fade, fade, 255] })
    }));
    let pixels: Vec<u8> = colours.to_vec()?.into_iter().flat_map(u32::to_le_bytes).collect();
    let (mut image, side) = (Vec::new(), colours.shape()[0] as u32);
    let mut encoder = png::Encoder::new(&mut image, side, side);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header()?.write_image_data(&pixels)?;
    Ok(image)
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (cells, steps) = (number(arguments.first(), 256)?, number(arguments.get(1), 600)?);
    let path = arguments.get(2).map_or(Path::new("wave.png"), Path::new);
    if cells < 2 || arguments.len() > 3 {
        return Err(USAGE.into());
    }

    let session = Session::open()?;
    let mut basin = Basin::<f64>::new(&session, cells)?;
    let (before, start) = (session.statistics()?, Instant::now());
    (0..steps).for_each(|_| basin.step());
    let (after, elapsed) = (session.statistics()?, start.elapsed());
    let (error, image) = (basin.error()?, draw(&basin.height)?);
    if session.rank() > 0 {
        return Ok(session.close()?);
    }

    let (launches, kernels) = (after.launches - before.launches, after.kernels - before.kernels);
    println!("{steps} steps of {cells} x {cells} cells took {elapsed:.2?} on {}", session.device());
    println!("they were {launches} launches of {kernels} kernels");
    if session.ranks() > 1 {
        let sent = after.sent_bytes - before.sent_bytes;
        println!("the grid lay on {} ranks, and the first sent {sent} bytes", session.ranks());
    }
    println!("the root-mean-square error at time {:.4} is {error:.4e}", basin.time());
    std::fs::write(path, image).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    println!("drew {}", path.display());
    Ok(session.close()?)
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
