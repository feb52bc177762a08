//! Modules and launches. The stand-in cannot run PTX, so it knows the tests' kernels by name.

use crate::{INVALID_VALUE, MULTIPROCESSORS, NOT_SUPPORTED, OUT_OF_MEMORY, THREADS_PER_MULTIPROCESSOR};
use crate::{Outcome, State, device, give, setting};
use std::ffi::{CStr, c_char};

const UNSUPPORTED_PTX_VERSION: u32 = 222;
const ILLEGAL_ADDRESS: u32 = 700;

/// In a tensor map's second word. The stand-in keeps the tensor's span in bytes in the third.
const LARGE_TENSOR: u64 = 1 << 21;
const LARGE_TENSOR_BYTES: u64 = 128 << 10;
/// What sm_120 sets aside for a kernel that loads tiles into `.shared::cluster`.
const SYSTEM_CALL_BYTES: usize = 3500 << 20;

/// `CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES`.
const LOCAL_SIZE_BYTES: u32 = 3;
/// `CU_FUNC_ATTRIBUTE_NUM_REGS`.
const NUM_REGS: u32 = 4;

/// Whether this is code for `scramble` in which its last argument is a constant. Settings treat that apart.
fn has_constant_rounds(ptx: &str) -> bool {
    ptx.contains("scramble_param_4") && !ptx.contains("[scramble_param_4]")
}

fn declared_local_bytes(ptx: &str) -> usize {
    let depot = ptx.split_once("__local_depot").and_then(|(_, rest)| rest.split(['[', ']']).nth(1));
    depot.map_or(0, |bytes| bytes.parse().unwrap())
}

/// Fails as the driver does if there is no local memory for every thread that can be resident.
fn find_local_memory(state: &State, bytes_per_thread: usize) -> Outcome {
    if bytes_per_thread > 511 << 10 {
        return Err(INVALID_VALUE);
    }
    let fits = bytes_per_thread * MULTIPROCESSORS * THREADS_PER_MULTIPROCESSOR <= state.free_bytes();
    if fits { Ok(()) } else { Err(OUT_OF_MEMORY) }
}

/// Reports a fault at the kernel's first site, as its code would.
unsafe fn fault(reports: *mut [u64; 11], launch: u64) {
    let [word, count, capacity, slots, .., journal] = unsafe { &mut *reports };
    let displaced = std::mem::replace(word, launch);
    if displaced == launch {
        return;
    }
    unsafe { (*journal as *mut [u64; 2]).add(*count as usize).write([launch, displaced]) };
    if *count < *capacity {
        unsafe { ((*slots + 1024 * *count) as *mut [u64; 5]).write([launch, 0, 0, 0, 0]) };
    }
    *count += 1;
}

/// `words` are the parameters, starting with Terrane's two.
fn run(state: &mut State, device: usize, name: &str, words: &[u64]) {
    let slice = |at: usize| {
        state.require_live(words[at], 4 * words[at + 1] as usize);
        assert!(words[at + 1] == 0 || state.device_sees(words[at]), "a kernel was given a host address");
        unsafe { std::slice::from_raw_parts_mut(words[at] as *mut u32, words[at + 1] as usize) }
    };
    match name {
        "mix" => slice(4).iter_mut().zip(slice(2)).for_each(|(y, x)| *y = y.wrapping_mul(3).wrapping_add(*x)),
        "scramble" => {
            let rounds = words[4] as u32;
            slice(2).iter_mut().for_each(|x| *x = (0..rounds).fold(*x, |x, round| x.rotate_left(5) ^ round));
        }
        "fail" => unsafe { fault(words[0] as *mut [u64; 11], words[1]) },
        "crash" => state.contexts[device].lost = Some(ILLEGAL_ADDRESS),
        "load_tile" => {
            let is_marked_large = words[3] & LARGE_TENSOR != 0;
            let is_large = words[4] >= LARGE_TENSOR_BYTES;
            assert!(is_marked_large || !is_large, "a large tensor lost its mark");
            if is_marked_large && !is_large && setting("capability", 90) >= 100 {
                state.contexts[device].lost = Some(ILLEGAL_ADDRESS);
            }
        }
        _ => panic!("no kernel is called {name}"),
    }
}

