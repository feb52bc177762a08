//! Turns groups into a program and its arguments.

use super::group::{Group, Source};
use super::layout::{Layout, strides};
use super::step::{Kind, Step};
use crate::kernel::{self, Divisor, Fold, Instruction, Program, Section, Store, Stride, Team, Walk};
use crate::op::{ArrayId, DType, Function, Storage, Value};
use terrane::{Args, Device, Grid, Result};

#[derive(Default)]
pub struct Call<'a> {
    pub program: Program,
    /// The array for each buffer.
    pub arrays: Vec<ArrayId>,
    /// The layout and the scalars of each section.
    sections: Vec<(&'a Layout, Vec<Value>)>,
}

impl<'a> Call<'a> {
    /// Adds a section. `results` take its folds.
    pub fn add(
        &mut self,
        group: &Group,
        layout: &'a Layout,
        results: &[ArrayId],
        steps: &[Step],
        is_narrow: bool,
    ) {
        let (mut scalars, mut accesses) = (Vec::new(), 0);
        let mut access = || {
            accesses += 1;
            accesses - 1
        };
        let values = group.nodes.iter().map(|node| {
            let instruction = match &node.source {
                Source::Load(view) => {
                    Instruction::Load { buffer: self.buffer(view.array, view.dtype, false), access: access() }
                }
                Source::Count(_) => Instruction::Count { access: access() },
                Source::Value(value) => {
                    scalars.push(*value);
                    Instruction::Scalar(scalars.len() - 1)
                }
                Source::Apply { step, operands } => {
                    let Step { kind: Kind::Map(function), site, .. } = &steps[*step] else {
                        unreachable!("only a map has a function")
                    };
                    let quote = matches!(function, Function::Quoted(_)).then_some(*site);
                    Instruction::Apply { function: function.clone(), operands: operands.clone(), quote }
                }
            };
            (node.dtype, instruction)
        });
        let values = values.collect();
        let stores = group.stores.iter();
        let stores = stores.map(|&(ref view, value)| Store {
            buffer: self.buffer(view.array, view.dtype, true),
            access: access(),
            value,
        });
        let stores = stores.collect();
        let folds = group.folds.iter().zip(results).map(|(&(_, reduction, value), &array)| Fold {
            buffer: self.buffer(array, group.nodes[value].dtype, true),
            reduction,
            value,
        });
        let folds = folds.collect();
        self.program.sections.push(Section {
            walk: layout.walk,
            rank: layout.axes.len(),
            is_narrow,
            scalars: scalars.iter().map(|value| value.dtype).collect(),
            accesses: layout.accesses.iter().map(|access| strides(&access.places)).collect(),
            values,
            stores,
            folds,
        });
        self.sections.push((layout, scalars));
    }

    /// The number of an array's buffer.
    fn buffer(&mut self, array: ArrayId, dtype: DType, is_written: bool) -> usize {
        let index = self.arrays.iter().position(|&other| other == array).unwrap_or_else(|| {
            self.arrays.push(array);
            self.program.buffers.push((dtype, false));
            self.arrays.len() - 1
        });
        self.program.buffers[index].1 |= is_written;
        index
    }

    pub fn inputs(&self) -> impl Iterator<Item = ArrayId> {
        let values = self.program.sections.iter().flat_map(|section| &section.values);
        values.filter_map(|value| {
            if let Instruction::Load { buffer, .. } = value.1 { Some(self.arrays[buffer]) } else { None }
        })
    }

    pub fn outputs(&self) -> impl Iterator<Item = ArrayId> {
        self.arrays.iter().zip(&self.program.buffers).filter(|(_, buffer)| buffer.1).map(|(&array, _)| array)
    }

    pub fn grid(&self, device: &Device) -> Grid {
        let needs = self.sections.iter().map(|(layout, _)| layout.threads(device));
        let (threads, block) = needs.max().unwrap_or_default();
        Grid::cover(threads, block)
    }

    /// In the order that [`Program`] gives.
    pub fn arguments<'b>(&self, buffers: &'b mut [Storage], is_backwards: bool) -> Result<Args<'b>> {
        let mut args = Args::new().value(is_backwards);
        for (storage, &(_, is_written)) in buffers.iter_mut().zip(&self.program.buffers) {
            args = kernel::add_buffer(args, storage, is_written)?;
        }
        for (section, (layout, scalars)) in self.program.sections.iter().zip(&self.sections) {
            args = add_sizes(scalars.iter().fold(args, kernel::add_value), section, layout);
        }
        Ok(args)
    }
}

fn add_sizes<'a>(mut args: Args<'a>, section: &Section, layout: &Layout) -> Args<'a> {
    for (access, strides) in layout.accesses.iter().zip(&section.accesses) {
        args = args.value(match layout.walk {
            Walk::Wide(lanes) if strides[0] == Stride::One => access.places.start / lanes,
            _ => access.places.start,
        });
        let steps = access.places.steps.iter().zip(strides).filter(|(_, stride)| **stride == Stride::Any);
        args = steps.fold(args, |args, (&step, _)| args.value(step as usize));
    }
    let divisor = |value: usize| Divisor::new(value, section.is_narrow);
    args = layout.axes.iter().fold(args, |args, &len| args.value(divisor(len)));
    match layout.walk {
        Walk::Tiles => layout.tiles().into_iter().fold(args, |args, count| args.value(divisor(count))),
        Walk::Wide(_) => args,
        Walk::Spread(_) => args.value(layout.len()),
        Walk::Runs => args.value(layout.runs().1).value(divisor(layout.runs().0)),
        Walk::Reduce { team, .. } => {
            let fastest = if team == Team::Warp { layout.parts() } else { layout.results };
            args.value(layout.results * layout.parts())
                .value(layout.reduced)
                .value(layout.part_len)
                .value(divisor(fastest))
        }
    }
}
