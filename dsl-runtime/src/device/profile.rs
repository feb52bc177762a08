//! The device time of each kernel, as data and as a table.

use super::CallSite;
use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

/// Where a device's time went, from [`Device::profile`](crate::Device::profile). It displays as a table.
#[derive(Clone, Debug)]
pub struct Profile {
    kernels: Vec<KernelTime>,
}

/// The launches of one kernel from one line.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelTime {
    /// The kernel's name.
    pub name: String,
    /// The line of the launch, or of the call of the library that made it.
    pub site: CallSite,
    /// How often it ran, counting each replay of a graph.
    pub launches: u64,
    /// The device's time for them all.
    pub total: Duration,
}

impl KernelTime {
    /// The time of an average launch.
    pub fn mean(&self) -> Duration {
        self.total.div_f64(self.launches.max(1) as f64)
    }
}

impl Profile {
    pub(super) fn new(mut kernels: Vec<KernelTime>) -> Self {
        kernels.sort_by_key(|kernel| Reverse(kernel.total));
        Self { kernels }
    }

    /// Each kernel with each line that launched it, the longest in total first.
    pub fn kernels(&self) -> &[KernelTime] {
        &self.kernels
    }

    /// The sum of their times. Kernels that overlapped on different streams each count in full.
    pub fn total(&self) -> Duration {
        self.kernels.iter().map(|kernel| kernel.total).sum()
    }

    /// The part of [`Profile::total`] that `kernel` took, from 0 to 1.
    pub fn share(&self, kernel: &KernelTime) -> f64 {
        if kernel.total.is_zero() { 0.0 } else { kernel.total.div_duration_f64(self.total()) }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.kernels.iter().map(|kernel| kernel.name.len()).fold("kernel".len(), usize::max);
        writeln!(f, " share       total  launches        mean  {:width$}  line", "kernel")?;
        for kernel in &self.kernels {
            let KernelTime { name, site, launches, total } = kernel;
            let percent = 100.0 * self.share(kernel);
            let mean = kernel.mean();
            writeln!(
                f,
                "{percent:5.1}%  {total:>10.2?}  {launches:8}  {mean:>10.2?}  {name:width$}  {site}"
            )?;
        }
        let launches: u64 = self.kernels.iter().map(|kernel| kernel.launches).sum();
        write!(f, "in all  {:>10.2?}  {launches:8}", self.total())
    }
}
