//! Where each address points: a flow-insensitive points-to analysis of one function.
//!
//! Each pointer gets the set of allocations, its *roots*, that it may point into. Pointers are followed through
//! offsets, selects, variables and the contents of slots. One that goes anywhere else *escapes*, and may come back
//! as [`Root::Unknown`]. The function is walked until no set grows.

use crate::compiler::ir::{Block, Effects, Function, Op, Param, Root, Slot, Space, Type, Value};
use crate::tree::Primitive;
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

/// A pointer with more roots than this is unknown, and they escape.
const MOST_ROOTS: usize = 16;

/// After this many walks, whatever is put in a variable or a slot escapes.
const MOST_WALKS: usize = 12;

/// An alignment that every offset of zero has.
const ANY_ALIGN: u64 = 1 << 32;

pub(crate) struct Addresses<'a> {
    function: &'a Function,
    pointers: Vec<PointsTo>,
    escaped: FxHashSet<Root>,
}

/// What is known of a pointer. One with no roots is null, or was never set.
#[derive(Clone, PartialEq)]
struct PointsTo {
    roots: SmallVec<[Root; 1]>,
    /// A power of two that divides its distance from the start of its root.
    offset_align: u64,
}

impl PointsTo {
    const NULL: Self = Self { roots: SmallVec::new_const(), offset_align: ANY_ALIGN };

    fn start_of(root: Root) -> Self {
        Self { roots: smallvec![root], offset_align: ANY_ALIGN }
    }
}

impl<'a> Addresses<'a> {
    pub fn of(function: &'a Function) -> Self {
        let pointers = vec![PointsTo::NULL; function.instructions.len()];
        let makes_pointers = function.globals.has_included_code
            || function
                .instructions
                .iter()
                .any(|it| matches!(it.op, Op::Cast(..)) && it.ty == Some(Type::Ptr));
        let mut solver = Solver {
            addresses: Self { function, pointers, escaped: FxHashSet::default() },
            vars: vec![LocationState::EMPTY; function.vars.len()],
            slots: vec![LocationState::EMPTY; function.slots.len()],
            makes_pointers,
            walk: 0,
            needs_another_walk: true,
        };
        while solver.needs_another_walk {
            solver.needs_another_walk = false;
            solver.walk += 1;
            function.walk(function.body, &mut |value, op| solver.instruction(value, op));
        }
        solver.addresses
    }

    /// Every allocation that a value may point into.
    pub fn roots(&self, address: Value) -> &[Root] {
        &self.pointers[address.index()].roots
    }

    /// The one allocation that an address points into, or else [`Root::Unknown`].
    pub fn root(&self, address: Value) -> Root {
        match *self.roots(address) {
            [only] => only,
            _ => Root::Unknown,
        }
    }

    pub fn space(&self, address: Value) -> Space {
        let mut spaces = self.roots(address).iter().map(|&root| self.function.space_of(root));
        let first = spaces.next().unwrap_or(Space::Unknown);
        if spaces.all(|space| space == first) { first } else { Space::Unknown }
    }

    /// Whether an address surely points at memory that nothing writes during the launch.
    pub fn is_read_only(&self, address: Value) -> bool {
        let roots = self.roots(address);
        !roots.is_empty() && roots.iter().all(|&root| self.is_read_only_root(root))
    }

    pub fn is_read_only_root(&self, root: Root) -> bool {
        match root {
            Root::Constant(_) => true,
            Root::Param(index) => !matches!(self.param(index), Param::Address { writable: true, .. }),
            Root::Slot(_) | Root::Shared(_) | Root::DynamicShared => false,
            Root::Record | Root::Argument | Root::Unknown => false,
        }
    }

    /// A power of two that divides an address, given one that divides the start of every slice.
    pub fn alignment(&self, address: Value, slice_align: u64) -> u64 {
        let globals = &self.function.globals;
        let of_root = |&root: &Root| match root {
            Root::Param(index) => match self.param(index) {
                Param::Address { align, .. } => align.max(slice_align),
                param => param.extent().align,
            },
            Root::Slot(slot) => self.function.slots[slot.index()].align,
            Root::Shared(shared) => globals.shared[shared.index()].for_wide_access().align,
            Root::Constant(constant) => globals.constants[constant.index()].align,
            Root::DynamicShared => match self.function[address].op {
                Op::Primitive(Primitive::DynamicShared(align), _) => align.into(),
                _ => 16,
            },
            Root::Record => 8,
            Root::Argument | Root::Unknown => 1,
        };
        let pointer = &self.pointers[address.index()];
        pointer.roots.iter().map(of_root).min().unwrap_or(1).min(pointer.offset_align)
    }

