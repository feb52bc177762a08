//! Sharing memory and streams with cudarc.

use super::memory::support::{assert_fails, mix, stall};
use crate::harness::Test;
use cudarc::driver::CudaContext;
use terrane::cudarc_0_19::SharedStream;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        #[gpu]
        slices_cross_both_ways_in_order
    ]
}

fn slices_cross_both_ways_in_order(device: &Device) -> Result<()> {
    let context = CudaContext::new(device.properties().ordinal.unwrap()).unwrap();
    let (theirs, unshared) = (context.new_stream().unwrap(), context.new_stream().unwrap());
    let (shared, slow) = (SharedStream::new(device, &theirs)?, device.new_stream()?);
    let x = theirs.clone_htod(&[1u32, 2]).unwrap();
    let mut y = unshared.clone_htod(&[10u32, 20]).unwrap();
    stall(&slow)?;
    shared.borrow(&x, |x| shared.borrow_mut(&mut y, |y| mix::launch(&slow, 2, x, y)))?;
    assert_eq!(unshared.clone_dtoh(&y).unwrap(), [31, 62]);

    let mut ours = device.zeros::<u32>(2)?;
    for stream in [&theirs, &unshared] {
        stall(&slow)?;
        ours.fill(&slow, 7)?;
        assert_eq!(shared.lend(&ours, |ours| Ok(stream.clone_dtoh(ours).unwrap()))?, [7, 7]);
        stall(shared.as_ref())?;
        shared.lend_mut(&mut ours, |ours| Ok(stream.memcpy_dtod(&y, ours)))?.unwrap();
        assert_eq!(ours.to_vec()?, [31, 62]);
    }
    let graph = device.record(|stream| ours.fill(stream, 1))?;
    assert!(shared.lend(&ours, |_| Ok(graph.replay()))?.is_err(), "a graph cannot write what is lent");
    graph.replay()?;
    assert_fails(SharedStream::new(&Device::cpu()?, &theirs), ErrorKind::InvalidInput, "primary context");
    Ok(())
}
