//! The probe's side of the log. glretrace runs one thread at a time.

use rprof_probe_shared::replay::{Entry, ExpectedCopy, Header, VARIABLE, offsets};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, Release};

pub struct Log {
    pub header: &'static Header,
    pub copies: &'static [ExpectedCopy],
    /// The address of the first.
    entries: usize,
}

static LOG: OnceLock<Log> = OnceLock::new();

pub fn open() -> Option<&'static Log> {
    let (memory, size) =
        rprof_probe_shared::map_named(VARIABLE).filter(|&(_, size)| size >= size_of::<Header>())?;
    // SAFETY: the mapping is never removed, and its size is checked against what the header says.
    unsafe {
        let header: &Header = &*memory.cast();
        let [copies, entries, _] =
            Some(offsets(header.copies, header.capacity)).filter(|[.., end]| *end == size)?;
        let copies = std::slice::from_raw_parts(memory.add(copies).cast(), header.copies);
        Some(LOG.get_or_init(|| Log { header, copies, entries: memory.add(entries) as usize }))
    }
}

pub fn get() -> Option<&'static Log> {
    LOG.get()
}

impl Log {
    /// With `may_extend`, a call of the function before only makes that entry longer.
    pub fn append(&self, entry: Entry, may_extend: bool) {
        let count = self.header.count.load(Relaxed) as usize;
        let at = |index: usize| {
            // SAFETY: the index is within the capacity, and the shell reads entries only afterwards.
            (index < self.header.capacity).then(|| unsafe { &mut *(self.entries as *mut Entry).add(index) })
        };
        match count.checked_sub(1).and_then(at) {
            Some(last) if may_extend && last.function == entry.function => last.end = entry.end,
            _ => {
                if let Some(slot) = at(count) {
                    *slot = entry;
                }
                self.header.count.store(count as u64 + 1, Release);
            }
        }
    }
}
