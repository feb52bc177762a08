//! Turns what only a derivative writes into ordinary IR, and gives it the recorded launch's coordinates.

use super::code::AXES;
use super::interface::{Extra, Parameters};
use crate::compiler::ir::{Binary, Function, Op, Type, Value};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::{Primitive, Warp};

/// Replaces grafts, and shuffles of anything but a word.
pub(super) fn expand(old: &Function, parameters: &mut Parameters) -> Function {
    rewrite(old, parameters, false)
}

/// Has a launch along x stand for a range of the recorded blocks, so that only those need a stack at one time.
pub(super) fn run_in_waves(old: &Function, parameters: &mut Parameters) -> Function {
    rewrite(old, parameters, true)
}

fn rewrite(old: &Function, parameters: &mut Parameters, runs_in_waves: bool) -> Function {
    let mut pass = Finisher { rewriter: Rewriter::new(old), parameters, runs_in_waves };
    pass.inline(old.body);
    pass.rewriter.new.finish()
}

struct Finisher<'a> {
    rewriter: Rewriter<'a>,
    parameters: &'a mut Parameters,
    runs_in_waves: bool,
}

impl Finisher<'_> {
    fn recorded_block(&mut self, axis: usize) -> Value {
        let new = &mut self.rewriter.new;
        let first = self.parameters.number(new, Extra::FirstBlock);
        let own = new.primitive(Primitive::BlockIdx(AXES[0]), &[], Type::I64);
        let mut place = new.binary(Binary::Add, first, own);
        for earlier in 0..axis {
            let blocks = self.parameters.number(new, Extra::Blocks(earlier));
            place = new.binary(Binary::UDiv, place, blocks);
        }
        let blocks = self.parameters.number(new, Extra::Blocks(axis));
        new.binary(Binary::URem, place, blocks)
    }
}

impl<'a> Pass<'a> for Finisher<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let Op::Primitive(primitive, operands) = self.rewriter.mapped(value) else { return self.keep(value) };
        let ty = self.rewriter.old.type_of(value);
        let new = &mut self.rewriter.new;
        let result = match primitive {
            Primitive::Graft => operands[0],
            Primitive::Warp(Warp::Shuffle(_)) => {
                let mut words = new.split_into_words(operands[1], Type::I32).into_iter();
                new.join_words(ty, Type::I32, |new| {
                    let word = words.next().unwrap_or(operands[1]);
                    new.primitive(primitive, &[operands[0], word, operands[2]], Type::I32)
                })
            }
            Primitive::DynamicSharedBytes if self.parameters.param(Extra::DynamicSharedBytes).is_some() => {
                self.parameters.number(new, Extra::DynamicSharedBytes)
            }
            Primitive::BlockIdx(axis) if self.runs_in_waves => self.recorded_block(axis as usize),
            Primitive::GridDim(axis) if self.runs_in_waves => {
                self.parameters.number(new, Extra::Blocks(axis as usize))
            }
            _ => return self.keep(value),
        };
        self.rewriter.define(value, result);
    }
}
