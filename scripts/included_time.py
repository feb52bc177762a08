"""Times a debug build after an edit to an included module that uses glam and sha2. It uses two jobs."""

from scratch_crate import ROOT, Seconds, cargo, create

PROJECT = ROOT / "target" / "included-time"
EDITS = 3

MANIFEST = f"""\
glam = "0.34"
sha2 = "0.11"
[build-dependencies]
terrane-build.path = '{ROOT / "build"}'
"""

MODULE = """\
use sha2::Digest;

pub fn fingerprint(point: [f32; 3]) -> [u8; 32] {
    let turned = glam::Quat::from_rotation_arc(glam::Vec3::Z, glam::Vec3::from(point).normalize()) * glam::Vec3::X;
    let inverse = glam::Mat4::from_translation(turned * FACTOR).inverse();
    sha2::Sha256::digest(inverse.to_cols_array().map(f32::to_le_bytes).as_flattened()).into()
}
"""

PROGRAM = """\
terrane::include_module!(plain);

#[terrane::kernel]
fn run(points: &[[f32; 3]], out: &mut [[u8; 32]]) {
    out[0] = plain::fingerprint(points[0]);
}

fn main() {
    run::compile(terrane::Target::sm(90)).unwrap();
}
"""


def build(factor: float) -> Seconds:
    (PROJECT / "src" / "plain.rs").write_text(MODULE.replace("FACTOR", str(factor)))
    return cargo(
        PROJECT, ["build", "--jobs=2"], {"CARGO_TARGET_DIR": str(PROJECT / "target")}
    )


def main() -> None:
    create(PROJECT)
    with (PROJECT / "Cargo.toml").open("a") as manifest:
        manifest.write(MANIFEST)
    (PROJECT / "build.rs").write_text(
        (ROOT / "tests/api/included/build.rs").read_text()
    )
    (PROJECT / "src" / "main.rs").write_text(PROGRAM)
    build(1.0)
    wall, cpu = sorted(build(2.0 + edit) for edit in range(EDITS))[EDITS // 2]
    print(f"after an edit: {wall:.1f} s, with {cpu:.1f} s of CPU time")


if __name__ == "__main__":
    main()
