//! A seed's tape: its memory, its steps, and which derivatives are asked of it.

use std::fmt;
use std::ops::Range;

use fastrand::Rng;
use terrane::Args;
use terrane::memory::ViewMut;
use terrane::prelude::*;

use crate::generate::{self, Kernel, Kind};

/// Memory has this many parts. Each is a buffer, but the last two are the halves of one.
pub const PARTS: usize = 5;

/// Elements of one part.
#[derive(Clone)]
pub struct View {
    pub part: usize,
    pub range: Range<usize>,
}

enum Step {
    /// Its slices are `x`, `z`, `y` and `s`. The first two may overlap.
    Launch(Box<Kernel>, [View; 4]),
    Copy {
        to: View,
        from: View,
    },
    Fill(View, f64),
}

impl Step {
    fn uses(&self, part: usize) -> bool {
        match self {
            Self::Launch(_, views) => views.iter().any(|view| view.part == part),
            Self::Copy { to, from } => [to.part, from.part].contains(&part),
            Self::Fill(view, _) => view.part == part,
        }
    }
}

pub struct Program {
    /// No view that a kernel gets is shorter.
    size: usize,
    pub lengths: [usize; PARTS],
    links: Vec<u32>,
    steps: Vec<Step>,
    /// How often the steps are run.
    rounds: usize,
    /// The derivatives are with respect to these.
    pub inputs: Vec<View>,
    /// The views that get a seed in the backward pass.
    pub outputs: Vec<View>,
    pub options: Options,
}

#[derive(Debug)]
pub struct Options {
    /// Whether the inputs are named with `with_respect_to`.
    pub names_inputs: bool,
    pub has_checkpoints: bool,
    pub has_little_room: bool,
    pub is_on_checker: bool,
}

impl Program {
    pub fn new<F: Float>(rng: &mut Rng) -> Self {
        let extents = match rng.u8(..4) {
            0 => [rng.usize(1..=100), 1, 1],
            1 => [rng.choice([4, 8, 32]).unwrap(), rng.usize(1..=2), 2],
            _ => [rng.usize(3..=9), rng.usize(3..=5), rng.usize(3..=4)],
        };
        let size = extents.iter().product();
        let options = Options {
            names_inputs: rng.u8(..3) == 0,
            has_checkpoints: rng.u8(..5) == 0,
            has_little_room: rng.u8(..4) == 0,
            is_on_checker: rng.u8(..5) == 0,
        };
        let mut program = Self {
            size,
            lengths: [(); PARTS].map(|()| if rng.bool() { size } else { size + rng.usize(..12) }),
            links: (0..16).map(|_| rng.u32(..size as u32)).collect(),
            steps: Vec::new(),
            rounds: if options.has_checkpoints || rng.u8(..8) == 0 { rng.usize(2..=5) } else { 1 },
            inputs: Vec::new(),
            outputs: Vec::new(),
            options,
        };
        let mut latest = 0;
        for _ in 0..rng.choice([1, 1, 1, 1, 1, 2, 2, 2, 3, 4]).unwrap() {
            latest = program.add_steps::<F>(rng, extents, latest);
        }
        // The first and the last part of the chain of launches always count.
        for View { part, .. } in program.used_parts() {
            if part == 0 || rng.u8(..3) < 2 - u8::from(program.options.names_inputs) {
                program.inputs.push(program.view(rng, part));
            }
            if part == latest || rng.u8(..3) > 0 {
                program.outputs.push(program.view(rng, part));
            }
        }
        if rng.u8(..16) == 0 {
            let index = rng.usize(..size);
            program.outputs = vec![View { part: latest, range: index..index + 1 }];
        }
        program
    }

    /// Adds a launch that reads the part `source`, and perhaps a copy or a fill. Gives the result's part.
    fn add_steps<F: Float>(&mut self, rng: &mut Rng, extents: [usize; 3], source: usize) -> usize {
        let mut others: Vec<_> = (0..PARTS).filter(|&part| part != source).collect();
        rng.shuffle(&mut others);
        let second = if rng.u8(..4) == 0 { source } else { others[2] };
        let [x, z, mut y, s] = [source, second, others[0], others[1]].map(|part| self.view(rng, part));
        let kind = match rng.u8(..20) {
            0..9 => Kind::Free,
            9..14 => Kind::Stencil,
            14..17 => Kind::AllPairs,
            17..19 => Kind::Rows,
            _ => Kind::Append,
        };
        let kernel = generate::kernel::<F>(rng, kind, extents);
        self.steps.push(Step::Launch(kernel.into(), [x.clone(), z, y.clone(), s.clone()]));
        if kind == Kind::Append {
            // Only the slots' total outlasts them.
            y.range.end = y.range.start + self.size;
            let total = generate::kernel::<F>(rng, Kind::Total, extents);
            self.steps.push(Step::Launch(total.into(), [y.clone(), y.clone(), x, s.clone()]));
            self.steps.push(Step::Fill(y, 0.25));
            return s.part;
        }
        let len = if rng.bool() { self.size } else { rng.usize(..=self.size) };
        let [to, from] = [others[rng.usize(1..4)], y.part].map(|part| {
            let start = rng.usize(..=self.lengths[part] - len);
            View { part, range: start..start + len }
        });
        match rng.u8(..8) {
            0 => self.steps.push(Step::Copy { to, from }),
            1 => self.steps.push(Step::Copy { to: View { part: source, range: 0..len }, from }),
            2 => self.steps.push(Step::Fill(to, 0.25)),
            3 => self.steps.push(Step::Fill(x, 0.0)),
            _ => {}
        }
        y.part
    }

