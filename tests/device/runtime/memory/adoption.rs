//! Another library's stream and memory. A second opening of the device plays that library, through raw handles.

use super::support::{assert_fails, hold, mix, stall};
use crate::harness::{Test, quietly};
use std::ffi::c_void;
use terrane::memory::AdoptedStream;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        work_runs_in_the_adopted_streams_order,
        borrowed_memory_works_on_other_streams,
        buffers_outlive_the_adopted_stream,
        a_lent_buffer_is_ready_for_the_other_library,
        a_loan_ends_with_its_adoption,
        bad_addresses_are_refused,
        a_panic_ends_the_adoption,
        #[alone]
        adopting_waits_for_nothing,
    ]
}

pub struct Library {
    pub stream: Stream,
    pub raw: *mut c_void,
}

impl Library {
    pub fn new(device: &Device) -> Result<Self> {
        let stream = Device::open()?.new_stream()?;
        let raw = if device.is_gpu() { stream.with_raw(&[], Ok)? } else { std::ptr::null_mut() };
        Ok(Self { stream, raw })
    }

    pub fn adopt<R>(&self, device: &Device, work: impl FnOnce(&AdoptedStream) -> Result<R>) -> Result<R> {
        if !device.is_gpu() {
            self.stream.synchronize()?;
        }
        // SAFETY: the stream is alive.
        unsafe { device.adopt(self.raw, work) }
    }

    /// Has `device` run `mix` on the library's buffers, by their addresses. It runs `aside` if that is given.
    pub fn mix(
        &self,
        device: &Device,
        x: &Buffer<u32>,
        y: &mut Buffer<u32>,
        aside: Option<&Stream>,
    ) -> Result<()> {
        self.adopt(device, |stream| {
            // SAFETY: the library uses its buffers only on its stream.
            let (x, mut y) =
                unsafe { (stream.borrow(x.address(), x.len())?, stream.borrow_mut(y.address(), y.len())?) };
            mix::launch(aside.unwrap_or(stream.as_ref()), y.len(), &x, &mut y)
        })
    }

    /// The elements after the stream's work.
    pub fn read(&self, buffer: &DeviceSlice<u32>) -> Result<Vec<u32>> {
        let mut copy = self.stream.zeros(buffer.len())?;
        copy.copy_from(&self.stream, buffer)?;
        copy.to_vec()
    }
}

fn mixes_in_order(device: &Device, aside: Option<&Stream>) -> Result<()> {
    let library = Library::new(device)?;
    let mut x = library.stream.zeros(2)?;
    let mut y = library.stream.zeros(2)?;
    for value in 1..4 {
        stall(&library.stream)?;
        x.fill(&library.stream, value)?;
        aside.map_or(Ok(()), stall)?;
        library.mix(device, &x, &mut y, aside)?;
    }
    x.fill(&library.stream, 0)?;
    library.read(&y).map(|y| assert_eq!(y, [18, 18]))
}

fn work_runs_in_the_adopted_streams_order(device: &Device) -> Result<()> {
    mixes_in_order(device, None)
}

fn borrowed_memory_works_on_other_streams(device: &Device) -> Result<()> {
    mixes_in_order(device, Some(&device.new_stream()?))
}

fn buffers_outlive_the_adopted_stream(device: &Device) -> Result<()> {
    let x = device.upload(&[2])?;
    let mut results = Vec::new();
    // More streams than an opening remembers.
    for _ in 0..70 {
        results.push(Library::new(device)?.adopt(device, |stream| {
            let mut y = stream.as_ref().zeros(1)?;
            mix::launch(stream, 1, &x, &mut y).map(|()| y)
        })?);
    }
    for mut y in results {
        y.resize(2, 7)?;
        assert_eq!(y.to_vec()?, [2, 7]);
    }
    Ok(())
}

fn a_lent_buffer_is_ready_for_the_other_library(device: &Device) -> Result<()> {
    let library = Library::new(device)?;
    let mut ours = device.zeros(2)?;
    let mut theirs = library.stream.zeros(2)?;
    stall(device.as_ref())?;
    ours.fill(device, 5u32)?;
    library.adopt(device, |stream| stream.lend(&ours))?;
    stall(&library.stream)?;
    library.mix(&Device::open()?, &ours, &mut theirs, None)?;
    library.adopt(device, |stream| stream.lend(&ours))?;
    ours.fill(device, 9)?;
    assert_eq!(ours.to_vec()?, [9, 9]);
    library.read(&theirs).map(|theirs| assert_eq!(theirs, [5, 5]))
}

fn a_loan_ends_with_its_adoption(device: &Device) -> Result<()> {
    let library = Library::new(device)?;
    let y = library.stream.zeros::<u32>(1)?;
    let (graph, kept) = library.adopt(device, |stream| {
        // SAFETY: nothing else uses the buffer.
        let mut y = unsafe { stream.borrow_mut(y.address(), 1) }?;
        Ok((device.record(|recorded| y.fill(recorded, 1u32))?, stream.as_ref().clone()))
    })?;
    assert_fails(graph.replay(), ErrorKind::InvalidInput, "only borrowed");
    drop((y, library));
    kept.zeros::<u32>(1)?.to_vec().map(|zeros| assert_eq!(zeros, [0]))
}

fn bad_addresses_are_refused(device: &Device) -> Result<()> {
    Library::new(device)?.adopt(device, |stream| {
        for (address, len) in [(0, 1), (258, 1), (u64::MAX - 3, 2)] {
            // SAFETY: it is refused.
            let view = unsafe { stream.borrow::<u32>(address, len) };
            assert_fails(view, ErrorKind::InvalidInput, "cannot be the address");
        }
        // SAFETY: it has no elements.
        unsafe { stream.borrow::<u32>(0, 0) }?.to_vec().map(|none| assert!(none.is_empty()))
    })?;
    // SAFETY: it is refused.
    let on_cpu = unsafe { Device::cpu()?.adopt(std::ptr::dangling_mut(), |_| Ok(())) };
    assert_fails(on_cpu, ErrorKind::InvalidInput, "no CUDA stream");
    Ok(())
}

fn a_panic_ends_the_adoption(device: &Device) -> Result<()> {
    let library = Library::new(device)?;
    let y = library.stream.zeros::<u32>(1)?;
    let fill_and_panic = |stream: &AdoptedStream| -> Result<()> {
        stall(device.as_ref())?;
        // SAFETY: nothing else uses the buffer.
        unsafe { stream.borrow_mut(y.address(), 1) }?.fill(device, 3u32)?;
        panic!("on purpose")
    };
    assert_eq!(quietly(|| library.adopt(device, fill_and_panic)).unwrap_err(), "on purpose");
    library.read(&y).map(|y| assert_eq!(y, [3]))
}

/// On the CPU it has to wait.
fn adopting_waits_for_nothing(device: &Device) -> Result<()> {
    let library = Library::new(device)?;
    let x = library.stream.upload(&[1])?;
    let mut y = library.stream.zeros(1)?;
    library.mix(device, &x, &mut y, None)?;
    let release = device.is_gpu().then(|| hold(&library.stream)).transpose()?;
    library.mix(device, &x, &mut y, None)?;
    device.check_faults()?;
    drop(release);
    library.stream.synchronize()?;
    library.read(&y).map(|y| assert_eq!(y, [4]))
}
