//! What the lowering does otherwise for a kernel whose derivative is taken.
//!
//! A derivative follows floats, so they stay floats: in copies, shuffles, wide accesses and transmutes. And a function
//! with a derivative of its own becomes a [`Primitive::Graft`] of its value and an expression with that derivative.

use rustc_hash::{FxHashMap, FxHashSet};

use super::call::Callable;
use super::scalarise::ScalarField;
use super::value::{Address, Data, Origin, RustValue};
use super::{Flow, Lowering};
use crate::compiler::ir::{Binary, Cast, Function, Op, Root, Type, Value};
use crate::compiler::layout::{Kind, Layout, Ty};
use crate::lang::math::slopes::{MathsFunction, slopes_body};
use crate::tree::{Body, DerivativeStep, IncludedFunction, Position, Primitive};

/// A longer array is copied in a loop.
const MOST_UNROLLED_ELEMENTS: u64 = 16;

/// What a derivative must know of a kernel's floats, and its IR does not say.
#[derive(Clone, Default)]
pub(crate) struct FloatNotes {
    /// The types of the scalars in the elements of each slice, by the index of its parameter.
    pub element_types: FxHashMap<u32, Vec<Type>>,
    /// Whether memory may be read as another type than it was written as.
    pub has_type_puns: bool,
    /// Where included code is called. All its instructions have these positions.
    pub included_calls: FxHashSet<Position>,
    /// Where `ptr::copy` compares addresses to choose its direction, on which its result does not depend.
    pub overlap_tests: FxHashSet<Position>,
}

#[derive(Default)]
pub(super) struct DerivativeState {
    pub notes: FloatNotes,
    /// Whether the walk is within a maths function or its derivative, where nothing depends on an input.
    pub is_in_maths: bool,
    /// A number for each place that calls `with_derivative`.
    rules: FxHashMap<Position, u32>,
}

fn collect_types(ty: &Layout, types: &mut Vec<Type>) {
    let own = match ty.kind {
        Kind::Enum { tag, .. } => tag,
        _ => ty.as_scalar(),
    };
    types.extend(own.filter(|own| !types.contains(own)));
    ty.parts().into_iter().chain(&ty.uninit_contents).for_each(|part| collect_types(part, types));
}

/// Whether a value of this type may hold a float. A `MaybeUninit` may hold anything.
fn may_hold_floats(ty: &Layout) -> bool {
    match &ty.kind {
        Kind::Float => true,
        Kind::Pointer { .. } => false,
        Kind::Record(_, fields) if fields.is_empty() => ty.size > 0,
        _ => ty.parts().into_iter().any(|part| may_hold_floats(part)),
    }
}

/// Whether [`Lowering::scalar_fields`] would give some of its floats as integers.
fn hides_floats(ty: &Layout) -> bool {
    ty.holds_enum(|ty| ty.leaves.is_none() && may_hold_floats(ty))
}

impl Lowering {
    pub(super) fn note_slice(&mut self, param: u32, element: &Layout) {
        if self.options.is_for_derivative {
            collect_types(element, self.derivative.notes.element_types.entry(param).or_default());
        }
    }

    /// Notes a cast to a pointer. The library cuts the dynamic shared memory into parts that each keep one type.
    pub(super) fn note_pointer_cast(&mut self, from: &RustValue, to: &Layout) {
        if !self.options.is_for_derivative {
            return;
        }
        let types = |pointer: &Layout| {
            let mut types = Vec::new();
            pointer.parts().into_iter().for_each(|pointee| collect_types(pointee, &mut types));
            types
        };
        let function = &self.builder.function;
        let mut base = if let Data::Leaves(leaves) = &from.data { leaves.first().copied() } else { None };
        while let Some(Op::Offset { base: inner, .. }) = base.map(|base| &function[base].op) {
            base = Some(*inner);
        }
        let is_dynamic_shared = base.and_then(|base| function.allocation(base)) == Some(Root::DynamicShared);
        let is_cut = is_dynamic_shared && self.is_in_library() && self.simt.claim.is_some();
        self.derivative.notes.has_type_puns |= types(&from.ty) != types(to) && !is_cut;
    }

    pub(super) fn note_pointer_comparison(&mut self) {
        if self.options.is_for_derivative && self.is_in_library() && self.frame().body.name() == "copy_to" {
            self.derivative.notes.overlap_tests.insert(self.builder.position);
        }
    }

    /// Notes that a value is moved scalar by scalar.
    pub(super) fn note_scalarised(&mut self, ty: &Layout) {
        self.derivative.notes.has_type_puns |= self.options.is_for_derivative && hides_floats(ty);
    }

    pub(super) fn derivative_step(&mut self, step: DerivativeStep, args: &[RustValue]) -> Flow<RustValue> {
        match (step, args) {
            (DerivativeStep::IsTaken, []) => Ok(self.bool_constant(self.options.is_for_derivative)),
            (DerivativeStep::Detach, [value]) => self.detach(value),
            (DerivativeStep::Tangent, [value]) => self.tangent(value),
            (DerivativeStep::Attach, [value, change, argument]) => self.attach(value, change, argument),
            _ => self.bug(format!("{step:?} has the wrong arguments")),
        }
    }

