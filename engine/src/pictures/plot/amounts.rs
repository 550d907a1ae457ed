//! Plots that add rows up: bars, stacked areas and heat maps.

use super::PlotOptions;
use super::data::{Data, Wanted, with_readable_names};
use crate::Dataframe;
use crate::pictures::chart::{Chart, Colour, Point, Shape};
use rprof_model::{Result, Unit, error};

const MOST_BARS: usize = 40;

/// For each series, the sum in each of so many slots.
fn sums(data: &Data, slots: usize, slot: impl Fn(f64) -> usize) -> Vec<Vec<f64>> {
    let add_up = |rows: &[[f64; 3]]| {
        let mut sums = vec![0.0; slots];
        rows.iter().for_each(|row| sums[slot(row[0])] += row[1]);
        sums
    };
    data.series.iter().map(|series| add_up(&series.rows)).collect()
}

pub fn bar(table: &Dataframe, options: &PlotOptions) -> Result<Chart> {
    let x = table.across(options)?.or(table.columns().into_iter().next());
    let wanted = Wanted {
        y: table.upwards(options, x.as_deref()),
        x,
        x_is_names: true,
        merges_others: true,
        ..Wanted::default()
    };
    let mut data = table.plot_data(&wanted, options)?;
    data.keep_names(MOST_BARS);
    let slots = data.x.names.as_ref().map_or(0, Vec::len);
    let sums = sums(&data, slots, |name| name as usize);
    let (x, mut y) = (data.x.axis(data.all(0)), data.y.axis(sums.iter().flatten().copied()).roomy(true));
    if !wanted.y.is_empty() && data.series.iter().any(|series| series.rows.len() > slots) {
        y.title = format!("sum of {}", y.title);
    }
    let used = |slot: usize| data.series.iter().zip(&sums).filter(move |(_, sums)| sums[slot] != 0.0);
    // Where each name has one series, the series only give the colours.
    let abreast = (0..slots).map(|slot| used(slot).count()).max().unwrap_or(1);
    let mut marks = Vec::new();
    for slot in 0..slots {
        for (index, (series, sums)) in used(slot).enumerate() {
            let edge = |index: usize| x.place(slot as f64 - 0.38 + 0.76 * index as f64 / abreast as f64);
            marks.push(
                Shape::Box((edge(index), y.place(0.0)), (edge(index + 1), y.place(sums[slot])))
                    .coloured(series.colour),
            );
        }
    }
    Ok(with_readable_names(data.chart(data.subject(), x, y, marks), abreast))
}

pub fn area(table: &Dataframe, options: &PlotOptions) -> Result<Chart> {
    let x = table.across(options)?;
    let wanted =
        Wanted { y: table.upwards(options, x.as_deref()), x, merges_others: true, ..Wanted::default() };
    let data = table.plot_data(&wanted, options)?;
    if data.all(1).any(|value| value < 0.0) {
        return Err(error!("values below zero cannot be stacked").help("use kind = \"line\""));
    }
    let (mut x, mut measure) = (data.x.axis(data.all(0)), data.y.clone());
    // Series seldom share their times, so those are put in bins.
    let (places, mut tops) =
        if let Some(bins) = options.bins.or((data.x.unit == Some(Unit::Timestamp)).then_some(150)) {
            let count;
            (x, count) = x.binned(bins);
            measure.title += &x.bin_width(count).map(|width| format!(" in each {width}")).unwrap_or_default();
            (
                (0..count).map(|bin| (bin as f64 + 0.5) / count as f64).collect(),
                sums(&data, count, |value| x.bin(value, count)),
            )
        } else {
            let mut distinct: Vec<f64> = data.all(0).collect();
            distinct.sort_by(f64::total_cmp);
            distinct.dedup();
            let tops = sums(&data, distinct.len(), |value| distinct.partition_point(|&other| other < value));
            (distinct.into_iter().map(|value| x.place(value)).collect::<Vec<_>>(), tops)
        };
    for above in 1..tops.len() {
        (0..places.len()).for_each(|slot| tops[above][slot] += tops[above - 1][slot]);
    }
    let totals = tops.last().map_or(&[][..], Vec::as_slice);
    let y = measure.axis(totals.iter().copied()).roomy(true);
    // Each column of pixels shows its tallest stack.
    let (slots, column): (Vec<usize>, _) =
        ((0..totals.len()).collect(), |slot: &usize| (places[*slot] * f64::from(data.size.0)) as u32);
    let tallest = |slots: &[usize]| slots.iter().copied().max_by(|&a, &b| totals[a].total_cmp(&totals[b]));
    let shown: Vec<usize> = slots.chunk_by(|a, b| column(a) == column(b)).filter_map(tallest).collect();
    let mut lower: Vec<Point> = shown.iter().map(|&slot| (places[slot], 0.0)).collect();
    let band = |(series, tops): (&super::data::Series, &Vec<f64>)| {
        let upper: Vec<Point> = shown.iter().map(|&slot| (places[slot], y.place(tops[slot]))).collect();
        Shape::Band { lower: std::mem::replace(&mut lower, upper.clone()), upper }.coloured(series.colour)
    };
    let marks = data.series.iter().zip(&tops).map(band).collect();
    Ok(data.chart(data.subject(), x, y, marks))
}

