//! Which traits and functions of other crates have twins in Terrane, and where those are.
//!
//! Their names, such as `Float`, `Zero` and `Rng`, are common ones. So unlike std's, a name is taken for a crate's only
//! if the source shows that it comes from there. A wrong answer is a compile error, as a twin requires its original.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{ExprCall, GenericArgument, Path, PathArguments, parse_quote};

use super::files::ScopeRef;
use super::lookup::{self, Origin};
use super::{Header, is_terrane, scope_at};
use crate::common::{names, syntax};
use crate::environment::{command_line, source};

/// Each list of names is one string.
struct Crate {
    is_enabled: bool,
    /// The module of the runtime's `lang/crates/`.
    module: &'static str,
    /// The crate, and those that re-export it.
    names: &'static str,
    /// The traits with methods that kernels run. The twin of each is named `Device` and then the same.
    traits: &'static str,
    /// The traits with none, whose twins need no `impl`.
    markers: &'static str,
    /// The traits that only the crate implements, and whose twins are no bounds.
    extensions: &'static str,
    functions: &'static str,
}

static CRATES: [Crate; 4] = [
    Crate {
        is_enabled: cfg!(feature = "glam"),
        module: "glam",
        names: "glam",
        traits: "",
        markers: "",
        extensions: "FloatExt Vec2Swizzles Vec3Swizzles Vec4Swizzles",
        functions: "vec2 vec3 vec3a vec4 dvec2 dvec3 dvec4 bvec2 bvec3 bvec3a bvec4 bvec4a \
            i8vec2 i8vec3 i8vec4 i16vec2 i16vec3 i16vec4 ivec2 ivec3 ivec4 i64vec2 i64vec3 i64vec4 \
            u8vec2 u8vec3 u8vec4 u16vec2 u16vec3 u16vec4 uvec2 uvec3 uvec4 u64vec2 u64vec3 u64vec4 \
            isizevec2 isizevec3 isizevec4 usizevec2 usizevec3 usizevec4 \
            quat dquat mat2 mat3 mat3a mat4 dmat2 dmat3 dmat4",
    },
    Crate {
        is_enabled: cfg!(feature = "num-complex"),
        module: "complex",
        names: "num_complex num",
        traits: "",
        markers: "",
        extensions: "",
        functions: "c32 c64",
    },
    Crate {
        is_enabled: cfg!(feature = "num-traits"),
        module: "num_traits",
        names: "num_traits num",
        traits: "Zero One Bounded Signed Float FloatCore PrimInt ToPrimitive FromPrimitive NumCast AsPrimitive \
            MulAdd MulAddAssign Inv Pow Euclid Saturating SaturatingAdd SaturatingSub SaturatingMul \
            CheckedAdd CheckedSub CheckedMul CheckedDiv CheckedRem CheckedNeg CheckedShl CheckedShr \
            WrappingAdd WrappingSub WrappingMul WrappingNeg WrappingShl WrappingShr \
            OverflowingAdd OverflowingSub OverflowingMul",
        markers: "Num NumOps NumRef RefNum NumAssign NumAssignOps NumAssignRef Unsigned ConstZero ConstOne FloatConst",
        extensions: "",
        functions: "zero one cast abs abs_sub signum clamp clamp_min clamp_max pow",
    },
    Crate {
        is_enabled: cfg!(feature = "rand-core"),
        module: "rand_core",
        names: "rand_core rand",
        traits: "TryRng Rng SeedableRng",
        markers: "TryCryptoRng CryptoRng",
        extensions: "",
        functions: "next_u64_via_u32 fill_bytes_via_next_word next_word_via_fill read_words",
    },
];

/// The functions of num-traits' `FloatConst`, whose capitals would make them constructors.
const FLOAT_CONSTANTS: &str = "E PI TAU SQRT_2 LN_2 LN_10 LOG2_E LOG2_10 LOG10_E LOG10_2 FRAC_1_PI FRAC_2_PI \
    FRAC_2_SQRT_PI FRAC_1_SQRT_2 FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8";

fn enabled() -> impl Iterator<Item = &'static Crate> {
    CRATES.iter().filter(|known| known.is_enabled)
}

