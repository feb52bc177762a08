//! How the records that kernels leave become text.

use super::printf;
use crate::compiler::abi::site::Site;
use crate::compiler::abi::{PRINTF_SITE, Record};
use crate::error::{Error, ErrorKind, Fault};
use crate::output::{Destination, Output};

/// What gives a kernel's records their meaning.
pub(crate) struct Sites {
    pub kernel: String,
    pub list: Vec<Site>,
}

/// A record, with its payload if that fitted.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub(super) record: Record,
    pub(super) payload: Option<&'a [u8]>,
}

/// The print records that lie one after the other in `bytes`.
pub(crate) fn entries(mut bytes: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    std::iter::from_fn(move || {
        let entry = Entry::parse(bytes)?;
        bytes = bytes.get(entry.bytes().next_multiple_of(8)..).unwrap_or_default();
        Some(entry)
    })
}

impl<'a> Entry<'a> {
    /// The record at the start of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (head, rest) = bytes.split_at_checked(size_of::<Record>())?;
        // SAFETY: `head` is as long as a record, which is all integers.
        let record = unsafe { head.as_ptr().cast::<Record>().read_unaligned() };
        Some(Self { record, payload: rest.get(..record.payload_bytes as usize) })
    }

    /// The size of the record and its payload.
    pub fn bytes(&self) -> usize {
        size_of::<Record>() + self.payload.map_or(0, <[u8]>::len)
    }

    pub fn launch(&self) -> u64 {
        self.record.launch
    }

    fn site<'s>(&self, sites: Option<&'s Sites>) -> Option<&'s Site> {
        sites?.list.get(self.record.site as usize)
    }

    /// Appends the text of a print. It runs the user's `Display` and `Debug`.
    pub fn print(&self, sites: Option<&Sites>, output: &mut Output) {
        if self.record.site == PRINTF_SITE {
            output.push(Destination::Stdout, &printf::render(self.payload.unwrap_or_default()));
        } else if let Some(site) = self.site(sites) {
            let destination = if site.to_stderr() { Destination::Stderr } else { Destination::Stdout };
            output.push(destination, site.text(self.payload).as_bytes());
        }
    }

    /// The error that a thread's fault stands for. It runs the user's `Display` and `Debug`.
    pub fn error(&self, sites: Option<&Sites>) -> Error {
        let Some((sites, site)) = sites.zip(self.site(sites)) else {
            return Error::new(ErrorKind::Fault, "a kernel failed, and the record of it was overwritten");
        };
        Error::from(Fault {
            kernel: sites.kernel.clone(),
            file: site.position.file.to_owned(),
            line: site.position.line,
            column: site.position.column,
            block: self.record.block.map(|index| index as usize),
            thread: self.record.thread.map(|index| index as usize),
            message: site.text(self.payload),
        })
    }
}
