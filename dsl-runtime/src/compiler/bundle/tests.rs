//! What a stored kernel is bound to. The device suite can see that only on a GPU.

use super::Bundle;
use crate::compiler::ir::Variable;
use crate::prelude::*;
use crate::tree::Datum;
use crate::{Constant, Global};

#[derive(Debug, DeviceType)]
struct Left(u64);

#[derive(Debug, DeviceType)]
struct Right(u64);

static UNUSED: Constant<u64> = Constant::new(0);
static READ: Constant<u64> = Constant::new(0);
static WRITTEN: Global<u64> = Global::new(0);

#[device]
fn show<T: std::fmt::Debug + DeviceType>(value: T) {
    println!("{value:?}");
}

#[kernel]
fn call(f: impl Fn()) {
    f();
}

#[test]
fn names_find_formatters_and_variables_whatever_was_pruned() {
    let f = expr!(|| {
        if false {
            println!("never {}", UNUSED.get());
        }
        let value = *READ.get();
        show(Left(value));
        show(Right(value));
        show(Left(value));
        *WRITTEN.get() = value;
    });
    let code = call::compile(Target::sm(90), &f).unwrap();
    let mut bundle = Bundle::new();
    bundle.add(&code);
    // SAFETY: the bytes came from `to_bytes`.
    let stored = unsafe { Bundle::from_bytes(&bundle.to_bytes()) }.unwrap();
    let (sites, variables) = code.bind(&stored.kernels[0]).unwrap();

    let texts: Vec<_> = sites.iter().map(|site| site.text(Some(&5u64.to_le_bytes()))).collect();
    assert_eq!(texts[..2], ["Left(5)\n", "Right(5)\n"]);
    let number = |variable: Datum| variable.parts().unwrap().1[0].bits().unwrap() as usize;
    let read = Variable { number: number(READ.__encode()), writable: false };
    let written = Variable { number: number(WRITTEN.__encode()), writable: true };
    assert_eq!(variables, [read, written]);
}
