//! Child processes that do not outlive the shell.
//!
//! Each runs under a keeper: a second copy of this program that adopts the command's orphans and
//! ends them all when asked to, or when the shell dies, however that happens.

mod exec;
mod keeper;
mod protocol;

pub use keeper::run_if_keeper;
pub use protocol::Exit;

use protocol::{Launch, Reply, Request, receive, send};
use rprof_model::{Context, Error, Result, error, interrupt};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Resource, Rlimit};
use std::ffi::OsString;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// Where a child's output goes.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Output {
    /// Where ours does.
    #[default]
    Inherit,
    /// Nowhere.
    Discard,
    /// Into a file.
    File(PathBuf),
    /// Into a pipe that [`Child::take_output`] gives.
    Pipe,
}

/// A program to run.
#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The program, then its arguments.
    pub words: Vec<OsString>,
    /// Variables to set, or with no value to remove.
    pub environment: Vec<(OsString, Option<OsString>)>,
    /// The folder to run in.
    pub folder: Option<PathBuf>,
    /// Where its standard output goes.
    pub stdout: Output,
    /// Where its standard error goes.
    pub stderr: Output,
    /// Whether it is kept from the terminal's input and Ctrl-C.
    pub in_background: bool,
}

impl Command {
    /// The program, for messages.
    pub fn program(&self) -> String {
        self.words.first().map(|word| word.to_string_lossy().into()).unwrap_or_default()
    }

    /// The command as a shell would take it.
    pub fn quoted(&self) -> String {
        let quote = |word: &OsString| {
            let word = word.to_string_lossy();
            let is_plain =
                !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+=/.,:@%".contains(c));
            if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
        };
        self.words.iter().map(quote).collect::<Vec<String>>().join(" ")
    }
}

/// The program of this name on the PATH.
pub(crate) fn find_installed(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

pub(crate) fn is_installed(program: &str) -> bool {
    find_installed(program).is_some()
}

static FIRST_FILE_LIMIT: OnceLock<Option<u64>> = OnceLock::new();

/// Takes all the file descriptors that we may. Children still get the limit that we were given.
pub(crate) fn raise_file_limit() {
    let limit = rustix::process::getrlimit(Resource::Nofile);
    FIRST_FILE_LIMIT.get_or_init(|| limit.current);
    _ = rustix::process::setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}

/// Waits until one of `fds` can be read, a signal comes, or the time is up. Gives the indexes of
/// those that can be read.
pub(crate) fn poll(fds: &[BorrowedFd<'_>], timeout: Duration) -> Vec<usize> {
    let mut fds: Vec<_> = fds.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    _ = rustix::event::poll(&mut fds, Timespec::try_from(timeout).ok().as_ref());
    (0..fds.len()).filter(|&index| !fds[index].revents().is_empty()).collect()
}

/// Waits until `fd` can be read, or gives false when the time is up. Ctrl-C is an error.
pub fn wait_readable(fd: BorrowedFd<'_>, timeout: Option<Duration>) -> Result<bool> {
    // A signal ends the wait at once, unless it comes just before it or goes to another thread.
    const SIGNAL_LATENCY: Duration = Duration::from_millis(500);
    let started = Instant::now();
    loop {
        let left = timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(started.elapsed()));
        if !poll(&[fd], left.min(SIGNAL_LATENCY)).is_empty() {
            return Ok(true);
        }
        interrupt::check()?;
        if timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
            return Ok(false);
        }
    }
}

/// A running command. Dropping it ends the command and all that the command started.
pub struct Child {
    pid: i32,
    program: String,
    keeper: std::process::Child,
    socket: UnixStream,
    exit: Option<Exit>,
}

impl Child {
    /// Starts a command.
    pub fn spawn(command: &Command) -> Result<Self> {
        let mut child = Self::prepare(command)?;
        child.release()?;
        Ok(child)
    }

