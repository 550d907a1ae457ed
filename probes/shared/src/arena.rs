//! The memory that timers and the GL layer write to.
//!
//! A recording gives one arena to all the processes that it launches. A program on its own makes
//! one, which a shell can find among its open files. Each thread appends records to a chunk of
//! its own, and the shell frees the chunks that are full. It all starts as zeroes.

use crate::records::Record;
use crate::{identity, map_named};
use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU8, AtomicU32, AtomicU64};

/// The environment variable that holds the path of a recording's arena.
pub const VARIABLE: &CStr = c"RPROF_ARENA";
/// The name of a program's own. It changes with the layout.
pub const FILE_NAME: &CStr = c"rprof-arena-1";
/// The first word of an arena with this layout.
pub const MAGIC: u64 = u64::from_le_bytes(*b"rprof-a1");
/// Pages are touched only when their chunk is first used.
pub const CHUNKS: usize = 4096;
const CHUNK_WORDS: usize = 4092;
const DEFINITIONS: usize = 1 << 17;
/// Kept from spans and calls, so that a flood of those does not cost frames.
const RESERVED_CHUNKS: usize = 512;

const FREE: u32 = 0;
const CLAIMED: u32 = 1;
const OPEN: u32 = 2;
const SEALED: u32 = 3;

/// What a [`Definition`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// A node of the timer tree, under its parent.
    Timer = 1,
    /// The values are a tally of the runs of its parent, a timer, that have no span.
    Overflow,
    /// The first value is a counter's total.
    Amount,
    /// The first value is a counter's level.
    Level,
    /// The first value counts a diagnostic. The context is its kind, and the name its message.
    Note,
    /// A GL function.
    Function,
}

/// A name that records refer to, with any values that the shell reads for itself.
#[repr(C, align(64))]
pub struct Definition {
    /// As its [`Meaning`] says.
    pub values: [AtomicI64; 5],
    meaning: AtomicU32,
    parent: AtomicU32,
    pid: AtomicI32,
    context: [AtomicU8; 64],
    name: [AtomicU8; 396],
}

/// A copy of the fixed part of a [`Definition`].
pub struct Defined {
    /// What it stands for.
    pub meaning: Meaning,
    /// The id of another, or 0.
    pub parent: u32,
    /// The process that made it.
    pub pid: i32,
    /// Cut to 64 bytes.
    pub context: String,
    /// Cut to 396 bytes.
    pub name: String,
}

impl Definition {
    /// None until it is whole. The program may have written anything there.
    pub fn read(&self) -> Option<Defined> {
        use Meaning::*;
        let number = self.meaning.load(Acquire);
        let meaning =
            [Timer, Overflow, Amount, Level, Note, Function].into_iter().find(|&m| m as u32 == number)?;
        let text = |bytes: &[AtomicU8]| {
            let bytes = bytes.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0);
            String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
        };
        let (parent, pid) = (self.parent.load(Relaxed), self.pid.load(Relaxed));
        Some(Defined { meaning, parent, pid, context: text(&self.context), name: text(&self.name) })
    }
}

/// One thread's records.
#[repr(C)]
pub struct Chunk {
    /// Rises with each chunk that is claimed, so it orders those of a thread.
    pub sequence: AtomicU64,
    /// The writer's process.
    pub pid: AtomicI32,
    /// The writer's thread.
    pub tid: AtomicI32,
    length: AtomicU64,
    words: [AtomicI64; CHUNK_WORDS],
}

impl Chunk {
    /// The words of the whole records.
    pub fn written(&self) -> &[AtomicI64] {
        &self.words[..(self.length.load(Acquire) as usize).min(CHUNK_WORDS)]
    }
}

/// The shared memory.
#[repr(C)]
pub struct Arena {
    /// [`MAGIC`].
    pub magic: AtomicU64,
    /// Only what began at this time or later is wanted. Zero when nothing is.
    pub wanted_since: AtomicI64,
    /// The GL instruments that are wanted, as an [`InstrumentSet`](crate::gl::InstrumentSet).
    pub gl_instruments: AtomicU64,
    /// Not zero if GL calls are to be timed.
    pub times_calls: AtomicU32,
    /// Set by the GL layer when it sees a context.
    pub has_seen_gl: AtomicU32,
    /// Frames, readings and names that found no room.
    pub lost: AtomicU64,
    /// GL calls that found no room.
    pub lost_calls: AtomicU64,
    states: [AtomicU32; CHUNKS],
    claims: AtomicU64,
    defined: AtomicU32,
    definitions: [Definition; DEFINITIONS],
    chunks: [Chunk; CHUNKS],
}

/// This library's arena, and whether a recording gave it. None if no memory could be had.
pub fn of_process() -> Option<(&'static Arena, bool)> {
    static ARENA: OnceLock<Option<(&Arena, bool)>> = OnceLock::new();
    *ARENA.get_or_init(|| {
        // SAFETY: the mapping has the size of an arena, is never removed, and any bytes are a valid one.
        let given = map_named(VARIABLE)
            .filter(|&(_, size)| size == size_of::<Arena>())
            .map(|(memory, _)| unsafe { &*memory.cast::<Arena>() });
        let given = given.filter(|arena| arena.magic.load(Relaxed) == MAGIC);
        given.map(|arena| (arena, true)).or_else(|| Some((make_own()?, false)))
    })
}