    /// Whether a write through one address may change what is read through the other.
    ///
    /// No writable slice overlaps another slice, so two different roots never alias.
    pub fn may_alias(&self, a: Value, b: Value) -> bool {
        let is_reachable =
            |root: Root| !matches!(root, Root::Slot(_) | Root::Shared(_)) || self.escapes(root);
        let roots_alias = |a: Root, b: Root| match (a, b) {
            _ if self.is_read_only_root(a) || self.is_read_only_root(b) => false,
            (Root::Unknown, other) | (other, Root::Unknown) => is_reachable(other),
            (Root::Argument, other) | (other, Root::Argument) => !matches!(other, Root::Slot(_)),
            _ => a == b,
        };
        self.roots(a).iter().any(|&a| self.roots(b).iter().any(|&b| roots_alias(a, b)))
    }

    /// Whether a pointer into the allocation gets to where this analysis does not follow it.
    pub fn escapes(&self, root: Root) -> bool {
        self.escaped.contains(&root)
    }

    /// Whether the block takes an offset into a slot that is not a constant.
    pub fn indexes_slots(&self, block: Block) -> bool {
        self.function.any_op(block, |op| {
            let Op::Offset { base, index, .. } = *op else { return false };
            self.function.known(index).is_none()
                && self.roots(base).iter().any(|root| matches!(root, Root::Slot(_)))
        })
    }

    fn param(&self, index: u32) -> Param {
        self.function.globals.params[index as usize]
    }
}

/// What is known of the pointers that a variable or a slot holds.
#[derive(Clone)]
struct LocationState {
    content: PointsTo,
    /// The last walk that read it. That walk must be repeated if the content grows.
    last_read_walk: usize,
    /// Whether code that the analysis does not see may read and write it.
    is_exposed: bool,
}

impl LocationState {
    const EMPTY: Self = Self { content: PointsTo::NULL, last_read_walk: 0, is_exposed: false };
}

#[derive(Clone, Copy)]
enum Location {
    Var(usize),
    Slot(Slot),
}

struct Solver<'a> {
    addresses: Addresses<'a>,
    vars: Vec<LocationState>,
    slots: Vec<LocationState>,
    /// Whether the function casts an integer to a pointer. It may have read a pointer in a slot as that integer.
    makes_pointers: bool,
    walk: usize,
    needs_another_walk: bool,
}

