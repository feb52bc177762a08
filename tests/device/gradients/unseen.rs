//! Ways to use a buffer behind a tape's back. Each gives the right gradient, or an error.

use std::panic::Location;
use std::sync::{Arc, Mutex};

use crate::harness::Test;
use terrane::gradient::{self, Rule, Values};
use terrane::memory::Foreign;
use terrane::prelude::*;
use terrane::{ErrorKind, Global, Result, Tape};

pub fn tests() -> Vec<Test> {
    tests![
        memory_that_is_pinned_for_a_while,
        a_view_of_a_buffers_address,
        a_rule_reads_of_its_own_accord,
        a_rule_writes_of_its_own_accord,
        a_rule_reads_a_buffer_and_then_writes_a_part,
        a_rule_drops_what_it_has_read,
        a_rule_fails_after_writing,
        variables_and_tapes_within_unrecorded,
        a_graph_changes_an_input_before_the_pass,
        a_graph_holds_a_pass_but_not_its_tape,
        dropped_buffers_take_room,
        a_buffer_grows_after_it_was_read,
        a_buffer_grows_within_unrecorded,
        a_saved_copy_is_aligned_as_its_original,
        an_empty_grid_or_kernel_gives_zeros,
    ]
}

pub(super) type Slice = DeviceSlice<f64>;

#[kernel]
pub(super) fn times(a: &[f64], b: &[f64], y: &mut [f64]) {
    if global_idx().x < y.len() {
        y[global_idx().x] = a[global_idx().x] * b[global_idx().x];
    }
}

#[kernel]
pub(super) fn plus(a: &[f64], b: &[f64], y: &mut [f64]) {
    if global_idx().x == 0 {
        y[0] = a[0] + b[0];
    }
}

pub(super) fn square(on: &impl AsRef<Stream>, x: &Slice, y: &mut Slice) -> Result<()> {
    times::launch(on, y.len(), x, x, y)
}

/// `x` is 3, and the other two are zero.
pub(super) fn buffers(device: &Device) -> Result<[Buffer<f64>; 3]> {
    Ok([device.upload(&[3.0])?, device.zeros(1)?, device.zeros(1)?])
}

pub(super) fn slope(tape: &Tape, y: &Slice, x: &Slice) -> Result<f64> {
    Ok(tape.backward(y)?.of(x)?.to_vec()?[0])
}

#[track_caller]
pub(super) fn assert_refused(slope: Result<f64>, cause: &str) {
    let error = slope.unwrap_err();
    let text = error.to_string();
    assert!(
        error.kind() == ErrorKind::Unsupported
            && text.contains(Location::caller().file())
            && text.contains(cause),
        "{text}"
    );
}

/// Whatever it runs, its derivative is one.
struct Steady<F>(F);

impl<F: Fn(&Stream, &Slice, &mut Slice) -> Result<()> + Send + Sync + 'static> Rule<f64> for Steady<F> {
    fn run(&self, on: &Stream, inputs: &[&Slice], output: &mut Slice) -> Result<()> {
        self.0(on, inputs[0], output)
    }

    fn backward(
        &self,
        on: &Stream,
        _: &Values<'_, f64>,
        d_y: &Slice,
        d_x: &mut [Option<&mut Slice>],
    ) -> Result<()> {
        d_x.iter_mut().flatten().try_for_each(|d_x| d_x.copy_from(on, d_y))
    }
}

pub(super) fn steady(
    run: impl Fn(&Stream, &Slice, &mut Slice) -> Result<()> + Send + Sync + 'static,
) -> impl Rule<f64> {
    Steady(run)
}

fn a_view_of_a_buffers_address(device: &Device) -> Result<()> {
    let x = device.upload(&[2.0, 3.0])?;
    let mut y = device.zeros(1)?;
    // SAFETY: `x` outlives the views, and nothing writes it.
    let [view, twin] = [(); 2].map(|()| unsafe { Foreign::<f64>::new(device, x.address() + 8, 1) }.unwrap());
    for (a, b) in [(&*x, &*view), (&*view, &*x)] {
        let error = Tape::record(device, |on| times::launch(on, 1, a, b, &mut y)).unwrap_err();
        assert!(error.to_string().contains("view of its memory"), "{error}");
    }
    let tape = Tape::record(device, |on| times::launch(on, 1, &view, &twin, &mut y))?;
    assert_eq!([slope(&tape, &y, &view)?, slope(&tape, &y, &twin)?], [3.0; 2]);
    Ok(())
}

fn memory_that_is_pinned_for_a_while(device: &Device) -> Result<()> {
    let [x, _, mut y] = buffers(device)?;
    let mut host = [0.0];
    let tape = Tape::record(device, |on| {
        device.pin_mut(&mut host, |t| square(on, &x, t))?;
        device.pin(&host, |t| plus::launch(on, 1, &x, t, &mut y))
    })?;
    assert_refused(slope(&tape, &y, &x), "went back to its owner");
    let tape = Tape::record(device, |on| device.pin(&host, |t| times::launch(on, 1, &x, t, &mut y)))?;
    host[0] = 100.0;
    assert_eq!((slope(&tape, &y, &x)?, host), (9.0, [100.0]));
    Ok(())
}

