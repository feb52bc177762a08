//! The inherent methods of numbers, which on the host come before any trait's of the same name.
//!
//! Their twins lie in traits, as only std can give a number inherent methods. So they would be ambiguous with the twins of
//! a device trait that has a `sqrt` too. Each therefore has a *forwarder*, which method lookup reaches just before the
//! number itself: the runtime's `lang/inherent.rs` says how. A path to one names its trait instead.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Expr;

use crate::common::names;

/// Methods with one signature. `T` is the number.
struct Row {
    /// The trait of the runtime that holds the twins.
    twins: &'static str,
    parameters: &'static [&'static str],
    result: &'static str,
    names: &'static str,
}

const fn row(
    twins: &'static str,
    parameters: &'static [&'static str],
    result: &'static str,
    names: &'static str,
) -> Row {
    Row { twins, parameters, result, names }
}

#[rustfmt::skip]
const FLOATS: &[Row] = &[
    row("FloatMethods<T>", &[], "T", "round fract signum sin cos next_down"),
    row("FloatMethods<T>", &["T"], "T", "rem_euclid"),
    row("FloatMethods<T>", &["T", "T"], "T", "clamp"),
    row("FloatMethods<T>", &[], "bool", "is_nan is_infinite is_finite is_normal is_subnormal is_sign_positive"),
    row("FloatMethods<T>", &[], "::core::num::FpCategory", "classify"),
    row("PrecisionMethods", &[], "T", "sqrt cbrt recip next_up exp exp2 exp_m1 ln log2 log10 ln_1p"),
    row("PrecisionMethods", &[], "T", "tan asin acos atan sinh cosh tanh asinh acosh atanh"),
    row("PrecisionMethods", &[], "T", "abs floor ceil trunc round_ties_even to_degrees to_radians"),
    row("PrecisionMethods", &["T"], "T", "copysign min max div_euclid midpoint hypot log atan2 powf"),
    row("PrecisionMethods", &["T", "T"], "T", "mul_add"),
    row("PrecisionMethods", &["i32"], "T", "powi"),
    row("PrecisionMethods", &[], "(T, T)", "sin_cos"),
    row("PrecisionMethods", &[], "bool", "is_sign_negative"),
];

const SINGLES: &[Row] = &[
    row("SingleBits", &[], "u32", "to_bits"),
    row("SingleBits", &[], "[u8; 4]", "to_le_bytes to_be_bytes to_ne_bytes"),
];

const DOUBLES: &[Row] = &[
    row("DoubleBits", &[], "u64", "to_bits"),
    row("DoubleBits", &[], "[u8; 8]", "to_le_bytes to_be_bytes to_ne_bytes"),
];

#[rustfmt::skip]
const INTEGERS: &[Row] = &[
    row("IntegerMethods<T>", &["T"], "T", "div_euclid rem_euclid midpoint"),
    row("IntegerMethods<T>", &["T"], "T::Unsigned", "abs_diff"),
    row("IntegerMethods<T>", &["u32"], "T", "pow"),
    row("IntegerMethods<T>", &[], "T", "isqrt"),
    row("IntegerMethods<T>", &[], "u32", "ilog2 ilog10"),
    row("IntegerMethods<T>", &["T"], "u32", "ilog"),
    row("IntegerMethods<T>", &[], "Option<u32>", "checked_ilog2 checked_ilog10"),
    row("BitMethods<T>", &[], "u32", "count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones"),
    row("BitMethods<T>", &["u32"], "T", "rotate_left rotate_right unbounded_shl unbounded_shr"),
    row("BitMethods<T>", &[], "T", "reverse_bits swap_bytes to_le to_be"),
    row("BitMethods<T>", &[], "T::Bytes", "to_le_bytes to_be_bytes to_ne_bytes"),
    row("OverflowMethods<T>", &["T"], "T", "wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_rem"),
    row("OverflowMethods<T>", &["T"], "T", "saturating_add saturating_sub saturating_mul saturating_div"),
    row("OverflowMethods<T>", &["u32"], "T", "wrapping_shl wrapping_shr wrapping_pow saturating_pow"),
    row("OverflowMethods<T>", &[], "T", "wrapping_neg"),
    row("OverflowMethods<T>", &["T"], "(T, bool)", "overflowing_add overflowing_sub overflowing_mul overflowing_div overflowing_rem"),
    row("OverflowMethods<T>", &["u32"], "(T, bool)", "overflowing_shl overflowing_shr overflowing_pow"),
    row("OverflowMethods<T>", &[], "(T, bool)", "overflowing_neg"),
    row("OverflowMethods<T>", &["T"], "Option<T>", "checked_add checked_sub checked_mul checked_div checked_rem"),
    row("OverflowMethods<T>", &["T"], "Option<T>", "checked_div_euclid checked_rem_euclid"),
    row("OverflowMethods<T>", &["u32"], "Option<T>", "checked_shl checked_shr checked_pow"),
    row("OverflowMethods<T>", &[], "Option<T>", "checked_neg"),
];

