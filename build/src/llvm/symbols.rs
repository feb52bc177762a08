//! Links the crates' files by name, and reads their constant data.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::constants::Scope;
use super::cursor::Cursor;
use super::{File, Result};
use crate::ssa::{Operand, Symbol};

/// A generic function whose instances may be named as `std`'s. The file of `core` has them under other names.
const SHARED_WITH_STD: &str = "assert_failed";

pub struct Symbols {
    files: Vec<Rc<File>>,
    /// By the file that defines it, if one does, and by its mangled name.
    numbers: HashMap<(Option<usize>, String), Symbol>,
    entries: Vec<Entry>,
    data: HashMap<Symbol, Result<Rc<Data>>>,
}

#[derive(Clone)]
struct Entry {
    name: Rc<str>,
    kind: Kind,
    /// The file, and the place in it.
    definition: Option<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Function,
    Constant,
    /// A static that can change.
    Variable,
    ThreadLocal,
    /// Part of `std`, `alloc` or a C library, as is the next.
    ExternalFunction,
    ExternalVariable,
}

pub struct Data {
    pub bytes: Vec<u8>,
    pub align: u64,
    /// Rising offsets, each with a symbol. The 8 bytes there are a distance from that symbol's address.
    pub addresses: Vec<(u64, Symbol)>,
}

/// A symbol's Rust path.
pub(super) fn demangle(name: &str) -> String {
    // LLVM numbers the parts into which it splits a static.
    format!("{:#}", rustc_demangle::demangle(name.trim_end_matches(".0")))
}

impl Symbols {
    pub fn new(files: Vec<File>) -> Self {
        let files = files.into_iter().map(Rc::new).collect();
        Self { files, numbers: HashMap::new(), entries: Vec::new(), data: HashMap::new() }
    }

    pub fn add_file(&mut self, file: File) {
        self.files.push(Rc::new(file));
    }

    /// The mangled names of Rust's that a file needs and none defines, but for the panic handler's.
    pub fn undefined(&self) -> BTreeSet<&str> {
        let mut needed: BTreeSet<_> = self.files.iter().flat_map(|file| file.undefined()).collect();
        needed.retain(|name| !self.files.iter().any(|file| file.exports(name)));
        needed.retain(|name| {
            rustc_demangle::try_demangle(name).is_ok() && !demangle(name).starts_with("__rustc::")
        });
        needed
    }

    /// The symbol that some crate exports under this name.
    pub fn exported(&mut self, name: &str) -> Symbol {
        let file = self.files.iter().position(|file| file.exports(name));
        if file.is_none()
            && name.contains(SHARED_WITH_STD)
            && let Some(core) = self.files.last().cloned()
        {
            let path = demangle(name);
            let mut instances = core.definitions.keys().filter(|other| other.contains(SHARED_WITH_STD));
            if let Some(instance) = instances.find(|other| demangle(other) == path) {
                return self.intern(Some(self.files.len() - 1), instance);
            }
        }
        self.intern(file, name)
    }

    /// What a name means within a file.
    pub(super) fn resolve(&mut self, file: usize, name: &str) -> Symbol {
        if self.files[file].definitions.contains_key(name) {
            self.intern(Some(file), name)
        } else {
            self.exported(name)
        }
    }

    fn intern(&mut self, file: Option<usize>, name: &str) -> Symbol {
        let key = (file, name.to_owned());
        if let Some(&known) = self.numbers.get(&key) {
            return known;
        }
        let is_variable = file.is_none()
            && self.files.iter().any(|file| file.undefined_statics.iter().any(|it| it == name));
        let kind = if is_variable { Kind::ExternalVariable } else { Kind::ExternalFunction };
        let mut entry = Entry { name: demangle(name).into(), kind, definition: None };
        if let Some(index) = file {
            let file = self.files[index].clone();
            let start = file.definitions[name].start;
            let line = file.line_at(start);
            let words = || line.split(' ').take_while(|word| !word.starts_with(['[', '<', '{']));
            if line.starts_with('@')
                && words().any(|word| word == "alias")
                && let Some(Ok(target)) = line.rfind('@').map(|at| Cursor::new(&line[at..]).name("@"))
            {
                return self.resolve(index, target);
            }
            entry.definition = Some((index, start));
            entry.kind = match line {
                _ if line.starts_with("define") => Kind::Function,
                _ if words().any(|word| word.starts_with("thread_local")) => Kind::ThreadLocal,
                _ if words().any(|word| word == "constant") => Kind::Constant,
                _ => Kind::Variable,
            };
        }
        let symbol = self.push(entry);
        self.numbers.insert(key, symbol);
        symbol
    }

