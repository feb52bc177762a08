//! What the 32 threads of a warp do together.
//!
//! A warp is 32 threads of a block in a row, counting along x first. Each function here waits for the
//! warp's lanes that have not returned, so all of those must call it. To work with fewer, name them with
//! [`lanes`] or [`group`]. On the host these functions panic.
//!
//! ```
//! use terrane::prelude::*;
//!
//! #[kernel]
//! fn total(x: &[u32], sum: &mut [u32]) {
//!     let part = warp::sum(x[global_idx().x]);
//!     if warp::lane() == 0 {
//!         atomic::add(&mut sum[0], part);
//!     }
//! }
//! ```

use terrane_macros::{DeviceType, in_launch, library};

use super::intrinsics::{convert, wrapping_add};
use super::simt as raw;
use super::thread::{block_dim, thread_idx};
use super::{Scalar, intrinsics};
use crate::tree::DeviceCopy;

/// The lanes in a warp.
pub const SIZE: usize = 32;

/// How often a distance doubles on its way across a warp.
const STEPS: usize = 5;

#[library]
fn place_in_block() -> usize {
    let (thread, size) = (thread_idx(), block_dim());
    thread.x + size.x * (thread.y + size.y * thread.z)
}

/// This thread's place in its warp.
#[library]
pub fn lane() -> usize {
    place_in_block() % SIZE
}

/// This warp's place in its block.
#[library]
pub fn index() -> usize {
    place_in_block() / SIZE
}

/// Some lanes of a warp, which work together without the others. See [`lanes`] and [`group`].
///
/// Each of them that has not returned must make the same calls with the same lanes, and no other may.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Lanes {
    mask: u32,
    /// The size of the aligned group that they are, if they are known to be one.
    width: usize,
    /// Keeps it from being `DeviceCopy`, so that it cannot reach a lane that is not among them.
    _own: Option<()>,
}

/// The lanes whose bits are set, such as those of a [`ballot`]. It faults if the calling lane is not one.
#[in_launch("a warp")]
pub fn lanes(mask: u32) -> Lanes {
    require!(mask >> lane() & 1 != 0, "lane {} is not among the lanes that it names", lane());
    Lanes { mask, width: 0, _own: None }
}

/// This lane's part of a warp that is cut into groups of `width` lanes, a power of two.
#[in_launch("a warp")]
pub fn group(width: usize) -> Lanes {
    let is_valid = intrinsics::count_ones(width) == 1 && width <= SIZE;
    require!(is_valid, "a warp cannot be cut into groups of {} lanes", width);
    Lanes { mask: u32::MAX >> (SIZE - width) << (lane() & (SIZE - width)), width, _own: None }
}

#[library]
fn whole() -> Lanes {
    Lanes { mask: u32::MAX, width: SIZE, _own: None }
}

/// The highest lane of a mask, or 32 or more if it has none.
#[in_launch("a warp")]
fn last(mask: u32) -> usize {
    (31 ^ intrinsics::leading_zeros(mask)) as usize
}

#[in_launch("a warp")]
impl Lanes {
    /// One bit for each of these lanes.
    pub fn mask(self) -> u32 {
        self.mask
    }

    /// The value of lane `from` of the warp, modulo 32.
    ///
    /// As for each shuffle, the result is unspecified if that lane has returned or is not one of these.
    pub fn shuffle<T: DeviceCopy>(self, value: T, from: usize) -> T {
        raw::shuffle(self.mask, value, from as u32)
    }

    /// The value of the lane `distance` below. A lane with none that far below keeps its own.
    pub fn shuffle_up<T: DeviceCopy>(self, value: T, distance: usize) -> T {
        let distance = if distance < SIZE { distance as u32 } else { 0 };
        if self.width == 0 || self.width == SIZE {
            return raw::shuffle_up(self.mask, value, distance);
        }
        raw::shuffle_up(self.mask, value, if lane() % self.width >= distance as usize { distance } else { 0 })
    }

