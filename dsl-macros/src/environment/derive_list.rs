//! Which of std's traits a type derives.
//!
//! A kernel may compare a type field by field only if `PartialEq` is derived, not written by hand. No trait
//! tells the two apart, and a derive macro is not shown its own `#[derive]` list or those above it. So
//! those are read from the source file. Where that cannot be done, the trait needs a `#[device] impl`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Attribute, DeriveInput, Path, Token};

use super::source;

/// The derives that have twins.
const DERIVES: [&str; 4] = ["Clone", "PartialEq", "PartialOrd", "Ord"];

/// Which of [`DERIVES`] the item may have, less any whose name its file imports from another crate.
///
/// With each comes the `#[cfg]` under which it has it, or nothing if it always has.
pub fn std_derives(input: &DeriveInput) -> BTreeMap<String, TokenStream> {
    let call = proc_macro::Span::call_site();
    let text = call.local_file().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
    let code = source::only_code(&text);
    let mut found: Vec<Derive> = in_attributes(&input.attrs).into_iter().map(Derive::always).collect();
    found.extend(
        in_source(&text, &code, call.line(), call.column(), &input.ident.to_string()).unwrap_or_default(),
    );
    let mut derives = BTreeMap::new();
    for name in DERIVES {
        let conditions: Vec<&Vec<String>> =
            found.iter().filter(|derive| derive.name == name).map(|derive| &derive.predicates).collect();
        if !conditions.is_empty() && !is_imported(&code, name) {
            derives.insert(name.to_owned(), cfg_of_any(&conditions));
        }
    }
    derives
}

struct Derive {
    name: String,
    /// Those of the `cfg_attr`s around it.
    predicates: Vec<String>,
}

impl Derive {
    fn always(name: String) -> Self {
        Self { name, predicates: Vec::new() }
    }
}

fn cfg_of_any(conditions: &[&Vec<String>]) -> TokenStream {
    if conditions.iter().any(|predicates| predicates.is_empty()) {
        return TokenStream::new();
    }
    let conditions =
        conditions.iter().filter_map(|predicates| predicates.join(",").parse::<TokenStream>().ok());
    quote!(#[cfg(any(#(all(#conditions)),*))])
}

/// The derives in the attributes that the macro is shown, which are those below its own.
pub fn in_attributes(attrs: &[Attribute]) -> BTreeSet<String> {
    let mut derives = BTreeSet::new();
    for attr in attrs.iter().filter(|attr| attr.path().is_ident("derive")) {
        if let Ok(paths) = attr.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated) {
            derives.extend(paths.iter().filter_map(Path::get_ident).map(Ident::to_string));
        }
    }
    derives
}

/// Whether `code` has a `use` of this name that is not from std.
fn is_imported(code: &str, name: &str) -> bool {
    let may_be_in_use = |c: char| c.is_alphanumeric() || c.is_whitespace() || "_:{},*$".contains(c);
    code.split(';').any(|statement| {
        let end = statement.rsplit(|c| !may_be_in_use(c)).next().unwrap_or_default();
        let path: Vec<&str> = source::words(end).skip_while(|word| *word != "use").collect();
        path.contains(&name) && !path.contains(&"std") && !path.contains(&"core")
    })
}

/// The derives in the list at this position and in the lists just above it, if they are those of `item`.
fn in_source(text: &str, code: &str, line: usize, column: usize, item: &str) -> Option<Vec<Derive>> {
    let (before, after) = code.split_at(byte_offset(code, line, column)?);
    let (mut earlier, list_start) = before.rsplit_once("#[")?;
    let (list_end, following) = after.split_once(']')?;
    let is_this_item = match declared_name(following) {
        Some(name) if !name.starts_with(['$', '[']) => name == item,
        // In a `macro_rules!` the item need not be written out. But another derive's output is at that derive.
        _ => list_end.split([',', ')']).next()?.trim().ends_with("DeviceType"),
    };
    if list_start.contains(']') || !is_this_item {
        return None;
    }
    let file = File { text, code };
    let contents = |before: &str, length: usize| before.len() + 2..before.len() + 2 + length;
    let mut derives = file.derives_in(contents(earlier, list_start.len() + list_end.len()));
    while let Some((rest, attribute)) = split_last_attribute(earlier) {
        derives.extend(file.derives_in(contents(rest, attribute.len())));
        earlier = rest;
    }
    Some(derives)
}

/// Where the character at a line and column is, both counted from 1.
fn byte_offset(code: &str, line: usize, column: usize) -> Option<usize> {
    let line_start: usize = code.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
    let (in_line, _) = code[line_start..].lines().next()?.char_indices().nth(column.checked_sub(1)?)?;
    Some(line_start + in_line)
}

/// For code that ends with `#[attribute]`: what comes before that, and what is between the brackets.
fn split_last_attribute(code: &str) -> Option<(&str, &str)> {
    let (rest, attribute) = code.trim_end().strip_suffix(']')?.rsplit_once("#[")?;
    if attribute.contains(']') { None } else { Some((rest, attribute)) }
}

struct File<'a> {
    text: &'a str,
    /// The text with its strings and comments blanked.
    code: &'a str,
}

