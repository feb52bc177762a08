//! One opening of a device: the streams that its `synchronize` waits for.
//!
//! When it closes, or the process exits, its work ends first, so that no print or fault goes unseen.

use super::context::{Context, Lease};
use super::queue::Queue;
use super::retire;
use crate::backend::callback;
use crate::error::Result;
use crate::sync::{exclusive, lock};
use std::sync::{Arc, Mutex, OnceLock, Weak};

pub(super) struct Opening {
    pub default: Arc<Queue>,
    /// The other streams, with those that were dropped but may still have work or failures.
    others: Mutex<Vec<Arc<Queue>>>,
    /// Absent for the opening that cached resources use.
    lease: Option<Arc<Lease>>,
}

static OPEN: Mutex<Vec<Weak<Opening>>> = Mutex::new(Vec::new());

/// The process that opened a device. A forked child cannot use its parent's.
static PROCESS: OnceLock<u32> = OnceLock::new();

impl Opening {
    pub fn new(context: &Arc<Context>, lease: Option<Arc<Lease>>) -> Result<Arc<Self>> {
        let opening = Arc::new(Self { default: Queue::new(context)?, others: Mutex::default(), lease });
        // Handlers run newest first, so each back end's own must be registered before one of ours.
        static HOOKS: [OnceLock<()>; 2] = [const { OnceLock::new() }; 2];
        PROCESS.get_or_init(std::process::id);
        let is_gpu = context.backend.properties().ordinal.is_some();
        // SAFETY: `at_exit` does not unwind, and may run twice.
        HOOKS[usize::from(is_gpu)].get_or_init(|| _ = unsafe { libc::atexit(at_exit) });
        let mut open = lock(&OPEN);
        open.retain(|opening| opening.strong_count() > 0);
        open.push(Arc::downgrade(&opening));
        Ok(opening)
    }

    pub fn adopt(&self, queue: &Arc<Queue>) {
        let mut others = lock(&self.others);
        others.retain(|queue| Arc::strong_count(queue) > 1 || !is_spent(queue).unwrap_or(false));
        others.push(queue.clone());
    }

    fn queues(&self) -> Vec<Arc<Queue>> {
        lock(&self.others).clone()
    }

    pub fn synchronize(&self) -> Result<()> {
        let others = self.queues();
        let queues = || std::iter::once(&self.default).chain(&others);
        let drained = queues().try_for_each(|queue| queue.drain());
        if !callback::is_inside() {
            retire::run_due();
        }
        drained?;
        queues().try_for_each(|queue| queue.lock()?.ledger.deliver())
    }
}

/// Whether a stream has nothing left to run or to tell.
fn is_spent(queue: &Queue) -> Result<bool> {
    let submitted = queue.lock()?.submitted;
    if !queue.is_done(submitted)? {
        return Ok(false);
    }
    queue.settle_ended(submitted)?;
    Ok(!queue.lock()?.ledger.has_undelivered())
}

fn close(queues: &[Arc<Queue>]) {
    for queue in queues {
        let _ = queue.drain();
        let _ = queue.lock().map(|mut state| state.ledger.warn_of_undelivered());
    }
}

impl Drop for Opening {
    fn drop(&mut self) {
        let mut queues = std::mem::take(exclusive(&mut self.others));
        queues.insert(0, self.default.clone());
        let lease = self.lease.take();
        let finish = move || {
            close(&queues);
            drop(lease);
        };
        if callback::is_inside() { retire::after(Default::default(), finish) } else { finish() }
    }
}

extern "C" fn at_exit() {
    if PROCESS.get() != Some(&std::process::id()) {
        return;
    }
    retire::stop();
    let open: Vec<_> = lock(&OPEN).iter().filter_map(Weak::upgrade).collect();
    for opening in open {
        close(std::slice::from_ref(&opening.default));
        close(&opening.queues());
    }
}
