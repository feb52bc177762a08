//! The state that belongs to the one function of the IR that is being written.
//!
//! A callee is written in the middle of its caller, at its first call. Values and blocks mean nothing outside their
//! function, so all that refers to them is set aside meanwhile.

use super::Lowering;
use super::address::AddressUses;
use super::contraction::Product;
use super::flow::Edge;
use super::included::IncludedCall;
use super::loan::LoanId;
use super::outline::Purpose;
use super::promoted::Literals;
use super::value::RustValue;
use crate::compiler::ir::{Block, Builder, Function, FunctionId, Op, Unroll, Value};
use crate::tree::QuoteId;
use rustc_hash::FxHashMap;
use std::mem::{replace, take};

pub(super) struct FunctionState {
    pub id: FunctionId,
    pub purpose: Purpose,
    /// Instructions that go first, so that their values are visible throughout the function.
    pub prologue: Block,
    /// For each enclosing construct that can be left early, the edges that leave it so far.
    pub break_targets: Vec<Vec<Edge>>,
    /// What `#[unroll]` on a `for` asks of the loop that its iterator will run.
    pub unroll: Unroll,
    /// Present in a called function that takes closures.
    pub environment_address: Option<Value>,
    /// Present in a called function.
    pub literals: Option<Literals>,
    /// The constants that quotes have spliced, by their identities. A table may be spliced many times.
    pub spliced_constants: FxHashMap<QuoteId, RustValue>,
    pub addresses: AddressUses,
    /// The loans of each variable, by its address.
    pub loans: FxHashMap<Value, Vec<LoanId>>,
    pub included_calls: Vec<IncludedCall>,
    /// The values that an addition would be fused with.
    pub products: FxHashMap<Value, Product>,
}

impl FunctionState {
    pub fn new(builder: &mut Builder, id: FunctionId, purpose: Purpose) -> Self {
        Self {
            id,
            purpose,
            prologue: builder.new_block(),
            break_targets: Vec::new(),
            unroll: Unroll::Auto,
            environment_address: None,
            literals: None,
            spliced_constants: FxHashMap::default(),
            addresses: AddressUses::default(),
            loans: FxHashMap::default(),
            included_calls: Vec::new(),
            products: FxHashMap::default(),
        }
    }
}

/// A function that is set aside while its callee is written.
pub(super) struct SuspendedCaller {
    builder: Builder,
    state: FunctionState,
    /// The count of loops for the cost of inlining, to which those of a callee do not add.
    loops: usize,
}

impl Lowering {
    /// Goes on in an empty function. The module's globals move with the walk, so that they are never copied.
    pub(super) fn enter_callee(
        &mut self,
        id: FunctionId,
        mut function: Function,
        purpose: Purpose,
    ) -> SuspendedCaller {
        function.globals = take(&mut self.builder.function.globals);
        let mut builder = Builder::within(function, self.builder.position);
        let mut state = FunctionState::new(&mut builder, id, purpose);
        state.literals = Some(Literals::default());
        SuspendedCaller {
            builder: replace(&mut self.builder, builder),
            state: replace(&mut self.per_function, state),
            loops: self.inlining.loops,
        }
    }

    /// Goes on in the caller, and gives the callee.
    pub(super) fn resume_caller(&mut self, caller: SuspendedCaller) -> Function {
        let mut callee = replace(&mut self.builder, caller.builder).function;
        self.builder.function.globals = take(&mut callee.globals);
        self.per_function = caller.state;
        self.inlining.loops = caller.loops;
        self.simt.operands.clear();
        callee
    }

    /// Puts the current function's prologue in place, and looks at what it does with addresses.
    pub(super) fn finish_function(&mut self) {
        let function = &mut self.builder.function;
        let prologue = take(&mut function[self.per_function.prologue]);
        let body = function.body;
        function[body].splice(..0, prologue);
        self.feedback.observes_addresses |=
            self.stable_addresses.record_function(function, &self.per_function.addresses);
        self.find_racing_calls();
    }

    /// The values that the current function is called with.
    pub(super) fn receive_arguments(&mut self) -> Vec<Value> {
        let types = self.builder.function.arguments.clone();
        self.in_prologue(|this| {
            (0..).zip(types).map(|(index, ty)| this.builder.value(Op::Argument(index), ty)).collect()
        })
    }

    /// Builds values that are visible throughout the function.
    pub(super) fn in_prologue<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let block = std::mem::replace(&mut self.builder.block, self.per_function.prologue);
        let built = build(self);
        self.builder.block = block;
        built
    }
}