    /// The value of the lane `distance` above. A lane with none that far above keeps its own.
    pub fn shuffle_down<T: DeviceCopy>(self, value: T, distance: usize) -> T {
        let distance = if distance < SIZE { distance as u32 } else { 0 };
        if self.width == 0 || self.width == SIZE {
            return raw::shuffle_down(self.mask, value, distance);
        }
        let is_within = lane() % self.width + (distance as usize) < self.width;
        raw::shuffle_down(self.mask, value, if is_within { distance } else { 0 })
    }

    /// The value of the lane whose number is this one's xor `bits`, modulo 32.
    pub fn shuffle_xor<T: DeviceCopy>(self, value: T, bits: usize) -> T {
        raw::shuffle_xor(self.mask, value, bits as u32 % 32)
    }

    /// One bit for each lane that passed true.
    pub fn ballot(self, vote: bool) -> u32 {
        raw::ballot(self.mask, vote)
    }

    /// Whether any lane passed true.
    pub fn any(self, vote: bool) -> bool {
        raw::any(self.mask, vote)
    }

    /// Whether every lane passed true.
    pub fn all(self, vote: bool) -> bool {
        raw::all(self.mask, vote)
    }

    /// One bit for each lane whose value has the same bits as this one's.
    pub fn match_any<T: DeviceCopy>(self, value: T) -> u32 {
        raw::match_any(self.mask, value)
    }

    /// Waits for the other lanes. What they wrote before is then visible.
    pub fn sync(self) {
        raw::sync_lanes(self.mask)
    }

    /// Combines the lanes' values in their order with an associative function, and gives each the result.
    ///
    /// As for each reduction and scan, lanes that have returned are left out.
    pub fn reduce<T: DeviceCopy>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let live = self.ballot(true);
        if self.width == 0 || live != self.mask {
            return self.shuffle(self.scan_among(live, value, combine), last(live));
        }
        let mut total = value;
        #[unroll]
        for step in 0..STEPS {
            if 1 << step < self.width {
                let other = self.shuffle_xor(total, 1 << step);
                total = if lane() >> step & 1 == 0 { combine(total, other) } else { combine(other, total) };
            }
        }
        total
    }

    /// Combines the values of the lanes up to this one, its own included, with an associative function.
    pub fn inclusive_scan<T: DeviceCopy>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        let live = self.ballot(true);
        if self.width == 0 || live != self.mask {
            return self.scan_among(live, value, combine);
        }
        let mut total = value;
        #[unroll]
        for step in 0..STEPS {
            if 1 << step < self.width {
                let below = self.shuffle_up(total, 1 << step);
                if lane() % self.width >= 1 << step {
                    total = combine(below, total);
                }
            }
        }
        total
    }

    /// Combines the values of the lanes below this one. The first lane gets `identity`.
    pub fn exclusive_scan<T: DeviceCopy>(self, value: T, identity: T, combine: impl Fn(T, T) -> T) -> T {
        let before = last(self.ballot(true) & !(u32::MAX << lane()));
        let total =
            self.shuffle(self.inclusive_scan(value, combine), if before < SIZE { before } else { lane() });
        if before < SIZE { total } else { identity }
    }

    /// A scan of any lanes, by pointer jumping: each knows the last lane that its total lacks.
    fn scan_among<T: DeviceCopy>(self, live: u32, value: T, combine: impl Fn(T, T) -> T) -> T {
        let (mut total, mut lacking) = (value, last(live & !(u32::MAX << lane())) as u32);
        #[unroll(1)]
        for _ in 0..STEPS {
            let from = if lacking < 32 { lacking as usize } else { lane() };
            let (below, further) = (self.shuffle(total, from), self.shuffle(lacking, from));
            if lacking < 32 {
                (total, lacking) = (combine(below, total), further);
            }
        }
        total
    }

    /// The sum of the lanes' values. Integers wrap.
    pub fn sum<T: Scalar>(self, value: T) -> T {
        if self.has_instruction::<T>() {
            self.in_hardware("add", value)
        } else {
            self.reduce(value, |a, b| plus(a, b))
        }
    }

    /// The least of the lanes' values. NaN is passed over.
    pub fn min<T: Scalar>(self, value: T) -> T {
        if self.has_instruction::<T>() {
            self.in_hardware("min", value)
        } else {
            self.reduce(value, |a, b| raw::least(a, b))
        }
    }

    /// The greatest of the lanes' values. NaN is passed over.
    pub fn max<T: Scalar>(self, value: T) -> T {
        if self.has_instruction::<T>() {
            self.in_hardware("max", value)
        } else {
            self.reduce(value, |a, b| raw::greatest(a, b))
        }
    }

    /// The sum of the lanes up to this one, its own included. Integers wrap.
    pub fn inclusive_sum<T: Scalar>(self, value: T) -> T {
        self.inclusive_scan(value, |a, b| plus(a, b))
    }

    /// The sum of the lanes below this one. Integers wrap.
    pub fn exclusive_sum<T: Scalar>(self, value: T) -> T {
        self.exclusive_scan(value, T::ZERO, |a, b| plus(a, b))
    }

    /// Groups would take the instruction in turns.
    fn has_instruction<T: Scalar>(self) -> bool {
        host!(size_of::<T>() <= 4 && !raw::is_float::<T>())
            && raw::target_sm() >= 80
            && self.width % SIZE == 0
    }

    fn in_hardware<T: Scalar>(self, op: &str, value: T) -> T {
        let sign = host!(if T::MIN < T::ZERO { "s" } else { "u" });
        let result: u32;
        ptx!(
            "redux.sync.{op}.{sign}32 {result}, {value}, {mask};",
            op = const(op), sign = const(sign), result = out(result), value = in(convert::<T, u32>(value)),
            mask = in(self.mask), options(nomem, sm_80),
        );
        convert(result)
    }
}

