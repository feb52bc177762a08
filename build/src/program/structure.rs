//! Turns a graph of blocks into scopes, loops and breaks, by Ramsey's walk of the dominator tree ("Beyond Relooper").
//!
//! A block with one edge into it is written where that edge is. Any other is a *follower*: it comes after a scope
//! that its edges break out of. So does a block that a loop leaves for, so that it is not written within the loop.
//! The parameters of a block become variables.

use terrane_ir::program::{self, Statement};
use terrane_ir::{Binary, Type};

use super::positions::Positions;
use super::{irreducible, tidy, variables};
use crate::ssa::graph::predecessors;
use crate::ssa::{BlockId, Edge, FALSE, Function, Instruction, Op, Opcode, Operand, TRUE, Terminator};

/// The label of the scope around the whole body. A block `n` has `2n` for going to it, and `2n + 1` for its loop's
/// next round, and no edge leads to block 0.
const RETURN: u32 = 0;

/// The function has been simplified.
pub fn structure(mut function: Function, name: &str, positions: &mut Positions) -> program::Function {
    irreducible::make_reducible(&mut function);
    let mut variables = function.results.clone();
    let mut first_variables = Vec::new();
    for block in &function.blocks {
        first_variables.push(variables.len() as u32);
        variables.extend(function.types_of(&block.params));
    }
    let shape = Shape::of(&function);
    let mut writer =
        Writer { function: &function, shape, first_variables, positions, values: function.values.clone() };
    let mut body = Vec::new();
    writer.write_from(0, &mut body);
    let mut body = vec![Statement::Scope(RETURN, body)];
    tidy::tidy(&mut body);
    let mut structured = program::Function {
        name: name.to_owned(),
        arguments: function.blocks[0].params.clone(),
        results: (0..function.results.len() as u32).collect(),
        values: writer.values,
        variables,
        slots: function.slots.clone(),
        body,
        is_recursive: false,
    };
    variables::carry_hidden_values(&mut structured);
    structured
}

/// Where each block of a reducible function goes. They are numbered in reverse postorder.
struct Shape {
    is_header: Vec<bool>,
    is_follower: Vec<bool>,
    /// For each block, its followers within any loop that it heads, in order.
    followers: Vec<Vec<BlockId>>,
    /// The same for those after that loop.
    exits: Vec<Vec<BlockId>>,
    /// How many blocks each one dominates.
    sizes: Vec<usize>,
}

impl Shape {
    fn of(function: &Function) -> Self {
        let count = function.blocks.len();
        let sources = predecessors(function);
        let forward = |block: BlockId| sources[block].iter().copied().filter(move |&from| from < block);

        // With no back edges, one round of Cooper, Harvey and Kennedy's algorithm finds the dominators.
        let mut dominators = vec![0; count];
        for block in 1..count {
            let common = |mut a: BlockId, mut b: BlockId| {
                while a != b {
                    if a > b { a = dominators[a] } else { b = dominators[b] }
                }
                a
            };
            dominators[block] = forward(block).reduce(common).unwrap_or(0);
        }

        // The headers of the loops around each block, from the outermost in.
        let mut loops = vec![Vec::new(); count];
        for header in 0..count {
            let mut open: Vec<_> = sources[header].iter().copied().filter(|&from| from >= header).collect();
            while let Some(block) = open.pop() {
                if loops[block].last() != Some(&header) {
                    loops[block].push(header);
                    open.extend(sources[block].iter().filter(|_| block != header));
                }
            }
        }

        let mut sizes = vec![1; count];
        let mut only_faults = vec![false; count];
        for block in (1..count).rev() {
            sizes[dominators[block]] += sizes[block];
            only_faults[block] = match &function.blocks[block].end {
                Terminator::Return(_) => false,
                end => end.edges().iter().all(|edge| only_faults[edge.to] && sources[edge.to].len() == 1),
            };
        }

        let is_header = (0..count).map(|block| loops[block].last() == Some(&block)).collect();
        let lists = vec![Vec::new(); count];
        let mut shape = Self {
            is_header,
            is_follower: vec![false; count],
            followers: lists.clone(),
            exits: lists,
            sizes,
        };
        for block in 1..count {
            let is_join = forward(block).count() > 1;
            let left = loops[dominators[block]].iter().find(|header| !loops[block].contains(header));
            match left {
                Some(&header) if is_join || !only_faults[block] => shape.exits[header].push(block),
                _ if is_join => shape.followers[dominators[block]].push(block),
                _ => continue,
            }
            shape.is_follower[block] = true;
        }
        shape
    }
}

struct Writer<'a, 'b> {
    function: &'a Function,
    shape: Shape,
    /// For each block, the variable of its first parameter.
    first_variables: Vec<u32>,
    positions: &'a mut Positions<'b>,
    values: Vec<Type>,
}

impl Writer<'_, '_> {
    /// Writes a block and all that it dominates.
    fn write_from(&mut self, block: BlockId, list: &mut Vec<Statement>) {
        let mut next = Some(block);
        while let Some(block) = next {
            next = if self.shape.is_header[block] {
                self.write_loop(block, list)
            } else {
                self.write_block(block, list)
            };
        }
    }

    /// This and the following methods give the block that is to come next in the same list, if one is.
    fn write_loop(&mut self, header: BlockId, list: &mut Vec<Statement>) -> Option<BlockId> {
        let mut round = Vec::new();
        if let Some(next) = self.write_block(header, &mut round) {
            self.write_from(next, &mut round);
        }
        let exits = self.shape.exits[header].clone();
        let body = vec![Statement::Scope(2 * header as u32 + 1, round)];
        let Some(&first) = exits.first() else {
            list.extend([Statement::Loop(u32::MAX, body), Statement::Exit]);
            return None;
        };
        self.write_followers(Statement::Loop(2 * first as u32, body), &exits, list)
    }

