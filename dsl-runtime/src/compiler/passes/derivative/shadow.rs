//! Shadow memory: each active allocation has another with the same layout, for the derivatives of its floats.
//!
//! A pointer has no shadow of its own. The shadow's address is worked out at each access, from the same offsets, or
//! else from the distance to the allocation's start.

use rustc_hash::FxHashMap;

use super::activity::Activity;
use super::code::{Emit, threads_of};
use super::interface::{Extra, Parameters, element_of};
use crate::compiler::ir::{Binary, Builder, Cast, Compare, Extent, Function, Op, Root, Space, Type, Value};
use crate::compiler::passes::limits::SHARED_BYTES;
use crate::tree::Primitive;

/// Left free in the static shared memory, for alignment and the grid's barrier.
const SPARE_SHARED_BYTES: u64 = 256;
const SHARED_ALIGN: u64 = 16;

#[derive(Clone, Copy)]
struct Shadow {
    /// The starts of the allocation and of its shadow.
    primal: Value,
    start: Value,
    bytes: Value,
}

pub(super) struct Shadows(FxHashMap<Root, Shadow>);

impl Shadows {
    /// Declares them, at the start of the kernel.
    pub fn declare(new: &mut Builder, activity: &Activity, parameters: &mut Parameters) -> Self {
        let roots = activity.all_roots();
        if roots.contains(&Root::DynamicShared) {
            parameters.interface.dynamic_shared_copies = 2;
        }
        let shadows = roots.into_iter().filter_map(|root| Some((root, declare(new, root, parameters)?)));
        Self(shadows.collect())
    }

    /// Zeroes those in local and shared memory.
    pub fn clear(&self, new: &mut Builder, block: [u32; 3]) {
        let mut shadows: Vec<_> = self.0.iter().collect();
        shadows.sort_unstable_by_key(|&(root, _)| root);
        let mut has_shared = false;
        for (&root, shadow) in shadows {
            let (first, step) = match new.function.space_of(root) {
                Space::Private => (new.index(0), 1),
                Space::Shared => (new.thread_in_block(block), threads_of(block)),
                Space::Global | Space::Unknown => continue,
            };
            has_shared |= new.function.space_of(root) == Space::Shared;
            let words = new.binary_with(Binary::UDiv, shadow.bytes, 4);
            new.count_up(first, words, step, |new, index| {
                let word = new.element(shadow.start, index, 4);
                let zero = new.constant(0, Type::F32);
                new.store(word, zero);
            });
        }
        if has_shared {
            new.effect(Op::Primitive(Primitive::Barrier, Vec::new()));
        }
    }
}

fn declare(new: &mut Builder, root: Root, parameters: &mut Parameters) -> Option<Shadow> {
    let mut pointer = |op| new.value(op, Type::Ptr);
    Some(match root {
        Root::Param(param) => {
            let primal = pointer(Op::Param(param));
            let slice = parameters.slices.iter().position(|&known| known == param)?;
            let [start, _] = parameters.slice(new, Extra::Derivative(slice));
            let len = new.value(Op::Param(param + 1), Type::I64);
            let bytes = new.binary_with(Binary::Mul, len, element_of(&new.function, param).1.into());
            Shadow { primal, start, bytes }
        }
        Root::Slot(slot) => {
            let primal = pointer(Op::SlotAddress(slot));
            let extent = new.function.slots[slot.index()];
            let shadow = new.new_slot(Extent { align: extent.align.max(8), ..extent });
            Shadow {
                primal,
                start: new.value(Op::SlotAddress(shadow), Type::Ptr),
                bytes: new.index(extent.bytes),
            }
        }
        Root::Shared(shared) => {
            let primal = pointer(Op::SharedAddress(shared));
            let all = &new.function.globals.shared;
            let extent = all[shared.index()];
            let taken: u64 = all.iter().map(|it| it.bytes.next_multiple_of(it.align.max(SHARED_ALIGN))).sum();
            let start = if taken + extent.bytes + SPARE_SHARED_BYTES <= SHARED_BYTES {
                let shadow = new.globals_mut().new_shared(Extent { align: extent.align.max(8), ..extent });
                new.value(Op::SharedAddress(shadow), Type::Ptr)
            } else {
                let interface = &mut parameters.interface;
                let offset = interface.more_shared_bytes;
                interface.more_shared_bytes += extent.bytes.next_multiple_of(SHARED_ALIGN) as u32;
                let copies = interface.dynamic_shared_copies;
                let end = past_dynamic_shared(new, copies, parameters);
                new.offset(end, offset.into())
            };
            Shadow { primal, start, bytes: new.index(extent.bytes) }
        }
        Root::DynamicShared => {
            let primal = past_dynamic_shared(new, 0, parameters);
            let start = past_dynamic_shared(new, 1, parameters);
            Shadow { primal, start, bytes: parameters.number(new, Extra::DynamicSharedBytes) }
        }
        Root::Constant(_) | Root::Record | Root::Argument | Root::Unknown => return None,
    })
}

