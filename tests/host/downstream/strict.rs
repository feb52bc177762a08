//! A library with each kind of device code, which passes nearly every lint.

use core::ops::{Add, Index};

use terrane::prelude::*;

/// A point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, DeviceType)]
pub struct Point<T> {
    /// Across.
    pub across: T,
    /// Down.
    pub down: T,
}

/// A shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, DeviceType)]
#[repr(u8)]
pub enum Shape {
    /// Nothing.
    Empty = 1,
    /// A square with this side.
    Square(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
struct Unit;

/// The slices of a launch.
#[derive(Debug, DeviceType, Arguments)]
pub struct Slices<'data> {
    /// What is read.
    pub input: &'data [u32],
    /// What is written.
    pub output: &'data mut [u32],
}

#[device]
impl<T: Float> Add for Point<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { across: self.across + other.across, down: self.down + other.down }
    }
}

#[device]
impl Index<bool> for Point<f32> {
    type Output = f32;

    fn index(&self, index: bool) -> &f32 {
        if index { &self.down } else { &self.across }
    }
}

#[device]
impl Shape {
    const LIMIT: u32 = 100;

    fn checked(side: u32) -> Option<Self> {
        let spare = Self::LIMIT.checked_sub(side)?;
        (spare > 0).then_some(Self::Square(side))
    }
}

/// Something with an area.
#[device]
pub trait Area {
    /// The area.
    fn area(&self) -> u32;

    /// Whether it has none.
    fn is_flat(&self) -> bool {
        self.area() == 0
    }
}

#[device]
impl Area for Shape {
    fn area(&self) -> u32 {
        match *self {
            Self::Empty => 0,
            Self::Square(side @ (1 | 2)) if side > 1 => 4,
            Self::Square(side) => side.pow(2),
        }
    }
}

#[device]
macro_rules! twice {
    ($step:expr_2021) => {{
        let count = 2;
        #[unroll]
        for _ in 0..count {
            $step;
        }
    }};
}

#[device]
fn give_up(code: u32) -> ! {
    panic!("code {code}")
}

#[device]
fn sum_of_evens(values: &[u32]) -> u32 {
    values.iter().copied().filter(|value| value.is_multiple_of(2)).sum()
}

#[device]
fn scaled<T>(across: T, down: T) -> impl Fn(T) -> Point<T>
where
    T: Float,
{
    use core::cmp::min;
    assert_ne!(min(1, (across + down).cast::<u32>().pow(2)), 0);
    move |factor| {
        let across = across * factor;
        Point { across, down }
    }
}

#[device]
fn apply<F: Fn(u32) -> u32>(function: F, (first, second): (u32, u32), _: Unit) -> u32 {
    let mut pair = [function(first), second];
    (pair[0], pair[1]) = (pair[1], pair[0]);
    let mut rounds = 0_u8;
    let found = 'search: loop {
        while rounds < 3 {
            rounds += 1;
            if pair[0] == u32::from(rounds) {
                break 'search 1;
            }
        }
        if rounds > 9 {
            return 0;
        }
        rounds += 1;
    };
    let Some(shape) = Shape::checked(found) else { give_up(found) };
    match shape {
        Shape::Empty => unreachable!(),
        Shape::Square(_) if shape.is_flat() => give_up(0),
        Shape::Square(side) => side + pair[1],
    }
}

/// Adds up the even numbers.
///
/// # Panics
/// Never.
#[kernel(max_threads = 64)]
pub fn sum(slices: &mut Slices<'_>, #[comptime] scale: u32, change: impl Fn(u32) -> u32) {
    macro_rules! output {
        () => {
            slices.output[0]
        };
    }
    let tile = shared::<[u32; 4]>();
    tile[thread_idx().x % 4] = sum_of_evens(slices.input) * scale;
    sync_threads();
    twice!(output!() += change(tile[0]));
    #[cfg(unix)]
    assert_eq!(apply(|value| value + 1, (1, 2), Unit), 3, "for {scale}");
}

#[kernel]
fn shift(by: Point<f32>, points: &mut [Point<f32>]) {
    let index = global_idx().x;
    if let Some(point) = points.get_mut(index) {
        *point = *point + scaled(by.across, by.down)(2.0);
        assert!(point[true].is_finite() && matches!(index, 0..100));
        println!("{point:?} {}", f32::from(index.to_le_bytes()[0]));
        printf!("%f\n", -point.across);
    }
}

/// Launches the private kernel.
///
/// # Errors
/// If the launch fails.
pub fn shift_all(device: &Device, points: &mut Buffer<Point<f32>>) -> terrane::Result<()> {
    shift::launch(device, points.len(), Point { across: 1.0, down: 2.0 }, points)
}

/// A quote with each kind of splice.
pub fn change(step: u32) -> Expr<fn(u32) -> u32> {
    let total = Symbol::<u32>::new("total");
    let steps = [expr!(#total += #step), expr!(twice!(#total *= #(step + 1)))];
    expr!(|start: u32| {
        let mut #total = start.min(9);
        #(#steps)*
        #total
    })
}
