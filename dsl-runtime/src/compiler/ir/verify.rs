//! Checks that a module is well formed: visibility, nesting and types.
//!
//! It names the pass that broke a rule, where LLVM would fail much later or give wrong code.

use super::{Binary, Block, Cast, Compare, Function, Module, Op, Role, Type, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::{Atomic, AtomicOp, Primitive, TileOp, Warp};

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
    /// For each value, whether it can be an operand at this point.
    visible: Vec<bool>,
    /// For each block, whether an instruction that owns it has been met.
    seen: Vec<bool>,
    /// For each block, whether a `Break` at this point may name it.
    breakable: Vec<bool>,
}

/// The error is the first instruction that is wrong, and what is wrong with it.
type VerifyResult = std::result::Result<(), (Value, &'static str)>;

impl Verifier<'_> {
    fn block(&mut self, block: Block) -> VerifyResult {
        for &value in &self.function[block] {
            self.instruction(value)?;
            self.visible[value.index()] = self.function[value].ty.is_some();
        }
        for value in &self.function[block] {
            self.visible[value.index()] = false;
        }
        Ok(())
    }

    fn instruction(&mut self, value: Value) -> VerifyResult {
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
            if self.seen.get(block.index()) != Some(&false) {
                return Err((value, "does not own its block"));
            }
            self.seen[block.index()] = true;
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
        let type_of = |value| function.type_of(value);
        let types_of = |values: &[Value]| values.iter().map(|&value| type_of(value)).collect::<Vec<_>>();
        let gives = |ty| result == Some(ty);
        let has_no_result = result.is_none();
        match *op {
            Op::Const(bits) => result.is_some_and(|ty| bits <= ty.mask()),
            Op::Param(index) => globals.params.get(index as usize).is_some_and(|param| gives(param.ty())),
            Op::Argument(index) => function.arguments.get(index as usize).is_some_and(|&ty| gives(ty)),
            Op::SlotAddress(slot) => gives(Ptr) && slot.index() < function.slots.len(),
            Op::SharedAddress(shared) => gives(Ptr) && shared.index() < globals.shared.len(),
            Op::ConstantAddress(constant) => gives(Ptr) && constant.index() < globals.constants.len(),
            Op::Binary(op, a, b) => {
                let on_floats = matches!(op, Binary::FAdd | Binary::FSub | Binary::FMul | Binary::FDiv);
                let suits = if on_floats { type_of(a).is_float() } else { type_of(a).is_integer() };
                suits && gives(type_of(a)) && gives(type_of(b))
            }
            Op::FNeg(a) => type_of(a).is_float() && gives(type_of(a)),
            Op::Compare(op, a, b) => {
                let on_floats = matches!(op, Compare::FEq | Compare::FNe | Compare::FLt | Compare::FLe);
                gives(Bool) && type_of(a) == type_of(b) && type_of(a).is_float() == on_floats
            }
            Op::Overflows(_, a, b) => gives(Bool) && type_of(a) == type_of(b) && type_of(a).is_integer(),
            Op::Cast(cast, a) => result.is_some_and(|ty| is_valid_cast(cast, type_of(a), ty)),
            Op::Select { condition, then, otherwise } => {
                type_of(condition) == Bool && gives(type_of(then)) && gives(type_of(otherwise))
            }
            Op::Primitive(primitive, ref operands) => {
                is_valid_primitive(primitive, &types_of(operands), result)
            }
            Op::Offset { base, index, .. } => gives(Ptr) && type_of(base) == Ptr && type_of(index) == I64,
            Op::Load { address, align } => {
                result.is_some() && type_of(address) == Ptr && align.is_power_of_two()
            }
            Op::Store { address, align, .. } => {
                has_no_result && type_of(address) == Ptr && align.is_power_of_two()
            }
            Op::Copy { to, from, align, .. } => {
                has_no_result && type_of(to) == Ptr && type_of(from) == Ptr && align.is_power_of_two()
            }
            Op::LifetimeStart(address) => has_no_result && type_of(address) == Ptr,
            Op::Get(var) => function.vars.get(var.index()).is_some_and(|&ty| gives(ty)),
            Op::Set(var, value) => has_no_result && function.vars.get(var.index()) == Some(&type_of(value)),
            Op::If { condition, .. } | Op::Assume(condition) | Op::Audit(condition, _) => {
                has_no_result && type_of(condition) == Bool
            }
            Op::Scope(_) | Op::Loop(..) | Op::EachThread(_) | Op::Exit | Op::Poll | Op::Yield { .. } => {
                has_no_result
            }
            Op::Break(target) => has_no_result && self.breakable.get(target.index()) == Some(&true),
            Op::Call { callee, ref arguments, .. } => {
                let callee = self.module.functions.get(callee.index());
                gives(Bool)
                    && callee.is_some_and(|it| it.role != Role::Kernel && it.arguments == types_of(arguments))
            }
            Op::Output(whole, index) => self.outputs(whole).get(index as usize).is_some_and(|&ty| gives(ty)),
            Op::Return(ref values) => function.role != Role::Kernel && function.results == types_of(values),
            Op::Assembly(ref assembly, ref inputs) => {
                result.is_some() && assembly.inputs.len() == inputs.len()
            }
            // LLVM compares the types with the declaration.
            Op::Outside { .. } => true,
            Op::Check { holds, site, ref values } => {
                let is_site = site.index() < self.module.sites.len();
                has_no_result
                    && is_site
                    && type_of(holds) == Bool
                    && values.iter().all(|&value| type_of(value) == I64)
            }
            Op::BeginFault { ref indices, .. } if ![0, 6].contains(&indices.len()) => false,
            Op::BeginFault { site, bytes, .. } | Op::BeginPrint { site, bytes } => {
                gives(Ptr) && type_of(bytes) == I64 && site.index() < self.module.sites.len()
            }
            Op::Printf { format, arguments } => {
                has_no_result && type_of(format) == Ptr && type_of(arguments) == Ptr
            }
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
    let ty = result.unwrap_or(Bool);
    let has_signature = |from: &[Type], to| operands == from && result == to;
    // Whether it has this many operands, all of the result's type.
    let has_like_operands = |count: usize| has_signature(&[ty; 3][..count], Some(ty));
    match primitive {
        P::ThreadIdx(_) | P::BlockIdx(_) | P::BlockDim(_) | P::GridDim(_) => {
            ty == I64 && has_like_operands(0)
        }
        P::Barrier | P::GridBarrier | P::Fence(..) => has_signature(&[], None),
        P::BarrierCount => has_signature(&[Bool], Some(I32)),
        P::Warp(Warp::Shuffle(_)) => ty == I32 && has_like_operands(3),
        P::Warp(Warp::Ballot) => has_signature(&[I32, Bool], Some(I32)),
        P::Warp(Warp::Any | Warp::All) => has_signature(&[I32, Bool], Some(Bool)),
        P::Warp(Warp::MatchAny) => {
            has_signature(&[I32, I32], Some(I32)) || has_signature(&[I32, I64], Some(I32))
        }
        P::Warp(Warp::Sync) => has_signature(&[I32], None),
        P::Atomic(Atomic { op: AtomicOp::Store, .. }) => {
            matches!((operands, result), ([Ptr, _], None))
        }
        P::Atomic(Atomic { op, .. }) => has_signature(&[Ptr, ty, ty][..=op.values()], Some(ty)),
        P::IsAligned(_) | P::IsShared | P::IsGlobal => has_signature(&[Ptr], Some(Bool)),
        P::Contain | P::Survive | P::HasFaulted => has_signature(&[], Some(Bool)),
        P::Tile(TileOp::Together) => result.is_none(),
        P::Tile(TileOp::Barrier | TileOp::TakeTurn | TileOp::PassTurn) => has_signature(&[], None),
        P::Tile(TileOp::Uniform | TileOp::Slots) => has_signature(&[I64], Some(I64)),
        P::Tile(TileOp::IsLaunchAligned) => has_signature(&[], Some(Bool)),
        P::DynamicShared(_) => ty == Ptr && has_like_operands(0),
        P::DynamicSharedBytes => ty == I64 && has_like_operands(0),
        P::Sqrt | P::Abs | P::Floor | P::Ceil | P::Trunc | P::RoundTiesEven => {
            ty.is_float() && has_like_operands(1)
        }
        P::CopySign | P::Min | P::Max | P::Limit => ty.is_float() && has_like_operands(2),
        // A derivative replaces it.
        P::Graft => false,
        P::Fma => ty.is_float() && has_like_operands(3),
        P::FastExp2 | P::FastLog2 | P::FastSin | P::FastCos | P::FastTanh => {
            ty == Type::F32 && has_like_operands(1)
        }
        P::FastSqrt | P::FastRsqrt | P::FastRecip => ty == Type::F32 && has_like_operands(1),
        P::FastDiv => ty == Type::F32 && has_like_operands(2),
        P::CountOnes | P::LeadingZeros | P::TrailingZeros | P::ReverseBits => {
            ty.is_integer() && has_like_operands(1)
        }
        P::SwapBytes => ty.is_integer() && ty.bits() > 8 && has_like_operands(1),
        P::RotateLeft | P::RotateRight => ty.is_integer() && has_like_operands(2),
    }
}
