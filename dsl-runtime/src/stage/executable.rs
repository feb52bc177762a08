//! The loaded file that holds Terrane: what tells it from any other build, and where its code lies.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

pub(super) struct Executable {
    /// The same in two processes only if they run the same build.
    pub identity: u128,
    base: usize,
    /// Its segments of code, as offsets from the base.
    code: Vec<Range<usize>>,
}

impl Executable {
    pub fn get() -> Option<&'static Self> {
        static FOUND: OnceLock<Option<Executable>> = OnceLock::new();
        let find = || {
            let mut found = None::<Self>;
            // SAFETY: `visit` takes its last argument for this variable, which outlives the call.
            unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
            found
        };
        FOUND.get_or_init(find).as_ref()
    }

    /// Where a function lies wherever the file is loaded, unless it is in another file.
    pub fn offset_of(&self, function: *const ()) -> Option<usize> {
        Some(function.expose_provenance().wrapping_sub(self.base)).filter(|offset| self.is_code(offset))
    }

    pub fn function_at(&self, offset: usize) -> Option<*const ()> {
        self.is_code(&offset).then(|| std::ptr::with_exposed_provenance(self.base + offset))
    }

    fn is_code(&self, offset: &usize) -> bool {
        self.code.iter().any(|segment| segment.contains(offset))
    }
}

unsafe extern "C" fn visit(file: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
    // SAFETY: the loader describes a file that stays loaded during this call, and `get` passed `found`.
    let (base, headers, found) = unsafe {
        let headers = std::slice::from_raw_parts((*file).dlpi_phdr, (*file).dlpi_phnum.into());
        ((*file).dlpi_addr as usize, headers, &mut *found.cast::<Option<Executable>>())
    };
    let segments = |kind, flags, not| {
        let chosen = headers.iter().filter(move |h| h.p_type == kind && h.p_flags & (flags | not) == flags);
        chosen.map(|header| header.p_vaddr as usize..(header.p_vaddr + header.p_memsz) as usize)
    };
    let mut executable =
        Executable { identity: 0, base, code: segments(libc::PT_LOAD, libc::PF_X, 0).collect() };
    if executable.offset_of(visit as *const ()).is_none() {
        return 0;
    }
    // SAFETY: this is Terrane's own file, and only its readable segments that nothing writes are given.
    let bytes = |segment: Range<usize>| unsafe {
        std::slice::from_raw_parts(std::ptr::with_exposed_provenance(base + segment.start), segment.len())
    };
    let linked = segments(libc::PT_NOTE, libc::PF_R, libc::PF_W).map(bytes).find_map(build_id);
    executable.identity = linked.map(xxh3_128).unwrap_or_else(|| {
        let mut hash = Xxh3::new();
        segments(libc::PT_LOAD, libc::PF_R, libc::PF_W).for_each(|segment| hash.update(bytes(segment)));
        hash.digest128()
    });
    *found = Some(executable);
    1
}

/// The linker's hash of the file, among a segment's notes.
fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    loop {
        let mut word = || Some(u32::from_ne_bytes(notes.split_off(..4)?.try_into().ok()?) as usize);
        let (name, content, kind) = (word()?, word()?, word()?);
        let name = notes.split_off(..name.next_multiple_of(4))?;
        let content = notes.split_off(..content.next_multiple_of(4))?;
        if kind == NT_GNU_BUILD_ID && name == b"GNU\0" {
            return Some(content);
        }
    }
}
