//! The singular values of 3×3 matrices of `f64`: by nalgebra, and by one source as included and as marked code.

use terrane::prelude::*;

use crate::support::{Random, Result, require_close};
use crate::{Bench, CHECKED_EVERY, crates, decomposition};

mod marked {
    crate::decomposition::source!(terrane::device);
}

#[derive(Clone, Copy, DeviceType)]
enum Code {
    Nalgebra,
    Included,
    Marked,
}

#[kernel]
fn decompose(#[comptime] code: Code, matrices: &[[[f64; 3]; 3]], values: &mut [[f64; 3]]) {
    let i = global_idx().x;
    if i < values.len() {
        values[i] = match code {
            Code::Nalgebra => crates::singular_values(matrices[i]),
            Code::Included => decomposition::singular_values(matrices[i]),
            Code::Marked => marked::singular_values(matrices[i]),
        };
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    let device = &bench.device;
    let count = bench.size(1 << 21);
    let mut random = Random(2);
    let mut column = || [(); 3].map(|()| random.float(-1.0, 1.0).into());
    let on_host = Vec::from_iter((0..count).map(|_| [(); 3].map(|()| column())));
    let matrices = device.upload(&on_host)?;
    let [mut nalgebra, mut included, mut marked] =
        [device.zeros(count)?, device.zeros(count)?, device.zeros(count)?];
    let mut run_nalgebra = || Ok(decompose::launch(device, count, Code::Nalgebra, &matrices, &mut nalgebra)?);
    let mut run_included = || Ok(decompose::launch(device, count, Code::Included, &matrices, &mut included)?);
    let mut run_marked = || Ok(decompose::launch(device, count, Code::Marked, &matrices, &mut marked)?);
    bench.compare("3×3 SVD, the same source marked", 0.9, [&mut run_included, &mut run_marked])?;
    bench.compare("nalgebra's 3×3 SVD, that marked source", 0.9, [&mut run_nalgebra, &mut run_marked])?;

    let [nalgebra, included, marked] = [nalgebra.to_vec()?, included.to_vec()?, marked.to_vec()?];
    assert!(included == marked);
    let mut checked = on_host.iter().zip(&nalgebra).step_by(CHECKED_EVERY);
    assert!(checked.all(|(matrix, values)| crates::singular_values(*matrix) == *values));
    require_close("the marked SVD", marked.as_flattened(), nalgebra.as_flattened(), 1e-10)
}
