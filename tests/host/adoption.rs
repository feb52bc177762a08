//! Adopted streams on the stand-in for the driver: the calls that they cost, and another library's captures.

use crate::driver::memory::adoption::Library;
use crate::driver::memory::support::{assert_fails, mix};
use crate::driver::{ask, call, calls, driver_tests, fake};
use std::time::{Duration, Instant};
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

const STRICT: &str = "waits_spoil_captures=1";

/// The stand-in reports its first fault.
#[kernel]
fn fail() {
    panic!("on purpose");
}

/// Captures in the global mode, in which the stand-in ends the process at a call that would spoil the capture.
fn capture(library: &Library, work: impl FnOnce() -> Result<()>) -> Result<usize> {
    let mut graph = 0;
    call("cuStreamBeginCapture_v2", library.raw as usize, 0);
    work()?;
    call("cuStreamEndCapture", library.raw as usize, &raw mut graph as usize);
    Ok(graph)
}

fn replay(library: &Library, graph: usize, times: usize) {
    (0..times).for_each(|_| call("cuGraphLaunch", graph, library.raw as usize));
}

/// Another thread frees what a graph kept.
fn wait_until(is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(20));
        std::thread::sleep(Duration::from_millis(1));
    }
}

driver_tests! {
    an_adoption_costs_one_event_and_no_wait: fake [STRICT] {
        let device = Device::cuda(0)?;
        let library = Library::new(&device)?;
        let x = library.stream.upload(&[0])?;
        let mut y = library.stream.zeros(1)?;
        library.mix(&device, &x, &mut y, None)?;
        let names = [c"cuEventRecord", c"cuStreamWaitEvent", c"cuStreamSynchronize", c"cuEventSynchronize"];
        let before = names.map(calls);
        for _ in 0..10 {
            device.check_faults()?;
            library.mix(&device, &x, &mut y, None)?;
        }
        assert_eq!(names.map(calls), [before[0] + 10, before[1], before[2], before[3]]);
        Ok(())
    }

    a_graph_keeps_what_its_work_needs_and_then_frees_it: fake [STRICT] {
        let device = Device::cuda(0)?;
        let library = Library::new(&device)?;
        let mut x = library.stream.zeros(1)?;
        let mut y = library.stream.zeros(1)?;
        let mut earlier = Some(library.adopt(&device, |stream| stream.as_ref().zeros::<u32>(9))?);
        let graph = capture(&library, || {
            earlier.take();
            library.adopt(&device, |stream| {
                assert!(stream.is_capturing());
                let mut scratch = stream.as_ref().zeros(1)?;
                // SAFETY: the library uses its buffers only on its stream.
                let (x, mut y) = unsafe { (stream.borrow(x.address(), 1)?, stream.borrow_mut(y.address(), 1)?) };
                mix::launch(stream, 1, &x, &mut scratch)?;
                mix::launch(stream, 1, &scratch, &mut y)
            })
        })?;
        assert_eq!(library.read(&y)?, [0]);
        drop(device);
        x.fill(&library.stream, 1u32)?;
        replay(&library, graph, 3);
        call("cuGraphDestroy", graph, 0);
        y.resize(2, 0)?;
        assert_eq!(library.read(&y)?, [13, 0]);
        drop((x, y, library));
        wait_until(|| ask("fake_live") == 0);
        Ok(())
    }

    a_captured_buffer_is_ready_and_its_memory_stays: fake [STRICT] {
        let device = Device::cuda(0)?;
        let library = Library::new(&device)?;
        let y = library.stream.zeros::<u32>(1)?;
        let mut x = Buffer::zeros_in(1, &ManagedAllocator::new(&device)?)?;
        x.fill(&device, 4)?;
        let graph = capture(&library, || {
            library.adopt(&device, |stream| {
                // SAFETY: the library uses its buffer only on its stream.
                let mut y = unsafe { stream.borrow_mut(y.address(), 1) }?;
                mix::launch(stream, 1, &x, &mut y)
            })
        })?;
        replay(&library, graph, 1);
        assert_eq!(library.read(&y)?, [4]);
        x.resize(1 << 20, 0)?;
        device.synchronize()?;
        replay(&library, graph, 1);
        library.read(&y).map(|y| assert_eq!(y, [16]))
    }

    what_cannot_be_captured_is_refused: fake [STRICT] {
        let device = Device::cuda(0)?;
        let library = Library::new(&device)?;
        let x = library.stream.zeros(1)?;
        let mut y = library.stream.zeros(1)?;
        capture(&library, || {
            let waited = library.adopt(&device, |stream| stream.as_ref().synchronize());
            assert_fails(waited, ErrorKind::InvalidInput, "cannot synchronize");
            // SAFETY: it is refused.
            let read = library.adopt(&device, |stream| unsafe { stream.borrow::<u32>(x.address(), 1) }?.to_vec());
            assert_fails(read, ErrorKind::InvalidInput, "being recorded");
            let aside = library.mix(&device, &x, &mut y, Some(device.as_ref()));
            assert_fails(aside, ErrorKind::InvalidInput, "used on another stream");
            let kept = library.adopt(&device, |stream| Ok(stream.as_ref().clone()))?;
            assert_fails(fail::launch(&kept, 1), ErrorKind::InvalidInput, "has ended");
            Ok(())
        })
        .map(drop)
    }

    new_buffers_start_afresh_in_each_replay_or_are_refused: fake [STRICT] {
        let device = Device::cuda(0)?;
        let library = Library::new(&device)?;
        let y = library.stream.zeros::<u32>(1)?;
        let graph = capture(&library, || {
            library.adopt(&device, |stream| {
                let constant = device.upload(&[1])?;
                let mut sum = stream.as_ref().upload(&[2])?;
                mix::launch(stream, 1, &constant, &mut sum)?;
                let mut outside = device.zeros(1)?;
                assert_fails(mix::launch(stream, 1, &sum, &mut outside), ErrorKind::InvalidInput, "each replay");
                assert_fails(mix::launch(&device, 1, &sum, &mut outside), ErrorKind::InvalidInput, "another stream");
                // SAFETY: the library uses its buffer only on its stream.
                unsafe { stream.borrow_mut(y.address(), 1) }?.copy_from(stream, &sum)
            })
        })?;
        replay(&library, graph, 3);
        library.read(&y).map(|y| assert_eq!(y, [7]))
    }

    a_fault_shows_with_no_call_of_the_driver: fake [STRICT] {
        let device = Device::cuda(0)?;
        let library = Library::new(&device)?;
        library.adopt(&device, |stream| fail::launch(stream, 1))?;
        let before = ask("fake_all_calls");
        device.check_faults()?;
        assert_eq!(ask("fake_all_calls"), before);
        capture(&library, || library.adopt(&device, |stream| fail::launch(stream, 1)))?;
        // The library's stream ends its work as it goes.
        drop(library);
        assert_fails(device.check_faults(), ErrorKind::Fault, "on purpose");
        assert_eq!(calls(c"cuCtxSynchronize"), 0);
        device.check_faults()
    }

    each_captured_launch_reports_its_first_fault: fake [STRICT] {
        const LAUNCHES: usize = 70;
        let device = Device::cuda(0)?;
        let library = Library::new(&device)?;
        let graph = capture(&library, || {
            library.adopt(&device, |stream| (0..LAUNCHES).try_for_each(|_| fail::launch(stream, 1)))
        })?;
        for is_last in [false, false, true] {
            replay(&library, graph, 100);
            library.stream.synchronize()?;
            if is_last {
                call("cuGraphDestroy", graph, 0);
                wait_until(|| device.as_ref().synchronize().is_ok() && calls(c"cuMemsetD32Async") >= 6 * LAUNCHES);
            }
            (0..LAUNCHES).for_each(|_| assert_fails(device.check_faults(), ErrorKind::Fault, "on purpose"));
            device.check_faults()?;
        }
        device.synchronize()
    }
}
