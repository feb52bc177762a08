//! Refuses an operation on tiles that a block's threads may not reach together, or with the same operands.

use crate::compiler::analysis::{Addresses, Uniformity};
use crate::compiler::ir::{Binary, FunctionId, Module, Op};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::{Primitive, TileOp};

/// Also drops what was there only for this check, so that later passes assume nothing on the program's word.
pub(crate) fn require_uniform(module: &mut Module) -> Result<()> {
    let kernel = module.kernel();
    let uniformity = Uniformity::of(kernel, &Addresses::of(kernel));
    let mut operations = Vec::new();
    kernel.walk(kernel.body, &mut |value, op| {
        if let Op::Primitive(Primitive::Tile(operation), operands) = op {
            operations.push((value, *operation, operands.clone()));
        }
    });
    for (value, operation, operands) in operations {
        let cause = if uniformity.is_divergent(value) {
            Some(
                "only some threads of a block may get there, as a condition around it may differ between them",
            )
        } else if operation == TileOp::Together && operands.iter().any(|&operand| uniformity.varies(operand))
        {
            Some("an index or a count may differ between the threads of a block")
        } else {
            None
        };
        if let Some(cause) = cause {
            let message = format!(
                "kernel `{}` cannot use tiles at {}: {cause}. If they do agree, pass the value through \
                 `tile::uniform`",
                module.name,
                module.kernel()[value].position
            );
            return Err(Error::new(ErrorKind::Compile, message));
        }
        let kernel = &mut module[FunctionId::KERNEL];
        kernel[value].op = match operation {
            // The IR has no plain copy. The next cleaning up folds this one.
            TileOp::Uniform => Op::Binary(Binary::Or, operands[0], operands[0]),
            _ => Op::Primitive(Primitive::Tile(operation), Vec::new()),
        };
    }
    Ok(())
}
