//! The built-in allocators, and those that users write.

use super::support::{Watched, assert_fails, mix, stall};
use crate::harness::Test;
use std::alloc::Layout;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use terrane::memory::{Allocator, AllocatorId, Block, Foreign};
use terrane::prelude::*;
use terrane::{Error, ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        size_zero_and_large_alignments_work,
        reallocating_keeps_the_bytes_or_the_block,
        a_block_tells_its_owner,
        too_much_memory_is_an_error,
        a_growing_buffer_stays_in_place_until_its_range_ends,
        an_arena_can_be_written,
        a_caching_allocator_never_gets_a_block_that_is_in_use,
        a_block_goes_back_even_if_nobody_synchronises,
        a_block_that_does_not_fit_is_refused,
    ]
}

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

fn size_zero_and_large_alignments_work(device: &Device) -> Result<()> {
    for allocator in Watched::all(device)? {
        for (size, align) in [(0, 1), (0, 4096), (1, 1), (100, 512), (5000, 1 << 16), (3, 4 << 20)] {
            let block = allocator.allocate(layout(size, align))?;
            assert!(block.size() >= size && block.address().is_multiple_of(align as u64), "{block:?}");
            // SAFETY: the block is new, and the view ends before it goes back.
            unsafe {
                Foreign::new(device, block.address(), size)?.fill(device, 7u8)?;
                allocator.deallocate(block);
            }
        }
    }
    Ok(())
}

fn reallocating_keeps_the_bytes_or_the_block(device: &Device) -> Result<()> {
    for allocator in Watched::all(device)? {
        let mut block = allocator.allocate(layout(12, 4))?;
        // SAFETY: the block is this allocator's, and each view ends with its statement.
        unsafe {
            Foreign::new(device, block.address(), 3)?.copy_from_slice(&[1u32, 2, 3])?;
            let address = block.address();
            allocator.fail(usize::MAX);
            allocator.reallocate(&mut block, layout(8, 4))?;
            assert_fails(
                allocator.reallocate(&mut block, layout(3 << 20, 4)),
                ErrorKind::OutOfMemory,
                "injected",
            );
            assert_eq!(block.address(), address);
            allocator.fail(0);
            for wanted in [layout(3 << 20, 4), layout(16, 8 << 20)] {
                allocator.reallocate(&mut block, wanted)?;
                assert!(block.fits(wanted));
                assert_eq!(Foreign::<u32>::new(device, block.address(), 3)?.to_vec()?, [1, 2, 3]);
            }
            allocator.deallocate(block);
        }
        assert_eq!(allocator.live(), 0);
    }
    Ok(())
}

fn a_block_tells_its_owner(device: &Device) -> Result<()> {
    let (first, second) = (DeviceAllocator::new(device)?, DeviceAllocator::new(device)?);
    let owner = Buffer::<u8>::zeros_in(1, &first.clone())?.owner();
    assert_eq!(owner, Some(first.id()));
    assert_ne!(owner, Some(second.id()));
    Ok(())
}

fn too_much_memory_is_an_error(device: &Device) -> Result<()> {
    let too_much = 8 * device.properties().memory_bytes;
    assert_fails(device.zeros::<u8>(too_much), ErrorKind::OutOfMemory, &too_much.to_string());
    assert_fails(
        Buffer::<u8>::zeros_in(too_much, &ManagedAllocator::new(device)?),
        ErrorKind::OutOfMemory,
        "free",
    );
    assert_fails(device.zeros::<u64>(usize::MAX / 4), ErrorKind::InvalidInput, "overflows");
    let mut buffer = device.upload(&[1u8, 2])?;
    assert_fails(buffer.reserve(too_much), ErrorKind::OutOfMemory, "out of memory");
    assert_fails(buffer.reserve(usize::MAX), ErrorKind::InvalidInput, "overflows");
    assert_eq!(buffer.to_vec()?, [1, 2]);
    Ok(())
}

fn a_growing_buffer_stays_in_place_until_its_range_ends(device: &Device) -> Result<()> {
    const MIB: usize = 1 << 20;
    let mut buffer = Buffer::from_slice_in(&[9u8], &GrowingAllocator::new(device)?.reserving(8 * MIB))?;
    let address = buffer.address();
    for size in [3, 5, 8, 9] {
        buffer.resize(size * MIB, size as u8)?;
        assert_eq!(buffer.address() == address, size <= 8);
    }
    let bytes = buffer.to_vec()?;
    assert_eq!([0, 1, 3 * MIB, 5 * MIB, 8 * MIB].map(|index| bytes[index]), [9, 3, 5, 8, 9]);
    Ok(())
}

/// Hands out one block from front to back, and frees it with its last clone.
#[derive(Clone)]
struct Arena(Arc<ArenaState>);

struct ArenaState {
    source: Watched,
    id: AllocatorId,
    block: Option<Block>,
    used: Mutex<usize>,
}

