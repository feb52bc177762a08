//! Variables that live on a device between launches.
//!
//! Each device keeps a buffer of one element for each, which a kernel that names the variable takes as a
//! last, hidden argument. So variables are ordered, and spoilt by faults, as any buffer is.

use super::Arguments;
use crate::compiler::ir::Variable;
use crate::device::observer::{self, VariableSlices, Work};
use crate::device::{Mode, Stream};
use crate::error::{Error, ErrorKind, Result};
use crate::lang::intrinsics::on_host;
use crate::memory::{Buffer, SliceHandle};
use crate::sync::lock;
use crate::tree::{
    Arena, Datum, Description, DeviceCopy, DeviceType, FieldDescription, Shape, VARIABLE_NUMBER,
};
use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, OnceLock};
use terrane_macros::twin;

/// A variable's buffer on one device.
trait Held: Any + Send {
    fn push<'a>(&'a mut self, arguments: &mut Arguments<'a>, writable: bool);
    fn bytes(&self) -> SliceHandle<u8>;
}

impl<T: DeviceCopy> Held for Buffer<T> {
    fn push<'a>(&'a mut self, arguments: &mut Arguments<'a>, writable: bool) {
        if writable { arguments.slice_mut(self) } else { arguments.slice(self) }
    }

    fn bytes(&self) -> SliceHandle<u8> {
        SliceHandle::new(self).cast()
    }
}

type Home = Mutex<Box<dyn Held>>;
type Maker = Arc<dyn Fn(&Stream) -> Result<Box<dyn Held>> + Send + Sync>;

/// How to make each variable that has been used. Its place here is its number.
static MAKERS: Mutex<Vec<Maker>> = Mutex::new(Vec::new());

fn home(stream: &Stream, number: usize) -> Result<Arc<Home>> {
    crate::backend::callback::refuse_inside()?;
    let mut homes = lock(&stream.context().variables);
    if let Some(home) = homes.get(&number).and_then(|home| home.clone().downcast().ok()) {
        return Ok(home);
    }
    let make = lock(&MAKERS)[number].clone();
    let home = Arc::new(Mutex::new(make(stream.device().keeper()?.as_ref())?));
    homes.insert(number, home.clone());
    Ok(home)
}

/// The memory of each variable.
pub(crate) fn variable_slices(stream: &Stream, variables: &[Variable]) -> Result<VariableSlices> {
    let slice_of = |variable: &Variable| {
        let mode = if variable.writable { Mode::Update } else { Mode::Read };
        Ok((lock(&*home(stream, variable.number)?).bytes(), mode))
    };
    variables.iter().map(slice_of).collect()
}

