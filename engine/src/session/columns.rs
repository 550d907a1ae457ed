//! The model's rows as polars columns, and back.

use crate::query::columns;
use crate::query::run::Checked;
use polars::prelude::*;
use rprof_model::edges::Edge;
use rprof_model::schema::{Table, Type};
use rprof_model::{
    Diagnostic, Diagnostics, Event, Frame, Location, Marker, Module, ModuleKind, OFF_CPU, Profile, Result,
    Sample, StackTree, Symbols, Task, Texts, Wait, error,
};

pub fn data_type(kind: Type) -> DataType {
    match kind {
        Type::Integer => DataType::Int64,
        Type::Float => DataType::Float64,
        Type::Text => DataType::String,
        Type::Boolean => DataType::Boolean,
    }
}

/// The columns of a table's file.
pub fn schema_of(table: &Table) -> Schema {
    table.stored().map(|column| Field::new(column.name.into(), data_type(column.kind))).collect()
}

/// Some rows with the stored columns of a table, in order. Those that they lack are null.
pub fn with_all_columns(table: &Table, rows: &DataFrame) -> Result<DataFrame> {
    let column = |column: &rprof_model::schema::Column| {
        let nulls = |_| Column::full_null(column.name.into(), rows.height(), &data_type(column.kind));
        rows.column(column.name).cloned().unwrap_or_else(nulls)
    };
    DataFrame::new(rows.height(), table.stored().map(column).collect()).checked()
}

pub fn of_samples(samples: &[Sample], profile: &Profile) -> Result<DataFrame> {
    let (task, event) =
        (|s: &Sample| &profile.tasks[s.task as usize], |s: &Sample| &profile.events[s.event as usize]);
    columns!(samples, |s|
        "time" => s.time,
        "pid" => task(s).pid,
        "tid" => task(s).tid,
        "cpu" => s.cpu.map(i64::from),
        "event" => &*event(s).name,
        "weight" => if event(s).scale == 1.0 { s.weight } else { (s.weight as f64 * event(s).scale).round() as i64 },
        "count" => 1i64,
        "stack" => i64::from(s.stack),
        "state" => s.wait.map(Wait::name),
        "duration" => (event(s).name == OFF_CPU).then_some(s.weight),
        "task" => i64::from(s.task),
    )
}

pub fn of_stacks(stacks: &StackTree) -> Result<DataFrame> {
    let rows: Vec<_> = (0i64..).zip(stacks.iter()).collect();
    columns!(rows, |&(id, (parent, location))| "stack" => id, "parent" => parent.map(i64::from), "location" => i64::from(location))
}

pub fn of_locations(profile: &Profile, symbols: &Symbols) -> Result<DataFrame> {
    let mut rows = Vec::new();
    for ((id, location), frames) in (0i64..).zip(&profile.locations).zip(symbols.iter()) {
        let code = match *location {
            Location::Code { module, address } => Some((i64::from(module), address as i64)),
            Location::Marker(_) => None,
        };
        let first_depth = frames.first().map_or(0, |frame| i64::from(frame.inlined));
        rows.extend((first_depth..).zip(frames).map(|(depth, frame)| (id, depth, code, Some(frame))));
        // A location whose frames are all hidden keeps a row, so that the ids have no gaps.
        rows.extend(frames.is_empty().then_some((id, 0, code, None)));
    }
    columns!(rows, |&(id, depth, code, frame)|
        "location" => id,
        "depth" => depth,
        "module_id" => code.map(|(module, _)| module),
        "address" => code.map(|(_, address)| address).filter(|&address| address != 0),
        "symbol" => frame.map(|frame| &*frame.symbol),
        "file" => frame.and_then(|frame| frame.file.as_deref()),
        "line" => frame.and_then(|frame| frame.line).map(i64::from),
    )
}

