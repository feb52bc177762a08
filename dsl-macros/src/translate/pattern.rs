//! Patterns.
//!
//! The lowering works out a pattern's types from the value that it matches. So the copy keeps patterns as they are, and
//! only their constants and bare variants need probes.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Expr, Pat, Token};

use super::Translator;
use super::name_check::variant;
use super::probe::place::TypedPlace;
use super::scope::{Access, ScopeStart, name_in_copy};
use super::tree::{self, Id, optional};
use crate::common::{names, syntax};

/// The items of a tuple or slice pattern, as the tree has them.
struct Sequence {
    /// The list of those before any `..`.
    front: TokenStream,
    /// The `..` itself, if there is one.
    rest: TokenStream,
    back: TokenStream,
}

impl Translator {
    /// Translates what `patterns` are matched against, and gives its type if they need it.
    pub(super) fn scrutinee(&mut self, expr: &mut Expr, patterns: &[&Pat]) -> (Id, Option<TypedPlace>) {
        let is_ref_mut = |binding: &syn::PatIdent| binding.by_ref.is_some() && binding.mutability.is_some();
        let borrows_mutably = patterns.iter().any(|pattern| syntax::any_binding(pattern, is_ref_mut));
        let access = if borrows_mutably { Access::Write } else { Access::Read };
        if patterns.iter().any(|pattern| self.has_bare_variant(pattern)) {
            let (id, place) = self.typed_scrutinee(expr, access);
            (id, Some(place))
        } else {
            (self.place(expr, access), None)
        }
    }

