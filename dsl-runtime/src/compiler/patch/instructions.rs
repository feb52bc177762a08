//! Reads and replaces single instructions of PTX.

/// A line that holds one instruction, with no predicate.
pub(super) struct PtxInstruction<'a> {
    pub name: &'a str,
    pub operands: Vec<&'a str>,
}

impl<'a> PtxInstruction<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let (name, operands) = line.trim().strip_suffix(';')?.split_once(char::is_whitespace)?;
        let is_alone = name.starts_with(char::is_alphabetic) && !operands.contains(';');
        is_alone.then(|| Self { name, operands: operands.split(',').map(str::trim).collect() })
    }
}

/// Appends `ptx` to `patched`, and replaces each instruction for which `replacement` gives text.
pub(super) fn rewrite(
    patched: &mut String,
    ptx: &str,
    replacement: impl Fn(&PtxInstruction) -> Option<String>,
) {
    for line in ptx.split_inclusive('\n') {
        match PtxInstruction::parse(line).and_then(|instruction| replacement(&instruction)) {
            Some(text) => *patched += &format!("\t{{ {text} }}\n"),
            None => *patched += line,
        }
    }
}
