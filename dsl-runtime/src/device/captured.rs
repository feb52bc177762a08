//! The faults of launches that lie in other libraries' graphs.
//!
//! Such a launch replays at any time, on any stream, and beside others of its graph. So it cannot use a stream's
//! mailbox, and has a *cell* of its own: one `Reports` and one fault slot. Its first fault leaves its name in the fault
//! word. Later replays find the name there and record nothing, so one slot and one journal entry are enough.
//!
//! All cells have the same journal, in pinned memory. That is the *doorbell*: one read says whether any has a fault.

use super::failures::{Failure, Undelivered};
use crate::backend::{Backend, Op, Space};
use crate::compiler::abi::{FAULT_SLOT_BYTES, Reports};
use crate::error::Result;
use crate::report::Sites;
use crate::sync::{exclusive, lock};
use std::collections::BTreeMap;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

const CELLS_PER_CHUNK: usize = 64;

/// One opening's. Each graph that has one of its launches keeps it.
pub(super) struct CapturedLaunches {
    backend: Arc<dyn Backend>,
    /// Its address, from the first capture on.
    doorbell: OnceLock<u64>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    allocations: Vec<(Space, u64, usize)>,
    free: Vec<Addresses>,
    /// Each with the sites of its kernel.
    taken: BTreeMap<Addresses, Arc<Sites>>,
    undelivered: Undelivered,
}

/// A cell's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Addresses {
    reports: u64,
    slot: u64,
}

/// One launch's cell. It is dropped when the launch can run no more.
pub(super) struct ReportCell {
    owner: Arc<CapturedLaunches>,
    addresses: Addresses,
}

impl CapturedLaunches {
    pub fn new(backend: &Arc<dyn Backend>) -> Arc<Self> {
        Arc::new(Self { backend: backend.clone(), doorbell: OnceLock::new(), state: Mutex::default() })
    }

    /// A cell for a launch of the kernel that has these sites.
    pub fn add(self: &Arc<Self>, sites: Arc<Sites>) -> Result<ReportCell> {
        let mut state = lock(&self.state);
        let addresses = loop {
            match state.free.pop() {
                Some(addresses) => break addresses,
                None => self.add_chunk(&mut state)?,
            }
        };
        state.taken.insert(addresses, sites);
        Ok(ReportCell { owner: self.clone(), addresses })
    }

    fn add_chunk(&self, state: &mut State) -> Result<()> {
        let mut allocate = |space, bytes| -> Result<u64> {
            let address = self.backend.allocate(space, bytes)?;
            state.allocations.push((space, address, bytes));
            if space == Space::Pinned {
                // SAFETY: it was allocated just now.
                unsafe { (address as *mut u8).write_bytes(0, bytes) };
            }
            Ok(address)
        };
        let journal = match self.doorbell.get() {
            Some(&address) => address,
            None => allocate(Space::Pinned, FAULT_SLOT_BYTES)?,
        };
        self.doorbell.get_or_init(|| journal);
        let slots = allocate(Space::Pinned, CELLS_PER_CHUNK * FAULT_SLOT_BYTES)?;
        let reports = allocate(Space::Device, CELLS_PER_CHUNK * size_of::<Reports>())?;
        let cells: [_; CELLS_PER_CHUNK] = std::array::from_fn(|index| Addresses {
            reports: reports + (index * size_of::<Reports>()) as u64,
            slot: slots + (index * FAULT_SLOT_BYTES) as u64,
        });
        let fresh =
            cells.map(|cell| Reports { fault_capacity: 1, faults: cell.slot, journal, ..Reports::default() });
        self.run(&[Op::Copy { to: reports, from: fresh.as_ptr() as u64, bytes: size_of_val(&fresh) }])?;
        state.free.extend(cells);
        Ok(())
    }

