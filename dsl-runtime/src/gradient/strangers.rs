//! What a recording knows of the work of other threads than its own.
//!
//! Such work is recorded if it uses memory that the tape has met. If it does not, it may still read a buffer that the tape
//! meets later. So what it writes is remembered, and the tape refuses to take that for an input.

use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::device::{Claim, Memory};

/// Memory is known by the address of its record.
#[derive(Default)]
pub(super) struct Strangers {
    met: FxHashSet<usize>,
    /// What was computed behind the tape's back from memory that may have a derivative. Each keeps its address taken.
    tainted: FxHashMap<usize, Weak<dyn Memory>>,
    /// How many of those were alive when the dead were last taken out.
    alive: usize,
}

impl Strangers {
    /// Returns whether the memory is tainted.
    pub fn meet(&mut self, claim: &Claim<'_>) -> bool {
        let is_tainted = self.tainted.contains_key(&claim.memory_address()) && claim.touch.reads();
        self.met.extend((!is_tainted).then(|| claim.memory_address()));
        is_tainted
    }

    pub fn has_met(&self, claim: &Claim<'_>) -> bool {
        self.met.contains(&claim.memory_address())
    }

    /// Notes work that is not recorded. With named inputs, memory that the tape has not met has no derivative.
    pub fn miss(&mut self, claims: &[Claim<'_>], has_named_inputs: bool) {
        let may_vary = |claim: &Claim<'_>| {
            !has_named_inputs || self.has_met(claim) || self.tainted.contains_key(&claim.memory_address())
        };
        if !claims.iter().any(|claim| claim.touch.reads() && may_vary(claim)) {
            return;
        }
        for claim in claims.iter().filter(|claim| claim.touch.writes()) {
            self.tainted.insert(claim.memory_address(), Arc::downgrade(&claim.memory.share()));
        }
        if self.tainted.len() > 2 * self.alive {
            self.tainted.retain(|_, memory| memory.strong_count() > 0);
            self.alive = self.tainted.len();
        }
    }
}
