//! Where a tensor's elements lie, and which arrangements a function accepts.

use crate::error::tuple;
use smallvec::SmallVec;

/// A number for each axis.
pub(crate) type PerAxis = SmallVec<[usize; 6]>;

/// The arrangements of elements that a parameter accepts: [`Contiguous`] or [`Strided`].
pub trait Layout: sealed::Sealed {}

/// Row-major order with no gaps, so that element `i` of the slice is element `i` of the flattened tensor.
#[derive(Clone, Copy, Debug)]
pub struct Contiguous;

/// Any strides that are not negative. The slice runs from the first element to the last, gaps included.
#[derive(Clone, Copy, Debug)]
pub struct Strided;

pub(crate) mod sealed {
    pub trait Sealed {
        const IS_CONTIGUOUS: bool;
    }
}

impl Layout for Contiguous {}
impl sealed::Sealed for Contiguous {
    const IS_CONTIGUOUS: bool = true;
}

impl Layout for Strided {}
impl sealed::Sealed for Strided {
    const IS_CONTIGUOUS: bool = false;
}

/// A shape with its strides, which count elements.
#[derive(Debug)]
pub(crate) struct Geometry {
    pub shape: PerAxis,
    pub strides: PerAxis,
    /// How many elements lie from the first to the last.
    pub span: usize,
}

impl Geometry {
    /// Row-major. `None` if the number of elements overflows.
    pub fn contiguous(shape: &[usize]) -> Option<Self> {
        let mut strides: PerAxis = shape.into();
        let mut count = 1usize;
        for (stride, &size) in strides.iter_mut().zip(shape).rev() {
            *stride = count;
            count = count.checked_mul(size)?;
        }
        Some(Self { shape: shape.into(), strides, span: count })
    }

    /// Takes what DLPack says, or gives the complaint. An axis of one element may have any stride.
    pub fn accept<L: Layout>(
        shape: &[i64],
        strides: Option<&[i64]>,
        is_writable: bool,
    ) -> Result<Self, String> {
        let too_large = || format!("has the shape {}, which no memory can hold", tuple(shape));
        let sizes = shape.iter().map(|&size| usize::try_from(size).ok()).collect::<Option<PerAxis>>();
        let mut geometry = sizes.and_then(|sizes| Self::contiguous(&sizes)).ok_or_else(too_large)?;
        let Some(strides) = strides.filter(|_| geometry.span > 0) else { return Ok(geometry) };
        let complaint = |what: &str, remedy: &str| {
            format!("{what}, with the shape {} and the strides {}; {remedy}", tuple(shape), tuple(strides))
        };
        for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
            match usize::try_from(strides[axis]) {
                Ok(stride) if stride == geometry.strides[axis] => {}
                _ if L::IS_CONTIGUOUS => {
                    return Err(complaint("is not contiguous", "pass a contiguous copy"));
                }
                Ok(stride) => geometry.strides[axis] = stride,
                Err(_) => return Err(complaint("has a negative stride", "pass a copy")),
            }
        }
        if !L::IS_CONTIGUOUS {
            geometry.span = geometry.strided_span().ok_or_else(too_large)?;
            if is_writable && geometry.may_repeat_elements() {
                return Err(complaint("is written, but its elements may overlap", "pass a copy"));
            }
        }
        Ok(geometry)
    }

    /// The stride and the size of each axis that has more than one element.
    fn long_axes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.strides.iter().copied().zip(self.shape.iter().copied()).filter(|&(_, size)| size > 1)
    }

    fn strided_span(&self) -> Option<usize> {
        self.long_axes()
            .try_fold(1usize, |span, (stride, size)| span.checked_add(stride.checked_mul(size - 1)?))
    }

    /// False if each axis steps over all that the axes of smaller strides reach.
    fn may_repeat_elements(&self) -> bool {
        let mut axes: SmallVec<[_; 6]> = self.long_axes().collect();
        axes.sort_unstable();
        let mut reach = 0;
        for (stride, size) in axes {
            if stride <= reach {
                return true;
            }
            reach += stride * (size - 1);
        }
        false
    }
}
