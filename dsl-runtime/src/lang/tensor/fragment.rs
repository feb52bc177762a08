//! Matrices of 16 by 16 that a warp holds in its registers, and their product.

use std::marker::PhantomData;

use terrane_macros::{DeviceType, in_launch, twin};

use super::tile::{Tile, shared_address};
use crate::lang::intrinsics::transmute;
use crate::lang::{Scalar, simt as raw, warp};

/// What tensor cores multiply: `f16` and `bf16` of the half crate, with the feature `half-2`.
pub trait Half: Scalar + Sealed {}

pub trait Sealed {}

macro_rules! halves {
    ($($half:ident)*) => {$(
        #[cfg(feature = "half-2")]
        impl Half for ::half::$half {}

        #[cfg(feature = "half-2")]
        impl Sealed for ::half::$half {}
    )*};
}
halves!(f16 bf16);

/// One lane's eight of the 16 by 16 sums that its warp holds. [`Sums::place`] says which they are.
///
/// ```
/// use half::bf16;
/// use terrane::prelude::*;
/// use terrane::tensor::{Fragment, Sums, Tile};
///
/// /// Multiplies a matrix of 16 by 16 by itself.
/// #[kernel]
/// fn square(x: &[bf16], y: &mut [f32]) {
///     let tile = shared::<Tile<bf16>>();
///     for i in (thread_idx().x..256).step_by(32) {
///         tile[[i / 16, i % 16]] = x[i];
///     }
///     sync_threads();
///     let mut sums = Sums::ZERO;
///     sums.add_product(Fragment::load(tile, [0, 0]), Fragment::load_transposed(tile, [0, 0]));
///     for i in 0..8 {
///         let [row, col] = Sums::place(i);
///         y[16 * row + col] = sums.0[i];
///     }
/// }
///
/// let device = Device::open()?;
/// let mut y = device.zeros(256)?;
/// square::launch(&device, Grid::new(1, 32), &device.upload(&[bf16::ONE; 256])?, &mut y)?;
/// assert_eq!(y.to_vec()?, [16.0; 256]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[derive(Clone, Copy, Debug, DeviceType)]
#[repr(transparent)]
pub struct Sums(
    /// The sums, in the order of [`Sums::place`].
    pub [f32; 8],
);

/// One lane's part of a 16 by 16 matrix of halves that its warp holds, in the same places as [`Sums`].
///
/// All 32 lanes make each load, store and product together, with the same indices. A lane that has left makes
/// that a fault. So, on a GPU, does one that is at a load or a store on another branch.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Fragment<T> {
    pairs: [u32; 4],
    /// The same with the middle two swapped, as the right factor's registers must lie. Loading both spares the
    /// moves, and the assembler drops the load that is not used.
    swapped: [u32; 4],
    element: PhantomData<T>,
}

impl Sums {
    /// All zeros.
    pub const ZERO: Self = Self([0.0; 8]);
}

#[in_launch("a warp")]
impl Sums {
    /// The row and the column of this lane's `index`th element.
    pub fn place(index: usize) -> [usize; 2] {
        require!(index < 8, "a lane has 8 elements, and none at index {}", index);
        let lane = warp::lane();
        [lane / 4 + index / 2 % 2 * 8, lane % 4 * 2 + index % 2 + index / 4 * 8]
    }

    /// Adds the product of `left` and the transpose of `right`: element `[i, j]` gains row `i` of one times row
    /// `j` of the other. From sm_80 on it is two `mma` instructions, which may round otherwise than `f32` does.
    pub fn add_product<T: Half>(&mut self, left: Fragment<T>, right: Fragment<T>) {
        if raw::target_sm() < 80 {
            return add_product_by_shuffles(self, left, right);
        }
        let ([low, high], [a, b, c, d]) = (transmute::<[f32; 8], [[f32; 4]; 2]>(self.0), right.swapped);
        self.0 = transmute([mma(low, left, [a, b]), mma(high, left, [c, d])]);
    }
}

#[twin]
fn mma<T: Half>(mut sums: [f32; 4], left: Fragment<T>, right: [u32; 2]) -> [f32; 4] {
    ptx!(
        "mma.sync.aligned.m16n8k16.row.col.f32.{t}.{t}.f32 {d}, {a}, {b}, {d};",
        t = const(T::__PTX), d = inout(sums), a = in(left.pairs), b = in(right), options(nomem, whole_warp, sm_80),
    );
    sums
}

#[twin]
fn add_product_by_shuffles<T: Half>(sums: &mut Sums, left: Fragment<T>, right: Fragment<T>) {
    require_whole_warp();
    let lane = warp::lane();
    // Four lanes in a row hold two whole rows, eight apart.
    for step in 0..8 {
        let (quarter, parity) = (step / 2, step % 2);
        let ours = from_pairs::<T>(warp::shuffle(left.pairs, lane / 4 * 4 + quarter)).to_f32();
        let theirs =
            from_pairs::<T>(warp::shuffle(right.pairs, (lane % 4 * 2 + parity) * 4 + quarter)).to_f32();
        for term in 0..16 {
            let (row, col, k) = (term / 8, term / 4 % 2, term % 2 + term / 2 % 2 * 4);
            sums.0[parity + 2 * row + 4 * col] += ours[k + 2 * row] * theirs[k + 2 * col];
        }
    }
}

