//! Plots of how one column's values are spread: histograms, cumulative curves and boxes.

use super::PlotOptions;
use super::data::{Data, Measure, Wanted, with_readable_names};
use super::points::dots;
use crate::Dataframe;
use crate::pictures::chart::{Axis, Chart, INK, Mark, Point, Shape, thinned};
use rprof_model::{Result, Unit, error};

const MOST_BOXES: usize = 40;

/// The values, as `y`, from whichever of `x` and `y` was given.
fn values(table: &Dataframe, options: &PlotOptions) -> Result<Data> {
    let y = options.x.clone().map_or_else(|| table.upwards(options, None), |x| vec![x]);
    if y.is_empty() || options.x.is_some() && !options.y.is_empty() {
        return Err(
            error!("this kind of plot takes its values as either `x` or `y`").help("`by` gives groups")
        );
    }
    let options = PlotOptions { log_x: false, log_y: options.log_x, ..options.clone() };
    table.plot_data(&Wanted { y, merges_others: true, ..Wanted::default() }, &options)
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}

pub fn histogram(table: &Dataframe, options: &PlotOptions) -> Result<Chart> {
    let data = values(table, options)?;
    let usual = (2.0 * (data.all(1).count() as f64).sqrt()).clamp(10.0, 100.0) as usize;
    let (x, bins) = data.y.axis(data.all(1)).binned(options.bins.unwrap_or(usual));
    let mut counts = vec![vec![0.0; bins]; data.series.len()];
    for (series, counts) in data.series.iter().zip(&mut counts) {
        series.rows.iter().for_each(|row| counts[x.bin(row[1], bins)] += 1.0);
    }
    let title = x.bin_width(bins).map_or("rows".into(), |width| format!("rows in each {width}"));
    let y = Measure { title, is_log: options.log_y, ..Measure::rows() }
        .axis(counts.iter().flatten().copied())
        .roomy(true);
    let (opacity, mut marks) = (if data.series.len() > 1 { 0.6 } else { 1.0 }, Vec::new());
    for (series, counts) in data.series.iter().zip(&counts) {
        for (bin, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0.0) {
            let edge = |part: f64| (bin as f64 + part) / bins as f64;
            // A single row among a million is still seen.
            let shape = Shape::Box((edge(0.04), 0.0), (edge(0.96), y.place(count).max(0.006)));
            marks.push(Mark { shape, colour: series.colour, opacity });
        }
    }
    Ok(data.chart(format!("Distribution of {}", data.y.title), x, y, marks))
}

pub fn cdf(table: &Dataframe, options: &PlotOptions) -> Result<Chart> {
    let data = values(table, options)?;
    let least = if options.log_y { 100.0 / data.all(1).count().max(10) as f64 } else { 0.0 };
    let x = data.y.axis(data.all(1)).roomy(false);
    let y = Axis::over("rows at or below", [least, 100.0].into_iter(), Some(Unit::Percent), options.log_y)
        .roomy(false);
    let mut marks = Vec::new();
    for series in &data.series {
        let values = sorted(series.rows.iter().map(|row| row[1]));
        let share = |count: usize| y.place(100.0 * count as f64 / values.len() as f64);
        let step =
            |(index, &value): (usize, &f64)| [index, index + 1].map(|count| (x.place(value), share(count)));
        let points: Vec<Point> = values.iter().enumerate().flat_map(step).collect();
        marks.push(Shape::Line(thinned(&points, data.size.0)).coloured(series.colour));
    }
    Ok(data.chart(format!("Cumulative distribution of {}", data.y.title), x, y, marks))
}

/// Between the two nearest of some sorted values.
fn quantile(values: &[f64], share: f64) -> f64 {
    let place = share * (values.len() - 1) as f64;
    let (below, above) = (values[place.floor() as usize], values[place.ceil() as usize]);
    below + (above - below) * place.fract()
}

pub fn boxes(table: &Dataframe, options: &PlotOptions) -> Result<Chart> {
    let (x, by) = match (&options.x, &options.by) {
        (None, by) => (by.clone(), None),
        (x, by) => (x.clone(), by.clone()),
    };
    let wanted = Wanted {
        y: table.upwards(options, x.as_deref()),
        x,
        x_is_names: true,
        merges_others: true,
        ..Wanted::default()
    };
    let mut data = table.plot_data(&wanted, &PlotOptions { by, ..options.clone() })?;
    if wanted.x.is_none() {
        data.x = Measure { names: Some(vec![String::new()]), ..Measure::default() };
        data.series.iter_mut().flat_map(|series| &mut series.rows).for_each(|row| row[0] = 0.0);
    }
    data.keep_names(MOST_BOXES);
    let (x, y) = (data.x.axis(data.all(0)), data.y.axis(data.all(1)).roomy(false));
    let (width, mut marks) = (0.7 / data.series.len() as f64, Vec::new());
    for (index, series) in data.series.iter().enumerate() {
        let mut by_name = vec![Vec::new(); x.names().map_or(0, <[_]>::len)];
        series.rows.iter().for_each(|row| by_name[row[0] as usize].push(row[1]));
        let mut outliers = Vec::new();
        for (slot, values) in by_name.into_iter().enumerate().filter(|(_, values)| !values.is_empty()) {
            let values = sorted(values.into_iter());
            let at = |part: f64, value: f64| {
                (x.place(slot as f64 - 0.35 + width * (index as f64 + part)), y.place(value))
            };
            let [low, median, high] = [0.25, 0.5, 0.75].map(|share| quantile(&values, share));
            let reach = low - 1.5 * (high - low)..=high + 1.5 * (high - low);
            let (near, far): (Vec<f64>, Vec<f64>) = values.iter().partition(|value| reach.contains(value));
            let ends = [*near.first().unwrap_or(&low), *near.last().unwrap_or(&high)];
            marks.push(Shape::Line(ends.map(|end| at(0.5, end)).into()).coloured(series.colour));
            marks.extend(
                ends.map(|end| Shape::Line(vec![at(0.35, end), at(0.65, end)]).coloured(series.colour)),
            );
            marks.push(Shape::Box(at(0.08, low), at(0.92, high)).coloured(series.colour));
            marks.push(Shape::Line(vec![at(0.08, median), at(0.92, median)]).coloured(INK));
            outliers.extend(far.into_iter().map(|value| at(0.5, value)));
        }
        marks.extend(dots(&outliers, series.colour, data.size));
    }
    let title = if wanted.x.is_some() { data.subject() } else { format!("Distribution of {}", data.y.title) };
    Ok(with_readable_names(data.chart(title, x, y, marks), data.series.len() + 1))
}
