//! Buffers and their views.

use super::support::{Watched, assert_fails, mix};
use crate::harness::Test;
use std::fmt::Debug;
use terrane::memory::Foreign;
use terrane::prelude::*;
use terrane::{DeviceCopy, ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        a_buffer_grows_and_shrinks_like_a_vec,
        a_failure_to_grow_loses_nothing,
        growth_settles_for_less_than_double,
        fill_works_for_every_size_and_offset,
        views_and_splits_cover_their_ranges,
        a_range_out_of_bounds_is_an_error_at_each_use,
        lengths_must_match,
        empty_buffers_and_empty_elements_work,
        copies_go_in_all_four_directions,
        the_host_sees_managed_and_pinned_memory_only,
        the_host_never_sees_an_invalid_value,
        a_foreign_pointer_is_checked,
    ]
}

fn a_buffer_grows_and_shrinks_like_a_vec(device: &Device) -> Result<()> {
    for allocator in Watched::all(device)? {
        let mut buffer = Buffer::<u32>::with_capacity_in(4, &allocator)?;
        assert!(buffer.is_empty() && buffer.capacity() >= 4);
        let address = buffer.address();
        buffer.extend_from_slice(&[1, 2, 3])?;
        buffer.reserve(1)?;
        assert_eq!(buffer.address(), address, "a size that fits changes nothing");
        buffer.resize(6, 7)?;
        assert!(buffer.capacity() >= 8);
        buffer.resize(1 << 20, 8)?;
        buffer.truncate(7);
        buffer.truncate(100);
        let copy = buffer.try_clone()?;
        buffer.shrink_to_fit()?;
        assert!(buffer.capacity() < 1 << 20);
        assert_eq!(buffer.to_vec()?, [1, 2, 3, 7, 7, 7, 8]);
        buffer.resize(0, 0)?;
        buffer.shrink_to_fit()?;
        assert_eq!((buffer.capacity(), copy.to_vec()?), (0, vec![1, 2, 3, 7, 7, 7, 8]));
        drop((buffer, copy));
        device.synchronize()?;
        assert_eq!(allocator.live(), 0);
    }
    Ok(())
}

fn a_failure_to_grow_loses_nothing(device: &Device) -> Result<()> {
    for allocator in Watched::all(device)? {
        let mut buffer = Buffer::from_slice_in(&[1u32, 2], &allocator)?;
        allocator.fail(usize::MAX);
        assert_fails(buffer.resize(1 << 20, 0), ErrorKind::OutOfMemory, "injected");
        assert_fails(buffer.try_clone(), ErrorKind::OutOfMemory, "injected");
        assert_eq!((buffer.to_vec()?, allocator.live()), (vec![1, 2], 1));
    }
    Ok(())
}

fn growth_settles_for_less_than_double(device: &Device) -> Result<()> {
    let allocator = Watched::plain(device)?;
    let mut buffer = Buffer::<u32>::zeros_in(100, &allocator)?;
    // Each request is tried twice.
    allocator.fail(2);
    buffer.reserve(1)?;
    assert_eq!(buffer.capacity(), 101);
    Ok(())
}

fn fill_works_for_every_size_and_offset(device: &Device) -> Result<()> {
    fn check<T: DeviceCopy + PartialEq + Debug>(device: &Device, old: T, new: T) -> Result<()> {
        for range in [0..0, 0..1, 1..2, 1..38, 3..39, 0..40] {
            let mut expected = [old; 40];
            let mut buffer = device.upload(&expected)?;
            buffer.slice_mut(range.clone()).fill(device, new)?;
            expected[range].fill(new);
            assert_eq!(buffer.to_vec()?, expected);
        }
        Ok(())
    }
    check(device, 1u8, 200)?;
    check(device, 1u16, 0x1234)?;
    check(device, 1f32, -2.5)?;
    check(device, 1f64, 0.1)?;
    check(device, 1u64, 0x0102_0304_0102_0304)?;
    check(device, 1u128, u128::MAX - 5)?;
    check(device, [0u8; 3], [1, 2, 3])?;
    check(device, [0u8; 3], [1, 2, 1])?;
    check(device, [0u8; 4], [1, 2, 3, 4])?;
    check(device, [0u16; 3], [1, 2, 3])?;
    check(device, [0u32; 9], [1, 2, 3, 4, 5, 6, 7, 8, 9])
}

fn views_and_splits_cover_their_ranges(device: &Device) -> Result<()> {
    let mut buffer = device.upload(&[0u32, 1, 2, 3, 4, 5])?;
    assert_eq!(buffer.slice(1..=4).slice(1..).slice(..2).to_vec()?, [2, 3]);
    let (low, high) = buffer.split_at(6);
    assert_eq!((low.len(), high.to_vec()?), (6, vec![]));
    let (low, mut high) = buffer.split_at_mut(2);
    high.slice_mut(1..3).copy_from(device, &low)?;
    assert_eq!(buffer.to_vec()?, [0, 1, 2, 0, 1, 5]);
    Ok(())
}

