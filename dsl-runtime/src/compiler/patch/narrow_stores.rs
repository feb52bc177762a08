//! Stores of the low part of a register that holds a float.
//!
//! LLVM writes `(a * b).to_bits() as u32` into memory as `st.b32 [..], %rd1`, with the 64-bit register of the product.
//! NVIDIA's assembler takes that register for a float, and stores its value converted to an integer, and not its bits.

use super::instructions::{PtxInstruction, rewrite};
use rustc_hash::FxHashSet;

/// What an instruction's name has if it reads or writes a float. Those of pairs start alike.
const FLOAT_TYPES: [&str; 5] = [".f16", ".bf16", ".tf32", ".f32", ".f64"];

pub(super) fn patch(ptx: &str) -> String {
    let with_floats = ptx.lines().filter(|line| FLOAT_TYPES.iter().any(|name| line.contains(name)));
    let words =
        with_floats.flat_map(|line| line.split(|letter: char| !letter.is_alphanumeric() && letter != '%'));
    let floats: FxHashSet<&str> = words.filter(|word| word.starts_with('%')).collect();
    let mut patched = String::with_capacity(ptx.len());
    rewrite(&mut patched, ptx, |instruction| replacement(instruction, &floats));
    patched
}

/// LLVM names a register by its size.
fn register_bits(register: &str) -> Option<u32> {
    match register.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
        "%rs" => Some(16),
        "%r" | "%f" => Some(32),
        "%rd" | "%fd" => Some(64),
        _ => None,
    }
}

/// The store, of integer copies of the registers that are too wide and may hold floats.
fn replacement(instruction: &PtxInstruction, floats: &FxHashSet<&str>) -> Option<String> {
    // `stmatrix` names the type of an element, and stores whole registers.
    let (_, ty) = instruction.name.rsplit_once('.').filter(|_| instruction.name.starts_with("st."))?;
    let stored_bits: u32 = ty.strip_prefix(['b', 'u', 's'])?.parse().ok()?;
    let (address, values) = instruction.operands.split_first()?;
    let mut copies = String::new();
    let mut operands = Vec::new();
    for (index, operand) in values.iter().enumerate() {
        let register = operand.trim_matches(['{', '}', ' ']);
        let Some(bits) =
            register_bits(register).filter(|&bits| bits > stored_bits && floats.contains(register))
        else {
            operands.push((*operand).to_owned());
            continue;
        };
        let mask = (1u64 << stored_bits) - 1;
        copies += &format!(".reg .b{bits} %low{index}; and.b{bits} %low{index}, {register}, {mask}; ");
        operands.push(operand.replace(register, &format!("%low{index}")));
    }
    (!copies.is_empty()).then(|| format!("{copies}{} {address}, {};", instruction.name, operands.join(", ")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_matrix_store_keeps_both_halves() {
        let pair = "\tcvt.rn.f16x2.f32 %r1, %r2, %r3;\n";
        let matrix = "\tstmatrix.sync.aligned.m8n8.x1.shared.b16 [%r4], {%r1};\n";
        assert!(!super::patch(&format!("{pair}{matrix}")).contains("%low"));
        assert!(super::patch(&format!("{pair}\tst.b16 [%rd1], %r1;\n")).contains("%low"));
    }
}
