//! Name resolution: which variable or label a name means, and what each closure captures.
//!
//! The tree refers to variables and labels by number, so that the lowering needs no scopes.

use std::collections::HashMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;

use super::block_items::BlockItems;
use super::tree::Id;
use crate::common::{lints, tokens};

/// The most that a use can do to a variable. The tree's `Access` explains them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Inside,
    Write,
}

/// A name with its hygiene: two that are spelt alike may still differ, if different macros wrote them.
struct Name {
    spelling: String,
    /// rustc's number for the macro expansion that wrote the name.
    context: Option<String>,
    span: Span,
}

impl Name {
    fn of(ident: &Ident) -> Self {
        let context = tokens::context(ident.span());
        Self { spelling: ident.unraw().to_string(), context, span: ident.span() }
    }

    /// Names of two contexts may be the same too, so `false` means only that rustc must decide.
    fn is_surely(&self, other: &Self) -> bool {
        self.spelling == other.spelling && self.context.is_some() && self.context == other.context
    }
}

struct Local {
    name: Name,
    id: Id,
    /// Its index in [`Scopes::declared`].
    position: usize,
}

struct Label {
    id: Id,
    name: Option<Name>,
    is_loop: bool,
}

pub struct Closure {
    /// Locals from here on are the closure's own.
    first_local: Id,
    pub captures: Vec<(Id, Access)>,
    /// Statements of the copy that go before the closure.
    pub before: TokenStream,
}

pub enum Resolution {
    Known(Id),
    /// A constant expression for the local. Hygiene decides between the candidates, so rustc must.
    Ambiguous(TokenStream),
}

/// Where a scope starts: the number of variables that were in scope before it.
#[derive(Clone, Copy, PartialEq)]
pub struct ScopeStart(usize);

#[derive(Default)]
pub struct Scopes {
    /// The spellings of the variables in scope, in the order of their declarations.
    declared: Vec<String>,
    /// The variables in scope that have each spelling, innermost last.
    locals: HashMap<String, Vec<Local>>,
    /// The items of each open block, innermost last.
    blocks: Vec<(ScopeStart, BlockItems)>,
    /// The open loops and labelled blocks, innermost last.
    labels: Vec<Label>,
    /// The open closures, innermost last.
    closures: Vec<Closure>,
    local_count: Id,
    label_count: Id,
    closure_count: usize,
    hidden_context: HiddenContext,
}

/// The context of the names that the user's code cannot see.
struct HiddenContext(Option<String>);

impl Default for HiddenContext {
    fn default() -> Self {
        Self(tokens::context(Span::mixed_site()))
    }
}

/// Variables.
impl Scopes {
    /// How many have been declared, in any scope.
    pub fn local_count(&self) -> Id {
        self.local_count
    }

    pub fn start(&self) -> ScopeStart {
        ScopeStart(self.declared.len())
    }

    pub fn end(&mut self, scope: ScopeStart) {
        for spelling in self.declared.drain(scope.0..) {
            self.locals.entry(spelling).or_default().pop();
        }
    }

    pub fn enter_block(&mut self, items: BlockItems) {
        self.blocks.push((self.start(), items));
    }

    pub fn leave_block(&mut self) -> BlockItems {
        self.blocks.pop().expect("a block was entered").1
    }

    /// Declares a variable, unless another alternative of the same `pattern` has.
    pub fn declare(&mut self, ident: &Ident, pattern: ScopeStart) -> Id {
        let name = Name::of(ident);
        let mut in_pattern =
            self.spelt(&name.spelling).iter().rev().take_while(|local| local.position >= pattern.0);
        if let Some(same) = in_pattern.find(|local| local.name.context == name.context) {
            return same.id;
        }
        let id = self.local_count;
        self.local_count += 1;
        let position = self.declared.len();
        self.declared.push(name.spelling.clone());
        self.locals.entry(name.spelling.clone()).or_default().push(Local { name, id, position });
        id
    }

    /// Whether a variable of this spelling is in scope. A hidden name sees only hidden variables.
    pub fn has(&self, ident: &Ident) -> bool {
        let candidates = self.spelt(&ident.unraw().to_string());
        if candidates.is_empty() {
            return false;
        }
        let used = Name::of(ident);
        let is_hidden = used.context.is_some() && used.context == self.hidden_context.0;
        !is_hidden || candidates.iter().any(|local| local.name.is_surely(&used))
    }

    /// Whether an item hides a variable of this spelling.
    pub fn is_hidden_by_item(&self, ident: &Ident) -> bool {
        let spelling = ident.unraw().to_string();
        self.locals.get(&spelling).is_some_and(|locals| locals.len() > self.spelt(&spelling).len())
    }

