//! Operations as the ranks carry them out.
//!
//! What only the host can do needs whole arrays, on the ranks that run the program. The attachments that are
//! optional here are absent on the other ranks.

use super::pending::{Kind, Task};
use crate::op::{Action, ArrayId, Host, Op, Operand, Scope, Site, View, Work};
use crate::report::{Log, Statistics};
use terrane::{Device, Error, Result};

/// From the elements of some sources to those of a target.
pub type HostCall = Box<dyn FnOnce(Vec<Host>) -> Result<Host>>;

/// Takes an answer on the worker's thread.
pub type Answer<T> = Box<dyn FnOnce(Result<T>)>;

pub enum Order {
    Task(Task),
    Upload {
        new: View,
        data: Option<Host>,
    },
    /// Makes or replaces the whole of the target.
    Call {
        target: View,
        sources: Vec<View>,
        call: Option<HostCall>,
    },
    Read {
        source: View,
        scope: Scope,
        reply: Option<Answer<Host>>,
    },
    LendShards {
        target: View,
        sources: Vec<View>,
        work: Work,
    },
    Fail {
        array: ArrayId,
        error: Error,
    },
    Free {
        array: ArrayId,
    },
    Flush,
    Synchronize {
        reply: Option<Answer<Statistics>>,
    },
    Record {
        log: Log,
    },
    Finish,
}

fn blamed(
    name: &'static str,
    site: Site,
    call: impl FnOnce(Vec<Host>) -> Result<Host> + 'static,
) -> HostCall {
    Box::new(move |sources| call(sources).map_err(|error| site.blame(name, &error)))
}

impl Order {
    pub fn of(Op { site, action }: Op, device: &Device) -> Result<Self> {
        let task = |kind, target, operands| Self::Task(Task { site, kind, target, operands });
        let views = |views: &[View]| views.iter().cloned().map(Operand::View).collect();
        let device = device.clone();
        Ok(match action {
            Action::Map { new, function, operands } => task(Kind::Map(function), new, operands),
            Action::Assign { target, source } => task(Kind::Assign, target, vec![source]),
            Action::Reduce { new, reduction, source, axis } => {
                task(Kind::Reduce(reduction, axis), new, views(&[source]))
            }
            Action::Reshape { new, source } => task(Kind::Reshape, new, views(&[source])),
            Action::Matmul { new, left, right } => task(Kind::Matmul, new, views(&[left, right])),
            Action::Fft { new, source, inverse } => task(Kind::Fft { inverse }, new, views(&[source])),
            Action::Upload { new, data } => Self::Upload { new, data: Some(data) },
            Action::Adopt { new, buffer } => {
                let data = buffer.download().map_err(|error| site.blame("from_buffer", &error))?;
                Self::Upload { new, data: Some(data) }
            }
            Action::Callback { new, source, call } => {
                let call = move |mut sources: Vec<Host>| call(sources.remove(0));
                Self::Call {
                    target: new,
                    sources: vec![source],
                    call: Some(blamed("map_on_host", site, call)),
                }
            }
            Action::Lend { target, sources, scope: Scope::Shard, work } => {
                Self::LendShards { target, sources, work }
            }
            Action::Lend { target, mut sources, work, .. } => {
                sources.insert(0, target.clone());
                let call = move |all: Vec<Host>| {
                    let stream = device.as_ref();
                    let mut all =
                        all.into_iter().map(|host| host.upload(stream)).collect::<Result<Vec<_>>>()?;
                    let mut target = all.remove(0);
                    work(stream, &all.iter().collect::<Vec<_>>(), &mut target)?;
                    stream.synchronize()?;
                    target.download()
                };
                Self::Call { target, sources, call: Some(blamed("with_buffer", site, call)) }
            }
            Action::Read { source, scope, reply } => Self::Read { source, scope, reply: Some(reply) },
            Action::Take { source, reply } => {
                let reply =
                    move |host: Result<Host>| reply(host.and_then(|host| host.upload(device.as_ref())));
                Self::Read { source, scope: Scope::Everywhere, reply: Some(Box::new(reply)) }
            }
            Action::Fail { array, error } => Self::Fail { array, error },
            Action::Free { array } => Self::Free { array },
            Action::Flush => Self::Flush,
            Action::Synchronize { reply } => Self::Synchronize { reply: Some(reply) },
            Action::Record { log } => Self::Record { log },
        })
    }

    /// The arrays whose failure it shares.
    pub fn arrays(&self) -> Vec<ArrayId> {
        match self {
            Self::Task(task) => task.arrays().collect(),
            Self::Call { target, sources, .. } | Self::LendShards { target, sources, .. } => {
                sources.iter().chain([target]).map(|view| view.array).collect()
            }
            Self::Read { source, .. } => vec![source.array],
            _ => Vec::new(),
        }
    }

    /// Whether its target is a new array.
    pub fn is_making(&self) -> bool {
        match self {
            Self::Task(task) => !matches!(task.kind, Kind::Assign),
            Self::Call { target, sources, .. } => !sources.contains(target),
            _ => false,
        }
    }

    /// For one that may not be able to travel.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Task(Task { kind: Kind::Map(function), .. }) => function.name(),
            _ => "with_shard",
        }
    }

    /// Completes "rank 0 ...".
    pub fn describe(&self, site: Site) -> String {
        match self {
            Self::Finish => "has closed its session".into(),
            Self::Read { .. } => format!("reads an array at {site}"),
            Self::Synchronize { .. } => format!("synchronises at {site}"),
            _ => format!("has come to {site}"),
        }
    }
}
