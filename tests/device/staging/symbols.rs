//! Symbols, statement quotes and lists of them.

use super::{assert_refused, evaluate, mapped};
use crate::harness::Test;
use terrane::prelude::*;
use terrane::{ErrorKind, Result};

pub fn tests() -> Vec<Test> {
    tests![
        lists_declare_and_use_symbols,
        loops_and_closures_declare_symbols,
        a_later_declaration_hides_an_earlier_one,
        a_closure_sees_the_symbols_where_it_was_made,
        a_symbol_outside_its_scope_is_refused,
        only_a_mutable_symbol_can_be_changed,
        a_changing_enum_of_references_is_refused,
        a_table_is_laid_out_once,
        return_leaves_the_enclosing_function,
        a_return_of_another_type_is_refused,
        choosing_between_functions_at_run_time_is_refused,
    ]
}

fn lists_declare_and_use_symbols(device: &Device) -> Result<()> {
    let terms: Vec<Symbol<u32>> = (0..5).map(|k| Symbol::new(format!("term{k}"))).collect();
    let declare: Vec<Expr<()>> = (1u32..).zip(&terms).map(|(k, term)| expr!(let mut #term = #k;)).collect();
    let accumulate: Expr<()> = terms.windows(2).map(|pair| expr!(#(pair[1]) += #(pair[0]);)).collect();
    let (last, none) = (&terms[4], Vec::<Expr<()>>::new());
    assert_eq!(evaluate(device, &expr!(#(#declare)* #(#none);* #accumulate; #accumulate; #last))?, 35);
    Ok(())
}

fn loops_and_closures_declare_symbols(device: &Device) -> Result<()> {
    let [i, a, b, x] = ["i", "a", "b", "x"].map(Symbol::<u32>::new);
    let sums = Symbol::<[u32; 4]>::new("sums");
    let step: Expr<()> = expr!(#sums[#i as usize % 2] += #i * #a + #b + #x;);
    let f = expr!(|#x| {
        let mut #sums = [0; 4];
        let (#a, #b) = (10, 1000);
        for #i in 0..4 {
            #step
        }
        #sums[1]
    });
    assert_eq!(mapped(device, &f, &[1])?, [2042]);
    Ok(())
}

fn a_later_declaration_hides_an_earlier_one(device: &Device) -> Result<()> {
    let s = Symbol::<u32>::new("s");
    let again: Expr<()> = expr!(let #s = #s * 2;);
    let code = expr!({
        let #s = 1;
        #again;
        #again;
        let inner = { #again; #s };
        inner * 10 + #s
    });
    assert_eq!(evaluate(device, &code)?, 84);
    Ok(())
}

fn a_closure_sees_the_symbols_where_it_was_made(device: &Device) -> Result<()> {
    let s = Symbol::<u32>::new("s");
    let code = expr!({
        let #s = 1;
        let outer = || {
            let inner = || #s;
            let #s = 2;
            inner() * 10 + #s
        };
        let #s = 3;
        outer() * 10 + #s
    });
    assert_eq!(evaluate(device, &code)?, 123);
    Ok(())
}

#[kernel]
fn nested(outer: impl Fn() -> u32, inner: impl Fn() -> u32, out: &mut [u32]) {
    out[0] = outer() + inner();
}

fn a_symbol_outside_its_scope_is_refused(device: &Device) -> Result<()> {
    let s = Symbol::<u32>::new("lost");
    let declare: Expr<()> = expr!(let #s = 1;);
    let strays = [
        expr!(#s),
        expr!({ #declare; } #s),
        expr!(if global_idx().x == 0 { #declare } #s),
        expr!(for #s in 0..2 {} #s),
        expr!(let early = || #s; #declare; early()),
        expr!(let late = { #declare; || #s }; late()),
        expr!(#declare; let late = { let #s = 2; move || #s }; late()),
    ];
    for stray in &strays {
        assert_refused(evaluate(device, stray), ErrorKind::Compile, "\"lost\" is used outside its scope");
    }
    let both = nested::launch(device, 1, &expr!(|| { #declare; #s }), &expr!(|| #s), &mut device.zeros(1)?);
    assert_refused(both, ErrorKind::Compile, file!());

    let mut escaped = None;
    let _ = Expr::function(|x: Expr<u32>| escaped.insert(x).clone());
    assert_refused(evaluate(device, &escaped.unwrap()), ErrorKind::Compile, "parameter of `Expr::function`");
    Ok(())
}

fn only_a_mutable_symbol_can_be_changed(device: &Device) -> Result<()> {
    let (s, pair, constant, argument) =
        (Symbol::<u32>::new("s"), Symbol::<[u32; 2]>::new("pair"), 5u32, Expr::argument(5u32));
    let alias = expr!(#s);
    let changes = [
        expr!(let #s = 1; #s = 2; #s),
        expr!(let #s = 1; *&mut #s += 2; #s),
        expr!(let mut #s = 1; #alias = 2; #s),
        expr!(let #pair = [1, 2]; #pair[0] = 3; #pair[0]),
        expr!(#constant += 1; #constant),
        expr!(#argument = 1; #argument),
    ];
    for change in &changes {
        assert_refused(evaluate(device, change), ErrorKind::Compile, "declared `mut`");
    }
    Ok(())
}

fn return_leaves_the_enclosing_function(device: &Device) -> Result<()> {
    let f = Expr::function(|x: Expr<u32>| {
        let guarded = expr!(if #x == 0 { return 99 } else { 60 / #x });
        expr!(#guarded + 1)
    });
    assert_eq!(mapped(device, &f, &[0, 2])?, [99, 31]);
    Ok(())
}

fn a_return_of_another_type_is_refused(device: &Device) -> Result<()> {
    let leave: Expr<()> = expr!(return;);
    let named = Expr::function(|x: Expr<u32>| expr!(#leave; #x));
    assert_refused(mapped(device, &named, &[0]), ErrorKind::Compile, "that returns `u32`");
    assert_refused(mapped(device, &expr!(|x: u32| { #leave; x }), &[0]), ErrorKind::Compile, "return type");
    Ok(())
}

fn choosing_between_functions_at_run_time_is_refused(device: &Device) -> Result<()> {
    let [f, g] = [1u32, 2].map(|k| expr!(|x: u32| x + #k));
    let chosen = mapped(device, &expr!(|x: u32| (if x == 0 { #f } else { #g })(x)), &[0, 1]);
    assert_refused(chosen, ErrorKind::Compile, "closure");
    Ok(())
}

fn a_changing_enum_of_references_is_refused(device: &Device) -> Result<()> {
    let held = Symbol::<Option<&'static u32>>::new("held");
    let dangling = expr!(let mut #held = Some(&7); if let Some(r) = &#held { #held = None; **r } else { 0 });
    assert_refused(evaluate(device, &dangling), ErrorKind::Compile, "an enum with references");
    Ok(())
}

fn a_table_is_laid_out_once(device: &Device) -> Result<()> {
    let table = Expr::constant([3u32; 50_000]);
    let sum = (0..12).fold(expr!(#table[7]), |half: Expr<u32>, _| expr!(#half + #half));
    assert_eq!(evaluate(device, &sum)?, 3 << 12);
    Ok(())
}
