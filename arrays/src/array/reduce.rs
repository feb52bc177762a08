//! Reductions. One of all the elements gives an array with no axes, which broadcasts against any other.

use super::Array;
use crate::element::{Element, Number, Real};
use crate::handle::{Handle, Input};
use crate::op::{Action, Dims, Reduction, View};
use crate::shape::{check_axis, invalid};
use ndarray::Axis;
use terrane::Scalar;

macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident $along:ident $reduction:ident $needs_elements:literal;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self) -> Self {
            self.reduce(stringify!($name), Reduction::$reduction, None, $needs_elements)
        }

        #[doc = concat!("As [`", stringify!($name), "`](Self::", stringify!($name), "), along an axis, which the result lacks.")]
        #[track_caller]
        pub fn $along(&self, axis: Axis) -> Self {
            self.reduce(stringify!($along), Reduction::$reduction, Some(axis.0), $needs_elements)
        }
    )*};
}

impl<T: Element> Array<T> {
    #[track_caller]
    fn reduce(&self, name: &str, reduction: Reduction, axis: Option<usize>, needs_elements: bool) -> Self {
        Self::new(Handle::create(self.session(), (name, T::__DTYPE), &[Input::Array(&self.handle)], || {
            let mut shape = Dims::new();
            if let Some(axis) = axis {
                check_axis(self.shape(), axis)?;
                shape = self.shape().into();
                shape.remove(axis);
            }
            if needs_elements && self.len_along(axis) == 0 {
                return Err(invalid(format!(
                    "there are no elements to choose from in the shape {:?}",
                    self.shape()
                )));
            }
            let source = self.handle.view()?.clone();
            Ok((shape, move |new: View| Ok(Action::Reduce { new, reduction, source, axis })))
        }))
    }

    /// How many elements are reduced to one.
    fn len_along(&self, axis: Option<usize>) -> usize {
        axis.map_or(self.len(), |axis| self.shape().get(axis).copied().unwrap_or(0))
    }
}

impl<T: Number> Array<T> {
    reductions! {
        /// The sum. Integers wrap. Floats are added as a tree, whose shape depends only on the sizes and the kind of device.
        sum sum_axis Sum false;
        /// The product. Integers wrap.
        product product_axis Product false;
    }
}

impl Array<bool> {
    reductions! {
        /// Whether every element is true.
        all all_axis Min false;
        /// Whether some element is true.
        any any_axis Max false;
    }
}

impl<T: Real> Array<T> {
    reductions! {
        /// The least element, or NaN if there is one. It fails if there are none.
        min min_axis Min true;
        /// The greatest element, or NaN if there is one. It fails if there are none.
        max max_axis Max true;
    }

    /// The mean, which is NaN if there are no elements.
    #[track_caller]
    pub fn mean(&self) -> Array<T::Mean> {
        self.average("mean", None)
    }

    /// As [`mean`](Self::mean), along an axis, which the result lacks.
    #[track_caller]
    pub fn mean_axis(&self, axis: Axis) -> Array<T::Mean> {
        self.average("mean_axis", Some(axis.0))
    }

    /// The variance: the sum of the squared distances from the mean, over the count less `ddof`.
    /// That is 0 for a population and 1 for a sample, and cannot be more than the count.
    ///
    /// It is infinite if that sum overflows. The mean's rounding alone can do that, for `f32`s above about 10^23.
    #[track_caller]
    pub fn var(&self, ddof: f64) -> Array<T::Mean> {
        self.variance("var", None, ddof)
    }

    /// As [`var`](Self::var), along an axis, which the result lacks.
    #[track_caller]
    pub fn var_axis(&self, axis: Axis, ddof: f64) -> Array<T::Mean> {
        self.variance("var_axis", Some(axis.0), ddof)
    }

    /// The standard deviation, which is the square root of [`var`](Self::var).
    #[track_caller]
    pub fn std(&self, ddof: f64) -> Array<T::Mean> {
        self.variance("std", None, ddof).sqrt()
    }

    /// As [`std`](Self::std), along an axis, which the result lacks.
    #[track_caller]
    pub fn std_axis(&self, axis: Axis, ddof: f64) -> Array<T::Mean> {
        self.variance("std_axis", Some(axis.0), ddof).sqrt()
    }

    #[track_caller]
    fn average(&self, name: &str, axis: Option<usize>) -> Array<T::Mean> {
        let count: T::Mean = self.len_along(axis).cast();
        self.cast::<T::Mean>().reduce(name, Reduction::Sum, axis, false) / count
    }

    /// In two passes, since the mean of the squares less the square of the mean cancels badly. The second
    /// also sums the distances, to take out what the rounding of the mean adds (Chan, Golub and LeVeque).
    #[track_caller]
    fn variance(&self, name: &str, axis: Option<usize>, ddof: f64) -> Array<T::Mean> {
        let (mut mean, count) = (self.average(name, axis), self.len_along(axis));
        if mean.check().is_ok() && !(0.0..=count as f64).contains(&ddof) {
            return self.refuse(
                name,
                &invalid(format!("`ddof` is {ddof}, but must be from 0 to the count, {count}")),
            );
        }
        if let Some(axis) = axis {
            mean = Array::new(mean.handle.derive(name, |view| {
                let mut view = view.clone();
                view.axes.insert(axis, crate::op::Axis::repeat(1));
                Ok(view)
            }));
        }
        let distance = self.cast::<T::Mean>() - mean;
        let total = |terms: &Array<T::Mean>| terms.reduce(name, Reduction::Sum, axis, false);
        let (squares, drift) = (total(&(&distance * &distance)), total(&distance));
        let excess = &drift / count.cast::<T::Mean>() * &drift;
        let corrected = squares.is_finite().select((&squares - excess).maximum(T::Mean::ZERO), &squares);
        corrected / (count as f64 - ddof).cast::<T::Mean>()
    }
}
