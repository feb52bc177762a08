//! What makes tiles safe, and fits them to a GPU.
//!
//! An operation on tiles needs the whole block, at one place and with one set of coordinates. `uniform` refuses a kernel
//! in which threads could differ on those. `guards` deals with the threads that have ended, and `emit::tiles` with the
//! copies that are in flight when one does.

pub(super) mod guards;
pub(super) mod memory;
pub(super) mod turns;
pub(super) mod uniform;

use std::sync::Arc;

use crate::compiler::ir::{Assembly, Function, Op, Type, Value};
use crate::tree::Position;

/// A new instruction, in no block yet, that runs some PTX with no operands.
fn statement(kernel: &mut Function, ptx: &str, position: Position) -> Value {
    let assembly = Assembly { template: ptx.to_owned(), touches_memory: true, ..Assembly::default() };
    kernel.new_instruction(Op::Assembly(Arc::new(assembly), Vec::new()), Some(Type::Bool), position)
}
