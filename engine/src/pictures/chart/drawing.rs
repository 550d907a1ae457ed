//! A chart as SVG, by plotters.

use super::{Axis, Chart, Colour, INK, Mark, Point, Shape};
use crate::text::{printable, shorten};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, ValueFormatter};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use rprof_model::{Context, Result};
use unicode_width::UnicodeWidthStr;

/// plotters has only whole coordinates, so it draws at this many to a pixel.
const FINE: f64 = 4.0;
const FONT: &str = "DejaVu Sans, Verdana, sans-serif";
const FONT_SIZE: f64 = 12.0;
/// Enough for nearly any text, in pixels for each character.
const CHARACTER: f64 = 7.2;
const LINE: f64 = 18.0;
const MARGIN: f64 = 14.0;
const FAINT: Colour = [96, 104, 114];

struct Ticks(Vec<(f64, String)>);

impl Ranged for Ticks {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, place: &f64, (from, to): (i32, i32)) -> i32 {
        from + (place * f64::from(to - from)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.0.iter().map(|(place, _)| *place).filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> std::ops::Range<f64> {
        0.0..1.0
    }
}

impl ValueFormatter<f64> for Ticks {
    fn format_ext(&self, place: &f64) -> String {
        self.0.iter().find(|(known, _)| known == place).map(|(_, label)| label.clone()).unwrap_or_default()
    }
}

impl Ticks {
    fn of(axis: &Axis, most: f64, label_width: f64) -> Self {
        Self(
            axis.ticks(most as usize)
                .into_iter()
                .map(|(place, label)| (place, fitted(&label, label_width)))
                .collect(),
        )
    }

