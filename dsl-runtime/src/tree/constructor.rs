//! A tuple struct or variant as a function value, as in `.map(Metres)`.
//!
//! The macros cannot tell such a name from a unit variant's, so method lookup chooses: a name whose type is a
//! `DeviceType` is a constant. A constructor has no twin, so its tree is written out here.

use std::any::type_name;
use std::marker::PhantomData;
use std::ops::Deref;

use super::namesake::without_arguments;
use super::{
    BindMode, Body, Datum, Describe, DeviceType, Evaluated, Fact, Function, Inline, KernelOptions, Node,
    NodeId, Param, Pattern, Shape, Slot, VariantName, VariantProbe, never, slot,
};

/// The value of a name that may be a constant or a constructor. Only a constant has the methods of this type.
pub struct Named<'a, T>(&'a T);

/// Where lookup goes on for a constructor.
pub struct NamedFunction<F>(PhantomData<F>);

impl<T> Slot<T> {
    pub fn named(self, value: &T) -> Named<'_, T> {
        Named(value)
    }
}

impl<T: DeviceType> Named<'_, T> {
    pub fn evaluate(self) -> Evaluated {
        slot().encode(self.0)
    }

    pub fn kind(self) -> Constant<T> {
        never()
    }
}

impl<F> Deref for Named<'_, F> {
    type Target = NamedFunction<F>;

    fn deref(&self) -> &NamedFunction<F> {
        &NamedFunction(PhantomData)
    }
}

impl<F> NamedFunction<F> {
    /// No fact of a constructor asks for this.
    pub fn evaluate(&self) -> Evaluated {
        never()
    }

    pub fn kind<Fields>(&self) -> Constructor<F, Fields>
    where
        F: Constructs<Fields>,
    {
        never()
    }
}

pub struct Constant<T>(PhantomData<T>);
pub struct Constructor<F, Fields>(PhantomData<(F, Fields)>);

/// What a name has turned out to be.
pub trait Kind {
    /// A constant's type, or a constructor's fact.
    const MEANING: Result<Describe, Fact>;
}

impl<T: DeviceType> Kind for Constant<T> {
    const MEANING: Result<Describe, Fact> = Ok(T::__describe);
}

impl<F: Constructs<Fields>, Fields> Kind for Constructor<F, Fields> {
    const MEANING: Result<Describe, Fact> = Err(Fact::Constructor(body::<F, Fields>));
}

impl<K> Slot<K> {
    /// The fact of a name of this kind. If it is a constant, `evaluate` gives its value.
    pub const fn named_fact(self, evaluate: fn() -> Evaluated) -> Fact
    where
        K: Kind,
    {
        match K::MEANING {
            Ok(describe) => Fact::Constant(describe, evaluate),
            Err(constructor) => constructor,
        }
    }
}

/// A function from these fields to a device type.
#[diagnostic::on_unimplemented(
    message = "kernels cannot use the type `{Self}`",
    label = "neither a device type, nor the constructor of one",
    note = "for a struct or enum of your own, add `#[derive(DeviceType)]`",
    note = "as a function value, a constructor takes at most 8 fields"
)]
pub trait Constructs<Fields> {
    type Made: DeviceType;
    const TREE: &'static Function;
    /// The type that is made, the variant, and the type of each field.
    const FACTS: &'static [Fact];
}

macro_rules! constructs {
    () => {};
    ($first:ident $($rest:ident)*) => {
        constructs!(@ $first $($rest)*);
        constructs!($($rest)*);
    };
    (@ $($field:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F: Fn($($field),*) -> R, R: DeviceType, $($field: DeviceType),*> Constructs<($($field,)*)> for F {
            type Made = R;
            const TREE: &'static Function = &Tree::<{ [$(stringify!($field)),*].len() }>::FUNCTION;
            const FACTS: &'static [Fact] = &[
                Fact::Type(R::__describe),
                Fact::Variant(VariantProbe { written: "", ty: R::__describe, matches: is_made_by::<F, R> }),
                $(Fact::Type($field::__describe)),*
            ];
        }
    };
}
constructs!(P0 P1 P2 P3 P4 P5 P6 P7);

