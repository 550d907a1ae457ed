//! Sums up intervals that are too many or too brief to draw one by one.

use crate::pictures::chart::{Colour, Mark, Shape};

/// How much of each column of pixels some intervals cover.
#[derive(Clone)]
pub struct Coverage {
    partial: Vec<f64>,
    /// The change, at each column, in the intervals that cover it all.
    whole: Vec<f64>,
}

impl Coverage {
    pub fn new(columns: usize) -> Self {
        Self { partial: vec![0.0; columns + 1], whole: vec![0.0; columns + 1] }
    }

    pub fn add(&mut self, from: f64, to: f64) {
        let columns = (self.partial.len() - 1) as f64;
        for (edge, sign) in [(from * columns, 1.0), (to * columns, -1.0)] {
            self.whole[edge as usize] += sign;
            self.partial[edge as usize] -= sign * edge.fract();
        }
    }

    /// Bars as tall as the share that is covered. Whatever is there at all can be seen.
    pub fn marks(&self, colour: Colour) -> Vec<Mark> {
        const STEPS: f64 = 12.0;
        let (mut open, columns, mut marks, mut column) = (0.0, self.partial.len() - 1, Vec::new(), 0);
        let height = |(whole, partial): (&f64, &f64)| {
            open += whole;
            ((open + partial).min(1.0) * STEPS - 1e-6).ceil().max(0.0) / STEPS
        };
        let heights: Vec<f64> = self.whole.iter().zip(&self.partial).take(columns).map(height).collect();
        for run in heights.chunk_by(|a, b| a == b) {
            let [left, right] = [column, column + run.len()].map(|edge| edge as f64 / columns as f64);
            marks.extend((run[0] > 0.0).then(|| Shape::Box((left, 0.0), (right, run[0])).coloured(colour)));
            column += run.len();
        }
        marks
    }
}
