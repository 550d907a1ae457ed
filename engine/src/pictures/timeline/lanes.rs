//! Each kind of lane.

use super::coverage::Coverage;
use super::{Item, Timeline};
use crate::pictures::chart::{Colour, GREY, INK, Mark, PALETTE, Point, Shape, thinned};
use crate::query::{named, run};
use crate::session::Reader;
use crate::{Dataframe, Value, View};
use polars::prelude::*;
use rprof_model::{Error, OFF_CPU, Result, Unit};

const MOST_LANES: usize = 16;
const MOST_COUNTERS: usize = 8;
const FRAME: Colour = PALETTE[0];
const SLOW_FRAME: Colour = PALETTE[3];
const RUNNING: Colour = PALETTE[2];
const PREEMPTED: Colour = PALETTE[1];
const BLOCKED: Colour = [214, 218, 224];
const BRIEF: Colour = [92, 112, 140];
const COUNTER: Colour = PALETTE[4];

impl Timeline<'_> {
    pub fn frames(&mut self) -> Result<()> {
        let lane = "concat_ws(' ', source, cast(pid as text), surface)";
        let rows = self.query(lane, "cast(frame as text)", "duration", "frames")?;
        let lanes = self.items(&rows)?;
        let draw = |(name, frames): (&&str, &Vec<Item<'_>>)| {
            let mut steady: Vec<f64> = frames
                .iter()
                .filter(|frame| frame.name != "0" || frames.len() == 1)
                .map(|frame| frame.value)
                .collect();
            steady.sort_by(f64::total_cmp);
            let (median, most) =
                (steady.get(steady.len() / 2).copied().unwrap_or(1.0), steady.last().copied().unwrap_or(1.0));
            let column = |frame: &Item<'_>| (frame.from * self.columns as f64) as usize;
            let mut marks = Vec::new();
            for group in frames.chunk_by(|a, b| column(a) == column(b)) {
                let Some(frame) = group.iter().max_by(|a, b| a.value.total_cmp(&b.value)) else { continue };
                let colour = if frame.name == "0" {
                    GREY
                } else if frame.value > 2.0 * median {
                    SLOW_FRAME
                } else {
                    FRAME
                };
                let (width, height) = (frame.to - frame.from, (frame.value / most).clamp(0.1, 1.0));
                let gap = if width * self.columns as f64 > 4.0 { 1.0 / self.columns as f64 } else { 0.0 };
                marks.push(Shape::Box((group[0].from, 0.0), (frame.to - gap, height)).coloured(colour));
                marks.extend((height > 0.6).then(|| {
                    Shape::Label((frame.from, height / 2.0), width, frame.name.into()).coloured([255; 3])
                }));
            }
            marks.sort_by_key(|mark| mark.colour != FRAME);
            let name = if lanes.len() > 1 { format!(" of {name}") } else { String::new() };
            (format!("frames{name}, up to {}", Unit::Duration.format(most)), marks)
        };
        let lanes = lanes.iter().map(draw).collect();
        self.add("series of frames", lanes, 4);
        [("frame", FRAME), ("over twice the median", SLOW_FRAME), ("start-up", GREY)]
            .into_iter()
            .for_each(|(name, colour)| self.add_key(name, colour));
        Ok(())
    }

    pub fn threads(&mut self) -> Result<()> {
        let Ok((events, _)) = self.session.choose_events(&View::default()) else { return Ok(()) };
        let is_chosen = named("event").eq(lit(&*events[0].name)).or(named("event").eq(lit(OFF_CPU)));
        // A sample stands for the time since the one before.
        let period = if events[0].unit == "ns" {
            named("weight")
        } else {
            lit(1_000_000_000 / self.session.info().freq.unwrap_or(1000).max(1) as i64)
        };
        let kind = when(named("state").eq(lit("preempted")))
            .then(lit(1))
            .when(named("duration").is_null())
            .then(lit(2))
            .otherwise(lit(0));
        let from =
            when(named("duration").is_null()).then(named("time") - period.clone()).otherwise(named("time"));
        let columns = [
            named("task"),
            kind.alias("kind"),
            from.alias("from"),
            named("duration").fill_null(period).alias("length"),
        ];
        let plan = self
            .session
            .samples()?
            .filter(is_chosen)
            .select(columns.map(|column| column.cast(DataType::Int64)))
            .drop_nulls(None);
        let (x, start, width) = (self.x.clone(), self.start, self.columns / 2);
        let running = when(named("kind").eq(2)).then(named("length")).otherwise(lit(0i64)).alias("running");
        let busiest_first = SortMultipleOptions::new().with_order_descending_multi([true, false]);
        let totals =
            plan.clone().with_column(running).group_by([named("task")]).agg([named("running").sum()]);
        let totals = run::collect(totals.sort(["running", "task"], busiest_first))?;
        let mut tasks: Vec<i64> = Reader(&totals).integers("task")?.into_iter().flatten().collect();
        self.notes.extend(
            (tasks.len() > MOST_LANES)
                .then(|| format!("The {MOST_LANES} busiest of {} threads.", tasks.len())),
        );
        tasks.truncate(MOST_LANES);
        tasks.sort_unstable();
        let blank: PlIndexMap<i64, Vec<Coverage>> =
            tasks.into_iter().map(|task| (task, vec![Coverage::new(width); 3])).collect();
        let covered = run::fold(plan, blank, move |covered, batch| {
            let [tasks, kinds, times, lengths] =
                ["task", "kind", "from", "length"].map(|name| Reader(&batch).integers(name));
            let rows = tasks?
                .into_iter()
                .flatten()
                .zip(kinds?.into_iter().flatten())
                .zip(times?.into_iter().flatten().zip(lengths?.into_iter().flatten()));
            for ((task, kind), (time, length)) in rows {
                let from = time.saturating_sub(start) as f64;
                covered
                    .get_mut(&task)
                    .into_iter()
                    .flat_map(|kinds| &mut kinds[..=kind as usize])
                    .for_each(|stacked| stacked.add(x.place(from), x.place(from + length.max(0) as f64)));
            }
            Ok(())
        })?;
        for (task, kinds) in covered {
            let task =
                self.session.profile()?.tasks.get(task as usize).ok_or_else(|| self.session.dangling())?;
            let marks = kinds
                .iter()
                .zip([BLOCKED, PREEMPTED, RUNNING])
                .flat_map(|(coverage, colour)| coverage.marks(colour))
                .collect();
            self.lanes.push((
                format!("{} {}", task.thread, task.tid.map(|tid| tid.to_string()).unwrap_or_default()),
                marks,
            ));
        }
        [("running", RUNNING), ("preempted", PREEMPTED), ("blocked", BLOCKED)]
            .into_iter()
            .for_each(|(name, colour)| self.add_key(name, colour));
        Ok(())
    }

    /// Each interval that is wide enough has a box and its name. The others count towards bars.
    pub fn intervals(&mut self, what: &str, rows: &Dataframe) -> Result<()> {
        let draw = |(name, items): (&str, Vec<Item<'_>>)| {
            let (mut narrow, mut marks) = (Coverage::new(self.columns), Vec::new());
            for Item { from, to, name, .. } in items {
                if (to - from) * (self.columns as f64) < 3.0 || marks.len() > 2 * self.columns {
                    narrow.add(from, to.max((from + 1e-6).min(1.0)));
                    continue;
                }
                let colour = PALETTE[crc32fast::hash(name.as_bytes()) as usize % (PALETTE.len() - 1)];
                let right = to - 0.5 / self.columns as f64;
                marks.push(Mark { shape: Shape::Box((from, 0.0), (right, 1.0)), colour, opacity: 0.45 });
                marks.push(Shape::Label((from, 0.5), to - from, name.into()).coloured(INK));
            }
            (name.to_string(), [narrow.marks(BRIEF), marks].concat())
        };
        let mut lanes: Vec<_> = self.items(rows)?.into_iter().map(draw).collect();
        lanes.sort_by_cached_key(|(name, _)| {
            name.rsplit_once(' ').map(|(start, depth)| (start.to_string(), depth.parse::<i64>().ok()))
        });
        self.add(what, lanes, MOST_LANES);
        self.add_key("too brief to name", BRIEF);
        Ok(())
    }

    /// Frame 0 is left out, since the start-up would dwarf the rest.
    pub fn counters(&mut self, wanted: Option<&[String]>) -> Result<()> {
        let rows = self.session.sql("select name, min(value) < max(value) as varies from counters where frame is null or frame > 0 group by name order by name like 'gl.%', name", &[])?.rows(None)?;
        let name =
            |value: Value<'_>| if let Value::Text(name) = value { name.to_string() } else { String::new() };
        let known: Vec<String> = rows.column(0).map(name).collect();
        if let Some(unknown) = wanted.into_iter().flatten().find(|name| !known.contains(name)) {
            return Err(Error::unknown("counter", unknown, &known));
        }
        let varying = known
            .iter()
            .zip(rows.column(1))
            .filter(|(_, varies)| *varies == Value::Boolean(true))
            .map(|(name, _)| name.clone());
        let mut names: Vec<String> = wanted.map_or_else(|| varying.collect(), Vec::from);
        if wanted.is_none() && names.len() > MOST_COUNTERS {
            self.notes.push(format!("{MOST_COUNTERS} of the {} counters that vary.", names.len()));
            names.truncate(MOST_COUNTERS);
        }
        if names.is_empty() {
            return Ok(());
        }
        // One pass over the table gives them all.
        let chosen = Value::List(names.iter().map(|name| Value::Text(name.clone().into())).collect());
        let chosen = self
            .session
            .table("counters")?
            .filter("name in ? and (frame is null or frame > 0)", &[chosen])?;
        let chosen = Dataframe::from(run::collect(
            chosen.lazy().select(["time", "duration", "name", "context", "pid", "unit", "value"].map(named)),
        )?);
        for name in names {
            let query = "select time, duration, concat_ws(' ', name, context, cast(pid as text)) as lane, unit as name, value from df where name = ? order by time";
            let rows = chosen.sql(query, &[Value::Text(name.clone().into())])?;
            let lanes = self.items(&rows)?;
            let draw = |(lane, readings): (&&str, &Vec<Item<'_>>)| {
                let (least, most) = readings.iter().fold((0f64, 0f64), |(least, most), reading| {
                    (least.min(reading.value), most.max(reading.value))
                });
                let height = |value: f64| (value - least) / (most - least).max(f64::MIN_POSITIVE);
                let points: Vec<Point> = readings
                    .iter()
                    .flat_map(|reading| [reading.from, reading.to].map(|x| (x, height(reading.value))))
                    .collect();
                let most = Unit::named(readings[0].name).unwrap_or(Unit::Count).format(most);
                let line = Shape::Line(thinned(&points, self.columns as u32)).coloured(COUNTER);
                (format!("{}, up to {most}", if lanes.len() > 1 { *lane } else { &name }), vec![line])
            };
            let lanes = lanes.iter().map(draw).collect();
            self.add(&format!("series of {name}"), lanes, 4);
        }
        Ok(())
    }
}
