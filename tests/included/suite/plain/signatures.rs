//! Each kind of parameter and result.

use std::cmp::Ordering as Order;

use terrane::{DeviceType, Opaque};

pub use inner::Mode;

const SIDES: usize = 3;
type Point = [f32; SIDES];

mod inner {
    #[derive(Clone, Copy, Debug, PartialEq, terrane::DeviceType)]
    #[repr(u8)]
    pub enum Mode {
        Keep,
        Scale(f32),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceType)]
pub struct Particle {
    pub is_alive: bool,
    pub place: Point,
    pub charge: (i8, u64),
}

impl Particle {
    pub fn new(x: f32) -> Self {
        Self { is_alive: x > 0.0, place: [x, 1.0, 2.0], charge: (-3, 1 << 40) }
    }

    pub fn apply(&mut self, mode: Mode) {
        if let Mode::Scale(factor) = mode {
            self.place = self.place.map(|x| x * factor);
        }
    }

    pub fn into_place(self) -> Point {
        self.place
    }
}

pub fn first_alive(particles: &[Particle]) -> Option<Particle> {
    particles.iter().copied().find(|particle| particle.is_alive)
}

pub fn largest(values: &mut [i32]) -> Option<&mut i32> {
    values.iter_mut().max()
}

pub fn name(order: Order) -> &'static str {
    ["less", "equal", "greater"][(order as i8 + 1) as usize]
}

pub fn letters(text: &str, (from, _): (u8, ())) -> usize {
    text.chars().skip(from.into()).count()
}

pub fn nothing() {}

/// # Safety
/// The index is in bounds.
pub unsafe fn trusted(values: &[i32; 4], index: usize) -> i32 {
    // SAFETY: as the caller promises.
    unsafe { *values.get_unchecked(index) }
}

/// Stands for another crate's type.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(16))]
pub struct Foreign(pub [f64; 2]);

// SAFETY: it is two floats.
unsafe impl bytemuck::Zeroable for Foreign {}
// SAFETY: it is two floats.
unsafe impl bytemuck::Pod for Foreign {}

pub fn shifted(points: &[Opaque<Foreign>], at: usize, by: Opaque<Foreign>) -> Opaque<Foreign> {
    let Foreign([x, y]) = Opaque::peel_slice(points)[at];
    Opaque(Foreign([x + by.0.0[0], y + by.0.0[1]]))
}

#[cfg(windows)]
pub fn elsewhere(handle: std::os::windows::raw::HANDLE) {}
