"""Prints what 20 kernels of 40 lines add to `cargo check`, in seconds of CPU time."""

from scratch_crate import ROOT, cargo, create

PROJECT = ROOT / "target" / "check-time"
KERNELS = 20
RUNS = 3

STEP = """\
    let left = if i > {n} {{ x[i - 1] }} else {{ 0.0 }};
    let weight = (left * {n}.5 + scale).abs().sqrt();
    for k in 0..n.min({n} + 2) {{
        sum += x[(i * n + k) % x.len()] * weight;
    }}
    if sum > 100.0 && i % 2 == 0 {{
        sum = sum.mul_add(0.5, -left) / (n as f32 + 1.0);
    }}
    y[i] += sum.max(weight);
"""


def source(attribute: str) -> str:
    kernels = (
        f"{attribute}\n"
        f"pub fn kernel{k}(scale: f32, n: usize, x: &[f32], y: &mut [f32]) {{\n"
        "    let i = global_idx().x;\n    let mut sum = 0.0f32;\n"
        + "".join(STEP.format(n=k + step) for step in range(4))
        + "}\n"
        for k in range(KERNELS)
    )
    return "use terrane::prelude::*;\n" + "".join(kernels)


def check(text: str) -> float:
    (PROJECT / "src" / "lib.rs").write_text(text)
    settings = {"CARGO_TARGET_DIR": str(ROOT / "target"), "CARGO_INCREMENTAL": "0"}
    return cargo(PROJECT, ["check"], settings).cpu


def main() -> None:
    create(PROJECT)
    plain, marked = (
        min(check(source(attribute)) for _ in range(RUNS))
        for attribute in ("", "#[kernel]")
    )
    print(
        f"plain {plain:.2f} s, as kernels {marked:.2f} s: {marked - plain:.2f} s more"
    )


if __name__ == "__main__":
    main()
