//! An atomic addition of `f32`s that keeps subnormals.
//!
//! On global memory, `atom.add.f32` and `red.add.f32` take a subnormal operand or result for zero. That
//! cannot matter if the addend's magnitude is at least 2^-100. A subnormal is then too small to change the
//! rounded sum, and a sum that cancels is a multiple of 2^-124, so it is zero or normal. Smaller addends
//! take a compare-exchange loop.

use super::instructions::PtxInstruction;

/// 2^-100.
const LEAST_EXACT: f32 = f32::from_bits(27 << 23);

pub(in crate::compiler) fn is_native_add_exact(addend: f32) -> bool {
    addend.abs() >= LEAST_EXACT
}

/// The statements of the addition, for a scope of their own.
///
/// `semantics` and `place` are the native instruction's qualifiers, such as `relaxed` and `gpu.global`.
/// `address` has its brackets.
pub(in crate::compiler) fn exact_float_add(
    semantics: &str,
    place: &str,
    result: Option<&str>,
    address: &str,
    addend: &str,
) -> String {
    let least = LEAST_EXACT.to_bits();
    let native = match result {
        Some(_) => format!("atom.{semantics}.{place}.add.f32 %old, {address}, {addend};"),
        None => format!("red.{semantics}.{place}.add.f32 {address}, {addend};"),
    };
    // An addition that changes nothing, as that of zero mostly is, need not contend for the word.
    // One that orders memory has to write all the same.
    let skip = if semantics == "relaxed" { "setp.eq.b32 %done, %sum, %old; @%done bra ADDED;" } else { "" };
    let deliver = result.map(|result| format!("mov.b32 {result}, %old;")).unwrap_or_default();
    format!(
        ".reg .pred %done; .reg .b32 %size, %old, %sum, %found; \
         abs.f32 %size, {addend}; setp.geu.f32 %done, %size, 0f{least:08X}; \
         @%done {native} @%done bra ADDED; \
         ld.relaxed.{place}.b32 %old, {address}; \
         RETRY: add.rn.f32 %sum, %old, {addend}; {skip} \
         atom.{semantics}.{place}.cas.b32 %found, {address}, %old, %sum; \
         setp.eq.b32 %done, %found, %old; mov.b32 %old, %found; @!%done bra RETRY; \
         ADDED: {deliver}"
    )
}

/// Replaces a bare addition, as the emitter spells it, that may be to global memory.
pub(super) fn replacement(instruction: &PtxInstruction) -> Option<String> {
    let (_, qualifiers) = instruction.name.strip_suffix(".add.f32")?.split_once('.')?;
    let (semantics, place) = qualifiers.split_once('.')?;
    let scope = place.strip_suffix(".global").unwrap_or(place);
    if !["relaxed", "acquire", "release", "acq_rel"].contains(&semantics)
        || !["cta", "gpu", "sys"].contains(&scope)
    {
        return None;
    }
    match instruction.operands[..] {
        [address, addend] => Some(exact_float_add(semantics, place, None, address, addend)),
        [result, address, addend] => Some(exact_float_add(semantics, place, Some(result), address, addend)),
        _ => None,
    }
}
