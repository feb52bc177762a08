//! Runs autograd.py, and compares its gradients with the tape's.

use crate::support::{Result, require_close};
use crate::table::Row;
use crate::workload::TOLERANCE;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

/// The times of a forward and a backward pass.
#[derive(Clone, Copy)]
pub struct TorchTimes {
    /// With the kernel's formula in tensor operations.
    pub formula: Duration,
    /// With an operator that does it all, if PyTorch has one.
    pub operator: Option<Duration>,
}

/// Fills in PyTorch's times. Within `folder`, each row's inputs are in a folder of its name.
pub fn run(folder: &Path, rows: &mut [Row]) -> Result<()> {
    let output = Command::new("python3")
        .current_dir(folder)
        .args(["-c", include_str!("autograd.py"), "cuda"])
        .args(rows.iter().map(|row| row.name))
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| format!("python3 could not be run: {error}"))?;
    if !output.status.success() {
        return Err("PyTorch could not be timed".into());
    }

    let mut lines = str::from_utf8(&output.stdout)?.lines();
    for row in rows {
        for (index, ours) in row.gradients.iter().enumerate() {
            let theirs = read_floats(&folder.join(row.name).join(format!("gradient-{index}")))?;
            require_close(
                &format!("gradient {index} of {} beside PyTorch's", row.name),
                ours,
                &theirs,
                TOLERANCE,
            )?;
        }
        let line = lines.next().ok_or("PyTorch gave too few times")?;
        let seconds = line.split(' ').map(str::parse).collect::<Result<Vec<f64>, _>>()?;
        let formula = Duration::from_secs_f64(seconds[0]);
        let operator = seconds.get(1).copied().map(Duration::from_secs_f64);
        row.torch = Some(TorchTimes { formula, operator });
    }
    Ok(())
}

fn read_floats(path: &Path) -> Result<Vec<f32>> {
    Ok(std::fs::read(path)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
}
