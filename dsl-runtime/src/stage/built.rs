//! Kernels whose parameters and body are decided while the program runs.

use crate::compiler::abi::Header;
use crate::compiler::{Built, Code, Source, Target};
use crate::device::Stream;
use crate::error::{Error, Result};
use crate::launch::{self, Arguments, Explanation, Grid, NamedArgument};
use crate::memory::DeviceSlice;
use crate::quote::{Expr, Symbol};
use crate::tree::{Body, Describe, DeviceCopy, DeviceType, Digest, KernelOptions, Quote, body_of};
use smallvec::SmallVec;
use std::alloc::Layout;
use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;
use terrane_macros::library;

/// Stands where a written kernel has its function.
#[library]
fn empty() {}

fn no_body() -> Body {
    body_of(empty::twin)
}

/// The type of a parameter, or of the one that an argument suits.
#[derive(Clone, Copy)]
struct Kind {
    id: TypeId,
    name: fn() -> &'static str,
}

impl Kind {
    #[inline]
    fn of<T: 'static>() -> Self {
        Self { id: TypeId::of::<T>(), name: type_name::<T> }
    }
}

fn listed(kinds: &[Kind]) -> String {
    kinds.iter().map(|kind| (kind.name)()).collect::<Vec<_>>().join(", ")
}

/// Gathers the parameters of a kernel that is built at run time. Each is a symbol for its body to use.
///
/// ```
/// use terrane::prelude::*;
/// use terrane::{Args, KernelBuilder};
///
/// let device = Device::open()?;
/// let inputs = [device.upload(&[1.0f32, 2.0])?, device.upload(&[10.0, 20.0])?];
/// let mut total = device.zeros::<f32>(2)?;
///
/// let mut builder = KernelBuilder::new("add_all");
/// let (i, out) = (Symbol::<usize>::new("i"), builder.slice_mut::<f32>());
/// let sum = inputs.iter().fold(expr!(0.0), |sum: Expr<f32>, _| {
///     let input = builder.slice::<f32>();
///     expr!(#sum + #input[#i])
/// });
/// let kernel = builder.build(&expr! {
///     let #i = global_idx().x;
///     if #i < #out.len() {
///         #out[#i] = #sum;
///     }
/// });
///
/// let args = inputs.iter().fold(Args::new().slice_mut(&mut total), |args, input| args.slice(input));
/// kernel.launch(&device, 2, args)?;
/// assert_eq!(total.to_vec()?, [11.0, 22.0]);
/// # Ok::<(), terrane::Error>(())
/// ```
pub struct KernelBuilder {
    name: String,
    options: KernelOptions,
    kinds: Vec<Kind>,
    layouts: Vec<Layout>,
    params: Vec<Describe>,
    symbols: Vec<Quote>,
}

impl KernelBuilder {
    /// A kernel with no parameters yet. Faults, profilers and the PTX show its name.
    pub fn new(name: impl Into<String>) -> Self {
        let (name, options) = (name.into(), KernelOptions::DEFAULT);
        Self {
            name,
            options,
            kinds: Vec::new(),
            layouts: Vec::new(),
            params: Vec::new(),
            symbols: Vec::new(),
        }
    }

    /// Does what `#[kernel(contract)]` does.
    #[must_use]
    pub fn contract(mut self) -> Self {
        self.options.contract = true;
        self
    }

    /// Does what `#[kernel(fast_math)]` does.
    #[must_use]
    pub fn fast_math(mut self) -> Self {
        self.options.fast_math = true;
        self
    }

    /// Does what `#[kernel(max_threads = ..)]` does.
    #[must_use]
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.options.bounds.max_threads = Some(threads);
        self
    }

    /// Does what `#[kernel(min_blocks = ..)]` does.
    #[must_use]
    pub fn min_blocks(mut self, blocks: usize) -> Self {
        self.options.bounds.min_blocks = Some(blocks);
        self
    }

    /// Does what `#[kernel(max_registers = ..)]` does.
    #[must_use]
    pub fn max_registers(mut self, registers: usize) -> Self {
        self.options.bounds.max_registers = Some(registers);
        self
    }

    /// Does what `#[kernel(stack_bytes = ..)]` does.
    #[must_use]
    pub fn stack_bytes(mut self, bytes: usize) -> Self {
        self.options.bounds.stack_bytes = Some(bytes);
        self
    }

    /// Adds a parameter of type `T`.
    pub fn value<T: DeviceCopy>(&mut self) -> Symbol<T> {
        self.parameter()
    }

    /// Adds a parameter of type `&[T]`.
    pub fn slice<T: DeviceCopy>(&mut self) -> Symbol<&'static [T]> {
        self.parameter()
    }

    /// Adds a parameter of type `&mut [T]`.
    pub fn slice_mut<T: DeviceCopy>(&mut self) -> Symbol<&'static mut [T]> {
        self.parameter()
    }

    fn parameter<T: DeviceType + 'static>(&mut self) -> Symbol<T> {
        let symbol = Symbol::new("a parameter of a `KernelBuilder`");
        self.kinds.push(Kind::of::<T>());
        self.layouts.push(Layout::new::<T>());
        self.params.push(T::__describe);
        self.symbols.push(symbol.quote.clone());
        symbol
    }

    /// The kernel that runs `body`. It is compiled at its first launch, unless an equal one has been.
    pub fn build(self, body: &Expr<()>) -> BuiltKernel {
        let Self { name, options, kinds, layouts, params, symbols } = self;
        let mut digest = Digest::after(0);
        digest.add((&name, &options));
        kinds.iter().for_each(|kind| digest.add(kind.id));
        let code = Quote::list(symbols.into_iter().chain([body.quote.clone()]));
        BuiltKernel {
            built: Arc::new(Built { name, options, params, code }),
            kinds,
            layouts,
            hash: digest.value(),
        }
    }
}

