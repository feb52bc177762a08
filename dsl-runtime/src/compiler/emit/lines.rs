//! Line information, with which NVIDIA's tools show Rust lines.
//!
//! It is `DebugDirectivesOnly`: anything more marks the PTX as `debug`, and the assembler then optimises less.

use super::Emitter;
use super::ptx::escaped;
use crate::tree::Position;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Lines {
    /// The kernel's node, if lines are wanted.
    function: Option<String>,
    scopes: FxHashMap<&'static str, String>,
    /// What ends each instruction.
    pub suffix: String,
}

impl Emitter<'_> {
    /// Has the instructions that follow name their positions. Gives what the kernel's signature must end with.
    pub(super) fn start_lines(&mut self, name: &str) -> String {
        let Some(first) = self.kernel[self.kernel.body].last().map(|&value| self.kernel[value].position)
        else {
            return String::new();
        };
        let file = self.file(first.file);
        let unit = self.node(&format!(
            "distinct !DICompileUnit(language: DW_LANG_Rust, file: {file}, producer: \"Terrane\", isOptimized: true, \
             emissionKind: DebugDirectivesOnly)"
        ));
        let function = self.node(&format!(
            "distinct !DISubprogram(name: \"{name}\", file: {file}, type: !DISubroutineType(types: !{{}}), \
             spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: {unit})"
        ));
        let version = self.node(r#"!{i32 2, !"Debug Info Version", i32 3}"#);
        self.globals
            .extend([format!("!llvm.dbg.cu = !{{{unit}}}"), format!("!llvm.module.flags = !{{{version}}}")]);
        format!(" !dbg {}", self.lines.function.insert(function))
    }

    fn file(&mut self, path: &str) -> String {
        self.node(&format!(r#"!DIFile(filename: "{}", directory: "")"#, escaped(path)))
    }

    /// Puts the instructions that follow at a position, if lines are wanted.
    pub(super) fn at(&mut self, Position { file: path, line, column }: Position) {
        let Some(function) = self.lines.function.clone() else { return };
        if !self.lines.scopes.contains_key(path) {
            let file = self.file(path);
            let scope =
                self.node(&format!("!DILexicalBlockFile(scope: {function}, file: {file}, discriminator: 0)"));
            self.lines.scopes.insert(path, scope);
        }
        let (column, scope) = (column.min(u16::MAX.into()), &self.lines.scopes[path]);
        self.lines.suffix = format!(", !dbg !DILocation(line: {line}, column: {column}, scope: {scope})");
    }
}
