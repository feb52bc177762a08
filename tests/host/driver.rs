//! The CUDA back end on a stand-in for the driver: the paths that real hardware rarely takes.
//!
//! A process loads one driver, so each test runs itself again in a child that finds the stand-in.

#[path = "../device/runtime/memory/mod.rs"]
pub mod memory;

use crate::harness::Body;
use memory::support::{Watched, assert_fails, mix};
use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use terrane::extend::Access;
use terrane::prelude::*;
use terrane::tensor::{Barrier, TensorMap, TensorMapArgs, Tile};
use terrane::{ErrorKind, Result};

const SETTINGS: &str = "FAKE_CUDA";
const MIB: usize = 1 << 20;

/// A folder that holds `libcuda.so.1`, built from `source`.
fn build(name: &str, source: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    let status = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=cdylib", "-Dwarnings", "-o"])
        .arg(folder.join("libcuda.so.1"))
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/host/fake_cuda").join(source))
        .status();
    assert!(status.unwrap().success());
    folder
}

pub fn fake() -> PathBuf {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| build("fake-cuda", "lib.rs")).clone()
}

fn ancient() -> PathBuf {
    build("ancient-cuda", "ancient.rs")
}

pub fn in_child(test: &str, driver: fn() -> PathBuf, settings: &[&str], body: fn() -> Result<()>) {
    if std::env::var_os(SETTINGS).is_some() {
        return body().unwrap();
    }
    let driver = driver();
    for settings in settings {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", test.trim_start_matches("host::"), "--nocapture"])
            .env("LD_LIBRARY_PATH", &driver)
            .env(SETTINGS, settings)
            .env_remove("TERRANE_DEVICE")
            .env_remove("CUDA_VISIBLE_DEVICES")
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && text.contains("1 passed"), "with `{settings}`: {text}");
    }
}

/// Each test names its driver, and the settings for each of its runs.
macro_rules! driver_tests {
    ($($name:ident: $driver:ident $settings:tt $body:block)*) => {$(
        #[test]
        fn $name() {
            $crate::driver::in_child(concat!(module_path!(), "::", stringify!($name)), $driver, &$settings, || $body);
        }
    )*};
}
pub(crate) use driver_tests;

/// Calls one of the stand-in's entry points that takes two words.
pub fn call(name: &str, first: usize, second: usize) {
    // SAFETY: the library is the stand-in, already loaded, and callers pass what the entry point takes.
    let status = unsafe {
        let library = libloading::Library::new("libcuda.so.1").unwrap();
        library.get::<unsafe extern "C" fn(usize, usize) -> u32>(name.as_bytes()).unwrap()(first, second)
    };
    assert_eq!(status, 0);
}

pub fn ask(name: &str) -> usize {
    let mut answer = 0;
    call(name, &raw mut answer as usize, 0);
    answer
}

fn word(name: &CStr) -> usize {
    name.as_ptr() as usize
}

pub fn calls(name: &CStr) -> usize {
    let mut count = 0;
    call("fake_calls", word(name), &raw mut count as usize);
    count
}

/// Has the next call of this entry point give `status`.
pub fn fail_once(name: &CStr, status: u32) {
    call("fake_fail_once", word(name), status as usize);
}

fn mixes(device: &Device) -> Result<()> {
    let mut y = device.upload(&[1])?;
    mix::launch(device, 1, &device.upload(&[2])?, &mut y)?;
    y.to_vec().map(|y| assert_eq!(y, [5]))
}

/// The stand-in loses the context when it runs this.
#[kernel]
fn crash(y: &mut [u32]) {
    y[0] = 0;
}

#[kernel]
unsafe fn load_tile(x: TensorMap<'_, u32>) {
    // SAFETY: it never runs.
    unsafe { x.load(shared::<Tile<u32>>(), [0, 0], shared::<Barrier>()) };
}

