//! Atomics and fences.
//!
//! What the GPU has an instruction for is written as PTX, as LLVM's versions differ in which orderings and
//! scopes they keep. The rest is left to LLVM, between fences.

use super::ptx::register;
use super::{Emitter, Machine, llvm_type};
use crate::compiler::ir::{Space, Type, Value};
use crate::compiler::patch::{exact_float_add, is_native_add_exact};
use crate::tree::{Atomic, AtomicOp, Scope};
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

impl Emitter<'_> {
    pub(super) fn atomic(&mut self, value: Value, atomic: Atomic, operands: &[Value]) -> String {
        let ty = self.function.type_of(operands.get(1).copied().unwrap_or(value));
        match (self.machine, self.analyses.addresses.space(operands[0])) {
            (Machine::Cpu, _) => self.llvm_atomic(atomic.op, atomic.ordering, operands, ty),
            (_, Space::Private) => self.non_atomic_update(atomic.op, operands, ty),
            (_, Space::Unknown) => self.generic_atomic(value, atomic, operands, ty),
            (_, space) => self.gpu_atomic(value, atomic, operands, ty, space),
        }
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) -> String {
        if self.machine == Machine::Cpu {
            line!(self, "fence {}", llvm_ordering(ordering));
        } else {
            let kind = if ordering == SeqCst { "sc" } else { "acq_rel" };
            let scope = ptx_scope(scope);
            line!(self, r#"call void asm sideeffect "fence.{kind}.{scope};", "~{{memory}}"() nounwind"#);
        }
        String::new()
    }

    /// An atomic on local memory would end the context, so the address is tested. LLVM often knows the answer.
    fn generic_atomic(&mut self, value: Value, atomic: Atomic, operands: &[Value], ty: Type) -> String {
        let private = self.fresh_name("private");
        let common = self.fresh_name("common");
        let join = self.fresh_name("updated");
        let is_local = self.call("i1", "llvm.nvvm.isspacep.local", &[self.typed(operands[0])]);
        line!(self, "br i1 {is_local}, label %{private}, label %{common}");
        self.label(&private);
        let own = self.non_atomic_update(atomic.op, operands, ty);
        line!(self, "br label %{join}");
        self.label(&common);
        let found = self.gpu_atomic(value, atomic, operands, ty, Space::Unknown);
        self.fall_into(&join);
        if found.is_empty() {
            return found;
        }
        assign!(self, "phi {} [{own}, %{private}], [{found}, %{common}]", llvm_type(ty))
    }

    /// No other thread can reach local memory, so a load and a store will do.
    fn non_atomic_update(&mut self, op: AtomicOp, operands: &[Value], ty: Type) -> String {
        let address = self.typed(operands[0]);
        let name = llvm_type(ty);
        let old = assign!(self, "load {name}, {address}");
        let old = assign!(self, "freeze {name} {old}");
        let Some(&last) = operands[1..].last() else { return old };
        let first = self.name(operands[1]).to_owned();
        let value = self.name(last).to_owned();
        let new = match op {
            AtomicOp::Load | AtomicOp::Store | AtomicOp::Swap => value,
            AtomicOp::CompareExchange => {
                let matches = assign!(self, "icmp eq {name} {old}, {first}");
                assign!(self, "select i1 {matches}, {name} {value}, {name} {old}")
            }
            AtomicOp::Add | AtomicOp::FAdd | AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => {
                assign!(self, "{} {name} {old}, {value}", llvm_name(op))
            }
            _ => {
                let function = format!("llvm.{}.{}", extremum(op), super::suffix(ty));
                self.call(name, &function, &[format!("{name} {old}"), format!("{name} {value}")])
            }
        };
        line!(self, "store {name} {new}, {address}");
        old
    }

    /// Gives no name if the instruction has no result.
    fn gpu_atomic(
        &mut self,
        value: Value,
        atomic: Atomic,
        operands: &[Value],
        ty: Type,
        space: Space,
    ) -> String {
        let Atomic { op, ordering, scope } = atomic;
        let acquires = op != AtomicOp::Store && matches!(ordering, Acquire | AcqRel | SeqCst);
        let releases = op != AtomicOp::Load && matches!(ordering, Release | AcqRel | SeqCst);
        let is_native = ty.bytes() >= 4 && !matches!(op, AtomicOp::FMin | AtomicOp::FMax);
        if ordering == SeqCst || releases && !is_native {
            self.fence(ordering, scope);
        }
        if !is_native {
            let found = self.llvm_atomic(op, Relaxed, operands, ty);
            if acquires {
                self.fence(Acquire, scope);
            }
            return found;
        }
        let semantics = match (acquires, releases) {
            (false, false) => "relaxed",
            (false, true) => "release",
            (true, false) => "acquire",
            (true, true) => "acq_rel",
        };
        let may_flush = op == AtomicOp::FAdd && ty == Type::F32 && self.may_flush(space, operands[1]);
        let (space, address) = self.cast_to_space(space, operands[0]);
        let place = format!("{}{space}", ptx_scope(scope));
        let how = format!("{semantics}.{place}");
        let bits = ty.bits();
        let is_needed = acquires || self.analyses.liveness.is_used(value);
        let has_result = match op {
            AtomicOp::Store => false,
            AtomicOp::Load | AtomicOp::CompareExchange | AtomicOp::Swap => true,
            _ => is_needed,
        };
        let name = ptx_name(op);
        let instruction = match op {
            AtomicOp::Load => format!("ld.{how}.b{bits} $0, [$1];"),
            AtomicOp::Store => format!("st.{how}.b{bits} [$0], $1;"),
            AtomicOp::CompareExchange => format!("atom.{how}.{name}{bits} $0, [$1], $2, $3;"),
            _ if may_flush && has_result => {
                format!("{{ {} }}", exact_float_add(semantics, &place, Some("$0"), "[$1]", "$2"))
            }
            _ if may_flush => format!("{{ {} }}", exact_float_add(semantics, &place, None, "[$0]", "$1")),
            _ if has_result => format!("atom.{how}.{name}{bits} $0, [$1], $2;"),
            _ => format!("red.{how}.{name}{bits} [$0], $1;"),
        };
        let mut arguments = vec![address];
        arguments.extend(operands[1..].iter().map(|&operand| self.typed(operand)));
        let inputs = format!("l{}", format!(",{}", register(ty)).repeat(op.values()));
        // A relaxed access orders nothing but its own address.
        let effects = if ordering == Relaxed { " memory(argmem: readwrite)" } else { "" };
        let rest = format!(r#"{inputs},~{{memory}}"({}) nounwind{effects}"#, arguments.join(", "));
        if has_result {
            return assign!(
                self,
                r#"call {} asm sideeffect "{instruction}", "={},{rest}"#,
                llvm_type(ty),
                register(ty)
            );
        }
        line!(self, r#"call void asm sideeffect "{instruction}", "{rest}"#);
        String::new()
    }

    /// Whether the GPU's own addition of this `f32` could lose a subnormal.
    fn may_flush(&self, space: Space, addend: Value) -> bool {
        let is_exact = |bits: u128| is_native_add_exact(f32::from_bits(bits as u32));
        space != Space::Shared && !self.function.known(addend).is_some_and(is_exact)
    }

    /// A space's name in PTX, and a typed address within it.
    fn cast_to_space(&mut self, space: Space, address: Value) -> (&'static str, String) {
        let (name, pointer) = match space {
            Space::Global => (".global", "ptr addrspace(1)"),
            Space::Shared => (".shared", "ptr addrspace(3)"),
            Space::Private | Space::Unknown => return ("", self.typed(address)),
        };
        let cast = assign!(self, "addrspacecast {} to {pointer}", self.typed(address));
        (name, format!("{pointer} {cast}"))
    }

    fn llvm_atomic(&mut self, op: AtomicOp, ordering: Ordering, operands: &[Value], ty: Type) -> String {
        let address = self.typed(operands[0]);
        let name = llvm_type(ty);
        let order = llvm_ordering(ordering);
        let values = operands[1..].iter().map(|&value| self.typed(value)).collect::<Vec<_>>().join(", ");
        let align = ty.bytes();
        let found = match op {
            AtomicOp::Store => {
                line!(self, "store atomic {values}, {address} {order}, align {align}");
                return String::new();
            }
            AtomicOp::Load => assign!(self, "load atomic {name}, {address} {order}, align {align}"),
            AtomicOp::CompareExchange => {
                let failure = match ordering {
                    Release => "monotonic",
                    AcqRel => "acquire",
                    _ => order,
                };
                let pair = assign!(self, "cmpxchg {address}, {values} {order} {failure}, align {align}");
                assign!(self, "extractvalue {{{name}, i1}} {pair}, 0")
            }
            _ => assign!(self, "atomicrmw {} {address}, {values} {order}, align {align}", llvm_name(op)),
        };
        assign!(self, "freeze {name} {found}")
    }
}

/// An update's name in LLVM's `atomicrmw`.
fn llvm_name(op: AtomicOp) -> &'static str {
    match op {
        AtomicOp::Load | AtomicOp::Store | AtomicOp::CompareExchange => "",
        AtomicOp::Swap => "xchg",
        AtomicOp::Add => "add",
        AtomicOp::And => "and",
        AtomicOp::Or => "or",
        AtomicOp::Xor => "xor",
        AtomicOp::UMin => "umin",
        AtomicOp::UMax => "umax",
        AtomicOp::SMin => "min",
        AtomicOp::SMax => "max",
        AtomicOp::FAdd => "fadd",
        AtomicOp::FMin => "fmin",
        AtomicOp::FMax => "fmax",
    }
}

/// An update's name in PTX's `atom` and `red`, up to its width.
fn ptx_name(op: AtomicOp) -> &'static str {
    match op {
        AtomicOp::Load | AtomicOp::Store | AtomicOp::FMin | AtomicOp::FMax => "",
        AtomicOp::Swap => "exch.b",
        AtomicOp::CompareExchange => "cas.b",
        AtomicOp::Add => "add.u",
        AtomicOp::And => "and.b",
        AtomicOp::Or => "or.b",
        AtomicOp::Xor => "xor.b",
        AtomicOp::UMin => "min.u",
        AtomicOp::UMax => "max.u",
        AtomicOp::SMin => "min.s",
        AtomicOp::SMax => "max.s",
        AtomicOp::FAdd => "add.f",
    }
}

/// The LLVM intrinsic for a minimum or a maximum.
fn extremum(op: AtomicOp) -> &'static str {
    match op {
        AtomicOp::SMin => "smin",
        AtomicOp::SMax => "smax",
        AtomicOp::FMin => "minnum",
        AtomicOp::FMax => "maxnum",
        _ => llvm_name(op),
    }
}

fn llvm_ordering(ordering: Ordering) -> &'static str {
    match ordering {
        Relaxed => "monotonic",
        Release => "release",
        Acquire => "acquire",
        AcqRel => "acq_rel",
        _ => "seq_cst",
    }
}

fn ptx_scope(scope: Scope) -> &'static str {
    match scope {
        Scope::Block => "cta",
        Scope::Device => "gpu",
        Scope::System => "sys",
    }
}
