//! Finds what a rule uses besides its inputs and its output.

use std::sync::{Arc, Mutex, Weak};

use crate::device::observer::{self, Event, Observer, Work};
use crate::device::{Claim, Memory, Mode, Touch};
use crate::error::Result;
use crate::sync::lock;

/// Memory that a rule has used of its own accord. The mode is `Read`, `Update`, or `Overwrite` if it wrote first.
pub(super) struct HiddenUse {
    pub memory: Arc<dyn Memory>,
    pub touch: Touch,
}

impl HiddenUse {
    pub fn claim(&self) -> Claim<'_> {
        Claim::new(&*self.memory, self.touch)
    }
}

pub(super) struct Watcher {
    /// What observes the tape that records the rule.
    outer: Option<Arc<dyn Observer>>,
    /// The first ones are the rule's inputs and its output.
    uses: Mutex<Vec<(Weak<dyn Memory>, Touch)>>,
    declared: usize,
}

impl Watcher {
    pub fn new(outer: Option<Arc<dyn Observer>>, declared: &[Claim<'_>]) -> Self {
        let uses = declared.iter().map(|claim| (Arc::downgrade(&claim.memory.share()), claim.touch));
        Self { outer, uses: Mutex::new(uses.collect()), declared: declared.len() }
    }

    /// Leaves out the scratch memory that the rule has made and dropped.
    pub fn hidden_uses(&self) -> Vec<HiddenUse> {
        let uses = lock(&self.uses);
        let alive = |(memory, touch): &(Weak<dyn Memory>, Touch)| {
            Some(HiddenUse { memory: memory.upgrade()?, touch: *touch })
        };
        uses[self.declared..].iter().filter_map(alive).collect()
    }

    fn note(&self, claim: &Claim<'_>) {
        let uses = &mut *lock(&self.uses);
        let contains = |(memory, touch): &(Weak<dyn Memory>, Touch)| {
            memory.as_ptr().addr() == claim.memory_address() && touch.covers(claim.touch)
        };
        match uses.iter().position(contains) {
            Some(place) if uses[place].1.mode == Mode::Read && claim.touch.writes() => {
                uses.push((uses[place].0.clone(), Touch { mode: Mode::Update, ..claim.touch }));
                // Later writes find this one first.
                if place >= self.declared {
                    uses.swap_remove(place);
                }
            }
            Some(_) => {}
            None => {
                let mode = if claim.touch.mode == Mode::Replace { Mode::Overwrite } else { claim.touch.mode };
                uses.push((Arc::downgrade(&claim.memory.share()), Touch { mode, ..claim.touch }));
            }
        }
    }
}

impl Observer for Watcher {
    fn observe(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if !matches!(event.work, Work::Rehearsal | Work::Release | Work::Nothing) {
            event.with_all_claims(|claims| {
                claims
                    .iter()
                    .filter(|claim| claim.touch.start < claim.touch.end)
                    .for_each(|claim| self.note(claim));
                Ok(())
            })?;
        }
        observer::pass_on(self.outer.as_deref(), event, run)
    }
}
