//! The memory that probes share with the shell, and how a probe finds it.

pub mod arena;
pub mod gl;
pub mod records;
pub mod replay;
pub mod report;
pub mod sampler;
pub mod tally;

use core::ffi::CStr;

/// Maps the file that an environment variable names, for good. Gives its address and size.
pub fn map_named(variable: &CStr) -> Option<(*mut u8, usize)> {
    // SAFETY: each pointer passed is to a live string, and each result is checked before use.
    unsafe {
        let path = libc::getenv(variable.as_ptr());
        let fd = if path.is_null() { -1 } else { libc::open(path, libc::O_RDWR | libc::O_CLOEXEC) };
        if fd < 0 {
            return None;
        }
        let (size, access) =
            (libc::lseek(fd, 0, libc::SEEK_END) as usize, libc::PROT_READ | libc::PROT_WRITE);
        let memory = libc::mmap(core::ptr::null_mut(), size, access, libc::MAP_SHARED, fd, 0);
        libc::close(fd);
        (memory != libc::MAP_FAILED).then(|| {
            libc::madvise(memory, size, libc::MADV_DONTDUMP);
            (memory.cast(), size)
        })
    }
}

/// Reads a clock, in nanoseconds. Safe in a signal handler.
#[inline]
pub fn clock(id: libc::clockid_t) -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is live.
    unsafe { libc::clock_gettime(id, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// Nanoseconds on `CLOCK_MONOTONIC`, the clock of every recorded time.
#[inline]
pub fn now() -> i64 {
    clock(libc::CLOCK_MONOTONIC)
}

/// The calling thread's process and thread ids.
pub fn identity() -> (i32, i32) {
    // SAFETY: neither call takes anything.
    unsafe { (libc::getpid(), libc::syscall(libc::SYS_gettid) as i32) }
}
