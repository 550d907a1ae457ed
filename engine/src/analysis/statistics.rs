//! How far the mean of some runs can be trusted.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// A value with its uncertainty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub value: f64,
    variance: f64,
    /// Each part of the variance, squared and over its degrees of freedom, for Satterthwaite's rule.
    doubt: f64,
}

fn mean_and_squares(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let mean = values.clone().sum::<f64>() / values.clone().count() as f64;
    (mean, values.map(|value| (value - mean).powi(2)).sum())
}

impl Estimate {
    fn new(value: f64, variance: f64, freedom: f64) -> Self {
        Self { value, variance, doubt: variance.powi(2) / freedom.max(1.0) }
    }

    /// The mean, without so many values at each end. Its variance is Yuen's.
    fn trimmed(values: &[f64], cut: usize) -> Self {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let kept = &sorted[cut..sorted.len() - cut];
        let (count, (mean, _)) = (kept.len() as f64, mean_and_squares(kept.iter().copied()));
        let (_, squares) =
            mean_and_squares(sorted.iter().map(|value| value.max(kept[0]).min(kept[kept.len() - 1])));
        Self::new(mean, squares / (count * (count - 1.0)).max(1.0), count - 1.0)
    }

    /// There has to be a value.
    pub fn mean(values: &[f64]) -> Self {
        Self::trimmed(values, 0)
    }

    /// A mean that a few disturbed runs do not move: up to a fifth at each end is left out.
    pub fn robust(values: &[f64]) -> Self {
        Self::trimmed(values, (values.len() / 5).min(values.len().saturating_sub(5) / 2))
    }

    /// What another batch of runs would give. A machine differs more between nights than within one.
    pub fn of_batches(batches: &[Self]) -> Self {
        let (count, (mean, squares)) =
            (batches.len() as f64, mean_and_squares(batches.iter().map(|batch| batch.value)));
        let within = batches.iter().map(|batch| batch.variance).sum::<f64>() / count;
        let between = (squares / (count - 1.0) - within).max(0.0);
        Self::new(mean, between * (1.0 + 1.0 / count) + within / count, count - 1.0)
    }

    /// With a variance that is known to be at least this.
    pub fn at_least(self, variance: f64) -> Self {
        if variance > self.variance { Self { variance, ..self } } else { self }
    }

    pub fn minus(self, other: Self) -> Self {
        Self {
            value: self.value - other.value,
            variance: self.variance + other.variance,
            doubt: self.doubt + other.doubt,
        }
    }

    /// By chance the truth is further than this above the value with probability `risk`, and the same below.
    pub fn margin(self, risk: f64) -> f64 {
        let freedom =
            if self.doubt > 0.0 { (self.variance.powi(2) / self.doubt).clamp(1.0, 1e4) } else { 1e4 };
        StudentsT::new(0.0, 1.0, freedom)
            .map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - risk) * self.variance.sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normal(random: &mut fastrand::Rng) -> f64 {
        (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
    }

    /// Student's sleep data, for which R's `t.test` gives -3.3654832 to 0.2054832.
    #[test]
    fn the_interval_is_welchs() {
        let first = Estimate::mean(&[0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]);
        let change = first.minus(Estimate::mean(&[1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]));
        assert!((change.value + change.margin(0.025) - 0.205_483_2).abs() < 1e-5);
    }

    #[test]
    fn equal_sides_seem_to_differ_no_more_often_than_the_risk() {
        let mut random = fastrand::Rng::with_seed(9);
        let (trials, mut alarms) = (2000, [0; 2]);
        for _ in 0..trials {
            let mut night = |drift: f64| {
                let shift = drift * normal(&mut random);
                let run = |_| shift + normal(&mut random) + if random.f64() < 0.1 { 20.0 } else { 0.0 };
                Estimate::robust(&(0..10).map(run).collect::<Vec<_>>())
            };
            let changes = [
                night(0.0).minus(night(0.0)),
                night(3.0).minus(Estimate::of_batches(&[3.0; 6].map(&mut night))),
            ];
            changes
                .iter()
                .zip(&mut alarms)
                .for_each(|(change, alarms)| *alarms += usize::from(change.value > change.margin(0.05)));
        }
        assert!(alarms.iter().all(|alarms| (trials / 100..trials * 7 / 100).contains(alarms)), "{alarms:?}");
    }
}
