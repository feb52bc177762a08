//! The stack on which each thread keeps what its loops save.
//!
//! The sweep sets a variable for each saved value, and the replay reads it. Those that are still read after pruning
//! are the loop's *frame*. It is pushed at the end of each round, and popped as the round is taken back.
//!
//! The stacks lie in one slice of 4-byte words. Neighbouring threads have neighbouring words, so a warp's accesses
//! coalesce. The host sizes it by what a [measuring](measure) kernel has found.

use std::collections::BTreeMap;

use crate::compiler::abi::site::Site;
use crate::compiler::ir::{Binary, Block, Builder, Compare, Function, Op, SiteId, Type, Value, Var};
use crate::compiler::passes::derivative::code::{Emit, emits_through, threads_of};
use crate::compiler::passes::derivative::interface::{Extra, Parameters};
use crate::compiler::passes::derivative::variables::count_reads;
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::AtomicOp;

const WORD: Type = Type::I32;

/// What a round saves, in the old function's terms.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Saved {
    /// A variable, as the round starts.
    Carried(Var),
    Load(Value),
    /// A variable, after an inner loop that is not run again.
    Output(Block, Var),
}

/// By the old body of each loop.
#[derive(Default)]
pub(in super::super) struct Frames(BTreeMap<Block, Frame>);

#[derive(Default)]
struct Frame {
    vars: BTreeMap<Saved, Var>,
    /// The new body that saves.
    pushed_in: Option<Block>,
    /// The exit of the new loop that reverses, and its body.
    popped_after: Option<(Value, Block)>,
    replays_inner_loops: bool,
    words: u64,
}

fn words_of(ty: Type) -> u64 {
    ty.bytes().div_ceil(WORD.bytes())
}

impl Frames {
    pub(super) fn var(&mut self, new: &mut Builder, body: Block, saved: Saved, ty: Type) -> Var {
        *self.0.entry(body).or_default().vars.entry(saved).or_insert_with(|| new.new_var(ty))
    }

    pub(super) fn pushes_at_end_of(&mut self, body: Block, new_body: Block, replays_inner_loops: bool) {
        let frame = self.0.entry(body).or_default();
        frame.pushed_in = Some(new_body);
        frame.replays_inner_loops = replays_inner_loops;
    }

    pub(super) fn pops_here(&mut self, body: Block, new: &Builder) {
        self.0.entry(body).or_default().popped_after =
            new.function[new.block].last().map(|&exit| (exit, new.block));
    }

    /// Forgets what the pruned function does not read. Gives whether anything is left.
    pub fn keep_needed(&mut self, function: &Function) -> bool {
        let reads = count_reads(function, function.body);
        for frame in self.0.values_mut() {
            frame.vars.retain(|_, var| reads.contains_key(var));
            frame.words = frame.vars.values().map(|var| words_of(function.vars[var.index()])).sum();
        }
        self.0.values().any(|frame| frame.words > 0)
    }

    /// Writes the pushes and the pops.
    pub fn spill(
        &self,
        function: Function,
        block: [u32; 3],
        parameters: &mut Parameters,
        sites: &mut Vec<Site>,
    ) -> Function {
        let position = function.first_position();
        let mut new = Builder::within(function, position);
        let body = new.block;
        let mut stack = None;
        insert(&mut new, body, 0, |new| stack = Some(Stack::open(new, block, parameters)));
        let Some(stack) = stack else { return new.function };
        for frame in self.0.values().filter(|frame| frame.words > 0) {
            let (Some(pushed_in), Some((exit, popped_in))) = (frame.pushed_in, frame.popped_after) else {
                continue;
            };
            new.position = new.function[exit].position;
            let site = Site::fixed(
                new.position,
                "this loop ran out of room for the values that its derivative needs",
            );
            let site = SiteId::add(sites, site);
            let end = new.function[pushed_in].len();
            insert(&mut new, pushed_in, end, |new| stack.push(new, frame, site));
            let after_exit =
                new.function[popped_in].iter().position(|&value| value == exit).map_or(0, |place| place + 1);
            insert(&mut new, popped_in, after_exit, |new| stack.pop(new, frame));
        }
        new.function
    }
}

