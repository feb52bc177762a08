//! Quotes as bytes, for another process that runs the same executable.
//!
//! The code of each `expr!` is already in that process, so only the graph travels: its nodes, parts first,
//! with functions as offsets into the executable. Before them come the executable's identity and a hash of
//! the quote's type, and after them a checksum.

use std::any::{TypeId, type_name};
use std::collections::BTreeMap;
use std::sync::Mutex;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_128;

use crate::compiler::names_variable;
use crate::error::{Error, ErrorKind, Result};
use crate::executable::Executable;
use crate::quote::Expr;
use crate::sync::lock;
use crate::tree::{Body, Datum, Describe, Digest, Form, Input, Quote, QuoteId};

/// A quote as bytes, which [`quote_from_bytes`] reads in any process that runs the same executable.
///
/// Its constants and [arguments](Expr::argument) travel with it. A quote that holds a buffer or a host
/// address, names a [`Constant`](crate::Constant) or a [`Global`](crate::Global), or has code from a shared
/// library other than Terrane's own is refused.
///
/// ```
/// use terrane::extend::{quote_from_bytes, quote_to_bytes};
/// use terrane::prelude::*;
///
/// let factor = Expr::argument(3u32);
/// let sent: Expr<fn(u32) -> u32> = expr!(|x| x * #factor);
/// let bytes = quote_to_bytes(&sent)?;
/// // SAFETY: `quote_to_bytes` made these bytes.
/// let received: Expr<fn(u32) -> u32> = unsafe { quote_from_bytes(&bytes) }?;
/// assert_eq!(received.size(), sent.size());
/// # Ok::<(), terrane::Error>(())
/// ```
pub fn quote_to_bytes<T>(quote: &Expr<T>) -> Result<Vec<u8>> {
    let mut out = Writer { executable: executable()?, bytes: Vec::new(), places: FxHashMap::default() };
    out.hash(out.executable.identity);
    out.hash(type_hash::<T>());
    for node in quote.quote.nodes() {
        out.node(node)?;
    }
    out.hash(xxh3_128(&out.bytes));
    Ok(out.bytes)
}

/// The quote that [`quote_to_bytes`] was given, with new symbols. It shares the kernels of an equal quote.
///
/// Bytes that are damaged, come from another executable or hold a quote of another type are an error.
///
/// # Safety
/// Nobody forged the bytes. They name functions of this process, which are called.
pub unsafe fn quote_from_bytes<T>(bytes: &[u8]) -> Result<Expr<T>> {
    let damaged = || Error::invalid("these bytes are not a quote, or are damaged or cut short");
    let (content, _) = bytes
        .split_last_chunk()
        .filter(|(all, sum)| xxh3_128(all).to_le_bytes() == **sum)
        .ok_or_else(damaged)?;
    let mut input = Reader { executable: executable()?, bytes: content, nodes: Vec::new() };
    if input.hash() != Some(input.executable.identity) {
        return Err(Error::invalid("the quote comes from a process that runs a different executable"));
    }
    if input.hash() != Some(type_hash::<T>()) {
        return Err(Error::invalid(format!("the quote is not an `Expr<{}>`", type_name::<T>())));
    }
    while !input.bytes.is_empty() {
        // SAFETY: the bytes are whole and not forged, so `Writer::node` wrote them in this executable.
        let node = unsafe { input.node() }.ok_or_else(damaged)?;
        input.nodes.push(node);
    }
    input.nodes.pop().map(Expr::new).ok_or_else(damaged)
}

fn executable() -> Result<&'static Executable> {
    Executable::get()
        .ok_or_else(|| Error::new(ErrorKind::Unsupported, "the loader does not list this executable"))
}

fn type_hash<T>() -> u128 {
    let mut digest = Digest::after(0);
    digest.add(typeid::of::<T>());
    digest.value()
}

fn refusal(cause: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("a quote that {cause} cannot be sent to another process"))
}

/// Whether a quote, or any code that it calls, names a [`Constant`](crate::Constant) or a
/// [`Global`](crate::Global). What such a quote computes depends on where and when it is launched.
pub fn quote_names_variable<T>(quote: &Expr<T>) -> bool {
    let (mut open, mut seen) = (vec![&quote.quote], FxHashSet::default());
    while let Some(node) = open.pop() {
        if matches!(node.form(), Form::Code(body, _) if is_tied_to_a_device(*body)) {
            return true;
        }
        open.extend(node.parts().iter().filter(|part| seen.insert(part.identity())));
    }
    false
}

/// [`names_variable`], which walks all that the code calls, once for each `expr!`.
fn is_tied_to_a_device(body: Body) -> bool {
    static KNOWN: Mutex<BTreeMap<TypeId, bool>> = Mutex::new(BTreeMap::new());
    *lock(&KNOWN).entry(body.id).or_insert_with(|| names_variable(body))
}

struct Writer {
    executable: &'static Executable,
    bytes: Vec<u8>,
    /// For the identity of each node that is written, how many came before it.
    places: FxHashMap<QuoteId, usize>,
}

impl Writer {
    fn hash(&mut self, hash: u128) {
        self.bytes.extend(hash.to_le_bytes());
    }

