//! What DLPack does not say of PyTorch's tensors: lazy signs, missing storage, and what autograd knows of them.

use crate::error::refusal;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;

/// Refuses a view of a storage that is freed or fake. PyTorch exports that as a null address plus the view's offset.
pub(crate) fn require_storage(
    name: &str,
    tensor: &Bound<'_, PyAny>,
    address: u64,
    element_bytes: usize,
) -> PyResult<()> {
    let offset: u64 = tensor.call_method0(intern!(tensor.py(), "storage_offset"))?.extract()?;
    if offset.checked_mul(element_bytes as u64) == Some(address) {
        return Err(refusal::<PyValueError>(name, "has no memory of its own"));
    }
    Ok(())
}

/// Refuses a view whose memory does not hold its values.
pub(crate) fn require_resolved(name: &str, tensor: &Bound<'_, PyAny>, is_complex: bool) -> PyResult<()> {
    let py = tensor.py();
    let says_yes = |method: &Bound<'_, PyString>| tensor.call_method0(method)?.is_truthy();
    if says_yes(intern!(py, "is_neg"))? {
        return Err(refusal::<PyValueError>(name, "is a negated view; pass its `resolve_neg()`"));
    }
    if is_complex && says_yes(intern!(py, "is_conj"))? {
        return Err(refusal::<PyValueError>(name, "is a conjugated view; pass its `resolve_conj()`"));
    }
    Ok(())
}

/// Refuses a tensor whose gradient would miss the write.
pub(crate) fn require_unrecorded(name: &str, tensor: &Bound<'_, PyAny>) -> PyResult<()> {
    static IS_GRAD_ENABLED: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = tensor.py();
    if tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()?
        && IS_GRAD_ENABLED.import(py, "torch", "is_grad_enabled")?.call0()?.is_truthy()?
    {
        let complaint =
            "is written, but requires a gradient; call in an operator, or under `torch.no_grad()`";
        return Err(refusal::<PyValueError>(name, complaint));
    }
    Ok(())
}

/// Makes autograd refuse a backward pass that saved the tensor's old values, as after any operation in place.
pub(crate) fn note_write(tensor: &Bound<'_, PyAny>) -> PyResult<()> {
    static INCREMENT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    INCREMENT.import(tensor.py(), "torch.autograd.graph", "increment_version")?.call1((tensor,)).map(drop)
}
