//! Slices, arrays, `Option`, `Result`, comparisons, memory and pointers, against the host's.

use std::cmp::Reverse;
use std::hint::black_box;
use std::marker::PhantomData;
use std::{array, cmp, hint, mem, ptr, slice};

use terrane::prelude::*;

use crate::harness::Test;
use crate::std_oracle::indices;

pub fn tests() -> Vec<Test> {
    tests![slices, slices_changed, options_and_results, comparisons, memory, copies, hints]
}

cases! {
    slices(input in indices()) {
        let (data, xs, a, b) = (input.data, &input.data[..input.len], input.a as usize, input.b as usize);
        let mut sorted = data;
        sorted.sort();
    }
    &xs[a..b];
    &xs[a..];
    &xs[..b];
    &xs[a..=b];
    &data[..=b];
    { let mut range = a..=b; range.next(); &xs[..][range] };
    (xs.get(a), xs.get(a..b), xs.get(a..), xs.get(..b));
    (xs.get(a..=b), xs.get(..=b), xs.is_empty(), xs.first_chunk::<3>());
    (xs.first(), xs.last(), xs.split_first(), xs.split_last());
    xs.split_at(a);
    (xs.split_at_checked(a), xs.as_chunks::<3>());
    (xs.contains(&3), xs.starts_with(&data[..a.min(8)]), xs.ends_with(&[data[7]]), xs.is_sorted());
    (sorted.binary_search(&(a as i32)), sorted[..xs.len()].partition_point(|&x| x < b as i32));
    (sorted[..xs.len()].binary_search_by(|x| x.cmp(&2)), sorted.binary_search_by_key(&1, |x| x / 2));
    (data.map(|x| x * 2), data.each_ref(), data.as_slice(), array::from_fn::<_, 40, _>(|i| i ^ a));
    (xs.as_chunks::<3>().0.as_flattened(), [[0u8; 0]; 2].as_flattened().len(), xs.array_windows::<3>().nth(a));
    (xs.array_windows().map(|[x, y]| y - x).max(), xs.array_windows::<1>().len(), xs.array_windows::<2>().last());
    (<(i32, i32)>::from([data[0], data[1]]), <[usize; 3]>::from((a, b, 1)), <[usize; 4]>::from(<(_, _, _, _)>::from([1, a, 2, b])));
    { let three: [i32; 3] = xs[a.min(xs.len())..].try_into().unwrap(); three };
    (<&[i32; 2]>::try_from(xs).ok(), length(data), length(xs));
    { let text = if a < 3 { "" } else { "déjà" }; (text.len(), text.is_empty(), text.as_bytes(), text == "déjà") };
}

#[device]
fn length(items: impl AsRef<[i32]>) -> usize {
    items.as_ref().len()
}

#[device]
fn clear_first(mut items: impl AsMut<[i32]>) {
    items.as_mut()[0] = 0;
}

macro_rules! changing {
    ($name:ident($xs:ident, $data:ident, $a:ident, $b:ident) $($change:expr;)*) => {
        cases! {
            $name(input in indices()) {
                let (mut changed, mut $data, $a, $b) = (input.data, input.data, input.a as usize, input.b as usize);
                let $xs = &mut changed[..input.len];
            }
            $({ $change; (changed, $data) };)*
        }
    };
}

changing! { slices_changed(xs, data, a, b)
    xs.swap(a, b);
    xs[a..b].reverse();
    xs.rotate_left(a);
    xs.rotate_right(a);
    (xs.fill(7), data.as_mut_slice()[5..].fill_with(|| 9));
    xs.copy_from_slice(&data[a.min(8)..]);
    xs.clone_from_slice(&data[a.min(8)..]);
    (xs.get_mut(a).map(|x| *x = 20), xs.first_mut().map(|x| *x += 1), xs.last_mut().map(|x| *x *= 3));
    (xs.split_first_mut().map(|(x, rest)| rest.fill(*x)), data.split_last_mut().map(|(x, rest)| rest.fill(*x)));
    { let (left, right) = xs.split_at_mut(a); mem::swap(&mut left[0], &mut right[0]) };
    (xs.first_chunk_mut::<2>().map(|pair| *pair = [1, 2]), data.as_chunks_mut::<3>().0.reverse());
    (data.each_mut().map(|x| *x += 1), <&mut [i32; 2]>::try_from(&mut *xs).map(|pair| pair.reverse()).ok());
    xs.as_chunks_mut::<3>().0.as_flattened_mut().reverse();
    (clear_first(&mut data), clear_first(&mut *xs));
    (xs.sort_unstable(), data.sort_by(|a, b| (b / 2).cmp(&(a / 2))));
    (xs.sort_by_key(|x| x % 3), data.sort_unstable_by_key(|x| -x));
    xs.sort_unstable_by(|a, b| b.cmp(a));
}

