//! Products of each type of factor, with each kind of operand, beside plain Rust.

use super::whole_numbers;
use crate::harness::Test;
use half::{bf16, f16};
use terrane::prelude::*;
use terrane::tile::{Factor, Layout, Pipeline, Tf32, Tile, Tiles, TilesMut};
use terrane::{F8E4M3, F8E5M2, Result};

pub fn tests() -> Vec<Test> {
    tests![
        halves,
        bytes,
        #[gpu]
        each_factor_on_warps_and_warpgroups,
        #[gpu]
        a_left_operand_outlives_a_loop,
        tf32_rounds_to_nearest,
        #[gpu]
        float8_sums_keep_their_bits,
        each_target_has_its_instructions,
    ]
}

/// How many ways [`square`] has to its product.
const WAYS: usize = 6;

/// Adds up the products of a row of tiles and a column of tiles, all `N` by `N`.
#[kernel]
fn square<T: Factor, const N: usize>(
    #[comptime] way: usize,
    a: Tiles<'_, T, N, N>,
    b: Tiles<'_, T, N, N>,
    mut c: TilesMut<'_, T::Sum, N, N>,
) {
    let corner =
        |is_transposed: bool, row: usize, col: usize| if is_transposed { [col, row] } else { [row, col] };
    let top = N * block_idx().y;
    let left = N * block_idx().x;
    let terms = if way & 2 == 0 { a.cols() } else { a.rows() };
    let fetch = |step: usize| {
        (
            a.at([0, 0], corner(way & 2 != 0, top, N * step)),
            b.at([0, 0], corner(way & 1 != 0, N * step, left)),
        )
    };
    let mut sums = c.at([0, 0], [top, left]).load();
    Pipeline::new(2, terms.div_ceil(N), fetch).for_each(|_, (a, b)| match way {
        0 => sums.add_product(a, b),
        1 => sums.add_product(a, b.t()),
        2 => sums.add_product(a.t(), b),
        3 => sums.add_product(a.t(), b.t()),
        4 => sums.add_product(&a.load(), b),
        _ => sums = sums.zip(&Tile::product(&a.load(), b.t()), |sum, product| sum + product),
    });
    c.at([0, 0], [top, left]).store(&sums);
}

/// The same for a left factor of `R` rows, which goes through registers, and a transposed right one.
#[kernel]
fn strip<T: Factor, const R: usize, const K: usize, const N: usize>(
    a: Tiles<'_, T, R, K>,
    b: Tiles<'_, T, N, K>,
    mut c: TilesMut<'_, T::Sum, R, N>,
) {
    let top = R * block_idx().y;
    let left = N * block_idx().x;
    let mut sums = c.at([0, 0], [top, left]).load();
    let columns = Pipeline::new(3, a.cols().div_ceil(K), |step| b.at([0, 0], [left, K * step]));
    columns.for_each(|step, b| sums.add_product(&a.at([0, 0], [top, K * step]).load(), b.t()));
    c.at([0, 0], [top, left]).store(&sums);
}

/// The operands of a product whose sides are no multiples of a tile's, and what `c` is to become.
struct Case<T: Factor> {
    sides: [usize; 3],
    layouts: [Layout; 3],
    a: Buffer<T>,
    b: Buffer<T>,
    c: Buffer<T::Sum>,
    expected: Vec<T::Sum>,
}

impl<T: Factor> Case<T> {
    /// Rows start on multiples of `align` elements. The gaps hold numbers too, which must not be used or changed.
    fn new(
        device: &Device,
        make: fn(f32) -> T,
        [m, n, k]: [usize; 3],
        way: usize,
        align: usize,
    ) -> Result<Self> {
        let shapes =
            [if way & 2 == 0 { [m, k] } else { [k, m] }, if way & 1 == 0 { [k, n] } else { [n, k] }, [m, n]];
        let strides = shapes.map(|[_, cols]| (cols + 1).next_multiple_of(align));
        let [a, b, c] = [0, 1, 2].map(|which| whole_numbers(shapes[which][0] * strides[which], which as u64));
        let mut expected = c.clone();
        for row in 0..m {
            for term in 0..k {
                let left = a[if way & 2 == 0 { row * strides[0] + term } else { term * strides[0] + row }];
                for col in 0..n {
                    let right =
                        b[if way & 1 == 0 { term * strides[1] + col } else { col * strides[1] + term }];
                    expected[row * strides[2] + col] += left * right;
                }
            }
        }
        let sums = |values: Vec<f32>| values.into_iter().map(Scalar::cast).collect::<Vec<T::Sum>>();
        Ok(Self {
            sides: [m, n, k],
            layouts: [0, 1, 2]
                .map(|which| Layout::new(shapes[which][0], shapes[which][1]).row_stride(strides[which])),
            a: device.upload(&Vec::from_iter(a.into_iter().map(make)))?,
            b: device.upload(&Vec::from_iter(b.into_iter().map(make)))?,
            c: device.upload(&sums(c))?,
            expected: sums(expected),
        })
    }

