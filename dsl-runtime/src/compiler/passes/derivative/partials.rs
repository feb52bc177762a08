//! The derivative of each operation on floats. Both modes use this one table.

use smallvec::{SmallVec, smallvec};

use crate::compiler::ir::{Binary, Builder, Cast, Compare, Op, Type, Value};
use crate::tree::Primitive;

/// What a result's change is, given that of one operand.
#[derive(Clone, Copy)]
pub(super) enum Partial {
    Same,
    Negated,
    Times(Value),
    /// The same under this condition, and else zero.
    When(Value),
    /// The same in the other precision.
    Converted,
}

/// The operands on which a pure operation's result depends smoothly. A float that is made of integers has none.
pub(super) fn smooth_operands(op: &Op) -> SmallVec<[Value; 3]> {
    use Primitive as P;
    match *op {
        Op::Binary(Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv, a, b) => smallvec![a, b],
        Op::FNeg(a) | Op::Cast(Cast::FloatToFloat, a) => smallvec![a],
        Op::Select { then, otherwise, .. } => smallvec![then, otherwise],
        Op::Primitive(primitive, ref operands) => match primitive {
            P::Graft => smallvec![operands[1]],
            P::CopySign | P::Limit => smallvec![operands[0]],
            P::Sqrt | P::Fma | P::Abs | P::Min | P::Max | P::FastDiv => operands[..].into(),
            P::FastExp2 | P::FastLog2 | P::FastSin | P::FastCos | P::FastTanh => operands[..].into(),
            P::FastSqrt | P::FastRsqrt | P::FastRecip => operands[..].into(),
            P::Floor | P::Ceil | P::Trunc | P::RoundTiesEven => smallvec![],
            // None of the rest is a pure operation on floats.
            P::ThreadIdx(_) | P::BlockIdx(_) | P::BlockDim(_) | P::GridDim(_) => smallvec![],
            P::Barrier | P::BarrierCount | P::GridBarrier | P::Warp(_) | P::Atomic(_) | P::Fence(..) => {
                smallvec![]
            }
            P::DynamicShared(_) | P::DynamicSharedBytes | P::IsAligned(_) | P::IsShared | P::IsGlobal => {
                smallvec![]
            }
            P::Contain | P::Survive | P::HasFaulted | P::Tile(_) => smallvec![],
            P::CountOnes | P::LeadingZeros | P::TrailingZeros | P::ReverseBits | P::SwapBytes => smallvec![],
            P::RotateLeft | P::RotateRight => smallvec![],
        },
        _ => smallvec![],
    }
}

/// Whether a partial may be infinite where the operands and the result are not.
pub(super) fn is_singular(op: &Op) -> bool {
    use Primitive::{FastDiv, FastLog2, FastRecip, FastRsqrt, FastSqrt, Graft, Sqrt};
    matches!(
        op,
        Op::Binary(Binary::FDiv, ..)
            | Op::Primitive(Graft | Sqrt | FastSqrt | FastRsqrt | FastRecip | FastDiv | FastLog2, _)
    )
}

/// The partial by each of [`smooth_operands`], of an operation on the builder's values that gave `y`.
pub(super) fn partials(new: &mut Builder, op: &Op, y: Value) -> SmallVec<[Partial; 3]> {
    use Partial::{Converted, Negated, Same, Times, When};
    if smooth_operands(op).is_empty() {
        return smallvec![];
    }
    let ty = new.type_of(y);
    match *op {
        Op::Binary(Binary::FAdd, ..) => smallvec![Same, Same],
        Op::Binary(Binary::FSub, ..) => smallvec![Same, Negated],
        Op::Binary(Binary::FMul, a, b) => smallvec![Times(b), Times(a)],
        Op::Binary(Binary::FDiv, _, b) => {
            let one = new.float(1.0, ty);
            let inverse = new.binary(Binary::FDiv, one, b);
            of_quotient(new, y, inverse)
        }
        Op::FNeg(_) => smallvec![Negated],
        Op::Cast(Cast::FloatToFloat, _) => smallvec![Converted],
        Op::Select { condition, .. } => smallvec![When(condition), When(new.not(condition))],
        Op::Primitive(primitive, ref operands) => of_primitive(new, primitive, operands, y),
        _ => unreachable!("{op:?} has smooth operands, but no partials"),
    }
}

fn of_quotient(new: &mut Builder, y: Value, inverse: Value) -> SmallVec<[Partial; 3]> {
    let by_divisor = new.binary(Binary::FMul, y, inverse);
    smallvec![Partial::Times(inverse), Partial::Times(new.negate(by_divisor))]
}

fn of_primitive(
    new: &mut Builder,
    primitive: Primitive,
    operands: &[Value],
    y: Value,
) -> SmallVec<[Partial; 3]> {
    use Partial::{Same, Times, When};
    use Primitive as P;
    let ty = new.type_of(y);
    let x = operands[0];
    let scaled = |new: &mut Builder, factor: f64, value: Value| {
        let factor = new.float(factor, ty);
        new.binary(Binary::FMul, value, factor)
    };
    let sign_of = |new: &mut Builder, value: Value| {
        let one = new.float(1.0, ty);
        new.primitive(P::CopySign, &[one, value], ty)
    };
    let fast =
        |new: &mut Builder, primitive: Primitive, value: Value| new.primitive(primitive, &[value], Type::F32);
    let slope = match primitive {
        P::Graft => return smallvec![Same],
        P::Fma => return smallvec![Times(operands[1]), Times(x), Same],
        // Of equal operands, the first is taken.
        P::Min | P::Max => {
            let is_first = new.compare(Compare::FEq, y, x);
            return smallvec![When(is_first), When(new.not(is_first))];
        }
        P::Limit => return smallvec![When(new.compare(Compare::FEq, y, x))],
        P::FastDiv => {
            let inverse = fast(new, P::FastRecip, operands[1]);
            return of_quotient(new, y, inverse);
        }
        P::Abs => {
            let sign = sign_of(new, x);
            let is_nonzero = new.is_nonzero(x);
            new.or_zero(is_nonzero, sign)
        }
        P::CopySign => {
            let old_sign = sign_of(new, x);
            let new_sign = sign_of(new, y);
            new.binary(Binary::FMul, old_sign, new_sign)
        }
        P::Sqrt => {
            let half = new.float(0.5, ty);
            new.binary(Binary::FDiv, half, y)
        }
        P::FastSqrt => {
            let inverse = fast(new, P::FastRecip, y);
            scaled(new, 0.5, inverse)
        }
        P::FastRsqrt => {
            let square = new.binary(Binary::FMul, y, y);
            let half = scaled(new, -0.5, y);
            new.binary(Binary::FMul, square, half)
        }
        P::FastRecip => {
            let square = new.binary(Binary::FMul, y, y);
            new.negate(square)
        }
        P::FastExp2 => scaled(new, std::f64::consts::LN_2, y),
        P::FastLog2 => {
            let inverse = fast(new, P::FastRecip, x);
            scaled(new, std::f64::consts::LOG2_E, inverse)
        }
        P::FastSin => fast(new, P::FastCos, x),
        P::FastCos => {
            let sine = fast(new, P::FastSin, x);
            new.negate(sine)
        }
        P::FastTanh => {
            let one = new.float(1.0, ty);
            let negated = new.negate(y);
            new.primitive(P::Fma, &[negated, y, one], ty)
        }
        _ => unreachable!("{primitive:?} has smooth operands, but no partials"),
    };
    smallvec![Times(slope)]
}
