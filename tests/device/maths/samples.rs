//! Arguments that reach every branch and edge of the maths functions.

use std::f64::consts::{FRAC_PI_2, LN_2};

/// What the samples need to know of `f32` or `f64`.
pub trait Format: terrane::Float + std::fmt::Debug {
    const DIGITS: f64;
    /// The binary logarithms of the least and greatest magnitudes.
    const RANGE: (f64, f64);
    fn narrow(x: f64) -> Self;
    fn widen(self) -> f64;

    /// Whether the bits agree, taking all NaNs as one.
    fn same(self, other: Self) -> bool {
        let (a, b) = (self.widen(), other.widen());
        a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
    }
}

impl Format for f32 {
    const DIGITS: f64 = 24.0;
    const RANGE: (f64, f64) = (-149.0, 128.0);
    fn narrow(x: f64) -> Self {
        x as f32
    }
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Format for f64 {
    const DIGITS: f64 = 53.0;
    const RANGE: (f64, f64) = (-1074.0, 1024.0);
    fn narrow(x: f64) -> Self {
        x
    }
    fn widen(self) -> f64 {
        self
    }
}

/// Every pair of special values.
pub fn special<T: Format>() -> (Vec<T>, Vec<T>) {
    let (least, greatest) = T::RANGE;
    let epsilon = (1.0 - T::DIGITS).exp2();
    let largest = (greatest - 1.0).exp2() * (2.0 - epsilon);
    let plain = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 1e10, f64::INFINITY, f64::NAN];
    let edges = [least.exp2(), least.exp2() / epsilon, largest, 0.5 - epsilon / 4.0, 1.0 / epsilon + 1.0];
    let limits = [least * LN_2, greatest * LN_2 - 0.01, greatest * LN_2 + 0.6, least, greatest];
    // The `f32` and the `f64` that lie nearest a multiple of π/2.
    let hardest = [16367173.0 * 72f64.exp2(), 6381956970095103.0 * 797f64.exp2()];
    let sizes = [&plain[..], &edges, &limits, &hardest].concat();
    let values: Vec<T> = sizes.iter().flat_map(|&x| [T::narrow(x), T::narrow(-x)]).collect();
    values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y))).unzip()
}

/// Seeded pairs. In a quarter of them `x^y` spans the format's range.
pub fn random<T: Format>(count: usize) -> (Vec<T>, Vec<T>) {
    let mut random = fastrand::Rng::with_seed(7);
    let pair = |i| {
        let (x, y) = (draw::<T>(&mut random), draw::<T>(&mut random));
        if i % 4 == 0 { (x.abs(), y / x.abs().ln()) } else { (x, y) }
    };
    (0..count).map(pair).map(|(x, y)| (T::narrow(x), T::narrow(y))).unzip()
}

fn draw<T: Format>(random: &mut fastrand::Rng) -> f64 {
    let (least, greatest) = T::RANGE;
    let (u, v) = (random.f64(), random.f64());
    let size = match random.u8(..9) {
        0 => (least + u * (greatest - least)).floor().exp2() * (1.0 + v),
        1 => (u * 90.0 - 55.0).exp2(),
        2 => 1.0 + (u - 0.5) * (-v * T::DIGITS).exp2(),
        3 => (u * 34.0).exp2().round() * FRAC_PI_2,
        4 => u * least * LN_2,
        5 => u * 30.0,
        _ => (u * 6.0 - 3.5).exp2(),
    };
    T::narrow(if random.bool() { size } else { -size }).widen()
}

/// The special pairs, then `count` random ones.
pub fn all<T: Format>(count: usize) -> (Vec<T>, Vec<T>) {
    let ((x, y), (more_x, more_y)) = (special(), random(count));
    ([x, more_x].concat(), [y, more_y].concat())
}
