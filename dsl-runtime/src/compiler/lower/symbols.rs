//! The symbol table for quotes: which variable each `Symbol` names.
//!
//! Declared symbols lie on one stack, which a block pops when it ends. A closure may be called with more on the stack
//! than it could see when it was made. So declarations get serial numbers, and each call hides a range of those.

use super::value::RustValue;
use crate::compiler::ir::FunctionId;
use crate::compiler::layout::QuoteScope;
use crate::tree::{Quote, QuoteId};
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Default)]
pub(super) struct SymbolTable {
    /// The identities of the symbols in scope, oldest first.
    in_scope: Vec<QuoteId>,
    /// The declarations in scope, by the symbol's identity, oldest first.
    declarations: FxHashMap<QuoteId, Vec<Declaration>>,
    /// The serial numbers at which each symbol's past declarations began and ended.
    ended: FxHashMap<QuoteId, Vec<Range<usize>>>,
    next_serial: usize,
    hidden: Vec<Hidden>,
}

pub(super) struct Declaration {
    serial: usize,
    pub variable: RustValue,
    /// The function that holds the variable.
    pub owner: FunctionId,
}

/// The declarations that one call of a closure hides.
struct Hidden {
    serials: Range<usize>,
    /// The entry for those that were already hidden where the closure was made.
    outer: Option<usize>,
}

impl SymbolTable {
    pub fn declare(&mut self, symbol: &Quote, variable: RustValue, owner: FunctionId) {
        let declaration = Declaration { serial: self.next_serial, variable, owner };
        self.in_scope.push(symbol.identity());
        self.declarations.entry(symbol.identity()).or_default().push(declaration);
        self.next_serial += 1;
    }

    /// The innermost declaration of a symbol that is visible in `scope`.
    pub fn find(&self, symbol: &Quote, scope: QuoteScope) -> Option<&Declaration> {
        let declarations = self.declarations.get(&symbol.identity())?;
        let found = declarations.iter().rfind(|declaration| !self.is_hidden(declaration.serial, scope))?;
        // A closure that has outlived the declaration that it saw must not fall back on an outer one.
        if scope.hidden.is_some()
            && let Some(ended) = self.ended.get(&symbol.identity())
        {
            let mut inner = ended.iter().rev().take_while(|lifetime| lifetime.start > found.serial);
            if inner.any(|lifetime| self.was_visible(lifetime, scope)) {
                return None;
            }
        }
        Some(found)
    }

    /// The serial numbers that are hidden in `scope`, latest first.
    fn hidden_ranges(&self, scope: QuoteScope) -> impl Iterator<Item = &Range<usize>> {
        let entries = std::iter::successors(scope.hidden, |&entry| self.hidden[entry].outer);
        entries.map(|entry| &self.hidden[entry].serials)
    }

    fn is_hidden(&self, serial: usize, scope: QuoteScope) -> bool {
        self.hidden_ranges(scope).take_while(|range| serial < range.end).any(|range| range.start <= serial)
    }

    /// Whether a past declaration was visible when one of the closures that are being called in `scope` was made.
    fn was_visible(&self, lifetime: &Range<usize>, scope: QuoteScope) -> bool {
        let is_made_within =
            |hidden: &Range<usize>| lifetime.start < hidden.start && hidden.start <= lifetime.end;
        !self.is_hidden(lifetime.start, scope) && self.hidden_ranges(scope).any(is_made_within)
    }

    /// Gives a mark for [`Self::leave_scope`].
    pub fn enter_scope(&self) -> usize {
        self.in_scope.len()
    }

    /// Ends the declarations since the mark.
    pub fn leave_scope(&mut self, mark: usize) {
        let ends_any = mark < self.in_scope.len();
        for symbol in self.in_scope.drain(mark..) {
            if let Some(declarations) = self.declarations.get_mut(&symbol)
                && let Some(declaration) = declarations.pop()
            {
                self.ended.entry(symbol).or_default().push(declaration.serial..self.next_serial);
            }
        }
        if ends_any {
            self.next_serial += 1;
        }
    }

    /// The scope that a closure keeps if it is made now.
    pub fn capture(&self, scope: QuoteScope) -> QuoteScope {
        QuoteScope { captured_at: self.next_serial, ..scope }
    }

    /// The scope for a call of a closure, which hides whatever has been declared since it was made.
    pub fn resume(&mut self, captured: QuoteScope) -> QuoteScope {
        if captured.captured_at == self.next_serial {
            return captured;
        }
        self.hidden.push(Hidden { serials: captured.captured_at..self.next_serial, outer: captured.hidden });
        QuoteScope { hidden: Some(self.hidden.len() - 1), ..captured }
    }
}
