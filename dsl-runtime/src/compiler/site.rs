//! The places in a kernel that fault or print, and how their payloads become text.

use crate::tree::Position;

#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub position: Position,
    /// A fault's message, with a `{}` for each `u64` of the payload.
    pub template: &'static str,
}

impl Site {
    /// Whether a print goes to standard error.
    pub fn to_stderr(&self) -> bool {
        false
    }

    /// Rust's own message, or the text of a print. `None` stands for a payload that did not fit.
    pub fn text(&self, _payload: Option<&[u8]>) -> String {
        self.template.to_owned()
    }
}