#[rustfmt::skip]
const SIGNED: &[Row] = &[
    row("SignedMethods<T>", &[], "T", "abs signum wrapping_abs saturating_abs saturating_neg"),
    row("SignedMethods<T>", &[], "T::Unsigned", "unsigned_abs cast_unsigned"),
    row("SignedMethods<T>", &[], "(T, bool)", "overflowing_abs"),
    row("SignedMethods<T>", &[], "Option<T>", "checked_abs"),
    row("SignedMethods<T>", &[], "bool", "is_positive is_negative"),
    row("SignedMethods<T>", &["T::Unsigned"], "T", "wrapping_add_unsigned wrapping_sub_unsigned"),
    row("SignedMethods<T>", &["T::Unsigned"], "Option<T>", "checked_add_unsigned checked_sub_unsigned"),
];

#[rustfmt::skip]
const UNSIGNED: &[Row] = &[
    row("UnsignedMethods<T>", &["T"], "T", "div_ceil next_multiple_of"),
    row("UnsignedMethods<T>", &["T"], "bool", "is_multiple_of"),
    row("UnsignedMethods<T>", &["T"], "Option<T>", "checked_next_multiple_of"),
    row("UnsignedMethods<T>", &[], "bool", "is_power_of_two"),
    row("UnsignedMethods<T>", &[], "T", "next_power_of_two"),
    row("UnsignedMethods<T>", &[], "Option<T>", "checked_next_power_of_two"),
    row("UnsignedMethods<T>", &[], "T::Signed", "cast_signed"),
    row("UnsignedMethods<T>", &["T::Signed"], "T", "wrapping_add_signed saturating_add_signed"),
    row("UnsignedMethods<T>", &["T::Signed"], "(T, bool)", "overflowing_add_signed"),
    row("UnsignedMethods<T>", &["T::Signed"], "Option<T>", "checked_add_signed"),
];

/// Some types of number, and the methods that they share.
struct Family {
    name: &'static str,
    /// A bound that just those types meet.
    bound: &'static str,
    types: &'static str,
    rows: &'static [Row],
}

#[rustfmt::skip]
const FAMILIES: [Family; 6] = [
    Family { name: "Float", bound: "Float", types: "f32 f64", rows: FLOATS },
    Family { name: "Single", bound: "SingleBits", types: "f32", rows: SINGLES },
    Family { name: "Double", bound: "DoubleBits", types: "f64", rows: DOUBLES },
    Family { name: "Integer", bound: "Int", types: "i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize", rows: INTEGERS },
    Family { name: "Signed", bound: "Signed", types: "i8 i16 i32 i64 i128 isize", rows: SIGNED },
    Family { name: "Unsigned", bound: "Unsigned", types: "u8 u16 u32 u64 u128 usize", rows: UNSIGNED },
];

/// The family and the row of each method with this name.
fn methods_named(name: &Ident) -> &'static [(&'static Family, &'static Row)] {
    type Index = std::collections::HashMap<&'static str, Vec<(&'static Family, &'static Row)>>;
    static INDEX: std::sync::LazyLock<Index> = std::sync::LazyLock::new(|| {
        let mut index = Index::new();
        for family in &FAMILIES {
            for row in family.rows {
                for name in row.names.split(' ') {
                    index.entry(name).or_default().push((family, row));
                }
            }
        }
        index
    });
    INDEX.get(name.to_string().as_str()).map_or(&[], Vec::as_slice)
}

