//! Per-thread memos of what the driver said about contexts.
//!
//! A context's address can be reused once it is released or reset, so each of those ends the global
//! epoch, and a memo counts only in the epoch in which it was made. A hit takes no lock.

#[cfg(all(test, terrane_loom))]
use loom::sync::atomic::AtomicU64;
use std::cell::Cell;
#[cfg(not(all(test, terrane_loom)))]
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// The low half counts the changes that are under way, and the high half those that have ended.
pub(super) struct Epoch(AtomicU64);

const UNDER_WAY: u64 = u32::MAX as u64;

impl Epoch {
    #[cfg(not(all(test, terrane_loom)))]
    pub fn global() -> &'static Self {
        static GLOBAL: Epoch = Epoch(AtomicU64::new(0));
        &GLOBAL
    }

    #[cfg(all(test, terrane_loom))]
    pub fn global() -> &'static Self {
        loom::lazy_static!(static ref GLOBAL: Epoch = Epoch(AtomicU64::new(0)););
        &GLOBAL
    }

    /// Runs something that releases or resets a context. No memo hits or is made meanwhile: another
    /// thread may be handed the old address before `change` returns.
    pub fn change(&self, change: impl FnOnce()) {
        self.0.fetch_add(1, AcqRel);
        change();
        self.0.fetch_add(UNDER_WAY, AcqRel);
    }
}

/// One thread's latest answer to one question.
pub(super) struct Memo<K, V>(Cell<Option<(u64, K, V)>>);

impl<K: Copy + PartialEq, V: Copy> Memo<K, V> {
    pub const fn new() -> Self {
        Self(Cell::new(None))
    }

    #[inline]
    pub fn get<E>(&self, epoch: &Epoch, key: K, ask: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        // Read before asking: read after, it could be the epoch that followed the answer's end.
        let before = epoch.0.load(Acquire);
        if let Some((_, _, value)) = self.0.get().filter(|memo| (memo.0, memo.1) == (before, key)) {
            return Ok(value);
        }
        let value = ask()?;
        if before & UNDER_WAY == 0 && epoch.0.load(Acquire) == before {
            self.0.set(Some((before, key, value)));
        }
        Ok(value)
    }
}

#[cfg(all(test, not(terrane_loom)))]
mod tests {
    use super::*;

    #[test]
    fn only_a_success_in_an_unchanged_epoch_is_kept() {
        let (epoch, memo) = (Epoch(AtomicU64::new(0)), Memo::new());
        let get = |key, answer| memo.get(&epoch, key, || answer);
        assert_eq!(get(1, Err(())), Err(()));
        assert_eq!([get(1, Ok(10)), get(1, Ok(11)), get(2, Ok(12))], [Ok(10), Ok(10), Ok(12)]);
        epoch.change(|| assert_eq!([get(2, Ok(13)), get(2, Ok(14))], [Ok(13), Ok(14)]));
        let interrupted = || {
            epoch.change(|| {});
            Ok::<_, ()>(15)
        };
        assert_eq!(memo.get(&epoch, 2, interrupted), Ok(15));
        assert_eq!([get(2, Ok(16)), get(2, Ok(17))], [Ok(16), Ok(16)]);
    }
}

#[cfg(all(test, terrane_loom))]
mod loom_tests {
    use super::*;
    use loom::sync::{Arc, Mutex};

    /// The driver is a lock around the id of the context that lives at one address.
    fn model(releasers: usize) {
        loom::model(move || {
            let (epoch, driver) = (Epoch::global(), Arc::new(Mutex::new(0)));
            let release = |driver: Arc<Mutex<u32>>| move || epoch.change(|| *driver.lock().unwrap() += 1);
            let threads: Vec<_> =
                (0..releasers).map(|_| loom::thread::spawn(release(driver.clone()))).collect();
            let memo = Memo::new();
            let ask = || Ok::<_, ()>(*driver.lock().unwrap());
            for _ in 0..2 {
                let retained = ask();
                assert!(memo.get(epoch, (), ask) >= retained, "a memo outlived its context");
            }
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            assert_eq!(memo.get(epoch, (), ask), ask());
            assert_eq!(memo.get(epoch, (), || Err(())), ask(), "a quiet epoch hits");
        });
    }

    #[test]
    fn no_memo_outlives_one_release() {
        model(1);
    }

    #[test]
    fn no_memo_outlives_overlapping_releases() {
        model(2);
    }
}
