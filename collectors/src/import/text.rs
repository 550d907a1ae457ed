//! Lines and numbers of text files.

use rprof_model::{Result, error, interrupt};
use std::borrow::Cow;

/// A line of shader source is long, but not this long.
const LONGEST_LINE: usize = 64 << 20;
/// Digits after the point past these are rounded away.
const MOST_DECIMALS: u8 = 9;

/// Bytes as text: UTF-8, unless a byte order mark says otherwise.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The lines that are not blank, without the space around them.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty())
}

pub(super) fn any_line(text: &str, test: impl Fn(&str) -> bool) -> bool {
    lines(text).any(test)
}

/// Passes each line that is not blank to `take`, with its indent, and with whether it has its newline.
/// An error gains the line's number.
#[inline]
pub(super) fn for_each_line<'t>(
    text: &'t str,
    mut take: impl FnMut(&'t str, bool) -> Result<()>,
) -> Result<()> {
    let (bytes, mut start, mut number) = (text.as_bytes(), 0, 1u64);
    for end in memchr::memchr2_iter(b'\n', b'\r', bytes).chain([bytes.len()]) {
        let line = text[std::mem::replace(&mut start, end + 1)..end].trim_ascii_end();
        if line.len() > LONGEST_LINE {
            return Err(error!("line {number} is longer than {} MB", LONGEST_LINE >> 20));
        } else if !line.is_empty() {
            take(line, end < bytes.len()).map_err(|error| error.within(format!("line {number}")))?;
        }
        number += u64::from(bytes.get(end..end + 2) != Some(b"\r\n"));
        if number.is_multiple_of(1 << 16) {
            interrupt::check()?;
        }
    }
    Ok(())
}

/// The first word, and what follows the space after it.
#[inline]
pub(super) fn word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    let (word, rest) =
        text.split_at(text.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// The last word, and what precedes the space before it.
#[inline]
pub(super) fn last_word(text: &str) -> (&str, &str) {
    let (rest, word) =
        text.split_at(text.bytes().rposition(|byte| byte.is_ascii_whitespace()).map_or(0, |space| space + 1));
    (word, rest.trim_ascii_end())
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number as it was written, with no rounding to binary.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Decimal {
    digits: i128,
    /// How many of them are after the point. The last of those is not 0.
    pub decimals: u8,
}

impl From<i64> for Decimal {
    fn from(whole: i64) -> Self {
        Self { digits: whole.into(), decimals: 0 }
    }
}

impl Decimal {
    /// Takes `-12`, `3.50`, `.5` and `1e-3`, and a comma for the point.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<i64>().ok().map(Self::from).or_else(|| Self::parse_fraction(text))
    }

    fn parse_fraction(text: &str) -> Option<Self> {
        let (number, exponent) = text
            .split_once(['e', 'E'])
            .map_or(Some((text, 0)), |(number, exponent)| Some((number, exponent.parse::<i16>().ok()?)))?;
        let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, ""));
        let fraction =
            fraction.get(..fraction.len().min(18)).filter(|_| fraction.is_empty() || is_digits(fraction))?;
        let digits = Self { digits: [whole, fraction].concat().parse().ok()?, decimals: 0 };
        digits.shifted(i32::from(exponent) - fraction.len() as i32)
    }

    /// Times ten to a power.
    pub fn shifted(self, power: i32) -> Option<Self> {
        let (mut digits, mut decimals) =
            (self.times_ten_to(power + i32::from(MOST_DECIMALS))?, MOST_DECIMALS);
        while decimals > 0 && digits % 10 == 0 {
            (digits, decimals) = (digits / 10, decimals - 1);
        }
        Some(Self { digits, decimals })
    }

    #[inline]
    fn times_ten_to(self, power: i32) -> Option<i128> {
        match power - i32::from(self.decimals) {
            0 => Some(self.digits),
            up @ 1.. => self.digits.checked_mul(10i128.checked_pow(up as u32)?),
            down => Some(10i128.checked_pow(-down as u32).map_or(0, |divisor| {
                self.digits.saturating_add(self.digits.signum() * (divisor / 2)) / divisor
            })),
        }
    }

    /// The whole number nearest to it times ten to a power.
    #[inline]
    pub fn whole(self, power: i32) -> Option<i64> {
        self.times_ten_to(power)?.try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_agree_with_floats_and_are_exact_where_those_are_not() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..5000 {
            let value = random.i32(..) as f64 / 1e4;
            for text in [format!("{value}"), format!("{value:e}"), format!("{value:.7}").replace('.', ",")] {
                assert_eq!(
                    Decimal::parse(&text).unwrap().whole(4),
                    Some((value * 1e4).round() as i64),
                    "{text}"
                );
            }
        }
        assert_eq!(Decimal::parse("1700000000123456.789").unwrap().whole(3), Some(1_700_000_000_123_456_789));
        assert_eq!(["", "-", ".", "1.2.3", "1e", "0x1", "1e99", "1.-2"].map(Decimal::parse), [None; 8]);
    }
}
