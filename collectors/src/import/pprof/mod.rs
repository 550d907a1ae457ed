//! pprof's `profile.proto`.

pub mod proto;

use super::Source;
use super::builder::{Builder, Imported, Stamp, split_unit};
use super::text::Decimal;
use foldhash::HashMap;
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use regex::Regex;
use rprof_model::{Frame, LocationId, Module, Result, Task, error};

/// Decoding takes many times the room of the file.
const LARGEST: usize = 1 << 30;

/// The length of the whole fields at the start, if each has a number and a type that a profile has.
fn whole_fields(bytes: &[u8]) -> Option<(usize, u32)> {
    let (mut rest, mut whole, mut seen) = (bytes, 0, 0);
    while let Ok((tag, wire)) = decode_key(&mut rest) {
        let is_right = match tag {
            1..=6 | 11 => wire == WireType::LengthDelimited,
            13 => matches!(wire, WireType::Varint | WireType::LengthDelimited),
            _ => tag < 32 && wire == WireType::Varint,
        };
        // The first string is empty, and a type is at most two numbers.
        let length = decode_varint(&mut { rest }).unwrap_or(0);
        if !is_right || tag == 6 && seen >> 6 & 1 == 0 && length != 0 || tag == 1 && length > 22 {
            return None;
        } else if skip_field(wire, tag, &mut rest, DecodeContext::default()).is_err() {
            return Some((whole, seen));
        }
        (whole, seen) = (bytes.len() - rest.len(), seen | 1 << tag);
    }
    (bytes.len() - whole < 2).then_some((whole, seen))
}

/// A function, its file, and whether `drop_frames` names it.
type Named = (rprof_model::Text, Option<rprof_model::Text>, bool);

pub(super) fn claims(head: &[u8]) -> bool {
    whole_fields(head).is_some_and(|(whole, seen)| {
        (seen & 0b10 != 0 || whole > 4096) && proto::Profile::decode(&head[..whole]).is_ok()
    })
}

struct Reader<'p> {
    profile: &'p proto::Profile,
    builder: Builder,
    /// The frames to leave out with all that they call, and those of them to keep after all.
    pruning: Option<(Regex, Option<Regex>)>,
    /// Each location, unless it is pruned whole, and whether what it calls is pruned.
    locations: HashMap<u64, (Option<LocationId>, bool)>,
}

