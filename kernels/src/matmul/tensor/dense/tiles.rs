//! What both kernels do with tiles: order them, copy them, and round their sums.

use terrane::prelude::*;
use terrane::tensor::{Fragment, Half, Sums, Tile};

/// The side of a tile of halves.
pub const SIDE: usize = 64;
/// The side of a fragment.
pub const PART: usize = 16;
/// The halves in 16 bytes.
pub const PIECE: usize = 8;
/// The height of a band, in blocks.
pub const BAND: u32 = 16;

/// Where the `index`th block of the product lies, among `down` by `across`. Blocks that run together lie in a
/// band of a few rows, so that they share their operands in the cache.
#[device]
pub fn block_at(index: u32, [down, across]: [u32; 2], band: u32) -> [usize; 2] {
    let band_size = band.wrapping_mul(across).max(1);
    let (first, within) = ((index / band_size).wrapping_mul(band), index % band_size);
    let height = down.wrapping_sub(first).clamp(1, band);
    [first.wrapping_add(within % height) as usize, (within / height) as usize]
}

/// Applies the epilogue to a warp's strips of 16 by 64 sums, which start at `[top, left]` and follow each other
/// by `step`, and rounds them. What lies past the product's edges is left as it is.
#[device]
pub fn finish<T: Half, const N: usize>(
    sums: &[[Sums; 4]; N],
    [top, left]: [usize; 2],
    step: [usize; 2],
    [m, n]: [usize; 2],
    epilogue: &impl Fn(f32, usize, usize) -> f32,
) -> [[Fragment<T>; 4]; N] {
    // Without a test for each element, the epilogue's loads and arithmetic overlap.
    if top + ((N - 1) * step[0] + PART) <= m && left + ((N - 1) * step[1] + SIDE) <= n {
        round(sums, [top, left], step, epilogue)
    } else {
        round(
            sums,
            [top, left],
            step,
            |sum, row, col| if row < m && col < n { epilogue(sum, row, col) } else { sum },
        )
    }
}

#[device]
fn round<T: Half, const N: usize>(
    sums: &[[Sums; 4]; N],
    [top, left]: [usize; 2],
    step: [usize; 2],
    change: impl Fn(f32, usize, usize) -> f32,
) -> [[Fragment<T>; 4]; N] {
    let mut rounded = [[Fragment::from_f32([0.0; 8]); 4]; N];
    #[unroll]
    for strip in 0..N {
        #[unroll]
        for part in 0..4 {
            let Sums(mut values) = sums[strip][part];
            #[unroll]
            for (index, value) in values.iter_mut().enumerate() {
                let [row, col] = Sums::place(index);
                *value =
                    change(*value, top + strip * step[0] + row, left + strip * step[1] + part * PART + col);
            }
            rounded[strip][part] = Fragment::from_f32(values);
        }
    }
    rounded
}

/// Has a warp copy a tile to `[top, left]` of a matrix on, leaving out what lies past its edges.
#[device]
pub fn store<T: Half>(matrix: &mut [T], [rows, cols]: [usize; 2], [top, left]: [usize; 2], tile: &Tile<T>) {
    let lane = warp::lane();
    let (piece, col) = (lane % PIECE, left + lane % PIECE * PIECE);
    for row in (lane / PIECE..SIDE).step_by(warp::SIZE / PIECE) {
        let (from, row) = (tile.piece(row, piece), top + row);
        if row < rows && col + PIECE <= cols {
            wide::store::<T, PIECE>(matrix, row * cols + col, wide::load(from, 0));
        } else if row < rows {
            for (col, &element) in (col..cols).zip(from) {
                matrix[row * cols + col] = element;
            }
        }
    }
}
