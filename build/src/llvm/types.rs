//! LLVM's types, and how a 64-bit host lays them out.

use terrane_ir::{Extent, Type};

use super::cursor::Cursor;
use super::{File, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    /// Of up to 128 bits.
    Int(u32),
    F32,
    F64,
    Ptr,
}

#[derive(Clone)]
pub enum Ty {
    Scalar(Scalar),
    Vector(u64, Scalar),
    Array(u64, Box<Ty>),
    /// `void` is one with no fields.
    Struct {
        fields: Vec<Ty>,
        is_packed: bool,
    },
}

impl Scalar {
    pub fn bits(self) -> u32 {
        if let Self::Int(bits) = self { bits } else { self.container().bits() }
    }

    /// The type of the leaf that holds it. The bits that an odd integer leaves over are zero.
    pub fn container(self) -> Type {
        match self {
            Self::Int(1) => Type::Bool,
            Self::Int(..=8) => Type::I8,
            Self::Int(..=16) => Type::I16,
            Self::Int(..=32) => Type::I32,
            Self::Int(..=64) => Type::I64,
            Self::Int(_) => Type::I128,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::Ptr => Type::Ptr,
        }
    }

    /// The value with all its bits set.
    pub fn mask(self) -> u128 {
        u128::MAX >> (128 - self.bits())
    }

    pub fn stored_bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }
}

impl Ty {
    pub fn extent(&self) -> Extent {
        let whole = |bytes: u64| Extent { bytes, align: bytes };
        match self {
            Self::Scalar(scalar) => whole(scalar.container().bytes()),
            Self::Vector(len, lane) => whole((len * u64::from(lane.bits())).div_ceil(8).next_power_of_two()),
            Self::Array(len, element) => Extent { bytes: len * element.extent().bytes, ..element.extent() },
            Self::Struct { fields, is_packed } => {
                let widest = fields.iter().map(|field| field.extent().align).max();
                let align = widest.filter(|_| !is_packed).unwrap_or(1);
                let end = self.parts().last().map_or(0, |(offset, field)| offset + field.extent().bytes);
                Extent { bytes: end.next_multiple_of(align), align }
            }
        }
    }

    /// The fields or elements, each with its offset.
    pub fn parts(&self) -> Vec<(u64, Ty)> {
        match self {
            Self::Scalar(_) => Vec::new(),
            Self::Vector(len, lane) => {
                (0..*len).map(|index| (index * lane.stored_bytes(), Self::Scalar(*lane))).collect()
            }
            Self::Array(len, element) => {
                let stride = element.extent().bytes;
                (0..*len).map(|index| (index * stride, (**element).clone())).collect()
            }
            Self::Struct { fields, is_packed } => {
                let mut end = 0u64;
                let mut parts = Vec::new();
                for field in fields {
                    let Extent { bytes, align } = field.extent();
                    let offset = if *is_packed { end } else { end.next_multiple_of(align) };
                    end = offset + bytes;
                    parts.push((offset, field.clone()));
                }
                parts
            }
        }
    }

    /// The scalars in it, each with its offset.
    pub fn leaves(&self) -> Vec<(u64, Scalar)> {
        let mut leaves = Vec::new();
        self.add_leaves(0, &mut leaves);
        leaves
    }

    fn add_leaves(&self, start: u64, leaves: &mut Vec<(u64, Scalar)>) {
        if let Self::Scalar(scalar) = self {
            leaves.push((start, *scalar));
        }
        for (offset, part) in self.parts() {
            part.add_leaves(start + offset, leaves);
        }
    }

    pub fn containers(&self) -> Vec<Type> {
        self.leaves().into_iter().map(|(_, scalar)| scalar.container()).collect()
    }

    /// The scalar itself, or a vector's lane.
    pub fn lane(&self) -> Option<Scalar> {
        if let Self::Scalar(lane) | Self::Vector(_, lane) = self { Some(*lane) } else { None }
    }
}

fn integer_bits(word: &str) -> Option<u32> {
    word.strip_prefix('i')?.parse().ok()
}

impl File {
    /// Reads a type, and skips the flags and attributes before it.
    pub(super) fn ty(&self, cursor: &mut Cursor) -> Result<Ty> {
        const KEYWORDS: [&str; 7] = ["void", "ptr", "float", "double", "half", "bfloat", "fp128"];
        cursor.attributes(|word| integer_bits(word).is_some() || KEYWORDS.contains(&word))?;
        if cursor.eat("<{") {
            return self.fields(cursor, "}>");
        }
        if cursor.eat("{") {
            return self.fields(cursor, "}");
        }
        if cursor.eat("[") {
            let (len, element) = self.sequence(cursor, "]")?;
            return Ok(Ty::Array(len, Box::new(element)));
        }
        if cursor.eat("<") {
            let (len, lane) = self.sequence(cursor, ">")?;
            return Ok(Ty::Vector(len, lane.lane().ok_or_else(|| cursor.unknown())?));
        }
        if cursor.peek() == b'%' {
            let definition = self.named_type(cursor.name("%")?);
            return self.ty(&mut definition.ok_or_else(|| cursor.unknown())?);
        }
        let word = cursor.word();
        Ok(Ty::Scalar(match (word, integer_bits(word)) {
            ("void", _) => return Ok(Ty::Struct { fields: Vec::new(), is_packed: false }),
            ("ptr", _) => Scalar::Ptr,
            ("float", _) => Scalar::F32,
            ("double", _) => Scalar::F64,
            (_, Some(bits @ 1..=128)) => Scalar::Int(bits),
            (_, Some(bits)) => {
                return Err(format!(
                    "needs an integer of {bits} bits, as some arithmetic on `u128` and its `Display` do"
                ));
            }
            ("", _) => return Err(cursor.unknown()),
            _ => return Err(format!("uses LLVM's type `{word}`, which included code cannot")),
        }))
    }

    fn fields(&self, cursor: &mut Cursor, end: &str) -> Result<Ty> {
        let mut fields = Vec::new();
        while !cursor.eat(end) {
            fields.push(self.ty(cursor)?);
            cursor.eat(",");
        }
        Ok(Ty::Struct { fields, is_packed: end == "}>" })
    }

    fn sequence(&self, cursor: &mut Cursor, end: &str) -> Result<(u64, Ty)> {
        let len = cursor.number()?;
        cursor.expect("x")?;
        let element = self.ty(cursor)?;
        cursor.expect(end)?;
        Ok((len, element))
    }
}
