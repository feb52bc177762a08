//! Makes constants of the integers among a launch's arguments, and of its grid.
//!
//! The guard requires each to have the sample's value. Floats are left alone, as little follows from knowing one.

use super::limits;
use super::questions::Questions;
use crate::compiler::abi::Word;
use crate::compiler::analysis::{Interval, Launch};
use crate::compiler::input::Plan;
use crate::compiler::ir::{Extent, Module, Op, Type};
use crate::tree::Primitive;

/// The words that any function reads, in rising order.
pub(super) fn words(module: &Module) -> Vec<Word> {
    let offsets = module.parameter_layout().0;
    let mut words = Vec::new();
    for function in &module.functions {
        function.walk(function.body, &mut |value, _| words.extend(function.word(value, &offsets)));
    }
    words.sort_unstable();
    words.dedup();
    words
}

/// Drops from the plan what the guard has no room for.
pub(super) fn specialise(
    module: &mut Module,
    plan: &mut Plan,
    launch: &mut Launch,
    questions: &mut Questions,
) {
    let offsets = module.parameter_layout().0;
    let mut fixed = Vec::new();
    for function in &mut module.functions {
        let mut reads = Vec::new();
        function.walk(function.body, &mut |value, _| {
            let word = function.word(value, &offsets).filter(|word| plan.constants.contains(word));
            reads.extend(word.map(|word| (value, word)));
        });
        for (value, word) in reads {
            if let Some(bits) = questions.value(word, function.type_of(value)) {
                function[value].op = Op::Const(bits.into());
                fixed.push(word);
            }
        }
    }
    plan.constants.retain(|word| fixed.contains(word));
    if plan.has_constant_grid {
        match [0, 1, 2].map(|axis| questions.blocks(axis)) {
            [Some(x), Some(y), Some(z)] => launch.blocks = Some([x, y, z].map(Interval::exactly)),
            _ => plan.has_constant_grid = false,
        }
    }
}

/// Makes dynamic shared memory static, if it is small enough for each copy of a merged block to have its own.
pub(super) fn fix_dynamic_shared(module: &mut Module, questions: &mut Questions) -> Option<()> {
    let mut align = None;
    for function in &module.functions {
        function.walk(function.body, &mut |_, op| match *op {
            Op::Primitive(Primitive::DynamicShared(wanted), _) => align = align.max(Some(wanted.into())),
            Op::Primitive(Primitive::DynamicSharedBytes, _) => align = align.max(Some(1)),
            _ => {}
        });
    }
    let align = align?;
    let bytes = Word::DYNAMIC_SHARED_BYTES.read(&questions.sample?.params)?;
    // Inline PTX may read the size from a register.
    let has_ptx = module.any_op(|op| matches!(op, Op::Assembly(assembly, _) if !assembly.is_self_contained));
    if has_ptx || limits::shared_bytes(module) + align + bytes > limits::SHARED_BYTES / 2 {
        return None;
    }
    questions.value(Word::DYNAMIC_SHARED_BYTES, Type::I32)?;
    let mut globals = module.globals().clone();
    let shared = globals.new_shared(Extent { bytes, align });
    module.set_globals(globals.into());
    for instruction in module.functions.iter_mut().flat_map(|function| &mut function.instructions) {
        match instruction.op {
            Op::Primitive(Primitive::DynamicShared(_), _) => instruction.op = Op::SharedAddress(shared),
            Op::Primitive(Primitive::DynamicSharedBytes, _) => instruction.op = Op::Const(bytes.into()),
            _ => {}
        }
    }
    Some(())
}
