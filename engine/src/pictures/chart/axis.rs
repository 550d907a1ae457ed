//! Where a value goes along an axis, and the round values that are marked on it.

use rprof_model::{Unit, with_separators};

#[derive(Clone)]
enum Scale {
    Linear(f64, f64),
    /// The powers of ten at its ends.
    Logarithmic(f64, f64),
    /// Value `i` is the middle of the room of name `i`.
    Names(Vec<String>),
}

#[derive(Clone)]
pub struct Axis {
    pub title: String,
    scale: Scale,
    unit: Option<Unit>,
    is_reversed: bool,
    /// Whether its values are whole numbers.
    pub is_whole: bool,
}

/// The least of 1, 2 and 5 times a power of ten that is not below `rough`.
fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|digit| digit * power)
        .find(|&step| step >= rough * 0.999)
        .unwrap_or(10.0 * power)
}

/// What to divide values as large as this by, and what then follows them.
fn magnitude(unit: Option<Unit>, size: f64) -> (f64, &'static str) {
    let (step, names): (f64, &[&str]) = match unit {
        Some(Unit::Duration | Unit::Timestamp) => (1e3, &[" ns", " µs", " ms", " s"]),
        Some(Unit::Bytes) => (1024.0, &[" B", " KiB", " MiB", " GiB", " TiB"]),
        Some(Unit::Percent) => (1e3, &["%"]),
        _ if size < 1e6 => (1e3, &[""]),
        _ => (1e3, &["", "k", "M", "G", "T"]),
    };
    let index = ((size.log(step) + 1e-9).max(0.0) as usize).min(names.len() - 1);
    (step.powi(index as i32), names[index])
}

/// A multiple of `step`, with the digits that tell it from the next.
fn label(value: f64, step: f64, name: &str) -> String {
    match (-step.log10() - 1e-9).ceil() {
        _ if value == 0.0 => "0".into(),
        digits if digits > 9.0 || value.abs() >= 1e15 => format!("{value:.2e}{name}"),
        ..=0.0 => with_separators(value.round() as i64) + name,
        digits => format!("{value:.*}{name}", digits as usize),
    }
}

impl Axis {
    fn new(title: &str, scale: Scale, unit: Option<Unit>) -> Self {
        Self { title: title.into(), scale, unit, is_reversed: false, is_whole: unit == Some(Unit::Count) }
    }

    pub fn of_names(title: &str, names: Vec<String>) -> Self {
        Self::new(title, Scale::Names(names), None)
    }

    /// From the least of some values to the most. On a logarithmic one they are above zero.
    pub fn over(title: &str, values: impl Iterator<Item = f64>, unit: Option<Unit>, is_log: bool) -> Self {
        let ends = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = ends.unwrap_or((1.0, 1.0));
        let (low, high) =
            if is_log { (low.log10(), high.log10()) } else { (low.max(-1e300), high.min(1e300)) };
        let slack = if high - low > high.abs() * 1e-13 { 0.0 } else { (high.abs() * 0.1).max(0.5) };
        let scale = if is_log { Scale::Logarithmic } else { Scale::Linear };
        Self::new(title, scale(if low == 0.0 { low } else { low - slack }, high + slack), unit)
    }

    /// With some room at its ends, and with zero if that is `required` or near.
    pub fn roomy(mut self, is_zero_required: bool) -> Self {
        match &mut self.scale {
            Scale::Linear(low, high) => {
                if is_zero_required || (0.0..*high * 0.6).contains(low) {
                    (*low, *high) = (low.min(0.0), high.max(0.0));
                }
                let room = (*high - *low) * 0.04;
                (*low, *high) = (if *low == 0.0 { 0.0 } else { *low - room }, *high + room);
            }
            Scale::Logarithmic(low, high) => {
                let room = (*high - *low) * 0.04;
                (*low, *high) = (*low - if is_zero_required { 0.3 } else { room }, *high + room);
            }
            Scale::Names(_) => {}
        }
        self
    }

    /// Widened to round values, with the number of equal bins between them: at most about `most`.
    pub fn binned(mut self, most: usize) -> (Self, usize) {
        let count = match &mut self.scale {
            Scale::Linear(low, high) => {
                let step =
                    round_step((*high - *low) / most as f64).max(if self.is_whole { 1.0 } else { 0.0 });
                let (first, last) = ((*low / step).floor(), (*high / step).floor() + 1.0);
                (*low, *high) = (first * step, last * step);
                ((last - first) as usize).max(1)
            }
            Scale::Logarithmic(..) => most,
            Scale::Names(names) => names.len().max(1),
        };
        (self, count)
    }

    /// Which of so many equal bins a value is in.
    #[inline]
    pub fn bin(&self, value: f64, count: usize) -> usize {
        ((self.place(value) * count as f64 + 1e-9) as usize).min(count - 1)
    }

