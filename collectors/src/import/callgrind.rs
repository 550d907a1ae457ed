//! The callgrind format, and cachegrind's, which is a part of it.

use super::builder::{Builder, Imported, split_unit};
use super::text::{Decimal, for_each_line, lines, word};
use foldhash::HashMap;
use rprof_model::edges::Edge;
use rprof_model::{EventId, Result, error};

pub fn claims(head: &str) -> bool {
    let is_there =
        |starts: &[&str]| lines(head).any(|line| starts.iter().any(|start| line.starts_with(start)));
    is_there(&["# callgrind format"]) || is_there(&["events:"]) && is_there(&["fn=", "creator:", "cmd:"])
}

/// Each distinct name of one kind. Id 0 is none.
struct Names<'t> {
    texts: Vec<&'t str>,
    ids: HashMap<&'t str, u32>,
    /// By the file's own numbers.
    numbered: HashMap<u64, u32>,
}

impl Default for Names<'_> {
    fn default() -> Self {
        Self { texts: vec!["???"], ids: [("???", 0)].into_iter().collect(), numbered: HashMap::default() }
    }
}

impl<'t> Names<'t> {
    /// Takes `name`, `(12) name` or `(12)`.
    fn id(&mut self, text: &'t str) -> u32 {
        let text = text.trim_ascii_start();
        let numbered = text
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(')'))
            .and_then(|(digits, name)| Some((number(digits)?, name.trim_ascii_start())));
        let mut intern = |name| crate::intern(&mut self.ids, &mut self.texts, name);
        match numbered {
            // Old versions of callgrind never define the number that stands for an unknown module.
            Some((number, "")) => self.numbered.get(&number).copied().unwrap_or(0),
            Some((number, name)) => {
                let id = intern(name);
                self.numbered.insert(number, id);
                id
            }
            None => intern(text),
        }
    }

    fn text(&self, id: u32) -> Option<&'t str> {
        (id != 0).then(|| self.texts[id as usize])
    }
}

#[inline]
fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

/// A module and a function.
type Function = (u32, u32);

/// Rows of costs, one for each event, by a key.
struct Costs<K> {
    rows: HashMap<K, usize>,
    keys: Vec<K>,
    /// The first of a row is its calls.
    values: Vec<Vec<i64>>,
}

impl<K> Default for Costs<K> {
    fn default() -> Self {
        Self { rows: HashMap::default(), keys: Vec::new(), values: Vec::new() }
    }
}

impl<K: Copy + Eq + std::hash::Hash> Costs<K> {
    #[inline]
    fn row(&mut self, key: K) -> &mut Vec<i64> {
        let row = *self.rows.entry(key).or_insert_with(|| {
            self.keys.push(key);
            self.values.push(vec![0]);
            self.values.len() - 1
        });
        &mut self.values[row]
    }
}

#[derive(Default)]
struct Reader<'t> {
    builder: Builder,
    modules: Names<'t>,
    files: Names<'t>,
    functions: Names<'t>,
    /// By an event's short name: its name, its unit, and the power of ten of that.
    definitions: HashMap<&'t str, (&'t str, (&'t str, i32))>,
    powers: HashMap<EventId, i32>,
    events: Vec<EventId>,
    /// How many numbers give a position, and which of them is the line.
    positions: (usize, Option<usize>),
    line: u64,
    function: Function,
    /// The function's file, and that of the lines now.
    home: u32,
    file: u32,
    callee: (Option<u32>, u32),
    /// Those that the next line is the cost of.
    calls: Option<i64>,
    own: Costs<(Function, u32, u64)>,
    edges: Costs<(Function, Function)>,
    has_no_counts: bool,
    needs_totals: bool,
}

impl<'t> Reader<'t> {
    fn costs(&mut self, line: &str) -> Result<()> {
        let mut fields = line.split_ascii_whitespace();
        for (index, field) in fields.by_ref().take(self.positions.0).enumerate() {
            let position = match field.as_bytes()[0] {
                b'*' => Some(self.line),
                b'+' => number(&field[1..]).map(|step| self.line.wrapping_add(step)),
                b'-' => number(&field[1..]).map(|step| self.line.wrapping_sub(step)),
                _ => number(field),
            };
            let position = position.ok_or_else(|| error!("'{field}' is not a position"))?;
            if Some(index) == self.positions.1 {
                self.line = position;
            }
        }
        let row = match self.calls.take() {
            Some(calls) => {
                let row = self
                    .edges
                    .row((self.function, (self.callee.0.take().unwrap_or(self.function.0), self.callee.1)));
                row[0] = row[0].saturating_add(calls);
                row
            }
            None => self.own.row((self.function, self.file, self.line)),
        };
        for (index, field) in fields.enumerate() {
            let column = 1 + usize::from(
                *self
                    .events
                    .get(index)
                    .ok_or_else(|| error!("it has more costs than the `events:` line has names"))?,
            );
            // cachegrind writes a dot for zero, and its differences can be below that.
            let cost = field
                .parse()
                .ok()
                .or_else(|| if field == "." { Some(0) } else { number(field)?.try_into().ok() });
            row.resize(row.len().max(column + 1), 0);
            row[column] = row[column].saturating_add(cost.ok_or_else(|| error!("'{field}' is not a cost"))?);
        }
        Ok(())
    }

