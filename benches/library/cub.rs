//! CUB as a peer, in a shared library that nvcc builds while the benchmark runs.
//!
//! That takes long, so the library is kept for later runs if `TERRANE_PEER_CACHE` names a folder.

use crate::support::{Result, peer};
use libloading::Library;
use std::ffi::{c_int, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;
use std::time::Duration;
use terrane::extend::Access;
use terrane::{Buffer, Device, DeviceSlice};

const SOURCE: &str = include_str!("cub.cu");

type Entry = unsafe extern "C" fn(*mut c_void, *mut usize, *const u64, c_int, *mut c_void) -> c_int;

/// Each method queues one call on the device's default stream.
///
/// The scratch only grows, so a call that repeats an earlier one allocates nothing.
pub struct Cub {
    device: Device,
    /// Never unloaded: its CUDA runtime has work to do at exit.
    library: &'static Library,
    scratch: Buffer<u8>,
    /// The C type in which CUB is given the number of elements.
    count: &'static str,
}

impl Cub {
    /// nvcc must be on the `PATH`.
    pub fn load(device: &Device) -> Result<Self> {
        let temporary = tempfile::tempdir()?;
        let folder = std::env::var_os("TERRANE_PEER_CACHE").map_or(temporary.path().into(), PathBuf::from);
        let path = build(&peer::architecture(device)?, &folder)?;
        // SAFETY: the library is built from `SOURCE`, whose initialisers only register kernels.
        let library = Box::leak(Box::new(unsafe { Library::new(path.as_os_str()) }?));
        Ok(Self { device: device.clone(), library, scratch: device.zeros(1)?, count: "int" })
    }

    /// Runs `race`, whose second time is CUB's, with each type of count, and keeps CUB's better run.
    pub fn at_its_best<const N: usize>(
        &mut self,
        mut race: impl FnMut(&mut Self) -> Result<[Duration; N]>,
    ) -> Result<[Duration; N]> {
        let [narrow, wide] = ["int", "size_t"].map(|count| {
            self.count = count;
            race(self)
        });
        Ok(std::cmp::min_by_key(narrow?, wide?, |times| times[1]))
    }

    /// `DeviceReduce::Sum`, into `total[0]`.
    pub fn sum(&mut self, x: &DeviceSlice<f32>, total: &mut DeviceSlice<f32>) -> Result<()> {
        assert!(!total.is_empty());
        self.call("sum", x.len(), &[x.address(), total.address()], [Access::read(x), Access::write(total)])
    }

    /// `DeviceScan::InclusiveSum`.
    pub fn inclusive_sum(&mut self, x: &DeviceSlice<f32>, y: &mut DeviceSlice<f32>) -> Result<()> {
        assert_eq!(x.len(), y.len());
        self.call("inclusive_sum", x.len(), &[x.address(), y.address()], [Access::read(x), Access::write(y)])
    }

    /// `DeviceSelect::If`, of the elements below 0.5.
    pub fn select_below_half(
        &mut self,
        x: &DeviceSlice<f32>,
        kept: &mut DeviceSlice<f32>,
        count: &mut DeviceSlice<usize>,
    ) -> Result<()> {
        assert!(x.len() == kept.len() && !count.is_empty());
        let pointers = [x.address(), kept.address(), count.address()];
        let accesses = [Access::read(x), Access::write(kept), Access::write(count)];
        self.call("select_below_half", x.len(), &pointers, accesses)
    }

    /// `DeviceRadixSort::SortKeys` on a double buffer, whose first half has the input and the result.
    pub fn sort(&mut self, keys: &mut [Buffer<u32>; 2]) -> Result<()> {
        assert_eq!(keys[0].len(), keys[1].len());
        let (len, pointers) = (keys[0].len(), keys.each_ref().map(|half| half.address()));
        self.call("sort_keys", len, &pointers, keys.each_mut().map(|half| Access::write(half)))
    }

    /// `DeviceRadixSort::SortPairs`, likewise.
    pub fn sort_by_key(&mut self, keys: &mut [Buffer<u32>; 2], values: &mut [Buffer<u32>; 2]) -> Result<()> {
        let ([keys, other_keys], [values, other_values]) = (keys, values);
        let (len, all) = (keys.len(), [keys, other_keys, values, other_values]);
        assert!(all.iter().all(|half| half.len() == len));
        let pointers = all.each_ref().map(|half| half.address());
        self.call("sort_pairs", len, &pointers, all.map(|half| Access::write(half)))
    }

    fn call<const N: usize>(
        &mut self,
        name: &str,
        len: usize,
        pointers: &[u64; N],
        accesses: [Access<'_>; N],
    ) -> Result<()> {
        // SAFETY: each function of the library has this type.
        let entry = *unsafe { self.library.get::<Entry>(format!("{name}_{}", self.count).as_str()) }?;
        let len = c_int::try_from(len)?;
        let run = |scratch: *mut c_void, bytes: &mut usize| -> Result<()> {
            let status = self.device.as_ref().with_raw(&accesses, |stream| {
                // SAFETY: the callers have checked the lengths, and the scratch is null or as large as asked.
                Ok(unsafe { entry(scratch, bytes, pointers.as_ptr(), len, stream) })
            })?;
            if status == 0 { Ok(()) } else { Err(format!("CUB's {name} gave {status}").into()) }
        };
        let mut bytes = 0;
        run(null_mut(), &mut bytes)?;
        if bytes > self.scratch.len() {
            self.scratch = self.device.zeros(bytes)?;
        }
        run(self.scratch.address() as *mut c_void, &mut bytes)
    }
}

/// The library for this architecture in `folder`, built unless it is there.
pub fn build(architecture: &str, folder: &Path) -> Result<PathBuf> {
    let flags = ["-O3", "-shared", "-Xcompiler=-fPIC", &format!("-arch={architecture}")];
    let mut key = DefaultHasher::new();
    (SOURCE, flags).hash(&mut key);
    let path = std::path::absolute(folder)?.join(format!("cub-{:016x}.so", key.finish()));
    if path.exists() {
        return Ok(path);
    }
    std::fs::create_dir_all(folder)?;
    let work = tempfile::tempdir_in(folder)?;
    std::fs::write(work.path().join("cub.cu"), SOURCE)?;
    let output =
        Command::new("nvcc").current_dir(&work).args(flags).args(["-o", "cub.so", "cub.cu"]).output();
    let output = output.map_err(|error| format!("nvcc could not be run: {error}"))?;
    if !output.status.success() {
        return Err(format!("nvcc failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    std::fs::rename(work.path().join("cub.so"), &path)?;
    Ok(path)
}