    /// Finds the variable of a name, and notes that the open closures capture it.
    pub fn resolve(&mut self, ident: &Ident, access: Access) -> Option<Resolution> {
        let used = Name::of(ident);
        self.note_use_in_blocks(&used);
        let candidates = self.spelt(&used.spelling);
        let innermost = candidates.last()?;
        if innermost.name.is_surely(&used) {
            let id = innermost.id;
            self.capture(id, access);
            return Some(Resolution::Known(id));
        }
        // Each candidate's id is bound to a name with that candidate's hygiene, and then read with the use's.
        let with_hygiene = |span| {
            format_ident!("__hidden_by_macro_hygiene_{}", used.spelling.trim_matches('_'), span = span)
        };
        let bindings = candidates.iter().map(|local| with_hygiene(local.name.span));
        let ids: Vec<Id> = candidates.iter().map(|local| local.id).collect();
        let read = with_hygiene(used.span);
        let choice = quote!({ #(let #bindings = #ids;)* #read });
        for id in ids {
            self.capture(id, access);
        }
        Some(Resolution::Ambiguous(choice))
    }

    /// Tells each block that lies between a variable and its use. The user's items hide none of the macros' own.
    fn note_use_in_blocks(&mut self, used: &Name) {
        let Some(position) = self.spelt(&used.spelling).last().map(|local| local.position) else { return };
        if used.context.is_some() && used.context == self.hidden_context.0 {
            return;
        }
        for (_, items) in self.blocks.iter_mut().filter(|(start, _)| position < start.0) {
            items.note_use(&used.spelling, used.span);
        }
    }

    /// The variables of this spelling that no item hides.
    fn spelt(&self, spelling: &str) -> &[Local] {
        let locals = self.locals.get(spelling).map_or(&[][..], Vec::as_slice);
        match self.blocks.iter().rfind(|(_, items)| items.hides(spelling)) {
            Some((start, _)) => &locals[locals.partition_point(|local| local.position < start.0)..],
            None => locals,
        }
    }
}

/// Closures. An open one is known by its depth, which is 0 for the outermost.
impl Scopes {
    /// How many have been entered.
    pub fn closure_count(&self) -> usize {
        self.closure_count
    }

    pub fn is_in_closure(&self) -> bool {
        !self.closures.is_empty()
    }

    pub fn enter_closure(&mut self) {
        self.closure_count += 1;
        self.closures.push(Closure {
            first_local: self.local_count,
            captures: Vec::new(),
            before: TokenStream::new(),
        });
    }

    pub fn leave_closure(&mut self) -> Closure {
        self.closures.pop().expect("a closure was entered")
    }

    fn capture(&mut self, id: Id, access: Access) {
        for closure in self.closures.iter_mut().filter(|closure| id < closure.first_local) {
            match closure.captures.iter_mut().find(|(captured, _)| *captured == id) {
                Some((_, known)) => *known = access.max(*known),
                None => closure.captures.push((id, access)),
            }
        }
    }

    /// The depth of the outermost open closure that captures a variable, if one does.
    pub fn capturing_closure(&self, ident: &Ident) -> Option<usize> {
        let used = Name::of(ident);
        let local = self.spelt(&used.spelling).iter().rfind(|local| local.name.is_surely(&used))?;
        self.closures.iter().position(|closure| local.id < closure.first_local)
    }

    /// Whether a variable of this spelling lies outside the innermost open closure, and none inside surely hides it.
    pub fn may_capture(&self, ident: &Ident) -> bool {
        let Some(closure) = self.closures.last() else { return false };
        let used = Name::of(ident);
        let candidates = self.spelt(&used.spelling);
        let first_inside = candidates.partition_point(|local| local.id < closure.first_local);
        let (outside, inside) = candidates.split_at(first_inside);
        let is_hidden = inside.iter().rev().any(|local| local.name.is_surely(&used));
        !is_hidden && !outside.is_empty()
    }

    pub fn put_before_closure(&mut self, depth: usize, statement: TokenStream) {
        self.closures[depth].before.extend(statement);
    }
}

/// Loops and labelled blocks.
impl Scopes {
    /// How many have been entered.
    pub fn label_count(&self) -> Id {
        self.label_count
    }

    pub fn enter_loop(&mut self, label: Option<&syn::Label>) -> Id {
        self.enter_label(label, true)
    }

    pub fn enter_labelled_block(&mut self, label: &syn::Label) -> Id {
        self.enter_label(Some(label), false)
    }

    fn enter_label(&mut self, label: Option<&syn::Label>, is_loop: bool) -> Id {
        let id = self.label_count;
        self.label_count += 1;
        let name = label.map(|label| Name::of(&label.name.ident));
        self.labels.push(Label { id, name, is_loop });
        id
    }

    pub fn leave_label(&mut self) {
        self.labels.pop();
    }

    /// What a `break` or `continue` leaves, or else an error's message.
    pub fn resolve_label(&self, label: Option<&syn::Lifetime>) -> Result<Id, &'static str> {
        const NOT_FOUND: &str = "there is no such loop to leave";
        let Some(label) = label else {
            let innermost_loop = self.labels.iter().rfind(|label| label.is_loop);
            return innermost_loop.map(|label| label.id).ok_or(NOT_FOUND);
        };
        let used = Name::of(&label.ident);
        let mut spelt_alike = Vec::new();
        for label in self.labels.iter().rev() {
            match &label.name {
                Some(name) if name.is_surely(&used) => return Ok(label.id),
                Some(name) if name.spelling == used.spelling => spelt_alike.push(label.id),
                _ => {}
            }
        }
        match spelt_alike[..] {
            [only] => Ok(only),
            [] => Err(NOT_FOUND),
            _ => Err("macros wrote several labels of this name: rename one"),
        }
    }
}

/// A variable's name in the copy, which cannot bind `self`.
///
/// Lints find a variable unread if a closure's unreachable body captures it, unless it starts with an underscore.
pub fn name_in_copy(name: &Ident) -> Ident {
    if name == "self" {
        return Ident::new("__self", name.span());
    }
    let spelling = name.unraw().to_string();
    // The macros' own variables are also named by code that is not translated.
    if !lints::is_strict()
        || spelling.starts_with("__")
        || Name::of(name).context == HiddenContext::default().0
    {
        return name.clone();
    }
    let word = spelling.trim_start_matches('_');
    format_ident!("__variable{}_{word}", spelling.len() - word.len(), span = name.span())
}
