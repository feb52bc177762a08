//! Finds the scopes of a source file.
//!
//! It goes by keywords and brackets alone. syn would be too slow, as cargo builds macros with no optimisation, and would
//! not look into the calls of macros.

use std::collections::HashSet;
use std::path::PathBuf;

use super::scopes::{Declaration, File, Header, Scope};
use super::{conditions, imports};
use crate::environment::source;

/// A word, `::`, `->` or one other character.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    offset: usize,
}

const KEYWORDS: [&str; 8] = ["enum", "fn", "impl", "mod", "struct", "trait", "type", "use"];

pub fn file(path: PathBuf, text: &str) -> File {
    let code = source::only_code(text);
    let mut lines = vec![0];
    lines.extend(code.match_indices('\n').map(|(offset, _)| offset + 1));
    let tokens = tokens(&code);
    let mut scanner = Scanner {
        text,
        code: &code,
        lines: &lines,
        tokens: &tokens,
        scopes: vec![Scope { range: 0..code.len(), ..Scope::default() }],
        names_in_macros: HashSet::new(),
        forwarding_macros: HashSet::new(),
        open: vec![Bracket::default()],
    };
    let mut index = 0;
    while index < tokens.len() {
        index = scanner.step(index);
    }
    let Scanner { scopes, names_in_macros, forwarding_macros, .. } = scanner;
    File { path, code, lines, written_scopes: scopes.len(), scopes, names_in_macros, forwarding_macros }
}

fn tokens(code: &str) -> Vec<Token<'_>> {
    let is_in_word = |byte| matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..);
    let bytes = code.as_bytes();
    let mut tokens = Vec::new();
    let mut end = 0;
    while end < bytes.len() {
        let mut offset = end;
        end += 1;
        match bytes[offset] {
            b' ' | b'\n' | b'\r' | b'\t' => continue,
            b':' if bytes.get(end) == Some(&b':') => end += 1,
            b'-' if bytes.get(end) == Some(&b'>') => end += 1,
            first if is_in_word(first) => {
                // A raw name keeps its `r#` only where it would else be a keyword to the scanner.
                let is_raw = code[offset..].starts_with("r#");
                end += usize::from(is_raw);
                while end < bytes.len() && is_in_word(bytes[end]) {
                    end += 1;
                }
                if is_raw && !KEYWORDS.contains(&&code[offset + 2..end]) {
                    offset += 2;
                }
            }
            _ => {}
        }
        tokens.push(Token { text: &code[offset..end], offset });
    }
    tokens
}

fn is_capitalised(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
}

/// An open bracket of any kind, and the item that is being read directly within it.
#[derive(Default)]
struct Bracket {
    /// The scope of this bracket if it is a brace, or else of the innermost one around it.
    scope: usize,
    /// The index of the opening token.
    opening: usize,
    is_macro_call: bool,
    is_in_macro: bool,
    is_enum: bool,
    /// The index of the item's first token.
    item_start: usize,
    /// The index of its keyword, once that has been seen.
    keyword: Option<usize>,
}

struct Scanner<'a> {
    /// The file as it is written.
    text: &'a str,
    code: &'a str,
    lines: &'a [usize],
    tokens: &'a [Token<'a>],
    scopes: Vec<Scope>,
    names_in_macros: HashSet<String>,
    forwarding_macros: HashSet<String>,
    /// The first stands for the file.
    open: Vec<Bracket>,
}

