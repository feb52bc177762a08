//! Which rows each rank owns, and which rows a part of a view touches.
//!
//! A row is one index along an array's first axis. An array with no axes counts as one row that every rank owns.

use crate::op::{Axis, View, owned};
use std::ops::Range;

pub type Rows = Range<usize>;

/// [`owned`], for each rank.
pub fn split(shape: &[usize], ranks: usize) -> Vec<Rows> {
    (0..ranks).map(|rank| owned(shape, rank, ranks)).collect()
}

/// The least range that holds both.
pub fn hull(a: &Rows, b: &Rows) -> Rows {
    match (a.is_empty(), b.is_empty()) {
        (_, true) => a.clone(),
        (true, false) => b.clone(),
        (false, false) => a.start.min(b.start)..a.end.max(b.end),
    }
}

pub fn common(a: &Rows, b: &Rows) -> Rows {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

pub fn covers(outer: &Rows, inner: &Rows) -> bool {
    inner.is_empty() || (outer.start <= inner.start && inner.end <= outer.end)
}

/// The rest of `outer`, before and after a part of it.
pub fn around(outer: &Rows, inner: &Rows) -> [Rows; 2] {
    if inner.is_empty() { [outer.clone(), 0..0] } else { [outer.start..inner.start, inner.end..outer.end] }
}

/// The axis of a view that walks from row to row. With none, all of the view lies in one row.
pub fn walker(view: &View) -> Option<usize> {
    view.axes.iter().position(|axis| axis.step != 0 && axis.along == 0)
}

/// The indices along the [`walker`] that fall in these rows. With no walker, `0..1` if the view does.
pub fn indices_in(view: &View, rows: &Rows) -> Range<usize> {
    let first = view.origin.first().copied().unwrap_or(0);
    if view.len() == 0 {
        return 0..0;
    }
    let Some(walker) = walker(view) else { return 0..usize::from(rows.contains(&first)) };
    let Axis { len, step, .. } = view.axes[walker];
    let reaching = |distance: usize| distance.div_ceil(step.unsigned_abs()).min(len);
    if step > 0 {
        reaching(rows.start.saturating_sub(first))..reaching(rows.end.saturating_sub(first))
    } else {
        reaching((first + 1).saturating_sub(rows.end))..reaching((first + 1).saturating_sub(rows.start))
    }
}

/// Some indices along an axis of a view. With no axis, the view as it is.
pub fn narrowed(view: &View, axis: Option<usize>, indices: &Range<usize>) -> View {
    let mut view = view.clone();
    if let Some(axis) = axis {
        view.narrow(axis, indices.start, indices.len(), 1);
    }
    view
}

/// What each rank does of an operation: some indices along one axis, or with no axis all (`0..1`) or nothing.
#[derive(Clone, Debug)]
pub struct Part {
    pub axis: Option<usize>,
    pub indices: Vec<Range<usize>>,
}

impl Part {
    /// Each rank has the elements that it owns.
    pub fn of_owners(view: &View, ranks: usize) -> Self {
        let indices = (0..ranks).map(|rank| indices_in(view, &owned(&view.base, rank, ranks)));
        Self { axis: walker(view), indices: indices.collect() }
    }

    /// Each rank that has any of this part has everything.
    pub fn undivided(&self) -> Self {
        Self { axis: None, indices: self.indices.iter().map(|own| 0..usize::from(!own.is_empty())).collect() }
    }

    pub fn view(&self, view: &View, rank: usize) -> View {
        narrowed(view, self.axis, &self.indices[rank])
    }

    /// The rows from the least to the greatest that a rank's part of a view touches.
    pub fn rows(&self, view: &View, rank: usize) -> Rows {
        if self.indices[rank].is_empty() || view.len() == 0 {
            return 0..0;
        }
        let first = view.origin.first().copied().unwrap_or(0);
        let Some(walker) = walker(view) else { return first..first + 1 };
        let Axis { len, step, .. } = view.axes[walker];
        let indices = if self.axis == Some(walker) { self.indices[rank].clone() } else { 0..len };
        let [a, b] = [indices.start, indices.end - 1].map(|at| first.wrapping_add_signed(at as isize * step));
        a.min(b)..a.max(b) + 1
    }
}

pub fn bytes(view: &View) -> usize {
    view.len().saturating_mul(view.dtype.size())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::op::{ArrayId, DType};

    #[test]
    fn rows_are_shared_evenly_and_similar_arrays_line_up() {
        for ranks in 1..=9 {
            for rows in (0..70).chain([usize::MAX - 1]) {
                let (shares, longer) = (split(&[rows], ranks), split(&[rows + 1], ranks));
                assert_eq!((shares[0].start, shares[ranks - 1].end), (0, rows));
                assert!(shares.windows(2).all(|pair| pair[0].end == pair[1].start));
                assert!(shares.iter().all(|share| share.len().abs_diff(rows / ranks) <= 1));
                assert!(shares.iter().zip(&longer).all(|(a, b)| b.start - a.start <= 1));
            }
        }
    }

    #[test]
    fn the_owners_of_a_view_have_each_element_once() {
        let rows = 11usize;
        let lattices = (0..rows).flat_map(|first| (-4..=4isize).map(move |step| (first, step)));
        for (first, step) in lattices.filter(|&(_, step)| step != 0) {
            let all = (0..).map(|at| first.wrapping_add_signed(at * step)).take_while(|&row| row < rows);
            let all: Vec<_> = all.collect();
            for (len, ranks) in (0..=all.len()).flat_map(|len| [1, 2, 3, 13].map(|ranks| (len, ranks))) {
                let mut view = View::whole(ArrayId(0), DType::U8, &[rows, 2]);
                view.narrow(0, first, len, step);
                view.axes.swap(0, 1);
                let part = Part::of_owners(&view, ranks);
                for (rank, own) in split(&[rows], ranks).iter().enumerate() {
                    let expected: Vec<_> = (0..len).filter(|&at| own.contains(&all[at])).collect();
                    assert_eq!(part.indices[rank].clone().collect::<Vec<_>>(), expected);
                    let touched =
                        expected.iter().fold(0..0, |rows, &at| hull(&rows, &(all[at]..all[at] + 1)));
                    assert_eq!(part.rows(&view, rank), touched);
                }
            }
        }
    }
}
