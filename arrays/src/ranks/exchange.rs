//! The messages that bring ranks the elements that they lack.

use super::shards::Shards;
use super::split::{Part, bytes, indices_in, narrowed, walker};
use crate::op::{Action, Site, View};

/// What this rank sends and receives at one point of a program. Every rank has one for that point, and two
/// ranks list the messages between them in the same order.
pub struct Exchange {
    pub site: Site,
    /// Views of local arrays, each with the ranks that it goes to.
    pub sends: Vec<(View, Vec<usize>)>,
    pub receipts: Vec<Receipt>,
    /// What makes room for the receipts.
    pub preparations: Vec<Action>,
}

/// A view whose pieces come from their owners.
pub struct Receipt {
    /// Where it goes.
    pub target: View,
    /// Each sender and the bytes of its piece, in the order in which the pieces are joined.
    pub pieces: Vec<(usize, usize)>,
    /// The product of the axes before the one that they are joined along.
    pub runs: usize,
}

impl Exchange {
    pub fn new(site: Site) -> Self {
        Self { site, sends: Vec::new(), receipts: Vec::new(), preparations: Vec::new() }
    }

    /// Has the owners of a view send it to the rank `to`, where `target` says what receives it.
    pub fn ship(&mut self, shards: &Shards, view: &View, to: usize, target: impl FnOnce() -> View) {
        let axis = walker(view);
        let own = indices_in(view, &shards.own(view));
        if !own.is_empty() {
            let piece = shards.localise(&narrowed(view, axis, &own));
            match self.sends.last_mut() {
                Some((last, ranks)) if *last == piece => ranks.push(to),
                _ => self.sends.push((piece, vec![to])),
            }
        }
        if to == shards.rank && view.len() > 0 {
            let mut owners: Vec<_> =
                Part::of_owners(view, shards.ranks).indices.into_iter().enumerate().collect();
            owners.retain(|(_, indices)| !indices.is_empty());
            owners.sort_by_key(|(_, indices)| indices.start);
            let index_bytes = bytes(view) / axis.map_or(1, |axis| view.axes[axis].len);
            self.receipts.push(Receipt {
                target: target(),
                pieces: owners
                    .into_iter()
                    .map(|(rank, indices)| (rank, indices.len() * index_bytes))
                    .collect(),
                runs: view.axes[..axis.unwrap_or(0)].iter().map(|axis| axis.len).product(),
            });
        }
    }
}

impl Receipt {
    /// The elements in row-major order, given the pieces one after another.
    pub fn join(&self, received: Vec<u8>) -> Vec<u8> {
        if self.runs == 1 || self.pieces.len() == 1 {
            return received;
        }
        let mut joined = Vec::with_capacity(received.len());
        for run in 0..self.runs {
            let mut start = 0;
            for &(_, bytes) in &self.pieces {
                joined.extend_from_slice(&received[start + bytes / self.runs * run..][..bytes / self.runs]);
                start += bytes;
            }
        }
        joined
    }
}
