//! A call graph as SVG. `layout-rs` places it, and we draw it.

use super::{Graph, heat};
use crate::pictures::svg::{CHARACTER_WIDTH, FONT, escape};
use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::Point;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use std::fmt::Write;
use unicode_width::UnicodeWidthStr;

const FONT_SIZE: f64 = 12.0;
const LINE: f64 = 15.0;
const MARGIN: f64 = 16.0;
const HEADER: f64 = 36.0;

/// Takes the shapes that the layout has placed. Each carries its index as its properties.
struct Canvas<'g> {
    graph: &'g Graph,
    calls: String,
    functions: String,
    labels: String,
    corners: Option<(Point, Point)>,
}

impl Canvas<'_> {
    fn cover(&mut self, point: Point) {
        let (low, high) = self.corners.unwrap_or((point, point));
        self.corners = Some((
            Point::new(low.x.min(point.x), low.y.min(point.y)),
            Point::new(high.x.max(point.x), high.y.max(point.y)),
        ));
    }
}

fn index(properties: Option<String>) -> Option<usize> {
    properties?.parse().ok()
}

impl RenderBackend for Canvas<'_> {
    fn draw_rect(
        &mut self,
        at: Point,
        size: Point,
        _: &StyleAttr,
        properties: Option<String>,
        _: Option<ClipHandle>,
    ) {
        let Some((id, function)) = index(properties).map(|id| (id, &self.graph.functions[id])) else {
            return;
        };
        self.cover(at);
        self.cover(at.add(size));
        _ = write!(
            self.functions,
            r#"<g data-function="{id}"><title>{}</title><rect x="{:.1}" y="{:.1}" width="{:.1}" height="{:.1}" rx="5" fill="{}"/>"#,
            escape(&function.full_name),
            at.x,
            at.y,
            size.x,
            size.y,
            heat(function.share),
        );
        for (row, line) in function.lines.iter().enumerate() {
            let (x, y) = (at.x + size.x / 2.0, at.y + LINE * (row + 1) as f64 + 1.0);
            let weight = if row == 0 { r#" font-weight="bold""# } else { "" };
            _ = write!(self.functions, r#"<text x="{x:.1}" y="{y:.1}"{weight}>{}</text>"#, escape(line));
        }
        self.functions += "</g>\n";
    }

    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        heads: (bool, bool),
        _: &StyleAttr,
        properties: Option<String>,
        _: &str,
    ) {
        let (Some(call), [first, rest @ ..]) =
            (index(properties).map(|index| &self.graph.calls[index]), path)
        else {
            return;
        };
        let Some(last) = rest.last() else { return };
        // The first pair is a point and its exit handle. Each other is an entry handle and a point.
        let mut curve = format!("M{:.1} {:.1}C{:.1} {:.1}", first.0.x, first.0.y, first.1.x, first.1.y);
        for (step, (handle, point)) in rest.iter().enumerate() {
            _ = write!(
                curve,
                "{}{:.1} {:.1} {:.1} {:.1}",
                if step == 0 { " " } else { "S" },
                handle.x,
                handle.y,
                point.x,
                point.y
            );
            self.cover(*point);
        }
        let (from, to) = (call.from, call.to);
        let (colour, thickness) = (heat(call.share), call.thickness());
        let dashes = if call.is_indirect { r#" stroke-dasharray="6 4""# } else { "" };
        let (tip, handle) = if heads.0 { (first.0, first.1) } else { (last.1, last.0) };
        let (angle, size) = ((tip.y - handle.y).atan2(tip.x - handle.x).to_degrees(), 4.0 + thickness);
        _ = writeln!(
            self.calls,
            r#"<g data-from="{from}" data-to="{to}"><path d="{curve}" fill="none" stroke="{colour}" stroke-width="{thickness:.1}"{dashes}/><path d="M1 0l-{:.1} -{size:.1}v{:.1}z" fill="{colour}" transform="translate({:.1} {:.1}) rotate({angle:.0})"/></g>"#,
            size * 2.0,
            size * 2.0,
            tip.x,
            tip.y,
        );
        let middle = match rest.len() {
            1 => first.0.add(last.1).scale(0.5),
            count => rest[(count - 2) / 2].1,
        };
        self.cover(middle.add(Point::new(50.0, 0.0)));
        _ = writeln!(
            self.labels,
            r#"<text data-from="{from}" data-to="{to}" x="{:.1}" y="{:.1}" fill="{colour}">{}</text>"#,
            middle.x + 4.0,
            middle.y + 4.0,
            call.label()
        );
    }

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}
    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}
    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}

pub fn draw(graph: &Graph) -> String {
    let mut layout = VisualGraph::new(Orientation::TopToBottom);
    let add = |(index, function): (usize, &super::Function)| {
        let columns = function.lines.iter().map(|line| line.width()).max().unwrap_or(0);
        let size = Point::new(
            columns as f64 * FONT_SIZE * CHARACTER_WIDTH + 14.0,
            function.lines.len() as f64 * LINE + 9.0,
        );
        let shape = ShapeKind::new_box("");
        layout.add_node(Element::create_with_properties(
            shape,
            StyleAttr::simple(),
            Orientation::LeftToRight,
            size,
            index.to_string(),
        ))
    };
    let handles: Vec<_> = graph.functions.iter().enumerate().map(add).collect();
    for (index, call) in graph.calls.iter().enumerate() {
        layout.add_edge(
            Arrow::simple_with_properties("", index.to_string()),
            handles[call.from],
            handles[call.to],
        );
    }
    let mut canvas = Canvas {
        graph,
        calls: String::new(),
        functions: String::new(),
        labels: String::new(),
        corners: None,
    };
    if !handles.is_empty() {
        layout.do_it(false, false, false, &mut canvas);
    }
    let (low, high) = canvas.corners.unwrap_or((Point::zero(), Point::zero()));
    let width = (high.x - low.x).max(graph.title.width() as f64 * FONT_SIZE * CHARACTER_WIDTH) + 2.0 * MARGIN;
    let height = high.y - low.y + HEADER + 2.0 * MARGIN;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" font-family="{FONT}" font-size="{FONT_SIZE}">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{MARGIN}" y="24">{}</text>
<g transform="translate({:.1} {:.1})">
{}<g fill="#fff" text-anchor="middle">
{}</g>
<g font-size="11" stroke="#fff" stroke-width="3" paint-order="stroke">
{}</g>
</g>
</svg>
"##,
        escape(&graph.title),
        MARGIN - low.x,
        HEADER + MARGIN - low.y,
        canvas.calls,
        canvas.functions,
        canvas.labels,
    )
}
