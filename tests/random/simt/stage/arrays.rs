//! The quotes that declare, read and write arrays.

use terrane::prelude::*;

use super::{Stager, place_in_block};
use crate::library;
use crate::program::{Array, Atomic, Phase, Repetition, Route, ScratchSize, Statement, Transfer, Value};

/// An array's length is part of its symbol's type.
pub enum ScratchSymbol {
    Short(Symbol<[usize; ScratchSize::Short as usize]>),
    Medium(Symbol<[usize; ScratchSize::Medium as usize]>),
    Long(Symbol<[usize; ScratchSize::Long as usize]>),
}

impl ScratchSymbol {
    pub fn new(size: ScratchSize) -> Self {
        let name = "a local array";
        match size {
            ScratchSize::Short => Self::Short(Symbol::new(name)),
            ScratchSize::Medium => Self::Medium(Symbol::new(name)),
            ScratchSize::Long => Self::Long(Symbol::new(name)),
        }
    }
}

/// Evaluates `$code` with `$symbol` as what a [`ScratchSymbol`] holds.
macro_rules! with_scratch {
    ($scratch:expr, $symbol:ident => $code:expr) => {
        match &$scratch {
            ScratchSymbol::Short($symbol) => $code,
            ScratchSymbol::Medium($symbol) => $code,
            ScratchSymbol::Long($symbol) => $code,
        }
    };
}

/// Evaluates `$code` with `$symbol` as the symbol of an array that can be written.
macro_rules! with_writable {
    ($stager:expr, $array:expr, $symbol:ident => $code:expr) => {
        match $array {
            Array::Sizes | Array::Table => unreachable!("{:?} is read-only", $array),
            Array::Cells => match &$stager.cells { $symbol => $code },
            Array::Totals => match &$stager.totals { $symbol => $code },
            Array::Tile => match &$stager.tile { $symbol => $code },
            Array::Local => match &$stager.local { $symbol => $code },
            Array::Scratch(number) => with_scratch!($stager.scratch[number], $symbol => $code),
            Array::Shared(number) => match &$stager.shared[number] { $symbol => $code },
        }
    };
}

/// The same for any array.
macro_rules! with_array {
    ($stager:expr, $array:expr, $symbol:ident => $code:expr) => {
        match $array {
            Array::Sizes => match &$stager.sizes { $symbol => $code },
            Array::Table => match &$stager.table { $symbol => $code },
            writable => with_writable!($stager, writable, $symbol => $code),
        }
    };
}

impl Stager<'_> {
    pub(super) fn len(&self, array: Array) -> Expr<usize> {
        with_array!(self, array, symbol => expr!(#symbol.len()))
    }

    pub(super) fn load(&self, array: Array, route: Route, index: &Expr<usize>) -> Expr<usize> {
        assert_ne!(array, Array::Totals, "a load would race with the updates");
        match route {
            Route::Direct => with_array!(self, array, symbol => expr!(#symbol[#index])),
            Route::Called => with_array!(self, array, symbol => expr!(library::load(&#symbol[..], #index))),
        }
    }

    pub(super) fn digest(&self, array: Array) -> Expr<usize> {
        with_array!(self, array, symbol => expr!(library::digest(&#symbol[..])))
    }

    pub(super) fn write(
        &self,
        array: Array,
        route: Route,
        index: &Expr<usize>,
        value: &Expr<usize>,
    ) -> Expr<()> {
        match (array, route) {
            (Array::Totals, _) => update(&self.totals, self.program.atomic, route, index, value),
            (Array::Tile, _) => expr! {
                sync_threads();
                #(update(&self.tile, Atomic::Add, route, index, value));
                sync_threads();
            },
            (_, Route::Direct) => with_writable!(self, array, symbol => expr!(#symbol[#index] = #value;)),
            (_, Route::Called) => {
                with_writable!(self, array, symbol => expr!(library::store(&mut #symbol[..], #index, #value);))
            }
        }
    }

    pub(super) fn update_run(
        &self,
        repetition: Repetition,
        [value, start, count]: [Expr<usize>; 3],
    ) -> Expr<()> {
        let index = Symbol::<usize>::new("index");
        value.bind(|value| {
            let update = self.write(Array::Totals, Route::Called, &index, &value);
            match repetition {
                Repetition::Loop => expr!(library::update_run(#start, #count, |#index| { #update; });),
                Repetition::Recursion => {
                    expr!(library::update_run_recursively(#start, #count, &mut |#index| { #update; });)
                }
            }
        })
    }

    pub(super) fn scratch_block(&self, number: usize, first: &Value, body: &[Statement]) -> Expr<()> {
        let first = self.value(first);
        let body = self.statements(body);
        with_scratch!(self.scratch[number], symbol => expr! {{
            let mut #symbol = library::ramp(#first);
            #(#body)*
        }})
    }

    pub(super) fn transfer(&self, kind: Transfer, [to, from]: [usize; 2]) -> Expr<()> {
        use ScratchSymbol::{Long, Medium, Short};
        match (&self.scratch[to], &self.scratch[from]) {
            (Short(to), Short(from)) => transfer(kind, to, from),
            (Medium(to), Medium(from)) => transfer(kind, to, from),
            (Long(to), Long(from)) => transfer(kind, to, from),
            _ => unreachable!("the generator transfers only between arrays of one size"),
        }
    }

    pub(super) fn phase(&self, phase: &Phase) -> Expr<()> {
        let array = &self.shared[phase.number];
        let len = self.program.shared_lens[phase.number];
        let first = self.value(&phase.first);
        let mut rest = Vec::from_iter(phase.own.as_ref().map(|own| {
            expr! {
                #array[place_in_block()] = #(self.value(own));
                sync_threads();
            }
        }));
        rest.extend(self.statements(&phase.body));
        rest.extend(phase.ends_with_barrier.then(|| expr!(sync_threads())));
        expr! {{
            let first = #first;
            let #array = shared_slice::<usize>(#len);
            for index in 0..#len {
                atomic::store(&mut #array[index], first.wrapping_add(index));
            }
            sync_threads();
            #(#rest)*
        }}
    }
}

fn update(
    slice: &Symbol<&'static mut [usize]>,
    operation: Atomic,
    route: Route,
    index: &Expr<usize>,
    value: &Expr<usize>,
) -> Expr<()> {
    match (operation, route) {
        (Atomic::Add, Route::Direct) => expr!(atomic::add(&mut #slice[#index], #value);),
        (Atomic::Max, Route::Direct) => expr!(atomic::max(&mut #slice[#index], #value);),
        (Atomic::Xor, Route::Direct) => expr!(atomic::xor(&mut #slice[#index], #value);),
        (Atomic::Add, Route::Called) => expr!(library::atomic_add(&mut #slice[..], #index, #value);),
        (Atomic::Max, Route::Called) => expr!(library::atomic_max(&mut #slice[..], #index, #value);),
        (Atomic::Xor, Route::Called) => expr!(library::atomic_xor(&mut #slice[..], #index, #value);),
    }
}

fn transfer<T: DeviceCopy>(kind: Transfer, to: &Symbol<T>, from: &Symbol<T>) -> Expr<()> {
    match kind {
        Transfer::Copy => expr!(#to = #from;),
        Transfer::Swap => expr!(std::mem::swap(&mut #to, &mut #from);),
    }
}
