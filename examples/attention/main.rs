//! Runs the attention of `kernel.rs`, and compares it with the kernel library's.

mod kernel;

use half::bf16;
use kernel::{HEAD, attention};
use terrane::prelude::*;
use terrane::tile::Layout;
use terrane_kernels::{Attention, random};

fn main() -> terrane::Result<()> {
    let device = Device::open()?;
    let (batches, heads, length) = if device.is_gpu() { (8, 12, 1000) } else { (1, 1, 150) };
    let len = batches * heads * length * HEAD;
    let normal = |seed| {
        let mut tensor = device.zeros::<bf16>(len)?;
        random::fill_normal(&device, &mut tensor, seed, 0).map(|()| tensor)
    };
    let (q, k, v) = (normal(1)?, normal(2)?, normal(3)?);
    let (mut found, mut expected) = (device.zeros(len)?, device.zeros(len)?);

    let layout = Layout::new(length, HEAD).batches([batches, heads]);
    let grid = kernel::grid([batches, heads], length);
    attention::launch(
        &device,
        grid,
        layout.of(&q)?,
        layout.of(&k)?,
        layout.of(&v)?,
        layout.of_mut(&mut found)?,
    )?;

    let library = Attention::new((length, length, HEAD)).batches(batches).heads(heads).causal(true);
    library.run(&device, &q, &k, &v, &mut expected)?;
    let differences =
        found.to_vec()?.into_iter().zip(expected.to_vec()?).map(|(a, b)| (a.to_f32() - b.to_f32()).abs());
    let greatest = differences.max_by(f32::total_cmp).unwrap_or(0.0);
    println!("{batches} x {heads} heads of {length} rows on {device}: at most {greatest} from the library's");
    assert!(greatest < 0.04);
    Ok(())
}
