//! Checks that a module is well formed: visibility, nesting and types.

use super::{Binary, Block, Cast, Compare, Function, Module, Op, Role, Type, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::{Atomic, AtomicOp, Primitive, Warp};

impl Module {
    /// `stage` names what made the module. A failure is a bug there.
    pub fn verify(&self, stage: &str) -> Result<()> {
        for function in &self.functions {
            let mut verifier = Verifier {
                module: self,
                function,
                visible: vec![false; function.instructions.len()],
                seen: vec![false; function.blocks.len()],
                breakable: vec![false; function.blocks.len()],
            };
            if let Err((value, problem)) = verifier.block(function.body) {
                let message = format!(
                    "a bug in Terrane: after {stage}, {value} of `{}` {problem}: {:?}",
                    function.name, function[value]
                );
                return Err(Error::new(ErrorKind::Internal, message));
            }
        }
        Ok(())
    }
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    visible: Vec<bool>,
    seen: Vec<bool>,
    breakable: Vec<bool>,
}

type Verdict = std::result::Result<(), (Value, &'static str)>;

impl Verifier<'_> {
    fn block(&mut self, block: Block) -> Verdict {
        for &value in &self.function[block] {
            self.instruction(value)?;
            self.visible[value.index()] = self.function[value].ty.is_some();
        }
        self.function[block].iter().for_each(|value| self.visible[value.index()] = false);
        Ok(())
    }

    fn instruction(&mut self, value: Value) -> Verdict {
        let op = &self.function[value].op;
        if op.any_operand(|operand| self.visible.get(operand.index()) != Some(&true)) {
            return Err((value, "uses a value that is not visible"));
        }
        if !self.is_well_typed(op, self.function[value].ty) {
            return Err((value, "has a wrong type or handle"));
        }
        if matches!(op, Op::Return(_)) && self.function[self.function.body].last() != Some(&value) {
            return Err((value, "does not end its function"));
        }
        let mut blocks = Vec::new();
        op.each_block(|block| blocks.push(block));
        for block in blocks {
            if self.seen.get_mut(block.index()).is_none_or(|seen| std::mem::replace(seen, true)) {
                return Err((value, "does not own its block"));
            }
            self.breakable[block.index()] = !matches!(op, Op::If { .. });
            self.block(block)?;
            self.breakable[block.index()] = false;
        }
        Ok(())
    }

    fn is_well_typed(&self, op: &Op, result: Option<Type>) -> bool {
        use Type::{Bool, I64, Ptr};
        let function = self.function;
        let globals = &function.globals;
        let of = |value| function.type_of(value);
        let all_of = |values: &[Value]| values.iter().map(|&value| of(value)).collect::<Vec<_>>();
        let gives = |ty| result == Some(ty);
        let is_effect = result.is_none();
        match *op {
            Op::Const(bits) => result.is_some_and(|ty| bits <= ty.mask()),
            Op::Param(index) => globals.params.get(index as usize).is_some_and(|param| gives(param.ty())),
            Op::Argument(index) => function.arguments.get(index as usize).is_some_and(|&ty| gives(ty)),
            Op::SlotAddress(slot) => gives(Ptr) && slot.index() < function.slots.len(),
            Op::SharedAddress(shared) => gives(Ptr) && shared.index() < globals.shared.len(),
            Op::ConstantAddress(constant) => gives(Ptr) && constant.index() < globals.constants.len(),
            Op::Binary(op, a, b) | Op::Relaxed(op, a, b) => {
                let on_floats = matches!(op, Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv);
                let suits = if on_floats { of(a).is_float() } else { of(a).is_integer() };
                suits && gives(of(a)) && gives(of(b))
            }
            Op::FNeg(a) => of(a).is_float() && gives(of(a)),
            Op::Compare(op, a, b) => {
                let on_floats = matches!(op, Compare::FEq | Compare::FNe | Compare::FLt | Compare::FLe);
                gives(Bool) && of(a) == of(b) && of(a).is_float() == on_floats
            }
            Op::Overflows(_, a, b) => gives(Bool) && of(a) == of(b) && of(a).is_integer(),
            Op::Cast(cast, a) => result.is_some_and(|ty| is_valid_cast(cast, of(a), ty)),
            Op::Select { condition, then, otherwise } => {
                of(condition) == Bool && gives(of(then)) && gives(of(otherwise))
            }
            Op::Primitive(primitive, ref operands) => {
                is_valid_primitive(primitive, &all_of(operands), result)
            }
            Op::Offset { base, index, .. } => gives(Ptr) && of(base) == Ptr && of(index) == I64,
            Op::Load { address, align } => !is_effect && of(address) == Ptr && align.is_power_of_two(),
            Op::Store { address, align, .. } => is_effect && of(address) == Ptr && align.is_power_of_two(),
            Op::Copy { to, from, align, .. } => {
                is_effect && of(to) == Ptr && of(from) == Ptr && align.is_power_of_two()
            }
            Op::LifetimeStart(address) => is_effect && of(address) == Ptr,
            Op::Get(var) => function.vars.get(var.index()).is_some_and(|&ty| gives(ty)),
            Op::Set(var, value) => is_effect && function.vars.get(var.index()) == Some(&of(value)),
            Op::If { condition, .. } | Op::Assume(condition) | Op::Audit(condition, _) => {
                is_effect && of(condition) == Bool
            }
            Op::Scope(_) | Op::Loop(..) | Op::EachThread(_) | Op::Exit | Op::Poll | Op::Yield { .. } => {
                is_effect
            }
            Op::Break(target) => is_effect && self.breakable.get(target.index()) == Some(&true),
            Op::Call { callee, ref arguments, .. } => {
                let callee = self.module.functions.get(callee.index());
                gives(Bool)
                    && callee.is_some_and(|it| it.role != Role::Kernel && it.arguments == all_of(arguments))
            }
            Op::Output(whole, index) => self.outputs(whole).get(index as usize).is_some_and(|&ty| gives(ty)),
            Op::Return(ref values) => function.role != Role::Kernel && function.results == all_of(values),
            Op::Assembly(ref assembly, ref inputs) => !is_effect && assembly.inputs.len() == inputs.len(),
            // LLVM compares the types with the declaration.
            Op::Outside { .. } => true,
            Op::Check { holds, site, ref values } => {
                let is_site = site.index() < self.module.sites.len();
                is_effect && is_site && of(holds) == Bool && values.iter().all(|&value| of(value) == I64)
            }
            Op::BeginFault { site, bytes } | Op::BeginPrint { site, bytes } => {
                gives(Ptr) && of(bytes) == I64 && site.index() < self.module.sites.len()
            }
            Op::Printf { format, arguments } => is_effect && of(format) == Ptr && of(arguments) == Ptr,
        }
    }

    /// The types that an [`Op::Output`] can take from an instruction.
    fn outputs(&self, whole: Value) -> &[Type] {
        match &self.function[whole].op {
            Op::Call { callee, .. } => &self.module[*callee].results,
            Op::Assembly(assembly, _) => &assembly.outputs,
            _ => &[],
        }
    }
}

fn is_valid_cast(cast: Cast, from: Type, to: Type) -> bool {
    let integers = from.is_integer() && to.is_integer();
    match cast {
        Cast::Truncate => integers && from.bits() > to.bits(),
        Cast::ZeroExtend | Cast::SignExtend => integers && from.bits() < to.bits(),
        Cast::UnsignedToFloat | Cast::SignedToFloat => from.is_integer() && to.is_float(),
        Cast::FloatToUnsigned | Cast::FloatToSigned => from.is_float() && to.is_integer(),
        Cast::FloatToFloat => from.is_float() && to.is_float() && from != to,
        Cast::Bits => from.bits() == to.bits() && from.is_integer() != to.is_integer(),
    }
}

fn is_valid_primitive(primitive: Primitive, operands: &[Type], result: Option<Type>) -> bool {
    use Primitive as P;
    use Type::{Bool, I32, I64, Ptr};
    let (is, ty) = (|from: &[Type], to| operands == from && result == to, result.unwrap_or(Bool));
    let (count, fits) = match primitive {
        P::ThreadIdx(_) | P::BlockIdx(_) | P::BlockDim(_) | P::GridDim(_) => (0, ty == Type::I64),
        P::Barrier | P::GridBarrier | P::Fence(..) => return is(&[], None),
        P::BarrierCount => return is(&[Bool], Some(I32)),
        P::Warp(Warp::Shuffle(_)) => (3, ty == I32),
        P::Warp(Warp::Ballot) => return is(&[I32, Bool], Some(I32)),
        P::Warp(Warp::Any | Warp::All) => return is(&[I32, Bool], Some(Bool)),
        P::Warp(Warp::MatchAny) => return is(&[I32, I32], Some(I32)) || is(&[I32, I64], Some(I32)),
        P::Warp(Warp::Sync) => return is(&[I32], None),
        P::Atomic(Atomic { op: AtomicOp::Store, .. }) => {
            return matches!((operands, result), ([Ptr, _], None));
        }
        P::Atomic(Atomic { op, .. }) => return is(&[Ptr, ty, ty][..=op.values()], Some(ty)),
        P::IsAligned(_) | P::IsShared | P::IsGlobal => return is(&[Ptr], Some(Bool)),
        P::Contain | P::Survive | P::HasFaulted => return is(&[], Some(Bool)),
        P::DynamicShared(_) => (0, ty == Ptr),
        P::DynamicSharedBytes => (0, ty == I64),
        P::Sqrt | P::Abs | P::Floor | P::Ceil | P::Trunc | P::RoundTiesEven => (1, ty.is_float()),
        P::CopySign | P::Min | P::Max | P::Limit => (2, ty.is_float()),
        P::Fma => (3, ty.is_float()),
        P::FastExp2 | P::FastLog2 | P::FastSin | P::FastCos | P::FastTanh => (1, ty == Type::F32),
        P::FastSqrt | P::FastRsqrt | P::FastRecip => (1, ty == Type::F32),
        P::FastDiv => (2, ty == Type::F32),
        P::CountOnes | P::LeadingZeros | P::TrailingZeros | P::ReverseBits => (1, ty.is_integer()),
        P::SwapBytes => (1, ty.is_integer() && ty.bits() > 8),
        P::RotateLeft | P::RotateRight => (2, ty.is_integer()),
    };
    fits && is(&[ty; 3][..count], Some(ty))
}
