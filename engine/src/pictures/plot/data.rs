//! The columns of a plot as numbers, in series.

use super::PlotOptions;
use crate::Dataframe;
use crate::pictures::chart::{Axis, Chart, Colour, GREY, Mark, PALETTE};
use crate::query::named;
use crate::query::run::{self, Checked};
use polars::prelude::*;
use rprof_model::{Result, Unit, error, with_separators};

const MOST_SERIES: usize = PALETTE.len();

/// What a column's numbers stand for.
#[derive(Clone, Default)]
pub struct Measure {
    pub title: String,
    pub unit: Option<Unit>,
    /// For a column of text: value `i` is name `i`.
    pub names: Option<Vec<String>>,
    pub is_whole: bool,
    pub is_log: bool,
}

impl Measure {
    pub fn rows() -> Self {
        Self { title: "rows".into(), unit: Some(Unit::Count), is_whole: true, ..Self::default() }
    }

    pub fn axis(&self, values: impl Iterator<Item = f64>) -> Axis {
        let mut axis = match &self.names {
            Some(names) => Axis::of_names(&self.title, names.clone()),
            None => Axis::over(
                &self.title,
                values.filter(|&value| !self.is_log || value > 0.0),
                self.unit,
                self.is_log,
            ),
        };
        axis.is_whole = self.is_whole;
        axis
    }
}

pub struct Series {
    pub name: String,
    pub colour: Colour,
    /// The values across and upwards, and the weight.
    pub rows: Vec<[f64; 3]>,
}

/// How a kind of plot takes a table.
#[derive(Default)]
pub struct Wanted {
    /// None for the row's number.
    pub x: Option<String>,
    /// With none, each row is a 1.
    pub y: Vec<String>,
    /// With none, each row weighs 1.
    pub weight: Option<String>,
    pub x_is_names: bool,
    pub y_may_be_names: bool,
    /// Whether the series beyond the colours make sense as one.
    pub merges_others: bool,
}

pub struct Data {
    pub x: Measure,
    pub y: Measure,
    pub weight: Measure,
    pub series: Vec<Series>,
    pub notes: Vec<String>,
    pub size: (u32, u32),
}

impl Dataframe {
    pub(super) fn is_text(&self, column: &str) -> bool {
        self.require(column).is_ok_and(|kind| !kind.is_numeric() && !kind.is_null())
    }

    fn first_of(&self, usual: &[&str], fits: impl Fn(&str) -> bool) -> Option<String> {
        let usual = usual.iter().map(ToString::to_string).filter(|name| self.require(name).is_ok());
        usual.chain(self.columns()).find(|name| fits(name))
    }

    /// The column across: the one given, or else the likeliest.
    pub(super) fn across(&self, options: &PlotOptions) -> Result<Option<String>> {
        options
            .x
            .iter()
            .chain(&options.y)
            .chain(&options.by)
            .try_for_each(|name| self.require(name).map(drop))?;
        let is_free = |name: &str| !options.y.iter().chain(&options.by).any(|taken| taken == name);
        let has_others = self.columns().iter().filter(|name| options.by.as_ref() != Some(name)).count() > 1;
        Ok(options.x.clone().or_else(|| self.first_of(&["time"], is_free).filter(|_| has_others)))
    }

    /// The columns of values: those given, or else the likeliest that is not `x`.
    pub(super) fn upwards(&self, options: &PlotOptions, x: Option<&str>) -> Vec<String> {
        let fits = |name: &str| !self.is_text(name) && Some(name) != x && Some(name) != options.by.as_deref();
        match options.y.is_empty() {
            true => self.first_of(&["value", "weight", "self", "duration"], fits).into_iter().collect(),
            false => options.y.clone(),
        }
    }

