//! Hashes of a kernel's source that mean the same in every process and every build.
//!
//! They cover the tokens of each function and quote that the kernel can reach, and the types and constants
//! in them. They leave out positions and Terrane's own library, so that a bundle outlives changes to those.
//!
//! A stored hash must go on matching, so what goes into a version never changes. Version 2 adds the overflow checks, and
//! what the tokens leave to imports. A bundle does not say which version it holds: a kernel is compared with both.

use std::any::TypeId;

use rustc_hash::FxHashMap;

use crate::compiler::Source;
use crate::tree::{
    Body, Bounds, Datum, Describe, Digest, Fact, FieldDescription, Form, KernelOptions, Quote, Repr, Shape,
    VARIABLE_NUMBER,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    /// Of the parameters' types and the `#[comptime]` values.
    pub signature: u128,
    /// Of those, and of all the code.
    pub whole: u128,
}

/// What a kernel's fingerprints are made of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fingerprints {
    pub version_1: Fingerprint,
    additions: u128,
    overflow_checks: u128,
    /// Code with a version-1 fingerprint has the variant of the written name.
    pub renames_variant: bool,
}

/// The modules that have a function with the name of one in another.
const MODULES_WITH_NAMESAKES: [&str; 6] = ["atomic", "cluster", "fast", "warp", "warpgroup", "wide"];

#[derive(Default)]
struct Hashes {
    types: FxHashMap<TypeId, u128>,
    bodies: FxHashMap<TypeId, u128>,
    /// For the number that this process gave a device variable, how many others were met before it.
    variables: FxHashMap<Datum, usize>,
    additions: Digest,
    overflow_checks: Digest,
    renames_variant: bool,
}

impl Fingerprints {
    /// The overflow checks count only for code that has some.
    pub fn version_2(self, checks_overflow: bool) -> Fingerprint {
        let mut digest = Digest::after(self.version_1.whole);
        digest.bits(self.additions);
        digest.bits(if checks_overflow { self.overflow_checks } else { 0 });
        Fingerprint { whole: digest.value(), ..self.version_1 }
    }

    pub fn of(source: &Source) -> Self {
        let (mut hashes, mut digest, body) = (Hashes::default(), Digest::after(0), source.body);
        digest.text(source.name());
        let written = body.tree.params.iter().filter_map(|param| match body.facts[param.ty? as usize] {
            Fact::Type(describe) => Some(describe),
            _ => None,
        });
        for describe in written.chain(source.built.iter().flat_map(|built| built.params.iter().copied())) {
            digest.bits(hashes.ty(describe));
        }
        let quotes =
            source.shaping.iter().map(|(_, quote)| quote).chain(source.built.iter().map(|b| &b.code));
        let (values, code): (Vec<_>, Vec<_>) =
            quotes.partition(|quote| matches!(quote.form(), Form::Constant(..)));
        values.into_iter().for_each(|value| digest.bits(hashes.quote(value)));
        let signature = digest.value();

        code.into_iter().for_each(|quote| digest.bits(hashes.quote(quote)));
        digest.bits(hashes.body(body));
        let KernelOptions { fast_math, bounds } = *source.options();
        let Bounds { max_threads, min_blocks, max_registers, stack_bytes } = bounds;
        for option in [fast_math.then_some(0), max_threads, min_blocks, max_registers] {
            digest.bits(option.map_or(u128::MAX, |value| value as u128));
        }
        if let Some(bytes) = stack_bytes {
            hashes.additions.text("stack_bytes");
            hashes.additions.bits(bytes as u128);
        }
        Self {
            version_1: Fingerprint { signature, whole: digest.value() },
            additions: hashes.additions.value(),
            overflow_checks: hashes.overflow_checks.value(),
            renames_variant: hashes.renames_variant,
        }
    }
}

/// Whether this code, or any that it calls, names a `Constant` or a `Global`.
pub(crate) fn names_variable(body: Body) -> bool {
    let mut hashes = Hashes::default();
    hashes.body(body);
    !hashes.variables.is_empty()
}

impl Hashes {
    fn quote(&mut self, quote: &Quote) -> u128 {
        let own = |node: &Quote| {
            let mut digest = Digest::after(node.parts().len() as u128);
            match node.form() {
                Form::Code(body, _) => digest.bits(self.body(*body)),
                Form::List => digest.text("list"),
                Form::Symbol(_) => digest.text("symbol"),
                Form::Input(ty, _) => digest.bits(self.ty(*ty)),
                Form::Constant(ty, value) => {
                    digest.bits(self.ty(*ty));
                    digest.datum(&self.portable(*ty, value.clone()));
                }
            }
            digest.value()
        };
        quote.hash_by(|_| false, own)
    }

    /// The library is walked too, as it calls the user's operators and iterators.
    fn body(&mut self, root: Body) -> u128 {
        if let Some(&known) = self.bodies.get(&root.id) {
            return known;
        }
        let (mut digest, mut open) = (Digest::after(0), vec![root]);
        // The user's functions are numbered as they are met.
        let (mut seen, mut count) = (FxHashMap::from_iter([(root.id, 0)]), 0);
        while let Some(body) = open.pop() {
            let is_users = !body.tree.is_library();
            if is_users {
                self.own(body, &mut digest);
            }
            for callee in body.facts.iter().flat_map(callees).flatten() {
                let number = *seen.entry(callee.id).or_insert_with(|| {
                    open.push(callee);
                    count += u128::from(!callee.tree.is_library());
                    count
                });
                match (is_users, callee.tree.is_library()) {
                    (true, true) => self.library_call(callee, &mut digest),
                    (true, false) => digest.bits(number),
                    (false, _) => {}
                }
            }
        }
        *self.bodies.entry(root.id).or_insert(digest.value())
    }