impl Reader<'_> {
    fn text(&self, index: i64) -> String {
        self.profile
            .string_table
            .get(index as usize)
            .map(|bytes| String::from_utf8_lossy(bytes).into())
            .unwrap_or_default()
    }

    fn add_locations(&mut self) {
        let profile = self.profile;
        let mut modules = HashMap::default();
        for (mapping, path) in
            profile.mapping.iter().map(|mapping| (mapping, self.text(mapping.filename))).collect::<Vec<_>>()
        {
            let build_id = Some(self.text(mapping.build_id)).filter(|id| !id.is_empty());
            let Some(id) = (!path.is_empty()).then(|| self.builder.module(&path)) else { continue };
            let module = &mut self.builder.out.profile.modules[id as usize];
            *module = Module { build_id, unread: !mapping.has_functions, ..module.clone() };
            modules.insert(mapping.id, (id, mapping.file_offset.wrapping_sub(mapping.memory_start)));
        }
        let mut functions = HashMap::default();
        for function in &profile.function {
            let names = [function.name, function.system_name].map(|name| self.text(name));
            let (name, file) = (
                names.iter().find(|name| !name.is_empty()).map_or("[unknown]", String::as_str),
                self.text(function.filename),
            );
            let is_pruned = self.pruning.as_ref().is_some_and(|(drop, keep)| {
                drop.is_match(name) && !keep.as_ref().is_some_and(|keep| keep.is_match(name))
            });
            functions.insert(
                function.id,
                (self.builder.text(name), (!file.is_empty()).then(|| self.builder.text(&file)), is_pruned),
            );
        }
        for location in &profile.location {
            let module = modules.get(&location.mapping_id).copied();
            let address = location.address.wrapping_add(module.map_or(0, |(_, shift)| shift));
            let lines: Vec<_> = location
                .line
                .iter()
                .rev()
                .filter_map(|line| Some((functions.get(&line.function_id)?, line.line)))
                .collect();
            let frame = |(depth, &((symbol, file, _), line)): (usize, &(&Named, i64))| Frame {
                symbol: symbol.clone(),
                file: file.clone(),
                line: line.try_into().ok().filter(|&line| line != 0),
                inlined: depth > 0,
            };
            let mut frames: Vec<_> =
                lines.iter().take_while(|((.., is_pruned), _)| !is_pruned).enumerate().map(frame).collect();
            let is_pruned = frames.len() < lines.len();
            if lines.is_empty() {
                let name = module.map_or("", |(id, _)| &self.builder.out.profile.modules[id as usize].name);
                frames.push(Frame::named(format!(
                    "{name}{}{address:#x}",
                    if name.is_empty() { "" } else { "+" }
                )));
            }
            let id = (!frames.is_empty())
                .then(|| self.builder.location(module.map(|(id, _)| id), address, frames));
            self.locations.insert(location.id, (id, is_pruned));
        }
    }

    fn task(&self, labels: &[proto::Label]) -> Task {
        let (mut task, mut others) = (Task::default(), Vec::new());
        for label in labels {
            let (key, value) = (
                self.text(label.key),
                if label.str == 0 { label.num.to_string() } else { self.text(label.str) },
            );
            match (&*key, value.parse()) {
                ("pid", Ok(id)) => task.pid = Some(id),
                ("tid" | "thread_id" | "thread id", Ok(id)) => task.tid = Some(id),
                ("process" | "comm", _) => task.process = value,
                ("thread" | "thread_name" | "thread name", _) => task.thread = value,
                _ => others.push(format!("{key}={value}")),
            }
        }
        others.sort();
        Task { labels: (!others.is_empty()).then(|| others.join(",")), ..task }
    }

    fn add_samples(&mut self, is_cut: bool) -> Result<()> {
        let (profile, mut events) = (self.profile, Vec::new());
        for (index, kind) in profile.sample_type.iter().enumerate() {
            let (name, unit) = (self.text(kind.kind), self.text(kind.unit));
            let is_taken =
                name.is_empty() || self.builder.out.profile.events.iter().any(|event| event.name == name);
            let (name, (unit, power)) =
                (if is_taken { format!("{name}{}", index + 1) } else { name }, split_unit(&unit));
            events.push((self.builder.event(&name, unit)?, power));
            if kind.kind == profile.default_sample_type || profile.default_sample_type == 0 {
                self.builder.out.info.default_event = Some(name);
            }
        }
        let counted = self
            .builder
            .out
            .profile
            .events
            .iter()
            .position(|event| event.name == "samples" && event.unit == "count");
        let (mut frames, mut tasks, stamp) = (Vec::new(), HashMap::default(), self.builder.stamp(0));
        for (number, sample) in (1..).zip(&profile.sample) {
            if sample.value.len() != events.len() {
                return Err(error!(
                    "sample {number} has {} values for {} types",
                    sample.value.len(),
                    events.len()
                ));
            }
            frames.clear();
            for id in sample.location_id.iter().rev() {
                let unknown =
                    || is_cut.then(|| (Some(self.builder.function("[unknown]", None, None, None)), false));
                let (location, is_pruned) =
                    self.locations.get(id).copied().or_else(unknown).ok_or_else(|| {
                        error!("sample {number} refers to location {id}, which is not there")
                    })?;
                frames.extend(location);
                // Pruning starts under the first frame that is kept.
                if is_pruned && !frames.is_empty() {
                    break;
                }
            }
            frames.reverse();
            let key: Vec<_> = sample.label.iter().map(|label| (label.key, label.str, label.num)).collect();
            let task = *tasks.entry(key).or_insert_with(|| self.builder.task(self.task(&sample.label)));
            let (stack, count) =
                (self.builder.stack(&frames), counted.and_then(|index| sample.value.get(index).copied()));
            for (&(event, power), &value) in
                events.iter().zip(&sample.value).filter(|(_, value)| **value != 0)
            {
                let weight =
                    if power == 0 { Some(value.into()) } else { Decimal::from(value).shifted(power) };
                self.builder.sample(
                    Stamp { event, task, ..stamp },
                    stack,
                    weight.ok_or_else(|| error!("sample {number} is too large"))?,
                    count,
                )?;
            }
        }
        Ok(())
    }
}

pub(super) fn read(source: &Source<'_>) -> Result<Imported> {
    if source.bytes.len() > LARGEST {
        return Err(error!("a pprof file may be up to {} GB unpacked", LARGEST >> 30));
    }
    let whole = whole_fields(source.bytes).map_or(source.bytes.len(), |(whole, _)| whole);
    let profile = proto::Profile::decode(&source.bytes[..whole]).map_err(|cause| error!("{cause}"))?;
    let mut reader = Reader {
        profile: &profile,
        builder: Builder::default(),
        pruning: None,
        locations: HashMap::default(),
    };
    let pattern = |index| {
        Some(reader.text(index))
            .filter(|text| !text.is_empty())
            .and_then(|text| Regex::new(&format!("^({text})$")).ok())
    };
    reader.pruning = pattern(profile.drop_frames).map(|drop| (drop, pattern(profile.keep_frames)));
    let names = profile
        .function
        .iter()
        .map(|function| function.name)
        .chain(profile.sample_type.iter().map(|kind| kind.unit));
    let is_cut = whole < source.bytes.len() || names.max().unwrap_or(0) >= profile.string_table.len() as i64;
    reader.add_locations();
    reader.add_samples(is_cut)?;
    let mut imported = reader.builder.out;
    (imported.info.inline, imported.info.duration) = (true, profile.duration_nanos.max(0));
    imported.count_cut(is_cut);
    Ok(imported)
}
