//! The files that the process has loaded: where each lies, and what tells it from any other build.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// The program, or a shared library.
pub(crate) struct LoadedFile {
    /// A hash of the linker's hash of the file, if the linker wrote one.
    pub build_id: Option<u128>,
    /// Empty for the program.
    path: PathBuf,
    base: usize,
    segments: Vec<Segment>,
}

struct Segment {
    addresses: Range<usize>,
    is_code: bool,
    is_read_only: bool,
}

impl LoadedFile {
    /// Those that are loaded now.
    pub fn all() -> Vec<Self> {
        unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, files: *mut c_void) -> c_int {
            // SAFETY: the loader describes a file that stays loaded during this call, and `all` passed `files`.
            unsafe { (*files.cast::<Vec<LoadedFile>>()).push(LoadedFile::read(&*file)) };
            0
        }
        let mut files = Vec::<Self>::new();
        // SAFETY: `visit` takes its last argument for this variable, which outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut files).cast()) };
        files
    }

    /// The one that holds Terrane.
    fn own() -> Option<Self> {
        Self::all().into_iter().find(|file| file.contains(own_address()))
    }

    /// # Safety
    /// The loader gave `file`, which stays loaded during this call.
    unsafe fn read(file: &libc::dl_phdr_info) -> Self {
        let base = file.dlpi_addr as usize;
        // SAFETY: as the caller promises.
        let headers = unsafe { std::slice::from_raw_parts(file.dlpi_phdr, file.dlpi_phnum.into()) };
        let of_kind = |kind| {
            headers.iter().filter(move |header| header.p_type == kind).map(|header| {
                let start = base.wrapping_add(header.p_vaddr as usize);
                Segment {
                    addresses: start..start + header.p_memsz as usize,
                    is_code: header.p_flags & libc::PF_X != 0,
                    is_read_only: header.p_flags & (libc::PF_R | libc::PF_W) == libc::PF_R,
                }
            })
        };
        // SAFETY: as the caller promises.
        let name = (!file.dlpi_name.is_null()).then(|| unsafe { CStr::from_ptr(file.dlpi_name) });
        let path = OsStr::from_bytes(name.unwrap_or_default().to_bytes()).into();
        let mut loaded = Self { build_id: None, path, base, segments: of_kind(libc::PT_LOAD).collect() };
        let notes = of_kind(libc::PT_NOTE)
            .filter(|notes| notes.is_read_only && loaded.contains(notes.addresses.start));
        // SAFETY: the file is loaded, and these notes with it.
        loaded.build_id = notes.filter_map(|notes| build_id(unsafe { notes.bytes() })).map(xxh3_128).next();
        loaded
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments.iter().any(|segment| segment.addresses.contains(&address))
    }

    fn is_code(&self, address: usize) -> bool {
        self.segments.iter().any(|segment| segment.is_code && segment.addresses.contains(&address))
    }
}

impl Segment {
    /// # Safety
    /// It is read-only, and stays loaded during `'a`.
    unsafe fn bytes<'a>(&self) -> &'a [u8] {
        let start = std::ptr::with_exposed_provenance(self.addresses.start);
        // SAFETY: as the caller promises.
        unsafe { std::slice::from_raw_parts(start, self.addresses.len()) }
    }
}

/// The linker's hash of the file, among a segment's notes.
fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let mut word = || Some(u32::from_ne_bytes(notes.split_off(..4)?.try_into().ok()?) as usize);
        let name_bytes = word()?;
        let content_bytes = word()?;
        let kind = word()?;
        let name = notes.split_off(..name_bytes.next_multiple_of(4))?;
        let content = notes.split_off(..content_bytes.next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return Some(content);
        }
    }
}

/// The loaded file that holds Terrane.
pub(crate) struct Executable {
    /// The same in two processes only if they run the same build.
    pub identity: u128,
    file: LoadedFile,
}

impl Executable {
    pub fn get() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Executable>> = OnceLock::new();
        FOUND.get_or_init(Self::find).as_ref()
    }

    fn find() -> Option<Self> {
        let file = LoadedFile::own()?;
        let identity = file.build_id.unwrap_or_else(|| {
            let mut hash = Xxh3::new();
            for segment in file.segments.iter().filter(|segment| segment.is_read_only) {
                // SAFETY: the file holds this very function.
                hash.update(unsafe { segment.bytes() });
            }
            hash.digest128()
        });
        Some(Self { identity, file })
    }

    /// Where a function lies wherever the file is loaded, unless it is in another file.
    pub fn offset_of(&self, function: *const ()) -> Option<usize> {
        let address = function.expose_provenance();
        self.file.is_code(address).then(|| address.wrapping_sub(self.file.base))
    }

    pub fn function_at(&self, offset: usize) -> Option<*const ()> {
        let address = self.file.base.wrapping_add(offset);
        self.file.is_code(address).then(|| std::ptr::with_exposed_provenance(address))
    }
}

/// The shared library that holds Terrane, such as a Python extension. `None` if the program itself does.
pub(crate) fn own_library() -> Option<PathBuf> {
    static FOUND: OnceLock<Option<PathBuf>> = OnceLock::new();
    let find = || {
        let file = LoadedFile::own()?;
        std::path::absolute(&file.path).ok()
    };
    FOUND.get_or_init(find).clone()
}

/// An address in the file that holds Terrane.
#[inline(never)]
pub(crate) fn own_address() -> usize {
    (build_id as *const ()).addr()
}
