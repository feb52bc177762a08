//! The part of a row that one thread of a team holds in its registers.

use std::array;

use terrane::prelude::*;

use crate::team::Team;

/// What a thread can hold, in elements of the type that it computes in.
const MOST_BYTES: usize = 128;
const MOST_GROUPS: usize = 8;

/// A thread's share of a row that is too long to hold, and the threads that take one piece of such a row.
const PIECE_GROUPS: usize = 4;
const PIECE_THREADS: usize = 256;

/// A thread's elements. Only the share's first `groups` mean anything, and the rest take no registers.
pub(crate) type Held<T, const N: usize> = [[T; N]; MOST_GROUPS];

/// Some groups of `N` neighbouring elements, between which lie those of the team's other threads.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Share<const N: usize> {
    pub team: Team,
    groups: usize,
    /// The groups that lie within the row for every thread, and so need no test.
    inner_groups: usize,
}

impl<const N: usize> Share<N> {
    /// For a team that holds a whole row as `A`s, if it has the registers.
    pub fn of_row<A>(team: Team, cols: usize) -> Option<Self> {
        let groups = cols.div_ceil(N * team.threads);
        let inner_groups = cols / (N * team.threads);
        let share = Self { team: team.in_groups_of(N, cols), groups, inner_groups };
        (groups <= MOST_BYTES / size_of::<[A; N]>()).then_some(share)
    }

    /// For teams that each take one [`Piece`] of a row.
    pub fn of_piece(cols: usize) -> Self {
        let team = Team::of(PIECE_THREADS).in_groups_of(N, cols);
        Self { team, groups: PIECE_GROUPS, inner_groups: 0 }
    }
}

/// What one team takes of a long row.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Piece {
    pub row: usize,
    /// Its first column.
    pub col: usize,
    /// The index of its first element in the matrix.
    pub start: usize,
    pub len: usize,
}

#[device]
impl<const N: usize> Share<N> {
    /// The elements that a thread holds.
    pub fn count(self) -> usize {
        self.groups * N
    }

    /// The teams that a row takes.
    pub fn pieces(self, cols: usize) -> usize {
        cols.div_ceil(self.count() * self.team.threads)
    }

    /// This team's piece.
    pub fn piece(self, cols: usize) -> Piece {
        let span = self.count() * self.team.threads;
        let row = self.team.index() / self.pieces(cols);
        let col = self.team.index() % self.pieces(cols) * span;
        Piece { row, col, start: self.team.start_of(row, cols) + col, len: span.min(cols - col) }
    }

    /// Whether the thread's `i`th element lies within a row of `len`.
    pub fn has(self, i: usize, len: usize) -> bool {
        i / N < self.inner_groups || self.start(i / N) + i % N < len
    }

    /// What lies past the row's end is `padding`.
    pub fn load<T: Scalar>(self, row: &[T], padding: T) -> Held<T, N> {
        array::from_fn(|group| {
            let at = self.start(group);
            if group >= self.groups {
                [padding; N]
            } else if group < self.inner_groups || at + N <= row.len() {
                wide::load(row, at)
            } else if self.team.grain == N {
                [padding; N]
            } else {
                array::from_fn(|k| row.get(at + k).copied().unwrap_or(padding))
            }
        })
    }

    /// Writes `element(i)` as the thread's `i`th element, if the row has it.
    pub fn store<T: Scalar>(self, row: &mut [T], element: impl Fn(usize) -> T) {
        #[unroll]
        for group in 0..self.groups {
            let at = self.start(group);
            let values: [T; N] = array::from_fn(|k| element(group * N + k));
            if group < self.inner_groups || at + N <= row.len() {
                wide::store(row, at, values);
            } else if self.team.grain != N {
                #[unroll]
                for k in 0..N - 1 {
                    if let Some(place) = row.get_mut(at + k) {
                        *place = values[k];
                    }
                }
            }
        }
    }

    fn start(self, group: usize) -> usize {
        N * (group * self.team.threads + self.team.member())
    }
}

/// Calls `function::<T, A, N>`, where `A` is the float that a `T` is computed in and `N` the size of a group.
macro_rules! in_precision_of {
    ($t:ty, $function:ident($($argument:expr),*)) => {
        if const { size_of::<$t>() == 8 } {
            $function::<$t, f64, 4>($($argument),*)
        } else if const { size_of::<$t>() == 4 } {
            $function::<$t, f32, 4>($($argument),*)
        } else {
            $function::<$t, f32, 8>($($argument),*)
        }
    };
}
pub(crate) use in_precision_of;
