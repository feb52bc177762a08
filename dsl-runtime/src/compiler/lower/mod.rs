//! Lowers a kernel's syntax trees, with the facts that rustc inferred about them, to the IR.
//!
//! It is one recursive walk, which folds constants as it goes and skips the branches that they rule out. Types flow
//! only forwards: a value carries its layout, facts give the types that rustc had to infer, and the lowering applies
//! auto-deref, coercions and binding modes itself. A call is inlined, or becomes a call of a function of the IR.
//!
//! Some things show only after the code that depends on them has been built. They are recorded as [`Feedback`], and
//! the kernel is walked again until that stops changing. Most kernels take one walk.
//!
//! Every file adds methods to [`Lowering`]. Start with `value` for what an expression gives, `expr` for the dispatch
//! on a node, `flow` for how branches join, and `inlining` for calls.

mod address;
mod aggregate;
mod arithmetic;
mod atomic;
mod call;
mod cast;
mod closure;
mod coerce;
mod compare;
mod constant;
mod contraction;
mod control;
mod dependencies;
mod derivative;
mod environment;
mod expr;
mod flow;
mod function;
mod included;
mod inlining;
mod intrinsic;
mod loan;
mod memory;
mod outline;
mod outside;
mod params;
mod pattern;
mod place;
mod promoted;
mod ptx;
mod quote;
mod regroup;
mod report;
mod scalarise;
mod simt;
mod swap;
mod symbols;
mod tiles;
mod value;
mod warp;
mod wide;

use std::any::TypeId;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Source;
use super::abi::site::Site;
use super::ir::{Builder, Constant, ConstantData, Demands, FunctionId, Module};
use super::layout::{QuoteScope, Ty, Types};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::{Body, DeviceType, Fact, FactId, NodeId, Position};
pub(crate) use dependencies::Dependencies;
pub(crate) use derivative::FloatNotes;
use function::FunctionState;
use value::RustValue;

/// Why lowering an expression gave no value.
enum Stop {
    /// Control does not get past it, and the current block has ended.
    Diverged,
    /// The walk has found recursion that no constant ends, and must start again.
    Restart,
    Failed(Error),
}

/// The outcome of lowering an expression. `?` skips the code that follows one that diverges, as it does for an error.
type Flow<T> = std::result::Result<T, Stop>;

/// The state of one walk over a kernel.
struct Lowering {
    /// The kernel's name.
    name: String,
    fast_math: bool,
    /// Whether products are fused with additions.
    contracts: bool,
    options: Options,
    demands: Demands,
    sites: Vec<Site>,
    callees: outline::Callees,
    inlining: inlining::Statistics,
    included: included::Programs,
    /// Holds the function being written.
    builder: Builder,
    per_function: FunctionState,
    /// Present while a function that takes closures is written.
    environment: Option<environment::Environment>,
    /// Whether a fault here would be contained.
    is_contained: bool,
    types: Types,
    unit: Ty,
    bool: Ty,
    constants: FxHashMap<ConstantData, Constant>,
    /// The calls being inlined, outermost first.
    frames: Vec<Frame>,
    /// The frame whose tree is being walked. It is not the last while a `for` loop's body is.
    current: usize,
    /// How many nodes have been walked.
    steps: usize,
    quotes: quote::Quotes,
    symbols: symbols::SymbolTable,
    simt: simt::SimtState,
    derivative: derivative::DerivativeState,
    feedback: Feedback,
    stable_addresses: address::StableAddresses,
    /// For each closure that has been made, how it holds each capture.
    captures: Vec<Vec<closure::Capture>>,
    loans: loan::Loans,
    /// The declared name of each variant that a fact has been asked for.
    variants: FxHashMap<(TypeId, FactId), &'static str>,
    dependencies: Dependencies,
}

/// What the walk learns too late, and acts on when it walks the kernel again. Most kernels give it nothing.
#[derive(Clone, Default, PartialEq)]
struct Feedback {
    /// Whether the kernel can tell the addresses of its variables.
    observes_addresses: bool,
    /// The captures that cannot be plain references to their variables.
    captures: FxHashMap<loan::CaptureSite, loan::CaptureOverride>,
    calls: inlining::Decisions,
    /// The calls of included code whose arguments a race can change.
    guarded_calls: FxHashSet<included::CallSite>,
}

pub(crate) struct Lowered {
    pub module: Module,
    /// Whether its result depends on a variable's stable address or on a redirected loan. Code with a version-1
    /// fingerprint has neither.
    pub needs_hindsight: bool,
    /// What any of the walks depended on.
    pub dependencies: Dependencies,
    /// Empty unless it is for a derivative.
    pub floats: FloatNotes,
}

/// One call of a function or closure.
struct Frame {
    body: Body,
    /// Whether it runs `body` itself, and not a closure or a quote.
    is_function: bool,
    locals: Vec<Local>,
    labels: Vec<Label>,
    /// The target of `return`.
    exit: usize,
    result: Option<Ty>,
    overflow_checks: bool,
    /// Where its faults are reported, if not at their own positions.
    caller: Option<Position>,
    /// Present in a quote, and in the closures within one.
    quote_scope: Option<QuoteScope>,
    /// How many of the frames up to this one are not in quotes, which cannot recur.
    call_depth: usize,
    /// Whether it is a quote that shares its `exit` and `result` with the frame that splices it.
    is_spliced: bool,
}

