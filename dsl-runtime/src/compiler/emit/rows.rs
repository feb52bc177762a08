//! Kernels on the CPU whose threads share nothing, run as rows across several blocks.
//!
//! A row streams through memory whatever the blocks' shape. It is cut into chunks, and a test such as
//! `i < n` is made once for each: LLVM then unswitches a copy of the chunk's loop that needs no masks.

use super::Emitter;
use super::thread_loops::ThreadLoop;
use crate::compiler::abi::BlockContext;
use crate::compiler::analysis::{Affine, AffineForm, Counters, Dependence, Index, Stride, Term};
use crate::compiler::ir::{Binary, Compare, Op, Type, Value};
use crate::tree::{Axis, Primitive};
use std::mem::offset_of;

const CHUNKS: [u32; 3] = [32, 16, 8];
/// How far a condition is followed back.
const MOST_DEPTH: u32 = 8;

impl Emitter<'_> {
    /// Chooses how many threads a chunk has, if the kernel can run in rows.
    pub(super) fn plan_rows(&mut self) {
        let function = self.function;
        let shares =
            |op: &Op| matches!(op, Op::SharedAddress(_) | Op::Primitive(Primitive::DynamicShared(_), _));
        let is_one_loop =
            matches!(function[function.body][..], [only] if matches!(function[only].op, Op::EachThread(_)));
        let Some([width, ..]) = self.variant.block else { return };
        if !is_one_loop || self.module.any_op(shares) {
            return;
        }
        self.cpu.chunk = Some(CHUNKS.into_iter().find(|&chunk| width.is_multiple_of(chunk)).unwrap_or(width));
        self.cpu.affine = Some(Affine::of(function, &self.analyses.addresses, &Counters::default()));
    }

    /// The loops over one row, outermost first.
    pub(super) fn row_loops(&mut self, chunk: u32) -> [ThreadLoop; 3] {
        let count = self.context_field("%blocks.narrow", "i32", offset_of!(BlockContext, blocks));
        self.at_entry("%blocks", &format!("zext nneg i32 {count} to i64"));
        [
            ThreadLoop::new("block", 1, "%blocks"),
            ThreadLoop::new("chunk", chunk, "%ntid.x"),
            ThreadLoop::new("along", 1, &chunk.to_string()),
        ]
    }

    /// A condition that equals the given one, but on which LLVM can unswitch the chunk's loop. `usually` is its truth
    /// in most chunks.
    pub(super) fn unswitchable(&mut self, condition: Value, usually: bool) -> String {
        let name = self.name(condition).to_owned();
        let Some(chunk) = self.cpu.chunk else { return name };
        if self.is_chunk_invariant(condition) {
            return name;
        }
        match self.holds_in_whole_chunk(condition, usually, chunk, MOST_DEPTH) {
            Some(sure) if usually => assign!(self, "or i1 {sure}, {name}"),
            Some(sure) => {
                let unsure = assign!(self, "xor i1 {sure}, true");
                assign!(self, "and i1 {unsure}, {name}")
            }
            None => name,
        }
    }

    /// Whether the value is the same all along a chunk.
    fn is_chunk_invariant(&self, value: Value) -> bool {
        self.cpu.affine.as_ref().is_some_and(|affine| Dependence::LAUNCH.contains(affine.dependence(value)))
    }

    /// The form of a value that goes up by one from each thread of a chunk to the next.
    fn counting_form(&self, value: Value) -> Option<AffineForm> {
        let form = self.cpu.affine.as_ref()?.form(value);
        let is_along = |index| index == Index::Thread(Axis::X);
        let has_invariant_factors =
            form.terms.iter().flat_map(|term| &term.factors).all(|&factor| self.is_chunk_invariant(factor));
        (has_invariant_factors && form.stride(is_along) == Stride::Constant(1)).then_some(form)
    }

    /// Whether the innermost loop here is surely that of a chunk, and the value differs from each round to the next.
    pub(super) fn differs_between_lanes(&self, value: Value) -> bool {
        self.loops == 0
            && self.cpu.chunk.is_some_and(|chunk| chunk > 1)
            && self.counting_form(value).is_some()
    }

    /// A test that passes only if the condition has this truth for the whole chunk.
    fn holds_in_whole_chunk(
        &mut self,
        condition: Value,
        truth: bool,
        chunk: u32,
        depth: u32,
    ) -> Option<String> {
        if self.is_chunk_invariant(condition) {
            return Some(assign!(self, "icmp eq {}, {truth}", self.typed(condition)));
        }
        let depth = depth.checked_sub(1)?;
        match self.function[condition].op {
            Op::Binary(op @ (Binary::And | Binary::Or), a, b) if (op == Binary::And) == truth => {
                // Both are tried, even if the first gives no test.
                let a = self.holds_in_whole_chunk(a, truth, chunk, depth);
                let b = self.holds_in_whole_chunk(b, truth, chunk, depth);
                Some(assign!(self, "and i1 {}, {}", a?, b?))
            }
            Op::Binary(Binary::Xor, a, _) if self.function.is_negation(condition) => {
                self.holds_in_whole_chunk(a, !truth, chunk, depth)
            }
            Op::Compare(op, a, b) => {
                let (op, a, b) = if truth { (op, a, b) } else { op.negated(a, b)? };
                let [least_a, most_a] = self.bounds_in_chunk(a, chunk)?;
                let [least_b, most_b] = self.bounds_in_chunk(b, chunk)?;
                let ty = super::llvm_type(self.function.type_of(a));
                let mut below = |test, low: &str, high: &str| assign!(self, "icmp {test} {ty} {low}, {high}");
                match op {
                    Compare::ULt => Some(below("ult", &most_a, &least_b)),
                    Compare::ULe => Some(below("ule", &most_a, &least_b)),
                    Compare::Ne => {
                        let under = below("ult", &most_a, &least_b);
                        let over = below("ult", &most_b, &least_a);
                        Some(assign!(self, "or i1 {under}, {over}"))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Bounds, the same all along a chunk, on what this thread has for an unsigned value.
    fn bounds_in_chunk(&mut self, value: Value, chunk: u32) -> Option<[String; 2]> {
        if self.is_chunk_invariant(value) {
            let name = self.name(value).to_owned();
            return Some([name.clone(), name]);
        }
        let form = self.counting_form(value)?;
        if self.function.type_of(value) != Type::I64 || form.has_cast {
            return None;
        }
        let mut first = "0".to_owned();
        for term in &form.terms {
            let term = self.at_chunk_start(term)?;
            first = assign!(self, "add i64 {first}, {term}");
        }
        // A sum that wraps within the chunk has no bounds but those of its type.
        let last = assign!(self, "add i64 {first}, {}", chunk - 1);
        let wraps = assign!(self, "icmp ult i64 {last}, {first}");
        let least = assign!(self, "select i1 {wraps}, i64 0, i64 {first}");
        let most = assign!(self, "select i1 {wraps}, i64 -1, i64 {last}");
        Some([least, most])
    }

    /// What the chunk's first thread has for a term.
    fn at_chunk_start(&mut self, term: &Term) -> Option<String> {
        let index = match term.index {
            None => "1".to_owned(),
            Some(Index::Thread(Axis::X)) => format!("%chunk{}", self.cpu.suffix()),
            Some(Index::Thread(axis)) => self.index("tid", axis),
            Some(Index::Block(axis)) => self.index("ctaid", axis),
            Some(Index::Counter(..)) => return None,
        };
        let mut product = assign!(self, "mul i64 {index}, {}", term.coefficient);
        for &factor in &term.factors {
            product = assign!(self, "mul i64 {product}, {}", self.name(factor));
        }
        Some(product)
    }
}