    fn graft(&mut self, value: Value, carrier: Value) -> Value {
        let ty = self.builder.function.type_of(value);
        self.builder.value(Op::Primitive(Primitive::Graft, vec![value, carrier]), ty)
    }

    /// A graft with more operands, by which the passes check a rule. The last is the rule's number.
    fn marked_graft(&mut self, operands: &[Value]) -> Value {
        let next = self.derivative.rules.len() as u32;
        let rule = *self.derivative.rules.entry(self.builder.position).or_insert(next);
        let rule = self.builder.constant(rule.into(), Type::I32);
        let ty = self.builder.function.type_of(operands[0]);
        self.builder.value(Op::Primitive(Primitive::Graft, [operands, &[rule]].concat()), ty)
    }

    fn tangent(&mut self, value: &RustValue) -> Flow<RustValue> {
        self.zip_scalars(value, value, |this, scalar, _| {
            let ty = this.builder.function.type_of(scalar);
            let zero = this.builder.constant(0, ty);
            if ty.is_float() { this.marked_graft(&[zero, scalar]) } else { scalar }
        })
    }

    fn attach(&mut self, value: &RustValue, change: &RustValue, argument: &RustValue) -> Flow<RustValue> {
        // A faulty rule may ignore its change, so this sum stands for all that should flow through it.
        let scalars = self.scalar_fields(&argument.ty)?;
        let mut sum = self.builder.constant(0, Type::F64);
        for scalar in self.read_scalars(argument, &scalars) {
            if self.builder.function.type_of(scalar).is_float() {
                let term = self.builder.cast(Cast::FloatToFloat, scalar, Type::F64);
                sum = self.builder.binary(Binary::FAdd, sum, term);
            }
        }
        self.zip_scalars(value, change, |this, value, change| {
            if this.builder.function.type_of(value).is_float() {
                let both = this.builder.binary(Binary::FAdd, value, change);
                this.marked_graft(&[value, both, change, sum])
            } else {
                let both = this.builder.binary(Binary::Or, value, change);
                this.graft(value, both)
            }
        })
    }

    fn detach(&mut self, value: &RustValue) -> Flow<RustValue> {
        self.zip_scalars(value, value, |this, scalar, _| {
            let zero = this.builder.constant(0, this.builder.function.type_of(scalar));
            // A constant stays one, so that it still prunes branches.
            if this.builder.known(scalar).is_some() { scalar } else { this.graft(scalar, zero) }
        })
    }

    /// Combines two values of one type, scalar by scalar.
    fn zip_scalars(
        &mut self,
        first: &RustValue,
        second: &RustValue,
        combine: impl Fn(&mut Self, Value, Value) -> Value,
    ) -> Flow<RustValue> {
        let ty = first.ty.clone();
        let scalars = self.scalar_fields(&ty)?;
        if hides_floats(&ty) || scalars.iter().any(|&(_, scalar)| scalar == Type::Ptr) {
            return self.refuse(format!(
                "`constant` and `with_derivative` take no reference and no enum with data, but got a `{ty:?}`"
            ));
        }
        let firsts = self.read_scalars(first, &scalars);
        let seconds = self.read_scalars(second, &scalars);
        let values = firsts.into_iter().zip(seconds).map(|(a, b)| combine(self, a, b)).collect();
        Ok(self.assemble_scalars(ty, &scalars, values))
    }

    /// The maths function that a call computes, if its derivative is wanted.
    pub(super) fn maths_function(&self, body: Body, args: &[RustValue]) -> Option<MathsFunction> {
        let is_wanted = self.options.is_for_derivative && !self.derivative.is_in_maths;
        let takes_floats = !args.is_empty() && args.iter().all(|arg| matches!(arg.ty.kind, Kind::Float));
        (is_wanted && takes_floats && body.tree.is_library()).then(|| MathsFunction::named(body.name()))?
    }

    /// Calls a maths function, and grafts on each result the sum of the arguments times their slopes.
    pub(super) fn call_with_slopes(
        &mut self,
        function: MathsFunction,
        body: Body,
        args: &[RustValue],
    ) -> Flow<RustValue> {
        let position = self.builder.position;
        let float = args[0].ty.clone();
        let detached = args.iter().map(|arg| self.detach(arg)).collect::<Flow<Vec<_>>>()?;
        self.derivative.is_in_maths = true;
        let result = self.call_function(body, detached.clone())?;
        let results = self.leaves(&result);

        let slopes_body = slopes_body(float.size == 8);
        let selector = self.param_type(slopes_body, 0)?;
        let mut slopes_args = vec![self.assemble(&selector, function as usize, Vec::new())];
        slopes_args.extend([detached[0].clone(), detached[detached.len() - 1].clone()]);
        let ends = [results[0], results[results.len() - 1]];
        slopes_args.extend(ends.map(|end| RustValue::from_leaves(float.clone(), vec![end])));
        self.builder.position = position;
        let slopes = self.call(Callable::function(slopes_body), slopes_args)?;
        self.derivative.is_in_maths = false;
        self.builder.position = position;

        let mut slopes = self.leaves(&slopes).into_iter();
        let mut grafted = Vec::new();
        for value in results {
            let mut terms = Vec::new();
            for (arg, slope) in args.iter().zip(slopes.by_ref()) {
                let arg = self.scalar(arg)?;
                terms.push(self.builder.binary(Binary::FMul, arg, slope));
            }
            let carrier = terms.into_iter().reduce(|a, b| self.builder.binary(Binary::FAdd, a, b));
            grafted.push(self.graft(value, carrier.unwrap_or(value)));
        }
        Ok(RustValue::from_leaves(result.ty, grafted))
    }

