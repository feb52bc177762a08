//! Where the floats of a buffer's elements lie, and the kernels that add such buffers.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Mutex;

use terrane_macros::kernel;

use super::saved::Bytes;
use crate::compiler::{self, Code, Source, Target};
use crate::device::Stream;
use crate::error::{Error, Result};
use crate::lang::{Float, global_idx};
use crate::launch::Grid;
use crate::quote::Expr;
use crate::sync::lock;
use crate::tree::{Describe, DeviceCopy, Shape, any, body_of};

const THREADS: usize = 256;

#[derive(Default)]
pub(super) struct Floats {
    has_singles: bool,
    has_doubles: bool,
    /// Why a derivative of this type cannot be given out or taken in.
    flaw: Option<&'static str>,
}

impl Floats {
    pub fn of(describe: Describe) -> Self {
        let mut floats = Self::default();
        floats.collect(describe);
        floats
    }

    fn collect(&mut self, describe: Describe) {
        let description = describe();
        if description.name.starts_with("half::") || description.name.starts_with("terrane::lang::float8::") {
            self.flaw = Some("holds floats of under 32 bits");
        }
        match description.shape {
            Shape::Float if description.layout.size() == 4 => self.has_singles = true,
            Shape::Float => self.has_doubles = true,
            Shape::Array(element, _) | Shape::Uninit(element) => self.collect(element),
            Shape::Struct(fields) => fields.iter().for_each(|field| self.collect(field.ty)),
            Shape::Enum(_, variants) => {
                self.flaw = self
                    .flaw
                    .or((variants[0].discriminant != 0).then_some("holds an enum that is never zero"));
                for field in variants.iter().flat_map(|variant| &variant.fields) {
                    let inner = Self::of(field.ty);
                    self.flaw = self.flaw.or(inner.are_any().then_some("holds floats in an enum"));
                    self.collect(field.ty);
                }
            }
            _ => {}
        }
    }

    fn are_any(&self) -> bool {
        self.has_singles || self.has_doubles
    }

    /// Fails unless a buffer of this type can have a derivative that the program sees.
    pub fn require(describe: Describe) -> Result<()> {
        let floats = Self::of(describe);
        let Some(flaw) = floats.flaw.or((!floats.are_any()).then_some("holds no `f32` or `f64`")) else {
            return Ok(());
        };
        Err(Error::invalid(format!(
            "a buffer of `{}` has no derivative, as that type {flaw}",
            describe().name
        )))
    }
}

/// Marks each word of 8 bytes that is an `f64`. Fails if an enum leaves that open.
fn mark_doubles(describe: Describe, offset: usize, is_double: &mut [bool]) -> Option<()> {
    let description = describe();
    match description.shape {
        Shape::Float if description.layout.size() == 8 => is_double[offset / 8] = true,
        Shape::Array(element, len) => {
            (0..len).try_for_each(|index| {
                mark_doubles(element, offset + index * element().layout.size(), is_double)
            })?;
        }
        Shape::Struct(fields) => {
            fields.iter().try_for_each(|it| mark_doubles(it.ty, offset + it.offset, is_double))?
        }
        _ if Floats::of(describe).has_doubles => return None,
        _ => {}
    }
    Some(())
}

/// A kernel that adds one derivative to another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Adder {
    Singles,
    Doubles,
    Mixed,
}

impl Adder {
    /// Adds buffers of this type, and gives the kernel that it took. What is no float is added as if it were one.
    pub fn add(stream: &Stream, describe: Describe, from: &Bytes, to: &Bytes) -> Result<Option<Self>> {
        let floats = Floats::of(describe);
        let layout = describe().layout;
        let unsupported =
            || Error::invalid(format!("the derivatives of `{}` cannot be added", describe().name));
        if floats.are_any() && layout.align() < if floats.has_doubles { 8 } else { 4 } {
            return Err(unsupported());
        }
        match (floats.has_singles, floats.has_doubles) {
            (false, false) => Ok(None),
            (true, false) => add_as::<f32>(stream, from, to).map(|()| Some(Self::Singles)),
            (false, true) => add_as::<f64>(stream, from, to).map(|()| Some(Self::Doubles)),
            (true, true) => {
                let mut is_double = vec![false; layout.size() / 8];
                mark_doubles(describe, 0, &mut is_double).ok_or_else(unsupported)?;
                let from = from.handle.cast::<u64>();
                let grid = Grid::cover(from.len(), THREADS);
                add_mixed::launch(
                    stream,
                    grid,
                    &stream.upload(&is_double)?,
                    &from,
                    &mut to.handle.cast().view_mut(),
                )?;
                Ok(Some(Self::Mixed))
            }
        }
    }

