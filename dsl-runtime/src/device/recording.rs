//! Work that is noted down for a graph instead of being run.

use super::tracker::{Claim, Memory, Mode, Touch};
use crate::backend::{Numbered, StoredOp};
use crate::error::{Error, Result};
use crate::sync::lock;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::AcqRel;
use std::sync::{Arc, Mutex};

/// `None` once the recording has ended.
pub(super) struct Recording(Mutex<Option<Notes>>);

pub(super) struct Notes {
    pub number: Numbered,
    pub ops: Vec<StoredOp>,
    /// By address, which is the order in which replays lock them.
    pub memories: BTreeMap<usize, Used>,
}

/// Memory that a graph keeps alive, and what it does to it.
pub(super) struct Used {
    pub memory: Arc<dyn Memory>,
    pub touches: Vec<Touch>,
    /// The first touch, if it replaces all that the others use. No replay then depends on the one before.
    replacement: Option<Touch>,
}

impl Used {
    pub fn is_written(&self) -> bool {
        self.touches.iter().any(|touch| touch.writes())
    }

    /// Whether each replay starts it afresh, and nothing but the graph can reach it.
    pub fn is_scratch(&self) -> bool {
        self.replacement.is_some() && Arc::strong_count(&self.memory) == 1
    }

    fn add(&mut self, touch: Touch) {
        let first = (self.touches.is_empty() && touch.mode == Mode::Replace).then_some(touch);
        self.replacement = first.or(self.replacement).filter(|replacement| replacement.covers(touch));
        let touch = Touch { mode: if touch.writes() { Mode::Update } else { Mode::Read }, ..touch };
        if touch.writes() && !self.is_written() {
            self.memory.tracker().recordings.fetch_add(1, AcqRel);
        }
        if !self.touches.contains(&touch) {
            self.touches.push(touch);
        }
    }
}

impl Recording {
    pub fn new() -> Self {
        Self(Mutex::new(Some(Notes { number: Numbered::new(), ops: Vec::new(), memories: BTreeMap::new() })))
    }

    /// Has `add` append the work that makes these claims.
    pub fn note(&self, claims: &[Claim<'_>], add: impl FnOnce(&mut Notes) -> Result<()>) -> Result<()> {
        let mut notes = lock(&self.0);
        let notes = notes.as_mut().ok_or_else(|| Error::invalid("this stream's recording has ended"))?;
        add(notes)?;
        for claim in claims {
            let address = std::ptr::from_ref(claim.memory).addr();
            let new = || Used { memory: claim.memory.share(), touches: Vec::new(), replacement: None };
            notes.memories.entry(address).or_insert_with(new).add(claim.touch);
        }
        Ok(())
    }

    pub fn end(&self) -> Option<Notes> {
        let notes = lock(&self.0).take()?;
        for used in notes.memories.values().filter(|used| used.is_written()) {
            used.memory.tracker().recordings.fetch_sub(1, AcqRel);
        }
        Some(notes)
    }
}
