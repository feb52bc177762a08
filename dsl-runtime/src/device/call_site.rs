//! The line of source that a launch counts as coming from.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

/// A line of the program, as a [`Profile`](crate::Profile) names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallSite {
    /// The source file's path, as the compiler was given it.
    pub file: &'static str,
    /// Counted from 1.
    pub line: u32,
}

thread_local! {
    /// That of this thread's outermost guard.
    static ENTERED: Cell<Option<CallSite>> = const { Cell::new(None) };
}

/// Ends [`CallSite::enter`] when it is dropped.
#[derive(Debug)]
#[must_use = "launches count as the call site's only while this is alive"]
pub struct CallSiteGuard {
    is_outermost: bool,
    _on_this_thread: PhantomData<*const ()>,
}

impl CallSite {
    /// The line of this call, or of its caller's if that has `#[track_caller]`.
    #[inline]
    #[track_caller]
    pub fn caller() -> Self {
        Self::at(Location::caller())
    }

    /// Has this thread's launches count as this line's, until the guard is dropped. An outer guard comes first.
    ///
    /// It is for a library that launches on its user's behalf. `#[profile_caller]` does it for a whole function.
    #[inline]
    pub fn enter(self) -> CallSiteGuard {
        let is_outermost = ENTERED.get().is_none();
        if is_outermost {
            ENTERED.set(Some(self));
        }
        CallSiteGuard { is_outermost, _on_this_thread: PhantomData }
    }

    /// What a launch that this thread makes at `location` counts as.
    pub(crate) fn of_launch(location: &'static Location<'static>) -> Self {
        ENTERED.get().unwrap_or(Self::at(location))
    }

    #[inline]
    fn at(location: &'static Location<'static>) -> Self {
        Self { file: location.file(), line: location.line() }
    }
}

impl Drop for CallSiteGuard {
    #[inline]
    fn drop(&mut self) {
        if self.is_outermost {
            ENTERED.set(None);
        }
    }
}

impl fmt::Display for CallSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
