//! The names, files and lines of locations.

use crate::LocationId;
use std::sync::Arc;

/// A string that many rows share.
pub type Text = Arc<str>;

/// Keeps one copy of each text.
#[derive(Default)]
pub struct Texts(foldhash::HashSet<Text>);

impl Texts {
    /// The copy of this one.
    pub fn share(&mut self, text: &str) -> Text {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let text = Text::from(text);
            self.0.insert(text.clone());
            text
        })
    }
}

/// One function that an address lies in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The demangled name.
    pub symbol: Text,
    /// The source file.
    pub file: Option<Text>,
    /// The line in it: of the instruction, or of the call that was inlined.
    pub line: Option<u32>,
    /// Whether this function was inlined into the frame before it.
    pub inlined: bool,
}

impl Frame {
    /// A function with no source position.
    pub fn named(symbol: impl Into<Text>) -> Self {
        Self { symbol: symbol.into(), file: None, line: None, inlined: false }
    }
}

/// For each location, its function and then the functions inlined there, outermost first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Symbols {
    ends: Vec<u32>,
    frames: Vec<Frame>,
}

impl Symbols {
    /// Adds the frames of the next location.
    pub fn push(&mut self, frames: impl IntoIterator<Item = Frame>) {
        self.frames.extend(frames);
        self.ends.push(self.frames.len() as u32);
    }

    /// The frames of a location. There are none where `hide` took them all.
    pub fn of(&self, location: LocationId) -> &[Frame] {
        let start = location.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.frames[start as usize..self.ends[location as usize] as usize]
    }

    /// The frames of each location, by id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Frame]> {
        (0..self.ends.len() as LocationId).map(|location| self.of(location))
    }
}

impl<F: IntoIterator<Item = Frame>> FromIterator<F> for Symbols {
    fn from_iter<I: IntoIterator<Item = F>>(locations: I) -> Self {
        let mut symbols = Self::default();
        locations.into_iter().for_each(|frames| symbols.push(frames));
        symbols
    }
}