impl<'a> Scanner<'a> {
    fn word(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    fn has_word(&self, range: std::ops::Range<usize>, word: &str) -> bool {
        self.tokens[range].iter().any(|token| token.text == word)
    }

    fn innermost(&mut self) -> &mut Bracket {
        self.open.last_mut().expect("the file's own is never closed")
    }

    /// Reads a token, and gives the index of the next to read.
    fn step(&mut self, index: usize) -> usize {
        match self.word(index) {
            "(" | "[" | "{" => self.open_bracket(index),
            ")" | "]" | "}" if self.open.len() > 1 => self.close_bracket(index),
            ";" => self.end_item(index, None),
            // `use<..>` is a bound.
            "use" if self.word(index + 1) != "<" => {
                let end = (index..self.tokens.len()).find(|&end| self.word(end) == ";").unwrap_or(index + 1);
                self.import(index, end);
                return end;
            }
            "fn" | "impl" | "trait" | "mod" | "enum" | "struct" | "type" => {
                self.innermost().keyword.get_or_insert(index);
            }
            "tt" => self.token_tree_fragment(),
            word if is_capitalised(word) => self.capitalised_name(index),
            _ => {}
        }
        index + 1
    }

    /// Adds the imports of the `use` that starts at `keyword` and ends at `end`.
    fn import(&mut self, keyword: usize, end: usize) {
        let &mut Bracket { scope, item_start, .. } = self.innermost();
        if self.is_dropped(item_start, keyword) {
            return;
        }
        let is_private = self.is_private(item_start, keyword);
        let scope = &mut self.scopes[scope];
        let count = scope.imports.len();
        imports::add(&self.tokens[keyword + 1..end], scope);
        if is_private {
            scope.private_names.extend(scope.imports[count..].iter().map(|(name, _)| name.clone()));
        }
    }

    /// Whether the tokens before an item's keyword surely give it no visibility.
    fn is_private(&self, start: usize, keyword: usize) -> bool {
        !self.has_word(start..keyword, "pub") && !self.has_word(start..keyword, "$")
    }

    /// Whether a `#[cfg]` among the tokens before an item's keyword is known not to hold.
    fn is_dropped(&self, start: usize, keyword: usize) -> bool {
        let is_cfg = |&index: &usize| [0, 1, 2].map(|step| self.word(index + step)) == ["#", "[", "cfg"];
        (start..keyword).filter(is_cfg).any(|index| {
            let Some(end) = (index..keyword).find(|&end| self.word(end) == "]") else { return false };
            conditions::holds(self.written(self.tokens[index + 2].offset, self.tokens[end].offset))
                == Some(false)
        })
    }

    /// The text between two offsets of the code, with its strings. The two have the same number of characters.
    fn written(&self, start: usize, end: usize) -> &'a str {
        let in_text = |offset: usize| {
            if self.text.len() == self.code.len() {
                return offset;
            }
            let characters = self.code[..offset].chars().count();
            self.text.char_indices().nth(characters).map_or(self.text.len(), |(offset, _)| offset)
        };
        &self.text[in_text(start)..in_text(end)]
    }

    fn capitalised_name(&mut self, index: usize) {
        let name = self.word(index);
        let next = self.word(index + 1);
        let previous = self.word(index.wrapping_sub(1));
        if self.innermost().is_enum && matches!(previous, "{" | "," | "]") {
            self.declare(name, Declaration::Variant { is_unit: !matches!(next, "(" | "{") });
        } else if self.innermost().is_macro_call && !matches!(next, "::" | "<") {
            self.names_in_macros.insert(name.to_owned());
        }
    }

    /// Notes the innermost `macro_rules!` around a `tt`, unless it is marked.
    fn token_tree_fragment(&mut self) {
        let is_definition = |rules: &Bracket| self.word(rules.opening.wrapping_sub(3)) == "macro_rules";
        if let Some([outside, rules]) = self.open.array_windows().rfind(|[_, rules]| is_definition(rules))
            && !self.may_have_macro_attribute(outside.item_start, rules.opening)
        {
            self.forwarding_macros.insert(self.word(rules.opening - 1).to_owned());
        }
    }

    fn open_bracket(&mut self, index: usize) {
        let is_macro_call =
            self.word(index.wrapping_sub(1)) == "!" || self.word(index.wrapping_sub(2)) == "!";
        let &mut Bracket { mut scope, is_in_macro, keyword, .. } = self.innermost();
        let mut is_enum = false;
        if self.word(index) == "{" {
            is_enum = keyword.is_some_and(|keyword| self.word(keyword) == "enum");
            let new = self.new_scope(scope, keyword, index);
            scope = self.scopes.len();
            self.scopes.push(new);
        }
        self.open.push(Bracket {
            scope,
            opening: index,
            is_macro_call,
            is_in_macro: is_in_macro || is_macro_call,
            is_enum,
            item_start: index + 1,
            keyword: None,
        });
    }

    /// The scope that opens at `brace`, for the item with this `keyword`.
    fn new_scope(&self, parent: usize, keyword: Option<usize>, brace: usize) -> Scope {
        let start = self.tokens[brace].offset;
        let mut scope = Scope { range: start..self.code.len(), parent: Some(parent), ..Scope::default() };
        let Some(keyword) = keyword else { return scope };
        let mut generics = keyword + 2;
        match self.word(keyword) {
            "mod" => scope.module_name = Some(self.word(brace - 1).to_owned()),
            "trait" => scope.header = Some(Header::Trait),
            "impl" => {
                scope.header = Some(Header::Impl(self.code[self.tokens[keyword].offset..start].to_owned()));
                generics = keyword + 1;
            }
            _ => {}
        }
        if self.word(generics) == "<" {
            let names = self.generic_parameters(generics, brace);
            scope.declarations.extend(names.into_iter().map(|name| (name, Declaration::Type)));
        }
        scope
    }

