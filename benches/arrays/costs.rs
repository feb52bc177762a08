//! What deferring costs: the first result, queueing, a round trip, and memory over a long run.

use crate::basin::Basin;
use crate::formulas::{SHAPE, chain, exact_chain};
use crate::support::{Random, Result, median, require_close};
use crate::{micros, time};
use ndarray::s;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use terrane::{Device, expr};
use terrane_arrays::{Array, Session};

const IS_CHILD: &str = "ARRAYS_FIRST_RESULT";
/// The operations in [`chain`].
const LINKS: u32 = 9;

/// Prints the time to the chain's first result, if that is why this process was started.
pub fn as_child() -> Option<Result<()>> {
    std::env::var_os(IS_CHILD).map(|_| first_result())
}

/// The clock starts once the inputs are on the device, and no kernel has been compiled.
fn first_result() -> Result<()> {
    let session = Session::new(&Device::cuda(0)?)?;
    let row = Random(1).floats(SHAPE.1, -2.0, 2.0);
    let inputs = [(); 3].map(|()| Array::from_vec(&session, SHAPE, row.repeat(SHAPE.0)));
    session.synchronize()?;
    let start = Instant::now();
    let result = chain(&inputs);
    session.synchronize()?;
    println!("{}", start.elapsed().as_micros());
    let expected: Vec<f64> = row.iter().map(|&x| exact_chain([x.into(); 3])).collect();
    require_close("the first result", &result.slice(s![-1]).cast::<f64>().to_vec()?, &expected, 1e-6)
}

fn first_result_in_a_child() -> Result<f64> {
    let settings = [(IS_CHILD, "1"), ("TERRANE_CACHE", "off"), ("CUDA_CACHE_DISABLE", "1")];
    let child = Command::new(std::env::current_exe()?).envs(settings).stderr(Stdio::inherit()).output()?;
    if !child.status.success() {
        return Err("the first result could not be timed".into());
    }
    Ok(str::from_utf8(&child.stdout)?.trim().parse()?)
}

/// The caller's time for an operation and the drop of its result, in bursts that the queue has room for.
fn queueing(session: &Session, inputs: &[Array<f32>; 3]) -> Result<Duration> {
    const BURST: u32 = 200;
    let mut samples = Vec::new();
    for _ in 0..51 {
        let start = Instant::now();
        (0..BURST).for_each(|_| drop(chain(inputs)));
        samples.push(start.elapsed() / (BURST * LINKS));
        session.synchronize()?;
    }
    Ok(median(samples))
}

/// The bytes of the process that are resident, and those that are free on the device.
fn memory(session: &Session) -> Result<[i64; 2]> {
    session.synchronize()?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
    let free = session.device().memory()?.free;
    Ok([resident.ok_or("the resident size is unknown")?.parse::<i64>()? * 1024, free as i64])
}

/// How many bytes more the host and the device hold after 100,000 steps that each also replace an array.
fn growth(session: &Session) -> Result<[i64; 2]> {
    let mut basin = Basin::<f64>::new(session, 256)?;
    let mut after = |steps: usize| {
        for _ in 0..steps {
            basin.step();
            basin.height = basin.height.clone();
        }
        memory(session)
    };
    let ([host, free], [later_host, later_free]) = (after(5000)?, after(100_000)?);
    match basin.error()? {
        error if error < 0.1 => Ok([later_host - host, free - later_free]),
        error => Err(format!("the long wave is wrong: its error is {error:e}").into()),
    }
}

pub fn run(device: &Device) -> Result<()> {
    println!("| Cost | |\n|---|---|");
    println!(
        "| The first formula's first result, with every cache off | {:.0} ms |",
        first_result_in_a_child()? / 1e3
    );

    let session = &Session::new(device)?;
    let inputs = [1, 2, 3].map(|seed| Array::<f32>::random(session, (32, 32), seed));
    let report = |what: &str, time: Duration| println!("| {what} | {:.2} µs |", micros(time));
    report("Queueing an operation and dropping its result", queueing(session, &inputs)?);
    let [a, b, c] = &inputs;
    let mut total = a.clone();
    let sustained = time(session, 2000, || {
        total.slice_mut(s![1..]).assign(chain(&inputs).slice(s![1..])).expect("the shapes agree")
    })?;
    report("An operation in a long loop of small ones, until it has run", sustained / (LINKS + 1));
    let mut outcome = Ok(0.0);
    report("`(a * b).sum().item()` of 1024 elements", time(session, 200, || outcome = (a * b).sum().item())?);
    let square = expr!(|x: f32| x * x);
    report(
        "`c.mapv(f).sum().item()`, likewise",
        time(session, 200, || outcome = c.mapv(&square).sum().item())?,
    );
    require_close("the sum of squares", &[outcome?], &[c.to_vec()?.iter().map(|x| x * x).sum()], 1e-5)?;

    let [host, device] = growth(session)?.map(|bytes| bytes / 1024);
    println!("| Memory gained in 100,000 wave steps | {host} KiB on the host, {device} KiB on the device |");
    Ok(())
}
