//! Plots with a point for each row: lines and scatters.

use super::PlotOptions;
use super::data::{Data, Series, Wanted};
use crate::Dataframe;
use crate::pictures::chart::{Axis, Chart, Colour, Mark, Point, Shape, thinned};
use rprof_model::Result;

/// A line with no more points than this has a dot at each.
const FEW: usize = 60;
/// More dots than this are drawn as the cells that they fill.
const MOST_DOTS: usize = 3000;
/// The side of such a cell, in pixels.
const CELL: u32 = 3;

fn prepare(table: &Dataframe, options: &PlotOptions, merges_others: bool) -> Result<(Data, Axis, Axis)> {
    let x = table.across(options)?;
    let data = table.plot_data(
        &Wanted { y: table.upwards(options, x.as_deref()), x, merges_others, ..Wanted::default() },
        options,
    )?;
    let (x, y) = (data.x.axis(data.all(0)), data.y.axis(data.all(1)).roomy(false));
    Ok((data, x, y))
}

fn placed(series: &Series, x: &Axis, y: &Axis) -> Vec<Point> {
    series.rows.iter().map(|row| (x.place(row[0]), y.place(row[1]))).collect()
}

/// However many points there are, each is under a mark.
pub fn dots(points: &[Point], colour: Colour, (width, height): (u32, u32)) -> Vec<Mark> {
    if points.len() <= MOST_DOTS {
        return points.iter().map(|&point| Mark { shape: Shape::Dot(point), colour, opacity: 0.7 }).collect();
    }
    let (columns, rows) = ((width / CELL) as usize, (height / CELL) as usize);
    let mut is_filled = vec![false; columns * rows];
    let cell = |place: f64, count: usize| ((place * count as f64) as usize).min(count - 1);
    points.iter().for_each(|point| is_filled[cell(point.0, columns) * rows + cell(point.1, rows)] = true);
    let mut marks = Vec::new();
    for (column, cells) in is_filled.chunks(rows).enumerate() {
        let corner = |column: usize, row: usize| (column as f64 / columns as f64, row as f64 / rows as f64);
        let mut row = 0;
        for run in cells.chunk_by(|a, b| a == b) {
            let shape = Shape::Box(corner(column, row), corner(column + 1, row + run.len()));
            marks.extend(run[0].then_some(Mark { shape, colour, opacity: 0.75 }));
            row += run.len();
        }
    }
    marks
}

pub fn line(table: &Dataframe, options: &PlotOptions) -> Result<Chart> {
    let (data, x, y) = prepare(table, options, false)?;
    let mut marks = Vec::new();
    for series in &data.series {
        let mut points = placed(series, &x, &y);
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        marks.push(Shape::Line(thinned(&points, data.size.0)).coloured(series.colour));
        marks.extend(
            points
                .iter()
                .filter(|_| points.len() <= FEW)
                .map(|&point| Shape::Dot(point).coloured(series.colour)),
        );
    }
    Ok(data.chart(data.subject(), x, y, marks))
}

pub fn scatter(table: &Dataframe, options: &PlotOptions) -> Result<Chart> {
    let (data, x, y) = prepare(table, options, true)?;
    let x = x.roomy(false);
    // The small series go on top, where they can be seen.
    let mut order: Vec<_> = data.series.iter().collect();
    order.sort_by_key(|series| std::cmp::Reverse(series.rows.len()));
    let marks = order
        .into_iter()
        .flat_map(|series| dots(&placed(series, &x, &y), series.colour, data.size))
        .collect();
    Ok(data.chart(data.subject(), x, y, marks))
}
