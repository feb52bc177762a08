//! Coercions to types that are written nowhere, and bounds that imply others.

use terrane::prelude::*;

#[device]
fn count(items: &[i32], keep: impl Fn(&i32) -> bool) -> usize {
    items.iter().filter(|item| keep(item)).count()
}

#[device]
fn through_two(mut place: &mut i32, change: impl Fn(&mut i32) -> i32) -> i32 {
    let twice = &mut place;
    change(twice)
}

#[device]
fn as_slice(items: &[[i32; 2]; 2], measure: impl Fn(&[[i32; 2]]) -> usize) -> usize {
    measure(items)
}

#[device]
fn widened<'a>(item: &'a &'a i32, pass: impl Fn(&'a &'a i32) -> &'a i32) -> i64 {
    let &found = pass(item);
    i64::from(found)
}

#[device]
fn agree<T: Eq, F: Fn(i32) -> T + Clone>(key: F, a: i32, b: i32) -> bool {
    key(a) == key(b)
}

const NEVER: bool = false;

cases! {
    fn a_closure_passes_on_closures_and_references_to_them(a, b) -> i32 {
        let add = |x: i32| x.wrapping_add(b);
        let same = |function| function;
        let twice = |function| same(function);
        let picked = if a > 0 { &add } else { &&add };
        twice(picked)(twice(&&add)(a))
    } => 2;

    fn a_closures_result_may_wait_for_the_default_integer(a, b) -> i32 {
        let next = |x| x + 1;
        let _ = next(2);
        a ^ b
    } => 1;

    fn a_type_parameter_keeps_the_references_in_it(a, b) -> i32 {
        #[device]
        fn pick<'a, T>(is_first: bool, first: &'a T, second: &'a &'a T) -> &'a T {
            let picked = if is_first { first } else { second };
            picked
        }
        **pick(a > b, &&a, &&&b)
    } => 1;

    fn a_closure_takes_a_reference_to_a_reference(a, b) -> (usize, usize) {
        let items = [a, b, 3];
        (count(&items, |x| *x as i64 > 2), count(&items, |&x| i64::from(x) > 0))
    } => (1, 2);

    fn a_closure_writes_through_one(a, b) -> (i32, i32) {
        let mut x = a;
        (through_two(&mut x, |place| { let old = *place; *place = b; old }), x)
    } => (0, 1);

    fn a_closure_takes_an_array_as_a_slice(a, b) -> usize {
        as_slice(&[[a, b], [b, a]], |mut rows| { rows = &rows[1..]; rows.len() })
    } => 1;

    fn a_closure_returns_a_reference_to_a_reference(a, b) -> i64 {
        widened(&&b, |item| item)
    } => 1;

    fn a_branch_that_is_ruled_out_gives_the_type(a, b) -> (i64, usize, i64) {
        let (items, twice) = ([a, b], &&b);
        let one = if NEVER { &a } else { twice };
        let mut rest = if NEVER { &items[..] } else { &items };
        rest = &rest[1..];
        (i64::from(*one), rest.len(), *(if NEVER { &a } else { twice }) as i64)
    } => (1, 1, 1);

    fn a_clone_has_the_hosts_type(a, b) -> (i32, i32, i32) {
        let items = &Some([a, b]);
        let mut copy = items.clone().unwrap();
        copy[0] = 7;
        let mut rest = copy.iter().skip(1);
        rest.clone().next();
        (items.unwrap()[0], copy[0], *rest.next().unwrap())
    } => (0, 7, 1);

    fn implied_bounds(a, b) -> bool {
        agree(|x| x & 2, a, b)
    } => true;
}
