//! Memory. Addresses come from one large mapping and are never reused, so any use after a free shows.

use crate::{INVALID_VALUE, NOT_SUPPORTED, OUT_OF_MEMORY, Outcome, State, device, give, setting};
use std::ops::RangeInclusive;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const PAGE: usize = 2 << 20;
const HOST_PAGE: usize = 4096;
const REGISTER_READ_ONLY: u32 = 8;
const HEAP_BYTES: u64 = 1 << 40;
const ALREADY_REGISTERED: u32 = 712;

unsafe extern "C" {
    fn mmap(address: u64, bytes: u64, protection: i32, flags: i32, file: i32, offset: i64) -> u64;
    fn mprotect(address: u64, bytes: u64, protection: i32) -> i32;
}

/// Private, anonymous, and inaccessible until it is handed out.
static HEAP: LazyLock<u64> = LazyLock::new(|| unsafe { mmap(0, HEAP_BYTES, 0, 0x4022, -1, 0) });
static TAKEN: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device,
    Managed,
    Pinned,
    Registered,
    RegisteredReadOnly,
}

impl Kind {
    fn is_registered(self) -> bool {
        matches!(self, Self::Registered | Self::RegisteredReadOnly)
    }
}

pub struct Range {
    bytes: usize,
    kind: Kind,
    pub device: usize,
}

pub fn total() -> usize {
    setting("memory_mib", 1024) << 20
}

fn heap() -> RangeInclusive<u64> {
    *HEAP..=*HEAP + HEAP_BYTES
}

/// Aligned to `align`, and as far as possible to nothing larger.
fn addresses(bytes: usize, align: usize) -> u64 {
    let start = *HEAP + TAKEN.fetch_add((bytes + 3 * align) as u64, Relaxed);
    start.next_multiple_of(2 * align as u64) + align as u64
}

/// Whether the system would pin this host memory for writing. It does not for a file that is mapped shared.
fn can_pin_for_writing(address: u64) -> bool {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines().any(|line| {
        let mut fields = line.split([' ', '-']).map(|field| u64::from_str_radix(field, 16));
        let mapping = fields.next().unwrap().unwrap()..fields.next().unwrap().unwrap();
        mapping.contains(&address) && line.contains(" rw-p ")
    })
}

impl State {
    pub fn free_bytes(&self) -> usize {
        let own = self.ranges.values().filter(|range| range.kind == Kind::Device && range.device == device());
        total().saturating_sub(own.map(|range| range.bytes).sum::<usize>() + self.pooled)
    }

    fn occupy(&mut self, address: u64, bytes: usize, kind: Kind) -> Result<u64, u32> {
        assert_ne!(bytes, 0, "an allocation of no bytes");
        if kind == Kind::Device && bytes > self.free_bytes() || bytes > 4 << 30 {
            return Err(OUT_OF_MEMORY);
        }
        let first = address / 4096 * 4096;
        assert_eq!(unsafe { mprotect(first, address - first + bytes as u64, 3) }, 0);
        // New memory is not zero.
        unsafe { (address as *mut u8).write_bytes(0xa5, bytes.min(1 << 20)) };
        self.ranges.insert(address, Range { bytes, kind, device: device() });
        Ok(address)
    }

    fn allocate(&mut self, bytes: usize, kind: Kind) -> Result<u64, u32> {
        // Managed memory has pages of its own, which `guard_managed` protects.
        let align = if kind == Kind::Managed { HOST_PAGE } else { 256 };
        self.occupy(addresses(bytes.min(4 << 30).next_multiple_of(align), align), bytes, kind)
    }

    /// Runs host work. Without concurrent access a kernel may be running, and touching managed memory crashes.
    pub fn guard_managed(&self, work: impl FnOnce()) {
        let protect = |protection| {
            let is_guarded = |range: &Range| range.kind == Kind::Managed && setting("concurrent_managed", 1) == 0;
            for (&start, range) in self.ranges.iter().filter(|(_, range)| is_guarded(range)) {
                assert_eq!(unsafe { mprotect(start, range.bytes as u64, protection) }, 0);
            }
        };
        protect(0);
        work();
        protect(3);
    }

