//! The twins of the functions in `std::iter`.

use terrane_macros::{DeviceType, twin};

use super::combine::Zip;
use super::{DeviceDoubleEndedIterator, DeviceIntoIterator, DeviceIterator, Hint};
use crate::lang::convert::DeviceClone;

#[twin]
pub fn zip<A: DeviceIntoIterator, B: DeviceIntoIterator>(a: A, b: B) -> Zip<A::Twin, B::Twin> {
    a.into_iter().zip(b)
}

/// At most one item.
#[derive(Clone, DeviceType)]
pub struct Once<T>(pub(in crate::lang) Option<T>);

stand_in!([T] Once<T> => T, back [], exact []);

#[twin]
pub fn once<T>(item: T) -> Once<T> {
    Once(Some(item))
}

#[twin]
pub fn empty<T>() -> Once<T> {
    Once(None)
}

#[twin]
impl<T> DeviceIterator for Once<T> {
    fn next(&mut self) -> Option<T> {
        let item = self.0;
        self.0 = None;
        item
    }

    fn size_hint(&self) -> Hint {
        let len = matches!(self.0, Some(_)) as usize;
        (len, Some(len))
    }
}

#[twin]
impl<T> DeviceDoubleEndedIterator for Once<T> {
    fn next_back(&mut self) -> Option<T> {
        self.next()
    }
}

#[derive(Clone, DeviceType)]
pub struct Repeat<T>(T);

stand_in!([T] Repeat<T> => T);

#[twin]
pub fn repeat<T: DeviceClone>(item: T) -> Repeat<T> {
    Repeat(item)
}

#[twin]
impl<T: DeviceClone> DeviceIterator for Repeat<T> {
    fn next(&mut self) -> Option<T> {
        Some(T::clone(&self.0))
    }

    fn size_hint(&self) -> Hint {
        (usize::MAX, None)
    }
}

#[derive(Clone, DeviceType)]
pub struct RepeatN<T>(T, usize);

stand_in!([T] RepeatN<T> => T, exact []);

#[twin]
pub fn repeat_n<T: DeviceClone>(item: T, count: usize) -> RepeatN<T> {
    RepeatN(item, count)
}

#[twin]
impl<T: DeviceClone> DeviceIterator for RepeatN<T> {
    fn next(&mut self) -> Option<T> {
        self.1 = self.1.checked_sub(1)?;
        Some(if self.1 == 0 { self.0 } else { T::clone(&self.0) })
    }

    fn size_hint(&self) -> Hint {
        (self.1, Some(self.1))
    }
}

#[derive(DeviceType)]
pub struct RepeatWith<T, G: FnMut() -> T>(G);

stand_in!([T, G: FnMut() -> T] RepeatWith<T, G> => T);

#[twin]
pub fn repeat_with<T, G: FnMut() -> T>(make: G) -> RepeatWith<T, G> {
    RepeatWith(make)
}

#[twin]
impl<T, G: FnMut() -> T> DeviceIterator for RepeatWith<T, G> {
    fn next(&mut self) -> Option<T> {
        Some((self.0)())
    }

    fn size_hint(&self) -> Hint {
        (usize::MAX, None)
    }
}

#[derive(DeviceType)]
pub struct FromFn<T, G: FnMut() -> Option<T>>(G);

stand_in!([T, G: FnMut() -> Option<T>] FromFn<T, G> => T);

#[twin]
pub fn from_fn<T, G: FnMut() -> Option<T>>(make: G) -> FromFn<T, G> {
    FromFn(make)
}

#[twin]
impl<T, G: FnMut() -> Option<T>> DeviceIterator for FromFn<T, G> {
    fn next(&mut self) -> Option<T> {
        (self.0)()
    }
}

#[derive(DeviceType)]
pub struct Successors<T, G: FnMut(&T) -> Option<T>>(Option<T>, G);

stand_in!([T, G: FnMut(&T) -> Option<T>] Successors<T, G> => T);

#[twin]
pub fn successors<T, G: FnMut(&T) -> Option<T>>(first: Option<T>, successor: G) -> Successors<T, G> {
    Successors(first, successor)
}

#[twin]
impl<T, G: FnMut(&T) -> Option<T>> DeviceIterator for Successors<T, G> {
    fn next(&mut self) -> Option<T> {
        let item = self.0?;
        self.0 = (self.1)(&item);
        Some(item)
    }

    fn size_hint(&self) -> Hint {
        if let Some(_) = self.0 { (1, None) } else { (0, Some(0)) }
    }
}
