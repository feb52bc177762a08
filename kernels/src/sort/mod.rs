//! A stable radix sort, by Adinets and Merrill's Onesweep: one reading counts every digit, and then each
//! pass moves the keys once, from the lowest digit to the highest.

mod count;
mod key;
mod pass;
mod rank;
mod slots;

pub use key::SortKey;

use crate::check::same_length;
use crate::tiles::Shape;
use key::RADIX;
use pass::{LedgerArgs, SinkArgs, SourceArgs, sort_digit};
use terrane::Result;
use terrane::extend::profile_caller;
use terrane::prelude::*;

/// Sorts integers or floats into ascending order.
///
/// It takes scratch memory for a copy of the keys, and a little more. If there is none, it fails with the
/// keys as they were.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let mut x = device.upload(&[2.5f32, -1.0, f32::INFINITY, 0.0])?;
/// terrane_kernels::sort(&device, &mut x)?;
/// assert_eq!(x.to_vec()?, [-1.0, 0.0, 2.5, f32::INFINITY]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn sort<K: SortKey>(on: &impl AsRef<Stream>, keys: &mut DeviceSlice<K>) -> Result<()> {
    let mut nothing = on.as_ref().zeros::<()>(keys.len())?;
    sort_by_key(on, keys, &mut nothing)
}

/// Sorts `keys` as [`sort()`] does, and moves each of `values` with its key. Equal keys keep their order.
///
/// ```
/// use terrane::prelude::*;
///
/// let device = Device::open()?;
/// let (mut keys, mut values) = (device.upload(&[2, -1, 2, 0])?, device.upload(&['a', 'b', 'c', 'd'])?);
/// terrane_kernels::sort_by_key(&device, &mut keys, &mut values)?;
/// assert_eq!(values.to_vec()?, ['b', 'd', 'a', 'c']);
/// # Ok::<(), terrane::Error>(())
/// ```
#[profile_caller]
pub fn sort_by_key<K: SortKey, V: DeviceCopy>(
    on: &impl AsRef<Stream>,
    keys: &mut DeviceSlice<K>,
    values: &mut DeviceSlice<V>,
) -> Result<()> {
    same_length("sort_by_key", ("keys", keys.len()), ("values", values.len()))?;
    let stream = on.as_ref();
    let shape = pass::shape::<K, V>(&stream.device());
    // A count shares its word with two bits of status, and includes the last tile's padding.
    match keys.len().next_multiple_of(shape.places()) < 1 << 30 {
        true => run::<K, V, u32>(stream, shape, keys, values),
        false => run::<K, V, u64>(stream, shape, keys, values),
    }
}

/// An unsigned integer that can count the keys.
trait Count: atomic::AtomicInteger {}

impl Count for u32 {}
impl Count for u64 {}

fn run<K: SortKey, V: DeviceCopy, C: Count>(
    stream: &Stream,
    shape: Shape,
    keys: &mut DeviceSlice<K>,
    values: &mut DeviceSlice<V>,
) -> Result<()> {
    let (len, passes) = (keys.len(), size_of::<K>());
    let tiles = len.div_ceil(shape.places());
    // SAFETY: the host reads neither.
    let (mut spare_keys, mut spare_values) =
        unsafe { (Buffer::uninit(stream, len)?, Buffer::uninit(stream, len)?) };
    let mut words = stream.zeros::<C>((passes + 1 + tiles) * RADIX)?;
    let (mut starts, mut rest) = words.split_at_mut(passes * RADIX);
    let (mut tickets, mut slots) = rest.split_at_mut(RADIX);
    count::find_starts(stream, keys, &mut starts)?;

    let (mut from, mut to) = ((keys, values), (&mut *spare_keys, &mut *spare_values));
    let grid = Grid::new(tiles, shape.threads()).shared_bytes(pass::shared_bytes::<K, V>(shape));
    for pass in 0..passes {
        let source = SourceArgs { keys: from.0, values: from.1 };
        let sink = SinkArgs { keys: to.0, values: to.1 };
        let ledger = LedgerArgs {
            starts: &starts.slice(pass * RADIX..(pass + 1) * RADIX),
            tickets: &mut tickets,
            slots: &mut slots,
        };
        // SAFETY: the words were zeroed, the starts are counted, and the slices are equally long.
        unsafe { sort_digit::launch(stream, grid, shape, pass as u32, u32::MAX, source, sink, ledger) }?;
        (from, to) = (to, from);
    }
    if passes % 2 == 1 {
        to.0.copy_from(stream, from.0)?;
        to.1.copy_from(stream, from.1)?;
    }
    Ok(())
}