cases! {
    options_and_results(input in indices()) {
        let [x, y, z, ..] = input.data;
        let (mut a, b) = ((x > 1).then_some(x), (y > 1).then(|| y));
        let r: Result<i32, i32> = if z > 1 { Ok(z) } else { Err(x) };
    }
    (a.is_some(), a.is_none(), a.is_some_and(|x| x > 4), a.is_none_or(|x| x > 4));
    a.unwrap();
    a.expect("a value");
    (a.unwrap_or(y), a.unwrap_or_else(|| y), a.unwrap_or_default(), a.as_ref().copied());
    (a.map(|x| x + y), a.map_or(z, |x| x + y), a.map_or_else(|| z, |x| x + y), a.as_ref().cloned());
    (a.ok_or(y), a.ok_or_else(|| y), a.and(b), a.and_then(|x| x.checked_div(y)));
    (a.filter(|x| *x > 4), a.or(b), a.or_else(|| b), a.xor(b));
    (a.zip(b), a.map(|_| b).flatten(), a.max(b), a.as_mut().map(|x| *x + 1));
    (a.take(), a.replace(z), a);
    (*a.get_or_insert(y), *b.clone().get_or_insert_with(|| z), a);
    { let mut seen = 0; (a.inspect(|x| seen = *x), seen, (*a.insert(y), a), Option::<i32>::from(z)) };
    (r.is_ok(), r.is_err(), r.is_ok_and(|x| x > 4), r.as_ref());
    (r.ok(), r.err(), r.map(|x| x + y), r.map_err(|x| x + y));
    (r.map_or(y, |x| x + 1), r.and_then(|_| a.ok_or(y)), r.or_else(|_| a.ok_or(y)));
    (r.unwrap_or(y), r.unwrap_or_else(|x| x + 1), r.unwrap_or_default());
    r.unwrap();
    r.expect("a value");
    r.unwrap_err();
}

/// Its clone is not a copy.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, DeviceType)]
struct Generation(i32);

