//! Follows a path through scopes, imports and modules, by Rust's rules for the namespace of types.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::files::{self, ScopeRef};
use super::scopes::{Declaration, File};
use crate::common::crate_path;

/// No sound chain of imports is longer.
const MOST_IMPORTS: usize = 32;

pub enum Meaning {
    /// The crate declares it, in this file.
    Own(Declaration, Arc<File>),
    /// It comes from the crate of this name.
    External(String),
    /// It is in std's prelude, is declared by a macro, or comes by a glob import from one of these crates.
    Unknown { glob_crates: Vec<String> },
}

pub fn resolve(scope: &ScopeRef, path: &[String]) -> Meaning {
    let mut lookup = Lookup::default();
    match lookup.path(scope, path, Role::Written) {
        Some(Found::Module(module)) => Meaning::Own(Declaration::Scope(module.index), module.file),
        Some(Found::Item(declaration, file)) => Meaning::Own(declaration, file),
        Some(Found::External(path)) => Meaning::External(path[0].clone()),
        None => Meaning::Unknown { glob_crates: lookup.glob_crates },
    }
}

/// Where a path leads, in more detail than its [`Meaning`].
pub enum Origin {
    /// To an item of the crate's, which may be this module.
    Own(Option<ScopeRef>),
    /// To this path, which starts with the name of another crate.
    External(Vec<String>),
    /// As [`Meaning::Unknown`].
    Globs(Vec<String>),
}

pub fn origin(scope: &ScopeRef, path: &[String]) -> Origin {
    origin_as(scope, path, Role::Written)
}

pub fn origin_of_import(scope: &ScopeRef, path: &[String]) -> Origin {
    origin_as(scope, path, Role::Imported)
}

fn origin_as(scope: &ScopeRef, path: &[String], role: Role) -> Origin {
    let mut lookup = Lookup::default();
    match lookup.path(scope, path, role) {
        Some(Found::Module(module)) => Origin::Own(Some(module)),
        Some(Found::Item(..)) => Origin::Own(None),
        Some(Found::External(path)) => Origin::External(path),
        None => Origin::Globs(lookup.glob_crates),
    }
}

enum Found {
    /// A module or an enum.
    Module(ScopeRef),
    Item(Declaration, Arc<File>),
    /// A path that starts with the name of another crate.
    External(Vec<String>),
}

/// Where a path stands.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Written,
    /// In a `use`. Its first name is not sought in glob imports, each of which would search all the others.
    Imported,
}

#[derive(Default)]
struct Lookup {
    glob_crates: Vec<String>,
    /// The scopes whose glob imports have been searched for a name, as those often form cycles.
    searched: HashSet<(PathBuf, usize, String)>,
    /// How many imports are being followed.
    depth: usize,
}

impl Lookup {
    fn path(&mut self, scope: &ScopeRef, path: &[String], role: Role) -> Option<Found> {
        let (first, rest) = path.split_first()?;
        let may_be_crate =
            role == Role::Imported || (!rest.is_empty() && first.starts_with(char::is_lowercase));
        let mut found = match first.as_str() {
            "crate" => Found::Module(files::crate_root()?),
            "self" => Found::Module(scope.module()),
            "super" => Found::Module(scope.parent_module()?),
            name => match self.in_blocks(scope, name, role) {
                Some(Found::Item(Declaration::Function(_), _)) | None if may_be_crate => {
                    Found::External(vec![first.clone()])
                }
                found => found?,
            },
        };
        for name in rest {
            found = match found {
                Found::Module(module) if name == "super" => Found::Module(module.parent_module()?),
                Found::Module(module) => {
                    self.by_name(&module, name).or_else(|| self.in_globs(&module, name))?
                }
                Found::Item(..) => return None,
                Found::External(path) => Found::External([path, vec![name.clone()]].concat()),
            };
        }
        match found {
            Found::External(path) => Some(Found::External(crate_path::without_reexport(path))),
            found => Some(found),
        }
    }

