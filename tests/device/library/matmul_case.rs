//! A matrix product with any options, checked against plain Rust. The factors are small integers and the scales
//! powers of two, so every kernel must give the exact results, rounded once.

use half::{bf16, f16};
use std::any::type_name;
use terrane::prelude::*;
use terrane::{F8E4M3, F8E5M2, Result};
use terrane_kernels::{Matmul, MatmulInput};

pub type Shape = (usize, usize, usize);

/// The rows of `a` and the columns of `b` repeat, so that large products are cheap to check. No tile's side is a
/// multiple of either period.
const PERIODS: [usize; 2] = [37, 41];

pub const PLAIN: [bool; 2] = [false, false];
pub const LAYOUTS: [[bool; 2]; 4] = [PLAIN, [false, true], [true, false], [true, true]];

/// What lies around each matrix, and is long enough to keep it aligned.
const MARGIN: usize = 64;

/// The element of the left (0) or the right (1) factor in this row or column, at this step along `k`.
#[device]
fn factor(side: usize, line: usize, step: usize) -> i32 {
    let mixed = ((step * 64 + line % PERIODS[side]) * 2 + side).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) % 7) as i32 - 3
}

/// The element at this index of a factor with so many lines and steps.
#[device]
pub fn stored(side: usize, is_transposed: bool, (lines, steps): (usize, usize), index: usize) -> i32 {
    if is_transposed == (side == 1) {
        factor(side, index / steps, index % steps)
    } else {
        factor(side, index % lines, index / lines)
    }
}

/// The sums of `k` terms for one period of rows and columns, with zeros past so many of each.
pub fn sums(counts: [usize; 2], k: usize) -> Vec<i32> {
    let [rows, columns] = [0, 1].map(|side| {
        let steps = |line| if line < counts[side] { k } else { 0 };
        let line = |line| (0..steps(line)).map(|step| factor(side, line, step)).collect();
        (0..PERIODS[side]).map(line).collect::<Vec<Vec<_>>>()
    });
    let dot = |row: &[i32], column: &[i32]| row.iter().zip(column).map(|(a, b)| a * b).sum();
    rows.iter().flat_map(|row| columns.iter().map(|column| dot(row, column))).collect()
}

#[device]
pub fn sum_at(sums: &[i32], row: usize, column: usize) -> i32 {
    sums[row % PERIODS[0] * PERIODS[1] + column % PERIODS[1]]
}

pub trait Input: MatmulInput {
    fn from_f32(value: f32) -> Self;

    /// What lies around and within a factor, and spoils any sum that takes it in.
    fn poison() -> Self {
        Self::from_f32(f32::NAN)
    }

    /// Lets the product use tensor cores.
    fn on_tensor_cores(product: Matmul<Self>) -> Matmul<Self> {
        product
    }
}

macro_rules! inputs {
    ($($input:ty: $from_f32:expr;)*) => {$(
        impl Input for $input {
            fn from_f32(value: f32) -> Self {
                $from_f32(value)
            }
        }
    )*};
}
inputs! {
    f64: f64::from;
    f16: f16::from_f32;
    bf16: bf16::from_f32;
    F8E4M3: F8E4M3::from_f32;
    F8E5M2: F8E5M2::from_f32;
}

impl Input for f32 {
    fn from_f32(value: f32) -> Self {
        value
    }

    fn on_tensor_cores(product: Matmul<Self>) -> Matmul<Self> {
        product.tf32(true)
    }
}

impl Input for i8 {
    fn from_f32(value: f32) -> Self {
        value as i8
    }

    fn poison() -> Self {
        101
    }
}

/// How the matrices of an operand's batch lie.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Batching {
    /// One after the other.
    #[default]
    Stacked,
    /// The same, with so many elements between them.
    Apart(usize),
    /// Side by side, as heads lie in a row.
    Interleaved,
    /// One matrix serves all.
    Broadcast,
}

