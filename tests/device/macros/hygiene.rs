//! A name in a macro means what it does on the host.

use terrane::prelude::*;

#[derive(DeviceType)]
struct Point {
    x: i32,
    y: i32,
}

#[device]
fn bump(n: i32) -> i32 {
    n + 1
}

#[device]
macro_rules! plus_ten {
    ($v:expr) => {{
        let x = 10;
        bump(x + $v) - 1
    }};
}

sevens! {
    fn a_macros_variables_are_its_own(x) {
        macro_rules! shadow { ($v:expr) => { let x = 1; let raw = x + $v; }; }
        macro_rules! swap { ($a:ident, $b:ident) => { let t = $a; $a = $b; $b = t; }; }
        let (mut t, mut raw) = (1, 2);
        shadow!(x);
        swap!(t, raw);
        [x, t, raw, plus_ten!(plus_ten!(x))]
    } => [7, 2, 1, 27];

    fn each_expansion_has_other_variables(x) {
        macro_rules! weigh {
            ([$($name:ident)*]) => { 0 $(* 10 + $name)* };
            ([$($name:ident)*] $v:tt $($rest:tt)*) => {{ let n = $v; weigh!([$($name)* n] $($rest)*) }};
        }
        [weigh!([] 1 2 x)]
    } => [37];

    fn a_macro_sees_the_variables_at_its_definition(x) {
        let mut total = 0;
        macro_rules! add { () => { total += x }; }
        let x = 100;
        macro_rules! add_both { () => { add!(); total += x }; }
        let x = 1000;
        add_both!();
        let mut each = |x: i32, total: i32| { add!(); x + total };
        let last = each(1, 2);
        [total, x, last]
    } => [114, 1000, 3];

    fn a_variable_does_not_hide_a_macros_function(x) {
        macro_rules! next { ($v:expr) => { bump($v) }; }
        let bump = |n: i32| n + 100;
        [next!(x), bump(x), plus_ten!(bump(0))]
    } => [8, 107, 110];

    fn a_macros_labels_are_its_own(x) {
        macro_rules! thrice { ($body:expr) => { 'outer: for i in 0.. { if i == 3 { break 'outer } $body } }; }
        let mut count = 0;
        'outer: for i in 0..x {
            macro_rules! skip { () => { continue 'outer }; }
            thrice!(if i == 4 { break 'outer } else { count += 1 });
            thrice!(skip!());
            count += 100;
        }
        [count]
    } => [12];

    fn shorthand_fields_keep_their_names(x) {
        macro_rules! point { ($v:expr) => {{ let y = 2; let x = $v + y; let Point { x, y } = Point { x, y }; x * y }}; }
        let y = 100;
        let x = x + 1;
        let p = Point { x, y };
        [point!(y), p.x]
    } => [204, 8];

    fn a_later_definition_shadows_an_earlier_one(x) {
        macro_rules! value { () => { 1 }; }
        macro_rules! indirect { () => { value!() }; }
        let inner = { macro_rules! value { () => { 2 }; } indirect!() };
        let outer = value!();
        macro_rules! plus_ten { ($v:expr) => { 3 }; }
        [inner, outer, plus_ten!(x)]
    } => [2, 1, 3];

    fn constants_that_a_macro_writes_are_hygienic(x) {
        macro_rules! constant { ($name:ident, $v:expr) => { const { let t = 2; let $name = 3; t * $v } }; }
        [constant!(t, t + 1)]
    } => [8];
}
