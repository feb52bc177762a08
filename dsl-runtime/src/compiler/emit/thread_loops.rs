//! The nest of loops that runs a block of the IR for each thread, on the CPU.
//!
//! A kernel has one such nest for each region between its barriers. The innermost loop is over `tid.x`, so that LLVM
//! can vectorise across threads.

use super::Emitter;
use crate::compiler::ir::{Block, Unroll};
use crate::error::Result;

/// One loop of the nest over threads. It counts from zero.
pub(super) struct ThreadLoop {
    name: &'static str,
    step: u32,
    end: String,
}

impl ThreadLoop {
    pub fn new(name: &'static str, step: u32, end: &str) -> Self {
        Self { name, step, end: end.to_owned() }
    }
}

impl Emitter<'_> {
    /// Runs a block for each live thread.
    pub(super) fn each_thread(&mut self, block: Block) -> Result<()> {
        let id = block.0;
        self.cpu.current = id;
        self.exit = format!("exit{id}");
        let loops = self.open_thread_loops(id);
        if self.cpu.tracks_exits {
            let has_exited = assign!(self, "load i32, ptr %state.{id}");
            let is_live = assign!(self, "icmp eq i32 {has_exited}, 0");
            line!(self, "br i1 {is_live}, label %start{id}, label %after{id}");
            self.label(&format!("start{id}"));
        }
        self.block(block, &format!("br label %after{id}"))?;
        self.cold_paths();
        self.label(&format!("exit{id}"));
        if self.cpu.tracks_exits {
            line!(self, "store i32 1, ptr %state.{id}");
            let live = assign!(self, "load i64, ptr %live");
            let fewer = assign!(self, "sub i64 {live}, 1");
            line!(self, "store i64 {fewer}, ptr %live");
        }
        self.fall_into(&format!("after{id}"));
        self.close_thread_loops(id, &loops);
        self.exit = "done".into();
        if self.cpu.tracks_exits {
            let live = assign!(self, "load i64, ptr %live");
            let finished = assign!(self, "icmp eq i64 {live}, 0");
            line!(self, "br i1 {finished}, label %done, label %onward{id}");
            self.label(&format!("onward{id}"));
        }
        Ok(())
    }

    fn open_thread_loops(&mut self, id: u32) -> Vec<ThreadLoop> {
        let mut loops = vec![ThreadLoop::new("tid.z", 1, "%ntid.z"), ThreadLoop::new("tid.y", 1, "%ntid.y")];
        match self.cpu.chunk {
            Some(chunk) => loops.extend(self.row_loops(chunk)),
            None => loops.push(ThreadLoop::new("tid.x", 1, "%ntid.x")),
        }
        let mut outer = format!("round{id}");
        self.fall_into(&outer);
        for ThreadLoop { name, .. } in &loops {
            self.fall_into(&format!("each.{name}{id}"));
            line!(self, "%{name}.{id} = phi i64 [0, %{outer}], [%next.{name}.{id}, %step.{name}{id}]");
            outer = format!("each.{name}{id}");
        }
        if self.cpu.chunk.is_some() {
            line!(self, "%ctaid.x = add nuw nsw i64 %first.block, %block.{id}");
            line!(self, "%tid.x.{id} = add nuw nsw i64 %chunk.{id}, %along.{id}");
        }
        let planes = assign!(self, "mul nuw nsw i64 %tid.z.{id}, %plane");
        let rows = assign!(self, "mul nuw nsw i64 %tid.y.{id}, %ntid.x");
        let row = assign!(self, "add nuw nsw i64 {planes}, {rows}");
        line!(self, "%thread.{id} = add nuw nsw i64 {row}, %tid.x.{id}");
        if self.cpu.tracks_exits {
            line!(self, "%state.{id} = getelementptr inbounds i32, ptr %states, i64 %thread.{id}");
        }
        loops
    }

    /// Only a loop over `tid.x` may be unrolled. The loop within a chunk would be gone before LLVM vectorises loops.
    fn close_thread_loops(&mut self, id: u32, loops: &[ThreadLoop]) {
        for ThreadLoop { name, step, end } in loops.iter().rev() {
            self.fall_into(&format!("step.{name}{id}"));
            line!(self, "%next.{name}.{id} = add nuw nsw i64 %{name}.{id}, {step}");
            let more = assign!(self, "icmp ult i64 %next.{name}.{id}, {end}");
            let hint = if *name == "tid.x" { String::new() } else { self.unroll_hint(Unroll::By(1)) };
            line!(self, "br i1 {more}, label %each.{name}{id}, label %stepped.{name}{id}{hint}");
            self.label(&format!("stepped.{name}{id}"));
        }
    }
}
