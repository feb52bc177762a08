//! Lets a thread whose copy has ended wait, in the slow path, for the rest of its block.
//!
//! It still counts at barriers, so it must go on meeting them until no copy of the block is running. Every thread
//! numbers the barriers that it meets. One whose copy is running stores the number in shared memory before it
//! arrives. After barrier `n` that word is at least `n` exactly if some copy was still running there.
//!
//! A vote at the barrier would need no memory. But when the lanes of a warp meet at different `barrier.red`
//! instructions, `ptxas` gives all of them the result in the register that just one of those names.

use super::jam::break_unless;
use crate::compiler::ir::{Binary, Builder, Compare, Extent, Op, Shared, Type, Unroll, Value, Var};
use crate::tree::{Atomic, AtomicOp, Primitive, Scope};
use std::sync::atomic::Ordering;

const WORD: Extent = Extent { bytes: 8, align: 8 };
/// The shared memory that it takes, with the most padding.
pub(super) const SHARED_BYTES: u64 = 32;

#[derive(Clone, Copy)]
pub(super) struct Drain {
    /// The number of the last barrier that this thread has come to.
    count: Var,
    /// The number of the last barrier that a running copy has come to.
    latest: Shared,
}

impl Drain {
    /// Comes before each copy. A thread that is still leaving the last drain may read the zero, which tells it the same.
    pub fn start(new: &mut Builder) -> Self {
        let latest = new.globals_mut().new_shared(WORD);
        let drain = Self { count: new.new_var(Type::I64), latest };
        let zero = new.constant(0, Type::I64);
        new.effect(Op::Set(drain.count, zero));
        drain.store(new, zero);
        barrier(new);
        drain
    }

    /// Comes before each barrier of a running copy.
    pub fn announce(self, new: &mut Builder) {
        let number = self.next_number(new);
        self.store(new, number);
    }

    /// Comes after each copy.
    pub fn finish(self, new: &mut Builder) {
        let outer = new.block;
        let body = new.new_block();
        new.block = body;
        let number = self.next_number(new);
        barrier(new);
        let address = new.value(Op::SharedAddress(self.latest), Type::Ptr);
        let latest = new.value(Op::Primitive(relaxed(AtomicOp::Load), vec![address]), Type::I64);
        let is_any_running = new.compare(Compare::ULe, number, latest);
        break_unless(new, is_any_running, body);
        new.leave(outer);
        new.effect(Op::Loop(body, Unroll::By(1)));
    }

    fn next_number(self, new: &mut Builder) -> Value {
        let last = new.get(self.count);
        let number = new.binary_with(Binary::Add, last, 1);
        new.effect(Op::Set(self.count, number));
        number
    }

    fn store(self, new: &mut Builder, number: Value) {
        let address = new.value(Op::SharedAddress(self.latest), Type::Ptr);
        new.effect(Op::Primitive(relaxed(AtomicOp::Store), vec![address, number]));
    }
}

pub(super) fn barrier(new: &mut Builder) {
    new.effect(Op::Primitive(Primitive::Barrier, Vec::new()));
}

fn relaxed(op: AtomicOp) -> Primitive {
    Primitive::Atomic(Atomic { op, ordering: Ordering::Relaxed, scope: Scope::Block })
}
