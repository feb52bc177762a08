//! Copies, fills, views, checkpoints, and what a tape refuses.

use super::{agrees, assert_close, numbers};
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{ErrorKind, Result, Tape, Target};

pub fn tests() -> Vec<Test> {
    tests![
        copies_fills_and_views,
        other_streams_and_threads,
        only_what_is_named_is_saved,
        passes_can_be_repeated,
        checkpoints_take_the_root_of_the_memory,
        checkpoints_of_views_that_shrink,
        a_buffer_that_changes_afterwards,
        buffers_that_it_did_not_follow,
        a_fault_poisons_the_gradient,
        a_pass_can_be_a_graph,
        the_log_runs_out_of_room,
        its_kernels_can_be_compiled,
    ]
}

#[kernel]
fn mix(x: &[f64], y: &mut [f64]) {
    let i = global_idx().x;
    if i < y.len() {
        y[i] = (y[i] * x[i]).sin() + 0.5;
    }
}

fn copies_fills_and_views(device: &Device) -> Result<()> {
    agrees(device, 10, 8, |on, x, y| {
        y.slice_mut(1..4).copy_from(on, &x.slice(5..8))?;
        mix::launch(on, 6, &x.slice(3..), &mut y.slice_mut(..6))?;
        x.slice_mut(4..6).fill(on, 2.0)?;
        x.slice_mut(..1).copy_from_slice(&[0.25])?;
        let mut grown = on.zeros(3)?;
        grown.copy_from(on, &y.slice(2..5))?;
        grown.resize(300, 1.5)?;
        let (low, mut high) = y.split_at_mut(4);
        mix::launch(on, 4, &low, &mut high)?;
        high.slice_mut(..0).copy_from(on, &low.slice(..0))?;
        mix::launch(on, 8, &grown, y)?;
        mix::launch(on, 8, x, y)
    })
}

fn other_streams_and_threads(device: &Device) -> Result<()> {
    let side = device.new_stream()?;
    agrees(device, 4, 4, |on, x, y| {
        mix::launch(&side, 4, x, y)?;
        std::thread::scope(|scope| scope.spawn(|| mix::launch(on, 4, y, x)).join().unwrap())?;
        mix::launch(device, 4, x, y)
    })
}

fn only_what_is_named_is_saved(device: &Device) -> Result<()> {
    #[kernel]
    fn scale(x: &[f64], y: &mut [f64]) {
        y[thread_idx().x] *= x[thread_idx().x];
    }
    let x = device.upload(&[2.0; 32])?;
    let mut y = device.upload(&[1.0; 32])?;
    let tape = Tape::options().with_respect_to(&y).record(device, |on| scale::launch(on, 32, &x, &mut y))?;
    let gradients = tape.seed(&y, &x).backward()?;
    assert_eq!((gradients.of(&y)?.to_vec()?, tape.peak_bytes()), (vec![4.0; 32], 0));
    assert!(gradients.of(&x).unwrap_err().to_string().contains("not named in `with_respect_to`"));
    assert_eq!(Tape::record(device, |on| scale::launch(on, 32, &x, &mut y))?.peak_bytes(), 256);
    let error = Tape::options().room(255).record(device, |on| scale::launch(on, 32, &x, &mut y)).unwrap_err();
    assert_eq!((error.kind(), y.to_vec()?), (ErrorKind::OutOfMemory, vec![4.0; 32]));
    Ok(())
}

fn passes_can_be_repeated(device: &Device) -> Result<()> {
    let x = device.upload(&numbers(3, 1))?;
    let mut y = device.upload(&numbers(3, 2))?;
    let tape = Tape::record(device, |on| (0..3).try_for_each(|_| mix::launch(on, 3, &x, &mut y)))?;
    let row = |index: usize| tape.backward(&y.slice(index..=index))?.of(&x.slice(index..=index))?.to_vec();
    let ones = device.upload(&[1.0; 3])?;
    let whole = tape.seed(&y, &ones).backward()?.of(&x)?;
    assert_eq!([row(0)?, row(1)?, row(2)?].concat(), whole.to_vec()?);
    let twice = tape.seed(&y, &ones).seed(&y.slice(1..), &ones.slice(1..)).backward()?.of(&x)?.to_vec()?;
    assert_eq!(twice, [row(0)?[0], 2.0 * row(1)?[0], 2.0 * row(2)?[0]]);
    Ok(())
}

