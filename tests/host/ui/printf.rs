use terrane::prelude::*;

#[kernel]
fn types(x: f32, n: usize) {
    printf!("%d\n", x); //~ this conversion of `printf!` does not take a `f32`
    printf!("%u\n", n); //~ does not take a `usize` ;; `%zu`
}

#[kernel]
fn count() {
    printf!("%d %d\n", 1); //~ the format takes 2 argument(s), but 1 are given
}

#[kernel]
fn conversions() {
    printf!("%n", 1); //~ has no conversion `%n`
    printf!("%*d", 1, 2); //~ has no `*`
    printf!("100%"); //~ write `%%`
}

#[kernel]
fn too_many(n: u8) {
    printf!("%d", n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n); //~ at most 32 arguments
}
