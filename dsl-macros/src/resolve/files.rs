//! The crate's source files, each read when it is first needed, and the modules that they make.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::scan;
use super::scopes::{Declaration, File, Scope};
use crate::environment::command_line;

#[derive(Clone)]
pub struct ScopeRef {
    pub file: Arc<File>,
    pub index: usize,
}

static FILES: Mutex<BTreeMap<PathBuf, Arc<File>>> = Mutex::new(BTreeMap::new());

/// A file that cannot be read is empty.
pub fn load(path: &Path) -> Arc<File> {
    let mut files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(file) = files.get(path) {
        return file.clone();
    }
    let real_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let file = Arc::new(scan::file(real_path, &text));
    // An editor's process outlives changes to the file.
    if !command_line::is_editor() {
        files.insert(path.to_owned(), file.clone());
    }
    file
}

/// Changes what [`load`] gives for a path, if it keeps that file.
pub fn replace(path: &Path, file: File) {
    if let Some(kept) = FILES.lock().unwrap_or_else(PoisonError::into_inner).get_mut(path) {
        *kept = Arc::new(file);
    }
}

pub fn crate_root() -> Option<ScopeRef> {
    Some(ScopeRef::whole(load(Path::new(command_line::crate_root()?))))
}

/// Each file of the crate, and the scope that declares it as a module.
pub fn of_crate() -> Vec<(Arc<File>, Option<ScopeRef>)> {
    let mut found = Vec::from_iter(crate_root().map(|root| (root.file, None)));
    let mut next = 0;
    while let Some((file, _)) = found.get(next).cloned() {
        next += 1;
        for (index, scope) in file.scopes.iter().enumerate() {
            for (name, declaration) in &scope.declarations {
                let Declaration::ModuleFile(path) = declaration else { continue };
                let parent = ScopeRef { file: file.clone(), index };
                if let Some(child) = parent.module_file(name, path.as_deref())
                    && found.iter().all(|(known, _)| known.path != child.file.path)
                {
                    found.push((child.file, Some(parent)));
                }
            }
        }
    }
    found
}

impl ScopeRef {
    fn whole(file: Arc<File>) -> Self {
        Self { file, index: 0 }
    }

    pub fn scope(&self) -> &Scope {
        &self.file.scopes[self.index]
    }

    pub fn with_index(&self, index: usize) -> Self {
        Self { file: self.file.clone(), index }
    }

    /// The scope around this one whose names are visible here. A module has none.
    pub fn outer_block(&self) -> Option<Self> {
        let Scope { parent, module_name, .. } = self.scope();
        parent.filter(|_| module_name.is_none()).map(|parent| self.with_index(parent))
    }

    /// What `self` means here.
    pub fn module(&self) -> Self {
        let blocks = std::iter::successors(Some(self.clone()), Self::outer_block);
        blocks.last().expect("the first is this one")
    }

    /// Whether this scope lies in a module, and so sees its private names.
    pub fn is_within(&self, module: &Self) -> bool {
        const MOST_LEVELS: usize = 64;
        let mut modules = std::iter::successors(Some(self.module()), Self::parent_module).take(MOST_LEVELS);
        modules.any(|outer| outer.index == module.index && outer.file.path == module.file.path)
    }

    /// Whether several items have a name here, as under opposite `cfg`s. One of them may then be public.
    pub fn declares_twice(&self, name: &str) -> bool {
        let declared = self.scope().declarations.iter().map(|(known, _)| known);
        let imported = self.scope().imports.iter().map(|(known, _)| known);
        declared.chain(imported).filter(|known| *known == name).count() > 1
    }

    /// What `super` means here.
    pub fn parent_module(&self) -> Option<Self> {
        let declaring = match self.module().scope().parent {
            Some(parent) => self.with_index(parent),
            None => of_crate().into_iter().find(|(file, _)| file.path == self.file.path)?.1?,
        };
        Some(declaring.module())
    }

    /// The file of a `mod name;` in this scope. `path` is the value of its `#[path]`.
    pub fn module_file(&self, name: &str, path: Option<&str>) -> Option<Self> {
        let scopes =
            std::iter::successors(Some(self.scope()), |scope| Some(&self.file.scopes[scope.parent?]));
        let mut inline_modules: Vec<&String> =
            scopes.filter_map(|scope| scope.module_name.as_ref()).collect();
        inline_modules.reverse();
        let inner: PathBuf = inline_modules.into_iter().collect();

        // The modules of `a.rs` lie in `a/`. Those of a crate's root or a `mod.rs` lie beside it.
        let folders = [self.file.path.with_extension(""), self.file.path.parent()?.to_owned()];
        let names = match path {
            Some(path) => vec![path.to_owned()],
            None => vec![format!("{name}.rs"), format!("{name}/mod.rs")],
        };
        let mut candidates =
            folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(&inner).join(name)));
        candidates.find(|candidate| candidate.is_file()).map(|found| Self::whole(load(&found)))
    }
}
