//! Writes a kernel's PTX and the layout of its parameters, for another language to load. It needs no GPU.
//!
//!     cargo run --example export && python3 examples/export/run_with_cupy.py

use terrane::Code;
use terrane::prelude::*;

#[kernel]
fn blend(#[comptime] weights: &[f32], gain: f32, x: &[f32], y: &mut [f32]) {
    let i = global_idx().x;
    if i < y.len() {
        let mut sum = 0.0;
        #[unroll]
        for k in 0..weights.len() {
            sum += weights[k] * x[i + k];
        }
        y[i] = gain * sum;
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let code = blend::compile(Target::sm(75), &[0.25, 0.5, 0.25])?;
    let kinds: Vec<_> = code.parameters().iter().map(|parameter| format!("{:?}", parameter.kind)).collect();
    let (entry, reports) = (code.entry(), Code::REPORT_BYTES);
    let layout = format!(r#"{{"entry": {entry:?}, "report_bytes": {reports}, "parameters": {kinds:?}}}"#);
    std::fs::write("blend.ptx", code.ptx())?;
    std::fs::write("blend.json", &layout)?;
    println!("wrote blend.ptx and blend.json: {layout}");
    Ok(())
}
