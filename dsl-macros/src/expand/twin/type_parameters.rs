//! The type parameters whose bounds in a twin are not the usual ones.

use proc_macro2::Ident;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{
    Block, Expr, Generics, Path, Signature, Token, TraitBoundModifier, Type, TypeParamBound, WherePredicate,
};

use crate::common::{std_twins, syntax};
use crate::environment::command_line;
use crate::parse::closure_types;
use crate::resolve::{self, Declaration, Meaning};

type Bounds = Punctuated<TypeParamBound, Token![+]>;

/// The traits of std's prelude that have no twins, and say that a type's values are used.
const MARKERS: &[&str] = &["Copy", "Eq", "Send", "Sync", "Unpin"];

/// A parameter that is handed on through more calls than this is taken to have values.
const MOST_CALLS: usize = 4;

/// Drops each `?Sized` that stands beside a device trait.
///
/// Such a trait's twins ask for `Self: Sized`, so that the host can still use it as `dyn`. No kernel has a `dyn`.
pub fn require_sizes(generics: &mut Generics) {
    let written = generics.clone();
    let needs_size = |name: &Ident| needs_size(closure_types::bounds_of(name, &written));
    for param in generics.type_params_mut().filter(|param| needs_size(&param.ident)) {
        remove_relaxed(&mut param.bounds);
    }
    for predicate in generics.where_clause.iter_mut().flat_map(|clause| &mut clause.predicates) {
        if let WherePredicate::Type(predicate) = predicate
            && syntax::type_as_name(&predicate.bounded_ty).is_some_and(needs_size)
        {
            remove_relaxed(&mut predicate.bounds);
        }
    }
}

/// The same for the bounds of an `impl Trait`.
pub fn require_size(bounds: &mut Bounds) {
    if needs_size(bounds.iter().collect()) {
        remove_relaxed(bounds);
    }
}

fn needs_size(bounds: Vec<&TypeParamBound>) -> bool {
    bounds.iter().any(|bound| is_relaxed(bound)) && traits(&bounds).any(may_be_device_trait)
}

fn is_relaxed(bound: &TypeParamBound) -> bool {
    matches!(bound, TypeParamBound::Trait(bound) if matches!(bound.modifier, TraitBoundModifier::Maybe(_)))
}

pub fn remove_relaxed(bounds: &mut Bounds) {
    *bounds = std::mem::take(bounds).into_iter().filter(|bound| !is_relaxed(bound)).collect();
}

fn traits<'a>(bounds: &[&'a TypeParamBound]) -> impl Iterator<Item = &'a Path> {
    bounds.iter().filter(|bound| !is_relaxed(bound)).filter_map(|bound| match bound {
        TypeParamBound::Trait(bound) => Some(&bound.path),
        _ => None,
    })
}

/// Whether a trait that the crate does not declare has one of std's names.
fn has_std_name(path: &Path) -> bool {
    std_twins::trait_at(path).is_some() || syntax::is_one_of(syntax::last_name(path), MARKERS)
}

fn may_be_device_trait(path: &Path) -> bool {
    let is_closure =
        path.segments.iter().any(|last| matches!(last.arguments, syn::PathArguments::Parenthesized(_)));
    match resolve::meaning(path) {
        _ if is_closure => false,
        Meaning::Own(Declaration::Trait { may_be_marked, .. }, _) => may_be_marked,
        Meaning::External(name) if name == command_line::terrane_name() => false,
        _ => !has_std_name(path) && !resolve::is_surely_std(path, path.segments.len()),
    }
}

/// Whether a function names a type parameter only as in `T::CONSTANT`, or to hand it on to another that does so.
pub fn only_carries_constants(name: &Ident, signature: &Signature, body: &Block) -> bool {
    has_no_values(name, signature, body, 0)
}

fn has_no_values(name: &Ident, signature: &Signature, body: &Block, calls: usize) -> bool {
    let mut search =
        Uses { name, calls, has_values: false, calls_method_of_constant: false, variables: Vec::new() };
    for input in &signature.inputs {
        search.visit_fn_arg(input);
    }
    search.visit_return_type(&signature.output);
    if search.has_values {
        return false;
    }
    search.visit_generics(&signature.generics);
    search.visit_block(body);

    // A constant may be of the type itself, as `T::ZERO` is. Where the trait's source does not tell, its use must.
    let may_give_values = |path: &Path| match resolve::meaning(path) {
        Meaning::Own(Declaration::Trait { may_have_own_values, .. }, _) => may_have_own_values,
        _ => {
            has_std_name(path) || resolve::crates::trait_at(path).is_some() || search.calls_method_of_constant
        }
    };
    let bounds = closure_types::bounds_of(name, &signature.generics);
    !search.has_values && !traits(&bounds).any(may_give_values)
}

