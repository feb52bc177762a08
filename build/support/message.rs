//! Formats the message of a panic. The translation interprets this, so it need not know how std encodes a format.

use std::fmt::{self, Arguments, Write};

unsafe extern "C" {
    /// Adds to the message.
    safe fn terrane_text(text: *const u8, len: usize);
}

struct Message;

impl Write for Message {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        terrane_text(text.as_ptr(), text.len());
        Ok(())
    }
}

/// It has the ABI with which std's own `panic_fmt` takes the message.
#[unsafe(no_mangle)]
fn terrane_format(arguments: Arguments<'_>) {
    _ = fmt::write(&mut Message, arguments);
}
