//! Whether a stored entry is the code that a program's kernel would compile to.

use std::collections::BTreeSet;

use super::fingerprint::Fingerprints;
use super::{Entry, Fingerprint};
use crate::compiler::lower::Lowered;

/// What an entry must match, for one kernel and one target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted {
    pub(super) fingerprint: Fingerprint,
    /// Absent if code with such a fingerprint would give another result.
    version_1: Option<Fingerprint>,
    overflow_places: usize,
}

impl Wanted {
    pub fn new(fingerprints: Fingerprints, lowered: &Lowered) -> Self {
        let sites = lowered.module.sites.iter();
        let overflow_places =
            overflow_places(sites.map(|site| {
                ((site.position.file, site.position.line, site.position.column), site.template())
            }));
        let is_right_in_version_1 = !fingerprints.renames_variant && !lowered.needs_hindsight;
        Self {
            fingerprint: fingerprints.version_2(overflow_places > 0),
            version_1: is_right_in_version_1.then_some(fingerprints.version_1),
            overflow_places,
        }
    }

    pub(super) fn is_met_by(&self, entry: &Entry) -> bool {
        // Version 1 leaves out the overflow checks, but its entries list their faults. The same source has more
        // places that fault on overflow for each crate that is built with checks, unless that makes no difference.
        let sites =
            entry.sites.iter().map(|site| ((&*site.file, site.line, site.column), site.template.as_deref()));
        entry.fingerprint == self.fingerprint
            || Some(entry.fingerprint) == self.version_1 && overflow_places(sites) == self.overflow_places
    }
}

/// How many places in the user's source can fault on overflow. That does not depend on where the lines lie, nor on
/// how many operations the library does for one call.
fn overflow_places<'a>(sites: impl Iterator<Item = ((&'a str, u32, u32), Option<&'a str>)>) -> usize {
    // A division faults on overflow whatever the setting.
    let follows_setting = |message: &str| {
        message.ends_with("with overflow") && !message.contains("divide") && !message.contains("remainder")
    };
    let places = sites.filter(|(_, message)| message.is_some_and(follows_setting)).map(|(place, _)| place);
    places.collect::<BTreeSet<_>>().len()
}