fn checkpoints_of_views_that_shrink(device: &Device) -> Result<()> {
    let eliminate = |on: &Stream, x: &mut DeviceSlice<f64>, y: &mut DeviceSlice<f64>| {
        let len = y.len();
        (0..len).try_for_each(|i| {
            y.slice_mut(len - 1..).copy_from_slice(&[0.5])?;
            mix::launch(on, Grid::cover(len - i, 32), &x.slice(i..), &mut y.slice_mut(i..))
        })
    };
    agrees(device, 20, 20, eliminate)?;
    let peak = |len: usize| {
        let [mut x, mut y] = [device.zeros(len)?, device.zeros(len)?];
        let tape = Tape::options().checkpoints(true).record(device, |on| eliminate(on, &mut x, &mut y))?;
        tape.seed(&y, &x).backward().map(|_| tape.peak_bytes() / len)
    };
    assert!(peak(800)? < 3 * peak(200)?);
    Ok(())
}

fn checkpoints_take_the_root_of_the_memory(device: &Device) -> Result<()> {
    let x = device.upload(&numbers(32, 1))?;
    let simulate = |steps: usize, has_checkpoints: bool| {
        let mut y = device.upload(&numbers(32, 2))?;
        let tape = Tape::options().checkpoints(has_checkpoints).record(device, |on| {
            (0..steps).try_for_each(|_| {
                let mut next = on.zeros(32)?;
                next.copy_from(on, &y)?;
                mix::launch(on, 32, &x, &mut next)?;
                y = next;
                Ok(())
            })
        })?;
        let gradient = tape.seed(&y, &x).backward()?.of(&x)?.to_vec()?;
        Ok::<_, terrane::Error>((gradient, tape.peak_bytes()))
    };
    let [(plain, plain_bytes), (short, short_bytes), (_, long_bytes)] =
        [simulate(200, false)?, simulate(200, true)?, simulate(2000, true)?];
    assert_close(&short, &plain, 1e-14);
    assert!(
        2 * short_bytes < plain_bytes && long_bytes < 4 * short_bytes,
        "{plain_bytes} {short_bytes} {long_bytes}"
    );
    Ok(())
}

fn a_buffer_that_changes_afterwards(device: &Device) -> Result<()> {
    let mut x = device.upload(&[1.0])?;
    let mut y = device.upload(&[1.0])?;
    for by_host in [false, true] {
        let tape = Tape::record(device, |on| mix::launch(on, 1, &x, &mut y))?;
        y.fill(device, 2.0)?;
        tape.backward(&y)?;
        if by_host {
            x.copy_from_slice(&[3.0])?
        } else {
            x.fill(device, 3.0)?
        }
        let error = tape.backward(&y).unwrap_err().to_string();
        assert!(error.contains("tape.rs") && error.contains("since the recording ended"), "{error}");
    }
    let tape = Tape::record(device, |on| mix::launch(on, 1, &x, &mut y))?;
    drop(x);
    assert_close(&tape.backward(&y)?.of(&y)?.to_vec()?, &[3.0 * 6f64.cos()], 1e-15);
    Ok(())
}