/// What a factor has one scale for.
#[derive(Clone, Copy, Debug)]
pub enum Scaling {
    Whole,
    /// Each row of `a`, or column of `b`.
    Line,
    LineOfBatch,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub shape: Shape,
    pub transposed: [bool; 2],
    pub has_epilogue: bool,
    pub is_tuned: bool,
    pub is_accumulating: bool,
    pub is_tf32: bool,
    pub batches: usize,
    pub scaling: Option<[Scaling; 2]>,
    /// How far `a`, `b` and `c` lie past an aligned address.
    pub offsets: [usize; 3],
    /// The elements between the rows of each.
    pub gaps: [usize; 3],
    pub batching: [Batching; 3],
}

/// Where an operand lies in its buffer.
struct Placement {
    start: usize,
    len: usize,
    row_stride: usize,
    batch_stride: usize,
    /// Its matrices, rows and columns as it is stored.
    extent: [usize; 3],
}

impl Placement {
    /// The whole buffer, with `element(batch, row, column)` in each place of the operand.
    fn buffer<T: Copy>(&self, around: T, element: impl Fn(usize, usize, usize) -> T) -> Vec<T> {
        let mut all = vec![around; self.start + self.len + MARGIN];
        let [batches, rows, columns] = self.extent;
        for batch in 0..batches {
            for row in 0..rows {
                let first = self.start + batch * self.batch_stride + row * self.row_stride;
                for column in 0..columns {
                    all[first + column] = element(batch, row, column);
                }
            }
        }
        all
    }

    fn range(&self) -> std::ops::Range<usize> {
        self.start..self.start + self.len
    }
}

impl Case {
    pub fn new(shape: Shape, transposed: [bool; 2], has_epilogue: bool) -> Self {
        Self {
            shape,
            transposed,
            has_epilogue,
            is_tuned: false,
            is_accumulating: false,
            is_tf32: false,
            batches: 1,
            scaling: None,
            offsets: [0; 3],
            gaps: [0; 3],
            batching: [Batching::Stacked; 3],
        }
    }

    /// With every option but the epilogue and the output's type.
    pub fn product<T: Input>(self) -> Matmul<T> {
        let mut product = Matmul::new(self.shape)
            .transpose_a(self.transposed[0])
            .transpose_b(self.transposed[1])
            .batches(self.batches)
            .accumulate(self.is_accumulating)
            .tuned(self.is_tuned);
        let [a, b, c] = [0, 1, 2].map(|operand| self.placement(operand));
        if self.gaps != [0; 3] || self.batching.contains(&Batching::Interleaved) {
            product = product.row_strides(a.row_stride, b.row_stride, c.row_stride);
        }
        if self.batching != [Batching::Stacked; 3] {
            product = product.batch_strides(a.batch_stride, b.batch_stride, c.batch_stride);
        }
        if self.is_tf32 { T::on_tensor_cores(product) } else { product }
    }

    fn placement(self, operand: usize) -> Placement {
        let (m, n, k) = self.shape;
        let mut size = [[m, k], [k, n], [m, n]][operand];
        if self.transposed.get(operand) == Some(&true) {
            size.reverse();
        }
        let [rows, columns] = size;
        let row_stride = columns + self.gaps[operand];
        let (batches, batch_stride, row_stride) = match self.batching[operand] {
            Batching::Stacked => (self.batches, rows * row_stride, row_stride),
            Batching::Apart(gap) => (self.batches, rows * row_stride + gap, row_stride),
            Batching::Interleaved => (self.batches, row_stride, self.batches * row_stride),
            Batching::Broadcast => (1, 0, row_stride),
        };
        let extent = [batches, rows, columns];
        let len = if extent.contains(&0) {
            0
        } else {
            (batches - 1) * batch_stride + (rows - 1) * row_stride + columns
        };
        Placement { start: MARGIN + self.offsets[operand], len, row_stride, batch_stride, extent }
    }

    /// Each batch's rows or columns start one further on than the last's.
    fn line(self, side: usize, batch: usize, line: usize) -> usize {
        if self.batching[side] == Batching::Broadcast { line } else { line + batch }
    }

    fn upload_factor<T: Input>(self, device: &Device, side: usize) -> Result<Buffer<T>> {
        let values = [-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0].map(T::from_f32);
        device.upload(&self.placement(side).buffer(T::poison(), |batch, row, column| {
            let (line, step) =
                if self.transposed[side] == (side == 1) { (row, column) } else { (column, row) };
            values[(factor(side, self.line(side, batch, line), step) + 3) as usize]
        }))
    }

