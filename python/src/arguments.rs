//! The macro that opens a function's tensors. It surveys them all, then imports each, and views each in the work.

use crate::call::{Call, Checked};
use crate::element::Element;
use crate::layout::Layout;
use crate::source::Source;
use crate::tensor::{Tensor, TensorMut, TensorView};
use pyo3::prelude::*;
use std::marker::PhantomData;
use terrane::Result;
use terrane::memory::{AdoptedStream, View, ViewMut};

/// Checks a function's tensors, and runs a closure with them on the caller's stream. The GIL is released meanwhile.
///
/// In `with_stream!(py, |stream, x, y| body)`, `x` and `y` name variables of the types [`Tensor`] and [`TensorMut`], or
/// `Option`s of those. In the body they are [`TensorView`]s, and `stream` is a `&Stream`. The body gives a
/// [`terrane::Result`], and the macro a `PyResult`.
///
/// On the CPU it waits for the work, and raises its faults. On a GPU it does not wait. There it first raises the
/// faults that earlier calls have had by now, and then does not run the body.
#[macro_export]
macro_rules! with_stream {
    ($py:expr, |$stream:pat_param $(, $tensor:ident)* $(,)?| $body:expr $(,)?) => {{
        let import_and_run = || -> $crate::__private::PyResult<_> {
            #[allow(unused_mut)]
            let mut call = $crate::__private::Call::new($py);
            $(let $tensor = $crate::__private::Argument::survey($tensor, stringify!($tensor), &mut call)?;)*
            $(let $tensor = $crate::__private::Surveyed::import($tensor, &mut call)?;)*
            call.run(|stream| {
                $(
                    // SAFETY: this call imported it, and it is viewed once.
                    #[allow(unused_mut)]
                    let mut $tensor = unsafe { $crate::__private::Imported::view(&$tensor, stream) }?;
                )*
                let $stream = ::core::convert::AsRef::as_ref(stream);
                $body
            })
        };
        import_and_run()
    }};
}

/// What [`with_stream!`] takes.
#[diagnostic::on_unimplemented(
    message = "`with_stream!` cannot open `{Self}`",
    note = "list only `Tensor`s, `TensorMut`s and `Option`s of them; the body captures other variables by itself"
)]
pub trait Argument<'py> {
    type Surveyed: Surveyed<'py>;

    fn survey(self, name: &'static str, call: &mut Call<'py>) -> PyResult<Self::Surveyed>;
}

/// An argument whose device and stream the call knows.
pub trait Surveyed<'py> {
    type Imported: Imported;

    fn import(self, call: &mut Call<'py>) -> PyResult<Self::Imported>;
}

/// An argument that has passed its checks.
pub trait Imported: Sync {
    type View<'a>
    where
        Self: 'a;

    /// # Safety
    /// `stream` is that of the call which imported it, and no other view of it is made.
    unsafe fn view<'a>(&'a self, stream: &'a AdoptedStream) -> Result<Self::View<'a>>;
}

/// A stage of an argument with elements of `T` in the layout `L`.
pub struct Typed<Stage, T, L, const IS_WRITTEN: bool>(Stage, PhantomData<fn() -> (T, L)>);

macro_rules! arguments {
    ($($parameter:ident, $is_written:literal, $view:ident, $borrow:ident;)*) => {$(
        #[doc(hidden)]
        impl<'py, T: Element, L: Layout> Argument<'py> for $parameter<'py, T, L> {
            type Surveyed = Typed<Source<'py>, T, L, $is_written>;

            fn survey(self, name: &'static str, call: &mut Call<'py>) -> PyResult<Self::Surveyed> {
                call.survey(name, self.0).map(|source| Typed(source, PhantomData))
            }
        }

        impl<'py, T: Element, L: Layout> Surveyed<'py> for Typed<Source<'py>, T, L, $is_written> {
            type Imported = Typed<Checked, T, (), $is_written>;

            fn import(self, call: &mut Call<'py>) -> PyResult<Self::Imported> {
                call.import::<T, L>(self.0, $is_written).map(|checked| Typed(checked, PhantomData))
            }
        }

        impl<T: Element> Imported for Typed<Checked, T, (), $is_written> {
            type View<'a> = TensorView<'a, $view<'a, T>>;

            unsafe fn view<'a>(&'a self, stream: &'a AdoptedStream) -> Result<Self::View<'a>> {
                let Checked { name, address, geometry } = &self.0;
                // SAFETY: the call keeps the tensor, has made it ready for the stream, and has found that no
                // argument that is written overlaps another.
                let slice = unsafe { stream.$borrow(*address, geometry.span) }?;
                Ok(TensorView { name, geometry, slice })
            }
        }
    )*};
}

arguments! {
    Tensor, false, View, borrow;
    TensorMut, true, ViewMut, borrow_mut;
}

impl<'py, A: Argument<'py>> Argument<'py> for Option<A> {
    type Surveyed = Option<A::Surveyed>;

    fn survey(self, name: &'static str, call: &mut Call<'py>) -> PyResult<Self::Surveyed> {
        self.map(|argument| argument.survey(name, call)).transpose()
    }
}

impl<'py, A: Surveyed<'py>> Surveyed<'py> for Option<A> {
    type Imported = Option<A::Imported>;

    fn import(self, call: &mut Call<'py>) -> PyResult<Self::Imported> {
        self.map(|argument| argument.import(call)).transpose()
    }
}

impl<A: Imported> Imported for Option<A> {
    type View<'a>
        = Option<A::View<'a>>
    where
        A: 'a;

    unsafe fn view<'a>(&'a self, stream: &'a AdoptedStream) -> Result<Self::View<'a>> {
        // SAFETY: the caller's promise.
        self.as_ref().map(|argument| unsafe { argument.view(stream) }).transpose()
    }
}
