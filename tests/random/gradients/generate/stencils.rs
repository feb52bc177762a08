//! Elementwise kernels and stencils, whose backward passes become gathers, and their near misses.

use terrane::prelude::*;

use super::{Generator, Level, Parameters};
use crate::code::Code;

/// A thread's coordinate, and the data's extent along it.
#[derive(Clone)]
struct Axis {
    at: Code<usize>,
    extent: Code<usize>,
}

/// What keeps a thread's neighbours within the data.
#[derive(Clone, Copy, PartialEq)]
enum Border {
    /// Only threads that have all their neighbours run.
    Interior,
    Tested,
    Clamped,
    Periodic,
    /// Only the flat index is tested, so a neighbour may lie in another row.
    Flat,
}

fn flatten(axes: &[Axis]) -> Code<usize> {
    let (last, others) = axes.split_last().expect("a grid has an axis");
    others.iter().rfold(last.at.clone(), |outer, Axis { at, extent }| code!(#outer * #extent + #at))
}

fn all(conditions: impl IntoIterator<Item = Code<bool>>) -> Code<bool> {
    conditions.into_iter().reduce(|a, b| code!(#a && #b)).unwrap_or_else(|| code!(true))
}

impl<F: Float> Generator<'_, F> {
    pub(super) fn stencil(&mut self) -> (Grid, Code<()>) {
        use Border::{Clamped, Flat, Interior, Periodic, Tested};
        let Parameters { x, z, y, n, extents: arguments, .. } = self.parameters;
        let dimensions = self.pick(&[1, 1, 2, 2, 3]);
        let extents = self.reshape(dimensions);
        let block = self.block(dimensions);
        let mut grid = self.grid(&extents, block);
        let border = self.pick(&[Interior, Interior, Interior, Tested, Tested, Clamped, Periodic, Flat]);
        let radius = self.pick(&[0usize, 1, 1, 1, 2]);
        let at = ["cx", "cy", "cz"].map(|name| self.variable::<usize>(name));
        let [cx, cy, cz] = &at;
        let has_constant_extents = self.one_in(4);
        let mut axes = Vec::new();
        for ((at, argument), extent) in at.iter().zip(arguments).zip(&extents) {
            let extent = if has_constant_extents { code!(#extent) } else { argument.code() };
            axes.push(Axis { at: at.code(), extent });
        }
        let margin = if border == Interior { radius } else { 0 };
        let guard = all(axes.iter().map(|axis| self.guard(axis, margin)));
        let index = flatten(&axes);

        self.scope.integers.push((Level::Thread, cx.code()));
        let mut value = code!(#x[#index]);
        for _ in 0..self.rng.usize(1..=3) {
            let neighbour = self.neighbour(&axes, border, radius);
            let c = self.constant();
            value = code!(#value + #neighbour * #c);
            self.scope.floats.push(neighbour);
        }
        if self.one_in(4) {
            let others = [code!(#index / 2), code!(#n - 1 - #index), code!(2 * #index % #n), cx.code()];
            let other = self.pick(&others);
            value = code!(#value + #z[#other]);
        }
        if border == Interior && self.one_in(4) {
            let Axis { at, extent } = &axes[dimensions - 1];
            let pitch = code!(#n / #extent);
            value = code!({
                let mut sum = #value;
                for k in 0..=2 * #radius { sum += #x[#index - #at * #pitch + (#at + k - #radius) * #pitch]; }
                sum
            });
        }
        self.offer_common_element();
        let factor = if self.one_in(3) { code!(0.4.cast()) } else { self.bounded() };
        let store = self.store(&index, &code!(#value * #factor));
        let is_inside = all(axes.iter().map(|axis| self.guard(axis, 0)));

        let body = match self.rng.u8(..12) {
            0..3 => code!(if !#guard { return; } #store;),
            3 | 4 => code!(if #guard { #store; } else if #is_inside { #y[#index] = #x[#index]; }),
            5 if dimensions == 1 => code!(for #cx in (global_idx().x..#n).step_by(global_dim().x) {
                if #guard { #store; }
            }),
            // Several threads have one index, as the rows overlap or an axis of the grid goes unused.
            6 | 7 => {
                grid = self.grid(&[extents[0], 5], [8, 4, 1]);
                code!(if #index + 1 < #n {
                    atomic::add(&mut #y[#index], #x[#index] * #x[#index + 1] / 4.cast());
                })
            }
            8 | 9 if margin == 0 && !extents.contains(&0) => {
                let [w, h, d] = self.extents;
                let width = w.min(block[0]);
                grid = Grid::new((w / width, h, d), width);
                store
            }
            _ => code!(if #guard { #store; }),
        };
        (grid, code!(let (#cx, #cy, #cz) = (global_idx().x, global_idx().y, global_idx().z); #body;))
    }

    /// That a coordinate is at least `margin` from both ends of its axis.
    fn guard(&mut self, Axis { at, extent }: &Axis, margin: usize) -> Code<bool> {
        match self.rng.u8(..5) {
            0..3 if margin == 0 => code!(#at < #extent),
            0 => code!(#at >= #margin && #at < #extent.saturating_sub(#margin)),
            1 => code!(!(#at < #margin || #at + #margin >= #extent)),
            2 => code!(#at.wrapping_sub(#margin) < #extent.saturating_sub(2 * #margin)),
            3 => code!((#margin as i32..#extent as i32 - #margin as i32).contains(&(#at as i32))),
            _ => code!(#at >= #margin && #at + #margin < #extent),
        }
    }

    /// An element at most `radius` away along each axis.
    fn neighbour(&mut self, axes: &[Axis], border: Border, radius: usize) -> Code<F> {
        let Parameters { x, z, .. } = self.parameters;
        let slice = self.pick(&[x, x, z]);
        let mut moved = axes.to_vec();
        let mut tests = Vec::new();
        let mut flat = flatten(axes);
        let mut pitch = code!(1);
        for (Axis { at, extent }, moved) in axes.iter().zip(&mut moved) {
            let k = self.rng.usize(..=radius);
            let is_ahead = self.rng.bool();
            if k > 0 {
                tests.push(if is_ahead { code!(#at + #k < #extent) } else { code!(#at >= #k) });
                flat = match (border, is_ahead) {
                    (Border::Flat, true) => code!(#flat.wrapping_add(#k * #pitch)),
                    (Border::Flat, false) => code!(#flat.wrapping_sub(#k * #pitch)),
                    (_, true) => code!(#flat + #k * #pitch),
                    (_, false) => code!(#flat - #k * #pitch),
                };
                moved.at = match (border, is_ahead) {
                    (Border::Clamped, true) => code!((#at + #k).min(#extent - 1)),
                    (Border::Clamped, false) => code!(#at.saturating_sub(#k)),
                    (Border::Periodic, true) => code!((#at + #k) % #extent),
                    (Border::Periodic, false) => code!((#at + #k * #extent - #k) % #extent),
                    (_, true) => code!(#at + #k),
                    (_, false) => code!(#at - #k),
                };
            }
            pitch = code!(#pitch * #extent);
        }
        let index = flatten(&moved);
        let either = self.pick(&[&index, &flat]);
        let test = all(tests);
        match border {
            Border::Interior => code!(#slice[#either]),
            Border::Tested => code!(if #test { #slice[#either] } else { F::ZERO }),
            Border::Clamped | Border::Periodic => code!(#slice[#index]),
            Border::Flat => code!(#slice.get(#flat).copied().unwrap_or(F::ONE)),
        }
    }
}
