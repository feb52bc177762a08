//! What other threads do during a recording gives the right gradient, or an error from the tape. It never fails or waits.

use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;

use super::unseen::{assert_refused, buffers, plus, slope, square, steady, times};
use crate::harness::Test;
use terrane::gradient::{self, unrecorded};
use terrane::prelude::*;
use terrane::{Global, Result, Tape};

pub fn tests() -> Vec<Test> {
    tests![
        work_on_the_recordings_stream,
        reads_apart_from_it,
        uses_before_the_tape_has_met_a_buffer,
        writes_apart_from_it,
        a_write_that_never_runs,
        a_rule_fails_while_a_thread_writes_beside_its_output,
        a_thread_opts_out,
        a_variable_is_read,
        a_thread_with_tapes_computes_a_buffer,
        two_threads_train_on_one_input,
        a_read_while_a_rule_runs,
        a_rule_has_a_thread,
        a_rule_on_a_thread_has_a_workspace,
        a_rule_waits_for_a_thread_that_records,
        the_host_waits_while_a_thread_records,
    ]
}

const ELSEWHERE: &str = "what another thread did here";
const PATIENCE: Duration = Duration::from_secs(60);

fn on_a_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, words: &str) {
    let text = outcome.map(drop).unwrap_err().to_string();
    assert!(text.contains(words), "{text}");
}

fn work_on_the_recordings_stream(device: &Device) -> Result<()> {
    let [x, mut t, mut y] = buffers(device)?;
    let tape = Tape::record(device, |on| {
        on_a_thread(|| {
            assert!(gradient::is_recording(on) && !gradient::is_recording(device));
            times::launch(on, 1, &x, &on.upload(&[2.0])?, &mut t)
        })?;
        square(on, &t, &mut y)
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 24.0);
    Ok(())
}

fn reads_apart_from_it(device: &Device) -> Result<()> {
    let [x, mut t, mut y] = buffers(device)?;
    let options = Tape::options().with_respect_to(&x);
    let tape = options.clone().record(device, |on| {
        on_a_thread(|| square(device, &x, &mut t))?;
        plus::launch(on, 1, &x, &t, &mut y)
    })?;
    assert_fails(slope(&tape, &y, &x), ELSEWHERE);
    let tape = options.clone().record(device, |on| {
        let read = on_a_thread(|| x.to_vec())?;
        times::launch(on, 1, &on.upload(&read)?, &x, &mut y)
    })?;
    assert_refused(slope(&tape, &y, &x), ELSEWHERE);
    let tape = options
        .clone()
        .record(device, |on| on_a_thread(|| times::launch(on, 1, &x.try_clone()?, &x, &mut y)))?;
    assert_refused(slope(&tape, &y, &x), ELSEWHERE);
    let tape = options.record(device, |on| {
        square(on, &x, &mut y)?;
        on_a_thread(|| y.to_vec()).map(drop)
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 6.0);
    Ok(())
}

fn uses_before_the_tape_has_met_a_buffer(device: &Device) -> Result<()> {
    for case in 0..3 {
        let [mut x, mut t, mut y] = buffers(device)?;
        let tape = Tape::record(device, |on| {
            on_a_thread(|| match case {
                0 => square(device, &x, &mut t),
                1 => t.copy_from_slice(&x.to_vec()?),
                _ => x.fill(device, 5.0),
            })?;
            plus::launch(on, 1, &x, &t, &mut y)
        })?;
        assert_fails(slope(&tape, &y, &x), "another thread used this buffer at");
        assert_fails(tape.seed(&x, &x).forward(), "another thread used this buffer at");
    }
    Ok(())
}

fn writes_apart_from_it(device: &Device) -> Result<()> {
    let [x, mut t, mut y] = buffers(device)?;
    let tape = Tape::record(device, |on| {
        y.copy_from(on, &t)?;
        on_a_thread(|| t.copy_from_slice(&[2.0]))?;
        times::launch(on, 1, &x, &t, &mut y)
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 2.0);
    assert_refused(slope(&tape, &y, &t), ELSEWHERE);
    let tape = Tape::record(device, |on| {
        square(on, &x, &mut t)?;
        y.copy_from(on, &t)?;
        on_a_thread(|| square(device, &t, &mut y))
    })?;
    assert_fails(slope(&tape, &y, &x), ELSEWHERE);
    let lost = Tape::record(device, |on| {
        times::launch(on, 1, &x, &t, &mut y)?;
        on_a_thread(|| t.fill(device, 1.0))?;
        assert_fails(t.fill(on, 2.0), "overwritten what a recorded step needs");
        Ok(())
    });
    assert_fails(lost, "overwritten what a recorded step needs");
    Ok(())
}

fn a_write_that_never_runs(device: &Device) -> Result<()> {
    let [x, mut t, mut y] = buffers(device)?;
    let tape = Tape::record(device, |on| {
        square(on, &x, &mut t)?;
        on_a_thread(|| device.record(|graph| t.fill(graph, 1.0)).map(drop))?;
        y.copy_from(on, &t)
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 6.0);
    Ok(())
}

fn a_rule_fails_while_a_thread_writes_beside_its_output(device: &Device) -> Result<()> {
    let [x, constant, mut y] = buffers(device)?;
    let mut pair = device.zeros(2)?;
    let (mut low, mut high) = pair.split_at_mut(1);
    let meeting = Arc::new(Barrier::new(2));
    let theirs = meeting.clone();
    let rule = steady(move |on, x, y| {
        y.copy_from(on, x)?;
        meeting.wait();
        meeting.wait();
        y.slice(2..).to_vec().map(drop)
    });
    let tape = Tape::record(device, |on| {
        square(on, &x, &mut low)?;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                theirs.wait();
                let outcome = high.fill(on, 1.0);
                theirs.wait();
                outcome.unwrap();
            });
            assert!(gradient::apply(on, rule, &[&constant], &mut low).is_err());
        });
        y.copy_from(on, &low)
    })?;
    assert_refused(slope(&tape, &y, &x), "work that failed here");
    Ok(())
}