pub fn of_modules(modules: &[Module]) -> Result<DataFrame> {
    let rows: Vec<_> = (0i64..).zip(modules).collect();
    columns!(rows, |&(id, module)|
        "module_id" => id,
        "module" => &*module.name,
        "kind" => module.kind.name(),
        "path" => module.path.as_deref(),
        "build_id" => module.build_id.as_deref(),
        "modified" => module.modified,
        "unread" => module.unread,
    )
}

/// An empty name is a null.
pub fn known(name: &str) -> Option<&str> {
    Some(name).filter(|name| !name.is_empty())
}

pub fn of_edges(edges: &[Edge], events: &[Event]) -> Result<DataFrame> {
    columns!(edges, |edge|
        "caller" => edge.caller.as_ref().map(|caller| &*caller.0),
        "caller_module" => edge.caller.as_ref().and_then(|caller| caller.1.as_deref()),
        "callee" => &*edge.callee.0,
        "callee_module" => edge.callee.1.as_deref(),
        "event" => &*events[usize::from(edge.event)].name,
        "weight" => edge.weight,
        "calls" => edge.calls,
    )
}

pub fn of_tasks(tasks: &[Task]) -> Result<DataFrame> {
    let rows: Vec<_> = (0i64..).zip(tasks).collect();
    columns!(rows, |&(id, t)| "task" => id, "pid" => t.pid, "tid" => t.tid, "process" => known(&t.process), "thread" => known(&t.thread), "labels" => t.labels.as_deref())
}

pub fn of_events(events: &[(&Event, i64)]) -> Result<DataFrame> {
    columns!(events, |&(event, samples)| "event" => &*event.name, "unit" => &*event.unit, "scale" => event.scale, "samples" => samples)
}

pub fn of_diagnostics(diagnostics: &Diagnostics) -> Result<DataFrame> {
    columns!(diagnostics.0, |row| "kind" => &*row.kind, "count" => row.count, "message" => &*row.message)
}

/// The columns of a table that was read, which may hold anything.
pub struct Reader<'a>(pub &'a DataFrame);

