//! The memory that probes share with the shell, and how a probe finds it.

#![no_std]

pub mod replay;
pub mod sampler;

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
