//! The shipped code of the per-thread context memos, under loom.

#[path = "../../dsl-runtime/src/backend/cuda/epoch.rs"]
mod shipped;

use loom::sync::atomic::AtomicU64;
use loom::sync::{Arc, Mutex};
use shipped::{Epoch, Memo};

#[test]
fn only_a_success_in_an_unchanged_epoch_is_kept() {
    loom::model(|| {
        let (epoch, memo) = (Epoch::new(AtomicU64::new(0)), Memo::new());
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
    });
}

/// The driver is a lock around the id of the context that lives at one address.
fn no_memo_outlives(releases: usize) {
    let mut model = loom::model::Builder::new();
    // One release is checked in full. Two would take minutes.
    model.preemption_bound = (releases > 1).then_some(2);
    model.check(move || {
        let shared = Arc::new((Epoch::new(AtomicU64::new(0)), Mutex::new(0)));
        let release = |_| {
            let shared = shared.clone();
            loom::thread::spawn(move || shared.0.change(|| *shared.1.lock().unwrap() += 1))
        };
        let threads: Vec<_> = (0..releases).map(release).collect();
        let ((epoch, driver), memo) = (&*shared, Memo::new());
        let ask = || Ok::<_, ()>(*driver.lock().unwrap());
        assert!(memo.get(epoch, (), ask).is_ok());
        let retained = ask();
        assert!(memo.get(epoch, (), ask) >= retained, "a memo outlived its context");
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(memo.get(epoch, (), ask), ask());
        assert_eq!(memo.get(epoch, (), || Err(())), ask(), "a quiet epoch hits");
    });
}

#[test]
fn no_memo_outlives_one_release() {
    no_memo_outlives(1);
}

#[test]
fn no_memo_outlives_overlapping_releases() {
    no_memo_outlives(2);
}