impl Solver<'_> {
    fn pointer(&self, value: Value) -> PointsTo {
        self.addresses.pointers[value.index()].clone()
    }

    fn instruction(&mut self, value: Value, op: &Op) {
        let function = self.addresses.function;
        if function[value].ty == Some(Type::Ptr) {
            self.addresses.pointers[value.index()] = self.result(value, op);
        }
        let is_pointer = |operand| function.type_of(operand) == Type::Ptr;
        match *op {
            Op::Set(var, content) if is_pointer(content) => {
                self.write(Location::Var(var.index()), &self.pointer(content));
            }
            Op::Store { address, value, .. } if is_pointer(value) => {
                if self.makes_pointers {
                    self.escape(&self.pointer(value));
                }
                self.store(address, &self.pointer(value));
            }
            Op::Copy { to, from, .. } => {
                let content = self.load(from);
                self.store(to, &content);
            }
            Op::Cast(_, operand) => self.escape(&self.pointer(operand)),
            // The caller takes any result to point where its arguments do.
            Op::Return(_) => op.each_operand(|operand| {
                let mut pointer = self.pointer(operand);
                pointer.roots.retain(|root| *root != Root::Argument);
                self.escape(&pointer);
            }),
            _ if op.effects().contains(Effects::CAPTURES) => {
                op.each_operand(|operand| self.escape(&self.pointer(operand)));
            }
            Op::Call { .. } | Op::Printf { .. } => op.each_operand(|operand| {
                for root in self.pointer(operand).roots {
                    self.expose(root);
                }
            }),
            _ => {}
        }
    }

    /// What an instruction of type `Ptr` may point into.
    fn result(&mut self, value: Value, op: &Op) -> PointsTo {
        let function = self.addresses.function;
        match *op {
            Op::Const(0) => PointsTo::NULL,
            Op::Argument(_) => PointsTo::start_of(Root::Argument),
            Op::Offset { base, index, stride } => {
                let distance =
                    function.known(index).map_or(stride, |index| stride.wrapping_mul(index as u64));
                let mut pointer = self.pointer(base);
                pointer.offset_align = pointer.offset_align.min(1 << (distance | ANY_ALIGN).trailing_zeros());
                pointer
            }
            Op::Select { then, otherwise, .. } => self.union(self.pointer(then), &self.pointer(otherwise)),
            Op::Output(whole, _) => {
                let mut pointer = PointsTo { offset_align: 1, ..PointsTo::start_of(Root::Unknown) };
                function[whole]
                    .op
                    .each_operand(|argument| pointer = self.union(pointer.clone(), &self.pointer(argument)));
                pointer
            }
            Op::Get(var) => self.read(Location::Var(var.index())),
            Op::Load { address, .. } => {
                let loaded = self.load(address);
                // It may have been stored as an integer.
                if loaded.roots.is_empty() || function.globals.has_included_code {
                    return self.union(loaded, &PointsTo::start_of(Root::Unknown));
                }
                loaded
            }
            _ => PointsTo::start_of(function.allocation(value).unwrap_or(Root::Unknown)),
        }
    }

    fn union(&mut self, mut pointer: PointsTo, other: &PointsTo) -> PointsTo {
        pointer.offset_align = pointer.offset_align.min(other.offset_align);
        for &root in &other.roots {
            if !pointer.roots.contains(&root) {
                pointer.roots.push(root);
            }
        }
        // An unknown pointer stands for any roots that have escaped, so the set stops growing.
        if pointer.roots.len() > MOST_ROOTS {
            self.escape(&pointer);
            pointer.roots = smallvec![Root::Unknown];
        }
        pointer
    }

    fn state(&mut self, location: Location) -> &mut LocationState {
        match location {
            Location::Var(index) => &mut self.vars[index],
            Location::Slot(slot) => &mut self.slots[slot.index()],
        }
    }

    fn read(&mut self, location: Location) -> PointsTo {
        if self.walk > MOST_WALKS {
            return PointsTo::start_of(Root::Unknown);
        }
        let walk = self.walk;
        let state = self.state(location);
        state.last_read_walk = walk;
        state.content.clone()
    }

    fn write(&mut self, location: Location, pointer: &PointsTo) {
        if self.walk > MOST_WALKS || self.state(location).is_exposed {
            self.escape(pointer);
            return;
        }
        let before = self.state(location).content.clone();
        let after = self.union(before.clone(), pointer);
        if after == before {
            return;
        }
        // Roots are lost only when there are too many, and the set becomes unknown.
        let is_full = before.roots.iter().any(|root| !after.roots.contains(root));
        let walk = self.walk;
        let state = self.state(location);
        state.content = after;
        state.is_exposed |= is_full;
        self.needs_another_walk |= state.last_read_walk == walk;
    }

    /// The pointers that may lie at an address.
    fn load(&mut self, address: Value) -> PointsTo {
        let mut loaded = PointsTo::NULL;
        for root in self.pointer(address).roots {
            let content = match root {
                Root::Slot(slot) => self.read(Location::Slot(slot)),
                _ => PointsTo::start_of(Root::Unknown),
            };
            loaded = self.union(loaded, &content);
        }
        loaded
    }

    fn store(&mut self, address: Value, pointer: &PointsTo) {
        for root in self.pointer(address).roots {
            match root {
                Root::Slot(slot) => self.write(Location::Slot(slot), pointer),
                _ => self.escape(pointer),
            }
        }
    }

    fn escape(&mut self, pointer: &PointsTo) {
        for &root in &pointer.roots {
            if self.addresses.escaped.insert(root) {
                self.expose(root);
            }
        }
    }

    /// Notes that unseen code can reach an allocation. It may take the pointers there, and leave others.
    fn expose(&mut self, root: Root) {
        let Root::Slot(slot) = root else { return };
        let state = &mut self.slots[slot.index()];
        if state.is_exposed {
            return;
        }
        state.is_exposed = true;
        let content = std::mem::replace(&mut state.content, PointsTo::start_of(Root::Unknown));
        self.needs_another_walk |= state.last_read_walk == self.walk;
        self.escape(&content);
    }
}
