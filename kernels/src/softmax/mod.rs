//! The softmax of each row.

mod gradient;

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

use crate::check::has_shape;
use crate::reduce::{Reduction, unchanged};
use crate::rule::is_recorded;
use crate::share::{Held, Share, in_precision_of};
use crate::team::Team;
use gradient::Softmax;

/// The groups of elements that a thread should hold.
const GROUPS: usize = 4;
const MOST_THREADS: usize = 1024;

/// Sets each row of `y` to the exponentials of that row of `x`, divided by their sum. Both are row-major.
///
/// Nothing overflows, and negative infinity gives zero. A row that has a NaN or positive infinity, or nothing
/// but negative infinity, becomes all NaN. Halves are computed as `f32`s, and rounded once. The bits are the
/// same on every run and every device.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (x, mut y) = (device.upload(&[900.0, 900.0, 1.0, f32::NEG_INFINITY])?, device.zeros(4)?);
/// terrane_kernels::softmax(&device, (2, 2), &x, &mut y)?;
/// assert_eq!(y.to_vec()?, [0.5, 0.5, 1.0, 0.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn softmax<T: Float>(
    on: &impl AsRef<Stream>,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
) -> Result<()> {
    has_shape("softmax", ("x", x.len()), &[rows, cols])?;
    has_shape("softmax", ("y", y.len()), &[rows, cols])?;
    let shape = if x.is_empty() { (0, 0) } else { (rows, cols) };
    if is_recorded!(on, T) {
        return terrane::gradient::apply(on.as_ref(), Softmax { rows: shape.0, cols: shape.1 }, &[x], y);
    }
    in_precision_of!(T, launch(on.as_ref(), shape, x, y))
}

fn launch<T: Float, A: Float, const N: usize>(
    on: &Stream,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
) -> Result<()> {
    // A row has eight threads before any takes a second group, so that neighbours write together.
    let team = Team::new(cols, (cols / 8).clamp(N, GROUPS * N), MOST_THREADS);
    if let Some(share) = Share::<N>::of_row::<A>(team, cols) {
        return softmax_held::launch::<T, A, N>(on, team.grid(rows), share, rows, cols, x, y);
    }

    // SAFETY: the reduction writes all of it.
    let mut totals = unsafe { Buffer::uninit(on, rows) }?;
    let reduction = Reduction {
        identity: Total { peak: A::NEG_INFINITY, sum: A::ZERO },
        combine: &expr!(|a: Total<A>, b: Total<A>| a.plus(b)),
        is_commutative: true,
        finish: &unchanged(),
    };
    let term = expr!(|_: usize, value: T, _: T| Total { peak: value.cast::<A>(), sum: A::ONE });
    reduction.of_rows(on, cols, (x, x), &term, &mut totals)?;
    let share = Share::<N>::of_piece(cols);
    softmax_from_totals::launch(on, share.team.grid(rows * share.pieces(cols)), share, cols, &totals, x, y)
}

/// What lies past the row's end is negative infinity, which counts for nothing.
#[device]
fn load<T: Float, A: Float, const N: usize>(share: Share<N>, row: &[T]) -> Held<A, N> {
    share.load(row, T::NEG_INFINITY).map(|group| group.map(|value| value.cast()))
}

/// A team holds its row in registers, so each element is read once.
#[kernel]
fn softmax_held<T: Float, A: Float, const N: usize>(
    #[comptime] share: Share<N>,
    rows: usize,
    cols: usize,
    x: &[T],
    y: &mut [T],
) {
    let team = share.team;
    if team.index() >= rows {
        return;
    }
    let start = team.start_of(team.index(), cols);
    let mut values = load::<T, A, N>(share, &x[start..][..cols]);

    let mut peak = A::NEG_INFINITY;
    #[unroll]
    for i in 0..share.count() {
        peak = peak.max(values[i / N][i % N]);
    }
    let peak = team.reduce(peak, |a, b| a.max(b));

    let mut sum = A::ZERO;
    #[unroll]
    for i in 0..share.count() {
        values[i / N][i % N] = (values[i / N][i % N] - peak).exp();
        sum += values[i / N][i % N];
    }
    let scale = team.reduce(sum, |a, b| a + b).recip();
    share.store(&mut y[start..][..cols], |i| (values[i / N][i % N] * scale).cast());
}

/// The sum of some exponentials, as `sum * peak.exp()`.
#[derive(Clone, Copy, DeviceType)]
struct Total<T> {
    peak: T,
    sum: T,
}

#[device]
impl<T: Float> Total<T> {
    fn plus(self, other: Self) -> Self {
        let (high, low) = if other.peak > self.peak { (other, self) } else { (self, other) };
        // Two negative infinities have no difference, and must not spoil the sum.
        let gap = if low.peak == T::NEG_INFINITY { low.peak } else { low.peak - high.peak };
        Total { peak: high.peak, sum: low.sum.mul_add(gap.exp(), high.sum) }
    }
}

/// The second pass over rows that are too long to hold. Each team takes one piece of a row.
#[kernel]
fn softmax_from_totals<T: Float, A: Float, const N: usize>(
    #[comptime] share: Share<N>,
    cols: usize,
    totals: &[Total<A>],
    x: &[T],
    y: &mut [T],
) {
    let piece = share.piece(cols);
    let values = load::<T, A, N>(share, &x[piece.start..][..piece.len]);
    let Total { peak, sum } = totals[piece.row];
    let scale = if peak.is_finite() { sum.recip() } else { A::NAN };
    share.store(&mut y[piece.start..][..piece.len], |i| ((values[i / N][i % N] - peak).exp() * scale).cast());
}
