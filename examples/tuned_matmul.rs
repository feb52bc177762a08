//! Generates register-blocked matrix multiplications from lists of symbols, and picks the fastest.
//!
//!     cargo run --release --example tuned_matmul

use terrane::prelude::*;
use terrane::{Args, BuiltKernel, KernelBuilder, Result, Tuner};

/// A block is `SIDE` by `SIDE` threads.
const SIDE: usize = 16;
const THREADS: usize = SIDE * SIDE;

/// Each thread keeps `rows` by `columns` sums in registers. A block steps through `depth` products at a time.
#[derive(Clone, Copy, Debug, Hash)]
struct Tiling {
    rows: usize,
    columns: usize,
    depth: usize,
}

/// Where in its block's tile a thread's `index`th of `count` rows or columns lies. Runs of four make wide loads.
fn offset(thread: &Expr<usize>, index: usize, count: usize) -> Expr<usize> {
    let run = count.min(4);
    expr!(#thread * #run + #(index / run * run * SIDE + index % run))
}

fn symbols(name: &'static str, count: usize) -> Vec<Symbol<f32>> {
    (0..count).map(|_| Symbol::new(name)).collect()
}

/// `c = a * b`, for square row-major matrices of side `n`.
fn generate(Tiling { rows, columns, depth }: Tiling) -> BuiltKernel {
    let mut builder = KernelBuilder::new(format!("matmul_{rows}x{columns}x{depth}"));
    let (a, b, c) = (builder.slice::<f32>(), builder.slice::<f32>(), builder.slice_mut::<f32>());
    let n = builder.value::<usize>();
    let [x, y, top, left, k] = ["x", "y", "top", "left", "k"].map(Symbol::<usize>::new);
    let [a_tile, b_tile] = ["a_tile", "b_tile"].map(Symbol::<&mut [f32]>::new);
    // The tile of `a` is transposed, and padded so that its writes fall in different banks.
    let (height, width, pitch) = (rows * SIDE, columns * SIDE, rows * SIDE + 4);

    let (from_a, from_b, sums) = (symbols("a", rows), symbols("b", columns), symbols("sum", rows * columns));
    let (mut clear, mut load, mut multiply, mut store) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (i, value) in from_a.iter().enumerate() {
        load.push(expr!(let #value = #a_tile[#k * #pitch + #(offset(&y, i, rows))];));
    }
    for (j, value) in from_b.iter().enumerate() {
        load.push(expr!(let #value = #b_tile[#k * #width + #(offset(&x, j, columns))];));
    }
    for (index, sum) in sums.iter().enumerate() {
        let (i, j) = (index / columns, index % columns);
        clear.push(expr!(let mut #sum = 0.0;));
        multiply.push(expr!(#sum = #(from_a[i]).mul_add(#(from_b[j]), #sum);));
        store.push(expr! {
            let (row, column) = (#top + #(offset(&y, i, rows)), #left + #(offset(&x, j, columns)));
            if row < #n && column < #n {
                #c[row * #n + column] = #sum;
            }
        });
    }

    builder.build(&expr! {
        let (#x, #y) = (thread_idx().x, thread_idx().y);
        let (#top, #left) = (block_idx().y * #height, block_idx().x * #width);
        let (#a_tile, #b_tile) = (shared_slice(#depth * #pitch), shared_slice(#depth * #width));
        let element = |matrix: &[f32], row: usize, column: usize| {
            if row < #n && column < #n { matrix[row * #n + column] } else { 0.0 }
        };
        #(#clear)*
        for start in (0..#n).step_by(#depth) {
            #[unroll]
            for round in 0..#(height * depth / THREADS) {
                let at = round * THREADS + #y * SIDE + #x;
                #a_tile[at % #depth * #pitch + at / #depth] = element(#a, #top + at / #depth, start + at % #depth);
            }
            #[unroll]
            for round in 0..#(width * depth / THREADS) {
                let at = round * THREADS + #y * SIDE + #x;
                #b_tile[at] = element(#b, start + at / #width, #left + at % #width);
            }
            sync_threads();
            #[unroll]
            for #k in 0..#depth {
                #(#load)*
                #(#multiply)*
            }
            sync_threads();
        }
        #(#store)*
    })
}

fn main() -> Result<()> {
    let device = Device::open()?;
    let (n, sides, depths): (usize, &[usize], &[usize]) =
        if device.is_gpu() { (4096, &[2, 4, 8], &[8, 16, 32]) } else { (200, &[2, 4], &[8]) };
    let shapes = sides.iter().flat_map(|&rows| sides.iter().map(move |&columns| (rows, columns)));
    let candidates: Vec<_> = shapes
        .flat_map(|(rows, columns)| depths.iter().map(move |&depth| Tiling { rows, columns, depth }))
        .collect();

    // Small integers, whose sums are exact in any order.
    let matrix = |seed: usize| (0..n * n).map(|i| (i * seed % 251 % 7) as f32 - 3.0).collect::<Vec<_>>();
    let (left, right) = (matrix(3), matrix(5));
    let (a, b, mut c) = (device.upload(&left)?, device.upload(&right)?, device.zeros::<f32>(n * n)?);
    let mut launch = |on: &Stream, tiling: &Tiling| {
        let blocks = (n.div_ceil(tiling.columns * SIDE), n.div_ceil(tiling.rows * SIDE));
        let kernel = generate(*tiling);
        kernel.launch(
            on,
            Grid::new(blocks, (SIDE, SIDE)),
            Args::new().slice(&a).slice(&b).slice_mut(&mut c).value(n),
        )
    };

    let tuner = Tuner::new("example matmul").class(n.ilog2());
    let best = tuner.choose(&device, &candidates, &mut launch)?;
    let time = tuner.measure(&device, &[*best], &mut launch)?.remove(0)?;
    launch(device.as_ref(), best)?;

    let product = c.to_vec()?;
    for index in (0..n * n).step_by(n * n / 1000 + 1) {
        let expected: f32 = (0..n).map(|k| left[index / n * n + k] * right[k * n + index % n]).sum();
        assert_eq!(product[index], expected, "element {index}");
    }
    let speed = 2.0 * (n as f64).powi(3) / time.as_secs_f64() / 1e9;
    println!("{best:?} is the fastest of {} on {device}", candidates.len());
    println!("{n} x {n} x {n} takes {time:.2?}: {speed:.0} GFLOP/s");
    Ok(())
}
