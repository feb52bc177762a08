//! A kernel's parameters, as another language must pass them.

use nanoserde::{DeBin, SerBin};

use super::stored_enum::stored_enum;
#[cfg(doc)]
use crate::Code;
use crate::compiler::abi::Header;
use crate::compiler::emit::MOST_PARAMETER_ALIGN;
use crate::compiler::ir::{Extent, Module, Param};

/// One parameter of a kernel's PTX entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// What to pass.
    pub kind: ParameterKind,
    /// Where it starts, if the parameters are passed as one block of bytes.
    pub offset: usize,
    /// Its size.
    pub bytes: usize,
}

/// What a [`Parameter`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    /// The address of [`Code::REPORT_BYTES`] zeroed bytes of device memory. Their second `u64` counts the
    /// launches that have faulted.
    Reports,
    /// A `u64` that is not zero, and differs from that of any earlier launch with the same reports.
    Launch,
    /// A value, in Rust's layout.
    Value,
    /// The address of a `&[T]`.
    Slice,
    /// The address of a `&mut [T]`.
    SliceMut,
    /// A `u64`: the number of elements of the slice before it.
    Length,
    /// Any bytes. They align the value after it.
    Padding,
}

pub(crate) fn parameters(module: &Module) -> Vec<Parameter> {
    let mut list = Vec::new();
    let mut end = size_of::<Header>() as u64;
    let mut add = |kind, offset: u64, bytes: u64| {
        list.push(Parameter { kind, offset: offset as usize, bytes: bytes as usize });
    };
    add(ParameterKind::Reports, 0, 8);
    add(ParameterKind::Launch, 8, 8);
    for (param, start) in module.globals().params.iter().zip(module.parameter_layout().0) {
        let Extent { bytes, align } = param.extent();
        if align > MOST_PARAMETER_ALIGN && start > end {
            add(ParameterKind::Padding, end, start - end);
        }
        let kind = match param {
            Param::Address { writable: false, .. } => ParameterKind::Slice,
            Param::Address { .. } => ParameterKind::SliceMut,
            Param::Length => ParameterKind::Length,
            Param::Scalar(_) | Param::Bytes(_) => ParameterKind::Value,
        };
        add(kind, start, bytes);
        end = start + bytes;
    }
    list
}

/// Each parameter's kind, offset and size. The public types implement no trait of `nanoserde`.
#[derive(SerBin, DeBin)]
pub struct StoredParameters(Vec<(StoredKind, usize, usize)>);

stored_enum!(StoredKind for ParameterKind { Reports, Launch, Value, Slice, SliceMut, Length, Padding });

impl From<&Vec<Parameter>> for StoredParameters {
    fn from(list: &Vec<Parameter>) -> Self {
        Self(
            list.iter().map(|parameter| (parameter.kind.into(), parameter.offset, parameter.bytes)).collect(),
        )
    }
}

impl From<&StoredParameters> for Vec<Parameter> {
    fn from(stored: &StoredParameters) -> Self {
        stored.0.iter().map(|&(kind, offset, bytes)| Parameter { kind: kind.into(), offset, bytes }).collect()
    }
}