// SAFETY: the parts do not overlap, and the whole lives as long as any clone.
unsafe impl Allocator for Arena {
    fn device(&self) -> &Device {
        self.0.source.device()
    }

    fn allocate(&self, layout: Layout) -> Result<Block> {
        let mut used = self.0.used.lock().unwrap();
        let start = used.next_multiple_of(layout.align());
        let part = self.0.block.as_ref().and_then(|block| block.part(start, layout.size(), self.0.id));
        let part = part.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, "the arena is full"))?;
        *used = start + layout.size();
        Ok(part)
    }

    unsafe fn deallocate(&self, block: Block) {
        assert_eq!(block.owner(), self.0.id);
    }
}

impl Drop for ArenaState {
    fn drop(&mut self) {
        // SAFETY: every part has come back, as each buffer holds a clone.
        unsafe { self.source.deallocate(self.block.take().unwrap()) }
    }
}

fn an_arena_can_be_written(device: &Device) -> Result<()> {
    let source = Watched::plain(device)?;
    let block = Some(source.allocate(layout(64, 256))?);
    let arena = Arena(Arc::new(ArenaState {
        source: source.clone(),
        id: AllocatorId::unique(),
        block,
        used: 0.into(),
    }));
    let x = Buffer::from_slice_in(&[1, 2, 3], &arena)?;
    let mut y = Buffer::from_slice_in(&[1], &arena)?;
    y.extend_from_slice(&[1, 1])?;
    assert_fails(y.reserve(100), ErrorKind::OutOfMemory, "the arena is full");
    stall(device.as_ref())?;
    mix::launch(device, 3, &x, &mut y)?;
    let result = device.zeros(3).and_then(|mut result| result.copy_from(device, &y).map(|()| result))?;
    drop((arena, x, y));
    assert_eq!(result.to_vec()?, [4, 5, 6]);
    device.synchronize()?;
    assert_eq!(source.live(), 0);
    Ok(())
}

/// Keeps freed blocks for the next request, with no regard for streams.
#[derive(Clone)]
struct Caching {
    source: Watched,
    spare: Arc<Mutex<Vec<Block>>>,
}

// SAFETY: a block is either spare or handed out.
unsafe impl Allocator for Caching {
    fn device(&self) -> &Device {
        self.source.device()
    }

    fn allocate(&self, layout: Layout) -> Result<Block> {
        let spare = self.spare.lock().unwrap().pop_if(|block| block.fits(layout));
        spare.map_or_else(|| self.source.allocate(layout), Ok)
    }

    unsafe fn deallocate(&self, block: Block) {
        self.spare.lock().unwrap().push(block);
    }
}

fn a_caching_allocator_never_gets_a_block_that_is_in_use(device: &Device) -> Result<()> {
    let caching = Caching { source: Watched::plain(device)?, spare: Arc::default() };
    let (slow, mut y) = (device.new_stream()?, device.zeros::<u32>(2)?);
    for round in 0..3 {
        let x = Buffer::from_slice_in(&[1, 2], &caching)?;
        stall(&slow)?;
        mix::launch(&slow, 2, &x, &mut y)?;
        drop(x);
        drop(Buffer::from_slice_in(&[99u32, 99], &caching)?);
        device.synchronize()?;
        assert_eq!(y.to_vec()?, [[1, 2], [4, 8], [13, 26]][round]);
    }
    assert!(caching.source.live() <= 2, "blocks are reused");
    // SAFETY: the spare blocks are the source's.
    caching.spare.lock().unwrap().drain(..).for_each(|block| unsafe { caching.source.deallocate(block) });
    Ok(())
}

fn a_block_goes_back_even_if_nobody_synchronises(device: &Device) -> Result<()> {
    let allocator = Watched::plain(device)?;
    for _ in 0..10 {
        drop(Buffer::<u32>::zeros_in(1 << 18, &allocator)?);
    }
    let start = Instant::now();
    while allocator.live() > 0 {
        assert!(start.elapsed() < Duration::from_secs(30), "the blocks never came back");
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

fn a_block_that_does_not_fit_is_refused(device: &Device) -> Result<()> {
    #[derive(Clone)]
    struct Mean(Watched);
    // SAFETY: it breaks the promise of size on purpose, and its blocks are never used.
    unsafe impl Allocator for Mean {
        fn device(&self) -> &Device {
            self.0.device()
        }

        fn allocate(&self, _: Layout) -> Result<Block> {
            self.0.allocate(layout(1, 1))
        }

        unsafe fn deallocate(&self, block: Block) {
            // SAFETY: the caller's promise.
            unsafe { self.0.deallocate(block) }
        }
    }
    let mean = Mean(Watched::plain(device)?);
    assert_fails(Buffer::<u32>::zeros_in(4, &mean), ErrorKind::InvalidInput, "does not hold 16 bytes");
    assert_eq!(mean.0.live(), 0);
    Ok(())
}
