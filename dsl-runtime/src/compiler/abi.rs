//! What compiled kernels and the runtime agree on: parameters, and the records of faults and prints.
//!
//! A launch passes one block of bytes: a [`Header`], then each argument at the next offset that suits
//! its alignment. A value takes its Rust layout, and a zero-sized one takes nothing. A slice is two
//! `u64`s, address then length. A struct of slices is its fields in order.

use super::turns::{Hook, Turn};

/// Stored in bundles. It rises with any change to what this file says of a GPU, or to a payload's layout.
pub(crate) const LAYOUT_VERSION: u32 = 1;
const _: () = assert!(
    matches!(
        (LAYOUT_VERSION, size_of::<Header>(), size_of::<Reports>(), size_of::<Record>(), FAULT_SLOT_BYTES),
        (1, 16, 80, 40, 1024)
    ),
    "a new layout needs a new version"
);

/// The hidden start of every kernel's parameters.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Header {
    /// The address of the stream's [`Reports`].
    pub reports: u64,
    /// Not zero. Tells this launch from the stream's others, and is copied into its records.
    pub launch: u64,
}

/// Where one stream's kernels claim room for records. It lies in device memory, as a claim is atomic.
#[repr(C)]
pub(crate) struct Reports {
    /// A failing thread swaps its launch in, and writes a record if that changed the word.
    /// Loops that wait for other threads end when it equals their launch. A contained fault leaves the
    /// launch's complement instead.
    pub faulted_launch: u64,
    /// How many launches have faulted. Those past `fault_capacity` leave no record.
    pub fault_count: u64,
    pub fault_capacity: u64,
    /// The address of `fault_capacity` slots of [`FAULT_SLOT_BYTES`], each starting with a [`Record`].
    pub faults: u64,
    /// Bytes claimed so far, also by records that did not fit.
    pub print_used: u64,
    pub print_capacity: u64,
    /// The address of `print_capacity` bytes of records, each padded to a multiple of 8.
    pub prints: u64,
    /// How many records did not fit.
    pub prints_lost: u64,
    /// How many bytes those records claimed, so `print_used - print_bytes_lost` bytes hold records.
    pub print_bytes_lost: u64,
    /// The state of a GPU's grid barrier. Zero between launches.
    pub grid_barrier: u64,
}

/// Dynamic shared memory starts on a multiple of this, if the kernel needs it to.
pub(crate) const MOST_DYNAMIC_SHARED_ALIGN: u64 = 1024;

pub(crate) const FAULT_SLOT_BYTES: usize = 1024;

/// The head of a fault or a print. Its payload follows at once.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Record {
    pub launch: u64,
    /// An index into the kernel's sites.
    pub site: u32,
    /// A fault's payload is absent if it would not fit the slot.
    pub payload_bytes: u32,
    pub block: [u32; 3],
    pub thread: [u32; 3],
}

/// What a launch knows that the kernel's source does not. The default fits any launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    /// The block's dimensions.
    pub block: Option<[u32; 3]>,
    /// Every slice's address is a multiple of 16.
    pub aligned: bool,
    /// Every slice's length, and the grid's size in threads along each axis, is below 2^31.
    pub small: bool,
    /// The launch passes the code's guard, which stands in for the checks that it can prove.
    pub optimistic: bool,
    /// The kernel runs under the checker, and tells it of each access.
    pub checked: bool,
}

/// Tells a kernel on the CPU which block to run.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct BlockContext {
    pub block_idx: [u32; 3],
    pub block_dim: [u32; 3],
    pub grid_dim: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// How many blocks to run along x, if the code takes rows of them.
    pub blocks: u32,
    /// Memory that no other running block uses.
    pub scratch: *mut u8,
    pub dynamic_shared: *mut u8,
    pub vprintf: unsafe extern "C" fn(*const std::ffi::c_char, *const u8) -> i32,
    /// The warp to run, if the kernel's threads take turns.
    pub turn: *mut Turn,
    /// What a checked kernel calls, and its first argument.
    pub hook: Option<Hook>,
    pub checker: *mut (),
}

/// Runs every thread of one block on the CPU, with parameters that need no alignment, or else one [`Turn`].
pub(crate) type BlockEntry = unsafe extern "C" fn(params: *const u8, context: *const BlockContext);
