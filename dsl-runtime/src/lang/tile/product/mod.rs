//! Products of tiles: their operands, and the choice among the three ways to compute them.
//!
//! The left operand's *lines* are its rows, and the right one's are its columns. Each line holds the product's *terms*.

mod portable;
mod warp;
mod warpgroup;

use terrane_macros::{DeviceType, in_launch, twin};

use super::block::{address_of, agree_on};
use super::element::{Element, Factor, zero};
use super::registers::Tile;
use super::shared::{STEP_BYTES, SharedTile, SharedView, element_at};
use crate::lang::Scalar;
use crate::lang::intrinsics::{refuse, unless};
use crate::lang::simt::target_sm;
use crate::tree::DeviceType;

/// The left operand of a product: a reference to a [`Tile`] or to a [`SharedTile`], or a [`SharedView`].
pub trait LeftOperand<T, const R: usize, const C: usize>: Stored {}

/// The right operand of a product: a reference to a [`SharedTile`], or a [`SharedView`].
pub trait RightOperand<T, const R: usize, const C: usize>: Stored {}

impl<T: Element, const R: usize, const C: usize> LeftOperand<T, R, C> for &Tile<T, R, C> {}
impl<T: Element, const R: usize, const C: usize> LeftOperand<T, R, C> for &SharedTile<T, R, C> {}
impl<T: Element, const R: usize, const C: usize> RightOperand<T, R, C> for &SharedTile<T, R, C> {}
impl<T: Element, const R: usize, const C: usize, const TRANSPOSED: bool> LeftOperand<T, R, C>
    for SharedView<'_, T, R, C, TRANSPOSED>
{
}
impl<T: Element, const R: usize, const C: usize, const TRANSPOSED: bool> RightOperand<T, R, C>
    for SharedView<'_, T, R, C, TRANSPOSED>
{
}

#[twin]
pub trait Stored: DeviceType + Sized {
    const __IS_IN_REGISTERS: bool;
    const __IS_TRANSPOSED: bool;

    fn first_byte(&self) -> *const u8;
}

#[twin]
impl<T: Element, const R: usize, const C: usize> Stored for &Tile<T, R, C> {
    const __IS_IN_REGISTERS: bool = true;
    const __IS_TRANSPOSED: bool = false;

    fn first_byte(&self) -> *const u8 {
        address_of(*self)
    }
}

#[twin]
impl<T: Element, const R: usize, const C: usize> Stored for &SharedTile<T, R, C> {
    const __IS_IN_REGISTERS: bool = false;
    const __IS_TRANSPOSED: bool = false;

    fn first_byte(&self) -> *const u8 {
        self.start
    }
}

#[twin]
impl<T: Element, const R: usize, const C: usize, const TRANSPOSED: bool> Stored
    for SharedView<'_, T, R, C, TRANSPOSED>
{
    const __IS_IN_REGISTERS: bool = false;
    const __IS_TRANSPOSED: bool = TRANSPOSED;

    fn first_byte(&self) -> *const u8 {
        self.start
    }
}

/// Either operand. All but its address is constant.
#[derive(Clone, Copy, DeviceType)]
struct Operand {
    start: *const u8,
    lines: usize,
    terms: usize,
    is_in_registers: bool,
    /// Whether each line is a column of the shared tile, and not a row.
    has_terms_down: bool,
}

#[twin]
impl Operand {
    /// The rows of its shared tile.
    fn rows(self) -> usize {
        if self.has_terms_down { self.terms } else { self.lines }
    }

    /// An element of its shared tile.
    fn get<T: Element>(self, line: usize, term: usize) -> T {
        let (row, column) = if self.has_terms_down { (term, line) } else { (line, term) };
        *element_at(self.start, self.rows(), row, column)
    }

    /// Whether tensor cores can read it from shared memory. They transpose only 16-bit elements.
    fn suits_tensor_cores<T: Element>(self) -> bool {
        !self.is_in_registers && (!self.has_terms_down || host!(size_of::<T>() == 2))
    }
}

#[in_launch("a tile")]
impl<S: Scalar, const R: usize, const N: usize> Tile<S, R, N> {
    /// The product of `R` by `K` and `K` by `N`. Tensor cores may round otherwise than `f32` does.
    pub fn product<T: Factor<Sum = S>, const K: usize>(
        left: impl LeftOperand<T, R, K>,
        right: impl RightOperand<T, K, N>,
    ) -> Self {
        let mut sums = Self::splat(zero());
        sums.multiply(left, right, true, || ());
        sums
    }

    /// Adds such a product.
    pub fn add_product<T: Factor<Sum = S>, const K: usize>(
        &mut self,
        left: impl LeftOperand<T, R, K>,
        right: impl RightOperand<T, K, N>,
    ) {
        self.multiply(left, right, false, || ());
    }

    /// Adds such a product, and calls `work`. On sm_90 the tensor cores and `work` run at the same time.
    pub fn add_product_while<T: Factor<Sum = S>, const K: usize, V>(
        &mut self,
        left: impl LeftOperand<T, R, K>,
        right: impl RightOperand<T, K, N>,
        work: impl FnOnce() -> V,
    ) -> V {
        self.multiply(left, right, false, || {
            let result = work();
            warpgroup::end_overlap();
            result
        })
    }

    /// `is_zero` says that the sums are, so that they need not be read.
    fn multiply<T: Factor<Sum = S>, const K: usize, A: LeftOperand<T, R, K>, B: RightOperand<T, K, N>, V>(
        &mut self,
        left: A,
        right: B,
        is_zero: bool,
        work: impl FnOnce() -> V,
    ) -> V {
        refuse(host!(unless(
            K * size_of::<T>() % STEP_BYTES == 0,
            format_args!("a product of 8-bit tiles needs a multiple of 32 terms, not {K}")
        )));
        let left = Operand {
            start: left.first_byte(),
            lines: R,
            terms: K,
            is_in_registers: A::__IS_IN_REGISTERS,
            has_terms_down: A::__IS_TRANSPOSED,
        };
        let right = Operand {
            start: right.first_byte(),
            lines: N,
            terms: K,
            is_in_registers: false,
            has_terms_down: !B::__IS_TRANSPOSED,
        };
        agree_on(right.start as usize | if left.is_in_registers { 0 } else { left.start as usize });
        if target_sm() < T::__TENSOR_CORES_FROM {
            portable::add_product::<T, R, K, N>(self, left, right);
        } else if target_sm() == 90 && R % warpgroup::ROWS == 0 && right.suits_tensor_cores::<T>() {
            return warpgroup::add_product::<T, R, K, N, V>(self, left, right, is_zero, work);
        } else {
            warp::add_product::<T, R, K, N>(self, left, right);
        }
        work()
    }
}
