//! SwiGLU, `silu(gate) * up`, in one kernel. A tape gives its gradients.

mod bundle;

use pyo3::prelude::*;
use terrane::gradient::Derivatives;
use terrane::prelude::*;
use terrane::{Result, Tape};
use terrane_python::{Tensor, TensorMut, with_stream};

#[device]
fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

#[kernel]
fn swiglu(gate: &[f32], up: &[f32], out: &mut [f32]) {
    let i = global_idx().x;
    if i < out.len() {
        out[i] = gate[i] * sigmoid(gate[i]) * up[i];
    }
}

/// The block size is fixed, so that a bundle can hold the backward kernel.
fn launch(
    stream: &Stream,
    gate: &DeviceSlice<f32>,
    up: &DeviceSlice<f32>,
    out: &mut DeviceSlice<f32>,
) -> Result<()> {
    swiglu::launch(stream, Grid::cover(out.len(), 256), gate, up, out)
}

/// Runs the kernel again on a tape, and then the tape backwards from `d_out`.
fn differentiate(
    stream: &Stream,
    d_out: &DeviceSlice<f32>,
    gate: &DeviceSlice<f32>,
    up: &DeviceSlice<f32>,
) -> Result<Derivatives> {
    // SAFETY: the kernel writes every element, and reads none.
    let mut out = unsafe { Buffer::uninit(stream, d_out.len()) }?;
    let options = Tape::options().with_respect_to(gate).with_respect_to(up);
    let tape = options.record(stream, |stream| launch(stream, gate, up, &mut out))?;
    tape.seed(&out, d_out).backward()
}

#[pyfunction]
fn forward(py: Python, gate: Tensor<f32>, up: Tensor<f32>, out: TensorMut<f32>) -> PyResult<()> {
    with_stream!(py, |stream, gate, up, out| {
        up.require_shape(gate.shape())?;
        out.require_shape(gate.shape())?;
        launch(stream, &gate, &up, &mut out)
    })
}

#[pyfunction]
fn backward(
    py: Python,
    d_out: Tensor<f32>,
    gate: Tensor<f32>,
    up: Tensor<f32>,
    d_gate: TensorMut<f32>,
    d_up: TensorMut<f32>,
) -> PyResult<()> {
    with_stream!(py, |stream, d_out, gate, up, d_gate, d_up| {
        gate.require_shape(d_out.shape())?;
        up.require_shape(d_out.shape())?;
        d_gate.require_shape(d_out.shape())?;
        d_up.require_shape(d_out.shape())?;
        let derivatives = differentiate(stream, &d_out, &gate, &up)?;
        d_gate.copy_from(stream, &*derivatives.of(&gate)?)?;
        d_up.copy_from(stream, &*derivatives.of(&up)?)
    })
}

#[pymodule]
fn _kernels(module: &Bound<PyModule>) -> PyResult<()> {
    terrane_python::register(module)?;
    bundle::register(module)?;
    module.add_function(wrap_pyfunction!(forward, module)?)?;
    module.add_function(wrap_pyfunction!(backward, module)?)
}
