//! The message of a fault as a template, whose placeholders take the 64-bit values that the device reported.
//!
//! Bundles hold templates, so a placeholder keeps its meaning. `{{` stands for a brace.

/// How a value is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placeholder {
    Unsigned,
    Signed,
    Hexadecimal,
    Bool,
    Char,
    /// The bits of an `f32`, as its `Display` shows it.
    Single,
    SingleDebug,
    Double,
    DoubleDebug,
}

const PLACEHOLDERS: [(Placeholder, &str); 9] = [
    (Placeholder::Unsigned, "{}"),
    (Placeholder::Signed, "{i64}"),
    (Placeholder::Hexadecimal, "{hex}"),
    (Placeholder::Bool, "{bool}"),
    (Placeholder::Char, "{char}"),
    (Placeholder::Single, "{f32}"),
    (Placeholder::SingleDebug, "{f32:?}"),
    (Placeholder::Double, "{f64}"),
    (Placeholder::DoubleDebug, "{f64:?}"),
];

impl Placeholder {
    pub fn text(self) -> &'static str {
        PLACEHOLDERS[self as usize].1
    }

    fn show(self, bits: u64) -> String {
        match self {
            Self::Unsigned => bits.to_string(),
            Self::Signed => bits.cast_signed().to_string(),
            Self::Hexadecimal => format!("{bits:#x}"),
            Self::Bool => (bits != 0).to_string(),
            Self::Char => char::from_u32(bits as u32).unwrap_or(char::REPLACEMENT_CHARACTER).to_string(),
            Self::Single => f32::from_bits(bits as u32).to_string(),
            Self::SingleDebug => format!("{:?}", f32::from_bits(bits as u32)),
            Self::Double => f64::from_bits(bits).to_string(),
            Self::DoubleDebug => format!("{:?}", f64::from_bits(bits)),
        }
    }
}

/// The template that shows just this text.
pub fn escape(text: &str) -> String {
    text.replace('{', "{{")
}

/// The message. A placeholder for which no value is left stays as it is.
pub fn fill(template: &str, mut values: impl Iterator<Item = u64>) -> String {
    let mut message = String::new();
    let mut rest = template;
    while let Some(brace) = rest.find('{') {
        message.push_str(&rest[..brace]);
        rest = &rest[brace..];
        if let Some((placeholder, text)) = PLACEHOLDERS.iter().find(|(_, text)| rest.starts_with(text))
            && let Some(bits) = values.next()
        {
            message.push_str(&placeholder.show(bits));
            rest = &rest[text.len()..];
        } else {
            message.push('{');
            rest = rest.strip_prefix("{{").unwrap_or(&rest[1..]);
        }
    }
    message + rest
}

#[cfg(test)]
mod tests {
    use super::{PLACEHOLDERS, escape, fill};

    #[test]
    fn text_stays_text_beside_placeholders() {
        let template = escape("a {} b {{ {i64} ") + "{i64} {f32:?} {}";
        let values = [u64::MAX, 2f32.to_bits().into()];
        assert_eq!(fill(&template, values.into_iter()), "a {} b {{ {i64} -1 2.0 {}");
        assert!(PLACEHOLDERS.iter().all(|&(placeholder, text)| placeholder.text() == text));
    }
}
