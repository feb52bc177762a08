//! Formulas of three large matrices, beside PyTorch with and without `torch.compile`.

use crate::support::{Result, require_close};
use crate::{beside, micros, python, time};
use ndarray::{Axis, s};
use terrane::Device;
use terrane_arrays::{Array, Session};

pub const SHAPE: (usize, usize) = (1 << 13, 1 << 14);
const BATCH: u32 = 40;

pub fn chain([a, b, c]: &[Array<f32>; 3]) -> Array<f32> {
    (-a * a).exp() * b + c.abs().sqrt() * 0.5 - a
}

pub fn exact_chain([a, b, c]: [f64; 3]) -> f64 {
    (-a * a).exp() * b + c.abs().sqrt() * 0.5 - a
}

/// Gives the elements of the three matrices at a row and a column.
type Inputs<'a> = &'a dyn Fn(usize, usize) -> [f64; 3];

struct Formula {
    name: &'static str,
    /// How many matrices' worth it must read and write.
    passes: usize,
    ours: fn(&[Array<f32>; 3]) -> Array<f32>,
    /// The result's element at a place in row-major order.
    exact: fn(Inputs<'_>, usize) -> f64,
}

fn product([a, b, _]: [f64; 3]) -> f64 {
    a * b
}

const FORMULAS: [Formula; 6] = [
    Formula {
        name: "exp(-a*a)*b + sqrt(abs(c))*0.5 - a",
        passes: 4,
        ours: chain,
        exact: |inputs, at| exact_chain(inputs(at / SHAPE.1, at % SHAPE.1)),
    },
    Formula {
        name: "sum(sqrt(abs(a*b + 1)))",
        passes: 2,
        ours: |[a, b, _]| (a * b + 1.0).abs().sqrt().sum(),
        exact: |inputs, _| {
            let terms = (0..SHAPE.0 * SHAPE.1).map(|at| product(inputs(at / SHAPE.1, at % SHAPE.1)));
            terms.map(|term| (term + 1.0).abs().sqrt()).sum()
        },
    },
    Formula {
        name: "sum(a*b, axis 0)",
        passes: 2,
        ours: |[a, b, _]| (a * b).sum_axis(Axis(0)),
        exact: |inputs, column| (0..SHAPE.0).map(|row| product(inputs(row, column))).sum(),
    },
    Formula {
        name: "sum(a*b, axis 1)",
        passes: 2,
        ours: |[a, b, _]| (a * b).sum_axis(Axis(1)),
        exact: |inputs, row| (0..SHAPE.1).map(|column| product(inputs(row, column))).sum(),
    },
    Formula {
        name: "a*row + column",
        passes: 2,
        ours: |[a, b, c]| a * b.slice(s![0]) + c.slice(s![.., ..1]),
        exact: |inputs, at| {
            let (row, column) = (at / SHAPE.1, at % SHAPE.1);
            inputs(row, column)[0] * inputs(0, column)[1] + inputs(row, 0)[2]
        },
    },
    Formula {
        name: "transpose(a)*2",
        passes: 2,
        ours: |[a, _, _]| a.t() * 2.0,
        exact: |inputs, at| inputs(at % SHAPE.0, at / SHAPE.0)[0] * 2.0,
    },
];

pub fn run(device: &Device) -> Result<()> {
    let session = Session::new(device)?;
    let inputs = [1, 2, 3].map(|seed| Array::<f32>::random_normal(&session, SHAPE, seed));
    let host = [inputs[0].to_vec()?, inputs[1].to_vec()?, inputs[2].to_vec()?];
    let mut rows = Vec::new();
    for Formula { name, ours, exact, .. } in FORMULAS {
        let (result, launches) = session.explain(|| ours(&inputs))?;
        let stride = (result.len() / 200) | 1;
        let found = result.reshape(result.len()).slice(s![..;stride]).cast::<f64>().to_vec()?;
        let at = |row, column| host.each_ref().map(|matrix| f64::from(matrix[row * SHAPE.1 + column]));
        let expected: Vec<f64> = (0..result.len()).step_by(stride).map(|place| exact(&at, place)).collect();
        require_close(name, &found, &expected, 1e-6)?;
        // The flush stores the result, which would otherwise never be computed.
        let time = time(&session, BATCH, || drop((ours(&inputs), session.flush())))?;
        rows.push((launches.len(), time));
    }
    session.close()?;

    let peers = python::<2>(include_str!("formulas.py"), &[SHAPE.0, SHAPE.1, BATCH as usize])?;
    println!("| 2^27 `f32` | Kernels | µs | GB/s | PyTorch, µs | Speed | `torch.compile`, µs | Speed |");
    println!("|---|---|---|---|---|---|---|---|");
    for (at, (Formula { name, passes, .. }, (kernels, time))) in FORMULAS.iter().zip(rows).enumerate() {
        let rate = (passes * 4 * SHAPE.0 * SHAPE.1) as f64 / micros(time) / 1e3;
        let [eager, compiled] = [0, 1].map(|way| beside(time, peers.get(at).map(|times| times[way])));
        println!("| `{name}` | {kernels} | {:.1} | {rate:.0} | {eager} | {compiled} |", micros(time));
    }
    Ok(())
}