unsafe fn load(state: &mut State, module: *mut usize, ptx: *const c_char) -> Outcome {
    state.require_no_global_capture();
    let ptx = unsafe { CStr::from_ptr(ptx) }.to_str().unwrap();
    let version = ptx.lines().find_map(|line| line.strip_prefix(".version "));
    if version.unwrap().trim().replace('.', "").parse::<usize>().unwrap() > setting("ptx", 90) {
        return Err(UNSUPPORTED_PTX_VERSION);
    }
    let makes_system_call = setting("capability", 90) >= 120 && ptx.contains(".tensor.2d.shared::cluster");
    if makes_system_call && crate::memory::total() < SYSTEM_CALL_BYTES {
        return Err(OUT_OF_MEMORY);
    }
    if setting("local_at_load", 0) == 1 {
        find_local_memory(state, declared_local_bytes(ptx))?;
    }
    let required = ptx.split_once(".reqntid ").and_then(|(_, rest)| rest.split([',', '\n']).next());
    state.required_threads = required.map_or(0, |threads| threads.parse().unwrap());
    let handle = state.create();
    state.local_bytes.insert(handle, declared_local_bytes(ptx) + setting("spills", 0));
    if has_constant_rounds(ptx) {
        state.with_constants.insert(handle);
    }
    unsafe { give(module, handle) }
}

fn unload(state: &mut State, module: usize) -> Outcome {
    state.require_no_global_capture();
    state.modules.remove(&module);
    state.destroy(module)
}

entry_points! { in_context state;
    fn cuModuleLoadDataEx(module: *mut usize, ptx: *const c_char, _count: u32, _options: usize, _values: usize) {
        load(state, module, ptx)
    }
    fn cuLibraryLoadData(
        library: *mut usize, ptx: *const c_char, _options: usize, _values: usize, _count: u32, _own: usize,
        _own_values: usize, _own_count: u32
    ) {
        load(state, library, ptx)
    }
    fn cuLibraryGetModule(module: *mut usize, library: usize) { give(module, library) }
    fn cuLibraryUnload(library: usize) { unload(state, library) }
    fn cuModuleGetFunction(function: *mut usize, module: usize, name: *const c_char) {
        state.modules.insert(module, CStr::from_ptr(name).to_str().unwrap().to_owned());
        give(function, module)
    }
    fn cuModuleUnload(module: usize) {
        unload(state, module)
    }
    fn cuFuncSetAttribute(_function: usize, _attribute: u32, _value: i32) { Ok(()) }
    fn cuFuncGetAttribute(value: *mut i32, attribute: u32, function: usize) {
        match attribute {
            LOCAL_SIZE_BYTES => give(value, state.local_bytes[&function] as i32),
            NUM_REGS => give(value, 32),
            _ => Err(NOT_SUPPORTED),
        }
    }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, _function: usize, threads: i32, _shared: usize) {
        give(blocks, THREADS_PER_MULTIPROCESSOR as i32 / threads)
    }
    fn cuOccupancyMaxActiveClusters(_clusters: usize, _function: usize, _config: usize) { Err(NOT_SUPPORTED) }
    fn cuTensorMapEncodeTiled(
        map: *mut [u64; 3], kind: u32, _rank: u32, address: u64, sizes: *const [u64; 2], stride: *const u64,
        _tile: usize, _steps: usize, _interleave: u32, _swizzle: u32, _promotion: u32, _fill: u32
    ) {
        let [cols, rows] = *sizes;
        let span = (rows - 1) * *stride + (cols << kind.min(3));
        // Up to CUDA 13.1, a tensor with gaps between its rows is marked whatever its span.
        let is_marked = span >= LARGE_TENSOR_BYTES || span < rows * *stride && setting("version", 13000) <= 13010;
        give(map, [address, if is_marked { LARGE_TENSOR } else { 0 }, span])
    }
    fn cuLaunchKernelEx(_config: usize, _function: usize, _parameters: usize, _extra: usize) { Err(NOT_SUPPORTED) }
    fn cuLaunchKernel(
        function: usize, _bx: u32, _by: u32, _bz: u32, _tx: u32, _ty: u32, _tz: u32, _shared: u32,
        stream: usize, _parameters: usize, extra: *const [usize; 4]
    ) {
        state.require_own(function);
        find_local_memory(state, state.local_bytes[&function])?;
        let has_constants = state.with_constants.contains(&function);
        if has_constants && setting("refuses_constants", 0) == 1 {
            state.refusals += 1;
            return Err(INVALID_VALUE);
        }
        let micros = setting(if has_constants { "constant_micros" } else { "micros" }, 0);
        let [_, start, _, bytes] = *extra;
        let word = |index| (start as *const u64).add(index).read_unaligned();
        let (device, words) = (device(), (0..*(bytes as *const usize) / 8).map(word).collect::<Vec<_>>());
        state.queue(stream, move |state| {
            let name = state.modules.get(&function).expect("a kernel was unloaded before it ran").clone();
            state.streams.micros += micros;
            run(state, device, &name, &words);
        })
    }
}
