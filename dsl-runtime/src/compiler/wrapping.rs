//! Replaces the PTX instructions that NVIDIA's assembler gets wrong at the least integer.
//!
//! It takes `abs` never to be negative, and it negates 16 bits as 32 without wrapping the result. So
//! `i16::MIN.wrapping_neg()` would be positive. LLVM forms these instructions from many idioms, so they
//! can only be avoided after it has run.

pub(super) fn mend(ptx: &str) -> String {
    ptx.split_inclusive('\n')
        .map(|line| replacement(line).map_or(line.into(), std::borrow::Cow::from))
        .collect()
}

fn replacement(line: &str) -> Option<String> {
    let (name, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
    let (operation, bits) = name.split_once(".s")?;
    if !matches!((operation, bits), ("neg" | "sub", "16") | ("abs", "16" | "32" | "64"))
        || operands.contains(';')
    {
        return None;
    }
    let subtract = |to: &str, from: &str, amount: &str| match bits {
        "16" => format!("mad.lo.s16 \t{to}, {amount}, -1, {from};"),
        _ => format!("sub.s{bits} \t{to}, {from}, {amount};"),
    };
    let text = match (operation, &operands.split(',').map(str::trim).collect::<Vec<_>>()[..]) {
        ("neg", [to, value]) => subtract(to, "0", value),
        // The assembler makes a negation of this if it finds that `from` is zero.
        ("sub", [to, from, amount]) => subtract(to, from, amount),
        ("abs", [to, value]) => {
            let (top, last) = (bits.parse::<u32>().ok()? - 1, subtract(to, to, "%sign"));
            format!(
                "{{ .reg .b{bits} %sign; shr.s{bits} %sign, {value}, {top}; xor.b{bits} {to}, {value}, %sign; {last} }}"
            )
        }
        _ => return None,
    };
    Some(format!("\t{text}\n"))
}

#[test]
fn only_the_faulty_instructions_change() {
    let kept = "\tneg.s32 \t%r1, %r2;\n\tabs.f32 \t%r1, %r2;\n\tabs.s16x2 \t%r1, %r2;\n// abs.s32 a, b;\nabs.s32 a, b; ret;";
    assert_eq!(mend(kept), kept);
    assert_eq!(mend("\tneg.s16 \t%rs1, %rs2;\n"), "\tmad.lo.s16 \t%rs1, %rs2, -1, 0;\n");
    assert_eq!(
        mend("\tabs.s64 \t%rd1, %rd2;\n"),
        "\t{ .reg .b64 %sign; shr.s64 %sign, %rd2, 63; xor.b64 %rd1, %rd2, %sign; sub.s64 \t%rd1, %rd1, %sign; }\n"
    );
}
