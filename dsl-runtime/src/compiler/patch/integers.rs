//! The integer instructions that NVIDIA's assembler gets wrong.
//!
//! - It takes `abs` never to be negative, and it negates 16 bits as 32 without wrapping the result. So
//!   `i16::MIN.wrapping_neg()` would be positive.
//! - From CUDA 12.6 to 13.2, for sm_90 and sm_100, it fuses two `min.s32` or two `max.s32` into one
//!   instruction, and drops the negation of an operand as it does.

use super::functions::split_functions;
use super::instructions::{PtxInstruction, rewrite};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn patch(ptx: &str) -> String {
    let (preamble, functions) = split_functions(ptx);
    let is_defined = |text: &str| !text.starts_with(".extern");
    let has_callees = functions.iter().any(|function| !function.is_entry && is_defined(function.text));
    let mut patched = String::with_capacity(ptx.len());
    patch_function(&mut patched, preamble, has_callees);
    // Each function numbers its registers anew.
    for function in &functions {
        patch_function(&mut patched, function.text, has_callees);
    }
    patched
}

/// Where the module `has_callees`, the assembler may inline them. A value that leaves the function, as an argument, a
/// result or in a thread's own memory, can then reach any instruction.
fn patch_function(patched: &mut String, ptx: &str, has_callees: bool) {
    let instructions: Vec<_> = ptx.lines().filter_map(PtxInstruction::parse).collect();
    let sources = sources(&instructions);
    let reaching = |name: &str| {
        let is_end = |instruction: &&PtxInstruction| {
            instruction.name == name || has_callees && leaves_function(instruction)
        };
        reaching(instructions.iter().filter(is_end), &sources)
    };
    let reach_min = reaching("min.s32");
    let reach_max = reaching("max.s32");
    rewrite(patched, ptx, |instruction| match (instruction.name, &instruction.operands[..]) {
        ("neg.s16", [to, value]) => Some(subtract(16, to, "0", value)),
        // The assembler makes a negation of this if it finds that `from` is zero.
        ("sub.s16", [to, from, amount]) => Some(subtract(16, to, from, amount)),
        // It does not see a negation in this form.
        ("neg.s32", [to, value]) => Some(format!("add.s32 {to}, {value}, -1; not.b32 {to}, {to};")),
        ("abs.s16", [to, value]) => Some(absolute(16, to, value)),
        ("abs.s32", [to, value]) => Some(absolute(32, to, value)),
        ("abs.s64", [to, value]) => Some(absolute(64, to, value)),
        ("min.s32", [to, a, b]) if reach_min.contains(to) => Some(unfused("min", to, a, b)),
        ("max.s32", [to, a, b]) if reach_max.contains(to) => Some(unfused("max", to, a, b)),
        _ => None,
    });
}

fn subtract(bits: u32, to: &str, from: &str, amount: &str) -> String {
    match bits {
        16 => format!("mad.lo.s16 {to}, {amount}, -1, {from};"),
        _ => format!("sub.s{bits} {to}, {from}, {amount};"),
    }
}

fn absolute(bits: u32, to: &str, value: &str) -> String {
    let top = bits - 1;
    let last = subtract(bits, to, to, "%sign");
    format!(
        ".reg .b{bits} %sign; shr.s{bits} %sign, {value}, {top}; xor.b{bits} {to}, {value}, %sign; {last}"
    )
}

/// A `min` or `max` that the assembler cannot fuse with the next.
///
/// Rewriting `neg` is not enough, as the assembler makes negations of its own: it unrolls a loop over `i - x`
/// and finds `0 - x`. Splitting the result into halves and joining them costs at most a move.
fn unfused(operation: &str, to: &str, a: &str, b: &str) -> String {
    format!(
        ".reg .b16 %low, %high; {operation}.s32 {to}, {a}, {b}; \
         mov.b32 {{%low, %high}}, {to}; mov.b32 {to}, {{%low, %high}};"
    )
}

