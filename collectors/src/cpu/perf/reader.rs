//! Turns the rings' bytes into records, and counts what the kernel dropped.

use super::decode;
use super::stream::{Channel, Role, Stream};
use crate::arch;
use crate::cpu::record::{Batch, Cause, Record};
use foldhash::HashMap;
use linux_perf_event_reader::{EventRecord, RawData, RawEventRecord, RecordType, get_record_identifier};

/// The one id that counts for a thread, by CPU and stream.
type Chosen = HashMap<(u32, usize), u64>;

pub struct Reader {
    pub streams: Vec<Stream>,
    pub stream_of: HashMap<u64, usize>,
    /// A thread born during the attach may have both inherited an event and been given its own.
    /// This is `None` unless that can have happened.
    chosen: Option<HashMap<i32, Chosen>>,
    /// Where each thread's frames end. Most of what the kernel copies is the thread's own
    /// storage or the environment beyond that, and copying it again would be most of our work.
    stack_ends: HashMap<i32, u64>,
    lost: [u64; 3],
}

impl Reader {
    pub fn new(streams: Vec<Stream>) -> Self {
        Self {
            streams,
            stream_of: HashMap::default(),
            chosen: None,
            stack_ends: HashMap::default(),
            lost: [0; 3],
        }
    }

    pub fn expect_duplicates(&mut self) {
        self.chosen.get_or_insert_default();
    }

    /// Takes what the converter has sent back with a batch.
    pub fn learn_stack_ends(&mut self, batch: &Batch) {
        for (tid, end) in &batch.stack_ends {
            _ = match end {
                Some(end) => self.stack_ends.insert(*tid, *end),
                None => self.stack_ends.remove(tid),
            };
        }
    }

    /// Takes a record, or gives false if it is not before the batch's horizon.
    pub fn take(
        &mut self,
        cpu: u32,
        channel: Channel,
        (kind, misc, bytes): (RecordType, u16, RawData<'_>),
        batch: &mut Batch,
    ) -> bool {
        let id = get_record_identifier::<byteorder::NativeEndian>(kind, bytes, true);
        let Some((id, &index)) = id.and_then(|id| Some((id, self.stream_of.get(&id)?))) else { return true };
        let (role, raw) =
            (self.streams[index].role, RawEventRecord::new(kind, misc, bytes, self.streams[index].layout));
        let time = raw.timestamp().unwrap_or(0) as i64;
        if time >= batch.horizon {
            return false;
        }
        let mut counts = |tid: Option<i32>| match (&mut self.chosen, tid) {
            (Some(chosen), Some(tid)) => {
                *chosen.entry(tid).or_default().entry((cpu, index)).or_insert(id) == id
            }
            _ => true,
        };
        let record = match raw.parse() {
            Ok(EventRecord::Sample(sample)) if counts(sample.tid) => {
                let cause = match role {
                    Role::Samples { event, period } => {
                        Cause::Event { id: event, weight: period.or(sample.period).unwrap_or(1) as i64 }
                    }
                    _ => Cause::Switch,
                };
                let stack_end = sample.tid.and_then(|tid| self.stack_ends.get(&tid)).copied();
                let is_idle = |record: &Record| matches!(record, Record::Capture(capture) if capture.thread.tid == 0 && capture.registers.is_none());
                decode::sample(arch::NATIVE, &sample, cause, stack_end, batch)
                    .filter(|record| !is_idle(record))
            }
            Ok(EventRecord::Sample(_)) => None,
            Ok(EventRecord::Lost(lost)) => {
                self.count_lost(channel, self.lost[channel as usize] + lost.count, batch);
                None
            }
            Ok(EventRecord::Throttle(_)) => {
                let message =
                    "times the kernel paused sampling because it took too long; lower the frequency";
                batch.diagnostics.add("throttled", 1, message);
                None
            }
            Ok(EventRecord::Raw(raw)) if kind == RecordType::LOST_SAMPLES => {
                let count = { raw.data }.read_u64::<byteorder::NativeEndian>().unwrap_or(1);
                batch.diagnostics.add("lost-samples", count, "samples were dropped by the hardware");
                None
            }
            Ok(other) => {
                let common =
                    raw.common_data().ok().filter(|common| role != Role::Switches || counts(common.tid));
                common.and_then(|common| decode::side_band(other, &common))
            }
            Err(_) => {
                batch.diagnostics.add("lost-records", 1, "records of the kernel could not be read");
                None
            }
        };
        if let Some(Record::Exit(thread) | Record::Name { thread, is_exec: true, .. }) = &record {
            self.stack_ends.remove(&thread.tid);
        }
        if let (Some(Record::Exit(thread)), Some(chosen)) = (&record, &mut self.chosen) {
            chosen.remove(&thread.tid);
        }
        batch.records.extend(record.map(|record| (time, record)));
        true
    }

    /// Brings the count of a channel's lost records up to `total`.
    pub fn count_lost(&mut self, channel: Channel, total: u64, batch: &mut Batch) {
        let (kind, message) = match channel {
            Channel::Stacks => (
                "lost-samples",
                "samples were dropped because the buffer was full; lower the frequency or `stack`",
            ),
            Channel::SideBand => (
                "lost-records",
                "records of processes and mappings were dropped, so some names may be missing",
            ),
            Channel::Switches => {
                ("lost-waits", "records of the scheduler were dropped, so some waits are missing or too long")
            }
        };
        let counted = &mut self.lost[channel as usize];
        batch.diagnostics.add(kind, total.saturating_sub(*counted), message);
        *counted = total.max(*counted);
    }
}
