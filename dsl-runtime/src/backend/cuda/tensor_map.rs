//! Has the driver describe a matrix to the GPU's copy engine.

use super::driver::{Driver, call};
use crate::backend::Properties;
use crate::error::Result;

const NO_INTERLEAVE: u32 = 0;
const SWIZZLE_128_BYTES: u32 = 3;
const FETCH_128_BYTES: u32 = 2;
const FILL_WITH_ZEROS: u32 = 0;

/// In a descriptor's second word: the tensor spans at least [`LARGE_TENSOR_BYTES`].
const LARGE_TENSOR: u64 = 1 << 21;
const LARGE_TENSOR_BYTES: u64 = 128 << 10;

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
    pub fn encode(&self, device: &Properties) -> Result<[u64; 16]> {
        #[repr(align(64))]
        struct Aligned([u64; 16]);

        // The unsigned types of `CUtensorMapDataType`.
        let kind = match self.element_bytes {
            1 => 0,
            2 => 1,
            4 => 2,
            _ => 4,
        };
        let driver = Driver::get()?;
        let mut map = Aligned([0; 16]);
        let steps = [1; 2];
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
        if self.is_wrongly_marked_large(device) {
            map.0[1] &= !LARGE_TENSOR;
        }
        Ok(map.0)
    }

    /// Drivers up to CUDA 13.1 can mark a small tensor as large, and Blackwell then reads past its end.
    fn is_wrongly_marked_large(&self, device: &Properties) -> bool {
        let [cols, rows] = self.size;
        let span = (rows - 1) * self.stride_bytes + cols * self.element_bytes as u64;
        span < LARGE_TENSOR_BYTES
            && device.capability >= Some((10, 0))
            && device.driver_version <= Some((13, 1))
    }
}
