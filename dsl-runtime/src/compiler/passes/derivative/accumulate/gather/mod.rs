//! Turns a backward kernel that scatters into one that gathers.
//!
//! If thread `i` reads `x[i - 1]` and `x[i + 1]`, its reverse adds to both adjoints. Here thread `p` owns element `p`
//! instead. It runs a copy of the code for each distance, as the thread that reads `p` from there, and keeps just the
//! addition to `p`. Then it stores the sum. So there is no atomic, and no need to zero the adjoint first.
//!
//! ```text
//! sum = 0
//! as thread p + 1: .. sum += the adjoint of x[i - 1] ..
//! as thread p - 1: .. sum += the adjoint of x[i + 1] ..
//! adjoint[p] = sum
//! ```
//!
//! That is sound if a thread's code can run any number of times, as it does if it meets no other thread and writes only
//! adjoints. Any other addition stays in the copy at distance zero, which each recorded thread gets exactly once.
//!
//! With more axes, `x + width * y` may be the same for several threads, as nothing says that `x < width`. The usual path
//! is for an element with just one such thread at each distance. The other loops over them.

mod layout;

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::polynomial::{Polynomial, polynomials};
use super::{Update, adjoint_accesses, computable_from};
use crate::compiler::input::Derivative;
use crate::compiler::ir::{Binary, Builder, Compare, Function, Op, Root, Space, Type, Unroll, Value, Var};
use crate::compiler::passes::derivative::code::{AXES, Emit, emits_through};
use crate::compiler::passes::derivative::interface::{Extra, Parameters, element_of};
use crate::compiler::passes::derivative::prune::MemoryUses;
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::Primitive;
use layout::{Gathered, Layout, Shift, is_zero, try_gather};

/// The most instructions that the copies of one path may have together.
const MOST_INSTRUCTIONS: usize = 10_000;

pub(super) fn gather(
    old: &Function,
    derivative: &Derivative,
    parameters: &mut Parameters,
) -> Option<Function> {
    let is_adjoint = |root| parameters.derivatives().any(|(_, param)| root == Root::Param(param));
    let writes_more = MemoryUses::of(old)
        .written
        .iter()
        .any(|&root| old.space_of(root) != Space::Private && !is_adjoint(root));
    if writes_more || old.any_op(old.body, Op::is_convergent) {
        return None;
    }
    // The size of the grid is left out, as it is another here.
    let uniform = computable_from(old, |_, _| false);
    let uses_grid = dependents_of_grid(old);
    let polynomials = polynomials(old, &(&uniform - &uses_grid));
    let mut layout = None;
    let mut slices = Vec::new();
    let mut other_additions = FxHashSet::default();
    for (slice, accesses) in adjoint_accesses(old, parameters) {
        let element_bytes = element_of(old, parameters.slices[slice]).1;
        if accesses.iter().all(|access| access.update == Update::Peek) {
            continue;
        }
        match try_gather(old, derivative, &polynomials, (slice, element_bytes), &accesses, &mut layout) {
            Some(gathered) => slices.push(gathered),
            None if accesses.iter().all(|access| matches!(access.update, Update::Add(_))) => {
                other_additions.extend(accesses.iter().map(|access| access.instruction));
            }
            None => return None,
        }
    }
    let layout = layout?;
    let is_kept = |gathered: &&Gathered| derivative.slices[gathered.slice].is_varied;
    let kept_accesses = slices.iter().filter(is_kept).flat_map(|gathered| gathered.accesses.values());
    let mut shifts: BTreeSet<Shift> = kept_accesses.map(|(shift, ..)| shift.clone()).collect();
    let has_stencil = !shifts.iter().all(is_zero);
    let needs_copy = |gathered: &Gathered| has_stencil && gathered.is_read && !gathered.covers_elements();
    if shifts.is_empty() || slices.iter().filter(is_kept).any(needs_copy) {
        return None;
    }
    shifts
        .extend((!other_additions.is_empty()).then(|| vec![Polynomial::default(); layout.coordinates.len()]));
    let has_loop = old.any_op(old.body, |op| matches!(op, Op::Loop(..)));
    if shifts.len() > 1 && has_loop || shifts.len() * old.size(old.body) > MOST_INSTRUCTIONS {
        return None;
    }
    parameters.interface.gather = Some(layout.lengths.iter().map(|&(length, _)| length).collect());
    parameters.interface.gathered = slices.iter().filter(is_kept).map(|gathered| gathered.slice).collect();
    let mut pass = Gatherer {
        rewriter: Rewriter::plain(old),
        derivative,
        parameters,
        polynomials: &polynomials,
        layout: &layout,
        slices: &slices,
        other_additions,
        lengths: Vec::new(),
        extents: Vec::new(),
        own: Elements::default(),
        copy: ThreadCopy::default(),
    };
    pass.write(&shifts, has_stencil);
    Some(pass.rewriter.new.finish())
}

