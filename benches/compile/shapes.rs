//! The kernels that are measured. Each repeats one kind of code, `size` times.

use crate::case::{Case, Expected, Symbols, THREADS, random_words};
use crate::montgomery::{self, Limbs};
use terrane::prelude::*;

pub struct Shape {
    pub name: &'static str,
    pub sizes: &'static [usize],
    pub build: fn(size: usize) -> Case,
}

pub const SHAPES: &[Shape] = &[
    Shape { name: "loads", sizes: &[100, 1000], build: loads },
    Shape { name: "loops", sizes: &[10, 100], build: loops },
    Shape { name: "prints", sizes: &[100, 1000], build: prints },
    Shape { name: "montgomery", sizes: &[8, 64, 512], build: montgomery_products },
    Shape { name: "warp-f32", sizes: &[100, 1000], build: float_warp_sums },
    Shape { name: "warp-u32", sizes: &[100, 1000], build: integer_warp_sums },
    Shape { name: "table", sizes: &[100_000, 1_000_000], build: table },
    Shape { name: "arms", sizes: &[200, 2000], build: arms },
    Shape { name: "barriers", sizes: &[100, 1000], build: barriers },
    Shape { name: "maths", sizes: &[100, 1000], build: maths },
    Shape { name: "arithmetic", sizes: &[300, 3000], build: arithmetic },
    Shape { name: "call-tree", sizes: &[64], build: call_tree },
];

impl Shape {
    pub fn named(name: &str) -> Option<&'static Self> {
        SHAPES.iter().find(|shape| shape.name == name)
    }
}

const WARP: usize = 32;

/// Copies its input.
pub fn trivial() -> Case {
    let x = random_words(THREADS);
    let expected = Expected::Exact(x.clone());
    Case::new(x, expected, |_| expr!({}))
}

