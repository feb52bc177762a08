//! The intrinsics of warps, atomics, dynamic shared memory and wide accesses.

use super::cells::Cell;
use super::value::{Address, Origin, Val};
use super::{Flow, Lowering, ptx};
use crate::compiler::abi::MOST_DYNAMIC_SHARED_ALIGN;
use crate::compiler::input::Target;
use crate::compiler::ir::{Binary, Compare, Op, Type, Value, Variable};
use crate::compiler::layout::{Kind, Layout, Ty, integer};
use crate::tree::{Atomic, AtomicOp, Position, Primitive, Scope, Shuffle, Simt, Warp};
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering;

/// As they are declared, which ends with the strongest.
const ORDERINGS: [Ordering; 5] =
    [Ordering::Relaxed, Ordering::Release, Ordering::Acquire, Ordering::AcqRel, Ordering::SeqCst];
const SCOPES: [Scope; 3] = [Scope::Block, Scope::Device, Scope::System];

/// The widest access of a GPU.
const WIDEST: u64 = 16;

#[derive(Default)]
pub(super) struct State {
    /// Absent for the CPU.
    pub target: Option<Target>,
    /// Where the dynamic region was taken.
    pub claim: Option<Position>,
    /// The parameter for the address of each variable, by its number.
    pub variables: FxHashMap<u128, u32>,
    /// Those of the `ptx!` being lowered.
    pub operands: Vec<ptx::Operand>,
}

impl Lowering {
    pub(super) fn simt(&mut self, intrinsic: Simt, args: &[Val], ty: Ty) -> Flow<Val> {
        if self.options.is_checked && matches!(intrinsic, Simt::Shuffle(_) | Simt::MatchAny) {
            self.prefer_inlining()?;
        }
        let parts = match (intrinsic, args) {
            (Simt::Shuffle(mode), [mask, value, lane]) => return self.shuffle(mode, mask, value, lane),
            (Simt::MatchAny, [mask, value]) => vec![self.match_any(mask, value)?],
            (Simt::Atomic(_) | Simt::AtomicSub, [place, values @ .., ordering, scope]) => {
                let (ordering, scope) = (self.choice(ordering, &ORDERINGS)?, self.choice(scope, &SCOPES)?);
                return self.atomic(intrinsic, place, values, (ordering, scope), ty);
            }
            (Simt::Fence, [ordering, scope]) => {
                let (ordering, scope) = (self.choice(ordering, &ORDERINGS)?, self.choice(scope, &SCOPES)?);
                if ordering == Ordering::Relaxed {
                    return self.refuse("a fence cannot be `Relaxed`");
                }
                self.b.effect(Op::Primitive(Primitive::Fence(ordering, scope), Vec::new()));
                Vec::new()
            }
            (Simt::ClaimDynamicShared, []) => return self.claim_dynamic_shared(),
            (Simt::DynamicShared, []) => vec![self.dynamic_shared(&ty)?],
            (Simt::Variable, [variable]) => vec![self.device_variable(variable, &ty)?],
            (Simt::LoadWide, [pointer]) => return self.load_wide(pointer),
            (Simt::StoreWide, [pointer, value]) => return self.store_wide(pointer, value),
            (Simt::TargetSm, []) => {
                vec![self.b.constant(self.simt.target.map_or(0, Target::capability).into(), Type::I32)]
            }
            (Simt::Ptx(step), _) => return self.ptx(step, args, ty),
            _ => return self.bug(format!("{intrinsic:?} has the wrong arguments")),
        };
        Ok(Val::parts(ty, parts))
    }

    fn warp(&mut self, op: Warp, operands: Vec<Value>) -> Value {
        self.b.value(Op::Primitive(Primitive::Warp(op), operands), Type::I32)
    }

    fn words(&mut self, value: &Val, word: Type) -> Flow<(Vec<Cell>, Vec<Value>)> {
        let cells = self.cells(&value.ty)?;
        let values = self.take_cells(value, &cells);
        let words = self.pack_cells(&cells, &values, value.ty.size, word);
        Ok((cells, words))
    }

