//! The one error type: the thing, the cause and the way out.

use std::fmt::{self, Display};

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as the exit status cares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The job could not be done.
    Failed,
    /// The command line is wrong.
    Usage,
    /// A signal asked us to stop.
    Interrupted,
}

/// An error to show to a person.
#[derive(Clone, Debug)]
pub struct Error {
    /// Decides the exit status.
    pub kind: ErrorKind,
    /// The thing and the cause.
    pub message: String,
    /// The way out.
    pub help: Option<String>,
}

/// Builds an [`Error`] from a format string.
#[macro_export]
macro_rules! error {
    ($($format:tt)*) => { $crate::Error::new(format!($($format)*)) };
}

impl Error {
    /// A failure with no advice yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failed, message: message.into(), help: None }
    }

    /// The error that unwinds whatever Ctrl-C stopped.
    pub fn interrupted() -> Self {
        Self { kind: ErrorKind::Interrupted, ..Self::new("interrupted") }
    }

    /// Says that `name` is not one of the `known` things, and suggests the nearest.
    pub fn unknown<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        const MOST_LISTED: usize = 24;
        let known: Vec<S> = known.into_iter().collect();
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let error = error!("unknown {what} '{name}'");
        match nearest(name, known.iter().copied()) {
            Some(near) => error.help(format!("did you mean '{near}'?")),
            None if (1..=MOST_LISTED).contains(&known.len()) => {
                error.help(format!("choose from: {}", known.join(", ")))
            }
            None => error,
        }
    }

    /// Adds the way out.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Blames the command line.
    pub fn usage(self) -> Self {
        Self { kind: ErrorKind::Usage, ..self }
    }

    /// Puts the place or the job in front of the message.
    pub fn within(self, place: impl Display) -> Self {
        match self.kind {
            ErrorKind::Interrupted => self,
            _ => Self { message: format!("{place}: {}", self.message), ..self },
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}

impl std::error::Error for Error {}

/// Turns a library's error into ours, naming the job that failed.
pub trait Context<T> {
    /// The message becomes `"{job}: {cause}"`.
    fn context<D: Display>(self, job: impl FnOnce() -> D) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context<D: Display>(self, job: impl FnOnce() -> D) -> Result<T> {
        self.map_err(|cause| {
            let cause = cause.to_string();
            let words = cause.split(" (os error ").next().unwrap_or_default();
            Error::new(words).within(job())
        })
    }
}

/// The name that `name` is most likely a slip for, if any is close.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let spelling = strsim::normalized_damerau_levenshtein(&name, &candidate);
        let overlaps = name.len().min(candidate.len()) >= 3
            && (candidate.contains(&name) || name.starts_with(&candidate));
        if overlaps { 0.5 + spelling / 2.0 } else { spelling }
    };
    known
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_find_their_name() {
        let known = ["symbol", "module", "freq", "duration"];
        assert_eq!(nearest("symbl", known), Some("symbol"));
        assert_eq!(nearest("Frequency", known), Some("freq"));
        assert_eq!(nearest("dur", known), Some("duration"));
        assert_eq!(nearest("xyzzy", known), None);
    }
}
