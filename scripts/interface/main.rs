//! Prints the public items in the file of rustdoc's JSON that its argument names.

use public_api::PublicItem;
use std::collections::HashSet;

/// Traits that only the compiler or the macros can name.
const UNNAMEABLE: [&str; 4] = ["::Freeze", "::UnsafeUnpin", "::StructuralPartialEq", "terrane::lang::"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::env::args().nth(1).ok_or("usage: interface FILE.json")?;
    let api = public_api::Builder::from_rustdoc_json(file).omit_blanket_impls(true).build()?;
    let trait_impls: HashSet<_> =
        api.items().filter(|item| implemented(&item.to_string()).is_some()).map(PublicItem::id).collect();
    let mut lines = HashSet::new();
    for item in api.items() {
        let line = item.to_string();
        let is_implied =
            line.contains(" fn ") && item.parent_id().is_some_and(|id| trait_impls.contains(&id));
        let is_hidden =
            implemented(&line).is_some_and(|name| UNNAMEABLE.iter().any(|part| name.contains(part)));
        // What lies within a re-exported module is listed at its home.
        let is_repeat =
            ["atomic", "warp", "wide"].iter().any(|name| line.contains(&format!("prelude::{name}::")));
        if !is_implied && !is_hidden && !is_repeat && lines.insert(line.clone()) {
            println!("{line}");
        }
    }
    Ok(())
}

/// The trait, if `line` is an `impl` of one.
fn implemented(line: &str) -> Option<&str> {
    let (head, _) = line.strip_prefix("impl")?.split_once(" for ")?;
    head.split_whitespace().rfind(|word| word.contains("::"))
}
