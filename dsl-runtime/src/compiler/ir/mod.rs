//! The typed IR between the lowering and the emitter.
//!
//! A kernel is one function, with every call inlined. Control flow is structured. A [`Value`] is visible
//! from its instruction to the end of its block, nested blocks included; what must outlive the block
//! goes through a [`Var`] or memory. Integers have no sign: the operations do.

mod assembly;
mod builder;
pub(crate) mod evaluate;
mod fold;
mod print;
mod verify;
mod walk;

pub(crate) use assembly::{Assembly, Demands, Input, Variable};
pub(crate) use builder::Builder;

use super::abi::site::Site;
pub(crate) use super::layout::{Extent, Type};
use crate::tree::{Position, Primitive};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles! {
    /// An instruction, and its result if it has one.
    Value;
    /// A list of instructions. Each block has one parent instruction, except the kernel's body.
    Block;
    /// A mutable scalar with no address.
    Var;
    /// Memory of the thread's own, which lasts as long as the thread.
    Slot;
    /// Memory of the block's own.
    Shared;
    /// Read-only data.
    Constant;
    /// A place that faults or prints.
    SiteId;
}

/// Both operands and the result have one type. Integer operations wrap.
///
/// The lowering guards divisors and masks shift amounts first, so a pass must not move a division
/// above the check that guards it. `And`, `Or` and `Xor` take `Bool` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
    FAdd,
    FSub,
    FMul,
    FDiv,
}

/// Of the float comparisons only `FNe` holds for NaN. "Greater" swaps the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Compare {
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
    FEq,
    FNe,
    FLt,
    FLe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Overflow {
    UAdd,
    SAdd,
    USub,
    SSub,
    UMul,
    SMul,
}

impl Overflow {
    /// The operation that might overflow, and whether it is signed.
    pub fn parts(self) -> (Binary, bool) {
        match self {
            Self::UAdd => (Binary::Add, false),
            Self::SAdd => (Binary::Add, true),
            Self::USub => (Binary::Sub, false),
            Self::SSub => (Binary::Sub, true),
            Self::UMul => (Binary::Mul, false),
            Self::SMul => (Binary::Mul, true),
        }
    }
}

/// A conversion to the instruction's type, as Rust's `as`: floats saturate, and NaN becomes zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Cast {
    Truncate,
    ZeroExtend,
    SignExtend,
    UnsignedToFloat,
    SignedToFloat,
    FloatToUnsigned,
    FloatToSigned,
    FloatToFloat,
    /// The same bits: between an integer and a float or pointer of its size.
    Bits,
}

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
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// The value's bits, zero-extended.
    Const(u128),
    /// A scalar parameter's value, or the read-only address of a `Bytes` one.
    Param(u32),
    SlotAddress(Slot),
    SharedAddress(Shared),
    ConstantAddress(Constant),

    Binary(Binary, Value, Value),
    /// A float operation that may be contracted or reordered, and approximated if it divides `f32`s.
    Relaxed(Binary, Value, Value),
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

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub op: Op,
    /// The result's type.
    pub ty: Option<Type>,
    pub position: Position,
}

/// One entry of the parameter block, after its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Param {
    Scalar(Type),
    /// A value of any other type, never zero-sized.
    Bytes(Extent),
    /// A slice's `Ptr`, into global memory and aligned to `align`. Its `Length` comes next.
    Address {
        writable: bool,
        align: u64,
        /// The size of an element.
        stride: u64,
    },
    /// A slice's length, an `I64`.
    Length,
}

impl Param {
    pub fn extent(self) -> Extent {
        match self {
            Self::Scalar(ty) => Extent { bytes: ty.bytes(), align: ty.bytes() },
            Self::Bytes(extent) => extent,
            Self::Address { .. } | Self::Length => Extent { bytes: 8, align: 8 },
        }
    }

    /// The type of its [`Op::Param`].
    pub fn ty(self) -> Type {
        match self {
            Self::Scalar(ty) => ty,
            Self::Bytes(_) | Self::Address { .. } => Type::Ptr,
            Self::Length => Type::I64,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ConstantData {
    pub bytes: Vec<u8>,
    pub align: u64,
    /// Offsets, in rising order, whose 8 bytes stand for the address of an earlier constant.
    pub addresses: Vec<(u64, Constant)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    /// The Rust name, which may need escaping.
    pub name: String,
    /// Whether the kernel asked for fast maths. Only [`Op::Relaxed`] instructions are affected.
    pub fast_math: bool,
    pub demands: Demands,
    pub params: Vec<Param>,
    pub body: Block,
    pub blocks: Vec<Vec<Value>>,
    /// Only the instructions that the body reaches count.
    pub instructions: Vec<Instruction>,
    pub vars: Vec<Type>,
    pub slots: Vec<Extent>,
    pub shared: Vec<Extent>,
    pub constants: Vec<ConstantData>,
    pub sites: Vec<Site>,
}

impl std::ops::Index<Value> for Kernel {
    type Output = Instruction;

    fn index(&self, value: Value) -> &Instruction {
        &self.instructions[value.0 as usize]
    }
}

impl std::ops::Index<Block> for Kernel {
    type Output = Vec<Value>;

    fn index(&self, block: Block) -> &Vec<Value> {
        &self.blocks[block.0 as usize]
    }
}
