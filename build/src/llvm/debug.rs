//! The line tables: where an instruction comes from, and through which inlined calls.

use std::path::Path;
use std::rc::Rc;

use super::File;
use super::cursor::{Cursor, unescape};
use super::symbols::demangle;
use crate::ssa::Location;

impl File {
    /// The location of an instruction's text.
    pub(super) fn location_of(&self, instruction: &str) -> Option<Rc<Location>> {
        let (_, number) = instruction.split_once(", !dbg !")?;
        self.location(Cursor::new(number).number().ok()?)
    }

    fn location(&self, number: u64) -> Option<Rc<Location>> {
        if let Some(known) = self.locations.borrow().get(&number) {
            return known.clone();
        }
        let location = self.read_location(number).map(Rc::new);
        self.locations.borrow_mut().insert(number, location.clone());
        location
    }

    /// A scope is read as a location too, so that all within it share its names.
    fn read_location(&self, number: u64) -> Option<Location> {
        let node = self.node(number)?;
        if node.after("!DILocation(").is_some() {
            let scope = self.location(number_in(node, "scope: !")?)?;
            return Some(Location {
                function: scope.function.clone(),
                file: scope.file.clone(),
                line: number_in(node, "line: ").unwrap_or(0) as u32,
                column: number_in(node, "column: ").unwrap_or(0) as u32,
                caller: number_in(node, "inlinedAt: !").and_then(|caller| self.location(caller)),
            });
        }
        let function = match node.after("!DISubprogram(") {
            Some(_) => demangle(&text_in(node, "linkageName: ").or_else(|| text_in(node, "name: "))?).into(),
            None => self.location(number_in(node, "scope: !")?)?.function.clone(),
        };
        let file = self.node(number_in(node, "file: !")?)?;
        let path = Path::new(&text_in(file, "directory: ")?).join(text_in(file, "filename: ")?);
        Some(Location { function, file: path.to_string_lossy().into(), line: 0, column: 0, caller: None })
    }
}

fn number_in(node: Cursor, field: &str) -> Option<u64> {
    node.after(field)?.number().ok()
}

fn text_in(node: Cursor, field: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&unescape(node.after(field)?.quoted().ok()?)).into_owned())
}
