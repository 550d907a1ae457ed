//! The samples of the Firefox Profiler's processed format, which samply writes too.

use super::{Scalar, is_object_with, parse};
use crate::import::builder::{Builder, Imported, NO_TIME, Stamp};
use crate::import::text::Decimal;
use rprof_model::{Result, StackId, Task, error};
use serde::Deserialize;

pub fn claims(head: &str) -> bool {
    is_object_with(head, &["preprocessedProfileVersion"])
}

#[derive(Deserialize)]
struct File<'t> {
    #[serde(default)]
    shared: Tables,
    #[serde(borrow)]
    threads: Vec<Thread<'t>>,
}

/// Later versions have moved these from each thread to one place.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tables {
    string_array: Vec<String>,
    stack_table: Stacks,
    frame_table: Frames,
    func_table: Functions,
    resource_table: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stacks {
    frame: Vec<usize>,
    prefix: Vec<Option<usize>>,
    /// In place of `prefix`: how far back that is, or 0 at a root.
    prefix_offset: Vec<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Frames {
    func: Vec<usize>,
    line: Vec<Option<u32>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Functions {
    name: Vec<usize>,
    resource: Vec<Option<i64>>,
    file_name: Vec<Option<usize>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resources {
    name: Vec<Option<usize>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Thread<'t> {
    name: String,
    process_name: String,
    #[serde(borrow)]
    pid: Option<Scalar<'t>>,
    tid: Option<Scalar<'t>>,
    samples: Samples<'t>,
    string_array: Vec<String>,
    stack_table: Stacks,
    frame_table: Frames,
    func_table: Functions,
    resource_table: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Samples<'t> {
    stack: Vec<Option<usize>>,
    time: Vec<f64>,
    time_deltas: Vec<f64>,
    #[serde(borrow)]
    weight: Option<Vec<Scalar<'t>>>,
    weight_type: String,
}

impl Tables {
    /// Our id for each of its stacks. None if it refers to a row that it lacks.
    fn stacks(&self, strings: &[String], builder: &mut Builder) -> Option<Vec<StackId>> {
        let text = |index: Option<&Option<usize>>| strings.get((*index?)?).map(String::as_str);
        let location = |(frame, &function): (usize, &usize)| {
            let resource = self.func_table.resource.get(function).copied().flatten();
            let module = text(resource.and_then(|resource| self.resource_table.name.get(resource as usize)));
            let (name, line) = (
                strings.get(*self.func_table.name.get(function)?)?,
                self.frame_table.line.get(frame).copied().flatten(),
            );
            Some(builder.function(name, module, text(self.func_table.file_name.get(function)), line))
        };
        let locations: Vec<_> =
            self.frame_table.func.iter().enumerate().map(location).collect::<Option<_>>()?;
        let mut stacks: Vec<StackId> = Vec::new();
        for (index, &frame) in self.stack_table.frame.iter().enumerate() {
            let by_offset = || {
                self.stack_table
                    .prefix_offset
                    .get(index)
                    .map(|&offset| (offset != 0).then(|| index.wrapping_sub(offset)))
            };
            let parent = self.stack_table.prefix.get(index).copied().or_else(by_offset)?;
            stacks.push(builder.child(
                parent.map_or(Some(None), |parent| stacks.get(parent).copied().map(Some))?,
                *locations.get(frame)?,
            ));
        }
        Some(stacks)
    }
}

pub fn read(text: &str) -> Result<Imported> {
    let (File { shared, threads }, mut builder) = (parse(text)?, Builder::default());
    let damaged = |name: &str| error!("the tables of {name} refer to rows that they lack");
    let shared_stacks =
        shared.stacks(&shared.string_array, &mut builder).ok_or_else(|| damaged("the profile"))?;
    for Thread {
        name,
        process_name,
        pid,
        tid,
        samples,
        string_array,
        stack_table,
        frame_table,
        func_table,
        resource_table,
    } in threads
    {
        let tables = Tables { string_array, stack_table, frame_table, func_table, resource_table };
        let strings =
            if tables.string_array.is_empty() { &shared.string_array } else { &tables.string_array };
        let own_stacks = tables.stacks(strings, &mut builder).ok_or_else(|| damaged(&name))?;
        let stacks = if own_stacks.is_empty() { &shared_stacks } else { &own_stacks };
        let (event, unit, power) = match &*samples.weight_type {
            _ if samples.stack.is_empty() => continue,
            "tracing-ms" => ("time", "ns", 6),
            "bytes" => ("bytes", "bytes", 0),
            _ => ("samples", "count", 0),
        };
        let [pid, tid] = [pid, tid].map(|id| id?.0.split('.').next()?.parse().ok());
        let (event, mut elapsed) = (builder.event(event, unit)?, 0.0);
        let task = builder.task(Task { pid, tid, process: process_name, thread: name.clone(), labels: None });
        for (index, stack) in samples.stack.iter().enumerate() {
            let time = samples
                .time
                .get(index)
                .copied()
                .or_else(|| samples.time_deltas.get(index).map(|delta| (elapsed += delta, elapsed).1));
            let weight = samples
                .weight
                .as_ref()
                .map_or(Some(1.into()), |weights| weights.get(index)?.number()?.shifted(power));
            let weight = weight
                .and_then(|weight| if power == 0 { Some(weight) } else { weight.whole(0).map(Decimal::from) })
                .ok_or_else(|| damaged(&name))?;
            let stack = stack
                .map_or_else(|| Some(builder.stack(&[])), |stack| stacks.get(stack).copied())
                .ok_or_else(|| damaged(&name))?;
            let stamp = Stamp {
                event,
                task,
                time: time.map_or(NO_TIME, |time| (time * 1e6).round() as i64),
                cpu: None,
            };
            builder.sample(
                stamp,
                stack,
                weight,
                weight.whole(0).filter(|_| unit == "count" && weight.decimals == 0),
            )?;
        }
    }
    Ok(builder.out)
}
