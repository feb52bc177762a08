//! The slots of a function: the variables through which its copy hands over types.
//!
//! There are several kinds, because of what closures capture. A closure in the copy holds a reference to each slot that it
//! names, and a bundle's fingerprint has the size of any type with that closure in it. So that size must never change.
//!
//! | Kind | For | In a closure |
//! |---|---|---|
//! | plain | The probes that a fingerprint knows | Is captured, so their number is fixed for good |
//! | extra | Any other probe that gives a fact | Is packed in one tuple with a plain slot, and so adds no size |
//! | annotation | A written type | Is named only by a `let _`, which captures nothing |
//! | local | A probe that gives no fact | Is declared inside. A returned closure must outlive what it holds. |

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::quote;

use super::groups::{FEWEST_GROUPED, Groups};
use crate::common::names;
use crate::translate::tree::Id;

const PLAIN: &str = "__slot";
const EXTRA: &str = "__extra";
const ANNOTATION: &str = "__annotation";

/// Starts the name of a quote's parameter, which a closure captures as it does a plain slot.
pub const SPLICE_PARAMETER: &str = "__spliced";

#[derive(Default)]
pub struct Slots {
    /// Those that are declared before the copy.
    of_function: Vec<Ident>,
    /// The local slots of each open closure, innermost last.
    of_closures: Vec<Vec<Ident>>,
    groups: Groups,
}

/// New slots. Errors about a slot's type show at its `span`.
impl Slots {
    pub fn plain(&mut self, span: Span) -> Ident {
        self.add(PLAIN, span)
    }

    pub fn extra(&mut self, span: Span) -> Ident {
        self.add(EXTRA, span)
    }

    pub fn annotation(&mut self, span: Span) -> Ident {
        self.add(ANNOTATION, span)
    }

    /// A local slot of the innermost closure, or else of the function.
    pub fn local(&mut self, span: Span) -> Ident {
        let Some(locals) = self.of_closures.last_mut() else {
            return self.extra(span);
        };
        let slot = names::hidden_at(&format!("local{}", locals.len()), span);
        locals.push(slot.clone());
        slot
    }

    fn add(&mut self, prefix: &str, span: Span) -> Ident {
        let slot = names::hidden_at(&format!("{prefix}{}", self.of_function.len()), span);
        self.of_function.push(slot.clone());
        slot
    }
}

/// The slots of a closure.
impl Slots {
    pub fn enter_closure(&mut self) {
        self.of_closures.push(Vec::new());
    }

    /// Gives the statements that declare the closure's local slots.
    pub fn leave_closure(&mut self) -> TokenStream {
        let rt = names::rt();
        let locals = self.of_closures.pop().expect("a closure was entered");
        quote!(#(let #locals = #rt::slot();)*)
    }

    /// The statement that packs the extra slots of a closure's `body`, and the body with the one that unpacks them.
    /// `closure` tells it from the function's other closures.
    pub fn pack_extras(&mut self, body: TokenStream, closure: Id) -> (TokenStream, TokenStream) {
        // The pack takes this slot's place among the captures. A pattern rebinds it, so it must stay a variable.
        let carrier = captured_names(body.clone()).into_iter().find(|name| {
            has_prefix(name, PLAIN) && !self.groups.is_field(name) && !self.groups.is_group(name)
        });
        if let Some(carrier) = &carrier {
            self.groups.keep_as_variable(carrier);
        }
        let body = self.place_and_substitute(body);
        let mut extras = captured_names(body.clone());
        extras.retain(|name| has_prefix(name, EXTRA));
        if extras.is_empty() {
            return (TokenStream::new(), body);
        }
        let packed: Vec<Ident> = carrier.into_iter().chain(extras).collect();
        let pack = names::hidden(&format!("pack{closure}"));
        let packing = quote!(let #pack = (#(#packed,)*););
        // The braces take it as a whole, as a closure would otherwise capture each field.
        let unpacking = quote!(let (#(#packed,)*) = { #pack };);
        (packing, quote!(#unpacking #body))
    }
}

/// The slots of the whole function.
impl Slots {
    /// Puts the slots of one part of the copy in groups, if there are many.
    pub fn group(&mut self, code: TokenStream) -> TokenStream {
        if self.of_function.len() < FEWEST_GROUPED { code } else { self.place_and_substitute(code) }
    }

    fn place_and_substitute(&mut self, code: TokenStream) -> TokenStream {
        let names = captured_names(code.clone());
        for prefix in [PLAIN, EXTRA] {
            self.groups.place(prefix, names.iter().filter(|name| has_prefix(name, prefix)));
        }
        self.groups.substitute(code)
    }

    /// Replaces each slot that is in a group by its field.
    pub fn substitute(&self, code: TokenStream) -> TokenStream {
        self.groups.substitute(code)
    }

    /// The statements that declare the slots and groups. They come from `gate`, so that they keep quiet if it is an error.
    pub fn declarations(&self, gate: &Ident) -> TokenStream {
        let slots = self.of_function.iter().filter(|slot| !self.groups.is_field(slot));
        let groups = self.groups.variables();
        quote! {
            #(let #slots = #gate.slot();)*
            #(let #groups = unsafe { #gate.slot_group() };)*
        }
    }

    /// Statements that make the closure around them capture each group whole, which is quicker than field by field.
    pub fn capture_groups(&self) -> TokenStream {
        let groups = self.groups.variables();
        quote!(#(let _ = &#groups;)*)
    }
}

/// The statements that declare local slots beside a call. They come from another slot, so that they keep quiet if it does.
pub fn declare_locals<'a>(locals: impl IntoIterator<Item = &'a Ident>, source: &Ident) -> TokenStream {
    locals.into_iter().map(|local| quote!(let #local = #source.another();)).collect()
}

/// Whether a closure's `body` names a plain slot or a splice.
pub fn names_plain_slot_or_splice(body: TokenStream) -> bool {
    captured_names(body).iter().any(|name| !has_prefix(name, EXTRA))
}

fn has_prefix(name: &Ident, prefix: &str) -> bool {
    name.to_string().starts_with(prefix)
}

/// The plain slots, extra slots and splices that `code` names, in the order of their first uses.
fn captured_names(code: TokenStream) -> Vec<Ident> {
    fn search(code: TokenStream, seen: &mut HashSet<String>, found: &mut Vec<Ident>) {
        for token in code {
            match token {
                TokenTree::Group(group) => search(group.stream(), seen, found),
                TokenTree::Ident(ident) => {
                    let name = ident.to_string();
                    let is_captured = name.starts_with(PLAIN)
                        || name.starts_with(EXTRA)
                        || name.starts_with(SPLICE_PARAMETER);
                    if is_captured && seen.insert(name) {
                        found.push(ident);
                    }
                }
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
    }

    let mut found = Vec::new();
    search(code, &mut HashSet::new(), &mut found);
    found
}