    /// Translates a whole pattern, and declares its variables in the `scope` that starts with it.
    pub(super) fn declare(
        &mut self,
        pattern: &mut Pat,
        scope: ScopeStart,
        scrutinee: Option<&TypedPlace>,
    ) -> Id {
        if !self.has_bare_variant(pattern) {
            return self.pattern(pattern, scope);
        }
        if let Some(scrutinee) = scrutinee {
            self.probe_variants(pattern, scrutinee);
            return self.pattern(pattern, scope);
        }
        let (scrutinee, whole) = self.typed_by_binding(pattern);
        self.probe_variants(pattern, &scrutinee);
        let id = self.pattern(pattern, scope);
        *pattern = Pat::Verbatim(quote!(#whole @ (#pattern)));
        id
    }

    /// The same for a pattern that must match, in which a lone name is a variable whatever its case.
    pub(super) fn declare_irrefutable(&mut self, pattern: &mut Pat, scrutinee: Option<&TypedPlace>) -> Id {
        struct ForceVariables;

        impl VisitMut for ForceVariables {
            fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
                force_variable(binding);
            }

            // The alternatives need not each match.
            fn visit_pat_or_mut(&mut self, _: &mut syn::PatOr) {}
        }

        ForceVariables.visit_pat_mut(pattern);
        self.declare(pattern, self.scopes.start(), scrutinee)
    }

    /// Translates a pattern, or a part of the one that starts `scope`.
    fn pattern(&mut self, pattern: &mut Pat, scope: ScopeStart) -> Id {
        let tokens = match pattern {
            Pat::Wild(_) | Pat::Rest(_) => quote!(Wild),
            Pat::Paren(paren) => return self.pattern(&mut paren.pat, scope),
            Pat::Ident(binding) if syntax::is_variable(binding) => self.binding(binding, scope),
            Pat::Ident(name) => self.unit_path(&name.ident.clone().into(), &name.ident),
            Pat::Path(path) => self.unit_path(&path.path, &*path),
            Pat::Reference(reference) => {
                let inner = self.pattern(&mut reference.pat, scope);
                quote!(Deref(#inner))
            }
            Pat::Lit(literal) => {
                let term = self.term(&Expr::Lit(literal.clone()));
                quote!(Equal(#term))
            }
            Pat::Range(range) => {
                let start = optional(range.start.as_ref().map(|start| self.term(start)));
                let end = optional(range.end.as_ref().map(|end| self.term(end)));
                let inclusive = matches!(range.limits, syn::RangeLimits::Closed(_));
                quote!(Range { start: #start, end: #end, inclusive: #inclusive })
            }
            Pat::Or(or) => {
                let cases = or.cases.iter_mut().map(|case| self.pattern(case, scope));
                quote!(Or(&[#(#cases),*]))
            }
            Pat::Struct(record) => {
                let variant = self.pattern_variant(&record.path);
                let fields = record.fields.iter_mut().map(|field| self.field_pattern(field, scope));
                quote!(Fields { variant: #variant, fields: &[#(#fields),*] })
            }
            Pat::Tuple(tuple) => {
                let variant = variant::unnamed();
                let Sequence { front, back, .. } = self.sequence(&mut tuple.elems, scope);
                quote!(Tuple { variant: #variant, front: #front, back: #back })
            }
            Pat::TupleStruct(tuple) => {
                let variant = self.pattern_variant(&tuple.path);
                let Sequence { front, back, .. } = self.sequence(&mut tuple.elems, scope);
                quote!(Tuple { variant: #variant, front: #front, back: #back })
            }
            Pat::Slice(slice) => {
                let Sequence { front, rest, back } = self.sequence(&mut slice.elems, scope);
                quote!(Slice { front: #front, rest: #rest, back: #back })
            }
            _ => {
                self.errors.add_at(&*pattern, "kernels do not support this kind of pattern");
                quote!(Wild)
            }
        };
        self.tree.pattern(tokens)
    }

    fn binding(&mut self, binding: &mut syn::PatIdent, scope: ScopeStart) -> TokenStream {
        self.refuse_spliced_pattern(&binding.ident);
        let local = self.scopes.declare(&binding.ident, scope);
        let written = binding.ident.clone();
        binding.ident = name_in_copy(&written);
        if binding.ident != written && written != "self" {
            self.block_start.extend(names::check_variable(&written));
        }
        let inner = match force_variable(binding) {
            Pat::Wild(_) | Pat::Rest(_) | Pat::Verbatim(_) => None,
            inner => Some(self.pattern(inner, scope)),
        };
        let inner = optional(inner);
        let mode = match (&binding.by_ref, &binding.mutability) {
            (None, None) => quote!(Plain),
            (None, Some(_)) => quote!(Mut),
            (Some(_), None) => quote!(Ref),
            (Some(_), Some(_)) => quote!(RefMut),
        };
        quote!(Bind { local: #local, mode: BindMode::#mode, inner: #inner })
    }

    fn field_pattern(&mut self, field: &mut syn::FieldPat, scope: ScopeStart) -> TokenStream {
        // The pattern in the copy differs from the name, so the shorthand is written out.
        field.colon_token.get_or_insert_default();
        let name = syntax::member_text(&field.member);
        let inner = self.pattern(&mut field.pat, scope);
        quote!((#name, #inner))
    }

    fn sequence(&mut self, items: &mut Punctuated<Pat, Token![,]>, scope: ScopeStart) -> Sequence {
        let mut front = Vec::new();
        let mut rest = None;
        let mut back = Vec::new();
        for item in items {
            let is_rest = syntax::is_rest(item);
            let id = self.pattern(item, scope);
            if is_rest {
                rest = Some(id);
            } else if rest.is_none() {
                front.push(id);
            } else {
                back.push(id);
            }
        }
        Sequence { front: tree::list(&front), rest: optional(rest), back: tree::list(&back) }
    }

    /// A unit variant or a constant. `Enum::Variant` and `None` are not evaluated, as their type arguments may
    /// be unknown outside the pattern. For any other, such as a renamed import, rustc gives the value.
    fn unit_path(&mut self, path: &syn::Path, as_expression: impl ToTokens) -> TokenStream {
        let name = syntax::last_name(path).to_string();
        let is_in_type = syntax::owner_name(path).is_some_and(syntax::is_capitalised);
        if name == "None" || (is_in_type && name.contains(char::is_lowercase)) {
            let variant = self.pattern_variant(path);
            return quote!(Variant(#variant));
        }
        let term = self.constant_term(as_expression);
        quote!(Equal(#term))
    }

    /// The tree's `Term` for a value that a pattern compares with.
    fn term(&mut self, value: &Expr) -> TokenStream {
        match tree::number(value) {
            Some(number) => quote!(Term::Number(#number)),
            None => self.constant_term(value),
        }
    }

    fn constant_term(&mut self, value: impl ToTokens) -> TokenStream {
        let (fact, probe) = self.constant(&value, value.span());
        self.block_start.extend(quote!(#probe;));
        quote!(Term::Constant(#fact))
    }
}

/// Turns `name` into `name @ _`, and gives the pattern after the `@`.
///
/// That can only be a variable. So a lower-case constant that was taken for one is a compile error.
fn force_variable(binding: &mut syn::PatIdent) -> &mut Pat {
    // Clippy would call a bare `_` redundant.
    let anything = || Pat::Verbatim(quote!((_)));
    let (_, inner) = binding.subpat.get_or_insert_with(|| (Default::default(), Box::new(anything())));
    inner
}
