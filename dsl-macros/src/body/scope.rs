//! Which variable or label a name means, and what each closure captures.

use std::collections::HashMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;

use super::tree::Id;

/// The most that a use can do to a variable. The tree's `Access` explains them.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Access {
    Read,
    Inside,
    Write,
}

struct Name {
    text: String,
    /// rustc's number for the macro expansion that wrote the name, where it shows one.
    context: Option<String>,
    span: Span,
}

impl Name {
    fn of(ident: &Ident) -> Self {
        let shown = format!("{:?}", ident.span().unwrap());
        let context =
            shown.split_once(' ').map(|(context, _)| context).filter(|context| context.starts_with('#'));
        Self { text: ident.unraw().to_string(), context: context.map(str::to_owned), span: ident.span() }
    }

    fn is_surely(&self, other: &Self) -> bool {
        self.text == other.text && self.context.is_some() && self.context == other.context
    }
}

struct Local {
    name: Name,
    id: Id,
    /// Its index in [`Scopes::declared`].
    position: usize,
}

pub enum Resolution {
    Known(Id),
    /// A constant expression for the local. Hygiene decides between the candidates, so rustc must.
    Ambiguous(TokenStream),
}

struct Label {
    id: Id,
    name: Option<Name>,
    is_loop: bool,
}

struct Closure {
    /// Locals from here on are the closure's own.
    first_local: Id,
    captures: Vec<(Id, Access)>,
    /// Statements of the copy that go before the closure.
    before: TokenStream,
}

#[derive(Default)]
pub struct Scopes {
    /// The spellings of the variables in scope, in the order of their declarations.
    declared: Vec<String>,
    /// The variables in scope that have each spelling, innermost last.
    locals: HashMap<String, Vec<Local>>,
    local_count: Id,
    labels: Vec<Label>,
    label_count: Id,
    closures: Vec<Closure>,
    closure_count: usize,
}

impl Scopes {
    /// How many locals and labels there are.
    pub fn counts(&self) -> (Id, Id) {
        (self.local_count, self.label_count)
    }

    /// Marks the start of a scope.
    pub fn enter(&self) -> usize {
        self.declared.len()
    }

    pub fn leave(&mut self, mark: usize) {
        for spelling in self.declared.drain(mark..) {
            self.locals.entry(spelling).or_default().pop();
        }
    }

    /// Declares a variable, unless another alternative of the pattern that began at `mark` has.
    pub fn declare(&mut self, ident: &Ident, mark: usize) -> Id {
        let name = Name::of(ident);
        let mut in_pattern =
            self.spelt_as(&name.text).iter().rev().take_while(|local| local.position >= mark);
        if let Some(same) = in_pattern.find(|local| local.name.context == name.context) {
            return same.id;
        }
        let id = self.local_count;
        self.local_count += 1;
        let position = self.declared.len();
        self.declared.push(name.text.clone());
        self.locals.entry(name.text.clone()).or_default().push(Local { name, id, position });
        id
    }

    fn spelt_as(&self, text: &str) -> &[Local] {
        self.locals.get(text).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, ident: &Ident) -> bool {
        !self.spelt_as(&ident.unraw().to_string()).is_empty()
    }