    /// `innermost` ends where the first follower starts.
    fn write_followers(
        &mut self,
        mut innermost: Statement,
        followers: &[BlockId],
        list: &mut Vec<Statement>,
    ) -> Option<BlockId> {
        for pair in followers.windows(2) {
            let mut body = vec![innermost];
            self.write_from(pair[0], &mut body);
            innermost = Statement::Scope(2 * pair[1] as u32, body);
        }
        list.push(innermost);
        followers.last().copied()
    }

    fn write_block(&mut self, id: BlockId, list: &mut Vec<Statement>) -> Option<BlockId> {
        let block = &self.function.blocks[id];
        for (variable, &param) in (self.first_variables[id]..).zip(&block.params).filter(|_| id != 0) {
            list.push(plain(Opcode::Identity, vec![Operand::Variable(variable)], vec![param]));
        }
        list.extend(
            block
                .instructions
                .iter()
                .map(|instruction| Statement::Instruction(self.instruction(instruction))),
        );
        let followers = self.shape.followers[id].clone();
        let Some(&first) = followers.first() else { return self.write_end(id, list) };
        let mut body = Vec::new();
        if let Some(next) = self.write_end(id, &mut body) {
            self.write_from(next, &mut body);
        }
        self.write_followers(Statement::Scope(2 * first as u32, body), &followers, list)
    }

    fn instruction(&mut self, instruction: &Instruction) -> program::Instruction {
        let opcode = match &instruction.op {
            Op::Basic(opcode) => opcode.clone(),
            &Op::Atomic(helper) => Opcode::Helper(helper),
            Op::Call | Op::Touch | Op::FindBounds | Op::Refuse(_) => {
                unreachable!("an earlier stage removes it")
            }
        };
        let position = instruction.location.as_ref().and_then(|location| self.positions.of(location));
        program::Instruction {
            opcode,
            operands: instruction.operands.clone(),
            results: instruction.results.clone(),
            position,
        }
    }

    fn write_end(&mut self, id: BlockId, list: &mut Vec<Statement>) -> Option<BlockId> {
        match &self.function.blocks[id].end {
            Terminator::Jump(edge) => return self.write_edge(id, edge, list),
            Terminator::Branch(condition, edges) => return self.write_branch(id, *condition, edges, list),
            Terminator::Return(results) => {
                list.extend((0..).zip(results).map(|(variable, &result)| Statement::Set(variable, result)));
                list.push(Statement::Break(RETURN));
            }
            Terminator::Exit => list.push(Statement::Exit),
            Terminator::Unreachable => {
                let check =
                    Opcode::Check("included code got to where Rust's rules say that it cannot".into());
                list.extend([plain(check, vec![FALSE], Vec::new()), Statement::Exit]);
            }
        }
        None
    }

    /// The smaller way goes within an `If`, and the other comes after it. A way that just faults is a check.
    fn write_branch(
        &mut self,
        id: BlockId,
        condition: Operand,
        edges: &[Edge; 2],
        list: &mut Vec<Statement>,
    ) -> Option<BlockId> {
        let fault = edges.iter().position(|edge| self.only_fault(id, edge).is_some());
        let size = |edge: &Edge| match edge.to {
            // The way to a loop's next round goes last, where it needs no break.
            to if to <= id => 1,
            to if self.shape.is_follower[to] => 0,
            to => 1 + self.shape.sizes[to],
        };
        let nested = fault.unwrap_or(usize::from(size(&edges[1]) < size(&edges[0])));
        if let Some(fault) = self.only_fault(id, &edges[nested]) {
            let mut check = self.instruction(fault);
            check.operands[0] = if nested == 0 { self.negated(condition, list) } else { condition };
            list.push(Statement::Instruction(check));
        } else {
            let condition = if nested == 0 { condition } else { self.negated(condition, list) };
            let mut then = Vec::new();
            if let Some(next) = self.write_edge(id, &edges[nested], &mut then) {
                self.write_from(next, &mut then);
            }
            list.push(Statement::If(condition, then, Vec::new()));
        }
        self.write_edge(id, &edges[1 - nested], list)
    }

    fn negated(&mut self, condition: Operand, list: &mut Vec<Statement>) -> Operand {
        let value = self.values.len() as u32;
        self.values.push(Type::Bool);
        list.push(plain(Opcode::Binary(Binary::Xor), vec![condition, TRUE], vec![value]));
        Operand::Value(value)
    }

    fn write_edge(&mut self, from: BlockId, edge: &Edge, list: &mut Vec<Statement>) -> Option<BlockId> {
        let variables = self.first_variables[edge.to]..;
        list.extend(
            variables.zip(&edge.arguments).map(|(variable, &argument)| Statement::Set(variable, argument)),
        );
        let is_backward = edge.to <= from;
        if !is_backward && !self.shape.is_follower[edge.to] {
            return Some(edge.to);
        }
        list.push(Statement::Break(2 * edge.to as u32 + u32::from(is_backward)));
        None
    }
}

impl<'a> Writer<'a, '_> {
    /// The check that always fails, if that is all that an edge leads to.
    fn only_fault(&self, from: BlockId, edge: &Edge) -> Option<&'a Instruction> {
        let block = &self.function.blocks[edge.to];
        let is_own = edge.to > from && !self.shape.is_follower[edge.to] && block.params.is_empty();
        let ([check], Terminator::Exit) = (&block.instructions[..], &block.end) else { return None };
        is_own.then_some(check)
    }
}

fn plain(opcode: Opcode, operands: Vec<Operand>, results: Vec<u32>) -> Statement {
    Statement::Instruction(program::Instruction { opcode, operands, results, position: None })
}
