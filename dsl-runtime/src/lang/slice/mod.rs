//! The twins of the methods of slices, arrays and strings.

pub mod array;
mod index;
mod iter;
mod order;

use terrane_macros::twin;

pub use array::ArrayMethods;
pub use iter::{ExactMethods, SliceIteration};
pub use order::SliceOrder;

use self::index::SliceIndex;
use super::convert::DeviceClone;
use super::intrinsics as raw;

/// An element, with no check. A twin is not borrow-checked, so this serves both mutabilities.
#[twin]
fn element<T>(slice: &[T], index: usize) -> &mut T {
    raw::transmute(raw::offset(raw::slice_start(slice), index))
}

/// `slice[start..end]`, likewise.
#[twin]
fn part<T>(slice: &[T], start: usize, end: usize) -> &mut [T] {
    raw::slice_from_parts(raw::offset(raw::slice_start(slice), start), raw::wrapping_sub(end, start))
}

/// Lets a method for shared slices call its mutable form.
#[twin]
fn thawed<T>(slice: &[T]) -> &mut [T] {
    raw::transmute(slice)
}

#[twin]
fn require_same_length<T>(destination: &[T], source: &[T]) {
    require!(
        destination.len() == source.len(),
        "copy_from_slice: source slice length ({}) does not match destination slice length ({})",
        source.len(),
        destination.len()
    );
}

#[twin(SliceMethods)]
impl<T> [T] {
    fn len(&self) -> usize {
        raw::slice_len(self)
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn as_ptr(&self) -> *const T {
        raw::slice_start(self)
    }

    fn as_mut_ptr(&mut self) -> *mut T {
        raw::slice_start(self)
    }

    fn get<I: SliceIndex<T>>(&self, index: I) -> Option<&I::Output> {
        if index.fits(self.len()) { Some(index.select_unchecked(self)) } else { None }
    }

    fn get_mut<I: SliceIndex<T>>(&mut self, index: I) -> Option<&mut I::Output> {
        if index.fits(self.len()) { Some(index.select_unchecked(self)) } else { None }
    }

    unsafe fn get_unchecked<I: SliceIndex<T>>(&self, index: I) -> &I::Output {
        index.select_unchecked(self)
    }

    unsafe fn get_unchecked_mut<I: SliceIndex<T>>(&mut self, index: I) -> &mut I::Output {
        index.select_unchecked(self)
    }

    fn first(&self) -> Option<&T> {
        self.get(0)
    }

    fn first_mut(&mut self) -> Option<&mut T> {
        self.get_mut(0)
    }

    fn last(&self) -> Option<&T> {
        self.get(raw::wrapping_sub(self.len(), 1))
    }

    fn last_mut(&mut self) -> Option<&mut T> {
        self.get_mut(raw::wrapping_sub(self.len(), 1))
    }

    fn split_first(&self) -> Option<(&T, &[T])> {
        if let [first, rest @ ..] = self { Some((first, rest)) } else { None }
    }

    fn split_first_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        if let [first, rest @ ..] = self { Some((first, rest)) } else { None }
    }

    fn split_last(&self) -> Option<(&T, &[T])> {
        if let [rest @ .., last] = self { Some((last, rest)) } else { None }
    }