driver_tests! {
    the_memory_tests_pass_and_leak_nothing: fake ["", "pools=0 registers_read_only=0"] {
        let device = Device::cuda(0)?;
        for test in memory::tests() {
            let (Body::Anywhere(body) | Body::Alone(body)) = test.body else { continue };
            println!("{}", test.name);
            body(&device).and_then(|()| device.synchronize())?;
        }
        drop(device);
        assert_eq!(ask("fake_live"), 0);
        Ok(())
    }

    a_stub_or_no_gpu_means_the_cpu: fake ["init=34", "init=100", "gpus=0"] {
        assert_fails(Device::cuda(0), ErrorKind::NoDevice, "there is no");
        Device::open().map(|device| assert!(!device.is_gpu()))
    }

    a_driver_that_fails_is_an_error: fake ["init=803"] {
        assert_fails(Device::open(), ErrorKind::Driver, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH");
        Ok(())
    }

    a_missing_symbol_is_an_error: ancient [""] {
        assert_fails(Device::open(), ErrorKind::Unsupported, "CUDA 12.0 or newer");
        Ok(())
    }

    an_old_driver_or_gpu_is_refused: fake ["version=11080", "capability=70"] {
        assert_fails(Device::open(), ErrorKind::Unsupported, "or newer");
        Ok(())
    }

    ptx_is_no_newer_than_the_driver: fake ["version=12040 ptx=84 capability=120", "version=12000 ptx=80"] {
        mixes(&Device::open()?)
    }

    a_profile_reuses_its_events_and_never_waits: fake [""] {
        let device = Device::open()?;
        let x = device.upload(&[1])?;
        let mut y = device.zeros(1)?;
        let mut launch = |count| (0..count).try_for_each(|_| mix::launch(&device, 1, &x, &mut y));
        launch(1)?;
        let events = calls(c"cuEventCreate");
        let profile = device.profile(|| {
            let waits = calls(c"cuStreamSynchronize");
            launch(10_000)?;
            assert_eq!(calls(c"cuStreamSynchronize"), waits);
            Ok(())
        })?;
        assert_eq!(profile.kernels()[0].launches, 10_000);
        assert!(calls(c"cuEventCreate") - events < 2000);
        drop((x, y, device));
        assert_eq!(ask("fake_live"), 0);
        Ok(())
    }

    the_pool_gives_memory_back_before_it_reports_none: fake ["memory_mib=64"] {
        let device = Device::open()?;
        for allocator in Watched::all(&device)? {
            drop(device.zeros::<u8>(40 * MIB)?);
            drop(Buffer::<u8>::zeros_in(40 * MIB, &allocator)?);
        }
        let mut kept = device.zeros::<u8>(40 * MIB)?;
        assert_fails(device.zeros::<u8>(40 * MIB), ErrorKind::OutOfMemory, "no room for 41943040 bytes");
        assert_fails(kept.reserve(1), ErrorKind::OutOfMemory, "cuda:0");
        assert_eq!(kept.slice(40 * MIB - 1..).to_vec()?, [0]);
        mixes(&device)
    }

    growing_in_place_holds_no_second_copy: fake ["memory_mib=64"] {
        let device = Device::open()?;
        let mut buffer = Buffer::<u8>::zeros_in(40 * MIB, &GrowingAllocator::new(&device)?)?;
        buffer.resize(60 * MIB, 1)?;
        assert_eq!(calls(c"cuMemcpyAsync"), 0);
        fail_once(c"cuMemSetAccess", 999);
        assert_fails(buffer.resize(62 * MIB, 1), ErrorKind::Driver, "an unknown error (999)");
        buffer.resize(62 * MIB, 2)?;
        buffer.slice(60 * MIB - 1..=60 * MIB).to_vec().map(|edge| assert_eq!(edge, [1, 2]))
    }

    managed_memory_is_limited_unless_told_otherwise: fake ["memory_mib=64"] {
        let managed = ManagedAllocator::new(&Device::open()?)?;
        assert_fails(Buffer::<u8>::zeros_in(65 * MIB, &managed), ErrorKind::OutOfMemory, "oversubscribe");
        Buffer::<u8>::zeros_in(65 * MIB, &managed.oversubscribe()).map(drop)
    }

    what_would_crash_this_system_is_refused: fake ["concurrent_managed=0 sees_registered=0"] {
        let device = Device::open()?;
        let mut y = Buffer::from_slice_in(&[1], &ManagedAllocator::new(&device)?)?;
        assert_fails(y.host(), ErrorKind::Unsupported, "managed memory");
        device.pin(&[2], |x| {
            assert_fails(mix::launch(&device, 1, x, &mut y), ErrorKind::Unsupported, "pinned slices");
            y.copy_from(&device, x)
        })?;
        let address = y.address();
        let touch = move || {
            // SAFETY: the access orders the work, and managed memory has one address.
            unsafe { (address as *mut u32).write(9) };
            Ok(())
        };
        assert_fails(device.as_ref().host_work(&[Access::write(&mut y)], touch), ErrorKind::Unsupported, "managed memory");
        device.pin_mut(&mut [3u32], |x| {
            assert_fails(x.fill(&device, 4), ErrorKind::Unsupported, "pinned slices");
            assert_fails(device.record(|stream| x.fill(stream, 4)), ErrorKind::Unsupported, "pinned slices");
            device.as_ref().host_work(&[Access::write(x)], || Ok(()))
        })?;
        y.to_vec().map(|y| assert_eq!(y, [2]))
    }

    blackwell_loads_tiles_of_any_matrix: fake ["capability=90", "capability=100", "capability=120", "capability=121 version=13020"] {
        let device = Device::open()?;
        let x = device.zeros::<u32>(1 << 16)?;
        // They span 32 bytes, 16 bytes less than 128 KiB, exactly that, and more.
        for (rows, cols, stride) in [(1, 8, 64), (512, 60, 64), (2, 4, 32764), (1000, 60, 64)] {
            // SAFETY: the stand-in only looks at the map.
            unsafe { load_tile::launch(&device, Grid::new(1, 1), TensorMapArgs::new(&x, rows, cols, stride)?) }?;
            device.synchronize()?;
        }
        Ok(())
    }

    a_transfer_works_without_pinned_memory: fake [""] {
        let (device, values) = (Device::open()?, vec![7u8; 5 * MIB]);
        let mut buffer = device.zeros(values.len())?;
        fail_once(c"cuMemHostAlloc", 304);
        buffer.copy_from_slice_by(&values, terrane::memory::Route::Staged)?;
        buffer.to_vec().map(|back| assert!(back == values))
    }

    several_gpus_work_in_one_thread_and_do_not_mix: fake ["gpus=2"] {
        let names: Vec<_> = Device::gpus()?.into_iter().map(|gpu| gpu.name).collect();
        assert_eq!((names, calls(c"cuDevicePrimaryCtxRetain")), (vec!["Fake 0".into(), "Fake 1".into()], 0));
        let devices = [Device::cuda(0)?, Device::cuda(1)?, Device::cpu()?];
        devices.iter().chain(&devices).try_for_each(mixes)?;
        let (x, mut y) = (devices[0].upload(&[1])?, devices[1].zeros(1)?);
        for device in &devices {
            assert_fails(mix::launch(device, 1, &x, &mut y), ErrorKind::InvalidInput, "another device");
        }
        assert_fails(y.copy_from(&devices[1], &x), ErrorKind::InvalidInput, "cuda:0 (Fake 0, sm_90)");
        assert_fails(Device::cuda(2), ErrorKind::NoDevice, "the driver found 2");
        Ok(())
    }

    another_library_may_switch_the_context: fake ["gpus=2"] {
        let (ours, _theirs) = (Device::cuda(0)?, Device::cuda(1)?);
        for context in [0x1001, 0, 0x1001] {
            call("cuCtxSetCurrent", context, 0);
            mixes(&ours)?;
            assert!(context == 0 || ask("cuCtxGetCurrent") == context, "it gets its context back");
        }
        Ok(())
    }

    a_context_at_an_old_address_is_a_new_one: fake [""] {
        for round in 1..=3 {
            let device = std::thread::spawn(Device::open).join().unwrap()?;
            mixes(&device)?;
            assert_eq!((calls(c"cuModuleLoadDataEx"), *device.cached(&(), |_| Ok(round))?), (round, round));
            std::thread::spawn(|| drop(device)).join().unwrap();
            assert_eq!(ask("fake_live"), 0);
        }
        Ok(())
    }

    a_cached_launch_makes_two_driver_calls_and_no_allocation: fake [""] {
        let device = Device::open()?;
        let (x, mut y, _idle) = (device.upload(&[1])?, device.zeros(1)?, device.new_stream()?);
        mix::launch(&device, 1, &x, &mut y)?;
        device.synchronize()?;
        let before = (ask("fake_all_calls"), calls(c"cuLaunchKernel"));
        let allocations = crate::allocations::during(|| (0..100).try_for_each(|_| mix::launch(&device, 1, &x, &mut y)))?;
        assert_eq!((ask("fake_all_calls") - before.0, calls(c"cuLaunchKernel") - before.1), (200, 100));
        assert_eq!(allocations, 0);
        Ok(())
    }

    variants_of_a_kernel_are_bounded: fake [""] {
        let device = Device::open()?;
        let (x, mut y) = (device.upload(&[1])?, device.zeros(1)?);
        (1..100).try_for_each(|threads| mix::launch(&device, Grid::new(1, threads), &x, &mut y))?;
        assert!(calls(c"cuModuleLoadDataEx") <= 20);
        Ok(())
    }

    interleaved_launches_allocate_nothing: fake [""] { crate::growth::interleaved_launches_allocate_nothing() }
    a_gpu_that_is_never_waited_for_stays_small: fake [""] { crate::growth::a_gpu_that_is_never_waited_for_stays_small() }
    a_thousand_streams_share_their_pinned_memory: fake [""] { crate::growth::a_thousand_streams_share_their_pinned_memory() }
    collecting_the_faults_of_many_streams_waits_once_for_each: fake [""] {
        crate::growth::collecting_the_faults_of_many_streams_waits_once_for_each()
    }
    only_a_stream_that_prints_takes_a_print_buffer: fake ["memory_mib=600", "memory_mib=64"] {
        crate::growth::only_a_stream_that_prints_takes_a_print_buffer()
    }

    equal_staged_sources_are_compiled_once: fake [""] { crate::staging::equal_sources_are_compiled_once() }
    a_cached_staged_launch_allocates_nothing: fake [""] { crate::staging::a_cached_launch_allocates_nothing() }
    few_staged_kernels_stay_loaded: fake [""] { crate::staging::few_kernels_stay_loaded() }
    a_bundle_stands_in_for_llvm: fake [""] { crate::staging::a_bundle_stands_in_for_llvm() }
    bundled_code_serves_only_the_launches_that_it_assumes: fake [""] {
        crate::staging::bundled_code_serves_only_the_launches_that_it_assumes()
    }
    cached_ptx_serves_until_it_is_refused: fake [""] { crate::staging::cached_ptx_serves_until_it_is_refused() }

    too_much_local_memory_is_named: fake ["memory_mib=64", "memory_mib=64 local_at_load=1"] {
        crate::local_memory::more_than_is_free_is_named()
    }
    too_much_local_memory_for_a_thread_is_named: fake ["spills=2048"] {
        crate::local_memory::more_than_a_thread_can_have_is_named()
    }
    local_memory_is_not_blamed_for_other_failures: fake [""] {
        crate::local_memory::other_failures_are_not_blamed_on_it()
    }

    after_a_fatal_error_every_call_says_why: fake [""] {
        let (device, other) = (Device::open()?, Device::open()?);
        let allocator = Watched::plain(&device)?;
        let (x, mut y) = (Buffer::from_slice_in(&[1], &PinnedAllocator::new(&device)?)?, Buffer::zeros_in(1, &allocator)?);
        crash::launch(&device, 1, &mut y)?;
        for outcome in [
            device.synchronize(),
            device.synchronize(),
            other.synchronize(),
            mix::launch(&device, 1, &x, &mut y),
            mix::launch(&device, 0, &x, &mut y),
            y.fill(&device, 1),
            y.to_vec().map(drop),
            x.host().map(drop),
            device.zeros::<u8>(0).map(drop),
            device.new_stream().map(drop),
            device.event().map(drop),
            device.memory().map(drop),
            Device::open().map(drop),
        ] {
            assert_fails(outcome, ErrorKind::ContextLost, "is lost: cuStreamSynchronize failed with CUDA_ERROR_ILLEGAL_ADDRESS");
        }
        drop((x, y));
        assert_eq!(allocator.live(), 0);
        drop((device, other, allocator));
        assert_eq!(ask("fake_live"), 0);
        assert_fails(Device::open(), ErrorKind::ContextLost, "the process has to restart");
        Ok(())
    }

    a_context_that_another_library_lost_cannot_be_opened: fake [""] {
        Device::gpus()?;
        fail_once(c"cuDevicePrimaryCtxRetain", 700);
        assert_fails(Device::open(), ErrorKind::ContextLost, "the process has to restart");
        Ok(())
    }

    an_error_in_drop_blames_nobody: fake [""] {
        let device = Device::open()?;
        let (stream, event) = (device.new_stream()?, device.event()?);
        for name in [c"cuMemFreeAsync", c"cuStreamDestroy_v2", c"cuEventDestroy_v2", c"cuMemFreeHost"] {
            fail_once(name, 1);
        }
        drop((device.zeros::<u8>(1)?, stream, event));
        drop(Buffer::from_slice_in(&[1u8], &PinnedAllocator::new(&device)?)?);
        device.new_stream()?.synchronize()?;
        assert!([c"cuMemFreeAsync", c"cuEventDestroy_v2", c"cuMemFreeHost"].map(calls).iter().all(|&n| n > 0));
        mixes(&device).and_then(|()| device.synchronize())
    }
}
