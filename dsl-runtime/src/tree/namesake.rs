//! Whether the twin that a path led to is that of the function which the path means on the host.
//!
//! They differ where a function with no twin has taken the name. A free function of the user's is known by its type, and
//! any other by the name that rustc gives it.

use std::any::{TypeId, type_name};

use super::{Body, Fact};

/// The crates whose functions have their twins in Terrane.
const TWINNED_CRATES: [&str; 9] =
    ["core", "alloc", "std", "glam", "half", "num_complex", "num_traits", "rand_core", "terrane"];

#[derive(Clone, Copy)]
pub struct Namesakes {
    twin: fn() -> &'static str,
    original: fn() -> &'static str,
    original_type: fn() -> TypeId,
}

impl Namesakes {
    pub(super) const fn of<Twin, Original>() -> Self {
        Self {
            twin: type_name::<Twin>,
            original: type_name::<Original>,
            original_type: typeid::of::<Original>,
        }
    }

    /// The path of the function that the host calls.
    pub(crate) fn original(self) -> &'static str {
        without_arguments((self.original)())
    }

    pub(crate) fn agree(self, callee: Body) -> bool {
        if let Some(Fact::Original(original_type)) = callee.facts.first() {
            return original_type() == (self.original_type)();
        }
        // An included method is inherent, as is its twin, so no other can come before it.
        if callee.included().is_some() {
            return true;
        }
        let original = self.original();
        let twin = without_arguments((self.twin)());
        let twin =
            twin.strip_suffix("::twin").or(twin.strip_suffix("__must_be_marked_device")).unwrap_or(twin);
        let stands_for_it = declaring_crate(twin) == "terrane"
            && TWINNED_CRATES.contains(&declaring_crate(original))
            && twin.rsplit("::").next() == original.rsplit("::").next();
        twin == original || stands_for_it
    }
}

/// Each place in a path that is inside exactly `depth` pairs of angle brackets. An opening bracket is outside its pair.
fn places_at(path: &str, depth: isize) -> impl Iterator<Item = usize> {
    let mut open = 0;
    path.char_indices().filter_map(move |(index, character)| {
        let is_there = open == depth;
        match character {
            '<' => open += 1,
            '>' if !path[..index].ends_with('-') => open -= 1,
            _ => {}
        }
        is_there.then_some(index)
    })
}

/// A function's path without its own generic arguments.
pub(super) fn without_arguments(path: &str) -> &str {
    let last_bracket = path.ends_with('>').then(|| places_at(path, 0).last()).flatten();
    last_bracket.map_or(path, |bracket| &path[..bracket])
}

/// The crate of a function, or of its trait if the path starts with `<Type as Trait>`.
fn declaring_crate(path: &str) -> &str {
    let of_trait =
        path.starts_with('<').then(|| places_at(path, 1).find_map(|at| path[at..].strip_prefix(" as ")));
    of_trait.flatten().unwrap_or(path).split("::").next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::any::type_name_of_val as name;

    use super::{declaring_crate, without_arguments};

    /// std does not promise the form of these names.
    #[test]
    fn takes_rustcs_names_apart() {
        assert_eq!(without_arguments(name(&drop::<(fn() -> u8, Option<u8>)>)), "core::mem::drop");
        assert_eq!(without_arguments(name(&Option::<u8>::is_some)), "core::option::Option<u8>::is_some");
        assert_eq!(declaring_crate(name(&u32::pow)), "core");
        assert_eq!(declaring_crate(name(&<Option<u8> as crate::DeviceType>::__encode)), "terrane");
    }
}
