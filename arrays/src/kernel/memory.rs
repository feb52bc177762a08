//! Parameters, variables and memory accesses, for a type that is known only at run time.

use crate::op::{Code, DType, Storage, Stored, Value, with_type};
use terrane::prelude::*;
use terrane::{Args, KernelBuilder, Result};

/// Statements, in order.
pub type Block = Vec<Expr<()>>;

/// Adds the argument for [`buffer`].
pub fn add_buffer<'a>(args: Args<'a>, storage: &'a mut Storage, is_written: bool) -> Result<Args<'a>> {
    with_type!(storage.dtype(), T => Ok(match is_written {
        true => args.slice_mut(storage.slice_mut::<T>()?),
        false => args.slice(storage.slice::<T>()?),
    }))
}

/// Adds the argument for [`scalar`].
pub fn add_value<'a>(args: Args<'a>, value: &Value) -> Args<'a> {
    with_type!(value.dtype, T => args.value(value.get::<T>()))
}

pub fn scalar(builder: &mut KernelBuilder, dtype: DType) -> Code {
    with_type!(dtype, T => Code::new(builder.value::<T>().expr()))
}

pub fn buffer(builder: &mut KernelBuilder, dtype: DType, is_written: bool) -> Box<dyn Memory> {
    with_type!(dtype, T => Box::new(Slice::<T>::new(builder, is_written)))
}

/// Computes a value here, once, and gives the variable that holds it.
pub fn bind(block: &mut Block, dtype: DType, value: &Code) -> Result<Code> {
    with_type!(dtype, T => Ok(Code::new(declare::<T>(block, value.typed()?).expr())))
}

pub fn declare<T: DeviceCopy>(block: &mut Block, value: &Expr<T>) -> Symbol<T> {
    let variable = Symbol::<T>::new("value");
    block.push(expr!(let #variable = #value;));
    variable
}

/// Declares a variable that [`update`] can change.
pub fn bind_mut(block: &mut Block, dtype: DType, value: &Code) -> Result<Code> {
    fn typed<T: Stored>(block: &mut Block, value: &Expr<T>) -> Code {
        let variable = Symbol::<T>::new("total");
        block.push(expr!(let mut #variable = #value;));
        Code::new(variable.expr())
    }
    with_type!(dtype, T => Ok(typed::<T>(block, value.typed()?)))
}

pub fn update(dtype: DType, variable: &Code, value: &Code) -> Result<Expr<()>> {
    fn typed<T: Stored>(variable: &Expr<T>, value: &Expr<T>) -> Expr<()> {
        expr!(#variable = #value;)
    }
    with_type!(dtype, T => Ok(typed::<T>(variable.typed()?, value.typed()?)))
}

/// The value of the lane whose number differs from this one's in `bits`.
pub fn exchange(dtype: DType, value: &Code, bits: usize) -> Result<Code> {
    fn typed<T: Stored>(value: &Expr<T>, bits: usize) -> Code {
        Code::new::<T>(expr!(warp::shuffle_xor(#value, #bits)))
    }
    with_type!(dtype, T => Ok(typed::<T>(value.typed()?, bits)))
}

/// A kernel's buffer. `load` and `store` are unchecked: the launch has checked each access's extremes.
pub trait Memory {
    fn load(&self, block: &mut Block, place: &Expr<usize>) -> Code;
    fn store(&self, place: &Expr<usize>, value: &Code) -> Result<Expr<()>>;
    /// Two or four neighbours.
    fn load_wide(&self, block: &mut Block, place: &Expr<usize>, lanes: usize) -> Vec<Code>;
    fn store_wide(&self, place: &Expr<usize>, values: &[&Code]) -> Result<Expr<()>>;
}

struct Slice<T: 'static> {
    read: Expr<&'static [T]>,
    written: Option<Symbol<&'static mut [T]>>,
}

impl<T: Stored> Slice<T> {
    fn new(builder: &mut KernelBuilder, is_written: bool) -> Self {
        if !is_written {
            return Self { read: builder.slice().expr(), written: None };
        }
        let slice = builder.slice_mut::<T>();
        Self { read: expr!(&*#slice), written: Some(slice) }
    }

    fn written(&self) -> &Symbol<&'static mut [T]> {
        self.written.as_ref().expect("a program marks the buffers that it writes")
    }
}

impl<T: Stored> Memory for Slice<T> {
    fn load(&self, block: &mut Block, place: &Expr<usize>) -> Code {
        let slice = &self.read;
        // SAFETY: see the trait.
        Code::new(declare::<T>(block, &expr!(unsafe { *#slice.get_unchecked(#place) })).expr())
    }

    fn store(&self, place: &Expr<usize>, value: &Code) -> Result<Expr<()>> {
        let (slice, value) = (self.written(), value.typed::<T>()?);
        // SAFETY: see the trait.
        Ok(expr!(unsafe { *#slice.get_unchecked_mut(#place) = #value };))
    }

    fn load_wide(&self, block: &mut Block, place: &Expr<usize>, lanes: usize) -> Vec<Code> {
        let (slice, values) = (&self.read, ["value"; 4].map(Symbol::<T>::new));
        let [a, b, c, d] = &values;
        block.push(match lanes {
            2 => expr!(let [#a, #b] = wide::load::<T, 2>(#slice, #place);),
            _ => expr!(let [#a, #b, #c, #d] = wide::load::<T, 4>(#slice, #place);),
        });
        values[..lanes].iter().map(|value| Code::new(value.expr())).collect()
    }

    fn store_wide(&self, place: &Expr<usize>, values: &[&Code]) -> Result<Expr<()>> {
        let (slice, a, b) = (self.written(), values[0].typed::<T>()?, values[1].typed::<T>()?);
        let [_, _, c, d] = values else { return Ok(expr!(wide::store(#slice, #place, [#a, #b]);)) };
        let (c, d) = (c.typed::<T>()?, d.typed::<T>()?);
        Ok(expr!(wide::store(#slice, #place, [#a, #b, #c, #d]);))
    }
}
