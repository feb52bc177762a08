//! Local and shared arrays that live for a few statements, so that they can take each other's memory.

use super::{Generator, Level};
use crate::program::{Array, Phase, ScratchSize, Statement, Transfer, Value};

/// Keeps a program within the limit on shared memory, even if no two of its arrays share any.
const MOST_SHARED_ARRAYS: usize = 12;

impl Generator<'_> {
    /// A short-lived array in scope that passes the test.
    pub(super) fn find_array(&mut self, wanted: impl Fn(Array) -> bool) -> Option<Array> {
        let found: Vec<_> = self.arrays.iter().copied().filter(|&array| wanted(array)).collect();
        (!found.is_empty()).then(|| self.pick(&found))
    }

    /// The statements in an array's scope. The last one logs it, or an element of it.
    fn lifetime(&mut self, array: Array) -> Vec<Statement> {
        self.nested(self.control, |this| {
            this.arrays.push(array);
            let mut body = Vec::new();
            if matches!(array, Array::Scratch(_)) {
                body.push(this.access_to(array));
                body.extend(this.transfer());
                body.extend(this.chance(30).then(|| this.scratch()).flatten());
            }
            if this.fuel > 0 && this.chance(60) {
                this.statements(&mut body);
            }
            let read = match this.chance(60) {
                true => Value::Digest(array),
                false => this.load(array, Level::Thread),
            };
            body.push(Statement::Log(read));
            body
        })
    }

    pub(super) fn scratch(&mut self) -> Option<Statement> {
        if !self.has_scratch {
            return None;
        }
        let size = match self.scratch_sizes.last().copied() {
            Some(last) if self.chance(60) => last,
            _ => self.pick(&[ScratchSize::Short, ScratchSize::Medium, ScratchSize::Long]),
        };
        let first = self.data(Level::Thread);
        let number = self.scratch_sizes.len();
        self.scratch_sizes.push(size);
        Some(Statement::Scratch { number, first, body: self.lifetime(Array::Scratch(number)) })
    }

    /// Copies or swaps two local arrays of one size.
    pub(super) fn transfer(&mut self) -> Option<Statement> {
        let mut numbers: Vec<usize> = self.arrays.iter().filter_map(|array| array.scratch_number()).collect();
        self.rng.shuffle(&mut numbers);
        let to = numbers.pop()?;
        let from = numbers.into_iter().find(|&from| self.scratch_sizes[from] == self.scratch_sizes[to])?;
        Some(Statement::Transfer(self.pick(&[Transfer::Copy, Transfer::Swap]), [to, from]))
    }

    pub(super) fn phases(&mut self) -> Option<Statement> {
        let count = self.rng.usize(2..=3);
        let fits = self.shared_lens.len() + count <= MOST_SHARED_ARRAYS;
        if !self.has_phases || self.control != Level::Block || !fits {
            return None;
        }
        let first_number = self.shared_lens.len();
        for _ in 0..count {
            let len = self.pick(&[64, 64, 100, 200]);
            self.shared_lens.push(len);
        }
        let outer = self.returns.take();
        let phases = (first_number..first_number + count).map(|number| self.phase(number)).collect();
        self.returns = outer;
        Some(Statement::Phases(phases))
    }

    fn phase(&mut self, number: usize) -> Phase {
        Phase {
            number,
            first: self.data(Level::Block),
            own: self.chance(50).then(|| self.data(Level::Thread)),
            body: self.lifetime(Array::Shared(number)),
            ends_with_barrier: self.chance(50),
        }
    }
}
