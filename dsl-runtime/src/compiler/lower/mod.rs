//! Walks trees and facts, and builds the IR.
//!
//! A call is inlined unless `outline` says otherwise. Types flow only forwards: a value carries its layout, facts give the types that
//! rustc had to infer, and the lowering applies auto-deref, coercions and binding modes itself.

mod address;
mod arithmetic;
mod call;
mod cells;
mod closure;
mod constant;
mod control;
mod dependencies;
mod environment;
mod expr;
mod flow;
mod inlining;
mod intrinsic;
mod loan;
mod outline;
mod outside;
mod params;
mod pattern;
mod place;
mod promoted;
mod ptx;
mod quote;
mod report;
mod simt;
mod swap;
mod value;

use std::any::TypeId;

use rustc_hash::FxHashMap;

use super::Source;
use super::abi::site::Site;
use super::ir::{Block, Builder, Constant, ConstantData, Demands, FunctionId, Module, Unroll, Value};
use super::layout::{Staged, Ty, Types};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::{Body, DeviceType, Fact, FactId, NodeId, Position};
pub(crate) use dependencies::Dependencies;
use value::Val;

/// Why an expression gave no value.
enum Stop {
    /// Control does not get past it, and the current block has ended.
    Diverged,
    /// The walk has found recursion that no constant ends, and must start again.
    Restart,
    Failed(Error),
}

type Flow<T> = std::result::Result<T, Stop>;

struct Lowering {
    /// The kernel's.
    name: String,
    fast_math: bool,
    options: Options,
    demands: Demands,
    sites: Vec<Site>,
    callees: outline::Callees,
    inlining: inlining::Statistics,
    /// The function being written.
    b: Builder,
    function_id: FunctionId,
    purpose: outline::Purpose,
    /// Present while a function that takes closures is written, as is its address there.
    environment: Option<environment::Environment>,
    environment_address: Option<Value>,
    /// Whether a fault here would be contained.
    is_contained: bool,
    /// Present in a called function that may hand out a reference.
    literals: Option<promoted::Literals>,
    /// Instructions that go first, so that their values are visible everywhere.
    prologue: Block,
    types: Types,
    unit: Ty,
    bool: Ty,
    constants: FxHashMap<ConstantData, Constant>,
    /// The calls being inlined, outermost first.
    frames: Vec<Frame>,
    /// The frame whose tree is being walked. It is not the last while a `for` loop's body is.
    current: usize,
    /// For each enclosing construct that can be left early, the blocks that leave it so far.
    targets: Vec<Vec<flow::End>>,
    /// What `#[unroll]` on a `for` asks of the loop that its iterator will run.
    unroll: Unroll,
    /// How many nodes have been walked.
    steps: usize,
    staging: quote::Staging,
    simt: simt::State,
    hindsight: Hindsight,
    homes: address::Homes,
    /// For each closure that has been made, how it holds each capture.
    captures: Vec<Vec<closure::Capture>>,
    loans: loan::Loans,
    /// The declared name of each variant that a fact has been asked for.
    variants: FxHashMap<(TypeId, FactId), &'static str>,
    dependencies: Dependencies,
}

/// What the walk learns too late, and acts on when it walks the kernel again. Most kernels give it nothing.
#[derive(Clone, Default, PartialEq)]
struct Hindsight {
    /// Whether the kernel can tell the addresses of its variables.
    sees_addresses: bool,
    /// The captures that cannot be plain references to their variables.
    captures: FxHashMap<loan::CaptureSite, loan::Remedy>,
    calls: inlining::Decisions,
}

pub(crate) struct Lowered {
    pub module: Module,
    /// Whether its result depends on a home or on a redirected loan. Code with a version-1 fingerprint has neither.
    pub needs_hindsight: bool,
    /// Those of every walk.
    pub dependencies: Dependencies,
}

/// One call of a function or closure.
struct Frame {
    body: Body,
    /// Whether it runs `body` itself, and not a closure or a quote.
    is_function: bool,
    locals: Vec<Local>,
    /// For each label, the targets of `break` and of `continue`.
    labels: Vec<(usize, usize)>,
    /// The target of `return`.
    exit: usize,
    result: Option<Ty>,
    overflow_checks: bool,
    /// Where its faults are reported, if not at their own positions.
    caller: Option<Position>,
    /// Present in a quote, and in the closures within one.
    staged: Option<Staged>,
    /// How many of the frames up to this one are not in quotes, which cannot recur.
    calls: usize,
    /// Whether it is a quote that shares its `exit` and `result` with the frame that splices it.
    is_spliced: bool,
}

