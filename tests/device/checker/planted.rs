//! Runs the kernels that have a planted bug.
//!
//! Each takes `mended`, which makes it its own correct twin. The lines that a report must name, and no
//! others, end in `// planted`.

use std::alloc::Layout;
use std::collections::BTreeSet;
use terrane::memory::{Allocator, Foreign};
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

const WORDS: usize = 256;

type Launch = fn(&Device, &mut DeviceSlice<u32>, &mut DeviceSlice<u32>, bool) -> Result<()>;

pub struct Case {
    pub name: &'static str,
    /// Part of the first finding.
    pub finding: &'static str,
    pub launch: Launch,
}

/// Lists kernels with their blocks and threads, after what the checker should find in them.
macro_rules! list {
    ($($finding:literal: $($name:ident($blocks:expr, $threads:expr)),+ $(,)?);+) => {
        vec![$($(Case {
            name: stringify!($name),
            finding: $finding,
            launch: |device, data, out, mended| {
                $name::launch(device, Grid::new($blocks, $threads), data, out, mended)
            },
        }),+),+]
    };
}
pub(super) use list;

/// Each case, with the text of its file.
pub fn all() -> Vec<(Case, &'static str)> {
    let files = [
        (super::shared_races::cases(), include_str!("shared_races.rs")),
        (super::global_races::cases(), include_str!("global_races.rs")),
        (super::accesses::cases(), include_str!("accesses.rs")),
        (super::waiting::cases(), include_str!("waiting.rs")),
    ];
    files.into_iter().flat_map(|(cases, text)| cases.into_iter().map(move |case| (case, text))).collect()
}

impl Case {
    /// Gives what the kernel left in `out`.
    pub fn run(&self, device: &Device, mended: bool) -> Result<Vec<u32>> {
        let allocator = DeviceAllocator::new(device)?;
        let block = allocator.allocate(Layout::new::<[u32; WORDS]>())?;
        // SAFETY: the block is this device's, and is freed only after the view has gone.
        let mut data = unsafe { Foreign::new(device, block.address(), WORDS) }?;
        if !self.name.starts_with("fresh_memory") {
            data.copy_from_slice(&std::array::from_fn::<_, WORDS, _>(|index| index as u32))?;
        }
        let mut out = device.zeros(WORDS)?;
        let outcome = (self.launch)(device, &mut data, &mut out, mended).and_then(|()| device.synchronize());
        drop(data);
        // SAFETY: dropping the view waited for its work.
        unsafe { allocator.deallocate(block) };
        outcome.and_then(|()| out.to_vec())
    }

    fn planted_lines(&self, text: &str) -> BTreeSet<usize> {
        let start = format!("fn {}(", self.name);
        let lines = text.lines().zip(1..).skip_while(|(line, _)| !line.starts_with(&start));
        let body = lines.take_while(|&(line, _)| line != "}");
        body.filter(|(line, _)| line.ends_with("// planted")).map(|(_, number)| number).collect()
    }

    /// The bug is reported at its lines, the same way each time. The twin is clean, and `device` agrees with it.
    pub fn test(&self, text: &str, device: &Device) -> Result<()> {
        let checker = Device::checker()?;
        let error = self.run(&checker, false).expect_err("the bug is found");
        let report = error.to_string();
        let first = report.lines().nth(1).unwrap_or_default();
        assert!(error.kind() == ErrorKind::Fault && first.contains(self.finding), "{report}");
        let line = |after: &str| after.split(':').next()?.parse().ok();
        let named: BTreeSet<usize> = report.split(".rs:").skip(1).filter_map(line).collect();
        assert_eq!(named, self.planted_lines(text), "{report}");
        assert_eq!(self.run(&checker, false).map_err(|again| again.to_string()), Err(report));
        assert_eq!(self.run(&checker, true)?, self.run(device, true)?);
        Ok(())
    }
}