fn dependents_of_grid(function: &Function) -> FxHashSet<Value> {
    let mut found = FxHashSet::default();
    function.walk(function.body, &mut |value, op| {
        if matches!(op, Op::Primitive(Primitive::GridDim(_), _))
            || op.any_operand(|operand| found.contains(&operand))
        {
            found.insert(value);
        }
    });
    found
}

/// For each slice and field, what has happened to one element's adjoint: whether it has been taken, and what has been
/// added since.
type Elements = FxHashMap<(usize, u64), (Var, Var)>;

/// The copy of the code that is being written.
#[derive(Default)]
struct ThreadCopy {
    shift: Shift,
    /// Those of the thread that it stands for.
    coordinates: Vec<Value>,
    /// That thread's own elements.
    elements: Elements,
}

struct Gatherer<'a> {
    rewriter: Rewriter<'a>,
    derivative: &'a Derivative,
    parameters: &'a mut Parameters,
    polynomials: &'a FxHashMap<Value, Polynomial>,
    layout: &'a Layout,
    slices: &'a [Gathered],
    other_additions: FxHashSet<Value>,
    lengths: Vec<Value>,
    /// How many threads the recorded grid has along each axis.
    extents: Vec<Value>,
    own: Elements,
    copy: ThreadCopy,
}

