//! Soft discs in a box. Each step sorts them into a grid of cells, so that a disc meets only its neighbours.

use std::array;

use terrane::prelude::*;
use terrane_kernels::{exclusive_scan, histogram, map, map_reduce, random, sort_by_key};

/// Cells along each side of the box. A cell is as wide as a disc, and that is the unit of length.
const SIDE: usize = 40;
const DISCS: usize = 1000;
const STEPS: usize = 30;
const STIFFNESS: f32 = 50.0;
const DT: f32 = 0.01;

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceType)]
struct Disc {
    position: [f32; 2],
    velocity: [f32; 2],
}

#[device]
impl Disc {
    fn cell(&self) -> [usize; 2] {
        self.position.map(|x| (x as usize).min(SIDE - 1))
    }

    fn cell_index(&self) -> usize {
        let [column, row] = self.cell();
        row * SIDE + column
    }

    /// The force from `other`, if the two overlap.
    fn push_from(&self, other: &Disc) -> Option<[f32; 2]> {
        let away: [f32; 2] = array::from_fn(|axis| self.position[axis] - other.position[axis]);
        let distance = away.iter().map(|x| x * x).sum::<f32>().sqrt();
        (distance > 0.0 && distance < 1.0).then(|| away.map(|x| x * STIFFNESS * (1.0 - distance) / distance))
    }

    /// The disc one step later.
    fn moved<'a>(mut self, others: impl Iterator<Item = &'a Disc>) -> Self {
        let pushes = others.filter_map(|other| self.push_from(other));
        let force = pushes.fold([0.0; 2], |[x, y], [dx, dy]| [x + dx, y + dy]);
        for ((x, v), f) in self.position.iter_mut().zip(&mut self.velocity).zip(force) {
            *v += f * DT;
            *x += *v * DT;
            if !(0.0..SIDE as f32).contains(x) {
                *v = -*v;
                *x = x.clamp(0.0, SIDE as f32);
            }
        }
        self
    }
}

#[kernel]
fn scatter(discs: &mut [Disc], seed: u64) {
    let i = global_idx().x;
    if let Some(disc) = discs.get_mut(i) {
        let index = |axis| 2 * i + axis;
        disc.position = array::from_fn(|axis| random::uniform::<f32>(seed, index(axis)) * SIDE as f32);
        disc.velocity = array::from_fn(|axis| random::normal(seed, index(axis)));
    }
}

/// The discs of cell `c` are `discs[starts[c]..starts[c + 1]]`, so each row of neighbouring cells is one slice.
#[kernel]
fn step(discs: &[Disc], starts: &[usize], next: &mut [Disc]) {
    let i = global_idx().x;
    let Some(disc) = discs.get(i) else { return };
    let [columns, rows] = disc.cell().map(|c| c.saturating_sub(1)..(c + 2).min(SIDE));
    let near =
        rows.flat_map(|row| &discs[starts[row * SIDE + columns.start]..starts[row * SIDE + columns.end]]);
    next[i] = disc.moved(near);
}

fn main() -> terrane::Result<()> {
    let device = Device::open()?;
    let (mut discs, mut next) = (device.zeros::<Disc>(DISCS)?, device.zeros(DISCS)?);
    let mut cells = device.zeros(DISCS)?;
    let (mut counts, mut starts) = (device.zeros(SIDE * SIDE + 1)?, device.zeros(SIDE * SIDE + 1)?);
    scatter::launch(&device, DISCS, &mut discs, 7)?;

    for _ in 0..STEPS {
        map(&device, &discs, &mut cells, &expr!(|disc| disc.cell_index()))?;
        sort_by_key(&device, &mut cells, &mut discs)?;
        histogram(&device, &cells, &mut counts, &expr!(|cell| cell))?;
        exclusive_scan(&device, &counts, &mut starts, 0, &expr!(|a, b| a + b))?;
        step::launch(&device, DISCS, &discs, &starts, &mut next)?;
        std::mem::swap(&mut discs, &mut next);
    }

    // The last step again on the host, with every pair and no grid.
    let before = next.to_vec()?;
    let expected: Vec<_> = before.iter().map(|disc| disc.moved(before.iter())).collect();
    assert_eq!(discs.to_vec()?, expected);

    let energy = expr!(|disc: Disc| disc.velocity.iter().map(|v| v * v / 2.0).sum::<f32>());
    let energy = map_reduce(&device, &discs, &energy, 0.0, &expr!(|a, b| a + b))?;
    println!("{DISCS} discs have a kinetic energy of {energy:.1} after {STEPS} steps on {device}");
    Ok(())
}