    /// Whether a value in memory is to be moved by [`Self::copy_fields`].
    pub(super) fn copies_by_fields(&self, ty: &Layout) -> bool {
        self.options.is_for_derivative && may_hold_floats(ty)
    }

    /// Copies a value with a load and a store for each of its floats.
    pub(super) fn copy_fields(&mut self, to: Address, from: Address, ty: &Ty) -> Flow<()> {
        let whole = RustValue::in_memory(ty.clone(), from, Origin::Immutable);
        let copy_variant = |this: &mut Self, variant: usize| {
            for field in ty.fields(variant) {
                let part = this.project(&whole, field);
                let to = this.offset(to, field.offset);
                this.write(to, &part);
            }
            Ok(())
        };
        match &ty.kind {
            Kind::Array(element, len) => {
                let copy_element = |this: &mut Self, index: Value| {
                    let part = this.element(&whole, index)?;
                    let to = this.element_address(to, element, index);
                    this.write(to, &part);
                    Ok(())
                };
                if *len > MOST_UNROLLED_ELEMENTS {
                    let len = self.index_constant(*len);
                    return self.counted_loop(len, copy_element);
                }
                (0..*len).try_for_each(|index| {
                    let index = self.index_constant(index);
                    copy_element(self, index)
                })
            }
            Kind::Enum { tag, variants, .. } => {
                let tests: Vec<_> =
                    (0..variants.len()).map(|variant| self.is_variant(&whole, variant)).collect();
                if let Some(tag) = *tag {
                    let tag = self.load(from, 0, tag);
                    self.store(to, 0, tag);
                }
                let mut tests = tests.into_iter().enumerate();
                tests.try_for_each(|(variant, test)| self.if_then(test, |this| copy_variant(this, variant)))
            }
            Kind::Record(_, fields) if !fields.is_empty() => copy_variant(self, 0),
            // The copy of an enum would branch on a tag that may never have been written.
            _ if let Some(contents) = ty.uninit_contents.as_ref().filter(|it| !it.holds_enum(|_| true)) => {
                self.write(to, &RustValue::in_memory(contents.clone(), from, Origin::Immutable));
                Ok(())
            }
            _ => {
                self.derivative.notes.has_type_puns = true;
                let align = to.align.min(from.align);
                self.builder.effect(Op::Copy { to: to.pointer, from: from.pointer, bytes: ty.size, align });
                Ok(())
            }
        }
    }

    /// A transmute that needs no memory. A float that keeps its place and its type is passed on as it is.
    pub(super) fn transmute_scalars(&mut self, value: &RustValue, ty: &Ty) -> Option<RustValue> {
        let from = self.scalar_fields(&value.ty).ok()?;
        let to = self.scalar_fields(ty).ok()?;
        let covers = |scalars: &[ScalarField]| {
            scalars.iter().map(|(_, scalar)| scalar.bytes()).sum::<u64>() == ty.size
        };
        if hides_floats(&value.ty) || hides_floats(ty) || !covers(&from) || !covers(&to) {
            return None;
        }
        let values = self.read_scalars(value, &from);
        let bytes = self.pack_into_words(&from, &values, ty.size, Type::I8);
        let mut parts = self.unpack_from_words(&to, &bytes);
        for (part, field) in parts.iter_mut().zip(&to) {
            if let Some(index) = from.iter().position(|known| known == field) {
                *part = values[index];
            }
        }
        Some(self.assemble_scalars(ty.clone(), &to, parts))
    }

    /// Calls included code, and gives all its instructions the position of the call.
    pub(super) fn call_included_opaquely(
        &mut self,
        function: &'static IncludedFunction,
        args: &[RustValue],
        result: Ty,
    ) -> Flow<RustValue> {
        let position = self.builder.position;
        let first_instruction = self.builder.function.instructions.len();
        let first_function = self.callees.functions.len();
        let outcome = self.call_included(function, args, result);
        let place = |function: &mut Function, first: usize| {
            function.instructions[first..].iter_mut().for_each(|instruction| instruction.position = position);
        };
        place(&mut self.builder.function, first_instruction);
        self.callees.functions[first_function..].iter_mut().for_each(|function| place(function, 0));
        self.derivative.notes.included_calls.insert(position);
        self.derivative.notes.has_type_puns = true;
        outcome
    }
}
