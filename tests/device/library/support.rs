//! What the library's tests share.

use std::sync::{Mutex, MutexGuard, PoisonError};
use terrane::prelude::*;

/// The function `x * scale + shift`. Composing them is associative, and not commutative.
#[derive(Clone, Copy, Debug, PartialEq, DeviceType)]
pub struct Affine {
    pub scale: u32,
    pub shift: u32,
}

#[device]
pub fn then(first: Affine, second: Affine) -> Affine {
    Affine {
        scale: first.scale.wrapping_mul(second.scale),
        shift: first.shift.wrapping_mul(second.scale).wrapping_add(second.shift),
    }
}

impl Affine {
    pub const IDENTITY: Self = Self { scale: 1, shift: 0 };

    /// Odd scales lose nothing, so each function shows in the result.
    pub fn random(len: usize) -> Vec<Self> {
        let mut random = fastrand::Rng::with_seed(len as u64);
        (0..len).map(|_| Self { scale: random.u32(..) | 1, shift: random.u32(..) }).collect()
    }

    pub fn all<'a>(functions: impl IntoIterator<Item = &'a Self>) -> Self {
        functions.into_iter().copied().fold(Self::IDENTITY, then)
    }
}

/// Requires an error whose message has each of the parts.
#[track_caller]
pub fn assert_refused<T>(outcome: terrane::Result<T>, parts: &[&str]) {
    let message = outcome.err().expect("the call is refused").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

/// Lengths around the sizes of wide accesses, warps and blocks.
pub const LENGTHS: [usize; 9] = [0, 1, 3, 4, 31, 257, 1024, 4099, 20_001];

/// A buffer with `values` from index 1 on, so that `.slice(1..)` is an unaligned view of them.
pub fn unaligned<T: DeviceCopy>(device: &Device, values: &[T]) -> terrane::Result<Buffer<T>> {
    let mut buffer = device.zeros(1)?;
    buffer.extend_from_slice(values)?;
    Ok(buffer)
}

/// Requires that the device has had a fault whose message has `part`, and that it is the only one.
#[track_caller]
pub fn assert_faulted(device: &Device, part: &str) {
    assert_refused(device.synchronize(), &[part]);
    device.synchronize().expect("there is one fault");
}

/// A length that no 32-bit index reaches.
pub const HUGE: usize = (1 << 32) + 4099;

/// Held by each test that takes gigabytes, since the suite's threads share one card.
pub fn one_huge_test_at_a_time() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}