    /// Seeks a name from a block outwards, as far as its module.
    fn in_blocks(&mut self, innermost: &ScopeRef, name: &str, role: Role) -> Option<Found> {
        for scope in std::iter::successors(Some(innermost.clone()), ScopeRef::outer_block) {
            let mut found = self.by_name(&scope, name);
            if found.is_none() && role == Role::Written {
                found = self.in_globs(&scope, name);
            }
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// What a scope declares, or imports by name.
    fn by_name(&mut self, scope: &ScopeRef, name: &str) -> Option<Found> {
        if let Some((_, declaration)) = scope.scope().declarations.iter().find(|(known, _)| known == name) {
            return match declaration {
                Declaration::Scope(index) => Some(Found::Module(scope.with_index(*index))),
                Declaration::ModuleFile(path) => scope.module_file(name, path.as_deref()).map(Found::Module),
                _ => Some(Found::Item(declaration.clone(), scope.file.clone())),
            };
        }
        let (_, path) = scope.scope().imports.iter().find(|(known, _)| known == name)?;
        // An import does not find itself.
        if path[0] == name {
            return Some(Found::External(path.clone()));
        }
        self.import(scope, path)
    }

    fn import(&mut self, scope: &ScopeRef, path: &[String]) -> Option<Found> {
        if self.depth == MOST_IMPORTS {
            return None;
        }
        self.depth += 1;
        let found = self.path(scope, path, Role::Imported);
        self.depth -= 1;
        found
    }

    fn in_globs(&mut self, scope: &ScopeRef, name: &str) -> Option<Found> {
        let globs = &scope.scope().globs;
        if globs.is_empty() || !self.searched.insert((scope.file.path.clone(), scope.index, name.to_owned()))
        {
            return None;
        }
        for path in globs {
            match self.import(scope, path) {
                Some(Found::Module(module)) => {
                    let is_private = module.scope().private_names.iter().any(|private| private == name);
                    if is_private && !module.declares_twice(name) && !scope.is_within(&module) {
                        continue;
                    }
                    let found = self.by_name(&module, name).or_else(|| self.in_globs(&module, name));
                    if found.is_some() {
                        return found;
                    }
                }
                Some(Found::External(path)) => self.glob_crates.push(path[0].clone()),
                Some(Found::Item(..)) | None => {}
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::{Arc, Meaning, PathBuf, ScopeRef, resolve};

    /// What `path` means at the `@` in `text`.
    fn meaning(text: &str, path: &str) -> String {
        let file = Arc::new(crate::resolve::scan::file(PathBuf::new(), text));
        let index = file.scope_at(text.find('@').unwrap());
        let path: Vec<String> = path.split("::").map(str::to_owned).collect();
        match resolve(&ScopeRef { file, index }, &path) {
            Meaning::Own(..) => "own".to_owned(),
            Meaning::External(name) => name,
            Meaning::Unknown { glob_crates } => format!("?{}", glob_crates.join(",")),
        }
    }

    #[test]
    fn follows_rusts_rules() {
        for (text, path, expected) in [
            ("@ trait Add {}", "Add", "own"),
            ("// trait Add {}\n@", "Add", "?"),
            ("trait Add {} mod a { @ }", "Add", "?"),
            ("trait Add {} fn f() { use std::ops::{self, Add}; { @ } }", "Add", "std"),
            ("use std::{ops::{self, Sub}, mem}; @", "ops::Add", "std"),
            ("mod ops { pub trait Add {} } @", "ops::Add", "own"),
            (
                "mod a { pub use super::b::Plus as Add; } mod b { pub trait Plus {} } use a::*; @",
                "Add",
                "own",
            ),
            ("mod a { use super::*; use x::y::*; } use a::*; @", "Add", "?x"),
            // rustc refuses a cycle. Here it must only end.
            ("use self::A as B; use self::B as A; @", "A", "?"),
            ("impl A for [u8; 2] { type Index = u8; fn f() { @ } }", "Index", "?"),
            ("fn f<A: Into<(u8, Box)>, Vec>() { @ }", "Vec", "own"),
            ("fn f<A: Into<(u8, Box)>, Vec>() { @ }", "Box", "?"),
            ("enum Status { #[default] Ok } use Status::*; @", "Ok", "own"),
            ("items! { struct Box; } @", "Box", "own"),
            ("mod a { trait Add {} } use a::*; @", "Add", "?"),
            ("trait Add {} mod a { use super::*; @ }", "Add", "own"),
            ("#[cfg(any())] trait Add {} #[cfg(all())] use std::ops::Add; @", "Add", "std"),
            ("/* é */ #[cfg(not(all()))] use a::Add; #[cfg(unknown)] use b::Add; @", "Add", "b"),
            ("struct A { r#use: u8 } trait Add {} @", "Add", "own"),
            ("} ) use @", "Box", "?"),
        ] {
            assert_eq!(meaning(text, path), expected, "{path} in {text}");
        }
    }
}
