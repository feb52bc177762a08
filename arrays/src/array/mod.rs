//! The typed handle. Each file adds one kind of method.

mod create;
mod linear;
mod maths;
mod moments;
mod operators;
mod reduce;
mod shards;
mod transfer;
mod views;

use crate::element::Element;
use crate::handle::{Handle, Input};
use crate::op::{Binary, Function, Unary, Value};
use crate::session::Session;
use crate::shape::invalid;
use std::fmt;
use std::marker::PhantomData;
use terrane::Expr;
use terrane::extend::{quote_names_variable, quote_snapshot};
use terrane::{Device, Result};

/// An array of up to eight axes on a device, or a view of one, whose operations run later and together.
///
/// An operation returns at once. One that is given bad shapes returns a *failed* array, and so does each that
/// uses that; reading one gives an error that names the line at fault.
///
/// A view is an `Array` too, which shares its elements and keeps them alive. [`clone`](Clone::clone) copies them.
///
/// ```
/// use terrane_arrays::{Array, Session, s};
///
/// let session = Session::open()?;
/// let mut a = Array::from_vec(&session, (2, 3), vec![1, 2, 3, 4, 5, 6]);
/// let row = Array::arange(&session, 0, 30, 10);
/// a += &row;
/// let mirrored = a.slice(s![0, ..;-1]);
/// a.slice_mut(s![1, ..]).assign(&mirrored * 2)?;
/// assert_eq!(a.to_vec()?, [1, 12, 23, 46, 24, 2]);
/// assert!((&a + a.t()).to_vec().is_err());
/// # Ok::<(), terrane::Error>(())
/// ```
#[must_use = "an array does nothing unless it is used"]
pub struct Array<T> {
    pub(crate) handle: Handle,
    element: PhantomData<T>,
}

/// A `T`, an `Array<T>` or a reference to one. It is broadcast against the other operands. It is sealed.
pub trait Operand<T>: sealed::AsInput<T> {}

mod sealed {
    pub trait AsInput<T> {
        fn __input(&self) -> crate::handle::Input<'_>;
    }
}
use sealed::AsInput;

impl<T: Element> Operand<T> for T {}
impl<T: Element> Operand<T> for Array<T> {}
impl<T: Element> Operand<T> for &Array<T> {}

impl<T: Element> AsInput<T> for T {
    fn __input(&self) -> Input<'_> {
        Input::Value(Value::new(*self))
    }
}

impl<T: Element> AsInput<T> for Array<T> {
    fn __input(&self) -> Input<'_> {
        Input::Array(&self.handle)
    }
}

impl<T: Element> AsInput<T> for &Array<T> {
    fn __input(&self) -> Input<'_> {
        Input::Array(&self.handle)
    }
}

impl<T: Element> Array<T> {
    pub(crate) fn new(handle: Handle) -> Self {
        Self { handle, element: PhantomData }
    }

    /// The length of each axis. An array that was refused has none.
    pub fn shape(&self) -> &[usize] {
        &self.handle.shape
    }

    /// How many axes it has.
    pub fn ndim(&self) -> usize {
        self.shape().len()
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.handle.view.as_ref().map_or(0, |view| view.len())
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The session that it belongs to.
    pub fn session(&self) -> &Session {
        self.handle.session()
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.session().device()
    }

    /// The error, if its operation or one that it depends on was refused. It does not wait, so it knows nothing
    /// of what fails later, on the worker.
    pub fn check(&self) -> Result<()> {
        self.session().failures().returned(self.handle.view().map(drop))
    }

    #[track_caller]
    fn map<U: Element>(&self, function: Function, inputs: &[Input<'_>]) -> Array<U> {
        Array::new(Handle::map(self.session(), function, U::__DTYPE, inputs))
    }

    #[track_caller]
    fn unary<U: Element>(&self, function: Unary) -> Array<U> {
        self.map(Function::Unary(function), &[Input::Array(&self.handle)])
    }

    #[track_caller]
    fn binary<U: Element>(&self, function: Binary, other: impl Operand<T>) -> Array<U> {
        self.map(Function::Binary(function), &[Input::Array(&self.handle), other.__input()])
    }

    /// A failed array for the operation `name`. If this array has failed, that failure comes first.
    #[track_caller]
    fn refuse<U: Element>(&self, name: &str, cause: &terrane::Error) -> Array<U> {
        Array::new(match self.handle.view() {
            Ok(_) => Handle::refused(self.session(), name, cause),
            Err(error) => Handle::failed(self.session(), error),
        })
    }
}

/// A quote that computes in its turn what `quote` would compute now.
fn deferrable<F>(quote: &Expr<F>) -> terrane::Result<Expr<F>> {
    if quote_names_variable(quote) {
        return Err(invalid(
            "its quote runs later, and so cannot name a `Constant` or a `Global`; splice an `Expr::argument`",
        ));
    }
    quote_snapshot(quote)
}

/// A new array with the same elements. Like any other, it is stored only if it has to be.
impl<T: Element> Clone for Array<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.cast()
    }
}

/// Waits for its elements, and prints them as ndarray does. A failed array prints its error.
impl<T: Element + fmt::Display> fmt::Display for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_ndarray() {
            Ok(elements) => fmt::Display::fmt(&elements, f),
            Err(error) => write!(f, "an array that failed: {error}"),
        }
    }
}

impl<T: Element> fmt::Debug for Array<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array<{}> ", std::any::type_name::<T>())?;
        match self.check() {
            Ok(()) => write!(f, "{:?} on {}", self.shape(), self.device()),
            Err(error) => write!(f, "that failed: {error}"),
        }
    }
}
