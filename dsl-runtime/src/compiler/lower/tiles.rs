//! The intrinsics on which tiles are written. `passes::tiles` finishes their work.

use super::value::RustValue;
use super::{Flow, Lowering, Stop};
use crate::compiler::input::Target;
use crate::compiler::ir::{
    Assembly, Extent, Op, Ring, STAGE_BARRIER_BYTES, TILE_ALIGN, TileMemory, Type, Value,
};
use crate::compiler::layout::Ty;
use crate::tree::{Primitive, TileOp, TileStep};

const MOST_STAGES: u64 = 16;

impl Lowering {
    pub(super) fn tile_step(&mut self, step: TileStep, args: &[RustValue], ty: Ty) -> Flow<RustValue> {
        let leaf_values = match (step, args) {
            (TileStep::Ring, [slot_bytes, slots]) => {
                let slot_bytes = self.known_size(slot_bytes)?;
                let slots = self.stage_count(slots)?;
                let index = self.new_ring(slot_bytes, slots)?;
                self.ring_parts(index)?
            }
            (TileStep::Outbox, [slot_bytes, slots]) => {
                let slot_bytes = self.known_size(slot_bytes)?;
                let slots = self.known_size(slots)?;
                let index = self.widen_outbox(slot_bytes, slots)?;
                self.ring_parts(index)?
            }
            (TileStep::Barriers, [stages]) => {
                let stages = self.stage_count(stages)?;
                vec![self.new_stage_barriers(stages)?]
            }
            (TileStep::Counter, []) => vec![self.new_counter()],
            (TileStep::Warp, []) => vec![self.agreed_warp()?],
            (TileStep::WithChore, [chore, work]) => {
                self.simt.chores.push((chore.clone(), self.loans.open_loops.len()));
                let result = self.invoke(work, Vec::new());
                self.simt.chores.pop();
                return result;
            }
            (TileStep::DoChores, [loops]) => {
                let loops = self.known_size(loops)?;
                return self.do_chores(loops as usize);
            }
            (TileStep::IsInLoop, []) => return Ok(self.bool_constant(!self.loans.open_loops.is_empty())),
            _ => return self.bug(format!("{step:?} has the wrong arguments")),
        };
        Ok(RustValue::from_leaves(ty, leaf_values))
    }

    /// Notes that the kernel uses tiles. It is lowered otherwise then, so the first note starts the walk again.
    pub(super) fn tile_memory(&mut self) -> Flow<&mut TileMemory> {
        if !self.feedback.calls.has_tiles {
            self.feedback.calls.has_tiles = true;
            return Err(Stop::Restart);
        }
        self.require_inlining("uses tiles")?;
        let capability = self.options.target.map(Target::capability);
        Ok(self.demands.tiles.get_or_insert_with(|| TileMemory { capability, ..TileMemory::default() }))
    }

    fn known_size(&mut self, size: &RustValue) -> Flow<u64> {
        let size = self.scalar(size)?;
        match self.builder.known(size) {
            Some(size) => Ok(size as u64),
            None => self.refuse(
                "the number of a pipeline's stages is not known when the kernel is compiled: work it out from \
                 `#[comptime]` parameters and constants, with no `mut` variable",
            ),
        }
    }

    fn stage_count(&mut self, stages: &RustValue) -> Flow<u64> {
        match self.known_size(stages)? {
            stages @ 1..=MOST_STAGES => Ok(stages),
            stages => self.refuse(format!("a pipeline has 1 to {MOST_STAGES} stages, not {stages}")),
        }
    }

    /// Gives its index.
    fn new_ring(&mut self, slot_bytes: u64, slots: u64) -> Flow<usize> {
        let slot_bytes = slot_bytes.next_multiple_of(TILE_ALIGN);
        let shared = self.builder.globals_mut().new_shared(Extent { bytes: slot_bytes, align: TILE_ALIGN });
        let rings = &mut self.tile_memory()?.rings;
        rings.push(Ring { shared, slot_bytes, slots });
        Ok(rings.len() - 1)
    }

    /// Gives its index.
    fn widen_outbox(&mut self, slot_bytes: u64, slots: u64) -> Flow<usize> {
        let index = match self.tile_memory()?.outbox {
            Some(index) => index,
            None => self.new_ring(slot_bytes, slots)?,
        };
        let memory = self.tile_memory()?;
        memory.outbox = Some(index);
        let outbox = &mut memory.rings[index];
        outbox.slot_bytes = outbox.slot_bytes.max(slot_bytes);
        outbox.slots = outbox.slots.max(slots);
        Ok(index)
    }

    /// Its address and its number of slots.
    fn ring_parts(&mut self, index: usize) -> Flow<Vec<Value>> {
        let shared = self.tile_memory()?.rings[index].shared;
        let address = self.builder.value(Op::SharedAddress(shared), Type::Ptr);
        let index = self.index_constant(index as u64);
        let slots = self.builder.value(Op::Primitive(Primitive::Tile(TileOp::Slots), vec![index]), Type::I64);
        Ok(vec![address, slots])
    }

    /// A chore's own products do no chores.
    fn do_chores(&mut self, own_loops: usize) -> Flow<RustValue> {
        let chores = std::mem::take(&mut self.simt.chores);
        let depth = self.loans.open_loops.len();
        let mut due = chores.iter().filter(|&&(_, loops)| loops + own_loops >= depth);
        let outcome = due.try_for_each(|(chore, _)| self.invoke(chore, Vec::new()).map(drop));
        self.simt.chores = chores;
        outcome.map(|()| self.unit())
    }

    fn new_counter(&mut self) -> Value {
        let counter = self.new_slot(8, 8);
        self.in_prologue(|this| {
            let zero = this.index_constant(0);
            this.store(counter, 0, zero);
        });
        counter.pointer
    }

    /// The assembler keeps what comes from a shuffle in its uniform registers. It would drop a shuffle of the warp's
    /// index, and then not always remember that the lanes agree.
    fn agreed_warp(&mut self) -> Flow<Value> {
        const TEMPLATE: &str = "{ .reg .u32 thread; mov.u32 thread, %tid.x; \
                                shfl.sync.idx.b32 thread, thread, 0, 31, -1; shr.u32 ${0}, thread, 5; }";
        self.tile_memory()?;
        let warp = self.simt.warp.unwrap_or_else(|| {
            let assembly =
                Assembly { template: TEMPLATE.into(), outputs: vec![Type::I32], ..Assembly::default() };
            self.in_prologue(|this| this.builder.value(Op::Assembly(assembly.into(), Vec::new()), Type::I32))
        });
        Ok(*self.simt.warp.insert(warp))
    }

    /// Lengthens the kernel's one table of them, and gives the address of the new part.
    fn new_stage_barriers(&mut self, stages: u64) -> Flow<Value> {
        let table = match self.tile_memory()?.barriers {
            Some(table) => table,
            None => self.builder.globals_mut().new_shared(Extent { bytes: 0, align: 8 }),
        };
        self.tile_memory()?.barriers = Some(table);
        let extent = &mut self.builder.globals_mut().shared[table.index()];
        let start = extent.bytes;
        extent.bytes += stages * STAGE_BARRIER_BYTES;
        let address = self.builder.value(Op::SharedAddress(table), Type::Ptr);
        Ok(self.builder.offset(address, start))
    }
}
