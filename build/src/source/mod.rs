//! What can be learnt of a module from its text: its files, its public functions, and the names in it.

mod functions;
mod imports;
mod words;

use std::path::{Component, Path, PathBuf};

use proc_macro2::{Ident, TokenStream};
use syn::ext::IdentExt;
use syn::{Attribute, Expr, ExprLit, Item, ItemMod, Lit, Visibility};

pub use functions::{Function, Obstacle};
pub use imports::Imports;
pub use words::Words;

use crate::environment::read;
use crate::error::{Error, Result};

pub struct Source {
    pub name: String,
    /// The folder in which `mod name;` finds it.
    pub folder: PathBuf,
    pub files: Vec<PathBuf>,
    /// The module comes first, and each of its own modules after the one that declares it.
    pub modules: Vec<Module>,
    pub functions: Vec<Function>,
    pub words: Words,
    /// rustc most likely has a better message for it.
    pub syntax_error: Option<String>,
}

pub struct Module {
    /// From the included module down to this one.
    pub path: Vec<Ident>,
    /// Its own, and those of the modules around it.
    pub cfgs: Vec<Attribute>,
    pub visibility: Visibility,
    /// Whether the rest of the crate can name it.
    pub is_public: bool,
    pub items: Vec<Item>,
}

impl Source {
    pub fn read(file: &Path) -> Result<Self> {
        let file = normalised(file);
        let stem = if file.ends_with("mod.rs") {
            file.parent().unwrap_or(&file).to_owned()
        } else {
            file.with_extension("")
        };
        let name = stem.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (Ok(ident), true) = (syn::parse_str(&name), file.extension().is_some_and(|it| it == "rs")) else {
            return Err(Error::new(format!(
                "{} is not the file of a module, as `src/plain.rs` is",
                file.display()
            )));
        };
        let mut source = Self {
            name,
            folder: stem.parent().unwrap_or(&stem).to_owned(),
            files: Vec::new(),
            modules: Vec::new(),
            functions: Vec::new(),
            words: Words::default(),
            syntax_error: None,
        };
        let mut root = Module {
            path: vec![ident],
            cfgs: Vec::new(),
            visibility: syn::parse_quote!(pub),
            is_public: true,
            items: Vec::new(),
        };
        source.parse(&file, &mut root)?;
        source.add(root, file.parent().unwrap_or(&stem), &stem)?;
        source.functions = functions::public_functions(&source.modules);
        Ok(source)
    }

    fn parse(&mut self, file: &Path, module: &mut Module) -> Result<()> {
        self.files.push(file.to_owned());
        let text = read(file)?;
        self.words.add(text.parse().unwrap_or_else(|_| TokenStream::new()));
        match syn::parse_file(&text) {
            Ok(parsed) => {
                module.cfgs.extend(cfgs(&parsed.attrs));
                module.items = parsed.items;
            }
            Err(error) => self.syntax_error = Some(format!("cannot parse {}: {error}", file.display())),
        }
        Ok(())
    }

    /// A `#[path]` in the module starts from `beside`, and its other modules are in `within`.
    fn add(&mut self, module: Module, beside: &Path, within: &Path) -> Result<()> {
        let declared =
            module.items.iter().filter_map(|item| if let Item::Mod(it) = item { Some(it) } else { None });
        let children: Vec<_> = declared.map(|declared| (declared.clone(), module.child(declared))).collect();
        self.modules.push(module);
        for (declared, mut child) in children {
            let written = path_attribute(&declared.attrs).map(|path| normalised(&beside.join(path)));
            let folder = within.join(declared.ident.unraw().to_string());
            if let Some((_, items)) = declared.content {
                child.items = items;
                let folder = written.unwrap_or(folder);
                self.add(child, &folder, &folder)?;
                continue;
            }
            let usual =
                [folder.with_extension("rs"), folder.join("mod.rs")].into_iter().find(|file| file.exists());
            // rustc reports a missing file, or a module that contains itself, unless a `cfg` has removed it.
            let Some(file) =
                written.clone().or(usual).filter(|file| file.is_file() && !self.files.contains(file))
            else {
                continue;
            };
            self.parse(&file, &mut child)?;
            let beside = file.parent().unwrap_or(&folder);
            self.add(child, beside, if written.is_some() { beside } else { &folder })?;
        }
        Ok(())
    }
}

impl Module {
    fn child(&self, declared: &ItemMod) -> Self {
        Self {
            path: [&self.path[..], std::slice::from_ref(&declared.ident)].concat(),
            cfgs: self.cfgs.iter().cloned().chain(cfgs(&declared.attrs)).collect(),
            visibility: declared.vis.clone(),
            is_public: self.is_public && is_public(&declared.vis),
            items: Vec::new(),
        }
    }
}

/// Whether it is `pub` or `pub(crate)`.
fn is_public(visibility: &Visibility) -> bool {
    match visibility {
        Visibility::Public(_) => true,
        Visibility::Restricted(restricted) => restricted.path.is_ident("crate"),
        Visibility::Inherited => false,
    }
}

/// The `#[cfg]`s among some attributes, as outer ones.
fn cfgs(attributes: &[Attribute]) -> impl Iterator<Item = Attribute> {
    let cfgs = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    cfgs.map(|cfg| Attribute { style: syn::AttrStyle::Outer, ..cfg.clone() })
}

fn path_attribute(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("path"))?;
    let Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) = &attribute.meta.require_name_value().ok()?.value
    else {
        return None;
    };
    Some(path.value())
}

/// The same path with no `.` in it.
fn normalised(path: &Path) -> PathBuf {
    path.components().filter(|component| *component != Component::CurDir).collect()
}
