//! What a fused kernel does at some of its elements.

use super::memory::{self, Block, Memory, declare};
use super::{Instruction, Section, Stride, Walk, functions};
use crate::op::Code;
use terrane::prelude::*;
use terrane::{KernelBuilder, Result};

/// An index along each axis.
pub type Point = Vec<Expr<usize>>;

/// A section, with the parameters that its instructions name.
pub struct Body<'a> {
    section: &'a Section,
    pub buffers: &'a [Box<dyn Memory>],
    scalars: Vec<Code>,
    accesses: Vec<Access>,
}

struct Access {
    start: Expr<usize>,
    /// The axes that it moves along, with the step unless that is one. A negative step has wrapped.
    moves: Vec<(usize, Option<Symbol<usize>>)>,
}

impl<'a> Body<'a> {
    pub fn new(section: &'a Section, buffers: &'a [Box<dyn Memory>], builder: &mut KernelBuilder) -> Self {
        let scalars = section.scalars.iter().map(|&dtype| memory::scalar(builder, dtype)).collect();
        let accesses = section.accesses.iter().map(|strides| {
            let start = builder.value::<usize>();
            let start = match section.walk {
                Walk::Wide(lanes) if strides[0] == Stride::One => expr!(#start.wrapping_mul(#lanes)),
                _ => start.expr(),
            };
            let moves = strides.iter().enumerate().filter(|(_, stride)| **stride != Stride::Zero);
            let moves = moves.map(|(axis, stride)| (axis, (*stride == Stride::Any).then(|| builder.value())));
            Access { start, moves: moves.collect() }
        });
        Self { section, buffers, scalars, accesses: accesses.collect() }
    }

    fn count(&self, access: usize, point: &Point) -> Expr<usize> {
        let Access { start, moves } = &self.accesses[access];
        moves.iter().fold(start.clone(), |sum, (axis, step)| match (&point[*axis], step) {
            (index, None) => expr!(#sum.wrapping_add(#index)),
            (index, Some(step)) => expr!(#sum.wrapping_add(#index.wrapping_mul(#step))),
        })
    }

    fn place(&self, access: usize, point: &Point) -> Expr<usize> {
        let place = self.count(access, point);
        // LLVM then does the whole sum in 32 bits.
        if self.section.is_narrow { expr!(#place as u32 as usize) } else { place }
    }

    /// Adds the work for these points, and gives each instruction's value at each. All the loads come first, so
    /// that they are in flight together. If `is_wide`, the points are aligned neighbours.
    pub fn run(&self, block: &mut Block, points: &[Point], is_wide: bool) -> Result<Vec<Vec<Code>>> {
        let mut values = vec![Vec::new(); self.section.values.len()];
        for (lanes, (_, instruction)) in values.iter_mut().zip(&self.section.values) {
            let &Instruction::Load { buffer, access } = instruction else { continue };
            let buffer = &self.buffers[buffer];
            *lanes = match is_wide && !self.accesses[access].moves.is_empty() {
                true => buffer.load_wide(block, &self.count(access, &points[0]), points.len()),
                false => points.iter().map(|point| buffer.load(block, &self.place(access, point))).collect(),
            };
        }
        for (lane, point) in points.iter().enumerate() {
            for (at, (dtype, instruction)) in self.section.values.iter().enumerate() {
                let value = match instruction {
                    Instruction::Load { .. } => continue,
                    Instruction::Scalar(scalar) => self.scalars[*scalar].clone(),
                    Instruction::Count { access } => {
                        Code::new(declare::<u64>(block, &expr!(#(self.count(*access, point)) as u64)).expr())
                    }
                    Instruction::Apply { function, operands, .. } => {
                        let from = operands.first().map_or(*dtype, |&first| self.section.values[first].0);
                        let operands: Vec<Code> =
                            operands.iter().map(|&at| values[at][lane].clone()).collect();
                        memory::bind(
                            block,
                            *dtype,
                            &functions::apply(function, from, *dtype, &operands, at)?,
                        )?
                    }
                };
                values[at].push(value);
            }
        }
        for store in &self.section.stores {
            let (buffer, lanes) = (&self.buffers[store.buffer], Vec::from_iter(&values[store.value]));
            if is_wide {
                block.push(buffer.store_wide(&self.count(store.access, &points[0]), &lanes)?);
                continue;
            }
            for (point, value) in points.iter().zip(lanes) {
                block.push(buffer.store(&self.place(store.access, point), value)?);
            }
        }
        Ok(values)
    }
}