    pub fn of_one_kind(has_doubles: bool) -> Self {
        if has_doubles { Self::Doubles } else { Self::Singles }
    }

    /// Adds several copies, which lie end to end and hold one kind of float.
    pub fn add_copies(stream: &Stream, has_doubles: bool, copies: &Bytes, to: &Bytes) -> Result<()> {
        if has_doubles { add_as::<f64>(stream, copies, to) } else { add_as::<f32>(stream, copies, to) }
    }

    pub fn compile(self, target: Target) -> Result<Code> {
        let target = target.block(THREADS);
        match self {
            Self::Singles => add_derivatives::compile::<f32>(target),
            Self::Doubles => add_derivatives::compile::<f64>(target),
            Self::Mixed => add_mixed::compile(target),
        }
    }
}

fn add_as<T: Float>(stream: &Stream, from: &Bytes, to: &Bytes) -> Result<()> {
    let grid = Grid::cover(to.len() / size_of::<T>(), THREADS);
    let copies = from.len() / to.len().max(1);
    add_derivatives::launch(stream, grid, &from.handle.cast::<T>(), &mut to.handle.cast().view_mut(), copies)
}

#[kernel]
fn add_derivatives<T: Float>(from: &[T], to: &mut [T], copies: usize) {
    let i = global_idx().x;
    if i < to.len() {
        let mut sum = to[i];
        for copy in 0..copies {
            sum += from[copy * to.len() + i];
        }
        to[i] = sum;
    }
}

/// A word is an `f64` or two `f32`s.
#[kernel]
fn add_mixed(is_double: &[bool], from: &[u64], to: &mut [u64]) {
    let i = global_idx().x;
    if i >= to.len() {
        return;
    }
    let half = |word: u64, shift: u32| f32::from_bits((word >> shift) as u32);
    let sum_of_halves = |shift: u32| ((half(to[i], shift) + half(from[i], shift)).to_bits() as u64) << shift;
    to[i] = match is_double[i % is_double.len()] {
        true => (f64::from_bits(to[i]) + f64::from_bits(from[i])).to_bits(),
        false => sum_of_halves(0) | sum_of_halves(32),
    };
}

/// Whether `T` is `f32` or `f64`, and a quote does nothing but add its two arguments. A library's reductions and scans have
/// simple derivatives then.
pub fn quote_is_sum<T: DeviceCopy>(combine: &Expr<fn(T, T) -> T>) -> bool {
    static KNOWN: Mutex<BTreeMap<(TypeId, u128), bool>> = Mutex::new(BTreeMap::new());
    let body = body_of(|| combine_once::twin::<T>(any::<fn(T, T) -> T>(), any(), any(), any()));
    let key = (body.id, combine.quote.summary().hash);
    if let Some(&is_sum) = lock(&KNOWN).get(&key) {
        return is_sum;
    }
    let is_sum = combine.quote.summary().inputs.is_empty()
        && compiler::stores_sum(&Source::written(body, vec![(0, combine.quote.clone())]));
    lock(&KNOWN).insert(key, is_sum);
    is_sum
}

/// Stores what a quote makes of two values, so that the compiler can say what that is.
#[kernel]
fn combine_once<T: DeviceCopy>(combine: impl Fn(T, T) -> T, a: T, b: T, out: &mut [T]) {
    out[0] = combine(a, b);
}