impl<'a> Reader<'a> {
    fn column(&self, name: &str) -> Result<&'a Column> {
        self.0.column(name).checked()
    }

    pub fn integers(&self, name: &str) -> Result<Vec<Option<i64>>> {
        Ok(self.column(name)?.i64().checked()?.iter().collect())
    }

    pub fn floats(&self, name: &str) -> Result<Vec<Option<f64>>> {
        Ok(self.column(name)?.f64().checked()?.iter().collect())
    }

    pub fn texts(&self, name: &str) -> Result<Vec<Option<&'a str>>> {
        Ok(self.column(name)?.str().checked()?.iter().collect())
    }

    /// Builds each row. `None` means that the row is not valid.
    fn rows<T>(&self, row: impl FnMut(usize) -> Option<T>) -> Result<Vec<T>> {
        (0..self.0.height())
            .map(row)
            .enumerate()
            .map(|(at, row)| row.ok_or_else(|| error!("row {} is not valid", at + 1)))
            .collect()
    }

    pub fn diagnostics(&self) -> Result<Diagnostics> {
        let (kind, count, message) = (self.texts("kind")?, self.integers("count")?, self.texts("message")?);
        self.rows(|at| {
            Some(Diagnostic { kind: kind[at]?.into(), count: count[at]?, message: message[at]?.into() })
        })
        .map(Diagnostics)
    }

    pub fn events(&self) -> Result<Vec<(Event, i64)>> {
        let (name, unit, samples) = (self.texts("event")?, self.texts("unit")?, self.integers("samples")?);
        let scale = self.column("scale")?.f64().checked()?;
        self.rows(|at| {
            Some((
                Event { name: name[at]?.into(), unit: unit[at]?.into(), scale: scale.get(at)? },
                samples[at]?,
            ))
        })
    }

    pub fn tasks(&self) -> Result<Vec<Task>> {
        let (id, pid, tid) = (self.integers("task")?, self.integers("pid")?, self.integers("tid")?);
        let (process, thread, labels) =
            (self.texts("process")?, self.texts("thread")?, self.texts("labels")?);
        self.rows(|at| {
            (id[at]? as usize == at).then_some(Task {
                pid: pid[at],
                tid: tid[at],
                process: process[at].unwrap_or_default().into(),
                thread: thread[at].unwrap_or_default().into(),
                labels: labels[at].map(String::from),
            })
        })
    }

    pub fn edges(&self, events: &[(Event, i64)]) -> Result<Vec<Edge>> {
        let (callers, caller_modules) = (self.texts("caller")?, self.texts("caller_module")?);
        let (callees, callee_modules) = (self.texts("callee")?, self.texts("callee_module")?);
        let (event, weight, calls, mut texts) =
            (self.texts("event")?, self.integers("weight")?, self.integers("calls")?, Texts::default());
        self.rows(|at| {
            let mut function = |name: Option<&str>, module: Option<&str>| {
                Some((texts.share(name?), module.map(|module| texts.share(module))))
            };
            let (caller, callee) =
                (function(callers[at], caller_modules[at]), function(callees[at], callee_modules[at])?);
            let event = events.iter().position(|(known, _)| Some(&*known.name) == event[at])? as u16;
            Some(Edge { caller, callee, event, weight: weight[at], calls: calls[at] })
        })
    }

    pub fn modules(&self) -> Result<Vec<Module>> {
        let (id, name, kind) = (self.integers("module_id")?, self.texts("module")?, self.texts("kind")?);
        let (path, build_id, modified) =
            (self.texts("path")?, self.texts("build_id")?, self.integers("modified")?);
        let unread = self.column("unread")?.bool().checked()?;
        self.rows(|at| {
            (id[at]? as usize == at).then_some(Module {
                name: name[at]?.into(),
                kind: ModuleKind::ALL.into_iter().find(|known| Some(known.name()) == kind[at])?,
                path: path[at].map(String::from),
                build_id: build_id[at].map(String::from),
                modified: modified[at],
                unread: unread.get(at)?,
            })
        })
    }

    pub fn locations(&self, module_count: usize) -> Result<(Vec<Location>, Symbols)> {
        let (id, depth, module, line) = (
            self.integers("location")?,
            self.integers("depth")?,
            self.integers("module_id")?,
            self.integers("line")?,
        );
        let (address, symbol, file) = (self.integers("address")?, self.texts("symbol")?, self.texts("file")?);
        let mut texts = Texts::default();
        let mut share = |text: &str| texts.share(text);
        let (mut locations, mut frames) = (Vec::new(), Vec::<Vec<Frame>>::new());
        self.rows(|at| {
            if id[at]? as usize == locations.len() {
                frames.push(Vec::new());
                locations.push(match module[at] {
                    Some(module) if module as usize >= module_count => return None,
                    Some(module) => {
                        Location::Code { module: module as u32, address: address[at].unwrap_or(0) as u64 }
                    }
                    None => Location::Marker(
                        Marker::ALL
                            .into_iter()
                            .find(|m| Some(m.name()) == symbol[at])
                            .unwrap_or(Marker::Unknown),
                    ),
                });
            }
            let inlined = depth[at]? > 0;
            let frame = |symbol| Frame {
                symbol: share(symbol),
                file: file[at].map(&mut share),
                line: line[at].map(|n| n as u32),
                inlined,
            };
            frames.get_mut(id[at]? as usize)?.extend(symbol[at].map(frame));
            Some(())
        })?;
        Ok((locations, frames.into_iter().collect()))
    }

    pub fn stacks(&self, location_count: usize) -> Result<StackTree> {
        let (id, parent, location) =
            (self.integers("stack")?, self.integers("parent")?, self.integers("location")?);
        let mut tree = StackTree::default();
        self.rows(|at| {
            let is_valid = id[at]? as usize == at
                && parent[at].is_none_or(|parent| (parent as usize) < at)
                && (location[at]? as usize) < location_count;
            let location = location[at].filter(|_| is_valid)?;
            tree.push(parent[at].map(|parent| parent as u32), location as u32);
            Some(())
        })?;
        Ok(tree)
    }
}