fn parse(text: &str) -> TokenStream {
    text.parse().expect("the tables hold Rust")
}

/// A trait for each family, which holds its forwarders. The runtime has each trait that the tables name in scope.
pub fn forwarders() -> TokenStream {
    let mut output = TokenStream::new();
    for Family { name, bound, rows, .. } in &FAMILIES {
        let name = format_ident!("{name}Forwarders");
        let bound = parse(bound);
        let methods = rows.iter().flat_map(|row| row.names.split(' ').map(|name| forwarder(row, name)));
        output.extend(quote! {
            pub trait #name<T: #bound> { #(#methods)* }
            impl<P: PointsAt<Number: #bound>> #name<P::Number> for P {}
        });
    }
    output
}

fn forwarder(row: &Row, name: &str) -> TokenStream {
    let twin = names::twin_method(&format_ident!("{name}"));
    let twins = parse(row.twins);
    let result = parse(row.result);
    let types = row.parameters.iter().map(|ty| parse(ty));
    let arguments = row.parameters.iter().map(|_| quote!(any()));
    quote! {
        fn #twin(&mut self, #(_: #types),*) -> Call<#result, impl Callee, Method<OfLibraryTrait, T, T>> {
            <T as #twins>::#twin(any(), #(#arguments),*)
        }
    }
}

/// Whether a number has a method with this name and this many arguments.
pub(super) fn has_forwarder(method: &Ident, arguments: usize) -> bool {
    methods_named(method).iter().any(|(_, row)| row.parameters.len() == arguments)
}

/// Has lookup try the forwarders of a method. `slot` is to get the type of the `receiver`.
pub(super) fn reach_forwarders(receiver: &mut Expr, slot: &Ident, method: &Ident) {
    let methods = methods_named(method);
    // An integer's `min` is that of `Ord`, which a reference has too.
    let is_of_integers = methods.iter().any(|(family, _)| !family.types.starts_with('f'));
    let span = slot.span();
    let number = Ident::new(if is_of_integers { "__number" } else { "__float" }, span);
    let start =
        quote_spanned!(span=> #slot.lookup_start(#slot.of_place(&(#receiver)).#number().to_ne_bytes()));
    *receiver = Expr::Verbatim(start);
}

/// The trait that holds the twin of `number::method`, if `number` is the name of one that has this method.
pub(super) fn twin_trait(number: &Ident, method: &Ident) -> Option<TokenStream> {
    let has_type = |family: &Family| family.types.split(' ').any(|name| number == name);
    // The twin of `from_bits` lies beside that of `to_bits`, and so on.
    let name = method.to_string();
    let sibling = name.strip_prefix("from_").map(|form| format_ident!("to_{form}"));
    let (_, row) =
        methods_named(sibling.as_ref().unwrap_or(method)).iter().find(|(family, _)| has_type(family))?;
    Some(trait_path(row.twins, method))
}

/// The same for a method of Terrane's trait `Float` or `Scalar`.
pub(super) fn twin_trait_behind(public_trait: &Ident, method: &Ident) -> Option<TokenStream> {
    let twins = match (public_trait.to_string().as_str(), method.to_string().as_str()) {
        ("Scalar", "cast") => "ScalarMethods<T>",
        ("Float", "total_cmp") => "PrecisionMethods",
        ("Float", _) => methods_named(method).iter().find(|(family, _)| family.name == "Float")?.1.twins,
        _ => return None,
    };
    Some(trait_path(twins, method))
}

fn trait_path(twins: &str, method: &Ident) -> TokenStream {
    let span = names::generated(method.span());
    let rt = names::rt_at(span);
    let name = Ident::new(twins.trim_end_matches("<T>"), span);
    let arguments = twins.ends_with("<T>").then(|| quote_spanned!(span=> <_>));
    quote_spanned!(span=> #rt::twins::#name #arguments)
}
