//! The product by `wgmma`, in which four warps multiply their 64 rows together.
//!
//! Each product is waited for before its function returns, so no program can see one under way.

use terrane_macros::twin;

use super::super::LINE_BYTES;
use super::super::block::{address_of, agreed_warp, at, do_chores, shared_address, together, unrolled};
use super::super::element::{Factor, is_float8, is_half, plus, zero};
use super::super::registers::Tile;
use super::super::shared::STEP_BYTES;
use super::Operand;
use super::warp::left_fragment;
use crate::lang::intrinsics::{slice_from_parts, uninit};
use crate::lang::number::Packed;
use crate::lang::simt::is_float;

/// The rows that a warpgroup multiplies.
pub const ROWS: usize = 64;

/// The steps in a panel.
const PANEL_STEPS: usize = LINE_BYTES / STEP_BYTES;

/// The left operand, as the instruction takes it.
#[derive(Clone, Copy, terrane_macros::DeviceType)]
struct Left {
    operand: Operand,
    /// Whether it goes as fragments in registers. If not, it goes as a descriptor.
    has_fragments: bool,
    fragments: *const u8,
    first_line: usize,
}

#[twin]
pub fn add_product<T: Factor, const R: usize, const K: usize, const N: usize, V>(
    sums: &mut Tile<T::Sum, R, N>,
    left: Operand,
    right: Operand,
    is_zero: bool,
    work: impl FnOnce() -> V,
) -> V {
    let steps = host!(K * size_of::<T>() / STEP_BYTES);
    let fragments: [u32; K] = uninit();
    let has_fragments = !left.suits_tensor_cores::<T>();
    let left = Left {
        operand: left,
        has_fragments,
        fragments: address_of(&fragments),
        first_line: agreed_warp() / 4 * ROWS,
    };
    if has_fragments {
        unrolled(steps, |step| *at(left.fragments, step) = left_fragment::<T>(left.operand, step));
        // The assembler would run the instructions one by one if any of these were computed between them.
        let words: &mut [u32] = slice_from_parts(left.fragments as *const u32, 4 * steps);
        ptx!("", elements(words));
    }
    if host!(is_float8::<T>()) {
        add_float8_product::<T, R, N>(sums, left, right, steps);
        keep_fragments(left, steps);
        return work();
    }
    let sums: &mut [T::Sum] = slice_from_parts(address_of(sums) as *const T::Sum, N / 2);
    start::<T>(sums, left, right, 0, 0..steps, is_zero);
    do_chores(0);
    let result = work();
    together();
    finish::<T>(sums);
    keep_fragments(left, steps);
    result
}

/// Tensor cores add these with fewer bits than an `f32` has. So they get one panel of terms at a time, and the threads
/// add up the panels. Wide tiles go in two parts, to leave registers for that.
///
/// The chores wait for the last round. Their branches would keep the assembler from starting a round while it adds up the
/// one before.
#[twin]
fn add_float8_product<T: Factor, const R: usize, const N: usize>(
    sums: &mut Tile<T::Sum, R, N>,
    left: Left,
    right: Operand,
    steps: usize,
) {
    let width = host!(part_width(N));
    let parts = N / width;
    let rounds = steps.div_ceil(PANEL_STEPS) * parts;
    unrolled(rounds, |round| {
        let is_last = round + 1 == rounds;
        let first_line = round % parts * width;
        let first_step = round / parts * PANEL_STEPS;
        let room = Tile::<T::Sum, R, N>::splat(zero());
        let partial: &mut [T::Sum] =
            slice_from_parts(address_of(&room) as *const T::Sum, host!(part_width(N) / 2));
        start::<T>(partial, left, right, first_line, first_step..steps.min(first_step + PANEL_STEPS), true);
        if is_last {
            do_chores(1);
        }
        together();
        finish::<T>(partial);
        unrolled(width / 2, |element| {
            let sum = sums.own(first_line / 2 + element);
            *sum = plus(*sum, *room.own(element));
        });
        if !is_last {
            // Added any later, this part would hold its registers during the next.
            let added: &mut [T::Sum] =
                slice_from_parts(sums.own(first_line / 2) as *const T::Sum, host!(part_width(N) / 2));
            ptx!("", elements(added));
        }
    });
}

