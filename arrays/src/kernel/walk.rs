//! How a fused kernel's threads find their elements.

use super::body::{Body, Point};
use super::functions::{combine, identity};
use super::memory::{self, Block, declare};
use super::{Program, Section, Team, Walk};
use crate::op::Code;
use terrane::prelude::*;
use terrane::{BuiltKernel, KernelBuilder, Result};

/// The threads in a GPU's block.
pub const THREADS: usize = 256;
/// The elements that a GPU's thread takes at a time: enough loads in flight to saturate the memory.
pub const LANES: usize = 4;
/// The side of a tile, which a block covers.
pub const TILE: usize = (THREADS * LANES).isqrt();
/// The most elements in a run.
pub const RUN: usize = 4096;

/// A number to divide by with a multiplication (Granlund and Montgomery).
#[derive(Clone, Copy, DeviceType)]
pub struct Divisor {
    value: usize,
    multiplier: u64,
    shift: u32,
}

impl Divisor {
    /// Exact for dividends below 2^31 if `is_narrow`, and else below 2^63.
    pub fn new(value: usize, is_narrow: bool) -> Self {
        let shift = value.next_power_of_two().ilog2();
        let scale = 1u128 << (shift + if is_narrow { 31 } else { 63 });
        Self { value, multiplier: (scale / value.max(1) as u128 + 1) as u64, shift }
    }
}

#[device]
impl Divisor {
    /// The quotient and the remainder.
    fn divide(self, dividend: usize, is_narrow: bool) -> (usize, usize) {
        let quotient = if is_narrow {
            let product = (((dividend as u32) << 1) as u64).wrapping_mul(self.multiplier as u32 as u64);
            ((product >> 32) as u32).wrapping_shr(self.shift) as usize
        } else {
            let product = ((dividend << 1) as u128).wrapping_mul(self.multiplier as u128);
            ((product >> 64) as usize).wrapping_shr(self.shift)
        };
        (quotient, dividend.wrapping_sub(quotient.wrapping_mul(self.value)))
    }
}

impl Program {
    pub fn build(&self) -> Result<BuiltKernel> {
        let mut builder = KernelBuilder::new(self.name());
        if self.sections.iter().any(|section| matches!(section.walk, Walk::Spread(LANES) | Walk::Tiles)) {
            // Unless it is told that fewer blocks will do, ptxas saves registers by making loads wait for each other.
            builder = builder.max_threads(THREADS).min_blocks(4);
        }
        let (is_backwards, block) = (builder.value::<bool>(), Symbol::<usize>::new("block"));
        let buffers = self.buffers.iter();
        let buffers: Vec<_> =
            buffers.map(|&(dtype, is_written)| memory::buffer(&mut builder, dtype, is_written)).collect();
        let sections = self.sections.iter().map(|section| {
            let body = Body::new(section, &buffers, &mut builder);
            let axes = (0..section.rank).map(|_| builder.value()).collect();
            let mut walker = Walker { section, body, axes, block: &block, builder: &mut builder };
            match section.walk {
                Walk::Wide(lanes) => walker.wide(lanes),
                Walk::Spread(lanes) => walker.spread(lanes),
                Walk::Tiles => walker.tiles(),
                Walk::Runs => walker.runs(),
                Walk::Reduce { kept, team, lanes } => walker.reduce(kept, team, lanes),
            }
        });
        let sections = sections.collect::<Result<Block>>()?;
        Ok(builder.build(&expr! {
            let #block = (if #is_backwards { grid_dim().x.wrapping_sub(block_idx().x + 1) } else { block_idx().x }) as u32 as usize;
            #(#sections)*
        }))
    }
}

struct Walker<'a> {
    section: &'a Section,
    body: Body<'a>,
    axes: Vec<Symbol<Divisor>>,
    /// The number that this block works as.
    block: &'a Symbol<usize>,
    builder: &'a mut KernelBuilder,
}

