//! A line on the terminal that says what is going on, once it has gone on for a while.

use indicatif::{ProgressBar, ProgressStyle};
use std::io::IsTerminal;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(120);

struct Activity {
    message: String,
    since: Instant,
    bar: Option<ProgressBar>,
}

static ACTIVITY: Mutex<Option<Activity>> = Mutex::new(None);
static BEGUN: Condvar = Condvar::new();
/// Whether there is a terminal, and so a thread that draws on it.
static IS_SHOWN: LazyLock<bool> = LazyLock::new(|| {
    std::io::stderr().is_terminal() && std::thread::Builder::new().name("progress".into()).spawn(draw).is_ok()
});

fn activity() -> MutexGuard<'static, Option<Activity>> {
    ACTIVITY.lock().unwrap_or_else(PoisonError::into_inner)
}

fn draw() {
    loop {
        let mut guard = BEGUN
            .wait_while(activity(), |activity| activity.is_none())
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(activity) = guard.as_mut().filter(|activity| activity.since.elapsed() > PATIENCE) {
            let style = ProgressStyle::with_template("{spinner} {wide_msg}")
                .unwrap_or_else(|_| ProgressStyle::default_spinner());
            let bar = activity.bar.get_or_insert_with(|| ProgressBar::new_spinner().with_style(style));
            bar.set_message(format!(
                "{:.0} s  {}",
                activity.since.elapsed().as_secs_f64().floor(),
                activity.message
            ));
            bar.tick();
        }
        drop(guard);
        std::thread::sleep(TICK);
    }
}

/// Shows progress until it is dropped.
pub struct Busy(());

impl Busy {
    pub fn with(message: &str) -> Self {
        if *IS_SHOWN {
            *activity() = Some(Activity { message: message.into(), since: Instant::now(), bar: None });
            BEGUN.notify_one();
        }
        Self(())
    }

    pub fn update(&self, message: String) {
        if let Some(activity) = &mut *activity() {
            activity.message = message;
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        activity().take().and_then(|activity| activity.bar).inspect(|bar| bar.finish_and_clear());
    }
}

/// Writes with the line out of the way.
pub fn above(write: impl FnOnce()) {
    match activity().as_ref().and_then(|activity| activity.bar.as_ref()) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}