/// Has a branch that is never taken read the fragments, after their product.
///
/// If only `wgmma` reads them, NVIDIA's assembler may take their registers for free once it has, although the next round
/// of a loop multiplies them again. Its versions 12.8, 13.0 and 13.5 do so.
#[twin]
fn keep_fragments(left: Left, steps: usize) {
    let shared_bytes: u32;
    ptx!("mov.u32 {}, %dynamic_smem_size;", out(shared_bytes), options(pure));
    if left.has_fragments && shared_bytes == 0 {
        unrolled(steps, |step| {
            ptx!("st.volatile.shared.v4.b32 [{}], {};", in(shared_bytes), in(*at::<[u32; 4]>(left.fragments, step)));
        });
    }
}

fn part_width(columns: usize) -> usize {
    if columns > 128 { columns / 2 } else { columns }
}

/// Starts to add some steps of a product to `sums`, for the right operand's lines from `first_line` on.
#[twin]
fn start<T: Factor>(
    sums: &mut [T::Sum],
    left: Left,
    right: Operand,
    first_line: usize,
    steps: std::ops::Range<usize>,
    overwrites: bool,
) {
    // After the two operands come their signs, for floats, and their transposes, for halves.
    let signs = host!(if is_float::<T::Sum>() { ", 1, 1" } else { "" });
    let transposes_left = transposes::<T>(left.operand);
    let transposes_right = transposes::<T>(right);
    let first_step = steps.start;
    ptx!("wgmma.fence.sync.aligned;", elements(sums), options(sm_90a));
    #[unroll]
    for step in steps {
        let theirs = descriptor(right, first_line, step);
        let adds = !overwrites || step > first_step;
        let (columns, terms) = (2 * sums.len(), host!(STEP_BYTES / size_of::<T>()));
        if left.has_fragments {
            ptx!(
                "wgmma.mma_async.sync.aligned.m64n{n}k{k}.{s}.{t}.{t} {d}, {a}, {b}, {adds}{signs}{tb};",
                n = const(columns), k = const(terms), s = const(<T::Sum as Packed>::__PTX), t = const(T::__PTX),
                d = elements(sums), a = in(*at::<[u32; 4]>(left.fragments, step)), b = in(theirs),
                adds = const(adds), signs = const(signs), tb = const(transposes_right), options(sm_90a),
            );
        } else {
            ptx!(
                "wgmma.mma_async.sync.aligned.m64n{n}k{k}.{s}.{t}.{t} {d}, {a}, {b}, {adds}{signs}{ta}{tb};",
                n = const(columns), k = const(terms), s = const(<T::Sum as Packed>::__PTX), t = const(T::__PTX),
                d = elements(sums), a = in(descriptor(left.operand, left.first_line, step)), b = in(theirs),
                adds = const(adds), signs = const(signs), ta = const(transposes_left), tb = const(transposes_right),
                options(sm_90a),
            );
        }
    }
    ptx!("wgmma.commit_group.sync.aligned;", options(sm_90a));
}

#[twin]
fn finish<T: Factor>(sums: &mut [T::Sum]) {
    ptx!("wgmma.wait_group.sync.aligned 0;", elements(sums), options(sm_90a));
}

#[twin]
fn transposes<T: Factor>(operand: Operand) -> &'static str {
    if !host!(is_half::<T>()) {
        ""
    } else if operand.has_terms_down {
        ", 1"
    } else {
        ", 0"
    }
}

/// The matrix descriptor for one step of an operand in shared memory. It counts in pieces of 16 bytes.
#[twin]
fn descriptor(operand: Operand, first_line: usize, step: usize) -> u64 {
    const EIGHT_ROWS: u64 = 8 * LINE_BYTES as u64 / 16;
    const SWIZZLE_128_BYTES: u64 = 1 << 30;
    let panel_bytes = operand.rows() * LINE_BYTES;
    let (to_line, to_step) = if operand.has_terms_down {
        (first_line / 64 * panel_bytes, 16 * step * LINE_BYTES)
    } else {
        (first_line * LINE_BYTES, step / PANEL_STEPS * panel_bytes + step % PANEL_STEPS * STEP_BYTES)
    };
    let start = shared_address(operand.start).wrapping_add(to_line as u32) % (1 << 18) / 16;
    let low = start.wrapping_add((to_step / 16) as u32 | ((panel_bytes / 16) as u32) << 16);
    low as u64 | (EIGHT_ROWS | SWIZZLE_128_BYTES) << 32
}

/// Keeps the assembler from moving a wait above the work that is to overlap the product. The instruction only pokes a
/// profiler's counter.
#[twin]
pub fn end_overlap() {
    ptx!("pmevent 0;", options(sm_90a), else {});
}
