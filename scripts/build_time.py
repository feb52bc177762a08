"""Times a clean debug build of a one-kernel program, and a rebuild after an edit.

Both use two jobs. Arguments, such as `--timings`, go to `cargo build`.
"""

import shutil
import sys

from scratch_crate import ROOT, Seconds, cargo, create

PROJECT = ROOT / "target" / "build-time"
EDITS = 3

SOURCE = """\
use terrane::prelude::*;

#[kernel]
fn scale(x: &mut [f32]) {
    let i = global_idx().x;
    if i < x.len() {
        x[i] *= FACTOR;
    }
}

fn main() -> terrane::Result<()> {
    let device = Device::open()?;
    let mut x = device.upload(&[1.0])?;
    scale::launch(&device, x.len(), &mut x)?;
    println!("{:?}", x.to_vec()?);
    Ok(())
}
"""


def build(factor: float) -> Seconds:
    (PROJECT / "src" / "main.rs").write_text(SOURCE.replace("FACTOR", str(factor)))
    # Cargo builds a dependency from git or a registry without incremental state.
    as_fetched = '--config=profile.dev.package."*".incremental=false'
    arguments = ["build", "--jobs=2", as_fetched, *sys.argv[1:]]
    return cargo(PROJECT, arguments, {"CARGO_TARGET_DIR": str(PROJECT / "target")})


def main() -> None:
    shutil.rmtree(PROJECT, ignore_errors=True)
    create(PROJECT)
    clean = build(1.0)
    edited = sorted(build(2.0 + edit) for edit in range(EDITS))[EDITS // 2]
    for name, (wall, cpu) in (("clean build", clean), ("after an edit", edited)):
        print(f"{name}: {wall:.1f} s, with {cpu:.1f} s of CPU time")


if __name__ == "__main__":
    main()
