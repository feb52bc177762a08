//! Has all threads run every barrier and warp operation together, in a kernel that has [no jumps](super::structure).
//!
//! A thread that has returned holds up no barrier, but in a backward kernel it must live on until the reverse sweep
//! gets back to where it returned. So a branch or a loop that holds such an operation, and on whose condition the threads
//! may disagree, is run by all of them if any needs it. The others are *idle* in it: they skip all that has an effect.
//!
//! That would change what a kernel means whose threads meet at different instructions. A check refuses those.

use rustc_hash::FxHashSet;

use super::code::{Emit, emits_through, has_whole_warps};
use super::interface::{Extra, Parameters};
use super::structure::PlainLoop;
use crate::compiler::abi::site::Site;
use crate::compiler::analysis::{Addresses, Uniformity};
use crate::compiler::ir::{Binary, Block, Compare, Effects, Function, Op, SiteId, Type, Unroll, Value, Var};
use crate::compiler::passes::rewrite::{Pass, Rewriter};
use crate::tree::{AtomicOp, Primitive, Shuffle, Warp};

/// The threads that must stay together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Team {
    Warp,
    Block,
    Grid,
}

impl Team {
    fn of(effects: Effects) -> Option<Self> {
        let teams = [
            (Effects::WAITS_FOR_GRID, Self::Grid),
            (Effects::WAITS_FOR_BLOCK, Self::Block),
            (Effects::WAITS_FOR_WARP, Self::Warp),
        ];
        teams.into_iter().find(|&(wait, _)| effects.contains(wait)).map(|(_, team)| team)
    }
}

/// Also gives the sites of its checks, which need not be repeated when a round is run again.
pub(super) fn converge(
    old: &Function,
    block: [u32; 3],
    parameters: &mut Parameters,
    sites: &mut Vec<Site>,
) -> (Function, FxHashSet<SiteId>) {
    let addresses = Addresses::of(old);
    let mut rewriter = Rewriter::plain(old);
    let mut pass = Converger {
        missed_lanes: rewriter.new.cleared_var(Type::I32),
        has_missed_barrier: rewriter.new.cleared_var(Type::Bool),
        votes: rewriter.new.cleared_var(Type::I64),
        rewriter,
        in_block: Uniformity::of(old, &addresses),
        in_warp: Uniformity::within_warps(old, &addresses, Some(block)),
        block,
        parameters,
        sites,
        own_sites: FxHashSet::default(),
        is_busy: None,
    };
    pass.inline(old.body);
    (pass.rewriter.new.finish(), pass.own_sites)
}

struct Converger<'a> {
    rewriter: Rewriter<'a>,
    in_block: Uniformity,
    in_warp: Uniformity,
    block: [u32; 3],
    parameters: &'a mut Parameters,
    sites: &'a mut Vec<Site>,
    own_sites: FxHashSet<SiteId>,
    /// False for the threads that are idle here. Absent if none can be.
    is_busy: Option<Value>,
    /// The lanes that a warp operation named while they were idle, and so took to have returned.
    missed_lanes: Var,
    /// Whether this thread was idle at a barrier.
    has_missed_barrier: Var,
    /// How many votes the grid has held.
    votes: Var,
}

emits_through!(Converger<'_>, rewriter.new);

impl<'a> Pass<'a> for Converger<'a> {
    fn rewriter(&mut self) -> &mut Rewriter<'a> {
        &mut self.rewriter
    }

    fn instruction(&mut self, value: Value) {
        let old = self.rewriter.old;
        let mut effects = old[value].op.effects();
        old[value].op.each_block(|block| effects |= old.effects(block));
        let Some(team) = Team::of(effects) else { return self.private(value) };
        match old[value].op {
            Op::If { condition, .. } if self.agrees(team, condition) => self.keep(value),
            Op::If { condition, then, otherwise } => {
                let condition = self.rewriter.value(condition);
                let opposite = self.rewriter.new.not(condition);
                self.arm(then, condition);
                self.arm(otherwise, opposite);
            }
            Op::Loop(body, _) if self.agrees(team, PlainLoop::of(old, body).condition) => self.keep(value),
            Op::Loop(body, unroll) => self.rewrite_loop(team, body, unroll),
            _ => self.meeting(value),
        }
    }
}

