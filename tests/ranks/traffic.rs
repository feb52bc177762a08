//! What travels between ranks, to the byte, and what each rank stores and launches.

use crate::basin::Basin;
use crate::job::{EVERY, Job, job};
use terrane::Result;
use terrane_arrays::{Array, Axis, Complex, Session, s};

const SIDE: usize = 96;
const ROW: usize = SIDE * size_of::<f64>();
const ALL: usize = SIDE * ROW;
const STEPS: usize = 100;

pub fn jobs() -> Vec<Job> {
    vec![job!(only_what_is_needed_travels, [2, 3], EVERY), job!(stencils_send_only_halos, [2, 3], EVERY)]
}

/// The bytes that all the ranks together send for some work.
fn sent<R>(session: &Session, work: impl FnOnce() -> R) -> Result<usize> {
    let before = session.statistics()?.sent_bytes;
    let _result = work();
    let own = session.statistics()?.sent_bytes - before;
    Ok(Array::from_vec(session, session.ranks(), vec![own; session.ranks()]).sum().item()? as usize)
}

fn only_what_is_needed_travels() -> Result<()> {
    let session = Session::open()?;
    let (ranks, others) = (session.ranks(), session.ranks() - 1);
    let x = Array::<f64>::random(&session, (SIDE, SIDE), 1);
    assert_eq!(session.statistics()?.bytes, ALL / ranks);

    let (_, launches) = session.explain(|| (&x * &x + 1.0).sqrt())?;
    assert_eq!(launches.iter().map(|launch| launch.outputs).collect::<Vec<_>>(), [1]);
    assert_eq!(sent(&session, || (&x * &x + 1.0).sqrt())?, 0);
    assert_eq!(sent(&session, || x.slice(s![.., 1..]) - x.slice(s![.., ..-1]))?, 0);
    assert_eq!(sent(&session, || x.sum_axis(Axis(1)))?, 0);
    assert_eq!(sent(&session, || x.reshape((SIDE / 2, 2, SIDE)))?, 0);
    assert_eq!(sent(&session, || x.cast::<Complex<f64>>().fft(Axis(1)))?, 0);

    assert_eq!(sent(&session, || x.sum())?, ranks * others * size_of::<f64>());
    assert_eq!(sent(&session, || x.sum_axis(Axis(0)))?, others * ROW);
    assert_eq!(sent(&session, || &x - x.slice(s![0]))?, others * ROW);
    assert_eq!(sent(&session, || x.t().clone())?, ALL / ranks * others);
    assert_eq!(sent(&session, || x.cast::<Complex<f64>>().fft(Axis(0)))?, 2 * ALL / ranks * others);
    assert_eq!(sent(&session, || x.gather())?, ALL / ranks * others);
    assert_eq!(sent(&session, || x.to_vec())?, ALL * others);
    assert_eq!(sent(&session, || x.matmul(&x))?, ALL * others);
    session.close()
}

fn stencils_send_only_halos() -> Result<()> {
    let session = Session::open()?;
    let borders = session.ranks() - 1;

    let x = Array::<f64>::random(&session, (SIDE, SIDE), 1);
    let smooth = |x: &Array<f64>| (x.slice(s![2..]) + x.slice(s![..-2]) + x.slice(s![1..-1])) * 0.3;
    assert_eq!(sent(&session, || smooth(&x))?, 2 * borders * ROW);
    assert_eq!(sent(&session, || smooth(&x))?, 0, "the halos are still up to date");
    let x = x.clone();
    let relax = || (0..STEPS).try_for_each(|_| x.slice(s![1..-1]).assign(smooth(&x)));
    assert_eq!(sent(&session, relax)?, STEPS * 2 * borders * ROW);
    drop(x);

    let mut basin = Basin::<f64>::new(&session, SIDE)?;
    let mut run = || sent(&session, || (0..STEPS).for_each(|_| basin.step()));
    run()?;
    let before = session.statistics()?;
    assert_eq!(run()?, STEPS * 2 * borders * ROW);
    let after = session.statistics()?;
    assert_eq!(
        (after.kernels, after.bytes, after.peak_bytes),
        (before.kernels, before.bytes, before.peak_bytes)
    );
    assert!(basin.error()? < 1e-2);
    session.close()
}