    /// Makes the process, and holds it just before its exec so that it can be attached to.
    pub(crate) fn prepare(command: &Command) -> Result<Self> {
        interrupt::check_before_starting()?;
        let program = command.program();
        if program.is_empty() {
            return Err(error!("no command was given"));
        }
        let job = || format!("cannot run '{program}'");
        if let Some(folder) = &command.folder {
            folder.read_dir().context(|| format!("{} in {}", job(), folder.display()))?;
        }
        let open = |output: &Output| match output {
            Output::Inherit => Ok(Stdio::inherit()),
            Output::Discard => Ok(Stdio::null()),
            Output::Pipe => Ok(Stdio::piped()),
            Output::File(path) => {
                let file = File::options().create(true).append(true).open(path);
                file.map(Stdio::from).context(|| format!("cannot write {}", path.display()))
            }
        };
        let (socket, keepers_end) = UnixStream::pair().context(job)?;
        let fd = keepers_end.as_raw_fd();
        let mut keeper = std::process::Command::new("/proc/self/exe");
        keeper
            .arg0(keeper::NAME)
            .arg(fd.to_string())
            .stdout(open(&command.stdout)?)
            .stderr(open(&command.stderr)?);
        if command.in_background {
            keeper.stdin(Stdio::null());
        }
        // SAFETY: the closure makes one system call, on a descriptor that outlives the spawn.
        unsafe {
            keeper.pre_exec(move || {
                Ok(rustix::io::fcntl_setfd(BorrowedFd::borrow_raw(fd), rustix::io::FdFlags::empty())?)
            })
        };
        let keeper = keeper.spawn().context(job)?;
        drop(keepers_end);
        let mut child = Self { pid: 0, program: program.clone(), keeper, socket, exit: None };
        let launch = Launch {
            words: command.words.clone(),
            environment: command.environment.clone(),
            folder: command.folder.clone().map(PathBuf::into_os_string),
            in_background: command.in_background,
            file_limit: FIRST_FILE_LIMIT.get().copied().flatten(),
        };
        send(&child.socket, &launch).context(job)?;
        match receive(&child.socket).context(job)? {
            Reply::Ready { pid } => child.pid = pid,
            _ => return Err(error!("{}: its keeper failed", job())),
        }
        Ok(child)
    }

    /// Lets a prepared process run its command.
    pub(crate) fn release(&mut self) -> Result<()> {
        let job = || format!("cannot run '{}'", self.program);
        send(&self.socket, &Request::Go).context(job)?;
        match receive(&self.socket).context(job)? {
            Reply::Failed { errno: libc::ENOENT } if !self.program.contains('/') => {
                let error = Error::new("command not found").within(job());
                Err(if std::path::Path::new(&self.program).is_file() {
                    error.help(format!("for the file in this folder, write ./{}", self.program))
                } else if self.program.contains(' ') {
                    error.help("give the program and each argument as separate words")
                } else {
                    error
                })
            }
            Reply::Failed { errno } => Err(std::io::Error::from_raw_os_error(errno)).context(job),
            _ => Ok(()),
        }
    }

    /// The id of the command's first process.
    pub fn pid(&self) -> i32 {
        self.pid
    }

    /// The reading end of its standard output, if that is [`Output::Pipe`].
    pub fn take_output(&mut self) -> Option<std::process::ChildStdout> {
        self.keeper.stdout.take()
    }

    /// Can be read once the command has ended.
    pub(crate) fn exit_notice(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }

    /// How the command ended, if it has.
    pub fn poll(&mut self) -> Option<Exit> {
        (self.exit.is_some() || !poll(&[self.socket.as_fd()], Duration::ZERO).is_empty())
            .then(|| self.read_exit())
    }

    /// Waits for the command to end, or for the time to be up.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Option<Exit>> {
        Ok((self.exit.is_some() || wait_readable(self.socket.as_fd(), timeout)?).then(|| self.read_exit()))
    }

    fn read_exit(&mut self) -> Exit {
        *self.exit.get_or_insert_with(|| match receive(&self.socket) {
            Ok(Reply::Exited(exit)) => exit,
            // The keeper was killed, which kills the command.
            _ => Exit { signal: Some(libc::SIGKILL), status: 128 + libc::SIGKILL, usage: None },
        })
    }

    /// Whether the command and everything that it started have ended.
    pub fn is_over(&mut self) -> bool {
        !matches!(self.keeper.try_wait(), Ok(None))
    }

    /// Sends a signal to the command's first process, if it is still running.
    pub fn signal(&self, signal: i32) {
        _ = send(&self.socket, &Request::Signal(signal));
    }

    /// Ends the command and all that it started: by SIGTERM, and after two seconds by SIGKILL.
    pub fn stop(&mut self) -> Exit {
        _ = self.socket.shutdown(std::net::Shutdown::Write);
        let exit = self.read_exit();
        _ = self.keeper.wait();
        exit
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.stop();
    }
}
