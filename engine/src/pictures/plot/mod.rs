//! Plots of a dataframe. A new kind is one function and one line in the list.

mod amounts;
mod data;
mod distributions;
mod points;

use super::Picture;
use super::chart::Chart;
use crate::Dataframe;
use rprof_model::{Error, Result, error};

/// What to plot. What is not given follows from the table.
#[derive(Clone, Debug, Default)]
pub struct PlotOptions {
    /// One of the kinds.
    pub kind: Option<String>,
    /// The column across.
    pub x: Option<String>,
    /// The columns upwards, each a series.
    pub y: Vec<String>,
    /// A column that gives a series for each of its values.
    pub by: Option<String>,
    /// For a heat map, the column to add up in each cell.
    pub value: Option<String>,
    /// Its heading.
    pub title: Option<String>,
    /// Whether the scale across is logarithmic.
    pub log_x: bool,
    /// The same upwards.
    pub log_y: bool,
    /// About how many bins.
    pub bins: Option<usize>,
    /// In pixels.
    pub width: Option<u32>,
    /// In pixels.
    pub height: Option<u32>,
}

type Kind = fn(&Dataframe, &PlotOptions) -> Result<Chart>;

const KINDS: [(&str, Kind); 8] = [
    ("line", points::line),
    ("scatter", points::scatter),
    ("bar", amounts::bar),
    ("area", amounts::area),
    ("histogram", distributions::histogram),
    ("cdf", distributions::cdf),
    ("box", distributions::boxes),
    ("heatmap", amounts::heat_map),
];

/// Checks a picture's width or height.
pub(super) fn pixels(given: Option<u32>, default: u32) -> Result<u32> {
    match given.unwrap_or(default) {
        size @ 200..=8000 => Ok(size),
        size => Err(error!("a picture's sides must be from 200 to 8000 pixels, not {size}")),
    }
}

impl Dataframe {
    /// Draws its rows.
    pub fn plot(&self, options: &PlotOptions) -> Result<Picture> {
        if options.bins.is_some_and(|bins| !(1..=2000).contains(&bins)) {
            return Err(error!("bins must be from 1 to 2000"));
        }
        let is_named = self.across(options)?.is_some_and(|x| self.is_text(&x));
        let name = options.kind.as_deref().unwrap_or(if is_named { "bar" } else { "line" });
        let (_, kind) = KINDS
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::unknown("kind of plot", name, KINDS.map(|(name, _)| name)))?;
        let (width, height) = (Some(pixels(options.width, 960)?), Some(pixels(options.height, 480)?));
        let mut chart = kind(self, &PlotOptions { width, height, ..options.clone() })?;
        chart.title = options.title.clone().unwrap_or(chart.title);
        chart.size.1 = options.height.unwrap_or(chart.size.1);
        Picture::of_chart(chart)
    }
}
