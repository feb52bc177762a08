//! Runs: up to four neighbouring elements that move in one instruction.
//!
//! A run's width is known when the kernel is compiled. Runs are counted, not elements, so that the compiler
//! sees that each is aligned.

use terrane::prelude::*;

/// The elements past a run's width are never used, and cost nothing.
pub type Run<T> = [T; WIDEST];

pub const WIDEST: usize = 4;

/// The widest run of `T`s that is at most 16 bytes.
#[device]
pub fn widest<T: DeviceCopy>() -> usize {
    WIDEST.min(16 / std::mem::size_of::<T>())
}

/// Rounds down to whole runs. Where that changes nothing, it still shows the compiler that an access is aligned.
#[device]
pub fn aligned(elements: usize, width: usize) -> usize {
    elements / width * width
}

#[device]
pub fn read<T: DeviceCopy>(slice: &[T], index: usize, width: usize) -> Run<T> {
    match width {
        1 => [slice[index]; WIDEST],
        2 => {
            let [first, second] = wide::load(slice, 2 * index);
            [first, second, first, second]
        }
        _ => wide::load(slice, WIDEST * index),
    }
}

#[device]
pub fn write<T: DeviceCopy>(slice: &mut [T], index: usize, width: usize, run: Run<T>) {
    match width {
        1 => slice[index] = run[0],
        2 => wide::store(slice, 2 * index, [run[0], run[1]]),
        _ => wide::store(slice, WIDEST * index, run),
    }
}

#[device]
pub fn start_copy<T: DeviceCopy>(slice: &mut [T], index: usize, width: usize, run: &[T]) {
    match width {
        1 => wide::start_copy::<T, 1>(slice, index, run, 0),
        2 => wide::start_copy::<T, 2>(slice, 2 * index, run, 0),
        _ => wide::start_copy::<T, WIDEST>(slice, WIDEST * index, run, 0),
    }
}
