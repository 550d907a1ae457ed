//! gprof's report, from GNU, BSD or AIX: a flat profile, a call graph, or both.

use super::builder::{Builder, Imported};
use super::text::{Decimal, any_line, for_each_line, is_digits, last_word, word};
use foldhash::HashMap;
use rprof_model::edges::Edge;
use rprof_model::{Result, error};
use std::collections::BTreeMap;

fn starts_flat_profile(line: &str) -> bool {
    line.split_whitespace().filter(|&word| word != "%").take(2).eq(["cumulative", "self"])
}

fn starts_call_graph(line: &str) -> bool {
    word(line).0 == "index" && line.contains("self") && line.contains("called")
}

pub fn claims(head: &str) -> bool {
    any_line(head, |line| starts_flat_profile(line) || starts_call_graph(line))
}

/// A function's name, without its index and its cycle.
fn bare(text: &str) -> &str {
    let is_index = |word: &str| {
        word.starts_with(['[', '(']) && word.ends_with([']', ')']) && is_digits(&word[1..word.len() - 1])
    };
    let text = Some(last_word(text))
        .filter(|(word, rest)| is_index(word) && !rest.is_empty())
        .map_or(text, |(_, rest)| rest);
    text.rsplit_once(" <cycle ").map_or(text, |(name, _)| name.trim_end())
}

/// A row of either table.
struct Row<'t> {
    /// The numbers with a point that it starts with.
    times: Vec<Decimal>,
    /// From `5`, `5/5256` or `5+69`: the calls, and those that are recursive.
    calls: Option<(i64, i64)>,
    name: &'t str,
}

fn row(line: &str) -> Row<'_> {
    let mut row = Row { times: Vec::new(), calls: None, name: line };
    loop {
        let (field, rest) = word(row.name);
        let (calls, other) = field.split_once(['/', '+']).unwrap_or((field, "0"));
        match (calls.parse(), other.parse(), Decimal::parse(field)) {
            _ if rest.is_empty() => break,
            (Ok(calls), Ok(other), _) if row.calls.is_none() => {
                row.calls = Some((calls, if field.contains('+') { other } else { 0 }))
            }
            (.., Some(time)) if row.calls.is_none() => row.times.push(time),
            (.., Some(_)) => {}
            // With no time accumulated, shares are printed as NaN.
            _ if field.trim_start_matches('-').eq_ignore_ascii_case("nan") => {
                row.times.push(Decimal::default())
            }
            _ => break,
        }
        row.name = rest;
    }
    Row { name: bare(row.name.trim()), ..row }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Prose,
    Flat,
    Graph,
}

/// A call's count, and its time in the callee and below.
type Call = (Option<i64>, Vec<Decimal>);