    /// A call of the library: its name, and what its type arguments make of it.
    fn library_call(&mut self, callee: Body, digest: &mut Digest) {
        digest.text(callee.name());
        // The library's own types may change between releases, and follow from the call's arguments.
        if let Some(Fact::Type(result)) = callee.tree.result.map(|id| callee.facts[id as usize])
            && !result().name.starts_with("terrane::")
        {
            digest.bits(self.ty(result));
        }
        // The host computes these from the type.
        if matches!(callee.name(), "size_of" | "align_of" | "default") {
            for fact in callee.facts {
                if let Fact::Constant(ty, evaluate) = *fact {
                    digest.datum(&self.portable(ty, evaluate().value));
                }
            }
        }
        for fact in callee.facts {
            if let Fact::ConstArgument(value) = *fact {
                self.additions.bits(value);
            }
        }
    }

    fn own(&mut self, body: Body, digest: &mut Digest) {
        digest.bits(body.tree.tokens.into());
        self.overflow_checks.bits((body.tree.overflow_checks == Some(true)).into());
        for fact in body.facts {
            match *fact {
                Fact::Type(ty) => digest.bits(self.ty(ty)),
                Fact::Constant(ty, evaluate) => {
                    digest.bits(self.ty(ty));
                    digest.datum(&self.portable(ty, evaluate().value));
                }
                Fact::Variant(probe) => {
                    let declared = probe.declared().unwrap_or(probe.written);
                    self.additions.text(declared);
                    self.renames_variant |= declared != probe.written;
                }
                Fact::NamedCallee(_, names) => {
                    let module =
                        names.original().strip_prefix("terrane::").and_then(|path| path.rsplit("::").nth(1));
                    self.additions.text(
                        module.filter(|module| MODULES_WITH_NAMESAKES.contains(module)).unwrap_or_default(),
                    );
                }
                Fact::Local(local) => digest.bits(local.into()),
                _ => {}
            }
        }
    }

    /// A value, with its device variables numbered as they are met.
    fn portable(&mut self, describe: Describe, value: Datum) -> Datum {
        let description = describe();
        let mut each = |types: &mut dyn Iterator<Item = Describe>, parts: Vec<Datum>| {
            types.zip(parts).map(|(ty, part)| self.portable(ty, part)).collect()
        };
        match (description.shape, value) {
            (Shape::Model(fields), value) if fields.iter().map(|field| field.name).eq([VARIABLE_NUMBER]) => {
                let count = self.variables.len();
                Datum::Bits(*self.variables.entry(value).or_insert(count) as u128)
            }
            (Shape::Pointer { to, .. }, Datum::Reference(target)) => self.portable(to, *target),
            (Shape::Array(element, _) | Shape::Slice(element), Datum::Fields(parts)) => {
                Datum::Fields(each(&mut std::iter::repeat(element), parts))
            }
            (Shape::Struct(fields) | Shape::Model(fields), Datum::Fields(parts)) => {
                Datum::Fields(each(&mut fields.iter().map(|field| field.ty), parts))
            }
            (Shape::Enum(_, variants), Datum::Variant(index, parts)) => {
                Datum::Variant(index, each(&mut variants[index].fields.iter().map(|field| field.ty), parts))
            }
            (_, value) => value,
        }
    }

    /// By its structure, as rustc does not promise to keep a type's name.
    fn ty(&mut self, describe: Describe) -> u128 {
        let description = describe();
        if let Some(&known) = self.types.get(&description.id) {
            return known;
        }
        // A type may refer to itself.
        self.types.insert(description.id, 0);
        let (size, align) = (description.layout.size() as u128, description.layout.align() as u128);
        let numbers = match &description.shape {
            Shape::Opaque => vec![0],
            Shape::Bool => vec![1],
            Shape::Char => vec![2],
            Shape::Int { signed } => vec![3, size, (*signed).into()],
            Shape::Float => vec![4, size],
            Shape::Pointer { to, mutable, raw } => vec![5, self.ty(*to), (*mutable).into(), (*raw).into()],
            Shape::Array(element, len) => vec![6, self.ty(*element), *len as u128],
            Shape::Slice(element) => vec![7, self.ty(*element)],
            Shape::Struct(fields) => vec![8, size, align, self.fields("", fields)],
            Shape::Model(fields) => vec![9, self.fields("", fields)],
            Shape::Uninit(contents) => vec![11, self.ty(*contents)],
            Shape::Enum(repr, variants) => {
                let tag = match *repr {
                    Repr::Rust => 0,
                    Repr::Int(bytes) => bytes as u128,
                    Repr::C(bytes) => 256 + bytes as u128,
                };
                let each =
                    variants.iter().flat_map(|v| [v.discriminant as u128, self.fields(v.name, &v.fields)]);
                [10, size, align, tag].into_iter().chain(each).collect()
            }
        };
        let mut digest = Digest::after(0);
        numbers.into_iter().for_each(|number| digest.bits(number));
        self.types.insert(description.id, digest.value());
        digest.value()
    }

    fn fields(&mut self, owner: &str, fields: &[FieldDescription]) -> u128 {
        let mut digest = Digest::after(0);
        digest.text(owner);
        for field in fields {
            digest.text(field.name);
            digest.bits(field.offset as u128);
            digest.bits(self.ty(field.ty));
        }
        digest.value()
    }
}

fn callees(fact: &Fact) -> [Option<Body>; 2] {
    match *fact {
        Fact::Callee(body) | Fact::NamedCallee(body, _) => [Some(body()), None],
        Fact::Index(shared, mutable) => [Some(shared()), mutable()],
        _ => [None, None],
    }
}
