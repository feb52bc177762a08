//! Picks the fastest of some configurations, and remembers it.

use super::rehearsal;
use crate::backend::Properties;
use crate::compiler::{Store, cache_dir};
use crate::device::Stream;
use crate::error::{Error, ErrorKind, Result};
use crate::output::Destination;
use crate::tree::Digest;
use std::fmt::Debug;
use std::hash::Hash;
use std::io::{IsTerminal, stderr};
use std::path::PathBuf;
use std::time::Duration;

/// The cache's subfolder for this version of the stored format: a [`Contest`] names an entry, which holds the
/// winner's index as a little-endian `u64`.
const FOLDER: &str = "tuning-1";

/// Times candidate configurations on a device, and remembers the fastest.
///
/// The winner is kept, in memory and in the disk cache, for the tuner's name and class, the list of
/// candidates and the kind of device.
///
/// ```
/// use terrane::Tuner;
/// use terrane::prelude::*;
///
/// #[kernel]
/// fn double(x: &mut [u32]) {
///     let i = global_idx().x;
///     if i < x.len() {
///         x[i] *= 2;
///     }
/// }
///
/// let device = Device::open()?;
/// let mut x = device.upload(&[1; 1000])?;
/// let tuner = Tuner::new("double").class(x.len().ilog2());
/// let mut launch = |on: &Stream, &threads: &usize| double::launch(on, Grid::cover(1000, threads), &mut x);
/// let best = tuner.choose(&device, &[64, 256, 4096], &mut launch)?;
/// launch(device.as_ref(), best)?;
/// assert_eq!(x.to_vec()?, [2; 1000]);
/// # Ok::<(), terrane::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tuner<'a> {
    name: &'a str,
    class: u128,
}

/// The hash of all that a winner is kept for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Contest(u128);

impl Contest {
    fn store(self, cache: Option<PathBuf>, winner: usize) {
        if let Some(cache) = cache {
            Store::new(cache.join(FOLDER)).write(self.0, &(winner as u64).to_le_bytes());
        }
    }

    fn stored(self, cache: Option<PathBuf>, candidates: usize) -> Option<usize> {
        let bytes = Store::new(cache?.join(FOLDER)).read(self.0)?;
        let index = u64::from_le_bytes(bytes.try_into().ok()?);
        Some(index as usize).filter(|&index| index < candidates)
    }
}

impl<'a> Tuner<'a> {
    /// A tuner for the work of this name. Its results outlive changes to the kernels, so put a version in
    /// the name if they should not.
    pub fn new(name: &'a str) -> Self {
        Self { name, class: 0 }
    }

    /// Keeps a winner for each value of `class`, which stands for problems that are alike: an element type and
    /// rounded sizes, say.
    #[must_use]
    pub fn class(self, class: impl Hash) -> Self {
        let mut digest = Digest::after(self.class);
        digest.add(class);
        Self { class: digest.value(), ..self }
    }

