//! Which of std's traits a type derives.
//!
//! A kernel may compare a type field by field only if `PartialEq` is derived, not written by hand. No trait
//! tells the two apart, and a derive macro is not shown its own `#[derive]` list or those above it. So
//! those are read from the source file. Where that cannot be done, the trait needs a `#[device] impl`.

use proc_macro2::Ident;
use syn::punctuated::Punctuated;
use syn::{Attribute, Path, Token};

pub fn in_attributes(attrs: &[Attribute]) -> Vec<String> {
    let lists = attrs.iter().filter(|attr| attr.path().is_ident("derive"));
    let paths =
        lists.filter_map(|attr| attr.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated).ok());
    paths.flatten().filter_map(|path| path.get_ident().map(Ident::to_string)).collect()
}

/// The list that holds the derive being expanded, and the lists just above it.
pub fn in_source() -> Vec<String> {
    let derive = proc_macro::Span::call_site();
    let text = derive.local_file().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
    around(&text, derive.line(), derive.column()).unwrap_or_default()
}

fn around(text: &str, line: usize, column: usize) -> Option<Vec<String>> {
    let code = |line: &str| line.split("//").next().unwrap_or_default().to_owned();
    let lines: Vec<String> = text.lines().map(code).collect();
    let (above, rest) = lines.split_at_checked(line.checked_sub(1)?)?;
    let (split, _) = rest.first()?.char_indices().nth(column.checked_sub(1)?)?;
    let before = format!("{}\n{}", above.join("\n"), &rest[0][..split]);
    let after: String =
        [&rest[0][split..]].into_iter().chain(rest[1..].iter().take(64).map(String::as_str)).collect();

    let (mut earlier, head) = before.rsplit_once("#[")?;
    let mut attributes = vec![format!("{head}{}", after.split_once(']')?.0)];
    while let Some((rest, attribute)) =
        earlier.trim_end().strip_suffix(']').and_then(|text| text.rsplit_once("#["))
    {
        if attribute.contains(']') {
            break;
        }
        attributes.push(attribute.to_owned());
        earlier = rest;
    }
    let lists = attributes
        .iter()
        .filter_map(|text| text.trim().strip_prefix("derive")?.trim().strip_prefix('(')?.strip_suffix(')'));
    Some(
        lists
            .filter(|list| !list.contains("/*"))
            .flat_map(|list| list.split(','))
            .map(|name| name.trim().to_owned())
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::around;

    #[test]
    fn reads_the_lists_of_one_item_only() {
        let text = "#[derive(Ord)]\nstruct A;\n/// B\n#[derive(Clone)]\n#[repr(C)]\n#[derive(\n  Copy, // PartialEq,\n  DeviceType,\n)]";
        assert_eq!(around(text, 8, 3).unwrap(), ["Copy", "DeviceType", "", "Clone"]);
    }

    #[test]
    fn passes_over_conditional_lists() {
        let text = "#[cfg_attr(test, derive(PartialEq))] #[derive(DeviceType, Clone)] struct A;";
        assert_eq!(around(text, 1, 47).unwrap(), ["DeviceType", "Clone"]);
    }
}