#[in_launch("a warp")]
fn plus<T: Scalar>(a: T, b: T) -> T {
    if host!(raw::is_float::<T>()) { a + b } else { wrapping_add(a, b) }
}

macro_rules! for_whole_warp {
    ($(fn $name:ident $(<T: $bound:ident>)? ($($param:ident: $ty:ty),*) $(-> $result:ty)?;)*) => {$(
        #[doc = concat!("[`Lanes::", stringify!($name), "`], for the whole warp.")]
        #[library]
        pub fn $name $(<T: $bound>)? ($($param: $ty),*) $(-> $result)? {
            whole().$name($($param),*)
        }
    )*};
}

for_whole_warp! {
    fn shuffle<T: DeviceCopy>(value: T, from: usize) -> T;
    fn shuffle_up<T: DeviceCopy>(value: T, distance: usize) -> T;
    fn shuffle_down<T: DeviceCopy>(value: T, distance: usize) -> T;
    fn shuffle_xor<T: DeviceCopy>(value: T, bits: usize) -> T;
    fn ballot(vote: bool) -> u32;
    fn any(vote: bool) -> bool;
    fn all(vote: bool) -> bool;
    fn match_any<T: DeviceCopy>(value: T) -> u32;
    fn sync();
    fn reduce<T: DeviceCopy>(value: T, combine: impl Fn(T, T) -> T) -> T;
    fn inclusive_scan<T: DeviceCopy>(value: T, combine: impl Fn(T, T) -> T) -> T;
    fn exclusive_scan<T: DeviceCopy>(value: T, identity: T, combine: impl Fn(T, T) -> T) -> T;
    fn sum<T: Scalar>(value: T) -> T;
    fn min<T: Scalar>(value: T) -> T;
    fn max<T: Scalar>(value: T) -> T;
    fn inclusive_sum<T: Scalar>(value: T) -> T;
    fn exclusive_sum<T: Scalar>(value: T) -> T;
}