#[derive(Default)]
struct Reader<'t> {
    section: Section,
    /// What times are in, if not seconds.
    unit: Option<String>,
    period: Option<Decimal>,
    /// Names, self times and calls.
    flat: Vec<(&'t str, Decimal, Option<i64>)>,
    primaries: Vec<(&'t str, Decimal, Option<i64>)>,
    /// By the caller's and the callee's lines, which end in their indexes.
    calls: BTreeMap<[(&'t str, &'t str); 2], Call>,
    /// The entry being read: its name and index once they have come, and the callers above that.
    primary: Option<(&'t str, &'t str)>,
    callers: Vec<((&'t str, &'t str), Call)>,
}

impl<'t> Reader<'t> {
    fn graph_line(&mut self, line: &'t str) -> Result<()> {
        let (first, rest) = word(line);
        let index = last_word(line).0;
        if line.starts_with("--") {
            (self.primary, _) = (None, self.callers.clear());
        } else if first.starts_with('[') && first == index && !rest.is_empty() {
            let Row { times, calls, name } = row(rest);
            let own = *times.get(1).ok_or_else(|| error!("the entry has no self time"))?;
            // An entry for a whole cycle repeats its members.
            self.primary = Some((if name.starts_with("<cycle ") { "" } else { name }, index));
            if !name.starts_with("<cycle ") {
                self.primaries.push((name, own, calls.map(|(calls, _)| calls)));
                self.calls
                    .extend(self.callers.drain(..).map(|(caller, call)| ([caller, (name, index)], call)));
                let recursive = calls.map(|(_, recursive)| recursive).filter(|&recursive| recursive > 0);
                self.calls.extend(recursive.map(|calls| ([(name, index); 2], (Some(calls), Vec::new()))));
            }
        } else if let (Row { times, calls: Some((calls, _)), name }, true) =
            (row(line), index.ends_with([']', ')']))
        {
            match self.primary {
                Some(("", _)) => {}
                _ if name.starts_with("<cycle ") => {}
                Some(caller) => _ = self.calls.insert([caller, (name, index)], (Some(calls), times)),
                None => self.callers.push(((name, index), (Some(calls), times))),
            }
        }
        Ok(())
    }

    fn line(&mut self, line: &'t str) -> Result<()> {
        let line = line.trim();
        if let Some(rest) = line.strip_prefix("Each sample counts as ") {
            let (period, unit) = word(rest);
            (self.period, self.unit) = (
                Decimal::parse(period),
                Some(unit.trim_end_matches('.').to_string()).filter(|unit| unit != "seconds"),
            );
        } else if starts_flat_profile(line) {
            self.section = Section::Flat;
        } else if starts_call_graph(line) {
            self.section = Section::Graph;
        } else if line.starts_with("Index by function name") || line.starts_with("flat profile:") {
            self.section = Section::Prose;
        } else if self.section == Section::Graph {
            return self.graph_line(line);
        } else if self.section == Section::Flat {
            let (words, row): (Vec<_>, _) = (line.split_whitespace().collect(), row(line));
            match (&row.times[..], &words[..]) {
                (&[_, _, own], _) if !row.name.starts_with("<cycle ") => {
                    self.flat.push((row.name, own, row.calls.map(|(calls, _)| calls)))
                }
                ([], [_, unit, again, "calls", ..]) if unit == again && *unit != "seconds" => {
                    self.unit = Some(unit.to_string())
                }
                ([], ["(K)" | "(M)" | "(G)", ..]) if self.flat.is_empty() => {
                    self.unit = self.unit.take().map(|unit| format!("{}{unit}", &words[0][1..2]))
                }
                ([], _) | ([_, _, _], _) => {}
                _ => return Err(error!("a row of the flat profile starts with a share and two times")),
            }
        }
        Ok(())
    }

    fn finish(self, mut builder: Builder) -> Result<Imported> {
        let (unit, power) = self.unit.as_deref().map_or(("ns", 9), |unit| (unit, 0));
        let event = builder.event(if self.unit.is_some() { unit } else { "time" }, unit)?;
        let (stamp, weight) = (builder.stamp(event), |time: Decimal| {
            time.shifted(power).ok_or_else(|| error!("a time is too large"))
        });
        let mut called: HashMap<&str, i64> = HashMap::default();
        for ([(caller, caller_index), (callee, index)], (calls, times)) in &self.calls {
            let time =
                times.iter().map(|time| time.whole(9)).reduce(|sum, time| sum?.checked_add(time?)).flatten();
            let time = time
                .and_then(|time| Decimal::from(time).shifted(power - 9))
                .map(|time| builder.stored(time))
                .transpose()?;
            let (caller, callee_name) =
                (Some(builder.end_of_edge(caller, None)), builder.end_of_edge(callee, None));
            builder.out.edges.push(Edge { caller, callee: callee_name, event, weight: time, calls: *calls });
            let count = called.entry(callee).or_default();
            *count = count.saturating_add(calls.filter(|_| caller_index != index).unwrap_or(0));
        }
        for &(name, own, calls) in if self.flat.is_empty() { &self.primaries } else { &self.flat } {
            let location = builder.function(name, None, None, None);
            let count = self.period.and_then(|period| own.whole(9)?.checked_div(period.whole(9)?));
            let stack = builder.child(None, location);
            builder.sample(stamp, stack, weight(own)?, count)?;
            // With no call graph, the flat profile still has the calls.
            if calls > Some(0) && !called.contains_key(name) {
                let callee = builder.end_of_edge(name, None);
                builder.out.edges.push(Edge { caller: None, callee, event, weight: None, calls });
            }
        }
        builder.out.info.edges_only = true;
        Ok(builder.out)
    }
}

pub fn read(text: &str) -> Result<Imported> {
    let (mut reader, mut builder) = (Reader::default(), Builder::default());
    for_each_line(text, |line, is_whole| {
        let outcome = reader.line(line);
        builder.unless_cut(outcome, is_whole)
    })?;
    builder.out.count_cut(
        reader.primary.is_some()
            || !reader.callers.is_empty()
            || reader.section == Section::Flat && !text.ends_with(['\n', '\r', '\x0c']),
    );
    reader.finish(builder)
}
