//! Draws the Mandelbrot set to `mandelbrot.png`, or to the path given. One function colours a pixel on
//! the device and, to check it, on the host.

use std::error::Error;
use std::fs::File;

use terrane::prelude::*;

const WIDTH: usize = 960;
const HEIGHT: usize = 640;
const ROUNDS: u32 = 256;

#[device]
fn colour(col: usize, row: usize) -> [u8; 3] {
    let step = 3.3 / WIDTH as f32;
    let (re, im) = (col as f32 * step - 2.3, (row as f32 - HEIGHT as f32 / 2.0) * step);
    let (mut x, mut y) = (0.0f32, 0.0f32);
    for round in 0..ROUNDS {
        if x * x + y * y > 4.0 {
            let t = (round as f32 / ROUNDS as f32).sqrt();
            return [(t * t * 700.0) as u8, (t * 380.0) as u8, (t.sqrt() * 255.0) as u8];
        }
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
    }
    [0; 3]
}

#[kernel]
fn draw(pixels: &mut [[u8; 3]]) {
    let (col, row) = (global_idx().x, global_idx().y);
    if col < WIDTH && row < HEIGHT {
        pixels[row * WIDTH + col] = colour(col, row);
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::open()?;
    let mut pixels = device.zeros(WIDTH * HEIGHT)?;
    draw::launch(&device, Grid::cover((WIDTH, HEIGHT), (32, 8)), &mut pixels)?;

    let pixels = pixels.to_vec()?;
    assert!((0..pixels.len()).step_by(7).all(|i| pixels[i] == colour(i % WIDTH, i / WIDTH)));

    let path = std::env::args().nth(1).unwrap_or_else(|| "mandelbrot.png".to_owned());
    let file = File::create(&path).map_err(|error| format!("cannot write {path}: {error}"))?;
    let mut encoder = png::Encoder::new(file, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(pixels.as_flattened())?;
    println!("drew {path} on {device}");
    Ok(())
}
