//! The formats that are JSON.

pub mod chrome;
pub mod firefox;
pub mod speedscope;

use super::text::Decimal;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Whether some text starts a JSON object that has one of these keys.
fn is_object_with(head: &str, keys: &[&str]) -> bool {
    head.trim_start().starts_with('{') && keys.iter().any(|key| head.contains(&format!("\"{key}\"")))
}

/// A number or a string as it was written, without any quotes. Writers differ on which they use.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scalar<'t>(&'t str);

impl<'de: 't, 't> Deserialize<'de> for Scalar<'t> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(input).map(|raw| Self(raw.get().trim_matches('"')))
    }
}

impl Scalar<'_> {
    fn number(self) -> Option<Decimal> {
        Decimal::parse(self.0)
    }

    /// Times ten to a power.
    fn whole(self, power: i32) -> Option<i64> {
        self.number()?.whole(power)
    }
}

fn parse<'t, T: Deserialize<'t>>(text: &'t str) -> rprof_model::Result<T> {
    serde_json::from_str(text).map_err(|cause| {
        rprof_model::error!("{}{cause}", if cause.is_eof() { "it is cut short: " } else { "" })
    })
}
