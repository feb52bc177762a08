//! Iterators, against the host's: their items, and the calls that they make of closures.

use std::iter;

use terrane::prelude::*;

use crate::harness::Test;
use crate::std_oracle::{Digest, indices, mix};

pub fn tests() -> Vec<Test> {
    tests![over_slices, adapters, with_closures, consumers, sources, users_own]
}

#[device]
pub fn looped<T: Digest>(items: impl Iterator<Item = T>) -> u64 {
    let mut state = 1;
    for item in items {
        state = mix(state, item.digest());
    }
    state
}

/// Takes some items one by one, as `mode` says, and the rest in a loop.
#[device]
fn forwards<T: Digest>(mut items: impl Iterator<Item = T>, n: usize, mode: usize) -> u64 {
    let first = if mode & 1 == 1 { items.next() } else { None };
    let later = if mode & 2 == 2 { items.nth(n) } else { None };
    (first, later, looped(items)).digest()
}

#[device]
pub fn both_ways<T: Digest>(mut items: impl DoubleEndedIterator<Item = T>, n: usize, mode: usize) -> u64 {
    let last = if mode % 3 == 1 { items.nth_back(n) } else { None };
    let hint = items.size_hint();
    (last, hint, if mode < 6 { forwards(items, n, mode) } else { looped(items.rev()) }).digest()
}

/// Records a call of a closure.
#[device]
fn note(log: &mut u64, value: i32) -> i32 {
    *log = mix(*log, value as u64);
    value
}

macro_rules! over_data {
    ($name:ident($xs:ident, $data:ident, $a:ident, $b:ident, $n:ident, $mode:ident, $log:ident) $($case:expr;)*) => {
        cases! {
            $name(input in indices()) {
                let (mut $data, $xs, mut $log) = (input.data, &input.data[..input.len], 0u64);
                let ($a, $b, $n, $mode) = (input.a as usize, input.b as usize, input.n, input.data[7] as usize & 7);
            }
            $(($case, $log, $data);)*
        }
    };
}

over_data! { over_slices(xs, data, a, b, n, mode, log)
    both_ways(xs.iter(), n, mode);
    both_ways(data.into_iter(), n, mode);
    both_ways(xs.chunks(a), n, mode);
    both_ways(xs.chunks_exact(a), n, mode);
    both_ways(xs.windows(a), n, mode);
    (xs.chunks_exact(a).remainder(), data.chunks_exact_mut(a).into_remainder().len(), xs.iter().len());
    { for x in xs { note(&mut log, *x); } for x in &data { note(&mut log, *x); } for x in data { note(&mut log, x); } 0 };
    { for x in &mut data { *x += 1; } for x in &mut data[2..] { *x *= 2; } 0 };
    { for (x, y) in data.iter_mut().rev().zip(xs) { *x -= y; } 0 };
    { for (i, chunk) in data.chunks_mut(a).enumerate() { chunk[0] = i as i32; } 0 };
    { data.chunks_exact_mut(a).for_each(|chunk| chunk.reverse()); 0 };
    { let mut all = xs.iter(); (all.next(), looped(all.clone()), looped(all.by_ref().take(a)), looped(all)) };
    'outer: { for x in xs.iter().filter(|x| **x != 2).map(|x| x + 1) { if x == 4 { break 'outer x; } if x == 5 { continue; } note(&mut log, x); } 0 };
}

// std's `StepBy::nth` takes for ever if both the step and the count are vast.
over_data! { adapters(xs, data, a, b, n, mode, log)
    both_ways(xs.iter().rev().enumerate(), n, mode);
    both_ways(xs.iter().copied().step_by(a), n.min(99), mode);
    both_ways(xs.iter().cloned().skip(a), n, mode);
    both_ways(xs.iter().take(a), n, mode);
    both_ways(xs.iter().zip(2..a.min(9)), n, mode);
    both_ways(xs.iter().chain(&data[..a.min(8)]), n, mode);
    both_ways(xs.iter().fuse(), n, mode);
    forwards(xs.iter().enumerate().skip(a).step_by(b), n.min(99), mode);
    forwards(xs.iter().step_by(b.min(99)).skip(a).take(2).zip(xs.iter().rev()), n, mode);
    forwards(xs.iter().filter(|x| **x > 0).skip(a).step_by(b).enumerate().take(3), n.min(99), mode);
    forwards((a.min(99)..).step_by(3).zip(xs), n.min(9), mode);
    forwards(xs.chunks(a).flatten(), n, mode);
    forwards(xs.iter().flat_map(|&x| (0..x).map(move |y| x * y)), n, mode);
    xs.iter().flat_map(|x| xs.iter().flat_map(move |y| (x < y).then_some(y - x))).sum::<i32>();
    xs.iter().chain(xs).map(|&x| note(&mut log, x)).fold(0, |sum, x| 2 * sum + x);
    { let mut all = xs.iter().peekable(); (all.peek().copied(), all.len(), all.next_if(|x| **x > 2), forwards(all, n, mode)) };
    { let mut all = data.into_iter().peekable(); *all.peek_mut().unwrap() = 1; looped(all) };
}

