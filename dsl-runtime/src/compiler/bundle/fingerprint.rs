//! Hashes of a kernel's source that mean the same in every process and every build.
//!
//! They cover the tokens of each function and quote that the kernel can reach, and the types and constants
//! in them. They leave out positions and Terrane's own library, so that a bundle outlives changes to those.
//!
//! A stored hash must go on matching, so what goes into a version never changes. Version 2 adds the overflow checks, and
//! what the tokens leave to imports. A bundle does not say which version it holds: a kernel is compared with both.

use std::any::TypeId;

use nanoserde::{DeBin, SerBin};
use rustc_hash::FxHashMap;

use super::type_hashes::TypeHashes;
use crate::compiler::input::Source;
use crate::tree::{
    Body, Bounds, Datum, Describe, Digest, Fact, FieldDescription, Form, KernelOptions, Quote, Shape,
    VARIABLE_NUMBER,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, SerBin, DeBin)]
pub struct Fingerprint {
    /// Of the parameters' types and the `#[comptime]` values.
    pub signature: u128,
    /// Of those, and of all the code.
    pub whole: u128,
}

/// What a kernel's fingerprints are made of.
pub(super) struct Fingerprints {
    pub version_1: Fingerprint,
    additions: u128,
    overflow_checks: u128,
    /// Code with a version-1 fingerprint has the variant of the written name.
    pub renames_variant: bool,
    /// The number that this process gave each device variable, in the order in which the hashing met them.
    pub variables: Vec<usize>,
}

/// The modules that have a function with the name of one in another.
const MODULES_WITH_NAMESAKES: [&str; 6] = ["atomic", "cluster", "fast", "warp", "warpgroup", "wide"];

#[derive(Default)]
struct SourceHasher {
    types: TypeHashes,
    bodies: FxHashMap<TypeId, u128>,
    variables: Vec<usize>,
    additions: Digest,
    overflow_checks: Digest,
    renames_variant: bool,
}

impl Fingerprints {
    /// Whether `stored` is one of this source's, of any version.
    pub fn includes(&self, stored: Fingerprint) -> bool {
        [self.version_1, self.version_2(false), self.version_2(true)].contains(&stored)
    }

    /// The overflow checks count only for code that depends on them.
    pub fn version_2(&self, checks_overflow: bool) -> Fingerprint {
        let mut digest = Digest::after(self.version_1.whole);
        digest.bits(self.additions);
        digest.bits(if checks_overflow { self.overflow_checks } else { 0 });
        Fingerprint { whole: digest.value(), ..self.version_1 }
    }

    pub fn of(source: &Source) -> Self {
        let mut hashes = SourceHasher::default();
        let mut digest = Digest::default();
        let body = source.body;
        digest.text(source.name());
        let written = body.tree.params.iter().filter_map(|param| match body.facts[param.ty? as usize] {
            Fact::Type(describe) => Some(describe),
            _ => None,
        });
        for describe in written.chain(source.built_params().iter().copied()) {
            digest.bits(hashes.types.hash(describe));
        }
        let (values, code): (Vec<_>, Vec<_>) =
            source.quotes().partition(|quote| matches!(quote.form(), Form::Constant(..)));
        for value in values {
            digest.bits(hashes.quote(value));
        }
        let signature = digest.value();

        for quote in code {
            digest.bits(hashes.quote(quote));
        }
        digest.bits(hashes.body(body));
        let KernelOptions { fast_math, contract, bounds } = *source.options();
        let Bounds { max_threads, min_blocks, max_registers, stack_bytes } = bounds;
        for option in [fast_math.then_some(0), max_threads, min_blocks, max_registers] {
            digest.bits(option.map_or(u128::MAX, |value| value as u128));
        }
        // No kernel had this option when version 1 was made, so it can enter that too.
        if contract {
            digest.text("contract");
        }
        if let Some(derived) = &source.derived {
            digest.bits(derived.derivative.fingerprint());
            digest.bits(derived.interface);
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
            variables: hashes.variables,
        }
    }
}