    /// They repeat, so that an element's is at its line's place among those of all batches, modulo their count.
    fn scales(self, side: usize) -> Vec<f32> {
        let lines = [self.shape.0, self.shape.1][side];
        let count = match self.scaling.map(|scaling| scaling[side]) {
            None => return vec![1.0],
            Some(Scaling::Whole) => 1,
            Some(Scaling::Line) => lines,
            Some(Scaling::LineOfBatch) => self.batches * lines,
        };
        (0..count).map(|i| [2.0, 0.25, -1.0, 0.5, 4.0][(i + side + i / 5) % 5]).collect()
    }

    pub fn check<T: Input + Scalar>(self, device: &Device) -> Result<()> {
        self.check_into::<T, T>(device)
    }

    /// Each matrix lies among values that show a read or a write past its edges.
    pub fn check_into<T: Input, C: Scalar>(self, device: &Device) -> Result<()> {
        let (m, n, k) = self.shape;
        let [in_a, in_b, in_c] = [0, 1, 2].map(|operand| self.placement(operand));
        let a = self.upload_factor::<T>(device, 0)?;
        let b = self.upload_factor::<T>(device, 1)?;
        let old =
            |batch: usize, row: usize, column: usize| ((batch + 3 * row + 5 * column) % 19) as f64 - 9.0;
        let unwritten = 0.3.cast::<C>() + 77.cast();
        let mut c = device.upload(&in_c.buffer(unwritten, |batch, row, column| {
            if self.is_accumulating { old(batch, row, column).cast() } else { f32::NAN.cast() }
        }))?;

        // Each bias is as long as its axis, so a call past an edge is a fault.
        let biases =
            [self.batches * m, n].map(|len| (0..len).map(|i| ((i + len) % 23) as i32).collect::<Vec<_>>());
        let (down, across) = (device.upload(&biases[0])?, device.upload(&biases[1])?);
        let mut product = self.product::<T>().output::<C>();
        if self.has_epilogue {
            product = product.epilogue(&expr!(|sum: T::Accumulator, row: usize, column: usize| {
                let value = sum + sum + (#down[row] - #across[column]).cast();
                if value < (-9).cast() { (-9).cast() } else { value }
            }));
        }
        let scales = [0, 1].map(|side| self.scales(side));
        let (a, b) = (a.slice(in_a.range()), b.slice(in_b.range()));
        if self.scaling.is_some() {
            let (a_scales, b_scales) = (device.upload(&scales[0])?, device.upload(&scales[1])?);
            product.run_scaled(device, &a, &a_scales, &b, &b_scales, &mut c.slice_mut(in_c.range()))?;
        } else {
            product.run(device, &a, &b, &mut c.slice_mut(in_c.range()))?;
        }

        let sums = sums([m + self.batches, n + self.batches], k);
        let is_scaled_last = type_name::<T>() == "i8";
        let expected = in_c.buffer(unwritten, |batch, row, column| {
            let sum = f64::from(sum_at(&sums, self.line(0, batch, row), self.line(1, batch, column)));
            let scale = scales[0][(batch * m + row) % scales[0].len()]
                * scales[1][(batch * n + column) % scales[1].len()];
            let bias = f64::from(biases[0][batch * m + row] - biases[1][column]);
            let epilogue = |sum: f64| if self.has_epilogue { (2.0 * sum + bias).max(-9.0) } else { sum };
            let new = if is_scaled_last {
                epilogue(sum) * f64::from(scale)
            } else {
                epilogue(sum * f64::from(scale))
            };
            if self.is_accumulating { old(batch, row, column) + new } else { new }.cast()
        });
        let found = c.to_vec()?;
        if let Some(i) = (0..found.len()).find(|&i| found[i] != expected[i]) {
            let types = [type_name::<T>(), type_name::<C>()];
            let at = i as isize - in_c.start as isize;
            panic!("{types:?} {self:?}: element {at} of `c` is {}, not {}", found[i], expected[i]);
        }
        Ok(())
    }
}
