//! Pattern matching, in two steps: a test that gives a `bool`, and then, where that holds, the bindings.
//!
//! There is no decision tree. The arms of a `match` are tested in turn, and LLVM makes a switch of them where it can.

use super::value::{Address, RustValue};
use super::{Flow, Local, Lowering};
use crate::compiler::ir::{Binary, Compare, Type, Value};
use crate::compiler::layout::{Kind, Layout};
use crate::tree::{BindMode, CompareOp, Datum, LocalId, Pattern, PatternId, Term};

/// How the variables of a pattern get their values.
#[derive(Clone, Copy)]
struct Binding {
    /// Rust's default binding mode, which is by reference once a reference has been matched through.
    by_reference: bool,
    /// Whether the variables are shared by the alternatives of an or-pattern, and so live in memory.
    assigns: bool,
}

impl Lowering {
    fn pattern(&self, id: PatternId) -> Pattern {
        self.frame().body.tree.patterns[id as usize]
    }

    pub(super) fn is_variable(&self, id: PatternId) -> bool {
        matches!(self.pattern(id), Pattern::Bind { .. })
    }

    /// A pattern and all those within it.
    fn subpatterns(&self, id: PatternId) -> Vec<Pattern> {
        let mut found = Vec::new();
        let mut open = vec![id];
        while let Some(id) = open.pop() {
            let pattern = self.pattern(id);
            found.push(pattern);
            match pattern {
                Pattern::Bind { inner: Some(inner), .. } | Pattern::Deref(inner) => open.push(inner),
                Pattern::Fields { fields, .. } => open.extend(fields.iter().map(|&(_, inner)| inner)),
                Pattern::Tuple { front, back, .. } => open.extend(front.iter().chain(back)),
                Pattern::Slice { front, rest, back } => open.extend(front.iter().chain(back).chain(&rest)),
                Pattern::Or(choices) => open.extend(choices),
                _ => {}
            }
        }
        found
    }

    pub(super) fn variables(&self, id: PatternId) -> Vec<LocalId> {
        let local = |pattern| if let Pattern::Bind { local, .. } = pattern { Some(local) } else { None };
        self.subpatterns(id).into_iter().filter_map(local).collect()
    }

    pub(super) fn borrows_mutably(&self, id: PatternId) -> bool {
        self.subpatterns(id)
            .iter()
            .any(|pattern| matches!(pattern, Pattern::Bind { mode: BindMode::RefMut, .. }))
    }

    /// Whether `place` matches a pattern.
    pub(super) fn test_pattern(&mut self, id: PatternId, place: &RustValue) -> Flow<Value> {
        let pattern = self.pattern(id);
        match pattern {
            Pattern::Wild | Pattern::Bind { inner: None, .. } => {
                return Ok(self.builder.constant(1, Type::Bool));
            }
            Pattern::Bind { inner: Some(inner), .. } => return self.test_pattern(inner, place),
            Pattern::Deref(inner) => {
                let place = self.deref(place)?;
                return self.test_pattern(inner, &place);
            }
            Pattern::Or(choices) => {
                return self.combine(Binary::Or, choices, |this, &choice| this.test_pattern(choice, place));
            }
            _ => {}
        }
        let place = self.auto_deref(place.clone())?;
        let fits = match pattern {
            Pattern::Equal(term) => {
                let datum = self.term(term, &place.ty)?;
                return self.equals(&place, &datum);
            }
            Pattern::Range { start, end, inclusive } => {
                let below = if inclusive { CompareOp::Le } else { CompareOp::Lt };
                let mut holds = self.builder.constant(1, Type::Bool);
                for (limit, op) in [(start, CompareOp::Ge), (end, below)] {
                    let Some(limit) = limit else { continue };
                    let datum = self.term(limit, &place.ty)?;
                    let is_within = self.compare_with(op, &place, &datum)?;
                    holds = self.builder.binary(Binary::And, holds, is_within);
                }
                return Ok(holds);
            }
            Pattern::Slice { front, rest, back } => {
                let least = self.index_constant((front.len() + back.len()) as u64);
                let len = self.len(&place)?;
                self.builder.compare(if rest.is_some() { Compare::ULe } else { Compare::Eq }, least, len)
            }
            Pattern::Variant(name) if !matches!(place.ty.kind, Kind::Enum { .. }) => {
                let name = self.variant_name(name)?;
                return self.refuse(format!(
                    "kernels tell constants from variants by their case: write `{name}` all in capitals"
                ));
            }
            Pattern::Variant(variant) | Pattern::Fields { variant, .. } | Pattern::Tuple { variant, .. } => {
                let variant = self.variant(&place.ty, variant)?;
                self.is_variant(&place, variant)
            }
            _ => return self.bug("a pattern is out of place"),
        };
        let always =
            |pattern: &Pattern| matches!(pattern, Pattern::Wild | Pattern::Bind { .. } | Pattern::Deref(_));
        if self.subpatterns(id)[1..].iter().all(always) {
            return Ok(fits);
        }
        // The parts exist only if the variant or the length fits.
        self.short_circuit_and(fits, |this| {
            let parts = this.subpattern_places(pattern, &place)?;
            this.combine(Binary::And, parts, |this, (inner, part)| this.test_pattern(inner, &part))
        })
    }