fn a_rule_reads_of_its_own_accord(device: &Device) -> Result<()> {
    static SQUARE: Global<f64> = Global::new(0.0);
    #[kernel]
    fn put(x: &[f64]) {
        *SQUARE.get() = x[0] * x[0];
    }
    #[kernel]
    fn add_square(x: &[f64], y: &mut [f64]) {
        y[0] = x[0] + *SQUARE.get();
    }
    let [x, mut t, mut y] = buffers(device)?;
    let one = Grid::new(1, 1);
    let tape = Tape::record(device, |on| {
        put::launch(on, one, &x)?;
        gradient::apply(on, steady(move |on, x, y| add_square::launch(on, one, x, y)), &[&x], &mut y)
    })?;
    assert_refused(slope(&tape, &y, &x), "not among its rule's inputs");
    let tape = Tape::record(device, |on| {
        put::launch(on, one, &x)?;
        y.fill(on, SQUARE.read(on)?)
    })?;
    assert_refused(slope(&tape, &y, &x), "the host read here");

    let x = Arc::new(x);
    let hidden = x.clone();
    let with_a_tape =
        steady(move |on, t, y| Tape::record(on, |on| plus::launch(on, 1, t, &hidden, y)).map(drop));
    let tape = Tape::record(device, |on| gradient::apply(on, with_a_tape, &[&t], &mut y))?;
    assert_refused(slope(&tape, &y, &x), "not among its rule's inputs");

    let force = Arc::new(Mutex::new(device.upload(&[1.0])?));
    let hidden = force.clone();
    let forced = steady(move |on, x, y| plus::launch(on, 1, x, &hidden.lock().unwrap(), y));
    let tape = Tape::options().with_respect_to(&x).checkpoints(true).record(device, |on| {
        gradient::apply(on, forced, &[&x], &mut t)?;
        force.lock().unwrap().fill(on, 100.0)?;
        square(on, &t, &mut y)
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 8.0);
    Ok(())
}

fn a_rule_writes_of_its_own_accord(device: &Device) -> Result<()> {
    let [x, mut t, mut y] = buffers(device)?;
    let workspace = Arc::new(Mutex::new(device.zeros(1)?));
    let rule = || {
        let workspace = workspace.clone();
        steady(move |on, x, y| {
            square(on, x, &mut workspace.lock().unwrap()).and_then(|()| y.copy_from(on, x))
        })
    };
    let tape = Tape::record(device, |on| {
        gradient::apply(on, rule(), &[&x], &mut t)?;
        plus::launch(on, 1, &t, &workspace.lock().unwrap(), &mut y)
    })?;
    assert_refused(slope(&tape, &y, &x), "or its output");
    let tape = Tape::record(device, |on| {
        gradient::apply(on, rule(), &[&x], &mut t)?;
        gradient::apply(on, rule(), &[&t], &mut y)
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 1.0);
    Ok(())
}

fn a_rule_reads_a_buffer_and_then_writes_a_part(device: &Device) -> Result<()> {
    let [x, _, mut y] = buffers(device)?;
    let shared = Arc::new(Mutex::new(device.upload(&[1.0, 2.0])?));
    let held = shared.clone();
    let rule = steady(move |on, x, y| {
        let mut held = held.lock().unwrap();
        plus::launch(on, 1, x, &held, y)?;
        held.slice_mut(1..).fill(on, 0.0)
    });
    let tape = Tape::record(device, |on| gradient::apply(on, rule, &[&x], &mut y))?;
    assert_eq!(slope(&tape, &y, &x)?, 1.0);
    assert_refused(slope(&tape, &y, &shared.lock().unwrap()), "not among its rule's inputs");
    Ok(())
}

fn a_rule_drops_what_it_has_read(device: &Device) -> Result<()> {
    let [x, mut t, mut y] = buffers(device)?;
    let tape = Tape::record(device, |on| {
        square(on, &x, &mut t)?;
        let held = Mutex::new(Some(t));
        let rule = steady(move |on, x, y| plus::launch(on, 1, x, &held.lock().unwrap().take().unwrap(), y));
        gradient::apply(on, rule, &[&x], &mut y)
    })?;
    assert_refused(slope(&tape, &y, &x), "not among its rule's inputs");
    Ok(())
}

fn a_rule_fails_after_writing(device: &Device) -> Result<()> {
    let [x, _, mut y] = buffers(device)?;
    let failing = steady(|on, x, y| y.copy_from(on, x).and_then(|()| y.slice(5..6).to_vec()).map(drop));
    let tape = Tape::record(device, |on| {
        square(on, &x, &mut y)?;
        assert!(gradient::apply(on, failing, &[&x], &mut y).is_err());
        Ok(())
    })?;
    assert_refused(slope(&tape, &y, &x), "work that failed here");
    Ok(())
}

fn variables_and_tapes_within_unrecorded(device: &Device) -> Result<()> {
    static FACTOR: Global<f64> = Global::new(1.0);
    #[kernel]
    fn scale(x: &[f64], y: &mut [f64]) {
        y[0] = x[0] * *FACTOR.get();
    }
    #[kernel]
    fn double() {
        *FACTOR.get() *= 2.0;
    }
    let [x, mut t, mut y] = buffers(device)?;
    let one = Grid::new(1, 1);
    let tape = Tape::record(device, |on| {
        FACTOR.write(on, &5.0)?;
        scale::launch(on, one, &x, &mut t)?;
        gradient::unrecorded(|| double::launch(on, one))?;
        scale::launch(on, one, &t, &mut y)
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 50.0);
    let tape = Tape::record(device, |on| {
        square(on, &x, &mut y)?;
        gradient::unrecorded(|| Tape::record(on, |on| y.fill(on, 1.0)).map(drop))
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 0.0);
    let tape = gradient::unrecorded(|| Tape::record(device, |on| square(on, &x, &mut y)))?;
    assert_eq!(slope(&tape, &y, &x)?, 6.0);
    Ok(())
}

fn a_graph_changes_an_input_before_the_pass(device: &Device) -> Result<()> {
    let [mut x, _, mut y] = buffers(device)?;
    let graph = device.record(|on| {
        let tape = Tape::record(on, |on| square(on, &x, &mut y))?;
        x.fill(on, 100.0)?;
        tape.backward(&y).map(drop)
    });
    assert!(graph.unwrap_err().to_string().contains("since the recording ended"));
    Ok(())
}

fn a_graph_holds_a_pass_but_not_its_tape(device: &Device) -> Result<()> {
    let [x, mut found, mut y] = buffers(device)?;
    let tape = Tape::record(device, |on| square(on, &x, &mut y))?;
    let graph = device.record(|on| found.copy_from(on, &*tape.backward(&y)?.of(&x)?));
    assert!(graph.unwrap_err().to_string().contains("record the tape within the graph too"));
    assert_eq!(slope(&tape, &y, &x)?, 6.0);
    Ok(())
}

fn dropped_buffers_take_room(device: &Device) -> Result<()> {
    let x = device.upload(&[1.0; 100])?;
    let record = |room: usize| {
        Tape::options().room(room).record(device, |on| {
            let mut state = x.try_clone()?;
            for _ in 0..50 {
                let mut next = on.zeros(100)?;
                square(on, &state, &mut next)?;
                state = next;
            }
            Ok(())
        })
    };
    assert_eq!(record(usize::MAX)?.peak_bytes(), 50 * 800);
    assert_eq!(record(1000).unwrap_err().kind(), ErrorKind::OutOfMemory);
    Ok(())
}

fn a_buffer_grows_after_it_was_read(device: &Device) -> Result<()> {
    for has_checkpoints in [false, true] {
        let [x, mut t, mut y] = buffers(device)?;
        let tape = Tape::options().checkpoints(has_checkpoints).record(device, |on| {
            square(on, &x, &mut t)?;
            square(on, &t, &mut y)?;
            t.resize(1000, 0.0)?;
            t.fill(on, 7.0)
        })?;
        assert_eq!(slope(&tape, &y, &x)?, 108.0);
    }
    Ok(())
}

fn a_buffer_grows_within_unrecorded(device: &Device) -> Result<()> {
    let [x, mut t, mut y] = buffers(device)?;
    let tape = Tape::record(device, |on| {
        square(on, &x, &mut t)?;
        gradient::unrecorded(|| t.reserve(1 << 20))?;
        square(on, &t, &mut y)
    })?;
    assert_eq!(slope(&tape, &y, &x)?, 108.0);
    Ok(())
}

fn a_saved_copy_is_aligned_as_its_original(device: &Device) -> Result<()> {
    #[kernel]
    fn first_aligned(x: &[f64], y: &mut [f64]) {
        let first = x.as_ptr() as usize % 16 / 8;
        y[0] = x[first] * x[first];
    }
    for has_checkpoints in [false, true] {
        let (mut x, mut y) = (device.upload(&[1.0, 2.0, 3.0])?, device.zeros(1)?);
        let tape = Tape::options().checkpoints(has_checkpoints).record(device, |on| {
            first_aligned::launch(on, Grid::new(1, 1), &x.slice(1..), &mut y)?;
            x.slice_mut(1..).fill(on, 0.0)
        })?;
        assert_eq!(tape.backward(&y)?.of(&x)?.to_vec()?, [0.0, 0.0, 6.0]);
    }
    Ok(())
}

fn an_empty_grid_or_kernel_gives_zeros(device: &Device) -> Result<()> {
    #[kernel]
    fn idle(_x: &[f64], _y: &mut [f64]) {}
    let [x, _, mut y] = buffers(device)?;
    let tape = Tape::record(device, |on| times::launch(on, Grid::cover(0, 32), &x, &x, &mut y))?;
    assert_eq!(slope(&tape, &y, &x)?, 0.0);
    let tape = Tape::record(device, |on| idle::launch(on, 1, &x, &mut y))?;
    assert_eq!((slope(&tape, &y, &x)?, slope(&tape, &y, &y)?), (0.0, 1.0));
    assert_eq!(tape.seed(&y, &x).forward()?.of(&y)?.to_vec()?, [3.0]);
    Ok(())
}