fn a_thread_opts_out(device: &Device) -> Result<()> {
    for uses_stream in [false, true] {
        let [x, mut t, mut y] = buffers(device)?;
        let tape = Tape::options().with_respect_to(&x).record(device, |on| {
            if uses_stream {
                square(on, &x, &mut t)?;
            }
            on_a_thread(|| {
                unrecorded(|| square(if uses_stream { on } else { device.as_ref() }, &x, &mut t))
            })?;
            times::launch(on, 1, &t, &x, &mut y)
        })?;
        assert_eq!(slope(&tape, &y, &x)?, 9.0);
    }
    Ok(())
}

fn a_variable_is_read(device: &Device) -> Result<()> {
    static KEPT: Global<f64> = Global::new(0.0);
    #[kernel]
    fn put(x: &[f64]) {
        *KEPT.get() = x[0];
    }
    #[kernel]
    fn take(y: &mut [f64]) {
        y[0] = *KEPT.get();
    }
    let one = Grid::new(1, 1);
    for has_tape in [false, true] {
        let [x, mut t, mut y] = buffers(device)?;
        let tape = Tape::options().with_respect_to(&x).record(device, |on| {
            put::launch(on, one, &x)?;
            on_a_thread(|| match has_tape {
                true => Tape::record(device, |on| take::launch(on, one, &mut t)).map(drop),
                false => take::launch(device, one, &mut t),
            })?;
            plus::launch(on, 1, &x, &t, &mut y)
        });
        assert_fails(tape.and_then(|tape| slope(&tape, &y, &x)), "thread");
    }
    Ok(())
}

fn a_thread_with_tapes_computes_a_buffer(device: &Device) -> Result<()> {
    let x = device.upload(&[3.0; 2])?;
    let mut t = device.zeros(2)?;
    let mut y = device.zeros(2)?;
    let tape = Tape::record(device, |on| {
        on_a_thread(|| Tape::record(device, |on| square(on, &x, &mut t)))?;
        let mut copy = on_a_thread(|| t.try_clone())?;
        copy.slice_mut(..1).fill(on, 0.0)?;
        times::launch(on, 2, &x, &copy, &mut y)
    });
    assert_fails(tape, "a thread with tapes of its own computed this buffer");
    Ok(())
}

