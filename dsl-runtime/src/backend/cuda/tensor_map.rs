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

/// A tensor, and the tiles in which it is copied. Sizes are in elements, with the columns first.
pub(crate) struct Tiling<const RANK: usize> {
    pub address: u64,
    pub rounds_to_tf32: bool,
    pub size: [u64; RANK],
    /// The first is the size of an element.
    pub stride_bytes: [u64; RANK],
    pub tile: [u32; RANK],
}

impl<const RANK: usize> Tiling<RANK> {
    /// The `CUtensorMap`. The matrix's context must be current.
    pub fn encode(&self, device: &Properties) -> Result<[u64; 16]> {
        #[repr(align(64))]
        struct Aligned([u64; 16]);

        // TF32 and the unsigned types of `CUtensorMapDataType`.
        let kind = match self.stride_bytes[0] {
            _ if self.rounds_to_tf32 => 11,
            1 => 0,
            2 => 1,
            4 => 2,
            _ => 4,
        };
        let driver = Driver::get()?;
        let mut map = Aligned([0; 16]);
        let steps = [1; RANK];
        // SAFETY: the arrays have the lengths that the rank needs. The address is only recorded.
        unsafe {
            call!(
                driver,
                cuTensorMapEncodeTiled(
                    (&raw mut map).cast(),
                    kind,
                    RANK as u32,
                    self.address,
                    self.size.as_ptr(),
                    self.stride_bytes[1..].as_ptr(),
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
        let to_last: u64 =
            self.size.iter().zip(self.stride_bytes).map(|(len, stride)| (len - 1) * stride).sum();
        let span = to_last + self.stride_bytes[0];
        span < LARGE_TENSOR_BYTES
            && device.capability >= Some((10, 0))
            && device.driver_version <= Some((13, 1))
    }
}