    fn kind_at(&self, address: u64) -> Option<Kind> {
        self.range_at(address).map(|(_, kind)| kind)
    }

    /// Whether the device itself can follow the address, as kernels and fills do.
    pub fn device_sees(&self, address: u64) -> bool {
        !self.kind_at(address).is_some_and(Kind::is_registered) || setting("sees_registered", 1) != 0
    }

    fn require_writable(&self, address: u64) {
        assert!(self.kind_at(address) != Some(Kind::RegisteredReadOnly), "a write to a read-only registration");
    }

    fn free(&mut self, address: u64, kinds: &[Kind]) -> Outcome {
        let range = self.ranges.remove(&address).expect("a free of memory that is not live");
        assert!(kinds.contains(&range.kind), "memory freed as another kind");
        Ok(())
    }

    /// The end and kind of the range that holds `address`.
    fn range_at(&self, address: u64) -> Option<(u64, Kind)> {
        let (start, range) = self.ranges.range(..=address).next_back()?;
        Some((start + range.bytes as u64, range.kind)).filter(|&(end, _)| address < end)
    }

    pub fn require_live(&self, start: u64, bytes: usize) {
        let mut at = start;
        while at < start + bytes as u64 {
            at = self.range_at(at).expect("work used memory that is not live").0;
        }
    }

    /// Whether the host memory is pageable. It must not lie across the edge of a registration.
    fn is_pageable(&self, start: u64, bytes: usize) -> Result<bool, u32> {
        let end = start + bytes as u64;
        match self.range_at(start) {
            _ if heap().contains(&start) => Ok(false),
            Some((edge, _)) if edge >= end => Ok(false),
            None if self.ranges.range(start..end).next().is_none() => Ok(true),
            _ => Err(INVALID_VALUE),
        }
    }

    fn fill<T: Copy + Send + Sync + 'static>(&mut self, to: u64, value: T, count: usize, stream: usize) -> Outcome {
        assert_eq!(to % size_of::<T>() as u64, 0, "a misaligned fill");
        self.is_pageable(to, count * size_of::<T>())?;
        self.require_writable(to);
        if !self.device_sees(to) {
            return Err(INVALID_VALUE);
        }
        self.queue(stream, move |state| {
            state.require_live(to, count * size_of::<T>());
            unsafe { std::slice::from_raw_parts_mut(to as *mut T, count) }.fill(value);
        })
    }
}