/// Calls `launch` with the arguments and then the variables.
#[cold]
pub(super) fn with_variables(
    stream: &Stream,
    variables: &[Variable],
    given: &Arguments<'_>,
    launch: impl FnOnce(&mut Arguments<'_>) -> Result<()>,
) -> Result<()> {
    let homes = variables.iter().map(|variable| home(stream, variable.number)).collect::<Result<Vec<_>>>()?;
    // Every launch locks them in the same order.
    let mut order: Vec<_> = (0..variables.len()).collect();
    order.sort_unstable_by_key(|&place| variables[place].number);
    let mut locked: Vec<_> = order.into_iter().map(|place| (place, lock(&homes[place]))).collect();
    locked.sort_unstable_by_key(|&(place, _)| place);
    let claims = given.claims.iter().copied().collect();
    let mut arguments =
        Arguments { bytes: given.bytes.clone(), claims, location: given.location, ..Arguments::new() };
    locked.iter_mut().for_each(|(place, held)| held.push(&mut arguments, variables[*place].writable));
    if !observer::is_absent() && !observer::is_paused() {
        observer::announce(None, Some(stream), &arguments.claims, arguments.location);
    }
    launch(&mut arguments)
}

#[derive(Debug)]
struct Declared<T> {
    initial: T,
    /// It has nothing to drop, and kernels take no type that does.
    number: ManuallyDrop<OnceLock<usize>>,
}

impl<T: DeviceCopy> Declared<T> {
    fn number(&self) -> usize {
        *self.number.get_or_init(|| {
            let (initial, mut makers) = (vec![self.initial], lock(&MAKERS));
            makers.push(Arc::new(move |stream| Ok(Box::new(stream.upload(&initial)?))));
            makers.len() - 1
        })
    }

    /// An observer is asked before the variable is locked, as it is for a launch.
    #[track_caller]
    fn on<R>(
        &self,
        stream: &Stream,
        mode: Mode,
        work: impl FnOnce(&mut Buffer<T>) -> Result<R>,
    ) -> Result<R> {
        let home = home(stream, self.number())?;
        let bytes = lock(&home).bytes();
        let kind = if mode == Mode::Read { Work::OnHost } else { Work::Upload };
        observer::observed(None, kind, &[bytes.claim(mode)?], || {
            let mut held = lock(&home);
            let held: &mut dyn Any = &mut **held;
            let changed = || Error::new(ErrorKind::Internal, "a variable changed its type");
            work(held.downcast_mut().ok_or_else(changed)?)
        })
    }
}

macro_rules! variables {
    ($($(#[$doc:meta])* $name:ident, $(#[$get_doc:meta])* $reference:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Debug)]
        pub struct $name<T>(Declared<T>);

        impl<T: DeviceCopy> $name<T> {
            /// A variable that holds this value on each device, until it is written there.
            pub const fn new(initial: T) -> Self {
                Self(Declared { initial, number: ManuallyDrop::new(OnceLock::new()) })
            }

            $(#[$get_doc])*
            #[track_caller]
            pub fn get<'a>(&'static self) -> $reference {
                on_host("a reference to a device's variable")
            }

            /// Its value on a device. Waits for the kernels that may write it, and fails if one faulted.
            #[track_caller]
            pub fn read(&'static self, on: &impl AsRef<Stream>) -> Result<T> {
                self.0.on(on.as_ref(), Mode::Read, |buffer| Ok(buffer.to_vec()?[0]))
            }

            /// Sets its value on a device, which clears a fault. Waits for the kernels that use it.
            pub fn write(&'static self, on: &impl AsRef<Stream>, value: &T) -> Result<()> {
                self.0.on(on.as_ref(), Mode::Replace, |buffer| buffer.copy_from_slice(std::slice::from_ref(value)))
            }
        }

        #[doc(hidden)]
        impl<T: DeviceCopy> crate::tree::lookup::TwinTakesValue for $name<T> {}

        #[twin]
        impl<T: DeviceCopy> $name<T> {
            pub fn get<'a>(self) -> $reference {
                crate::lang::simt::variable(self)
            }
        }

        // SAFETY: as a model, the type does not claim the host's layout.
        unsafe impl<T: DeviceCopy> DeviceType for $name<T> {
            fn __describe() -> Description {
                let number = FieldDescription { name: VARIABLE_NUMBER, ty: usize::__describe, offset: 0 };
                Description::of::<Self>(Shape::Model(vec![number]))
            }

            fn __encode(&self) -> Datum {
                Datum::Fields(vec![self.0.number().__encode()])
            }

            unsafe fn __decode(_: &Datum, _: &mut Arena) -> Option<*mut Self> {
                None
            }
        }
    )*};
}

variables! {
    /// A `static` on each device that the host writes and kernels read, through their read-only cache.
    ///
    /// A device keeps its variables while any `Device`, stream or buffer of it is alive.
    ///
    /// ```
    /// use terrane::{Constant, Global, prelude::*};
    ///
    /// static SCALE: Constant<u32> = Constant::new(1);
    /// static TOTAL: Global<u32> = Global::new(0);
    ///
    /// #[kernel]
    /// fn count() {
    ///     atomic::add(TOTAL.get(), *SCALE.get());
    /// }
    ///
    /// let device = Device::open()?;
    /// SCALE.write(&device, &3)?;
    /// count::launch(&device, Grid::new(1, 10))?;
    /// assert_eq!(TOTAL.read(&device)?, 30);
    /// # Ok::<(), terrane::Error>(())
    /// ```
    Constant,
    /// The value, for a kernel. It panics on the host.
    &'a T;

    /// A `static` on each device that both the host and kernels read and write. See [`Constant`].
    Global,
    /// The value, which every thread of a kernel sees. It panics on the host.
    &'a mut T;
}
