//! What the kernel lets this user sample, found by asking it.

use super::counter::{Counter, EVERY_PROCESS};
use super::event::{CPU_CLOCK, EventSpec};
use crate::procfs;
use rprof_model::{Context, Error, Result, error};

/// How much may be sampled. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// No perf events at all.
    None,
    /// The user's own processes, outside the kernel.
    User,
    /// Their time in the kernel too.
    Kernel,
    /// Every process.
    System,
}

impl Access {
    /// What this process may do now.
    pub fn probe() -> Self {
        let clock = EventSpec::software(CPU_CLOCK, perf_event_open_sys::bindings::PERF_COUNT_SW_CPU_CLOCK);
        let cpu = procfs::online_cpus().first().copied();
        let levels = [(Self::System, true, EVERY_PROCESS), (Self::Kernel, true, 0), (Self::User, false, 0)];
        let allowed = levels
            .into_iter()
            .find(|&(_, kernel, pid)| Counter::open(&clock.attributes(kernel), pid, cpu).is_ok());
        allowed.map_or(Self::None, |(level, ..)| level)
    }

    /// Why this level is refused, and the command that allows it.
    pub fn obstacle(self) -> (String, String) {
        let needed = match self {
            Self::None | Self::User => 2,
            Self::Kernel => 1,
            Self::System => 0,
        };
        match procfs::kernel_setting("perf_event_paranoid") {
            None => {
                ("this kernel has no perf events".into(), "use a kernel built with CONFIG_PERF_EVENTS".into())
            }
            Some(level)
                if level > needed && procfs::status(std::process::id() as i32, "Seccomp") != Some(2) =>
            {
                (
                    format!("kernel.perf_event_paranoid is {level}"),
                    format!("run as root, or `sudo sysctl kernel.perf_event_paranoid={needed}`"),
                )
            }
            Some(_) => (
                "a container or seccomp filter blocks perf_event_open".into(),
                "start the container with `--cap-add PERFMON`".into(),
            ),
        }
    }

    /// Fails unless `self` reaches the level that `job` needs.
    pub fn require(self, needed: Self, job: &str) -> Result<()> {
        if self >= needed {
            return Ok(());
        }
        let (cause, fix) = needed.obstacle();
        Err(error!("cannot {job}: {cause}").help(fix))
    }
}

/// Says why an event did not open.
pub fn explain(event: &EventSpec, pid: i32, cause: std::io::Error) -> Error {
    let name = &event.name;
    match cause.raw_os_error().unwrap_or(0) {
        libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EINVAL => error!(
            "event '{name}' is not supported on this machine"
        )
        .help(match event.category() {
            "hardware" | "cache" => {
                "virtual machines often have no hardware counters; `rprof-shell events` lists what there is"
            }
            _ => "some events can be counted by `rprof-shell stat`, and not sampled",
        }),
        libc::EACCES | libc::EPERM if pid > 0 => error!("cannot sample process {pid}: permission denied")
            .help("only root may sample another user's process"),
        libc::EMFILE => error!("cannot open event '{name}': too many open files").help("raise `ulimit -Hn`"),
        _ => Err::<(), _>(cause).context(|| format!("cannot open event '{name}'")).unwrap_err(),
    }
}
