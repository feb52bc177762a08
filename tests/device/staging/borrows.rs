//! Buffers and views that quotes borrow.

use super::{apply, assert_refused, mapped};
use crate::harness::Test;
use terrane::memory::PinnedAllocator;
use terrane::prelude::*;
use terrane::{ErrorKind, Result, Tuner};

pub fn tests() -> Vec<Test> {
    tests![
        each_launch_sees_the_owners_updates,
        a_slice_is_one_parameter_however_often_it_is_spliced,
        a_slice_of_another_type_is_another_parameter,
        graphs_and_the_tuner_read_it,
        its_fault_spreads_until_it_is_overwritten,
        a_buffer_that_has_gone_or_changed_is_refused,
        a_loan_that_has_ended_is_refused,
        the_hosts_write_is_kept_apart,
        the_launchs_own_output_is_refused,
    ]
}

fn look_up(table: &DeviceSlice<u32>) -> Expr<fn(u32) -> u32> {
    expr!(|v| #table[v as usize])
}

fn each_launch_sees_the_owners_updates(device: &Device) -> Result<()> {
    let mut table = device.upload(&[10u32, 20, 30, 40])?;
    let quotes = [expr!(|v: u32| #table[v as usize]), look_up(&table.slice(1..3))];
    let optimiser = device.new_stream()?;
    let mut results = Vec::new();
    for _ in 0..3 {
        for quote in &quotes {
            let mut x = device.upload(&[1, 0])?;
            apply::launch(device, 2, quote, &mut x)?;
            results.push(x);
        }
        apply::launch(&optimiser, 4, &expr!(|v: u32| v + 1), &mut table)?;
    }
    let results = results.iter().map(|x| x.to_vec()).collect::<Result<Vec<_>>>()?;
    assert_eq!(results, [[20, 10], [30, 20], [21, 11], [31, 21], [22, 12], [32, 22]]);
    assert_refused(mapped(device, &quotes[1], &[2]), ErrorKind::Fault, "the len is 2");
    assert_refused(mapped(device, &look_up(&table.slice(3..9)), &[0]), ErrorKind::InvalidInput, "3..9");
    Ok(())
}

fn a_slice_is_one_parameter_however_often_it_is_spliced(device: &Device) -> Result<()> {
    let table = device.upload(&[1u32, 20, 300])?;
    let (low, high) = table.split_at(1);
    let sum = expr!(|_: u32| #table[2] + #low[0] + #high[0] + #(table.slice(1..))[1] + #table.len() as u32);
    assert_eq!(terrane::extend::quote_parameter_bytes(&sum), 3 * 16);
    assert_eq!(mapped(device, &sum, &[0])?, [624]);
    Ok(())
}

fn a_slice_of_another_type_is_another_parameter(device: &Device) -> Result<()> {
    let exact = device.upload(&[2049.5f32])?;
    let rounded = terrane::tile::Tf32::slice(&exact);
    let sum = expr!(|_: u32| (#exact[0] + #rounded[0].to_f32()) as u32);
    assert_eq!(mapped(device, &sum, &[0])?, [4099]);
    Ok(())
}

fn graphs_and_the_tuner_read_it(device: &Device) -> Result<()> {
    let mut table = device.upload(&[1u32, 0])?;
    let mut x = device.upload(&[0u32])?;
    let quote = look_up(&table);
    Tuner::new("borrowed")
        .measure(device, &[1], |on, &threads| apply::launch(on, threads, &quote, &mut x))?;
    let graph = device.record(|on| apply::launch(on, 1, &quote, &mut x))?;
    graph.replay()?;
    table.copy_from_slice(&[8, 9])?;
    graph.replay()?;
    assert_eq!(x.to_vec()?, [9]);
    Ok(())
}

fn its_fault_spreads_until_it_is_overwritten(device: &Device) -> Result<()> {
    let mut table = device.zeros::<u32>(1)?;
    let quote = look_up(&table);
    apply::launch(device, 1, &expr!(|v: u32| 1 / v), &mut table)?;
    assert_refused(device.synchronize(), ErrorKind::Fault, "divide by zero");
    assert_refused(mapped(device, &quote, &[0]), ErrorKind::Fault, "divide by zero");
    table.fill(device, 4)?;
    assert_eq!(mapped(device, &quote, &[0])?, [4]);
    Ok(())
}

fn a_buffer_that_has_gone_or_changed_is_refused(device: &Device) -> Result<()> {
    type Change = fn(&mut Buffer<u32>) -> Result<()>;
    let changes: [Change; 5] = [
        |table| table.try_clone().map(|copy| *table = copy),
        |table| table.reserve(1 << 16),
        |table| table.shrink_to_fit(),
        |table| table.extend_from_slice(&[3]),
        |table| table.resize(1, 0).and_then(|()| table.resize(2, 0)),
    ];
    for change in changes {
        let mut table = Buffer::with_capacity(device, 1024)?;
        table.extend_from_slice(&[5, 6])?;
        let quote = look_up(&table);
        let mut moved = Box::new(table);
        assert_eq!(mapped(device, &quote, &[1])?, [6]);
        change(&mut moved)?;
        assert_refused(mapped(device, &quote, &[0]), ErrorKind::InvalidInput, "dropped, resized or moved");
        assert_eq!(mapped(device, &look_up(&moved), &[0])?, [5]);
    }
    Ok(())
}

fn a_loan_that_has_ended_is_refused(device: &Device) -> Result<()> {
    let quote = device.pin(&[3u32, 4], |table| {
        let quote = look_up(table);
        assert_eq!(mapped(device, &quote, &[1])?, [4]);
        Ok(quote)
    })?;
    assert_refused(mapped(device, &quote, &[1]), ErrorKind::InvalidInput, "whose loan has ended");
    Ok(())
}

fn the_hosts_write_is_kept_apart(device: &Device) -> Result<()> {
    let mut table = Buffer::from_slice_in(&[1u32], &PinnedAllocator::new(device)?)?;
    let quote = look_up(&table);
    let mut elements = table.host_mut()?;
    elements[0] = 2;
    assert_refused(mapped(device, &quote, &[0]), ErrorKind::InvalidInput, "borrowed for writing");
    drop(elements);
    let elements = table.host()?;
    assert_eq!(mapped(device, &quote, &[0])?, *elements);
    Ok(())
}

fn the_launchs_own_output_is_refused(device: &Device) -> Result<()> {
    let mut x = device.upload(&[7u32, 8, 1, 0])?;
    let quote = look_up(&x.slice(..2));
    let overlapping = apply::launch(device, 3, &quote, &mut x.slice_mut(1..));
    assert_refused(overlapping, ErrorKind::InvalidInput, "the same launch writes");
    apply::launch(device, 2, &quote, &mut x.slice_mut(2..))?;
    assert_eq!(x.to_vec()?, [7, 8, 8, 7]);
    Ok(())
}