emits_through!(Gatherer<'_>, rewriter.new);

/// `x + width * (y + height * z)`.
fn linear(new: &mut Builder, coordinates: &[Value], lengths: &[Value]) -> Value {
    let inner = coordinates.iter().zip(lengths).rev();
    inner.fold(coordinates[lengths.len()], |outer, (&coordinate, &length)| {
        new.mul_add(outer, length, coordinate)
    })
}

fn all_below(new: &mut Builder, values: &[Value], limits: &[Value]) -> Value {
    let mut all = new.truth(true);
    for (&value, &limit) in values.iter().zip(limits) {
        let is_below = new.compare(Compare::ULt, value, limit);
        all = new.binary(Binary::And, all, is_below);
    }
    all
}

impl Gatherer<'_> {
    fn write(&mut self, shifts: &BTreeSet<Shift>, has_stencil: bool) {
        let old = self.rewriter.old;
        let new = &mut self.rewriter.new;
        new.position = old.first_position();
        let known = &mut FxHashMap::default();
        self.lengths =
            self.layout.lengths.iter().map(|(_, length)| length.evaluate(old, new, known)).collect();
        let mut element = Vec::new();
        for (axis, along) in AXES.into_iter().enumerate().take(self.layout.coordinates.len()) {
            let threads = new.index(self.derivative.block[axis].into());
            let [block, thread] = [Primitive::BlockIdx, Primitive::ThreadIdx]
                .map(|it| new.primitive(it(along), &[], Type::I64));
            element.push(new.mul_add(block, threads, thread));
            let blocks = self.parameters.number(new, Extra::Blocks(axis));
            self.extents.push(new.binary(Binary::Mul, blocks, threads));
        }
        let mut readers = Vec::new();
        let mut is_usual = new.truth(true);
        for shift in shifts {
            let mut reader = Vec::new();
            for (&coordinate, distance) in element.iter().zip(shift) {
                let distance = distance.evaluate(old, new, known);
                reader.push(new.binary(Binary::Sub, coordinate, distance));
            }
            let is_within = all_below(new, &reader, &self.lengths);
            is_usual = new.binary(Binary::And, is_usual, is_within);
            for ((&coordinate, &length), &extent) in reader.iter().zip(&self.lengths).zip(&self.extents) {
                let next = new.binary(Binary::Add, coordinate, length);
                let is_alone = new.compare(Compare::ULe, extent, next);
                is_usual = new.binary(Binary::And, is_usual, is_alone);
            }
            readers.push((shift, reader));
        }
        let exists = all_below(new, &element, &self.lengths);
        self.when(exists, |this| {
            this.own = this.new_elements();
            let usual = |this: &mut Self| {
                for (shift, reader) in &readers {
                    this.start_copy(shift);
                    this.run_as(reader.clone());
                }
            };
            let unusual = |this: &mut Self| {
                for (shift, reader) in readers.iter().filter(|_| element.len() > 1) {
                    this.start_copy(shift);
                    let place = linear(&mut this.rewriter.new, reader, &this.lengths);
                    this.run_as_each(Vec::new(), place);
                }
            };
            this.branch(is_usual, usual, unusual);
            let place = linear(&mut this.rewriter.new, &element, &this.lengths);
            this.slices.iter().for_each(|gathered| this.store(gathered, place, has_stencil));
        });
    }

    fn new_elements(&mut self) -> Elements {
        let new = &mut self.rewriter.new;
        let fields =
            self.slices.iter().flat_map(|it| it.fields.iter().map(|(&field, &ty)| ((it.slice, field), ty)));
        let negative_zero = |new: &mut Builder, ty: Type| {
            let zero = new.float(-0.0, ty);
            new.var_with(zero)
        };
        fields.map(|(key, ty)| (key, (new.cleared_var(Type::Bool), negative_zero(new, ty)))).collect()
    }

    fn start_copy(&mut self, shift: &Shift) {
        let elements = if is_zero(shift) { self.own.clone() } else { self.new_elements() };
        self.copy = ThreadCopy { shift: shift.clone(), coordinates: Vec::new(), elements };
    }

    /// The code of the thread with these coordinates, if there was one.
    fn run_as(&mut self, coordinates: Vec<Value>) {
        let exists = all_below(&mut self.rewriter.new, &coordinates, &self.extents);
        self.copy.coordinates = coordinates;
        self.when(exists, |this| this.inline(this.rewriter.old.body));
    }

    /// The same for each thread that has the first coordinates, and whose others come to `rest`.
    fn run_as_each(&mut self, mut first: Vec<Value>, rest: Value) {
        let axis = first.len();
        let Some(&length) = self.lengths.get(axis) else {
            first.push(rest);
            return self.run_as(first);
        };
        let new = &mut self.rewriter.new;
        let [coordinate, outer] = [Binary::URem, Binary::UDiv].map(|op| {
            let start = new.binary(op, rest, length);
            new.var_with(start)
        });
        self.repeat(Unroll::By(1), |this, body| {
            let new = &mut this.rewriter.new;
            first.push(new.get(coordinate));
            let exists = new.compare(Compare::ULt, first[axis], this.extents[axis]);
            new.leave_unless(exists, body);
            let rest = new.get(outer);
            this.run_as_each(first, rest);
            // Past zero it wraps to a number that no thread has.
            let new = &mut this.rewriter.new;
            let one = new.index(1);
            new.update(coordinate, Binary::Add, length);
            new.update(outer, Binary::Sub, one);
        });
    }

    fn is_fresh(&self, gathered: &Gathered) -> bool {
        self.derivative.slices[gathered.slice].is_fresh && gathered.covers_elements()
    }

    /// What an element's adjoint is now, given the address of what it was.
    fn current(&mut self, gathered: &Gathered, (is_taken, added): (Var, Var), address: Value) -> Value {
        let is_fresh = self.is_fresh(gathered);
        let new = &mut self.rewriter.new;
        let sum = new.get(added);
        let sum = new.var_with(sum);
        let is_taken = new.get(is_taken);
        if !is_fresh {
            let keep = |new: &mut Builder| {
                let before = new.load(address, new.function.vars[sum.index()]);
                new.update(sum, Binary::FAdd, before);
            };
            new.branch(is_taken, |_| {}, keep);
        }
        new.get(sum)
    }

    fn store(&mut self, gathered: &Gathered, place: Value, has_stencil: bool) {
        if !self.derivative.slices[gathered.slice].is_varied {
            return;
        }
        let source = Extra::Derivative(gathered.slice);
        // Other threads still read what it was.
        let destination =
            if gathered.is_read && has_stencil { Extra::Destination(gathered.slice) } else { source };
        if destination != source || self.is_fresh(gathered) {
            self.parameters.overwritten.push(destination);
        }
        let new = &mut self.rewriter.new;
        let [[source, len], [destination, _]] =
            [source, destination].map(|extra| self.parameters.slice(new, extra));
        let exists = new.compare(Compare::ULt, place, len);
        self.when(exists, |this| {
            for (&field, &ty) in &gathered.fields {
                let [from, to] = [source, destination].map(|start| {
                    let element = this.rewriter.new.element(start, place, gathered.element_bytes);
                    this.rewriter.new.offset(element, field)
                });
                let adjoint = this.current(gathered, this.own[&(gathered.slice, field)], from);
                // This makes a zero positive.
                let zero = this.rewriter.new.constant(0, ty);
                let adjoint = this.rewriter.new.binary(Binary::FAdd, adjoint, zero);
                this.rewriter.new.store(to, adjoint);
            }
        });
    }

    fn access(&mut self, value: Value, gathered: &Gathered) {
        let (shift, field, update) = &gathered.accesses[&value];
        let key = (gathered.slice, *field);
        if let Update::Add(term) = *update {
            let term = self.rewriter.value(term);
            if gathered.is_read {
                self.rewriter.new.update(self.copy.elements[&key].1, Binary::FAdd, term);
            } else if *shift == self.copy.shift {
                self.rewriter.new.update(self.own[&key].1, Binary::FAdd, term);
            }
            return;
        }
        let mut address = None;
        self.rewriter.mapped(value).each_operand(|operand| address = address.or(Some(operand)));
        let (is_taken, added) = self.copy.elements[&key];
        let adjoint = self.current(gathered, (is_taken, added), address.unwrap_or(value));
        self.rewriter.define(value, adjoint);
        if *update == Update::Take {
            let new = &mut self.rewriter.new;
            let truth = new.truth(true);
            new.set(is_taken, truth);
            let zero = new.float(-0.0, new.type_of(adjoint));
            new.set(added, zero);
        }
    }
}