const MOST_FIELDS: usize = 8;

const FIELDS: [(&str, NodeId); MOST_FIELDS] =
    [("0", 0), ("1", 1), ("2", 2), ("3", 3), ("4", 4), ("5", 5), ("6", 6), ("7", 7)];

/// The tree of `fn(a, b, ..) -> Name { Name(a, b, ..) }` with this many fields.
struct Tree<const LEN: usize>;

/// An array whose item at each index is the value of an expression. A constant cannot call `array::from_fn`.
macro_rules! table {
    ($len:expr, |$index:ident| $item:expr) => {{
        let mut items = [const {
            let $index = 0;
            $item
        }; $len];
        let mut $index = 0;
        while ($index as usize) < $len {
            items[$index as usize] = $item;
            $index += 1;
        }
        items
    }};
}

impl<const LEN: usize> Tree<LEN> {
    const NODES: [Node; MOST_FIELDS + 1] = {
        let mut nodes = table!(MOST_FIELDS + 1, |local| Node::Local(local));
        let fields = FIELDS.split_at(LEN).0;
        nodes[LEN] = Node::Construct { ty: 0, variant: VariantName::Probed(1), fields, base: None };
        nodes
    };

    const FUNCTION: Function = Function {
        name: "a constructor",
        params: &table!(LEN, |index| Param { pattern: index, ty: Some(2 + index) }),
        parameter_names: &[],
        result: Some(0),
        root: LEN as NodeId,
        nodes: Self::NODES.split_at(LEN + 1).0,
        patterns: &table!(LEN, |local| Pattern::Bind { local, mode: BindMode::Plain, inner: None }),
        positions: &[0; MOST_FIELDS + 1],
        files: &[""],
        locals: LEN as u32,
        labels: 0,
        // It is the user's code, so that a bundle's fingerprint has its variant.
        overflow_checks: Some(false),
        track_caller: true,
        inline: Inline::Always,
        options: KernelOptions::DEFAULT,
        tokens: 0,
    };
}

fn body<F: Constructs<Fields>, Fields>() -> Result<Body, String> {
    if size_of::<F>() > 0 || !is_constructor(type_name::<F>(), <F::Made>::__describe) {
        let name = type_name::<F>();
        return Err(format!(
            "`{name}` is no constructor: kernels have no `fn` pointers, and a function's name starts with a lower-case letter"
        ));
    }
    Ok(Body { id: typeid::of::<F>(), tree: F::TREE, facts: F::FACTS })
}

/// The path that rustc gives a function or a constructor, without its generic arguments.
fn path_of(name: &str) -> &str {
    without_arguments(without_arguments(name).trim_end_matches("::{{constructor}}"))
}

/// Whether rustc's `name` for a function is that of a tuple struct or variant of the type `made`.
fn is_constructor(name: &str, made: Describe) -> bool {
    let made = made();
    match made.shape {
        // A function can share its name only with a struct that has braces.
        Shape::Struct(fields) => {
            path_of(name) == path_of(made.name) && fields.iter().any(|field| field.name == "0")
        }
        Shape::Enum(_, variants) => path_of(name).rsplit_once("::").is_some_and(|(owner, variant)| {
            path_of(owner) == path_of(made.name) && variants.iter().any(|known| is_named(known.name, variant))
        }),
        _ => false,
    }
}

fn is_named(declared: &str, name: &str) -> bool {
    declared.trim_start_matches("r#") == name
}

/// Whether a value of an enum is of the variant that `F` makes.
fn is_made_by<F, R: DeviceType>(value: &Datum) -> Option<bool> {
    let (Datum::Variant(index, _), Shape::Enum(_, variants)) = (value, R::__describe().shape) else {
        return None;
    };
    let (_, variant) = path_of(type_name::<F>()).rsplit_once("::")?;
    Some(is_named(variants[*index].name, variant))
}
