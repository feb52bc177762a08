//! A compiled kernel as the user gets it: to read, to bundle, or to load from another language.

use super::abi::{Header, Reports};
use super::bundle::{Entry, Wanted};
use super::emit::MOST_PARAMETER_ALIGN;
use super::ir::{Extent, Module, Param};

/// A kernel's code for one target. It fits any launch.
#[derive(Clone, Debug)]
pub struct Code {
    pub(super) nvvm_ir: String,
    pub(super) parameters: Vec<Parameter>,
    pub(super) entry: Entry,
    pub(super) wanted: Wanted,
}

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

impl Code {
    /// The size of the memory that [`ParameterKind::Reports`] points at.
    pub const REPORT_BYTES: usize = std::mem::offset_of!(Reports, journal);

    /// The LLVM IR that Terrane emitted, before LLVM optimised it.
    pub fn nvvm_ir(&self) -> &str {
        &self.nvvm_ir
    }

    /// The PTX, as the driver would get it.
    pub fn ptx(&self) -> &str {
        &self.entry.ptx
    }

    /// The name of the kernel in the PTX.
    pub fn entry(&self) -> &str {
        &self.entry.entry
    }

    /// The entry's parameters, in order.
    ///
    /// Two of Terrane's own come first. A struct of slices is its fields, and a quote is the arguments and
    /// buffers in it, as they are first spliced. `#[comptime]` and zero-sized values take none. Last, each
    /// `Constant` and `Global` is a slice of one element.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The static shared memory of each block.
    pub fn shared_bytes(&self) -> usize {
        self.entry.shared_bytes as usize
    }

    /// Whether it must be launched cooperatively, as it waits for the whole grid.
    pub fn is_cooperative(&self) -> bool {
        self.entry.is_cooperative
    }
}

pub(super) fn parameters(kernel: &Module) -> Vec<Parameter> {
    let (mut list, mut end) = (Vec::new(), size_of::<Header>() as u64);
    let mut add = |kind, offset: u64, bytes: u64| {
        list.push(Parameter { kind, offset: offset as usize, bytes: bytes as usize });
    };
    add(ParameterKind::Reports, 0, 8);
    add(ParameterKind::Launch, 8, 8);
    for (param, start) in kernel.globals().params.iter().zip(kernel.parameter_layout().0) {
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
