//! The names that a module's tokens mention, macros' bodies included.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};

#[derive(Default)]
pub struct Words {
    pub all: BTreeSet<String>,
    /// Those that `::` follows.
    pub before_paths: BTreeSet<String>,
    /// What its `cfg`s ask about, each as a name and perhaps a quoted value.
    pub conditions: BTreeSet<(String, Option<String>)>,
}

impl Words {
    pub fn of(tokens: TokenStream) -> Self {
        let mut words = Self::default();
        words.add(tokens);
        words
    }

    pub fn add(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for (index, token) in tokens.iter().enumerate() {
            let word = match token {
                TokenTree::Group(group) => {
                    self.add(group.stream());
                    continue;
                }
                TokenTree::Ident(word) => word.to_string(),
                TokenTree::Punct(_) | TokenTree::Literal(_) => continue,
            };
            match (&*word, &tokens[index + 1..]) {
                (
                    "cfg",
                    [TokenTree::Group(group), ..] | [TokenTree::Punct(_), TokenTree::Group(group), ..],
                ) => {
                    self.add_conditions(group.stream());
                }
                ("cfg_attr", [TokenTree::Group(group), ..]) => {
                    self.add_conditions(
                        group.stream().into_iter().take_while(|token| !is(token, ',')).collect(),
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

    fn add_conditions(&mut self, predicate: TokenStream) {
        let tokens: Vec<_> = predicate.into_iter().collect();
        for part in tokens.split(|token| is(token, ',')) {
            match part {
                [TokenTree::Ident(_), TokenTree::Group(group)] => self.add_conditions(group.stream()),
                [TokenTree::Ident(name)] => _ = self.conditions.insert((name.to_string(), None)),
                [TokenTree::Ident(name), _, TokenTree::Literal(value)] => {
                    self.conditions.insert((name.to_string(), Some(value.to_string())));
                }
                _ => {}
            }
        }
    }
}

fn is(token: &TokenTree, punctuation: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == punctuation)
}