/// For each register, the operands that it is computed from. A value from memory has none.
type Sources<'a> = FxHashMap<&'a str, Vec<&'a str>>;

fn sources<'a>(instructions: &[PtxInstruction<'a>]) -> Sources<'a> {
    let mut sources = Sources::default();
    for instruction in instructions {
        if let [to, from @ ..] = &instruction.operands[..] {
            sources.entry(to).or_default().extend(from.iter().filter(|operand| !operand.starts_with('[')));
        }
    }
    sources
}

fn leaves_function(instruction: &PtxInstruction) -> bool {
    let name = instruction.name;
    name.starts_with("st.") && !name.contains(".global") && !name.contains(".shared")
}

/// The registers from which an operand of one of these instructions is computed.
///
/// It follows all arithmetic, as the assembler may find that a step such as `x + i` changes nothing.
fn reaching<'a: 'b, 'b>(
    ends: impl Iterator<Item = &'b PtxInstruction<'a>>,
    sources: &Sources<'a>,
) -> FxHashSet<&'a str> {
    let operands = ends.flat_map(|instruction| instruction.operands.iter().skip(1));
    // A vector's operands are in braces.
    let mut pending: Vec<&str> = operands.map(|operand| operand.trim_matches(['{', '}'])).collect();
    let mut reached = FxHashSet::default();
    while let Some(register) = pending.pop() {
        if reached.insert(register) {
            pending.extend(sources.get(register).into_iter().flatten());
        }
    }
    reached
}

#[cfg(test)]
mod tests {
    use super::patch;

    #[test]
    fn negations_and_magnitudes_are_replaced() {
        assert_eq!(patch("\tneg.s16 \t%rs1, %rs2;\n"), "\t{ mad.lo.s16 %rs1, %rs2, -1, 0; }\n");
        assert_eq!(patch("\tneg.s32 \t%r1, %r2;\n"), "\t{ add.s32 %r1, %r2, -1; not.b32 %r1, %r1; }\n");
        assert_eq!(
            patch("\tabs.s64 \t%rd1, %rd2;\n"),
            "\t{ .reg .b64 %sign; shr.s64 %sign, %rd2, 63; xor.b64 %rd1, %rd2, %sign; sub.s64 %rd1, %rd1, %sign; }\n"
        );
    }

    #[test]
    fn only_an_extremum_that_reaches_another_is_unfused() {
        let unfused = |ptx: &str| patch(ptx).lines().map(|line| line.contains("%low")).collect::<Vec<_>>();
        let chain = "max.s32 %r3, %r1, %r2;\nadd.s32 %r4, %r3, %r9;\nmax.s32 %r6, %r5, %r4;";
        assert_eq!(unfused(chain), [true, false, false]);
        let carried = "min.s32 %r3, %r1, %r2;\nmov.b32 %r1, %r3;";
        assert_eq!(unfused(carried), [true, false]);
        let clamp =
            "max.s32 %r3, %r1, 0;\nmin.s32 %r4, %r3, %r2;\nld.shared.b32 %r5, [%r4];\nmax.s32 %r6, %r5, 0;";
        assert_eq!(unfused(clamp), [false; 4]);
    }

    #[test]
    fn an_extremum_reaches_another_function_only_by_leaving_its_own() {
        let unfused = |callee: &str| {
            let ptx = format!(
                ".func (.param .b32 r) f()\n{{\nmax.s32 %r3, %r1, %r2;\n{callee}\n}}\n\
                 .visible .entry k()\n{{\nmax.s32 %r4, %r3, %r2;\nst.global.b32 [%rd1], %r4;\n}}\n"
            );
            patch(&ptx).matches(".reg .b16 %low").count()
        };
        assert_eq!(unfused("st.global.b32 [%rd1], %r3;"), 0);
        assert_eq!(unfused("st.param.b32 [r], %r3;"), 1);
        assert_eq!(unfused("st.param.v2.b32 [r], {%r1, %r3};"), 1);
        assert_eq!(unfused("st.local.b32 [%rd1], %r3;"), 1);
    }
}
