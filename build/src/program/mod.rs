//! Makes the [`Program`] of one entry.

mod gather;
mod guard;
mod indirect;
mod irreducible;
mod positions;
mod refusal;
mod regions;
mod signatures;
mod small_arrays;
mod structure;
mod tidy;
mod variables;

use petgraph::graphmap::DiGraphMap;
use terrane_ir::Extent;
use terrane_ir::program::{Program, Translation};

pub use positions::Places;

use crate::linker::Linker;
use crate::ssa::{Function, Op, Opcode, Operand, Symbol, Terminator, simplify};
use gather::Unit;
use positions::Positions;

pub fn translate(linker: &mut Linker, entry: Symbol, places: &Places) -> Translation {
    match gather::gather(linker, entry, places) {
        Ok(unit) => Translation::Done(finish(unit, places)),
        Err(refusal) => Translation::Refused(refusal),
    }
}

fn finish(mut unit: Unit, places: &Places) -> Program {
    let guarded = guard::guarded_copies(&mut unit);
    unit.functions.iter_mut().for_each(|(_, function)| trust(function));
    let guarded_entry = unit.functions.len() as u32;
    unit.functions.extend(guarded);

    let mut calls = DiGraphMap::<u32, ()>::new();
    for (caller, (_, function)) in (0..).zip(&unit.functions) {
        for instruction in function.instructions() {
            if let Op::Basic(Opcode::Call(callee)) = instruction.op {
                calls.add_edge(caller, callee, ());
            }
        }
    }
    let cycles = petgraph::algo::kosaraju_scc(&calls).into_iter();
    let recursive: Vec<_> =
        cycles.filter(|cycle| cycle.len() > 1 || calls.contains_edge(cycle[0], cycle[0])).flatten().collect();

    let mut positions = Positions::new(places);
    let mut functions = Vec::new();
    for (number, (name, mut function)) in (0..).zip(unit.functions) {
        small_arrays::select_elements(&mut function);
        simplify(&mut function);
        let mut function = structure::structure(function, &name, &mut positions);
        function.is_recursive = recursive.contains(&number);
        functions.push(function);
    }
    let Unit { constants, layouts, .. } = unit;
    Program { functions, entry: 0, guarded_entry, layouts, constants, files: positions.files }
}

/// Takes rustc's word for what cannot happen.
fn trust(function: &mut Function) {
    for id in (0..function.blocks.len()).rev() {
        function.blocks[id].instructions.retain(|instruction| instruction.op != Op::Touch);
        if let Terminator::Branch(_, edges) = &function.blocks[id].end
            && let Some(dead) = edges.iter().position(|edge| function.blocks[edge.to].is_never_reached())
        {
            function.blocks[id].end = Terminator::Jump(edges[1 - dead].clone());
        }
    }
    simplify(function);
}

/// Whether a parameter or the result holds a reference or has a lifetime, which the signature need not show.
pub fn passes_borrowed_type(linker: &mut Linker, entry: Symbol) -> bool {
    let marker = linker.symbols.exported("terrane_layout");
    let Ok(entry) = linker.function(entry) else { return false };
    entry.instructions().filter(|call| call.callee() == Some(marker)).any(|call| {
        let Some(&Operand::Global(name, _)) = call.operands.get(3) else { return false };
        linker.symbols.data(name).is_ok_and(|name| name.bytes.contains(&b'&') || name.bytes.contains(&b'\''))
    })
}

/// Removes the calls by which an entry declares its layouts, and gives those.
fn take_layouts(entry: &mut Function, marker: Symbol) -> Vec<Extent> {
    let mut layouts = Vec::new();
    for block in &mut entry.blocks {
        for call in block.instructions.extract_if(.., |call| call.callee() == Some(marker)) {
            if let [_, Operand::Const(_, bytes), Operand::Const(_, align), ..] = call.operands[..] {
                layouts.push(Extent { bytes: bytes as u64, align: align as u64 });
            }
        }
    }
    layouts
}
