//! Layer norm and RMS norm.

mod gradient;
mod kernels;
mod moments;

use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

use crate::check::{has_shape, invalid, one_for_each};
use crate::reduce::{Reduction, element, unchanged};
use crate::rule::is_recorded;
use crate::share::{Share, in_precision_of};
use crate::team::Team;
use gradient::NormRule;
use kernels::{InputsArgs, Plan, norm_held, norm_pieces, sum_pieces};
use moments::{Constants, Estimate, Sums};

/// The groups of elements that a thread should hold.
const GROUPS: usize = 4;
const MOST_THREADS: usize = 1024;

/// Up to this many elements leave a GPU waiting for each load, with registers to spare.
const FEW_ELEMENTS: usize = 1 << 20;

/// Sets each row of `y` to `(x - mean) / (variance + epsilon).sqrt() * weight + bias`.
///
/// The mean and the variance, which is over `cols`, are those of that row of the row-major `x`. `weight` and
/// `bias` have an element for each column. Halves are computed as `f32`s, and rounded once.
///
/// No finite row overflows, or loses its variance to a large mean. A row of equal elements gives `bias`. A
/// row's bits depend neither on the device nor on the other rows.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (x, mut y) = (device.upload(&[1.0, 5.0, 7.0, 7.0])?, device.zeros(4)?);
/// let (weight, bias) = (device.upload(&[1.0, 2.0])?, device.upload(&[0.0, 10.0])?);
/// terrane_kernels::layer_norm(&device, (2, 2), &x, &weight, &bias, &mut y, 0.0)?;
/// assert_eq!(y.to_vec()?, [-1.0, 12.0, 0.0, 10.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn layer_norm<T: Float>(
    on: &impl AsRef<Stream>,
    shape: (usize, usize),
    x: &DeviceSlice<T>,
    weight: &DeviceSlice<T>,
    bias: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
    epsilon: f64,
) -> Result<()> {
    Norm { shape, x, weight, bias: Some(bias), epsilon }.run("layer_norm", on.as_ref(), y)
}

/// Sets each row of `y` to `x / (mean_square + epsilon).sqrt() * weight`.
///
/// The mean square is that of the row of `x`. It is otherwise as [`layer_norm()`].
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (x, mut y) = (device.upload(&[4.0, -4.0, 0.0, 0.0])?, device.zeros(4)?);
/// terrane_kernels::rms_norm(&device, (2, 2), &x, &device.upload(&[1.0, 2.0])?, &mut y, 0.0)?;
/// assert_eq!(y.to_vec()?, [1.0, -2.0, 0.0, 0.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn rms_norm<T: Float>(
    on: &impl AsRef<Stream>,
    shape: (usize, usize),
    x: &DeviceSlice<T>,
    weight: &DeviceSlice<T>,
    y: &mut DeviceSlice<T>,
    epsilon: f64,
) -> Result<()> {
    Norm { shape, x, weight, bias: None, epsilon }.run("rms_norm", on.as_ref(), y)
}

struct Norm<'a, T: Float> {
    shape: (usize, usize),
    x: &'a DeviceSlice<T>,
    weight: &'a DeviceSlice<T>,
    /// Only a layer norm has one, and only it subtracts the mean.
    bias: Option<&'a DeviceSlice<T>>,
    epsilon: f64,
}

impl<T: Float> Norm<'_, T> {
    fn run(&self, function: &str, on: &Stream, y: &mut DeviceSlice<T>) -> Result<()> {
        let Self { shape: (rows, cols), x, weight, bias, epsilon } = *self;
        has_shape(function, ("x", x.len()), &[rows, cols])?;
        has_shape(function, ("y", y.len()), &[rows, cols])?;
        one_for_each(function, ("weight", weight.len()), cols, "columns")?;
        if let Some(bias) = bias {
            one_for_each(function, ("bias", bias.len()), cols, "columns")?;
        }
        if !(epsilon >= 0.0 && epsilon.is_finite()) {
            return Err(invalid(format!(
                "{function}: `epsilon` is {epsilon}, but must be finite and at least 0"
            )));
        }
        if is_recorded!(on, T) && !x.is_empty() {
            let rule = NormRule { shape: (rows, cols), is_centred: bias.is_some(), epsilon };
            let inputs: Vec<_> = [x, weight].into_iter().chain(bias).collect();
            return terrane::gradient::apply(on, rule, &inputs, y);
        }
        self.queue(on, y)
    }

    fn queue(&self, on: &Stream, y: &mut DeviceSlice<T>) -> Result<()> {
        in_precision_of!(T, launch(on, self, y))
    }
}

fn launch<T: Float, A: Float, const N: usize>(
    on: &Stream,
    norm: &Norm<'_, T>,
    y: &mut DeviceSlice<T>,
) -> Result<()> {
    let Norm { shape, x, weight, bias, epsilon } = *norm;
    let (rows, cols) = if x.is_empty() { (0, 0) } else { shape };
    let constants = Constants::<A>::new(cols, epsilon);
    let is_centred = bias.is_some();
    let inputs = InputsArgs { x, weight, bias: bias.unwrap_or(weight) };
    if let Some(share) = share_of_row::<A, N>(cols) {
        let loads_early = x.len() <= FEW_ELEMENTS && share.team.threads < MOST_THREADS;
        let plan = Plan { share, is_centred, loads_early };
        return norm_held::launch(on, share.team.grid(rows), plan, constants, rows, cols, inputs, y);
    }

    let share = Share::<N>::of_piece(cols);
    let plan = Plan { share, is_centred, loads_early: false };
    let pieces = share.pieces(cols);
    let grid = share.team.grid(rows * pieces);
    // SAFETY: each is written whole before it is read.
    let (mut estimates, mut of_pieces, mut sums) =
        unsafe { (Buffer::uninit(on, rows)?, Buffer::uninit(on, rows * pieces)?, Buffer::uninit(on, rows)?) };

    let inverse_cols = Expr::argument(constants.inverse_cols);
    let term = expr!(|_: usize, value: T, _: T| Estimate::<A>::zero().with(value.cast(), #inverse_cols));
    let combine = &expr!(|a: Estimate<A>, b: Estimate<A>| a.plus(b));
    let first = Reduction { identity: Estimate::zero(), combine, is_commutative: true, finish: &unchanged() };
    first.of_rows(on, cols, (x, x), &term, &mut estimates)?;

    sum_pieces::launch(on, grid, plan, constants, cols, &estimates, x, &mut of_pieces)?;
    let combine = &expr!(|a: Sums<A>, b: Sums<A>| a.plus(b));
    let second = Reduction { identity: Sums::zero(), combine, is_commutative: true, finish: &unchanged() };
    second.of_rows(on, pieces, (&of_pieces, &of_pieces), &element(), &mut sums)?;

    norm_pieces::launch(on, grid, plan, constants, cols, &estimates, &sums, inputs, y)
}

/// A row goes to one warp if that can hold it, as a warp needs no barriers.
fn share_of_row<A, const N: usize>(cols: usize) -> Option<Share<N>> {
    // A row has eight threads before any takes a second group, so that neighbours write together.
    let elements = (cols / 8).clamp(N, GROUPS * N);
    let within = |threads: usize| Share::of_row::<A>(Team::new(cols, elements, threads), cols);
    within(warp::SIZE).or_else(|| within(MOST_THREADS))
}
