//! pprof's `profile.proto`. Each event is a sample type, and each thread has labels.

use crate::query::{named, run};
use crate::session::Reader;
use crate::{Session, View};
use polars::prelude::{PlIndexMap, PlIndexSet};
use prost::Message;
use rprof_collectors::import::pprof::proto;
use rprof_model::{Context, Location, Result, Task};
use std::collections::BTreeMap;
use std::io::Write;

#[derive(Default)]
struct Strings(PlIndexSet<String>);

impl Strings {
    fn id(&mut self, text: &str) -> i64 {
        self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.into()).0) as i64
    }

    fn labels(&mut self, task: &Task) -> Vec<proto::Label> {
        let others =
            task.labels.iter().flat_map(|labels| labels.split(',')).filter_map(|label| label.split_once('='));
        let texts = [("process", &*task.process), ("thread", &task.thread)]
            .into_iter()
            .chain(others)
            .filter(|(_, text)| !text.is_empty());
        let mut labels: Vec<_> =
            texts.map(|(key, text)| proto::Label { key: self.id(key), str: self.id(text), num: 0 }).collect();
        let ids = [("pid", task.pid), ("tid", task.tid)].into_iter().filter_map(|(key, id)| Some((key, id?)));
        labels.extend(ids.map(|(key, num)| proto::Label { key: self.id(key), str: 0, num }));
        labels
    }
}

pub fn write(session: &Session, view: &View, out: &mut dyn Write) -> Result<()> {
    session.require_stacks("export pprof")?;
    let (profile, symbols, mut strings) = (session.profile()?, session.symbols()?, Strings::default());
    let (chosen, default) = session.choose_events(view)?;
    let types: Vec<(&str, &str)> = match view.event {
        Some(_) => vec![(&default, &chosen[0].unit)],
        None => profile.events.iter().map(|event| (&*event.name, &*event.unit)).collect(),
    };
    let mut sums = BTreeMap::<(i64, i64), Vec<i64>>::new();
    for (column, (event, _)) in types.iter().enumerate() {
        let samples = session.samples_of(&View { event: Some(event.to_string()), ..View::default() })?;
        let rows = run::collect(samples.group_by(["task", "stack"].map(named)).agg([named("weight").sum()]))?;
        let [tasks, stacks, weights] = ["task", "stack", "weight"].map(|name| Reader(&rows).integers(name));
        for ((task, stack), weight) in tasks?.into_iter().zip(stacks?).zip(weights?) {
            let key = task.zip(stack).filter(|&(task, stack)| {
                (task as usize) < profile.tasks.len() && (stack as usize) < profile.stacks.len()
            });
            sums.entry(key.ok_or_else(|| session.dangling())?).or_insert_with(|| vec![0; types.len()])
                [column] = weight.unwrap_or(0);
        }
    }

    strings.id("");
    let (mut locations, mut functions, mut modules) =
        (PlIndexSet::default(), PlIndexMap::default(), PlIndexSet::default());
    let mut sample = |((task, stack), value): ((i64, i64), _)| {
        let visible =
            profile.stacks.frames(stack as u32).filter(|&location| !symbols.of(location).is_empty());
        let location_id = visible.map(|location| locations.insert_full(location).0 as u64 + 1).collect();
        proto::Sample { location_id, value, label: strings.labels(&profile.tasks[task as usize]) }
    };
    let sample = sums.into_iter().map(&mut sample).collect();
    let location = |(id, &location): (u64, &u32)| {
        let line = |frame: &rprof_model::Frame| {
            let (name, filename, next) = (
                strings.id(&frame.symbol),
                strings.id(frame.file.as_deref().unwrap_or_default()),
                functions.len() as u64 + 1,
            );
            proto::Line {
                function_id: *functions.entry((name, filename)).or_insert(next),
                line: frame.line.unwrap_or(0).into(),
            }
        };
        let (mapping_id, address) = match profile.locations[location as usize] {
            Location::Code { module, address } => (modules.insert_full(module).0 as u64 + 1, address),
            Location::Marker(_) => (0, 0),
        };
        proto::Location {
            id,
            mapping_id,
            address,
            line: symbols.of(location).iter().rev().map(line).collect(),
        }
    };
    let location = (1..).zip(&locations).map(location).collect();
    let mapping = |(id, &module): (u64, &u32)| {
        let module = &profile.modules[module as usize];
        let file = module.path.as_ref().filter(|path| path.ends_with(&module.name)).unwrap_or(&module.name);
        let (filename, build_id) =
            (strings.id(file), strings.id(module.build_id.as_deref().unwrap_or_default()));
        proto::Mapping { id, filename, build_id, has_functions: true, ..Default::default() }
    };
    let mapping = (1..).zip(&modules).map(mapping).collect();
    let kind = |&(name, unit): &(&str, &str)| {
        let unit = super::whole_unit(if unit == "ns" { "nanoseconds" } else { unit }, session);
        proto::ValueType { kind: strings.id(name), unit: strings.id(&unit) }
    };
    let message = proto::Profile {
        sample_type: types.iter().map(kind).collect(),
        default_sample_type: strings.id(&default),
        // With no system name, pprof leaves a name as it is.
        function: functions
            .into_iter()
            .map(|((name, filename), id)| proto::Function { id, name, system_name: 0, filename })
            .collect(),
        string_table: strings.0.into_iter().map(String::into_bytes).collect(),
        duration_nanos: session.covered(),
        sample,
        location,
        mapping,
        ..Default::default()
    };
    out.write_all(&message.encode_to_vec()).context(|| "writing failed")
}
