//! The live view: the terminal, the keys, and the thread that reads the recording.

mod draw;
mod panes;

use panes::Pane;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use rprof_engine::Recording;
use rprof_engine::instruments::Figures;
use rprof_model::{Context, Result, error, interrupt};
use std::io::IsTerminal;
use std::sync::mpsc::{RecvTimeoutError, TryRecvError, channel};
use std::time::{Duration, Instant};

const REFRESH: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_millis(50);
const PAGE: isize = 10;

#[derive(Default)]
struct View {
    title: String,
    figures: Figures,
    seconds: u64,
    /// By [`Pane`]: the column that it is sorted by, and its first row.
    panes: [(usize, usize); 3],
    focus: Pane,
    filter: String,
    is_typing: bool,
    is_paused: bool,
}

enum Request {
    Reset,
    Leave,
}

impl View {
    fn press(&mut self, key: KeyEvent) -> Option<Request> {
        let (sort, first_row) = &mut self.panes[self.focus as usize];
        let mut scroll = |rows| *first_row = first_row.saturating_add_signed(rows);
        match key.code {
            KeyCode::Char('c' | 'd') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return Some(Request::Leave);
            }
            KeyCode::Esc => (self.filter, self.is_typing) = (String::new(), false),
            KeyCode::Enter => self.is_typing = false,
            KeyCode::Backspace if self.is_typing => _ = self.filter.pop(),
            KeyCode::Char(letter) if self.is_typing => self.filter.push(letter),
            KeyCode::Char('q') => return Some(Request::Leave),
            KeyCode::Char('r') => return Some(Request::Reset),
            KeyCode::Char('p' | ' ') => self.is_paused = !self.is_paused,
            KeyCode::Char('/') => self.is_typing = true,
            KeyCode::Char('s') => *sort = (*sort + 1) % self.focus.columns().len(),
            KeyCode::Tab => {
                let shown = Pane::shown(&self.figures);
                self.focus = shown.iter().copied().find(|&pane| pane > self.focus).unwrap_or_default();
            }
            KeyCode::Down | KeyCode::Char('j') => scroll(1),
            KeyCode::Up | KeyCode::Char('k') => scroll(-1),
            KeyCode::PageDown => scroll(PAGE),
            KeyCode::PageUp => scroll(-PAGE),
            _ => {}
        }
        None
    }
}

pub fn require_terminal() -> Result<()> {
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    has_terminal
        .then_some(())
        .ok_or_else(|| error!("the live view needs a terminal").help("`record` takes the same options"))
}

/// Shows a recording until the user leaves or it ends.
pub fn show(recording: &Recording) -> Result<()> {
    let ((reset, resets), (refreshed, figures), mut live) = (channel(), channel(), recording.live());
    // Naming new code can take a while, and the keys must not wait for it.
    let follow = move || {
        while refreshed.send(live.refresh()).is_ok() {
            match resets.recv_timeout(REFRESH) {
                Ok(()) => _ = live.refresh().map(|_| live.reset()),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
    };
    let job = || "cannot run the live view";
    std::thread::Builder::new().name("rprof-live".into()).spawn(follow).context(job)?;
    let (mut terminal, mut since) = (ratatui::try_init().context(job)?, Instant::now());
    // On a thread of its own, since a read never returns once the terminal has hung up.
    let ((typed, events), (keep_reading, is_wanted)) = (channel(), channel::<()>());
    let read_keys = move || {
        while is_wanted.try_recv() == Err(TryRecvError::Empty) {
            let event = event::poll(PATIENCE).and_then(|is_ready| is_ready.then(event::read).transpose());
            event.transpose().into_iter().for_each(|event| _ = typed.send(event));
        }
    };
    std::thread::Builder::new().name("rprof-keys".into()).spawn(read_keys).context(job)?;
    let title = recording.recorder.pid().map_or("the whole system".into(), |pid| format!("pid {pid}"));
    let (mut view, mut is_stale) = (View { title, ..View::default() }, true);
    let mut run = || {
        // A signal is an error of the wait, and only ends the recording sooner.
        while interrupt::check().is_ok() && matches!(recording.recorder.wait(Duration::ZERO), Ok(false)) {
            if let Some(newest) = figures.try_iter().last().filter(|_| !view.is_paused) {
                (view.figures, view.seconds, is_stale) = (newest?, since.elapsed().as_secs(), true);
            }
            if std::mem::take(&mut is_stale) {
                terminal.draw(|screen| draw::all(screen, &mut view)).context(job)?;
            }
            let Ok(event) = events.recv_timeout(PATIENCE) else { continue };
            is_stale = true;
            let Event::Key(key) = event.context(job)? else { continue };
            match view.press(key) {
                Some(Request::Leave) => break,
                Some(Request::Reset) => (_, since, view.is_paused) = (reset.send(()), Instant::now(), false),
                None => {}
            }
        }
        Ok(())
    };
    let shown = run();
    drop(keep_reading);
    // What is typed next is not ours.
    while events.recv_timeout(10 * PATIENCE).is_ok() {}
    _ = terminal.show_cursor().and(ratatui::try_restore());
    // It would print a complaint if the terminal has gone.
    std::mem::forget(terminal);
    shown
}
