//! Which allocations a derivative passes through at some step, and which it cannot.
//!
//! Going forwards, a mark says that an allocation depends on the inputs. Going backwards, it says that the result depends
//! on the allocation. A refusal travels the same way, so it is reported only for the derivatives that it spoils.

use super::step::{Action, Step};
use crate::compiler::{Channel, Port, Refusal};
use crate::device::{CallSite, Mode};
use crate::error::{Error, ErrorKind};

#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub is_smooth: bool,
    /// With the line that queued its step.
    pub refusal: Option<(Refusal, CallSite)>,
}

impl Mark {
    fn is_any(self) -> bool {
        self.is_smooth || self.refusal.is_some()
    }

    /// What it becomes at the other end of a flow.
    fn across(self, refusal: Option<Refusal>, step: &Step) -> Self {
        match refusal {
            Some(refusal) if self.is_any() => {
                Self { is_smooth: false, refusal: self.refusal.or(Some((refusal, step.site))) }
            }
            _ => self,
        }
    }

    fn join(&mut self, other: Self) {
        self.is_smooth |= other.is_smooth;
        self.refusal = self.refusal.or(other.refusal);
    }
}

#[derive(Default)]
pub(super) struct Marks {
    /// For each allocation, a mark for each channel.
    marks: Vec<[Mark; 2]>,
    /// Going forwards, whether the host has seen something that is marked. Going backwards, whether a later step that
    /// the host queued is marked.
    host: Mark,
}

impl Marks {
    pub fn floats(&self, allocation: usize) -> Mark {
        self.marks.get(allocation).map_or_else(Mark::default, |marks| marks[Channel::Floats as usize])
    }

    fn of(&mut self, allocation: usize) -> &mut [Mark; 2] {
        if self.marks.len() <= allocation {
            self.marks.resize(allocation + 1, Default::default());
        }
        &mut self.marks[allocation]
    }

    pub fn seed(&mut self, allocation: usize) {
        self.of(allocation)[Channel::Floats as usize].is_smooth = true;
    }

    fn at(&mut self, step: &Step, (operand, channel): Port) -> &mut Mark {
        &mut self.of(step.operands[operand].place.allocation)[channel as usize]
    }

    /// The ports of the operands that are written, or of those that are read.
    fn ports(step: &Step, are_written: bool) -> Vec<Port> {
        let operands = step.operands.iter().enumerate();
        let wanted =
            operands.filter(|(_, it)| if are_written { it.is_written() } else { !it.is_overwritten() });
        wanted.flat_map(|(operand, _)| Channel::BOTH.map(|channel| (operand, channel))).collect()
    }

    /// What arrives at the ports of some operands, from all those of others, through a refusal.
    fn refuse(&mut self, step: &Step, from: &[usize], to: &[usize], refusal: Refusal) -> Vec<(Port, Mark)> {
        let ports_of = |&operand: &usize| Channel::BOTH.map(|channel| (operand, channel));
        let mut mark = Mark::default();
        from.iter()
            .flat_map(ports_of)
            .for_each(|port| mark.join(self.at(step, port).across(Some(refusal), step)));
        to.iter().flat_map(ports_of).map(|port| (port, mark)).collect()
    }

    /// Moves the marks over a step, given what arrives at each port.
    fn cross(&mut self, step: &Step, arriving: Vec<(Port, Mark)>) {
        for operand in step.operands.iter().filter(|operand| operand.mode == Mode::Replace) {
            *self.of(operand.place.allocation) = Default::default();
        }
        arriving.into_iter().for_each(|(port, mark)| self.at(step, port).join(mark));
    }

    pub fn go_forwards(&mut self, step: &Step) {
        let mut arriving: Vec<_> =
            step.flows.iter().map(|it| (it.to, self.at(step, it.from).across(it.refusal, step))).collect();
        arriving.extend(step.refused.iter().flat_map(|it| self.refuse(step, &it.from, &it.to, it.refusal)));
        if let Action::Leak(refusal) = step.action {
            for port in Self::ports(step, false) {
                let seen = self.at(step, port).across(Some(refusal), step);
                self.host.join(seen);
            }
        }
        arriving.extend(Self::ports(step, true).into_iter().map(|port| (port, self.host)));
        self.cross(step, arriving);
    }

    pub fn go_backwards(&mut self, step: &Step) {
        let mut arriving: Vec<_> =
            step.flows.iter().map(|it| (it.from, self.at(step, it.to).across(it.refusal, step))).collect();
        arriving.extend(step.refused.iter().flat_map(|it| self.refuse(step, &it.to, &it.from, it.refusal)));
        for port in Self::ports(step, true) {
            self.host.is_smooth |= self.at(step, port).is_any();
        }
        if let Action::Leak(refusal) = step.action {
            arriving.extend(
                Self::ports(step, false)
                    .into_iter()
                    .map(|port| (port, self.host.across(Some(refusal), step))),
            );
        }
        self.cross(step, arriving);
    }
}

pub(super) fn refusal_error((Refusal { position, cause }, site): (Refusal, CallSite)) -> Error {
    // Only a position within a kernel has a column.
    let place =
        if position.column == 0 { site.to_string() } else { format!("{position}, launched at {site}") };
    let message = format!(
        "{place}: no derivative can be taken through {cause}; give that a derivative of its own, or say that it is \
         constant (see `terrane::gradient`)"
    );
    Error::new(ErrorKind::Unsupported, message)
}
