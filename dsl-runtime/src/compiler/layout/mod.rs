//! How Rust's types lie on a device.
//!
//! A type that may cross to the host is *portable* and has rustc's layout. Any other has one of our own,
//! in which an enum's variants do not overlap. A small type with no array or union in it is also a list
//! of scalar *leaves*, which the lowering keeps in values instead of memory.

mod builder;
mod resolve;

pub(crate) use resolve::Types;
pub(crate) use terrane_ir::{Extent, Type};

use std::any::TypeId;
use std::sync::Arc;

use crate::tree::{Body, Closure, NodeId};
use builder::LayoutBuilder;

/// A Rust type, as the lowering passes it around.
pub(crate) type Ty = Arc<Layout>;

pub(crate) struct Layout {
    pub name: &'static str,
    pub kind: Kind,
    /// Zero for a slice.
    pub size: u64,
    pub align: u64,
    /// Each scalar and its offset. Absent for a type that lives in memory.
    pub leaves: Option<Vec<(u64, Type)>>,
    /// Whether it has rustc's layout, and so may cross between the host and a device.
    pub portable: bool,
    pub has_references: bool,
    pub has_closures: bool,
    /// The `T` of a `MaybeUninit<T>`.
    pub uninit_contents: Option<Ty>,
}

pub(crate) enum Kind {
    Bool,
    Char,
    Int {
        signed: bool,
    },
    Float,
    Pointer {
        to: Ty,
        mutable: bool,
        raw: bool,
    },
    Array(Ty, u64),
    Slice(Ty),
    Record(Identity, Vec<Field>),
    /// The tag, at offset 0, holds the discriminant. There is none if the enum has no size.
    Enum {
        id: TypeId,
        tag: Option<Type>,
        variants: Vec<Variant>,
    },
}

/// What tells one record type from another.
pub(crate) enum Identity {
    Type(TypeId),
    Function(Body),
    /// Its fields are its captures. The lowering has a table of how they were made, which `instance` indexes.
    Closure {
        body: Body,
        node: NodeId,
        closure: &'static Closure,
        instance: usize,
        quote_scope: Option<QuoteScope>,
    },
    /// The body of the `for` loop at `node`. It runs in its own `frame`, and so captures nothing.
    LoopBody {
        frame: usize,
        node: NodeId,
    },
}

/// Where in a kernel's quotes some code lies. The lowering holds the tables that these index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct QuoteScope {
    pub quote: usize,
    /// Which of the quotes that the kernel takes it is part of.
    pub root: usize,
    /// The declarations that it cannot see.
    pub hidden: Option<usize>,
    /// For a closure, the serial number of the first declaration after it was made.
    pub captured_at: usize,
}

pub(crate) struct Field {
    pub name: &'static str,
    pub ty: Ty,
    pub offset: u64,
    /// The index of its first leaf among those of the whole.
    pub leaf: usize,
}

pub(crate) struct Variant {
    pub name: &'static str,
    pub discriminant: i128,
    pub fields: Vec<Field>,
}

impl Layout {
    fn scalar(name: &'static str, kind: Kind, ty: Type) -> Ty {
        let size = ty.bytes();
        let leaves = Some(vec![(0, ty)]);
        Arc::new(Self {
            name,
            kind,
            size,
            align: size,
            leaves,
            portable: true,
            has_references: false,
            has_closures: false,
            uninit_contents: None,
        })
    }

    pub fn pointer(to: Ty, mutable: bool, raw: bool) -> Ty {
        let mut leaves = vec![(0, Type::Ptr)];
        if matches!(to.kind, Kind::Slice(_)) {
            leaves.push((8, Type::I64));
        }
        let name = if raw { "a pointer" } else { "a reference" };
        let size = 8 * leaves.len() as u64;
        let has_closures = to.has_closures;
        let kind = Kind::Pointer { to, mutable, raw };
        Arc::new(Self {
            name,
            kind,
            size,
            align: 8,
            leaves: Some(leaves),
            portable: false,
            has_references: !raw,
            has_closures,
            uninit_contents: None,
        })
    }

    /// An array, or with no `len` a slice.
    pub fn sequence(element: Ty, len: Option<u64>) -> Ty {
        let Self { size, align, portable, has_references, has_closures, .. } = *element;
        let (name, kind) = match len {
            Some(len) => ("an array", Kind::Array(element, len)),
            None => ("a slice", Kind::Slice(element)),
        };
        let size = size.saturating_mul(len.unwrap_or(0));
        Arc::new(Self {
            name,
            kind,
            size,
            align,
            leaves: None,
            portable,
            has_references,
            has_closures,
            uninit_contents: None,
        })
    }

    /// A `MaybeUninit`: a record with no fields, which lives in memory that would fit its `contents`.
    fn uninit(id: TypeId, name: &'static str, contents: &Ty) -> Ty {
        let kind = Kind::Record(Identity::Type(id), Vec::new());
        let uninit_contents = Some(contents.clone());
        Arc::new(Self { name, kind, leaves: None, has_references: false, uninit_contents, ..**contents })
    }

    /// Something that can be called, with the values that it holds.
    pub fn callable(identity: Identity, captures: impl IntoIterator<Item = Ty>) -> Ty {
        let mut builder = LayoutBuilder::after(None);
        builder.has_closures = true;
        let fields = captures.into_iter().map(|ty| builder.add("", ty, None)).collect();
        builder.finish("a closure", Kind::Record(identity, fields), None)
    }

