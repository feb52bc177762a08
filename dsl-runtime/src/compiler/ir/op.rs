//! The operations of the IR.

use super::{
    Assembly, Binary, Block, Cast, Compare, Constant, Effects, FunctionId, Overflow, Shared, SiteId, Slot,
    Value, Var,
};
use crate::tree::Primitive;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unroll {
    /// LLVM decides.
    Auto,
    /// Wholly if the count is known, else as LLVM likes.
    Full,
    /// `By(1)` forbids unrolling.
    By(u32),
}

/// Why a pass took a condition to be true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Basis {
    Ranges,
    LaunchGuard,
    LoopGuard,
    Narrowing,
    LiveLanes,
    Interior,
    Addresses,
    Unrolling,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// The value's bits, zero-extended.
    Const(u128),
    /// One of the kernel's parameters, in any function: a scalar's value, or the read-only address of `Bytes`.
    Param(u32),
    /// What the caller passed to this function.
    Argument(u32),
    SlotAddress(Slot),
    SharedAddress(Shared),
    ConstantAddress(Constant),

    Binary(Binary, Value, Value),
    FNeg(Value),
    Compare(Compare, Value, Value),
    /// Whether the operation's exact result does not fit.
    Overflows(Overflow, Value, Value),
    Cast(Cast, Value),
    Select {
        condition: Value,
        then: Value,
        otherwise: Value,
    },
    Primitive(Primitive, Vec<Value>),

    /// `base + index * stride` bytes, within one allocation. `index` is a signed `I64`.
    Offset {
        base: Value,
        index: Value,
        stride: u64,
    },
    Load {
        address: Value,
        align: u64,
    },
    Store {
        address: Value,
        value: Value,
        align: u64,
    },
    /// The two ranges are the same or do not overlap.
    Copy {
        to: Value,
        from: Value,
        bytes: u64,
        align: u64,
    },
    /// Says that nothing in the slot at this address is read again before it is written.
    LifetimeStart(Value),
    /// Any value, but a fixed one, if the variable was never set.
    Get(Var),
    Set(Var, Value),

    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    /// Runs the block once.
    Scope(Block),
    /// Runs the block again whenever it reaches its end.
    Loop(Block, Unroll),
    /// Leaves the enclosing `Scope` or `Loop` that owns this block. Ends its own block.
    Break(Block),
    /// Its own result is no real value: an `Output` for each of the callee's results follows at once.
    Call {
        callee: FunctionId,
        arguments: Vec<Value>,
        /// At least those of the callee.
        effects: Effects,
    },
    /// One result of a `Call`, or of an `Assembly` that has several.
    Output(Value, u32),
    /// The last instruction in the body of a called function, unless it never returns.
    Return(Vec<Value>),
    /// For GPUs. Runs inline PTX, and gives its output if it has just one.
    Assembly(Arc<Assembly>, Vec<Value>),
    /// Calls linked code or an LLVM intrinsic. On a GPU that may wait for other threads.
    Outside {
        name: Arc<str>,
        on_gpu: bool,
        arguments: Vec<Value>,
    },
    /// Ends the thread. Ends its own block.
    Exit,

    /// Unless `holds`, records a fault whose payload is the `I64` `values`, and ends the thread.
    Check {
        holds: Value,
        site: SiteId,
        values: Vec<Value>,
    },
    /// Claims a fault's record and fills in its head. Gives the 8-aligned address for a payload of
    /// `bytes` (an `I64`), or null if none is to be written. The payload's stores and `Exit` follow.
    BeginFault {
        site: SiteId,
        bytes: Value,
        /// The block's and then the thread's three `I64` indices, or none for those of the machine.
        indices: Vec<Value>,
    },
    /// The same for a print, after which the thread goes on.
    BeginPrint {
        site: SiteId,
        bytes: Value,
    },
    /// Calls `vprintf` with the addresses of a C string and of the packed arguments.
    Printf {
        format: Value,
        arguments: Value,
    },

    // Only passes make the rest.
    /// Stands where a check stood that a guard has proved.
    Assume(Value),
    /// In a test mode, a condition that a pass relied on. It becomes a check when the passes are done.
    Audit(Value, Basis),
    /// Ends the thread if another thread of the launch has faulted.
    Poll,
    /// On the CPU, lets other threads run: at once if the loop `spins` on an atomic, and else now and then.
    Yield {
        spins: bool,
    },
    /// On the CPU, runs the block for each live thread. What lies outside runs once for them all.
    /// At a barrier inside, a thread waits while the others run. `Break` skips to the next thread.
    EachThread(Block),
}
