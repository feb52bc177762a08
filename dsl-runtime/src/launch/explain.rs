//! What the compiler and the tuner have done for a launch.

use super::kernels::{self, Entry, SourceKey};
use super::tuning::Launch;
use super::{Arguments, Grid, variant};
use crate::backend::Kernel;
use crate::compiler::Source;
use crate::compiler::abi::site::Site;
use crate::compiler::abi::{Header, Word};
use crate::device::Stream;
use crate::error::{Error, Result};
use crate::tree::{Body, Quote};
use std::any::TypeId;
use std::fmt;

/// What was done to the code that a launch would run, and why. A kernel's `explain` gives it.
///
/// It describes speed alone, and may differ between releases, devices and runs.
///
/// ```
/// use terrane::prelude::*;
///
/// #[kernel]
/// fn gather(from: &[f32], places: &[u32], to: &mut [f32]) {
///     let i = global_idx().x;
///     to[i] = from[places[i] as usize];
/// }
///
/// let device = Device::cpu()?;
/// let (from, places, mut to) = (device.zeros(9)?, device.zeros(64)?, device.zeros(64)?);
/// let explanation = gather::explain(&device, Grid::new(2, 32), &from, &places, &mut to)?;
/// assert_eq!(explanation.checks.len(), 1); // That of `from`, whose index comes from memory.
/// println!("{explanation}");
/// # Ok::<(), terrane::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The kernel's name.
    pub kernel: String,
    /// How many neighbouring threads along x one thread of the GPU runs.
    pub merged_threads: usize,
    /// For how many neighbouring blocks along each axis it does so.
    pub merged_blocks: [usize; 3],
    /// What prevented merging, if something did.
    pub obstacle: Option<Remark>,
    /// Whether threads far from the grid's edge run code with fewer conditions.
    pub has_interior: bool,
    /// Whether each warp takes a tile of 8 by 4 threads of its block, which tend to branch alike.
    pub has_tiled_warps: bool,
    /// Loops are unrolled two to this power times as often as the compiler first chose.
    pub unroll_scale: i32,
    /// The arguments that are compiled in as constants, such as `n` or `x.len()`.
    pub constants: Vec<String>,
    /// Whether the grid's size is too.
    pub has_constant_grid: bool,
    /// How far the tuner has come.
    pub tuning: TuningState,
    /// What can still fault, in the order of the source. Some of it may be tested once before a loop.
    pub checks: Vec<Remark>,
}

/// Something that an [`Explanation`] says of a kernel's source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// What it says.
    pub text: String,
    /// The file, line and column, as in `src/main.rs:7:13`.
    pub position: Option<String>,
}

/// Whether a launch's code was chosen by timing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TuningState {
    /// It never will be: the device is no GPU, tuning is turned off, or this code cannot be tuned.
    Off,
    /// Launches like this one have not used enough device time.
    Cold,
    /// Candidates are being compiled or timed. The explanation is of the code that they are compared with.
    Searching,
    /// It was, in this run or an earlier one.
    Tuned,
}

/// One of a launch's arguments.
pub struct NamedArgument<'a> {
    name: &'a str,
    is_slice: bool,
    /// Where its bytes end in the parameter block.
    end: usize,
}

impl<'a> NamedArgument<'a> {
    pub(crate) fn new(name: &'a str, is_slice: bool, end: usize) -> Self {
        Self { name, is_slice, end }
    }

    /// Names the one that was added last.
    pub fn last(arguments: &Arguments<'_>, name: &'a str, is_slice: bool) -> Self {
        Self::new(name, is_slice, arguments.bytes.len())
    }
}