#[derive(Clone)]
enum Local {
    /// Declared, with or without a type, and not yet assigned.
    Pending(Option<Ty>),
    Bound(Val),
}

/// What shapes the IR besides the source.
#[derive(Clone, Copy)]
pub(crate) struct Options {
    /// Absent for the CPU.
    pub target: Option<super::Target>,
    pub outlining: Outlining,
    /// Whether the kernel will run under the checker.
    pub is_checked: bool,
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
    let mut hindsight = Hindsight::default();
    let mut dependencies = Dependencies::default();
    loop {
        let mut lowering = start(source, options, hindsight.clone(), dependencies)?;
        match lowering.kernel(source) {
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::Restart) => {}
            Ok(_) | Err(Stop::Diverged) => {
                lowering.finish_function();
                lowering.review_calls();
            }
        }
        if lowering.hindsight == hindsight {
            return Ok(lowering.finish());
        }
        hindsight = lowering.hindsight;
        dependencies = lowering.dependencies;
    }
}

fn start(
    source: &Source,
    options: Options,
    hindsight: Hindsight,
    dependencies: Dependencies,
) -> Result<Lowering> {
    let tree = source.body.tree;
    let mut b = Builder::new(source.name(), tree.position(tree.root));
    let mut types = Types::default();
    let mut builtin =
        |describe| types.resolve(describe).map_err(|cause| Error::new(ErrorKind::Internal, cause));
    let (unit, bool) = (builtin(<()>::__describe)?, builtin(bool::__describe)?);
    Ok(Lowering {
        name: source.name().to_owned(),
        fast_math: source.options().fast_math,
        options,
        demands: Demands { bounds: source.options().bounds, ..Demands::default() },
        sites: Vec::new(),
        callees: outline::Callees::default(),
        inlining: inlining::Statistics::default(),
        function_id: FunctionId::KERNEL,
        purpose: outline::Purpose::Kernel,
        environment: None,
        environment_address: None,
        is_contained: false,
        literals: None,
        prologue: b.new_block(),
        b,
        types,
        unit,
        bool,
        constants: FxHashMap::default(),
        frames: Vec::new(),
        current: 0,
        targets: Vec::new(),
        unroll: Unroll::Auto,
        steps: 0,
        staging: quote::Staging::default(),
        simt: simt::State { target: options.target, ..Default::default() },
        hindsight,
        homes: address::Homes::default(),
        captures: Vec::new(),
        loans: loan::Loans::default(),
        variants: FxHashMap::default(),
        dependencies,
    })
}

impl Lowering {
    /// Puts the current function's prologue in place, and looks at what it does with addresses.
    fn finish_function(&mut self) {
        let function = &mut self.b.function;
        let prologue = std::mem::take(&mut function[self.prologue]);
        let body = function.body;
        function[body].splice(..0, prologue);
        self.hindsight.sees_addresses |= self.homes.survey(function);
    }

    fn finish(self) -> Lowered {
        let globals = self.b.function.globals.clone();
        let mut module = Module { demands: self.demands, sites: self.sites, ..Module::new(self.b.function) };
        module.functions.extend(self.callees.functions);
        module.set_globals(globals);
        let needs_hindsight = self.homes.is_any_seen || self.loans.is_any_redirected;
        Lowered { module, needs_hindsight, dependencies: self.dependencies }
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
    fn at(&mut self, node: NodeId) {
        let (frame, fast_math) = (self.frame(), self.fast_math);
        let tree = frame.body.tree;
        // The library's maths depends on each rounding.
        (self.b.position, self.b.relaxed) =
            (frame.caller.unwrap_or_else(|| tree.position(node)), fast_math && !tree.is_library());
    }

    /// The user's code does something that no kernel can.
    fn refuse<T>(&self, cause: impl std::fmt::Display) -> Flow<T> {
        let message = format!("{}: cannot compile `{}`: {cause}", self.b.position, self.name);
        Err(Stop::Failed(Error::new(ErrorKind::Compile, message)))
    }

    /// rustc accepted something that the lowering does not expect.
    fn bug<T>(&self, cause: impl std::fmt::Display) -> Flow<T> {
        let message =
            format!("{}: a bug in Terrane stops `{}` from compiling: {cause}", self.b.position, self.name);
        Err(Stop::Failed(Error::new(ErrorKind::Internal, message)))
    }
}
