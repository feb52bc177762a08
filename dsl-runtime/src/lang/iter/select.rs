//! The adapters that choose items by their values.

use terrane_macros::{DeviceType, twin};

use super::{DeviceDoubleEndedIterator, DeviceIterator, Hint};

#[derive(DeviceType)]
pub struct Filter<I: Iterator, P: FnMut(&I::Item) -> bool> {
    pub(super) iter: I,
    pub(super) predicate: P,
}

stand_in!([I: Iterator, P: FnMut(&I::Item) -> bool] Filter<I, P> => I::Item, back [I: DoubleEndedIterator]);

#[twin]
impl<I: DeviceIterator, P: FnMut(&I::Item) -> bool> DeviceIterator for Filter<I, P> {
    fn next(&mut self) -> Option<I::Item> {
        self.iter.find(&mut self.predicate)
    }

    fn size_hint(&self) -> Hint {
        (0, self.iter.size_hint().1)
    }

    fn each<F: FnMut(I::Item)>(mut self, mut f: F) {
        for item in self.iter {
            if (self.predicate)(&item) {
                f(item);
            }
        }
    }
}

#[twin]
impl<I: DeviceDoubleEndedIterator, P: FnMut(&I::Item) -> bool> DeviceDoubleEndedIterator for Filter<I, P> {
    fn next_back(&mut self) -> Option<I::Item> {
        self.iter.rfind(&mut self.predicate)
    }
}

#[derive(DeviceType)]
pub struct FilterMap<I: Iterator, B, G: FnMut(I::Item) -> Option<B>> {
    pub(super) iter: I,
    pub(super) f: G,
}

stand_in!([I: Iterator, B, G: FnMut(I::Item) -> Option<B>] FilterMap<I, B, G> => B, back [I: DoubleEndedIterator]);

#[twin]
impl<I: DeviceIterator, B, G: FnMut(I::Item) -> Option<B>> DeviceIterator for FilterMap<I, B, G> {
    fn next(&mut self) -> Option<B> {
        self.iter.find_map(&mut self.f)
    }

    fn size_hint(&self) -> Hint {
        (0, self.iter.size_hint().1)
    }

    fn each<F: FnMut(B)>(mut self, mut f: F) {
        for item in self.iter {
            if let Some(item) = (self.f)(item) {
                f(item);
            }
        }
    }
}

#[twin]
impl<I: DeviceDoubleEndedIterator, B, G: FnMut(I::Item) -> Option<B>> DeviceDoubleEndedIterator
    for FilterMap<I, B, G>
{
    fn next_back(&mut self) -> Option<B> {
        self.iter.by_ref().rev().find_map(&mut self.f)
    }
}

#[derive(DeviceType)]
pub struct TakeWhile<I: Iterator, P: FnMut(&I::Item) -> bool> {
    pub(super) iter: I,
    pub(super) predicate: P,
    pub(super) done: bool,
}

stand_in!([I: Iterator, P: FnMut(&I::Item) -> bool] TakeWhile<I, P> => I::Item);

#[twin]
impl<I: DeviceIterator, P: FnMut(&I::Item) -> bool> DeviceIterator for TakeWhile<I, P> {
    fn next(&mut self) -> Option<I::Item> {
        if self.done {
            return None;
        }
        let item = self.iter.next()?;
        self.done = !(self.predicate)(&item);
        if self.done { None } else { Some(item) }
    }

    fn size_hint(&self) -> Hint {
        (0, if self.done { Some(0) } else { self.iter.size_hint().1 })
    }

    fn each<F: FnMut(I::Item)>(mut self, mut f: F) {
        if self.done {
            return;
        }
        for item in self.iter {
            if !(self.predicate)(&item) {
                break;
            }
            f(item);
        }
    }
}

#[derive(DeviceType)]
pub struct SkipWhile<I: Iterator, P: FnMut(&I::Item) -> bool> {
    pub(super) iter: I,
    pub(super) predicate: P,
    pub(super) started: bool,
}

stand_in!([I: Iterator, P: FnMut(&I::Item) -> bool] SkipWhile<I, P> => I::Item);

#[twin]
impl<I: DeviceIterator, P: FnMut(&I::Item) -> bool> DeviceIterator for SkipWhile<I, P> {
    fn next(&mut self) -> Option<I::Item> {
        loop {
            let item = self.iter.next()?;
            if self.started || !(self.predicate)(&item) {
                self.started = true;
                return Some(item);
            }
        }
    }

    fn size_hint(&self) -> Hint {
        (0, self.iter.size_hint().1)
    }
}

#[derive(DeviceType)]
pub struct MapWhile<I: Iterator, B, G: FnMut(I::Item) -> Option<B>> {
    pub(super) iter: I,
    pub(super) f: G,
}

stand_in!([I: Iterator, B, G: FnMut(I::Item) -> Option<B>] MapWhile<I, B, G> => B);

#[twin]
impl<I: DeviceIterator, B, G: FnMut(I::Item) -> Option<B>> DeviceIterator for MapWhile<I, B, G> {
    fn next(&mut self) -> Option<B> {
        (self.f)(self.iter.next()?)
    }

    fn size_hint(&self) -> Hint {
        (0, self.iter.size_hint().1)
    }
}

#[derive(DeviceType)]
pub struct Scan<I: Iterator, S, B, G: FnMut(&mut S, I::Item) -> Option<B>> {
    pub(super) iter: I,
    pub(super) state: S,
    pub(super) f: G,
}

stand_in!([I: Iterator, S, B, G: FnMut(&mut S, I::Item) -> Option<B>] Scan<I, S, B, G> => B);

#[twin]
impl<I: DeviceIterator, S, B, G: FnMut(&mut S, I::Item) -> Option<B>> DeviceIterator for Scan<I, S, B, G> {
    fn next(&mut self) -> Option<B> {
        (self.f)(&mut self.state, self.iter.next()?)
    }

    fn size_hint(&self) -> Hint {
        (0, self.iter.size_hint().1)
    }
}

#[derive(Clone, DeviceType)]
pub struct Fuse<I> {
    pub(super) iter: I,
    pub(super) done: bool,
}

stand_in!([I: Iterator] Fuse<I> => I::Item, back [I: DoubleEndedIterator], exact [I: ExactSizeIterator]);

#[twin]
impl<I: DeviceIterator> DeviceIterator for Fuse<I> {
    fn next(&mut self) -> Option<I::Item> {
        let item = if !self.done { self.iter.next() } else { None };
        self.done = matches!(item, None);
        item
    }

    fn size_hint(&self) -> Hint {
        if self.done { (0, Some(0)) } else { self.iter.size_hint() }
    }

    fn each<F: FnMut(I::Item)>(self, f: F) {
        if !self.done {
            self.iter.each(f);
        }
    }
}

#[twin]
impl<I: DeviceDoubleEndedIterator> DeviceDoubleEndedIterator for Fuse<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        let item = if !self.done { self.iter.next_back() } else { None };
        self.done = matches!(item, None);
        item
    }
}