fn buffers_that_it_did_not_follow(device: &Device) -> Result<()> {
    let other = device.upload(&[1.0, 2.0])?;
    let mut y = device.upload(&[1.0])?;
    let mut made = None;
    let tape = Tape::record(device, |on| {
        assert!(Tape::record(on, |_| Ok(())).unwrap_err().to_string().contains("while another records"));
        mix::launch(on, 1, made.insert(on.upload(&[2.0])?), &mut y)
    })?;
    let gradients = tape.backward(&y)?;
    let errors = [
        (gradients.of(&other).unwrap_err(), "no step of the tape uses this buffer"),
        (gradients.of(&made.unwrap()).unwrap_err(), "made during the recording"),
        (gradients.of(&device.upload(&[1u32])?).unwrap_err(), "holds no `f32` or `f64`"),
        (gradients.of(&y.slice(..2)).unwrap_err(), "out of bounds"),
        (tape.backward(&other).unwrap_err(), "the result has 2 elements"),
        (tape.seed(&y, &other).backward().unwrap_err(), "a seed of 2 elements is for a buffer of 1"),
    ];
    let empty = device.zeros::<f64>(0)?;
    assert!(tape.seed(&empty, &empty).backward()?.of(&empty)?.is_empty());
    for (error, cause) in errors {
        assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains(cause), "{error}");
    }
    Ok(())
}

fn a_fault_poisons_the_gradient(device: &Device) -> Result<()> {
    #[kernel]
    fn fail_late(x: &[f64], y: &mut [f64]) {
        y[0] = x[0];
        assert!(x[0] < 0.0, "too late");
    }
    let x = device.upload(&[1.0])?;
    let mut y = device.zeros(1)?;
    let tape = Tape::record(device, |on| fail_late::launch(on, Grid::new(1, 1), &x, &mut y))?;
    assert!(tape.backward(&y)?.of(&x)?.to_vec().unwrap_err().to_string().contains("too late"));
    let mut y = device.zeros(2)?;
    let tape = Tape::record(device, |on| mix::launch(on, 2, &x, &mut y))?;
    assert!(
        tape.seed(&y, &device.zeros(2)?)
            .backward()?
            .of(&x)?
            .to_vec()
            .unwrap_err()
            .to_string()
            .contains("out of bounds")
    );
    while device.synchronize().is_err() {}
    Ok(())
}

fn a_pass_can_be_a_graph(device: &Device) -> Result<()> {
    let mut x = device.upload(&[1.0])?;
    let mut gradient = device.zeros(1)?;
    let graph = device.record(|on| {
        let mut y = on.zeros(1)?;
        y.fill(on, 2.0)?;
        let tape = Tape::record(on, |on| mix::launch(on, 1, &x, &mut y))?;
        gradient.copy_from(on, &tape.backward(&y)?.of(&x)?)
    })?;
    for value in [0.5f64, 4.0] {
        x.fill(device, value)?;
        graph.replay()?;
        assert_close(&gradient.to_vec()?, &[2.0 * (2.0 * value).cos()], 1e-15);
    }
    Ok(())
}

fn the_log_runs_out_of_room(device: &Device) -> Result<()> {
    #[kernel]
    fn work_off(x: &[f64], next: &mut [u32], y: &mut [f64]) {
        while let Some(value) = x.get(atomic::add(&mut next[0], 1) as usize) {
            y[thread_idx().x] += value * value;
        }
    }
    let x = device.upload(&[3.0; 50])?;
    let backward = |entries: usize| {
        let mut y = device.zeros(4)?;
        let options = Tape::options().log_entries(entries);
        let tape = options
            .record(device, |on| work_off::launch(on, Grid::new(1, 4), &x, &mut on.zeros(1)?, &mut y))?;
        assert_eq!(y.to_vec()?.iter().sum::<f64>(), 450.0);
        tape.seed(&y, &x.slice(..4)).backward()?.of(&x)?.to_vec()
    };
    assert_eq!(backward(54)?, [18.0; 50]);
    let error = backward(53).unwrap_err().to_string();
    assert!(error.contains("tape.rs") && error.contains("ran out of room"), "{error}");
    assert!(device.synchronize().is_err());
    Ok(())
}

fn its_kernels_can_be_compiled(device: &Device) -> Result<()> {
    let x = device.upload(&[1.0])?;
    let mut y = device.upload(&[1.0])?;
    let tape = Tape::record(device, |on| mix::launch(on, 1, &x, &mut y))?;
    let [code] = &tape.backward(&y)?.compile(Target::sm(80))?[..] else { panic!("one kernel was launched") };
    assert!(code.entry().contains("backward") && code.ptx().contains(".target sm_80"));
    Ok(())
}
