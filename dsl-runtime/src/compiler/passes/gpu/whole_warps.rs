//! Keeps a fault from breaking up threads that a GPU needs together.
//!
//! A thread that faults exits alone. Some inline PTX is undefined unless the whole warp runs it, so a check of that
//! goes before it. A wait within `contain` is refused.

use crate::compiler::abi::site::Site;
use crate::compiler::analysis::{Addresses, Uniformity};
use crate::compiler::ir::{
    Assembly, Block, Compare, Effects, Function, Module, Op, Role, SiteId, Type, Unroll, Value,
};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::{Position, Primitive, Warp};

/// A thread whose fault is contained lives on, so others would wait for it for ever.
pub(crate) fn refuse_contained_waits(module: &Module) -> Result<()> {
    let Some(position) = module.functions.iter().find_map(contained_wait) else { return Ok(()) };
    let message = format!(
        "kernel `{}` waits for other threads at {position}, within `contain`, where a fault would skip the wait",
        module.name
    );
    Err(Error::new(ErrorKind::Compile, message))
}

fn contained_wait(function: &Function) -> Option<Position> {
    let mut contained = Vec::new();
    if function.role == Role::ContainedCallee {
        contained.push(function.body);
    }
    function.walk(function.body, &mut |_, op| contained.extend(function.contained(op)));
    let mut found = None;
    for block in contained {
        function.walk(block, &mut |value, op| {
            let waits = match op {
                // The callee has the better position.
                Op::Call { .. } => false,
                Op::Assembly(assembly, _) => assembly.synchronises,
                _ => op.effects().intersects(Effects::WAITS_FOR_BLOCK | Effects::WAITS_FOR_WARP),
            };
            if waits && found.is_none() {
                found = Some(function[value].position);
            }
        });
    }
    found
}

/// Has a warp count its lanes before an instruction that needs them all, unless none can have left since the
/// last count. If one has, or is on another branch, the rest fault too. A launch reports only its first fault.
pub(crate) fn require_whole_warps(module: &mut Module) {
    for function in &mut module.functions {
        if !function.any_op(function.body, |op| assembly(op).is_some_and(|assembly| assembly.needs_warp)) {
            continue;
        }
        let uniformity = Uniformity::of(function, &Addresses::of(function));
        let mut planner = LaneCountPlanner { function, uniformity, counts: Vec::new() };
        planner.block(function.body, false);
        for count in planner.counts.into_iter().rev() {
            count_lanes(function, &mut module.sites, count);
        }
    }
}

fn assembly(op: &Op) -> Option<&Assembly> {
    if let Op::Assembly(assembly, _) = op { Some(assembly) } else { None }
}

struct LaneCountPlanner<'a> {
    function: &'a Function,
    uniformity: Uniformity,
    /// In the order of the text.
    counts: Vec<LaneCount>,
}

/// Where a warp must count its lanes: before the instruction at `index` in `block`.
struct LaneCount {
    block: Block,
    index: usize,
    /// Whether lanes may be on other branches then.
    is_divergent: bool,
}

impl LaneCountPlanner<'_> {
    /// `is_whole` says whether no lane can have left since the last count.
    fn block(&mut self, block: Block, mut is_whole: bool) {
        for (index, &value) in self.function[block].iter().enumerate() {
            let op = &self.function[value].op;
            let may_lose_lanes = self.may_lose_lanes(value);
            // Such an instruction would use the addresses of lanes that never checked them.
            let is_risky = self.uniformity.is_divergent(value)
                && assembly(op).is_some_and(|it| it.needs_warp && it.touches_memory);
            if is_risky || !is_whole && !may_lose_lanes && self.starts_by_needing_warp(op) {
                self.counts.push(LaneCount {
                    block,
                    index,
                    is_divergent: self.uniformity.is_divergent(value),
                });
                is_whole = true;
            }
            match *op {
                Op::Loop(body, _) if self.is_for_warpgroups(body) => {}
                Op::Loop(body, _) => self.block(body, is_whole && !may_lose_lanes),
                Op::If { condition, .. } if self.uniformity.varies(condition) => {
                    op.each_block(|arm| self.block(arm, false));
                }
                _ => op.each_block(|inner| self.block(inner, is_whole)),
            }
            is_whole &= !may_lose_lanes;
        }
    }

    /// Who starts a warpgroup's product has promised that its threads are all there. A count would also have the
    /// assembler run the products one by one.
    fn is_for_warpgroups(&self, body: Block) -> bool {
        self.function.any_op(body, |op| assembly(op).is_some_and(|it| it.is_for_warpgroup))
    }

    /// Whether it needs the warp, or is an unrolled loop that does in each round, which one count then serves.
    fn starts_by_needing_warp(&self, op: &Op) -> bool {
        match *op {
            Op::Loop(body, Unroll::Full) | Op::Scope(body) => {
                let is_loop = matches!(op, Op::Loop(..));
                let first = self.function[body].iter().map(|&value| &self.function[value].op);
                // A scope may be left early, by the very lanes that would spoil the count.
                first
                    .take_while(|op| is_loop || !matches!(op, Op::If { .. }))
                    .any(|op| self.starts_by_needing_warp(op))
            }
            _ => assembly(op).is_some_and(|assembly| assembly.needs_warp),
        }
    }

    /// Whether it can end some threads and not others.
    fn may_lose_lanes(&self, value: Value) -> bool {
        let op = &self.function[value].op;
        match *op {
            Op::Check { holds, .. } => self.uniformity.varies(holds) || self.uniformity.is_divergent(value),
            Op::Exit => self.uniformity.is_divergent(value),
            Op::Poll => true,
            Op::Call { effects, .. } => effects.contains(Effects::MAY_EXIT),
            _ if self.function.contained(op).is_some() => false,
            _ => {
                let mut may_lose_lanes = false;
                op.each_block(|inner| {
                    may_lose_lanes |= self.function[inner].iter().any(|&value| self.may_lose_lanes(value))
                });
                may_lose_lanes
            }
        }
    }
}

fn count_lanes(function: &mut Function, sites: &mut Vec<Site>, count: LaneCount) {
    let LaneCount { block, index, is_divergent } = count;
    let position = function[function[block][index]].position;
    let site = SiteId::add(sites, Site::fixed(position, "this needs all 32 lanes of its warp"));
    // Votes on two branches would meet each other, so there the lanes compare where they are.
    let vote = if is_divergent { Warp::MatchAny } else { Warp::Ballot };
    let mut new = |op, ty| function.new_instruction(op, ty, position);
    let all = new(Op::Const(u32::MAX.into()), Some(Type::I32));
    let own = if is_divergent {
        new(Op::Const(site.0.into()), Some(Type::I32))
    } else {
        new(Op::Const(1), Some(Type::Bool))
    };
    let present = new(Op::Primitive(Primitive::Warp(vote), vec![all, own]), Some(Type::I32));
    let holds = new(Op::Compare(Compare::Eq, present, all), Some(Type::Bool));
    let check = new(Op::Check { holds, site, values: Vec::new() }, None);
    function[block].splice(index..index, [all, own, present, holds, check]);
}
