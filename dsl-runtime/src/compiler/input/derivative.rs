//! Which derivative of a kernel is to be compiled.

use crate::tree::Digest;

/// It is for launches with one size of block.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Derivative {
    pub mode: DerivativeMode,
    pub block: [u32; 3],
    /// Whether the grid has more than one block along y, and along z.
    pub has_more_blocks: [bool; 2],
    /// For each of the kernel's slices, its device variables included.
    pub slices: Vec<SliceRole>,
    /// Whether a backward kernel may run one thread for each element, as the slices are not much longer than the grid.
    pub may_gather: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DerivativeMode {
    /// The kernel itself, which also logs whatever it could not compute again.
    Recording,
    /// The kernel itself, which prints nothing.
    Replay,
    Forward,
    Backward,
    /// Finds how much stack the backward kernel's threads need.
    Measure,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SliceRole {
    /// Whether its floats, as the kernel starts, depend on what the derivative is taken by.
    pub is_varied: bool,
    /// Whether the result depends on its floats as the kernel ends.
    pub is_useful: bool,
    /// Whether its adjoint is still zero.
    pub is_fresh: bool,
}

impl Derivative {
    /// Stored in bundles, so what goes into it never changes. The mode is in the kernel's name.
    pub fn fingerprint(&self) -> u128 {
        let mut digest = Digest::default();
        let roles = self.slices.iter().flat_map(|role| [role.is_varied, role.is_useful, role.is_fresh]);
        self.block.into_iter().for_each(|size| digest.bits(size.into()));
        self.has_more_blocks
            .into_iter()
            .chain([self.may_gather])
            .chain(roles)
            .for_each(|flag| digest.bits(flag.into()));
        digest.value()
    }
}

impl DerivativeMode {
    /// What the kernel's name ends in.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Recording => "",
            Self::Replay => "__replay",
            Self::Forward => "__forward",
            Self::Backward => "__backward",
            Self::Measure => "__measure",
        }
    }
}
