//! std's methods on numbers and options, and iterator chains.

use super::scope::{Access, Role};
use super::types::Ty;
use super::{Generator, operand};

/// In these, `T` stands for a value of the receiver's type, `U` for a `u32` and `D` for a small divisor.
const INTEGER: &str = "wrapping_add(T) wrapping_sub(T) wrapping_mul(T) wrapping_neg() wrapping_shl(U) \
    wrapping_shr(U) wrapping_pow(D) wrapping_div(T|1) wrapping_rem(T|1) saturating_add(T) saturating_sub(T) \
    saturating_mul(T) saturating_pow(D) min(T) max(T) clamp(1,D) rotate_left(U) rotate_right(U) swap_bytes() \
    reverse_bits() pow(2) div_euclid(T|1) rem_euclid(T|1) midpoint(T)";
const UNSIGNED: &str = "div_ceil(D) div_ceil(T) next_multiple_of(D) abs_diff(T) isqrt()";
const SIGNED: &str = "abs() wrapping_abs() signum() saturating_neg() saturating_abs()";
const COUNTS: &str =
    "count_ones() count_zeros() leading_zeros() trailing_zeros() leading_ones() trailing_ones()";
const CHECKED: &str = "checked_add(T) checked_sub(T) checked_mul(T) checked_div(T) checked_rem(T) checked_neg() \
    checked_shl(U) checked_shr(U) checked_pow(D)";
/// Only those that are exact, and blind to the sign of a NaN.
const FLOAT: &str = "abs() sqrt() floor() ceil() round() trunc() fract() recip() signum() round_ties_even() \
    mul_add(T,T) clamp(-1.0,2.5) rem_euclid(T)";
const CLASSES: &str = "is_nan() is_finite() is_infinite() is_normal()";

impl Generator {
    pub(super) fn method(&mut self, ty: &Ty) -> Option<String> {
        if *ty == Ty::I32
            && let Some(pair) = self.place(&Ty::pair(), Access::Write)
        {
            // A two-phase borrow, which the argument may read.
            let argument = self.limited(pair.root, Access::Read, |this| this.hinted(ty));
            return Some(format!("{}.push({argument})", operand(pair.text)));
        }
        Some(match ty {
            Ty::Int(_) => match self.rng.u8(..12) {
                0 => {
                    let receiver = self.scalar_type(Ty::is_int);
                    format!("{} as {ty}", self.call_on(&receiver, COUNTS))
                }
                1 => {
                    let call = self.call_on(ty, "overflowing_add(T) overflowing_sub(T) overflowing_mul(T)");
                    if self.chance(50) { call + ".0" } else { format!("{call}.1 as {ty}") }
                }
                2 if self.chance(25) => self.call_on(ty, CHECKED) + ".unwrap()",
                2 => format!("{}.unwrap_or({})", self.call_on(ty, CHECKED), self.hinted(ty)),
                3 | 4 => self.call_on(ty, if ty.is_signed() { SIGNED } else { UNSIGNED }),
                _ => self.call_on(ty, INTEGER),
            },
            // The sum hides which zero it is.
            Ty::Float(_) if self.chance(15) => self.call_on(ty, "min(T) max(T)") + " + 0.0",
            Ty::Float(_) => self.call_on(ty, FLOAT),
            Ty::Bool => {
                let receiver = Ty::Float(self.pick_word("f32 f64"));
                self.call_on(&receiver, CLASSES)
            }
            _ => {
                let item = ty.success().filter(|&item| item.clone().option() == *ty)?;
                match self.slice(Access::Read, Some(item)) {
                    Some(slice) if self.chance(50) => {
                        let index = self.read_only(Self::index);
                        format!("({}).get({index}).copied()", slice.text)
                    }
                    _ if item.is_int() && self.chance(70) => self.call_on(item, CHECKED),
                    _ => format!("{}.then_some({})", operand(self.test()), self.expr(item)),
                }
            }
        })
    }

    fn call_on(&mut self, receiver: &Ty, methods: &'static str) -> String {
        let (mut call, method) = (self.operand(receiver) + ".", self.pick_word(methods));
        for character in method.chars() {
            match character {
                'T' => call += &operand(self.hinted(receiver)),
                'U' => call += &self.hinted(&Ty::U32),
                'D' => call += &self.rng.u8(1..9).to_string(),
                ',' => call += ", ",
                '|' => call += " | ",
                _ => call.push(character),
            }
        }
        call
    }

    /// A closure that changes nothing outside itself, and leaves the types of its parameters to rustc.
    fn stage(
        &mut self,
        parameters: &[(&str, &Ty)],
        body: impl FnOnce(&mut Self) -> String,
        result: &Ty,
    ) -> String {
        self.returning(Some(result.clone()), |this| {
            let patterns = parameters.iter().map(|&(prefix, ty)| {
                let name = this.name("e");
                this.declare(&name, ty.clone(), Role::Value, Access::Read);
                format!("{prefix}{name}")
            });
            format!("|{}| {}", patterns.collect::<Vec<_>>().join(", "), this.repeated(20, body))
        })
    }

    /// A chain of adaptors over integers of type `item`.
    fn chain(&mut self, item: &Ty) -> String {
        let mut chain = match self.slice(Access::Read, Some(item)) {
            Some(slice) if self.chance(70) => format!("({}).iter().copied()", slice.text),
            _ => format!("({}{item}..{} as {item})", self.rng.u8(..3), self.small()),
        };
        if self.chance(20) {
            chain += ".rev()";
        }
        if self.chance(40) {
            chain += &match self.rng.u8(..3) {
                0 => format!(".step_by({} + 1)", self.small()),
                _ => format!(".{}({})", self.pick_word("skip take"), self.small()),
            };
        }
        match self.rng.u8(..6) {
            0 | 1 => format!("{chain}.map({})", self.stage(&[("", item)], |this| this.expr(item), item)),
            2 => {
                let name = self.pick_word("filter take_while skip_while");
                format!("{chain}.{name}({})", self.stage(&[("&", item)], Self::test, &Ty::Bool))
            }
            _ => chain,
        }
    }

    /// An iterator chain that ends in one value.
    pub(super) fn reduction(&mut self, ty: &Ty) -> Option<String> {
        if self.rounds > 100 {
            return None;
        }
        self.fuel -= 1;
        self.read_only(|this| match ty {
            Ty::Int("i32" | "u32" | "usize") => Some(match (this.chain(ty), this.rng.u8(..6)) {
                (chain, 0 | 1) => format!("{chain}.sum::<{ty}>()"),
                (chain, 2) => format!("{chain}.{}().unwrap_or(7)", this.pick_word("min max")),
                (chain, _) => {
                    let first = this.expr(ty);
                    format!(
                        "{chain}.fold({first}, {})",
                        this.stage(&[("", ty), ("", ty)], |this| this.expr(ty), ty)
                    )
                }
            }),
            Ty::Bool => {
                let (chain, name) = (this.chain(&Ty::I32), this.pick_word("any all"));
                Some(format!("{chain}.{name}({})", this.stage(&[("", &Ty::I32)], Self::test, ty)))
            }
            _ => None,
        })
    }
}
