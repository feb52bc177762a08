//! The places in a kernel that fault or print, and how their payloads become text.

use crate::compiler::layout::{Reader, Ty};
use crate::tree::{Datum, Position, Sink};

#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub position: Position,
    message: Message,
}

#[derive(Clone, Debug)]
enum Message {
    /// Each `u64` of the payload replaces a `{}`.
    Template(&'static str),
    /// The payload holds what a reference of each type refers to, which the host formats.
    Formatted { to: Sink, types: Vec<Ty>, write: fn(&Datum) -> Option<String> },
}

impl Site {
    /// A fault whose message has a `{}` for each value of its check.
    pub fn fixed(position: Position, template: &'static str) -> Self {
        Self { position, message: Message::Template(template) }
    }

    pub fn formatted(
        position: Position,
        to: Sink,
        types: Vec<Ty>,
        write: fn(&Datum) -> Option<String>,
    ) -> Self {
        Self { position, message: Message::Formatted { to, types, write } }
    }

    /// The message of a site that the host does not format.
    pub fn template(&self) -> Option<&'static str> {
        if let Message::Template(template) = self.message { Some(template) } else { None }
    }

    pub fn is_print(&self) -> bool {
        matches!(self.message, Message::Formatted { to: Sink::Stdout | Sink::Stderr, .. })
    }

    /// Whether a print goes to standard error.
    pub fn to_stderr(&self) -> bool {
        matches!(self.message, Message::Formatted { to: Sink::Stderr, .. })
    }

    /// Rust's own message, or the text of a print. `None` stands for a payload that did not fit.
    pub fn text(&self, payload: Option<&[u8]>) -> String {
        match (&self.message, payload) {
            (Message::Template(template), _) => {
                let values =
                    payload.unwrap_or_default().as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes));
                values.fold((*template).to_owned(), |text, value| text.replacen("{}", &value.to_string(), 1))
            }
            (Message::Formatted { .. }, None) => "a panic whose message is too large to report".to_owned(),
            (Message::Formatted { to, types, write }, Some(payload)) => {
                // `write` runs the user's `Display` and `Debug`, perhaps while a device is dropped.
                let text = arguments(types, payload)
                    .and_then(|list| std::panic::catch_unwind(|| write(&list)).ok()?);
                let end = if *to == Sink::Panic { "" } else { "\n" };
                text.unwrap_or_else(|| {
                    format!("<a value at {} is not valid, or could not be formatted>{end}", self.position)
                })
            }
        }
    }
}

/// The values of a payload, as the nested references that a format's closure takes.
fn arguments(types: &[Ty], payload: &[u8]) -> Option<Datum> {
    let mut reader = Reader(payload);
    let references = types.iter().map(|ty| reader.argument(ty)).collect::<Option<Vec<_>>>()?;
    Some(
        references
            .into_iter()
            .rfold(Datum::Fields(Vec::new()), |rest, first| Datum::Fields(vec![first, rest])),
    )
}
