//! The arithmetic of adjoints and tangents, in which zero times anything is zero.
//!
//! A kernel may compute `1 / r` and then not use it because `r` is zero. In plain arithmetic the zero adjoint times
//! the infinite partial would be NaN. So each change has a flag that says whether anything flows. Products pass the flag
//! on, and it is applied only where changes with different flags are added, or where one is stored.

use super::partials::Partial;
use crate::compiler::ir::{Binary, Builder, Cast, Type, Value, evaluate};
use crate::tree::Primitive;

/// `value * factor` if the flag is true, and else zero.
#[derive(Clone, Copy)]
pub(super) struct Change {
    value: Value,
    /// Kept apart, so that a sum can fuse it.
    factor: Option<Value>,
    flag: Value,
    /// Whether the product is zero anyway when the flag is false.
    is_masked: bool,
}

impl Change {
    pub fn of(new: &mut Builder, value: Value) -> Self {
        Self { value, factor: None, flag: new.is_nonzero(value), is_masked: true }
    }

    /// Whether it is just this value.
    pub fn is(self, value: Value) -> bool {
        self.value == value && self.factor.is_none() && self.is_masked
    }

    fn product(self, new: &mut Builder) -> Value {
        self.factor.map_or(self.value, |factor| new.binary(Binary::FMul, self.value, factor))
    }

    pub fn resolve(self, new: &mut Builder) -> Value {
        let product = self.product(new);
        if self.is_masked { product } else { new.or_zero(self.flag, product) }
    }

    /// The same, with a flag that is false also if a factor was zero or a sum has cancelled.
    pub fn tested_again(self, new: &mut Builder) -> Self {
        let value = self.product(new);
        let is_nonzero = new.is_nonzero(value);
        let flag = if self.is_masked { is_nonzero } else { new.binary(Binary::And, self.flag, is_nonzero) };
        Self { value, factor: None, flag, ..self }
    }

    /// The change on the other side of an operation, which has the type `ty`.
    pub fn through(self, new: &mut Builder, partial: Partial, ty: Type) -> Self {
        match partial {
            Partial::Same => self,
            Partial::Negated => Self { value: new.negate(self.value), ..self },
            Partial::Times(factor) => {
                let is_finite = new.known(factor).is_some_and(|bits| evaluate::float(bits, ty).is_finite());
                let is_masked = self.is_masked && is_finite;
                Self { value: self.product(new), factor: Some(factor), flag: self.flag, is_masked }
            }
            Partial::When(condition) => {
                Self { flag: new.binary(Binary::And, self.flag, condition), is_masked: false, ..self }
            }
            Partial::Converted => {
                let product = self.product(new);
                Self { value: new.cast(Cast::FloatToFloat, product, ty), factor: None, ..self }
            }
        }
    }

    fn added_to(self, new: &mut Builder, sum: Value) -> Value {
        match self.factor {
            Some(factor) => new.primitive(Primitive::Fma, &[self.value, factor, sum], new.type_of(sum)),
            None => new.binary(Binary::FAdd, sum, self.value),
        }
    }

    pub fn plus(self, new: &mut Builder, other: Self) -> Self {
        if self.flag == other.flag {
            let first = self.product(new);
            let is_masked = self.is_masked && other.is_masked;
            return Self { value: other.added_to(new, first), factor: None, flag: self.flag, is_masked };
        }
        let (first, second) = if other.is_masked && !self.is_masked { (other, self) } else { (self, other) };
        let before = first.resolve(new);
        let sum = second.added_to(new, before);
        let value = if second.is_masked { sum } else { new.select(second.flag, sum, before) };
        Self { value, factor: None, flag: new.binary(Binary::Or, first.flag, second.flag), is_masked: true }
    }

    /// The sum of two changes, either of which may be absent.
    pub fn sum(new: &mut Builder, first: Option<Self>, second: Option<Self>) -> Option<Self> {
        match (first, second) {
            (Some(first), Some(second)) => Some(first.plus(new, second)),
            _ => first.or(second),
        }
    }
}