over_data! { with_closures(xs, data, a, b, n, mode, log)
    both_ways(xs.iter().map(|&x| note(&mut log, x)), n, mode);
    both_ways(xs.iter().inspect(|x| { note(&mut log, **x); }), n, mode);
    both_ways(xs.iter().filter(|x| note(&mut log, **x) > 1), n, mode);
    both_ways(xs.iter().filter_map(|&x| u8::try_from(note(&mut log, x)).ok()), n, mode);
    forwards(xs.iter().take_while(|x| note(&mut log, **x) > -2), n, mode);
    forwards(xs.iter().skip_while(|x| note(&mut log, **x) > 0), n, mode);
    forwards(xs.iter().map_while(|&x| 100i32.checked_div(note(&mut log, x))), n, mode);
    forwards(xs.iter().scan(0, |sum, x| { *sum += x; (*sum < 15).then_some(*sum) }), n, mode);
    looped(xs.iter().map(|&x| note(&mut log, x)).skip(a).step_by(b));
    looped(xs.iter().map(|&x| note(&mut log, x)).enumerate().take(a));
    { let mut calls = 0; looped(xs.iter().map(move |x| { calls += 1; x * calls })) };
    { let scale = |x: &i32| x * data[0]; (looped(xs.iter().map(&scale)), looped(xs.iter().map(scale).map(i32::abs))) };
}

over_data! { consumers(xs, data, a, b, n, mode, log)
    (xs.iter().sum::<i32>(), xs.iter().product::<i32>(), xs.iter().map(|&x| x as f32).sum::<f32>());
    (mean(&data.map(f64::from)[..xs.len()]), mean(xs));
    xs.iter().map(|&x| x as i8).product::<i8>();
    (xs.iter().count(), xs.iter().last(), xs.iter().map(|&x| note(&mut log, x)).count());
    xs.iter().map(|&x| note(&mut log, x)).last();
    (xs.iter().min(), xs.iter().copied().max(), xs.iter().copied().reduce(|a, b| 2 * a - b));
    (xs.iter().enumerate().min_by_key(|p| note(&mut log, *p.1)), xs.iter().enumerate().max_by_key(|p| p.1));
    (xs.iter().enumerate().min_by(|a, b| a.1.cmp(b.1)), xs.iter().enumerate().max_by(|a, b| a.1.cmp(b.1)));
    { let mut all = xs.iter(); (all.any(|&x| x == 3), all.all(|&x| x < 7), all.len()) };
    { let mut all = xs.iter(); (all.find(|x| **x > 3), all.position(|&x| x < 0), all.find_map(|x| x.checked_ilog2())) };
    { let mut all = xs.iter(); (all.rfind(|x| **x > 3), all.rposition(|&x| x < 0), all.next_back()) };
    { let mut all = xs.iter().enumerate().skip(a).step_by(b); (all.position(|p| *p.1 > 5), looped(all)) };
    { let mut all = xs.iter().map(|&x| note(&mut log, x)); (all.position(|x| x > 5), all.next()) };
    { let mut all = (a..b.min(9)).zip(xs).rev().take(4); (all.any(|p| *p.1 > 5), looped(all)) };
    { let mut all = xs.iter(); (all.try_fold(100i32, |left, &x| left.checked_div(x)), all.len()) };
    xs.iter().filter(|x| **x != 1).try_fold(0, |sum, &x| if note(&mut log, x) < 7 { Ok(2 * sum + x) } else { Err(sum) });
    data.iter_mut().try_for_each(|x| { *x = 9i32.checked_div(*x)?; Some(()) }).is_some();
    (xs.iter().rfold(1, |sum, x| 2 * sum + x), xs.iter().eq(&data[..a.min(8)]));
}

#[device]
fn mean<T: Scalar>(values: &[T]) -> T {
    (values.iter().sum::<T>() + values.iter().copied().product::<T>()) / values.len().max(1).cast()
}

over_data! { sources(xs, data, a, b, n, mode, log)
    both_ways(iter::once(a).chain(iter::empty()).chain(Some(b)), n, mode);
    forwards(iter::zip(xs, iter::repeat(a)), n, mode);
    (iter::repeat_n(b, a).len(), forwards(iter::repeat_n(b, a.min(9)), n, mode));
    forwards(iter::repeat_with(|| note(&mut log, 1)).take(a.min(9)), n, mode);
    { let mut left = a.min(9); forwards(iter::from_fn(move || { left = left.checked_sub(1)?; Some(left) }), n, mode) };
    forwards(iter::successors(Some(a), |&x| (x > 0).then_some(x / 3)), n, mode);
    { let first = xs.first(); for x in &first { note(&mut log, **x); } looped(first.iter()) };
}

/// Counts down, and starts again after it has ended.
#[derive(DeviceType)]
struct Countdown(usize);

#[device]
impl Iterator for Countdown {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let item = self.0.checked_sub(1);
        self.0 = item.unwrap_or(2);
        item
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0, Some(self.0))
    }
}

#[device]
impl ExactSizeIterator for Countdown {}

#[derive(DeviceType)]
struct Widest(usize);

#[device]
impl iter::Sum<usize> for Widest {
    fn sum<I: Iterator<Item = usize>>(items: I) -> Self {
        Self(items.fold(0, usize::max))
    }
}

#[device]
fn multiples(of: usize, items: impl IntoIterator<Item = usize>) -> impl Iterator<Item = usize> {
    items.into_iter().filter(move |item| item.is_multiple_of(of))
}

over_data! { users_own(xs, data, a, b, n, mode, log)
    forwards(Countdown(a.min(9)).map(|x| x * 2).zip(xs), n.min(9), mode);
    looped(Countdown(a.min(9)).skip(n.min(9)).step_by(b));
    forwards(Countdown(a.min(9)).fuse().chain(Countdown(3)), n.min(4), mode);
    (Countdown(a).len(), Countdown(a.min(9)).sum::<Widest>().0, Countdown(a.min(9)).max());
    forwards(multiples(a, 0..b.min(20)), n, mode);
}
