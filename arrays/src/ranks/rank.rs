//! One rank at work: runs plans on its engine, and moves elements between that, the host and other ranks.
//!
//! An error here is this rank's alone, and the others may be waiting for it. So the caller ends the job.

use super::exchange::Exchange;
use super::order::HostCall;
use super::pending::Batch;
use super::plan::Plan;
use super::shards::{Shards, rows_of, shape_of};
use super::split::{Rows, bytes};
use super::world::World;
use crate::op::{Action, Engine, Host, Op, Operand, Reply, Scope, Site, View, Work, owned};
use crate::report::Statistics;
use std::ops::Range;
use std::sync::mpsc;
use terrane::{Error, ErrorKind, Result};

pub struct Rank {
    pub world: World,
    pub engine: Box<dyn Engine>,
    shards: Shards,
    /// The ranks that run the program.
    hosts: Range<usize>,
    sent_bytes: u64,
}

impl Rank {
    pub fn new(world: World, engine: Box<dyn Engine>, hosts: Range<usize>) -> Self {
        Self { shards: Shards::new(world.rank, world.size), world, engine, hosts, sent_bytes: 0 }
    }

    pub fn submit(&mut self, site: Site, action: Action) {
        self.engine.submit(Op { site, action });
    }

    fn ask<T: Send + 'static>(&mut self, site: Site, question: impl FnOnce(Reply<T>) -> Action) -> Result<T> {
        let (sender, answer) = mpsc::sync_channel(1);
        self.submit(site, question(Box::new(move |reply| _ = sender.send(reply))));
        answer.try_recv().map_err(|_| Error::new(ErrorKind::Internal, "the local engine did not answer"))?
    }

    fn download(&mut self, site: Site, source: View) -> Result<Host> {
        self.ask(site, |reply| Action::Read { source, scope: Scope::Everywhere, reply })
    }

    pub fn synchronize(&mut self, site: Site) -> Result<Statistics> {
        let statistics = self.ask(site, |reply| Action::Synchronize { reply })?;
        Ok(Statistics { sent_bytes: self.sent_bytes, ..statistics })
    }

    pub fn run(&mut self, site: Site, batch: Batch) -> Result<()> {
        let Plan { steps, mut exchanges } = Plan::of(batch, &mut self.shards, site);
        for (cut, step) in steps.into_iter().enumerate() {
            step.into_iter().for_each(|op| self.engine.submit(op));
            let Some(mut exchange) = exchanges.remove(&cut) else { continue };
            let (site, received) = (exchange.site, self.swap(&exchange)?);
            exchange.preparations.drain(..).for_each(|action| self.submit(site, action));
            for (receipt, data) in exchange.receipts.into_iter().zip(received) {
                let new = self.shards.fresh(receipt.target.dtype, &receipt.target.shape());
                self.submit(site, Action::Upload { new: new.clone(), data });
                self.submit(
                    site,
                    Action::Assign { target: receipt.target, source: Operand::View(new.clone()) },
                );
                self.submit(site, Action::Free { array: new.array });
            }
        }
        Ok(())
    }

    /// Sends an exchange's messages, and gives the elements for each of its receipts.
    fn swap(&mut self, Exchange { site, sends, receipts, .. }: &Exchange) -> Result<Vec<Host>> {
        let pieces = sends.iter().map(|(piece, _)| self.download(*site, piece.clone()));
        let pieces = pieces.collect::<Result<Vec<_>>>()?;
        let outgoing =
            sends.iter().zip(&pieces).flat_map(|((_, to), piece)| to.iter().map(|&to| (to, piece.bytes())));
        let mut received: Vec<_> = receipts.iter().map(|receipt| vec![0; bytes(&receipt.target)]).collect();
        let incoming = receipts.iter().zip(&mut received).flat_map(|(receipt, room)| {
            receipt
                .pieces
                .iter()
                .scan(&mut room[..], |room, &(from, len)| Some((from, room.split_off_mut(..len)?)))
        });
        self.send(outgoing.collect(), incoming.collect());
        let joined = receipts.iter().zip(received);
        Ok(joined
            .map(|(receipt, bytes)| Host::from_bytes(receipt.target.dtype, &receipt.join(bytes)))
            .collect())
    }

    fn send<'a>(&mut self, outgoing: Vec<(usize, &'a [u8])>, incoming: Vec<(usize, &'a mut [u8])>) {
        let to_others = outgoing.iter().filter(|(to, _)| *to != self.world.rank);
        self.sent_bytes += to_others.map(|(_, bytes)| bytes.len() as u64).sum::<u64>();
        self.world.swap(outgoing, incoming);
    }

    /// A view's elements. A rank outside the scope gets none.
    pub fn read(&mut self, site: Site, source: &View, scope: Scope) -> Result<Host> {
        let ranks = match scope {
            Scope::Everywhere => self.hosts.clone(),
            Scope::RankZero => 0..1,
            Scope::Shard => {
                return self.download(site, self.shards.localise(&rows_of(source, &self.shards.own(source))));
            }
        };
        let none = Host::from_bytes(source.dtype, &[]);
        if source.base.is_empty() || self.world.size == 1 {
            let is_wanted = ranks.contains(&self.world.rank);
            return if is_wanted { self.download(site, self.shards.localise(source)) } else { Ok(none) };
        }
        let mut exchange = Exchange::new(site);
        ranks.for_each(|rank| exchange.ship(&self.shards, source, rank, || source.clone()));
        Ok(self.swap(&exchange)?.pop().unwrap_or(none))
    }

    /// Makes or replaces an array, given all its elements on the ranks that run the program.
    pub fn scatter(&mut self, site: Site, array: &View, all: Option<Host>) {
        let (ranks, own) = (self.world.size, self.shards.own(array));
        let row_bytes = bytes(&rows_of(array, &(0..1)));
        let span = |rows: Rows| rows.start * row_bytes..rows.end * row_bytes;
        let data = match all {
            Some(all) if ranks == 1 => all,
            Some(all) => {
                let rows = |rank| &all.bytes()[span(owned(&array.base, rank, ranks))];
                self.send((self.hosts.end..ranks).map(|rank| (rank, rows(rank))).collect(), Vec::new());
                Host::from_bytes(array.dtype, rows(self.world.rank))
            }
            None => {
                let mut bytes = vec![0; own.len() * row_bytes];
                self.send(Vec::new(), vec![(0, &mut bytes)]);
                Host::from_bytes(array.dtype, &bytes)
            }
        };
        if let Some(old) = self.shards.held.remove(&array.array) {
            self.submit(site, Action::Free { array: old.local.array });
        }
        let new = self.shards.fresh(array.dtype, &shape_of(&array.base, &own));
        self.submit(site, Action::Upload { new: new.clone(), data });
        self.shards.keep(array, new);
    }

    pub fn call(
        &mut self,
        site: Site,
        target: &View,
        sources: &[View],
        call: Option<HostCall>,
    ) -> Result<()> {
        let sources =
            sources.iter().map(|source| self.read(site, source, Scope::Everywhere)).collect::<Result<_>>()?;
        let all = call.map(|call| call(sources)).transpose()?;
        self.scatter(site, target, all);
        Ok(())
    }

    pub fn lend_shards(&mut self, site: Site, target: &View, sources: &[View], work: Work) {
        // A buffer is lent whole, so it must have no halos.
        let mut bare = |array: &View| {
            let own = self.shards.own(array);
            if self.shards.held[&array.array].window != own {
                self.shards.move_to(array, own, &mut |action| self.engine.submit(Op { site, action }));
            }
            let local = self.shards.held[&array.array].local.clone();
            self.shards.keep(array, local.clone());
            local
        };
        let action = Action::Lend {
            target: bare(target),
            sources: sources.iter().map(bare).collect(),
            scope: Scope::Shard,
            work,
        };
        self.submit(site, action);
    }
}
