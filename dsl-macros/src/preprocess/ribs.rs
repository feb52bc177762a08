//! What is in scope: variables, labels, macros and imports. rustc calls each such entry a *rib*.
//!
//! A name means a variable with the same marks. But on its way out, past the definition of the macro that wrote it,
//! it loses that macro's mark, and so finds what was in scope at the definition.
//!
//! The output has no marks, so a variable or label that they alone tell from another is renamed.

use std::rc::Rc;

use proc_macro2::Ident;
use syn::{Path, UseTree};

use crate::common::names::RENAMED;
use crate::common::tokens;
use crate::macro_rules::{MacroRules, marks};
use crate::parse::attributes;

#[derive(Clone, Copy, PartialEq)]
pub enum Namespace {
    Variable,
    Label,
}

struct Binding {
    namespace: Namespace,
    spelling: String,
    marks: Vec<usize>,
    /// rustc's own mark.
    context: Option<String>,
    new_name: String,
}

/// A macro that the body defines.
#[derive(Clone)]
pub struct LocalMacro {
    /// Its number among the body's definitions.
    pub id: usize,
    pub rules: Rc<MacroRules>,
}

enum Rib {
    Binding(Binding),
    Macro(String, LocalMacro),
    /// A name that a `use` gives to a path.
    Import(String, Path),
    /// An item that may bring any macro into scope.
    Item {
        has_macro_use: bool,
    },
}

#[derive(Default)]
pub struct Ribs {
    /// Innermost last.
    ribs: Vec<Rib>,
    definition_count: usize,
    /// For each mark, the id of the macro whose expansion it stands for, if the body defines that.
    expansions: Vec<Option<usize>>,
}

/// What a name means.
pub enum Meaning {
    /// A variable or a label, which has this name in the output.
    Local(String),
    /// An item, though a variable of that name is in scope.
    HiddenItem,
    Item,
    /// It depends on marks of rustc's that a proc macro cannot compare.
    Unclear,
}

impl Ribs {
    pub fn start(&self) -> usize {
        self.ribs.len()
    }

    pub fn end(&mut self, scope: usize) {
        self.ribs.truncate(scope);
    }

    pub fn new_mark(&mut self, definition: Option<usize>) -> usize {
        self.expansions.push(definition);
        self.expansions.len() - 1
    }
}

/// Variables and labels.
impl Ribs {
    /// Declares a name, and renames it.
    pub fn declare(&mut self, namespace: Namespace, name: &mut Ident) {
        let text = name.to_string();
        let (written, marks) = marks::split(&text);
        let spelling = written.trim_start_matches("r#").to_owned();
        let mut numbers: Vec<String> = marks.iter().map(usize::to_string).collect();
        if let Some(id) = self.macro_that_sees(namespace, &spelling) {
            numbers.push(format!("after{id}"));
        }
        let new_name = match numbers.is_empty() {
            true => written.to_owned(),
            false => format!("{spelling}{RENAMED}{}", numbers.join("_")),
        };
        let context = tokens::context(name.span());
        *name = marks::respelt_ident(name, &new_name);
        self.ribs.push(Rib::Binding(Binding { namespace, spelling, marks, context, new_name }));
    }

    /// The innermost macro, if it was defined where this name was already declared. It must go on seeing that one.
    fn macro_that_sees(&self, namespace: Namespace, spelling: &str) -> Option<usize> {
        let (position, id) = self.ribs.iter().enumerate().rev().find_map(|(position, rib)| match rib {
            Rib::Macro(_, definition) => Some((position, definition.id)),
            _ => None,
        })?;
        let is_namesake = |rib: &Rib| matches!(rib, Rib::Binding(binding) if binding.namespace == namespace && binding.spelling == spelling);
        self.ribs[..position].iter().any(is_namesake).then_some(id)
    }

