//! `expr!`: the twin of a function with no name, whose parameters are the splices.

pub mod splices;
mod symbols;

use std::cell::LazyCell;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Stmt, parse_quote};

use crate::body::{Header, Translator, lookup};
use crate::twin::{Code, Origin};
use crate::{names, original, refuse};
use splices::{Kind, Splice};

const MOST_PARAMETERS: usize = 8;

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let mut splices = Vec::new();
    let tokens = splices::extract(input, &mut splices)?;
    let mut block: Block = syn::parse2(quote!({ #tokens }))?;
    refuse::check(&parse_quote!(fn quote()), Some(&block))?;
    symbols::Symbols(&mut splices).visit_block_mut(&mut block);

    let (rt, no_lints) = (names::rt(), names::no_lints());
    let [result, signature, quoted] =
        ["result", "signature", "quoted"].map(|name| names::hidden(name, Span::call_site()));
    let (mut typed, is_function) = typed(&block, &result)?;
    let twin = twin(&typed, is_function, &splices, [&result, &signature])?;
    original::Strip.visit_expr_mut(&mut typed);

    let hosts: Vec<_> =
        (0..splices.len()).map(|i| names::hidden(&format!("host{i}"), Span::call_site())).collect();
    let values = splices.iter().map(value);
    let variables = splices.iter().enumerate().map(|(index, splice)| splices::variable(index, splice.span));
    let types = hosts.iter().rfold(quote!(#rt::slot::<()>()), |rest, host| quote!(#host.1.before(#rest)));
    let allow_marks = lookup::allow_marks();
    // The twin's copy is unreachable, so the first closure is where rustc checks borrows and mutability.
    Ok(quote!({
        #[allow(unused_imports)]
        use #rt::quoted::Splice as _;
        #(#[allow(unused_parens)] let #hosts = #values;)*
        let #result = #rt::slot();
        #rt::quoted::quote(#result, {
            #[allow(unused, path_statements, clippy::all, clippy::pedantic, clippy::nursery)]
            #allow_marks
            let _ = || {
                #(let mut #variables = #hosts.1.any();)*
                #typed
            };
            let #signature = #rt::signature(#result).before(#types);
            #no_lints
            let #quoted = move || #twin;
            #quoted
        }, [#(#hosts.0),*])
    }))
}

/// The quote's code, tied to the slot of its type. Says whether it is a closure.
fn typed(block: &Block, result: &syn::Ident) -> syn::Result<(Expr, bool)> {
    let rt = names::rt();
    let closure = match &block.stmts[..] {
        [Stmt::Expr(only, None)] => crate::body::closure_of(only),
        _ => None,
    };
    let Some(closure) = closure else {
        return Ok((parse_quote!(#rt::quoted::__quoted(#result, #block)), false));
    };
    if closure.inputs.len() > MOST_PARAMETERS {
        let message =
            format!("a quoted function takes at most {MOST_PARAMETERS} parameters: group them in a tuple");
        return Err(syn::Error::new_spanned(&closure.inputs, message));
    }
    let arity = format_ident!("__quoted{}", closure.inputs.len());
    Ok((parse_quote!(#rt::quoted::callable::#arity(#result, #closure)), true))
}

fn twin(
    typed: &Expr,
    is_function: bool,
    splices: &[Splice],
    [result, signature]: [&syn::Ident; 2],
) -> syn::Result<TokenStream> {
    let mut translator = Translator::new(Origin::User);
    translator.is_in_std_impl = Some(LazyCell::new(lookup::is_in_std_impl));
    translator.param(parse_quote!(#result), false, result);
    for (index, splice) in splices.iter().enumerate() {
        let parameter = crate::body::splice_parameter(index as u32, splice.span);
        translator.param(parse_quote!(#parameter), false, &parameter);
    }
    let header = Header {
        name: "expr!".into(),
        span: Span::call_site(),
        track_caller: false,
        inline: quote!(Inline::Automatic),
        options: TokenStream::new(),
    };
    let (block, inferred) = (parse_quote!({ #typed }), parse_quote!(_));
    translator.finish(signature, &header, &Code::Block(&block), (!is_function).then_some(&inferred))
}

/// The host's expression for a splice's quote and the slot of its type.
fn value(Splice { value, kind, span }: &Splice) -> TokenStream {
    let (rt, span) = (names::rt_at(*span), names::generated(*span));
    match kind {
        Kind::Value => quote_spanned!(span=> #value.splice_of_an_expr_or_a_device_copy_value()),
        Kind::List => quote_spanned!(span=> #rt::quoted::splice_list(&#value[..])),
        Kind::Declaration => quote_spanned!(span=> #rt::quoted::splice_symbol(&#value)),
    }
}
