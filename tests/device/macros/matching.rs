//! The rules of a macro that a body defines: positions, fragments, repetition and recursion.

use terrane::prelude::*;

#[derive(Clone, Copy, DeviceType)]
struct Pair<T>(T, T);

sevens! {
    fn a_macro_stands_in_each_position(x) {
        macro_rules! square { ($v:expr) => { $v * $v }; }
        macro_rules! declare { ($name:ident = $v:expr) => { let mut $name = $v; $name += 1; }; }
        macro_rules! small { () => { 0 | 1 | 5..=8 }; }
        macro_rules! both { ($a:pat, $b:pat) => { ($a, $b) }; }
        macro_rules! row { ($n:expr) => { [i32; $n * 2] }; }
        macro_rules! first { ($row:ident) => { $row[0] }; }
        macro_rules! nothing { () => {}; }
        declare!(y = x + 1);
        nothing!();
        let both!(p, q) = (x, 2);
        let mut cells: row!(1 + 1) = [const { square!(3) }; square!(2)];
        first!(cells) += 1;
        let is_small = match x { n @ small!() => n, _ => -1 };
        [100 / square!(x - 2), y, p - q, cells[0] + cells.len() as i32, is_small]
    } => [4, 9, 5, 14, 7];

    fn repetitions_nest_and_zip(x) {
        macro_rules! products { ($k:expr; $([$($v:expr),*])+ $(,)?) => { [$($k $(* $v)*),+] }; }
        macro_rules! dot { ($($a:expr),* ; $($b:expr),*) => { 0 $(+ $a * $b)* }; }
        macro_rules! or { ($v:expr $(, else $other:expr)?) => { $v $(+ $other)? }; }
        macro_rules! any { ($($v:literal)||*) => { $(x == $v)||* }; }
        let [a, b, c] = products!(x; [1 + 1, 3] [] [-1],);
        [a, b, c, dot!(1, x; 3, 4 - 2), or!(1) + or!(1, else 10), any!(-1 || 7) as i32]
    } => [42, 7, -7, 17, 12, 1];

    fn macros_recurse_and_define_macros(x) {
        macro_rules! postfix {
            ([$top:expr]) => { $top };
            ([$b:expr, $a:expr $(, $below:expr)*] + $($rest:tt)*) => { postfix!([$a + $b $(, $below)*] $($rest)*) };
            ([$b:expr, $a:expr $(, $below:expr)*] << $($rest:tt)*) => { postfix!([$a << $b $(, $below)*] $($rest)*) };
            ([$($stack:expr),*] $v:tt $($rest:tt)*) => { postfix!([$v $(, $stack)*] $($rest)*) };
        }
        macro_rules! scaler { ($name:ident, $k:expr) => { macro_rules! $name { ($v:expr) => { $k * $v }; } }; }
        scaler!(triple, 1 + 2);
        [postfix!([] x 1 2 + << 4 +), triple!(x + 1)]
    } => [60, 24];

    fn the_first_rule_that_fits_is_taken(x) {
        macro_rules! kind {
            (0) => { 0 };
            (=>) => { 1 };
            ($l:lifetime) => { 2 };
            ($i:ident) => { 3 };
            ($l:literal) => { 4 };
            ($b:block) => { 5 };
            ($t:ty) => { 6 };
            ($a:tt $b:tt) => { 7 };
        }
        macro_rules! as_expr { ($e:expr) => { forwarded!($e) }; }
        macro_rules! as_type { ($t:ty) => { forwarded!($t) }; }
        macro_rules! as_ident { ($i:ident) => { forwarded!($i) }; }
        macro_rules! forwarded {
            (0) => { 0 };
            (x) => { 1 };
            ($l:literal) => { 2 };
            ($t:ty) => { 3 };
            ($e:expr) => { 4 };
        }
        macro_rules! inner { (Pair<$t:ty>) => { size_of::<$t>() as i32 }; }
        [
            kind!(0), kind!(=>), kind!('a), kind!(x), kind!(-1), kind!({ x }), kind!([u8; 2]), kind!(= >),
            as_expr!(0), as_expr!(x), as_type!(x), as_ident!(x), inner!(Pair<Pair<u16>>),
        ]
    } => [0, 1, 2, 3, 4, 5, 6, 7, 2, 4, 3, 1, 4];

    fn each_kind_of_fragment_is_passed_on(x) {
        macro_rules! all {
            ($($s:stmt),*; $i:item $v:vis const $c:ident: $t:ty, $p:path, $q:pat_param, $l:lifetime, $m:meta, $b:block, $f:expr) => {{
                $($s)*
                $i
                $v const $c: $t = 3;
                let $q = $p(1, 2) else { return [0; 2] };
                #[$m]
                $l: for _ in 0..2 { if x > 0 $b else { continue $l } }
                $f($c)
            }};
        }
        let mut sum = 0;
        let last = all!(
            let a = x + 1, sum += a, let Some(b): Option<i32> = Some(2) else { return [0; 2] };
            const SCALE: i32 = 100; pub(crate) const THREE: i32, Pair<i32>, Pair(1..=5, c), 'rounds, allow(unused),
            { sum += b * c }, |n: i32| n * SCALE
        );
        [sum, last]
    } => [16, 300];

    fn macros_and_std_macros_call_each_other(x) {
        macro_rules! twice { ($v:expr) => { 2 * $v }; }
        macro_rules! checked {
            ($v:expr, $p:pat) => {{
                let value = $v;
                assert!(value > 0, "{value} is not positive");
                debug_assert_eq!(twice!(value), value + value);
                matches!(value, n @ $p if twice!(n) > 3) as i32 + stringify!($p).len().min(1) as i32
            }};
        }
        assert!(twice!(x) == 14);
        [checked!(x, 1 | 7), checked!(x, 2)]
    } => [2, 1];

    fn a_body_may_give_std_names_to_its_macros(x) {
        macro_rules! assert { ($holds:expr) => { $holds as i32 }; }
        macro_rules! line { () => { x }; }
        [assert!(x < 0), line!()]
    } => [0, 7];

    fn many_calls_take_no_more_of_the_recursion_limit(x) {
        macro_rules! four { ($($s:tt)*) => { $($s)* $($s)* $($s)* $($s)* }; }
        macro_rules! add { ($v:ident) => { $v += x }; }
        let mut sum = 0;
        four!(four!(four!(add!(sum); add!(sum); add!(sum););););
        [sum]
    } => [1344];
}
