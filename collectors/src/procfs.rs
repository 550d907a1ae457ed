//! What `/proc` and `/sys` say about processes and the machine.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// The one value that a small file holds.
pub fn value<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

/// A setting under `kernel.`, such as `perf_event_paranoid`.
pub fn kernel_setting(name: &str) -> Option<i64> {
    value(format!("/proc/sys/kernel/{name}"))
}

pub fn boot_time() -> std::time::SystemTime {
    let running = rustix::time::clock_gettime(rustix::time::ClockId::Boottime).tv_sec;
    std::time::SystemTime::now() - std::time::Duration::from_secs(running as u64)
}

/// Tells this boot from others, whose kernel addresses differ.
pub fn boot_id() -> Option<String> {
    value("/proc/sys/kernel/random/boot_id")
}

/// The CPUs of a list such as `0-3,8`.
pub fn cpu_list(path: impl AsRef<Path>) -> Option<Vec<u32>> {
    ranges(&value::<String>(path)?)
}

/// The numbers of a list such as `0-3,8`.
pub fn ranges(list: &str) -> Option<Vec<u32>> {
    let mut numbers = Vec::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        numbers.extend(first.parse::<u32>().ok()?..=last.parse().ok()?);
    }
    Some(numbers)
}

pub fn online_cpus() -> Vec<u32> {
    cpu_list("/sys/devices/system/cpu/online")
        .unwrap_or_else(|| (0..std::thread::available_parallelism().map_or(1, |n| n.get() as u32)).collect())
}

/// Clock ticks that all CPUs together have spent idle, and in all.
pub fn idle_and_total_ticks() -> Option<(u64, u64)> {
    let text = fs::read_to_string("/proc/stat").ok()?;
    let fields = text.lines().next()?.split_whitespace().skip(1).take(8);
    let ticks: Vec<u64> = fields.filter_map(|field| field.parse().ok()).collect();
    Some((ticks.get(3)? + ticks.get(4)?, ticks.iter().sum()))
}

fn numbered_entries(folder: &str) -> Vec<i32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn processes() -> Vec<i32> {
    numbered_entries("/proc")
}

pub fn threads(pid: i32) -> Vec<i32> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

pub fn thread_name(pid: i32, tid: i32) -> Option<String> {
    let name = fs::read(format!("/proc/{pid}/task/{tid}/comm")).ok()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into_owned())
}

/// The last value on a line of `/proc/PID/status`, such as `NSpid`.
pub fn status<T: FromStr>(pid: i32, key: &str) -> Option<T> {
    let text = fs::read(format!("/proc/{pid}/status")).ok()?;
    let text = String::from_utf8_lossy(&text);
    let values = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    values.split_whitespace().next_back()?.parse().ok()
}

/// The parts of `/proc/PID/stat` that we use.
pub struct Stat {
    pub name: String,
    pub state: u8,
    pub parent: i32,
    pub threads: u32,
    /// Clock ticks from boot to the start of the process.
    pub started: u64,
}

pub fn stat(pid: i32) -> Option<Stat> {
    thread_stat(pid, pid)
}

pub fn thread_stat(pid: i32, tid: i32) -> Option<Stat> {
    let text = fs::read(format!("/proc/{pid}/task/{tid}/stat")).ok()?;
    // The name before the last parenthesis may hold anything.
    let name = memchr::memchr(b'(', &text)? + 1..memchr::memrchr(b')', &text)?;
    let after_name = str::from_utf8(&text[name.end + 1..]).ok()?;
    let fields: Vec<&str> = after_name.split_whitespace().collect();
    Some(Stat {
        name: String::from_utf8_lossy(text.get(name)?).into(),
        state: fields.first()?.as_bytes()[0],
        parent: fields.get(1)?.parse().ok()?,
        threads: fields.get(17)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
    })
}

pub fn is_alive(pid: i32) -> bool {
    stat(pid).is_some_and(|stat| stat.state != b'Z' || stat.threads > 1)
}

/// What tells a mapped file from another that took its name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileIdentity {
    BuildId(Vec<u8>),
    Inode(u64),
}

/// A range of executable memory.
#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub start: u64,
    pub end: u64,
    pub offset: u64,
    pub path: PathBuf,
    pub identity: FileIdentity,
}

impl Region {
    /// A path as the kernel prints it, without its note that the file was unlinked.
    pub fn clean_path(path: &[u8]) -> PathBuf {
        OsStr::from_bytes(path.strip_suffix(b" (deleted)").unwrap_or(path)).into()
    }
}

pub fn executable_regions(pid: i32) -> Vec<Region> {
    // Once the main thread has exited, only the others show the memory.
    let of_thread = |tid| Some(parse_maps(&fs::read(format!("/proc/{pid}/task/{tid}/maps")).ok()?));
    let has_any = |regions: &Vec<Region>| !regions.is_empty();
    of_thread(pid)
        .filter(has_any)
        .or_else(|| threads(pid).into_iter().filter(|&tid| tid != pid).filter_map(of_thread).find(has_any))
        .unwrap_or_default()
}

/// The executable regions in the text of `/proc/PID/maps`.
pub fn parse_maps(text: &[u8]) -> Vec<Region> {
    let region = |line: &[u8]| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut word = || str::from_utf8(fields.next()?).ok();
        let hex = |word| u64::from_str_radix(word, 16).ok();
        let (start, end) = word()?.split_once('-')?;
        word()?.contains('x').then_some(())?;
        let (offset, _device, inode) = (hex(word()?)?, word()?, word()?.parse().ok()?);
        let path = Region::clean_path(fields.next().unwrap_or_default().trim_ascii_start());
        Some(Region {
            start: hex(start)?,
            end: hex(end)?,
            offset,
            path,
            identity: FileIdentity::Inode(inode),
        })
    };
    text.split(|&byte| byte == b'\n').filter_map(region).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_lists_skip_offline_cpus() {
        assert_eq!(ranges("0,2-4,7"), Some(vec![0, 2, 3, 4, 7]));
    }

    #[test]
    fn maps_keep_spaces_in_paths_and_only_code() {
        let text = b"1000-2000 r--p 00000000 fe:00 7   /a\n\
                     2000-3000 r-xp 00001000 fe:00 7      /my dir/a b (deleted)\n\
                     4000-5000 rwxp 00000000 00:00 0 \n";
        let regions = parse_maps(text);
        let shown: Vec<_> = regions.iter().map(|r| (r.start, r.offset, r.path.to_str().unwrap())).collect();
        assert_eq!(shown, [(0x2000, 0x1000, "/my dir/a b"), (0x4000, 0, "")]);
    }
}
