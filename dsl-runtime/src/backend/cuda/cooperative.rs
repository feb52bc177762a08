//! What a loaded kernel takes of its GPU, and launches whose blocks run at once, all or in clusters.

use super::driver::{LaunchAttribute, LaunchConfig, call};
use super::function::Function;
use crate::backend::{Resources, Shape};
use crate::error::Result;
use cudarc::driver::sys::CUfunction_attribute::{
    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, CU_FUNC_ATTRIBUTE_NUM_REGS,
};
use cudarc::driver::sys::CUstream;
use std::ffi::c_void;
use std::ptr::null_mut;

/// `CU_LAUNCH_ATTRIBUTE_COOPERATIVE`.
const COOPERATIVE: u32 = 2;
/// `CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION`.
const CLUSTER_DIMENSION: u32 = 4;

/// Calls `work` with the driver's description of a launch.
fn configured<R>(shape: Shape, stream: CUstream, work: impl FnOnce(&LaunchConfig) -> R) -> R {
    let Shape { blocks, threads, dynamic_shared_bytes, is_cooperative, cluster } = shape;
    let all = [
        LaunchAttribute { id: COOPERATIVE, value: [1, 0, 0, 0, 0, 0, 0, 0] },
        LaunchAttribute { id: CLUSTER_DIMENSION, value: [u64::from(cluster) | 1 << 32, 1, 0, 0, 0, 0, 0, 0] },
    ];
    let wanted = &all[usize::from(!is_cooperative)..1 + usize::from(cluster > 1)];
    let (attributes, count) = (wanted.as_ptr(), wanted.len() as u32);
    work(&LaunchConfig { blocks, threads, dynamic_shared_bytes, stream, attributes, count })
}

impl Function {
    pub(in crate::backend) fn resources(&self, shape: Shape, shared_bytes: usize) -> Result<Resources> {
        let (context, entry) = (&self.cuda.context, self.entry as _);
        let (threads, dynamic) = (shape.threads.iter().product::<u32>(), shape.dynamic_shared_bytes as usize);
        let _bound = context.bind()?;
        // SAFETY: the function is loaded in this context.
        let [registers, local_bytes, blocks] = unsafe {
            [
                call!(context, cuFuncGetAttribute(out, CU_FUNC_ATTRIBUTE_NUM_REGS, entry))?,
                call!(context, cuFuncGetAttribute(out, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, entry))?,
                call!(
                    context,
                    cuOccupancyMaxActiveBlocksPerMultiprocessor(out, entry, threads as i32, dynamic)
                )?,
            ]
        }
        .map(|count: i32| count as usize);
        let (properties, filled) = (&context.properties, blocks * threads.next_multiple_of(32) as usize);
        let resident_blocks = match usize::from(shape.cluster) {
            1 => blocks * properties.multiprocessors,
            size => configured(Shape { is_cooperative: false, ..shape }, null_mut(), |config| {
                // SAFETY: as above.
                unsafe { call!(context, cuOccupancyMaxActiveClusters(out, entry, config)) }
            })
            .map(|clusters: i32| clusters as usize * size)?,
        };
        Ok(Resources {
            registers,
            local_bytes,
            spill_bytes: local_bytes.saturating_sub(self.declared_local_bytes.next_multiple_of(16)),
            shared_bytes,
            blocks_per_multiprocessor: blocks,
            occupancy: filled as f64 / properties.threads_per_multiprocessor as f64,
            resident_blocks,
        })
    }

    /// # Safety
    /// The context is current, and `extra` holds parameters that suit the kernel.
    #[cold]
    pub(super) unsafe fn launch_together(
        &self,
        stream: CUstream,
        shape: Shape,
        extra: *mut *mut c_void,
    ) -> Result<()> {
        configured(shape, stream, |config| {
            // SAFETY: the caller's promise.
            unsafe { call!(self, cuLaunchKernelEx(config, self.entry as _, null_mut(), extra)) }
        })
    }
}