/// Whether this code, or any that it calls, names a `Constant` or a `Global`.
pub(crate) fn names_variable(body: Body) -> bool {
    let mut hashes = SourceHasher::default();
    hashes.body(body);
    !hashes.variables.is_empty()
}

impl SourceHasher {
    fn quote(&mut self, quote: &Quote) -> u128 {
        let own = |node: &Quote| {
            let mut digest = Digest::after(node.parts().len() as u128);
            match node.form() {
                Form::Code(body, _) => digest.bits(self.body(*body)),
                Form::List => digest.text("list"),
                Form::Symbol(_) => digest.text("symbol"),
                Form::Input(ty, _) => digest.bits(self.types.hash(*ty)),
                Form::Constant(ty, value) => {
                    digest.bits(self.types.hash(*ty));
                    self.value(*ty, value, &mut digest);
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
        let mut digest = Digest::default();
        let mut open = vec![root];
        // The user's functions are numbered as they are met.
        let mut seen = FxHashMap::from_iter([(root.id, 0)]);
        let mut count = 0;
        while let Some(body) = open.pop() {
            let is_users = !body.tree.is_library();
            if is_users {
                self.own(body, &mut digest);
            }
            for callee in body.facts.iter().flat_map(Fact::callees) {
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
            digest.bits(self.types.hash(result));
        }
        // The host computes these from the type.
        if matches!(callee.name(), "size_of" | "align_of" | "default") {
            for fact in callee.facts {
                if let Fact::Constant(ty, evaluate) = *fact {
                    self.value(ty, &evaluate().value, digest);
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
        digest.bits(body.included().map_or(body.tree.tokens.into(), |function| function.fingerprint));
        self.overflow_checks.bits((body.tree.overflow_checks == Some(true)).into());
        for fact in body.facts {
            match *fact {
                Fact::Type(ty) => digest.bits(self.types.hash(ty)),
                Fact::Constant(ty, evaluate) => {
                    digest.bits(self.types.hash(ty));
                    self.value(ty, &evaluate().value, digest);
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

    /// Adds a value, with its device variables numbered as they are met.
    fn value(&mut self, describe: Describe, value: &Datum, digest: &mut Digest) {
        match (describe().shape, value) {
            (Shape::Model(fields), Datum::Fields(parts))
                if fields.iter().map(|field| field.name).eq([VARIABLE_NUMBER])
                    && let [Datum::Bits(number)] = parts[..] =>
            {
                digest.bits(self.variable_index(number as usize) as u128);
            }
            (Shape::Pointer { to, .. }, Datum::Reference(target)) => self.value(to, target, digest),
            (Shape::Array(element, _) | Shape::Slice(element), Datum::Fields(parts)) => {
                digest.aggregate(0, parts.len());
                for part in parts {
                    self.value(element, part, digest);
                }
            }
            (Shape::Struct(fields) | Shape::Model(fields), Datum::Fields(parts)) => {
                self.field_values(0, &fields, parts, digest);
            }
            (Shape::Enum(_, variants), Datum::Variant(index, parts)) => {
                self.field_values(*index, &variants[*index].fields, parts, digest);
            }
            _ => digest.datum(value),
        }
    }

    fn variable_index(&mut self, number: usize) -> usize {
        self.variables.iter().position(|&known| known == number).unwrap_or_else(|| {
            self.variables.push(number);
            self.variables.len() - 1
        })
    }

    fn field_values(
        &mut self,
        variant: usize,
        fields: &[FieldDescription],
        values: &[Datum],
        digest: &mut Digest,
    ) {
        let pairs = fields.iter().zip(values);
        digest.aggregate(variant, pairs.len());
        for (field, value) in pairs {
            self.value(field.ty, value, digest);
        }
    }
}