    fn number(&mut self, number: usize) {
        self.bytes.extend((number as u64).to_le_bytes());
    }

    fn slice(&mut self, bytes: &[u8]) {
        self.number(bytes.len());
        self.bytes.extend(bytes);
    }

    fn function(&mut self, tag: u8, function: *const ()) -> Result<()> {
        let offset = self.executable.offset_of(function);
        self.bytes.push(tag);
        self.number(offset.ok_or_else(|| refusal("has code from another shared library"))?);
        Ok(())
    }

    fn node(&mut self, node: &Quote) -> Result<()> {
        match node.form() {
            Form::Code(body, _) if is_tied_to_a_device(*body) => {
                return Err(refusal("names a `Constant` or a `Global`"));
            }
            Form::Code(_, source) => self.function(b'c', *source as *const ())?,
            Form::List => self.bytes.push(b'l'),
            Form::Constant(describe, datum) => {
                self.function(b'k', *describe as *const ())?;
                self.datum(datum)?;
            }
            Form::Symbol(name) => {
                self.bytes.push(b's');
                self.slice(name.as_bytes());
            }
            Form::Input(describe, Input::Value { bytes, align }) => {
                self.function(b'a', *describe as *const ())?;
                self.slice(bytes);
                self.number(*align);
            }
            Form::Input(_, Input::Buffer { .. }) => return Err(refusal("holds a buffer")),
        }
        self.number(node.parts().len());
        node.parts().iter().for_each(|part| self.number(self.places[&part.identity()]));
        self.hash(node.outline());
        self.places.insert(node.identity(), self.places.len());
        Ok(())
    }

    fn datum(&mut self, datum: &Datum) -> Result<()> {
        let parts = match datum {
            Datum::Bits(bits) => {
                self.bytes.push(b'b');
                self.hash(*bits);
                return Ok(());
            }
            Datum::Reference(target) => {
                self.bytes.push(b'r');
                return self.datum(target);
            }
            Datum::Fields(fields) => {
                self.bytes.push(b'f');
                fields
            }
            Datum::Variant(index, fields) => {
                self.bytes.push(b'v');
                self.number(*index);
                fields
            }
            Datum::Opaque => return Err(refusal("holds a host address")),
            Datum::Scalars { size, bytes } => {
                self.bytes.extend([b's', *size]);
                self.slice(bytes);
                return Ok(());
            }
        };
        self.number(parts.len());
        parts.iter().try_for_each(|part| self.datum(part))
    }
}

struct Reader<'a> {
    executable: &'static Executable,
    bytes: &'a [u8],
    nodes: Vec<Quote>,
}

impl<'a> Reader<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes.split_off(..N)?.try_into().ok()
    }

    fn hash(&mut self) -> Option<u128> {
        self.take().map(u128::from_le_bytes)
    }

    fn number(&mut self) -> Option<usize> {
        u64::from_le_bytes(self.take()?).try_into().ok()
    }

    fn slice(&mut self) -> Option<&'a [u8]> {
        let len = self.number()?;
        self.bytes.split_off(..len)
    }

    /// # Safety
    /// The offset of a `fn() -> R` comes next.
    unsafe fn function<R>(&mut self) -> Option<fn() -> R> {
        let address = self.executable.function_at(self.number()?)?;
        // SAFETY: passed on from the caller.
        Some(unsafe { std::mem::transmute::<*const (), fn() -> R>(address) })
    }

    /// # Safety
    /// What [`Writer::node`] wrote in this executable comes next.
    unsafe fn node(&mut self) -> Option<Quote> {
        let form = match self.take()? {
            [b'c'] => {
                // SAFETY: this tag comes before the source of a body.
                let source = unsafe { self.function::<Body>() }?;
                Form::Code(source(), source)
            }
            [tag @ (b'k' | b'a')] => {
                // SAFETY: these tags come before the description of a type.
                let describe: Describe = unsafe { self.function() }?;
                if tag == b'k' {
                    Form::Constant(describe, self.datum()?)
                } else {
                    Form::Input(describe, Input::Value { bytes: self.slice()?.into(), align: self.number()? })
                }
            }
            [b'l'] => Form::List,
            [b's'] => Form::Symbol(str::from_utf8(self.slice()?).ok()?.to_owned().into()),
            _ => return None,
        };
        let parts =
            (0..self.number()?).map(|_| self.number().and_then(|place| self.nodes.get(place).cloned()));
        Some(Quote::outlined(form, parts.collect::<Option<_>>()?, self.hash()?))
    }

    fn datum(&mut self) -> Option<Datum> {
        let fields = |input: &mut Self| (0..input.number()?).map(|_| input.datum()).collect::<Option<_>>();
        Some(match self.take()? {
            [b'b'] => Datum::Bits(self.hash()?),
            [b'r'] => Datum::Reference(Box::new(self.datum()?)),
            [b'f'] => Datum::Fields(fields(self)?),
            [b's'] => {
                let [size] = self.take()?;
                Datum::Scalars { size, bytes: self.slice()?.into() }
            }
            [b'v'] => Datum::Variant(self.number()?, fields(self)?),
            _ => return None,
        })
    }
}
