//! The copies' instances of the slots and the shared allocations. The first copy has the kernel's own.

use crate::compiler::ir::{Builder, Extent, Overlay, Shared, Slot};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub(super) struct Storage {
    shared_overlays: FxHashMap<Shared, Overlay<Shared>>,
    slots: FxHashMap<(Slot, u32), Slot>,
    shared: BTreeMap<(Shared, u32), Shared>,
}

impl Storage {
    pub fn new(shared_overlays: FxHashMap<Shared, Overlay<Shared>>) -> Self {
        Self { shared_overlays, slots: FxHashMap::default(), shared: BTreeMap::new() }
    }

    pub fn slot(&mut self, new: &mut Builder, slot: Slot, copy: u32) -> Slot {
        if let Some(&found) = self.slots.get(&(slot, copy)).or((copy == 0).then_some(&slot)) {
            return found;
        }
        let instance = new.new_slot(new.function.slots[slot.index()]);
        if let Some(&Overlay { arena, offset }) = new.function.overlays.get(&slot) {
            let arena = self.slot(new, arena, copy);
            new.function.overlays.insert(instance, Overlay { arena, offset });
        }
        self.slots.insert((slot, copy), instance);
        instance
    }

    pub fn shared(&mut self, new: &mut Builder, shared: Shared, copy: u32) -> Shared {
        if let Some(&found) = self.shared.get(&(shared, copy)).or((copy == 0).then_some(&shared)) {
            return found;
        }
        let globals = new.globals_mut();
        let instance = globals.new_shared(globals.shared[shared.index()]);
        if let Some(&Overlay { arena, offset }) = self.shared_overlays.get(&shared) {
            let arena = self.shared(new, arena, copy);
            self.shared_overlays.insert(instance, Overlay { arena, offset });
        }
        self.shared.insert((shared, copy), instance);
        instance
    }

    /// Lays the instances of each shared arena side by side in a new one, so that one address register serves them
    /// all. Gives the module's overlays.
    pub fn into_shared_overlays(self, new: &mut Builder) -> FxHashMap<Shared, Overlay<Shared>> {
        let mut overlays = self.shared_overlays;
        let arenas = self.shared.iter().filter(|((original, _), _)| !overlays.contains_key(original));
        let arenas: Vec<_> = arenas.map(|(&(original, _), &instance)| (original, instance)).collect();
        let mut placed = FxHashMap::default();
        for instances in arenas.chunk_by(|a, b| a.0 == b.0) {
            let original = instances[0].0;
            let globals = new.globals_mut();
            let Extent { bytes, align } = globals.shared[original.index()].for_wide_access();
            let stride = bytes.next_multiple_of(align);
            let arena = globals.new_shared(Extent { bytes: stride * (instances.len() as u64 + 1), align });
            let all = std::iter::once(original).chain(instances.iter().map(|&(_, instance)| instance));
            placed.extend((0..).zip(all).map(|(place, it)| (it, Overlay { arena, offset: place * stride })));
        }
        for overlay in overlays.values_mut() {
            if let Some(outer) = placed.get(&overlay.arena) {
                *overlay = Overlay { arena: outer.arena, offset: outer.offset + overlay.offset };
            }
        }
        overlays.extend(placed);
        overlays
    }
}
