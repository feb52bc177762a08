//! Expressions that build a value from parts: tuples, ranges, structs, variants and `[item; len]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::{Expr, Path, Token};

use super::Translator;
use super::name_check::variant;
use super::probe::hide_expected_type;
use super::tree::{self, Id, optional};
use crate::common::{names, syntax};

impl Translator {
    /// A tuple, a range, a struct literal, or the call of a tuple struct or variant.
    pub(super) fn construct(&mut self, expr: &mut Expr, span: Span) -> Id {
        let fields = match expr {
            Expr::Tuple(tuple) => self.numbered_fields(&mut tuple.elems),
            Expr::Call(call) => self.numbered_fields(&mut call.args),
            Expr::Struct(literal) => self.named_fields(&mut literal.fields),
            Expr::Range(range) => self.range_fields(range, span),
            _ => unreachable!("only constructors are passed"),
        };
        let base = match expr {
            Expr::Struct(syn::ExprStruct { rest: Some(rest), .. }) => Some(self.expr(rest)),
            _ => None,
        };
        let slot = self.slots.plain(span);
        let (variant, receiver) = match expr {
            Expr::Call(call) if let Some(constructor) = syntax::as_path(&call.func) => {
                let path = self.path_as_in_pattern(constructor);
                self.constructed_variant(&path, quote_spanned!(names::generated(span)=> (..)), &slot)
            }
            Expr::Struct(literal) => self.constructed_variant(
                &literal.path,
                quote_spanned!(names::generated(span)=> { .. }),
                &slot,
            ),
            _ => (variant::unnamed(), slot.to_token_stream()),
        };
        *expr = Expr::Verbatim(quote_spanned!(slot.span()=> #receiver.value(#expr)));
        let ty = self.type_fact(&slot);
        let fields = tree::list(&fields);
        let base = optional(base);
        self.tree.node(span, quote!(Construct { ty: #ty, variant: #variant, fields: #fields, base: #base }))
    }

    /// Translates a field's value, and gives the tree's entry for it.
    fn field(&mut self, name: &str, value: &mut Expr) -> TokenStream {
        let value = self.expr(value);
        quote!((#name, #value))
    }

    fn numbered_fields(&mut self, values: &mut Punctuated<Expr, Token![,]>) -> Vec<TokenStream> {
        values.iter_mut().enumerate().map(|(index, value)| self.field(&index.to_string(), value)).collect()
    }

    fn named_fields(&mut self, values: &mut Punctuated<syn::FieldValue, Token![,]>) -> Vec<TokenStream> {
        let mut fields = Vec::new();
        for field in values {
            // The value in the copy may differ from the name, so the shorthand is written out.
            field.colon_token.get_or_insert_default();
            fields.push(self.field(&syntax::member_text(&field.member), &mut field.expr));
        }
        fields
    }

    fn range_fields(&mut self, range: &mut syn::ExprRange, span: Span) -> Vec<TokenStream> {
        let mut fields = Vec::new();
        if let Some(start) = &mut range.start {
            fields.push(self.field("start", start));
        }
        if let Some(end) = &mut range.end {
            fields.push(self.field("end", end));
        }
        if range.start.is_some() && matches!(range.limits, syn::RangeLimits::Closed(_)) {
            let exhausted = self.tree.node(span, quote!(Bool(false)));
            fields.push(quote!(("exhausted", #exhausted)));
        }
        fields
    }

    /// The path of a constructor as a pattern takes it, where `<Type>::Name` is not allowed.
    fn path_as_in_pattern(&mut self, constructor: &syn::ExprPath) -> Path {
        let Some(qself) = &constructor.qself else {
            return constructor.path.clone();
        };
        match syntax::peel_type(&qself.ty) {
            syn::Type::Path(syn::TypePath { qself: None, path: owner }) if qself.position == 0 => {
                let mut path = owner.clone();
                for segment in &mut path.segments {
                    if let syn::PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
                        arguments.colon2_token.get_or_insert_default();
                    }
                }
                path.segments.extend(constructor.path.segments.clone());
                path
            }
            _ => {
                self.errors
                    .add_at(constructor, "write a variant as `Enum::Name`, and a function in lower case");
                constructor.path.clone()
            }
        }
    }

    /// `[item; len]`.
    pub(super) fn repeat(&mut self, expr: &mut Expr, span: Span) -> Id {
        let Expr::Repeat(syn::ExprRepeat { expr: value, len, .. }) = expr else {
            unreachable!("only repeats are passed")
        };
        let item = self.expr(value);
        // The item is no longer a constant, so in an array it would have to be `Copy`.
        let rt = names::rt_at(span);
        *expr = Expr::Verbatim(quote_spanned!(names::generated(span)=> #rt::repeat(#value, [(); #len])));
        hide_expected_type(expr, span);
        let ty = self.type_of(expr, span);
        hide_expected_type(expr, span);
        self.tree.node(span, quote!(Repeat { ty: #ty, item: #item }))
    }
}