/// From light to dark. Even the lightest stands out from an empty cell.
const HEAT: [Colour; 7] = [
    [250, 204, 112],
    [247, 162, 74],
    [235, 114, 60],
    [206, 68, 72],
    [158, 40, 96],
    [102, 28, 106],
    [44, 18, 78],
];

pub fn heat_map(table: &Dataframe, options: &PlotOptions) -> Result<Chart> {
    let x = table.across(options)?;
    let y = table.upwards(options, x.as_deref());
    if y.len() != 1 || options.by.is_some() {
        return Err(error!("a heat map takes one `y`, which may be text, and no `by`"));
    }
    let mut data = table.plot_data(
        &Wanted { x, y, weight: options.value.clone(), y_may_be_names: true, ..Wanted::default() },
        options,
    )?;
    data.keep_names(200);
    if let Some(names) = data.y.names.as_mut().filter(|names| names.len() > MOST_BARS) {
        data.notes.push(format!("The first {MOST_BARS} of {} names.", names.len()));
        names.truncate(MOST_BARS);
        data.series.iter_mut().for_each(|series| series.rows.retain(|row| row[1] < MOST_BARS as f64));
    }
    let (x, columns) = data.x.axis(data.all(0)).binned(options.bins.unwrap_or(120).min(400));
    let y = data.y.axis(data.all(1));
    let (y, rows) =
        if y.names().is_some() { y.reversed() } else { y }.binned(options.bins.unwrap_or(50).min(200));
    let mut cells: Vec<Option<f64>> = vec![None; columns * rows];
    for row in data.series.iter().flat_map(|series| &series.rows) {
        *cells[x.bin(row[0], columns) * rows + y.bin(row[1], rows)].get_or_insert(0.0) += row[2];
    }
    let ends = cells.iter().flatten().map(|&sum| (sum, sum)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (least, most) = ends.unwrap_or((0.0, 0.0));
    let threshold = |step: usize| match step as f64 / HEAT.len() as f64 {
        share if least > 0.0 && most > 30.0 * least => least * (most / least).powf(share),
        share => least + (most - least) * share,
    };
    let mut steps: Vec<(f64, Colour)> = (0..)
        .map(threshold)
        .map(|from| if data.weight.is_whole { from.ceil() } else { from })
        .zip(HEAT)
        .collect();
    steps.dedup_by_key(|(from, _)| *from);
    let corner = |column: usize, row: usize| (column as f64 / columns as f64, row as f64 / rows as f64);
    let cell = |(index, sum): (usize, &Option<f64>)| {
        let (sum, column, row) = ((*sum)?, index / rows, index % rows);
        let (_, colour) = steps.iter().rfind(|(from, _)| sum >= *from).unwrap_or(&steps[0]);
        Some(Shape::Box(corner(column, row), corner(column + 1, row + 1)).coloured(*colour))
    };
    let marks = cells.iter().enumerate().filter_map(cell).collect();
    data.notes.push(format!("Colour: the {} in each cell, from", data.weight.title));
    let legend = steps
        .iter()
        .map(|&(from, colour)| (data.weight.unit.unwrap_or(Unit::Count).format(from), colour))
        .collect();
    Ok(Chart { legend, ..data.chart(data.subject(), x, y, marks) })
}
