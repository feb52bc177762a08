//! Follows addresses through integers, which the points-to analysis does not. It is flow-insensitive.
//!
//! A tape knows only of the memory in a kernel's slices, so no other may be accessed. And a derivative may run on
//! copies of those slices, so nothing may depend on where they lie, beyond the low bits that a copy keeps.
//!
//! What inline PTX, linked and included code do with pointers is trusted. A number from outside the kernel is taken for an
//! address wherever they could use it as one.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Refusal;
use crate::compiler::analysis::Addresses;
use crate::compiler::ir::{
    Assembly, Binary, Cast, Compare, Function, Input, Op, Param, Root, Space, Type, Value,
};
use crate::compiler::lower::FloatNotes;
use crate::tree::{Position, Primitive, Warp};

const DEPENDS_ON_ADDRESS: &str = "a kernel whose results depend on the address of a slice";

/// A saved copy of a slice has this many low bits of its address in common with it.
const KEPT_BITS: u32 = 8;

/// A constant pointer below this is null or dangling, and is never accessed.
const LEAST_ADDRESS: u128 = 4096;

/// A constant in this range may be an address of the host's or a device's.
const PLAUSIBLE_ADDRESSES: Range<u128> = 1 << 32..1 << 57;

#[derive(Default)]
pub(super) struct AddressFaults {
    /// The first access through an address that comes from none of the kernel's allocations.
    pub unknown_access: Option<Position>,
    /// The first use of where a slice lies.
    pub dependence: Option<Refusal>,
}

/// What a value may be made from. The default is a null pointer, or a value that was never set.
#[derive(Clone, Default, PartialEq)]
struct Provenance {
    /// The allocations from whose addresses it may be computed.
    roots: SmallVec<[Root; 1]>,
    /// Whether it may be computed from none.
    may_be_number: bool,
    /// Whether it may be computed from 64 bits that came from outside the kernel, as an address would.
    may_be_foreign: bool,
    /// Whether it may be more than one address plus a number.
    is_mixed: bool,
    /// How many of the [`KEPT_BITS`] have been shifted out or spoiled.
    lost_bits: u32,
}

impl Provenance {
    const NUMBER: Self = Self {
        roots: SmallVec::new_const(),
        may_be_number: true,
        may_be_foreign: false,
        is_mixed: false,
        lost_bits: 0,
    };
    const FOREIGN: Self = Self {
        roots: SmallVec::new_const(),
        may_be_number: true,
        may_be_foreign: true,
        is_mixed: false,
        lost_bits: 0,
    };

    fn address_in(root: Root) -> Self {
        Self { roots: smallvec![root], ..Self::default() }
    }

    /// Returns whether it has grown.
    fn join(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.roots.extend(other.roots.iter().copied().filter(|root| !before.roots.contains(root)));
        self.may_be_number |= other.may_be_number;
        self.may_be_foreign |= other.may_be_foreign;
        self.is_mixed |= other.is_mixed;
        self.lost_bits = self.lost_bits.max(other.lost_bits);
        *self != before
    }

    fn or(mut self, other: &Self) -> Self {
        self.join(other);
        self
    }

    fn plus(&self, other: &Self) -> Self {
        let mut sum = self.clone().or(other);
        sum.may_be_number = self.may_be_number && other.may_be_number;
        sum.may_be_foreign &= sum.may_be_number;
        sum.is_mixed |= !self.roots.is_empty() && !other.roots.is_empty();
        sum
    }

    /// The result of an operation that loses this many more of the low bits.
    fn mixed(mut self, lost_bits: u32) -> Self {
        if !self.roots.is_empty() {
            self.is_mixed = true;
            self.lost_bits = (self.lost_bits + lost_bits).min(KEPT_BITS);
        }
        self
    }

    /// Whether both are surely addresses in one allocation.
    fn is_beside(&self, other: &Self) -> bool {
        let is_address = |it: &Self| it.roots.len() == 1 && !it.is_mixed && !it.may_be_number;
        is_address(self) && is_address(other) && self.roots == other.roots
    }