impl<'a> Pass<'a> for Gatherer<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let slices = self.slices;
        if let Some(gathered) = slices.iter().find(|gathered| gathered.accesses.contains_key(&value)) {
            return self.access(value, gathered);
        }
        let old = self.rewriter.old;
        let polynomial = self.polynomials.get(&value).filter(|_| old.type_of(value) == Type::I64);
        let whole = self.layout.coordinates.iter().position(|coordinate| Some(coordinate) == polynomial);
        let new = &mut self.rewriter.new;
        let mut part = |op: Binary, axis: usize| {
            new.binary_with(op, self.copy.coordinates[axis], self.derivative.block[axis].into())
        };
        let result = match old[value].op {
            _ if let Some(axis) = whole => self.copy.coordinates[axis],
            // The layout leaves out the last axes if the grid has one thread along them.
            Op::Primitive(Primitive::ThreadIdx(axis) | Primitive::BlockIdx(axis), _)
                if axis as usize >= self.layout.coordinates.len() =>
            {
                new.index(0)
            }
            Op::Primitive(Primitive::ThreadIdx(axis), _) => part(Binary::URem, axis as usize),
            Op::Primitive(Primitive::BlockIdx(axis), _) => part(Binary::UDiv, axis as usize),
            Op::Primitive(Primitive::GridDim(axis), _) => {
                self.parameters.number(new, Extra::Blocks(axis as usize))
            }
            _ if self.other_additions.contains(&value) && !is_zero(&self.copy.shift) => return,
            _ => return self.keep(value),
        };
        self.rewriter.define(value, result);
    }
}
