//! A kernel's local memory, and the error for when the driver has no room for it.
//!
//! The driver sets local memory aside for every thread that the GPU can hold at once, whatever the launch's size. It
//! does so as a module is loaded or at a launch, and a failure says only "out of memory" or "invalid value".

use rustc_hash::FxHashMap;

use super::context::CudaContext;
use super::driver::{Driver, DriverStatus, INVALID_VALUE, OUT_OF_MEMORY, call};
use crate::compiler::patch::functions::split_functions;
use crate::error::{Error, ErrorKind};

/// Every context sets this much aside for each thread, so a kernel that needs no more is not to blame.
const DEFAULT_STACK_BYTES: usize = 1 << 10;
/// What a thread can have, that stack included.
const MOST_BYTES: usize = 512 << 10;

/// A function's own local memory, and the functions that it calls.
#[derive(Default)]
struct StackFrame<'a> {
    bytes: usize,
    callees: Vec<&'a str>,
}

/// The local memory that the PTX asks for, along the chain of calls that asks for most. Recursion counts once.
/// The assembler adds its spills to that.
pub(super) fn declared_bytes(ptx: &str, entry: &str) -> usize {
    if depot_bytes(ptx).is_none() {
        return 0;
    }
    let mut frames = FxHashMap::<&str, StackFrame>::default();
    for function in split_functions(ptx).1 {
        let frame = frames.entry(function.name).or_default();
        frame.bytes += depot_bytes(function.text).unwrap_or(0);
        frame.callees.extend(function.calls().map(|call| call.callee));
    }
    // A depth-first search. A function comes off the stack once to be entered, and again when its callees are done.
    let mut deepest = FxHashMap::<&str, usize>::default();
    let mut stack = vec![(entry, false)];
    while let Some((name, are_callees_done)) = stack.pop() {
        let Some(frame) = frames.get(name) else { continue };
        if are_callees_done {
            let below = frame.callees.iter().filter_map(|callee| deepest.get(callee)).max();
            deepest.insert(name, frame.bytes + below.unwrap_or(&0));
        } else if !deepest.contains_key(name) {
            deepest.insert(name, 0);
            stack.push((name, true));
            stack.extend(frame.callees.iter().map(|&callee| (callee, false)));
        }
    }
    deepest.get(entry).copied().unwrap_or(0)
}

/// The size in the first `.local .align 8 .b8 __local_depot0[256];`.
fn depot_bytes(ptx: &str) -> Option<usize> {
    let declaration =
        ptx.lines().find(|line| line.starts_with("\t.local") && line.contains("__local_depot"))?;
    declaration.split(['[', ']']).nth(1)?.parse().ok()
}

/// Stands for a context in [`call`], for the calls at which the driver may set a kernel's local memory aside.
pub(super) struct LocalMemory<'a> {
    pub context: &'a CudaContext,
    pub kernel: &'a str,
    pub bytes_per_thread: usize,
}

impl LocalMemory<'_> {
    pub fn driver(&self) -> &Driver {
        self.context.driver()
    }

    /// The context is current.
    #[cold]
    pub fn error(&self, call: &str, status: DriverStatus) -> Error {
        let error = self.context.error(call, status);
        let Self { kernel, bytes_per_thread, .. } = *self;
        if bytes_per_thread <= DEFAULT_STACK_BYTES || ![OUT_OF_MEMORY, INVALID_VALUE].contains(&status) {
            return error;
        }
        let properties = &self.context.properties;
        let threads = properties.threads_per_multiprocessor * properties.multiprocessors;
        let total = bytes_per_thread * threads;
        // SAFETY: a query into locals.
        let free: usize = unsafe { call!(self.context, cuMemGetInfo_v2(out, &mut 0)) }.unwrap_or(0);
        let obstacle = if bytes_per_thread + DEFAULT_STACK_BYTES > MOST_BYTES {
            format!("a thread can have at most {}", MOST_BYTES - DEFAULT_STACK_BYTES)
        } else if status == OUT_OF_MEMORY || total > free {
            format!("{free} are free")
        } else {
            return error;
        };
        let message = format!(
            "kernel `{kernel}` needs {bytes_per_thread} bytes of local memory for each thread, or {total} bytes for the \
             {threads} threads that {properties} can hold at once, but {obstacle}; make its arrays smaller, or keep \
             them in a buffer ({error})"
        );
        Error::new(ErrorKind::OutOfMemory, message)
    }
}

#[cfg(test)]
mod tests {
    use super::declared_bytes;

    fn function(header: &str, bytes: usize, callees: &[&str]) -> String {
        let calls: String = callees.iter().map(|callee| format!("\tcall.uni {callee}, ();\n")).collect();
        format!(
            "{header}()\n{{\n\t.local .align 8 .b8 \t__local_depot1[{bytes}];\n\tmov.b64 %SPL, __local_depot1;\n{calls}}}\n"
        )
    }

    #[test]
    fn the_deepest_chain_of_calls_counts() {
        let ptx = [
            ".func leaf\n()\n;\n".to_owned(),
            function(".func unused", 9000, &[]),
            function(".func wide", 300, &[]),
            function(".func deep", 200, &["leaf", "deep", "vprintf"]),
            function(".func leaf", 160, &[]),
            function(".visible .entry k", 8, &["deep", "wide", "leaf"]),
        ];
        assert_eq!(declared_bytes(&ptx.concat(), "k"), 8 + 200 + 160);
        assert_eq!(declared_bytes(&ptx.concat(), "wide"), 300);
    }
}