    pub fn resolve(&mut self, ident: &Ident, access: Access) -> Option<Resolution> {
        let used = Name::of(ident);
        let candidates = self.spelt_as(&used.text);
        let innermost = candidates.last()?;
        if innermost.name.is_surely(&used) {
            let id = innermost.id;
            self.capture(id, access);
            return Some(Resolution::Known(id));
        }
        let probe = |span: Span| format_ident!("{}__is_hidden_by_macro_hygiene", used.text, span = span);
        let names = candidates.iter().map(|local| probe(local.name.span));
        let ids: Vec<Id> = candidates.iter().map(|local| local.id).collect();
        let used = probe(used.span);
        let choice = quote!({ #(let #names = #ids;)* #used });
        for id in ids {
            self.capture(id, access);
        }
        Some(Resolution::Ambiguous(choice))
    }

    fn capture(&mut self, id: Id, access: Access) {
        for closure in self.closures.iter_mut().filter(|closure| id < closure.first_local) {
            match closure.captures.iter_mut().find(|(captured, _)| *captured == id) {
                Some((_, known)) if *known < access => *known = access,
                Some(_) => {}
                None => closure.captures.push((id, access)),
            }
        }
    }

    /// How many closures have been entered.
    pub fn closure_count(&self) -> usize {
        self.closure_count
    }

    pub fn enter_closure(&mut self) {
        self.closure_count += 1;
        self.closures.push(Closure {
            first_local: self.local_count,
            captures: Vec::new(),
            before: TokenStream::new(),
        });
    }

    /// Whether the innermost open closure captures a variable.
    pub fn captures_variable(&self) -> bool {
        self.closures.last().is_some_and(|closure| !closure.captures.is_empty())
    }

    /// The closure's captures, as the tree lists them, and the statements that go before it.
    pub fn leave_closure(&mut self) -> (TokenStream, TokenStream) {
        let closure = self.closures.pop().expect("a closure was entered");
        let captures = closure.captures.iter().map(|(id, access)| {
            let access = format_ident!("{access:?}");
            quote!((#id, Access::#access))
        });
        (quote!(&[#(#captures),*]), closure.before)
    }

    /// The outermost open closure that captures a variable, if one does.
    pub fn capturer(&self, ident: &Ident) -> Option<usize> {
        let used = Name::of(ident);
        let local = self.spelt_as(&used.text).iter().rfind(|local| local.name.is_surely(&used))?;
        self.closures.iter().position(|closure| local.id < closure.first_local)
    }

    /// Whether a variable of this spelling lies outside the innermost open closure, and none inside surely hides it.
    pub fn may_capture(&self, ident: &Ident) -> bool {
        let Some(closure) = self.closures.last() else { return false };
        let used = Name::of(ident);
        let candidates = self.spelt_as(&used.text);
        let (outside, inside) =
            candidates.split_at(candidates.partition_point(|local| local.id < closure.first_local));
        let is_hidden = inside.iter().rev().any(|local| local.name.is_surely(&used));
        !is_hidden && !outside.is_empty()
    }

    /// The outermost open closure, if there is one.
    pub fn outermost_closure(&self) -> Option<usize> {
        (!self.closures.is_empty()).then_some(0)
    }

    pub fn put_before(&mut self, closure: usize, statement: TokenStream) {
        self.closures[closure].before.extend(statement);
    }

    pub fn enter_label(&mut self, label: Option<&syn::Label>, is_loop: bool) -> Id {
        let name = label.map(|label| Name::of(&label.name.ident));
        self.labels.push(Label { id: self.label_count, name, is_loop });
        self.label_count += 1;
        self.label_count - 1
    }

    pub fn leave_label(&mut self) {
        self.labels.pop();
    }

    /// What a `break` or `continue` leaves.
    pub fn label(&self, label: Option<&syn::Lifetime>) -> Result<Id, &'static str> {
        const NOTHING: &str = "there is no such loop to leave";
        let Some(label) = label else {
            return self.labels.iter().rfind(|label| label.is_loop).map(|label| label.id).ok_or(NOTHING);
        };
        let used = Name::of(&label.ident);
        let named = || self.labels.iter().filter_map(|label| Some((label.name.as_ref()?, label.id)));
        let spelt: Vec<_> = named().filter(|(name, _)| name.text == used.text).collect();
        match (spelt.iter().rfind(|(name, _)| name.is_surely(&used)), &spelt[..]) {
            (Some(&(_, id)), _) | (None, &[(_, id)]) => Ok(id),
            (None, []) => Err(NOTHING),
            (None, _) => Err("macros wrote several labels of this name: rename one"),
        }
    }
}