    fn shuffle(&mut self, mode: Shuffle, mask: &Val, value: &Val, lane: &Val) -> Flow<Val> {
        let (mask, lane) = (self.scalar(mask)?, self.scalar(lane)?);
        let (cells, mut words) = self.words(value, Type::I32)?;
        for word in &mut words {
            *word = self.warp(Warp::Shuffle(mode), vec![mask, *word, lane]);
        }
        let values = self.unpack_cells(&cells, &words);
        Ok(self.join_cells(value.ty.clone(), &cells, values))
    }

    fn match_any(&mut self, mask: &Val, value: &Val) -> Flow<Value> {
        // The bytes that its variant does not use hold anything.
        if value.ty.holds_enum(|ty| ty.leaves.is_none()) {
            return self.refuse("`match_any` cannot compare an enum with data: pass its fields");
        }
        let mask = self.scalar(mask)?;
        let (_, words) = self.words(value, if value.ty.size > 4 { Type::I64 } else { Type::I32 })?;
        Ok(words.into_iter().fold(mask, |equal, word| {
            let matches = self.warp(Warp::MatchAny, vec![mask, word]);
            self.b.binary(Binary::And, matches, equal)
        }))
    }

    /// The option that an enum names. The last serves for one that is known only at run time.
    fn choice<T: Copy>(&mut self, value: &Val, options: &[T]) -> Flow<T> {
        let tag = self.scalar(value)?;
        if self.b.known(tag).is_none() {
            self.prefer_inlining()?;
        }
        Ok(options[self.b.known(tag).map_or(usize::MAX, |tag| tag as usize).min(options.len() - 1)])
    }

    fn atomic(
        &mut self,
        intrinsic: Simt,
        place: &Val,
        values: &[Val],
        (ordering, scope): (Ordering, Scope),
        ty: Ty,
    ) -> Flow<Val> {
        use {AtomicOp::*, Ordering::*};
        let place = self.deref(place)?;
        let Some(&[(_, scalar)]) = place.ty.leaves.as_deref() else {
            return self.bug(format!("{:?} has no atomics", place.ty));
        };
        let mut values = values.iter().map(|value| self.scalar(value)).collect::<Flow<Vec<_>>>()?;
        let op = if let Simt::Atomic(op) = intrinsic {
            op
        } else {
            let zero = self.b.constant(0, scalar);
            let negate = if scalar.is_float() {
                Op::FNeg(values[0])
            } else {
                Op::Binary(Binary::Sub, zero, values[0])
            };
            values[0] = self.b.value(negate, scalar);
            Add
        };
        let op = match (op, ordering, &place.ty.kind) {
            (Load, Release | AcqRel, _) => return self.refuse(format!("a load cannot be `{ordering:?}`")),
            (Store, Acquire | AcqRel, _) => return self.refuse(format!("a store cannot be `{ordering:?}`")),
            (Add, _, Kind::Float) => FAdd,
            (UMin, _, Kind::Float) => FMin,
            (UMax, _, Kind::Float) => FMax,
            (UMin, _, Kind::Int { signed: true }) => SMin,
            (UMax, _, Kind::Int { signed: true }) => SMax,
            _ => op,
        };
        if op == CompareExchange {
            values.iter_mut().for_each(|value| *value = self.bits_of(*value));
        }
        let operands = [self.address(&place).pointer].into_iter().chain(values.iter().copied()).collect();
        let access = Op::Primitive(Primitive::Atomic(Atomic { op, ordering, scope }), operands);
        Ok(match op {
            Store => {
                self.b.effect(access);
                self.unit()
            }
            CompareExchange => {
                let found = self.b.value(access, self.b.function.type_of(values[0]));
                let (stored, found) =
                    (self.b.compare(Compare::Eq, found, values[0]), self.with_bits(found, scalar));
                let fields = vec![Val::parts(place.ty, vec![found]), self.truth(stored)];
                self.assemble(&ty, 0, fields)
            }
            _ => Val::parts(ty, vec![self.b.value(access, scalar)]),
        })
    }

