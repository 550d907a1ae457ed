//! The process between the shell and a command. It has one thread, and so may fork.

use super::exec::become_command;
use super::poll;
use super::protocol::{Exit, Launch, Reply, Request, Usage, receive, send};
use crate::procfs;
use rustix::process::{Pid, Signal};
use std::fs::File;
use std::io::{Error, PipeReader, PipeWriter, Read, Result, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

pub const NAME: &str = "rprof-keeper";
/// How long a command has to act on SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

/// If this process was started as a keeper, does that job and exits. Call it first in `main`.
pub fn run_if_keeper() {
    let mut arguments = std::env::args_os();
    if arguments.next().is_some_and(|name| name == NAME)
        && let Some(fd) = arguments.next().and_then(|fd| fd.to_str()?.parse::<RawFd>().ok())
    {
        // SAFETY: the shell left this descriptor open for us, and nothing else here owns it.
        let socket = unsafe { UnixStream::from_raw_fd(fd) };
        std::process::exit(i32::from(keep(socket).is_err()));
    }
}

struct Keeper {
    socket: UnixStream,
    /// Can be read when a child has ended.
    child_signals: File,
    /// Until it has been reaped.
    command: Option<Pid>,
    started: i64,
}

fn keep(socket: UnixStream) -> Result<()> {
    let (child_signals, first_mask) = block_signals()?;
    rustix::io::fcntl_setfd(&socket, rustix::io::FdFlags::CLOEXEC)?;
    rustix::thread::set_name(c"rprof-keeper")?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let launch: Launch = receive(&socket)?;
    let ((go_reader, go), (failure, failure_writer)) = (std::io::pipe()?, std::io::pipe()?);
    // SAFETY: this process has one thread, so the child may do anything.
    let command = match unsafe { libc::fork() } {
        ..0 => return Err(Error::last_os_error()),
        0 => {
            drop((socket, go));
            become_command(&launch, &first_mask, go_reader, failure_writer)
        }
        pid => Pid::from_raw(pid),
    };
    drop((go_reader, failure_writer));
    // The command stays in the shell's process group. A kill of that group must not take us.
    rustix::process::setpgid(None, None)?;
    let mut keeper = Keeper { socket, child_signals, command, started: 0 };
    let served = keeper.serve(go, failure);
    keeper.end_everything();
    served
}

/// Blocks every signal, and gives a descriptor for SIGCHLD and the mask that was in force.
fn block_signals() -> Result<(File, libc::sigset_t)> {
    let [mut all, mut child, mut first] = [MaybeUninit::<libc::sigset_t>::zeroed(); 3];
    // SAFETY: each set is initialized by the call that first takes it, and `signalfd` gives a
    // new descriptor or a negative number.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::sigprocmask(libc::SIG_BLOCK, all.as_ptr(), first.as_mut_ptr());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::sigemptyset(child.as_mut_ptr());
        libc::sigaddset(child.as_mut_ptr(), libc::SIGCHLD);
        match libc::signalfd(-1, child.as_ptr(), libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            ..0 => Err(Error::last_os_error()),
            fd => Ok((File::from_raw_fd(fd), first.assume_init())),
        }
    }
}

impl Keeper {
    /// Returns when the shell closes its end.
    fn serve(&mut self, mut go: PipeWriter, mut failure: PipeReader) -> Result<()> {
        send(&self.socket, &Reply::Ready { pid: Pid::as_raw(self.command) })?;
        receive::<Request>(&self.socket)?;
        self.started = crate::now();
        go.write_all(&[0])?;
        let mut errno = [0; 4];
        match failure.read_exact(&mut errno) {
            Ok(()) => send(&self.socket, &Reply::Failed { errno: i32::from_ne_bytes(errno) })?,
            Err(_) => send(&self.socket, &Reply::Running)?,
        }
        while self.reap() {
            if poll(&[self.socket.as_fd(), self.child_signals.as_fd()], Duration::MAX).contains(&0)
                && let Request::Signal(signal) = receive(&self.socket)?
                && let (Some(command), Some(signal)) = (self.command, Signal::from_named_raw(signal))
            {
                _ = rustix::process::kill_process(command, signal);
            }
        }
        Ok(())
    }

    /// Collects the children that have ended, and tells whether any are left.
    fn reap(&mut self) -> bool {
        _ = self.child_signals.read(&mut [0; 1024]);
        loop {
            let (mut status, mut usage) = (0, MaybeUninit::<libc::rusage>::zeroed());
            // SAFETY: both pointers are to live values, and zeroes are a valid `rusage`.
            let (pid, usage) = unsafe {
                (libc::wait4(-1, &mut status, libc::WNOHANG, usage.as_mut_ptr()), usage.assume_init())
            };
            if pid <= 0 {
                return pid == 0;
            }
            if self.command.take_if(|command| command.as_raw_pid() == pid).is_some() {
                let status = std::process::ExitStatus::from_raw(status);
                let nanoseconds = |time: libc::timeval| time.tv_sec * 1_000_000_000 + time.tv_usec * 1000;
                let exit = Exit {
                    status: status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
                    signal: status.signal(),
                    usage: Some(Usage {
                        wall: crate::now() - self.started,
                        user: nanoseconds(usage.ru_utime),
                        system: nanoseconds(usage.ru_stime),
                        peak_bytes: usage.ru_maxrss * 1024,
                        page_faults: usage.ru_minflt + usage.ru_majflt,
                        context_switches: usage.ru_nvcsw + usage.ru_nivcsw,
                    }),
                };
                _ = send(&self.socket, &Reply::Exited(exit));
            }
        }
    }

    fn end_everything(&mut self) {
        let (began, mut warned) = (Instant::now(), Vec::new());
        // A setuid command may be beyond our signals, and must not hang the shell.
        while self.reap() && began.elapsed() < GRACE * 3 {
            for pid in descendants() {
                if began.elapsed() > GRACE {
                    _ = rustix::process::kill_process(pid, Signal::KILL);
                } else if !warned.contains(&pid) {
                    warned.push(pid);
                    _ = [Signal::TERM, Signal::CONT].map(|signal| rustix::process::kill_process(pid, signal));
                }
            }
            poll(&[self.child_signals.as_fd()], Duration::from_millis(100));
        }
    }
}

/// Every process below this one, parents first.
fn descendants() -> Vec<Pid> {
    let parents: Vec<_> =
        procfs::processes().into_iter().filter_map(|pid| Some((pid, procfs::stat(pid)?.parent))).collect();
    let (mut found, mut next) = (vec![std::process::id() as i32], 0);
    while let Some(&ancestor) = found.get(next) {
        found.extend(parents.iter().filter(|(_, parent)| *parent == ancestor).map(|(pid, _)| pid));
        next += 1;
    }
    found.into_iter().skip(1).filter_map(Pid::from_raw).collect()
}
