//! Whole kernels. Most have a form for which the backward pass is optimised, or narrowly miss it.

use terrane::prelude::*;

use super::{Generator, Level, Parameters};
use crate::code::Code;
use crate::library::{fold_tile, place_in_block, place_in_grid, tame};

impl<F: Float> Generator<'_, F> {
    /// A block with so many dimensions, which may end in a partial warp.
    pub(super) fn block(&mut self, dimensions: usize) -> [usize; 3] {
        match dimensions {
            1 => [self.pick(&[1, 5, 16, 32, 32, 32, 40, 64, 64, 96]), 1, 1],
            2 => self.pick(&[[4, 4, 1], [8, 4, 1], [32, 2, 1], [5, 7, 1], [16, 3, 1], [1, 8, 1]]),
            _ => self.pick(&[[4, 4, 2], [8, 2, 4], [3, 3, 5], [2, 2, 2], [32, 1, 2]]),
        }
    }

    /// A grid that covers the `extents`, though at times with a block more or less along an axis.
    pub(super) fn grid(&mut self, extents: &[usize], block: [usize; 3]) -> Grid {
        let mut blocks = [1; 3];
        for (axis, extent) in extents.iter().enumerate() {
            let change = self.pick(&[-1, 0, 0, 0, 0, 1]);
            blocks[axis] = extent.div_ceil(block[axis]).saturating_add_signed(change).max(1);
        }
        Grid::new(<(_, _, _)>::from(blocks), <(_, _, _)>::from(block))
    }

    /// Merges the last axes, and at times leaves part of the data out. Gives the extents that remain.
    pub(super) fn reshape(&mut self, dimensions: usize) -> Vec<usize> {
        let [w, h, d] = self.extents;
        self.extents = [[w * h * d, 1, 1], [w, h * d, 1], [w, h, d]][dimensions - 1];
        if self.one_in(4) {
            let axis = self.rng.usize(..dimensions);
            self.extents[axis] = self.rng.usize(..=self.extents[axis]);
        }
        self.extents[..dimensions].to_vec()
    }

    /// Perhaps offers an element that all threads, or those of a block, read. Some only look like one.
    pub(super) fn offer_common_element(&mut self) {
        let z = &self.parameters.z;
        let element = match self.rng.u8(..12) {
            0..3 => code!(#z[0]),
            3 => code!(#z[#z.len() - 1]),
            4 => code!(#z[block_idx().x % #z.len()]),
            5 => code!(#z[thread_idx().y % #z.len()]),
            6 => code!(#z[global_idx().x / 16 % #z.len()]),
            _ => return,
        };
        self.scope.floats.push(element);
    }

    /// Statements that end in a store to `y[index]`.
    pub(super) fn store(&mut self, index: &Code<usize>, value: &Code<F>) -> Code<()> {
        let Parameters { y, s, .. } = self.parameters;
        let (v, declaration) = self.declare(value);
        let changes = self.one_in(4).then(|| self.statements(1)).into_iter().collect::<Code<()>>();
        let condition = self.condition(Level::Thread);
        let store = match self.rng.u8(..12) {
            0 => code!(#y[#index] += #v;),
            1 | 2 => code!(#y[#index] = tame(#y[#index] * #v);),
            3 => code!(if #condition { #y[#index] = #v; }),
            4 => code!(#y[#index] = #v; #y[#index] *= tame(#y[#index]);),
            5 => code!(#y[#index] = #v; #s[#index] = tame(#y[#index] + #s[#index]);),
            _ => code!(#y[#index] = #v;),
        };
        [declaration, changes, store].into_iter().collect()
    }

    pub(super) fn free(&mut self) -> (Grid, Code<()>) {
        let Parameters { x, y, n, .. } = self.parameters;
        let dimensions = self.pick(&[1, 1, 2, 3]);
        let extents = self.reshape(dimensions);
        let block = self.block(dimensions);
        let threads: usize = block.iter().product();
        let i = self.variable("i");
        self.scope.level = Level::Block;
        self.scope.own = Some(i.clone());
        self.scope.may_return = self.rng.bool();
        self.has_whole_warps = threads.is_multiple_of(warp::SIZE) && !self.scope.may_return;
        self.scope.integers = vec![
            (Level::Block, code!(block_idx().x + block_idx().y)),
            (Level::Warp, code!(warp::index())),
            (Level::Thread, code!(place_in_block())),
            (Level::Thread, i.code()),
        ];
        let place = if dimensions == 1 { code!(global_idx().x) } else { code!(place_in_grid()) };
        let mut body = vec![code!(let #i = #place;)];
        let (u, declaration) = self.declare(&code!(#x[#i % #x.len()]));
        body.push(declaration);
        self.offer_common_element();
        let leaf = self.leaf();
        let (v, declaration) = self.declare(&leaf);
        body.push(declaration);
        if self.one_in(3) {
            let array = self.variable("array");
            body.push(code!(let mut #array = [#u, #v, #u * #v, F::ONE];));
            self.scope.arrays.push(array);
        }
        if self.one_in(2) {
            let tile = self.variable::<&mut [F]>("tile");
            body.push(
                code!(let #tile = shared_slice::<F>(#threads); #tile[place_in_block()] = #v; sync_threads();),
            );
            self.scope.tile = Some(tile);
        }
        if self.scope.may_return && self.rng.bool() {
            body.push(code!(if #i >= #n { return; }));
        }
        body.extend([self.statements(2), self.statements(2)]);
        if self.one_in(12) {
            body.push(self.shared_slots(&v, threads));
        }
        let leaf = self.leaf();
        body.push(code!(if #i < #n { #y[#i] = (#u + #v + #leaf) / 4.cast(); }));
        (self.grid(&extents, block), body.into_iter().collect())
    }

    /// A grid of one dimension, whose threads below `n` run the `body` with their index.
    fn for_each_element(
        &mut self,
        body: impl FnOnce(&mut Self, &Code<usize>) -> Code<()>,
    ) -> (Grid, Code<()>) {
        let Parameters { x, n, .. } = self.parameters;
        let i = self.variable("i");
        self.scope.floats.push(code!(#x[#i]));
        let extents = self.reshape(1);
        let block = self.block(1);
        let body = body(self, &i.code());
        let body = match self.rng.bool() {
            true => code!(let #i = global_idx().x; if #i < #n { #body; }),
            false => code!(let #i = global_idx().x; if #i >= #n { return; } #body;),
        };
        (self.grid(&extents, block), body)
    }

    pub(super) fn all_pairs(&mut self) -> (Grid, Code<()>) {
        let Parameters { x, z, n, .. } = self.parameters;
        self.for_each_element(|this, i| {
            this.scope.integers.push((Level::Thread, i.clone()));
            this.offer_common_element();
            let count = this.rng.usize(..=this.extents[0]);
            let ends =
                [n.code(), n.code(), n.code(), code!(#x.len().min(#z.len())), code!(#count), i.clone()];
            let end = this.pick(&ends);
            let sum = this.variable::<F>("sum");
            // Only the statements of the loop's rare exits use this one.
            let (v, declaration) = this.declare(&code!(#x[#i]));
            let rounds = this.repeat(Level::Thread, &end, 5, |inner, j| {
                inner.scope.floats.extend([code!(#x[#j]), code!(#z[#j])]);
                let value = inner.float(1);
                let term = code!(tame((#x[#j] - #v) * #value) / 8.cast());
                let condition = inner.condition(Level::Thread);
                match inner.rng.u8(..10) {
                    0 | 1 => code!(if #j != #i { #sum += #term; }),
                    2 => code!(if #condition { #sum += #term; }),
                    3 => code!(#sum *= F::ONE + #term;),
                    4 => code!(#sum = #sum.max(#term + F::ONE);),
                    5 => code!(#sum += #term * #z[(#i + #j) % #n];),
                    _ => code!(#sum += #term;),
                }
            });
            let store = this.store(i, &code!(tame(#sum)));
            code!(#declaration; let mut #sum = F::ONE; #rounds; #store;)
        })
    }

    /// A warp or a block adds up a row, perhaps twice, and then writes it.
    pub(super) fn rows(&mut self) -> (Grid, Code<()>) {
        let Parameters { x, y, z, extents: [w, h, _], .. } = self.parameters;
        let size: usize = self.extents.iter().product();
        let rows = self.rng.usize(1..=size.min(5));
        self.extents = [size / rows, rows, 1];
        let threads = self.pick(&[32usize, 64]);
        let [row, j] = ["row", "j"].map(|name| self.variable::<usize>(name));
        let sum = self.variable::<F>("sum");
        let is_by_warp = self.rng.bool();
        let (place, first, stride, total) = match is_by_warp {
            true => (code!(global_idx().x / 32), code!(warp::lane()), code!(32), code!(warp::sum(#sum))),
            false => (
                code!(block_idx().x),
                code!(thread_idx().x),
                code!(block_dim().x),
                code!({
                    let tile = shared_slice::<F>(#threads);
                    tile[thread_idx().x] = #sum;
                    sync_threads();
                    fold_tile(tile);
                    tile[0]
                }),
            ),
        };
        let index = code!(#row * #w + #j);
        self.scope.integers.push((Level::Thread, j.code()));
        let pitch = self.pick(&[w.code(), w.code(), w.code(), code!(#w - 1)]);
        let element = code!(#x[#row * #pitch + #j]);
        self.scope.floats = vec![element.clone(), element.clone(), code!(#z[#j]), code!(#z[#row])];
        let is_plain = self.rng.bool();
        let [term, other, value] =
            [(); 3].map(|()| if is_plain { code!(tame(#element * #z[#j])) } else { self.bounded() });
        let mean = self.variable::<F>("mean");
        let second_end = self.pick(&[w.code(), w.code(), code!(#w - 1)]);
        let second_pass = code! {
            let #mean = tame(#sum);
            #sum = F::ZERO;
            for #j in (#first..#second_end).step_by(#stride) { #sum += (#other - #mean) * #element / 8.cast(); }
        };
        let second_pass = self.rng.bool().then_some(second_pass).into_iter().collect::<Code<()>>();
        let value = code!(#value * tame(#sum));
        let store = if is_plain { code!(#y[#index] = #value;) } else { self.store(&index, &value) };
        // Some elements may be left out, or written twice.
        let end = self.pick(&[w.code(), w.code(), w.code(), code!(#w - 1)]);
        let passes = self.pick(&[1usize, 1, 1, 1, 2]);
        let pass = code!(for #j in (#first..#end).step_by(#stride) { #store; });
        let writes = if passes == 1 { pass } else { code!(for _ in 0..#passes { #pass; }) };
        let body = code! {
            let #row = #place;
            if #row >= #h { return; }
            let mut #sum = F::ZERO;
            for #j in (#first..#w).step_by(#stride) { #sum += #term; }
            #sum = #total / 8.cast();
            #second_pass;
            #writes;
        };
        (self.grid(&[rows * if is_by_warp { warp::SIZE } else { threads }], [threads, 1, 1]), body)
    }

    pub(super) fn append(&mut self) -> (Grid, Code<()>) {
        let Parameters { y, counter, .. } = self.parameters;
        self.for_each_element(|this, _| {
            this.offer_common_element();
            let condition = this.condition(Level::Thread);
            let value = this.bounded();
            code!(if #condition { #y[atomic::add(&mut #counter[0], 1) as usize] = #value; })
        })
    }

    pub(super) fn total(&mut self) -> (Grid, Code<()>) {
        let Parameters { x, s, .. } = self.parameters;
        let body =
            code!(if let Some(&x) = #x.get(global_idx().x) { atomic::add(&mut #s[0], tame(x) / 8.cast()); });
        (Grid::cover(self.extents.iter().product::<usize>(), 32), body)
    }
}
