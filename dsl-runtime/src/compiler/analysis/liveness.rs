//! Live ranges of values, variables and memory, as a linear-scan register allocator has them.
//!
//! Instructions are numbered in the order of the text. A range runs from a first access to a last, and takes in
//! the whole of each loop round which the contents may be carried. They are not carried round a loop that contains
//! their *definition*: an instruction that dominates every access, and before which nothing is worth keeping.

use super::Addresses;
use crate::compiler::ir::{Block, Function, Op, Root, Value, Var};
use rustc_hash::FxHashMap;

/// A point in the order of the text. An instruction with blocks has one before them and one after.
pub(crate) type Point = u32;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LiveRange {
    pub start: Point,
    pub end: Point,
}

impl LiveRange {
    pub fn union(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn contains(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// Whether one of some points, which are in rising order, lies between the two ends.
    pub fn crosses(self, points: &[Point]) -> bool {
        let next = points.partition_point(|&point| point <= self.start);
        points.get(next).is_some_and(|&point| point < self.end)
    }
}

pub(crate) struct Liveness {
    spans: Vec<LiveRange>,
    values: Vec<LiveRange>,
    vars: Vec<Option<Accesses>>,
    memory: FxHashMap<Root, LiveRange>,
}

/// What has been seen of a variable or an allocation.
#[derive(Clone, Copy)]
struct Accesses {
    /// The range, if any loop may carry the contents.
    carried: LiveRange,
    /// The first access, if it is a definition and dominates all the others.
    definition: Option<Definition>,
}

#[derive(Clone, Copy)]
struct Definition {
    instruction: Value,
    block: Block,
    /// The range, given that no loop around the definition carries the contents.
    range: LiveRange,
}

impl Accesses {
    fn range(self) -> LiveRange {
        self.definition.map_or(self.carried, |definition| definition.range)
    }
}

impl Liveness {
    pub fn of(function: &Function, addresses: &Addresses) -> Self {
        let mut spans = vec![LiveRange { start: 0, end: 0 }; function.instructions.len()];
        let mut end = 0;
        number_instructions(function, function.body, &mut spans, &mut end);
        let mut builder = RangeBuilder {
            function,
            addresses,
            spans: &spans,
            loops: Vec::new(),
            is_open: vec![false; function.blocks.len()],
            values: spans.clone(),
            vars: vec![None; function.vars.len()],
            memory: FxHashMap::default(),
        };
        builder.block(function.body);
        let RangeBuilder { values, vars, memory: memory_accesses, .. } = builder;
        let mut memory = FxHashMap::default();
        for (root, accesses) in memory_accesses {
            let range = if addresses.escapes(root) {
                LiveRange { start: accesses.carried.start, end }
            } else {
                accesses.range()
            };
            memory.insert(root, range);
        }
        Self { spans, values, vars, memory }
    }

    /// The points of an instruction and of all that is nested in it.
    pub fn span(&self, value: Value) -> LiveRange {
        self.spans[value.index()]
    }

    pub fn value(&self, value: Value) -> LiveRange {
        self.values[value.index()]
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.value(value) != self.span(value)
    }

    /// `None` if nothing accesses it.
    pub fn var(&self, var: Var) -> Option<LiveRange> {
        self.vars[var.index()].map(Accesses::range)
    }

    /// The `Set` that comes first and dominates every other access, if there is one.
    pub fn initialiser(&self, var: Var) -> Option<Value> {
        self.vars[var.index()]?.definition.map(|definition| definition.instruction)
    }

    /// `None` if nothing takes the allocation's address. One whose address escapes lives to the function's end.
    pub fn memory(&self, root: Root) -> Option<LiveRange> {
        self.memory.get(&root).copied()
    }
}

/// Gives each instruction of a block its span of points, counting from `next`.
fn number_instructions(function: &Function, block: Block, spans: &mut [LiveRange], next: &mut Point) {
    for &value in &function[block] {
        let start = *next;
        *next += 1;
        function[value].op.each_block(|inner| {
            number_instructions(function, inner, spans, next);
            *next += 1;
        });
        spans[value.index()] = LiveRange { start, end: *next - 1 };
    }
}

struct RangeBuilder<'a> {
    function: &'a Function,
    addresses: &'a Addresses<'a>,
    spans: &'a [LiveRange],
    /// The spans of the enclosing loops, outermost first.
    loops: Vec<LiveRange>,
    /// For each block, whether it encloses this point.
    is_open: Vec<bool>,
    values: Vec<LiveRange>,
    vars: Vec<Option<Accesses>>,
    memory: FxHashMap<Root, Accesses>,
}

impl RangeBuilder<'_> {
    fn block(&mut self, block: Block) {
        self.is_open[block.index()] = true;
        for &value in &self.function[block] {
            let op = &self.function[value].op;
            self.instruction(value, block);
            let depth = self.loops.len();
            if matches!(op, Op::Loop(..)) {
                self.loops.push(self.spans[value.index()]);
            }
            op.each_block(|inner| self.block(inner));
            self.loops.truncate(depth);
        }
        self.is_open[block.index()] = false;
    }

    fn instruction(&mut self, value: Value, block: Block) {
        let op = &self.function[value].op;
        if let Op::Get(var) | Op::Set(var, _) = *op {
            self.vars[var.index()] = Some(self.access(self.vars[var.index()], value, block));
        }
        let accesses_memory = op.accesses_memory() || matches!(op, Op::LifetimeStart(_));
        op.each_operand(|operand| {
            self.values[operand.index()] = self.extended(self.values[operand.index()], value);
            for &root in self.addresses.roots(operand) {
                // Any use of an address that escapes may be the one that lets it out.
                if accesses_memory || self.addresses.escapes(root) {
                    let accesses = self.access(self.memory.get(&root).copied(), value, block);
                    self.memory.insert(root, accesses);
                }
            }
        });
    }

    /// A range that starts at a definition, with one more use.
    fn extended(&self, range: LiveRange, user: Value) -> LiveRange {
        let outermost = self.loops.partition_point(|span| span.start < range.start);
        let end = self.loops.get(outermost).map_or(self.spans[user.index()].start, |span| span.end);
        LiveRange { end: end.max(range.end), ..range }
    }

    /// What is known after one more access, by the instruction `value` in `block`.
    fn access(&self, before: Option<Accesses>, value: Value, block: Block) -> Accesses {
        let here = self.spans[value.index()];
        let carried = self.loops.first().copied().unwrap_or(here);
        let Some(before) = before else {
            let defines = matches!(self.function[value].op, Op::Set(..) | Op::LifetimeStart(_));
            let definition = defines.then_some(Definition { instruction: value, block, range: here });
            return Accesses { carried, definition };
        };
        let definition = match before.definition {
            Some(definition) if self.is_open[definition.block.index()] => {
                Some(Definition { range: self.extended(definition.range, value), ..definition })
            }
            _ => None,
        };
        Accesses { carried: before.carried.union(carried), definition }
    }
}
