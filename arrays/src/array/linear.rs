//! Matrix products and Fourier transforms, which the kernel library runs.

use super::Array;
use crate::element::Number;
use crate::engine::{link_fft, link_matmul};
use crate::handle::{Handle, Input};
use crate::op::{Action, DType, Dims, View};
use crate::shape::{check_axis, invalid};
use ndarray::{Axis, NewAxis, s};
use terrane::{Float, Scalar};
use terrane_kernels::Complex;

impl<T: Number> Array<T> {
    /// The matrix product. As in NumPy, a vector counts as a row on the left and a column on the right.
    ///
    /// Matrices of floats go to [`terrane_kernels::matmul()`], and a transposed one is not copied first.
    /// The rest are fused sums of products.
    ///
    /// ```
    /// use terrane_arrays::{Array, Session};
    ///
    /// let a = Array::from_vec(&Session::open()?, (2, 2), vec![1.0, 2.0, 3.0, 4.0]);
    /// assert_eq!(a.matmul(&a.t()).to_vec()?, [5.0, 11.0, 11.0, 25.0]);
    /// # Ok::<(), terrane::Error>(())
    /// ```
    #[doc(alias = "dot")]
    #[track_caller]
    pub fn matmul(&self, other: &Self) -> Self {
        let (left, right) = (&self.handle, &other.handle);
        if let Err(error) = left.view().and(right.view()) {
            return Self::new(Handle::failed(self.session(), error));
        }
        match (self.shape(), other.shape()) {
            (&[m, k], &[inner, n]) if k == inner && matches!(T::__DTYPE, DType::F32 | DType::F64) => {
                link_matmul::<T>();
                Self::new(Handle::create(self.session(), ("matmul", T::__DTYPE), &[], || {
                    let (left, right) = (left.view()?.clone(), right.view_in(self.session())?.clone());
                    Ok(([m, n][..].into(), |new| Ok(Action::Matmul { new, left, right })))
                }))
            }
            ([_, k], [inner, _]) if k == inner => {
                // Another thread's read in between would store every product.
                let _turn = self.session().take_turn();
                (self.slice(s![.., .., NewAxis]) * other).sum_axis(Axis(1))
            }
            ([k], [inner, _]) if k == inner => (self.slice(s![.., NewAxis]) * other).sum_axis(Axis(0)),
            ([k] | [_, k], [inner]) if k == inner => (self * other).sum_axis(Axis(self.ndim() - 1)),
            (a, b) => {
                self.refuse("matmul", &invalid(format!("the shapes {a:?} and {b:?} cannot be multiplied")))
            }
        }
    }
}

impl<T: Number + Float> Array<Complex<T>>
where
    Complex<T>: Number,
{
    /// The discrete Fourier transform along an axis, with NumPy's signs. For several axes, chain the calls.
    ///
    /// ```
    /// use terrane_arrays::{Array, Axis, Complex, Session};
    ///
    /// let signal = Array::from_vec(&Session::open()?, 4, vec![1.0, 0.0, -1.0, 0.0]);
    /// let spectrum = signal.cast::<Complex<f64>>().fft(Axis(0));
    /// assert_eq!(spectrum.norm().to_vec()?, [0.0, 2.0, 0.0, 2.0]);
    /// # Ok::<(), terrane::Error>(())
    /// ```
    #[track_caller]
    pub fn fft(&self, axis: Axis) -> Self {
        self.transform("fft", axis.0, false)
    }

    /// The inverse of [`fft`](Self::fft), which includes dividing by the axis's length.
    #[track_caller]
    pub fn ifft(&self, axis: Axis) -> Self {
        let unscaled = self.transform("ifft", axis.0, true);
        let len: T = self.shape().get(axis.0).map_or(T::ONE, |&len| len.cast());
        Self::from_parts(&(unscaled.re() / len), unscaled.im() / len)
    }

    #[track_caller]
    fn transform(&self, name: &str, axis: usize, inverse: bool) -> Self {
        if let Err(cause) = check_axis(self.shape(), axis) {
            return self.refuse(name, &cause);
        }
        link_fft::<T>();
        let mut order: Dims = (0..self.ndim()).collect();
        order.swap(axis, self.ndim() - 1);
        let rows = self.permute(&order[..]).handle;
        let result = Self::new(Handle::create(
            self.session(),
            (name, <Complex<T> as crate::op::Stored>::__DTYPE),
            &[Input::Array(&rows)],
            || {
                let source = rows.view()?.clone();
                Ok((rows.shape.clone(), move |new: View| Ok(Action::Fft { new, source, inverse })))
            },
        ));
        result.permute(&order[..])
    }
}
