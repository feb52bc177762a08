//! Device slices that quotes read.
//!
//! An `Expr` has no lifetime, so it holds a handle in place of a borrow. Each launch then checks what the
//! compiler would have: that the slice is still there, and that nothing else may write it meanwhile.

use super::Arguments;
use crate::device::{Claim, Generation, Mode};
use crate::error::{Error, Result};
use crate::memory::{Buffer, DeviceSlice, SliceHandle};
use crate::quote::Expr;
use crate::quote::splice::Splice;
use crate::tree::{DeviceCopy, Form, Input, Quote, Slot, slot};
use smallvec::SmallVec;
use std::any::Any;
use std::sync::{Arc, RwLockWriteGuard};

struct Spliced<T> {
    handle: SliceHandle<T>,
    /// While the quote shares the buffer, nobody can change it, so launches have nothing to check.
    owner: Option<Arc<Buffer<T>>>,
}

/// A [`Spliced`] of any element type.
pub(super) trait AnySpliced: Send + Sync {
    fn push<'a>(&'a self, arguments: &mut Arguments<'a>);

    /// An input with the elements as they are now, unless they cannot change.
    fn snapshot(&self) -> Result<Option<Quote>>;
}

pub(super) fn as_spliced(shared: &(dyn Any + Send + Sync)) -> Option<&dyn AnySpliced> {
    shared.downcast_ref::<Box<dyn AnySpliced>>().map(|spliced| &**spliced)
}

fn input<T: DeviceCopy>(slice: &DeviceSlice<T>, owner: Option<Arc<Buffer<T>>>) -> Quote {
    let handle = SliceHandle::new(slice);
    let identity = (handle.identity(), Some(std::any::TypeId::of::<T>()));
    let spliced: Box<dyn AnySpliced> = Box::new(Spliced { handle, owner });
    Quote::input::<&'static [T]>(Input::Buffer { identity, shared: Box::new(spliced) })
}

impl<T: DeviceCopy> Spliced<T> {
    fn borrow(&self) -> Result<Borrow<'_>> {
        Ok(Borrow { claim: self.handle.kernel_claim(Mode::Read)?, generation: self.handle.generation })
    }
}

impl<T: DeviceCopy> AnySpliced for Spliced<T> {
    fn push<'a>(&'a self, arguments: &mut Arguments<'a>) {
        arguments.slice(&self.handle);
        if self.owner.is_none() {
            // `slice` has noted the error, if there is one.
            arguments.borrows.extend(self.borrow().ok());
        }
    }

    fn snapshot(&self) -> Result<Option<Quote>> {
        if self.owner.is_some() {
            return Ok(None);
        }
        let device = self.handle.device();
        // SAFETY: the copy writes every element, or the buffer is dropped.
        let mut copy = unsafe { Buffer::uninit(&device, self.handle.len()) }?;
        let _guards = lock_borrows(&mut [self.borrow()?], &[])?;
        copy.copy_from(&device, &self.handle)?;
        let copy = Arc::new(copy);
        Ok(Some(input(&copy, Some(copy.clone()))))
    }
}

impl<T: DeviceCopy> Splice for DeviceSlice<T> {
    type Value = &'static [T];

    fn splice_of_an_expr_or_a_device_copy_value(&self) -> (Quote, Slot<Self::Value>) {
        (input(self, None), slot())
    }
}

impl<T: DeviceCopy> Splice for Arc<Buffer<T>> {
    type Value = &'static [T];

    fn splice_of_an_expr_or_a_device_copy_value(&self) -> (Quote, Slot<Self::Value>) {
        (input(self, Some(self.clone())), slot())
    }
}

/// A launch's read of a slice that a quote borrows.
pub(super) struct Borrow<'a> {
    claim: Claim<'a>,
    generation: Generation,
}

/// While they last, the host cannot start to use the borrowed memory.
pub(super) type Guards<'a> = SmallVec<[RwLockWriteGuard<'a, ()>; 8]>;

/// Checks the borrows of work that makes these claims. The work must be queued before the guards go.
#[inline(never)]
pub(super) fn lock_borrows<'a>(borrows: &mut [Borrow<'a>], claims: &[Claim<'_>]) -> Result<Guards<'a>> {
    crate::backend::callback::refuse_inside()?;
    if borrows.iter().any(|borrow| claims.iter().any(|claim| claim.conflicts(&borrow.claim))) {
        return Err(Error::invalid(
            "a quote reads a slice that the same launch writes; splice a copy, or a view that does not overlap",
        ));
    }
    // Graphs lock in this order too. Of the views of one buffer, the oldest decides.
    borrows.sort_unstable_by_key(|borrow| (borrow.claim.memory_address(), borrow.generation));
    let buffers = borrows.chunk_by(|a, b| a.claim.memory_address() == b.claim.memory_address());
    buffers.map(|views| views[0].claim.tracker.replay_lock.lock_for_quote(views[0].generation)).collect()
}

/// The same code, reading copies of the slices that `quote` borrows, as they are now. It is for a library that
/// launches a quote after its caller may have changed or dropped them.
///
/// The copies are queued, and the result owns them. A buffer that is shared by `Arc` is not copied.
pub fn quote_snapshot<T>(quote: &Expr<T>) -> Result<Expr<T>> {
    let copy = quote.quote.try_replace_inputs(|input| match input.form() {
        Form::Input(_, Input::Buffer { shared, .. }) => {
            as_spliced(&**shared).map_or(Ok(None), AnySpliced::snapshot)
        }
        _ => Ok(None),
    })?;
    Ok(Expr::new(copy))
}
