//! The hidden rule through which a macro that is marked `#[device]` hands over its definition.
//!
//! Calling the macro itself is the only way to follow all of rustc's rules for finding one. The call starts with
//! tokens that are the remedy if the macro is not marked, as rustc then shows the token that no rule expects.

use proc_macro2::{Delimiter, Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::{names, syntax, tokens};

pub const REMEDY: &str = "kernels cannot look inside this macro: mark its definition with `#[device]`";

/// An unmarked macro may take the first few for its arguments.
const REMEDY_COUNT: usize = 4;

/// The first rule of a marked macro. It calls `resume!` with the caller's state and the definition.
pub fn rule(definition: impl ToTokens) -> TokenStream {
    let remedies = [REMEDY; REMEDY_COUNT];
    // The lint on unused rules passes over one that mentions `compile_error!`.
    quote! {
        (#(#remedies)* [$($__resume:tt)*] $__state:tt) => {
            $($__resume)*! { $__state [compile_error!()] #definition }
        };
    }
}

/// A call of that rule of the macro at `path`.
pub fn ask(path: &syn::Path, state: TokenStream) -> TokenStream {
    let span = names::generated(syntax::last_name(path).span());
    let mut remedy = Literal::string(REMEDY);
    remedy.set_span(span);
    let remedies = vec![remedy; REMEDY_COUNT];
    let rt = names::rt_at(span);
    let state = tokens::group(Delimiter::Brace, state, span);
    quote_spanned!(span=> #path! { #(#remedies)* [#rt::resume] #state })
}

/// A statement that does not compile unless two paths mean one macro.
///
/// A glob import may not shadow another item, so rustc finds the name ambiguous. It reads as the remedy.
pub fn check_same_macro(written: &syn::Path, own: &syn::Path) -> TokenStream {
    let span = names::generated(syntax::last_name(written).span());
    let call = ask(&syn::parse_quote!(this_macro_must_be_marked_device), TokenStream::new());
    let check = quote!({
        use #written as this_macro_must_be_marked_device;
        {
            mod __own {
                pub(super) use #own as this_macro_must_be_marked_device;
            }
            use __own::*;
            #call
        }
    };);
    names::all_at(check, |_| span)
}
