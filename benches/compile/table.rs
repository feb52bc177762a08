//! Prints the measurements, and compares them with the goals.

use crate::measure::{self, Backend, Cost, Outcome, TIMEOUT_SECONDS};
use crate::shapes::Shape;
use crate::support::Result;

/// The most that ten times the code may multiply time and memory by.
const MOST_GROWTH: f64 = 15.0;
const MOST_SECONDS: f64 = 10.0;

/// Less growth than this in peak memory is the allocator's noise, and counts as this much in a ratio.
const LEAST_MEBIBYTES: f64 = 1.0;

pub fn print(shapes: &[&Shape], backends: &[Backend]) -> Result<()> {
    println!(
        "Goals: ten times the code takes at most {MOST_GROWTH} times the time and memory, \
         and nothing takes over {MOST_SECONDS} s."
    );
    println!("Ratios are to the row above.\n");
    println!(
        "{:<14}{:<7}{:>8}{:>9}{:>9}{:>8}{:>8}{:>10}",
        "shape", "target", "size", "CPU s", "MiB", "code ×", "time ×", "memory ×"
    );
    let mut misses = 0;
    for shape in shapes {
        for &backend in backends {
            misses += print_sizes(shape, backend)?;
        }
    }
    println!("\nRows that miss a goal: {misses}");
    Ok(())
}

/// Prints a row for each size, and counts those that miss a goal.
fn print_sizes(shape: &Shape, backend: Backend) -> Result<usize> {
    let mut misses = 0;
    let mut previous = None;
    for &size in shape.sizes {
        let label = format!("{:<14}{:<7}{size:>8}", shape.name, backend.name());
        let cost = match measure::in_child_process(shape, size, backend)? {
            Outcome::Measured(cost) => cost,
            Outcome::TimedOut => {
                println!("{label}  MISS: not done in {TIMEOUT_SECONDS} s");
                return Ok(misses + 1);
            }
            Outcome::Failed => {
                println!("{label}  MISS: failed");
                return Ok(misses + 1);
            }
        };
        let growth = previous.map(|previous| Growth::between(previous, (size, cost)));
        let ratios = growth.as_ref().map_or(String::new(), Growth::columns);
        let missed = cost.seconds > MOST_SECONDS || growth.is_some_and(|growth| growth.is_too_steep());
        let verdict = if missed { "  MISS" } else { "" };
        println!("{label}{:>9.3}{:>9.1}{ratios}{verdict}", cost.seconds, cost.mebibytes);
        misses += usize::from(missed);
        previous = Some((size, cost));
    }
    Ok(misses)
}

/// The ratios of a larger kernel to a smaller one.
struct Growth {
    code: f64,
    time: f64,
    memory: f64,
}

impl Growth {
    fn between((small_size, small): (usize, Cost), (large_size, large): (usize, Cost)) -> Self {
        Self {
            code: large_size as f64 / small_size as f64,
            time: large.seconds / small.seconds,
            memory: large.mebibytes.max(LEAST_MEBIBYTES) / small.mebibytes.max(LEAST_MEBIBYTES),
        }
    }

    /// Where the code grows by another factor than ten, the goal follows the same power law.
    fn is_too_steep(&self) -> bool {
        self.time.max(self.memory) > MOST_GROWTH.powf(self.code.log10())
    }

    fn columns(&self) -> String {
        format!("{:>8.0}{:>8.1}{:>10.1}", self.code, self.time, self.memory)
    }
}
