//! Line information, with which NVIDIA's tools show Rust lines.
//!
//! It is `DebugDirectivesOnly`: anything more marks the PTX as `debug`, and the assembler then optimises less.

use super::Emitter;
use super::ptx::escaped;
use crate::tree::Position;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Lines {
    /// The function's node, if lines are wanted.
    function: Option<String>,
    scopes: FxHashMap<&'static str, String>,
    /// What ends each instruction.
    pub suffix: String,
}

impl Emitter<'_> {
    /// If lines are wanted, has the instructions that follow name their positions. Gives what the function's
    /// signature must end with.
    pub(super) fn start_lines(&mut self, name: &str) -> String {
        if !self.unit.wants_lines {
            return String::new();
        }
        let Some(&last) = self.function[self.function.body].last() else { return String::new() };
        let file = self.file_node(self.function[last].position.file);
        let unit = match &self.unit.compile_unit {
            Some(unit) => unit.clone(),
            None => self.compile_unit(&file),
        };
        let function = self.metadata_node(&format!(
            "distinct !DISubprogram(name: \"{name}\", file: {file}, type: !DISubroutineType(types: !{{}}), \
             spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: {unit})"
        ));
        let attachment = format!(" !dbg {function}");
        self.lines.function = Some(function);
        attachment
    }

    fn compile_unit(&mut self, file: &str) -> String {
        let unit = self.metadata_node(&format!(
            "distinct !DICompileUnit(language: DW_LANG_Rust, file: {file}, producer: \"Terrane\", isOptimized: true, \
             emissionKind: DebugDirectivesOnly)"
        ));
        let version = self.metadata_node(r#"!{i32 2, !"Debug Info Version", i32 3}"#);
        self.unit.globals.insert(format!("!llvm.dbg.cu = !{{{unit}}}"));
        self.unit.globals.insert(format!("!llvm.module.flags = !{{{version}}}"));
        self.unit.compile_unit = Some(unit.clone());
        unit
    }

    fn file_node(&mut self, path: &str) -> String {
        self.metadata_node(&format!(r#"!DIFile(filename: "{}", directory: "")"#, escaped(path)))
    }

    /// Puts the instructions that follow at a position, if lines are wanted.
    pub(super) fn set_position(&mut self, Position { file: path, line, column }: Position) {
        let Some(function) = self.lines.function.clone() else { return };
        if !self.lines.scopes.contains_key(path) {
            let file = self.file_node(path);
            let scope = self.metadata_node(&format!(
                "!DILexicalBlockFile(scope: {function}, file: {file}, discriminator: 0)"
            ));
            self.lines.scopes.insert(path, scope);
        }
        let column = column.min(u16::MAX.into());
        let scope = &self.lines.scopes[path];
        self.lines.suffix = format!(", !dbg !DILocation(line: {line}, column: {column}, scope: {scope})");
    }
}
