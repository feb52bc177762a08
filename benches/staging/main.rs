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
    let device = Device::open()?;
    if std::env::args().any(|argument| argument == costs::CHILD) {
        return costs::first_launch(&device);
    }
    println!("{device}");
    gains::formula(&device)?;
    if device.is_gpu() {
        gains::stencil(&device)?;
    }
    costs::launches(&device)?;
    costs::second_process()?;
    costs::growth()
}
