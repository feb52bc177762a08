//! A kernel, the functions that it calls, and what they have in common.

use super::{
    Block, ConstantData, Effects, Extent, FunctionId, Op, Overlay, Param, Shared, SiteId, Slot, TileMemory,
    Type, Value, Var,
};
use crate::compiler::abi::Header;
use crate::compiler::abi::site::Site;
use crate::tree::{Bounds, Position};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// Threads along x and y.
pub(crate) const WARP_TILE: [u32; 2] = [8, 4];

#[derive(Clone, Debug)]
pub(crate) struct Module {
    /// The kernel's Rust name, which may need escaping.
    pub name: String,
    pub demands: Demands,
    /// The kernel is the first.
    pub functions: Vec<Function>,
    pub sites: Vec<Site>,
    /// The shared allocations that lie within others.
    pub shared_overlays: FxHashMap<Shared, Overlay<Shared>>,
    /// Whether each thread of the kernel runs several of the program's.
    pub is_merged: bool,
    /// Whether on a GPU each warp is a [`WARP_TILE`] of its block.
    pub has_tiled_warps: bool,
}

/// What a kernel asks of its launch and of its GPU.
#[derive(Clone, Debug, Default)]
pub(crate) struct Demands {
    pub bounds: Bounds,
    pub variables: Vec<Variable>,
    /// The functions that it calls by name.
    pub outside: Vec<String>,
    /// The least PTX version, times ten.
    pub ptx: u32,
    /// Whether it uses features that later GPUs may lack, as those of `sm_90a`.
    pub specific: bool,
    /// Present if it uses tiles.
    pub tiles: Option<TileMemory>,
}

/// A device variable, which a launch passes as a slice of one element after the other arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Variable {
    pub number: usize,
    pub writable: bool,
}

/// What every function of a module can name.
#[derive(Clone, Debug, Default)]
pub(crate) struct Globals {
    pub params: Vec<Param>,
    pub shared: Vec<Extent>,
    pub constants: Vec<ConstantData>,
    /// rustc's code may move an address as an integer, and step outside an allocation between two accesses.
    pub has_included_code: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    /// The Rust name, for dumps and errors. Several functions may have the same.
    pub name: String,
    pub role: Role,
    pub globals: Arc<Globals>,
    pub arguments: Vec<Type>,
    pub results: Vec<Type>,
    /// Whether the last argument is the address of new memory, which is to hold the result.
    pub returns_in_memory: bool,
    pub body: Block,
    pub blocks: Vec<Vec<Value>>,
    /// Only the instructions that the body reaches count.
    pub instructions: Vec<Instruction>,
    pub vars: Vec<Type>,
    pub slots: Vec<Extent>,
    /// The slots that lie within others.
    pub overlays: FxHashMap<Slot, Overlay<Slot>>,
}

/// Who runs a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// All the threads of a block start it together.
    Kernel,
    /// Any threads may call it, at any time.
    Callee,
    /// The same, but only within `contain`, so that a fault returns to the caller.
    ContainedCallee,
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction {
    pub op: Op,
    /// The result's type.
    pub ty: Option<Type>,
    pub position: Position,
}

impl FunctionId {
    pub const KERNEL: Self = Self(0);
}

impl Module {
    pub fn new(kernel: Function) -> Self {
        Self {
            name: kernel.name.clone(),
            demands: Demands::default(),
            functions: vec![kernel],
            sites: Vec::new(),
            shared_overlays: FxHashMap::default(),
            is_merged: false,
            has_tiled_warps: false,
        }
    }

    pub fn kernel(&self) -> &Function {
        &self[FunctionId::KERNEL]
    }

    pub fn globals(&self) -> &Globals {
        &self.kernel().globals
    }

    pub fn set_globals(&mut self, globals: Arc<Globals>) {
        for function in &mut self.functions {
            function.globals = globals.clone();
        }
    }

    /// Where each parameter starts in the parameter block, and where the block ends.
    pub fn parameter_layout(&self) -> (Vec<u64>, u64) {
        self.globals().parameter_layout()
    }

    /// Whether an instruction of any function passes the test.
    pub fn any_op(&self, test: impl Fn(&Op) -> bool) -> bool {
        self.functions.iter().any(|function| function.any_op(function.body, &test))
    }