    /// The IR's type for a number, `bool` or `char`.
    pub fn as_scalar(&self) -> Option<Type> {
        let is_scalar = matches!(self.kind, Kind::Bool | Kind::Char | Kind::Int { .. } | Kind::Float);
        if !is_scalar {
            return None;
        }
        let (_, ty) = self.leaves.as_ref()?[0];
        Some(ty)
    }

    pub fn is_signed(&self) -> bool {
        matches!(self.kind, Kind::Int { signed: true })
    }

    /// What a reference refers to.
    pub fn referent(&self) -> Option<&Ty> {
        if let Kind::Pointer { to, raw: false, .. } = &self.kind { Some(to) } else { None }
    }

    /// The type behind any number of references.
    pub fn without_references(&self) -> &Self {
        self.referent().map_or(self, |to| to.without_references())
    }

    pub fn element(&self) -> Option<&Ty> {
        if let Kind::Array(element, _) | Kind::Slice(element) = &self.kind { Some(element) } else { None }
    }

    /// The fields of a record, or of an enum's variant.
    pub fn fields(&self, variant: usize) -> &[Field] {
        match &self.kind {
            Kind::Record(_, fields) => fields,
            Kind::Enum { variants, .. } => variants.get(variant).map_or(&[], |variant| &variant.fields),
            _ => &[],
        }
    }

    /// The types of its elements, of its fields in every variant, or of what it points at.
    pub fn parts(&self) -> Vec<&Ty> {
        match &self.kind {
            Kind::Pointer { to: part, .. } | Kind::Array(part, _) | Kind::Slice(part) => vec![part],
            Kind::Record(_, fields) => fields.iter().map(|field| &field.ty).collect(),
            Kind::Enum { variants, .. } => {
                variants.iter().flat_map(|it| &it.fields).map(|field| &field.ty).collect()
            }
            Kind::Bool | Kind::Char | Kind::Int { .. } | Kind::Float => Vec::new(),
        }
    }

    /// Whether it is nothing but numbers, which are kept as leaves.
    pub fn is_numbers(&self) -> bool {
        self.leaves.as_ref().is_some_and(|leaves| leaves.iter().all(|&(_, leaf)| leaf != Type::Ptr))
    }

    /// Whether a value of one type is a value of the other. Mutability and rawness make no difference.
    pub fn same(&self, other: &Self) -> bool {
        let same_fields = |variant: usize| {
            let a = self.fields(variant);
            let b = other.fields(variant);
            !self.has_closures || a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.ty.same(&b.ty))
        };
        std::ptr::eq(self, other)
            || match (&self.kind, &other.kind) {
                (Kind::Pointer { to: a, .. }, Kind::Pointer { to: b, .. })
                | (Kind::Slice(a), Kind::Slice(b)) => a.same(b),
                (Kind::Array(a, m), Kind::Array(b, n)) => m == n && a.same(b),
                (Kind::Record(a, _), Kind::Record(b, _)) => a.same(b) && same_fields(0),
                (Kind::Enum { id: a, variants, .. }, Kind::Enum { id: b, .. }) => {
                    a == b && (0..variants.len()).all(same_fields)
                }
                (Kind::Int { signed: a }, Kind::Int { signed: b }) => a == b && self.size == other.size,
                (Kind::Bool, Kind::Bool) | (Kind::Char, Kind::Char) | (Kind::Float, Kind::Float) => {
                    self.size == other.size
                }
                _ => false,
            }
    }

    /// Whether it is, or directly holds, an enum that passes `test`.
    pub fn holds_enum(&self, test: fn(&Self) -> bool) -> bool {
        match &self.kind {
            Kind::Enum { .. } => test(self),
            Kind::Array(element, _) => element.holds_enum(test),
            _ => self.fields(0).iter().any(|field| field.ty.holds_enum(test)),
        }
    }

    /// Whether `self` is an array and `other` a slice of its elements.
    pub fn unsizes_to(&self, other: &Self) -> bool {
        matches!((&self.kind, &other.kind), (Kind::Array(a, _), Kind::Slice(b)) if a.same(b))
    }
}

impl Identity {
    fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Type(a), Self::Type(b)) => a == b,
            (Self::Function(a), Self::Function(b)) => a.id == b.id,
            (
                Self::Closure { body: a, node: m, quote_scope: s, .. },
                Self::Closure { body: b, node: n, quote_scope: t, .. },
            ) => (a.id, m, s) == (b.id, n, t),
            (Self::LoopBody { frame: a, node: m }, Self::LoopBody { frame: b, node: n }) => (a, m) == (b, n),
            _ => false,
        }
    }
}

impl std::fmt::Debug for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.kind {
            Kind::Pointer { to, raw, .. } => write!(f, "{}{to:?}", if *raw { "*" } else { "&" }),
            Kind::Array(element, len) => write!(f, "[{element:?}; {len}]"),
            Kind::Slice(element) => write!(f, "[{element:?}]"),
            _ => f.write_str(self.name),
        }
    }
}

/// The integer type of a size.
pub(crate) fn integer(bytes: u64) -> Option<Type> {
    [Type::I8, Type::I16, Type::I32, Type::I64, Type::I128].into_iter().find(|ty| ty.bytes() == bytes)
}
