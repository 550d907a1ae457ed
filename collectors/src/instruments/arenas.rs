//! The shell's side of an arena. The program can write anything there, so nothing in it is trusted.

use super::cells::Cells;
use super::decode::Decoder;
use crate::now;
use crate::probes::SharedMemory;
use crate::process::Command;
use rprof_model::{Diagnostics, Result};
use rprof_probe_shared::arena::{Arena, CHUNKS, FILE_NAME, MAGIC};
use rprof_probe_shared::records::Record;
use std::ffi::CStr;
use std::fs::File;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

/// Once so many chunks are in use, those of dead threads are looked for.
const CROWD: usize = 256;

pub struct Source {
    memory: SharedMemory,
    /// By chunk: the sequence number that it had, and the words that have been read.
    read: Vec<(u64, usize)>,
    cells: Cells,
    /// What began earlier is left over from another recording.
    since: i64,
}

fn arena_in(memory: &SharedMemory) -> &Arena {
    // SAFETY: the memory has the size of an arena, which is all atomics.
    unsafe { &*memory.start().cast() }
}

impl Source {
    fn new(memory: SharedMemory) -> Self {
        Self { memory, read: Vec::new(), cells: Cells::default(), since: now() }
    }

    /// A new arena, which `command` is told of.
    pub fn for_command(command: &mut Command, variable: &CStr) -> Result<Self> {
        let source = Self::new(SharedMemory::new(size_of::<Arena>())?);
        source.arena().magic.store(MAGIC, Relaxed);
        source.memory.name_in(command, variable);
        Ok(source)
    }

    /// The arenas that a running program made. The kernel lets only its user and root open them.
    pub fn of_process(pid: i32, diagnostics: &mut Diagnostics) -> Vec<Self> {
        let name = format!("/memfd:{} (deleted)", FILE_NAME.to_string_lossy());
        let links = std::fs::read_dir(format!("/proc/{pid}/fd"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let attach = |link: std::path::PathBuf| {
            let file = File::options().read(true).write(true).open(link).ok()?;
            let is_taken = file.try_lock().is_err();
            let message =
                format!("the timers of process {pid} are not recorded, because another recording has them");
            diagnostics.add("no-timers", is_taken.into(), message);
            let source = Self::new(SharedMemory::of(file, size_of::<Arena>()).filter(|_| !is_taken)?);
            let arena = source.arena();
            arena.lost.store(0, Relaxed);
            arena.lost_calls.store(0, Relaxed);
            (arena.magic.load(Relaxed) == MAGIC).then_some(source)
        };
        links
            .filter(|link| link.read_link().is_ok_and(|file| file == Path::new(&name)))
            .filter_map(attach)
            .collect()
    }

    pub fn arena(&self) -> &Arena {
        arena_in(&self.memory)
    }

    pub fn has_seen_gl(&self) -> bool {
        self.arena().has_seen_gl.load(Relaxed) != 0
    }

    pub fn switch_on(&mut self) {
        self.arena().wanted_since.store(now(), Relaxed);
    }

    pub fn switch_off(&self) {
        self.arena().wanted_since.store(0, Relaxed);
    }

    /// Decodes what is new. Unless `is_on`, counters only get their starting values. With
    /// `settles`, those of a program with no frames are written up to now.
    pub fn drain(&mut self, decoder: &mut Decoder, time: i64, is_on: bool, settles: bool) {
        let arena = arena_in(&self.memory);
        // Totals are read first, so that no frame which they include is left for the next time.
        self.cells.scan(arena, decoder);
        let totals = self.cells.totals(arena);
        let in_use: Vec<_> = arena.chunks_in_use().collect();
        let is_crowded = in_use.len() > CROWD;
        let mut chunks: Vec<_> = in_use
            .into_iter()
            .map(|(index, chunk, is_sealed)| {
                let (pid, tid) = (chunk.pid.load(Relaxed), chunk.tid.load(Relaxed));
                let is_done =
                    is_sealed || is_crowded && !Path::new(&format!("/proc/{pid}/task/{tid}")).exists();
                (chunk.sequence.load(Relaxed), index, (pid, tid), is_done, chunk.written())
            })
            .collect();
        chunks.sort_unstable_by_key(|chunk| chunk.0);
        self.cells.scan(arena, decoder);
        let mut words = Vec::new();
        for (sequence, index, writer, is_done, written) in chunks {
            self.read.resize(self.read.len().max(index + 1).min(CHUNKS), (u64::MAX, 0));
            let (seen, from) = std::mem::replace(&mut self.read[index], (sequence, written.len()));
            words.clear();
            words.extend(
                written.iter().skip(if seen == sequence { from } else { 0 }).map(|word| word.load(Relaxed)),
            );
            if is_done {
                arena.free(index);
            }
            let mut rest = &words[..];
            while let Some((record, later)) = Record::decode(rest) {
                if record.start() >= self.since {
                    decoder.take(record, writer, &mut self.cells);
                }
                rest = later;
            }
            decoder.log.diagnostics.add(
                "lost-records",
                (!rest.is_empty()).into(),
                "blocks of instrument data were overwritten by the program",
            );
        }
        self.cells.take_totals(&totals, decoder, time, is_on, settles);
        let diagnostics = &mut decoder.log.diagnostics;
        diagnostics.add(
            "lost-records",
            arena.lost.swap(0, Relaxed),
            "frames, counts or names found no room, and are left out",
        );
        diagnostics.add(
            "lost-calls",
            arena.lost_calls.swap(0, Relaxed),
            "calls came faster than they could be saved, and are left out",
        );
    }
}
