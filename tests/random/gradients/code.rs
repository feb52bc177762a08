//! Quotes that can be printed, so that the generator needs no tree of its own.

use std::fmt;
use std::ops::Deref;

use terrane::prelude::*;

/// `expr!` that gives a [`Code`]. Each splice is a `#name` of a `Code`, a [`Variable`] or a number.
macro_rules! code {
    ($($token:tt)*) => {
        $crate::code::Code::new(terrane::expr!($($token)*), stringify!($($token)*), &splices!([] $($token)*))
    };
}

/// The text of each splice among some tokens, in their order.
macro_rules! splices {
    ([$($found:ident)*]) => { [$($found.to_string()),*] };
    ([$($found:ident)*] # $name:ident $($rest:tt)*) => { splices!([$($found)* $name] $($rest)*) };
    ($found:tt ($($inner:tt)*) $($rest:tt)*) => { splices!($found $($inner)* $($rest)*) };
    ($found:tt [$($inner:tt)*] $($rest:tt)*) => { splices!($found $($inner)* $($rest)*) };
    ($found:tt {$($inner:tt)*} $($rest:tt)*) => { splices!($found $($inner)* $($rest)*) };
    ($found:tt $other:tt $($rest:tt)*) => { splices!($found $($rest)*) };
}

/// A quote or a symbol, with its text.
#[derive(Clone)]
pub struct Printable<Q> {
    quote: Q,
    text: String,
}

pub type Code<T> = Printable<Expr<T>>;
pub type Variable<T> = Printable<Symbol<T>>;

impl<T> Code<T> {
    pub fn new(quote: Expr<T>, source: &str, splices: &[String]) -> Self {
        let source = source.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut pieces = source.split('#');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for (splice, piece) in splices.iter().zip(pieces) {
            text += splice;
            text += piece.trim_start().trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        }
        let is_statement = size_of::<T>() == 0;
        if !is_statement && needs_parentheses(&text) {
            text = format!("({text})");
        }
        Self { quote, text }
    }
}

/// Whether an expression has a space outside all its brackets.
fn needs_parentheses(text: &str) -> bool {
    let mut depth = 0;
    text.chars().any(|c| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        c == ' ' && depth == 0
    })
}

impl Code<()> {
    /// The text, with one statement on each line.
    pub fn listing(&self) -> String {
        let mut listing = String::new();
        let mut depth = 1;
        let text = self.text.replace("if false { continue; }", "").replace("if false { break; }", "");
        let text = text.replace('{', "{\n").replace('}', "\n}").replace(';', ";\n");
        for line in text.lines().map(str::trim).filter(|line| !["", ";"].contains(line)) {
            depth -= usize::from(line.starts_with('}'));
            listing += &format!("{}{line}\n", "    ".repeat(depth));
            depth += usize::from(line.ends_with('{'));
        }
        listing
    }
}

impl FromIterator<Self> for Code<()> {
    fn from_iter<I: IntoIterator<Item = Self>>(statements: I) -> Self {
        let (quotes, texts): (Vec<_>, Vec<_>) = statements.into_iter().map(|s| (s.quote, s.text)).unzip();
        Self { quote: quotes.into_iter().collect(), text: texts.join("\n") }
    }
}

impl<T> Variable<T> {
    pub fn named(quote: Symbol<T>, name: impl Into<String>) -> Self {
        Self { quote, text: name.into() }
    }

    pub fn code(&self) -> Code<T> {
        Code { quote: self.quote.expr(), text: self.text.clone() }
    }
}

impl<Q> Deref for Printable<Q> {
    type Target = Q;

    fn deref(&self) -> &Q {
        &self.quote
    }
}

impl<Q> fmt::Display for Printable<Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
