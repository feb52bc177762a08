//! What follows from a condition being true or false.

use crate::compiler::ir::{Binary, Compare, Kernel, Op, Value};

/// A condition is taken apart into at most this many parts.
const MOST_PARTS: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Implied {
    /// A `Bool` has this value.
    Truth(Value, bool),
    /// A comparison of integers holds.
    Relation(Compare, Value, Value),
}

/// What holds wherever `condition` is `truth`.
pub(crate) fn implied(kernel: &Kernel, condition: Value, truth: bool) -> Vec<Implied> {
    let (mut found, mut pending) = (Vec::new(), vec![(condition, truth)]);
    while let Some((value, truth)) = pending.pop().filter(|_| found.len() < MOST_PARTS) {
        found.push(Implied::Truth(value, truth));
        match kernel[value].op {
            Op::Binary(Binary::And, a, b) if truth => pending.extend([(b, true), (a, true)]),
            Op::Binary(Binary::Or, a, b) if !truth => pending.extend([(b, false), (a, false)]),
            Op::Binary(Binary::Xor, a, b) if kernel.known(b) == Some(1) => pending.push((a, !truth)),
            Op::Compare(op, a, b) if kernel.type_of(a).is_integer() => {
                let relation = if truth { Some((op, a, b)) } else { op.negated(a, b) };
                found.extend(relation.map(|(op, a, b)| Implied::Relation(op, a, b)));
            }
            _ => {}
        }
    }
    found
}