    fn header(&mut self, key: &str, value: &'t str) -> Result<()> {
        match key {
            "cmd" => {
                self.builder.out.info.command = Some(value.to_string()).filter(|command| command != "???")
            }
            "pid" => self.builder.out.info.pid = value.parse().ok(),
            "creator" => {
                (self.needs_totals, self.has_no_counts) =
                    (value.starts_with("callgrind-3") || value == "rprof-shell", false)
            }
            "desc" => self.has_no_counts |= value.contains("sampled, so every call count"),
            "totals" => self.needs_totals = false,
            "positions" => {
                self.positions = (
                    value.split_whitespace().count(),
                    value.split_whitespace().position(|kind| kind == "line"),
                )
            }
            // Our own export states the name and the unit here.
            "event" => {
                let defined = value
                    .split_once(" : ")
                    .and_then(|(short, long)| Some((short, long.strip_suffix(']')?.rsplit_once(" [")?)));
                self.definitions
                    .extend(defined.map(|(short, (name, unit))| (short, (name, split_unit(unit)))));
            }
            "events" => {
                self.events.clear();
                for short in value.split_whitespace() {
                    let (name, (unit, power)) =
                        self.definitions.get(short).copied().unwrap_or((short, ("count", 0)));
                    self.events.push(self.builder.event(name, unit)?);
                    self.powers.extend(self.events.last().map(|&event| (event, power)));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn line(&mut self, line: &'t str) -> Result<()> {
        let key = line.bytes().position(|byte| !byte.is_ascii_alphabetic()).unwrap_or(line.len());
        let value = line.get(key + 1..).unwrap_or_default();
        match (&line[..key], line.as_bytes().get(key)) {
            ("", Some(b'#')) => {}
            ("", Some(b'0'..=b'9' | b'+' | b'-' | b'*')) if !self.events.is_empty() => self.costs(line)?,
            ("ob", Some(b'=')) => self.function.0 = self.modules.id(value),
            ("fl", Some(b'=')) => {
                self.home = self.files.id(value);
                self.file = self.home;
            }
            ("fi" | "fe", Some(b'=')) => self.file = self.files.id(value),
            ("fn", Some(b'=')) => {
                (self.function.1, self.file) =
                    (self.functions.id(value), if self.home == 0 { self.file } else { self.home })
            }
            ("cob", Some(b'=')) => self.callee.0 = Some(self.modules.id(value)),
            ("cfn", Some(b'=')) => self.callee.1 = self.functions.id(value),
            ("cfi" | "cfl" | "jfi", Some(b'=')) => _ = self.files.id(value),
            ("jfn", Some(b'=')) => _ = self.functions.id(value),
            ("calls" | "rcalls", Some(b'=')) => {
                let calls = number(word(value).0).and_then(|calls| calls.try_into().ok());
                self.calls = Some(calls.ok_or_else(|| error!("it does not start with the number of calls"))?);
            }
            ("jump" | "jcnd", Some(b'=')) => {}
            (key, Some(b':')) => self.header(key, value.trim())?,
            _ if self.events.is_empty() => {}
            _ => return Err(error!("it is no line of the callgrind format")),
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Imported> {
        let builder = &mut self.builder;
        let weight = |event: usize, cost: i64| {
            Decimal::from(cost)
                .shifted(self.powers[&(event as EventId)])
                .ok_or_else(|| error!("a cost is too large"))
        };
        let mut stamp = builder.stamp(0);
        for (&((module, function), file, line), row) in
            self.own.keys.iter().zip(&self.own.values).filter(|(_, row)| row.len() > 1)
        {
            let line = u32::try_from(line).ok().filter(|&line| line != 0);
            let location = builder.function(
                self.functions.texts[function as usize],
                self.modules.text(module),
                self.files.text(file),
                line,
            );
            let stack = builder.child(None, location);
            for (event, &cost) in row[1..].iter().enumerate().filter(|(_, cost)| **cost != 0) {
                stamp.event = event as EventId;
                builder.sample(stamp, stack, weight(event, cost)?, None)?;
            }
        }
        for (&(caller, callee), row) in self.edges.keys.iter().zip(&self.edges.values) {
            let [caller, callee] = [caller, callee].map(|(module, function)| {
                builder.end_of_edge(self.functions.texts[function as usize], self.modules.text(module))
            });
            for event in 0..builder.out.profile.events.len() {
                let weight = Some(builder.stored(weight(event, row.get(event + 1).copied().unwrap_or(0))?)?);
                let calls = (!self.has_no_counts).then_some(row[0]);
                builder.out.edges.push(Edge {
                    caller: Some(caller.clone()),
                    callee: callee.clone(),
                    event: event as EventId,
                    weight,
                    calls,
                });
            }
        }
        let first = builder.out.profile.events.first().ok_or_else(|| error!("it has no `events:` line"))?;
        (builder.out.info.default_event, builder.out.info.edges_only) = (Some(first.name.clone()), true);
        builder.out.count_cut(self.needs_totals);
        Ok(self.builder.out)
    }
}

pub fn read(text: &str) -> Result<Imported> {
    let mut reader = Reader { positions: (1, Some(0)), ..Reader::default() };
    for_each_line(text, |line, is_whole| {
        // Where a `totals:` line is due, a last line with no newline has lost some of its digits.
        let is_torn = !is_whole && reader.needs_totals && !line.starts_with("totals:");
        let outcome = if is_torn { Ok(()) } else { reader.line(line.trim_ascii_start()) };
        reader.builder.unless_cut(outcome, is_whole)
    })?;
    reader.finish()
}
