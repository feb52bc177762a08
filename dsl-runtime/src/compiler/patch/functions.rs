//! Finds the functions in PTX, and their calls.

use std::ops::Range;

/// The definition or the declaration of a `.func` or an `.entry`.
pub(crate) struct PtxFunction<'a> {
    /// From the start of its first line to that of the next function's.
    pub text: &'a str,
    pub name: &'a str,
    /// Where in the text its name ends, before its parameters.
    pub name_end: usize,
    pub is_entry: bool,
}

/// A `call`, however it is spaced.
pub(crate) struct PtxCall<'a> {
    /// Where it lies in its function's text, without the semicolon.
    pub span: Range<usize>,
    /// What is within the brackets, if it has them.
    pub result: Option<&'a str>,
    /// A register, if the call is indirect.
    pub callee: &'a str,
    pub arguments: &'a str,
}

/// What comes before the first function, and then the functions. Their texts make up the rest.
pub(crate) fn split_functions(ptx: &str) -> (&str, Vec<PtxFunction<'_>>) {
    let mut starts = Vec::new();
    let mut offset = 0;
    for line in ptx.split_inclusive('\n') {
        if let Some((name, name_end, is_entry)) = function_header(&ptx[offset..]) {
            starts.push((offset, name, name_end, is_entry));
        }
        offset += line.len();
    }
    let mut rest = ptx;
    let mut functions = Vec::new();
    for (start, name, name_end, is_entry) in starts.into_iter().rev() {
        functions.push(PtxFunction { text: &rest[start..], name, name_end, is_entry });
        rest = &rest[..start];
    }
    functions.reverse();
    (rest, functions)
}

/// If a function starts here: its name, where that ends, and whether it is an entry.
fn function_header(text: &str) -> Option<(&str, usize, bool)> {
    let linkages = [".visible ", ".weak ", ".extern "];
    let directive = linkages.iter().find_map(|linkage| text.strip_prefix(linkage)).unwrap_or(text);
    let is_entry = directive.starts_with(".entry");
    let rest = directive.strip_prefix(if is_entry { ".entry" } else { ".func" })?;
    let (_result, rest) = split_brackets(rest);
    let (name, rest) = split_name(rest);
    Some((name, text.len() - rest.len(), is_entry))
}

impl<'a> PtxFunction<'a> {
    pub fn calls(&self) -> impl Iterator<Item = PtxCall<'a>> + use<'a> {
        let text = self.text;
        text.match_indices("call").filter_map(move |(start, _)| call_at(text, start))
    }
}

fn call_at(text: &str, start: usize) -> Option<PtxCall<'_>> {
    let before_on_line = text[..start].rsplit('\n').next().unwrap_or_default();
    if before_on_line.ends_with(is_in_name) || before_on_line.contains("//") {
        return None;
    }
    let (statement, _) = text[start..].split_once(';')?;
    let operands = statement.strip_prefix("call.uni").or(statement.strip_prefix("call"))?;
    if operands.starts_with(is_in_name) {
        return None;
    }
    let (result, rest) = split_brackets(operands);
    let (callee, rest) = split_name(skip_comma(rest));
    let (arguments, _) = split_brackets(skip_comma(rest));
    Some(PtxCall {
        span: start..start + statement.len(),
        result,
        callee,
        arguments: arguments.unwrap_or_default(),
    })
}

/// Whether it can be part of an identifier.
pub(crate) fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_$%".contains(letter)
}

fn split_name(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|letter| !is_in_name(letter)).unwrap_or(text.len()))
}

/// What is in the round brackets that `text` starts with, if it does, and the rest.
fn split_brackets(text: &str) -> (Option<&str>, &str) {
    match text.trim_start().strip_prefix('(').and_then(|inside| inside.split_once(')')) {
        Some((inside, rest)) => (Some(inside.trim()), rest),
        None => (None, text),
    }
}

fn skip_comma(text: &str) -> &str {
    text.trim_start().strip_prefix(',').unwrap_or(text)
}
