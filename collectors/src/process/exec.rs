//! The keeper's child, from its fork to the command's exec.

use super::protocol::Launch;
use rustix::process::{Resource, Rlimit, Signal};
use std::ffi::CString;
use std::hint::black_box;
use std::io::{PipeReader, PipeWriter, Read, Result, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

/// Waits for a byte on `go`, and runs the command. If that fails, `failure` gets the error number.
pub fn become_command(
    launch: &Launch,
    mask: &libc::sigset_t,
    mut go: PipeReader,
    mut failure: PipeWriter,
) -> ! {
    let prepared = prepare(launch, mask);
    if go.read_exact(&mut [0]).is_ok() {
        match prepared {
            Ok(words) => exec(&words, &failure),
            Err(cause) => _ = failure.write_all(&cause.raw_os_error().unwrap_or(libc::EINVAL).to_ne_bytes()),
        }
    }
    std::process::exit(127)
}

fn prepare(launch: &Launch, mask: &libc::sigset_t) -> Result<Vec<CString>> {
    let text = |word: &std::ffi::OsString| CString::new(word.as_bytes());
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    for (name, value) in &launch.environment {
        let (name, value) = (text(name)?, value.as_ref().map(text).transpose()?);
        // SAFETY: this process has one thread, and the strings are copied.
        if unsafe {
            value.map_or_else(
                || libc::unsetenv(name.as_ptr()),
                |value| libc::setenv(name.as_ptr(), value.as_ptr(), 1),
            )
        } != 0
        {
            return Err(std::io::Error::last_os_error());
        }
    }
    launch.folder.iter().try_for_each(std::env::set_current_dir)?;
    if launch.in_background {
        rustix::process::setpgid(None, None)?;
    }
    if launch.file_limit.is_some() {
        let limit = Rlimit { current: launch.file_limit, ..rustix::process::getrlimit(Resource::Nofile) };
        rustix::process::setrlimit(Resource::Nofile, limit)?;
    }
    // SAFETY: the mask is one that `sigprocmask` gave. Rust's runtime had SIGPIPE ignored.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_SETMASK, mask, std::ptr::null_mut());
    }
    Ok(launch.words.iter().map(text).collect::<std::result::Result<_, _>>()?)
}

/// This program's code and constants, up to the last page that the loader has relocated.
fn read_only_pages() -> Option<Range<usize>> {
    // SAFETY: the kernel gives the address and number of our own program headers.
    let headers = unsafe {
        std::slice::from_raw_parts(
            libc::getauxval(libc::AT_PHDR) as *const libc::Elf64_Phdr,
            libc::getauxval(libc::AT_PHNUM) as usize,
        )
    };
    let find = |kind| headers.iter().find(|header| header.p_type == kind);
    let (relocated, page) = (find(libc::PT_GNU_RELRO)?, rustix::param::page_size());
    let base = headers.as_ptr() as usize - find(libc::PT_PHDR)?.p_vaddr as usize;
    let end = base + (relocated.p_vaddr + relocated.p_memsz) as usize;
    Some(headers.as_ptr() as usize / page * page..end / page * page)
}

/// The kernel counts what a process held before its exec in its peak memory, and our own
/// pages would outweigh a small program. So they are dropped, and the peak is reset.
fn exec(words: &[CString], failure: &PipeWriter) -> ! {
    let pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
    let peak = std::fs::File::options().write(true).open("/proc/self/clear_refs");
    let (peak_fd, failure_fd) = (peak.as_ref().map_or(-1, AsRawFd::as_raw_fd), failure.as_raw_fd());
    let (pages, program, arguments) = (read_only_pages().unwrap_or(0..0), pointers[0], pointers.as_ptr());
    let (start, length, reset) = (pages.start as *mut libc::c_void, pages.len(), b'5');
    let madvise = black_box(libc::madvise as unsafe extern "C" fn(_, _, _) -> _);
    let write = black_box(libc::write as unsafe extern "C" fn(_, *const libc::c_void, _) -> _);
    let execvp = black_box(libc::execvp as unsafe extern "C" fn(_, _) -> _);
    let exit = black_box(libc::_exit as unsafe extern "C" fn(_) -> !);
    // SAFETY: dropped code is read in again, but our table of imported functions is lost. So only libc is called,
    // through pointers that were taken before, and it ends in an exec or an exit.
    unsafe {
        let errno = black_box(libc::__errno_location());
        madvise(start, length, libc::MADV_DONTNEED);
        write(peak_fd, &raw const reset as *const libc::c_void, 1);
        execvp(program, arguments);
        write(failure_fd, errno as *const libc::c_void, size_of::<libc::c_int>());
        exit(127)
    }
}
