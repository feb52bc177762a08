//! Rewrites the PTX that NVIDIA's assembler or GPUs would get wrong.
//!
//! LLVM forms the instructions in question from many idioms, so they can only be avoided after it has run.
//! Each rewrite stays on its instruction's line and ends with a brace, so patching again leaves it alone.

mod float_add;
pub(crate) mod functions;
mod instructions;
mod integers;
mod narrow_stores;
mod votes;

pub(super) use float_add::{exact_float_add, is_native_add_exact};

/// Patches what LLVM wrote.
pub(super) fn compiled(ptx: &str) -> String {
    let mut patched = String::with_capacity(ptx.len());
    instructions::rewrite(&mut patched, &narrow_stores::patch(&integers::patch(ptx)), votes::replacement);
    patched
}

/// Patches the PTX of a bundle, which any earlier release may have made.
pub(super) fn stored(ptx: &str) -> String {
    let mut patched = String::new();
    instructions::rewrite(&mut patched, &compiled(ptx), float_add::replacement);
    patched
}

/// Raises the `.version` to what inline PTX needs, where LLVM was too old to know that version.
pub(super) fn require_version(ptx: String, version: u32) -> String {
    let wanted = format!(".version {}.{}", version / 10, version % 10);
    match ptx.lines().find(|line| line.starts_with(".version ")) {
        Some(written) if written < wanted.as_str() => ptx.replacen(written, &wanted, 1),
        _ => ptx,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_text_is_kept() {
        let kept = "\tneg.s64 \t%rd1, %rd2;\n\tabs.f32 \t%r1, %r2;\n\tabs.s16x2 \t%r1, %r2;\n\
                    // abs.s32 a, b;\nabs.s32 a, b; ret;\n\tred.relaxed.gpu.shared.add.f32 [%rd1], %r1;";
        assert_eq!(stored(kept), kept);
    }

    #[test]
    fn patching_again_changes_nothing() {
        let lines = [
            "neg.s32 %r1, %r2;",
            "abs.s16 %rs1, %rs2;",
            "max.s32 %r3, %r3, %r1;",
            "vote.sync.all.pred %p1, %p2, -1;",
            "mul.rn.f64 %rd1, %rd2, %rd2;\nst.global.b32 [%rd3], %rd1;",
            "add.f16 %rs1, %rs2, %rs2;\nst.v2.b8 [%rd3+2], {%rs3, %rs1};",
            "red.relaxed.gpu.global.add.f32 [%rd1], %r1;",
            "atom.acquire.sys.add.f32 %f1, [%rd1], %f2;",
        ];
        for line in lines {
            assert_ne!(stored(line), line);
            assert_eq!(stored(&stored(line)), stored(line));
        }
    }

    #[test]
    fn a_version_only_rises() {
        assert_eq!(
            require_version("//\n.version 8.1\n.target sm_90".into(), 86),
            "//\n.version 8.6\n.target sm_90"
        );
        assert_eq!(require_version(".version 8.7\n".into(), 86), ".version 8.7\n");
        assert_eq!(require_version(".version 8.0\n".into(), 0), ".version 8.0\n");
    }
}
