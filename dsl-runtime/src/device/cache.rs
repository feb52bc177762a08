//! One context's kernels and other resources, each made once.

use crate::error::Result;
use crate::sync::{lock, read, write};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::any::{Any, TypeId};
use std::hash::{BuildHasher, Hash};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, RwLock};

/// Past this many entries, the one that was used longest ago goes.
pub(crate) const CAPACITY: usize = 1024;

pub(crate) struct Cache {
    /// By the hash of the key and of the entry's type.
    entries: RwLock<FxHashMap<u64, Vec<Entry>>>,
    /// Ticks at each miss, which is fine enough to choose what to evict.
    clock: AtomicU64,
}

struct Entry {
    used: AtomicU64,
    /// A `Slot`.
    slot: Arc<dyn Any + Send + Sync>,
}

struct Slot<K, V> {
    key: K,
    value: OnceLock<Arc<V>>,
    /// Held while the value is made, so that only those who want this key wait.
    making: Mutex<()>,
}

/// What a key must be.
pub(crate) trait Key: Hash + Eq + Clone + Send + Sync + 'static {}
impl<K: Hash + Eq + Clone + Send + Sync + 'static> Key for K {}

impl Entry {
    fn slot<K: Key, V: 'static>(&self, key: &K) -> Option<&Slot<K, V>> {
        self.slot.downcast_ref::<Slot<K, V>>().filter(|slot| slot.key == *key)
    }
}

fn hash<K: Key, V: 'static>(key: &K) -> u64 {
    FxBuildHasher.hash_one((TypeId::of::<Slot<K, V>>(), key))
}

impl Default for Cache {
    fn default() -> Self {
        Self { entries: RwLock::default(), clock: tick().into() }
    }
}

/// A time that no cache has had, with room before the next.
fn tick() -> u64 {
    static TIME: AtomicU64 = AtomicU64::new(0);
    TIME.fetch_add(2, Relaxed) + 2
}

impl Cache {
    /// Differs from every other cache's, and changes when an entry is added or removed. Until then,
    /// asking again for a key would change nothing.
    #[inline]
    pub fn version(&self) -> u64 {
        self.clock.load(Relaxed)
    }

    /// Allocates nothing.
    #[inline]
    pub fn get<K: Key, V: Send + Sync + 'static>(&self, key: &K) -> Option<Arc<V>> {
        read(&self.entries).get(&hash::<K, V>(key))?.iter().find_map(|entry| {
            let value = entry.slot::<K, V>(key)?.value.get()?;
            entry.used.store(self.clock.load(Relaxed), Relaxed);
            Some(value.clone())
        })
    }

    /// A failure is not kept: the next caller tries again.
    #[inline]
    pub fn get_or_make<K: Key, V: Send + Sync + 'static>(
        &self,
        key: &K,
        make: impl FnOnce() -> Result<V>,
    ) -> Result<Arc<V>> {
        if let Some(value) = self.get(key) {
            return Ok(value);
        }
        let slot = self.slot::<K, V>(key);
        let _making = lock(&slot.making);
        if let Some(value) = slot.value.get() {
            return Ok(value.clone());
        }
        let value = Arc::new(make()?);
        Ok(slot.value.get_or_init(|| value).clone())
    }

    #[cold]
    fn slot<K: Key, V: Send + Sync + 'static>(&self, key: &K) -> Arc<Slot<K, V>> {
        let mut entries = write(&self.entries);
        let bucket = entries.entry(hash::<K, V>(key)).or_default();
        let known = bucket.iter().find(|entry| entry.slot::<K, V>(key).is_some());
        if let Some(slot) = known.and_then(|entry| entry.slot.clone().downcast().ok()) {
            return slot;
        }
        let slot = Arc::new(Slot { key: key.clone(), value: OnceLock::new(), making: Mutex::new(()) });
        let now = tick();
        self.clock.store(now, Relaxed);
        let used = AtomicU64::new(now - 1);
        bucket.push(Entry { used, slot: slot.clone() });
        let evicted = evict(&mut entries);
        // A value's `Drop` may use the cache.
        drop(entries);
        drop(evicted);
        slot
    }

    pub fn clear(&self) {
        let entries = std::mem::take(&mut *write(&self.entries));
        self.clock.store(tick(), Relaxed);
        drop(entries);
    }
}

fn evict(entries: &mut FxHashMap<u64, Vec<Entry>>) -> Option<Entry> {
    if entries.values().map(Vec::len).sum::<usize>() <= CAPACITY {
        return None;
    }
    let all = entries.iter().flat_map(|(&hash, bucket)| bucket.iter().enumerate().map(move |at| (hash, at)));
    // A slot that somebody else holds is still being filled.
    let idle = all.filter(|(_, (_, entry))| Arc::strong_count(&entry.slot) == 1);
    let (hash, (index, _)) = idle.min_by_key(|(_, (_, entry))| entry.used.load(Relaxed))?;
    let bucket = entries.get_mut(&hash)?;
    let evicted = bucket.swap_remove(index);
    if bucket.is_empty() {
        entries.remove(&hash);
    }
    Some(evicted)
}
