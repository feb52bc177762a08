//! Reads the values in a record's payload.
//!
//! A value is shipped as its image in memory, padded to 8 bytes. The images of what it refers to follow,
//! in the order of its fields, and each is followed in turn by what it refers to.

use nanoserde::{DeBin, SerBin};

use crate::compiler::layout::{Field, Kind, Layout};
use crate::tree::Datum;

/// More elements than this of a type with no size, which take no room in a payload, are not printed.
const MOST_EMPTY_ELEMENTS: u64 = 1 << 26;

/// How a type lies in a payload. Bundles store it, so a change to it or to its parts needs a new format.
#[derive(Clone, Debug, SerBin, DeBin)]
pub struct PayloadType {
    /// Zero for a slice.
    size: u64,
    kind: PayloadKind,
}

#[derive(Clone, Debug, SerBin, DeBin)]
enum PayloadKind {
    /// A number, `bool` or `char`.
    Scalar,
    RawPointer,
    Reference(Box<PayloadType>),
    Array(Box<PayloadType>, u64),
    Slice(Box<PayloadType>),
    Record(Vec<PayloadField>),
    /// The tag is at offset 0.
    Enum {
        tag_bytes: u64,
        variants: Vec<PayloadVariant>,
    },
}

#[derive(Clone, Debug, SerBin, DeBin)]
struct PayloadField {
    offset: u64,
    ty: PayloadType,
}

#[derive(Clone, Debug, SerBin, DeBin)]
struct PayloadVariant {
    tag: u128,
    fields: Vec<PayloadField>,
}

impl PayloadType {
    pub fn of(layout: &Layout) -> Self {
        let kind = match &layout.kind {
            Kind::Bool | Kind::Char | Kind::Int { .. } | Kind::Float => PayloadKind::Scalar,
            Kind::Pointer { raw: true, .. } => PayloadKind::RawPointer,
            Kind::Pointer { to, .. } => PayloadKind::Reference(Box::new(Self::of(to))),
            Kind::Array(element, len) => PayloadKind::Array(Box::new(Self::of(element)), *len),
            Kind::Slice(element) => PayloadKind::Slice(Box::new(Self::of(element))),
            Kind::Record(_, fields) => PayloadKind::Record(payload_fields(fields)),
            Kind::Enum { tag, variants, .. } => {
                let mask = tag.map_or(0, |tag| tag.mask());
                let variants = variants.iter().map(|variant| PayloadVariant {
                    tag: variant.discriminant as u128 & mask,
                    fields: payload_fields(&variant.fields),
                });
                PayloadKind::Enum {
                    tag_bytes: tag.map_or(0, |tag| tag.bytes()),
                    variants: variants.collect(),
                }
            }
        };
        Self { size: layout.size, kind }
    }
}

fn payload_fields(fields: &[Field]) -> Vec<PayloadField> {
    fields.iter().map(|field| PayloadField { offset: field.offset, ty: PayloadType::of(&field.ty) }).collect()
}

/// The references of these types, nested as `(a, (b, ()))`. `None` if the payload is short or a tag is not valid.
pub(super) fn read_arguments(types: &[PayloadType], payload: &[u8]) -> Option<Datum> {
    let mut reader = PayloadReader { rest: payload };
    let references = types.iter().map(|ty| reader.value(ty, &[])).collect::<Option<Vec<_>>>()?;
    let mut list = Datum::Fields(Vec::new());
    for reference in references.into_iter().rev() {
        list = Datum::Fields(vec![reference, list]);
    }
    Some(list)
}

struct PayloadReader<'a> {
    rest: &'a [u8],
}

impl<'a> PayloadReader<'a> {
    fn next_image(&mut self, size: u64) -> Option<&'a [u8]> {
        let padded = usize::try_from(size.checked_next_multiple_of(8)?).ok()?;
        self.rest.split_off(..padded)
    }

    /// What the reference with this image refers to.
    fn referent(&mut self, ty: &PayloadType, reference: &[u8]) -> Option<Datum> {
        let PayloadKind::Slice(element) = &ty.kind else {
            let image = self.next_image(ty.size)?;
            return self.value(ty, image);
        };
        let len = bits(reference.get(8..)?, 8)? as u64;
        let image = self.next_image(element.size.checked_mul(len)?)?;
        self.elements(element, len, image)
    }

    fn value(&mut self, ty: &PayloadType, image: &'a [u8]) -> Option<Datum> {
        match &ty.kind {
            PayloadKind::Scalar | PayloadKind::RawPointer => bits(image, ty.size).map(Datum::Bits),
            PayloadKind::Reference(to) => Some(Datum::Reference(Box::new(self.referent(to, image)?))),
            PayloadKind::Array(element, len) => self.elements(element, *len, image),
            // Only a reference to it has its length.
            PayloadKind::Slice(_) => None,
            PayloadKind::Record(fields) => self.fields(fields, image).map(Datum::Fields),
            PayloadKind::Enum { tag_bytes, variants } => {
                let tag = bits(image, *tag_bytes)?;
                let index = variants.iter().position(|variant| variant.tag == tag)?;
                Some(Datum::Variant(index, self.fields(&variants[index].fields, image)?))
            }
        }
    }

    fn fields(&mut self, fields: &[PayloadField], image: &'a [u8]) -> Option<Vec<Datum>> {
        fields.iter().map(|field| self.value(&field.ty, image.get(field.offset as usize..)?)).collect()
    }

    fn elements(&mut self, element: &PayloadType, len: u64, image: &'a [u8]) -> Option<Datum> {
        if element.size == 0 && len > MOST_EMPTY_ELEMENTS {
            return None;
        }
        if matches!(element.kind, PayloadKind::Scalar) {
            let bytes = image.get(..(len * element.size) as usize)?.into();
            return Some(Datum::Scalars { size: element.size as u8, bytes });
        }
        let items = (0..len).map(|i| self.value(element, image.get((i * element.size) as usize..)?));
        items.collect::<Option<_>>().map(Datum::Fields)
    }
}

fn bits(image: &[u8], size: u64) -> Option<u128> {
    Datum::scalar(image.get(..size as usize)?).bits()
}
