//! The adjoints of values and variables.
//!
//! Within one new block an adjoint is a [`Change`], to which the first contribution is assigned and not added. It goes
//! to its *home*, a variable, only to cross into or out of a nested block.

use std::collections::BTreeMap;

use super::Reverser;
use crate::compiler::ir::{Block, Op, Value, Var};
use crate::compiler::passes::derivative::change::Change;

/// What has an adjoint, in the old function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Holder {
    Value(Value),
    Var(Var),
}

/// What has happened to adjoints in one new block, and their homes do not show yet.
pub(super) struct Level {
    /// The old block that it reverses. The adjoints of that block's values start at zero.
    block: Block,
    entries: BTreeMap<Holder, Entry>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// Whether what its home holds no longer counts.
    is_cleared: bool,
    added: Option<Change>,
    /// What its home holds, if that has been read.
    at_home: Option<Value>,
}

impl Level {
    pub fn of(block: Block) -> Self {
        Self { block, entries: BTreeMap::new() }
    }

    pub fn start_at_zero(&mut self, holder: Holder) {
        self.entries.insert(holder, Entry { is_cleared: true, ..Entry::default() });
    }
}

impl Reverser<'_> {
    fn is_own(&self, holder: Holder) -> bool {
        matches!(holder, Holder::Value(value) if self.defining_blocks[value.index()] == self.level.block)
    }

    fn is_active(&self, holder: Holder) -> bool {
        match holder {
            Holder::Value(value) => self.activity.of_value(value),
            Holder::Var(var) => self.activity.of_var(var),
        }
    }

    fn entry(&self, holder: Holder) -> Entry {
        let first = Entry { is_cleared: self.is_own(holder), ..Entry::default() };
        self.level.entries.get(&holder).copied().unwrap_or(first)
    }

    fn home(&mut self, holder: Holder) -> Var {
        let ty = match holder {
            Holder::Value(value) => self.old.type_of(value),
            Holder::Var(var) => self.old.vars[var.index()],
        };
        *self.homes.entry(holder).or_insert_with(|| self.new.new_var(ty))
    }

    pub(super) fn add(&mut self, holder: Holder, change: Change) {
        if self.is_active(holder) {
            let entry = self.entry(holder);
            let added = Change::sum(&mut self.new, entry.added, Some(change));
            self.level.entries.insert(holder, Entry { added, ..entry });
        }
    }

    /// The whole adjoint, unless it is surely zero. Zero is left in its place.
    pub(super) fn take(&mut self, holder: Holder) -> Option<Change> {
        if !self.is_active(holder) {
            return None;
        }
        let Entry { is_cleared, added, mut at_home } = self.entry(holder);
        let mut earlier = None;
        if !is_cleared {
            let home = self.home(holder);
            let value = self.new.get(home);
            at_home = Some(value);
            earlier = Some(Change::of(&mut self.new, value));
        }
        self.level.entries.insert(holder, Entry { is_cleared: true, added: None, at_home });
        Change::sum(&mut self.new, earlier, added)
    }

    fn send_home(&mut self, holder: Holder) {
        let entry = self.entry(holder);
        // The adjoint of a running sum comes back as it was.
        let is_unchanged = match (entry.is_cleared, entry.added) {
            (true, Some(added)) => entry.at_home.is_some_and(|value| added.is(value)),
            (is_cleared, added) => !is_cleared && added.is_none(),
        };
        if !is_unchanged && self.is_active(holder) {
            let whole = self.take(holder).map(|change| change.resolve(&mut self.new));
            let home = self.home(holder);
            match whole {
                Some(value) => self.new.set(home, value),
                None => self.new.clear(home),
            }
        }
        self.level.entries.insert(holder, Entry::default());
    }

    /// Sends home each adjoint that the reverse of an instruction's blocks may use.
    pub(super) fn hand_over_to(&mut self, construct: Value) {
        let mut holders = Vec::new();
        self.old.walk_from(construct, &mut |_, op| {
            op.each_operand(|operand| holders.push(Holder::Value(operand)));
            if let Op::Get(var) | Op::Set(var, _) = *op {
                holders.push(Holder::Var(var));
            }
        });
        holders.into_iter().for_each(|holder| self.send_home(holder));
    }

    /// Has `reverse` fill the new block that has just been entered, as the reverse of an old one.
    pub(super) fn in_level(&mut self, block: Block, reverse: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.level, Level::of(block));
        self.opened(|this| {
            reverse(this);
            let holders: Vec<_> =
                this.level.entries.keys().copied().filter(|&holder| !this.is_own(holder)).collect();
            holders.into_iter().for_each(|holder| this.send_home(holder));
        });
        self.level = outer;
    }
}
