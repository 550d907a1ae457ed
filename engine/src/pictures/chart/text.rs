//! A chart in Braille dots, for a terminal that shows no images.

use super::{Chart, Colour, INK, Mark, Point, Shape};
use crate::text::{Layout, printable, shorten};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;
use ratatui::widgets::Widget;
use ratatui::widgets::canvas::{self, Canvas, Painter};
use unicode_width::UnicodeWidthStr;

const WIDEST: usize = 110;
const ROWS: usize = 16;

impl canvas::Shape for Mark {
    fn draw(&self, painter: &mut Painter<'_, '_>) {
        let colour = match self.colour {
            INK => Color::Reset,
            // A dot cannot be pale, and would hide what matters.
            pale if pale.iter().all(|&channel| channel > 210) => return,
            [red, green, blue] => Color::Rgb(red, green, blue),
        };
        let mut fill = |from: Point, to: Point| {
            let Some((a, b)) = painter.get_point(from.0, from.1).zip(painter.get_point(to.0, to.1)) else {
                return;
            };
            for x in a.0.min(b.0)..=a.0.max(b.0) {
                (a.1.min(b.1)..=a.1.max(b.1)).for_each(|y| painter.paint(x, y, colour));
            }
        };
        match &self.shape {
            &Shape::Dot(point) => fill(point, point),
            &Shape::Box(from, to) => fill(from, to),
            Shape::Band { lower, upper } => {
                let rows = lower.iter().zip(upper).zip(upper.iter().skip(1).chain(upper.last()));
                rows.filter(|((low, high), _)| high.1 > low.1)
                    .for_each(|((low, high), next)| fill(*low, (next.0, high.1)));
            }
            Shape::Line(points) => points.windows(2).for_each(|pair| {
                canvas::Line::new(pair[0].0, pair[0].1, pair[1].0, pair[1].1, colour).draw(painter)
            }),
            Shape::Label(..) => {}
        }
    }
}

fn tinted(text: &str, [red, green, blue]: Colour, layout: Layout) -> String {
    if layout.is_styled { format!("\x1b[38;2;{red};{green};{blue}m{text}\x1b[0m") } else { text.into() }
}

impl Chart {
    /// The labels of the ticks across, each about under its place.
    fn labels_across(&self, width: usize) -> String {
        let longest =
            self.x.ticks(8).iter().map(|(_, label)| label.width()).max().unwrap_or(0).min(width / 3);
        let mut line = String::new();
        for (place, label) in self.x.ticks(width / (longest + 4)) {
            let label = shorten(&printable(&label), width / 3).into_owned();
            let start = ((place * width as f64) as usize)
                .saturating_sub(label.width() / 2)
                .min(width - label.width());
            if let Some(gap) = start.checked_sub(line.width()).filter(|&gap| gap > 0 || line.is_empty()) {
                line += &(" ".repeat(gap) + &label);
            }
        }
        line
    }

    pub fn text(&self, layout: Layout) -> String {
        let whole = layout.width.clamp(40, WIDEST);
        // A character has one colour, so bars of different series each need a row.
        let for_each = |names: usize| {
            if self.marks.len() <= names * self.legend.len() { self.marks.len().div_ceil(names) } else { 1 }
        };
        let rows = self
            .y
            .names()
            .map_or(ROWS, |names| (names.len() * for_each(names.len().max(1))).max(names.len()).max(1));
        let mut labels = vec![String::new(); rows];
        for (place, label) in self.y.ticks(if self.y.names().is_some() { rows } else { 5 }) {
            labels[(((1.0 - place) * rows as f64) as usize).min(rows - 1)] =
                shorten(&printable(&label), whole / 3).into();
        }
        let margin = labels.iter().map(|label| label.width()).max().unwrap_or(0);
        let width = whole - margin - 2;
        let mut cells = Buffer::empty(Rect::new(0, 0, width as u16, rows as u16));
        Canvas::default()
            .x_bounds([0.0, 1.0])
            .y_bounds([0.0, 1.0])
            .paint(|canvas| {
                for mark in &self.marks {
                    canvas.draw(mark);
                    if let Shape::Label((x, y), room, text) = &mark.shape
                        && text.is_ascii()
                        && (room * width as f64) as usize > text.len().min(6)
                    {
                        canvas.print(
                            *x,
                            *y,
                            shorten(&printable(text), (room * width as f64) as usize - 1).into_owned(),
                        );
                    }
                }
            })
            .render(cells.area, &mut cells);
        let fitted = |text: &str| shorten(&printable(text), whole).into_owned();
        let mut lines = vec![layout.bold(&fitted(&self.title))];
        lines
            .extend(self.notes.iter().flat_map(|note| textwrap::wrap(note, whole)).map(|line| fitted(&line)));
        lines.extend((!self.y.title.is_empty()).then(|| fitted(&self.y.title)));
        for (label, row) in labels.iter().zip(cells.content.chunks(width)) {
            let run = |cells: &[ratatui::buffer::Cell]| {
                let text: String = cells.iter().map(|cell| cell.symbol()).collect();
                if let Color::Rgb(red, green, blue) = cells[0].fg {
                    tinted(&text, [red, green, blue], layout)
                } else {
                    text
                }
            };
            let (padding, edge) =
                (" ".repeat(margin - label.width()), if label.is_empty() { '│' } else { '┤' });
            let dots: String = row.chunk_by(|a, b| a.fg == b.fg).map(run).collect();
            lines.push(format!("{padding}{label} {edge}{}", dots.trim_end()));
        }
        lines.push(format!("{:margin$} └{}", "", "─".repeat(width)));
        lines.push(format!("{:margin$}  {}", "", self.labels_across(width)));
        lines.push(
            format!("{:margin$}  {:^width$}", "", shorten(&printable(&self.x.title), width))
                .trim_end()
                .into(),
        );
        let keys = self.legend.iter().map(|(name, colour)| {
            format!("{} {}", tinted("■", *colour, layout), shorten(&printable(name), 30))
        });
        let keys = keys.collect::<Vec<_>>().join("  ");
        lines.extend(
            textwrap::wrap(&keys, whole).into_iter().filter(|line| !line.is_empty()).map(String::from),
        );
        lines.join("\n")
    }
}
