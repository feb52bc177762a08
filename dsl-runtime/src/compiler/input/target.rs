//! The GPUs that PTX can be made for.
//!
//! LLVM ends the process, or emits nonsense, on a target that it lacks. So every target is checked
//! against this table first.

use super::Assumptions;
use crate::compiler::ir::Demands;
use crate::error::{Error, Result};

/// A kind of GPU to compile for, and what the code may assume of its launches.
///
/// Code that assumes nothing fits any launch. Each assumption makes it faster.
///
/// ```
/// let target = terrane::Target::sm(90).block((32, 8)).aligned().small();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    capability: u32,
    /// The newest PTX that the driver reads, times ten.
    ptx_limit: u32,
    pub(crate) assumptions: Assumptions,
}

/// A target that exists, with the PTX version to write for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Architecture {
    /// The compute capability, times ten.
    pub capability: u32,
    /// The PTX version, times ten.
    pub ptx: u32,
    /// The oldest LLVM that knows both.
    pub llvm: u32,
    /// Whether the code is for this capability alone, as `sm_90a` is.
    pub specific: bool,
}

const fn architecture(capability: u32, ptx: u32, llvm: u32) -> Architecture {
    Architecture { capability, ptx, llvm, specific: false }
}

/// In rising order. PTX 8.0 is what the oldest supported driver reads.
const ARCHITECTURES: [Architecture; 10] = [
    architecture(75, 80, 19),
    architecture(80, 80, 19),
    architecture(86, 80, 19),
    architecture(87, 80, 19),
    architecture(89, 80, 19),
    architecture(90, 80, 19),
    architecture(100, 86, 20),
    architecture(103, 88, 21),
    architecture(120, 87, 20),
    architecture(121, 88, 21),
];

/// The first driver version that reads each PTX version, in rising order.
const DRIVERS: [(u32, u32); 9] = [
    (12000, 80),
    (12010, 81),
    (12020, 82),
    (12030, 83),
    (12040, 84),
    (12050, 85),
    (12070, 86),
    (12080, 87),
    (12090, 88),
];

/// The first capability with features of its own.
const FIRST_SPECIFIC: u32 = 90;

/// Parameters past this size need PTX 8.1.
const SMALL_PARAMETER_BYTES: u64 = 4096;

/// The most shared memory that a block can have on the GPUs of a compute capability.
pub(crate) fn shared_bytes_per_block(capability: u32) -> u64 {
    match capability {
        75 => 64 << 10,
        80 | 87 => 163 << 10,
        90 | 100 | 103 => 227 << 10,
        _ => 99 << 10,
    }
}

impl Target {
    /// The GPUs of one compute capability, given times ten: `Target::sm(90)` is Hopper.
    ///
    /// Compiling for one that Terrane does not know is an error that lists those it does.
    pub fn sm(capability: u32) -> Self {
        Self { capability, ptx_limit: u32::MAX, assumptions: Assumptions::default() }
    }

    /// Assumes that each slice starts on a multiple of 16 bytes, as a whole buffer does.
    #[must_use]
    pub fn aligned(mut self) -> Self {
        self.assumptions.aligned = true;
        self
    }

    /// Assumes that each slice has fewer than 2^31 elements, and the grid fewer than 2^31 threads along each axis.
    #[must_use]
    pub fn small(mut self) -> Self {
        self.assumptions.small = true;
        self
    }

    /// The newest target that this GPU runs and whose PTX this driver reads.
    /// `driver_version` is as `cuDriverGetVersion` gives it.
    pub(crate) fn for_device(major: u32, minor: u32, driver_version: u32) -> Result<Self> {
        let Some(&(_, ptx_limit)) = DRIVERS.iter().rfind(|(first, _)| *first <= driver_version) else {
            let major = driver_version / 1000;
            let minor = driver_version % 1000 / 10;
            return Err(Error::invalid(format!(
                "the driver supports CUDA {major}.{minor}; Terrane needs 12.0 or newer"
            )));
        };
        let capability = major.saturating_mul(10).saturating_add(minor.min(9));
        match ARCHITECTURES.iter().rfind(|known| known.capability <= capability && known.ptx <= ptx_limit) {
            Some(known) => Ok(Self { ptx_limit, ..Self::sm(known.capability) }),
            None => Err(Error::invalid(format!(
                "the GPU has compute capability {major}.{minor}; Terrane needs 7.5 or newer"
            ))),
        }
    }

