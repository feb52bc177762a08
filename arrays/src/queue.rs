//! The bounded queue between handles and their worker.

use crate::op::Op;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The queue holds this much weight. An operation weighs one, and one more for each `BYTES_PER_WEIGHT` in it.
const CAPACITY: usize = 4096;
const BYTES_PER_WEIGHT: usize = 64 << 10;
/// Waking a thread costs as much as queueing dozens of operations. So a worker that was busy lately looks at
/// the queue after each nap, and is woken only for a result or for this much weight.
const WORTH_WAKING: usize = 512;
const NAP: Duration = Duration::from_millis(1);
const NAPS_BEFORE_SLEEP: usize = 50;

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    has_work: Condvar,
    has_room: Condvar,
}

#[derive(Default)]
struct State {
    ops: Vec<Op>,
    weight: usize,
    is_closed: bool,
    is_urgent: bool,
    worker: Worker,
    blocked: usize,
}

#[derive(Clone, Copy, Default)]
enum Worker {
    #[default]
    Awake,
    Napping,
    Asleep,
}

/// What the queue needs to know about an operation.
#[derive(Clone, Copy)]
pub struct Parcel {
    pub bytes: usize,
    /// Someone may be waiting for it.
    pub is_urgent: bool,
    /// False on the worker's own thread, which would wait for itself.
    pub can_wait: bool,
}

impl Queue {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for room. Gives false, and drops the operation, if the queue is closed.
    pub fn push(&self, op: Op, Parcel { bytes, is_urgent, can_wait }: Parcel) -> bool {
        let mut state = self.lock();
        while can_wait && state.weight >= CAPACITY && !state.is_closed {
            state.blocked += 1;
            state = self.has_room.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.blocked -= 1;
        }
        if state.is_closed {
            // The operation may own handles, whose drops come back here.
            drop(state);
            return false;
        }
        state.ops.push(op);
        state.weight += 1 + bytes / BYTES_PER_WEIGHT;
        state.is_urgent |= is_urgent || state.weight >= WORTH_WAKING;
        if let (Worker::Asleep, _) | (Worker::Napping, true) = (state.worker, state.is_urgent) {
            state.worker = Worker::Awake;
            drop(state);
            self.has_work.notify_one();
        }
        true
    }

    /// Waits for operations, and swaps them all for the empty `ops`. Gives false once it is closed and drained.
    pub fn take(&self, ops: &mut Vec<Op>) -> bool {
        let (mut state, mut naps) = (self.lock(), 0);
        // A worker that took each operation as it came would fight the handles for the lock.
        while !state.is_closed && !state.is_urgent && (naps == 0 || state.ops.is_empty()) {
            naps += 1;
            state.worker = if naps <= NAPS_BEFORE_SLEEP { Worker::Napping } else { Worker::Asleep };
            state = match state.worker {
                Worker::Asleep => self.has_work.wait(state).unwrap_or_else(PoisonError::into_inner),
                _ => self.has_work.wait_timeout(state, NAP).unwrap_or_else(PoisonError::into_inner).0,
            };
        }
        (state.worker, state.weight, state.is_urgent) = (Worker::Awake, 0, false);
        std::mem::swap(&mut state.ops, ops);
        if state.blocked > 0 {
            self.has_room.notify_all();
        }
        !ops.is_empty()
    }

    /// Refuses further operations. Those in the queue can still be taken.
    pub fn close(&self) {
        self.lock().is_closed = true;
        self.has_work.notify_one();
        self.has_room.notify_all();
    }
}
