//! Copies between a slice and ordinary host memory.

use super::bytes::validate;
use super::copy::require_same_len;
use super::pinning::{self, Pin, is_pinned};
use super::slice::DeviceSlice;
use super::staging::{Lanes, Trip};
use crate::backend::Space;
use crate::device::observer::{self, Work};
use crate::device::{Claim, Mode, Touch};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::DeviceCopy;

// The example `transfer` measures both.
/// From this size on, several threads beat the driver's one.
const STAGE_FROM: usize = 8 << 20;
/// From this size on, registering beats one thread's copy.
const REGISTER_FROM: usize = 32 << 20;

const HUGE_PAGE: usize = 2 << 20;

/// How bytes travel between pageable host memory and a GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// Whichever of the others is fastest for the size.
    #[default]
    Fastest,
    /// One call to the driver.
    Plain,
    /// Several threads copy through pinned chunks, while the device copies others.
    Staged,
    /// The host memory is pinned for the time of the copy.
    Registered,
}

impl<T: DeviceCopy> DeviceSlice<T> {
    /// Overwrites the elements with `values`, which must be as many. Waits for the work that uses them.
    ///
    /// That clears a fault, if they are all that it poisoned.
    #[track_caller]
    pub fn copy_from_slice(&mut self, values: &[T]) -> Result<()> {
        self.copy_from_slice_by(values, Route::Fastest)
    }

    /// As [`DeviceSlice::copy_from_slice`], by a route of the caller's choice.
    #[track_caller]
    pub fn copy_from_slice_by(&mut self, values: &[T], route: Route) -> Result<()> {
        let claim @ Claim { touch, tracker, .. } = self.claim(self.overwrite())?;
        require_same_len(self.len(), values.len())?;
        observer::observed(None, Work::Upload, &[claim], || {
            let _guard = tracker.wait(touch)?;
            // SAFETY: `values` is as long as the slice, whose uses have ended.
            unsafe { self.travel(values.as_ptr() as u64, true, route) }?;
            tracker.set_clean(touch);
            Ok(())
        })
    }

    /// Waits for the work that writes the elements, and copies them out.
    ///
    /// Fails with the fault that spoiled them, if one did. An empty view answers for its whole buffer, so
    /// `slice(..0).to_vec()` checks for a fault and copies nothing.
    #[track_caller]
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.download(Route::Fastest)
    }

    /// As [`DeviceSlice::to_vec`], into `values`, which must be as many.
    #[track_caller]
    pub fn copy_to_slice(&self, values: &mut [T]) -> Result<()> {
        self.copy_to_slice_by(values, Route::Fastest)
    }

    /// As [`DeviceSlice::copy_to_slice`], by a route of the caller's choice.
    #[track_caller]
    pub fn copy_to_slice_by(&self, values: &mut [T], route: Route) -> Result<()> {
        self.claim(Mode::Read)?;
        require_same_len(values.len(), self.len())?;
        if !T::__ALWAYS_VALID {
            return self.download(route).map(|checked| values.copy_from_slice(&checked));
        }
        // SAFETY: `values` is as long as the slice, and any bytes are valid in it.
        unsafe { self.read(values.as_mut_ptr(), route) }
    }

    #[track_caller]
    fn download(&self, route: Route) -> Result<Vec<T>> {
        let mut values = Vec::<T>::new();
        values.try_reserve_exact(self.len()).map_err(|_| {
            Error::new(ErrorKind::OutOfMemory, format!("the host has no room for {} bytes", self.bytes()))
        })?;
        prefer_huge_pages(values.as_ptr().addr(), self.bytes());
        // SAFETY: there is room for the elements, and they are written and checked before they count.
        unsafe {
            self.read(values.as_mut_ptr(), route)?;
            validate(values.as_ptr(), self.len())?;
            values.set_len(self.len());
        }
        Ok(values)
    }

    /// # Safety
    /// `to` has room for the elements.
    #[track_caller]
    unsafe fn read(&self, to: *mut T, route: Route) -> Result<()> {
        let claim @ Claim { touch, tracker, .. } = self.claim(Mode::Read)?;
        let seen = if self.is_empty() { &[][..] } else { &[claim] };
        observer::observed(None, Work::OnHost, seen, || {
            let _guard = tracker.wait(touch)?;
            tracker.check_poison(if self.is_empty() { Touch::ALL } else { touch })?;
            // SAFETY: the caller's promise, and nothing writes the slice.
            unsafe { self.travel(to as u64, false, route) }
        })
    }

    /// # Safety
    /// `host` is as long as the slice, and no work uses either in a way that conflicts.
    unsafe fn travel(&self, host: u64, upload: bool, route: Route) -> Result<()> {
        let context = self.storage().home.context();
        let trip = Trip { host, device: self.address(), bytes: self.bytes(), upload };
        if trip.bytes == 0 {
            return context.backend.check();
        }
        let lanes = Lanes::of(context)?;
        let over_the_bus = self.storage().space == Space::Device;
        let route = match route {
            _ if !over_the_bus => Route::Plain,
            Route::Fastest if context.backend.properties().ordinal.is_none() => Route::Plain,
            Route::Fastest => fastest(trip, lanes.threads),
            chosen => chosen,
        };
        // Staging and registering can each be refused, and then the driver's own way still works.
        // SAFETY: the caller's promise, and the pin ends with this call.
        unsafe {
            if let Some(outcome) = (route == Route::Staged).then(|| lanes.stage(trip)).flatten() {
                return outcome;
            }
            let _pin =
                (route == Route::Registered).then(|| Pin::new(&context.backend, host, trip.bytes, !upload));
            pinning::copy(&lanes, trip, self.seams())
        }
    }
}

fn fastest(trip: Trip, threads: usize) -> Route {
    match trip.bytes {
        bytes if bytes < STAGE_FROM || is_pinned(trip.host, bytes) => Route::Plain,
        _ if threads > 2 => Route::Staged,
        REGISTER_FROM.. => Route::Registered,
        _ => Route::Plain,
    }
}

/// Filling a new vector is mostly page faults, and this makes them few.
fn prefer_huge_pages(address: usize, bytes: usize) {
    let (start, end) = (address.next_multiple_of(HUGE_PAGE), (address + bytes) / HUGE_PAGE * HUGE_PAGE);
    if start < end {
        // SAFETY: the range lies in the vector, and this advice changes no contents.
        unsafe { libc::madvise(start as _, end - start, libc::MADV_HUGEPAGE) };
    }
}