/// Loads that each have a bounds check.
fn loads(size: usize) -> Case {
    let x = random_words(THREADS + size);
    let expected = Expected::of_each_thread(&x, |i, v| {
        x[i..i + size].iter().fold(v, |v, &next| v.wrapping_mul(3).wrapping_add(next))
    });
    Case::new(x, expected, |Symbols { x, i, v }| {
        (0..size).map(|k| expr!(#v = #v.wrapping_mul(3).wrapping_add(#x[#i + #k]);)).collect()
    })
}

/// Loops in a row, whose counts are known only at run time.
fn loops(size: usize) -> Case {
    let x = random_words(2 * (THREADS + size));
    let expected = Expected::of_each_thread(&x, |i, v| {
        let read = (0..size).flat_map(|k| &x[i + k..][..x.len() / 2]);
        read.fold(v, |v, &next| v.wrapping_mul(3).wrapping_add(next))
    });
    Case::new(x, expected, |Symbols { x, i, v }| {
        let one_loop = |k: usize| {
            expr! {
                for j in 0..#x.len() / 2 {
                    #v = #v.wrapping_mul(3).wrapping_add(#x[#i + j + #k]);
                }
            }
        };
        (0..size).map(one_loop).collect()
    })
}

/// Prints of one or two values. One thread runs them, so that formatting takes little of the time.
fn prints(size: usize) -> Case {
    let x = random_words(1);
    let expected = Expected::Exact(vec![(0..size).fold(x[0], |v, _| v.wrapping_mul(3))]);
    Case::new(x, expected, |Symbols { v, .. }| {
        let print = |k: usize| match k % 2 {
            0 => expr!(#v = #v.wrapping_mul(3); println!("{}", #v);),
            _ => expr!(#v = #v.wrapping_mul(3); println!("step {}: {}", #k, #v);),
        };
        (0..size).map(print).collect()
    })
}

/// A chain of calls of one large function that says nothing about inlining.
fn montgomery_products(size: usize) -> Case {
    let x = random_words(THREADS);
    let expected = Expected::of_each_thread(&x, |_, v| {
        let base = montgomery::spread(v);
        montgomery::digest((0..size).fold(base, |power, _| montgomery::product(power, base)))
    });
    Case::new(x, expected, |Symbols { v, .. }| {
        let base = Symbol::<Limbs>::new("base");
        let power = Symbol::<Limbs>::new("power");
        let products: Vec<_> =
            (0..size).map(|_| expr!(#power = montgomery::product(#power, #base);)).collect();
        expr! {
            let #base = montgomery::spread(#v);
            let mut #power = #base;
            #(#products)*
            #v = montgomery::digest(#power);
        }
    })
}

/// The part of a value that goes into a warp's sum. It is so small that a sum of `f32`s is exact.
#[device]
fn addend(v: u64) -> u32 {
    (v >> 48) as u32
}

fn after_warp_sums(x: &[u64], size: usize) -> Expected {
    let mut values = x.to_vec();
    for warp in values.chunks_mut(WARP) {
        for _ in 0..size {
            let sum: u32 = warp.iter().map(|&v| addend(v)).sum();
            warp.iter_mut().for_each(|v| *v = v.wrapping_mul(3).wrapping_add(sum as u64));
        }
    }
    Expected::Exact(values)
}

fn float_warp_sums(size: usize) -> Case {
    let x = random_words(THREADS);
    let expected = after_warp_sums(&x, size);
    Case::new(x, expected, |Symbols { v, .. }| {
        let sum = expr!(#v = #v.wrapping_mul(3).wrapping_add(warp::sum(addend(#v) as f32) as u64););
        std::iter::repeat_n(sum, size).collect()
    })
}

fn integer_warp_sums(size: usize) -> Case {
    let x = random_words(THREADS);
    let expected = after_warp_sums(&x, size);
    Case::new(x, expected, |Symbols { v, .. }| {
        let sum = expr!(#v = #v.wrapping_mul(3).wrapping_add(warp::sum(addend(#v)) as u64););
        std::iter::repeat_n(sum, size).collect()
    })
}

/// Constants that are indexed by data.
fn table(size: usize) -> Case {
    let x = random_words(THREADS);
    let constants: Vec<u32> = random_words(size).into_iter().map(|word| word as u32).collect();
    let expected = Expected::of_each_thread(&x, |_, v| constants[v as usize % size] as u64);
    Case::new(x, expected, |Symbols { v, .. }| expr!(#v = #constants[#v as usize % #size] as u64;))
}

/// A chain of `else if`s on one value, as a `match` on integers is.
fn arms(size: usize) -> Case {
    let x = random_words(THREADS);
    let factors = random_words(size);
    let expected = Expected::of_each_thread(&x, |_, v| v.wrapping_mul(factors[v as usize % size]) ^ v >> 7);
    Case::new(x, expected, |Symbols { v, .. }| {
        let key = Symbol::<usize>::new("key");
        let chain = factors.iter().enumerate().rfold(expr!(0), |others: Expr<u64>, (k, factor)| {
            expr!(if #key == #k { #v.wrapping_mul(#factor) ^ #v >> 7 } else { #others })
        });
        expr! {
            let #key = #v as usize % #size;
            #v = #chain;
        }
    })
}

/// Threads pass values through the two halves of a shared array in turn, with one barrier for each step.
fn barriers(size: usize) -> Case {
    let x = random_words(THREADS);
    let mut values = x.clone();
    for k in 0..size {
        let next = |i: usize| values[i].wrapping_mul(3).wrapping_add(values[(i + k + 1) % THREADS]);
        values = (0..THREADS).map(next).collect();
    }
    Case::new(x, Expected::Exact(values), |Symbols { i, v, .. }| {
        let tiles = Symbol::<&'static mut [[u64; THREADS]; 2]>::new("tiles");
        let step = |k: usize| {
            expr! {
                #tiles[#k % 2][#i] = #v;
                sync_threads();
                #v = #v.wrapping_mul(3).wrapping_add(#tiles[#k % 2][(#i + #k + 1) % THREADS]);
            }
        };
        let steps: Vec<_> = (0..size).map(step).collect();
        expr! {
            let #tiles = shared::<[[u64; THREADS]; 2]>();
            #(#steps)*
        }
    })
}

/// A number in `0.0..1.0`.
#[device]
fn fraction(word: u64) -> f64 {
    word as u32 as f64 / 4_294_967_296.0
}

/// Calls of `exp` and `powf` in turn.
fn maths(size: usize) -> Case {
    let x = random_words(THREADS);
    let result = |&v: &u64| {
        let step = |y: f64, k: usize| match k % 2 {
            0 => (-y).exp(),
            _ => (y + 0.5).powf(fraction(v)),
        };
        (0..size).fold(fraction(v), step)
    };
    let expected = Expected::Close(x.iter().map(result).collect());
    Case::new(x, expected, |Symbols { v, .. }| {
        let y = Symbol::<f64>::new("y");
        let step = |k: usize| match k % 2 {
            0 => expr!(#y = (-#y).exp();),
            _ => expr!(#y = (#y + 0.5).powf(fraction(#v));),
        };
        let steps: Vec<_> = (0..size).map(step).collect();
        expr! {
            let mut #y = fraction(#v);
            #(#steps)*
            #v = #y.to_bits();
        }
    })
}

/// Integer arithmetic with no branch.
fn arithmetic(size: usize) -> Case {
    let x = random_words(THREADS);
    let factors: Vec<u64> = random_words(size).into_iter().map(|word| word | 1).collect();
    let expected = Expected::of_each_thread(&x, |i, v| {
        factors.iter().fold(v, |v, &factor| (v ^ v >> 29).wrapping_mul(factor).wrapping_add(i as u64))
    });
    Case::new(x, expected, |Symbols { i, v, .. }| {
        let step = |factor: &u64| expr!(#v = (#v ^ #v >> 29).wrapping_mul(#factor).wrapping_add(#i as u64););
        factors.iter().map(step).collect()
    })
}

#[device]
#[inline(never)]
fn leaf(x: f64) -> f64 {
    if x > 1.0 { x.powf(0.3).cos() } else { (x * 0.5).acos() }
}

#[device]
#[inline(never)]
fn branch(x: f64) -> f64 {
    leaf(x) + leaf(x * 0.9) + leaf(x * 0.8) + leaf(x * 0.7)
}

#[device]
#[inline(never)]
fn limb(x: f64) -> f64 {
    branch(x) + branch(x + 0.1) + branch(x + 0.2) + branch(x + 0.3)
}

/// A tree of small functions that are marked `#[inline(never)]`. Its size is the number of its leaves,
/// rounded up to whole limbs.
fn call_tree(size: usize) -> Case {
    const LEAVES_OF_A_LIMB: usize = 16;
    let x = random_words(THREADS);
    let offsets: Vec<f64> = (0..size.div_ceil(LEAVES_OF_A_LIMB)).map(|k| k as f64).collect();
    let result = |&v: &u64| offsets.iter().map(|offset| limb(fraction(v) + offset)).sum();
    let expected = Expected::Close(x.iter().map(result).collect());
    Case::new(x, expected, |Symbols { v, .. }| {
        let add_limb = |sum: Expr<f64>, offset: &f64| expr!(#sum + limb(fraction(#v) + #offset));
        let sum = offsets.iter().fold(expr!(0.0), add_limb);
        expr!(#v = #sum.to_bits();)
    })
}
