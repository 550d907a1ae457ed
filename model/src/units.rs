//! What a number measures, and how a person reads it.

/// What a column's numbers measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A length of time in nanoseconds.
    Duration,
    /// A point on the session's clock, in nanoseconds.
    Timestamp,
    /// A size.
    Bytes,
    /// A share from 0 to 100.
    Percent,
    /// A number of events.
    Count,
    /// A number that is held whole, shifted by so many digits.
    Shifted(u8),
    /// A code address.
    Address,
    /// Whatever the row's `unit` column names.
    PerRow,
}

impl Unit {
    /// Those that a `unit` column can name.
    pub const NAMES: [(&str, Self); 5] = [
        ("ns", Self::Duration),
        ("time", Self::Timestamp),
        ("bytes", Self::Bytes),
        ("percent", Self::Percent),
        ("count", Self::Count),
    ];

    /// The unit that a `unit` column names.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|&(_, unit)| unit)
    }

    /// Its name in a `unit` column.
    pub fn name(self) -> Option<&'static str> {
        Self::NAMES.iter().find(|(_, known)| *known == self).map(|&(name, _)| name)
    }

    /// `value` as a person reads it, such as `3.43 ms`.
    pub fn format(self, value: f64) -> String {
        match self {
            _ if !value.is_finite() => value.to_string(),
            Self::Duration => scaled(value, 1000.0, &["ns", "µs", "ms", "s"]),
            Self::Timestamp => format!("{:.6} s", value / 1e9),
            Self::Bytes => scaled(value, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"]),
            Self::Percent => format!("{value:.2}%"),
            Self::Count | Self::PerRow if value.fract() == 0.0 || value.abs() >= 1000.0 => {
                with_separators(value.round() as i64)
            }
            Self::Count | Self::PerRow => format!("{value:.2}"),
            Self::Shifted(digits) => format!("{:.*}", digits.into(), value / 10f64.powi(digits.into())),
            Self::Address => format!("{:#x}", value as u64),
        }
    }
}

/// Three significant digits, in the largest unit that keeps the number at 1 or above.
fn scaled(mut value: f64, step: f64, names: &[&str]) -> String {
    let mut unit = 0;
    while value.abs() >= step - 0.5 && unit + 1 < names.len() {
        value /= step;
        unit += 1;
    }
    let decimals = match value.abs() {
        _ if unit == 0 && value.fract() == 0.0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", names[unit])
}

/// The digits and the exponent of an `f32` of ordinary size, which times a small power of ten is still
/// exact in an `f64`. A trace has millions, and `format!` takes ten times as long.
fn rounded_exactly(value: f64, digits: usize) -> Option<(u64, i32)> {
    const POWERS: [f64; 12] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11];
    let (least, limit) = (*POWERS.get(digits - 1)?, *POWERS.get(digits)?);
    let shift = POWERS
        .iter()
        .position(|power| value * power >= least)
        .filter(|_| f64::from(value as f32) == value)?;
    let mantissa = (value * POWERS[shift]).round_ties_even();
    (mantissa < limit).then_some((mantissa as u64, digits as i32 - 1 - shift as i32))
}

/// Writes a number to so many significant digits, as C's `%g` does.
pub fn write_significant(text: &mut String, value: f64, digits: usize) {
    if !value.is_finite() {
        return text.extend([
            if value.is_sign_negative() { "-" } else { "" },
            if value.is_nan() { "nan" } else { "inf" },
        ]);
    }
    let mut buffer = itoa::Buffer::new();
    let scientific;
    let (exponent, first, rest): (i32, _, _) = match rounded_exactly(value.abs(), digits) {
        Some((mantissa, exponent)) => {
            let (first, rest) = buffer.format(mantissa).split_at(1);
            (exponent, first, rest)
        }
        None => {
            scientific = format!("{:.*e}", digits - 1, value.abs());
            let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
            (exponent.parse().unwrap_or(0), &mantissa[..1], mantissa.get(2..).unwrap_or_default())
        }
    };
    *text += if value.is_sign_negative() { "-" } else { "" };
    let is_plain = (-4..digits as i32).contains(&exponent);
    match exponent {
        0.. if is_plain => text.extend([first, &rest[..exponent as usize], ".", &rest[exponent as usize..]]),
        _ if is_plain => text.extend(["0.", &"000"[..(-1 - exponent) as usize], first, rest]),
        _ => text.extend([first, ".", rest]),
    }
    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    if !is_plain {
        *text += &format!("e{exponent:+03}");
    }
}

/// `1234567` as `1,234,567`.
pub fn with_separators(value: i64) -> String {
    let digits = value.unsigned_abs().to_string();
    let mut text = String::from(if value < 0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_rounding_agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let value = f64::from(random.u32(1..1 << 24) as f32 / (1u64 << random.u32(1..36)) as f32);
            if let Some((mantissa, exponent)) = rounded_exactly(value, 7) {
                assert_eq!(format!("{mantissa}e{exponent}"), format!("{value:.6e}").replace('.', ""));
            }
        }
        assert_eq!(rounded_exactly(0.5, 7), Some((5_000_000, -1)));
    }

    #[test]
    fn durations_keep_three_digits_and_round_into_the_next_unit() {
        let shown =
            [0.0, 999.0, 3_431_360.0, 999_700.0, -12_345.0, 7.2e12].map(|ns| Unit::Duration.format(ns));
        assert_eq!(shown, ["0 ns", "999 ns", "3.43 ms", "1.00 ms", "-12.3 µs", "7200 s"]);
    }

    #[test]
    fn significant_digits_are_those_of_printf() {
        for (value, expected) in [
            (0.0, "0"),
            (-0.0, "-0"),
            (100.0, "100"),
            (3431.364, "3431.36"),
            (0.00012, "0.00012"),
            (1e-5, "1e-05"),
            (999999.6, "1e+06"),
        ] {
            let mut text = String::new();
            write_significant(&mut text, value, 6);
            assert_eq!(text, expected);
        }
    }

    #[test]
    fn counts_group_their_digits() {
        assert_eq!([0, 999, 1000, -1234567].map(with_separators), ["0", "999", "1,000", "-1,234,567"]);
    }
}
