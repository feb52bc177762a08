//! What would come out differently if a kernel ran again on the same inputs.
//!
//! A kernel with no race computes the same values each time, but for what atomics return, what foreign code gives, and
//! what is loaded from memory whose writes those put in order.

use rustc_hash::FxHashMap;

use super::Refusal;
use crate::compiler::analysis::Addresses;
use crate::compiler::ir::{Function, Op, Root, Space, Value};
use crate::tree::{AtomicOp, Primitive};
use std::sync::atomic::Ordering;

const SYNCHRONISED: &str = "memory that threads pass to each other by this, and not by a barrier";
const EXCHANGED: &str = "memory that this atomic exchanges or overwrites";
pub(super) const INLINE_PTX: &str = "inline PTX";
pub(super) const LINKED_CODE: &str = "linked code";

pub(super) struct Volatility<'a> {
    function: &'a Function,
    addresses: &'a Addresses<'a>,
    /// A fence or the like, by which any memory that threads share may change.
    synchronisation: Option<Refusal>,
    /// Foreign code, which may write the memory whose address has escaped.
    foreign_write: Option<Refusal>,
    exchanges: FxHashMap<Root, Refusal>,
}

/// Whether a derivative leaves the operation out, and takes its results from the log.
pub(super) fn is_foreign(op: &Op) -> bool {
    match op {
        Op::Assembly(assembly, _) => !assembly.is_pure || assembly.needs_warp,
        Op::Outside { .. } => true,
        _ => false,
    }
}

impl<'a> Volatility<'a> {
    pub fn of(function: &'a Function, addresses: &'a Addresses<'a>) -> Self {
        let mut this = Self {
            function,
            addresses,
            synchronisation: None,
            foreign_write: None,
            exchanges: FxHashMap::default(),
        };
        function.walk(function.body, &mut |value, op| {
            let refusal = |cause| Refusal { position: function[value].position, cause };
            let synchronises = match op {
                Op::Primitive(Primitive::Fence(..), _) => true,
                Op::Primitive(Primitive::Atomic(atomic), operands) => {
                    if matches!(atomic.op, AtomicOp::Store | AtomicOp::Swap | AtomicOp::CompareExchange) {
                        for &root in addresses.roots(operands[0]) {
                            this.exchanges.entry(root).or_insert(refusal(EXCHANGED));
                        }
                    }
                    atomic.ordering != Ordering::Relaxed
                }
                Op::Assembly(assembly, _) => {
                    if assembly.touches_memory && !assembly.is_pure {
                        this.foreign_write.get_or_insert(refusal(INLINE_PTX));
                    }
                    assembly.synchronises && assembly.touches_memory
                }
                Op::Outside { .. } => {
                    this.foreign_write.get_or_insert(refusal(LINKED_CODE));
                    false
                }
                _ => false,
            };
            if synchronises {
                this.synchronisation.get_or_insert(refusal(SYNCHRONISED));
            }
        });
        this
    }

    /// Why the memory at an address may hold something else in another run, if it may.
    pub fn of_memory(&self, address: Value) -> Option<Refusal> {
        if self.addresses.is_read_only(address) {
            return None;
        }
        self.addresses.roots(address).iter().find_map(|&root| {
            let is_shared = self.function.space_of(root) != Space::Private;
            let has_escaped = root == Root::Unknown || self.addresses.escapes(root);
            let exchange =
                self.exchanges.get(&root).or(self.exchanges.get(&Root::Unknown).filter(|_| has_escaped));
            let foreign_write = self.foreign_write.filter(|_| has_escaped);
            exchange.copied().or(foreign_write).or(self.synchronisation.filter(|_| is_shared))
        })
    }

    /// Whether an instruction's result may differ in another run.
    pub fn is_volatile(&self, value: Value) -> bool {
        match self.function[value].op {
            Op::Primitive(Primitive::Atomic(_), _) => true,
            Op::Load { address, .. } => self.of_memory(address).is_some(),
            Op::Output(whole, _) => is_foreign(&self.function[whole].op),
            ref op => is_foreign(op),
        }
    }
}
