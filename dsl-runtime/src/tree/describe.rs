//! The traits of device types, and how such a type describes itself.

use std::alloc::Layout;
use std::any::{TypeId, type_name};

use super::{Arena, Datum, Digest};

/// A type that kernels can use. Derive it for your structs and enums.
///
/// It is implemented for integers, floats, `bool`, `char`, `str`, references, raw pointers, arrays, slices,
/// tuples of up to 12, `Option`, `Result`, `Ordering`, `PhantomData`, `MaybeUninit` and ranges.
///
/// # Safety
/// Only the derive may implement it.
#[diagnostic::on_unimplemented(
    message = "kernels cannot use the type `{Self}`",
    label = "not a device type",
    note = "for a struct or enum of your own, add `#[derive(DeviceType)]`",
    note = "for another crate's type, turn on Terrane's feature for that crate (`glam-0-34`, `num-complex-0-4`), or use the type in a module that `terrane::include_module!` includes: see \"Using existing code\" in the manual",
    note = "kernels have no heap, `dyn` or `fn` pointers: use arrays, slices, enums and `impl Fn` parameters"
)]
pub unsafe trait DeviceType {
    // Hidden items still take part in method lookup, so their names must be ones that no user would choose.
    #[doc(hidden)]
    fn __describe() -> Description;

    /// Whether it is a number, `bool` or `char`, which has no padding and the same bytes on a device.
    #[doc(hidden)]
    const __IS_SCALAR: bool = false;

    #[doc(hidden)]
    fn __encode(&self) -> Datum;

    /// Builds the value in `arena`, unless the datum is not a valid one.
    ///
    /// # Safety
    /// As for [`Arena::take`].
    #[doc(hidden)]
    unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self>;
}

/// A device type that can lie in buffers and shared memory, and be passed to a kernel.
///
/// `#[derive(DeviceType)]` supplies it for a `Copy` type whose fields have it. An enum with data also needs
/// a `repr`, such as `#[repr(u8)]`, so `Option` does not have it.
///
/// # Safety
/// Only the derive may implement it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot cross between host and device",
    label = "cannot lie in a buffer or shared memory, or be a kernel's argument",
    note = "it must be `Copy`, derive `DeviceType` and hold no references; an enum with data needs a `repr` such as `#[repr(u8)]`",
    note = "another crate's type that is `bytemuck::Pod` can cross as a `terrane::Opaque<T>`",
    note = "a struct of slices derives `Arguments`; it, or an alias of a reference, is written with its lifetime in the kernel's signature: `Name<'_>`"
)]
pub unsafe trait DeviceCopy: DeviceType + Copy + Send + Sync + 'static {
    /// Whether every bit pattern is a value, so that what a kernel wrote needs no check.
    #[doc(hidden)]
    const __ALWAYS_VALID: bool;

    /// Whether `bytes` points at a value of this type. Padding is not read.
    ///
    /// # Safety
    /// `bytes` points at `size_of::<Self>()` readable bytes, of any alignment.
    #[doc(hidden)]
    unsafe fn __is_valid(_bytes: *const u8) -> bool {
        true
    }

    /// Hashes the value: the bits of its fields, and none of its padding.
    #[doc(hidden)]
    #[inline]
    fn __add_to(&self, digest: &mut Digest) {
        digest.datum(&self.__encode());
    }
}

/// [`DeviceCopy::__is_valid`] for a field.
///
/// # Safety
/// A `T`'s worth of bytes is readable at `offset` from `bytes`.
pub unsafe fn field_is_valid<T: DeviceCopy>(bytes: *const u8, offset: usize) -> bool {
    // SAFETY: passed on from the caller.
    T::__ALWAYS_VALID || unsafe { T::__is_valid(bytes.add(offset)) }
}

pub type Describe = fn() -> Description;

pub struct Description {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
    /// On the host. That of one element, for a type with no size.
    pub(crate) layout: Layout,
    pub(crate) needs_drop: bool,
    pub(crate) shape: Shape,
}

impl Description {
    pub fn of<T>(shape: Shape) -> Self {
        Self::sized_as::<T, T>(shape)
    }

    pub(super) fn sized_as<T: ?Sized, Element>(shape: Shape) -> Self {
        let (layout, needs_drop) = (Layout::new::<Element>(), std::mem::needs_drop::<T>());
        Self { id: typeid::of::<T>(), name: type_name::<T>(), layout, needs_drop, shape }
    }

    /// Describes a closure or function in a field. The lowering learns what it is from the field's value.
    pub fn opaque<F>() -> Self {
        Self::of::<F>(Shape::Opaque)
    }
}

pub enum Shape {
    Bool,
    Char,
    Int {
        signed: bool,
    },
    Float,
    Pointer {
        to: Describe,
        mutable: bool,
        raw: bool,
    },
    Array(Describe, usize),
    Slice(Describe),
    Struct(Vec<FieldDescription>),
    /// A struct whose layout on the host is not known. On a device it has C's.
    Model(Vec<FieldDescription>),
    Enum(Repr, Vec<VariantDescription>),
    /// A `MaybeUninit` of this type.
    Uninit(Describe),
    Opaque,
}

/// The one field in the model of a device variable. Its value holds only within a process.
pub(crate) const VARIABLE_NUMBER: &str = "number";

pub struct FieldDescription {
    pub name: &'static str,
    pub ty: Describe,
    /// On the host, in a struct.
    pub offset: usize,
}

pub struct VariantDescription {
    pub name: &'static str,
    pub discriminant: i128,
    pub fields: Vec<FieldDescription>,
}

/// How an enum lies in the host's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repr {
    /// Known only if no variant has fields: then the whole value is the tag.
    Rust,
    /// Each variant is a C struct that starts with a tag of this many bytes.
    Int(usize),
    /// A tag of this many bytes, then a C union of the variants.
    C(usize),
}

/// Where the fields of each variant lie under `repr`, given their layouts.
pub fn variant_offsets<const N: usize>(repr: Repr, variants: &[&[Layout]], variant: usize) -> [usize; N] {
    let mut offsets = repr.offsets(variants, variant);
    std::array::from_fn(|_| offsets.next().unwrap_or(0))
}

impl Repr {
    /// The size of the tag in an enum of `size` bytes.
    pub(crate) fn tag_bytes(self, size: usize) -> usize {
        match self {
            Self::Rust => size,
            Self::Int(tag) | Self::C(tag) => tag,
        }
    }

    /// Whether the enum at `bytes` has this discriminant.
    ///
    /// # Safety
    /// An `E`'s worth of bytes is readable, and `self` is its representation.
    pub unsafe fn has_tag<E>(self, bytes: *const u8, discriminant: i128) -> bool {
        // SAFETY: the tag is the start of the enum.
        let tag = unsafe { std::slice::from_raw_parts(bytes, self.tag_bytes(size_of::<E>())) };
        discriminant.to_le_bytes().starts_with(tag)
    }

    pub(crate) fn offsets<'a>(
        self,
        variants: &[&'a [Layout]],
        variant: usize,
    ) -> impl Iterator<Item = usize> + 'a {
        let start = match self {
            Self::Rust => 0,
            Self::Int(tag) => tag,
            Self::C(tag) => {
                tag.next_multiple_of(variants.iter().copied().flatten().map(Layout::align).max().unwrap_or(1))
            }
        };
        variants[variant].iter().scan(start, |end, field| {
            let offset = end.next_multiple_of(field.align());
            *end = offset + field.size();
            Some(offset)
        })
    }
}