    fn push(&mut self, entry: Entry) -> Symbol {
        self.entries.push(entry);
        self.entries.len() as Symbol - 1
    }

    /// A new symbol with the name and the definition of another.
    pub fn duplicate(&mut self, symbol: Symbol) -> Symbol {
        self.push(self.entries[symbol as usize].clone())
    }

    pub fn name(&self, symbol: Symbol) -> Rc<str> {
        self.entries[symbol as usize].name.clone()
    }

    pub fn kind(&self, symbol: Symbol) -> Kind {
        self.entries[symbol as usize].kind
    }

    /// The file that defines a symbol, that file's number, and where the definition starts.
    pub(super) fn definition(&self, symbol: Symbol) -> Result<(Rc<File>, usize, usize)> {
        let (file, start) = self.entries[symbol as usize].definition.ok_or("has no code")?;
        Ok((self.files[file].clone(), file, start))
    }

    /// What a static holds at first.
    pub fn data(&mut self, symbol: Symbol) -> Result<Rc<Data>> {
        if !self.data.contains_key(&symbol) {
            let data = self.read_data(symbol).map(Rc::new);
            self.data.insert(symbol, data);
        }
        self.data[&symbol].clone()
    }

    fn read_data(&mut self, symbol: Symbol) -> Result<Data> {
        let (file, number, start) = self.definition(symbol)?;
        let mut cursor = Cursor::new(file.line_at(start));
        cursor.name("@")?;
        cursor.expect("=")?;
        let ty = file.ty(&mut cursor)?;
        let leaves = Scope { symbols: self, file: &file, number }.constant(&mut cursor, &ty)?;
        let extent = ty.extent();
        let align = cursor.alignment()?.max(extent.align);
        let mut data = Data { bytes: vec![0; extent.bytes as usize], align, addresses: Vec::new() };
        for ((offset, scalar), leaf) in ty.leaves().into_iter().zip(leaves) {
            let bits = match leaf {
                Operand::Const(_, bits) => bits,
                Operand::Global(target, distance) => {
                    data.addresses.push((offset, target));
                    distance.into()
                }
                _ => return Err(cursor.unknown()),
            };
            let len = scalar.stored_bytes() as usize;
            data.bytes[offset as usize..][..len].copy_from_slice(&bits.to_le_bytes()[..len]);
        }
        Ok(data)
    }

    /// Whether a static keeps what a test of the CPU has found, under one of the names that std, cpufeatures, libm
    /// and memchr give to such a thing. Every call may then be the first, and find no features.
    pub(super) fn is_feature_cache(&self, symbol: Symbol) -> bool {
        let name = self.name(symbol);
        let Ok((file, number, _)) = self.definition(symbol) else {
            return &*name == "std_detect::detect::cache::CACHE";
        };
        let is_named_so = match name.rsplit("::").next() {
            Some("STORAGE") => file.text.contains("init_inner"),
            // The first file is the module's own.
            Some("CACHE" | "FUNC" | "FN") => number != 0,
            _ => false,
        };
        self.kind(symbol) == Kind::Variable
            && is_named_so
            && (file.text.contains("cpuid") || file.text.contains("std_detect"))
    }
}

impl Data {
    /// The symbol whose address lies at an offset, and the distance from it.
    pub fn address_at(&self, offset: u64) -> Option<(Symbol, u64)> {
        let index = self.addresses.binary_search_by_key(&offset, |&(at, _)| at).ok()?;
        Some((self.addresses[index].1, u64::from_le_bytes(*self.bytes[offset as usize..].first_chunk()?)))
    }
}
