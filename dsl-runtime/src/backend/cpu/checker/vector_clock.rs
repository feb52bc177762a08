//! Sparse vector clocks, as persistent Patricia tries (Okasaki and Gill).
//!
//! In a chain of blocks that each acquire from the last, every clock holds all the earlier ones. Sharing
//! their structure keeps both the memory and the time for a join near the size of the difference.

use std::rc::Rc;

/// For some keys, the moment before which all that they stand for is known to have happened.
#[derive(Clone, Default)]
pub(super) struct VectorClock(Option<Rc<TrieNode>>);

struct TrieNode {
    /// A leaf's key, or what a branch's keys have in common above `bit`.
    prefix: u64,
    /// The bit that tells a branch's sides apart. Zero for a leaf.
    bit: u64,
    moment: u64,
    sides: Option<[Rc<TrieNode>; 2]>,
}

impl VectorClock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Zero if nothing is known of the key.
    pub fn of(&self, key: u64) -> u64 {
        let Some(mut node) = self.0.as_deref() else { return 0 };
        while let Some(sides) = &node.sides {
            node = &sides[usize::from(key & node.bit != 0)];
        }
        if node.prefix == key { node.moment } else { 0 }
    }

    pub fn raise(&mut self, key: u64, moment: u64) {
        self.join(&Self(Some(Rc::new(TrieNode { prefix: key, bit: 0, moment, sides: None }))));
    }

    pub fn join(&mut self, other: &Self) {
        if let Some(theirs) = &other.0 {
            self.0 = Some(self.0.as_ref().map_or_else(|| theirs.clone(), |ours| join(theirs, ours)));
        }
    }
}

fn above(key: u64, bit: u64) -> u64 {
    key & !(bit | (bit - 1))
}

fn join(a: &Rc<TrieNode>, b: &Rc<TrieNode>) -> Rc<TrieNode> {
    if Rc::ptr_eq(a, b) {
        return a.clone();
    }
    let (wide, narrow) = if a.bit >= b.bit { (a, b) } else { (b, a) };
    let prefix = wide.prefix;
    let bit = wide.bit;
    let sides = match (&wide.sides, &narrow.sides) {
        (None, _) if prefix == narrow.prefix => {
            let later = if a.moment >= b.moment { a } else { b };
            return later.clone();
        }
        (Some([a, b]), Some([c, d])) if (prefix, bit) == (narrow.prefix, narrow.bit) => {
            [join(a, c), join(b, d)]
        }
        (Some([low, high]), _) if above(narrow.prefix, bit) == prefix => match narrow.prefix & bit {
            0 => [join(low, narrow), high.clone()],
            _ => [low.clone(), join(high, narrow)],
        },
        _ => return link(a, b),
    };
    let has_sides = |node: &&Rc<TrieNode>| {
        node.sides
            .as_ref()
            .is_some_and(|[low, high]| Rc::ptr_eq(low, &sides[0]) && Rc::ptr_eq(high, &sides[1]))
    };
    let same = [wide, narrow].into_iter().find(has_sides).cloned();
    same.unwrap_or_else(|| Rc::new(TrieNode { prefix, bit, moment: 0, sides: Some(sides) }))
}

/// Joins two tries whose prefixes disagree.
fn link(a: &Rc<TrieNode>, b: &Rc<TrieNode>) -> Rc<TrieNode> {
    let bit = 1 << (a.prefix ^ b.prefix).ilog2();
    let sides = if a.prefix & bit == 0 { [a, b] } else { [b, a] }.map(Rc::clone);
    Rc::new(TrieNode { prefix: above(a.prefix, bit), bit, moment: 0, sides: Some(sides) })
}

#[cfg(test)]
mod tests {
    use super::VectorClock;

    #[test]
    fn joins_agree_with_dense_clocks() {
        let mut seed = 1u64;
        let mut below = |limit: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % limit
        };
        let mut clocks = vec![(VectorClock::default(), [0; 200]); 8];
        for round in 0..3000 {
            let (other, dense_other) = clocks[below(8) as usize].clone();
            let (clock, dense) = &mut clocks[below(8) as usize];
            let key = below(200);
            let moment = below(round + 1);
            if below(4) == 0 {
                clock.join(&other);
                *dense = std::array::from_fn(|key| dense_other[key].max(dense[key]));
            }
            clock.raise(key, moment);
            dense[key as usize] = moment.max(dense[key as usize]);
            assert_eq!(*dense, std::array::from_fn(|key| clock.of(key as u64)));
        }
    }
}
