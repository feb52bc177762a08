//! What staging costs the host: at each launch, in a new process, and as quotes grow.

use crate::gains::evaluate;
use crate::support::{Result, median};
use crate::{FORMULA, formula};
use cudarc::driver::result;
use std::ffi::{CString, c_void};
use std::process::Command;
use std::time::{Duration, Instant, UNIX_EPOCH};
use terrane::prelude::*;

/// The arguments that make this program a child that times one thing.
pub const FIRST_LAUNCH: &str = "first-launch";
pub const FIRST_COMPILE: &str = "first-compile";

const BATCH: u32 = 500;

#[kernel]
fn add(step: u32, x: &mut [u32]) {
    if global_idx().x == 0 {
        x[0] += step;
    }
}

#[kernel]
fn apply(f: impl Fn(u32) -> u32, x: &mut [u32]) {
    if global_idx().x == 0 {
        x[0] = f(x[0]);
    }
}

fn adding(step: u32) -> Expr<fn(u32) -> u32> {
    expr!(|value| value + #(Expr::argument(step)))
}

/// Queues a batch of `add` with nothing but the driver's call.
fn through_the_driver(device: &Device, address: u64) -> Result<impl FnMut() -> Result<()>> {
    let code = add::compile(Target::sm(75))?;
    let (ptx, entry) = (CString::new(code.ptx())?, CString::new(code.entry())?);
    // SAFETY: the context is current, and the module is never unloaded.
    let load =
        || unsafe { result::module::get_function(result::module::load_data(ptx.as_ptr().cast())?, entry) };
    let (function, reports) =
        (device.with_context(|| Ok(load()))??, device.zeros::<u8>(terrane::Code::REPORT_BYTES)?);
    Ok(move || {
        let words = [reports.address(), 1, 1, address, 1];
        let mut pointers = words.each_ref().map(|word| std::ptr::from_ref(word).cast_mut().cast::<c_void>());
        // SAFETY: the words are the kernel's parameters, and the buffers outlive the launches.
        let mut launch = |stream: *mut c_void| unsafe {
            result::launch_kernel(function, (1, 1, 1), (32, 1, 1), 0, stream.cast(), &mut pointers)
        };
        Ok(device.as_ref().with_raw(&[], |stream| Ok((0..BATCH).try_for_each(|_| launch(stream))))??)
    })
}

/// The time of one launch, from the first call of a batch until its last kernel has ended.
pub fn launches(device: &Device) -> Result<()> {
    const TURNS: u32 = 101;
    let (mut x, kept) = (device.zeros::<u32>(1)?, adding(1));
    let mut driver = device.is_gpu().then(|| through_the_driver(device, x.address())).transpose()?;
    let mut samples = vec![Vec::new(); 3 + usize::from(device.is_gpu())];
    for _ in 0..TURNS {
        for (way, samples) in samples.iter_mut().enumerate() {
            let start = Instant::now();
            match (way, &mut driver) {
                (0, _) => (0..BATCH).try_for_each(|_| add::launch(device, 32, 1, &mut x))?,
                (1, _) => (0..BATCH).try_for_each(|_| apply::launch(device, 32, &kept, &mut x))?,
                (3, Some(driver)) => driver()?,
                _ => (0..BATCH).try_for_each(|_| apply::launch(device, 32, &adding(1), &mut x))?,
            }
            device.synchronize()?;
            samples.push(start.elapsed() / BATCH);
        }
    }
    if x.to_vec()? != [TURNS * BATCH * samples.len() as u32] {
        return Err("some launches were lost".into());
    }
    let times: Vec<_> = samples.into_iter().map(median).collect();
    let ways = ["with no quote", "with a quote", "with a quote built each time", "by the driver alone"];
    for (way, time) in ways.iter().zip(&times) {
        println!("launch {way}: {time:.2?}, {:.3}x that with no quote", time.div_duration_f64(times[0]));
    }
    Ok(())
}

/// Prints the nanoseconds of this process's first launch: Terrane's compiler, and the loading of the code.
pub fn first_launch(device: &Device) -> Result<()> {
    let (x, y, mut out) = (device.upload(&[0.0; 256])?, device.upload(&[1.0; 256])?, device.zeros(256)?);
    device.synchronize()?;
    let start = Instant::now();
    evaluate::launch(device, 256, &formula::stage(&formula::parse(FORMULA)?), &x, &y, &mut out)?;
    println!("{}", start.elapsed().as_nanos());
    if out.to_vec()? == [-1.5; 256] { Ok(()) } else { Err("the first result is wrong".into()) }
}

/// Prints the nanoseconds of this process's first `compile`, which involves no driver.
pub fn first_compile() -> Result<()> {
    let start = Instant::now();
    evaluate::compile(Target::sm(90), &formula::stage(&formula::parse(FORMULA)?))?;
    println!("{}", start.elapsed().as_nanos());
    Ok(())
}

pub fn second_process() -> Result<()> {
    for child in [FIRST_LAUNCH, FIRST_COMPILE] {
        let cache = tempfile::tempdir()?;
        let run = || -> Result<Duration> {
            let output = Command::new(std::env::current_exe()?)
                .arg(child)
                .env("TERRANE_CACHE", cache.path())
                .output()?;
            if !output.status.success() {
                return Err(String::from_utf8_lossy(&output.stderr).into());
            }
            Ok(Duration::from_nanos(String::from_utf8(output.stdout)?.trim().parse()?))
        };
        let (cold, warm) = (run()?, median((0..3).map(|_| run()).collect::<Result<_>>()?));
        println!("{child} of the formula: {cold:.2?} in one process, {warm:.2?} in the next");
    }
    Ok(())
}

type Formula = Expr<fn(f32, f32) -> f32>;

fn nested(nodes: usize) -> Formula {
    Expr::function(|x: Expr<f32>, y: Expr<f32>| (0..nodes).fold(x, |sum, k| expr!(#sum * #y + #(k as f32))))
}

fn listed(nodes: usize) -> Formula {
    Expr::function(|x: Expr<f32>, y: Expr<f32>| {
        let values: Vec<_> = (0..=nodes).map(|_| Symbol::<f32>::new("value")).collect();
        let steps: Vec<_> =
            values.windows(2).map(|pair| expr!(let #(pair[1]) = #(pair[0]) * #y + #x;)).collect();
        expr!(let #(values[0]) = #x; #(#steps)* #(values[nodes]))
    })
}

/// `formula` beside an unused constant that is new each time, so the quote is new but its LLVM IR is not.
fn made_unique(formula: Formula) -> Result<Formula> {
    let now = UNIX_EPOCH.elapsed()?.as_nanos() as u64;
    Ok(expr!(|x, y| {
        let _unused = #now;
        #formula(x, y)
    }))
}

/// With only LLVM's output in the disk cache, `compile` is the lowering, the passes and the emitter.
pub fn growth() -> Result<()> {
    terrane::cache_dir()?.ok_or("this needs the disk cache")?;
    for (shape, build) in [("nested", nested as fn(usize) -> Formula), ("listed", listed)] {
        let time = |nodes: usize| -> Result<Duration> {
            let once = |_| {
                let formula = made_unique(build(nodes))?;
                let start = Instant::now();
                evaluate::compile(Target::sm(90), &formula)?;
                Ok(start.elapsed())
            };
            Ok(median((0..9).map(once).collect::<Result<_>>()?))
        };
        let [a, b, c] = [time(1000)?, time(3000)?, time(10_000)?];
        let ratio = c.div_duration_f64(a);
        println!(
            "compiling 1,000, 3,000 and 10,000 {shape} quotes, less LLVM: {a:.2?}, {b:.2?}, {c:.2?}: {ratio:.1}x"
        );
    }
    Ok(())
}
