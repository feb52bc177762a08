//! A quick run of the random float programs.

use std::process::Command;

#[test]
fn derivatives_agree_with_each_other_and_with_finite_differences() {
    let output =
        Command::new(env!("CARGO_BIN_EXE_random-gradients")).args(["run", "0..30"]).output().unwrap();
    let summary = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{summary}{}", String::from_utf8_lossy(&output.stderr));
    assert!(summary.contains("30 programs agree and 0 differ"), "{summary}");
    assert!(!summary.contains(" of 0 "), "some directions must be compared, but: {summary}");
}
