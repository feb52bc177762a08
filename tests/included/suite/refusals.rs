//! What a device cannot do is refused when the kernel is compiled, and still runs on the host.

use terrane::prelude::*;
use terrane::{ErrorKind, Result};

use crate::assert_has;
use crate::harness::Test;
use crate::plain::refused;

pub fn tests() -> Vec<Test> {
    tests![each_names_its_cause_and_its_chain, the_host_can_call_them]
}

fn each_names_its_cause_and_its_chain(device: &Device) -> Result<()> {
    #[kernel]
    fn run(#[comptime] which: u8, x: &mut [u32]) {
        x[0] = match which {
            0 => refused::allocates(x[0]),
            1 => refused::prints(x[0]),
            2 => refused::reads_the_clock(x[0]),
            3 => refused::counts(x[0]),
            4 => refused::has_a_thread_local(x[0]),
            5 => refused::has_assembly(x[0]),
            6 => refused::scales(x[0]),
            _ => refused::gives_a_result(x[0]).unwrap_or(0),
        };
    }
    let causes: [&[&str]; 8] = [
        &[
            "refusals.rs:18:",
            "allocates memory",
            "\n  plain::refused::allocates, at ",
            "refused.rs:11\n  plain::refused::squares",
        ],
        &["needs the operating system", "refused.rs:15", "_print"],
        &["needs the operating system", "Instant"],
        &["CACHE`, a static that can change", "refused.rs:25"],
        &["uses a thread-local", "refused.rs:31"],
        &["assembly", "`nop`", "refused.rs:36"],
        &["SCALE`, a static that can change"],
        &["cannot take or give a `core::result::Result<u32, u8>`"],
    ];
    for (which, parts) in (0..).zip(causes) {
        let error = run::launch(device, 1, which, &mut device.zeros(1)?).expect_err("a refusal");
        assert_eq!(error.kind(), ErrorKind::Compile);
        assert_has(&error.to_string(), parts);
    }
    Ok(())
}

fn the_host_can_call_them(_: &Device) -> Result<()> {
    assert_eq!(refused::SCALE.swap(5, std::sync::atomic::Ordering::Relaxed), 1);
    assert_eq!(refused::scales(3), 15);
    assert_eq!(refused::gives_a_vector(3), [0, 1, 4]);
    assert_eq!(refused::is_generic(refused::allocates(3) as u8), 5);
    Ok(())
}
