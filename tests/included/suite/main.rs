//! The tests of included modules, on whichever device `TERRANE_DEVICE` names.

#[macro_use]
#[path = "../../device/harness.rs"]
#[allow(dead_code, reason = "it has kinds of test that are not used here")]
mod harness;

mod against_host;
mod bundles;
mod calls;
mod gradients;
mod guards;
mod refusals;

#[cfg(feature = "crates")]
terrane::include_module!(crates);
terrane::include_module!(plain);
terrane::include_module!(stored);

fn main() -> std::process::ExitCode {
    let topics = [
        against_host::tests(),
        bundles::tests(),
        calls::tests(),
        gradients::tests(),
        guards::tests(),
        refusals::tests(),
    ];
    harness::main(topics.into_iter().flatten().collect())
}

/// The text of the fault that the device has.
fn fault_of(device: &terrane::Device) -> String {
    device.synchronize().expect_err("a fault").to_string()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}
