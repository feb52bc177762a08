//! The arguments that shape a kernel's code, and the inputs that come with a quote.

use super::Arguments;
use super::spliced::as_spliced;
use crate::quote::Expr;
use crate::tree::{DeviceCopy, Digest, Form, Input, Quote};

impl<'a> Arguments<'a> {
    #[inline]
    fn shape(&mut self, add: impl FnOnce(&mut Digest)) {
        let mut digest = Digest::after(self.shaping);
        add(&mut digest);
        self.shaping = digest.value();
    }

    /// Notes the value of a `#[comptime]` parameter of type `T` or `&T`.
    #[inline]
    pub fn comptime<T: DeviceCopy>(&mut self, value: &T) {
        self.shape(|digest| value.__add_to(digest));
    }

    /// Notes the value of a `#[comptime]` slice.
    #[inline]
    pub fn comptime_slice<T: DeviceCopy>(&mut self, values: &[T]) {
        self.shape(|digest| {
            digest.add(values.len());
            values.iter().for_each(|value| value.__add_to(digest));
        });
    }

    /// Notes the code for an `impl Fn` parameter, and adds its inputs.
    #[inline]
    pub fn quote<T>(&mut self, code: &'a Expr<T>) {
        self.code(&code.quote);
    }

    #[inline]
    pub(crate) fn code(&mut self, quote: &'a Quote) {
        let summary = quote.summary();
        self.shape(|digest| digest.bits(summary.hash));
        for input in &summary.inputs {
            match input.form() {
                Form::Input(_, Input::Value { bytes, align }) => self.image(bytes, *align),
                Form::Input(_, Input::Buffer { shared, .. }) => {
                    as_spliced(&**shared).inspect(|slice| slice.push(self));
                }
                _ => {}
            }
        }
    }

    /// Adds the bytes of a value.
    #[inline]
    pub(crate) fn image(&mut self, bytes: &[u8], align: usize) {
        if !bytes.is_empty() {
            self.bytes.resize(self.bytes.len().next_multiple_of(align), 0);
            self.bytes.extend_from_slice(bytes);
        }
    }
}

/// The value of an `impl Fn` parameter.
pub fn quote_of<T>(code: &Expr<T>) -> Quote {
    code.quote.clone()
}

/// The most bytes that a quote's arguments and buffers add to a kernel's parameters, padding included.
pub fn quote_parameter_bytes<T>(code: &Expr<T>) -> usize {
    const WORD: usize = size_of::<u64>();
    let bytes = |input: &Quote| match input.form() {
        Form::Input(_, Input::Value { bytes, align }) => {
            bytes.len().next_multiple_of(WORD) + align.saturating_sub(WORD)
        }
        Form::Input(_, Input::Buffer { .. }) => 2 * WORD,
        _ => 0,
    };
    code.quote.summary().inputs.iter().map(bytes).sum()
}