    fn split_last_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        if let [rest @ .., last] = self { Some((last, rest)) } else { None }
    }

    fn split_at(&self, mid: usize) -> (&[T], &[T]) {
        let (left, right) = thawed(self).split_at_mut(mid);
        (left, right)
    }

    fn split_at_mut(&mut self, mid: usize) -> (&mut [T], &mut [T]) {
        require!(mid <= self.len(), "mid > len");
        (part(self, 0, mid), part(self, mid, self.len()))
    }

    fn split_at_checked(&self, mid: usize) -> Option<(&[T], &[T])> {
        if mid <= self.len() { Some(self.split_at(mid)) } else { None }
    }

    fn first_chunk<const N: usize>(&self) -> Option<&[T; N]> {
        if N <= self.len() { Some(raw::transmute(self.as_ptr())) } else { None }
    }

    fn first_chunk_mut<const N: usize>(&mut self) -> Option<&mut [T; N]> {
        if N <= self.len() { Some(raw::transmute(self.as_ptr())) } else { None }
    }

    fn as_chunks<const N: usize>(&self) -> (&[[T; N]], &[T]) {
        let (chunks, rest) = thawed(self).as_chunks_mut::<N>();
        (chunks, rest)
    }

    fn as_chunks_mut<const N: usize>(&mut self) -> (&mut [[T; N]], &mut [T]) {
        require!(N != 0, "chunk size must be non-zero");
        let count = self.len() / N;
        let chunks = raw::slice_from_parts(self.as_ptr(), count);
        (chunks, part(self, raw::wrapping_mul(count, N), self.len()))
    }

    fn swap(&mut self, a: usize, b: usize) {
        let (first, second) = (self[a], self[b]);
        *element(self, a) = second;
        *element(self, b) = first;
    }

    fn reverse(&mut self) {
        let last = raw::wrapping_sub(self.len(), 1);
        for index in 0..self.len() / 2 {
            let (a, b) = (element(self, index), element(self, raw::wrapping_sub(last, index)));
            (*a, *b) = (*b, *a);
        }
    }

    fn rotate_left(&mut self, mid: usize) {
        require!(mid <= self.len(), "assertion failed: mid <= self.len()");
        part(self, 0, mid).reverse();
        part(self, mid, self.len()).reverse();
        self.reverse();
    }

    fn rotate_right(&mut self, k: usize) {
        require!(k <= self.len(), "assertion failed: k <= self.len()");
        self.rotate_left(raw::wrapping_sub(self.len(), k));
    }

    fn fill(&mut self, value: T)
    where
        T: DeviceClone,
    {
        // The last element takes the value itself, which only a user's own `Clone` can tell.
        let len = self.len();
        for index in 0..len {
            *element(self, index) = if raw::wrapping_add(index, 1) < len { T::clone(&value) } else { value };
        }
    }

    fn fill_with<F: FnMut() -> T>(&mut self, mut make: F) {
        for item in self {
            *item = make();
        }
    }

    fn copy_from_slice(&mut self, source: &[T])
    where
        T: Copy,
    {
        require_same_length(self, source);
        for index in 0..self.len() {
            *element(self, index) = *element(source, index);
        }
    }

    fn clone_from_slice(&mut self, source: &[T])
    where
        T: DeviceClone,
    {
        require_same_length(self, source);
        for index in 0..self.len() {
            *element(self, index) = T::clone(element(source, index));
        }
    }
}

#[twin(SliceOfArrays)]
impl<T, const N: usize> [[T; N]] {
    fn as_flattened(&self) -> &[T] {
        thawed(self).as_flattened_mut()
    }

    fn as_flattened_mut(&mut self) -> &mut [T] {
        // Only elements with no size can be too many.
        if std::mem::size_of::<T>() == 0 {
            require!(!raw::mul_overflows(self.len(), N), "slice len overflow");
        }
        raw::slice_from_parts(self.as_ptr(), raw::wrapping_mul(self.len(), N))
    }
}

#[twin(StrMethods)]
impl str {
    fn as_bytes(&self) -> &[u8] {
        raw::transmute(self)
    }

    fn len(&self) -> usize {
        self.as_bytes().len()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// The twins of the functions in `std::slice`.
pub mod functions {
    use super::{raw, twin};

    #[twin]
    pub unsafe fn from_raw_parts<'a, T>(start: *const T, len: usize) -> &'a [T] {
        raw::slice_from_parts(start, len)
    }

    #[twin]
    pub unsafe fn from_raw_parts_mut<'a, T>(start: *mut T, len: usize) -> &'a mut [T] {
        raw::slice_from_parts(start, len)
    }

    #[twin]
    pub fn from_ref<T>(item: &T) -> &[T] {
        raw::slice_from_parts(item, 1)
    }

    #[twin]
    pub fn from_mut<T>(item: &mut T) -> &mut [T] {
        raw::slice_from_parts(item, 1)
    }
}