    /// Whether its bits under a mask are the same for a copy.
    fn keeps(&self, mask: u128) -> bool {
        mask >> (KEPT_BITS - self.lost_bits) == 0
    }
}

pub(super) fn address_faults(function: &Function, notes: &FloatNotes) -> AddressFaults {
    let mut solver = Solver {
        function,
        notes,
        values: vec![Provenance::default(); function.instructions.len()],
        vars: vec![Provenance::default(); function.vars.len()],
        memory: FxHashMap::default(),
        needs_another_walk: true,
    };
    while std::mem::take(&mut solver.needs_another_walk) {
        function.walk(function.body, &mut |value, op| solver.instruction(value, op));
    }
    let addresses = Addresses::of(function);
    let mut faults = AddressFaults::default();
    function.walk(function.body, &mut |value, op| {
        let position = function[value].position;
        if solver.accesses_unknown(value, op, &addresses) {
            faults.unknown_access.get_or_insert(position);
        }
        if !solver.is_included(value) && solver.depends_on_address(value, op) {
            faults.dependence.get_or_insert(Refusal { position, cause: DEPENDS_ON_ADDRESS });
        }
    });
    faults
}

struct Solver<'a> {
    function: &'a Function,
    notes: &'a FloatNotes,
    values: Vec<Provenance>,
    vars: Vec<Provenance>,
    /// What has been stored in each allocation, as a pointer or else as a number.
    memory: FxHashMap<(Root, bool), Provenance>,
    needs_another_walk: bool,
}

