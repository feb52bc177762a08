//! The order of work on several streams.

use super::support::{Watched, mix, stall};
use crate::harness::Test;
use terrane::Result;
use terrane::prelude::*;

pub fn tests() -> Vec<Test> {
    tests![
        conflicting_uses_run_in_the_order_of_the_calls,
        a_slow_reader_keeps_its_data_through_drop_and_growth,
        many_views_on_many_streams_stay_ordered,
        the_host_waits_for_readers_before_it_writes,
        a_dropped_stream_still_runs,
        another_opening_shares_buffers,
        an_event_orders_work_that_shares_no_buffer,
    ]
}

fn conflicting_uses_run_in_the_order_of_the_calls(device: &Device) -> Result<()> {
    let (slow, fast) = (device.new_stream()?, device.new_stream()?);
    let (mut x, mut y) = (device.upload(&[1u32])?, device.zeros::<u32>(1)?);
    stall(&slow)?;
    mix::launch(&slow, 1, &x, &mut y)?;
    x.fill(&fast, 10)?;
    mix::launch(&fast, 1, &x, &mut y)?;
    stall(&slow)?;
    x.fill(&slow, 100)?;
    mix::launch(device, 1, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [139]);
    Ok(())
}

fn a_slow_reader_keeps_its_data_through_drop_and_growth(device: &Device) -> Result<()> {
    let slow = device.new_stream()?;
    for (allocator, grow) in Watched::all(device)?.iter().flat_map(|it| [(it, false), (it, true)]) {
        let (mut x, mut y) = (Buffer::from_slice_in(&[5u32; 64], allocator)?, device.zeros::<u32>(64)?);
        stall(&slow)?;
        mix::launch(&slow, 64, &x, &mut y)?;
        if grow {
            x.reserve(3 << 20)?;
        } else {
            drop(x);
        }
        let mut other = Buffer::<u32>::zeros_in(64, allocator)?;
        other.fill(device, 99)?;
        assert_eq!((other.to_vec()?, y.to_vec()?), (vec![99; 64], vec![5; 64]));
    }
    Ok(())
}

fn many_views_on_many_streams_stay_ordered(device: &Device) -> Result<()> {
    let streams = (0..3).map(|_| device.new_stream()).collect::<Result<Vec<_>>>()?;
    let mut buffer = device.zeros::<u32>(300)?;
    streams.iter().try_for_each(stall)?;
    for round in 0..2 {
        for index in 0..300 {
            buffer.slice_mut(index..=index).fill(&streams[(index + round) % 3], (index + round) as u32)?;
        }
    }
    assert_eq!(buffer.slice(..1).to_vec()?, [1]);
    assert_eq!(buffer.to_vec()?, (1..=300).collect::<Vec<_>>());
    Ok(())
}

fn the_host_waits_for_readers_before_it_writes(device: &Device) -> Result<()> {
    let (mut x, mut y) = (device.upload(&[1u32])?, device.zeros::<u32>(1)?);
    let slow = device.new_stream()?;
    stall(&slow)?;
    mix::launch(&slow, 1, &x, &mut y)?;
    x.copy_from_slice(&[2])?;
    assert_eq!(y.to_vec()?, [1]);
    Ok(())
}

fn a_dropped_stream_still_runs(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&[1u32])?, device.zeros::<u32>(1)?);
    for _ in 0..5 {
        mix::launch(&device.new_stream()?, 1, &x, &mut y)?;
    }
    assert_eq!(y.to_vec()?, [121]);
    Ok(())
}

fn another_opening_shares_buffers(device: &Device) -> Result<()> {
    let other = Device::open()?;
    assert!(other == *device && other.as_ref().id() != device.as_ref().id());
    let (x, mut y) = (other.upload(&[4u32])?, device.zeros::<u32>(1)?);
    stall(other.as_ref())?;
    mix::launch(&other, 1, &x, &mut y)?;
    drop(other);
    mix::launch(device, 1, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [16]);
    Ok(())
}

fn an_event_orders_work_that_shares_no_buffer(device: &Device) -> Result<()> {
    let (first, second) = (device.new_stream()?, device.new_stream()?);
    let (sender, order) = std::sync::mpsc::channel();
    let say = |stream: &Stream, word: &'static str| {
        let sender = sender.clone();
        stream.host_work(&[], move || {
            sender.send(word).unwrap();
            Ok(())
        })
    };
    stall(&first)?;
    say(&first, "first")?;
    let event = first.event()?;
    second.wait_for(&event)?;
    say(&second, "second")?;
    second.synchronize()?;
    assert!(event.is_done()?);
    assert_eq!(order.try_iter().collect::<Vec<_>>(), ["first", "second"]);
    Ok(())
}
