//! Binds a kernel from a bundle of format 1, which names neither its formatters nor its variables.
//!
//! Its maker inlined every call. A lowering that does the same meets them in the same order.

use std::collections::BTreeSet;

use nanoserde::{DeBin, SerBin};

use super::fingerprint::{Fingerprint, Fingerprints};
use crate::compiler::abi::site::Site;
use crate::compiler::abi::site::intern;
use crate::compiler::input::{Source, Target};
use crate::compiler::ir::Variable;
use crate::compiler::lower::{self, Lowered, Outlining};
use crate::compiler::output::StoredPosition;
use crate::stack;

#[derive(Clone, SerBin, DeBin)]
pub struct PositionalSite {
    position: StoredPosition,
    /// Zero if the program's own code formats the message.
    has_template: u64,
    template: String,
}

impl PositionalSite {
    /// `None` for a formatted one.
    fn restore(&self) -> Option<Site> {
        (self.has_template != 0).then(|| Site::fixed(self.position.restore(), intern(&self.template)))
    }
}

/// What is compared with the lowering.
pub(super) struct StoredKernel<'a> {
    pub fingerprint: Fingerprint,
    pub capability: u32,
    pub parameter_bytes: u64,
    pub sites: &'a [PositionalSite],
}

impl StoredKernel<'_> {
    pub fn bind(&self, source: &Source, fingerprints: &Fingerprints) -> Option<(Vec<Site>, Vec<Variable>)> {
        let target = Some(Target::sm(self.capability));
        let options = lower::Options {
            target,
            outlining: Outlining::Never,
            is_checked: false,
            is_for_derivative: false,
        };
        let lowered = stack::with_room(|| lower::lower(source, options)).ok()?;
        if !self.gives_the_same_results(&lowered, fingerprints) {
            return None;
        }
        let module = lowered.module;
        if module.parameter_layout().1 != self.parameter_bytes {
            return None;
        }
        let mut formatted = module.sites.into_iter().filter(|site| site.template().is_none());
        let sites = self.sites.iter().map(|site| site.restore().or_else(|| formatted.next()));
        let sites = sites.collect::<Option<_>>()?;
        formatted.next().is_none().then_some((sites, module.demands.variables))
    }

    fn gives_the_same_results(&self, lowered: &Lowered, fingerprints: &Fingerprints) -> bool {
        let places = overflow_places(&lowered.module.sites);
        if self.fingerprint != fingerprints.version_1 {
            return self.fingerprint == fingerprints.version_2(places > 0);
        }
        if fingerprints.renames_variant || lowered.needs_hindsight {
            return false;
        }
        // Version 1 leaves out the overflow checks, but the kernel lists its faults. The same source has more
        // places that fault on overflow for each crate that is built with checks, unless that makes no difference.
        let stored: Vec<_> = self.sites.iter().filter_map(PositionalSite::restore).collect();
        overflow_places(&stored) == places
    }
}

/// How many places in the user's source can fault on overflow. That does not depend on where the lines lie, nor on
/// how many operations the library does for one call.
fn overflow_places(sites: &[Site]) -> usize {
    // A division faults on overflow whatever the setting.
    let follows_setting = |message: &str| {
        message.ends_with("with overflow") && !message.contains("divide") && !message.contains("remainder")
    };
    let checks = sites.iter().filter(|site| site.template().is_some_and(follows_setting));
    let places = checks.map(|site| (site.position.file, site.position.line, site.position.column));
    places.collect::<BTreeSet<_>>().len()
}