#[device]
impl Clone for Generation {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

cases! {
    comparisons(input in indices()) {
        let [mut w, mut x, y, z, ..] = input.data.map(|x| x / 3);
        let (xs, ys) = (&input.data[..input.len], &input.data[..input.n.min(8)]);
        let (order, maybe_nan) = (w.cmp(&x), y as f32 / z as f32);
    }
    (order.is_eq(), order.is_ne(), order.is_lt(), order.is_le());
    (order.is_gt(), order.is_ge(), order.reverse(), (order.then(y.cmp(&z)), order.then_with(|| y.cmp(&z))));
    (cmp::min(w, x), cmp::max((w, y), (x, z)), *(&w).min(&x), (&mut w).cmp(&&mut x));
    ((w, y) == (x, z), (w, y) < (x, z), (w, y, 1) >= (x, z, 1), (w,) != (x,));
    ((w, maybe_nan) <= (x, 1.0), [maybe_nan, 0.0] > [1.0, 0.0], [maybe_nan] == [maybe_nan]);
    (xs == ys, xs < ys, xs.cmp(&ys[ys.len() / 2..]), [w, y].cmp(&[x, z]));
    (xs == [input.data[0]], input.data == ys, *xs == input.data, input.data == *ys);
    (&Some(w) == &Some(x), &Some(w) < &Some(x), &mut Some(w) == &Some(x), &Some(w) == &mut Some(x));
    (Reverse(w) < Reverse(x), Reverse(maybe_nan) >= Reverse(1.0), Reverse(w) == Reverse(x).clone());
    (xs.iter().max_by_key(|&&x| Reverse(x)), Reverse(w).max(Reverse(x)).0, (y, Reverse(w)).cmp(&(z, Reverse(x))));
    (() == (), ().cmp(&()), PhantomData::<u8>.clone() < PhantomData);
    Generation(w).clamp(Generation(x), Generation(y)).0;
    { let (a, [b]) = (Generation(w), [Generation(x)]).clone(); (a.0, b.0, Some(&a).cloned().unwrap().0) };
    { let mut all = [Generation(0), Generation(0)]; all.fill(Generation(w)); all.map(|one| one.0) };
    { let mut one = Generation(0); one.clone_from(&Generation(w)); one.0 };
}

cases! {
    memory(input in indices()) {
        let (mut data, mut pair, i) = (input.data, (input.a as u8, input.b as u64), input.n % 8);
    }
    (mem::replace(&mut data[i], 40), mem::take(&mut pair), pair, data);
    { let mut other = [1; 8]; mem::swap(&mut data, &mut other); drop(pair); (data, other) };
    (size_of::<(u8, u64)>(), mem::align_of::<u16>(), slice::from_ref(&i), slice::from_mut(&mut pair));
    (ptr::null::<u8>().is_null(), ptr::null_mut::<u8>().addr(), data.as_ptr().is_null());
    (data.as_ptr() == ptr::from_ref(&data[i]), data.as_mut_ptr() < ptr::from_mut(&mut data[i]));
    // SAFETY: any bytes are valid.
    unsafe { mem::transmute::<[i32; 8], [u16; 16]>(data) };
    // SAFETY: `i` is below 8.
    unsafe { (*data.get_unchecked(i), *data.get_unchecked_mut(i), data.get_unchecked(i..)) };
    // SAFETY: `i` is below 8.
    unsafe { (data.as_ptr().add(i).read(), *data.as_ptr().add(7).sub(i), *data.as_ptr().add(i).offset(-(i as isize))) };
    // SAFETY: `i` is below 8.
    unsafe { data.as_mut_ptr().cast::<u8>().add(i).write(9); (ptr::read(data.as_mut_ptr().cast_const()), data) };
    // SAFETY: `i` is below 8.
    unsafe { slice::from_raw_parts_mut(data.as_mut_ptr(), i).fill(1); slice::from_raw_parts(data.as_ptr(), 7) };
    // SAFETY: the pointer comes from a mutable one.
    unsafe { ptr::write(data.as_mut_ptr().cast_const().cast_mut(), 5); data };
}

cases! {
    copies(input in indices()) {
        let (mut data, i, j, count) = (input.data, input.a as usize % 4, input.b as usize % 4, input.len / 2);
        let start = data.as_mut_ptr();
        let bytes = start.cast::<u8>();
    }
    // SAFETY: here and below, each pointer stays within `data`, and ranges overlap only where they may.
    unsafe { (bytes.add(i).cast::<u64>().read_unaligned(), ptr::read_unaligned(bytes.add(j).cast::<[u16; 9]>())) };
    // SAFETY: as above.
    unsafe { bytes.add(i).cast::<u32>().write_unaligned(0x0102_0304); ptr::write_unaligned(bytes.add(9 + j).cast(), [7u32, 8]); data };
    // SAFETY: as above.
    unsafe { ptr::copy(start.add(i), start.add(j), count); start.add(i).copy_from(start.add(j), count); data };
    // SAFETY: as above.
    unsafe { bytes.add(i).cast::<[u8; 5]>().copy_to(bytes.add(j).cast(), count); data };
    // SAFETY: as above.
    unsafe { ptr::copy_nonoverlapping(start, start.add(4), count); start.copy_from_nonoverlapping(start.add(5), j); data };
    // SAFETY: as above.
    unsafe { start.add(4).copy_to_nonoverlapping(start, i); ptr::write_bytes(start.add(j), 0xab, count); data };
    // SAFETY: as above.
    unsafe { ptr::swap(start.add(i).cast::<[i32; 3]>(), start.add(j).cast()); (ptr::replace(start.add(i), 9), data) };
}

cases! {
    hints(input in indices()) {
        let n = input.len;
    }
    { hint::spin_loop(); hint::cold_path(); hint::select_unpredictable(n > 3, black_box(n), 9) };
    // SAFETY: the length is at most 8.
    unsafe { hint::assert_unchecked(n < 9); if n < 9 { n } else { hint::unreachable_unchecked() } };
}
