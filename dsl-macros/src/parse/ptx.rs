//! The arguments of `ptx!`: lines of PTX, operands, options and a fallback in Rust.

use proc_macro2::Ident;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, LitStr, Token};

pub struct Ptx {
    /// The lines as the lowering takes them, with `$0;` for operand 0 and `$$` for a dollar sign.
    pub template: String,
    /// What error messages call the instruction.
    pub name: String,
    pub operands: Vec<Operand>,
    pub options: Options,
    pub fallback: Option<syn::Block>,
}

pub struct Operand {
    name: Option<Ident>,
    pub mode: Mode,
    pub expr: Expr,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    In,
    Out,
    InOut,
    Const,
    Shared,
    Global,
    Elements,
}

#[derive(Default)]
pub struct Options {
    pub pure: bool,
    pub nomem: bool,
    pub whole_warp: bool,
    /// The 90 of `sm_90`, or 0.
    pub sm: u32,
    /// Whether the target has an `a`, as in `sm_90a`, so that no later one will do.
    pub is_sm_exact: bool,
    /// The 83 of `ptx_8_3`, or 0.
    pub version: u32,
}

impl Parse for Ptx {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut lines: Vec<LitStr> = vec![input.parse()?];
        let mut operands = Vec::new();
        let mut options = Options::default();
        let mut fallback = None;
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if input.peek(LitStr) && operands.is_empty() {
                lines.push(input.parse()?);
            } else if input.peek(Token![else]) {
                input.parse::<Token![else]>()?;
                fallback = Some(input.parse()?);
            } else if !input.is_empty() {
                parse_argument(input, &mut operands, &mut options)?;
            }
        }
        let template = template(&lines, &operands)?;
        let name = instruction_name(&lines[0].value()).to_owned();
        Ok(Self { template, name, operands, options, fallback })
    }
}

/// Parses `[name =] mode(expression)` or `options(..)`.
fn parse_argument(input: ParseStream, operands: &mut Vec<Operand>, options: &mut Options) -> syn::Result<()> {
    let mut name = None;
    if input.peek2(Token![=]) {
        name = Some(input.parse::<Ident>()?);
        input.parse::<Token![=]>()?;
    }
    let keyword = Ident::parse_any(input)?;
    let mode = Mode::named(&keyword);
    let is_known = mode.is_some() || keyword == "options";
    if !is_known || !input.peek(syn::token::Paren) {
        let message = "expected `in(..)`, `out(..)`, `inout(..)`, `elements(..)`, `const(..)`, `shared(..)`, \
                       `global(..)`, `options(..)` or `else { .. }`";
        return Err(syn::Error::new(keyword.span(), message));
    }
    let content;
    syn::parenthesized!(content in input);
    let Some(mode) = mode else {
        for option in Punctuated::<Ident, Token![,]>::parse_terminated(&content)? {
            options.add(&option)?;
        }
        return Ok(());
    };
    if let Some(name) = &name
        && operands.iter().any(|other| other.name.as_ref() == Some(name))
    {
        return Err(syn::Error::new(name.span(), format!("two operands are named `{name}`")));
    }
    let expr = content.parse()?;
    if mode == Mode::InOut && may_have_effects(&expr) {
        let message = "an `inout` place is read and later written, so it cannot hold a call: use a variable";
        return Err(syn::Error::new_spanned(expr, message));
    }
    operands.push(Operand { name, mode, expr });
    Ok(())
}

impl Mode {
    fn named(keyword: &Ident) -> Option<Self> {
        match keyword.to_string().as_str() {
            "in" => Some(Self::In),
            "out" => Some(Self::Out),
            "inout" => Some(Self::InOut),
            "const" => Some(Self::Const),
            "shared" => Some(Self::Shared),
            "elements" => Some(Self::Elements),
            "global" => Some(Self::Global),
            _ => None,
        }
    }
}

