//! What rustc knows about a function's tree, and how a twin's type leads to it.

use std::any::TypeId;
use std::marker::PhantomData;

use super::{Datum, Describe, FactId, Function, LocalId, Namesakes, Node, NodeId, Pointers, VariantProbe};

#[derive(Clone, Copy)]
pub enum Fact {
    Type(Describe),
    /// The pointers at the start of a type that may have no description, such as a closure's.
    Pointers(fn() -> Pointers),
    /// A constant's type, and its value.
    Constant(Describe, fn() -> Evaluated),
    /// The value of a const parameter of one of the library's functions.
    ConstArgument(u128),
    Callee(fn() -> Body),
    /// The callee of a path.
    NamedCallee(fn() -> Body, Namesakes),
    /// A tuple struct or variant that is used as a function, or why the name is none. It stands for a `Constant`.
    Constructor(fn() -> Result<Body, String>),
    /// The type of the function that this is the twin of. It is the first fact of each free function of the user's.
    Original(fn() -> TypeId),
    Variant(VariantProbe),
    /// The twins of `Index::index` and `IndexMut::index_mut`.
    Index(fn() -> Body, fn() -> Option<Body>),
    Local(LocalId),
    /// The type of a list of references, nested as `(a, (b, ()))`, and what formats them. That gives `None` if a
    /// value is not valid.
    Format(Describe, fn(&Datum) -> Option<String>),
}

impl Fact {
    /// The functions that it names.
    pub(crate) fn callees(&self) -> impl Iterator<Item = Body> + use<> {
        let callees = match *self {
            Self::Callee(body) | Self::NamedCallee(body, _) => [Some(body()), None],
            Self::Constructor(body) => [body().ok(), None],
            Self::Index(shared, mutable) => [Some(shared()), mutable()],
            _ => [None, None],
        };
        callees.into_iter().flatten()
    }
}

/// Names one fact of one body, within a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FactKey {
    pub body: TypeId,
    pub fact: FactId,
}

/// What the host makes of a constant or a static.
pub struct Evaluated {
    pub(crate) value: Datum,
    /// Tells one static from another.
    pub(crate) address: usize,
}

/// A function's tree and facts.
#[derive(Clone, Copy)]
pub struct Body {
    /// Differs for each function and each instance of a generic one.
    pub id: TypeId,
    pub(crate) tree: &'static Function,
    pub(crate) facts: &'static [Fact],
}

impl Body {
    /// The function's Rust name, without its path.
    pub fn name(&self) -> &'static str {
        self.tree.name
    }

    /// Whether a node is a call of `MaybeUninit::uninit`, or an array that repeats one.
    pub(crate) fn makes_uninit(&self, node: NodeId) -> bool {
        match self.tree.nodes[node as usize] {
            Node::Repeat { item, .. } => self.makes_uninit(item),
            Node::Block { statements: [], tail: Some(tail) } => self.makes_uninit(tail),
            Node::Call { callee, args: [] } => match self.facts[callee as usize] {
                Fact::Callee(body) | Fact::NamedCallee(body, _) => {
                    let callee = body().tree;
                    callee.is_library() && callee.name == "uninit"
                }
                _ => false,
            },
            _ => false,
        }
    }
}

/// A body that still knows its function's return type `R`.
pub struct Twin<R> {
    pub(super) tree: &'static Function,
    pub(super) facts: &'static [Fact],
    pub(super) result: PhantomData<fn(R) -> R>,
}

/// A type that stands for one function.
pub trait Callee {
    fn body() -> Body;
}

impl<R, F: Fn() -> Twin<R>> Callee for F {
    fn body() -> Body {
        // SAFETY: twins' closures capture only markers.
        let Twin { tree, facts, .. } = unsafe { conjure::<F>() }();
        Body { id: typeid::of::<F>(), tree, facts }
    }
}

/// What a twin returns in place of an `R`. `M` is a [`Method`](super::lookup::Method), if it takes `self`. `G` lists
/// its generic arguments, for [`InferredFrom`](super::lookup::InferredFrom).
pub struct Call<R, C, M, G = ()>(PhantomData<fn(R) -> R>, PhantomData<fn(C) -> C>, PhantomData<(M, G)>);

impl<R, C: Fn() -> Twin<R>, M, G> Call<R, C, M, G> {
    pub fn new(_: C) -> Self {
        Self(PhantomData, PhantomData, PhantomData)
    }
}

/// The body of the twin that `_call` would call.
pub fn body_of<R, C: Callee, M, G>(_call: impl FnOnce() -> Call<R, C, M, G>) -> Body {
    C::body()
}

/// No type has this trait. rustc reports it for a function with no twin.
#[diagnostic::on_unimplemented(
    message = "this function is not marked `#[device]`, so a kernel cannot call it",
    label = "not device code",
    note = "if it is yours, put `#[device]` on the function",
    note = "if it is std's or another crate's, call it from a module that `terrane::include_module!` includes: see \"Using existing code\" in the manual"
)]
pub trait DeviceFunction {}

/// What a function's name means as a type when no struct shares it.
pub type Unmarked = NoTwin<()>;

pub struct NoTwin<T>(PhantomData<T>);

impl<T> NoTwin<T>
where
    Self: DeviceFunction,
{
    pub fn twin() {}
}

/// Makes a closure again from its type alone.
///
/// # Safety
/// `F` is a closure that captures nothing with an invariant.
pub(super) const unsafe fn conjure<F>() -> F {
    const { assert!(size_of::<F>() == 0, "a constant in device code cannot depend on a variable") };
    // SAFETY: the type has no bytes, and the caller knows that it may exist.
    unsafe { std::mem::zeroed() }
}
