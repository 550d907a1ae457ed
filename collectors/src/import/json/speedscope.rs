//! speedscope's own format, with sampled and evented profiles.

use super::{Scalar, is_object_with, parse};
use crate::import::builder::{Builder, Imported, Stamp, split_unit};
use crate::import::text::Decimal;
use rprof_model::{Result, StackId, Task, error};
use serde::Deserialize;

pub fn claims(head: &str) -> bool {
    is_object_with(head, &["https://www.speedscope.app/file-format-schema.json", "endValue"])
}

#[derive(Deserialize)]
struct File<'t> {
    shared: Shared,
    #[serde(borrow)]
    profiles: Vec<Profile<'t>>,
}

#[derive(Deserialize)]
struct Shared {
    frames: Vec<Frame>,
}

#[derive(Deserialize)]
struct Frame {
    name: String,
    file: Option<String>,
    line: Option<u32>,
    /// Only our own export has it.
    module: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Profile<'t> {
    name: String,
    unit: String,
    samples: Vec<Vec<usize>>,
    #[serde(borrow)]
    weights: Vec<Scalar<'t>>,
    events: Vec<Event<'t>>,
}

#[derive(Deserialize)]
struct Event<'t> {
    #[serde(rename = "type")]
    kind: char,
    frame: usize,
    #[serde(borrow)]
    at: Scalar<'t>,
}

pub fn read(text: &str) -> Result<Imported> {
    let (file, mut builder): (File<'_>, _) = (parse(text)?, Builder::default());
    let locations: Vec<_> = file
        .shared
        .frames
        .iter()
        .map(|frame| {
            builder.function(&frame.name, frame.module.as_deref(), frame.file.as_deref(), frame.line)
        })
        .collect();
    for profile in &file.profiles {
        let wrong = |what: &str| error!("profile '{}' has {what}", profile.name);
        let location =
            |&frame: &usize| locations.get(frame).copied().ok_or_else(|| wrong("a frame that is not listed"));
        let (unit, power) = split_unit(&profile.unit);
        let event = builder.event(
            match unit {
                "ns" => "time",
                "count" => "samples",
                other => other,
            },
            unit,
        )?;
        let stamp = Stamp {
            task: builder.task(Task { thread: profile.name.clone(), ..Task::default() }),
            ..builder.stamp(event)
        };
        let scaled = |value: Option<Decimal>| {
            value
                .and_then(|value| value.shifted(power))
                .map(|value| if unit == "ns" { value.whole(0).map_or(value, Decimal::from) } else { value })
        };
        if profile.samples.len() != profile.weights.len() {
            return Err(wrong("more samples than weights, or fewer"));
        }
        for (frames, weight) in profile.samples.iter().zip(&profile.weights) {
            let stack = builder.stack(&frames.iter().rev().map(location).collect::<Result<Vec<_>>>()?);
            builder.sample(
                stamp,
                stack,
                scaled(weight.number()).ok_or_else(|| wrong("a weight that is no number"))?,
                None,
            )?;
        }
        let (mut open, mut last) = (Vec::<StackId>::new(), 0);
        for event in &profile.events {
            let at = event.at.whole(9).ok_or_else(|| wrong("a time that is no number"))?;
            if let Some(&stack) = open.last().filter(|_| at > last) {
                builder.sample(
                    stamp,
                    stack,
                    scaled(Decimal::from(at.saturating_sub(last)).shifted(-9)).unwrap_or_default(),
                    None,
                )?;
            }
            last = at;
            match event.kind {
                'O' => open.push(builder.child(open.last().copied(), location(&event.frame)?)),
                _ => _ = open.pop(),
            }
        }
    }
    Ok(builder.out)
}
