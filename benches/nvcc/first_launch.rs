//! The time from source to a finished saxpy, in a new process with every cache off.
//!
//! The clock starts once the context and the buffers exist. It covers loading the compiler's library.

use crate::kernels::{BLOCK, saxpy};
use crate::support::peer::{Peer, architecture};
use crate::support::{self, Result};
use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::{Duration, Instant};
use terrane::prelude::*;

const ROUTE: &str = "FIRST_LAUNCH_ROUTE";
const ROUTES: [&str; 3] = ["Terrane", "NVRTC to PTX", "NVRTC to a cubin"];
const PROCESSES: usize = 3;

pub fn report() -> Result<()> {
    let mut samples = ROUTES.map(|_| Vec::new());
    for _ in 0..PROCESSES {
        for (route, samples) in ROUTES.into_iter().zip(&mut samples) {
            let settings = [(ROUTE, route), ("TERRANE_CACHE", "off"), ("CUDA_CACHE_DISABLE", "1")];
            let child = Command::new(std::env::current_exe()?).envs(settings).output()?;
            let micros = String::from_utf8_lossy(&child.stdout).trim().parse();
            let micros =
                micros.map_err(|_| format!("{route} failed: {}", String::from_utf8_lossy(&child.stderr)))?;
            samples.push(Duration::from_micros(micros));
        }
    }
    println!("\nfirst launch of saxpy, caches off");
    for (route, samples) in ROUTES.into_iter().zip(samples) {
        println!("{route:<18}{:>8.1} ms", support::median(samples).as_secs_f64() * 1e3);
    }
    Ok(())
}

/// Takes one route and prints its time, if that is why this process was started.
pub fn as_child() -> Option<Result<()>> {
    std::env::var(ROUTE).ok().map(|route| measure(&route))
}

fn measure(route: &str) -> Result<()> {
    let device = Device::cuda(0)?;
    let (x, mut y) = (device.upload(&[1.0f32, 2.0])?, device.upload(&[10.0f32, 20.0])?);
    device.synchronize()?;
    let start = Instant::now();
    if route == ROUTES[0] {
        saxpy::launch(&device, Grid::new(1, BLOCK), 2.0, &x, &mut y)?;
    } else {
        let source = crate::PEERS.split_inclusive("\n}\n").next().unwrap_or_default();
        let image = nvrtc(source, &architecture(&device)?, route == ROUTES[2])?;
        let arguments = [2.0f32.to_bits().into(), x.address(), y.address(), 2];
        // SAFETY: the arguments are saxpy's, and the buffers outlive the wait below.
        unsafe { Peer::load(&device, &image)?.function("saxpy")?.launch([1, 1], [BLOCK, 1], &arguments) }?;
    }
    device.synchronize()?;
    let time = start.elapsed();
    support::require_close(route, &y.to_vec()?, &[12.0, 24.0], 0.0)?;
    println!("{}", time.as_micros());
    Ok(())
}

/// NVRTC, from the loader's path or from beside nvcc.
fn nvrtc_library() -> Result<Library> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let beside = std::env::split_paths(&path).filter(|folder| folder.join("nvcc").is_file());
    let mut files = beside.map(|folder| folder.join("../lib64/libnvrtc.so")).chain(["libnvrtc.so".into()]);
    // SAFETY: the file is NVIDIA's library, which is safe to load.
    Ok(files.find_map(|file| unsafe { Library::new(&file) }.ok()).ok_or("libnvrtc.so was not found")?)
}

fn nvrtc(source: &str, architecture: &str, to_cubin: bool) -> Result<Vec<u8>> {
    type Program = *mut c_void;
    type Texts = *const *const c_char;
    type Create =
        unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
    type Compile = unsafe extern "C" fn(Program, c_int, Texts) -> c_int;
    type Fetch<T> = unsafe extern "C" fn(Program, *mut T) -> c_int;

    let library = std::mem::ManuallyDrop::new(nvrtc_library()?);
    let (kind, target) = if to_cubin {
        ("CUBIN", architecture.to_owned())
    } else {
        ("PTX", architecture.replace("sm", "compute"))
    };
    let (source, option) = (CString::new(source)?, CString::new(format!("-arch={target}"))?);
    let check = |status| if status == 0 { Ok(()) } else { Err(format!("NVRTC failed with status {status}")) };
    let (mut program, mut size) = (null_mut(), 0);
    // SAFETY: the types are those of nvrtc.h, and the image is as long as NVRTC asks.
    unsafe {
        check(library.get::<Create>("nvrtcCreateProgram")?(
            &mut program,
            source.as_ptr(),
            null(),
            0,
            null(),
            null(),
        ))?;
        check(library.get::<Compile>("nvrtcCompileProgram")?(program, 1, &option.as_ptr()))?;
        check(library.get::<Fetch<usize>>(&format!("nvrtcGet{kind}Size"))?(program, &mut size))?;
        let mut image = vec![0; size];
        check(library.get::<Fetch<u8>>(&format!("nvrtcGet{kind}"))?(program, image.as_mut_ptr()))?;
        Ok(image)
    }
}
