//! The processes and threads being sampled, as forks, execs and renames change them.

use super::record::ThreadId;
use super::space::AddressSpace;
use crate::procfs;
use foldhash::HashMap;
use rprof_model::{Marker, Task, TaskId};
use std::collections::VecDeque;

/// A thread is still sampled for a moment after the kernel has told of its exit.
const GRACE: i64 = 1_000_000_000;

pub struct Process {
    pub space: AddressSpace,
    /// Set from an exec until the new program's first sample. Until the kernel returns from the
    /// call, the registers are still the old program's.
    pub is_loading: bool,
    /// When `/proc` was last asked for its mappings.
    pub reread_at: Option<i64>,
    name: String,
    threads: usize,
}

struct Thread {
    pid: i32,
    name: String,
    /// Whether the name is only that of the thread which made it.
    is_inherited: bool,
    exited_at: Option<i64>,
    row: Option<(TaskId, Task)>,
}

#[derive(Default)]
pub struct Tasks {
    /// The rows that the journal has yet to be told of. Only a live thread's is kept here after that.
    pub changed: Vec<(TaskId, Task)>,
    rows: TaskId,
    /// Whether the ids are those of a file, which mean nothing to `/proc`.
    pub is_from_file: bool,
    processes: HashMap<i32, Process>,
    threads: HashMap<i32, Thread>,
    exits: VecDeque<(i64, i32)>,
}

/// The name of a thread that no record told of.
fn look_up_name(ThreadId { pid, tid }: ThreadId, is_from_file: bool) -> String {
    match tid {
        0 if is_from_file => "swapper".into(),
        _ if is_from_file => Marker::Unknown.name().into(),
        0 => "[other namespace]".into(),
        ..0 => "[exiting]".into(),
        _ => procfs::thread_name(pid, tid).unwrap_or_else(|| Marker::Unknown.name().into()),
    }
}

impl Process {
    fn new(name: String, space: AddressSpace) -> Self {
        Self { space, is_loading: false, reread_at: None, name, threads: 0 }
    }
}

impl Tasks {
    pub fn process(&mut self, pid: i32) -> &mut Process {
        let unannounced = || {
            Process::new(look_up_name(ThreadId { pid, tid: pid }, self.is_from_file), AddressSpace::new(pid))
        };
        self.processes.entry(pid).or_insert_with(unannounced)
    }

    fn add_thread(&mut self, id: ThreadId, name: String, is_inherited: bool) {
        self.process(id.pid).threads += 1;
        let thread = Thread { pid: id.pid, name, is_inherited, exited_at: None, row: None };
        if let Some(replaced) = self.threads.insert(id.tid, thread) {
            self.leave_process(replaced.pid);
        }
    }

    fn leave_process(&mut self, pid: i32) {
        let process = self.process(pid);
        process.threads -= 1;
        if process.threads == 0 {
            self.processes.remove(&pid);
        }
    }

    /// Gives a pid a new program, keeping count of threads that the old one leaves behind.
    fn replace_process(&mut self, pid: i32, process: Process) {
        let threads = self.processes.get(&pid).map_or(0, |old| old.threads);
        self.processes.insert(pid, Process { threads, ..process });
    }

    pub fn fork(&mut self, child: ThreadId, parent: ThreadId) {
        let name = self
            .threads
            .get(&parent.tid)
            .map_or_else(|| look_up_name(child, self.is_from_file), |parent| parent.name.clone());
        if child.pid != parent.pid
            && let Some(parent) = self.processes.get(&parent.pid)
        {
            self.replace_process(child.pid, Process::new(name.clone(), parent.space.fork(child.pid)));
        }
        self.add_thread(child, name, true);
    }

    pub fn rename(&mut self, id: ThreadId, name: String, is_exec: bool) {
        if is_exec {
            self.replace_process(
                id.pid,
                Process { is_loading: true, ..Process::new(name.clone(), AddressSpace::new(id.pid)) },
            );
        } else if id.tid == id.pid {
            let unannounced = || Process::new(String::new(), AddressSpace::new(id.pid));
            self.processes.entry(id.pid).or_insert_with(unannounced).name.clone_from(&name);
        }
        match self.threads.get_mut(&id.tid).filter(|thread| thread.pid == id.pid && !is_exec) {
            None => self.add_thread(id, name, false),
            Some(thread) => {
                // A new thread's first moments, before it is named, belong under that name.
                if let Some(row) = thread.row.as_mut().filter(|_| thread.is_inherited && id.tid != id.pid) {
                    row.1.thread.clone_from(&name);
                    self.changed.push(row.clone());
                }
                thread.is_inherited &= thread.name == name;
                thread.name = name;
            }
        }
    }

    /// Whether a thread's exit only means that it has started a setuid program: the kernel then
    /// takes its events away, between the exec and the first mapping.
    pub fn is_gaining_privileges(&self, id: ThreadId) -> bool {
        self.processes.get(&id.pid).is_some_and(|process| process.is_loading && process.space.is_empty())
    }

    pub fn exit(&mut self, id: ThreadId, time: i64) {
        if let Some(thread) = self.threads.get_mut(&id.tid) {
            thread.exited_at = Some(time);
            self.exits.push_back((time, id.tid));
        }
    }

    /// Drops the threads and processes that ended well before `time`.
    pub fn forget_exited(&mut self, time: i64) {
        while let Some((exited_at, tid)) =
            self.exits.pop_front_if(|(exited_at, _)| exited_at.saturating_add(GRACE) < time)
        {
            if self.threads.get(&tid).is_some_and(|thread| thread.exited_at == Some(exited_at))
                && let Some(thread) = self.threads.remove(&tid)
            {
                self.leave_process(thread.pid);
            }
        }
    }

    pub fn is_live(&self, tid: i32) -> bool {
        tid > 0 && self.threads.get(&tid).is_none_or(|thread| thread.exited_at.is_none())
    }

    pub fn live(&self) -> Vec<ThreadId> {
        let threads = self.threads.iter().map(|(&tid, thread)| ThreadId { pid: thread.pid, tid });
        threads.filter(|&id| self.is_live(id.tid)).collect()
    }

    /// The row of a thread under its present names.
    pub fn row(&mut self, id: ThreadId) -> TaskId {
        if self.threads.get(&id.tid).is_none_or(|thread| thread.pid != id.pid) {
            self.add_thread(id, look_up_name(id, self.is_from_file), false);
        }
        let (Some(thread), Some(process)) = (self.threads.get_mut(&id.tid), self.processes.get(&id.pid))
        else {
            unreachable!("a thread keeps its process");
        };
        thread.row.take_if(|(_, row)| row.thread != thread.name || row.process != process.name);
        let new = || {
            let known = |id: i32| Some(i64::from(id)).filter(|&id| id > 0);
            let (process, thread) = (process.name.clone(), thread.name.clone());
            let row =
                (self.rows, Task { pid: known(id.pid), tid: known(id.tid), process, thread, labels: None });
            self.rows += 1;
            self.changed.push(row.clone());
            row
        };
        thread.row.get_or_insert_with(new).0
    }
}
