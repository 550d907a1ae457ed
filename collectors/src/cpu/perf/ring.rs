//! The buffer that the kernel writes one CPU's records into.

use super::counter::Counter;
use super::event::EventSpec;
use linux_perf_event_reader::{RawData, RecordType};
use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;
use std::mem::offset_of;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, Ordering};

const HEADER: usize = 8;

pub struct Ring {
    /// An idle event on our own process, so that the ring outlives any thread that writes to it.
    owner: Counter,
    memory: MmapRaw,
    page: usize,
    size: usize,
}

impl Ring {
    /// `size` is a power of two. The ring can be read once `wake_at` bytes have been written.
    pub fn new(cpu: u32, size: usize, wake_at: u32) -> std::io::Result<Self> {
        let mut attr = EventSpec::dummy().attributes(false);
        attr.set_watermark(1);
        attr.wakeup_watermark = wake_at;
        let owner = Counter::open(&attr, std::process::id() as i32, Some(cpu))?;
        let page = rustix::param::page_size();
        let size = size.max(page);
        let memory = MmapOptions::new().len(page + size).map_raw(owner.as_fd().as_raw_fd())?;
        Ok(Self { owner, memory, page, size })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Starts to fetch the head of a record. Each lies pages from the last, and has left the cache.
    fn prefetch(&self, position: u64) {
        for line in (0..1536).step_by(64) {
            let offset = self.page + ((position as usize + line) & (self.size - 1));
            crate::arch::prefetch(self.memory.as_ptr().wrapping_add(offset));
        }
    }

    fn cursor(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offsets are of aligned `u64`s in the first page, which the kernel and we
        // only touch atomically.
        unsafe { AtomicU64::from_ptr(self.memory.as_mut_ptr().add(offset).cast()) }
    }

    /// Bytes between the tail and the head. They may wrap around the end.
    fn bytes(&self, position: u64, length: usize) -> RawData<'_> {
        let start = position as usize & (self.size - 1);
        let first = length.min(self.size - start);
        // SAFETY: both parts lie in the data pages, and the kernel leaves them alone until the
        // tail is moved, which takes `&mut self`.
        let part = |start, length| unsafe {
            std::slice::from_raw_parts(self.memory.as_ptr().add(self.page + start), length)
        };
        if first == length {
            RawData::Single(part(start, length))
        } else {
            RawData::Split(part(start, first), part(0, length - first))
        }
    }

    /// Offers each record's type, `misc` and body in turn, until `take` leaves one for later.
    pub fn drain(&mut self, mut take: impl FnMut(RecordType, u16, RawData<'_>) -> bool) {
        let head = self.cursor(offset_of!(perf_event_mmap_page, data_head)).load(Ordering::Acquire);
        let tail = self.cursor(offset_of!(perf_event_mmap_page, data_tail));
        let mut position = tail.load(Ordering::Relaxed);
        while position < head {
            let header = self.bytes(position, HEADER).as_slice();
            let kind = u32::from_ne_bytes([header[0], header[1], header[2], header[3]]);
            let [misc, length] = [4, 6].map(|at| u16::from_ne_bytes([header[at], header[at + 1]]));
            let length = usize::from(length).clamp(HEADER, self.size);
            if length > self.page {
                self.prefetch(position + length as u64);
            }
            if !take(RecordType(kind), misc, self.bytes(position + HEADER as u64, length - HEADER)) {
                break;
            }
            position += length as u64;
        }
        tail.store(position, Ordering::Release);
    }
}

impl AsFd for Ring {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.owner.as_fd()
    }
}
