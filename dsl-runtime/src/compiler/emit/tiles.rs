//! What a kernel with tiles does as its threads start and end.
//!
//! A block must not end while copies to or from its shared memory are in flight. A thread may end anywhere, by a fault
//! or a `return`, so each way out waits for the copies that this thread has started.
//!
//! Thread 0 starts all the loads of the copy engine. Beside each stage's barriers lies a word that tells of the last: it
//! is zero until there has been one, and its lowest bit is that load's phase.

use super::Emitter;
use super::simt::DYNAMIC_SHARED;
use crate::compiler::ir::STAGE_BARRIER_BYTES;

/// Where that word lies in the library's `StageBarriers`, whose first field counts the load's bytes.
const LAST_LOAD: u64 = 16;

impl Emitter<'_> {
    pub(super) fn start_tiles(&mut self) {
        let clear = format!("st.shared.u32 [stage + {LAST_LOAD}], 0;");
        if let Some(code) = self.for_each_stage(&clear) {
            self.dynamic_shared();
            self.push(&code);
        }
    }

    /// The instructions that go before each way out.
    pub(super) fn end_tiles(&self) -> String {
        let wait = match self.module.demands.tiles.as_ref().and_then(|memory| memory.capability) {
            Some(90) => "cp.async.bulk.wait_group.read 0;",
            Some(80..) => "cp.async.wait_all;",
            _ => return String::new(),
        };
        let drain = format!(
            "ld.shared.u32 phase, [stage + {LAST_LOAD}]; setp.eq.u32 over, phase, 0; and.b32 phase, phase, 1; \
             @over bra idle; busy: mbarrier.try_wait.parity.shared::cta.b64 over, [stage], phase; @!over bra busy; idle:"
        );
        let drain = self.for_each_stage(&drain).unwrap_or_default();
        format!("call void asm sideeffect \"{wait}\", \"~{{memory}}\"() nounwind\n  {drain}\n  ")
    }

    /// Has thread 0 run some PTX with the address of each stage's barriers in `stage`.
    fn for_each_stage(&self, body: &str) -> Option<String> {
        let table = self.module.demands.tiles.as_ref()?.barriers?;
        let start = self.module.tile_offset(table)?;
        let bytes = self.module.globals().shared[table.index()].bytes;
        let template = format!(
            "{{ .reg .pred over; .reg .u32 stage, end, phase; \
             mov.u32 stage, %tid.x; setp.ne.u32 over, stage, 0; @over bra done; \
             add.u32 stage, $0, {start}; add.u32 end, stage, {bytes}; \
             next: .pragma \\22nounroll\\22; {body} \
             add.u32 stage, stage, {STAGE_BARRIER_BYTES}; setp.eq.u32 over, stage, end; @!over bra next; done: }}"
        );
        let base = format!("i32 ptrtoint (ptr addrspace(3) {DYNAMIC_SHARED} to i32)");
        Some(format!("call void asm sideeffect \"{template}\", \"r,~{{memory}}\"({base}) nounwind"))
    }
}
