//! Draws the live view.

use super::View;
use super::panes::Pane;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Row, Sparkline, Table};
use rprof_engine::{printable, shorten};
use rprof_model::{Unit, with_separators};

const KEYS: &str = "Tab pane  s sort  / filter  p pause  r reset  ↑↓ scroll  q save and leave";
/// From this width on, the functions have the left half to themselves.
const WIDE: u16 = 150;

fn accent() -> Style {
    if crate::terminal::is_styled(&std::io::stdout()) { Style::new().fg(Color::Cyan) } else { Style::new() }
}

pub fn all(screen: &mut Frame<'_>, view: &mut View) {
    let graph_height =
        if view.figures.frame_times.is_empty() { 0 } else { (screen.area().height / 5).clamp(3, 9) };
    let heights =
        [Constraint::Length(1), Constraint::Length(graph_height), Constraint::Fill(1), Constraint::Length(1)];
    let [top, graph, middle, bottom] = Layout::vertical(heights).areas(screen.area());
    screen.render_widget(status(view), top);
    frame_times(screen, &view.figures.frame_times, graph);

    let shown = Pane::shown(&view.figures);
    let stacked =
        |count: usize, area| Layout::vertical(vec![Constraint::Fill(1); count]).split(area).to_vec();
    let areas = if middle.width >= WIDE && shown.len() > 1 {
        let [left, right] = Layout::horizontal([Constraint::Fill(1); 2]).areas(middle);
        [vec![left], stacked(shown.len() - 1, right)].concat()
    } else {
        stacked(shown.len(), middle)
    };
    shown.into_iter().zip(areas).for_each(|(pane, area)| table(screen, view, pane, area));
    let keys = if view.is_typing {
        format!("/{}▏ Enter keeps it, Esc clears it", view.filter).into()
    } else {
        Line::from(KEYS).dim()
    };
    screen.render_widget(keys, bottom);
}

fn status(view: &View) -> Line<'static> {
    let figures = &view.figures;
    let mut parts = vec![
        view.title.clone(),
        format!("{} s", view.seconds),
        format!("{} samples", with_separators(figures.samples as i64)),
    ];
    parts.extend((figures.frames > 0).then(|| format!("{} frames", with_separators(figures.frames as i64))));
    parts.extend((!view.filter.is_empty()).then(|| format!("filter: {}", view.filter)));
    parts.extend(view.is_paused.then(|| "PAUSED, still recording".into()));
    let losses = figures
        .diagnostics
        .0
        .iter()
        .filter(|row| row.kind.starts_with("lost") || row.kind.starts_with("unbalanced"));
    parts.extend(losses.map(|row| format!("{}: {}", row.kind, with_separators(row.count))));
    Line::from(parts.join("  ·  ")).bold()
}

fn frame_times(screen: &mut Frame<'_>, all: &[u64], area: Rect) {
    let shown = &all[all.len().saturating_sub(usize::from(area.width.saturating_sub(2)))..];
    let Some(&slowest) = shown.iter().max() else { return };
    let mean = shown.iter().sum::<u64>() as f64 / shown.len() as f64;
    let [mean_time, top] = [mean, slowest as f64].map(|time| Unit::Duration.format(time));
    let title = format!(" Frame times: {:.1} fps, mean {mean_time}, slowest {top} ", 1e9 / mean);
    screen.render_widget(
        Sparkline::default().block(Block::bordered().title(title)).data(shown).style(accent()),
        area,
    );
}

fn table(screen: &mut Frame<'_>, view: &mut View, pane: Pane, area: Rect) {
    let (sort, first_row) = &mut view.panes[pane as usize];
    let (rows, room) =
        (pane.rows(&view.figures, *sort, &view.filter), usize::from(area.height.saturating_sub(3)));
    *first_row = (*first_row).min(rows.len().saturating_sub(room));
    let rest = area.width.saturating_sub(1 + pane.columns().iter().map(|(_, width)| width + 1).sum::<u16>());
    let widths: Vec<u16> =
        pane.columns().iter().map(|&(_, width)| if width == 0 { rest.max(12) } else { width }).collect();
    let cell = |((text, number), &width): (&(String, Option<f64>), &u16)| match number {
        Some(_) => Line::from(text.clone()).right_aligned(),
        None => Line::from(shorten(&printable(text), width.into()).into_owned()),
    };
    let heading = |(index, &(title, _)): (usize, &(&str, u16))| {
        let line = Line::from(format!("{}{title}", if index == *sort { "▾" } else { "" })).bold();
        if ["symbol", "module", "tree", "name"].contains(&title) { line } else { line.right_aligned() }
    };
    let block = Block::bordered().title(format!(" {} ({}) ", pane.title(), rows.len()));
    let block = if view.focus == pane {
        block.border_style(accent()).border_type(ratatui::widgets::BorderType::Thick)
    } else {
        block
    };
    let body = rows.iter().skip(*first_row).take(room).map(|row| Row::new(row.iter().zip(&widths).map(cell)));
    let header = Row::new(pane.columns().iter().enumerate().map(heading));
    screen.render_widget(Table::new(body, widths.clone()).header(header).block(block), area);
}
