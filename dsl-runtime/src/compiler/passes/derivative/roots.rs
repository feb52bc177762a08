//! The allocations that an address may be in, with nothing left unknown.
//!
//! An address of unknown origin can be only in an allocation whose own address has escaped.

use crate::compiler::analysis::Addresses;
use crate::compiler::ir::{Function, Root, Value};

pub(super) struct Roots<'a> {
    pub addresses: Addresses<'a>,
    pub escaped: Vec<Root>,
}

impl<'a> Roots<'a> {
    pub fn of(function: &'a Function) -> Self {
        let addresses = Addresses::of(function);
        let mut escaped = Vec::new();
        function.walk(function.body, &mut |value, _| {
            escaped.extend(function.allocation(value).filter(|&root| addresses.escapes(root)));
        });
        escaped.sort_unstable();
        escaped.dedup();
        Self { addresses, escaped }
    }

    /// No address has none.
    pub fn at(&self, address: Option<Value>) -> Vec<Root> {
        let mut roots = address.map_or(&[][..], |address| self.addresses.roots(address)).to_vec();
        if roots.contains(&Root::Unknown) {
            roots.extend(&self.escaped);
            roots.sort_unstable();
            roots.dedup();
        }
        roots
    }
}
