//! Reads source files as text.
//!
//! A macro is shown only its own input, but sometimes needs what stands around it.

use std::path::Path;

/// A file's code, with a space for each character of a comment, a string or a `char`. Empty if it cannot be read.
pub fn read_code(file: impl AsRef<Path>) -> String {
    only_code(&std::fs::read_to_string(file).unwrap_or_default())
}

/// The same for a text. Lines and columns stay as they are.
pub fn only_code(text: &str) -> String {
    let mut code = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = match non_code_length(rest) {
            Some(length) => {
                code.extend(rest[..length].chars().map(|c| if c == '\n' { c } else { ' ' }));
                length
            }
            None => {
                code.push(first);
                first.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    code
}

/// The length of the comment, string or `char` that `text` starts with.
fn non_code_length(text: &str) -> Option<usize> {
    match text.as_bytes() {
        [b'/', b'/', ..] => Some(text.find('\n').unwrap_or(text.len())),
        [b'/', b'*', ..] => block_comment_length(text),
        [b'r', b'"' | b'#', ..] => raw_string_length(text),
        [b'"', ..] | [b'\'', b'\\', ..] => quoted_length(text),
        // Any other quote starts a lifetime.
        [b'\'', ..] if text.chars().nth(2) == Some('\'') => quoted_length(text),
        _ => None,
    }
}

fn block_comment_length(text: &str) -> Option<usize> {
    let mut depth = 0;
    let mut index = 0;
    loop {
        match text.as_bytes().get(index..index + 2)? {
            b"/*" => depth += 1,
            b"*/" => depth -= 1,
            _ => {
                index += 1;
                continue;
            }
        }
        index += 2;
        if depth == 0 {
            return Some(index);
        }
    }
}

fn raw_string_length(text: &str) -> Option<usize> {
    let after_hashes = text[1..].trim_start_matches('#');
    let hashes = &text[1..text.len() - after_hashes.len()];
    let (_, rest) = after_hashes.strip_prefix('"')?.split_once(&format!("\"{hashes}"))?;
    Some(text.len() - rest.len())
}

fn quoted_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut index = 1;
    while *bytes.get(index)? != bytes[0] {
        index += if bytes[index] == b'\\' { 2 } else { 1 };
    }
    Some(index + 1)
}

/// The text before the `{` of each block that is open at a line and column, both counted from 1.
pub fn open_block_headers(code: &str, line: usize, column: usize) -> Vec<&str> {
    let line_start: usize = code.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let in_line: usize = code[line_start..].chars().take(column.saturating_sub(1)).map(char::len_utf8).sum();
    let mut headers = Vec::new();
    for piece in code[..line_start + in_line].split_inclusive(['{', '}']) {
        if let Some(header) = piece.strip_suffix('{') {
            headers.push(header);
        } else if piece.ends_with('}') {
            headers.pop();
        }
    }
    headers
}

/// The names, keywords and numbers in some code.
pub fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_the_open_block_headers() {
        assert_eq!(super::open_block_headers("a{b{}\nc{ d }}", 2, 4), ["a", "\nc"]);
    }

    #[test]
    fn blanks_all_but_code() {
        let text = r##"a /* /* é */ */ b "\"//" c r#"""# d '"' '\'' &'e r#f // g"##;
        let code = super::only_code(text);
        assert_eq!(code.split_whitespace().collect::<Vec<_>>(), ["a", "b", "c", "d", "&'e", "r#f"]);
        assert_eq!(code.chars().count(), text.chars().count());
    }
}