/// Looks through a function for the uses of one type parameter.
struct Uses<'a> {
    name: &'a Ident,
    /// How many calls the parameter was handed on through.
    calls: usize,
    has_values: bool,
    calls_method_of_constant: bool,
    /// The variables that may have the type of one of its constants.
    variables: Vec<Ident>,
}

impl Uses<'_> {
    fn is_parameter(&self, ty: &Type) -> bool {
        syntax::type_as_name(ty) == Some(self.name)
    }

    /// Whether a path is `T::CONSTANT` or `<T as Trait>::CONSTANT`.
    fn is_constant(&self, path: &syn::ExprPath) -> bool {
        let is_of_parameter = match &path.qself {
            Some(qself) => self.is_parameter(&qself.ty),
            None => path.path.segments.len() == 2 && path.path.segments[0].ident == *self.name,
        };
        is_of_parameter && syntax::is_capitalised(syntax::last_name(&path.path))
    }

    /// Whether an expression may have the type of one of the parameter's constants.
    fn is_like_constant(&self, expr: &Expr) -> bool {
        match syntax::peel_expr(expr) {
            Expr::Path(path) => {
                self.is_constant(path) || self.variables.iter().any(|name| path.path.is_ident(name))
            }
            Expr::Binary(binary) => self.is_like_constant(&binary.left),
            Expr::Unary(unary) => self.is_like_constant(&unary.expr),
            _ => false,
        }
    }

    /// Whether the function at `path` has no values of its generic argument number `index`.
    fn callee_has_no_values(&self, path: &Path, index: usize) -> bool {
        let Some(callee) = (self.calls < MOST_CALLS).then(|| resolve::function(path)).flatten() else {
            return false;
        };
        let name = callee.sig.generics.params.iter().filter_map(syntax::generic_name).nth(index);
        name.is_some_and(|name| has_no_values(name, &callee.sig, &callee.block, self.calls + 1))
    }

    fn visit_tokens(&mut self, tokens: proc_macro2::TokenStream) {
        use proc_macro2::TokenTree;

        let tokens = Vec::from_iter(tokens);
        for (index, token) in tokens.iter().enumerate() {
            match (token, &tokens[index + 1..]) {
                (TokenTree::Group(group), _) => self.visit_tokens(group.stream()),
                (_, [TokenTree::Punct(colon), TokenTree::Punct(_), TokenTree::Ident(constant), ..])
                    if colon.as_char() == ':' && !constant.to_string().contains(char::is_lowercase) => {}
                (TokenTree::Ident(name), _) => self.has_values |= name == self.name,
                _ => {}
            }
        }
    }
}

impl Visit<'_> for Uses<'_> {
    fn visit_path(&mut self, path: &Path) {
        self.has_values |= path.segments[0].ident == *self.name;
        visit::visit_path(self, path);
    }

    fn visit_predicate_type(&mut self, predicate: &syn::PredicateType) {
        if !self.is_parameter(&predicate.bounded_ty) {
            self.visit_type(&predicate.bounded_ty);
        }
        for bound in &predicate.bounds {
            self.visit_type_param_bound(bound);
        }
    }

    fn visit_expr_path(&mut self, path: &syn::ExprPath) {
        if self.has_values || self.is_constant(path) {
            return;
        }
        let is_free_function =
            path.qself.is_none() && !syntax::owner_name(&path.path).is_some_and(syntax::is_type_name);
        let last = path.path.segments.last().map(|segment| &segment.arguments);
        let (true, Some(syn::PathArguments::AngleBracketed(arguments))) = (is_free_function, last) else {
            return visit::visit_expr_path(self, path);
        };
        let arguments =
            arguments.args.iter().filter(|argument| !matches!(argument, syn::GenericArgument::Lifetime(_)));
        for (index, argument) in arguments.enumerate() {
            match argument {
                syn::GenericArgument::Type(ty) if self.is_parameter(ty) => {
                    self.has_values |= !self.callee_has_no_values(&path.path, index);
                }
                _ => self.visit_generic_argument(argument),
            }
        }
    }

    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        self.calls_method_of_constant |= self.is_like_constant(&call.receiver);
        visit::visit_expr_method_call(self, call);
    }

    fn visit_local(&mut self, local: &syn::Local) {
        if let syn::Pat::Ident(binding) = &local.pat
            && local.init.as_ref().is_some_and(|init| self.is_like_constant(&init.expr))
        {
            self.variables.push(binding.ident.clone());
        }
        visit::visit_local(self, local);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        // The host evaluates a `const` block, so one that gives no value may do anything with the type.
        let is_on_host = matches!(expr, Expr::Const(block) if syntax::tail(&block.block).is_none());
        if !self.has_values && !is_on_host {
            visit::visit_expr(self, expr);
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_tokens(call.tokens.clone());
    }
}