    /// A tape refuses to give derivatives for any other buffer.
    pub fn used_parts(&self) -> Vec<View> {
        let used = (0..PARTS).filter(|&part| self.steps.iter().any(|step| step.uses(part)));
        used.map(|part| View { part, range: 0..self.lengths[part] }).collect()
    }

    fn view(&self, rng: &mut Rng, part: usize) -> View {
        let len = self.lengths[part];
        if rng.bool() {
            return View { part, range: 0..len };
        }
        let start = rng.usize(..=len - self.size);
        View { part, range: start..rng.usize(start + self.size..=len) }
    }

    pub fn run<F: Float>(&self, on: &Stream, memory: &mut Memory<F>) -> terrane::Result<()> {
        let (last, others) = memory.buffers.split_last_mut().expect("there are several buffers");
        let mut parts: Vec<ViewMut<'_, F>> = others.iter_mut().map(|buffer| buffer.slice_mut(..)).collect();
        parts.extend(<[_; 2]>::from(last.split_at_mut(self.lengths[PARTS - 2])));
        for step in self.steps.iter().cycle().take(self.steps.len() * self.rounds) {
            let mut free: Vec<_> = parts.iter_mut().map(Some).collect();
            let mut write = |view: &View| free[view.part].take().unwrap().slice_mut(view.range.clone());
            match step {
                Step::Fill(view, value) => write(view).fill(on, value.cast())?,
                Step::Copy { to, from } => write(to).copy_from(on, &write(from))?,
                Step::Launch(kernel, [x, z, y, s]) => {
                    let [mut y, mut s] = [y, s].map(write);
                    let [x, z] =
                        [x, z].map(|view| free[view.part].as_ref().unwrap().slice(view.range.clone()));
                    if kernel.built.name() == "append" {
                        memory.counter.fill(on, 0)?;
                    }
                    let floats = Args::new().slice(&x).slice(&z).slice_mut(&mut y).slice_mut(&mut s);
                    let slices = floats.slice(&memory.links).slice_mut(&mut memory.counter);
                    let n: usize = kernel.extents.iter().product();
                    let arguments = kernel.extents.into_iter().fold(slices.value(n), Args::value);
                    kernel.built.launch(on, kernel.grid, arguments)?;
                }
            }
        }
        Ok(())
    }

    /// Where a view lies when the parts are laid end to end, as they are on the host.
    pub fn span(&self, view: &View) -> Range<usize> {
        let start: usize = self.lengths[..view.part].iter().sum();
        start + view.range.start..start + view.range.end
    }

    /// The name of an element of the parts laid end to end.
    pub fn element(&self, mut index: usize) -> String {
        let mut part = 0;
        while index >= self.lengths[part] {
            index -= self.lengths[part];
            part += 1;
        }
        format!("part{part}[{index}]")
    }

    pub fn upload<F: Float>(&self, on: &Stream, mut values: &[f64]) -> terrane::Result<Memory<F>> {
        let mut buffers = Vec::new();
        for &len in &self.lengths[..PARTS - 2] {
            buffers.push(upload(on, values.split_off(..len).expect("there is a value for each element"))?);
        }
        buffers.push(upload(on, values)?);
        let cut = self.lengths[PARTS - 2];
        Ok(Memory { buffers, cut, links: on.upload(&self.links)?, counter: on.zeros(1)? })
    }
}

fn upload<F: Float>(on: &Stream, values: &[f64]) -> terrane::Result<Buffer<F>> {
    on.upload(&values.iter().map(|value| value.cast()).collect::<Vec<F>>())
}

pub struct Memory<F: Float> {
    pub buffers: Vec<Buffer<F>>,
    /// Where the last part starts in the last buffer.
    cut: usize,
    links: Buffer<u32>,
    counter: Buffer<u32>,
}

impl<F: Float> Memory<F> {
    pub fn slice(&self, View { part, range }: &View) -> terrane::memory::View<'_, F> {
        match self.buffers.get(*part) {
            Some(buffer) => buffer.slice(range.clone()),
            None => self.buffers[part - 1].slice(self.cut + range.start..self.cut + range.end),
        }
    }

    pub fn download(&self) -> terrane::Result<Vec<f64>> {
        let buffers =
            self.buffers.iter().map(|buffer| buffer.to_vec()).collect::<terrane::Result<Vec<_>>>()?;
        Ok(buffers.concat().into_iter().map(Scalar::cast).collect())
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "part{}[{:?}]", self.part, self.range)
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lengths, links, rounds, inputs, outputs, options, .. } = self;
        writeln!(f, "parts of {lengths:?} elements; links {links:?}; {rounds} rounds; {options:?}")?;
        writeln!(f, "derivatives of {outputs:?} with respect to {inputs:?}")?;
        self.steps.iter().try_for_each(|step| match step {
            Step::Copy { to, from } => writeln!(f, "copy {from:?} to {to:?}"),
            Step::Fill(view, value) => writeln!(f, "fill {view:?} with {value}"),
            Step::Launch(kernel, views) => {
                let Kernel { grid, extents, listing, .. } = &**kernel;
                writeln!(f, "launch {grid:?} with [x, z, y, s] = {views:?}, [w, h, d] = {extents:?}")?;
                write!(f, "{listing}")
            }
        })
    }
}