#[twin]
fn require_whole_warp() {
    require!(warp::ballot(true) == u32::MAX, "this needs all 32 lanes of its warp");
}

#[in_launch("a warp")]
impl<T: Half> Fragment<T> {
    /// From this lane's elements.
    pub fn new(elements: [T; 8]) -> Self {
        let [a, b, c, d, e, f, g, h] = elements;
        from_pairs([join(a, b), join(c, d), join(e, f), join(g, h)])
    }

    /// From this lane's elements, each rounded to the nearest half.
    pub fn from_f32(elements: [f32; 8]) -> Self {
        let [a, b, c, d, e, f, g, h] = elements;
        from_pairs([pair::<T>(a, b), pair::<T>(c, d), pair::<T>(e, f), pair::<T>(g, h)])
    }

    /// This lane's elements.
    pub fn to_f32(self) -> [f32; 8] {
        std::array::from_fn(|index| element(self, index).cast())
    }

    /// Loads the part of a tile that starts at row `16 * i` and column `16 * j` (`ldmatrix`).
    pub fn load(tile: &Tile<T>, [i, j]: [usize; 2]) -> Self {
        load_part(tile, [i, j], false)
    }

    /// Loads the transpose of that part.
    pub fn load_transposed(tile: &Tile<T>, [i, j]: [usize; 2]) -> Self {
        load_part(tile, [i, j], true)
    }

    /// Stores it where [`Fragment::load`] would find it (`stmatrix`, from sm_90 on).
    pub fn store(self, tile: &mut Tile<T>, [i, j]: [usize; 2]) {
        require_part(i, j);
        if raw::target_sm() >= 90 && raw::is_shared(tile) {
            ptx!(
                "stmatrix.sync.aligned.m8n8.x4.shared.b16 [{}], {};",
                in(lane_address(tile, [i, j], false)), in(self.pairs),
                options(whole_warp, sm_90),
            );
        } else {
            require_whole_warp();
            for index in 0..8 {
                let [row, col] = Sums::place(index);
                tile[[16 * i + row, 16 * j + col]] = element(self, index);
            }
        }
    }
}

#[twin]
fn require_part(i: usize, j: usize) {
    require!(i < 4, "a tile has 4 fragments down, and none at index {}", i);
    require!(j < 4, "a tile has 4 fragments across, and none at index {}", j);
}

#[twin]
fn from_pairs<T: Half>([a, b, c, d]: [u32; 4]) -> Fragment<T> {
    Fragment { pairs: [a, b, c, d], swapped: [a, c, b, d], element: host!(PhantomData::<T>) }
}

/// Each eight lanes name the rows of one quarter of a part. The quarters go down and then across, or the other way.
#[twin]
fn lane_address<T: Half>(tile: &Tile<T>, [i, j]: [usize; 2], goes_across: bool) -> u32 {
    let lane = warp::lane();
    let (row, piece) =
        if goes_across { (lane % 8 + lane / 16 * 8, lane / 8 % 2) } else { (lane % 16, lane / 16) };
    // Added last, the rows above become part of the instruction, and take no register.
    shared_address(&tile.piece(row, 2 * j + piece)[0]).wrapping_add((i as u32).wrapping_mul(16 * 128))
}

#[twin]
fn load_pairs(address: u32, is_transposed: bool) -> [u32; 4] {
    let pairs: [u32; 4];
    ptx!(
        "ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, [{}];",
        const(if is_transposed { ".trans" } else { "" }), out(pairs), in(address), options(whole_warp),
    );
    pairs
}

#[twin]
fn load_part<T: Half>(tile: &Tile<T>, [i, j]: [usize; 2], is_transposed: bool) -> Fragment<T> {
    require_part(i, j);
    if raw::target_sm() != 0 && raw::is_shared(tile) {
        let pairs = load_pairs(lane_address(tile, [i, j], is_transposed), is_transposed);
        let swapped = load_pairs(lane_address(tile, [i, j], !is_transposed), is_transposed);
        return Fragment { pairs, swapped, element: host!(PhantomData::<T>) };
    }
    require_whole_warp();
    Fragment::new(std::array::from_fn(|index| {
        let [row, col] = Sums::place(index);
        if is_transposed { tile[[16 * i + col, 16 * j + row]] } else { tile[[16 * i + row, 16 * j + col]] }
    }))
}

/// A transmute would have LLVM keep each half in a register of its own.
#[twin]
fn join<T: Half>(low: T, high: T) -> u32 {
    transmute::<T, u16>(low) as u32 | (transmute::<T, u16>(high) as u32) << 16
}

#[twin]
fn element<T: Half>(fragment: Fragment<T>, index: usize) -> T {
    transmute((fragment.pairs[index / 2] >> (index % 2 * 16)) as u16)
}

#[twin]
fn pair<T: Half>(low: f32, high: f32) -> u32 {
    let pair: u32;
    ptx!("cvt.rn.{}x2.f32 {}, {}, {};", const(T::__PTX), out(pair), in(high), in(low), options(pure, sm_80), else {
        pair = join::<T>(low.cast(), high.cast());
    });
    pair
}
