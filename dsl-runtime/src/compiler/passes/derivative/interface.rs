//! What a launch of a derivative passes: the kernel's own parameters, and then some more.

use super::prune::MemoryUses;
use crate::compiler::abi::Word;
use crate::compiler::ir::{Builder, Function, Op, Param, Root, Type, Value};
use crate::tree::Digest;

/// All that the host must know to launch a derivative. A bundled one serves only while this stays the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Interface {
    /// What it does with each of the kernel's slices. One that it updates must be a copy.
    pub slices: Vec<Usage>,
    pub extras: Vec<(Extra, Usage)>,
    /// Each block takes the kernel's dynamic shared memory this many times, rounded up to 16 bytes.
    pub dynamic_shared_copies: u32,
    /// And this much more.
    pub more_shared_bytes: u32,
    /// Present if it runs one thread for each element. Holds the length of each axis but the last.
    pub gather: Option<Vec<Length>>,
    /// The slices whose elements those are.
    pub gathered: Vec<usize>,
}

/// How a derivative uses the memory of a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Usage {
    /// Only its length matters.
    Unused,
    Read,
    Update,
    /// Writes all of it, and reads none.
    Overwrite,
}

/// A parameter that follows the kernel's own. The numbers are `u64`s, and the rest are slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Extra {
    /// The adjoint or the tangent of this slice, which has the same layout.
    Derivative(usize),
    /// Where its adjoint goes, if that is not updated in place.
    Destination(usize),
    /// Words of 8 bytes, which start as zeros. See [`super::log`].
    Log,
    /// Words of 4 bytes. See [`super::reverse::stack`].
    Stack,
    /// One word of 8 bytes, which starts as zero, for the most words of stack that a thread needs.
    Depth,
    /// The same, for votes of the whole grid.
    Votes,
    /// The recorded grid's size along an axis, in blocks.
    Blocks(usize),
    /// Which of the recorded blocks is the first of this launch, whose grid lies along x.
    FirstBlock,
    /// How many threads such a launch has at most.
    WaveThreads,
    /// The recorded size of the dynamic shared memory.
    DynamicSharedBytes,
    /// How many copies of this slice's adjoint lie end to end in its place, which is a power of two.
    /// Its floats are all `f64`s, or else all `f32`s.
    Copies { slice: usize, has_doubles: bool },
}

/// A length that the host can tell from the parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Length {
    Constant(u64),
    Word(Word),
}

impl Interface {
    /// Stored in bundles, so what goes into it never changes.
    pub fn fingerprint(&self) -> u128 {
        let mut digest = Digest::default();
        let mut add = |numbers: &[u64]| numbers.iter().for_each(|&number| digest.bits(number.into()));
        self.slices.iter().for_each(|&usage| add(&[usage as u64]));
        for &(extra, usage) in &self.extras {
            let (kind, number) = match extra {
                Extra::Derivative(slice) => (0, slice),
                Extra::Destination(slice) => (1, slice),
                Extra::Blocks(axis) => (2, axis),
                Extra::Log => (3, 0),
                Extra::Stack => (4, 0),
                Extra::Depth => (5, 0),
                Extra::Votes => (6, 0),
                Extra::FirstBlock => (7, 0),
                Extra::WaveThreads => (8, 0),
                Extra::DynamicSharedBytes => (9, 0),
                Extra::Copies { slice, has_doubles } => (10 + u64::from(has_doubles), slice),
            };
            add(&[kind, number as u64, usage as u64]);
        }
        add(&[
            self.dynamic_shared_copies.into(),
            self.more_shared_bytes.into(),
            self.gather.is_some().into(),
        ]);
        self.gathered.iter().for_each(|&slice| add(&[slice as u64]));
        for length in self.gather.iter().flatten() {
            match *length {
                Length::Constant(length) => add(&[0, length]),
                Length::Word(word) => add(&[word.bytes.into(), word.offset.into()]),
            }
        }
        digest.value()
    }

    pub fn usage(&self, extra: Extra) -> Usage {
        self.extras.iter().find(|&&(known, _)| known == extra).map_or(Usage::Unused, |&(_, usage)| usage)
    }
}

