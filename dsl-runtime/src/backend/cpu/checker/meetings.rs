//! What the checker makes of threads that meet.

use super::order::Stamp;
use super::state::State;
use crate::backend::cpu::block::{Block, lanes};
use crate::backend::cpu::findings::{self, Finding, Kind};
use crate::compiler::abi::scheduler::{Event, LANES, Turn};
use crate::tree::Warp;

const HEADLINE: &str = "barrier that only some live threads reach";

impl State<'_> {
    /// A thread of the running block, at a probe.
    fn at(&self, thread: u32, probe: u32) -> Stamp {
        Stamp { moment: probe.into(), thread: self.watch.order.block.first_thread | thread }
    }

    pub fn warp_meets(&mut self, warp: &Turn, group: u32) {
        let lane = group.trailing_zeros() as usize;
        if matches!(self.map.probes[warp.probes[lane] as usize].event, Event::Warp(Warp::Sync)) {
            let first = self.watch.order.block.first_thread | warp.first_thread;
            self.watch.order.warp_meets(first, warp.meetings[lane] as u32);
        }
    }

    pub fn block_meets(&mut self, block: &Block) {
        self.watch.order.block_meets();
        let Some((thread, barrier)) = block.stops().next() else { return };
        let is_there = |warp: &Turn| {
            warp.probes == [barrier; LANES]
                || lanes(warp.live).all(|lane| warp.probes[lane as usize] == barrier)
        };
        if !block.warps.iter().all(is_there) {
            let steps = findings::waiting(self.map, std::slice::from_ref(block));
            self.watch.log.add(Finding { kind: Kind::Barrier, headline: HEADLINE.to_owned(), steps });
        }
        if let Some(stray) = self.stray(block, barrier) {
            let at = self.at(thread, barrier);
            let log = &mut self.watch.log;
            let steps = vec![
                log.step(at, "waits at a barrier".to_owned()),
                log.step(stray, "has gone on past it without waiting".to_owned()),
            ];
            log.add(Finding { kind: Kind::Barrier, headline: HEADLINE.to_owned(), steps });
        }
    }

    /// A thread that has gone round the barrier and on to its end, rather than returning before it.
    fn stray(&mut self, block: &Block, barrier: u32) -> Option<Stamp> {
        let Event::Barrier { beyond } = &self.map.probes[barrier as usize].event else { return None };
        let mut found = None;
        for (warp, lived) in block.warps.iter().zip(&mut self.block.lived) {
            let exited = std::mem::replace(lived, warp.live) & !warp.live;
            if exited != 0 && found.is_none() {
                let threads = lanes(exited).map(|lane| warp.first_thread + lane);
                let mut trails = threads.map(|thread| (thread, self.block.trails[thread as usize]));
                found = trails.find(|(_, last)| beyond.iter().any(|probes| probes.contains(last)));
            }
        }
        found.map(|(thread, probe)| self.at(thread, probe))
    }
}
