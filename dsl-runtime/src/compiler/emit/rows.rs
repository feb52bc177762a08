//! Kernels on the CPU whose threads share nothing, run as rows across several blocks.
//!
//! A row streams through memory whatever the blocks' shape. It is cut into chunks, and a test such as
//! `i < n` is made once for each: LLVM then unswitches a copy of the chunk's loop that needs no masks.

use super::Emitter;
use super::cpu::Level;
use crate::compiler::abi::BlockContext;
use crate::compiler::ir::{Binary, Compare, Op, Value};
use crate::tree::{Axis, Primitive};
use std::mem::offset_of;

const CHUNKS: [u32; 3] = [32, 16, 8];
/// How far a condition is followed back.
const MOST_DEPTH: u32 = 8;

impl Emitter<'_> {
    /// The threads in a chunk, if the kernel can run in rows.
    pub(super) fn chunk(&self) -> Option<u32> {
        let kernel = self.kernel;
        let shares =
            |op: &Op| matches!(op, Op::SharedAddress(_) | Op::Primitive(Primitive::DynamicShared(_), _));
        let is_one_loop =
            matches!(kernel[kernel.body][..], [only] if matches!(kernel[only].op, Op::EachThread(_)));
        let [width, ..] = self.variant.block.filter(|_| is_one_loop && !kernel.holds(kernel.body, shares))?;
        Some(CHUNKS.into_iter().find(|&chunk| width.is_multiple_of(chunk)).unwrap_or(width))
    }

    /// The loops over one row, outermost first.
    pub(super) fn row(&mut self, chunk: u32) -> [Level; 3] {
        let count = self.context_field("%blocks.narrow", "i32", offset_of!(BlockContext, blocks));
        self.at_entry("%blocks", &format!("zext nneg i32 {count} to i64"));
        [
            Level::new("block", 1, "%blocks"),
            Level::new("chunk", chunk, "%ntid.x"),
            Level::new("along", 1, &chunk.to_string()),
        ]
    }

    /// A condition that equals the given one, but that is plainly constant in most chunks.
    pub(super) fn settled(&mut self, condition: Value, usually: bool) -> String {
        let name = self.name(condition).to_owned();
        let Some(chunk) = self.frame.chunk else { return name };
        if self.is_even(condition, MOST_DEPTH) {
            return name;
        }
        match self.throughout(condition, usually, chunk, MOST_DEPTH) {
            Some(sure) if usually => assign!(self, "or i1 {sure}, {name}"),
            Some(sure) => assign!(self, "and i1 {}, {name}", assign!(self, "xor i1 {sure}, true")),
            None => name,
        }
    }

    /// Whether the value is the same all along a chunk.
    fn is_even(&self, value: Value, depth: u32) -> bool {
        let op = &self.kernel[value].op;
        let is_along = matches!(op, Op::Primitive(Primitive::ThreadIdx(Axis::X), _));
        depth > 0 && op.is_pure() && !is_along && !op.any_operand(|operand| !self.is_even(operand, depth - 1))
    }

    /// A test that passes only if the condition has this truth for the whole chunk.
    fn throughout(&mut self, condition: Value, truth: bool, chunk: u32, depth: u32) -> Option<String> {
        if self.is_even(condition, depth) {
            return Some(assign!(self, "icmp eq {}, {truth}", self.typed(condition)));
        }
        let depth = depth.checked_sub(1)?;
        match self.kernel[condition].op {
            Op::Binary(op @ (Binary::And | Binary::Or), a, b) if (op == Binary::And) == truth => {
                let [a, b] = [a, b].map(|part| self.throughout(part, truth, chunk, depth));
                Some(assign!(self, "and i1 {}, {}", a?, b?))
            }
            Op::Binary(Binary::Xor, a, _) if self.kernel.is_negation(condition) => {
                self.throughout(a, !truth, chunk, depth)
            }
            Op::Compare(op, a, b) => {
                let (op, a, b) = if truth { (op, a, b) } else { op.negated(a, b)? };
                let ([least_a, most_a], [least_b, most_b]) =
                    (self.ends(a, chunk, depth)?, self.ends(b, chunk, depth)?);
                let ty = super::llvm_type(self.kernel.type_of(a));
                let mut below = |test, low: &str, high: &str| assign!(self, "icmp {test} {ty} {low}, {high}");
                match op {
                    Compare::ULt => Some(below("ult", &most_a, &least_b)),
                    Compare::ULe => Some(below("ule", &most_a, &least_b)),
                    Compare::Ne => {
                        let (under, over) =
                            (below("ult", &most_a, &least_b), below("ult", &most_b, &least_a));
                        Some(assign!(self, "or i1 {under}, {over}"))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Bounds, the same all along a chunk, on what this thread has for an unsigned value.
    fn ends(&mut self, value: Value, chunk: u32, depth: u32) -> Option<[String; 2]> {
        if self.is_even(value, depth) {
            return Some([(); 2].map(|()| self.name(value).to_owned()));
        }
        match self.kernel[value].op {
            Op::Primitive(Primitive::ThreadIdx(Axis::X), _) => {
                let first = format!("%chunk{}", self.frame.suffix());
                Some([first.clone(), assign!(self, "add nuw nsw i64 {first}, {}", chunk - 1)])
            }
            // Only sums of the thread's index get here, so they have 64 bits.
            Op::Binary(Binary::Add, a, b) if self.ranges.exact(self.kernel, value).is_some() => {
                let [a, b] = [a, b].map(|term| self.ends(term, chunk, depth.checked_sub(1)?));
                let ([least_a, most_a], [least_b, most_b]) = (a?, b?);
                let most = self.call(
                    "i64",
                    "llvm.uadd.sat.i64",
                    &[format!("i64 {most_a}"), format!("i64 {most_b}")],
                );
                Some([assign!(self, "add i64 {least_a}, {least_b}"), most])
            }
            _ => None,
        }
    }
}
