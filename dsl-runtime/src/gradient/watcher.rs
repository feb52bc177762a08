//! Finds what a rule uses besides its inputs and its output.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, Weak};

use rustc_hash::FxHashMap;

use super::recorder::Recorder;
use crate::device::observer::{self, Event, Listener, Observer, Work};
use crate::device::{Claim, Memory, Mode, Touch};
use crate::error::Result;
use crate::sync::lock;

/// Memory that a rule has used of its own accord. The mode is `Read`, `Update`, or `Overwrite` if it wrote first.
#[derive(Clone)]
pub(super) struct HiddenUse {
    pub memory: Weak<dyn Memory>,
    pub touch: Touch,
}

pub(super) struct Watcher {
    recorder: Arc<Recorder>,
    /// The rule's inputs and its output, each with the address of its memory's record.
    declared: Vec<(usize, Touch)>,
    hidden: Mutex<Hidden>,
}

#[derive(Default)]
struct Hidden {
    /// One for each memory, which stands for all its uses.
    uses: Vec<HiddenUse>,
    /// By the address of the memory's record.
    numbers: FxHashMap<usize, usize>,
}

impl Watcher {
    pub fn new(recorder: Arc<Recorder>, declared: &[Claim<'_>]) -> Self {
        let declared = declared.iter().map(|claim| (claim.memory_address(), claim.touch)).collect();
        Self { recorder, declared, hidden: Mutex::default() }
    }

    pub fn hidden_uses(&self) -> Vec<HiddenUse> {
        lock(&self.hidden).uses.clone()
    }

    fn is_declared(&self, claim: &Claim<'_>) -> bool {
        self.declared.iter().any(|&(memory, touch)| {
            let allows = touch.writes() || !claim.touch.writes();
            memory == claim.memory_address() && touch.covers(claim.touch) && allows
        })
    }

    fn note(&self, claim: &Claim<'_>) {
        if claim.touch.start >= claim.touch.end || self.is_declared(claim) {
            return;
        }
        let mode = if claim.touch.mode == Mode::Replace { Mode::Overwrite } else { claim.touch.mode };
        let touch = Touch { mode, ..claim.touch };
        let Hidden { uses, numbers } = &mut *lock(&self.hidden);
        match numbers.entry(claim.memory_address()) {
            Entry::Occupied(number) => {
                let earlier = &mut uses[*number.get()].touch;
                *earlier = combined(*earlier, touch);
            }
            Entry::Vacant(number) => {
                number.insert(uses.len());
                uses.push(HiddenUse { memory: Arc::downgrade(&claim.memory.share()), touch });
            }
        }
    }
}

/// One use that stands for two in a row.
fn combined(first: Touch, second: Touch) -> Touch {
    let mode = match (first.mode, second.mode) {
        (Mode::Read, Mode::Read) => Mode::Read,
        (Mode::Overwrite, _) if first.covers(second) => Mode::Overwrite,
        (Mode::Overwrite, Mode::Overwrite) if first.start.max(second.start) <= first.end.min(second.end) => {
            Mode::Overwrite
        }
        _ => Mode::Update,
    };
    Touch { start: first.start.min(second.start), end: first.end.max(second.end), mode }
}

impl Observer for Watcher {
    fn observe(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if !matches!(event.work, Work::Rehearsal | Work::Release | Work::Nothing) {
            event.with_all_claims(|claims| {
                claims.iter().for_each(|claim| self.note(claim));
                if claims.len() > event.claims.len() {
                    observer::announce(Some(self), event.stream, claims, event.location);
                }
                Ok(())
            })?;
        }
        observer::pass_on(self.recorder.outer.as_deref(), event, run)
    }

    fn reports_to(&self, listener: &dyn Listener) -> bool {
        self.recorder.reports_to(listener)
    }
}
