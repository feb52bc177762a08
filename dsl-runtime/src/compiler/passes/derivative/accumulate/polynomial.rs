//! Indices as polynomials, modulo 2^64, in the thread's coordinates and in values that the whole launch agrees on.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::ir::{Binary, Builder, Function, Op, Type, Value};
use crate::tree::Primitive;

/// One with more terms is not followed.
const MOST_TERMS: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Factor {
    Thread(usize),
    Block(usize),
    Uniform(Value),
}

/// The coefficient of each product of factors, which are in order. None is zero.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Polynomial(pub BTreeMap<Vec<Factor>, i64>);

impl Polynomial {
    pub fn term(coefficient: i64, factors: &[Factor]) -> Self {
        Self((coefficient != 0).then(|| (factors.to_vec(), coefficient)).into_iter().collect())
    }

    pub fn constant(&self) -> i64 {
        self.0.get(&Vec::new()).copied().unwrap_or(0)
    }

    /// Itself, and a multiple of another.
    pub fn plus(&self, times: i64, other: &Self) -> Self {
        let mut sum = self.0.clone();
        for (factors, coefficient) in &other.0 {
            let own = sum.entry(factors.clone()).or_default();
            *own = own.wrapping_add(coefficient.wrapping_mul(times));
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        Self(sum)
    }

    pub fn times(&self, other: &Self) -> Self {
        let mut product = Self::default();
        for (own, &coefficient) in &self.0 {
            for (factors, &times) in &other.0 {
                let mut factors = [&own[..], factors].concat();
                factors.sort_unstable();
                product = product.plus(times, &Self::term(coefficient, &factors));
            }
        }
        product
    }

    /// What a factor is multiplied by.
    pub fn coefficient_of(&self, factor: Factor) -> Self {
        let without = |(factors, &coefficient): (&Vec<Factor>, &i64)| {
            let mut rest = factors.clone();
            rest.remove(factors.iter().position(|&it| it == factor)?);
            Some((rest, coefficient))
        };
        Self(self.0.iter().filter_map(without).collect())
    }

    pub fn exact_quotient(&self, divisor: i64) -> Option<Self> {
        let terms = self
            .0
            .iter()
            .map(|(factors, &it)| (it.checked_rem(divisor)? == 0).then(|| (factors.clone(), it / divisor)));
        terms.collect::<Option<_>>().map(Self)
    }

    pub fn is_uniform(&self) -> bool {
        self.0.keys().flatten().all(|factor| matches!(factor, Factor::Uniform(_)))
    }

    /// Computes one that is uniform.
    pub fn evaluate(&self, old: &Function, new: &mut Builder, known: &mut FxHashMap<Value, Value>) -> Value {
        let mut sum = new.index(0);
        for (factors, &coefficient) in &self.0 {
            let mut product = new.index(coefficient as u64);
            for factor in factors {
                if let Factor::Uniform(value) = *factor {
                    let value = super::compute(old, new, value, known);
                    product = new.binary(Binary::Mul, product, value);
                }
            }
            sum = new.binary(Binary::Add, sum, product);
        }
        sum
    }
}

/// The polynomial of each `I64` that has one, and of each address's distance in bytes from its parameter.
pub(super) fn polynomials(function: &Function, uniform: &FxHashSet<Value>) -> FxHashMap<Value, Polynomial> {
    let mut found = FxHashMap::<Value, Polynomial>::default();
    function.walk(function.body, &mut |value, op| {
        let factor = |factor| Some(Polynomial::term(1, &[factor]));
        let ty = function[value].ty;
        let derive = || match *op {
            Op::Param(_) if ty == Some(Type::Ptr) => Some(Polynomial::default()),
            Op::Offset { base, index, stride } => {
                Some(found.get(&base)?.plus(stride as i64, found.get(&index)?))
            }
            _ if ty != Some(Type::I64) => None,
            Op::Const(bits) => Some(Polynomial::term(bits as i64, &[])),
            Op::Primitive(Primitive::ThreadIdx(axis), _) => factor(Factor::Thread(axis as usize)),
            Op::Primitive(Primitive::BlockIdx(axis), _) => factor(Factor::Block(axis as usize)),
            Op::Binary(Binary::Add, a, b) => Some(found.get(&a)?.plus(1, found.get(&b)?)),
            Op::Binary(Binary::Sub, a, b) => Some(found.get(&a)?.plus(-1, found.get(&b)?)),
            Op::Binary(Binary::Mul, a, b) => Some(found.get(&a)?.times(found.get(&b)?)),
            _ => factor(Factor::Uniform(value)).filter(|_| uniform.contains(&value)),
        };
        let is_small = |it: &Polynomial| {
            it.0.len() <= MOST_TERMS && it.0.keys().all(|factors| factors.len() <= MOST_TERMS)
        };
        if let Some(polynomial) = derive().filter(is_small) {
            found.insert(value, polynomial);
        }
    });
    found
}
