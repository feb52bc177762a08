//! Compiles a formula from the command line into a kernel, and plots it over the square from -5 to 5.
//!
//!     cargo run --release --example plot -- "sin(x*x + y*y) * exp(-abs(x*y) / 8)" plot.png

mod formula;

use std::error::Error;
use std::process::ExitCode;
use terrane::prelude::*;

const SIDE: usize = 1024;
const REACH: f32 = 5.0;

/// Blue below zero, white at zero, red above, and black where there is no value.
#[device]
fn colour(value: f32) -> [u8; 3] {
    let fade = (255.0 / (1.0 + 2.0 * value.abs())) as u8;
    if value.is_nan() {
        [0, 0, 0]
    } else if value < 0.0 {
        [fade, fade, 255]
    } else {
        [255, fade, fade]
    }
}

#[kernel]
fn plot(f: impl Fn(f32, f32) -> f32, pixels: &mut [[u8; 3]]) {
    let at = global_idx();
    let coordinate = |pixel: usize| ((pixel as f32 + 0.5) / SIDE as f32 * 2.0 - 1.0) * REACH;
    pixels[at.y * SIDE + at.x] = colour(f(coordinate(at.x), -coordinate(at.y)));
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (text, path) = match &arguments[..] {
        [text] => (text, "plot.png".as_ref()),
        [text, path] => (text, std::path::Path::new(path)),
        _ => return Err("usage: plot FORMULA [FILE.png], with a formula such as \"sin(x * y) / 2\"".into()),
    };
    let f = formula::stage(&formula::parse(&text.to_string_lossy())?);

    let device = Device::open()?;
    let mut pixels = device.zeros(SIDE * SIDE)?;
    plot::launch(&device, Grid::cover((SIDE, SIDE), (32, 8)), &f, &mut pixels)?;

    let mut image = Vec::new();
    let mut encoder = png::Encoder::new(&mut image, SIDE as u32, SIDE as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(pixels.to_vec()?.as_flattened())?;
    std::fs::write(path, image).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    println!("plotted {} on {device}", path.display());
    Ok(())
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
