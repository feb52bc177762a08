//! A function's syntax, as flat static data. It is cheap for rustc to check, however deep the code nests.

use super::{Intrinsic, Position};

/// An index into [`Function::nodes`].
pub type NodeId = u32;
/// An index into [`Function::patterns`].
pub type PatternId = u32;
/// An index into the facts of a [`Body`](super::Body).
pub type FactId = u32;
/// Numbers a function's bindings, those in its closures too.
pub type LocalId = u32;
/// Numbers a function's loops and labelled blocks.
pub type LabelId = u32;

pub struct Function {
    pub name: &'static str,
    pub params: &'static [Param],
    /// Only a kernel has them. That of a pattern is empty.
    pub parameter_names: &'static [&'static str],
    /// Absent where the return type is an `impl Trait` or `!`.
    pub result: Option<FactId>,
    pub root: NodeId,
    pub nodes: &'static [Node],
    pub patterns: &'static [Pattern],
    /// For each node: an index into `files` in the top 16 bits, the line in the next 32, then the column.
    pub positions: &'static [u64],
    pub files: &'static [&'static str],
    pub locals: u32,
    pub labels: u32,
    /// Whether integer overflow faults. The library's functions follow their caller.
    pub overflow_checks: Option<bool>,
    /// Whether faults are reported at the call.
    pub track_caller: bool,
    pub inline: Inline,
    pub options: KernelOptions,
    /// A hash of its source.
    pub tokens: u64,
}

impl Function {
    pub(crate) fn position(&self, node: NodeId) -> Position {
        let packed = self.positions[node as usize];
        let file = self.files[(packed >> 48) as usize];
        Position { file, line: (packed >> 16) as u32, column: u32::from(packed as u16) }
    }

    /// Whether this is part of Terrane's own `lang`.
    pub(crate) fn is_library(&self) -> bool {
        self.overflow_checks.is_none()
    }
}

/// What a function's `#[inline(..)]` attribute asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inline {
    /// No attribute, or a plain `#[inline]`.
    Automatic,
    Always,
    Never,
}

/// What `#[kernel(..)]` says.
#[derive(Hash)]
pub struct KernelOptions {
    pub fast_math: bool,
    pub contract: bool,
    pub bounds: Bounds,
}

/// What a kernel promises of its launches, and asks of the GPU's assembler.
#[derive(Clone, Copy, Debug, Default, Hash)]
pub struct Bounds {
    pub max_threads: Option<usize>,
    pub min_blocks: Option<usize>,
    pub max_registers: Option<usize>,
    /// The size of each thread's stack for recursion.
    pub stack_bytes: Option<usize>,
}

impl Bounds {
    pub const NONE: Self =
        Self { max_threads: None, min_blocks: None, max_registers: None, stack_bytes: None };
}

impl KernelOptions {
    pub const DEFAULT: Self = Self { fast_math: false, contract: false, bounds: Bounds::NONE };
}

pub struct Param {
    pub pattern: PatternId,
    /// Absent for closures, whose types cannot be described, and where a closure leaves it out.
    pub ty: Option<FactId>,
}

#[derive(Clone, Copy)]
pub enum Node {
    Bool(bool),
    Number {
        value: Number,
        ty: FactId,
    },
    /// A literal under a cast to `target`, which takes its type from that cast.
    CastNumber {
        value: Number,
        target: FactId,
    },
    Constant(FactId),
    Local(LocalId),
    /// A name that macro hygiene makes ambiguous, so that rustc picked the binding.
    ResolvedLocal(FactId),
    /// A function used as a value.
    Function(FactId),
    /// One of a quote's splices.
    Splice(u32),
    /// Makes the splice `symbol` stand for a variable, to the end of the block.
    Declare {
        symbol: u32,
        variable: NodeId,
    },

