//! The count of everything that was lost or is doubtful.

use serde::{Deserialize, Serialize};

/// One row of the `diagnostics` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    /// A short fixed name, such as `lost-samples`.
    pub kind: String,
    /// How often it happened.
    pub count: i64,
    /// What it means for the reader, and what to do about it.
    pub message: String,
}

/// Diagnostics in the order in which they first arose.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// Counts `count` more of something. Nothing is noted for a count of zero.
    pub fn add(&mut self, kind: &str, count: u64, message: impl Into<String>) {
        let (count, message) = (count as i64, message.into());
        match self.0.iter_mut().find(|row| row.kind == kind && row.message == message) {
            Some(row) => row.count += count,
            None if count > 0 => self.0.push(Diagnostic { kind: kind.into(), count, message }),
            None => {}
        }
    }

    /// Counts everything in `other` as well.
    pub fn merge(&mut self, other: &Self) {
        for row in &other.0 {
            self.add(&row.kind, row.count as u64, &row.message);
        }
    }
}
