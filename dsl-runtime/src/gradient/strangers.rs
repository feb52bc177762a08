//! What a recording hears of the work that other threads do, apart from its stream.
//!
//! That work is never recorded, held up or failed. What it reads counts as read by the host, and no gradient passes
//! through what it writes. The recorder makes steps of both: of a read before its next step, and of a write before it next
//! uses that memory.
//!
//! A thread with tapes of its own may share their inputs with this one, so its reads do not count. What it computes is
//! *tainted* instead, and the tape refuses to use that.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::device::observer::Stranger;
use crate::device::{CallSite, Claim, Memory};
use crate::error::{Error, Result};

/// Memory is known by the address of its record.
pub(super) struct Strangers {
    /// If so, memory that the tape has not met has no derivative.
    has_named_inputs: bool,
    met: FxHashSet<usize>,
    /// Where memory that the tape has met was read since its last step.
    reads: BTreeMap<usize, CallSite>,
    uses: FxHashMap<usize, Use>,
    /// How many of those were alive when the dead were last taken out.
    alive: usize,
}

/// The writes to some memory since the tape last used it. Before the tape has met it, the reads too.
pub(super) struct Use {
    /// Keeps its address taken.
    memory: Weak<dyn Memory>,
    /// That of the first.
    pub site: CallSite,
    /// The ranges that were written. Before the tape has met the memory, only the first.
    pub written: FxHashSet<(u64, u64)>,
    is_tainted: bool,
}

impl Strangers {
    pub fn new(has_named_inputs: bool) -> Self {
        Self {
            has_named_inputs,
            met: FxHashSet::default(),
            reads: BTreeMap::new(),
            uses: FxHashMap::default(),
            alive: 0,
        }
    }

    pub fn has_met(&self, claim: &Claim<'_>) -> bool {
        self.met.contains(&claim.memory_address())
    }

    pub fn take_reads(&mut self) -> BTreeMap<usize, CallSite> {
        std::mem::take(&mut self.reads)
    }

    /// What has happened to memory that the tape is about to use. It fails if that is tainted, and not all replaced.
    pub fn meet(&mut self, memory: usize, is_replaced: bool) -> Result<Option<Use>> {
        if let Some(Use { site, .. }) = self.uses.get(&memory).filter(|it| it.is_tainted && !is_replaced) {
            return Err(Error::invalid(format!(
                "during the recording a thread with tapes of its own computed this buffer, at {site}: have it use the \
                 recording's stream outside those tapes, or `gradient::unrecorded`"
            )));
        }
        self.met.insert(memory);
        Ok(self.uses.remove(&memory))
    }

    pub fn hear(&mut self, claims: &[Claim<'_>], site: CallSite, stranger: Stranger) {
        let taints = |claim: &Claim<'_>| match stranger {
            Stranger::Plain => self.uses.get(&claim.memory_address()).is_some_and(|used| used.is_tainted),
            Stranger::WithTapes => self.may_vary(claim),
            Stranger::Unrecorded => false,
        };
        let is_tainted = claims.iter().any(|claim| claim.touch.reads() && taints(claim));
        for claim in claims {
            let is_met = self.has_met(claim);
            if claim.touch.reads() && stranger == Stranger::Plain {
                if is_met {
                    self.reads.entry(claim.memory_address()).or_insert(site);
                } else if !self.has_named_inputs {
                    self.use_of(claim, site);
                }
            }
            if claim.touch.writes() {
                let used = self.use_of(claim, site);
                used.is_tainted |= is_tainted;
                if is_met || used.written.is_empty() {
                    used.written.insert((claim.touch.start, claim.touch.end));
                }
            }
        }
        if self.uses.len() > 2 * self.alive {
            self.uses.retain(|_, used| used.memory.strong_count() > 0);
            self.alive = self.uses.len();
        }
    }

    fn may_vary(&self, claim: &Claim<'_>) -> bool {
        let is_written = self.uses.get(&claim.memory_address()).is_some_and(|used| !used.written.is_empty());
        !self.has_named_inputs || self.has_met(claim) || is_written
    }

    fn use_of(&mut self, claim: &Claim<'_>, site: CallSite) -> &mut Use {
        self.uses.entry(claim.memory_address()).or_insert_with(|| Use {
            memory: Arc::downgrade(&claim.memory.share()),
            site,
            written: FxHashSet::default(),
            is_tainted: false,
        })
    }
}
