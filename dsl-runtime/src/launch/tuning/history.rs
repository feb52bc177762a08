//! Learns from a run of launches which of their numbers are constant, and which launches are alike.
//!
//! The *numbers* of a launch are the integer arguments that its kernel reads, then its grid's size along each axis,
//! and then its bytes of dynamic shared memory.

use super::Launch;
use crate::backend::Shape;
use crate::compiler::abi::Word;
use rustc_hash::{FxHashSet, FxHasher};
use std::hash::Hasher;
use std::ops::RangeInclusive;

/// The launches to observe, if they are long and all alike; if they are long; and otherwise.
const LEAST_LAUNCHES: usize = 4;
const LEAST_VARYING_LAUNCHES: usize = 32;
const MOST_LAUNCHES: usize = 64;
/// Launches count as long once they have taken this many seconds together.
const LONG: f64 = 0.01;

/// A search is for the launches that have at least this share of the largest one's blocks.
const LEAST_SHARE: u64 = 8;
/// Its winner serves those too, and any that are smaller or larger by at most these factors.
const SMALLER: u64 = 2;
const LARGER: u64 = 4;

fn numbers<'a>(words: &'a [Word], launch: Launch<'a>) -> impl Iterator<Item = u64> + 'a {
    let [x, y, z] = launch.shape.blocks;
    let arguments = words.iter().map(move |word| word.read(launch.params).unwrap_or(0));
    arguments.chain([x, y, z, launch.shape.dynamic_shared_bytes].map(u64::from))
}

pub(super) struct History {
    words: Vec<Word>,
    seconds_per_block: f64,
    /// The blocks and the numbers of each.
    launches: Vec<(u64, Vec<u64>)>,
    largest: Option<(Shape, Vec<u8>)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Behaviour {
    Constant(u64),
    /// It comes back to values that it had, as the index of a pass does. It may decide how long a launch takes.
    Recurring,
    /// It keeps taking new values, as a seed or the count of steps does.
    Drifting,
}

impl Behaviour {
    fn of(values: &[u64]) -> Self {
        let changes = values.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let new_values = values.iter().collect::<FxHashSet<_>>().len() - 1;
        match changes {
            0 => Self::Constant(values[0]),
            _ if 4 * new_values <= 3 * changes => Self::Recurring,
            _ => Self::Drifting,
        }
    }
}

/// The launches that a search is for.
#[derive(Clone)]
pub(super) struct Profile {
    words: Vec<Word>,
    behaviours: Vec<Behaviour>,
    pub blocks: RangeInclusive<u64>,
    shape: Shape,
    params: Vec<u8>,
}

impl History {
    pub fn new(words: Vec<Word>, seconds_per_block: f64) -> Self {
        Self { words, seconds_per_block, launches: Vec::new(), largest: None }
    }

    pub fn observe(&mut self, launch: Launch<'_>) {
        if self.launches.iter().all(|(blocks, _)| *blocks <= launch.blocks()) {
            self.largest = Some((*launch.shape, launch.params.to_vec()));
        }
        self.launches.push((launch.blocks(), numbers(&self.words, launch).collect()));
    }

    fn is_complete(&self) -> bool {
        let seconds =
            self.seconds_per_block * self.launches.iter().map(|(blocks, _)| *blocks as f64).sum::<f64>();
        let are_alike = self.launches.windows(2).all(|pair| pair[0] == pair[1]);
        let needed = match (seconds >= LONG, are_alike) {
            (true, true) => LEAST_LAUNCHES,
            (true, false) => LEAST_VARYING_LAUNCHES,
            (false, _) => MOST_LAUNCHES,
        };
        self.launches.len() >= needed
    }

    /// `None` until enough launches have been observed. What has changed since an `earlier` search for launches of
    /// about this size is no constant.
    pub fn profile(&self, earlier: Option<&Profile>) -> Option<Profile> {
        let (shape, params) = self.largest.clone().filter(|_| self.is_complete())?;
        let most = Launch { shape: &shape, params: &params }.blocks();
        let large: Vec<_> =
            self.launches.iter().filter(|(blocks, _)| *blocks >= most / LEAST_SHARE).collect();
        let least = large.iter().map(|(blocks, _)| *blocks).min()?;
        let earlier = earlier.filter(|earlier| earlier.blocks.contains(&most));
        let behaviour = |index: usize| {
            let now = Behaviour::of(&large.iter().map(|(_, numbers)| numbers[index]).collect::<Vec<_>>());
            match (now, earlier) {
                (Behaviour::Constant(_), Some(earlier)) if earlier.behaviours[index] != now => {
                    Behaviour::Drifting
                }
                _ => now,
            }
        };
        Some(Profile {
            words: self.words.clone(),
            behaviours: (0..large[0].1.len()).map(behaviour).collect(),
            blocks: least / SMALLER..=most.saturating_mul(LARGER),
            shape,
            params,
        })
    }
}

impl Profile {
    /// The largest that was observed.
    pub fn launch(&self) -> Launch<'_> {
        Launch { shape: &self.shape, params: &self.params }
    }

