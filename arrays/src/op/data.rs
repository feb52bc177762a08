//! Elements whose type is known only at run time.

use std::any::Any;
use std::fmt::Debug;
use terrane::{Buffer, DeviceCopy, Error, ErrorKind, Result, Stream};

/// Calls a macro with the name and the type of each element.
macro_rules! each_type {
    ($($then:ident)::+ { $($before:tt)* }) => {
        $($then)::+! {
            $($before)*
            Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F32 f32, F64 f64,
            C32 terrane_kernels::Complex<f32>, C64 terrane_kernels::Complex<f64>
        }
    };
}
pub(crate) use each_type;

/// `with_type!(dtype, T => code)` runs the code with `T` as that type.
macro_rules! with_type {
    ($dtype:expr, $t:ident => $code:expr) => {
        $crate::op::each_type!($crate::op::with_type { @arms ($dtype, $t, $code) })
    };
    (@arms ($dtype:expr, $t:ident, $code:expr) $($name:ident $type:ty),*) => {
        match $dtype {
            $($crate::op::DType::$name => {
                type $t = $type;
                $code
            })*
        }
    };
}
pub(crate) use with_type;

/// A type that arrays hold. None has padding.
pub trait Stored: DeviceCopy + Debug + Default + PartialEq + Send + Sync + 'static {
    const __DTYPE: DType;
}

macro_rules! declare {
    ($($name:ident $type:ty),*) => {
        /// The type of an array's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum DType {
            $($name,)*
        }

        impl DType {
            /// Each one, at the index `dtype as usize`.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }

        $(impl Stored for $type {
            const __DTYPE: DType = DType::$name;
        })*
    };
}
each_type!(declare {});

impl DType {
    pub fn size(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    pub fn is_integer(self) -> bool {
        (Self::I8 as u8..=Self::U64 as u8).contains(&(self as u8))
    }
}

fn bytes_of<T: Stored>(values: &[T]) -> &[u8] {
    // SAFETY: elements have no padding.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) }
}

/// The element at the start of `bytes`.
fn from_bytes<T: Stored>(bytes: &[u8]) -> T {
    let bytes = if T::__DTYPE == DType::Bool { &[u8::from(bytes[0] != 0)] } else { &bytes[..size_of::<T>()] };
    // SAFETY: there are enough bytes, and any make a number.
    unsafe { bytes.as_ptr().cast::<T>().read_unaligned() }
}

fn mistyped(found: DType, wanted: DType) -> Error {
    Error::new(ErrorKind::Internal, format!("elements of {found:?} were taken for {wanted:?}"))
}

/// One element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub dtype: DType,
    /// Its bytes, and then zeros.
    pub bytes: [u8; 16],
}

impl Value {
    pub fn new<T: Stored>(value: T) -> Self {
        let mut bytes = [0; 16];
        bytes[..size_of::<T>()].copy_from_slice(bytes_of(&[value]));
        Self { dtype: T::__DTYPE, bytes }
    }

    pub fn get<T: Stored>(&self) -> T {
        from_bytes(&self.bytes)
    }
}

/// A `Vec` of elements.
pub struct Host {
    dtype: DType,
    values: Box<dyn Any + Send>,
}

impl Host {
    pub fn new<T: Stored>(values: Vec<T>) -> Self {
        Self { dtype: T::__DTYPE, values: Box::new(values) }
    }

    pub fn from_bytes(dtype: DType, bytes: &[u8]) -> Self {
        with_type!(dtype, T => Self::new::<T>(bytes.chunks_exact(size_of::<T>()).map(from_bytes).collect()))
    }

    pub fn bytes(&self) -> &[u8] {
        with_type!(self.dtype, T => self.values.downcast_ref::<Vec<T>>().map_or(&[], |values| bytes_of(values)))
    }

    pub fn into_vec<T: Stored>(self) -> Result<Vec<T>> {
        self.values.downcast().map(|values| *values).map_err(|_| mistyped(self.dtype, T::__DTYPE))
    }

    pub fn upload(self, stream: &Stream) -> Result<Storage> {
        with_type!(self.dtype, T => stream.upload(&self.into_vec::<T>()?).map(Storage::new))
    }
}

/// A `Buffer` of elements.
pub struct Storage {
    dtype: DType,
    len: usize,
    buffer: Box<dyn Any + Send>,
}

impl Storage {
    pub fn new<T: Stored>(buffer: Buffer<T>) -> Self {
        Self { dtype: T::__DTYPE, len: buffer.len(), buffer: Box::new(buffer) }
    }

    /// Room for a result, which must write every element before one is read.
    pub fn for_result(stream: &Stream, dtype: DType, len: usize) -> Result<Self> {
        // SAFETY: an array whose operation did not write it all has failed, and is never read.
        with_type!(dtype, T => unsafe { Buffer::<T>::uninit(stream, len) }.map(Self::new))
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn slice<T: Stored>(&self) -> Result<&terrane::DeviceSlice<T>> {
        Ok(self.buffer.downcast_ref::<Buffer<T>>().ok_or_else(|| mistyped(self.dtype, T::__DTYPE))?)
    }

    pub fn slice_mut<T: Stored>(&mut self) -> Result<&mut terrane::DeviceSlice<T>> {
        Ok(self.buffer.downcast_mut::<Buffer<T>>().ok_or_else(|| mistyped(self.dtype, T::__DTYPE))?)
    }

    pub fn into_buffer<T: Stored>(self) -> Result<Buffer<T>> {
        self.buffer.downcast().map(|buffer| *buffer).map_err(|_| mistyped(self.dtype, T::__DTYPE))
    }

    /// Fails if a fault has poisoned it. It waits until that is known, and copies nothing.
    pub fn require_sound(&self) -> Result<()> {
        with_type!(self.dtype, T => self.slice::<T>()?.slice(..0).to_vec().map(drop))
    }

    pub fn download(&self) -> Result<Host> {
        with_type!(self.dtype, T => self.slice::<T>()?.to_vec().map(Host::new))
    }
}