    fn widest(&self) -> f64 {
        self.0.iter().map(|(_, label)| width_of(label)).fold(0.0, f64::max)
    }
}

fn fine(pixels: f64) -> i32 {
    (pixels * FINE) as i32
}

fn rgb([red, green, blue]: Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

fn width_of(text: &str) -> f64 {
    text.width() as f64 * CHARACTER
}

fn fitted(text: &str, width: f64) -> String {
    shorten(&printable(text), (width / CHARACTER + 0.01) as usize).into()
}

fn font(size: f64, colour: Colour) -> TextStyle<'static> {
    // plotters divides sizes by this in SVG.
    (FONT, size * FINE * 1.24).into_font().color(&rgb(colour))
}

fn from_left(style: TextStyle<'static>) -> TextStyle<'static> {
    style.pos(Pos::new(HPos::Left, VPos::Center))
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Cartesian2d<Ticks, Ticks>>;
type Drawn = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;

fn draw_mark(area: &Area<'_>, Mark { shape, colour, opacity }: &Mark) -> Drawn {
    let (paint, (width, height)) = (rgb(*colour).mix(*opacity), area.dim_in_pixel());
    match shape {
        Shape::Line(points) => {
            let thickness = if points.len() > 600 { 1.0 } else { 1.75 };
            area.draw(&PathElement::new(&points[..], paint.stroke_width(fine(thickness) as u32)))
        }
        Shape::Dot(point) => area.draw(&Circle::new(*point, fine(2.5), paint.filled())),
        &Shape::Box(from, to) => {
            // Nothing is too thin to see.
            let span =
                |a: f64, b: f64, room: u32| (a.min(b), a.max(b).max(a.min(b) + FINE / f64::from(room)));
            let ((left, right), (bottom, top)) = (span(from.0, to.0, width), span(from.1, to.1, height));
            area.draw(&Rectangle::new([(left, top), (right, bottom)], paint.filled()))
        }
        Shape::Band { lower, upper } => {
            let outline: Vec<Point> = upper.iter().chain(lower.iter().rev()).copied().collect();
            area.draw(&Polygon::new(outline, paint.filled()))
        }
        Shape::Label(point, room, text) => match room * f64::from(width) / FINE - 6.0 {
            room if room < width_of(text).min(5.0 * CHARACTER) => Ok(()),
            room => area.draw(
                &(EmptyElement::at(*point)
                    + Text::new(fitted(text, room), (fine(3.0), 0), from_left(font(11.0, *colour)))),
            ),
        },
    }
}

impl Chart {
    /// Draws the title, the notes and the legend, and gives the height that they take.
    fn draw_heading(
        &self,
        root: &DrawingArea<SVGBackend<'_>, plotters::coord::Shift>,
        top: &mut f64,
    ) -> Drawn {
        let room = f64::from(self.size.0) - 2.0 * MARGIN;
        let bold = (FONT, 15.0 * FINE * 1.24, FontStyle::Bold).into_font().color(&rgb(INK));
        root.draw_text(
            &fitted(&self.title, room / 1.35),
            &from_left(bold),
            (fine(MARGIN), fine(*top + 6.0)),
        )?;
        *top += LINE + 8.0;
        for line in textwrap::wrap(&printable(&self.notes.join(" ")), (room / CHARACTER * 1.1) as usize) {
            if !line.is_empty() {
                root.draw_text(&line, &from_left(font(FONT_SIZE, FAINT)), (fine(MARGIN), fine(*top)))?;
                *top += LINE;
            }
        }
        let mut left = 0.0;
        for (name, colour) in &self.legend {
            let name = fitted(name, room.min(260.0));
            if left > 0.0 && left + width_of(&name) + 16.0 > room {
                (left, *top) = (0.0, *top + LINE);
            }
            let corner = |x: f64, y: f64| (fine(MARGIN + left + x), fine(*top + y));
            root.draw(&Rectangle::new([corner(0.0, -5.0), corner(11.0, 6.0)], rgb(*colour).filled()))?;
            root.draw_text(&name, &from_left(font(FONT_SIZE, INK)), corner(16.0, 0.0))?;
            left += width_of(&name) + 32.0;
        }
        *top += if self.legend.is_empty() { 0.0 } else { LINE };
        Ok(())
    }

    fn draw_into(&self, svg: &mut String) -> Drawn {
        let (width, height) = (f64::from(self.size.0), f64::from(self.size.1));
        let root =
            SVGBackend::with_string(svg, (fine(width) as u32, fine(height) as u32)).into_drawing_area();
        root.fill(&WHITE)?;
        let mut top = MARGIN;
        self.draw_heading(&root, &mut top)?;
        let bottom = LINE * 2.0 + 6.0;
        let tall = height - top - bottom - MARGIN;
        let y = Ticks::of(&self.y, tall / if self.y.names().is_some() { 14.0 } else { 34.0 }, width * 0.33);
        let left = y.widest() + 12.0 + if self.y.title.is_empty() { 0.0 } else { LINE + 4.0 };
        let wide = width - left - 3.0 * MARGIN;
        let label_width = Ticks::of(&self.x, 20.0, wide / 4.0).widest();
        let x = Ticks::of(
            &self.x,
            wide / (label_width + if self.x.names().is_some() { 10.0 } else { 44.0 }),
            wide / 4.0,
        );
        let right = (x.0.last().map_or(0.0, |(place, label)| width_of(label) / 2.0 - (1.0 - place) * wide))
            .max(MARGIN);
        let mut chart = ChartBuilder::on(&root)
            .margin(fine(MARGIN - 4.0))
            .margin_top(fine(top))
            .margin_right(fine(right + 8.0))
            .x_label_area_size(fine(bottom))
            .y_label_area_size(fine(left))
            .build_cartesian_2d(x, y)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc(fitted(&self.x.title, wide))
            .y_desc(fitted(&self.y.title, tall))
            .label_style(font(FONT_SIZE, INK))
            .axis_desc_style(font(FONT_SIZE, FAINT))
            .bold_line_style(RGBColor(228, 231, 235).stroke_width(fine(1.0) as u32))
            .axis_style(RGBColor(150, 156, 164).stroke_width(fine(1.0) as u32))
            .set_all_tick_mark_size(fine(4.0));
        if self.x.names().is_some() {
            mesh.disable_x_mesh();
        }
        if self.y.names().is_some() {
            mesh.disable_y_mesh();
        }
        mesh.draw()?;
        self.marks.iter().try_for_each(|mark| draw_mark(chart.plotting_area(), mark))?;
        root.present()
    }

    pub fn svg(&self) -> Result<String> {
        let (mut svg, (width, height)) = (String::new(), self.size);
        self.draw_into(&mut svg).context(|| "cannot draw the plot")?;
        let drawn = format!(r#"width="{}" height="{}""#, fine(width.into()), fine(height.into()));
        Ok(svg.replacen(&drawn, &format!(r#"width="{width}" height="{height}" stroke-linejoin="round""#), 1))
    }
}