    /// Runs operations on the cells' memory, and waits for them.
    fn run(&self, ops: &[Op<'_>]) -> Result<()> {
        let backend = &self.backend;
        let stream = backend.create_stream()?;
        // SAFETY: the stream was made just now, and the operations end before their memory goes.
        unsafe {
            let submitted = ops.iter().try_for_each(|&op| backend.submit(stream, op));
            let ended = backend.wait_for_stream(stream);
            backend.destroy_stream(stream);
            submitted.and(ended)
        }
    }

    fn doorbell(&self) -> Option<&AtomicU64> {
        // SAFETY: it is pinned memory of ours, which starts with the name of a launch or zero.
        self.doorbell.get().map(|&address| unsafe { AtomicU64::from_ptr(address as *mut u64) })
    }

    fn set_doorbell(&self, rings: bool) {
        self.doorbell().inspect(|doorbell| doorbell.store(rings.into(), Relaxed));
    }

    /// Whether a launch has failed. Code of layout 1 writes no journal, so only a wait finds its faults.
    #[inline]
    pub fn has_failure(&self) -> bool {
        self.doorbell().is_some_and(|doorbell| doorbell.load(Relaxed) != 0)
    }

    /// Takes in the failures of the replays so far. It waits for the whole context, if a launch can have run.
    pub fn settle(&self) -> Result<()> {
        let Some(gpu) = self.doorbell.get().and_then(|_| self.backend.clone().gpu()) else { return Ok(()) };
        if lock(&self.state).taken.is_empty() {
            return Ok(());
        }
        self.set_doorbell(false);
        gpu.wait_for_context()?;
        let State { taken, undelivered, .. } = &mut *lock(&self.state);
        let taken_in = taken.iter().try_for_each(|(&cell, sites)| self.take_fault(cell, sites, undelivered));
        if !undelivered.is_empty() {
            self.set_doorbell(true);
        }
        taken_in
    }

    /// Moves a cell's fault, if it has one, to `undelivered`. Its launch is not running.
    fn take_fault(&self, cell: Addresses, sites: &Arc<Sites>, undelivered: &mut Undelivered) -> Result<()> {
        let name = cell.slot as *mut u64;
        // SAFETY: the slot is pinned memory of ours. A record starts with its launch, which is not zero.
        unsafe {
            if name.read_volatile() == 0 {
                return Ok(());
            }
            let slot = std::slice::from_raw_parts(name.cast(), FAULT_SLOT_BYTES);
            undelivered.push(Failure::recorded(slot, Some(sites.clone())));
            name.write_volatile(0);
        }
        let zero =
            |offset: usize| Op::Fill { to: cell.reports + offset as u64, value: 0, width: 4, count: 2 };
        // The count goes first, as a replay that another thread starts counts nothing while the word is set.
        self.run(&[zero(offset_of!(Reports, fault_count)), zero(offset_of!(Reports, faulted_launch))])
    }

    /// The oldest failure that has been taken in, and that no `synchronize` has returned.
    pub fn pop_failure(&self) -> Option<Arc<Failure>> {
        self.doorbell.get()?;
        let mut state = lock(&self.state);
        let oldest = state.undelivered.pop();
        if state.undelivered.is_empty() && state.taken.is_empty() {
            self.set_doorbell(false);
        }
        oldest
    }
}

impl ReportCell {
    pub fn reports(&self) -> u64 {
        self.addresses.reports
    }
}

impl Drop for ReportCell {
    fn drop(&mut self) {
        let State { taken, undelivered, free, .. } = &mut *lock(&self.owner.state);
        let Some(sites) = taken.remove(&self.addresses) else { return };
        if self.owner.take_fault(self.addresses, &sites, undelivered).is_ok() {
            free.push(self.addresses);
        }
        if !undelivered.is_empty() {
            self.owner.set_doorbell(true);
        }
    }
}

/// Its opening has closed, and its graphs are gone.
impl Drop for CapturedLaunches {
    fn drop(&mut self) {
        let state = exclusive(&mut self.state);
        while let Some(failure) = state.undelivered.pop() {
            failure.warn_if_unreported();
        }
        for &(space, address, bytes) in &state.allocations {
            // SAFETY: it owns the memory, and no launch is left to use it.
            unsafe { self.backend.free(space, address, bytes) };
        }
    }
}
