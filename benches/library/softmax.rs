//! Softmax beside PyTorch, which `python3` runs once ours has been timed.

use crate::Bench;
use crate::support::{Result, race, require_close};
use std::process::{Command, Stdio};
use std::time::Duration;
use terrane_kernels::{random, softmax};

const COLS: usize = 4096;

pub fn run(bench: &mut Bench) -> Result<()> {
    let lengths = bench.lengths("softmax");
    if lengths.is_empty() {
        return Ok(());
    }
    let ours = lengths.iter().map(|&len| time(bench, len)).collect::<Result<Vec<_>>>()?;
    let output = Command::new("python3")
        .args(["-c", include_str!("softmax.py"), &COLS.to_string()])
        .args(lengths.iter().map(usize::to_string))
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err("PyTorch's softmax could not be timed".into());
    }
    for ((len, ours), seconds) in lengths.into_iter().zip(ours).zip(str::from_utf8(&output.stdout)?.lines()) {
        bench.report("softmax", len, 8 * len, "PyTorch", [ours, Duration::from_secs_f64(seconds.parse()?)]);
    }
    Ok(())
}

fn time(bench: &Bench, len: usize) -> Result<Duration> {
    let device = &bench.device;
    let (mut x, mut y) = (device.zeros::<f32>(len)?, device.zeros(len)?);
    random::fill_normal(device, &mut x, 1, 0)?;
    let [time] = race(device, [&mut || Ok(softmax(device, (len / COLS, COLS), &x, &mut y)?)])?;
    for start in (0..len).step_by(255 * COLS) {
        let [x, y] = [&x, &y].map(|matrix| matrix.slice(start..start + COLS).to_vec());
        let powers: Vec<f64> = x?.into_iter().map(|x| f64::from(x).exp()).collect();
        let sum: f64 = powers.iter().sum();
        let expected: Vec<f32> = powers.iter().map(|power| (power / sum) as f32).collect();
        require_close("softmax", &y?, &expected, 1e-6)?;
    }
    Ok(time)
}