    /// The `And` or the `Or` of a test of each item.
    fn combine<T>(
        &mut self,
        op: Binary,
        items: impl IntoIterator<Item = T>,
        mut test: impl FnMut(&mut Self, T) -> Flow<Value>,
    ) -> Flow<Value> {
        let mut combined = self.builder.constant((op == Binary::And).into(), Type::Bool);
        for item in items {
            let holds = test(self, item)?;
            combined = self.builder.binary(op, combined, holds);
        }
        Ok(combined)
    }

    fn term(&mut self, term: Term, ty: &Layout) -> Flow<Datum> {
        match term {
            Term::Number(number) => Ok(Datum::Bits(super::constant::bits(number, ty))),
            Term::Constant(fact) => Ok(self.evaluate(fact)?.value),
        }
    }

    fn compare_with(&mut self, op: CompareOp, place: &RustValue, datum: &Datum) -> Flow<Value> {
        let value = self.scalar(place)?;
        let Some(bits) = datum.bits() else {
            return self.bug("a limit is no scalar");
        };
        let limit = self.builder.constant(bits, self.builder.function.type_of(value));
        Ok(self.compare_scalars(op, &place.ty, value, limit))
    }

    /// Matches a constant, field by field.
    fn equals(&mut self, place: &RustValue, datum: &Datum) -> Flow<Value> {
        if let Datum::Reference(target) = datum {
            return self.equals(place, target);
        }
        let place = self.auto_deref(place.clone())?;
        let datum = datum.unpacked();
        let Some((variant, items)) = datum.parts() else {
            return self.compare_with(CompareOp::Eq, &place, &datum);
        };
        let fits = if place.ty.element().is_some() {
            let len = self.len(&place)?;
            let wanted = self.index_constant(items.len() as u64);
            self.builder.compare(Compare::Eq, len, wanted)
        } else {
            self.is_variant(&place, variant)
        };
        self.short_circuit_and(fits, |this| {
            this.combine(Binary::And, (0..).zip(items), |this, (index, item): (u64, _)| {
                let at = this.index_constant(index);
                let part = match place.ty.fields(variant).get(index as usize) {
                    Some(field) => this.project(&place, field),
                    None => this.element(&place, at)?,
                };
                this.equals(&part, item)
            })
        })
    }

    /// The patterns directly within one, each with its part of `place`.
    fn subpattern_places(
        &mut self,
        pattern: Pattern,
        place: &RustValue,
    ) -> Flow<Vec<(PatternId, RustValue)>> {
        match pattern {
            Pattern::Fields { variant, fields } => {
                let variant = self.variant(&place.ty, variant)?;
                fields.iter().map(|&(name, inner)| Ok((inner, self.field(place, variant, name)?))).collect()
            }
            Pattern::Tuple { variant, front, back } => {
                let fields = place.ty.fields(self.variant(&place.ty, variant)?);
                let pairs = front.iter().zip(fields).chain(back.iter().rev().zip(fields.iter().rev()));
                Ok(pairs.map(|(&inner, field)| (inner, self.project(place, field))).collect())
            }
            Pattern::Slice { front, rest, back } => {
                let len = self.len(place)?;
                let mut parts = Vec::new();
                for (index, &inner) in (0..).zip(front) {
                    let index = self.index_constant(index);
                    parts.push((inner, self.element(place, index)?));
                }
                for (from_end, &inner) in (1..).zip(back.iter().rev()) {
                    let index = self.builder.binary_with(Binary::Sub, len, from_end);
                    parts.push((inner, self.element(place, index)?));
                }
                if let Some(rest) = rest {
                    let middle = self.subslice(place, front.len() as u64, back.len() as u64)?;
                    parts.push((rest, middle));
                }
                Ok(parts)
            }
            _ => Ok(Vec::new()),
        }
    }

