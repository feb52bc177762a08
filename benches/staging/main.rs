//! What staging gains, and what it costs: `cargo bench --bench staging`. The stencil needs a GPU and nvcc.

mod costs;
#[path = "../../examples/plot/formula.rs"]
mod formula;
mod gains;
#[path = "../support/mod.rs"]
mod support;

use support::Result;
use terrane::Device;

const FORMULA: &str = "sin(x*y) + (x*x - y*y) / (1 + x*x + y*y) * 3 - sqrt(abs(x*y*(x - 2*y))) / 4";

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some(costs::FIRST_LAUNCH) => return costs::first_launch(&Device::open()?),
        Some(costs::FIRST_COMPILE) => return costs::first_compile(),
        _ => {}
    }
    let device = Device::open()?;
    println!("{device}");
    gains::formula(&device)?;
    if device.is_gpu() {
        gains::stencil(&device)?;
    }
    costs::launches(&device)?;
    costs::second_process()?;
    costs::growth()
}