impl fmt::Debug for KernelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KernelBuilder({}({}))", self.name, listed(&self.kinds))
    }
}

/// A kernel that a [`KernelBuilder`] made. It runs on any device.
#[derive(Clone)]
pub struct BuiltKernel {
    built: Arc<Built>,
    kinds: Vec<Kind>,
    /// Of each parameter in the parameter block, where a slice is two words too.
    layouts: Vec<Layout>,
    /// Of all but its code.
    hash: u128,
}

impl BuiltKernel {
    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.built.name
    }

    /// Queues the kernel on a device or stream. `args` must match its parameters in number, order and type.
    #[track_caller]
    pub fn launch<'a>(
        &'a self,
        on: &impl AsRef<Stream>,
        grid: impl Into<Grid>,
        args: Args<'a>,
    ) -> Result<()> {
        let Args { mut list, kinds } = args;
        self.complete(&mut list, &kinds)?;
        launch::launch_source(on.as_ref(), grid.into(), no_body().id, &mut list, &|| self.source())
    }

    /// What was done to the code that this launch would run. Compiles it if need be, and launches nothing.
    pub fn explain<'a>(
        &'a self,
        on: &impl AsRef<Stream>,
        grid: impl Into<Grid>,
        args: Args<'a>,
    ) -> Result<Explanation> {
        let Args { mut list, kinds } = args;
        self.complete(&mut list, &kinds)?;
        let texts: Vec<_> = (1..=kinds.len()).map(|number| format!("argument {number}")).collect();
        let mut names = Vec::new();
        let mut end = size_of::<Header>();
        for ((text, kind), layout) in texts.iter().zip(&kinds).zip(&self.layouts) {
            if layout.size() > 0 {
                end = end.next_multiple_of(layout.align()) + layout.size();
                names.push(NamedArgument::new(text, (kind.name)().starts_with('&'), end));
            }
        }
        launch::explain_source(on.as_ref(), grid.into(), no_body().id, &mut list, &|| self.source(), &names)
    }

    /// Checks the caller's arguments, and adds the kernel's own.
    #[inline]
    fn complete<'a>(&'a self, list: &mut Arguments<'a>, kinds: &[Kind]) -> Result<()> {
        self.require_match(kinds)?;
        list.max_threads = self.built.options.bounds.max_threads;
        list.comptime(&self.hash);
        list.code(&self.built.code);
        Ok(())
    }

    /// Compiles the kernel for a GPU, which need not be present.
    pub fn compile(&self, target: Target) -> Result<Code> {
        launch::compile_source(&self.source(), target)
    }

    /// Compiles the kernel for launches like this one. The buffers may be on any device, and are not touched.
    pub fn compile_for<'a>(&'a self, target: Target, grid: impl Into<Grid>, args: Args<'a>) -> Result<Code> {
        let Args { mut list, kinds } = args;
        self.complete(&mut list, &kinds)?;
        launch::compile_source_for(&self.source(), target, grid.into(), &list)
    }

    fn source(&self) -> Source {
        Source { built: Some(self.built.clone()), ..Source::written(no_body(), Vec::new()) }
    }

    fn require_match(&self, given: &[Kind]) -> Result<()> {
        let cause = match self.kinds.iter().zip(given).position(|(wanted, given)| wanted.id != given.id) {
            Some(index) => format!("argument {} is a `{}`", index + 1, (given[index].name)()),
            None if given.len() != self.kinds.len() => format!("the launch gives ({})", listed(given)),
            None => return Ok(()),
        };
        let (name, wanted) = (self.name(), listed(&self.kinds));
        Err(Error::invalid(format!("cannot launch `{name}`: it takes ({wanted}), but {cause}")))
    }
}

impl fmt::Debug for BuiltKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BuiltKernel({}({}))", self.name(), listed(&self.kinds))
    }
}

/// The arguments for one launch of a [`BuiltKernel`], in the order of its parameters.
#[derive(Default)]
#[must_use]
pub struct Args<'a> {
    list: Arguments<'a>,
    kinds: SmallVec<[Kind; 16]>,
}

impl<'a> Args<'a> {
    /// No arguments yet.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a value.
    #[inline]
    pub fn value<T: DeviceCopy>(mut self, value: T) -> Self {
        self.kinds.push(Kind::of::<T>());
        self.list.value(&value);
        self
    }

    /// Adds a slice that the kernel reads.
    #[inline]
    pub fn slice<T: DeviceCopy>(mut self, slice: &'a DeviceSlice<T>) -> Self {
        self.kinds.push(Kind::of::<&[T]>());
        self.list.slice(slice);
        self
    }

    /// Adds a slice that the kernel may write.
    #[inline]
    pub fn slice_mut<T: DeviceCopy>(mut self, slice: &'a mut DeviceSlice<T>) -> Self {
        self.kinds.push(Kind::of::<&mut [T]>());
        self.list.slice_mut(slice);
        self
    }
}

impl fmt::Debug for Args<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Args({})", listed(&self.kinds))
    }
}
