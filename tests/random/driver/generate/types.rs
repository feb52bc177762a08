//! The types of generated programs, and their literals. The named ones are the runner's.

use std::fmt;
use std::rc::Rc;

use super::{Generator, Theme};

const INTEGERS: &str = "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize";

/// An array of this many numbers, or more, is long: it is mostly indexed by data.
pub const LONG_ARRAY: usize = 8;

#[derive(Clone, PartialEq)]
pub enum Ty {
    Int(&'static str),
    Float(&'static str),
    Bool,
    Char,
    Array(Rc<Ty>, usize),
    /// A tuple, struct or enum, by its name.
    Compound(String, Rc<[Variant]>),
}

#[derive(PartialEq)]
pub struct Variant {
    /// Empty for a tuple.
    pub path: String,
    pub fields: Vec<(String, Ty)>,
}

impl Variant {
    fn numbered(path: &str, types: &[Ty]) -> Self {
        let fields = types.iter().enumerate().map(|(index, ty)| (index.to_string(), ty.clone()));
        Self { path: path.to_owned(), fields: fields.collect() }
    }

    fn named(path: &str, names: &str, types: &[Ty]) -> Self {
        Self {
            path: path.to_owned(),
            fields: names.split(' ').map(str::to_owned).zip(types.to_vec()).collect(),
        }
    }

    pub fn has_names(&self) -> bool {
        self.fields.first().is_some_and(|(name, _)| name != "0")
    }

    /// A constructor or a pattern with one part for each field.
    pub fn with(&self, parts: &[String]) -> String {
        if self.has_names() {
            let fields: Vec<_> =
                self.fields.iter().zip(parts).map(|((name, _), part)| format!("{name}: {part}")).collect();
            format!("{} {{ {} }}", self.path, fields.join(", "))
        } else if parts.is_empty() {
            self.path.clone()
        } else {
            format!("{}({})", self.path, parts.join(", "))
        }
    }
}

impl Ty {
    pub const U8: Self = Self::Int("u8");
    pub const U32: Self = Self::Int("u32");
    pub const I32: Self = Self::Int("i32");
    pub const USIZE: Self = Self::Int("usize");
    pub const F32: Self = Self::Float("f32");

    fn compound<const N: usize>(name: impl Into<String>, variants: [Variant; N]) -> Self {
        Self::Compound(name.into(), variants.into())
    }

    pub fn tuple(types: &[Self]) -> Self {
        let names: Vec<_> = types.iter().map(Self::to_string).collect();
        Self::compound(format!("({})", names.join(", ")), [Variant::numbered("", types)])
    }

    pub fn option(self) -> Self {
        let none = Variant::numbered(&format!("None::<{self}>"), &[]);
        Self::compound(format!("Option<{self}>"), [Variant::numbered("Some", &[self]), none])
    }

    pub fn result(self, error: Self) -> Self {
        let types = format!("<{self}, {error}>");
        let variants = [("Ok", self), ("Err", error)]
            .map(|(name, ty)| Variant::numbered(&format!("{name}::{types}"), &[ty]));
        Self::compound(format!("Result{types}"), variants)
    }

    pub fn array(self, len: usize) -> Self {
        Self::Array(Rc::new(self), len)
    }

    pub fn pair() -> Self {
        Self::I32.paired()
    }

    fn paired(self) -> Self {
        Self::compound(format!("Pair<{self}>"), [Variant::numbered("Pair", &[self.clone(), self])])
    }

    pub fn level() -> Self {
        Self::compound(
            "Level",
            ["Level::Low", "Level::Middle", "Level::High"].map(|path| Variant::numbered(path, &[])),
        )
    }

    fn mixed() -> Self {
        let types = [Self::U8, Self::Int("u64"), Self::Int("i16"), Self::Bool];
        Self::compound("Mixed", [Variant::named("Mixed", "a b c d", &types)])
    }

    fn nest() -> Self {
        let types = [Self::mixed(), Self::level(), Self::I32.array(3)];
        Self::compound("Nest", [Variant::named("Nest", "mixed level list", &types)])
    }

    pub fn shape() -> Self {
        let variants = [
            Variant::numbered("Shape::Empty", &[]),
            Variant::numbered("Shape::Byte", &[Self::U8, Self::Bool]),
            Variant::named("Shape::Wide", "p q", &[Self::Int("i64"), Self::F32]),
            Variant::numbered("Shape::Two", &[Self::pair()]),
        ];
        Self::compound("Shape", variants)
    }

    pub fn record() -> Self {
        let mut fields: Vec<_> = Self::scalars().into_iter().map(|ty| (ty.to_string(), ty)).collect();
        fields.extend([("nest".to_owned(), Self::nest()), ("shape".to_owned(), Self::shape())]);
        Self::compound("Record", [Variant { path: "Record".to_owned(), fields }])
    }

    fn scalars() -> Vec<Self> {
        INTEGERS
            .split(' ')
            .map(Self::Int)
            .chain([Self::F32, Self::Float("f64"), Self::Bool, Self::Char])
            .collect()
    }

    /// A short list, as rustc pays for each type once in a batch.
    fn aggregates() -> Vec<Self> {
        let named = [Self::pair(), Self::level(), Self::mixed(), Self::nest(), Self::shape(), Self::shape()];
        let built = [
            Self::tuple(&[Self::I32, Self::I32]),
            Self::tuple(&[Self::U8, Self::Float("f64"), Self::Char]),
            Self::tuple(&[Self::I32.option(), Self::Int("u128")]),
            Self::I32.array(3),
            Self::U8.array(5),
            Self::U32.array(2).array(2),
            Self::F32.array(40),
            Self::pair().array(2),
            Self::Int("i16").option().array(2),
            Self::I32.option(),
            Self::Bool.option().option(),
            Self::mixed().option(),
            Self::I32.result(Self::U8),
            Self::pair().result(Self::U8),
        ];
        named.into_iter().chain(built).collect()
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Array(..) | Self::Compound(..))
    }

    pub fn is_long_array(&self) -> bool {
        matches!(self, Self::Array(_, LONG_ARRAY..))
    }

    pub fn holds_long_array(&self) -> bool {
        let mut fields = self.variants().iter().flat_map(|variant| &variant.fields);
        self.is_long_array() || fields.any(|(_, field)| field.holds_long_array())
    }

    pub fn is_int(&self) -> bool {
        matches!(self, Self::Int(_))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(_))
    }

