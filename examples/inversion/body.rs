//! The body to be found: a face, whose eyes are slower than their surroundings and whose mouth is faster.
//!
//! Places are measured from the grid's centre, in units of its side. Speeds are in cells for each step.

use terrane::prelude::*;

/// The speed outside the body. The simulation is stable up to 1/√2.
pub const BACKGROUND: f32 = 0.5;
/// How far the body's speeds differ from that.
pub const CONTRAST: f32 = 0.04;
/// The body is known to lie within this distance of the centre.
pub const RADIUS: f32 = 0.3;

/// The place of a cell: to the right, and down.
#[device]
pub fn place(cell: usize, side: usize) -> (f32, f32) {
    let along = |index: usize| (index as f32 + 0.5) / side as f32 - 0.5;
    (along(cell % side), along(cell / side))
}

/// The true speed in each cell.
pub fn speeds(side: usize) -> Vec<f32> {
    let speed = |(x, y): (f32, f32)| {
        let is_eye = (x.abs() - 0.11).hypot(y + 0.11) < 0.065;
        let is_mouth = y > 0.05 && (0.14..0.22).contains(&x.hypot(y));
        if is_eye {
            BACKGROUND - CONTRAST
        } else if is_mouth {
            BACKGROUND + CONTRAST
        } else {
            BACKGROUND
        }
    };
    (0..side * side).map(|cell| speed(place(cell, side))).collect()
}