fn has(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

impl Crate {
    fn has_bound(&self, name: &str) -> bool {
        has(self.traits, name) || has(self.markers, name)
    }

    /// The traits that give a type methods when they are in scope.
    fn method_traits(&self) -> impl Iterator<Item = &'static str> {
        self.traits.split_whitespace().chain(self.extensions.split_whitespace())
    }

    fn path_at(&self, span: Span) -> TokenStream {
        let rt = names::rt_at(span);
        let module = Ident::new(self.module, span);
        quote_spanned!(span=> #rt::twins::crates::#module)
    }
}

/// The crate that a path leads to and the item's name there, if that crate `has_item`.
fn item(path: &Path, has_item: impl Fn(&Crate, &str) -> bool) -> Option<(&'static Crate, String)> {
    enabled().next()?;
    let last = &path.segments.last()?.ident;
    let mut written: Vec<String> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    // If it is another crate's, the path most likely leads nowhere in this one.
    if written[0] == "$crate" {
        written[0] = "crate".to_owned();
    }
    // A doc test has no scope to search.
    let origin = match scope_at(last.span()) {
        Some(scope) if path.leading_colon.is_none() => lookup::origin(&scope, &written),
        _ if command_line::is_terrane() => return None,
        _ => Origin::External(written),
    };
    let (crates, name) = match origin {
        Origin::Own(_) => return None,
        Origin::External(path) => (path[..1].to_vec(), path.last()?.clone()),
        // Two globs cannot both give this name, so it is that of Terrane's prelude.
        Origin::Globs(crates) if last == "Float" && crates.iter().any(|name| is_terrane(name)) => {
            return None;
        }
        Origin::Globs(crates) => (crates, last.to_string()),
    };
    let is_source = |known: &Crate| crates.iter().any(|name| has(known.names, name));
    Some((enabled().find(|known| is_source(known) && has_item(known, &name))?, name))
}

/// The twin of the trait that `path` names, with the same type arguments.
pub fn trait_at(path: &Path) -> Option<Path> {
    twin_of_trait(path, Crate::has_bound)
}

/// The same for a trait in the path of a method, which may be one whose twin is no bound.
pub fn owner_at(path: &Path) -> Option<Path> {
    twin_of_trait(path, |known, name| known.has_bound(name) || has(known.extensions, name))
}

fn twin_of_trait(path: &Path, has_trait: fn(&Crate, &str) -> bool) -> Option<Path> {
    let (known, name) = item(path, has_trait)?;
    let last = path.segments.last()?;
    let span = names::generated(last.ident.span());
    let module = known.path_at(span);
    let twin = format_ident!("Device{name}", span = span);
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return Some(parse_quote!(#module::#twin));
    };
    let types = arguments.args.iter().filter(|argument| matches!(argument, GenericArgument::Type(_)));
    Some(parse_quote!(#module::#twin::<#(#types),*>))
}

/// Whether `path` names a trait whose `impl` has no code that a kernel runs.
pub fn is_marker(path: &Path) -> bool {
    item(path, |known, name| has(known.markers, name)).is_some()
}

/// The struct that holds the twin of the free function that `path` names.
pub fn function_at(path: &Path) -> Option<TokenStream> {
    let last = syntax::last_name(path);
    enabled().find(|known| has(known.functions, &last.to_string()))?;
    let (known, name) = item(path, |known, name| has(known.functions, name))?;
    let span = names::generated(last.span());
    let module = known.path_at(span);
    let name = Ident::new(&name, span);
    Some(quote_spanned!(span=> #module::functions::#name))
}

/// Whether a call is one such as `T::PI()`, which the host can compute.
pub fn is_float_constant(call: &ExprCall) -> bool {
    let Some(function) = syntax::as_path(&call.func) else { return false };
    let has_owner = function.qself.is_some() || function.path.segments.len() > 1;
    cfg!(feature = "num-traits")
        && has_owner
        && call.args.is_empty()
        && has(FLOAT_CONSTANTS, &syntax::last_name(&function.path).to_string())
}

/// Traits, each as the index of its crate and its name.
type Traits = BTreeSet<(usize, &'static str)>;

/// Imports the twins of the traits that are in scope at any of these names.
pub fn twins_in_scope<'a>(names: impl IntoIterator<Item = &'a Ident>) -> TokenStream {
    let traits: Traits = names.into_iter().flat_map(|name| traits_at(name.span())).collect();
    let imports = traits.into_iter().map(|(index, name)| {
        let module = CRATES[index].path_at(Span::call_site());
        let twin = format_ident!("Device{name}");
        quote!(use #module::#twin as _;)
    });
    imports.collect()
}

/// Re-exports the traits themselves that are in scope at a name.
pub fn originals_in_scope(name: &Ident) -> TokenStream {
    let exports = traits_at(name.span()).into_iter().map(|(index, name)| {
        let module = CRATES[index].path_at(Span::call_site());
        let original = format_ident!("{name}");
        quote!(pub use #module::originals::#original as _;)
    });
    exports.collect()
}

fn traits_at(span: Span) -> Traits {
    let innermost = enabled().next().and_then(|_| scope_at(span));
    std::iter::successors(innermost, ScopeRef::outer_block).flat_map(|scope| traits_of(&scope)).collect()
}

/// The traits that one block imports or implements.
fn traits_of(scope: &ScopeRef) -> Traits {
    static KNOWN: Mutex<BTreeMap<(PathBuf, usize), Traits>> = Mutex::new(BTreeMap::new());
    let own = scope.scope();
    if own.imports.is_empty() && own.globs.is_empty() && own.header.is_none() {
        return Traits::new();
    }
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    // An editor's process outlives changes to the file.
    if command_line::is_editor() {
        known.clear();
    }
    let search = || {
        let mut traits = Traits::new();
        add_traits(scope, &mut Vec::new(), &mut traits);
        traits
    };
    known.entry((scope.file.path.clone(), scope.index)).or_insert_with(search).clone()
}

/// `visited` holds the modules whose globs have been followed, as those often form cycles.
fn add_traits(scope: &ScopeRef, visited: &mut Vec<(PathBuf, usize)>, traits: &mut Traits) {
    let key = (scope.file.path.clone(), scope.index);
    if visited.contains(&key) {
        return;
    }
    visited.push(key);

    let own = scope.scope();
    let implemented = match &own.header {
        Some(Header::Impl(header)) => implemented_path(header),
        _ => None,
    };
    let is_listed = |name: &String| enabled().any(|known| known.method_traits().any(|listed| listed == name));
    let paths = own.imports.iter().map(|(_, path)| path).chain(&implemented);
    for path in paths.filter(|path| path.last().is_some_and(is_listed)) {
        if let Origin::External(path) = lookup::origin(scope, path) {
            traits.extend(
                traits_from(&path[0]).filter(|(_, name)| Some(*name) == path.last().map(String::as_str)),
            );
        }
    }
    for glob in &own.globs {
        match lookup::origin_of_import(scope, glob) {
            Origin::Own(Some(module)) => add_traits(&module, visited, traits),
            Origin::External(path) => traits.extend(traits_from(&path[0])),
            Origin::Own(None) | Origin::Globs(_) => {}
        }
    }
}

fn traits_from(name: &str) -> impl Iterator<Item = (usize, &'static str)> {
    let sources =
        CRATES.iter().enumerate().filter(move |(_, known)| known.is_enabled && has(known.names, name));
    sources.flat_map(|(index, known)| known.method_traits().map(move |name| (index, name)))
}

/// The path of the trait in `impl<..> path<..> for Type`.
fn implemented_path(header: &str) -> Option<Vec<String>> {
    let mut depth = 0;
    let mut outside_brackets = String::new();
    for character in header.replace("->", "").chars() {
        depth += i32::from(character == '<');
        outside_brackets.push(if depth == 0 { character } else { ' ' });
        depth -= i32::from(character == '>');
    }
    let words: Vec<&str> = source::words(&outside_brackets).collect();
    let end = words.iter().position(|word| *word == "for")?;
    Some(words.get(1..end)?.iter().map(|word| (*word).to_owned()).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_trait_of_an_impl() {
        let path = |header| super::implemented_path(header).map(|path| path.join("::"));
        assert_eq!(path("impl<F: for<'a> Fn() -> u8> a::Pow<F> for B<F> ").as_deref(), Some("a::Pow"));
        assert_eq!(path("impl<T> B<T> "), None);
    }
}
