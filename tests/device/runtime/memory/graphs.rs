//! Recording work once, and replaying it.

use super::support::{Watched, assert_fails, mix, stall};
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{ErrorKind::InvalidInput, Result};

pub fn tests() -> Vec<Test> {
    tests![
        a_graph_runs_at_each_replay_and_not_before,
        a_graph_keeps_its_buffers_alive,
        a_graph_refuses_memory_that_moved_or_was_borrowed,
        a_graph_waits_its_turn_while_the_host_has_a_buffer,
        a_recording_refuses_what_it_cannot_record,
    ]
}

fn a_graph_runs_at_each_replay_and_not_before(device: &Device) -> Result<()> {
    let (mut x, mut y) = (device.upload(&[1u32, 2])?, device.zeros::<u32>(2)?);
    let graph = device.record(|stream| {
        let mut scratch = stream.zeros::<u32>(2)?;
        mix::launch(stream, 2, &x, &mut scratch)?;
        mix::launch(stream, 2, &scratch, &mut y)
    })?;
    assert_eq!(y.to_vec()?, [0, 0]);
    graph.replay()?;
    let slow = device.new_stream()?;
    stall(&slow)?;
    x.fill(&slow, 10)?;
    graph.replay()?;
    assert_eq!(y.to_vec()?, [13, 16]);
    device.record(|_| Ok(()))?.replay()
}

fn a_graph_keeps_its_buffers_alive(device: &Device) -> Result<()> {
    let allocator = Watched::plain(device)?;
    let (x, mut y) = (Buffer::from_slice_in(&[6u32], &allocator)?, device.zeros::<u32>(1)?);
    let graph = device.record(|stream| mix::launch(stream, 1, &x, &mut y))?;
    drop(x);
    device.synchronize()?;
    assert_eq!(allocator.live(), 1);
    stall(device.as_ref())?;
    graph.replay()?;
    drop(graph);
    assert_eq!(y.to_vec()?, [6]);
    device.synchronize()?;
    assert_eq!(allocator.live(), 0);
    Ok(())
}

fn a_graph_refuses_memory_that_moved_or_was_borrowed(device: &Device) -> Result<()> {
    for allocator in Watched::all(device)? {
        let mut x = Buffer::<u32>::zeros_in(1, &allocator)?;
        let graph = device.record(|stream| x.fill(stream, 1))?;
        graph.replay()?;
        x.reserve(3 << 20)?;
        assert_fails(graph.replay(), InvalidInput, "has moved");
        assert_eq!(x.to_vec()?, [1]);
    }
    let graph = device.pin_mut(&mut [0u32; 100], |pinned| device.record(|stream| pinned.fill(stream, 1)))?;
    assert_fails(graph.replay(), InvalidInput, "borrowed");
    Ok(())
}

fn a_graph_waits_its_turn_while_the_host_has_a_buffer(device: &Device) -> Result<()> {
    let pinned = PinnedAllocator::new(device)?;
    let (mut x, mut y) = (Buffer::from_slice_in(&[1u32], &pinned)?, Buffer::zeros_in(1, &pinned)?);
    let graph = device.record(|stream| mix::launch(stream, 1, &x, &mut y))?;
    let refused = || assert_fails(graph.replay(), InvalidInput, "borrowed by the host");
    x.host_mut().map(|_loan| refused())?;
    y.host().map(|_loan| refused())?;
    x.host().and_then(|_loan| graph.replay())?;
    assert_eq!(y.host()?[..], [1]);
    Ok(())
}

fn a_recording_refuses_what_it_cannot_record(device: &Device) -> Result<()> {
    let (mut x, mut kept) = (device.zeros::<u32>(1)?, None);
    let failed = device.record(|stream| {
        kept = Some(stream.clone());
        x.fill(stream, 1)?;
        assert_fails(x.to_vec(), InvalidInput, "being recorded");
        assert_fails(x.reserve(100), InvalidInput, "being recorded");
        assert_fails(x.try_clone(), InvalidInput, "being recorded");
        assert_fails(stream.event(), InvalidInput, "recording a graph");
        assert_fails(stall(stream), InvalidInput, "recording a graph");
        stream.synchronize()
    });
    assert_fails(failed, InvalidInput, "cannot synchronize");
    assert_fails(x.fill(&kept.unwrap(), 2), InvalidInput, "has ended");
    assert_eq!(x.to_vec()?, [0]);
    Ok(())
}