/// The address parameter of each of a function's slices.
pub(super) fn slice_params(function: &Function) -> Vec<u32> {
    let params = (0..).zip(&function.globals.params);
    params.filter(|(_, param)| matches!(param, Param::Address { .. })).map(|(index, _)| index).collect()
}

/// The interface of a derivative that is being written.
#[derive(Clone)]
pub(super) struct Parameters {
    /// The address parameter of each of the kernel's slices.
    pub slices: Vec<u32>,
    /// The first parameter of each extra.
    extras: Vec<(Extra, u32)>,
    /// Those that are written whole.
    pub overwritten: Vec<Extra>,
    pub interface: Interface,
}

impl Parameters {
    pub fn of(kernel: &Function) -> Self {
        let interface = Interface { dynamic_shared_copies: 1, ..Interface::default() };
        Self { slices: slice_params(kernel), extras: Vec::new(), overwritten: Vec::new(), interface }
    }

    pub fn param(&self, extra: Extra) -> Option<u32> {
        self.extras.iter().find(|&&(known, _)| known == extra).map(|&(_, param)| param)
    }

    /// The slices that have a derivative, each with that parameter.
    pub fn derivatives(&self) -> impl Iterator<Item = (usize, u32)> {
        self.extras.iter().filter_map(|&(extra, param)| match extra {
            Extra::Derivative(slice) => Some((slice, param)),
            _ => None,
        })
    }

    fn declare(&mut self, builder: &mut Builder, extra: Extra, params: &[Param]) -> u32 {
        self.param(extra).unwrap_or_else(|| {
            let all = &mut builder.globals_mut().params;
            let first = all.len() as u32;
            all.extend(params);
            self.extras.push((extra, first));
            first
        })
    }

    pub fn number(&mut self, builder: &mut Builder, extra: Extra) -> Value {
        let param = self.declare(builder, extra, &[Param::Scalar(Type::I64)]);
        builder.value(Op::Param(param), Type::I64)
    }

    /// The address and the length of a slice.
    pub fn slice(&mut self, builder: &mut Builder, extra: Extra) -> [Value; 2] {
        let (align, stride) = match extra {
            Extra::Derivative(slice) | Extra::Destination(slice) => {
                element_of(&builder.function, self.slices[slice])
            }
            Extra::Stack => (4, 4),
            _ => (8, 8),
        };
        let address = Param::Address { writable: true, align, stride };
        let param = self.declare(builder, extra, &[address, Param::Length]);
        [builder.value(Op::Param(param), Type::Ptr), builder.value(Op::Param(param + 1), Type::I64)]
    }

    /// Finds what the finished function does with each slice, and makes those read-only that it does not write.
    /// If it `is_kernel` itself, it may have foreign code, and so is taken to use all.
    pub fn finish(mut self, function: &mut Function, is_kernel: bool) -> Interface {
        let uses = MemoryUses::of(function);
        let globals = std::sync::Arc::make_mut(&mut function.globals);
        let mut usage_of = |param: u32| {
            let Param::Address { writable, .. } = &mut globals.params[param as usize] else {
                return Usage::Read;
            };
            *writable &= is_kernel || uses.written.contains(&Root::Param(param));
            match (*writable, is_kernel || uses.read.contains(&Root::Param(param))) {
                (true, _) => Usage::Update,
                (false, true) => Usage::Read,
                (false, false) => Usage::Unused,
            }
        };
        self.interface.slices = self.slices.iter().map(|&param| usage_of(param)).collect();
        for (extra, param) in self.extras {
            let usage = usage_of(param);
            self.interface
                .extras
                .push((extra, if self.overwritten.contains(&extra) { Usage::Overwrite } else { usage }));
        }
        self.interface
    }
}

/// The alignment and the size of a slice's elements.
pub(super) fn element_of(function: &Function, param: u32) -> (u64, u64) {
    match function.globals.params[param as usize] {
        Param::Address { align, stride, .. } => (align, stride),
        other => (other.extent().align, other.extent().bytes),
    }
}
