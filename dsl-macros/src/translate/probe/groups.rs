//! Keeps the slots of a long function in tuples, so that rustc checks the copy in linear time.
//!
//! Slots are declared before the copy, where the table of facts can see them too. Until a slot is used, its type is
//! unknown and rustc holds a pending obligation for it. rustc looks through all pending obligations at nearly every
//! expression, so `n` slots cost `n²` steps.
//!
//! A *group* is one variable of unknown type that stands for many slots. Its first use *opens* it, which tells rustc
//! that it is a tuple. Only then do its slots exist:
//!
//! ```text
//! __slot7.value(x) + __slot8.value(y)
//! ({ let _: (Slot<_>, Slot<_>) = __slot_group0; __slot_group0.0 }).value(x) + __slot_group0.1.value(y)
//! ```
//!
//! rustc checks code in the order in which it is written, except that a closure which is an argument comes after the
//! other arguments. So each closure has groups of its own. It captures their fields one by one, and is as large as it
//! would be with no groups.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};

use crate::common::names;

/// Code with fewer slots than this is quicker to check with no groups.
pub const FEWEST_GROUPED: usize = 256;

/// Each use of a group takes time in proportion to this, and the number of pending obligations falls with it.
const GROUP_SIZE: usize = 64;

/// Where a slot is kept.
#[derive(Clone, Copy)]
enum Storage {
    Variable,
    Field {
        group: usize,
        index: usize,
    },
    /// It is a group's own variable.
    Group,
}

struct Group {
    variable: Ident,
    len: usize,
}

#[derive(Default)]
pub struct Groups {
    /// By the name of a slot or a group.
    storage: HashMap<String, Storage>,
    groups: Vec<Group>,
}

impl Groups {
    /// Keeps a slot out of any group, unless it is in one already.
    pub fn keep_as_variable(&mut self, slot: &Ident) {
        self.storage.entry(slot.to_string()).or_insert(Storage::Variable);
    }

    pub fn is_field(&self, slot: &Ident) -> bool {
        matches!(self.storage.get(&slot.to_string()), Some(Storage::Field { .. }))
    }

    pub fn is_group(&self, variable: &Ident) -> bool {
        matches!(self.storage.get(&variable.to_string()), Some(Storage::Group))
    }

    /// Decides where those of `slots` are kept that have no place yet. They are in the order of their first uses, and
    /// the name of each new group starts with `prefix`.
    pub fn place<'a>(&mut self, prefix: &str, slots: impl Iterator<Item = &'a Ident>) {
        let new: Vec<&Ident> = slots.filter(|slot| !self.storage.contains_key(&slot.to_string())).collect();
        if new.len() < FEWEST_GROUPED {
            for slot in new {
                self.keep_as_variable(slot);
            }
            return;
        }
        for members in new.chunks(GROUP_SIZE) {
            let group = self.groups.len();
            for (index, slot) in members.iter().enumerate() {
                self.storage.insert(slot.to_string(), Storage::Field { group, index });
            }
            let variable = names::hidden(&format!("{prefix}_group{group}"));
            self.storage.insert(variable.to_string(), Storage::Group);
            self.groups.push(Group { variable, len: members.len() });
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = &Ident> {
        self.groups.iter().map(|group| &group.variable)
    }

    /// Replaces each slot that is in a group by its field. The first use of each group opens it.
    pub fn substitute(&self, code: TokenStream) -> TokenStream {
        if self.groups.is_empty() {
            return code;
        }
        self.substitute_in(code, &mut HashSet::new())
    }

    fn substitute_in(&self, code: TokenStream, opened: &mut HashSet<usize>) -> TokenStream {
        let mut tokens = Vec::new();
        for token in code {
            match token {
                TokenTree::Group(delimited) => {
                    let inside = self.substitute_in(delimited.stream(), opened);
                    let mut replacement = proc_macro2::Group::new(delimited.delimiter(), inside);
                    replacement.set_span(delimited.span());
                    tokens.push(replacement.into());
                }
                TokenTree::Ident(slot)
                    if let Some(&Storage::Field { group, index }) = self.storage.get(&slot.to_string()) =>
                {
                    let field = self.groups[group].field(index, slot.span());
                    if opened.insert(group) {
                        tokens.extend(self.groups[group].open_before(field, slot.span()));
                    } else {
                        tokens.extend(field);
                    }
                }
                token => tokens.push(token),
            }
        }
        tokens.into_iter().collect()
    }
}

impl Group {
    /// The tokens of `group.index`. They are built by hand, as `quote!` would call into rustc for each slot.
    fn field(&self, index: usize, span: Span) -> [TokenTree; 3] {
        let dot = proc_macro2::Punct::new('.', proc_macro2::Spacing::Alone);
        let index = proc_macro2::Literal::usize_unsuffixed(index);
        let mut tokens: [TokenTree; 3] = [self.variable.clone().into(), dot.into(), index.into()];
        for token in &mut tokens {
            token.set_span(span);
        }
        tokens
    }

    /// An expression that opens the group, and then gives `field`.
    fn open_before(&self, field: [TokenTree; 3], span: Span) -> TokenStream {
        let rt = names::rt();
        let variable = &self.variable;
        let types = std::iter::repeat_n(quote!(#rt::Slot<_>), self.len);
        quote_spanned!(span=> ({ let _: (#(#types,)*) = #variable; #(#field)* }))
    }
}