    /// The fastest candidate: the remembered one, or else the one that [`measure`](Self::measure) finds.
    /// It is an error if none can launch.
    pub fn choose<'c, C: Hash + Debug>(
        &self,
        on: &impl AsRef<Stream>,
        candidates: &'c [C],
        launch: impl FnMut(&Stream, &C) -> Result<()>,
    ) -> Result<&'c C> {
        let contest = self.contest(on.as_ref().context().backend.properties(), candidates);
        let winner = on.as_ref().context().cache.get_or_make(&contest, || {
            if let Some(index) = contest.stored(cache_dir()?, candidates.len()) {
                return Ok(index);
            }
            let index = self.fastest(candidates, &self.measure(on, candidates, launch)?)?;
            contest.store(cache_dir()?, index);
            Ok(index)
        })?;
        Ok(&candidates[*winner])
    }

    /// The remembered winner, if there is one. Nothing is timed.
    pub fn recall<'c, C: Hash>(&self, on: &impl AsRef<Stream>, candidates: &'c [C]) -> Result<Option<&'c C>> {
        let context = on.as_ref().context();
        let (contest, cache) = (self.contest(context.backend.properties(), candidates), &context.cache);
        let winner = match cache.get::<_, usize>(&contest) {
            Some(known) => Some(known),
            None => contest
                .stored(cache_dir()?, candidates.len())
                .map(|i| cache.get_or_make(&contest, || Ok(i)))
                .transpose()?,
        };
        Ok(winner.map(|index| &candidates[*index]))
    }

    /// The time of each candidate, or why it cannot launch. Nothing is remembered.
    ///
    /// `launch` is called once for each, and must queue all of its work on the stream that it is given, which
    /// [records](Stream::record) it. The work runs several times, and what it writes is put back after each.
    /// A candidate that faults ends the tuning with its fault. Progress shows if standard error is a terminal.
    pub fn measure<C: Debug>(
        &self,
        on: &impl AsRef<Stream>,
        candidates: &[C],
        mut launch: impl FnMut(&Stream, &C) -> Result<()>,
    ) -> Result<Vec<Result<Duration>>> {
        let (stream, progress) = (on.as_ref().device().new_stream()?, Progress(stderr().is_terminal()));
        let times = candidates.iter().enumerate().map(|(index, candidate)| {
            progress.show(&format!("tuning {:.50}: {} of {}", self.name, index + 1, candidates.len()));
            match rehearsal::time(&stream, |on| launch(on, candidate)) {
                Err(error) if ends_tuning(&error) => Err(error),
                outcome => Ok(outcome),
            }
        });
        times.collect()
    }

    fn contest<C: Hash>(&self, device: &Properties, candidates: &[C]) -> Contest {
        let mut digest = Digest::after(self.class);
        digest.add((self.name, &device.name, device.capability, device.multiprocessors, candidates));
        Contest(digest.value())
    }

    fn fastest<C: Debug>(&self, candidates: &[C], times: &[Result<Duration>]) -> Result<usize> {
        let timed = times.iter().enumerate().filter_map(|(index, time)| Some((time.as_ref().ok()?, index)));
        timed.min().map(|(_, index)| index).ok_or_else(|| match (candidates, times) {
            ([first, ..], [Err(error), ..]) => Error::new(
                error.kind(),
                format!(
                    "cannot tune `{}`: no candidate can launch. The first is {first:?}: {error}",
                    self.name
                ),
            ),
            _ => Error::invalid(format!("cannot tune `{}`: there are no candidates", self.name)),
        })
    }
}

fn ends_tuning(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Fault | ErrorKind::ContextLost | ErrorKind::Internal)
}

/// One line on the terminal, if there is one, which is wiped at the end.
struct Progress(bool);

impl Progress {
    fn show(&self, text: &str) {
        if self.0 {
            Destination::Stderr.write(format!("\r{text}\x1b[K").as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.show("");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_stored_in_version_1_is_found() {
        const FILE: &str = "2149d9b77568a9177ef1684259a4a0d2.kernel";
        const ENTRY: &[u8] = b"terrane cache 1\n\
            \xd2\xa0\xa4\x59\x42\x68\xf1\x7e\x17\xa9\x68\x75\xb7\xd9\x49\x21\
            \x2f\xb9\x4a\x77\xd0\xb2\xc4\x68\x6d\x39\x08\x99\xc1\xa2\xd5\x7f\
            \x02\x00\x00\x00\x00\x00\x00\x00";
        let cache = std::env::temp_dir().join(format!("terrane-tuning-{}", std::process::id()));
        std::fs::create_dir_all(cache.join("tuning-1")).unwrap();
        std::fs::write(cache.join("tuning-1").join(FILE), ENTRY).unwrap();

        let mut device = crate::Device::cpu().unwrap().properties().clone();
        (device.name, device.capability, device.multiprocessors) = ("NVIDIA H200".into(), Some((9, 0)), 132);
        let candidates = [(64usize, None), (128, Some(true)), (256, Some(false))];
        let contest = Tuner::new("scale").class(("f32", 20u32)).contest(&device, &candidates);
        let found = contest.stored(Some(cache.clone()), candidates.len());
        std::fs::remove_dir_all(cache).unwrap();
        assert_eq!(found, Some(2));
    }
}
