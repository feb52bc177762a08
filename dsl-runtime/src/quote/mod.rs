//! Typed quotes: device code as a host value.

#[allow(missing_docs)]
pub mod function;
#[allow(missing_docs)]
pub mod splice;

use std::any::type_name;
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use smallvec::smallvec;
use terrane_macros::expr;

use crate::tree::{DeviceCopy, DeviceType, Input, Quote, write_frozen};
use function::Template;

/// Device code that gives a `T`. [`expr!`](crate::expr) makes one, and splices it into another.
///
/// An `Expr<()>` is a statement, and an `Expr<fn(A) -> R>` a function, which a launch takes for an
/// `impl Fn(A) -> R` parameter. Clones are cheap. The code runs once for each place that it is spliced
/// into; [`bind`](Self::bind) computes a value once.
///
/// ```
/// use terrane::prelude::*;
///
/// #[kernel]
/// fn apply(f: impl Fn(u32) -> u32, x: &mut [u32]) {
///     let i = global_idx().x;
///     if i < x.len() {
///         x[i] = f(x[i]);
///     }
/// }
///
/// let cube = Expr::function(|x: Expr<u32>| (0..3).fold(expr!(1), |product, _| expr!(#product * #x)));
/// let device = Device::open()?;
/// let mut x = device.upload(&[2, 3])?;
/// apply::launch(&device, 2, &cube, &mut x)?;
/// assert_eq!(x.to_vec()?, [8, 27]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[must_use = "a quote does nothing until it is spliced or launched"]
pub struct Expr<T> {
    pub(crate) quote: Quote,
    result: PhantomData<fn() -> T>,
}

impl<T> Expr<T> {
    pub(crate) fn new(quote: Quote) -> Self {
        Self { quote, result: PhantomData }
    }

    /// A function of up to eight parameters. `template` runs once, now, and builds its body from them.
    pub fn function(template: impl Template<T>) -> Self {
        template.build()
    }

    /// How many expressions it has, with each part counted wherever it is spliced.
    pub fn size(&self) -> u64 {
        self.quote.size()
    }
}

impl<T: DeviceType> Expr<T> {
    /// Computes this value once, for the code that `rest` builds from it.
    pub fn bind<U: DeviceType>(&self, rest: impl FnOnce(Self) -> Expr<U>) -> Expr<U> {
        let value = Symbol::<T>::new("a value of `Expr::bind`");
        let rest = rest(value.expr());
        expr!({
            let #value = #self;
            #rest
        })
    }
}

impl<T: DeviceCopy> Expr<T> {
    /// A value that is compiled in, as `expr!(#value)` is.
    pub fn constant(value: T) -> Self {
        Self::new(Quote::constant(&value))
    }

    /// A value that is passed at launch. Quotes that differ only in such values share a compiled kernel.
    pub fn argument(value: T) -> Self {
        let mut bytes = smallvec![0; size_of::<T>()];
        write_frozen(&value, &mut bytes);
        Self::new(Quote::input::<T>(Input::Value { bytes, align: align_of::<T>() }))
    }
}

/// Statements in a row, as `#(#statements)*` splices them.
impl FromIterator<Expr<()>> for Expr<()> {
    fn from_iter<I: IntoIterator<Item = Self>>(statements: I) -> Self {
        Self::new(Quote::list(statements.into_iter().map(|statement| statement.quote)))
    }
}

impl<T> Clone for Expr<T> {
    fn clone(&self) -> Self {
        Self::new(self.quote.clone())
    }
}

impl<T> fmt::Debug for Expr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expr<{}> of {} expressions", type_name::<T>(), self.size())
    }
}

/// A variable that the host makes, so that one quote can declare it and others use it.
///
/// `#symbol` declares it in the pattern of a `let`, a `for` or a closure, and elsewhere uses it. A symbol is
/// distinct from every other, whatever their names; its clones are the same symbol.
///
/// ```
/// use terrane::prelude::*;
///
/// let sum = Symbol::<u32>::new("sum");
/// let steps: Vec<Expr<()>> = (1..=4u32).map(|k| expr!(#sum += #k;)).collect();
/// let ten: Expr<u32> = expr!({
///     let mut #sum = 0;
///     #(#steps)*
///     #sum
/// });
/// ```
pub struct Symbol<T>(Expr<T>);

impl<T> Symbol<T> {
    /// A new variable. Its name appears only in errors.
    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        Self(Expr::new(Quote::symbol(name.into())))
    }

    /// A use of the variable.
    pub fn expr(&self) -> Expr<T> {
        self.0.clone()
    }
}

impl<T> Deref for Symbol<T> {
    type Target = Expr<T>;

    fn deref(&self) -> &Expr<T> {
        &self.0
    }
}

impl<T> Clone for Symbol<T> {
    fn clone(&self) -> Self {
        Self(self.expr())
    }
}

impl<T> fmt::Debug for Symbol<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Symbol<{}>", type_name::<T>())
    }
}