fn two_threads_train_on_one_input(device: &Device) -> Result<()> {
    let x = device.upload(&[3.0])?;
    let train = || {
        let [_, mut t, mut y] = buffers(device)?;
        for _ in 0..20 {
            let tape = Tape::record(device, |on| (0..20).try_for_each(|_| square(on, &x, &mut y)))?;
            assert_eq!(slope(&tape, &y, &x)?, 6.0);
            times::launch(device, 1, &x, &y, &mut t)?;
            assert_eq!(t.to_vec()?, [27.0]);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(train);
        train().and(other.join().unwrap())
    })
}

fn a_read_while_a_rule_runs(device: &Device) -> Result<()> {
    let [x, mut t, mut y] = buffers(device)?;
    let x = Arc::new(x);
    let read = Arc::new(Mutex::new(Vec::new()));
    let (shared, result) = (x.clone(), read.clone());
    let rule = steady(move |on, _, y| {
        *result.lock().unwrap() = on_a_thread(|| shared.to_vec())?;
        y.fill(on, 0.0)
    });
    let tape = Tape::options().with_respect_to(&x).record(device, |on| {
        gradient::apply(on, rule, &[&y], &mut t)?;
        times::launch(on, 1, &on.upload(&read.lock().unwrap())?, &x, &mut y)
    })?;
    assert_refused(slope(&tape, &y, &x), ELSEWHERE);
    Ok(())
}

fn a_rule_has_a_thread(device: &Device) -> Result<()> {
    let [x, mut t, mut y] = buffers(device)?;
    let tape = Tape::record(device, |on| {
        gradient::apply(on, steady(|on, x, y| on_a_thread(|| y.copy_from(on, x))), &[&x], &mut t)?;
        let outer = on.clone();
        gradient::apply(on, steady(move |_, x, y| on_a_thread(|| y.copy_from(&outer, x))), &[&t], &mut y)
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 1.0);
    Ok(())
}

fn a_rule_on_a_thread_has_a_workspace(device: &Device) -> Result<()> {
    let [x, t, mut y] = buffers(device)?;
    let workspace = Mutex::new(t);
    let rule = steady(move |on, x, y| {
        let mut workspace = workspace.lock().unwrap();
        square(on, x, &mut workspace)?;
        y.copy_from(on, x)
    });
    let tape = Tape::record(device, |on| on_a_thread(|| gradient::apply(on, rule, &[&x], &mut y)))?;
    assert_eq!(slope(&tape, &y, &x)?, 1.0);
    Ok(())
}

fn a_rule_waits_for_a_thread_that_records(device: &Device) -> Result<()> {
    let [x, mut t, mut y] = buffers(device)?;
    let (begin, has_begun) = mpsc::channel();
    let (end, has_ended) = mpsc::channel();
    let has_ended = Mutex::new(has_ended);
    let rule = steady(move |on, x, y| {
        begin.send(()).unwrap();
        has_ended.lock().unwrap().recv_timeout(PATIENCE).unwrap();
        y.copy_from(on, x)
    });
    let tape = Tape::record(device, |on| {
        std::thread::scope(|scope| {
            let (x, t) = (&x, &mut t);
            let other = scope.spawn(move || {
                has_begun.recv_timeout(PATIENCE).unwrap();
                square(on, x, t).inspect(|()| end.send(()).unwrap())
            });
            gradient::apply(on, rule, &[x], &mut y).and(other.join().unwrap())
        })
    })?;
    assert_eq!([slope(&tape, &y, &x)?, slope(&tape, &t, &x)?], [1.0, 6.0]);
    Ok(())
}

/// It is on the CPU, as a GPU's driver may hold up every launch while a host function waits.
fn the_host_waits_while_a_thread_records(_: &Device) -> Result<()> {
    let device = &Device::cpu()?;
    let [x, mut t, mut y] = buffers(device)?;
    let (end, has_ended) = mpsc::channel();
    let stream = device.new_stream()?;
    let tape = Tape::record(&stream, |on| {
        on.host_work(&[], move || {
            has_ended.recv_timeout(PATIENCE).unwrap();
            Ok(())
        })?;
        square(on, &x, &mut y)?;
        std::thread::scope(|scope| {
            let other = scope.spawn(|| {
                std::thread::sleep(Duration::from_millis(100));
                t.fill(on, 1.0).inspect(|()| end.send(()).unwrap())
            });
            y.to_vec().and(other.join().unwrap())
        })
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 6.0);
    Ok(())
}
