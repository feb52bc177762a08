//! Work that is noted down for a graph instead of being run.

use super::call_site::CallSite;
use super::capture::Capture;
use super::claim::{Claim, Memory, Mode, Touch};
use crate::backend::{Numbered, StoredOp};
use crate::error::{Error, Result};
use crate::report::Sites;
use crate::sync::lock;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

thread_local! {
    static OPEN: Cell<usize> = const { Cell::new(0) };
}

/// How many recordings this thread has begun and not ended.
pub(crate) fn open_recordings() -> usize {
    OPEN.get()
}

pub(super) struct Recording {
    /// `None` once the recording has ended.
    notes: Mutex<Option<Notes>>,
    /// Present if the graph is another library's, which then gets each step as it is noted.
    capture: Option<Capture>,
}

pub(super) struct Notes {
    pub number: Numbered,
    /// The address of the stream's reports.
    pub reports: u64,
    pub ops: Vec<StoredOp>,
    /// Of each operation that is a launch.
    pub call_sites: Vec<CallSite>,
    pub steps: Vec<Step>,
    /// By address, which is the order in which replays lock them.
    pub memories: BTreeMap<usize, Used>,
}

/// One launch, fill or copy.
pub(super) struct Step {
    pub touches: SmallVec<[(Arc<dyn Memory>, Touch); 2]>,
    /// Those of its kernel, if it is a launch.
    pub sites: Option<Arc<Sites>>,
}

/// Memory that a graph keeps alive, and what a replay as a whole does to it.
pub(super) struct Used {
    pub memory: Arc<dyn Memory>,
    pub touches: FxHashSet<Touch>,
    pub is_written: bool,
}

impl Used {
    fn add(&mut self, touch: Touch, is_capture: bool) {
        self.memory.tracker().note_use(touch);
        if touch.writes() && !self.is_written {
            self.is_written = true;
            self.memory.tracker().replay_lock.begin_recording();
            if is_capture {
                self.memory.tracker().captures.begin_write();
            }
        }
        self.touches.insert(Touch { mode: if touch.writes() { Mode::Update } else { Mode::Read }, ..touch });
    }
}

impl Recording {
    pub fn new(reports: u64) -> Self {
        let notes = Notes {
            number: Numbered::new(),
            reports,
            ops: Vec::new(),
            call_sites: Vec::new(),
            steps: Vec::new(),
            memories: BTreeMap::new(),
        };
        OPEN.set(OPEN.get() + 1);
        Self { notes: Mutex::new(Some(notes)), capture: None }
    }

    /// The capture gives each launch its reports.
    pub fn of_capture(capture: Capture) -> Self {
        Self { capture: Some(capture), ..Self::new(0) }
    }

    /// Adds a step that makes these claims, and whose operations `add` appends. A launch gives its `sites`.
    pub fn note(
        &self,
        claims: &[Claim<'_>],
        sites: Option<&Arc<Sites>>,
        add: impl FnOnce(&mut Notes),
    ) -> Result<()> {
        let mut notes = lock(&self.notes);
        let notes = notes.as_mut().ok_or_else(|| Error::invalid("this stream's recording has ended"))?;
        let first = notes.ops.len();
        add(notes);
        if let Some(capture) = &self.capture {
            capture.submit(claims, &mut notes.ops[first..])?;
        }
        for claim in claims {
            let new =
                || Used { memory: claim.memory.share(), touches: FxHashSet::default(), is_written: false };
            notes
                .memories
                .entry(claim.memory_address())
                .or_insert_with(new)
                .add(claim.touch, self.is_capture());
        }
        let touches = claims.iter().map(|claim| (claim.memory.share(), claim.touch)).collect();
        notes.steps.push(Step { touches, sites: sites.cloned() });
        Ok(())
    }

    /// The thread that began it calls this.
    pub fn end(&self) -> Option<Notes> {
        let notes = lock(&self.notes).take()?;
        OPEN.set(OPEN.get() - 1);
        for used in notes.memories.values().filter(|used| used.is_written) {
            used.memory.tracker().replay_lock.end_recording();
            if self.is_capture() {
                used.memory.tracker().captures.end_write();
            }
        }
        self.capture.as_ref().inspect(|capture| capture.end());
        Some(notes)
    }

    pub fn is_capture(&self) -> bool {
        self.capture.is_some()
    }
}
