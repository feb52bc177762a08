//! `expr!`: the twin of a function with no name, whose parameters are the splices.
//!
//! Each splice is evaluated on the host to a pair: its own quote, and the slot of its type.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Stmt, parse_quote};

use super::original::StripAttributes;
use crate::check;
use crate::common::{lints, names, syntax};
use crate::desugar::symbols;
use crate::parse::attributes::Inline;
use crate::parse::splices::{self, Splice, SpliceKind};
use crate::translate::name_check::method;
use crate::translate::{Body, Header, Translator, splice_parameter};

const MOST_PARAMETERS: usize = 8;

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let mut splices = Vec::new();
    let tokens = splices::extract(input, &mut splices)?;
    let mut block: Block = syn::parse2(quote!({ #tokens }))?;
    check::block(&block)?;
    symbols::declare_symbols(&mut block, &mut splices);

    let result = names::hidden("result");
    let signature = names::hidden("signature");
    let mut code = tied_to_result(&block, &result)?;
    let twin = twin(&code, only_closure(&block).is_some(), &splices, &result, &signature)?;
    StripAttributes.visit_expr_mut(&mut code);

    let rt = names::rt();
    let pairs: Vec<Ident> = (0..splices.len()).map(|index| names::hidden(&format!("host{index}"))).collect();
    let pair_values = splices.iter().map(pair_value);
    let variables = splices.iter().enumerate().map(|(index, splice)| splices::variable(index, splice.span));
    let mut splice_types = quote!(#rt::slot::<()>());
    for pair in pairs.iter().rev() {
        splice_types = quote!(#pair.1.before(#splice_types));
    }
    let allow = lints::allow_all();
    let allow_markers = method::allow_markers();
    let quoted = names::hidden("quoted");
    // The twin's copy is unreachable, so the first closure is where rustc checks borrows and mutability.
    Ok(quote!({
        #[allow(unused_imports)]
        use #rt::quoted::Splice as _;
        #(#[allow(unused_parens)] let #pairs = #pair_values;)*
        let #result = #rt::slot();
        #rt::quoted::quote(#result, {
            #[allow(unused, path_statements, clippy::all, clippy::pedantic, clippy::nursery)]
            #allow_markers
            let _ = || {
                #(let mut #variables = #pairs.1.any();)*
                #code
            };
            let #signature = #rt::signature(#result).before(#splice_types);
            #allow
            let #quoted = move || #twin;
            #quoted
        }, [#(#pairs.0),*])
    }))
}

/// The closure that is the whole of a quote, if it is one.
fn only_closure(block: &Block) -> Option<&syn::ExprClosure> {
    match &block.stmts[..] {
        [Stmt::Expr(only, None)] => syntax::as_closure(only),
        _ => None,
    }
}

/// The quote's code, in a call that gives the slot `result` the quote's type.
fn tied_to_result(block: &Block, result: &Ident) -> syn::Result<Expr> {
    let rt = names::rt();
    let Some(closure) = only_closure(block) else {
        return Ok(parse_quote!(#rt::quoted::__quoted(#result, #block)));
    };
    if closure.inputs.len() > MOST_PARAMETERS {
        let message =
            format!("a quoted function takes at most {MOST_PARAMETERS} parameters: group them in a tuple");
        return Err(syn::Error::new_spanned(&closure.inputs, message));
    }
    let function = format_ident!("__quoted{}", closure.inputs.len());
    Ok(parse_quote!(#rt::quoted::callable::#function(#result, #closure)))
}

/// An expression for the quote's `Twin`. Its first parameter is the slot `result`.
fn twin(
    code: &Expr,
    is_closure: bool,
    splices: &[Splice],
    result: &Ident,
    signature: &Ident,
) -> syn::Result<TokenStream> {
    let mut translator = Translator::for_quote();
    translator.param(parse_quote!(#result), false, result.span());
    for (index, splice) in splices.iter().enumerate() {
        let parameter = splice_parameter(index as u32, splice.span);
        translator.param(parse_quote!(#parameter), false, parameter.span());
    }
    let header = Header {
        name: "expr!".to_owned(),
        span: Span::call_site(),
        track_caller: false,
        inline: Inline::Automatic,
        options: None,
    };
    // A closure's type has no description.
    let result_type: Option<syn::Type> = if is_closure { None } else { Some(parse_quote!(_)) };
    translator.finish(signature, &header, Body::Block(parse_quote!({ #code })), result_type.as_ref())
}

/// The host's expression for a splice's quote and the slot of its type.
fn pair_value(splice: &Splice) -> TokenStream {
    let span = names::generated(splice.span);
    let rt = names::rt_at(span);
    let value = &splice.value;
    match splice.kind {
        SpliceKind::Value => quote_spanned!(span=> #value.splice_of_an_expr_or_a_device_copy_value()),
        SpliceKind::List => quote_spanned!(span=> #rt::quoted::splice_list(&#value[..])),
        SpliceKind::Declaration => quote_spanned!(span=> #rt::quoted::splice_symbol(&#value)),
    }
}
