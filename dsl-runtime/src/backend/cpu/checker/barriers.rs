//! What the checker makes of threads that meet.

use super::order::Stamp;
use super::state::CheckerState;
use crate::backend::cpu::block::{RunningBlock, lanes};
use crate::backend::cpu::findings::{self, Finding, FindingKind};
use crate::compiler::abi::scheduler::{Event, LANES, Turn};
use crate::tree::Warp;

const HEADLINE: &str = "barrier that only some live threads reach";

impl CheckerState<'_> {
    /// A thread of the running block, at a probe.
    fn at(&self, thread: u32, probe: u32) -> Stamp {
        Stamp { moment: probe.into(), thread: self.races.order.block.first_thread | thread }
    }

    pub fn on_warp_sync(&mut self, warp: &Turn, group: u32) {
        let lane = group.trailing_zeros() as usize;
        if matches!(self.map.probes[warp.probes[lane] as usize].event, Event::Warp(Warp::Sync)) {
            let first = self.races.order.block.first_thread | warp.first_thread;
            self.races.order.on_warp_sync(first, warp.meetings[lane] as u32);
        }
    }

    pub fn on_barrier(&mut self, block: &RunningBlock) {
        self.races.order.on_barrier();
        let Some((thread, barrier)) = block.stops().next() else { return };
        let is_there = |warp: &Turn| {
            warp.probes == [barrier; LANES]
                || lanes(warp.live).all(|lane| warp.probes[lane as usize] == barrier)
        };
        if !block.warps.iter().all(is_there) {
            let steps = findings::waiting(self.map, std::slice::from_ref(block));
            self.races.log.add(Finding { kind: FindingKind::Barrier, headline: HEADLINE.to_owned(), steps });
        }
        if let Some(stray) = self.stray(block, barrier) {
            let at = self.at(thread, barrier);
            let log = &mut self.races.log;
            let steps = vec![
                log.step(at, "waits at a barrier".to_owned()),
                log.step(stray, "has gone on past it without waiting".to_owned()),
            ];
            log.add(Finding { kind: FindingKind::Barrier, headline: HEADLINE.to_owned(), steps });
        }
    }

    /// A thread that has gone round the barrier and on to its end, rather than returning before it.
    fn stray(&mut self, block: &RunningBlock, barrier: u32) -> Option<Stamp> {
        let Event::Barrier { beyond } = &self.map.probes[barrier as usize].event else { return None };
        let mut found = None;
        for (warp, lived) in block.warps.iter().zip(&mut self.block.lived) {
            let exited = std::mem::replace(lived, warp.live) & !warp.live;
            if exited != 0 && found.is_none() {
                let threads = lanes(exited).map(|lane| warp.first_thread + lane);
                let mut last_probes = threads.map(|thread| (thread, self.block.last_probes[thread as usize]));
                found = last_probes.find(|(_, last)| beyond.iter().any(|probes| probes.contains(last)));
            }
        }
        found.map(|(thread, probe)| self.at(thread, probe))
    }
}
