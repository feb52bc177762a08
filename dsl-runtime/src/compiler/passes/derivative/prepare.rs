//! Makes a lowered kernel one function for one size of block, with its short loops unrolled.
//!
//! Unrolling lets small arrays become variables, and spares those loops a stack.

use rustc_hash::FxHashMap;

use super::code::AXES;
use crate::compiler::abi::site::Site;
use crate::compiler::analysis::TripCount;
use crate::compiler::input::Derivative;
use crate::compiler::ir::{Block, Builder, Function, Module, Op, SiteId, Slot, Type, Unroll, Value, Var};
use crate::compiler::passes::calls::{recursion, summarise};
use crate::compiler::passes::cleanup::{dead, promote, simplify};
use crate::compiler::passes::gpu::unroll;
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::compiler::passes::{MOST_ROUNDS, limits};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::Primitive;

/// With its calls inlined, no kernel that is differentiated has more.
const MOST_INSTRUCTIONS: usize = 200_000;

/// A loop is unrolled if it has at most this many rounds, or is marked `#[unroll]`, and if it comes to at most this
/// many instructions.
const MOST_UNROLLED_ROUNDS: usize = 16;
const MOST_UNROLLED_INSTRUCTIONS: usize = 4000;
/// No kernel grows past this by unrolling.
const UNROLLING_BUDGET: usize = 20_000;

pub(super) fn prepare(module: &mut Module, derivative: &Derivative) -> Result<()> {
    limits::check_lowered(module)?;
    module.functions.iter_mut().for_each(clean_up);
    summarise::summarise_calls(module);
    recursion::remove_recursion(module)?;
    let kernel = module.kernel();
    let empty = Function::new(&kernel.name, kernel.role, kernel.globals.clone());
    let mut builder = Builder::within(empty, kernel.first_position());
    inline(module, kernel, derivative, &[], &mut builder);
    let mut kernel = builder.function;
    if kernel.instructions.len() > MOST_INSTRUCTIONS {
        let message = format!("`{}` has more than {MOST_INSTRUCTIONS} instructions", module.name);
        return Err(Error::new(ErrorKind::Compile, message));
    }
    clean_up(&mut kernel);
    while unroll_innermost(&mut kernel) {
        clean_up(&mut kernel);
    }
    module.functions = vec![kernel];
    Ok(())
}

pub(super) fn clean_up(function: &mut Function) {
    promote::promote(function, false);
    for _ in 0..MOST_ROUNDS {
        let size = function.size(function.body);
        *function = simplify::simplify(function, None, false);
        dead::remove_dead(function, false);
        if !promote::promote(function, false) && function.size(function.body) >= size {
            break;
        }
    }
}

fn unroll_innermost(function: &mut Function) -> bool {
    let mut size = function.size(function.body);
    unroll::unroll_chosen(function, |function: &Function, body: Block, unroll: Unroll, count: &TripCount| {
        let unrolled = (count.rounds + 1) * function.size(body);
        let is_chosen = (count.rounds <= MOST_UNROLLED_ROUNDS || unroll == Unroll::Full)
            && unrolled <= MOST_UNROLLED_INSTRUCTIONS
            && size + unrolled <= UNROLLING_BUDGET
            && !function.any_op(body, |op| matches!(op, Op::Loop(..)));
        size += if is_chosen { unrolled } else { 0 };
        is_chosen
    })
}

/// Appends a function's code to the builder, and gives its results.
fn inline(
    module: &Module,
    function: &Function,
    derivative: &Derivative,
    arguments: &[Value],
    builder: &mut Builder,
) -> Vec<Value> {
    let mut new = std::mem::replace(builder, Builder::new("", builder.position));
    let first_var = new.function.vars.len() as u32;
    let first_slot = new.function.slots.len() as u32;
    new.function.vars.extend(&function.vars);
    new.function.slots.extend(&function.slots);
    let rewriter = Rewriter::into(function, new);
    let mut pass = Inliner {
        module,
        rewriter,
        derivative,
        arguments,
        first_var,
        first_slot,
        outputs: FxHashMap::default(),
        results: None,
    };
    crate::stack::with_room(|| pass.inline(function.body));
    *builder = pass.rewriter.new;
    // A function that never returns has no results.
    pass.results.unwrap_or_else(|| function.results.iter().map(|&ty| builder.constant(0, ty)).collect())
}

