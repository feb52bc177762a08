//! Draws fields of speeds side by side.

use crate::body::{BACKGROUND, CONTRAST};

/// A field is enlarged until it is at least this many pixels wide.
const LEAST_PIXELS: usize = 320;
const GAP: usize = 4;
const GREY: [u8; 3] = [96; 3];

/// Blue where it is slow, white at the background's speed, and red where it is fast.
fn colour(speed: f32) -> [u8; 3] {
    let excess = (speed - BACKGROUND) / (1.25 * CONTRAST);
    let fade = (255.0 * (1.0 - excess.abs())) as u8;
    if excess < 0.0 { [fade, fade, 255] } else { [255, fade, fade] }
}

/// Gives the bytes of a PNG file.
pub fn draw(side: usize, fields: &[&[f32]]) -> Result<Vec<u8>, png::EncodingError> {
    let zoom = LEAST_PIXELS.div_ceil(side);
    let height = side * zoom;
    let mut pixels = Vec::new();
    for y in 0..height {
        for (index, field) in fields.iter().enumerate() {
            if index > 0 {
                pixels.extend([GREY; GAP]);
            }
            pixels.extend((0..height).map(|x| colour(field[y / zoom * side + x / zoom])));
        }
    }

    let mut image = Vec::new();
    let mut encoder = png::Encoder::new(&mut image, (pixels.len() / height) as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(pixels.as_flattened())?;
    Ok(image)
}
