//! Threads on the CPU as stackless coroutines, by the protocol of [`crate::compiler::abi::scheduler`].
//!
//! In one *turn*, each ready lane of a warp runs until it must wait. It then stores the number of that point, its
//! *probe*, in the [`Turn`]. In a later turn a `switch` on that number takes it back there.

use super::Emitter;
use super::control::likely;
use crate::compiler::abi::BlockContext;
use crate::compiler::abi::scheduler::{LANES, ROUNDS_IN_A_TURN, Turn};
use crate::compiler::ir::{Block, Effects, Extent, Op, Role, Type, Value};
use crate::error::Result;
use crate::tree::{Primitive, Shuffle, Warp};
use std::mem::offset_of;

impl Emitter<'_> {
    /// Runs the block, which is the whole kernel, for each lane that is ready, from where it stopped.
    pub(super) fn each_lane(&mut self, block: Block) -> Result<()> {
        let id = block.0;
        self.cpu.current = id;
        self.exit = format!("after{id}");
        self.context_field("%turn", "ptr", offset_of!(BlockContext, turn));
        self.at_entry("%rounds", "alloca i32");
        if self.function.effects(block).contains(Effects::WAITS_FOR_WARP) {
            let to = self.turn_field(offset_of!(Turn, exchanged));
            let from = self.turn_field(offset_of!(Turn, offered));
            let copy = self.copy_text(&to, &from, 8 * LANES as u64, 8);
            self.push(&copy);
        }
        let ready = self.load_turn_field(offset_of!(Turn, ready));
        self.fall_into("begin");
        self.fall_into("lanes");
        line!(self, "%left = phi i32 [{ready}, %begin], [%rest, %after{id}]");
        self.locate_lane(id);
        line!(self, "store i32 {ROUNDS_IN_A_TURN}, ptr %rounds");
        self.push("br label %dispatch");
        self.label("start");
        self.block(block, &format!("br label %after{id}"))?;
        self.cold_paths();
        self.label("dispatch");
        let address = self.own_element(offset_of!(Turn, probes), "i32");
        line!(self, "%resume = load i32, ptr {address}");
        self.dispatch();
        self.label(&format!("after{id}"));
        self.push("%rest = xor i32 %left, %bit");
        let more = assign!(self, "icmp ne i32 %rest, 0");
        line!(self, "br i1 {more}, label %lanes, label %finished");
        self.label("finished");
        Ok(())
    }

    /// Goes to the probe `%resume`, or to the call within which that lies, or for zero to the function's start.
    pub(super) fn dispatch(&mut self) {
        let stops: String =
            self.cpu.resume_points.iter().map(|stop| format!(" i32 {stop}, label %resume{stop}")).collect();
        if self.cpu.suspending_calls.is_empty() {
            line!(self, "switch i32 %resume, label %start [{stops}]");
            return;
        }
        line!(self, "switch i32 %resume, label %within.call [ i32 0, label %start{stops}]");
        self.label("within.call");
        let call = assign!(self, "load i32, ptr {}", self.pending_call());
        let calls = self.cpu.suspending_calls.iter().map(|call| format!(" i32 {call}, label %recall{call}"));
        line!(self, "switch i32 {call}, label %start [{}]", calls.collect::<String>());
    }

    /// The address at which the current thread notes which of this function's calls it was suspended in.
    pub(super) fn pending_call(&mut self) -> String {
        self.thread_memory("%pending", Extent { bytes: 4, align: 4 })
    }

    /// The label that ends the current thread's turn.
    pub(super) fn suspend_label(&self) -> String {
        if self.function.role == Role::Kernel { self.exit.clone() } else { "suspended".into() }
    }

    /// Takes the first of the lanes that are left, and works out its thread's indices.
    fn locate_lane(&mut self, id: u32) {
        let first_left = self.call_text("i32", "llvm.cttz.i32", &["i32 %left".into(), "i1 false".into()]);
        line!(self, "%lane = {first_left}");
        self.push("%bit = shl nuw i32 1, %lane");
        let first_thread = self.load_turn_field(offset_of!(Turn, first_thread));
        line!(self, "%number = add nuw nsw i32 {first_thread}, %lane");
        let bounded = assign!(self, "and i32 %number, 1023");
        line!(self, "%thread.{id} = zext i32 {bounded} to i64");
        if matches!(self.variant.block, Some([_, 1, 1])) {
            line!(
                self,
                "%tid.x.{id} = add i64 %thread.{id}, 0\n  %tid.y.{id} = add i64 0, 0\n  %tid.z.{id} = add i64 0, 0"
            );
            return;
        }
        line!(self, "%tid.x.{id} = urem i64 %thread.{id}, %ntid.x");
        let row = assign!(self, "udiv i64 %thread.{id}, %ntid.x");
        line!(self, "%tid.y.{id} = urem i64 {row}, %ntid.y");
        line!(self, "%tid.z.{id} = udiv i64 %thread.{id}, %plane");
    }

    /// The address of a field of the [`Turn`].
    fn turn_field(&mut self, offset: usize) -> String {
        assign!(self, "getelementptr inbounds i8, ptr %turn, i64 {offset}")
    }

    fn load_turn_field(&mut self, offset: usize) -> String {
        let address = self.turn_field(offset);
        assign!(self, "load i32, ptr {address}")
    }

    /// The address of a lane's element, in a field that has one for each lane.
    fn lane_element(&mut self, offset: usize, ty: &str, lane: &str) -> String {
        let array = self.turn_field(offset);
        assign!(self, "getelementptr inbounds {ty}, ptr {array}, i32 {lane}")
    }

    /// The same for the current lane.
    fn own_element(&mut self, offset: usize, ty: &str) -> String {
        self.lane_element(offset, ty, "%lane")
    }

    fn load_own_element(&mut self, offset: usize, ty: &str) -> String {
        let address = self.own_element(offset, ty);
        assign!(self, "load {ty}, ptr {address}")
    }

    fn store_own_element(&mut self, offset: usize, ty: &str, value: &str) {
        let address = self.own_element(offset, ty);
        line!(self, "store {ty} {value}, ptr {address}");
    }

    /// Adds lanes to a field that is a mask.
    fn add_to_mask(&mut self, offset: usize, lanes: &str) {
        let old = self.load_turn_field(offset);
        let mask = assign!(self, "or i32 {old}, {lanes}");
        let address = self.turn_field(offset);
        line!(self, "store i32 {mask}, ptr {address}");
    }

    /// Ends this lane's turn, as one of the lanes of the mask at `offset`. It will go on from here.
    fn suspend(&mut self, probe: u32, offset: usize) {
        self.cpu.resume_points.push(probe);
        self.store_own_element(offset_of!(Turn, probes), "i32", &probe.to_string());
        self.add_to_mask(offset, "%bit");
        line!(self, "br label %{}", self.suspend_label());
        self.label(&format!("resume{probe}"));
    }

    /// Writes an instruction at which a thread can stop.
    pub(super) fn suspension(&mut self, value: Value, probe: u32) -> Result<()> {
        match self.function[value].op {
            Op::Yield { spins: true } => self.suspend(probe, offset_of!(Turn, spinning)),
            Op::Yield { spins: false } => self.pause_now_and_then(probe),
            Op::Primitive(Primitive::GridBarrier, _) => self.suspend(probe, offset_of!(Turn, at_grid)),
            Op::Primitive(Primitive::BarrierCount, ref operands) => {
                let vote = assign!(self, "select {}, i32 %bit, i32 0", self.typed(operands[0]));
                self.add_to_mask(offset_of!(Turn, votes), &vote);
                self.suspend(probe, offset_of!(Turn, at_barrier));
                self.names[value.index()] = self.load_turn_field(offset_of!(Turn, tally));
            }
            Op::Primitive(Primitive::Warp(warp), ref operands) => {
                self.arrive_at_warp_operation(warp, operands);
                self.suspend(probe, offset_of!(Turn, at_warp));
                self.names[value.index()] = self.warp_result(warp, probe);
            }
            Op::Primitive(Primitive::Barrier, _) => self.suspend(probe, offset_of!(Turn, at_barrier)),
            _ => return self.unsupported(value),
        }
        Ok(())
    }

    fn pause_now_and_then(&mut self, probe: u32) {
        let rounds = assign!(self, "load i32, ptr %rounds");
        let rounds = assign!(self, "sub i32 {rounds}, 1");
        line!(self, "store i32 {rounds}, ptr %rounds");
        let more = assign!(self, "icmp ne i32 {rounds}, 0");
        line!(self, "br i1 {more}, label %onward{probe}, label %pause{probe}{}", likely(true));
        self.label(&format!("pause{probe}"));
        self.suspend(probe, offset_of!(Turn, paused));
        self.fall_into(&format!("onward{probe}"));
    }

    /// Notes which warp operation this lane waits at, and its operands.
    fn arrive_at_warp_operation(&mut self, warp: Warp, operands: &[Value]) {
        let mask = self.widened(operands[0]);
        let meeting = assign!(self, "or i64 {mask}, {}", meeting_kind(warp) << 32);
        self.store_own_element(offset_of!(Turn, meetings), "i64", &meeting);
        if let Some(&offer) = operands.get(1) {
            let offer = self.widened(offer);
            self.store_own_element(offset_of!(Turn, offered), "i64", &offer);
        }
        if let Warp::Shuffle(shuffle) = warp {
            let amount = assign!(self, "and {}, 31", self.typed(operands[2]));
            let source = match shuffle {
                Shuffle::Index => amount,
                Shuffle::Up => assign!(self, "sub i32 %lane, {amount}"),
                Shuffle::Down => assign!(self, "add i32 %lane, {amount}"),
                Shuffle::Xor => assign!(self, "xor i32 %lane, {amount}"),
            };
            let exists = assign!(self, "icmp ult i32 {source}, {LANES}");
            let source = assign!(self, "select i1 {exists}, i32 {source}, i32 %lane");
            self.store_own_element(offset_of!(Turn, sources), "i32", &source);
        }
    }

    pub(super) fn widened(&mut self, value: Value) -> String {
        match self.function.type_of(value) {
            Type::I64 => self.name(value).to_owned(),
            _ => assign!(self, "zext {} to i64", self.typed(value)),
        }
    }

    /// The result of a warp operation, once its lanes have met.
    fn warp_result(&mut self, warp: Warp, probe: u32) -> String {
        let meeting = self.load_own_element(offset_of!(Turn, meetings), "i64");
        let mask = assign!(self, "trunc i64 {meeting} to i32");
        let live = self.load_turn_field(offset_of!(Turn, live));
        let members = assign!(self, "and i32 {mask}, {live}");
        match warp {
            Warp::Sync => String::new(),
            Warp::Shuffle(_) => self.shuffled(&members, probe),
            Warp::Ballot => self.lanes_offering("1", &members),
            Warp::Any => {
                let ayes = self.lanes_offering("1", &members);
                assign!(self, "icmp ne i32 {ayes}, 0")
            }
            Warp::All => {
                let noes = self.lanes_offering("0", &members);
                assign!(self, "icmp eq i32 {noes}, 0")
            }
            Warp::MatchAny => {
                let own = self.load_own_element(offset_of!(Turn, exchanged), "i64");
                self.lanes_offering(&own, &members)
            }
        }
    }

    fn shuffled(&mut self, members: &str, probe: u32) -> String {
        let source = self.load_own_element(offset_of!(Turn, sources), "i32");
        if self.variant.checked {
            let shifted = assign!(self, "lshr i32 {members}, {source}");
            let is_member = assign!(self, "trunc i32 {shifted} to i1");
            line!(self, "br i1 {is_member}, label %onward{probe}, label %absent{probe}{}", likely(true));
            self.label(&format!("absent{probe}"));
            let detail = assign!(self, "zext i32 {source} to i64");
            self.call_hook(probe, "null", &detail);
            self.fall_into(&format!("onward{probe}"));
        }
        let offer = self.lane_element(offset_of!(Turn, exchanged), "i64", &source);
        let offered = assign!(self, "load i64, ptr {offer}");
        assign!(self, "trunc i64 {offered} to i32")
    }

    /// The lanes among `members` that offered `wanted`.
    fn lanes_offering(&mut self, wanted: &str, members: &str) -> String {
        let exchanged = self.turn_field(offset_of!(Turn, exchanged));
        let all = assign!(self, "load <32 x i64>, ptr {exchanged}, align 8");
        let one = assign!(self, "insertelement <32 x i64> poison, i64 {wanted}, i64 0");
        let many =
            assign!(self, "shufflevector <32 x i64> {one}, <32 x i64> poison, <32 x i32> zeroinitializer");
        let equal = assign!(self, "icmp eq <32 x i64> {all}, {many}");
        let lanes = assign!(self, "bitcast <32 x i1> {equal} to i32");
        assign!(self, "and i32 {lanes}, {members}")
    }
}

/// Lanes meet only at operations of one kind.
fn meeting_kind(warp: Warp) -> u64 {
    match warp {
        Warp::Sync => 0,
        Warp::Ballot => 1,
        Warp::Any => 2,
        Warp::All => 3,
        Warp::MatchAny => 4,
        Warp::Shuffle(shuffle) => 5 + shuffle as u64,
    }
}
