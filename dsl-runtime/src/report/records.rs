//! The host memory in which one stream's kernels leave records, and how records become text.

use crate::compiler::abi::{FAULT_SLOT_BYTES, Record, Reports};
use crate::compiler::site::Site;
use crate::error::{Error, ErrorKind, Fault};
use std::io::Write;

const FAULT_SLOTS: usize = 64;
const PRINT_BYTES: usize = 1 << 20;

const FAULTS_AT: usize = size_of::<Reports>().next_multiple_of(128);
const PRINTS_AT: usize = FAULTS_AT + FAULT_SLOTS * FAULT_SLOT_BYTES;
pub(crate) const AREA_BYTES: usize = PRINTS_AT + PRINT_BYTES;

/// What gives a kernel's records their meaning.
pub(crate) struct Sites {
    pub kernel: String,
    pub list: Vec<Site>,
}

/// A record, with its payload if that fitted.
pub(crate) struct Entry<'a> {
    record: Record,
    payload: Option<&'a [u8]>,
}

/// [`AREA_BYTES`] that host and device both see: a copy of the stream's [`Reports`], then the records.
pub(crate) struct Area {
    address: u64,
}

impl Area {
    /// # Safety
    /// `address` is that of [`AREA_BYTES`] 8-aligned bytes that outlive the area. [`Area::clear`] is called first. While kernels can
    /// write them, only [`Area::has_records`] is called.
    pub unsafe fn new(address: u64) -> Self {
        Self { address }
    }

    /// The address of the host's copy of the [`Reports`].
    pub fn address(&self) -> u64 {
        self.address
    }

    fn at<T>(&self, offset: usize) -> *mut T {
        (self.address as usize + offset) as *mut T
    }

    /// Whether a kernel that has ended left a record. One that still runs may or may not count.
    pub fn has_records(&self) -> bool {
        // SAFETY: both words lie in the area. A record starts with its launch, which is not zero.
        [FAULTS_AT, PRINTS_AT].iter().any(|&first| unsafe { self.at::<u64>(first).read_volatile() } != 0)
    }

    /// Forgets the records, and sets the copy of the [`Reports`] to what the device should start from.
    pub fn clear(&mut self) {
        let reports = Reports {
            faulted_launch: 0,
            fault_count: 0,
            fault_capacity: FAULT_SLOTS as u64,
            faults: self.address + FAULTS_AT as u64,
            print_used: 0,
            print_capacity: PRINT_BYTES as u64,
            prints: self.address + PRINTS_AT as u64,
            prints_lost: 0,
            print_bytes_lost: 0,
            grid_barrier: 0,
        };
        // SAFETY: all three lie in the area, and no kernel is running.
        unsafe {
            self.at::<Reports>(0).write(reports);
            self.at::<u64>(FAULTS_AT).write(0);
            self.at::<u64>(PRINTS_AT).write(0);
        }
    }

    fn reports(&self) -> &Reports {
        // SAFETY: the area starts with the copy, and no kernel is running.
        unsafe { &*self.at(0) }
    }

    /// The record at `offset`, which may take `room` bytes with its payload.
    fn entry(&self, offset: usize, room: usize) -> Option<Entry<'_>> {
        // SAFETY: callers keep `offset + room` inside the area, and no kernel is running.
        unsafe { Entry::at(self.at(offset), room) }
    }

    /// The recorded faults, oldest first.
    pub fn faults(&self) -> impl Iterator<Item = Entry<'_>> {
        let slots = 0..FAULT_SLOTS.min(self.reports().fault_count as usize);
        slots.filter_map(|slot| self.entry(FAULTS_AT + slot * FAULT_SLOT_BYTES, FAULT_SLOT_BYTES))
    }

    /// The error for launches that failed when every slot was taken, if any did.
    pub fn unrecorded_faults(&self) -> Option<Error> {
        let count = self.reports().fault_count.saturating_sub(FAULT_SLOTS as u64);
        let message =
            || format!("{count} more launches failed after the first {FAULT_SLOTS} on their stream");
        (count > 0).then(|| Error::new(ErrorKind::Fault, message()))
    }

    /// Writes out the prints, and says how many did not fit.
    pub fn print<'a>(&self, sites_of: impl Fn(u64) -> Option<&'a Sites>) {
        let reports = self.reports();
        let used = PRINT_BYTES.min(reports.print_used.saturating_sub(reports.print_bytes_lost) as usize);
        let (mut offset, mut text, mut to_stderr) = (0, String::new(), false);
        while let Some(entry) = self.entry(PRINTS_AT + offset, used.saturating_sub(offset)) {
            offset += (size_of::<Record>() + entry.record.payload_bytes as usize).next_multiple_of(8);
            let Some(site) = sites_of(entry.launch()).and_then(|sites| entry.site(sites)) else { continue };
            if site.to_stderr() != to_stderr {
                emit(&std::mem::take(&mut text), to_stderr);
                to_stderr = !to_stderr;
            }
            text += &site.text(entry.payload);
        }
        emit(&text, to_stderr);
        if reports.prints_lost > 0 {
            let lost = reports.prints_lost;
            warn(&format!(
                "{lost} prints were lost: a stream holds {PRINT_BYTES} bytes of them between waits"
            ));
        }
    }
}

impl Entry<'_> {
    /// # Safety
    /// `room` bytes can be read at `address`, which is 8-aligned, and nothing writes them meanwhile.
    pub(super) unsafe fn at(address: *const Record, room: usize) -> Option<Self> {
        let room = room.checked_sub(size_of::<Record>())?;
        // SAFETY: the caller's promise.
        unsafe {
            let record = address.read();
            let (payload, bytes) = (address.add(1).cast(), record.payload_bytes as usize);
            Some(Self {
                record,
                payload: (bytes <= room).then(|| std::slice::from_raw_parts(payload, bytes)),
            })
        }
    }

    pub fn launch(&self) -> u64 {
        self.record.launch
    }

    fn site<'a>(&self, sites: &'a Sites) -> Option<&'a Site> {
        sites.list.get(self.record.site as usize)
    }

    /// The error that a fault's record stands for.
    pub fn error(&self, sites: Option<&Sites>) -> Error {
        if let Some(error) = super::verdict::take(&self.record, self.payload) {
            return error;
        }
        let Some((sites, site)) = sites.and_then(|sites| Some((sites, self.site(sites)?))) else {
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

/// Tells the user something that no call can return.
pub(crate) fn warn(message: &str) {
    emit(&format!("terrane: {message}\n"), true);
}

/// Unlike `print!`, does not panic on a closed pipe.
fn emit(text: &str, to_stderr: bool) {
    if text.is_empty() {
        return;
    }
    let write = |out: &mut dyn Write| out.write_all(text.as_bytes()).and_then(|()| out.flush());
    let _ = if to_stderr { write(&mut std::io::stderr()) } else { write(&mut std::io::stdout()) };
}