impl Options {
    fn add(&mut self, option: &Ident) -> syn::Result<()> {
        let number = |digits: &str| digits.replace('_', "").parse::<u32>().ok();
        match option.to_string().as_str() {
            "pure" => self.pure = true,
            "nomem" => self.nomem = true,
            "whole_warp" => self.whole_warp = true,
            text if let Some(target) = text.strip_prefix("sm_")
                && let Some(sm) = number(target.strip_suffix('a').unwrap_or(target)) =>
            {
                self.sm = sm;
                self.is_sm_exact = target.ends_with('a');
            }
            text if let Some(version) = text.strip_prefix("ptx_").and_then(number) => self.version = version,
            _ => {
                let message = "the options are `pure`, `nomem`, `whole_warp`, a target such as `sm_80` or `sm_90a`, \
                               and a version such as `ptx_8_3`";
                return Err(syn::Error::new(option.span(), message));
            }
        }
        Ok(())
    }
}

/// Joins the lines, and replaces each `{}`, `{number}` or `{name}` by its operand's number.
fn template(lines: &[LitStr], operands: &[Operand]) -> syn::Result<String> {
    let mut template = String::new();
    let mut in_order = 0..;
    for line in lines {
        if !template.is_empty() {
            template += "\n\t";
        }
        let no_operand = |found: &str| {
            let message =
                format!("`{found}` names no operand; for PTX's own braces, write `{{{{` and `}}}}`");
            syn::Error::new(line.span(), message)
        };
        let text = line.value().replace('$', "$$");
        let mut rest = text.as_str();
        while let Some(brace) = rest.find(['{', '}']) {
            template += &rest[..brace];
            rest = &rest[brace..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                template += &rest[..1];
                rest = &rest[2..];
                continue;
            }
            let Some((name, after)) = rest.strip_prefix('{').and_then(|inside| inside.split_once('}')) else {
                return Err(no_operand(&rest[..1]));
            };
            let index = if name.is_empty() { in_order.next() } else { operand_index(name, operands) };
            match index {
                Some(index) if index < operands.len() => template += &format!("${index};"),
                _ => return Err(no_operand(&format!("{{{name}}}"))),
            }
            rest = after;
        }
        template += rest;
    }
    Ok(template)
}

fn operand_index(name_or_number: &str, operands: &[Operand]) -> Option<usize> {
    let has_name = |operand: &Operand| operand.name.as_ref().is_some_and(|name| name == name_or_number);
    name_or_number.parse().ok().or_else(|| operands.iter().position(has_name))
}

/// The first word of a line. But a read of a special register is better known by that than by its `mov`.
fn instruction_name(line: &str) -> &str {
    if line.starts_with("mov")
        && let Some(register) = line.split_whitespace().find(|word| word.starts_with('%'))
    {
        return register.trim_end_matches(';');
    }
    line.split_whitespace().next().unwrap_or_default()
}

fn may_have_effects(place: &Expr) -> bool {
    struct Search {
        found: bool,
    }

    impl Visit<'_> for Search {
        fn visit_expr(&mut self, expr: &Expr) {
            self.found |=
                matches!(expr, Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_) | Expr::Block(_));
            visit::visit_expr(self, expr);
        }
    }

    let mut search = Search { found: false };
    search.visit_expr(place);
    search.found
}

#[cfg(test)]
mod tests {
    use super::Ptx;

    fn template(input: &str) -> Result<String, String> {
        syn::parse_str::<Ptx>(input).map(|ptx| ptx.template).map_err(|error| error.to_string())
    }

    #[test]
    fn operands_are_found_by_order_number_and_name() {
        let found = template(r#""{{ {} {1} }}", "$l: {} {b}", in(a), b = out(b),"#);
        assert_eq!(found.unwrap(), "{ $0; $1; }\n\t$$l: $1; $1;");
    }

    #[test]
    fn mistakes_are_explained() {
        let cases = [
            (r#""{a}""#, "`{a}` names no operand"),
            (r#""{} {}", in(a)"#, "`{}` names no operand"),
            (r#""a }""#, "PTX's own braces"),
            (r#""", reg(a)"#, "expected `in(..)`"),
            (r#""", a = in(a), a = in(b)"#, "two operands are named `a`"),
            (r#""", inout(x[next()])"#, "cannot hold a call"),
            (r#""", options(volatile)"#, "the options are"),
        ];
        for (input, message) in cases {
            assert!(template(input).is_err_and(|error| error.contains(message)), "{input}");
        }
    }
}
