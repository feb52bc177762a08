//! The arguments of `printf!`: a C format, and a value for each conversion.
//!
//! C does not check a format against its values. Here each conversion gets a class of types, which rustc then checks.

use syn::parse::{Parse, ParseStream};
use syn::{Expr, LitStr, Token};

/// The driver's `vprintf`, which exported code calls, reads no more.
const MOST_ARGUMENTS: usize = 32;

pub struct Printf {
    /// As `vprintf` reads it.
    pub format: String,
    pub arguments: Vec<(Expr, Conversion)>,
}

/// What one `%` in a format takes.
pub struct Conversion {
    /// The class of types, which is a type in the runtime's `printf` module.
    pub class: &'static str,
    /// Whether the argument takes 8 bytes.
    pub is_wide: bool,
    /// The letters for the argument's size, as `vprintf` reads them.
    size: &'static str,
}

impl Parse for Printf {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let literal: LitStr = input.parse()?;
        let mut values = Vec::new();
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if !input.is_empty() {
                values.push(input.parse::<Expr>()?);
            }
        }
        let (format, conversions) =
            parse_format(&literal.value()).map_err(|cause| syn::Error::new(literal.span(), cause))?;
        if let Some(extra) = values.get(MOST_ARGUMENTS) {
            let message = format!(
                "`printf!` takes at most {MOST_ARGUMENTS} arguments: split the call, or use `println!`"
            );
            return Err(syn::Error::new_spanned(extra, message));
        }
        if values.len() != conversions.len() {
            let message =
                format!("the format takes {} argument(s), but {} are given", conversions.len(), values.len());
            return Err(syn::Error::new(literal.span(), message));
        }
        Ok(Self { format, arguments: values.into_iter().zip(conversions).collect() })
    }
}

/// The format as `vprintf` reads it, and its conversions. Each is written `%[flags][width][.precision][size]letter`.
fn parse_format(format: &str) -> Result<(String, Vec<Conversion>), String> {
    if format.contains('\0') {
        return Err("a C format cannot hold a NUL".to_owned());
    }
    let mut rewritten = String::new();
    let mut conversions = Vec::new();
    let mut rest = format;
    while let Some((text, after_percent)) = rest.split_once('%') {
        rewritten.push_str(text);
        rewritten.push('%');
        if let Some(after_escape) = after_percent.strip_prefix('%') {
            rewritten.push('%');
            rest = after_escape;
            continue;
        }
        let (options, after_options) = split_options(after_percent);
        let after_size = after_options.trim_start_matches(['h', 'l', 'z', 'j', 't', 'L']);
        let size = &after_options[..after_options.len() - after_size.len()];
        let Some(letter) = after_size.chars().next() else {
            return Err("the format ends within a conversion: write `%%` for a percent sign".to_owned());
        };
        let conversion = classify(size, letter)?;
        rewritten.push_str(options);
        rewritten.push_str(conversion.size);
        rewritten.push(letter);
        conversions.push(conversion);
        rest = &after_size[letter.len_utf8()..];
    }
    rewritten.push_str(rest);
    Ok((rewritten, conversions))
}

/// Splits off the flags, width and precision that `text` starts with.
fn split_options(text: &str) -> (&str, &str) {
    let is_digit = |c: char| c.is_ascii_digit();
    let after_flags = text.trim_start_matches(['#', ' ', '0', '+', '-']);
    let after_width = after_flags.trim_start_matches(is_digit);
    let after_precision = match after_width.strip_prefix('.') {
        Some(precision) => precision.trim_start_matches(is_digit),
        None => after_width,
    };
    text.split_at(text.len() - after_precision.len())
}

fn classify(size: &str, letter: char) -> Result<Conversion, String> {
    let narrow = |size, class| Conversion { class, is_wide: false, size };
    let wide = |size, class| Conversion { class, is_wide: true, size };
    let is_long = matches!(size, "l" | "ll" | "z" | "j" | "t");
    Ok(match (size, letter) {
        (_, '*') => {
            return Err("the device's `printf` has no `*`: write the number, or use `println!`".to_owned());
        }
        ("", 'd' | 'i') => narrow("", "Int"),
        ("", 'u') => narrow("", "UnsignedInt"),
        ("", 'x' | 'X' | 'o') => narrow("", "IntBits"),
        ("h", 'd' | 'i') => narrow("h", "Short"),
        ("h", 'u' | 'x' | 'X' | 'o') => narrow("h", "UnsignedShort"),
        (_, 'd' | 'i') if is_long => wide("ll", "Long"),
        (_, 'u') if is_long => wide("ll", "UnsignedLong"),
        (_, 'x' | 'X' | 'o') if is_long => wide("ll", "LongBits"),
        ("" | "l", 'f' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A') => wide("", "Double"),
        ("", 'c') => narrow("", "Byte"),
        ("", 's') => wide("", "Text"),
        ("", 'p') => wide("", "Pointer"),
        _ => return Err(format!("the device's `printf` has no conversion `%{size}{letter}`")),
    })
}