fn make_own() -> Option<&'static Arena> {
    let (size, access) = (size_of::<Arena>(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the name is a live string, and the result of `mmap` is checked before use.
    unsafe {
        // Under a limit on the size of files, growing one would kill the program.
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit);
        let fd = libc::memfd_create(FILE_NAME.as_ptr(), libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING);
        // A shell maps only a file that cannot shrink under it. The descriptor stays open for that.
        let is_shared = limit.rlim_cur >= size as u64
            && libc::ftruncate(fd, size as i64) == 0
            && libc::fcntl(fd, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) == 0;
        let flags = if is_shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE | libc::MAP_ANONYMOUS };
        let memory = libc::mmap(std::ptr::null_mut(), size, access, flags | libc::MAP_NORESERVE, fd, 0);
        (memory != libc::MAP_FAILED).then(|| {
            libc::madvise(memory, size, libc::MADV_DONTDUMP);
            let arena = &*memory.cast::<Arena>();
            arena.magic.store(MAGIC, Relaxed);
            arena
        })
    }
}

impl Arena {
    /// Whether something that began at `start` is to be written.
    #[inline]
    pub fn wants(&self, start: i64) -> bool {
        (self.wanted_since.load(Relaxed) as u64).wrapping_sub(1) < start as u64
    }

    /// Adds a definition and gives its id. If there is no room, that is 0, which records may use
    /// and the shell passes over.
    pub fn define(&self, meaning: Meaning, parent: u32, context: &str, name: &str) -> u32 {
        let has_room = |last: u32| (last as usize + 1 < DEFINITIONS).then_some(last + 1);
        let Ok(last) = self.defined.try_update(Relaxed, Relaxed, has_room) else {
            self.lost.fetch_add(1, Relaxed);
            return 0;
        };
        let definition = self.definition(last + 1);
        for (field, text) in [(&definition.context[..], context), (&definition.name[..], name)] {
            field.iter().zip(text.bytes()).for_each(|(to, from)| to.store(from, Relaxed));
        }
        definition.parent.store(parent, Relaxed);
        definition.pid.store(identity().0, Relaxed);
        definition.meaning.store(meaning as u32, Release);
        last + 1
    }

    /// The definition with an id.
    #[inline]
    pub fn definition(&self, id: u32) -> &Definition {
        &self.definitions[id as usize % DEFINITIONS]
    }

    /// The highest id that has been given out.
    pub fn last_defined(&self) -> u32 {
        self.defined.load(Relaxed).min(DEFINITIONS as u32 - 1)
    }

    /// The chunks that have a writer or had one: the index of each, and whether it is finished.
    pub fn chunks_in_use(&self) -> impl Iterator<Item = (usize, &Chunk, bool)> {
        let used = (self.claims.load(Relaxed) as usize).min(CHUNKS);
        self.states[..used].iter().enumerate().filter_map(|(index, state)| match state.load(Acquire) {
            state @ (OPEN | SEALED) => Some((index, &self.chunks[index], state == SEALED)),
            _ => None,
        })
    }

    /// Lets a chunk be claimed again. Its writer has to be done with it, or dead.
    pub fn free(&self, index: usize) {
        self.states[index].store(FREE, Release);
    }
}

/// A thread's means to write records.
#[derive(Default)]
pub struct Writer {
    chunk: Option<(&'static Chunk, &'static AtomicU32)>,
    length: usize,
    /// After a search that found no chunk, so many records are dropped before the next.
    patience: u32,
}

impl Writer {
    /// A writer with no chunk yet.
    pub const fn new() -> Self {
        Self { chunk: None, length: 0, patience: 0 }
    }

    /// Appends a record, and tells whether there was room. Takes no lock and does not allocate.
    #[inline(always)]
    pub fn write(&mut self, arena: &'static Arena, record: &Record) -> bool {
        record.encode(|head, body| {
            let size = 1 + body.len();
            let chunk = match self.chunk {
                Some((chunk, _)) if self.length + size <= CHUNK_WORDS => chunk,
                _ => match self.claim(arena, record.is_plentiful()) {
                    Some(chunk) => chunk,
                    None => return false,
                },
            };
            let words = &chunk.words[self.length..self.length + size];
            words[0].store(head, Relaxed);
            words[1..].iter().zip(body).for_each(|(to, &from)| to.store(from, Relaxed));
            self.length += size;
            chunk.length.store(self.length as u64, Release);
            true
        })
    }

    /// Writes a record if it is wanted, and counts it if it is lost.
    pub fn offer(&mut self, arena: &'static Arena, record: &Record) {
        if arena.wants(record.start()) && !self.write(arena, record) {
            if record.is_plentiful() { &arena.lost_calls } else { &arena.lost }.fetch_add(1, Relaxed);
        }
    }

    /// Gives up its chunk.
    pub fn seal(&mut self) {
        self.chunk.take().inspect(|(_, state)| state.store(SEALED, Release));
    }

    #[cold]
    fn claim(&mut self, arena: &'static Arena, is_plentiful: bool) -> Option<&'static Chunk> {
        self.seal();
        if is_plentiful && self.patience > 0 {
            self.patience -= 1;
            return None;
        }
        let states = &arena.states[..CHUNKS - if is_plentiful { RESERVED_CHUNKS } else { 0 }];
        let take = |state: &AtomicU32| {
            state.load(Relaxed) == FREE && state.compare_exchange(FREE, CLAIMED, Acquire, Relaxed).is_ok()
        };
        let Some(index) = states.iter().position(take) else {
            self.patience = 10_000;
            return None;
        };
        let (chunk, (pid, tid)) = (&arena.chunks[index], identity());
        chunk.sequence.store(arena.claims.fetch_add(1, Relaxed), Relaxed);
        chunk.pid.store(pid, Relaxed);
        chunk.tid.store(tid, Relaxed);
        chunk.length.store(0, Relaxed);
        states[index].store(OPEN, Release);
        (self.chunk, self.length) = (Some((chunk, &states[index])), 0);
        Some(chunk)
    }
}
