//! The driver's description of a launch whose blocks run at once, all or in clusters.

use super::driver::{LaunchAttribute, LaunchConfig};
use crate::backend::Shape;
use cudarc::driver::sys::CUstream;

/// `CU_LAUNCH_ATTRIBUTE_COOPERATIVE`.
const COOPERATIVE: u32 = 2;
/// `CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION`.
const CLUSTER_DIMENSION: u32 = 4;

/// Calls `work` with the driver's description of a launch.
pub(super) fn configured<R>(shape: Shape, stream: CUstream, work: impl FnOnce(&LaunchConfig) -> R) -> R {
    let Shape { blocks, threads, dynamic_shared_bytes, is_cooperative, cluster } = shape;
    let all = [
        LaunchAttribute { id: COOPERATIVE, value: [1, 0, 0, 0, 0, 0, 0, 0] },
        LaunchAttribute { id: CLUSTER_DIMENSION, value: [u64::from(cluster) | 1 << 32, 1, 0, 0, 0, 0, 0, 0] },
    ];
    let wanted = &all[usize::from(!is_cooperative)..1 + usize::from(cluster > 1)];
    let attributes = wanted.as_ptr();
    let count = wanted.len() as u32;
    work(&LaunchConfig { blocks, threads, dynamic_shared_bytes, stream, attributes, count })
}