    /// A tuple, struct, range or enum.
    Construct {
        ty: FactId,
        variant: VariantName,
        fields: &'static [(&'static str, NodeId)],
        base: Option<NodeId>,
    },
    Array {
        ty: FactId,
        items: &'static [NodeId],
    },
    Repeat {
        ty: FactId,
        item: NodeId,
    },
    Closure(&'static Closure),

    Field(NodeId, &'static str),
    Index {
        base: NodeId,
        index: NodeId,
        /// Only for its position, which is that of the call if `Index` is called.
        brackets: NodeId,
        callees: FactId,
    },
    Deref(NodeId),
    Borrow {
        mutable: bool,
        raw: bool,
        place: NodeId,
    },

    /// There is no callee on a literal under a cast.
    Unary {
        op: UnaryOp,
        operand: NodeId,
        callee: Option<FactId>,
    },
    Binary {
        op: BinaryOp,
        left: NodeId,
        right: NodeId,
        callee: FactId,
    },
    Compare {
        op: CompareOp,
        left: NodeId,
        right: NodeId,
        callee: FactId,
    },
    And(NodeId, NodeId),
    Or(NodeId, NodeId),
    Cast {
        value: NodeId,
        ty: FactId,
    },
    /// A value that rustc may have coerced to a type that is written nowhere. `ty` is that type's pointers.
    Coerce {
        value: NodeId,
        ty: FactId,
    },
    Assign {
        place: NodeId,
        value: NodeId,
    },
    Update {
        op: BinaryOp,
        place: NodeId,
        value: NodeId,
        callee: FactId,
        /// Where the order of the sides can matter, a type that is `()` if the left one is first.
        order: Option<FactId>,
    },

    Call {
        callee: FactId,
        args: &'static [NodeId],
    },
    Method {
        callee: FactId,
        receiver: NodeId,
        args: &'static [NodeId],
    },
    CallValue {
        callee: NodeId,
        args: &'static [NodeId],
    },
    /// The whole body of a function that the lowering supplies.
    Intrinsic(Intrinsic),

    Block {
        statements: &'static [NodeId],
        tail: Option<NodeId>,
    },
    Labelled {
        label: LabelId,
        body: NodeId,
    },
    Let {
        pattern: PatternId,
        ty: Option<FactId>,
        value: Option<NodeId>,
        otherwise: Option<NodeId>,
    },
    If {
        conditions: &'static [Condition],
        then: NodeId,
        otherwise: Option<NodeId>,
    },
    Match {
        value: NodeId,
        arms: &'static [Arm],
    },
    Loop {
        label: LabelId,
        body: NodeId,
        unroll: UnrollHint,
    },
    /// `driver` takes the iterable and a function to call with each item.
    For {
        label: LabelId,
        pattern: PatternId,
        iterable: NodeId,
        driver: FactId,
        body: NodeId,
        unroll: UnrollHint,
    },
    Break(LabelId, Option<NodeId>),
    Continue(LabelId),
    Return(Option<NodeId>),

    /// Faults unless `holds`; always, if that is absent. Each of `values`, a `usize`, replaces a `{}`.
    Assert {
        holds: Option<NodeId>,
        message: &'static str,
        values: &'static [NodeId],
    },
    /// Sends `args` to the host, where the fact `format` writes them.
    Report {
        to: Sink,
        format: FactId,
        args: &'static [NodeId],
    },
    /// Each argument comes with whether its conversion takes 64 bits.
    Printf {
        format: &'static str,
        args: &'static [(NodeId, bool)],
    },
}

/// The variant that a constructor or a pattern names. It means nothing for a type that is no enum.
#[derive(Clone, Copy)]
pub enum VariantName {
    /// The last segment of a path through the type.
    Written(&'static str),
    /// A name that an import may have changed.
    Probed(FactId),
}

#[derive(Clone, Copy)]
pub enum Number {
    /// In two's complement, if the literal is negative.
    Int(u128),
    /// The bits of the nearest `f32` and of the nearest `f64`, as rounding twice could differ.
    Float(u32, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Neg,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompareOp {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Copy)]
pub enum UnrollHint {
    None,
    Full,
    By(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    Stdout,
    Stderr,
    Panic,
}

/// One link of an `&&` chain: a `bool`, or with a pattern a `let`.
pub struct Condition {
    pub pattern: Option<PatternId>,
    pub value: NodeId,
}

pub struct Arm {
    pub pattern: PatternId,
    pub guard: &'static [Condition],
    pub body: NodeId,
}

pub struct Closure {
    pub params: &'static [Param],
    pub result: Option<FactId>,
    /// Its nodes are those from `first` to `body`.
    pub first: NodeId,
    pub body: NodeId,
    pub moves: bool,
    pub captures: &'static [(LocalId, Access)],
}

/// The most that a closure's syntax can do to a variable that it captures.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// It may change a field or an element, or call a method that does. A reference itself stays as it is.
    Inside,
    Write,
}

#[derive(Clone, Copy)]
pub enum Pattern {
    Wild,
    Bind {
        local: LocalId,
        mode: BindMode,
        inner: Option<PatternId>,
    },
    Deref(PatternId),
    /// A path that reads as a unit variant's.
    Variant(VariantName),
    /// A struct or a variant, with braces.
    Fields {
        variant: VariantName,
        fields: &'static [(&'static str, PatternId)],
    },
    /// A tuple, a tuple struct or a tuple variant. `back` follows a `..`.
    Tuple {
        variant: VariantName,
        front: &'static [PatternId],
        back: &'static [PatternId],
    },
    Slice {
        front: &'static [PatternId],
        rest: Option<PatternId>,
        back: &'static [PatternId],
    },
    Equal(Term),
    Range {
        start: Option<Term>,
        end: Option<Term>,
        inclusive: bool,
    },
    Or(&'static [PatternId]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BindMode {
    Plain,
    Mut,
    Ref,
    RefMut,
}

/// A value in a pattern. A number takes the type of what it is matched against.
#[derive(Clone, Copy)]
pub enum Term {
    Number(Number),
    Constant(FactId),
}