fn insert(new: &mut Builder, block: Block, place: usize, write: impl FnOnce(&mut Builder)) {
    let written = new.block(write);
    let instructions = std::mem::take(&mut new.function[written]);
    new.function[block].splice(place..place, instructions);
}

#[derive(Clone, Copy)]
struct Stack {
    words: Value,
    len: Value,
    /// From one of a thread's words to its next.
    stride: Value,
    /// The index of its first free word.
    top: Var,
}

impl Stack {
    fn open(new: &mut Builder, block: [u32; 3], parameters: &mut Parameters) -> Self {
        let [words, len] = parameters.slice(new, Extra::Stack);
        let first_block = parameters.number(new, Extra::FirstBlock);
        let first_thread = new.binary_with(Binary::Mul, first_block, threads_of(block).into());
        let thread = new.thread_in_grid(block);
        let thread = new.binary(Binary::Sub, thread, first_thread);
        Self { words, len, stride: parameters.number(new, Extra::WaveThreads), top: new.var_with(thread) }
    }

    fn push(self, new: &mut Builder, frame: &Frame, site: SiteId) {
        let top = new.get(self.top);
        let others = new.index(frame.words - 1);
        let last = new.mul_add(others, self.stride, top);
        let holds = new.compare(Compare::ULt, last, self.len);
        new.effect(Op::Check { holds, site, values: Vec::new() });
        for &var in frame.vars.values() {
            let value = new.get(var);
            for word in new.split_into_words(value, WORD) {
                let top = new.get(self.top);
                let address = new.element(self.words, top, WORD.bytes());
                new.store(address, word);
                new.update(self.top, Binary::Add, self.stride);
            }
        }
    }

    fn pop(self, new: &mut Builder, frame: &Frame) {
        let size = new.binary_with(Binary::Mul, self.stride, frame.words.into());
        new.update(self.top, Binary::Sub, size);
        let mut index = new.get(self.top);
        for &var in frame.vars.values() {
            let value = new.join_words(new.function.vars[var.index()], WORD, |new| {
                let address = new.element(self.words, index, WORD.bytes());
                index = new.binary(Binary::Add, index, self.stride);
                new.load(address, WORD)
            });
            new.set(var, value);
        }
    }
}

/// The kernel, which also finds how many words a thread of its backward kernel has on its stack at most.
///
/// The frames of a loop that each replay runs again count only until the end of the round around it.
pub(in super::super) fn measure(old: &Function, frames: &Frames, parameters: &mut Parameters) -> Function {
    let mut rewriter = Rewriter::plain(old);
    let [depth, _] = parameters.slice(&mut rewriter.new, Extra::Depth);
    let top = rewriter.new.cleared_var(Type::I64);
    let peak = rewriter.new.cleared_var(Type::I64);
    let mut pass = Measurer { rewriter, frames, top, peak };
    pass.inline(old.body);
    let mut new = pass.rewriter.new;
    let peak = new.get(peak);
    new.atomic(AtomicOp::UMax, depth, peak);
    new.finish()
}

struct Measurer<'a> {
    rewriter: Rewriter<'a>,
    frames: &'a Frames,
    top: Var,
    peak: Var,
}

emits_through!(Measurer<'_>, rewriter.new);

impl<'a> Pass<'a> for Measurer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        let saves = |body: &Block| self.frames.0.get(body).is_some_and(|frame| frame.words > 0);
        let Op::Loop(body, unroll) = old[value].op else { return self.keep(value) };
        if !saves(&body) && !old.any_op(body, |op| matches!(op, Op::Loop(inner, _) if saves(inner))) {
            return self.keep(value);
        }
        let frame = &self.frames.0[&body];
        self.repeat(unroll, |this, new_body| {
            this.rewriter.retarget(body, new_body);
            let at_start = this.rewriter.new.get(this.top);
            this.inline(body);
            let new = &mut this.rewriter.new;
            let words = new.index(frame.words);
            new.update(this.top, Binary::Add, words);
            let top = new.get(this.top);
            let peak = new.get(this.peak);
            let is_higher = new.compare(Compare::ULt, peak, top);
            let peak = new.select(is_higher, top, peak);
            new.set(this.peak, peak);
            if frame.replays_inner_loops {
                let top = new.binary(Binary::Add, at_start, words);
                new.set(this.top, top);
            }
        });
    }
}
