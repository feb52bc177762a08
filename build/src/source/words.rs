//! The names that a module's tokens mention, macros' bodies included.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

#[derive(Default)]
pub struct Words {
    pub all: BTreeSet<String>,
    /// Those that `::` follows.
    pub before_paths: BTreeSet<String>,
    /// What its `cfg`s ask about, each as a name and perhaps a quoted value.
    pub conditions: BTreeSet<(String, Option<String>)>,
    pub has_static: bool,
}

impl Words {
    pub fn of(tokens: TokenStream) -> Self {
        let mut words = Self::default();
        words.add(tokens);
        words
    }

    pub fn add(&mut self, tokens: TokenStream) {
        self.add_within(tokens, false);
    }

    /// `only_adds` says that these are the tokens of an attribute on an item, whose `cfg` at most adds that item.
    fn add_within(&mut self, tokens: TokenStream, only_adds: bool) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            let word = match token {
                TokenTree::Group(group) => {
                    let is_inner = index > 0 && is(&tokens[index - 1], '!');
                    let is_attribute = group.delimiter() == Delimiter::Bracket;
                    self.add_within(
                        group.stream(),
                        is_attribute && (is_inner || starts_item(tokens.get(index + 1))),
                    );
                    continue;
                }
                TokenTree::Ident(word) => word.to_string(),
                TokenTree::Punct(_) | TokenTree::Literal(_) => continue,
            };
            match (&*word, &tokens[index + 1..]) {
                ("static", _) => self.has_static |= index == 0 || !is(&tokens[index - 1], '\''),
                (
                    "cfg",
                    [TokenTree::Group(group), ..] | [TokenTree::Punct(_), TokenTree::Group(group), ..],
                ) => {
                    self.add_conditions(group.stream(), only_adds);
                }
                ("cfg_attr", [TokenTree::Group(group), ..]) => {
                    self.add_conditions(
                        group.stream().into_iter().take_while(|token| !is(token, ',')).collect(),
                        true,
                    );
                }
                (_, [first, second, ..]) if is(first, ':') && is(second, ':') => {
                    _ = self.before_paths.insert(word.clone())
                }
                _ => {}
            }
            self.all.insert(word);
        }
    }

    /// A `test` that only adds items, such as a module of tests, changes nothing that a kernel calls.
    fn add_conditions(&mut self, predicate: TokenStream, only_adds: bool) {
        let tokens: Vec<_> = predicate.into_iter().collect();
        for part in tokens.split(|token| is(token, ',')) {
            match part {
                [TokenTree::Ident(operator), TokenTree::Group(group)] => {
                    self.add_conditions(group.stream(), only_adds && operator != "not");
                }
                [TokenTree::Ident(name)] if name == "test" && only_adds => {}
                [TokenTree::Ident(name)] => _ = self.conditions.insert((name.to_string(), None)),
                [TokenTree::Ident(name), _, TokenTree::Literal(value)] => {
                    self.conditions.insert((name.to_string(), Some(value.to_string())));
                }
                _ => {}
            }
        }
    }
}

fn starts_item(token: Option<&TokenTree>) -> bool {
    const KEYWORDS: [&str; 13] = [
        "const",
        "enum",
        "extern",
        "fn",
        "impl",
        "macro_rules",
        "mod",
        "pub",
        "static",
        "struct",
        "trait",
        "type",
        "use",
    ];
    token.is_some_and(|token| is(token, '#') || KEYWORDS.contains(&&*token.to_string()))
}

fn is(token: &TokenTree, punctuation: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == punctuation)
}
