//! `expr!`: the twin of a function with no name, whose parameters are the splices.
//!
//! Each splice is evaluated on the host to a pair: its own quote, and the slot of its type.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Stmt, parse_quote};

use super::original::StripAttributes;
use super::second_stage::{self, Job};
use crate::check;
use crate::common::{lints, names, syntax};
use crate::desugar::symbols;
use crate::parse::attributes::Inline;
use crate::parse::splices::{self, Splice, SpliceKind};
use crate::preprocess::need;
use crate::translate::name_check::method;
use crate::translate::{Body, Header, Translator, splice_parameter};

const MOST_PARAMETERS: usize = 8;

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let mut splices = Vec::new();
    let tokens = splices::extract(input, &mut splices)?;
    let mut block: Block = syn::parse2(quote!({ #tokens }))?;
    let is_deferred = need::is_needed(&block);
    if !is_deferred {
        check::block(&block)?;
    }
    symbols::declare_symbols(&mut block, &mut splices);

    let result = result_slot();
    let signature = names::hidden("signature");
    let mut code = tied_to_result(&block, &result)?;
    let quote = QuoteTwin {
        signature: signature.clone(),
        is_closure: only_closure(&block).is_some(),
        splices: splices.iter().map(|splice| splice.span).collect(),
    };
    let body = parse_quote!({ #code });
    let twin =
        if is_deferred { second_stage::defer(Job::Quote(quote), &body) } else { quote.translate(body)? };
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
    let allow_import = lints::allow(&["unused_imports"]);
    let allow_parentheses = lints::allow(&["unused_parens"]);
    let allow_check = lints::allow(&["unused", "clippy::all", "clippy::pedantic", "clippy::nursery"]);
    let allow_markers = method::allow_markers();
    let quoted = names::hidden("quoted");
    // The twin's copy is unreachable, so the first closure is where rustc checks borrows and mutability.
    Ok(quote!({
        #allow_import
        use #rt::quoted::Splice as _;
        #(#allow_parentheses let #pairs = #pair_values;)*
        let #result = #rt::slot();
        #rt::quoted::quote(#result, {
            #allow_check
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

/// The slot of the quote's type, which is its twin's first parameter.
fn result_slot() -> Ident {
    names::hidden("result")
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

/// What the twin of a quote is made from, beside its code.
pub struct QuoteTwin {
    signature: Ident,
    is_closure: bool,
    splices: Vec<Span>,
}

impl QuoteTwin {
    /// The same as [`Self::translate`], for code that has just been preprocessed.
    pub fn finish(&self, body: &Block) -> syn::Result<TokenStream> {
        check::block(body)?;
        let mut body = body.clone();
        // Each run of a macro hides its names from the others, so the call that takes the slot gets this run's.
        if let [.., Stmt::Expr(Expr::Call(call), None)] = &mut body.stmts[..]
            && let Some(slot) = call.args.first_mut()
        {
            let result = result_slot();
            *slot = parse_quote!(#result);
        }
        self.translate(body)
    }

    /// An expression for the quote's `Twin`.
    fn translate(&self, body: Block) -> syn::Result<TokenStream> {
        let result = result_slot();
        let mut translator = Translator::for_quote();
        translator.param(parse_quote!(#result), false, result.span());
        for (index, span) in self.splices.iter().enumerate() {
            let parameter = splice_parameter(index as u32, *span);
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
        let result_type: Option<syn::Type> = if self.is_closure { None } else { Some(parse_quote!(_)) };
        translator.finish(&self.signature, &header, Body::Block(body), result_type.as_ref())
    }
}

impl ToTokens for QuoteTwin {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { signature, is_closure, splices } = self;
        let splices = splices.iter().map(|span| syn::Token![#](*span));
        tokens.extend(quote!(#signature #is_closure #(#splices)*));
    }
}

impl Parse for QuoteTwin {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut quote = Self {
            signature: input.parse()?,
            is_closure: input.parse::<syn::LitBool>()?.value,
            splices: Vec::new(),
        };
        while let Some(pound) = input.parse::<Option<syn::Token![#]>>()? {
            quote.splices.push(pound.span);
        }
        Ok(quote)
    }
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