fn a_range_out_of_bounds_is_an_error_at_each_use(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&[1u32, 2, 3])?, device.zeros::<u32>(3)?);
    let refused = |outcome| assert_fails(outcome, ErrorKind::InvalidInput, "1..4 is out of bounds for 3");
    refused(x.slice(1..4).to_vec().map(drop));
    refused(x.slice(1..4).slice(..).host().map(drop));
    refused(y.slice_mut(1..4).fill(device, 1));
    refused(y.slice_mut(1..4).copy_from_slice(&[]));
    refused(y.copy_from(device, &x.slice(1..4)));
    refused(mix::launch(device, 0, &x.slice(1..4), &mut y));
    let (low, high) = x.split_at(4);
    assert!(low.to_vec().is_err() && high.to_vec().is_err() && x.slice(..=usize::MAX).to_vec().is_err());
    Ok(())
}

fn lengths_must_match(device: &Device) -> Result<()> {
    let (x, mut y) = (device.upload(&[1u32, 2, 3])?, device.zeros::<u32>(2)?);
    for outcome in [y.copy_from(device, &x), y.copy_from_slice(&[1, 2, 3]), x.copy_to_slice(&mut [0; 2])] {
        assert_fails(outcome, ErrorKind::InvalidInput, "3 elements to a slice of 2");
    }
    Ok(())
}

fn empty_buffers_and_empty_elements_work(device: &Device) -> Result<()> {
    for allocator in Watched::all(device)? {
        let (x, mut y) = (Buffer::from_slice_in(&[], &allocator)?, Buffer::zeros_in(0, &allocator)?);
        mix::launch(device, 1, &x, &mut y)?;
        y.copy_from(device, &x)?;
        assert!(y.to_vec()?.is_empty() && y.host()?.is_empty() && y.try_clone()?.is_empty());
        let mut nothings = Buffer::<[u32; 0]>::zeros_in(5, &allocator)?;
        nothings.resize(7, [])?;
        assert_eq!((nothings.to_vec()?.len(), allocator.live()), (7, 0));
    }
    Ok(())
}

fn copies_go_in_all_four_directions(device: &Device) -> Result<()> {
    let pinned = PinnedAllocator::new(device)?;
    let (start, mut back) = (Buffer::from_slice_in(&[1u32, 2, 3], &pinned)?, Buffer::zeros_in(3, &pinned)?);
    let (mut first, mut second, mut end) =
        (device.zeros(3)?, device.zeros(3)?, Buffer::zeros_in(3, &pinned)?);
    first.copy_from(&device.new_stream()?, &start)?;
    second.copy_from(&device.new_stream()?, &first)?;
    back.copy_from(&device.new_stream()?, &second)?;
    end.copy_from(&device.new_stream()?, &back)?;
    assert_eq!(end.host()?[..], [1, 2, 3]);
    Ok(())
}

fn the_host_sees_managed_and_pinned_memory_only(device: &Device) -> Result<()> {
    let mut x = Buffer::from_slice_in(&[1, 2], &PinnedAllocator::new(device)?)?;
    let mut y = Buffer::from_slice_in(&[1, 1], &ManagedAllocator::new(device)?)?;
    y.prefetch(device)?;
    mix::launch(device, 2, &x, &mut y)?;
    x.host_mut()?[0] = 10;
    mix::launch(device, 2, &x, &mut y)?;
    y.prefetch_to_host(device)?;
    assert_eq!(y.host()?[..], [22, 17]);
    assert_fails(device.zeros::<u32>(1)?.host(), ErrorKind::InvalidInput, "cannot see device memory");
    Ok(())
}

fn the_host_never_sees_an_invalid_value(device: &Device) -> Result<()> {
    let flags = Buffer::from_slice_in(&[true, false, true], &PinnedAllocator::new(device)?)?;
    // SAFETY: the buffer is idle, and outlives the view.
    unsafe { Foreign::new(device, flags.address() + 1, 1) }?.fill(device, 2u8)?;
    let mut copy = [false; 3];
    for outcome in [flags.to_vec().map(drop), flags.host().map(drop), flags.copy_to_slice(&mut copy)] {
        assert_fails(outcome, ErrorKind::InvalidValue, "element 1 of the buffer is not a valid `bool`");
    }
    assert_eq!((copy, flags.slice(2..).to_vec()?), ([false; 3], vec![true]));
    assert_fails(device.pin_mut(&mut copy, |_| Ok(())), ErrorKind::InvalidInput, "`bool`");

    #[derive(Clone, Copy, Debug, DeviceType)]
    #[repr(u8)]
    enum NotZero {
        One = 1,
    }
    assert_fails(device.zeros::<NotZero>(1), ErrorKind::InvalidInput, "zero bytes are not a valid");
    assert_eq!(device.upload(&[NotZero::One])?.to_vec()?.len(), 1);
    Ok(())
}

fn a_foreign_pointer_is_checked(device: &Device) -> Result<()> {
    for address in [0, 0x1002, u64::MAX - 3] {
        // SAFETY: each address is refused.
        assert_fails(unsafe { Foreign::<u32>::new(device, address, 2) }, ErrorKind::InvalidInput, "address");
    }
    Ok(())
}