    /// A column as numbers, with NaN for a null.
    fn measured(&self, rows: &DataFrame, name: &str, as_names: bool) -> Result<(Measure, Vec<f64>)> {
        let column = rows.column(name).checked()?;
        let mut measure =
            Measure { title: name.into(), is_whole: column.dtype().is_integer(), ..Measure::default() };
        if as_names {
            let (texts, mut names) = (column.cast(&DataType::String).checked()?, PlIndexSet::default());
            let ids = texts
                .str()
                .checked()?
                .iter()
                .map(|text| names.insert_full(text.unwrap_or("null")).0 as f64)
                .collect();
            return Ok((
                Measure { names: Some(names.into_iter().map(String::from).collect()), ..measure },
                ids,
            ));
        } else if self.is_text(name) {
            return Err(
                error!("column '{name}' is not numbers").help("give text as `by`, or as `x` of a bar plot")
            );
        }
        measure.unit = match (self.units.get(name), rows.column("unit").and_then(Column::unique)) {
            (Some(Unit::PerRow), Ok(units)) if units.len() == 1 => {
                units.str().ok().and_then(|unit| Unit::named(unit.get(0)?))
            }
            (unit, _) => unit,
        };
        let numbers = column.cast(&DataType::Float64).checked()?;
        let numbers = numbers.f64().checked()?;
        // A clock's own readings say little, and are long.
        let origin = numbers.min().filter(|_| measure.unit == Some(Unit::Timestamp));
        origin.inspect(|&origin| measure.title += &format!(" after {}", Unit::Timestamp.format(origin)));
        Ok((
            measure,
            numbers.iter().map(|number| number.map_or(f64::NAN, |n| n - origin.unwrap_or(0.0))).collect(),
        ))
    }

    pub(super) fn plot_data(&self, wanted: &Wanted, options: &PlotOptions) -> Result<Data> {
        let mut names: PlIndexSet<&str> = wanted
            .x
            .iter()
            .chain(&wanted.y)
            .chain(&wanted.weight)
            .chain(&options.by)
            .map(String::as_str)
            .collect();
        names.iter().try_for_each(|name| self.require(name).map(drop))?;
        if names.is_empty() {
            return Err(error!("there is no column of numbers to plot")
                .help("as in df:plot{x = \"frame\", y = \"duration\"}"));
        }
        names.extend(self.require("unit").ok().map(|_| "unit"));
        let rows = run::collect(self.lazy().select(names.into_iter().map(named).collect::<Vec<_>>()))?;
        let ones = || (Measure::rows(), vec![1.0; rows.height()]);
        let (mut x, across) = match &wanted.x {
            Some(name) => self.measured(&rows, name, wanted.x_is_names || self.is_text(name))?,
            None => (
                Measure { title: "row".into(), ..Measure::rows() },
                (1..=rows.height()).map(|row| row as f64).collect(),
            ),
        };
        let upwards = wanted
            .y
            .iter()
            .map(|name| self.measured(&rows, name, wanted.y_may_be_names && self.is_text(name)));
        let mut upwards = upwards.collect::<Result<Vec<_>>>()?;
        upwards.extend(wanted.y.is_empty().then(ones));
        let (weight, weights) =
            wanted.weight.as_ref().map_or_else(|| Ok(ones()), |name| self.measured(&rows, name, false))?;
        let groups = options.by.as_ref().map(|name| self.measured(&rows, name, true)).transpose()?;
        let mut y = upwards[0].0.clone();
        if upwards.len() > 1 {
            let agree = |test: &dyn Fn(&Measure) -> bool| upwards.iter().all(|(other, _)| test(other));
            y.unit = y.unit.filter(|_| agree(&|other| other.unit == y.unit));
            (y.is_whole, y.title) = (agree(&|other| other.is_whole), wanted.y.join(", "));
        }
        (x.is_log, y.is_log) = (options.log_x && x.names.is_none(), options.log_y && y.names.is_none());

        let group_names = groups.as_ref().and_then(|(measure, _)| measure.names.as_deref()).unwrap_or(&[]);
        let (mut series, mut missing, mut unfit) = (Vec::new(), 0, 0);
        for (measure, values) in &upwards {
            let name = |group: Option<&String>| match group {
                Some(group) if upwards.len() > 1 => format!("{group}: {}", measure.title),
                group => group.unwrap_or(&measure.title).clone(),
            };
            let first = series.len();
            series.extend((0..group_names.len().max(1)).map(|group| Series {
                name: name(group_names.get(group)),
                colour: GREY,
                rows: Vec::new(),
            }));
            for (index, &value) in values.iter().enumerate() {
                match [across[index], value, weights[index]] {
                    row if !row.iter().all(|value| value.is_finite()) => missing += 1,
                    [a, b, _] if x.is_log && a <= 0.0 || y.is_log && b <= 0.0 => unfit += 1,
                    row => series[first + groups.as_ref().map_or(0, |(_, ids)| ids[index] as usize)]
                        .rows
                        .push(row),
                }
            }
        }
        let left_out = [(missing, "null or not finite"), (unfit, "not above zero")]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        let mut notes: Vec<_> = left_out
            .map(|(count, why)| format!("Left out as {why}: {} of the values.", with_separators(count)))
            .collect();
        series.retain(|series| !series.rows.is_empty());
        notes.extend(series.is_empty().then(|| "There is nothing to draw.".into()));
        notes.extend(assign_colours(&mut series, wanted.merges_others));
        Ok(Data {
            x,
            y,
            weight,
            series,
            notes,
            size: (options.width.unwrap_or_default(), options.height.unwrap_or_default()),
        })
    }
}

