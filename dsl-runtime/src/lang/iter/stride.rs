//! The adapters that choose items by their place.

use terrane_macros::{DeviceType, twin};

use super::iterator::{each_by_index, nth_in_turn};
use super::{DeviceDoubleEndedIterator, DeviceExactSizeIterator, DeviceIterator, Hint};
use crate::lang::intrinsics as raw;

#[derive(Clone, DeviceType)]
pub struct Rev<I> {
    pub(super) iter: I,
}

stand_in!([I: DoubleEndedIterator] Rev<I> => I::Item, back [], exact [I: ExactSizeIterator]);

#[twin]
impl<I: DeviceDoubleEndedIterator> DeviceIterator for Rev<I> {
    const ITEMS_ARE_PURE: bool = I::ITEMS_ARE_PURE;

    fn next(&mut self) -> Option<I::Item> {
        self.iter.next_back()
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        self.iter.nth_back(n)
    }

    fn size_hint(&self) -> Hint {
        self.iter.size_hint()
    }

    fn item_by_index(&mut self, index: usize) -> I::Item {
        let last = raw::wrapping_sub(self.iter.size_hint().0, 1);
        self.iter.item_by_index(raw::wrapping_sub(last, index))
    }

    fn each<F: FnMut(I::Item)>(self, f: F) {
        self.iter.each_from_back(f);
    }
}

#[twin]
impl<I: DeviceDoubleEndedIterator> DeviceDoubleEndedIterator for Rev<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        self.iter.next()
    }
}

#[derive(Clone, DeviceType)]
pub struct StepBy<I> {
    pub(super) iter: I,
    /// How many items lie before the next: none at first, and then one less than `step`.
    pub(super) skip: usize,
    pub(super) step: usize,
}

stand_in!(
    [I: Iterator] StepBy<I> => I::Item,
    back [I: DoubleEndedIterator + ExactSizeIterator], exact [I: ExactSizeIterator]
);

#[twin]
impl<I: DeviceIterator> DeviceIterator for StepBy<I> {
    const ITEMS_ARE_PURE: bool = I::ITEMS_ARE_PURE;

    fn next(&mut self) -> Option<I::Item> {
        let skip = self.skip;
        self.skip = raw::wrapping_sub(self.step, 1);
        self.iter.nth(skip)
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        if !I::ITEMS_ARE_PURE {
            return nth_in_turn(self, n);
        }
        self.skip = self.skip.saturating_add(n.saturating_mul(self.step));
        self.next()
    }

    fn size_hint(&self) -> Hint {
        map_hint(self.iter.size_hint(), |len| len.saturating_sub(self.skip).div_ceil(self.step))
    }

    fn item_by_index(&mut self, index: usize) -> I::Item {
        self.iter.item_by_index(raw::wrapping_add(self.skip, raw::wrapping_mul(index, self.step)))
    }

    fn each<F: FnMut(I::Item)>(self, f: F) {
        self.iter.each_in_steps(self.skip, self.step, f);
    }
}

#[twin]
impl<I: DeviceDoubleEndedIterator + DeviceExactSizeIterator> DeviceDoubleEndedIterator for StepBy<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        let last = self.iter.len().checked_sub(self.skip)?.checked_sub(1)?;
        self.iter.nth_back(last % self.step)
    }
}

#[derive(Clone, DeviceType)]
pub struct Skip<I> {
    pub(super) iter: I,
    pub(super) n: usize,
}

stand_in!(
    [I: Iterator] Skip<I> => I::Item,
    back [I: DoubleEndedIterator + ExactSizeIterator], exact [I: ExactSizeIterator]
);

#[twin]
impl<I: DeviceIterator> DeviceIterator for Skip<I> {
    const ITEMS_ARE_PURE: bool = I::ITEMS_ARE_PURE;

    fn next(&mut self) -> Option<I::Item> {
        let skip = self.n;
        self.n = 0;
        self.iter.nth(skip)
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        if raw::add_overflows(self.n, n) {
            self.next()?;
            return self.iter.nth(raw::wrapping_sub(n, 1));
        }
        self.n = raw::wrapping_add(self.n, n);
        self.next()
    }

    fn size_hint(&self) -> Hint {
        map_hint(self.iter.size_hint(), |len| len.saturating_sub(self.n))
    }

    fn item_by_index(&mut self, index: usize) -> I::Item {
        self.iter.item_by_index(raw::wrapping_add(self.n, index))
    }

    fn each<F: FnMut(I::Item)>(self, f: F) {
        self.iter.each_in_steps(self.n, 1, f);
    }

    fn each_in_steps<F: FnMut(I::Item)>(mut self, skip: usize, step: usize, f: F) {
        if I::ITEMS_ARE_PURE {
            // No pure iterator has more than `usize::MAX` items.
            self.iter.each_in_steps(self.n.saturating_add(skip), step, f);
        } else {
            self.by_ref().each_in_steps(skip, step, f);
        }
    }
}

#[twin]
impl<I: DeviceDoubleEndedIterator + DeviceExactSizeIterator> DeviceDoubleEndedIterator for Skip<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        if self.iter.len() > self.n { self.iter.next_back() } else { None }
    }
}

#[derive(Clone, DeviceType)]
pub struct Take<I> {
    pub(super) iter: I,
    pub(super) n: usize,
}

stand_in!(
    [I: Iterator] Take<I> => I::Item,
    back [I: DoubleEndedIterator + ExactSizeIterator], exact [I: ExactSizeIterator]
);

#[twin]
impl<I: DeviceIterator> DeviceIterator for Take<I> {
    const ITEMS_BY_INDEX: bool = I::ITEMS_BY_INDEX;
    const ITEMS_ARE_PURE: bool = I::ITEMS_ARE_PURE;

    fn next(&mut self) -> Option<I::Item> {
        self.n = self.n.checked_sub(1)?;
        self.iter.next()
    }

    fn nth(&mut self, n: usize) -> Option<I::Item> {
        let (last, within) = (self.n.checked_sub(1)?, n < self.n);
        self.n = last.saturating_sub(n);
        let item = self.iter.nth(n.min(last));
        if within { item } else { None }
    }

    fn size_hint(&self) -> Hint {
        let (least, most) = self.iter.size_hint();
        (least.min(self.n), Some(if let Some(most) = most { most.min(self.n) } else { self.n }))
    }

    fn item_by_index(&mut self, index: usize) -> I::Item {
        self.iter.item_by_index(index)
    }

    fn each<F: FnMut(I::Item)>(mut self, mut f: F) {
        if I::ITEMS_BY_INDEX {
            each_by_index(self, f);
        } else if self.n > 0 {
            for item in self.iter {
                f(item);
                self.n = raw::wrapping_sub(self.n, 1);
                if self.n == 0 {
                    break;
                }
            }
        }
    }
}

#[twin]
impl<I: DeviceDoubleEndedIterator + DeviceExactSizeIterator> DeviceDoubleEndedIterator for Take<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        let beyond = self.iter.len().saturating_sub(self.n);
        self.n = self.n.checked_sub(1)?;
        self.iter.nth_back(beyond)
    }
}

#[twin]
fn map_hint<F: Fn(usize) -> usize>((least, most): Hint, f: F) -> Hint {
    (f(least), if let Some(most) = most { Some(f(most)) } else { None })
}
