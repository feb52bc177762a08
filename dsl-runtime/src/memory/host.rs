//! The host's direct access to managed and pinned memory.

use super::bytes::validate;
use super::slice::DeviceSlice;
use crate::backend::Space;
use crate::device::observer::{self, Work};
use crate::device::{Claim, Loan, Mode};
use crate::error::{Error, Result};
use crate::tree::DeviceCopy;
use std::fmt;
use std::ops::{Deref, DerefMut};

/// The elements of a [`DeviceSlice`], as a `[T]` for the host to read.
pub struct HostView<'a, T> {
    elements: &'a [T],
    _loan: Loan<'a>,
}

/// The elements of a [`DeviceSlice`], as a `[T]` for the host to change.
pub struct HostViewMut<'a, T> {
    elements: &'a mut [T],
    _loan: Loan<'a>,
}

impl<T: DeviceCopy> DeviceSlice<T> {
    /// Waits for the work that writes the elements, and lends them to the host with no copy.
    ///
    /// Fails if they are not in managed or pinned memory, or with the fault that spoiled them.
    #[track_caller]
    pub fn host(&self) -> Result<HostView<'_, T>> {
        let (start, _loan) = self.lend(Mode::Read)?;
        // SAFETY: the elements are valid, and neither work nor graph writes them during the borrow.
        Ok(HostView { elements: unsafe { std::slice::from_raw_parts(start, self.len()) }, _loan })
    }

    /// As [`DeviceSlice::host`], for writing. It also waits for the work that reads the elements.
    #[track_caller]
    pub fn host_mut(&mut self) -> Result<HostViewMut<'_, T>> {
        let (start, _loan) = self.lend(Mode::Update)?;
        // SAFETY: the elements are valid, and neither work nor graph uses them during the borrow.
        Ok(HostViewMut { elements: unsafe { std::slice::from_raw_parts_mut(start, self.len()) }, _loan })
    }

    #[track_caller]
    fn lend(&self, mode: Mode) -> Result<(*mut T, Loan<'_>)> {
        let claim @ Claim { touch, tracker, .. } = self.host_claim(mode)?;
        self.require_visible()?;
        let guard = observer::observed(None, Work::OnHost, &[claim], || tracker.wait(touch))?;
        tracker.check_poison(touch)?;
        let start = if self.bytes() == 0 { std::ptr::dangling_mut() } else { self.address() as *mut T };
        // SAFETY: the host can see the memory, and nothing writes it.
        unsafe { validate(start, self.len()) }?;
        Ok((start, guard.lend(touch.writes())))
    }

    fn require_visible(&self) -> Result<()> {
        self.storage().home.context().backend.check()?;
        if self.storage().space == Space::Device && self.bytes() > 0 {
            return Err(Error::invalid(
                "the host cannot see device memory; use `to_vec`, or a `ManagedAllocator` or `PinnedAllocator`",
            ));
        }
        Ok(())
    }
}

macro_rules! derefs_to_elements {
    ($($view:ident)*) => {$(
        impl<T> Deref for $view<'_, T> {
            type Target = [T];
            fn deref(&self) -> &[T] {
                self.elements
            }
        }

        impl<T: fmt::Debug> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.elements.fmt(f)
            }
        }
    )*};
}
derefs_to_elements!(HostView HostViewMut);

impl<T> DerefMut for HostViewMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.elements
    }
}