    /// How many instructions its functions have.
    pub fn size(&self) -> usize {
        self.functions.iter().map(|function| function.size(function.body)).sum()
    }

    /// The shared allocation that has memory of its own and contains this one, and the offset into it.
    pub fn shared_storage(&self, shared: Shared) -> Overlay<Shared> {
        self.shared_overlays.get(&shared).copied().unwrap_or(Overlay { arena: shared, offset: 0 })
    }

    pub fn has_grid_barrier(&self) -> bool {
        self.any_op(|op| !matches!(op, Op::Call { .. }) && op.effects().contains(Effects::WAITS_FOR_GRID))
    }
}

impl SiteId {
    /// Appends a site to a module's list.
    pub fn add(sites: &mut Vec<Site>, site: Site) -> Self {
        sites.push(site);
        Self(sites.len() as u32 - 1)
    }
}

impl Globals {
    pub fn new_shared(&mut self, extent: Extent) -> Shared {
        self.shared.push(extent);
        Shared(self.shared.len() as u32 - 1)
    }

    /// Where each parameter starts in the parameter block, and where the block ends.
    pub fn parameter_layout(&self) -> (Vec<u64>, u64) {
        let mut end = size_of::<Header>() as u64;
        let mut starts = Vec::new();
        for param in &self.params {
            let extent = param.extent();
            let start = end.checked_next_multiple_of(extent.align).unwrap_or(u64::MAX);
            starts.push(start);
            end = start.saturating_add(extent.bytes);
        }
        (starts, end)
    }
}

impl Function {
    pub fn new(name: &str, role: Role, globals: Arc<Globals>) -> Self {
        Self {
            name: name.to_owned(),
            role,
            globals,
            arguments: Vec::new(),
            results: Vec::new(),
            returns_in_memory: false,
            body: Block(0),
            blocks: vec![Vec::new()],
            instructions: Vec::new(),
            vars: Vec::new(),
            slots: Vec::new(),
            overlays: FxHashMap::default(),
        }
    }

    /// An instruction that is in no block yet.
    pub fn new_instruction(&mut self, op: Op, ty: Option<Type>, position: Position) -> Value {
        self.instructions.push(Instruction { op, ty, position });
        Value(self.instructions.len() as u32 - 1)
    }

    /// A block that no instruction owns yet.
    pub fn new_block(&mut self) -> Block {
        self.blocks.push(Vec::new());
        Block(self.blocks.len() as u32 - 1)
    }

    pub fn new_var(&mut self, ty: Type) -> Var {
        self.vars.push(ty);
        Var(self.vars.len() as u32 - 1)
    }

    pub fn new_slot(&mut self, extent: Extent) -> Slot {
        self.slots.push(extent);
        Slot(self.slots.len() as u32 - 1)
    }

    /// The slot that has memory of its own and contains this one, and the offset into it.
    pub fn storage(&self, slot: Slot) -> Overlay<Slot> {
        self.overlays.get(&slot).copied().unwrap_or(Overlay { arena: slot, offset: 0 })
    }

    /// The slots that have memory of their own, and contain one whose address the body takes.
    pub fn used_arenas(&self) -> BTreeSet<Slot> {
        let mut arenas = BTreeSet::new();
        self.walk(self.body, &mut |_, op| {
            if let Op::SlotAddress(slot) = *op {
                arenas.insert(self.storage(slot).arena);
            }
        });
        arenas
    }
}

macro_rules! indexed_by {
    ($($owner:ident[$handle:ident] is $item:ty, in $list:ident;)*) => {$(
        impl Index<$handle> for $owner {
            type Output = $item;

            #[inline(always)]
            fn index(&self, handle: $handle) -> &$item {
                &self.$list[handle.0 as usize]
            }
        }

        impl IndexMut<$handle> for $owner {
            fn index_mut(&mut self, handle: $handle) -> &mut $item {
                &mut self.$list[handle.0 as usize]
            }
        }
    )*};
}

indexed_by! {
    Module[FunctionId] is Function, in functions;
    Function[Value] is Instruction, in instructions;
    Function[Block] is Vec<Value>, in blocks;
}
