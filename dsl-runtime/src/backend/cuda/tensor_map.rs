//! Has the driver describe a matrix to the GPU's copy engine.

use super::driver::{Driver, call};
use crate::error::Result;

const NO_INTERLEAVE: u32 = 0;
const SWIZZLE_128_BYTES: u32 = 3;
const FETCH_128_BYTES: u32 = 2;
const FILL_WITH_ZEROS: u32 = 0;

/// A matrix, and the tiles in which it is copied. Sizes are in elements, with the columns first.
pub(crate) struct Tiling {
    pub address: u64,
    pub element_bytes: usize,
    pub size: [u64; 2],
    pub stride_bytes: u64,
    pub tile: [u32; 2],
}

impl Tiling {
    /// The `CUtensorMap`. The matrix's context must be current.
    pub fn encode(&self) -> Result<[u64; 16]> {
        #[repr(align(64))]
        struct Aligned([u64; 16]);

        // The unsigned types of `CUtensorMapDataType`.
        let kind = match self.element_bytes {
            1 => 0,
            2 => 1,
            4 => 2,
            _ => 4,
        };
        let (driver, mut map, steps) = (Driver::get()?, Aligned([0; 16]), [1; 2]);
        // SAFETY: the arrays have the lengths that a rank of two needs. The address is only recorded.
        unsafe {
            call!(
                driver,
                cuTensorMapEncodeTiled(
                    (&raw mut map).cast(),
                    kind,
                    2,
                    self.address,
                    self.size.as_ptr(),
                    &self.stride_bytes,
                    self.tile.as_ptr(),
                    steps.as_ptr(),
                    NO_INTERLEAVE,
                    SWIZZLE_128_BYTES,
                    FETCH_128_BYTES,
                    FILL_WITH_ZEROS
                )
            )
        }?;
        Ok(map.0)
    }
}