    pub fn resolve(&self, namespace: Namespace, name: &Ident) -> Meaning {
        let text = name.to_string();
        let (written, mut marks) = marks::split(&text);
        let spelling = written.trim_start_matches("r#");
        let context = tokens::context(name.span());
        let mut meaning = Meaning::Item;
        for rib in self.ribs.iter().rev() {
            match rib {
                Rib::Macro(_, definition) => {
                    _ = marks.pop_if(|mark| self.expansions[*mark] == Some(definition.id))
                }
                Rib::Binding(binding) if binding.namespace == namespace && binding.spelling == spelling => {
                    // Among those with one new name, rustc's marks decide later.
                    meaning = match meaning {
                        Meaning::Item if binding.marks != marks => Meaning::HiddenItem,
                        _ if binding.marks != marks => meaning,
                        Meaning::Local(inner) if inner != binding.new_name => return Meaning::Unclear,
                        _ if binding.context == context => return Meaning::Local(binding.new_name.clone()),
                        _ => Meaning::Local(binding.new_name.clone()),
                    };
                }
                _ => {}
            }
        }
        meaning
    }
}

/// Macros.
impl Ribs {
    pub fn define(&mut self, name: &Ident, rules: MacroRules) {
        let definition = LocalMacro { id: self.definition_count, rules: Rc::new(rules) };
        self.definition_count += 1;
        self.ribs.push(Rib::Macro(marks::split(&name.to_string()).0.to_owned(), definition));
    }

    pub fn local_macro(&self, path: &Path) -> Option<LocalMacro> {
        let name = path.get_ident()?;
        self.ribs.iter().rev().find_map(|rib| match rib {
            Rib::Macro(defined, definition) if name == defined => Some(definition.clone()),
            _ => None,
        })
    }

    /// Notes an item that may change what macro a path means.
    pub fn add_item(&mut self, item: &syn::Item) {
        let has_macro_use =
            matches!(item, syn::Item::Mod(module) if attributes::has(&module.attrs, "macro_use"));
        self.ribs.push(Rib::Item { has_macro_use });
        if let syn::Item::Use(import) = item {
            let root = Path { leading_colon: import.leading_colon, segments: Default::default() };
            self.add_imports(root, &import.tree);
        }
    }

    fn add_imports(&mut self, mut path: Path, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(inner) => {
                path.segments.push(inner.ident.clone().into());
                return self.add_imports(path, &inner.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_imports(path.clone(), tree));
            }
            UseTree::Glob(_) => return,
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(&rename.rename)),
        };
        if last != "self" {
            path.segments.push(last.clone().into());
        }
        if let Some(name) = alias.or(path.segments.last().map(|segment| &segment.ident)) {
            self.ribs.push(Rib::Import(name.to_string(), path.clone()));
        }
    }

    pub fn has_items(&self) -> bool {
        self.ribs.iter().any(|rib| matches!(rib, Rib::Item { .. }))
    }

    pub fn has_macro_use(&self) -> bool {
        self.ribs.iter().any(|rib| matches!(rib, Rib::Item { has_macro_use: true }))
    }

    /// The path that means the same outside the body, as far as the body's imports by name tell.
    pub fn without_imports(&self, path: &Path) -> Path {
        let mut path = path.clone();
        let mut imports: Vec<(&String, &Path)> = Vec::new();
        for rib in &self.ribs {
            if let Rib::Import(name, target) = rib {
                imports.push((name, target));
            }
        }
        while path.leading_colon.is_none()
            && self.local_macro(&path).is_none()
            && let Some(index) = imports.iter().rposition(|(name, _)| path.segments[0].ident == name)
        {
            let span = path.segments[0].ident.span();
            let mut target = imports.remove(index).1.clone();
            for segment in &mut target.segments {
                segment.ident.set_span(segment.ident.span().located_at(span));
            }
            target.segments.extend(path.segments.into_iter().skip(1));
            path = target;
        }
        path
    }
}
