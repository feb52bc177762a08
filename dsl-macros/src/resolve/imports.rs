//! Reads the tree of a `use` item.

use super::scan::Token;
use super::scopes::Scope;

/// Adds the imports of a tree, whose `tokens` lie between `use` and `;`.
pub fn add(tokens: &[Token], scope: &mut Scope) {
    let mut path: Vec<String> = Vec::new();
    // The length of the path at each open brace.
    let mut prefixes = Vec::new();
    let mut tokens = tokens.iter().map(|token| token.text).peekable();
    while let Some(token) = tokens.next() {
        match token {
            "::" | "$" => {}
            "{" => prefixes.push(path.len()),
            "}" => _ = prefixes.pop(),
            "," => path.truncate(prefixes.last().copied().unwrap_or(0)),
            "*" => scope.globs.push(path.clone()),
            name => {
                if name != "self" || path.is_empty() {
                    path.push(name.to_owned());
                }
                let bound = match tokens.peek() {
                    Some(&"::") => None,
                    Some(&"as") => tokens.nth(1).map(str::to_owned),
                    _ => path.last().cloned(),
                };
                scope.imports.extend(bound.map(|name| (name, path.clone())));
            }
        }
    }
}