    /// An array or slice without its ends.
    fn subslice(&mut self, place: &RustValue, front: u64, back: u64) -> Flow<RustValue> {
        let start = self.index_constant(front);
        let len = self.len(place)?;
        let first = self.element(place, start)?;
        let address = self.address(&first);
        let (count, len) = match place.ty.kind {
            Kind::Array(_, count) => (Some(count - front - back), None),
            _ => (None, Some(self.builder.binary_with(Binary::Sub, len, (front + back).into()))),
        };
        Ok(RustValue::in_memory(Layout::sequence(first.ty, count), Address { len, ..address }, place.origin))
    }

    /// Binds the variables of a pattern that `place` matches.
    pub(super) fn bind(&mut self, id: PatternId, place: &RustValue) -> Flow<()> {
        let place = self.with_stable_address(place.clone());
        self.bind_as(id, &place, Binding { by_reference: false, assigns: false })
    }

    fn bind_as(&mut self, id: PatternId, place: &RustValue, binding: Binding) -> Flow<()> {
        match self.pattern(id) {
            Pattern::Bind { local, mode, inner: None } => self.bind_variable(local, mode, place, binding),
            Pattern::Bind { local, mode, inner: Some(inner) } => {
                let place = place.clone().shared();
                self.bind_as(inner, &place, binding)?;
                self.bind_variable(local, mode, &place, binding)
            }
            _ if self.variables(id).is_empty() => Ok(()),
            Pattern::Deref(inner) => {
                let place = self.deref(place)?;
                self.bind_as(inner, &place, Binding { by_reference: false, ..binding })
            }
            Pattern::Or(choices) => {
                if !binding.assigns {
                    for local in self.variables(id) {
                        self.frame_mut().locals[local as usize] = Local::Pending(None);
                    }
                }
                self.bind_first(choices, place, Binding { assigns: true, ..binding })?;
                Ok(())
            }
            pattern => {
                let binding = Binding {
                    by_reference: binding.by_reference || place.ty.referent().is_some(),
                    ..binding
                };
                let place = self.auto_deref(place.clone())?;
                for (inner, part) in self.subpattern_places(pattern, &place)? {
                    self.bind_as(inner, &part, binding)?;
                }
                Ok(())
            }
        }
    }

    /// Binds by the first alternative that matches.
    fn bind_first(&mut self, choices: &[PatternId], place: &RustValue, binding: Binding) -> Flow<RustValue> {
        let Some((&first, rest)) = choices.split_first() else { return Ok(self.unit()) };
        let matches = if rest.is_empty() {
            self.builder.constant(1, Type::Bool)
        } else {
            self.test_pattern(first, place)?
        };
        let then = |this: &mut Self| {
            this.bind_as(first, place, binding)?;
            Ok(this.unit())
        };
        self.if_else(matches, then, |this| this.bind_first(rest, place, binding))
    }

    fn bind_variable(
        &mut self,
        local: LocalId,
        mode: BindMode,
        place: &RustValue,
        binding: Binding,
    ) -> Flow<()> {
        let value = match mode {
            BindMode::RefMut => self.borrow(place, true)?,
            BindMode::Ref => self.borrow(place, false)?,
            BindMode::Plain if binding.by_reference => self.borrow(place, false)?,
            BindMode::Plain | BindMode::Mut => self.read(place.clone()),
        };
        if binding.assigns {
            return self.set_local(local, value);
        }
        let variable =
            if mode == BindMode::Mut { self.mutable_place(&value) } else { self.immutable_variable(value) };
        self.frame_mut().locals[local as usize] = Local::Bound(variable);
        Ok(())
    }
}
