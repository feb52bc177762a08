//! The twins of indexing and of the methods of slices.

use terrane_macros::twin;

use super::index::{DeviceIndex, DeviceIndexMut, IndexMutIsMarked, IndexMutProbe};
use super::intrinsics as raw;
use crate::tree::{Body, DeviceType};

/// What can index a slice. A twin is not borrow-checked, so one method serves both mutabilities.
#[twin]
pub trait SliceIndex<T: DeviceType>:
    std::slice::SliceIndex<[T], Output: DeviceType> + DeviceType + Sized
{
    /// The part of `slice`, or Rust's fault.
    fn select<'a>(self, slice: &'a [T]) -> &'a mut Self::Output;
}

#[twin]
impl<T> SliceIndex<T> for usize {
    fn select<'a>(self, slice: &'a [T]) -> &'a mut T {
        raw::transmute(&slice[self])
    }
}

macro_rules! sequences {
    ($([$($generics:tt)*] $t:ty;)*) => {$(
        #[twin]
        impl<T, I: SliceIndex<T>, $($generics)*> DeviceIndex<I> for $t {
            fn index(&self, index: I) -> &I::Output {
                index.select(self)
            }

            #[plain]
            fn index_mut_twin() -> Option<Body> {
                IndexMutProbe::<I>::on::<Self>().twin()
            }
        }

        #[twin]
        impl<T, I: SliceIndex<T>, $($generics)*> DeviceIndexMut<I> for $t {
            fn index_mut(&mut self, index: I) -> &mut I::Output {
                index.select(self)
            }
        }
    )*};
}
sequences!([] [T]; [const N: usize] [T; N];);

#[twin(SliceMethods)]
impl<T> [T] {
    fn len(&self) -> usize {
        raw::slice_len(self)
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