    /// The names in the list whose `<` is at `start`. It ends before `limit`.
    fn generic_parameters(&self, start: usize, limit: usize) -> Vec<String> {
        let mut names = Vec::new();
        let mut depth = 0;
        for index in start..limit {
            match self.word(index) {
                "<" | "(" => depth += 1,
                ">" | ")" if depth == 1 => break,
                ">" | ")" => depth -= 1,
                name if depth == 1 && matches!(self.word(index - 1), "<" | ",") => {
                    names.push(name.to_owned())
                }
                _ => {}
            }
        }
        names
    }

    fn close_bracket(&mut self, index: usize) {
        let closed = self.open.pop().expect("a bracket is open");
        if self.word(closed.opening) == "{" {
            self.scopes[closed.scope].range.end = self.tokens[index].offset;
            self.end_item(index, Some(closed));
        }
    }

    /// Declares the item that ends at `last`, which is a `;` or the end of its `body`.
    fn end_item(&mut self, last: usize, body: Option<Bracket>) {
        let start = std::mem::replace(&mut self.innermost().item_start, last + 1);
        let Some(keyword) = self.innermost().keyword.take() else { return };
        let scope = self.innermost().scope;
        // Members are not in scope by their names.
        if self.scopes[scope].header.is_some() || self.is_dropped(start, keyword) {
            return;
        }
        let declaration = match (self.word(keyword), body) {
            ("mod" | "enum", Some(body)) => Declaration::Scope(body.scope),
            ("mod", None) => Declaration::ModuleFile(self.path_attribute(start, keyword)),
            ("trait", Some(body)) => Declaration::Trait {
                may_be_marked: self.innermost().is_in_macro || self.may_have_macro_attribute(start, keyword),
                may_have_own_values: self.has_word(keyword..body.opening, ":")
                    || self.has_constant_of_self(body.opening, last),
            },
            ("fn", Some(_)) => {
                Declaration::Function(self.tokens[keyword].offset..self.tokens[last].offset + 1)
            }
            ("struct" | "type", _) => Declaration::Type,
            _ => return,
        };
        let name = self.word(keyword + 1);
        if self.is_private(start, keyword) && !self.innermost().is_in_macro {
            self.scopes[scope].private_names.push(name.to_owned());
        }
        self.declare(name, declaration);
    }

    fn declare(&mut self, name: &str, declaration: Declaration) {
        if self.innermost().is_in_macro {
            self.names_in_macros.insert(name.to_owned());
        }
        // The items in a macro's call are most likely written out beside it.
        let outside = self.open.iter().rfind(|bracket| !bracket.is_macro_call);
        let scope = outside.map_or(0, |bracket| bracket.scope);
        self.scopes[scope].declarations.push((name.to_owned(), declaration));
    }

    fn may_have_macro_attribute(&self, start: usize, end: usize) -> bool {
        const INERT: [&str; 10] = [
            "allow",
            "cfg",
            "deny",
            "deprecated",
            "diagnostic",
            "doc",
            "expect",
            "macro_export",
            "must_use",
            "warn",
        ];
        (start..end).any(|index| {
            self.word(index) == "#" && self.word(index + 1) == "[" && !INERT.contains(&self.word(index + 2))
        })
    }

    /// Whether the type of a constant between two tokens names `Self`.
    fn has_constant_of_self(&self, start: usize, end: usize) -> bool {
        (start..end).filter(|&index| self.word(index) == "const").any(|constant| {
            let words = (constant..end).map(|index| self.word(index));
            words.take_while(|word| !matches!(*word, ";" | "=")).any(|word| word == "Self")
        })
    }

    /// The value of a `#[path]` between two tokens. The code has no strings, so it comes from the same line of the text.
    fn path_attribute(&self, start: usize, end: usize) -> Option<String> {
        let name = (start..end).find(|&index| self.word(index) == "path" && self.word(index + 1) == "=")?;
        let line = self.lines.partition_point(|&offset| offset <= self.tokens[name].offset) - 1;
        let (_, value) = self.text.lines().nth(line)?.split_once("path")?;
        value.split('"').nth(1).map(str::to_owned)
    }
}