    fn check(&self, what: &str) -> Result<()> {
        let wrong =
            self.c.to_vec()?.iter().zip(&self.expected).position(|(found, expected)| found != expected);
        assert_eq!(wrong, None, "{what} of {}, {:?}", std::any::type_name::<T>(), self.layouts);
        Ok(())
    }
}

fn check_square<T: Factor, const N: usize>(
    device: &Device,
    make: fn(f32) -> T,
    way: usize,
    align: usize,
) -> Result<()> {
    let sides = if device.is_gpu() { [N + 9, N + 24, 4 * N + 7] } else { [N - 3, N + 8, N + 7] };
    let mut case = Case::new(device, make, sides, way, align)?;
    let [a, b, c] = case.layouts;
    let grid = Grid::new((sides[1].div_ceil(N), sides[0].div_ceil(N)), 2 * N);
    square::launch::<T, N>(device, grid, way, a.of(&case.a)?, b.of(&case.b)?, c.of_mut(&mut case.c)?)?;
    case.check(&format!("way {way}"))
}

fn check_strip<T: Factor, const R: usize, const K: usize, const N: usize>(
    device: &Device,
    make: fn(f32) -> T,
) -> Result<()> {
    let mut case = Case::new(device, make, [R + 5, N + 3, 4 * K + 1], 1, 16)?;
    let [a, b, c] = case.layouts;
    let grid = Grid::new((case.sides[1].div_ceil(N), case.sides[0].div_ceil(R)), 2 * R);
    strip::launch::<T, R, K, N>(device, grid, a.of(&case.a)?, b.of(&case.b)?, c.of_mut(&mut case.c)?)?;
    case.check("a strip")
}

fn halves(device: &Device) -> Result<()> {
    check_square::<bf16, 64>(device, bf16::from_f32, 1, 8)?;
    check_square::<bf16, 64>(device, bf16::from_f32, 2, 1)
}

fn bytes(device: &Device) -> Result<()> {
    check_strip::<i8, 16, 128, 16>(device, |value| value as i8)
}

/// Blocks of 32 rows take `mma` on sm_90 too.
fn each_factor_on_warps_and_warpgroups(device: &Device) -> Result<()> {
    for way in 0..WAYS {
        let align = if way % 3 == 0 { 1 } else { 16 };
        check_square::<bf16, 64>(device, bf16::from_f32, way, align)?;
        check_square::<Tf32, 32>(device, Tf32::from_f32, way, 4)?;
        check_square::<Tf32, 64>(device, Tf32::from_f32, way, align)?;
        check_square::<i8, 128>(device, |value| value as i8, way, 16)?;
        if device.properties().capability >= Some((8, 0)) {
            check_square::<f16, 128>(device, f16::from_f32, way, 8)?;
        }
    }
    check_square::<F8E4M3, 128>(device, F8E4M3::from_f32, 1, 16)?;
    check_square::<F8E4M3, 128>(device, F8E4M3::from_f32, 2, 16)?;
    check_square::<f64, 32>(device, f64::from, 0, 2)?;
    check_strip::<f16, 48, 64, 80>(device, f16::from_f32)?;
    check_strip::<f32, 16, 32, 48>(device, |value| value)?;
    check_strip::<F8E5M2, 64, 128, 192>(device, F8E5M2::from_f32)
}

/// Adds up `(x * bᵀ) * b` over the tiles of `b`.
#[kernel]
fn there_and_back<const K: usize, const N: usize>(
    x: Tiles<'_, f16, 64, K>,
    b: Tiles<'_, f16, N, K>,
    mut y: TilesMut<'_, f32, 64, K>,
) {
    let x = x.at([0, 0], [0, 0]).load();
    let mut sums = Tile::splat(0.0);
    Pipeline::new(2, b.rows() / N, |step| b.at([0, 0], [N * step, 0])).for_each(|_, b| {
        sums.add_product(&Tile::product(&x, b.t()).cast::<f16>(), b);
    });
    y.at([0, 0], [0, 0]).store(&sums);
}