impl Converger<'_> {
    /// Whether all the team's threads are here, and agree on an old condition.
    fn agrees(&self, team: Team, condition: Value) -> bool {
        self.is_busy.is_none()
            && match team {
                Team::Warp => !self.in_warp.varies(condition),
                Team::Block => !self.in_block.varies(condition),
                Team::Grid => false,
            }
    }

    fn busy(&mut self) -> Value {
        self.is_busy.unwrap_or_else(|| self.rewriter.new.truth(true))
    }

    fn with_busy(&mut self, is_busy: Option<Value>, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_busy, is_busy);
        write(self);
        self.is_busy = outer;
    }

    /// An instruction that needs no other thread.
    fn private(&mut self, value: Value) {
        let old = self.rewriter.old;
        let is_harmless =
            old.is_speculatable(value) || matches!(old[value].op, Op::Get(_) | Op::Offset { .. });
        let Some(is_busy) = self.is_busy.filter(|_| !is_harmless) else { return self.keep(value) };
        let result = old[value].ty.map(|ty| self.rewriter.new.cleared_var(ty));
        self.when(is_busy, |this| {
            this.with_busy(None, |this| this.keep(value));
            if let Some(result) = result {
                this.rewriter.new.set(result, this.rewriter.value(value));
            }
        });
        if let Some(result) = result {
            let result = self.rewriter.new.get(result);
            self.rewriter.define(value, result);
        }
    }

    fn arm(&mut self, arm: Block, condition: Value) {
        let is_busy = self.busy();
        let is_taken = self.rewriter.new.binary(Binary::And, condition, is_busy);
        let team = Team::of(self.rewriter.old.effects(arm));
        let is_entered = team.map_or(is_taken, |team| self.vote(team, is_taken));
        self.when(is_entered, |this| this.with_busy(team.map(|_| is_taken), |this| this.inline(arm)));
    }

    /// All threads count all rounds, so the counter is never guarded.
    fn rewrite_loop(&mut self, team: Team, body: Block, unroll: Unroll) {
        let old = self.rewriter.old;
        let plain = PlainLoop::of(old, body);
        self.rewriter.new.clear(plain.round);
        let is_busy = self.busy();
        let is_running = self.rewriter.new.var_with(is_busy);
        self.repeat(unroll, |this, new_body| {
            plain.head.iter().for_each(|&value| this.keep(value));
            let condition = this.rewriter.value(plain.condition);
            let was_running = this.rewriter.new.get(is_running);
            let goes_on = this.rewriter.new.binary(Binary::And, was_running, condition);
            let is_any = this.vote(team, goes_on);
            this.leave_unless(is_any, new_body);
            this.rewriter.new.set(is_running, goes_on);
            for &value in plain.rest {
                this.rewriter.new.position = old[value].position;
                match old[value].op {
                    Op::Set(var, _) if var == plain.round => this.keep(value),
                    _ => this.with_busy(Some(goes_on), |this| this.instruction(value)),
                }
            }
        });
    }

    /// Whether a condition holds in any thread of the team.
    fn vote(&mut self, team: Team, condition: Value) -> Value {
        let new = &mut self.rewriter.new;
        match team {
            Team::Warp => new.warp(Warp::Any, &[condition], Type::Bool),
            Team::Block => {
                let count = new.primitive(Primitive::BarrierCount, &[condition], Type::I32);
                new.is_nonzero(count)
            }
            // The word holds the number of the last vote that passed.
            Team::Grid => {
                let [word, _] = self.parameters.slice(new, Extra::Votes);
                let one = new.index(1);
                new.update(self.votes, Binary::Add, one);
                let number = new.get(self.votes);
                let posted = new.or_zero(condition, number);
                new.atomic(AtomicOp::UMax, word, posted);
                new.effect(Op::Primitive(Primitive::GridBarrier, Vec::new()));
                let latest = new.load(word, Type::I64);
                new.effect(Op::Primitive(Primitive::GridBarrier, Vec::new()));
                new.compare(Compare::Eq, latest, number)
            }
        }
    }

    fn require(&mut self, holds: Value, message: &'static str) {
        let site = SiteId::add(self.sites, Site::fixed(self.rewriter.new.position, message));
        self.own_sites.insert(site);
        self.rewriter.new.effect(Op::Check { holds, site, values: Vec::new() });
    }

    /// A barrier or a warp operation.
    fn meeting(&mut self, value: Value) {
        let Op::Primitive(primitive, operands) = self.rewriter.mapped(value) else { return self.keep(value) };
        let is_busy = self.busy();
        if let Primitive::Warp(op) = primitive {
            return self.warp_operation(value, op, &operands);
        }
        let new = &mut self.rewriter.new;
        let has_missed = new.get(self.has_missed_barrier);
        let is_late = new.binary(Binary::And, has_missed, is_busy);
        let holds = new.not(is_late);
        let is_idle = new.not(is_busy);
        let votes = operands.iter().map(|&vote| new.binary(Binary::And, vote, is_busy)).collect();
        if self.is_busy.is_some() {
            new.update(self.has_missed_barrier, Binary::Or, is_idle);
        }
        self.require(holds, "no derivative passes through threads that wait at different barriers");
        self.rewriter.emit(value, Op::Primitive(primitive, votes));
    }

    fn warp_operation(&mut self, value: Value, op: Warp, operands: &[Value]) {
        let is_busy = self.busy();
        let new = &mut self.rewriter.new;
        let mask = operands[0];
        let present = match self.is_busy {
            Some(_) => new.warp(Warp::Ballot, &[is_busy], Type::I32),
            None => new.constant(u32::MAX.into(), Type::I32),
        };
        let missed = new.get(self.missed_lanes);
        let late = new.binary(Binary::And, missed, present);
        let is_any_late = new.is_nonzero(late);
        let holds = new.not(is_any_late);
        self.require(holds, "no derivative passes through lanes that meet at different warp operations");
        if self.is_busy.is_none() {
            return self.keep(value);
        }
        let new = &mut self.rewriter.new;
        let members = new.binary(Binary::And, mask, present);
        let everyone = new.truth(true);
        let existing = new.warp(Warp::Ballot, &[everyone], Type::I32);
        let named = new.binary(Binary::And, mask, existing);
        let absent = new.binary(Binary::Xor, named, members);
        let absent = new.or_zero(is_busy, absent);
        new.update(self.missed_lanes, Binary::Or, absent);

        let among_members = |new: &mut crate::compiler::ir::Builder, op: Warp| {
            let lanes = new.warp(op, &operands[1..], Type::I32);
            new.binary(Binary::And, lanes, members)
        };
        let result = match op {
            Warp::Ballot | Warp::MatchAny => among_members(new, op),
            Warp::Any => {
                let ayes = among_members(new, Warp::Ballot);
                new.is_nonzero(ayes)
            }
            Warp::All => {
                let ayes = among_members(new, Warp::Ballot);
                new.compare(Compare::Eq, ayes, members)
            }
            Warp::Shuffle(mode) if has_whole_warps(self.block) => new.shuffle(mode, operands[1], operands[2]),
            // An idle lane must not read one that the block lacks.
            Warp::Shuffle(mode) => {
                let lane = new.lane(self.block);
                let source = new.source_lane(mode, lane, operands[2]);
                let source = new.select(is_busy, source, lane);
                new.shuffle(Shuffle::Index, operands[1], source)
            }
            Warp::Sync => {
                let all = new.constant(u32::MAX.into(), Type::I32);
                return new.effect(Op::Primitive(Primitive::Warp(Warp::Sync), vec![all]));
            }
        };
        self.rewriter.define(value, result);
    }
}