entry_points! { in_context state;
    fn cuMemGetInfo_v2(free: *mut usize, all: *mut usize) { give(free, state.free_bytes()).and(give(all, total())) }
    fn cuMemAlloc_v2(out: *mut u64, bytes: usize) { give(out, state.allocate(bytes, Kind::Device)?) }
    fn cuMemAllocManaged(out: *mut u64, bytes: usize, _flags: u32) { give(out, state.allocate(bytes, Kind::Managed)?) }
    fn cuMemFree_v2(address: u64) { state.free(address, &[Kind::Device, Kind::Managed]) }
    fn cuMemHostAlloc(out: *mut u64, bytes: usize, _flags: u32) { give(out, state.allocate(bytes, Kind::Pinned)?) }
    fn cuMemFreeHost(address: u64) { state.free(address, &[Kind::Pinned]) }
    fn cuMemHostRegister_v2(start: u64, bytes: usize, flags: u32) {
        if state.is_pageable(start, bytes) != Ok(true) {
            return Err(ALREADY_REGISTERED);
        }
        let kind = match flags & REGISTER_READ_ONLY {
            0 if can_pin_for_writing(start) => Kind::Registered,
            0 => return Err(INVALID_VALUE),
            _ if setting("registers_read_only", 1) != 0 => Kind::RegisteredReadOnly,
            _ => return Err(NOT_SUPPORTED),
        };
        state.ranges.insert(start, Range { bytes, kind, device: device() });
        Ok(())
    }
    fn cuMemHostUnregister(start: u64) { state.free(start, &[Kind::Registered, Kind::RegisteredReadOnly]) }
    fn cuMemPrefetchAsync(start: u64, bytes: usize, _device: i32, stream: usize) {
        assert!(state.range_at(start).is_some_and(|(_, kind)| kind == Kind::Managed));
        state.queue(stream, move |state| state.require_live(start, bytes))
    }

    // The pool never reuses what it is given back, so only trimming makes room.
    fn cuMemPoolCreate(pool: *mut usize, _properties: usize) { give(pool, state.create()) }
    fn cuMemPoolDestroy(pool: usize) { state.pooled = 0; state.destroy(pool) }
    fn cuMemPoolSetAttribute(_pool: usize, _attribute: u32, _value: usize) { Ok(()) }
    fn cuMemPoolTrimTo(_pool: usize, _keep: usize) { state.pooled = 0; Ok(()) }
    fn cuMemAllocFromPoolAsync(out: *mut u64, bytes: usize, pool: usize, stream: usize) {
        state.require_own(pool);
        let address = state.allocate(bytes, Kind::Device)?;
        // Until the stream gets here, the memory may still be its last owner's.
        state.queue(stream, move |_| (address as *mut u8).write_bytes(0x5a, bytes.min(1 << 20)))?;
        give(out, address)
    }
    fn cuMemFreeAsync(address: u64, stream: usize) {
        state.queue(stream, move |state| state.pooled += state.ranges.remove(&address).expect("a second free").bytes)
    }

    fn cuMemGetAllocationGranularity(out: *mut usize, _properties: usize, _option: u32) { give(out, PAGE) }
    fn cuMemAddressReserve(out: *mut u64, bytes: usize, align: usize, _wish: u64, _flags: u64) {
        assert_eq!(bytes % PAGE, 0);
        if bytes > 16 << 30 {
            return Err(OUT_OF_MEMORY);
        }
        let address = addresses(bytes, align);
        state.owners.insert(address as usize, device());
        give(out, address)
    }
    fn cuMemAddressFree(address: u64, bytes: usize) {
        assert!(state.ranges.range(address..address + bytes as u64).next().is_none(), "pages are still mapped");
        state.destroy(address as usize)
    }
    fn cuMemCreate(pages: *mut usize, bytes: usize, _properties: usize, _flags: u64) {
        if bytes > state.free_bytes() { Err(OUT_OF_MEMORY) } else { give(pages, state.create()) }
    }
    fn cuMemRelease(pages: usize) { state.destroy(pages) }
    fn cuMemMap(address: u64, bytes: usize, _offset: usize, _pages: usize, _flags: u64) {
        assert_eq!((address as usize | bytes) % PAGE, 0);
        state.occupy(address, bytes, Kind::Device).map(drop)
    }
    fn cuMemUnmap(address: u64, bytes: usize) {
        assert_eq!(state.ranges[&address].bytes, bytes, "only a whole mapping can be undone");
        state.free(address, &[Kind::Device])
    }
    fn cuMemSetAccess(_address: u64, _bytes: usize, _access: usize, _count: usize) { Ok(()) }

    fn cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: usize) {
        let sides = [(to, state.is_pageable(to, bytes)?), (from, state.is_pageable(from, bytes)?)];
        state.require_writable(to);
        let is_on_host = |address| !matches!(state.kind_at(address), Some(Kind::Device | Kind::Managed));
        let is_within_host = is_on_host(to) && is_on_host(from) && !state.is_capturing(stream);
        state.queue(stream, move |state| {
            sides.iter().filter(|side| !side.1).for_each(|side| state.require_live(side.0, bytes));
            (to as *mut u8).copy_from(from as _, bytes);
        })?;
        if is_within_host || sides.iter().any(|side| side.1) { state.finish(stream) } else { Ok(()) }
    }
    fn cuMemsetD8Async(to: u64, value: u8, count: usize, stream: usize) { state.fill(to, value, count, stream) }
    fn cuMemsetD16Async(to: u64, value: u16, count: usize, stream: usize) { state.fill(to, value, count, stream) }
    fn cuMemsetD32Async(to: u64, value: u32, count: usize, stream: usize) { state.fill(to, value, count, stream) }
}
