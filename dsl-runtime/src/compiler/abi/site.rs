//! The places in a kernel that fault or print, and how their payloads become text.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use super::payload::{PayloadType, read_arguments};
use crate::sync::lock;
use crate::tree::{Datum, FactKey, Position, Sink};

#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub position: Position,
    pub message: SiteMessage,
}

#[derive(Clone, Debug)]
pub(crate) enum SiteMessage {
    /// Each `u64` of the payload replaces a [placeholder](terrane_ir::message), such as `{}`.
    Template(&'static str),
    /// The payload holds what a reference of each type refers to, which the host formats.
    Formatted { to: Sink, types: Arc<[PayloadType]>, formatter: Formatter },
}

/// The program's own code for one `println!` or `panic!`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Formatter {
    /// The [`Fact::Format`](crate::tree::Fact::Format) that holds `write`.
    pub fact: FactKey,
    pub write: fn(&Datum) -> Option<String>,
}

impl Site {
    /// A fault whose message has a `{}` for each value of its check.
    pub fn fixed(position: Position, template: &'static str) -> Self {
        Self { position, message: SiteMessage::Template(template) }
    }

    pub fn formatted(position: Position, to: Sink, types: Arc<[PayloadType]>, formatter: Formatter) -> Self {
        Self { position, message: SiteMessage::Formatted { to, types, formatter } }
    }

    /// The message of a site that the host does not format.
    pub fn template(&self) -> Option<&'static str> {
        if let SiteMessage::Template(template) = self.message { Some(template) } else { None }
    }

    pub fn is_print(&self) -> bool {
        matches!(self.message, SiteMessage::Formatted { to: Sink::Stdout | Sink::Stderr, .. })
    }

    /// Whether a print goes to standard error.
    pub fn to_stderr(&self) -> bool {
        matches!(self.message, SiteMessage::Formatted { to: Sink::Stderr, .. })
    }

    /// Rust's own message, or the text of a print. `None` stands for a payload that did not fit.
    pub fn text(&self, payload: Option<&[u8]>) -> String {
        match (&self.message, payload) {
            (SiteMessage::Template(template), _) => fill_template(template, payload.unwrap_or_default()),
            (SiteMessage::Formatted { .. }, None) => {
                "a panic whose message is too large to report".to_owned()
            }
            (SiteMessage::Formatted { to, types, formatter }, Some(payload)) => {
                formatter.format(types, payload).unwrap_or_else(|| {
                    let end = if *to == Sink::Panic { "" } else { "\n" };
                    format!("<a value at {} is not valid, or could not be formatted>{end}", self.position)
                })
            }
        }
    }
}

impl Formatter {
    fn format(self, types: &[PayloadType], payload: &[u8]) -> Option<String> {
        let arguments = read_arguments(types, payload)?;
        // `write` runs the user's `Display` and `Debug`, perhaps while a device is dropped.
        std::panic::catch_unwind(|| (self.write)(&arguments)).ok()?
    }
}

fn fill_template(template: &str, payload: &[u8]) -> String {
    terrane_ir::message::fill(template, payload.as_chunks().0.iter().copied().map(u64::from_le_bytes))
}

/// A copy that lasts as long as the process. A program has few names of files and fixed messages.
pub(crate) fn intern(text: &str) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut texts = lock(&TEXTS);
    if let Some(known) = texts.get(text) {
        return known;
    }
    let copy = text.to_owned().leak();
    texts.insert(copy);
    copy
}
