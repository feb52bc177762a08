use terrane::prelude::*;

fn splices(text: String, values: Vec<Expr<u32>>, x: Expr<u32>) {
    let _: Expr<u32> = expr!(#text); //~ splice_of_an_expr_or_a_device_copy_value
    let _: Expr<u32> = expr!(# + 1); //~ write `#name`
    let _: Expr<[u32; 2]> = expr!([#(#values),*]); //~ a list of statements is spliced as
    let _: Expr<bool> = expr!(matches!(1, #x)); //~ compare it in a guard
    let _: Expr<()> = expr!(let #x = 1;); //~ Symbol
    let _: Expr<()> = expr!(break); //~ no such loop
}

fn declarations(s: Symbol<u32>) {
    let _: Expr<()> = expr!(let #s = 1.5f32;); //~~ f32 ;; u32
}

fn borrows(x: Symbol<&'static [u32]>) {
    let _: Expr<()> = expr!(#x[0] = 1); //~ cannot assign to data in a `&` reference
    let _: Expr<()> = expr!(let a = 1; a = 2;); //~ cannot assign twice
}

#[kernel]
fn changed(#[comptime] weights: &mut [f32]) {} //~ remove the `mut`

#[kernel]
fn borrowed(f: &impl Fn()) {} //~ remove the `&`