impl Walker<'_> {
    fn thread(&self) -> Expr<usize> {
        expr!(#(self.block.expr()) * block_dim().x + thread_idx().x)
    }

    fn divide(&self, block: &mut Block, dividend: &Expr<usize>, by: &Expr<Divisor>) -> [Expr<usize>; 2] {
        let [quotient, remainder] = ["quotient", "remainder"].map(Symbol::<usize>::new);
        block.push(expr!(let (#quotient, #remainder) = #by.divide(#dividend, #(self.section.is_narrow));));
        [quotient.expr(), remainder.expr()]
    }

    /// The point that comes at `position` in the row-major order of these axes.
    fn unravel(&self, block: &mut Block, position: &Expr<usize>, axes: &[Symbol<Divisor>]) -> Point {
        let mut point = vec![position.clone(); axes.len()];
        for axis in (1..axes.len()).rev() {
            [point[axis - 1], point[axis]] = self.divide(block, &point[axis], &axes[axis]);
        }
        point
    }

    /// The points that begin with `outer`, at `lanes` positions of the other axes, `gap` apart from `first`.
    fn points(
        &self,
        block: &mut Block,
        outer: &[Expr<usize>],
        first: &Expr<usize>,
        gap: usize,
        lanes: usize,
    ) -> Vec<Point> {
        let point = |lane: usize| {
            let position = declare::<usize>(block, &expr!(#first.wrapping_add(#(lane * gap))));
            [outer, &self.unravel(block, &position, &self.axes[outer.len()..])].concat()
        };
        (0..lanes).map(point).collect()
    }

    /// The work at all of a thread's [`points`](Self::points) together, or one by one if some lie past the `end`.
    fn bunch(
        &self,
        outer: &[Expr<usize>],
        [first, end]: [Expr<usize>; 2],
        gap: usize,
        lanes: usize,
    ) -> Result<Expr<()>> {
        let at = Symbol::<usize>::new("at");
        let work = |lanes: usize| -> Result<Expr<()>> {
            let mut block = Block::new();
            let points = self.points(&mut block, outer, &at, gap, lanes);
            self.body.run(&mut block, &points, lanes > 1 && gap == 1)?;
            Ok(block.into_iter().collect())
        };
        let one = work(1)?;
        if lanes == 1 {
            return Ok(expr!(let #at = #first; if #at < #end { #one }));
        }
        let all = work(lanes)?;
        Ok(expr! {
            let #at = #first;
            let past = #at + #((lanes - 1) * gap + 1);
            if past <= #end {
                #all
            } else {
                let mut #at = #at;
                #[unroll(1)]
                while #at < #end {
                    #one;
                    #at += #gap;
                }
            }
        })
    }

    fn wide(&mut self, lanes: usize) -> Result<Expr<()>> {
        self.bunch(&[], [expr!(#(self.thread()) * #lanes), expr!(#(self.axes[0]).value)], 1, lanes)
    }

    fn spread(&mut self, lanes: usize) -> Result<Expr<()>> {
        let len = self.builder.value::<usize>();
        let first = expr!(#(self.block.expr()) * #(lanes * THREADS) + thread_idx().x);
        self.bunch(&[], [first, len.expr()], THREADS, lanes)
    }

    fn tiles(&mut self) -> Result<Expr<()>> {
        /// The threads in a row of a tile.
        const WIDTH: usize = TILE / LANES;
        let [across, down] = [(); 2].map(|()| self.builder.value::<Divisor>());
        let (mut find, (outer, sides)) = (Block::new(), self.axes.split_at(self.axes.len() - 2));
        let [rest, right] = self.divide(&mut find, self.block, &across);
        let [plane, below] = self.divide(&mut find, &rest, &down);
        let row = declare::<usize>(&mut find, &expr!(#below * TILE + thread_idx().x / WIDTH));
        let mut point = self.unravel(&mut find, &plane, outer);
        point.push(row.expr());
        let columns = [expr!(#right * TILE + thread_idx().x % WIDTH), expr!(#(sides[1]).value)];
        let work = self.bunch(&point, columns, WIDTH, LANES)?;
        Ok(expr! {
            #(#find)*
            if #row < #(sides[0]).value {
                #work
            }
        })
    }

    fn runs(&mut self) -> Result<Expr<()>> {
        let (threads, runs) = (self.builder.value::<usize>(), self.builder.value::<Divisor>());
        let (mut find, mut work, column) = (Block::new(), Block::new(), Symbol::<usize>::new("column"));
        let (outer, last) = self.axes.split_at(self.axes.len() - 1);
        let [row, run] = self.divide(&mut find, &self.thread(), &runs);
        let mut point = self.unravel(&mut find, &row, outer);
        point.push(column.expr());
        self.body.run(&mut work, &[point], false)?;
        Ok(expr! {
            if #(self.thread()) < #threads {
                #(#find)*
                let first = #run * RUN;
                for #column in first..#(last[0]).value.min(first + RUN) {
                    #(#work)*
                }
            }
        })
    }

    fn reduce(&mut self, kept: usize, team: Team, lanes: usize) -> Result<Expr<()>> {
        let [teams, len, part_len] = [(); 3].map(|()| self.builder.value::<usize>());
        let fastest = self.builder.value::<Divisor>();
        let [number, at] = ["team", "at"].map(Symbol::<usize>::new);
        let (folds, width): (_, usize) = (&self.section.folds, if team == Team::Warp { 32 } else { 1 });
        let dtype = |fold: &super::Fold| self.section.values[fold.value].0;

        let mut start = Block::new();
        let [slow, fast] = self.divide(&mut start, &number, &fastest);
        let (result, part) = if team == Team::Warp { (slow, fast) } else { (fast, slow) };
        let outer = self.unravel(&mut start, &result, &self.axes[..kept]);
        let totals = folds
            .iter()
            .map(|fold| memory::bind_mut(&mut start, dtype(fold), &identity(fold.reduction, dtype(fold))));
        let totals = totals.collect::<Result<Vec<Code>>>()?;

        let step = |lanes: usize| -> Result<Expr<()>> {
            let mut block = Block::new();
            let points = self.points(&mut block, &outer, &at, width, lanes);
            let values = self.body.run(&mut block, &points, false)?;
            for (fold, total) in folds.iter().zip(&totals) {
                // In pairs, which rounds less than in a row, and leaves one step that waits for the last round.
                let mut terms = std::collections::VecDeque::from(values[fold.value].clone());
                while let Some(term) = terms.pop_front() {
                    let other = terms.pop_front();
                    let both = combine(fold.reduction, dtype(fold), other.as_ref().unwrap_or(total), &term)?;
                    match other {
                        Some(_) => terms.push_back(memory::bind(&mut block, dtype(fold), &both)?),
                        None => block.push(memory::update(dtype(fold), total, &both)?),
                    }
                }
            }
            Ok(block.into_iter().collect())
        };
        let end = Symbol::<usize>::new("end");
        let counts = if lanes == 1 { vec![1] } else { vec![lanes, 1] };
        let loops = counts.into_iter().map(|lanes| -> Result<Expr<()>> {
            let work: Expr<()> = step(lanes)?;
            let is_left = expr!(#at.wrapping_add(#((lanes - 1) * width)) < #end);
            let round = expr!(#work; #at = #at.wrapping_add(#(lanes * width)););
            // A warp's lanes keep enough loads in flight, and more rounds at once are slower.
            Ok(match team == Team::Warp {
                true => expr!(#[unroll(1)] while #is_left { #round }),
                false => expr!(while #is_left { #round }),
            })
        });
        let loops = loops.collect::<Result<Block>>()?;

        let (mut meet, mut write) = (Block::new(), Block::new());
        for (fold, total) in folds.iter().zip(&totals) {
            for bit in 0..width.ilog2() {
                let other =
                    memory::bind(&mut meet, dtype(fold), &memory::exchange(dtype(fold), total, 1 << bit)?)?;
                meet.push(memory::update(
                    dtype(fold),
                    total,
                    &combine(fold.reduction, dtype(fold), total, &other)?,
                )?);
            }
            write.push(self.body.buffers[fold.buffer].store(&number, total)?);
        }
        Ok(expr! {
            let (#number, member) = (#(self.thread()) / #width, thread_idx().x % #width);
            if #number < #teams {
                #(#start)*
                let first = #part * #part_len;
                let (mut #at, #end) = (first + member, #len.min(first + #part_len));
                #(#loops)*
                #(#meet)*
                if member == 0 {
                    #(#write)*
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Divisor;

    #[test]
    fn divisors_are_exact_up_to_their_limits() {
        for (is_narrow, limit) in [(true, 1usize << 31), (false, 1 << 63)] {
            let near_powers = (1..limit.ilog2()).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
            for value in near_powers.chain([7, 4095, 641, limit - 1]) {
                let last = (limit - 1) / value * value;
                for dividend in [0, value - 1, value, last - 1, last, limit - 1] {
                    let found = Divisor::new(value, is_narrow).divide(dividend, is_narrow);
                    assert_eq!(found, (dividend / value, dividend % value), "{dividend} / {value}");
                }
            }
        }
    }
}