/// Where there are too few colours, the largest series get them. Gives a note on any that are dropped.
fn assign_colours(series: &mut Vec<Series>, merges_others: bool) -> Option<String> {
    let all = series.len();
    if all > MOST_SERIES {
        series.sort_by_cached_key(|series| {
            std::cmp::Reverse(series.rows.iter().map(|row| row[1].abs()).sum::<f64>().to_bits())
        });
        let others = series.split_off(MOST_SERIES - usize::from(merges_others));
        let name = format!("{} others", others.len());
        series.extend(merges_others.then(|| Series {
            name,
            colour: GREY,
            rows: others.into_iter().flat_map(|other| other.rows).collect(),
        }));
    }
    series.iter_mut().zip(PALETTE).for_each(|(series, colour)| series.colour = colour);
    (all > MOST_SERIES && !merges_others).then(|| format!("The {MOST_SERIES} largest of {all} series."))
}

impl Data {
    /// Every series' values across, or with 1 upwards.
    pub fn all(&self, which: usize) -> impl Iterator<Item = f64> + Clone {
        self.series.iter().flat_map(move |series| series.rows.iter().map(move |row| row[which]))
    }

    pub fn chart(&self, title: String, x: Axis, y: Axis, marks: Vec<Mark>) -> Chart {
        let is_plain = matches!(&self.series[..], [only] if only.name == self.y.title);
        let legend = self
            .series
            .iter()
            .filter(|_| !is_plain)
            .map(|series| (series.name.clone(), series.colour))
            .collect();
        Chart { title, notes: self.notes.clone(), x, y, marks, legend, size: self.size }
    }

    /// As `y by x`, with the names of the columns.
    pub fn subject(&self) -> String {
        let name = |measure: &Measure| measure.title.split(" after ").next().unwrap_or_default().to_string();
        format!("{} by {}", name(&self.y), name(&self.x))
    }

    /// Keeps the first so many names across.
    pub fn keep_names(&mut self, most: usize) {
        if let Some(names) = self.x.names.as_mut().filter(|names| names.len() > most) {
            self.notes.push(format!("The first {most} of {}.", with_separators(names.len() as i64)));
            names.truncate(most);
            self.series.iter_mut().for_each(|series| series.rows.retain(|row| row[0] < most as f64));
        }
    }
}

/// With its names down the side, if they would not fit across.
pub fn with_readable_names(mut chart: Chart, rows_for_each: usize) -> Chart {
    let names = chart.x.names().unwrap_or_default();
    let longest = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    if names.len() * (longest * 8 + 12) + 120 <= chart.size.0 as usize && longest < 24 {
        return chart;
    }
    chart.size.1 = (150 + names.len() * (12 + 12 * rows_for_each)).clamp(200, 8000) as u32;
    chart.x.title.clear();
    chart.turned()
}
