//! The dispatch on the intrinsics of the GPU's programming model, with dynamic shared memory and device variables.
//!
//! The larger groups have files of their own: `warp`, `atomic`, `wide` and `ptx`.

use super::value::RustValue;
use super::wide::WIDEST;
use super::{Flow, Lowering, ptx};
use crate::compiler::abi::MOST_DYNAMIC_SHARED_ALIGN;
use crate::compiler::input::Target;
use crate::compiler::ir::{Op, Type, Value, Variable};
use crate::compiler::layout::{Kind, Layout, Ty};
use crate::tree::{Position, Primitive, Simt};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct SimtState {
    /// Where the dynamic shared memory was taken.
    pub claim: Option<Position>,
    /// The parameter for the address of each variable, by its number.
    pub variables: FxHashMap<u128, u32>,
    /// The operands of the `ptx!` being lowered.
    pub operands: Vec<ptx::Operand>,
    /// The closures of the enclosing [`TileStep::WithChore`](crate::tree::TileStep::WithChore)s, each with the number
    /// of loops around it.
    pub chores: Vec<(RustValue, usize)>,
    /// The result of [`TileStep::Warp`](crate::tree::TileStep::Warp).
    pub warp: Option<Value>,
}

impl Lowering {
    pub(super) fn simt(&mut self, intrinsic: Simt, args: &[RustValue], ty: Ty) -> Flow<RustValue> {
        if self.options.is_checked && matches!(intrinsic, Simt::Shuffle(_) | Simt::MatchAny) {
            self.prefer_inlining()?;
        }
        let leaf_values = match (intrinsic, args) {
            (Simt::Shuffle(mode), [mask, value, lane]) => return self.shuffle(mode, mask, value, lane),
            (Simt::MatchAny, [mask, value]) => vec![self.match_any(mask, value)?],
            (Simt::Atomic(_) | Simt::AtomicSub, [place, values @ .., ordering, scope]) => {
                return self.atomic(intrinsic, place, values, ordering, scope, ty);
            }
            (Simt::Fence, [ordering, scope]) => {
                self.fence(ordering, scope)?;
                Vec::new()
            }
            (Simt::ClaimDynamicShared, []) => return self.claim_dynamic_shared(),
            (Simt::DynamicShared, []) => vec![self.dynamic_shared(&ty)?],
            (Simt::Variable, [variable]) => vec![self.device_variable(variable, &ty)?],
            (Simt::LoadWide, [pointer]) => return self.load_wide(pointer),
            (Simt::StoreWide, [pointer, value]) => return self.store_wide(pointer, value),
            (Simt::TargetSm, []) => {
                // A derivative can follow the library's portable code.
                let is_hidden =
                    self.options.is_for_derivative && self.is_in_library() && !self.derivative.is_in_maths;
                let target = self.options.target.filter(|_| !is_hidden);
                vec![self.builder.constant(target.map_or(0, Target::capability).into(), Type::I32)]
            }
            (Simt::Ptx(step), _) => return self.ptx(step, args, ty),
            (Simt::Tile(step), _) => return self.tile_step(step, args, ty),
            _ => return self.bug(format!("{intrinsic:?} has the wrong arguments")),
        };
        Ok(RustValue::from_leaves(ty, leaf_values))
    }

    fn claim_dynamic_shared(&mut self) -> Flow<RustValue> {
        self.require_inlining("takes the dynamic shared memory")?;
        match self.simt.claim.replace(self.builder.position) {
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
        Ok(self.builder.value(Op::Primitive(start, Vec::new()), Type::Ptr))
    }

    fn device_variable(&mut self, variable: &RustValue, reference: &Ty) -> Flow<Value> {
        let number = self.scalar(variable)?;
        let Some(number) = self.builder.known(number) else {
            return self.refuse("call `get` on the `static` itself, and pass on the reference that it gives");
        };
        let Kind::Pointer { ref to, mutable, .. } = reference.kind else {
            return self.bug("a device variable is no reference");
        };
        if let Some(&index) = self.simt.variables.get(&number) {
            return Ok(self.builder.value(Op::Param(index), Type::Ptr));
        }
        self.demands.variables.push(Variable { number: number as usize, writable: mutable });
        self.simt.variables.insert(number, self.builder.function.globals.params.len() as u32);
        let slice = self.parameter(&Layout::pointer(Layout::sequence(to.clone(), None), mutable, false))?;
        self.scalar(&slice)
    }
}
