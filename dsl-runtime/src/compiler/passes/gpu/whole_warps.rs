//! Keeps a fault from breaking up threads that a GPU needs together.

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
    let mut contained = Vec::from_iter((function.role == Role::ContainedCallee).then_some(function.body));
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
            if waits {
                found.get_or_insert(function[value].position);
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
        let mut search = Search { function, uniformity, counts: Vec::new() };
        search.block(function.body, false);
        for (block, place, is_divergent) in search.counts.into_iter().rev() {
            count_lanes(function, &mut module.sites, block, place, is_divergent);
        }
    }
}

fn assembly(op: &Op) -> Option<&Assembly> {
    if let Op::Assembly(assembly, _) = op { Some(assembly) } else { None }
}

struct Search<'a> {
    function: &'a Function,
    uniformity: Uniformity,
    /// Where the counts go, in the order of the text, and whether lanes may be on other branches then.
    counts: Vec<(Block, usize, bool)>,
}

impl Search<'_> {
    fn block(&mut self, block: Block, mut is_whole: bool) {
        for (place, &value) in self.function[block].iter().enumerate() {
            let (op, splits) = (&self.function[value].op, self.splits(value));
            // Such an instruction would use the addresses of lanes that never checked them.
            let is_risky = self.uniformity.is_divergent(value)
                && assembly(op).is_some_and(|it| it.needs_warp && it.touches_memory);
            if is_risky || !is_whole && !splits && self.starts_with_need(op) {
                self.counts.push((block, place, self.uniformity.is_divergent(value)));
                is_whole = true;
            }
            match *op {
                Op::Loop(body, _) if self.is_for_warpgroups(body) => {}
                Op::Loop(body, _) => self.block(body, is_whole && !splits),
                Op::If { condition, .. } if self.uniformity.varies(condition) => {
                    op.each_block(|arm| self.block(arm, false));
                }
                _ => op.each_block(|inner| self.block(inner, is_whole)),
            }
            is_whole &= !splits;
        }
    }

    /// Who starts a warpgroup's product has promised that its threads are all there. A count would also have the
    /// assembler run the products one by one.
    fn is_for_warpgroups(&self, body: Block) -> bool {
        self.function.any_op(body, |op| assembly(op).is_some_and(|it| it.is_for_warpgroup))
    }

    /// Whether it needs the warp, or is an unrolled loop that does in each round, which one count then serves.
    fn starts_with_need(&self, op: &Op) -> bool {
        match *op {
            Op::Loop(body, Unroll::Full) | Op::Scope(body) => {
                let is_loop = matches!(op, Op::Loop(..));
                let first = self.function[body].iter().map(|&value| &self.function[value].op);
                // A scope may be left early, by the very lanes that would spoil the count.
                first
                    .take_while(|op| is_loop || !matches!(op, Op::If { .. }))
                    .any(|op| self.starts_with_need(op))
            }
            _ => assembly(op).is_some_and(|assembly| assembly.needs_warp),
        }
    }

    /// Whether it can end some threads and not others.
    fn splits(&self, value: Value) -> bool {
        let op = &self.function[value].op;
        match *op {
            Op::Check { holds, .. } => self.uniformity.varies(holds) || self.uniformity.is_divergent(value),
            Op::Exit => self.uniformity.is_divergent(value),
            Op::Poll => true,
            Op::Call { effects, .. } => effects.contains(Effects::MAY_EXIT),
            _ if self.function.contained(op).is_some() => false,
            _ => {
                let mut splits = false;
                op.each_block(|inner| splits |= self.function[inner].iter().any(|&value| self.splits(value)));
                splits
            }
        }
    }
}

fn count_lanes(
    function: &mut Function,
    sites: &mut Vec<Site>,
    block: Block,
    place: usize,
    is_divergent: bool,
) {
    let position = function[function[block][place]].position;
    let site = SiteId::add(sites, Site::fixed(position, "this needs all 32 lanes of its warp"));
    // Votes on two branches would meet each other, so there the lanes compare where they are.
    let (vote, offer, ty) =
        if is_divergent { (Warp::MatchAny, site.0, Type::I32) } else { (Warp::Ballot, 1, Type::Bool) };
    let mut new = |op, ty| function.new_instruction(op, ty, position);
    let all = new(Op::Const(u32::MAX.into()), Some(Type::I32));
    let own = new(Op::Const(offer.into()), Some(ty));
    let present = new(Op::Primitive(Primitive::Warp(vote), vec![all, own]), Some(Type::I32));
    let holds = new(Op::Compare(Compare::Eq, present, all), Some(Type::Bool));
    let check = new(Op::Check { holds, site, values: Vec::new() }, None);
    function[block].splice(place..place, [all, own, present, holds, check]);
}
