//! Reads constants, as leaves.

use terrane_ir::Type;

use super::cursor::{Cursor, unescape};
use super::types::{Scalar, Ty};
use super::{File, Result, Symbols};
use crate::ssa::{Opcode, Operand, fold};

/// What gives the names in a file their meaning.
pub struct Scope<'a> {
    pub symbols: &'a mut Symbols,
    pub file: &'a File,
    /// The file's number among those of `symbols`.
    pub number: usize,
}

/// Whether a word starts a constant, and is no attribute.
pub fn starts_constant(word: &str) -> bool {
    const KEYWORDS: [&str; 6] = ["true", "false", "null", "undef", "poison", "zeroinitializer"];
    const EXPRESSIONS: [&str; 9] =
        ["c", "splat", "getelementptr", "inttoptr", "ptrtoint", "add", "sub", "xor", "trunc"];
    KEYWORDS.contains(&word) || EXPRESSIONS.contains(&word) || word.starts_with("f0x")
}

impl Scope<'_> {
    pub fn constant(&mut self, cursor: &mut Cursor, ty: &Ty) -> Result<Vec<Operand>> {
        if cursor.peek() == b'@' {
            return Ok(vec![Operand::Global(self.symbols.resolve(self.number, cursor.name("@")?), 0)]);
        }
        for (start, end) in [("<{", "}>"), ("{", "}"), ("[", "]"), ("<", ">")] {
            if cursor.eat(start) {
                return self.list(cursor, end);
            }
        }
        Ok(match cursor.word() {
            "undef" | "poison" | "zeroinitializer" | "null" => {
                ty.containers().into_iter().map(|ty| Operand::Const(ty, 0)).collect()
            }
            "c" => unescape(cursor.quoted()?)
                .into_iter()
                .map(|byte| Operand::Const(Type::I8, byte.into()))
                .collect(),
            "splat" => {
                cursor.expect("(")?;
                self.list(cursor, ")")?.repeat(ty.parts().len())
            }
            "getelementptr" => vec![self.address(cursor)?],
            "inttoptr" => {
                cursor.expect("(")?;
                let [Operand::Const(_, bits)] = self.typed_constant(cursor)?[..] else {
                    return Err(cursor.unknown());
                };
                self.file.ty(cursor)?;
                cursor.expect(")")?;
                vec![Operand::Const(Type::Ptr, bits)]
            }
            word => {
                let scalar = ty.lane().ok_or_else(|| cursor.unknown())?;
                vec![Operand::Const(
                    scalar.container(),
                    literal(word, scalar).ok_or_else(|| cursor.unknown())?,
                )]
            }
        })
    }

    fn typed_constant(&mut self, cursor: &mut Cursor) -> Result<Vec<Operand>> {
        let ty = self.file.ty(cursor)?;
        self.constant(cursor, &ty)
    }

    fn list(&mut self, cursor: &mut Cursor, end: &str) -> Result<Vec<Operand>> {
        let mut leaves = Vec::new();
        while !cursor.eat(end) {
            leaves.extend(self.typed_constant(cursor)?);
            cursor.eat(",");
        }
        Ok(leaves)
    }

    /// LLVM writes every constant offset with one index.
    fn address(&mut self, cursor: &mut Cursor) -> Result<Operand> {
        while !cursor.word().is_empty() {}
        cursor.expect("(")?;
        let stride = self.file.ty(cursor)?.extent().bytes;
        cursor.expect(",")?;
        fold(&Opcode::Offset { stride }, &self.list(cursor, ")")?, Type::Ptr).ok_or_else(|| cursor.unknown())
    }
}

/// The bits of a number.
fn literal(word: &str, scalar: Scalar) -> Option<u128> {
    if let Scalar::Int(_) = scalar {
        let value: i128 = match word {
            "true" => 1,
            "false" => 0,
            _ => word.parse().ok()?,
        };
        return Some(value.cast_unsigned() & scalar.mask());
    }
    if let Some(bits) = word.strip_prefix("f0x") {
        return u128::from_str_radix(bits, 16).ok();
    }
    // Any other spelling is that of an `f64`, whatever the type.
    let value = match word.strip_prefix("0x") {
        Some(bits) => f64::from_bits(u64::from_str_radix(bits, 16).ok()?),
        None => word.replace("qnan", "nan").parse().ok()?,
    };
    let bits = value.to_bits();
    Some(match scalar {
        Scalar::F64 => bits.into(),
        // A NaN may be a mask, so its payload matters.
        _ if value.is_nan() => (bits >> 63 << 31 | 0x7f80_0000 | bits >> 29 & 0x7f_ffff).into(),
        _ => (value as f32).to_bits().into(),
    })
}
