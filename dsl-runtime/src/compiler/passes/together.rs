//! Keeps a fault from breaking up threads that a GPU needs together.

use crate::compiler::abi::site::Site;
use crate::compiler::analysis::Uniformity;
use crate::compiler::ir::{Assembly, Block, Compare, Instruction, Kernel, Op, SiteId, Type, Unroll, Value};
use crate::error::{Error, ErrorKind, Result};
use crate::tree::{Primitive, Warp};

/// A thread whose fault is contained lives on, so others would wait for it for ever.
pub(super) fn refuse_contained_waits(kernel: &Kernel) -> Result<()> {
    let mut found = None;
    kernel.walk(kernel.body, &mut |_, op| {
        let Some(arm) = kernel.contained(op) else { return };
        kernel.walk(arm, &mut |value, op| {
            let meets =
                |assembly: &Assembly| [".sync", "barrier"].iter().any(|it| assembly.template.contains(it));
            if op.waits() || op.waits_for_warp() || assembly(kernel, op).is_some_and(meets) {
                found.get_or_insert(kernel[value].position);
            }
        });
    });
    let Some(position) = found else { return Ok(()) };
    let message = format!(
        "kernel `{}` waits for other threads at {position}, within `contain`, where a fault would skip the wait",
        kernel.name
    );
    Err(Error::new(ErrorKind::Compile, message))
}

/// Has a warp count its lanes before an instruction that needs them all, unless none can have left since the
/// last count. If one has, or is on another branch, the rest fault too. A launch reports only its first fault.
pub(super) fn require_whole_warps(kernel: &mut Kernel) {
    if !kernel.demands.assemblies.iter().any(|assembly| assembly.needs_warp) {
        return;
    }
    let mut search = Search { kernel, uniformity: Uniformity::of(kernel), counts: Vec::new() };
    search.block(kernel.body, false);
    for (block, place, is_divergent) in search.counts.into_iter().rev() {
        count_lanes(kernel, block, place, is_divergent);
    }
}

fn assembly<'a>(kernel: &'a Kernel, op: &Op) -> Option<&'a Assembly> {
    let Op::Primitive(Primitive::Ptx { index, .. }, _) = *op else { return None };
    Some(&kernel.demands.assemblies[index as usize])
}

struct Search<'a> {
    kernel: &'a Kernel,
    uniformity: Uniformity,
    /// Where the counts go, in the order of the text, and whether lanes may be on other branches then.
    counts: Vec<(Block, usize, bool)>,
}

impl Search<'_> {
    fn block(&mut self, block: Block, mut is_whole: bool) {
        for (place, &value) in self.kernel[block].iter().enumerate() {
            let (op, splits) = (&self.kernel[value].op, self.splits(value));
            // Such an instruction would use the addresses of lanes that never checked them.
            let is_risky = self.uniformity.is_divergent(value)
                && assembly(self.kernel, op).is_some_and(|it| it.needs_warp && it.touches_memory);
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
        self.kernel
            .holds(body, |op| assembly(self.kernel, op).is_some_and(|it| it.template.starts_with("wgmma")))
    }

    /// Whether it needs the warp, or is an unrolled loop that does in each round, which one count then serves.
    fn starts_with_need(&self, op: &Op) -> bool {
        match *op {
            Op::Loop(body, Unroll::Full) | Op::Scope(body) => {
                let is_loop = matches!(op, Op::Loop(..));
                let first = self.kernel[body].iter().map(|&value| &self.kernel[value].op);
                // A scope may be left early, by the very lanes that would spoil the count.
                first
                    .take_while(|op| is_loop || !matches!(op, Op::If { .. }))
                    .any(|op| self.starts_with_need(op))
            }
            _ => assembly(self.kernel, op).is_some_and(|assembly| assembly.needs_warp),
        }
    }

    /// Whether it can end some threads and not others.
    fn splits(&self, value: Value) -> bool {
        let op = &self.kernel[value].op;
        match *op {
            Op::Check { holds, .. } => self.uniformity.varies(holds) || self.uniformity.is_divergent(value),
            Op::Exit => self.uniformity.is_divergent(value),
            Op::Poll => true,
            _ if self.kernel.contained(op).is_some() => false,
            _ => {
                let mut splits = false;
                op.each_block(|inner| splits |= self.kernel[inner].iter().any(|&value| self.splits(value)));
                splits
            }
        }
    }
}

fn count_lanes(kernel: &mut Kernel, block: Block, place: usize, is_divergent: bool) {
    let position = kernel[kernel[block][place]].position;
    let site = SiteId(kernel.sites.len() as u32);
    kernel.sites.push(Site::fixed(position, "this needs all 32 lanes of its warp"));
    // Votes on two branches would meet each other, so there the lanes compare where they are.
    let (vote, offer, ty) =
        if is_divergent { (Warp::MatchAny, site.0, Type::I32) } else { (Warp::Ballot, 1, Type::Bool) };
    let [all, own, present, holds, check] =
        std::array::from_fn(|index| Value((kernel.instructions.len() + index) as u32));
    let steps = [
        (Op::Const(u32::MAX.into()), Some(Type::I32)),
        (Op::Const(offer.into()), Some(ty)),
        (Op::Primitive(Primitive::Warp(vote), vec![all, own]), Some(Type::I32)),
        (Op::Compare(Compare::Eq, present, all), Some(Type::Bool)),
        (Op::Check { holds, site, values: Vec::new() }, None),
    ];
    kernel.instructions.extend(steps.map(|(op, ty)| Instruction { op, ty, position }));
    kernel.blocks[block.index()].splice(place..place, [all, own, present, holds, check]);
}
