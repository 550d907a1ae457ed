//! Works out a thread's waits by looking at it in `/proc` every few milliseconds.

use crate::cpu::record::{Batch, Record, ThreadId};
use crate::procfs;
use rprof_model::Wait;

/// What the scheduler says of a thread at one time.
#[derive(Clone)]
struct Look {
    name: String,
    time: i64,
    is_blocked: bool,
    /// Nanoseconds spent ready and not running.
    queued: i64,
    /// How often it has been put on a CPU.
    turns: i64,
}

#[derive(Default)]
pub struct Watch(Option<Look>);

impl Watch {
    /// Adds the switches that would explain the change since the last look. A thread that is
    /// seen blocked counts as blocked until the next look, which is right on average.
    pub fn look(&mut self, thread: ThreadId, batch: &mut Batch) {
        let now = look_at(thread, batch.horizon);
        let before = std::mem::replace(&mut self.0, now.clone());
        let mut push = |time, record| batch.records.push((time, record));
        let Some(now) = now else { return push(batch.horizon, Record::SwitchIn(thread)) };
        // The probe tells a name only with a sample, which a waiting thread does not give.
        if before.as_ref().is_none_or(|before| before.name != now.name) {
            push(now.time, Record::Name { thread, name: now.name, is_exec: false });
        }
        match before {
            Some(before) if before.is_blocked && now.is_blocked && before.turns == now.turns => return,
            Some(before) if before.is_blocked => push(now.time, Record::SwitchIn(thread)),
            Some(before) if now.queued > before.queued => {
                let since = now.time - (now.queued - before.queued);
                push(since, Record::SwitchOut { thread, cpu: None, wait: Wait::Preempted });
                push(now.time, Record::SwitchIn(thread));
            }
            _ => {}
        }
        if now.is_blocked {
            push(now.time, Record::SwitchOut { thread, cpu: None, wait: Wait::Blocked });
        }
    }
}

fn look_at(thread: ThreadId, time: i64) -> Option<Look> {
    let procfs::Stat { name, state, .. } = procfs::thread_stat(thread.pid, thread.tid)?;
    // A kernel without scheduler statistics leaves only the state.
    let counts: String =
        procfs::value(format!("/proc/{}/task/{}/schedstat", thread.pid, thread.tid)).unwrap_or_default();
    let mut counts = counts.split_whitespace().skip(1).filter_map(|count| count.parse().ok());
    let (queued, turns) = (counts.next().unwrap_or(0), counts.next().unwrap_or(time));
    (state != b'Z').then_some(Look { name, time, is_blocked: state != b'R', queued, turns })
}