    /// What to ask of LLVM, for a kernel with this many bytes of parameters.
    pub(crate) fn architecture(self, parameter_bytes: u64) -> Result<Architecture> {
        let Some(&known) = ARCHITECTURES.iter().find(|known| known.capability == self.capability) else {
            let all = ARCHITECTURES.map(|known| format!("sm_{}", known.capability)).join(", ");
            return Err(Error::invalid(format!(
                "sm_{} is not a known target; the targets are {all}",
                self.capability
            )));
        };
        if parameter_bytes <= SMALL_PARAMETER_BYTES {
            return Ok(known);
        }
        if self.ptx_limit < 81 {
            return Err(Error::invalid(format!(
                "the kernel takes {parameter_bytes} bytes of parameters; more than \
                 {SMALL_PARAMETER_BYTES} need a driver for CUDA 12.1 or newer"
            )));
        }
        Ok(Architecture { ptx: known.ptx.max(81), ..known })
    }

    pub(crate) fn capability(self) -> u32 {
        self.capability
    }

    /// Why the target cannot run PTX that needs this capability, exactly if `specific`, and this version.
    pub(crate) fn lacks(self, capability: u32, specific: bool, ptx: u32) -> Option<String> {
        let own = self.capability;
        let suffix = if specific { "a" } else { "" };
        let newest = self.ptx_limit.min(DRIVERS[DRIVERS.len() - 1].1);
        if own < capability || specific && (own != capability || own < FIRST_SPECIFIC) {
            return Some(format!("needs sm_{capability}{suffix}, which sm_{own} does not run"));
        }
        let version = |ptx: u32| format!("PTX {}.{}", ptx / 10, ptx % 10);
        (ptx > newest).then(|| format!("needs {}, where the newest is {}", version(ptx), version(newest)))
    }

    /// Whether a GPU is at hand, so that PTX for an older target would serve too.
    pub(crate) fn is_device(self) -> bool {
        self.ptx_limit != u32::MAX
    }
}

impl Architecture {
    /// This architecture, with what a kernel's inline PTX needs.
    pub fn meeting(self, demands: &Demands) -> Self {
        let knows_version =
            ARCHITECTURES.iter().filter(|known| known.ptx >= demands.ptx).map(|known| known.llvm);
        let llvm = if demands.ptx > 85 { knows_version.min().unwrap_or(0) } else { 0 };
        Self { ptx: self.ptx.max(demands.ptx), llvm: self.llvm.max(llvm), specific: demands.specific, ..self }
    }

    /// This architecture, or else the newest older one that this version of LLVM knows.
    pub fn known_to(self, llvm: u32) -> Self {
        let older = ARCHITECTURES.iter().rfind(|known| {
            known.capability <= self.capability && known.ptx <= self.ptx && known.llvm <= llvm
        });
        match older {
            Some(&older) if self.llvm > llvm => Self { ptx: older.ptx.max(81), ..older },
            _ => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choice(major: u32, minor: u32, driver: u32, parameter_bytes: u64) -> Result<(u32, u32)> {
        let chosen = Target::for_device(major, minor, driver)?.architecture(parameter_bytes)?;
        Ok((chosen.capability, chosen.ptx))
    }

    #[test]
    fn ptx_is_never_newer_than_the_driver() {
        for (driver, limit) in DRIVERS {
            for known in ARCHITECTURES {
                let (capability, ptx) =
                    choice(known.capability / 10, known.capability % 10, driver, 64).unwrap();
                assert!(ptx <= limit && capability <= known.capability);
            }
        }
        assert_eq!(choice(12, 0, 12040, 64).unwrap(), (90, 80));
        assert_eq!(choice(12, 0, 12080, 64).unwrap(), (120, 87));
    }

    #[test]
    fn an_unknown_gpu_runs_the_newest_older_target() {
        assert_eq!(choice(15, 0, 14000, 64).unwrap(), (121, 88));
        assert_eq!(choice(11, 0, 13000, 64).unwrap(), (103, 88));
        assert_eq!(Target::sm(121).architecture(0).unwrap().known_to(20).capability, 120);
        assert_eq!(Target::sm(120).architecture(0).unwrap().known_to(19).capability, 90);
    }

    #[test]
    fn what_is_too_old_is_refused_by_name() {
        assert!(choice(7, 0, 12040, 64).unwrap_err().to_string().contains("7.0"));
        assert!(choice(9, 0, 11080, 64).unwrap_err().to_string().contains("11.8"));
        assert!(choice(9, 0, 12000, 5000).unwrap_err().to_string().contains("12.1"));
        assert_eq!(choice(9, 0, 12010, 5000).unwrap(), (90, 81));
    }
}
