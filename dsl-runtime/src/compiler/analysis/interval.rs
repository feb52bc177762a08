//! Arithmetic on intervals of unsigned integers.

use crate::compiler::ir::{Binary, Cast, Compare, Overflow, Type};

/// The values from `low` to `high`, both included. Only integers of up to 64 bits are tracked;
/// for any other type the interval is [`Interval::ANY`] and means nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Interval {
    pub low: u64,
    pub high: u64,
}

impl Interval {
    pub const ANY: Self = Self::up_to(u64::MAX);

    pub fn tracks(ty: Type) -> bool {
        ty.is_integer() && ty != Type::I128
    }

    pub const fn up_to(high: u64) -> Self {
        Self { low: 0, high }
    }

    pub fn exactly(value: u64) -> Self {
        Self { low: value, high: value }
    }

    pub fn full(ty: Type) -> Self {
        if Self::tracks(ty) { Self::up_to(ty.mask() as u64) } else { Self::ANY }
    }

    pub fn of_truth(truth: Option<bool>) -> Self {
        truth.map_or(Self::up_to(1), |truth| Self::exactly(truth.into()))
    }

    pub fn single(self) -> Option<u64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn is_non_negative(self, ty: Type) -> bool {
        Self::tracks(ty) && u128::from(self.high) <= ty.mask() >> 1
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// Disjoint intervals meet only in code that never runs, where any answer is right.
    pub fn intersection(self, other: Self) -> Self {
        let low = self.low.max(other.low);
        let high = self.high.min(other.high);
        if low <= high { Self { low, high } } else { self }
    }

    /// The result of an `Add`, `Sub`, `Mul` or `Shl` that surely does not wrap.
    pub fn exact(op: Binary, a: Self, b: Self, ty: Type) -> Option<Self> {
        let (low, high) = match op {
            Binary::Add => (a.low.checked_add(b.low)?, a.high.checked_add(b.high)?),
            Binary::Sub => (a.low.checked_sub(b.high)?, a.high.checked_sub(b.low)?),
            Binary::Mul => (a.low.checked_mul(b.low)?, a.high.checked_mul(b.high)?),
            Binary::Shl if b.high < ty.bits().into() => {
                (a.low.checked_mul(1 << b.low)?, a.high.checked_mul(1 << b.high)?)
            }
            _ => return None,
        };
        (Self::tracks(ty) && u128::from(high) <= ty.mask()).then_some(Self { low, high })
    }

    pub fn binary(op: Binary, a: Self, b: Self, ty: Type) -> Self {
        let all_bits = || u64::MAX.checked_shr((a.high | b.high).leading_zeros()).unwrap_or(0);
        match Self::as_unsigned(op, a, b, ty) {
            Binary::UDiv => Self { low: a.low / b.high.max(1), high: a.high / b.low.max(1) },
            Binary::URem => Self::up_to(a.high.min(b.high.saturating_sub(1))),
            Binary::LShr => Self { low: a.low >> b.high.min(63), high: a.high >> b.low.min(63) },
            Binary::And if ty == Type::Bool => Self { low: a.low & b.low, high: a.high & b.high },
            Binary::And => Self::up_to(a.high.min(b.high)),
            Binary::Or => Self { low: a.low.max(b.low), high: all_bits() },
            Binary::Xor => match (a.single(), b.single()) {
                (Some(a), Some(b)) => Self::exactly(a ^ b),
                _ => Self::up_to(all_bits()),
            },
            _ => Self::exact(op, a, b, ty).unwrap_or(Self::full(ty)),
        }
    }

    /// The unsigned form of a signed operation, if they agree on these operands. Otherwise `op`.
    pub fn as_unsigned(op: Binary, a: Self, b: Self, ty: Type) -> Binary {
        match op {
            _ if !a.is_non_negative(ty) || !b.is_non_negative(ty) => op,
            Binary::SDiv => Binary::UDiv,
            Binary::SRem => Binary::URem,
            Binary::AShr => Binary::LShr,
            _ => op,
        }
    }

    /// The same for a comparison.
    pub fn as_unsigned_compare(op: Compare, a: Self, b: Self, ty: Type) -> Compare {
        match op {
            _ if !a.is_non_negative(ty) || !b.is_non_negative(ty) => op,
            Compare::SLt => Compare::ULt,
            Compare::SLe => Compare::ULe,
            _ => op,
        }
    }

    /// `ty` is the operands' type, which is tracked.
    pub fn compare(op: Compare, a: Self, b: Self, ty: Type) -> Option<bool> {
        let decide = |always: bool, never: bool| (always || never).then_some(always);
        let same = a == b && a.single().is_some();
        let apart = a.high < b.low || b.high < a.low;
        match Self::as_unsigned_compare(op, a, b, ty) {
            Compare::Eq => decide(same, apart),
            Compare::Ne => decide(apart, same),
            Compare::ULt => decide(a.high < b.low, a.low >= b.high),
            Compare::ULe => decide(a.high <= b.low, a.low > b.high),
            _ => None,
        }
    }

    pub fn never_overflows(op: Overflow, a: Self, b: Self, ty: Type) -> bool {
        let (binary, signed) = op.parts();
        let exact = Self::exact(binary, a, b, ty);
        if !signed {
            return exact.is_some();
        }
        let fits = binary == Binary::Sub || exact.is_some_and(|exact| exact.is_non_negative(ty));
        fits && a.is_non_negative(ty) && b.is_non_negative(ty)
    }

    pub fn cast(self, cast: Cast, from: Type, to: Type) -> Self {
        match cast {
            _ if !Self::tracks(from) => Self::full(to),
            Cast::ZeroExtend => self,
            Cast::SignExtend if self.is_non_negative(from) => self,
            Cast::Truncate if u128::from(self.high) <= to.mask() => self,
            _ => Self::full(to),
        }
    }

    /// What is left of both operands where a comparison holds. `ty` is tracked.
    pub fn given(op: Compare, a: Self, b: Self, ty: Type) -> (Self, Self) {
        let ordered = |a: Self, b: Self, gap: u64| {
            let least = Self { low: a.low.saturating_add(gap), high: u64::MAX };
            (a.intersection(Self::up_to(b.high.saturating_sub(gap))), b.intersection(least))
        };
        let gap = matches!(op, Compare::ULt | Compare::SLt).into();
        match op {
            Compare::Eq => (a.intersection(b), b.intersection(a)),
            Compare::Ne => (a.without(b), b.without(a)),
            Compare::ULt | Compare::ULe => ordered(a, b, gap),
            Compare::SLt | Compare::SLe if a.is_non_negative(ty) => {
                ordered(a, b.intersection(Self::up_to((ty.mask() >> 1) as u64)), gap)
            }
            _ => (a, b),
        }
    }

    /// Drops an end of the interval, if `other` is just that value.
    fn without(self, other: Self) -> Self {
        match other.single() {
            _ if self.single().is_some() => self,
            Some(end) if end == self.low => Self { low: end + 1, ..self },
            Some(end) if end == self.high => Self { high: end - 1, ..self },
            _ => self,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compiler::ir::evaluate;

    const TYPE: Type = Type::I8;

    /// Calls `check` with pairs of intervals between edge values, and members of them.
    fn each_case(check: impl Fn(Interval, Interval, u128, u128)) {
        let edges = [0, 1, 2, 7, 16, 127, 128, 254, 255];
        let ends = edges.into_iter().flat_map(|low| edges.map(|high| Interval { low, high }));
        let intervals: Vec<_> = ends.filter(|interval| interval.low <= interval.high).collect();
        let members = |of: Interval| [of.low, of.low.midpoint(of.high), of.high].map(u128::from);
        for &a in &intervals {
            for &b in &intervals {
                for x in members(a) {
                    for y in members(b) {
                        check(a, b, x, y);
                    }
                }
            }
        }
    }

    fn contains(interval: Interval, value: u128) -> bool {
        (interval.low..=interval.high).contains(&(value as u64))
    }

    #[test]
    fn results_lie_in_their_intervals() {
        use Binary::*;
        each_case(|a, b, x, y| {
            for op in [Add, Sub, Mul, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr] {
                if let Some(result) = evaluate::binary(op, x, y, TYPE) {
                    assert!(contains(Interval::binary(op, a, b, TYPE), result), "{op:?} {a:?} {b:?}");
                }
            }
        });
    }

    #[test]
    fn decisions_agree_with_the_values() {
        use {Compare::*, Overflow::*};
        each_case(|a, b, x, y| {
            for op in [Eq, Ne, ULt, ULe, SLt, SLe] {
                let truth = evaluate::compare(op, x, y, TYPE);
                assert_ne!(Interval::compare(op, a, b, TYPE), Some(!truth), "{op:?} {a:?} {b:?}");
                let (left, right) = Interval::given(op, a, b, TYPE);
                assert!(!truth || contains(left, x) && contains(right, y), "{op:?} {a:?} {b:?}");
            }
            for op in [UAdd, SAdd, USub, SSub, UMul, SMul] {
                assert!(!Interval::never_overflows(op, a, b, TYPE) || !evaluate::overflows(op, x, y, TYPE));
            }
        });
    }
}