    /// The width of one of so many bins, in words.
    pub fn bin_width(&self, count: usize) -> Option<String> {
        let Scale::Linear(low, high) = self.scale else { return None };
        let width = (high - low) / count as f64;
        let (divisor, name) = magnitude(self.unit, width);
        Some(label(width / divisor, if self.unit == Some(Unit::Bytes) { 0.1 } else { width / divisor }, name))
    }

    pub fn reversed(self) -> Self {
        Self { is_reversed: !self.is_reversed, ..self }
    }

    pub fn names(&self) -> Option<&[String]> {
        if let Scale::Names(names) = &self.scale { Some(names) } else { None }
    }

    /// From 0 to 1.
    #[inline]
    pub fn place(&self, value: f64) -> f64 {
        let place = match &self.scale {
            Scale::Linear(low, high) => (value - low) / (high - low),
            Scale::Logarithmic(low, high) => (value.max(f64::MIN_POSITIVE).log10() - low) / (high - low),
            Scale::Names(names) => (value + 0.5) / names.len().max(1) as f64,
        };
        (if self.is_reversed { 1.0 - place } else { place }).clamp(0.0, 1.0)
    }

    fn even_ticks(&self, low: f64, high: f64, most: usize) -> Vec<(f64, String)> {
        let (divisor, name) = magnitude(self.unit, low.abs().max(high.abs()));
        let step =
            round_step(((high - low) / most as f64).max(if self.is_whole { 1.0 } else { 0.0 }) / divisor);
        let first = (low / divisor / step - 1e-9).ceil();
        let values = (0..=most).map(|index| (first + index as f64) * step);
        values
            .take_while(|value| value * divisor <= high + (high - low) * 1e-9)
            .map(|value| (value * divisor, label(value, step, name)))
            .collect()
    }

    fn ticks_by_powers(&self, low: f64, high: f64, most: usize) -> Vec<(f64, String)> {
        let digits: &[f64] = if (high - low) * 3.0 <= most as f64 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers =
            (low.floor() as i32..=high.ceil() as i32).step_by(((high - low) / most as f64) as usize + 1);
        let tick = |value: f64| {
            let (divisor, name) =
                magnitude(self.unit, value * if self.unit == Some(Unit::Bytes) { 1.2 } else { 1.0 });
            // For bytes, a round number of KiB stands in for the thousands.
            let shown = value / 1e3f64.powf(divisor.log(1e3).round());
            (shown * divisor, label(shown, shown, name))
        };
        let ticks =
            powers.flat_map(|power| digits.iter().map(move |digit| digit * 10f64.powi(power))).map(tick);
        ticks.filter(|(value, _)| (low - 1e-9..=high + 1e-9).contains(&value.log10())).collect()
    }

    /// The places and labels of at most about so many ticks.
    pub fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let most = most.max(2);
        let ticks = match &self.scale {
            &Scale::Linear(low, high) => self.even_ticks(low, high, most),
            &Scale::Logarithmic(low, high) if high - low < 1.0 => {
                self.even_ticks(10f64.powf(low), 10f64.powf(high), most)
            }
            &Scale::Logarithmic(low, high) => self.ticks_by_powers(low, high, most),
            Scale::Names(names) => (0..)
                .map(f64::from)
                .zip(names.iter().cloned())
                .step_by(names.len().div_ceil(most).max(1))
                .collect(),
        };
        ticks.into_iter().map(|(value, label)| (self.place(value), label)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(ends: [f64; 2], unit: Option<Unit>, is_log: bool) -> String {
        let ticks = Axis::over("", ends.into_iter(), unit, is_log).ticks(5);
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn ticks_are_round_in_their_unit() {
        assert_eq!(labels([0.0, 17e6], Some(Unit::Duration), false), "0, 5 ms, 10 ms, 15 ms");
        assert_eq!(
            labels([1e9, 1.002e9], Some(Unit::Duration), false),
            "1.0000 s, 1.0005 s, 1.0010 s, 1.0015 s, 1.0020 s"
        );
        assert_eq!(labels([0.0, 4096.0], Some(Unit::Bytes), false), "0, 1 KiB, 2 KiB, 3 KiB, 4 KiB");
        assert_eq!(labels([90.0, 2e5], Some(Unit::Duration), true), "100 ns, 1 µs, 10 µs, 100 µs");
    }

    #[test]
    fn a_label_reads_as_the_value_at_its_place() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let size = 10f64.powi(random.i32(-4..6));
            let axis = Axis::over("", [0; 2].map(|_| (random.f64() - 0.5) * size).into_iter(), None, false);
            let ticks = axis.ticks(6);
            assert!((2..=7).contains(&ticks.len()));
            for (place, label) in ticks {
                assert!(
                    (axis.place(label.replace(',', "").parse().unwrap()) - place).abs() < 0.01,
                    "{label}"
                );
            }
        }
    }
}