    fn claim_dynamic_shared(&mut self) -> Flow<Val> {
        self.require_inlining("takes the dynamic shared memory")?;
        match self.simt.claim.replace(self.b.position) {
            None => Ok(self.unit()),
            Some(first) => self.refuse(format!(
                "the dynamic shared memory was already taken at {first}, and two views of it would alias: take \
                 it once and pass it on, or split it with `DynamicShared`"
            )),
        }
    }

    fn dynamic_shared(&mut self, pointer: &Ty) -> Flow<Value> {
        let Kind::Pointer { to, .. } = &pointer.kind else { return self.bug("a region is no pointer") };
        if to.align > MOST_DYNAMIC_SHARED_ALIGN {
            return self.refuse(format!(
                "`{to:?}` is aligned to {} bytes, but dynamic shared memory to at most {MOST_DYNAMIC_SHARED_ALIGN}",
                to.align
            ));
        }
        let start = Primitive::DynamicShared(to.align.max(WIDEST) as u16);
        Ok(self.b.value(Op::Primitive(start, Vec::new()), Type::Ptr))
    }

    fn device_variable(&mut self, variable: &Val, reference: &Ty) -> Flow<Value> {
        let number = self.scalar(variable)?;
        let (Some(number), &Kind::Pointer { ref to, mutable, .. }) = (self.b.known(number), &reference.kind)
        else {
            return self.refuse("call `get` on the `static` itself, and pass on the reference that it gives");
        };
        if let Some(&index) = self.simt.variables.get(&number) {
            return Ok(self.b.value(Op::Param(index), Type::Ptr));
        }
        self.demands.variables.push(Variable { number: number as usize, writable: mutable });
        self.simt.variables.insert(number, self.b.function.globals.params.len() as u32);
        let slice = self.parameter(&Layout::pointer(Layout::sequence(to.clone(), None), mutable, false))?;
        self.scalar(&slice)
    }

    /// Has `access` reach a place through words if its address allows, and otherwise through no words.
    fn at_widest(&mut self, place: &Val, access: impl Fn(&mut Self, Address, Option<Type>)) -> Flow<()> {
        let address = self.address(place);
        let width = 1 << (place.ty.size | WIDEST).trailing_zeros();
        // The CPU's own vectoriser needs no alignment.
        let Some(word) = integer(width).filter(|_| self.simt.target.is_some() && place.ty.portable) else {
            access(self, address, None);
            return Ok(());
        };
        let is_aligned = match width <= place.ty.align {
            true => self.b.constant(1, Type::Bool),
            false => self
                .b
                .value(Op::Primitive(Primitive::IsAligned(width as u8), vec![address.pointer]), Type::Bool),
        };
        let arm = |this: &mut Self, address, word| {
            access(this, address, word);
            Ok(this.unit())
        };
        let wide = Address { align: width, ..address };
        self.choose(is_aligned, |this| arm(this, wide, Some(word)), |this| arm(this, address, None)).map(drop)
    }

    fn load_wide(&mut self, pointer: &Val) -> Flow<Val> {
        let place = self.deref(pointer)?;
        let (ty, cells) = (place.ty.clone(), self.cells(&place.ty)?);
        let result = self.new_slot(ty.size, ty.align);
        self.at_widest(&place, |this, from, word| {
            let values = match word {
                Some(word) => {
                    let words = this.load_cells(from, &whole_words(ty.size, word));
                    this.unpack_cells(&cells, &words)
                }
                None => this.load_cells(from, &cells),
            };
            this.store_cells(result, &cells, &values);
        })?;
        Ok(self.read(Val::memory(ty, result, Origin::Temporary)))
    }

    fn store_wide(&mut self, pointer: &Val, value: &Val) -> Flow<Val> {
        let (place, size, cells) = (self.deref(pointer)?, value.ty.size, self.cells(&value.ty)?);
        let values = self.take_cells(value, &cells);
        self.at_widest(&place, |this, to, word| match word {
            Some(word) => {
                let words = this.pack_cells(&cells, &values, size, word);
                this.store_cells(to, &whole_words(size, word), &words);
            }
            None => this.store_cells(to, &cells, &values),
        })?;
        Ok(self.unit())
    }
}

fn whole_words(size: u64, word: Type) -> Vec<Cell> {
    (0..size).step_by(word.bytes() as usize).map(|offset| (offset, word)).collect()
}