impl Solver<'_> {
    fn of(&self, value: Value) -> &Provenance {
        &self.values[value.index()]
    }

    fn is_pointer(&self, value: Value) -> bool {
        self.function.type_of(value) == Type::Ptr
    }

    fn is_included(&self, value: Value) -> bool {
        self.notes.included_calls.contains(&self.function[value].position)
    }

    fn instruction(&mut self, value: Value, op: &Op) {
        match *op {
            Op::Set(var, content) => {
                self.needs_another_walk |= self.vars[var.index()].join(&self.values[content.index()]);
            }
            Op::Store { address, value, .. } => {
                self.store(address, self.is_pointer(value), &self.of(value).clone())
            }
            Op::Copy { to, from, .. } => {
                for is_pointer in [false, true] {
                    self.store(to, is_pointer, &self.load(from, is_pointer));
                }
            }
            Op::Primitive(Primitive::Atomic(_), ref operands) => {
                for &operand in &operands[1..] {
                    self.store(operands[0], self.is_pointer(operand), &self.of(operand).clone());
                }
            }
            _ => {}
        }
        let Some(ty) = self.function[value].ty else { return };
        let mut result = match ty {
            _ if ty.is_float() || ty == Type::Bool => Provenance::NUMBER,
            Type::Ptr if self.is_included(value) && matches!(op, Op::Cast(..) | Op::Load { .. }) => {
                Provenance { may_be_number: false, ..self.result(value, op) }
                    .or(&Provenance::address_in(Root::Unknown))
            }
            _ if self.is_included(value) && ty != Type::Ptr => match self.result(value, op).may_be_foreign {
                true => Provenance::FOREIGN,
                false => Provenance::NUMBER,
            },
            _ => self.result(value, op),
        };
        result.may_be_foreign &= ty.bytes() >= 8;
        // It is not joined with what an earlier walk found, as that may have seen only one side of a difference.
        self.values[value.index()] = result;
    }

    /// Of an instruction that gives an integer or a pointer.
    fn result(&self, value: Value, op: &Op) -> Provenance {
        let function = self.function;
        let is_pointer = self.is_pointer(value);
        if let Some(root) = function.allocation(value) {
            return Provenance::address_in(root);
        }
        let operands = |op: &Op, is_wanted: &dyn Fn(Value) -> bool| {
            let mut all = Provenance::NUMBER;
            op.each_operand(|operand| {
                if is_wanted(operand) {
                    all = all.plus(self.of(operand));
                }
            });
            all
        };
        match *op {
            Op::Const(bits) if is_pointer && bits < LEAST_ADDRESS => Provenance::default(),
            Op::Const(bits) if PLAUSIBLE_ADDRESSES.contains(&bits) => Provenance::FOREIGN,
            Op::Param(index) if matches!(function.globals.params[index as usize], Param::Scalar(_)) => {
                Provenance::FOREIGN
            }
            Op::Get(var) => self.vars[var.index()].clone(),
            Op::Offset { base: source, .. } | Op::Cast(Cast::Bits, source) => self.of(source).clone(),
            Op::Cast(Cast::Truncate, source) if self.of(source).keeps(function.type_of(value).mask()) => {
                Provenance::NUMBER
            }
            Op::Cast(_, source) => self.of(source).clone().mixed(0),
            Op::Select { then, otherwise, .. } => self.of(then).clone().or(self.of(otherwise)),
            Op::Binary(op, a, b) => self.binary(op, a, b),
            Op::Load { address, .. } => self.load(address, is_pointer),
            Op::Primitive(Primitive::Atomic(_), ref operands) => self.load(operands[0], is_pointer),
            Op::Primitive(Primitive::Graft, ref operands) => self.of(operands[0]).clone(),
            Op::Primitive(Primitive::Warp(Warp::Shuffle(_)), ref operands) => self.of(operands[1]).clone(),
            Op::Primitive(..) => operands(op, &|_| true).mixed(KEPT_BITS),
            // A pointer that foreign code gives is taken to lie where those that it takes do.
            Op::Assembly(..) | Op::Outside { .. } if is_pointer => operands(op, &|it| self.is_pointer(it)),
            Op::Output(whole, _) if is_pointer => operands(&function[whole].op, &|it| self.is_pointer(it)),
            Op::Output(whole, _) => self.result(whole, &function[whole].op),
            Op::Assembly(..) | Op::Outside { .. } if op.any_operand(|it| self.of(it).may_be_foreign) => {
                Provenance::FOREIGN
            }
            _ => Provenance::NUMBER,
        }
    }

    fn binary(&self, op: Binary, a: Value, b: Value) -> Provenance {
        use Binary::{
            AShr, Add, And, FAdd, FDiv, FMul, FSub, LShr, Mul, Or, SDiv, SRem, Shl, Sub, UDiv, URem, Xor,
        };
        let constant = self.function.known(b);
        let [a, b] = [a, b].map(|value| self.of(value));
        let sum = a.plus(b);
        match (op, constant) {
            (Sub, _) if a.is_beside(b) => Provenance::NUMBER,
            (And, Some(mask)) if a.keeps(mask) => Provenance::NUMBER,
            (Add, _) => sum,
            (Sub, _) if b.roots.is_empty() => sum,
            // To align an address moves it as far in a copy.
            (And, Some(mask)) if a.keeps(!mask & Type::I64.mask()) => sum,
            // This joins the halves of a number.
            (Shl, Some(32)) if sum.roots.is_empty() => Provenance::FOREIGN,
            (Sub | Mul | And | Or | Xor, _) | (Shl, Some(_)) => sum.mixed(0),
            (LShr | AShr, Some(by)) => sum.mixed(by.min(KEPT_BITS.into()) as u32),
            (Shl | LShr | AShr | UDiv | SDiv | URem | SRem, _) => sum.mixed(KEPT_BITS),
            (FAdd | FSub | FMul | FDiv, _) => Provenance::NUMBER,
        }
    }

    fn load(&self, address: Value, is_pointer: bool) -> Provenance {
        let mut loaded = Provenance::default();
        for &root in &self.of(address).roots {
            match root {
                Root::Constant(_) if is_pointer => loaded.join(&Provenance::address_in(root)),
                Root::Unknown if is_pointer => loaded.join(&Provenance::address_in(root)),
                Root::Slot(_) | Root::Shared(_) | Root::DynamicShared => false,
                _ => loaded.join(&Provenance::FOREIGN),
            };
            if let Some(stored) = self.memory.get(&(root, is_pointer)) {
                loaded.join(stored);
            }
        }
        loaded
    }

    fn store(&mut self, address: Value, is_pointer: bool, content: &Provenance) {
        for &root in &self.values[address.index()].roots {
            self.needs_another_walk |= self.memory.entry((root, is_pointer)).or_default().join(content);
        }
    }

    fn accesses_unknown(&self, value: Value, op: &Op, addresses: &Addresses) -> bool {
        let is_unknown = |address: Value| {
            let provenance = self.of(address);
            let is_lost = provenance.roots.is_empty() && !self.is_included(value);
            (provenance.may_be_number || is_lost)
                && addresses.roots(address).contains(&Root::Unknown)
                && self
                    .function
                    .known(self.function.split_address(address).0)
                    .is_none_or(|it| it >= LEAST_ADDRESS)
        };
        let is_foreign = |number: Value| !self.is_pointer(number) && self.of(number).may_be_foreign;
        match *op {
            Op::Load { address, .. } | Op::Store { address, .. } => is_unknown(address),
            Op::Primitive(Primitive::Atomic(_), ref operands) => is_unknown(operands[0]),
            Op::Copy { .. } => op.any_operand(is_unknown),
            Op::Cast(Cast::Bits, source) => {
                self.is_included(value) && self.is_pointer(value) && is_foreign(source)
            }
            Op::Outside { ref name, .. } => {
                let takes_only_pointers = name.starts_with("llvm.") || name.starts_with("__nv_");
                op.any_operand(is_unknown) || !takes_only_pointers && op.any_operand(is_foreign)
            }
            Op::Assembly(ref assembly, ref inputs) if assembly.touches_memory => {
                let mut addresses = (0..inputs.len()).filter(|&input| may_be_address(assembly, input));
                op.any_operand(is_unknown) || addresses.any(|input| is_foreign(inputs[input]))
            }
            _ => false,
        }
    }

    fn has_slice(&self, provenance: &Provenance) -> bool {
        provenance.roots.iter().any(|&root| self.function.space_of(root) == Space::Global)
    }

    /// Whether the instruction makes something of a slice's address that [`Self::result`] does not follow.
    fn depends_on_address(&self, value: Value, op: &Op) -> bool {
        let function = self.function;
        let moves = |value: Value| self.has_slice(self.of(value));
        let are_apart = |a: Value, b: Value| (moves(a) || moves(b)) && !self.of(a).is_beside(self.of(b));
        match *op {
            Op::Compare(..) if self.notes.overlap_tests.contains(&function[value].position) => false,
            Op::Compare(Compare::Eq | Compare::Ne, a, b) if function.known(b) == Some(0) => {
                moves(a) && self.of(a).is_mixed
            }
            Op::Compare(_, a, b) => are_apart(a, b),
            Op::Overflows(_, a, b) => moves(a) && moves(b) && are_apart(a, b),
            Op::Offset { index, .. } => moves(index),
            Op::Cast(_, source) => {
                let ty = function.type_of(value);
                let is_rebuilt = ty == Type::Ptr && self.of(source).is_mixed;
                moves(source) && (ty.is_float() || ty == Type::Bool || is_rebuilt)
            }
            Op::Store { address, value, .. } => moves(address) && moves(value),
            Op::Copy { to, from, .. } => {
                moves(to)
                    && [false, true].iter().any(|&is_pointer| self.has_slice(&self.load(from, is_pointer)))
            }
            Op::Primitive(Primitive::Atomic(_), ref operands) => operands[1..].iter().any(|&it| moves(it)),
            Op::Primitive(Primitive::Warp(Warp::Shuffle(_)), ref operands) => {
                moves(operands[0]) || moves(operands[2])
            }
            Op::Primitive(Primitive::Warp(_), ref operands) => operands.iter().any(|&it| moves(it)),
            _ => false,
        }
    }
}

/// It is not if only other inputs stand in the square brackets of the template.
fn may_be_address(assembly: &Assembly, input: usize) -> bool {
    let register = match assembly.inputs[input] {
        Input::Tied(output) => output,
        _ => assembly.outputs.len() + input,
    };
    assembly.template.split('[').skip(1).any(|rest| {
        let number = rest.trim_start().strip_prefix("${").and_then(|rest| rest.split_once('}'));
        let number = number.and_then(|(number, _)| number.parse::<usize>().ok());
        number.is_none_or(|number| number == register || number < assembly.outputs.len())
    })
}