    pub fn is_signed(&self) -> bool {
        matches!(self, Self::Int(name) if name.starts_with('i'))
    }

    pub fn bits(&self) -> u32 {
        self.to_string()[1..].parse().unwrap_or(usize::BITS)
    }

    pub fn variants(&self) -> &[Variant] {
        if let Self::Compound(_, variants) = self { variants } else { &[] }
    }

    /// The fields of a struct or tuple.
    pub fn fields(&self) -> &[(String, Self)] {
        if let [only] = self.variants() { &only.fields } else { &[] }
    }

    /// What `?` gives, if this is an `Option` or a `Result`.
    pub fn success(&self) -> Option<&Self> {
        let first =
            self.variants().first().filter(|first| first.path == "Some" || first.path.starts_with("Ok"));
        first.map(|first| &first.fields[0].1)
    }

    /// Whether fields and indices lead from this type to `part`.
    pub fn holds(&self, part: &Self) -> bool {
        self == part
            || matches!(self, Self::Array(element, _) if element.holds(part))
            || self.fields().iter().any(|(_, field)| field.holds(part))
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(name) | Self::Float(name) => f.write_str(name),
            Self::Bool => f.write_str("bool"),
            Self::Char => f.write_str("char"),
            Self::Array(element, len) => write!(f, "[{element}; {len}]"),
            Self::Compound(name, _) => f.write_str(name),
        }
    }
}

impl Generator {
    pub(super) fn choose_palette(&mut self) {
        let first = if self.theme == Theme::Loops { "i32 u32 usize u64" } else { INTEGERS };
        self.palette =
            vec![Ty::Int(self.pick_word(first)), self.pick(&Ty::scalars()), self.pick(&Ty::scalars())];
        let aggregates = match self.theme {
            Theme::Arithmetic | Theme::Loops => u32::from(self.chance(25)),
            Theme::Control | Theme::Calls => 1,
            Theme::Data => 3,
            Theme::Arrays => 0,
        };
        for _ in 0..aggregates {
            let aggregate = self.pick(&Ty::aggregates());
            self.palette.push(aggregate);
        }
        if self.theme == Theme::Arrays {
            let array = self.new_long_array_type();
            let holders =
                [array.clone().paired(), Ty::tuple(&[Ty::U8, array.clone()]), array.clone().option()];
            let holder = self.pick(&holders);
            self.palette.extend([array.clone(), array, holder]);
        }
    }

    pub(super) fn any_type(&mut self) -> Ty {
        let index = self.rng.usize(..self.palette.len());
        self.palette[index].clone()
    }

    /// Mostly one from the palette.
    pub(super) fn scalar_type(&mut self, wanted: fn(&Ty) -> bool) -> Ty {
        loop {
            let ty = if self.chance(75) { self.any_type() } else { self.pick(&Ty::scalars()) };
            if ty.is_scalar() && wanted(&ty) {
                return ty;
            }
        }
    }

    /// An integer that fits the type, and an `i128`.
    pub(super) fn integer(&mut self, ty: &Ty) -> i128 {
        let most = i128::MAX >> (128 - ty.bits()).saturating_sub(u32::from(!ty.is_signed()));
        let size = if self.chance(if self.checks_overflow { 93 } else { 70 }) {
            self.rng.i128(0..10)
        } else {
            let (any, ones) = (self.rng.i128(0..=most), most >> self.rng.u32(..ty.bits() - 1));
            self.pick(&[most, most - 1, any, ones, most - ones, ones / 2 + 1])
        };
        if ty.is_signed() && self.chance(25) { -size - 1 } else { size }
    }

    /// A scalar's literal, with no suffix.
    pub(super) fn bare_literal(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Int(_) => self.integer(ty).to_string(),
            Ty::Float(_) => self
                .pick_word("0.0 -0.0 1.0 -1.0 2.0 0.5 0.1 -2.5 3.0 255.9 16777217.0 4.3e9 1e20 3e38 1e-40")
                .into(),
            Ty::Char => self.pick_word(r"'\0' '7' 'a' 'z' '\u{e9}' '\u{10ffff}'").into(),
            _ => self.rng.bool().to_string(),
        }
    }

    pub(super) fn literal(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Int(name) if self.chance(4) => format!("{name}::{}", self.pick_word("MIN MAX")),
            Ty::Float(name) if self.chance(10) => {
                format!("{name}::{}", self.pick_word("NAN INFINITY MIN EPSILON"))
            }
            Ty::Int(name) | Ty::Float(name) => self.bare_literal(ty) + name,
            _ => self.bare_literal(ty),
        }
    }
}
