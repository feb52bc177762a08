//! SwiGLU, `silu(gate) * up`, in one kernel, and its gradients in another.

mod bundle;

use pyo3::prelude::*;
use terrane::prelude::*;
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

#[kernel]
fn swiglu_gradients(d_out: &[f32], gate: &[f32], up: &[f32], d_gate: &mut [f32], d_up: &mut [f32]) {
    let i = global_idx().x;
    if i < d_out.len() {
        let s = sigmoid(gate[i]);
        d_gate[i] = d_out[i] * up[i] * s * (1.0 + gate[i] * (1.0 - s));
        d_up[i] = d_out[i] * gate[i] * s;
    }
}

#[pyfunction]
fn forward(py: Python, gate: Tensor<f32>, up: Tensor<f32>, out: TensorMut<f32>) -> PyResult<()> {
    with_stream!(py, |stream, gate, up, out| {
        up.require_shape(gate.shape())?;
        out.require_shape(gate.shape())?;
        swiglu::launch(stream, out.len(), &gate, &up, &mut out)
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
        swiglu_gradients::launch(stream, d_out.len(), &d_out, &gate, &up, &mut d_gate, &mut d_up)
    })
}

#[pymodule]
fn _kernels(module: &Bound<PyModule>) -> PyResult<()> {
    terrane_python::register(module)?;
    bundle::register(module)?;
    module.add_function(wrap_pyfunction!(forward, module)?)?;
    module.add_function(wrap_pyfunction!(backward, module)?)
}