impl File<'_> {
    /// The derives in the attribute at this range of the code: `derive(A, B)`, or a `cfg_attr` with such.
    fn derives_in(&self, attribute: Range<usize>) -> Vec<Derive> {
        let Some((name, _)) = self.code[attribute.clone()].split_once('(') else { return Vec::new() };
        let arguments = self.arguments(attribute.start + name.len() + 1);
        match (name.trim(), &arguments[..]) {
            ("derive", names) => {
                names.iter().map(|name| Derive::always(self.code[name.clone()].trim().to_owned())).collect()
            }
            // A macro's `$predicate` is not in the source.
            ("cfg_attr", [predicate, attributes @ ..]) if !self.code[predicate.clone()].contains('$') => {
                let mut derives: Vec<Derive> =
                    attributes.iter().cloned().flat_map(|inner| self.derives_in(inner)).collect();
                derives.iter_mut().for_each(|derive| derive.predicates.push(self.text_of(predicate.clone())));
                derives
            }
            _ => Vec::new(),
        }
    }

    /// The ranges of the arguments between the parenthesis before `start` and the one that closes it.
    fn arguments(&self, start: usize) -> Vec<Range<usize>> {
        let mut arguments = Vec::new();
        let mut argument_start = start;
        let mut depth = 0;
        for (offset, character) in self.code[start..].char_indices() {
            match character {
                '(' => depth += 1,
                ')' if depth > 0 => depth -= 1,
                ',' | ')' if depth == 0 => {
                    arguments.push(argument_start..start + offset);
                    argument_start = start + offset + 1;
                    if character == ')' {
                        break;
                    }
                }
                _ => {}
            }
        }
        arguments
    }

    /// Blanking keeps the number of characters, but not of bytes.
    fn text_of(&self, range: Range<usize>) -> String {
        let skipped = self.code[..range.start].chars().count();
        self.text.chars().skip(skipped).take(self.code[range].chars().count()).collect()
    }
}

/// The name of the struct or enum that `code` starts with, after any attributes.
fn declared_name(code: &str) -> Option<&str> {
    let mut depth = 0;
    let mut previous = ' ';
    for (index, character) in code.char_indices() {
        let starts_word = !previous.is_alphanumeric() && previous != '_';
        match character {
            '[' | '(' => depth += 1,
            ']' | ')' => depth -= 1,
            ';' | '{' | '}' if depth <= 0 => return None,
            _ if depth <= 0 && starts_word => {
                let rest = &code[index..];
                let after_keyword = rest.strip_prefix("struct").or_else(|| rest.strip_prefix("enum"));
                if let Some(after_keyword) = after_keyword
                    && after_keyword.starts_with(char::is_whitespace)
                {
                    let ends_name = |c: char| c.is_whitespace() || "<({;".contains(c);
                    return after_keyword.split(ends_name).find(|word| !word.is_empty());
                }
            }
            _ => {}
        }
        previous = character;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::is_imported;
    use crate::environment::source::only_code;

    /// Each derive, followed by its predicates.
    fn in_source(text: &str, line: usize, column: usize, item: &str) -> Option<Vec<String>> {
        let derives = super::in_source(text, &only_code(text), line, column, item)?;
        Some(derives.into_iter().map(|derive| derive.name + &derive.predicates.concat()).collect())
    }

    #[test]
    fn reads_the_lists_of_one_item_only() {
        let text = "#[derive(Ord)]\nstruct A;\n/// B\n#[derive(Clone)]\n#[repr(C)]\n#[derive(\n  Copy, // PartialEq,\n  DeviceType,\n)]\n#[doc = \"a struct C;\"] pub(crate) enum B<T> {}";
        assert_eq!(in_source(text, 8, 3, "B").unwrap(), ["Copy", "DeviceType", "", "Clone"]);
    }

    #[test]
    fn finds_imports_from_other_crates() {
        assert!(is_imported("#[cfg(a)] pub use other::{Eq, Ord};", "Ord"));
        assert!(!is_imported("use std::cmp::Ord;", "Ord"));
        assert!(!is_imported("fn f() -> impl Sized + use<> {} #[derive(Ord)] struct A;", "Ord"));
    }

    #[test]
    fn reads_the_predicates_of_conditional_lists() {
        let text =
            "#[cfg_attr(any(a, b = \"é)\"), derive(Ord))] #[cfg_attr(c, derive(DeviceType))] struct A;";
        assert_eq!(in_source(text, 1, 66, "A").unwrap(), ["DeviceTypec", "Ordany(a, b = \"é)\")"]);
    }

    #[test]
    fn passes_over_the_lists_of_a_neighbour() {
        let text = "#[derive(PartialEq)] struct A; make!(B, DeviceType); #[derive(Debug)] struct B;";
        assert_eq!(in_source(text, 1, 41, "B"), None);
        assert_eq!(in_source("#[derive(PartialEq, Second)] struct A;", 1, 21, "SecondA"), None);
        assert_eq!(in_source("#[derive(PartialEq, Second)] struct $a;", 1, 21, "SecondA"), None);
        assert_eq!(
            in_source("#[derive(PartialEq, DeviceType)] struct $a;", 1, 21, "A").unwrap()[0],
            "PartialEq"
        );
    }
}
