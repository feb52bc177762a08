//! The kernels of the norms: one for rows that a team can hold, and two for the pieces of longer rows.

use terrane::prelude::*;

use super::moments::{Constants, Estimate, Frame, Sums};
use crate::share::{Held, Share};

#[derive(Clone, Copy, DeviceType)]
pub(super) struct Plan<const N: usize> {
    pub share: Share<N>,
    /// Whether the mean is subtracted and the bias added.
    pub is_centred: bool,
    /// Whether the weights and biases are loaded along with the row. That saves a wait, and takes registers.
    pub loads_early: bool,
}

#[derive(DeviceType, Arguments)]
pub(super) struct Inputs<'a, T: DeviceCopy> {
    pub x: &'a [T],
    pub weight: &'a [T],
    pub bias: &'a [T],
}

/// A team holds its row in registers, so each element is read once.
#[kernel]
pub(super) fn norm_held<T: Float, A: Float, const N: usize>(
    #[comptime] plan: Plan<N>,
    constants: Constants<A>,
    rows: usize,
    cols: usize,
    inputs: Inputs<'_, T>,
    y: &mut [T],
) {
    let Plan { share, is_centred, loads_early } = plan;
    if share.team.index() >= rows {
        return;
    }
    let start = share.team.start_of(share.team.index(), cols);
    let values = share.load(&inputs.x[start..][..cols], T::ZERO);
    let load_affine = || Affine::load(plan, &inputs, 0, cols);
    let early = if loads_early { load_affine() } else { Affine::unused() };

    let mut estimate = Estimate::<A>::zero();
    #[unroll]
    for i in 0..share.count() {
        estimate = estimate.with(values[i / N][i % N].cast(), constants.inverse_cols);
    }
    let frame = share.team.reduce(estimate, |a, b| a.plus(b)).frame(is_centred, constants);
    let moments = sum_deviations(share, frame, &values, cols).moments(is_centred, frame, constants);

    let affine = if loads_early { early } else { load_affine() };
    share.store(&mut y[start..][..cols], |i| {
        affine.apply(plan, i, moments.normalise(frame.deviation(values[i / N][i % N].cast())))
    });
}

/// The second pass over rows that are too long to hold.
#[kernel]
pub(super) fn sum_pieces<T: Float, A: Float, const N: usize>(
    #[comptime] plan: Plan<N>,
    constants: Constants<A>,
    cols: usize,
    estimates: &[Estimate<A>],
    x: &[T],
    sums: &mut [Sums<A>],
) {
    let share = plan.share;
    let piece = share.piece(cols);
    let values = share.load(&x[piece.start..][..piece.len], T::ZERO);
    let frame = estimates[piece.row].frame(plan.is_centred, constants);
    let total = sum_deviations(share, frame, &values, piece.len);
    if share.team.member() == 0 {
        sums[share.team.index()] = total;
    }
}

/// The last pass over such rows.
#[kernel]
pub(super) fn norm_pieces<T: Float, A: Float, const N: usize>(
    #[comptime] plan: Plan<N>,
    constants: Constants<A>,
    cols: usize,
    estimates: &[Estimate<A>],
    sums: &[Sums<A>],
    inputs: Inputs<'_, T>,
    y: &mut [T],
) {
    let piece = plan.share.piece(cols);
    let values = plan.share.load(&inputs.x[piece.start..][..piece.len], T::ZERO);
    let affine = Affine::load(plan, &inputs, piece.col, piece.len);
    let frame = estimates[piece.row].frame(plan.is_centred, constants);
    let moments = sums[piece.row].moments(plan.is_centred, frame, constants);
    plan.share.store(&mut y[piece.start..][..piece.len], |i| {
        affine.apply(plan, i, moments.normalise(frame.deviation(values[i / N][i % N].cast())))
    });
}

/// The sums over the `len` elements that the team holds.
#[device]
fn sum_deviations<T: Float, A: Float, const N: usize>(
    share: Share<N>,
    frame: Frame<A>,
    values: &Held<T, N>,
    len: usize,
) -> Sums<A> {
    let mut sums = Sums::<A>::zero();
    #[unroll]
    for i in 0..share.count() {
        let deviation = frame.deviation(values[i / N][i % N].cast());
        sums = sums.with(if share.has(i, len) { deviation } else { A::ZERO });
    }
    share.team.reduce(sums, |a, b| a.plus(b))
}

/// The weights and biases of a thread's columns.
#[derive(Clone, Copy, DeviceType)]
struct Affine<T, const N: usize> {
    weights: Held<T, N>,
    biases: Held<T, N>,
}

#[device]
impl<T: Float, const N: usize> Affine<T, N> {
    fn unused() -> Self {
        let zeros: Held<T, N> = std::array::from_fn(|_| [T::ZERO; N]);
        Affine { weights: zeros, biases: zeros }
    }

    /// The loads of biases that are not applied are dropped.
    fn load(plan: Plan<N>, inputs: &Inputs<'_, T>, col: usize, len: usize) -> Self {
        Affine {
            weights: plan.share.load(&inputs.weight[col..][..len], T::ZERO),
            biases: plan.share.load(&inputs.bias[col..][..len], T::ZERO),
        }
    }

    fn apply<A: Float>(&self, plan: Plan<N>, i: usize, normalised: A) -> T {
        let weight: A = self.weights[i / N][i % N].cast();
        let bias: A = self.biases[i / N][i % N].cast();
        if plan.is_centred { normalised.mul_add(weight, bias).cast() } else { (normalised * weight).cast() }
    }
}
