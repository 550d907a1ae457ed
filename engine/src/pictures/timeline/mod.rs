//! Frames, threads, spans, GL calls and counters, in lanes on one time axis.

mod coverage;
mod lanes;

use super::Picture;
use super::chart::{Axis, Chart, Colour, Mark};
use super::plot::pixels;
use crate::session::Reader;
use crate::{Dataframe, Session, Value};
use polars::prelude::PlIndexMap;
use rprof_model::{Result, Unit, error};

const LANE_PIXELS: u32 = 26;

/// What a timeline shows.
#[derive(Clone, Debug, Default)]
pub struct TimelineOptions {
    /// Its heading.
    pub title: Option<String>,
    /// In pixels.
    pub width: Option<u32>,
    /// The counters to draw. None for the first few that vary.
    pub counters: Option<Vec<String>>,
}

/// A row of a query that has `time`, `duration`, `lane`, `name` and `value`.
#[derive(Clone, Copy)]
struct Item<'a> {
    from: f64,
    to: f64,
    name: &'a str,
    value: f64,
}

struct Timeline<'s> {
    session: &'s Session,
    start: i64,
    x: Axis,
    columns: usize,
    /// The marks of each go from 0 at its foot to 1 at its top.
    lanes: Vec<(String, Vec<Mark>)>,
    notes: Vec<String>,
    legend: Vec<(String, Colour)>,
}

impl Timeline<'_> {
    /// The items of each lane, by the lane's name.
    fn items<'a>(&self, rows: &'a Dataframe) -> Result<PlIndexMap<&'a str, Vec<Item<'a>>>> {
        let rows = Reader(rows.collect()?);
        let (times, durations, values) =
            (rows.integers("time")?, rows.integers("duration")?, rows.floats("value")?);
        let mut lanes = PlIndexMap::<_, Vec<_>>::default();
        for (row, (lane, name)) in rows.texts("lane")?.into_iter().zip(rows.texts("name")?).enumerate() {
            let (Some(time), Some(value)) = (times[row], values[row]) else { continue };
            let place = |length: i64| self.x.place(time.saturating_sub(self.start) as f64 + length as f64);
            let item = Item {
                from: place(0),
                to: place(durations[row].unwrap_or(0).max(0)),
                name: name.unwrap_or_default(),
                value,
            };
            lanes.entry(lane.unwrap_or_default()).or_default().push(item);
        }
        Ok(lanes)
    }

    fn query(&self, lane: &str, name: &str, value: &str, table: &str) -> Result<Dataframe> {
        let columns =
            format!("time, duration, {lane} as lane, {name} as name, cast({value} as double) as value");
        self.session.sql(&format!("select {columns} from {table}"), &[])
    }

    fn add(&mut self, what: &str, mut lanes: Vec<(String, Vec<Mark>)>, most: usize) {
        self.notes.extend((lanes.len() > most).then(|| format!("{most} of {} {what}.", lanes.len())));
        lanes.truncate(most);
        self.lanes.append(&mut lanes);
    }

    fn add_key(&mut self, name: &str, colour: Colour) {
        let is_used = self.lanes.iter().flat_map(|(_, marks)| marks).any(|mark| mark.colour == colour);
        self.legend.extend(
            (is_used && self.legend.iter().all(|(known, _)| known != name)).then(|| (name.into(), colour)),
        );
    }
}

impl Session {
    /// Draws what happened when. A narrowed session shows only its stretch of time.
    pub fn timeline(&self, options: &TimelineOptions) -> Result<Picture> {
        self.require_times("draw a timeline")?;
        let mut extent: Option<(i64, i64)> = None;
        for table in
            ["samples", "frames", "spans", "gl_calls", "counters"].into_iter().filter(|table| self.has(table))
        {
            let ends = self
                .sql(&format!("select min(time), max(time + coalesce(duration, 0)) from {table}"), &[])?
                .rows(None)?;
            if let [Value::Integer(first), Value::Integer(last)] =
                ends.row(0).map(|(_, value)| value).collect::<Vec<_>>()[..]
            {
                extent = Some(extent.map_or((first, last), |(start, end)| (start.min(first), end.max(last))));
            }
        }
        let (start, end) = extent
            .map(|extent| self.clipped(extent))
            .ok_or_else(|| error!("cannot draw a timeline: nothing in this session has a time"))?;
        let (origin, width) =
            (self.info().start.map_or(start, |origin| origin.min(start)), pixels(options.width, 1200)?);
        let ends = [start, end].map(|time| time.saturating_sub(origin) as f64);
        let x = Axis::over(
            &format!("time after {}", Unit::Timestamp.format(origin as f64)),
            ends.into_iter(),
            Some(Unit::Duration),
            false,
        );
        let mut timeline = Timeline {
            session: self,
            start: origin,
            x,
            columns: width as usize * 3 / 4,
            lanes: Vec::new(),
            notes: Vec::new(),
            legend: Vec::new(),
        };
        timeline.frames()?;
        let calls = timeline.query(
            "concat_ws(' ', 'GL calls', cast(gl_thread as text))",
            "name",
            "duration",
            "gl_calls",
        )?;
        timeline.intervals("lanes of GL calls", &calls)?;
        let lane = "concat_ws(' ', 'spans', cast(tid as text), case when async then 'async' end, 'depth', cast(depth as text))";
        timeline.intervals("lanes of spans", &timeline.query(lane, "name", "duration", "spans")?)?;
        timeline.threads()?;
        timeline.counters(options.counters.as_deref())?;

        let Timeline { x, lanes, notes, legend, .. } = timeline;
        let y = Axis::of_names("", lanes.iter().map(|(name, _)| name.clone()).collect()).reversed();
        let mut marks = Vec::new();
        for (index, (_, of_lane)) in lanes.into_iter().enumerate() {
            marks.extend(
                of_lane
                    .into_iter()
                    .map(|mark| mark.moved(|(x, height)| (x, y.place(index as f64 + 0.4 - 0.8 * height)))),
            );
        }
        let height = 130 + LANE_PIXELS * y.names().map_or(1, |names| names.len().max(3)) as u32;
        let title = options.title.clone().map_or_else(|| self.summary(), Ok)?;
        Picture::of_chart(Chart { title, notes, x, y, marks, legend, size: (width, height) })
    }
}
