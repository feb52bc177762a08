//! Quotes nest deeper than any one stack holds, so the lowering goes on in a new thread when it runs low.

use super::{Flow, Lowering};

const NEW_STACK_BYTES: usize = 128 << 20;
/// The rest of a stack is for the expressions of one function or quote.
const USED_BYTES: usize = 32 << 20;

/// Where the current thread's stack began.
#[derive(Clone, Copy)]
pub(super) struct Stack(usize);

impl Stack {
    #[inline]
    pub fn here() -> Self {
        let marker = 0u8;
        Self(std::ptr::from_ref(std::hint::black_box(&marker)).addr())
    }

    pub fn is_low(self) -> bool {
        self.0.abs_diff(Self::here().0) > USED_BYTES
    }
}

impl Lowering {
    pub(super) fn on_new_stack<T: Send>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Flow<T> + Send,
    ) -> Flow<T> {
        let old = self.stack;
        let outcome = std::thread::scope(|scope| {
            let builder = std::thread::Builder::new().stack_size(NEW_STACK_BYTES);
            let thread = builder.spawn_scoped(scope, || {
                self.stack = Stack::here();
                work(self)
            });
            thread.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        self.stack = old;
        outcome.unwrap_or_else(|error| {
            self.refuse(format!("its quotes nest too deeply for this machine: {error}"))
        })
    }
}
