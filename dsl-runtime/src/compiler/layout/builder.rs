//! Places the fields of a record or an enum, and gathers their leaves.

use super::{Field, Kind, Layout, Ty, Type};
use std::sync::Arc;

/// A type with more scalars than this lives in memory.
const MOST_LEAVES: usize = 24;

/// Lays out the fields of a record or an enum, one by one.
pub(super) struct LayoutBuilder {
    end: u64,
    align: u64,
    pub leaves: Option<Vec<(u64, Type)>>,
    has_references: bool,
    pub has_closures: bool,
}

impl LayoutBuilder {
    pub fn after(tag: Option<Type>) -> Self {
        let end = tag.map_or(0, Type::bytes);
        let leaves = match tag {
            Some(tag) => vec![(0, tag)],
            None => Vec::new(),
        };
        Self { end, align: end.max(1), leaves: Some(leaves), has_references: false, has_closures: false }
    }

    /// Places a field at `offset`, or else after the others.
    pub fn add(&mut self, name: &'static str, ty: Ty, offset: Option<u64>) -> Field {
        let offset = offset.unwrap_or_else(|| self.end.next_multiple_of(ty.align));
        let leaf = self.leaves.as_ref().map_or(0, Vec::len);
        if let Some(leaves) = &mut self.leaves
            && let Some(inner) = &ty.leaves
            && leaves.len() + inner.len() <= MOST_LEAVES
        {
            leaves.extend(inner.iter().map(|&(within, scalar)| (offset + within, scalar)));
        } else {
            self.leaves = None;
        }
        self.end = self.end.max(offset + ty.size);
        self.align = self.align.max(ty.align);
        self.has_references |= ty.has_references;
        self.has_closures |= ty.has_closures;
        Field { name, ty, offset, leaf }
    }

    /// The whole, which is portable if it has the `host`'s size and alignment.
    pub fn finish(self, name: &'static str, kind: Kind, host: Option<std::alloc::Layout>) -> Ty {
        let size = host.map_or(self.end.next_multiple_of(self.align), |host| host.size() as u64);
        let align = host.map_or(self.align, |host| host.align() as u64);
        let Self { leaves, has_references, has_closures, .. } = self;
        Arc::new(Layout {
            name,
            kind,
            size,
            align,
            leaves,
            portable: host.is_some(),
            has_references,
            has_closures,
            uninit_contents: None,
        })
    }
}