struct Inliner<'a> {
    module: &'a Module,
    rewriter: Rewriter<'a>,
    derivative: &'a Derivative,
    arguments: &'a [Value],
    first_var: u32,
    first_slot: u32,
    /// The results of each call.
    outputs: FxHashMap<Value, Vec<Value>>,
    results: Option<Vec<Value>>,
}

impl Inliner<'_> {
    /// The value of an index or a size, if all launches of the derivative agree on it.
    fn fixed_coordinate(&self, primitive: Primitive) -> Option<u32> {
        let Derivative { block, has_more_blocks: [along_y, along_z], .. } = *self.derivative;
        let place = |axis| AXES.iter().position(|&it| it == axis).unwrap_or(0);
        let is_single = |axis| ![true, along_y, along_z][place(axis)];
        match primitive {
            Primitive::BlockDim(axis) => Some(block[place(axis)]),
            Primitive::ThreadIdx(axis) if block[place(axis)] == 1 => Some(0),
            Primitive::GridDim(axis) if is_single(axis) => Some(1),
            Primitive::BlockIdx(axis) if is_single(axis) => Some(0),
            _ => None,
        }
    }
}

impl<'a> Pass<'a> for Inliner<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        if self.rewriter.new.function.instructions.len() > MOST_INSTRUCTIONS
            && let Op::Call { callee, .. } = self.rewriter.old[value].op
        {
            // The kernel is refused, so any results will do.
            let results = self.module[callee].results.iter().map(|&ty| self.rewriter.new.constant(0, ty));
            self.outputs.insert(value, results.collect());
            return;
        }
        if let Op::Output(whole, index) = self.rewriter.old[value].op
            && let Some(outputs) = self.outputs.get(&whole)
        {
            return self.rewriter.define(value, outputs[index as usize]);
        }
        match self.rewriter.mapped(value) {
            Op::Argument(index) => self.rewriter.define(value, self.arguments[index as usize]),
            Op::Return(results) => self.results = Some(results),
            Op::Call { callee, arguments, .. } => {
                let callee = &self.module[callee];
                let outputs =
                    inline(self.module, callee, self.derivative, &arguments, &mut self.rewriter.new);
                self.outputs.insert(value, outputs);
            }
            Op::Get(Var(var)) => self.keep_as(value, Op::Get(Var(self.first_var + var))),
            Op::Set(Var(var), content) => self.keep_as(value, Op::Set(Var(self.first_var + var), content)),
            Op::SlotAddress(Slot(slot)) => self.keep_as(value, Op::SlotAddress(Slot(self.first_slot + slot))),
            // The backward pass reads a slot after its life has ended.
            Op::LifetimeStart(_) => {}
            Op::Primitive(primitive, _) if let Some(number) = self.fixed_coordinate(primitive) => {
                self.keep_as(value, Op::Const(number.into()));
            }
            op => self.keep_as(value, op),
        }
    }
}

/// A derivative runs the kernel's code again. It prints nothing, and each panic is a plain check, which is no branch.
pub(super) fn strip_reports(old: &Function, sites: &mut Vec<Site>) -> Function {
    let mut pass = Stripper { rewriter: Rewriter::new(old), sites };
    pass.inline(old.body);
    pass.rewriter.new.finish()
}

struct Stripper<'a> {
    rewriter: Rewriter<'a>,
    sites: &'a mut Vec<Site>,
}

impl<'a> Pass<'a> for Stripper<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    /// Nothing after a certain fault runs, so it is left out, up to the `Exit` that ends its block.
    fn inline(&mut self, block: Block) {
        let old = self.rewriter.old;
        for &value in &old[block] {
            self.rewriter.new.position = old[value].position;
            self.instruction(value);
            match old[value].op {
                Op::BeginFault { .. } => return,
                Op::Check { holds, .. } if old.known(holds) == Some(0) => return,
                _ => {}
            }
        }
    }

    fn instruction(&mut self, value: Value) {
        match self.rewriter.old[value].op {
            Op::Printf { .. } => {}
            Op::BeginPrint { .. } => self.rewriter.emit(value, Op::Const(0)),
            Op::BeginFault { .. } => {
                let new = &mut self.rewriter.new;
                let site =
                    SiteId::add(self.sites, Site::fixed(new.position, "the recorded launch panicked here"));
                let holds = new.constant(0, Type::Bool);
                new.effect(Op::Check { holds, site, values: Vec::new() });
            }
            _ => self.keep(value),
        }
    }
}