/// The address that follows this many copies of the kernel's own dynamic shared memory.
fn past_dynamic_shared(new: &mut Builder, copies: u32, parameters: &mut Parameters) -> Value {
    let start = new.primitive(Primitive::DynamicShared(SHARED_ALIGN as u16), &[], Type::Ptr);
    let bytes = parameters.number(new, Extra::DynamicSharedBytes);
    let padded = new.binary_with(Binary::Add, bytes, (SHARED_ALIGN - 1).into());
    let units = new.binary_with(Binary::UDiv, padded, SHARED_ALIGN.into());
    new.element(start, units, SHARED_ALIGN * u64::from(copies))
}

/// A pass that writes accesses to shadow memory.
pub(super) trait ShadowAccess<'a>: Emit {
    fn old(&self) -> &'a Function;
    fn activity(&self) -> &'a Activity<'a>;
    fn shadows(&self) -> &Shadows;
    /// An old value, as it can be used here.
    fn primal(&mut self, old: Value) -> Value;

    /// Has `access` use the shadow of an old address, if it has one. Gives its result, or else zero.
    fn with_shadow(
        &mut self,
        address: Value,
        ty: Type,
        access: impl Fn(&mut Builder, Value, Space) -> Option<Value>,
    ) -> Value {
        let roots = self.activity().roots(address);
        let shadows: Vec<_> =
            roots.iter().filter_map(|root| Some((*root, *self.shadows().0.get(root)?))).collect();
        let result = self.builder().cleared_var(ty);
        let apply = |new: &mut Builder, shadow: Value, root: Root| {
            if let Some(value) = access(new, shadow, new.function.space_of(root)) {
                new.set(result, value);
            }
        };
        match (self.activity().memory.addresses.roots(address), &shadows[..]) {
            (&[only], &[(root, shadow)]) if only == root => {
                let address = self.shadow_address(address, shadow.primal, shadow.start);
                apply(self.builder(), address, root);
            }
            _ => {
                // Two slices that are only read may overlap, and then the first is taken.
                let primal = self.primal(address);
                let new = self.builder();
                let mut is_open = new.truth(true);
                for (root, shadow) in shadows {
                    let offset = distance(new, shadow.primal, primal);
                    let is_within = new.compare(Compare::ULt, offset, shadow.bytes);
                    let is_taken = new.binary(Binary::And, is_open, is_within);
                    new.when(is_taken, |new| {
                        let address = new.element(shadow.start, offset, 1);
                        apply(new, address, root);
                    });
                    let is_outside = new.not(is_within);
                    is_open = new.binary(Binary::And, is_open, is_outside);
                }
            }
        }
        self.builder().get(result)
    }

    /// The address in the shadow that starts at `start`, for an old one in the allocation that starts at `primal`.
    fn shadow_address(&mut self, address: Value, primal: Value, start: Value) -> Value {
        if self.old().allocation(address).is_some() {
            return start;
        }
        let (base, index, stride) = match self.old()[address].op {
            Op::Offset { base, index, stride } => {
                (self.shadow_address(base, primal, start), self.primal(index), stride)
            }
            _ => {
                let address = self.primal(address);
                (start, distance(self.builder(), primal, address), 1)
            }
        };
        self.builder().element(base, index, stride)
    }
}

fn distance(new: &mut Builder, from: Value, to: Value) -> Value {
    let from = new.cast(Cast::Bits, from, Type::I64);
    let to = new.cast(Cast::Bits, to, Type::I64);
    new.binary(Binary::Sub, to, from)
}
