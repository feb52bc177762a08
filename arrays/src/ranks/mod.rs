//! Arrays that are sharded over the ranks of an MPI job, with one device for each rank.
//!
//! With the feature `mpi`, [`Session::open`] joins the job that `mpirun` started, so the same program runs on any
//! number of ranks. Each rank owns a range of every array's first axis. [`open`] chooses the [`Mode`] in code.
//!
//! ```
//! use terrane_arrays::ranks::{self, Mode};
//! use terrane_arrays::{Array, s};
//!
//! // Other ranks serve rank 0 until it closes its session.
//! let Some(session) = ranks::open(Mode::RankZero)? else { return Ok(()) };
//! let x = Array::arange(&session, 0i64, 1000, 1);
//! let steps = x.slice(s![1..]) - x.slice(s![..-1]); // Neighbours exchange one element.
//! assert_eq!(steps.sum().item()?, 999);
//! # Ok::<(), terrane::Error>(())
//! ```

// Each module imports only from those above it.
mod split;

mod pending;

mod demand;
mod shards;

mod exchange;

mod plan;

mod world;

mod order;

mod rank;
mod wire;

mod sharder;

use crate::engine::Local;
use crate::session::Session;
use sharder::{Sharder, hash};
use std::env;
use terrane::extend::quote_to_bytes;
use terrane::{Device, Error, ErrorKind, Expr, Result};
use world::{Point, World, abort};

/// Which ranks run the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// All of them. They must queue the same operations in the same order, and each gets what is read.
    EveryRank,
    /// Only rank 0, which broadcasts its operations to the others.
    RankZero,
}

/// Opens a sharded session. Every rank runs the same executable, calls this with the same mode, and has one such
/// session at a time.
///
/// In [`Mode::RankZero`], the other ranks work for rank 0 until it closes its session, and then get `None`.
///
/// It starts MPI, and finalises it at exit, unless the program has started it with `MPI_THREAD_MULTIPLE`. The
/// ranks of a machine take its GPUs in turn, unless `TERRANE_DEVICE` names one device.
pub fn open(mode: Mode) -> Result<Option<Session>> {
    let world = World::join()?;
    let device = device_for(world.place)?;
    let doing = format!("opens a session in `Mode::{mode:?}`");
    world.agree(&Point { hash: hash(mode), note: 0, doing: &doing, is_leaving: false })?;
    require_one_executable(&world)?;
    let is_worker = mode == Mode::RankZero && world.rank > 0;
    // Closing waits for the other ranks, which may be waiting for something else from this one.
    let on_panic: fn() = if world.size > 1 { || abort(&"it panicked") } else { || () };
    let make = move || match Local::new(&device) {
        Ok(engine) => Sharder::new(world, Box::new(engine), mode),
        Err(error) => abort(&error),
    };
    if is_worker {
        make().serve();
        return Ok(None);
    }
    Session::start(move || Ok(Box::new(make())), on_panic).map(Some)
}

/// The session for [`Session::open`], if a launcher started this process.
pub(crate) fn launched() -> Result<Option<Session>> {
    // Those of Open MPI, of MPICH and its kin, and of Slurm with either protocol.
    if ["OMPI_COMM_WORLD_SIZE", "PMI_RANK", "PMIX_RANK"].iter().all(|name| env::var_os(name).is_none()) {
        return Ok(None);
    }
    let mode = match env::var_os("TERRANE_RANKS").unwrap_or_default() {
        mode if mode.is_empty() || mode == "every" => Mode::EveryRank,
        mode if mode == "zero" => Mode::RankZero,
        mode => {
            let cause = format!("TERRANE_RANKS is {mode:?}, but must be `every` or `zero`");
            return Err(Error::new(ErrorKind::InvalidInput, cause));
        }
    };
    open(mode)?.map_or_else(|| std::process::exit(0), |session| Ok(Some(session)))
}

/// Quotes are sent and compared as offsets into the executable, and their bytes name it.
fn require_one_executable(world: &World) -> Result<()> {
    let all = world.all_gather(&quote_to_bytes(&Expr::constant(0u8))?);
    all.iter().position(|bytes| *bytes != all[0]).map_or(Ok(()), |rank| {
        Err(Error::new(
            ErrorKind::InvalidInput,
            format!("rank {rank} runs a different executable from rank 0"),
        ))
    })
}

fn device_for(place: usize) -> Result<Device> {
    let is_free = env::var_os("TERRANE_DEVICE").is_none_or(|name| name.is_empty() || name == "cuda");
    match is_free.then(Device::gpus) {
        Some(Ok(gpus)) if gpus.len() > 1 => Device::cuda(place % gpus.len()),
        _ => Device::open(),
    }
}
