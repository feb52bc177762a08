//! The softmax of each row.

use terrane::Result;
use terrane::prelude::*;

use crate::check::has_shape;
use crate::reduce::{Reduction, unchanged};
use crate::team::Team;

/// The elements that a thread should hold, and the most groups of four that it can.
const SHARE: usize = 16;
const MOST_FOURS: usize = 8;

const MOST_THREADS: usize = 1024;

/// Sets each row of `y` to the exponentials of that row of `x`, divided by their sum. Both are row-major.
///
/// Nothing overflows, and negative infinity gives zero. A row that has a NaN or positive infinity, or nothing
/// but negative infinity, becomes all NaN. The bits are the same on every run and every device.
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
pub fn softmax<T: Float>(
    on: &impl AsRef<Stream>,
    (rows, cols): (usize, usize),
    x: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
) -> Result<()> {
    has_shape("softmax", ("x", x.len()), &[rows, cols])?;
    has_shape("softmax", ("y", y.len()), &[rows, cols])?;
    let (rows, cols) = if x.is_empty() { (0, 0) } else { (rows, cols) };
    // A row has eight threads before any takes a second four, so that neighbours write together.
    let team = Team::new(cols, (cols / 8).clamp(4, SHARE), MOST_THREADS);
    let fours = cols.div_ceil(4 * team.threads);
    // The limit is on registers, of which an `f64` takes two.
    if fours * size_of::<T>() <= MOST_FOURS * size_of::<f32>() {
        return softmax_held::launch(on, team.grid(rows), team, fours, rows, cols, x, y);
    }

    // SAFETY: the reduction writes all of it.
    let mut totals = unsafe { Buffer::uninit(on, rows) }?;
    let reduction = Reduction {
        identity: Total { peak: T::NEG_INFINITY, sum: T::ZERO },
        combine: &expr!(|a: Total<T>, b: Total<T>| a.plus(b)),
        is_commutative: true,
        finish: &unchanged(),
    };
    let term = expr!(|_: usize, peak: T, _: T| Total { peak, sum: T::ONE });
    reduction.of_rows(on.as_ref(), cols, (x, x), &term, &mut totals)?;
    let team = Team::new(cols, SHARE, 256);
    let pieces = cols.div_ceil(team.threads * SHARE);
    softmax_from_totals::launch(on, team.grid(rows * pieces), team, cols, &totals, x, y)
}

/// The part of a row that a thread works on: `fours` groups of four, which the team's others lie between.
#[derive(Clone, Copy, DeviceType)]
struct Share {
    team: Team,
    fours: usize,
}

#[device]
impl Share {
    fn start(self, four: usize) -> usize {
        4 * (four * self.team.threads + self.team.member())
    }

    /// What lies past the row's end is negative infinity, which counts for nothing.
    fn load<T: Float>(self, row: &[T]) -> [[T; 4]; MOST_FOURS] {
        std::array::from_fn(|four| {
            let at = self.start(four);
            if four >= self.fours {
                [T::NEG_INFINITY; 4]
            } else if at + 4 <= row.len() {
                wide::load(row, at)
            } else {
                std::array::from_fn(|k| row.get(at + k).copied().unwrap_or(T::NEG_INFINITY))
            }
        })
    }

    fn store<T: Float>(self, row: &mut [T], values: [[T; 4]; MOST_FOURS], f: impl Fn(T) -> T) {
        #[unroll]
        for four in 0..self.fours {
            let (at, values) = (self.start(four), values[four].map(&f));
            if at + 4 <= row.len() {
                wide::store(row, at, values);
            } else {
                #[unroll]
                for k in 0..3 {
                    if let Some(element) = row.get_mut(at + k) {
                        *element = values[k];
                    }
                }
            }
        }
    }
}

/// A team holds its row in registers, so each element is read once.
#[kernel]
fn softmax_held<T: Float>(
    #[comptime] team: Team,
    #[comptime] fours: usize,
    rows: usize,
    cols: usize,
    x: &[T],
    y: &mut [T],
) {
    if team.index() >= rows {
        return;
    }
    let (share, start) = (Share { team, fours }, team.start_of(team.index(), cols));
    let mut values = share.load(&x[start..][..cols]);

    let mut peak = T::NEG_INFINITY;
    #[unroll]
    for k in 0..4 * fours {
        peak = peak.max(values[k / 4][k % 4]);
    }
    let peak = team.reduce(peak, |a, b| a.max(b));

    let mut sum = T::ZERO;
    #[unroll]
    for k in 0..4 * fours {
        values[k / 4][k % 4] = (values[k / 4][k % 4] - peak).exp();
        sum += values[k / 4][k % 4];
    }
    let scale = team.reduce(sum, |a, b| a + b).recip();
    share.store(&mut y[start..][..cols], values, |value| value * scale);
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
fn softmax_from_totals<T: Float>(
    #[comptime] team: Team,
    cols: usize,
    totals: &[Total<T>],
    x: &[T],
    y: &mut [T],
) {
    let (share, span) = (Share { team, fours: SHARE / 4 }, team.threads * SHARE);
    let (row, first) = (team.index() / cols.div_ceil(span), team.index() % cols.div_ceil(span) * span);
    let (start, len) = (team.start_of(row, cols) + first, span.min(cols - first));
    let Total { peak, sum } = totals[row];
    let scale = if peak.is_finite() { sum.recip() } else { T::NAN };
    share.store(&mut y[start..][..len], share.load(&x[start..][..len]), |value| (value - peak).exp() * scale);
}
