//! The device traits for the language's own types.

use std::marker::PhantomData;
use std::mem::offset_of;

use super::{
    Arena, Datum, Description, DeviceCopy, DeviceType, Digest, FieldDescription, Never, Repr, Shape,
    field_is_valid,
};

macro_rules! scalars {
    ($($t:ty: $shape:expr, |$value:ident| $to_bits:expr, |$bits:ident| $from_bits:expr;)*) => {$(
        // SAFETY: the shape is the type's.
        unsafe impl DeviceType for $t {
            const __IS_SCALAR: bool = true;

            fn __describe() -> Description {
                Description::of::<Self>($shape)
            }

            fn __encode(&self) -> Datum {
                let $value = *self;
                Datum::Bits($to_bits as u128 & u128::MAX >> (128 - 8 * size_of::<Self>()))
            }

            unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
                let $bits = datum.bits()?;
                arena.keep($from_bits)
            }
        }
    )*};
}

macro_rules! integers {
    ($($t:ty)*) => {
        scalars!($($t: Shape::Int { signed: <$t>::MIN != 0 }, |value| value, |bits| bits as $t;)*);
        always_valid!($($t)*);
    };
}

macro_rules! always_valid {
    ($($t:ty)*) => {$(
        // SAFETY: any bits make a number.
        unsafe impl DeviceCopy for $t {
            const __ALWAYS_VALID: bool = true;
        }
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
always_valid!(f32 f64);
scalars! {
    f32: Shape::Float, |value| value.to_bits(), |bits| f32::from_bits(bits as u32);
    f64: Shape::Float, |value| value.to_bits(), |bits| f64::from_bits(bits as u64);
    bool: Shape::Bool, |value| value, |bits| (bits < 2).then_some(bits == 1)?;
    char: Shape::Char, |value| value, |bits| char::from_u32(bits as u32)?;
}

// SAFETY: `__is_valid` accepts only 0 and 1.
unsafe impl DeviceCopy for bool {
    const __ALWAYS_VALID: bool = false;

    unsafe fn __is_valid(bytes: *const u8) -> bool {
        // SAFETY: the caller gives one readable byte.
        unsafe { *bytes < 2 }
    }
}

// SAFETY: `__is_valid` accepts only scalar values.
unsafe impl DeviceCopy for char {
    const __ALWAYS_VALID: bool = false;

    unsafe fn __is_valid(bytes: *const u8) -> bool {
        // SAFETY: the caller gives four readable bytes.
        char::from_u32(unsafe { bytes.cast::<u32>().read_unaligned() }).is_some()
    }
}

// SAFETY: like an enum with no variants, it has no values.
unsafe impl DeviceType for Never {
    fn __describe() -> Description {
        Description::of::<Self>(Shape::Enum(Repr::Rust, Vec::new()))
    }

    fn __encode(&self) -> Datum {
        *self
    }

    unsafe fn __decode(_: &Datum, _: &mut Arena) -> Option<*mut Self> {
        None
    }
}

macro_rules! references {
    ($($t:ty, $mutable:literal;)*) => {$(
        // SAFETY: the shape is the type's.
        unsafe impl<T: DeviceType + ?Sized> DeviceType for $t {
            fn __describe() -> Description {
                Description::of::<Self>(Shape::Pointer { to: T::__describe, mutable: $mutable, raw: false })
            }

            fn __encode(&self) -> Datum {
                Datum::Reference(Box::new(T::__encode(self)))
            }

            unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
                let Datum::Reference(target) = datum else { return None };
                // SAFETY: the target is new, and lives in the arena, which the caller keeps.
                let reference: Self = unsafe { &mut *T::__decode(target, arena)? };
                arena.keep(reference)
            }
        }
    )*};
}
references!(&T, false; &mut T, true;);

macro_rules! raw_pointers {
    ($($t:ty, $mutable:literal;)*) => {$(
        // SAFETY: the shape is the type's.
        unsafe impl<T: DeviceType> DeviceType for $t {
            fn __describe() -> Description {
                Description::of::<Self>(Shape::Pointer { to: T::__describe, mutable: $mutable, raw: true })
            }

            fn __encode(&self) -> Datum {
                if self.is_null() { Datum::Bits(0) } else { Datum::Opaque }
            }

            unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
                arena.keep::<Self>(std::ptr::without_provenance_mut(datum.bits()? as usize))
            }
        }
    )*};
}
raw_pointers!(*const T, false; *mut T, true;);

// SAFETY: the shape is the type's.
unsafe impl<T: DeviceType> DeviceType for [T] {
    fn __describe() -> Description {
        Description::sized_as::<Self, T>(Shape::Slice(T::__describe))
    }

    fn __encode(&self) -> Datum {
        if !T::__IS_SCALAR {
            return Datum::Fields(self.iter().map(T::__encode).collect());
        }
        // SAFETY: scalars have no padding.
        let bytes = unsafe { std::slice::from_raw_parts(self.as_ptr().cast::<u8>(), size_of_val(self)) };
        Datum::Scalars { size: size_of::<T>() as u8, bytes: bytes.into() }
    }

    unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
        let items: Option<_> = match datum {
            Datum::Scalars { size, bytes } => {
                // SAFETY: a scalar refers to nothing in its arena.
                let decode = |item| unsafe { Arena::default().take(&Datum::scalar(item)) };
                bytes.chunks(usize::from(*size)).map(decode).collect()
            }
            // SAFETY: the caller keeps the arena.
            _ => datum.parts()?.1.iter().map(|item| unsafe { arena.take(item) }).collect(),
        };
        Some(arena.keep_slice(items?))
    }
}

