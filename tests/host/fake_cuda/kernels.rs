//! Modules and launches. The stand-in cannot run PTX, so it knows the tests' kernels by name.

use crate::{State, device, give, setting};
use std::ffi::{CStr, c_char};

const UNSUPPORTED_PTX_VERSION: u32 = 222;
const ILLEGAL_ADDRESS: u32 = 700;
const NOT_SUPPORTED: u32 = 801;

/// `words` are the parameters, starting with Terrane's two.
fn run(state: &mut State, device: usize, name: &str, words: &[u64]) {
    let slice = |at: usize| {
        state.require_live(words[at], 4 * words[at + 1] as usize);
        unsafe { std::slice::from_raw_parts_mut(words[at] as *mut u32, words[at + 1] as usize) }
    };
    match name {
        "mix" => slice(4).iter_mut().zip(slice(2)).for_each(|(y, x)| *y = y.wrapping_mul(3).wrapping_add(*x)),
        "crash" => state.contexts[device].lost = Some(ILLEGAL_ADDRESS),
        _ => panic!("no kernel is called {name}"),
    }
}

entry_points! { in_context state;
    fn cuModuleLoadDataEx(module: *mut usize, ptx: *const c_char, _count: u32, _options: usize, _values: usize) {
        let version = CStr::from_ptr(ptx).to_str().unwrap().lines().find_map(|line| line.strip_prefix(".version "));
        if version.unwrap().trim().replace('.', "").parse::<usize>().unwrap() > setting("ptx", 90) {
            return Err(UNSUPPORTED_PTX_VERSION);
        }
        give(module, state.create())
    }
    fn cuModuleGetFunction(function: *mut usize, module: usize, name: *const c_char) {
        state.modules.insert(module, CStr::from_ptr(name).to_str().unwrap().to_owned());
        give(function, module)
    }
    fn cuModuleUnload(module: usize) { state.modules.remove(&module); state.destroy(module) }
    fn cuFuncSetAttribute(_function: usize, _attribute: u32, _value: i32) { Ok(()) }
    fn cuFuncGetAttribute(_value: usize, _attribute: u32, _function: usize) { Err(NOT_SUPPORTED) }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(_blocks: usize, _function: usize, _threads: i32, _shared: usize) {
        Err(NOT_SUPPORTED)
    }
    fn cuOccupancyMaxActiveClusters(_clusters: usize, _function: usize, _config: usize) { Err(NOT_SUPPORTED) }
    fn cuTensorMapEncodeTiled(
        _map: usize, _type: u32, _rank: u32, _address: u64, _sizes: usize, _strides: usize, _tile: usize,
        _steps: usize, _interleave: u32, _swizzle: u32, _promotion: u32, _fill: u32
    ) {
        Err(NOT_SUPPORTED)
    }
    fn cuLaunchKernelEx(_config: usize, _function: usize, _parameters: usize, _extra: usize) { Err(NOT_SUPPORTED) }
    fn cuLaunchKernel(
        function: usize, _bx: u32, _by: u32, _bz: u32, _tx: u32, _ty: u32, _tz: u32, _shared: u32,
        stream: usize, _parameters: usize, extra: *const [usize; 4]
    ) {
        state.require_own(function);
        let [_, start, _, bytes] = *extra;
        let word = |index| (start as *const u64).add(index).read_unaligned();
        let (device, words) = (device(), (0..*(bytes as *const usize) / 8).map(word).collect::<Vec<_>>());
        state.queue(stream, move |state| {
            let name = state.modules.get(&function).expect("a kernel was unloaded before it ran").clone();
            run(state, device, &name, &words);
        })
    }
}
