//! Which step each kind of work becomes.

use super::{Draft, Recorder};
use crate::device::observer::{self, Event, Listener, Observer, Stranger, Work};
use crate::device::{CallSite, Claim, Mode, Stream, Touch};
use crate::error::Result;
use crate::gradient::kernel::LaunchStep;
use crate::gradient::step::{Action, Place, carried, refusal_at};
use crate::sync::lock;

const READ_BY_HOST: &str = "a value that the host read here, on which later steps may depend (if they do not, read it \
                            within `gradient::unrecorded`)";
const WRITTEN_BY_HOST: &str = "work that the host does on a buffer";
const FOREIGN: &str = "a graph's replay, or another library's work";
const RELEASED: &str = "borrowed memory that went back to its owner here, on which later steps may depend";

impl Recorder {
    /// Has the tape take no notice of writes that put back what was there.
    pub fn rehearse(&self, claims: &[Claim<'_>], run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let is_known = |claim: &Claim<'_>| lock(&self.state).allocations.find(claim).is_some();
        let known: Vec<_> = claims.iter().copied().filter(is_known).collect();
        let (outcome, mut state) = self.run_unlocked(&known, false, run)?;
        known.iter().for_each(|claim| self.count_writes(&mut state, claim));
        outcome
    }

    /// Claims on all that the tape has used of the claimed memory.
    pub fn known_parts<'a>(&self, claims: &[Claim<'a>]) -> Vec<Claim<'a>> {
        let allocations = &lock(&self.state).allocations;
        let known_part = |claim: &Claim<'a>| {
            let Place { start, end, .. } = allocations.list[allocations.find(claim)?.allocation].hull;
            Some(Claim { touch: Touch { start, end, ..claim.touch }, ..*claim })
        };
        claims.iter().filter_map(known_part).collect()
    }

    /// The end of a loan shows the memory to the host, and takes it from the tape.
    fn release(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let claims = self.known_parts(event.claims);
        let leak = Action::Leak(refusal_at(CallSite::of_launch(event.location), RELEASED));
        let mut ended = Ok(());
        let recorded =
            self.record_draft(&Event { claims: &claims, ..*event }, Draft::new(leak, [], false), &mut || {
                ended = run();
                Ok(())
            });
        recorded.map_err(|error| lock(&self.state).fail(error)).and(ended)
    }

    pub fn record_event(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if self.ignores(event.stream, event.claims) {
            return run();
        }
        let site = CallSite::of_launch(event.location);
        let writes = event.claims.iter().any(|claim| claim.touch.writes());
        let draft = match event.work {
            Work::Launch(launch) => return LaunchStep::record(self, event, launch, run),
            Work::Rehearsal => return self.rehearse(event.claims, run),
            Work::Release => return self.release(event, run),
            Work::Nothing => {
                let state = &mut *lock(&self.state);
                self.add_reads_of_strangers(state);
                event.claims.iter().try_for_each(|claim| self.operand(state, claim).map(drop))?;
                return run();
            }
            Work::Copy(describe) | Work::Move(describe) => {
                Draft::new(Action::Copy(describe), carried(0, 1), true)
            }
            Work::Fill(pattern) => Draft::new(Action::Fill(pattern.into()), [], true),
            // A checkpoint then keeps the part that was uploaded, and not the whole buffer again.
            Work::Upload => Draft::new(Action::Upload, [], event.claims[0].touch.mode == Mode::Overwrite),
            Work::Foreign if writes => Draft::opaque(Action::Opaque, event.claims, refusal_at(site, FOREIGN)),
            Work::Foreign | Work::OnHost => {
                let refusal = refusal_at(site, if writes { WRITTEN_BY_HOST } else { READ_BY_HOST });
                Draft::opaque(Action::Leak(refusal), event.claims, refusal)
            }
        };
        self.record_draft(event, draft, run)
    }
}

impl Observer for Recorder {
    fn observe(&self, event: &Event<'_>, run: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        observer::pass_on(self.outer.as_deref(), event, &mut || self.record_event(event, run))
    }

    fn reports_to(&self, listener: &dyn Listener) -> bool {
        std::ptr::addr_eq(self, listener)
            || self.outer.as_ref().is_some_and(|outer| outer.reports_to(listener))
    }
}

impl Listener for Recorder {
    fn has_met(&self, claim: &Claim<'_>) -> bool {
        lock(&self.strangers).has_met(claim)
    }

    fn hear(&self, stream: Option<&Stream>, claims: &[Claim<'_>], site: CallSite, stranger: Stranger) {
        if !self.ignores(stream, claims) {
            lock(&self.strangers).hear(claims, site, stranger);
        }
    }
}
