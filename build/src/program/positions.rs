//! Which line an instruction belongs to, for faults and the checker's findings.

use std::path::{Path, PathBuf};

use terrane_ir::program::Position;

use crate::ssa::Location;

/// Where a module's code comes from.
pub struct Places {
    /// The workspace that is being built. rustc names the files in it by relative paths.
    pub root: PathBuf,
    pub module_files: Vec<PathBuf>,
    /// The folder of the crates that this one writes.
    pub generated: PathBuf,
    /// What those put before the module's name in a function's path.
    pub module_prefix: String,
}

impl Places {
    pub(super) fn is_generated(&self, file: &str) -> bool {
        Path::new(file).starts_with(&self.generated)
    }

    pub(super) fn shown(&self, file: &str) -> String {
        let path = Path::new(file);
        let in_std = || {
            Path::new(
                file.find("library/").filter(|_| file.starts_with("/rustc/")).map_or(file, |at| &file[at..]),
            )
        };
        path.strip_prefix(&self.root).unwrap_or_else(|_| in_std()).to_string_lossy().into_owned()
    }
}

pub struct Positions<'a> {
    places: &'a Places,
    pub files: Vec<String>,
    /// Each file that has been met, whether it is the module's, and its number unless it is generated.
    known: Vec<(std::rc::Rc<str>, bool, Option<u32>)>,
}

impl<'a> Positions<'a> {
    pub fn new(places: &'a Places) -> Self {
        Self { places, files: Vec::new(), known: Vec::new() }
    }

    /// The innermost line in the module. In a dependency's function, the outermost.
    pub fn of(&mut self, location: &Location) -> Option<Position> {
        let mut position = None;
        for frame in location.frames().filter(|frame| frame.line != 0) {
            let (is_in_module, file) = self.file(frame);
            position =
                file.map(|file| Position { file, line: frame.line, column: frame.column }).or(position);
            if is_in_module {
                break;
            }
        }
        position
    }

    fn file(&mut self, frame: &Location) -> (bool, Option<u32>) {
        if let Some(&(_, is_in_module, number)) = self.known.iter().find(|(file, ..)| *file == frame.file) {
            return (is_in_module, number);
        }
        let is_in_module = self.places.module_files.iter().any(|file| file == Path::new(&*frame.file));
        let number = (!self.places.is_generated(&frame.file)).then(|| {
            self.files.push(self.places.shown(&frame.file));
            self.files.len() as u32 - 1
        });
        self.known.push((frame.file.clone(), is_in_module, number));
        (is_in_module, number)
    }
}