/// Explains the launch of `body` with these arguments, and compiles it if need be.
pub fn explain(
    stream: &Stream,
    grid: Grid,
    body: Body,
    arguments: &mut Arguments<'_>,
    shaping: &dyn Fn() -> Vec<(usize, Quote)>,
    names: &[NamedArgument<'_>],
) -> Result<Explanation> {
    arguments.max_threads = body.tree.options.bounds.max_threads;
    explain_source(stream, grid, body.id, arguments, &|| Source::written(body, shaping()), names)
}

pub(crate) fn explain_source(
    stream: &Stream,
    grid: Grid,
    body: TypeId,
    arguments: &mut Arguments<'_>,
    source: &dyn Fn() -> Source,
    names: &[NamedArgument<'_>],
) -> Result<Explanation> {
    let context = stream.context();
    arguments.refusal.take().map_or(Ok(()), Err)?;
    arguments.claims.iter().try_for_each(|claim| context.require_same(claim.context, "a buffer"))?;
    grid.require_cluster(context.backend.properties())?;
    let shape = grid.within(arguments.max_threads)?.shape()?;
    let shape = shape.ok_or_else(|| Error::invalid("a grid with no blocks runs no code to explain"))?;
    let key = SourceKey { body, shaping: arguments.shaping };
    let variant = variant(shape, arguments);
    arguments.note_dynamic_shared(shape.dynamic_shared_bytes);
    let launch = Launch { shape: &shape, params: &arguments.bytes };
    let entry = kernels::find(context, key, variant, launch, source)?;
    grid.require_shared(
        entry.kernel.written_shared_bytes(),
        context.backend.properties().shared_bytes_per_block,
    )?;
    let (kernel, tuning) = chosen(&entry, launch);
    let mut explanation = Explanation::new(kernel, tuning, names);
    let reason = match context.backend.properties().capability {
        None => Some("the device is no GPU"),
        Some(_) if !variant.adapts => Some("the launch is cooperative or has clusters"),
        Some(_) if tuning == TuningState::Tuned => Some("no merged code was faster"),
        Some(_) => None,
    };
    if explanation.copies() == 1 && explanation.obstacle.is_none() {
        explanation.obstacle = reason.map(|text| Remark { text: text.into(), position: None });
    }
    Ok(explanation)
}

fn chosen<'a>(entry: &'a Entry, launch: Launch<'_>) -> (&'a Kernel, TuningState) {
    let Some(tuning) = &entry.tuning else { return (&entry.kernel, TuningState::Off) };
    match tuning.winner(launch) {
        Some(winner) => (winner, TuningState::Tuned),
        None if tuning.is_searching() => (&entry.kernel, TuningState::Searching),
        None => (&entry.kernel, TuningState::Cold),
    }
}

fn name_of(word: Word, names: &[NamedArgument<'_>]) -> String {
    let offset = word.offset as usize;
    let bytes = usize::from(word.bytes);
    let Some(index) = names.iter().position(|argument| offset < argument.end) else {
        return "a value in a quote".into();
    };
    let NamedArgument { name, is_slice, end } = names[index];
    let start = index.checked_sub(1).map_or(size_of::<Header>(), |before| names[before].end);
    match is_slice {
        true => format!("{name}.len()"),
        false if offset == start.next_multiple_of(bytes) && offset + bytes == end => name.into(),
        false => format!("a part of {name}"),
    }
}

fn check(site: &Site) -> Remark {
    // A template's values are known only once it fails.
    let text = site.template().map_or("a panic".into(), |template| template.replace("{}", "_"));
    Remark { text, position: Some(site.position.to_string()) }
}

impl Explanation {
    fn new(kernel: &Kernel, tuning: TuningState, names: &[NamedArgument<'_>]) -> Self {
        let facts = &kernel.explanation;
        let plan = &facts.plan;
        let mut sites: Vec<_> =
            facts.checks.iter().filter_map(|&site| kernel.sites.list.get(site as usize)).collect();
        sites.sort_by_key(|site| (site.position.file, site.position.line, site.position.column));
        let mut checks: Vec<_> = sites.into_iter().map(check).collect();
        checks.dedup();
        let mut constants: Vec<_> = plan.constants.iter().map(|&word| name_of(word, names)).collect();
        constants.dedup();
        let obstacle = facts.obstacle.clone();
        Self {
            kernel: kernel.sites.kernel.clone(),
            merged_threads: plan.merge.threads.into(),
            merged_blocks: plan.merge.blocks.map(usize::from),
            obstacle: obstacle.map(|obstacle| Remark { text: obstacle.reason, position: obstacle.position }),
            has_interior: facts.has_interior,
            has_tiled_warps: facts.has_tiled_warps,
            unroll_scale: plan.unroll_scale.into(),
            constants,
            has_constant_grid: plan.has_constant_grid,
            tuning,
            checks,
        }
    }

    /// How many of the program's threads one thread of the GPU runs.
    pub fn copies(&self) -> usize {
        self.merged_threads * self.merged_blocks.iter().product::<usize>()
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.position.iter().try_for_each(|position| write!(f, ", at {position}"))
    }
}

impl fmt::Display for TuningState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Off => "off",
            Self::Cold => "not yet hot",
            Self::Searching => "under way",
            Self::Tuned => "done",
        })
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "kernel `{}`", self.kernel)?;
        let [x, y, z] = self.merged_blocks;
        match (self.copies(), &self.obstacle) {
            (1, Some(obstacle)) => writeln!(f, "  merged: no, as {obstacle}")?,
            (1, None) => writeln!(f, "  merged: no")?,
            (copies, _) => {
                let threads = self.merged_threads;
                writeln!(
                    f,
                    "  merged: {copies} threads in one, {threads} from each of {x} x {y} x {z} blocks"
                )?;
            }
        }
        if self.has_interior {
            writeln!(f, "  interior: has code of its own")?;
        }
        if self.has_tiled_warps {
            writeln!(f, "  warps: tiles of 8 by 4 threads")?;
        }
        if self.unroll_scale != 0 {
            writeln!(f, "  unrolling: {} times the first choice", 2f64.powi(self.unroll_scale))?;
        }
        let grid = self.has_constant_grid.then_some("the grid");
        let constants: Vec<_> = self.constants.iter().map(String::as_str).chain(grid).collect();
        writeln!(
            f,
            "  constants: {}",
            if constants.is_empty() { "none".into() } else { constants.join(", ") }
        )?;
        writeln!(f, "  tuning: {}", self.tuning)?;
        write!(f, "  checks left:{}", if self.checks.is_empty() { " none" } else { "" })?;
        self.checks.iter().try_for_each(|check| write!(f, "\n    {check}"))
    }
}
