//! Comparing, searching and sorting slices.

use std::cmp::Ordering;

use terrane_macros::twin;

use super::{element, part};
use crate::lang::cmp::{DeviceOrd, DevicePartialEq, DevicePartialOrd};
use crate::lang::intrinsics as raw;

#[twin]
impl<A: DevicePartialEq<B>, B> DevicePartialEq<[B]> for [A] {
    fn eq(&self, other: &[B]) -> bool {
        if self.len() != other.len() {
            return false;
        }
        for (a, b) in self.iter().zip(other) {
            if *a != *b {
                return false;
            }
        }
        true
    }
}

macro_rules! equal_as_slices {
    ($($a:ty, $b:ty;)*) => {$(
        #[twin]
        impl<A: DevicePartialEq<B>, B, const N: usize> DevicePartialEq<$b> for $a {
            fn eq(&self, other: &$b) -> bool {
                <[A] as PartialEq<[B]>>::eq(self, other)
            }
        }
    )*};
}

equal_as_slices! {
    [A; N], [B; N];
    [A; N], [B];
    [A; N], &[B];
    [A], [B; N];
    &[A], [B; N];
    &mut [A], [B; N];
}

#[twin]
impl DevicePartialEq for str {
    fn eq(&self, other: &str) -> bool {
        *self.as_bytes() == *other.as_bytes()
    }
}

macro_rules! lexicographic {
    ($($std:ident $device:ident $method:ident -> $result:ty, [$equal:pat];)*) => {$(
        #[twin]
        impl<T: $device> $device for [T] {
            fn $method(&self, other: &[T]) -> $result {
                for (a, b) in self.iter().zip(other) {
                    match T::$method(a, b) {
                        $equal => {}
                        order => return order,
                    }
                }
                $std::$method(&self.len(), &other.len())
            }
        }

        #[twin]
        impl<T: $device, const N: usize> $device for [T; N] {
            fn $method(&self, other: &Self) -> $result {
                <[T] as $std>::$method(self, other)
            }
        }
    )*};
}

lexicographic! {
    PartialOrd DevicePartialOrd partial_cmp -> Option<Ordering>, [Some(Ordering::Equal)];
    Ord DeviceOrd cmp -> Ordering, [Ordering::Equal];
}

/// A stable sort by insertion. Its time grows with the square of the length, so it is for short slices.
#[twin]
fn insertion_sort<T, F: FnMut(&T, &T) -> bool>(slice: &mut [T], mut is_less: F) {
    for sorted in 1..slice.len() {
        let (item, mut hole) = (*element(slice, sorted), sorted);
        while hole > 0 && is_less(&item, element(slice, raw::wrapping_sub(hole, 1))) {
            *element(slice, hole) = *element(slice, raw::wrapping_sub(hole, 1));
            hole = raw::wrapping_sub(hole, 1);
        }
        *element(slice, hole) = item;
    }
}

#[twin(SliceOrder)]
impl<T> [T] {
    fn contains(&self, item: &T) -> bool
    where
        T: DevicePartialEq,
    {
        self.iter().any(|element| *element == *item)
    }

    fn starts_with(&self, start: &[T]) -> bool
    where
        T: DevicePartialEq,
    {
        start.len() <= self.len() && *start == *part(self, 0, start.len())
    }

    fn ends_with(&self, end: &[T]) -> bool
    where
        T: DevicePartialEq,
    {
        end.len() <= self.len() && *end == *part(self, raw::wrapping_sub(self.len(), end.len()), self.len())
    }

    fn is_sorted(&self) -> bool
    where
        T: DevicePartialOrd,
    {
        self.windows(2).all(|pair| pair[0] <= pair[1])
    }

    fn binary_search(&self, item: &T) -> Result<usize, usize>
    where
        T: DeviceOrd,
    {
        self.binary_search_by(|element| T::cmp(element, item))
    }

    /// Finds the last match. The number of rounds depends on the length alone, so a warp stays together.
    fn binary_search_by<'a, F: FnMut(&'a T) -> Ordering>(&'a self, mut compare: F) -> Result<usize, usize>
    where
        T: 'a,
    {
        let (mut low, mut count) = (0, self.len());
        if count == 0 {
            return Err(0);
        }
        while count > 1 {
            let middle = raw::wrapping_add(low, count / 2);
            low = if let Ordering::Greater = compare(element(self, middle)) { low } else { middle };
            count = raw::wrapping_sub(count, count / 2);
        }
        match compare(element(self, low)) {
            Ordering::Less => Err(raw::wrapping_add(low, 1)),
            Ordering::Equal => Ok(low),
            Ordering::Greater => Err(low),
        }
    }

    fn binary_search_by_key<'a, K: DeviceOrd, F: FnMut(&'a T) -> K>(
        &'a self,
        wanted: &K,
        mut key: F,
    ) -> Result<usize, usize>
    where
        T: 'a,
    {
        self.binary_search_by(|element| K::cmp(&key(element), wanted))
    }

    fn partition_point<P: FnMut(&T) -> bool>(&self, mut is_before: P) -> usize {
        let (Ok(index) | Err(index)) = self
            .binary_search_by(|element| if is_before(element) { Ordering::Less } else { Ordering::Greater });
        index
    }

    fn sort(&mut self)
    where
        T: DeviceOrd,
    {
        insertion_sort(self, |a, b| *a < *b);
    }

    fn sort_by<F: FnMut(&T, &T) -> Ordering>(&mut self, mut compare: F) {
        insertion_sort(self, |a, b| matches!(compare(a, b), Ordering::Less));
    }

    fn sort_by_key<K: DeviceOrd, F: FnMut(&T) -> K>(&mut self, mut key: F) {
        insertion_sort(self, |a, b| key(a) < key(b));
    }

    fn sort_unstable(&mut self)
    where
        T: DeviceOrd,
    {
        self.sort();
    }

    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        self.sort_by(compare);
    }

    fn sort_unstable_by_key<K: DeviceOrd, F: FnMut(&T) -> K>(&mut self, key: F) {
        self.sort_by_key(key);
    }
}
