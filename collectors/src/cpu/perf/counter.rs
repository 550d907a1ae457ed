//! One open perf event.

use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use perf_event_open_sys::ioctls;
use std::fs::File;
use std::io::{Error, Read, Result};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};

/// In place of a pid: every process.
pub const EVERY_PROCESS: i32 = -1;

pub struct Counter(File);

/// What an event has counted. Times are nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub value: u64,
    pub enabled: u64,
    pub running: u64,
    /// Records that found the ring full. Zero before Linux 6.0.
    pub lost: u64,
}

fn check(result: i32) -> Result<i32> {
    if result < 0 { Err(Error::last_os_error()) } else { Ok(result) }
}

impl Counter {
    /// Opens an event, doing without what an older kernel lacks.
    pub fn open(attr: &perf_event_attr, pid: i32, cpu: Option<u32>) -> Result<Self> {
        let times = u64::from(sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING);
        let newest = perf_event_attr { read_format: times | u64::from(sys::PERF_FORMAT_LOST), ..*attr };
        let before_6_0 = perf_event_attr { read_format: times, ..*attr };
        let mut before_5_12 = before_6_0;
        before_5_12.set_build_id(0);
        let open = |mut attr: perf_event_attr| {
            let (cpu, flags) = (cpu.map_or(-1, |cpu| cpu as i32), sys::PERF_FLAG_FD_CLOEXEC.into());
            // SAFETY: `attr` is whole and states its own size, and a result that is not negative
            // is a new descriptor.
            unsafe {
                Ok(Self(File::from_raw_fd(check(perf_event_open_sys::perf_event_open(
                    &mut attr, pid, cpu, -1, flags,
                ))?)))
            }
        };
        [before_6_0, before_5_12].into_iter().fold(open(newest), |opened, older| match opened {
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => open(older),
            _ => opened,
        })
    }

    /// Starts or stops it, with the copies that children have inherited.
    pub fn set_enabled(&self, enabled: bool) -> Result<()> {
        let request = if enabled { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: both requests take a plain integer.
        check(unsafe { request(self.0.as_raw_fd(), 0) }).map(drop)
    }

    /// Sends its records to the ring of another event on the same CPU.
    pub fn redirect(&self, ring: BorrowedFd<'_>) -> Result<()> {
        // SAFETY: the request takes a plain integer.
        check(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), ring.as_raw_fd()) }).map(drop)
    }

    /// The id that its records, and those of its inherited copies, carry.
    pub fn id(&self) -> Result<u64> {
        let mut id = 0;
        // SAFETY: the request writes one `u64`.
        check(unsafe { ioctls::ID(self.0.as_raw_fd(), &mut id) }).map(|_| id)
    }

    pub fn read(&self) -> Result<Reading> {
        let mut bytes = [[0; 8]; 4];
        // The last word is missing on older kernels.
        _ = (&self.0).read(bytes.as_flattened_mut())?;
        let [value, enabled, running, lost] = bytes.map(u64::from_ne_bytes);
        Ok(Reading { value, enabled, running, lost })
    }
}

impl AsFd for Counter {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// What makes up for the time that an event had no counter, from its `copies` on each CPU or
/// PMU. The copies that follow one thread are all enabled together, and run one at a time.
pub fn multiplexing_scale(copies: &[Vec<Reading>]) -> Option<f64> {
    let enabled: u64 =
        copies.iter().filter_map(|together| together.iter().map(|copy| copy.enabled).max()).sum();
    let running: u64 = copies.iter().flatten().map(|copy| copy.running).sum();
    (running > 0).then(|| (enabled as f64 / running as f64).max(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_on_another_cpu_is_not_mistaken_for_multiplexing() {
        let copy = |enabled, running| Reading { enabled, running, ..Reading::default() };
        assert_eq!(multiplexing_scale(&[vec![copy(100, 70), copy(100, 30)]]), Some(1.0));
        assert_eq!(multiplexing_scale(&[vec![copy(100, 35), copy(100, 15)]]), Some(2.0));
        assert_eq!(multiplexing_scale(&[vec![copy(100, 25)], vec![copy(100, 25)]]), Some(4.0));
        assert_eq!(multiplexing_scale(&[vec![copy(100, 0)]]), None);
    }
}