/// Where `break` and `continue` go for one label, as indices into the function's `break_targets`.
#[derive(Clone, Copy, Default)]
struct Label {
    break_target: usize,
    continue_target: usize,
}

#[derive(Clone)]
enum Local {
    /// Declared, with or without a type, and not yet assigned.
    Pending(Option<Ty>),
    Bound(RustValue),
}

/// What shapes the IR besides the source.
#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// Absent for the CPU.
    pub target: Option<super::Target>,
    pub outlining: Outlining,
    /// Whether the kernel will run under the checker.
    pub is_checked: bool,
    pub is_for_derivative: bool,
}

/// Which functions are compiled once and called, if they can be. Recursion to a run-time depth always is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outlining {
    Never,
    /// Those that are marked `#[inline(never)]`, or are large and called often.
    WhereItPays,
    /// In a test mode, nearly all.
    Eagerly,
}

pub(crate) fn lower(source: &Source, options: Options) -> Result<Lowered> {
    let mut feedback = Feedback::default();
    let mut dependencies = Dependencies::default();
    loop {
        let mut lowering = start(source, options, feedback.clone(), dependencies)?;
        match lowering.kernel(source) {
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Restart) => {}
            Ok(_) | Err(Stop::Diverged) => {
                lowering.finish_function();
                lowering.review_calls();
            }
        }
        if lowering.feedback == feedback {
            return Ok(lowering.finish());
        }
        feedback = lowering.feedback;
        dependencies = lowering.dependencies;
    }
}

fn start(
    source: &Source,
    options: Options,
    feedback: Feedback,
    dependencies: Dependencies,
) -> Result<Lowering> {
    let tree = source.body.tree;
    let mut builder = Builder::new(source.name(), tree.position(tree.root));
    let mut types = Types::default();
    let mut builtin =
        |describe| types.resolve(describe).map_err(|cause| Error::new(ErrorKind::Internal, cause));
    let unit = builtin(<()>::__describe)?;
    let bool = builtin(bool::__describe)?;
    Ok(Lowering {
        name: source.name().to_owned(),
        fast_math: source.options().fast_math,
        contracts: source.options().contract || source.options().fast_math,
        options,
        demands: Demands { bounds: source.options().bounds, ..Demands::default() },
        sites: Vec::new(),
        callees: outline::Callees::default(),
        inlining: inlining::Statistics::default(),
        included: included::Programs::default(),
        per_function: FunctionState::new(&mut builder, FunctionId::KERNEL, outline::Purpose::Kernel),
        builder,
        environment: None,
        is_contained: false,
        types,
        unit,
        bool,
        constants: FxHashMap::default(),
        frames: Vec::new(),
        current: 0,
        steps: 0,
        quotes: quote::Quotes::default(),
        symbols: symbols::SymbolTable::default(),
        simt: simt::SimtState::default(),
        derivative: derivative::DerivativeState::default(),
        feedback,
        stable_addresses: address::StableAddresses::default(),
        captures: Vec::new(),
        loans: loan::Loans::default(),
        variants: FxHashMap::default(),
        dependencies,
    })
}

impl Lowering {
    fn finish(mut self) -> Lowered {
        if !self.included.is_empty() {
            self.builder.globals_mut().has_included_code = true;
        }
        let globals = self.builder.function.globals.clone();
        let mut module =
            Module { demands: self.demands, sites: self.sites, ..Module::new(self.builder.function) };
        module.functions.extend(self.callees.functions);
        module.set_globals(globals);
        let needs_hindsight = self.stable_addresses.is_any_observed || self.loans.is_any_redirected;
        Lowered { module, needs_hindsight, dependencies: self.dependencies, floats: self.derivative.notes }
    }

    fn frame(&self) -> &Frame {
        &self.frames[self.current]
    }

    fn frame_mut(&mut self) -> &mut Frame {
        &mut self.frames[self.current]
    }

    fn is_in_library(&self) -> bool {
        self.frames.get(self.current).is_some_and(|frame| frame.body.tree.is_library())
    }

    fn fact(&self, id: FactId) -> Fact {
        self.frame().body.facts[id as usize]
    }

    /// The type that a fact of `body` gives.
    fn type_in(&mut self, body: Body, id: FactId) -> Flow<Ty> {
        let (Fact::Type(describe) | Fact::Constant(describe, _)) = body.facts[id as usize] else {
            return self.bug("a fact is no type");
        };
        self.types.resolve(describe).or_else(|cause| self.refuse(cause))
    }

    fn ty(&mut self, id: FactId) -> Flow<Ty> {
        self.type_in(self.frame().body, id)
    }

    /// Makes the instructions and errors that follow belong to `node`.
    fn set_position(&mut self, node: NodeId) {
        let frame = self.frame();
        let tree = frame.body.tree;
        self.builder.position = frame.caller.unwrap_or_else(|| tree.position(node));
    }

    /// The user's code does something that no kernel can.
    fn refuse<T>(&self, cause: impl std::fmt::Display) -> Flow<T> {
        let message = format!("{}: cannot compile `{}`: {cause}", self.builder.position, self.name);
        Err(Stop::Failed(Error::new(ErrorKind::Compile, message)))
    }

    /// rustc accepted something that the lowering does not expect.
    fn bug<T>(&self, cause: impl std::fmt::Display) -> Flow<T> {
        let message = format!(
            "{}: a bug in Terrane stops `{}` from compiling: {cause}",
            self.builder.position, self.name
        );
        Err(Stop::Failed(Error::new(ErrorKind::Internal, message)))
    }
}
