//! A public function of an included module with all that it reaches, ready to become Terrane's IR.
//!
//! It follows that IR's rules: control flow is structured, types are scalars, and a value is visible to the end of
//! its list of statements. A program lives only within one build, which pins this crate's version on both sides.

use nanoserde::{DeBin, SerBin};

use crate::{Binary, Cast, Compare, Extent, Overflow, Type};

#[derive(SerBin, DeBin)]
pub enum Translation {
    Done(Program),
    /// Why no device can run the function, with the chain of calls that shows it.
    Refused(String),
}

impl Translation {
    pub fn to_bytes(&self) -> Vec<u8> {
        self.serialize_bin()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::deserialize_bin(bytes).ok()
    }
}

/// An entry takes an address and a length for each parameter, and then the address for the result. It returns
/// whether it wrote one, which is false only for a `None`.
///
/// The address is that of the value, or the parameter itself if it is a reference. A result that is a reference is
/// written as two integers: its address and its length.
#[derive(SerBin, DeBin)]
pub struct Program {
    pub functions: Vec<Function>,
    pub entry: u32,
    /// The entry for arguments that a race can change or has spoiled. It keeps every access within its allocation,
    /// and takes two more arguments for each address: a zero, and the number of bytes there.
    pub guarded_entry: u32,
    /// Of what each of the entry's addresses points at, as rustc laid it out. For a slice, of an element.
    pub layouts: Vec<Extent>,
    /// Each points only at earlier ones.
    pub constants: Vec<Constant>,
    pub files: Vec<String>,
}

#[derive(Clone, SerBin, DeBin)]
pub struct Constant {
    pub bytes: Vec<u8>,
    pub align: u64,
    /// Rising offsets, each with a constant. The 8 bytes there are a distance from that constant's address.
    pub addresses: Vec<(u64, u32)>,
}

#[derive(SerBin, DeBin)]
pub struct Function {
    pub name: String,
    /// The values that it is called with.
    pub arguments: Vec<u32>,
    /// The variables that hold its results when the body ends.
    pub results: Vec<u32>,
    pub values: Vec<Type>,
    pub variables: Vec<Type>,
    pub slots: Vec<Extent>,
    pub body: Vec<Statement>,
    /// Whether it is part of a cycle of calls.
    pub is_recursive: bool,
}

/// A `u32` here is a variable or a label.
#[derive(SerBin, DeBin)]
pub enum Statement {
    Instruction(Instruction),
    Set(u32, Operand),
    If(Operand, Vec<Statement>, Vec<Statement>),
    Scope(u32, Vec<Statement>),
    /// Runs its statements again whenever it reaches their end.
    Loop(u32, Vec<Statement>),
    /// Leaves the enclosing scope or loop with this label.
    Break(u32),
    /// Ends the thread, after a check that always fails.
    Exit,
}

#[derive(SerBin, DeBin)]
pub struct Instruction {
    pub opcode: Opcode,
    pub operands: Vec<Operand>,
    pub results: Vec<u32>,
    /// Without one, it has the position of the call that led here.
    pub position: Option<Position>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, SerBin, DeBin)]
pub enum Operand {
    Value(u32),
    /// What a variable holds now.
    Variable(u32),
    /// A scalar's bits, zero-extended.
    Const(Type, u128),
    /// The address that lies this many bytes into a slot.
    Slot(u32, u64),
    /// The same for a constant.
    Global(u32, u64),
}

/// Each is the operation of the same name in Terrane's IR, unless it says otherwise.
#[derive(Clone, Debug, PartialEq, Eq, SerBin, DeBin)]
pub enum Opcode {
    /// Gives its operand.
    Identity,
    Binary(Binary),
    FNeg,
    Compare(Compare),
    Overflows(Overflow),
    Cast(Cast),
    Select,
    /// Takes an address and an index. The result may leave its allocation, if it comes back before it is used.
    Offset {
        stride: u64,
    },
    Load {
        align: u64,
    },
    /// Takes an address and a value.
    Store {
        align: u64,
    },
    /// Takes the destination and the source.
    Copy {
        bytes: u64,
        align: u64,
    },
    /// Takes a condition, and the values for a [template](crate::message).
    Check(String),
    Call(u32),
    /// Calls one of the module's *helpers*: a device function that `terrane-build` wrote, such as one for `exp`.
    Helper(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub struct Position {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}