// SAFETY: a string is laid out as its bytes.
unsafe impl DeviceType for str {
    fn __describe() -> Description {
        Description::sized_as::<Self, u8>(Shape::Slice(u8::__describe))
    }

    fn __encode(&self) -> Datum {
        self.as_bytes().__encode()
    }

    unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
        // SAFETY: the bytes are new, and live in the arena, which the caller keeps.
        let bytes = unsafe { &mut *<[u8]>::__decode(datum, arena)? };
        std::str::from_utf8_mut(bytes).ok().map(std::ptr::from_mut)
    }
}

// SAFETY: the shape is the type's.
unsafe impl<T: DeviceType, const N: usize> DeviceType for [T; N] {
    fn __describe() -> Description {
        Description::of::<Self>(Shape::Array(T::__describe, N))
    }

    fn __encode(&self) -> Datum {
        self.as_slice().__encode()
    }

    unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
        // SAFETY: the caller keeps the arena.
        let items = unsafe { <[T]>::__decode(datum, arena) }?;
        (items.len() == N).then(|| items.cast())
    }
}

// SAFETY: an array is valid if its elements are.
unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for [T; N] {
    const __ALWAYS_VALID: bool = T::__ALWAYS_VALID;

    unsafe fn __is_valid(bytes: *const u8) -> bool {
        // SAFETY: each element lies within the array.
        (0..N).all(|i| unsafe { field_is_valid::<T>(bytes, i * size_of::<T>()) })
    }

    fn __add_to(&self, digest: &mut Digest) {
        self.iter().for_each(|item| item.__add_to(digest));
    }
}

// SAFETY: it has no fields.
unsafe impl<T: ?Sized> DeviceType for PhantomData<T> {
    fn __describe() -> Description {
        Description::of::<Self>(Shape::Struct(Vec::new()))
    }

    fn __encode(&self) -> Datum {
        Datum::Fields(Vec::new())
    }

    unsafe fn __decode(_: &Datum, arena: &mut Arena) -> Option<*mut Self> {
        arena.keep(PhantomData)
    }
}

// SAFETY: it has no bytes.
unsafe impl<T: ?Sized + Send + Sync + 'static> DeviceCopy for PhantomData<T> {
    const __ALWAYS_VALID: bool = true;
}

macro_rules! tuples {
    ($(($($t:ident $i:tt)*))*) => {$(
        // SAFETY: the offsets are rustc's.
        #[allow(unused_variables, unused_unsafe, clippy::unused_unit)]
        unsafe impl<$($t: DeviceType),*> DeviceType for ($($t,)*) {
            fn __describe() -> Description {
                Description::of::<Self>(Shape::Struct(vec![$(
                    FieldDescription { name: stringify!($i), ty: $t::__describe, offset: offset_of!(Self, $i) }
                ),*]))
            }

            fn __encode(&self) -> Datum {
                Datum::Fields(vec![$(self.$i.__encode()),*])
            }

            unsafe fn __decode(datum: &Datum, arena: &mut Arena) -> Option<*mut Self> {
                let (_, fields) = datum.parts()?;
                // SAFETY: the caller keeps the arena.
                let tuple = Some(unsafe { ($(arena.take(fields.get($i)?)?,)*) });
                arena.keep(tuple?)
            }
        }

        // SAFETY: a tuple is valid if its fields are.
        #[allow(unused_variables, unused_unsafe)]
        unsafe impl<$($t: DeviceCopy),*> DeviceCopy for ($($t,)*) {
            const __ALWAYS_VALID: bool = true $(&& $t::__ALWAYS_VALID)*;

            unsafe fn __is_valid(bytes: *const u8) -> bool {
                // SAFETY: each field lies within the tuple.
                unsafe { true $(&& field_is_valid::<$t>(bytes, offset_of!(Self, $i)))* }
            }

            fn __add_to(&self, digest: &mut Digest) {
                $(self.$i.__add_to(digest);)*
            }
        }
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0 B 1)
    (A 0 B 1 C 2)
    (A 0 B 1 C 2 D 3)
    (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11)
}
