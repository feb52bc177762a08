//! The product by `mma`, in which each warp multiplies its own rows, and the fragments that it takes.
//!
//! A *fragment* is four words of each lane, which make 16 lines of one step: 32 bytes of terms. A lane has 4 bytes from
//! each half of the step, in each of two lines that are 8 apart. That holds for every type of element.

use terrane_macros::twin;

use super::super::WARP_ROWS;
use super::super::block::{address_of, at, lane, unrolled, warp};
use super::super::element::{Factor, is_float8, is_tf32, plus, round_to_tf32, zero};
use super::super::registers::Tile;
use super::super::shared::{STEP_BYTES, load_matrices, matrices_address};
use super::Operand;
use crate::lang::intrinsics::uninit;
use crate::lang::number::Packed;
use crate::lang::simt::shuffle;

#[twin]
pub fn add_product<T: Factor, const R: usize, const K: usize, const N: usize>(
    sums: &mut Tile<T::Sum, R, N>,
    left: Operand,
    right: Operand,
) {
    unrolled(host!(K * size_of::<T>() / STEP_BYTES), |step| {
        let ours = left_fragment::<T>(left, step);
        unrolled(N / 16, |part| {
            let [a, b, c, d] = shared_fragment::<T>(right, 16 * part, step, true);
            mma::<T>(at(address_of(sums), 2 * part), ours, [a, b]);
            mma::<T>(at(address_of(sums), 2 * part + 1), ours, [c, d]);
        });
    });
}

/// Adds to a block of 16 by 8 sums.
#[twin]
fn mma<T: Factor>(sums: &mut [T::Sum; 4], left: [u32; 4], right: [u32; 2]) {
    if host!(is_float8::<T>()) {
        // Tensor cores add these with fewer bits than an `f32` has, so they get only one step's terms.
        let mut step: [T::Sum; 4] = [zero(); 4];
        ptx!(
            "mma.sync.aligned.m16n8k32.row.col.f32.{t}.{t}.f32 {d}, {a}, {b}, {d};",
            t = const(T::__PTX), d = inout(step), a = in(left), b = in(right), options(nomem, sm_89, ptx_8_4),
        );
        *sums = std::array::from_fn(|index| plus(sums[index], step[index]));
    } else {
        ptx!(
            "mma.sync.aligned.m16n8k{k}.row.col.{s}.{t}.{t}.{s} {d}, {a}, {b}, {d};",
            k = const(host!(STEP_BYTES / size_of::<T>())), s = const(<T::Sum as Packed>::__PTX), t = const(T::__PTX),
            d = inout(*sums), a = in(left), b = in(right), options(nomem, sm_80),
        );
    }
}

/// This warp's fragment of the left operand.
#[twin]
pub fn left_fragment<T: Factor>(left: Operand, step: usize) -> [u32; 4] {
    if !left.is_in_registers {
        shared_fragment::<T>(left, warp() * WARP_ROWS, step, false)
    } else if host!(size_of::<T>() == 2) {
        *at(left.start, step)
    } else {
        rounded::<T>(std::array::from_fn(|word| shuffled_word::<T>(left.start, step, word % 2, word / 2)))
    }
}

/// Collects a word of a fragment from the quad's registers. `lower` is 1 for the lower line, and `later` for the later half.
#[twin]
fn shuffled_word<T: Factor>(registers: *const u8, step: usize, lower: usize, later: usize) -> u32 {
    let quad = lane() / 4 * 4;
    if host!(size_of::<T>() == 4) {
        let pair: [u32; 2] = *at(registers, 2 * step + lower);
        let [even, odd] = shuffle(u32::MAX, pair, (quad + 2 * later + lane() % 4 / 2) as u32);
        return if lane() % 2 == 0 { even } else { odd };
    }
    // Half a step is two blocks of 8 columns. The quad's first two lanes want the first block.
    let first = 2 * (4 * step + 2 * later) + lower;
    let pairs = *at::<u16>(registers, first) as u32 | (*at::<u16>(registers, first + 2) as u32) << 16;
    let wanted = |source: usize| shuffle(u32::MAX, pairs, source as u32) >> (lane() % 4 / 2 * 16) & 0xFFFF;
    wanted(quad + lane() % 2 * 2) | wanted(quad + lane() % 2 * 2 + 1) << 16
}

/// The fragment of 16 lines from `first` on. A right one has its middle words swapped, so that each line's are together.
#[twin]
fn shared_fragment<T: Factor>(operand: Operand, first: usize, step: usize, is_right: bool) -> [u32; 4] {
    let rows = operand.rows();
    rounded::<T>(if !operand.has_terms_down {
        load_matrices(matrices_address(operand.start, rows, first, step * STEP_BYTES, is_right), false)
    } else if host!(size_of::<T>() == 2) {
        load_matrices(matrices_address(operand.start, rows, 16 * step, 2 * first, !is_right), true)
    } else {
        let in_word = host!(4 / size_of::<T>());
        let words: [u32; 4] = uninit();
        unrolled(4 * in_word, |element| {
            let word = element / in_word;
            let (lower, later) = if is_right { (word / 2, word % 2) } else { (word % 2, word / 2) };
            let term = (8 * step + 4 * later + lane() % 4) * in_word + element % in_word;
            *at::<T>(address_of(&words), element) = operand.get(first + 8 * lower + lane() / 4, term);
        });
        words
    })
}

#[twin]
fn rounded<T: Factor>(words: [u32; 4]) -> [u32; 4] {
    if host!(is_tf32::<T>()) { words.map(|word| round_to_tf32(word)) } else { words }
}