    fn is_constant(&self, index: usize) -> bool {
        matches!(self.behaviours[index], Behaviour::Constant(_))
    }

    pub fn constants(&self) -> Vec<Word> {
        (0..self.words.len())
            .filter(|&index| self.is_constant(index))
            .map(|index| self.words[index])
            .collect()
    }

    pub fn has_constant_grid(&self) -> bool {
        (0..3).all(|axis| self.is_constant(self.words.len() + axis))
    }

    /// Whether the launch has the constants' values. Those that it lacks stop being constants.
    pub fn confirm(&mut self, launch: Launch<'_>) -> bool {
        let mut is_confirmed = true;
        for (behaviour, number) in self.behaviours.iter_mut().zip(numbers(&self.words, launch)) {
            if matches!(*behaviour, Behaviour::Constant(value) if value != number) {
                *behaviour = Behaviour::Drifting;
                is_confirmed = false;
            }
        }
        is_confirmed
    }

    /// The same for launches whose times can be compared, block for block.
    pub fn class(&self, launch: Launch<'_>) -> u64 {
        let mut hasher = FxHasher::default();
        for (behaviour, number) in self.behaviours.iter().zip(numbers(&self.words, launch)) {
            if *behaviour != Behaviour::Drifting {
                hasher.write_u64(number);
            }
        }
        hasher.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORDS: [Word; 3] =
        [Word { offset: 0, bytes: 1 }, Word { offset: 1, bytes: 1 }, Word { offset: 2, bytes: 1 }];

    fn shape(blocks: u32) -> Shape {
        Shape {
            blocks: [blocks, 1, 1],
            threads: [32, 1, 1],
            dynamic_shared_bytes: 0,
            is_cooperative: false,
            cluster: 1,
        }
    }

    /// With how many launches it took.
    fn profile(earlier: Option<&Profile>, each: impl Fn(u8) -> (u32, [u8; 3])) -> (Profile, u8) {
        let mut history = History::new(WORDS.to_vec(), 1e-4);
        let observe = |step| {
            let (blocks, params) = each(step);
            history.observe(Launch { shape: &shape(blocks), params: &params });
            Some((history.profile(earlier)?, step + 1))
        };
        (0..=u8::MAX).find_map(observe).unwrap()
    }

    #[test]
    fn long_launches_that_are_alike_are_soon_known() {
        let (profile, launches) = profile(None, |_| (100, [1, 2, 3]));
        assert_eq!((launches, profile.constants(), profile.has_constant_grid()), (4, WORDS.to_vec(), true));
        assert_eq!(profile.blocks, 50..=400);
    }

    #[test]
    fn a_recurring_number_parts_classes_and_a_drifting_one_does_not() {
        let (profile, _) = profile(None, |step| (100 + u32::from(step % 15), [7, step % 15, step]));
        assert_eq!((profile.constants(), profile.has_constant_grid()), (vec![WORDS[0]], false));
        let class =
            |blocks, params: [u8; 3]| profile.class(Launch { shape: &shape(blocks), params: &params });
        assert_eq!(class(101, [7, 1, 46]), class(101, [7, 1, 61]));
        assert_ne!(class(101, [7, 1, 46]), class(101, [7, 2, 46]));
        assert_ne!(class(101, [7, 1, 46]), class(102, [7, 1, 46]));
    }

    #[test]
    fn small_launches_in_between_spoil_no_constant() {
        let (profile, _) =
            profile(None, |step| if step % 2 == 0 { (1, [step; 3]) } else { (100, [1, 2, 3]) });
        assert_eq!(profile.constants(), WORDS);
        assert!(!profile.blocks.contains(&1));
    }

    #[test]
    fn a_number_that_changed_is_never_a_constant_again_at_that_size() {
        let (mut first, _) = profile(None, |_| (100, [1, 2, 3]));
        assert!(first.confirm(Launch { shape: &shape(100), params: &[1, 2, 3] }));
        assert!(!first.confirm(Launch { shape: &shape(100), params: &[9, 2, 3] }));
        assert_eq!(profile(Some(&first), |_| (100, [1, 2, 4])).0.constants(), [WORDS[1]]);
        assert_eq!(profile(Some(&first), |_| (10_000, [1, 2, 4])).0.constants(), WORDS);
    }
}
