//! Which of std's traits a type derives.
//!
//! A kernel may compare a type field by field only if `PartialEq` is derived, not written by hand. No trait
//! tells the two apart, and a derive macro is not shown its own `#[derive]` list or those above it. So
//! those are read from the source file. Where that cannot be done, the trait needs a `#[device] impl`.

use std::collections::BTreeSet;

use proc_macro2::Ident;
use syn::punctuated::Punctuated;
use syn::{Attribute, DeriveInput, Path, Token};

use super::source;

/// The derives that have twins.
const DERIVES: [&str; 4] = ["Clone", "PartialEq", "PartialOrd", "Ord"];

/// Which of [`DERIVES`] the item has, less any whose name its file imports from another crate.
pub fn std_derives(input: &DeriveInput) -> BTreeSet<String> {
    let call = proc_macro::Span::call_site();
    let code = call.local_file().map(source::read_code).unwrap_or_default();
    let mut derives = in_attributes(&input.attrs);
    derives
        .extend(in_source(&code, call.line(), call.column(), &input.ident.to_string()).unwrap_or_default());
    derives.retain(|name| DERIVES.contains(&name.as_str()) && !is_imported(&code, name));
    derives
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
fn in_source(code: &str, line: usize, column: usize, item: &str) -> Option<Vec<String>> {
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
    let mut derives = derives_in(&format!("{list_start}{list_end}"));
    while let Some((rest, attribute)) = split_last_attribute(earlier) {
        derives.extend(derives_in(attribute));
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

/// The names in `derive(A, B)`. Any other attribute has none.
fn derives_in(attribute: &str) -> Vec<String> {
    let arguments = attribute.trim().strip_prefix("derive").unwrap_or_default().trim();
    match arguments.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
        Some(list) => list.split(',').map(|name| name.trim().to_owned()).collect(),
        None => Vec::new(),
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
    use super::{in_source, is_imported};
    use crate::environment::source::only_code;

    #[test]
    fn reads_the_lists_of_one_item_only() {
        let text = "#[derive(Ord)]\nstruct A;\n/// B\n#[derive(Clone)]\n#[repr(C)]\n#[derive(\n  Copy, // PartialEq,\n  DeviceType,\n)]\n#[doc = \"a struct C;\"] pub(crate) enum B<T> {}";
        assert_eq!(in_source(&only_code(text), 8, 3, "B").unwrap(), ["Copy", "DeviceType", "", "Clone"]);
    }

    #[test]
    fn finds_imports_from_other_crates() {
        assert!(is_imported("#[cfg(a)] pub use other::{Eq, Ord};", "Ord"));
        assert!(!is_imported("use std::cmp::Ord;", "Ord"));
        assert!(!is_imported("fn f() -> impl Sized + use<> {} #[derive(Ord)] struct A;", "Ord"));
    }

    #[test]
    fn passes_over_conditional_lists() {
        let text = "#[cfg_attr(test, derive(PartialEq))] #[derive(DeviceType, Clone)] struct A;";
        assert_eq!(in_source(text, 1, 47, "A").unwrap(), ["DeviceType", "Clone"]);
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