/// The assembler has given the registers of `x` to the second product.
fn a_left_operand_outlives_a_loop(device: &Device) -> Result<()> {
    fn check<const K: usize, const N: usize>(device: &Device) -> Result<()> {
        let (x, b) = (whole_numbers(64 * K, 1), whole_numbers(3 * N * K, 2));
        let halves =
            |values: &[f32]| device.upload(&Vec::from_iter(values.iter().copied().map(f16::from_f32)));
        let (rows, mut y) = (Layout::new(64, K), device.zeros(64 * K)?);
        let inputs = [halves(&x)?, halves(&b)?];
        let (first, second) = (rows.of(&inputs[0])?, Layout::new(3 * N, K).of(&inputs[1])?);
        there_and_back::launch::<K, N>(device, Grid::new(1, 128), first, second, rows.of_mut(&mut y)?)?;
        let mut expected = vec![0.0; 64 * K];
        for (x, sums) in x.chunks(K).zip(expected.chunks_mut(K)) {
            for b in b.chunks(K) {
                let dot: f32 = x.iter().zip(b).map(|(x, b)| x * b).sum();
                sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += dot * b);
            }
        }
        assert!(y.to_vec()? == expected, "{K} terms and {N} columns");
        Ok(())
    }
    check::<64, 64>(device)?;
    check::<64, 128>(device)?;
    check::<128, 64>(device)?;
    check::<128, 128>(device)
}

#[kernel]
fn gram(x: Tiles<'_, Tf32, 64, 32>, mut y: TilesMut<'_, f32, 64, 64>) {
    let sums = x.at([0, 0], [0, 0]).load().share(|x| Tile::product(x, x.t()));
    y.at([0, 0], [0, 0]).store(&sums);
}

fn tf32_rounds_to_nearest(device: &Device) -> Result<()> {
    // Dropping the last bits would give 1 for each.
    let almost = 1.0 + 0.9 / 1024.0;
    for stride in [32, 33] {
        let x = device.upload(&vec![almost; 64 * stride])?;
        let mut c = device.zeros(64 * 16)?;
        let [a, b] = [64, 16].map(|rows| Layout::new(rows, 32).row_stride(stride));
        let (a, b) = (a.of(Tf32::slice(&x))?, b.of(Tf32::slice(&x))?);
        strip::launch::<Tf32, 64, 32, 16>(
            device,
            Grid::new(1, 128),
            a,
            b,
            Layout::new(64, 16).of_mut(&mut c)?,
        )?;
        assert!(c.to_vec()?.into_iter().all(|sum| (sum - 32.0625).abs() < 1e-4));
    }
    let x = device.upload(&[almost])?;
    let mut y = device.zeros(1)?;
    let one = Layout::new(1, 1);
    gram::launch(device, Grid::new(1, 128), one.of(Tf32::slice(&x))?, one.of_mut(&mut y)?)?;
    assert_eq!(y.to_vec()?, [(1.0f32 + 1.0 / 1024.0).powi(2)]);
    Ok(())
}

/// A tensor core's own sum would stop growing.
fn float8_sums_keep_their_bits(device: &Device) -> Result<()> {
    let terms = 1 << 17;
    let x = device.upload(&vec![F8E5M2::from_f32(1.0); 192 * terms])?;
    let mut c = device.zeros(64 * 192)?;
    let (a, b) = (Layout::new(64, terms).of(&x)?, Layout::new(192, terms).of(&x)?);
    strip::launch::<F8E5M2, 64, 128, 192>(
        device,
        Grid::new(1, 128),
        a,
        b,
        Layout::new(64, 192).of_mut(&mut c)?,
    )?;
    assert_eq!(c.to_vec()?, [terms as f32; 64 * 192]);
    Ok(())
}

fn each_target_has_its_instructions(_: &Device) -> Result<()> {
    let instructions = ["wgmma.mma_async", "cp.async.bulk.tensor", "mma.sync", "cp.async.cg"];
    for (sm, expected) in
        [(90, [true, true, false, true]), (80, [false, false, true, true]), (75, [false; 4])]
    {
        let code = square::compile::<bf16, 64>(Target::sm(sm).block(128).aligned(), 0)?;
        assert_eq!(instructions.map(|name| code.ptx().contains(name)), expected, "sm_{sm}");
        assert!(sm == 75 || !code.ptx().contains(".local"), "sm_{sm} has a tile in local memory");
        assert!(code.tile_bytes() >= 2 * 64 * 128);
    }
    Ok(())
}
