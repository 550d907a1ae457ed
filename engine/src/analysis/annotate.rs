//! Weight by source line and by instruction.

use super::percent;
use super::source::SourceFile;
use super::weights::View;
use crate::query::columns;
use crate::{Dataframe, Session};
use polars::prelude::*;
use rprof_collectors::symbols::disassemble;
use rprof_model::{Error, Frame, Location, LocationId, Profile, Result, Unit, error};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Lines shown before and after those that have weight.
const CONTEXT: u32 = 2;
/// A longer run of lines with no weight is left out of a function.
const LONGEST_GAP: u32 = 12;

/// What to annotate.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A function or, where none has the name, a source file.
    Named(String),
    /// A whole source file, by its path or the end of it.
    File(String),
}

/// How to annotate.
#[derive(Clone, Debug, Default)]
pub struct AnnotateOptions {
    /// The event. None for the default.
    pub event: Option<String>,
    /// Whether inlined code counts on the line that called it.
    pub fold_inlined: bool,
    /// Whether rows are instructions.
    pub assembly: bool,
    /// Folders as the compiler saw them, and where they are now.
    pub remap: Vec<(PathBuf, PathBuf)>,
}

/// What the subject turned out to be.
enum Found<'s> {
    Functions(Vec<&'s str>),
    File(&'s str),
}

impl Found<'_> {
    /// The frame among those of one address whose line takes its weight, if the subject is there.
    fn credited<'f>(&self, frames: &'f [Frame], fold_inlined: bool) -> Option<&'f Frame> {
        match self {
            Self::Functions(names) => {
                let own = frames.iter().find(|frame| names.contains(&&*frame.symbol))?;
                if fold_inlined { Some(own) } else { frames.last() }
            }
            Self::File(name) => {
                let is_inside = |frame: &&Frame| frame.file.as_deref() == Some(name);
                if fold_inlined { frames.iter().find(is_inside) } else { frames.last().filter(is_inside) }
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Weight {
    own: i64,
    /// With the functions called from there.
    total: i64,
}

/// Adds up the samples by the `place` that each location stands for, counting a place once in a stack.
fn weigh<P: Copy + Ord>(
    profile: &Profile,
    stacks: &[(u32, i64)],
    is_visible: &[bool],
    places: &[Option<P>],
) -> BTreeMap<P, Weight> {
    let (mut weights, mut seen) = (BTreeMap::<P, Weight>::new(), Vec::new());
    let is_reached =
        profile.stacks.inherit(false, |above, location| above || places[location as usize].is_some());
    for &(stack, weight) in stacks.iter().filter(|(stack, _)| is_reached[*stack as usize]) {
        seen.clear();
        for (depth, location) in
            profile.stacks.frames(stack).filter(|&location| is_visible[location as usize]).enumerate()
        {
            if let Some(place) = places[location as usize].filter(|place| !seen.contains(place)) {
                seen.push(place);
                let sum = weights.entry(place).or_default();
                sum.own += if depth == 0 { weight } else { 0 };
                sum.total += weight;
            }
        }
    }
    weights
}

/// The line numbers to show around those that have weight.
fn with_context(weighted: &[u32], source: Option<&SourceFile>) -> BTreeSet<u32> {
    let mut shown: BTreeSet<u32> = weighted.iter().copied().collect();
    if let Some(source) = source {
        let around =
            weighted.iter().flat_map(|line| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT));
        let between = weighted
            .windows(2)
            .filter(|pair| pair[1] - pair[0] <= LONGEST_GAP)
            .flat_map(|pair| pair[0]..pair[1]);
        shown.extend(around.chain(between).filter(|&line| source.line(line).is_some()));
    }
    shown
}

/// One annotation in the making.
struct Annotation<'s> {
    session: &'s Session,
    options: &'s AnnotateOptions,
    found: Found<'s>,
    stacks: Vec<(u32, i64)>,
    /// By location: whether `hide` left it a frame.
    is_visible: Vec<bool>,
    whole: i64,
    warnings: Vec<String>,
}

impl Session {
    fn find_subject(&self, subject: &Subject) -> Result<Found<'_>> {
        let files: BTreeSet<&str> =
            self.symbols()?.iter().flatten().filter_map(|frame| frame.file.as_deref()).collect();
        let file = |name: &str| {
            let here = Path::new(name).canonicalize().ok();
            let exact = files.iter().find(|file| **file == name || Some(Path::new(file)) == here.as_deref());
            let ending: Vec<_> = files.iter().filter(|file| Path::new(file).ends_with(name)).collect();
            match (exact, &ending[..]) {
                (Some(only), _) | (None, &[only]) => Some(Ok(Found::File(only))),
                (None, []) => None,
                (None, several) => Some(Err(error!("'{name}' could be {} or {}", several[0], several[1])
                    .help("give more of its path"))),
            }
        };
        match subject {
            Subject::Named(name) => {
                self.resolve(name).map(Found::Functions).or_else(|error| file(name).unwrap_or(Err(error)))
            }
            Subject::File(name) => file(name).unwrap_or_else(|| {
                Err(Error::unknown(
                    "source file",
                    name,
                    files.iter().filter_map(|file| file.rsplit('/').next()),
                ))
            }),
        }
    }

    /// The weight on each line or instruction of a function or file, and any warnings.
    pub fn annotate(&self, subject: &Subject, options: &AnnotateOptions) -> Result<(Dataframe, Vec<String>)> {
        let weights =
            self.weights(&View { event: options.event.clone(), ..View::default() }, &[], "weight")?;
        let mut annotation = Annotation {
            session: self,
            options,
            found: self.find_subject(subject)?,
            stacks: weights.stacks.iter().map(|row| (row.stack, row.weight)).collect(),
            is_visible: self.symbols()?.iter().map(|frames| !frames.is_empty()).collect(),
            whole: weights.stacks.iter().map(|row| row.weight).sum(),
            warnings: Vec::new(),
        };
        let table = if options.assembly { annotation.instructions() } else { annotation.lines() }?;
        let table = if self.info().edges_only { table.drop_many(["total", "total_pct"]) } else { table };
        let table = Dataframe::weighed(table, &["self", "total"], weights.unit)?;
        Ok((table.with_units([("address", Unit::Address)]).shown_whole(), annotation.warnings))
    }
}

impl<'s> Annotation<'s> {
    /// For each location, the frame that takes its weight.
    fn credited(&self) -> Result<Vec<Option<&'s Frame>>> {
        Ok(self
            .session
            .symbols()?
            .iter()
            .map(|frames| self.found.credited(frames, self.options.fold_inlined))
            .collect())
    }

    fn read_source(&mut self, name: &str, credited: &[Option<&Frame>]) -> Result<Option<SourceFile>> {
        let profile = self.session.profile()?;
        let Some(source) = SourceFile::read(name, &self.options.remap) else {
            self.warnings.push(format!("cannot read {name}; if it has moved, say where with `remap`"));
            return Ok(None);
        };
        let module_at = |(location, frame): (&Location, &Option<&Frame>)| match (location, frame) {
            (Location::Code { module, .. }, Some(frame)) if frame.file.as_deref() == Some(name) => {
                Some(&profile.modules[*module as usize])
            }
            _ => None,
        };
        // A packaged header has the date of its package, which says nothing.
        let is_older = |module: &&rprof_model::Module| {
            module.modified.is_some() && module.modified < source.modified && !name.starts_with("/usr/")
        };
        if let Some(module) = profile.locations.iter().zip(credited).filter_map(module_at).find(is_older) {
            self.warnings.push(format!(
                "{} is newer than {}, so its lines may have moved",
                source.path.display(),
                module.name
            ));
        }
        Ok(Some(source))
    }

    fn lines(&mut self) -> Result<DataFrame> {
        let credited = self.credited()?;
        let places: Vec<_> =
            credited.iter().map(|frame| frame.map(|frame| frame.file.as_deref().zip(frame.line))).collect();
        let weights = weigh(self.session.profile()?, &self.stacks, &self.is_visible, &places);
        let mut files: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
        weights.keys().flatten().for_each(|&(file, line)| files.entry(file).or_default().push(line));
        if let Found::File(name) = self.found {
            files.entry(name).or_default();
        }
        if files.is_empty() && !weights.is_empty() {
            self.warnings.push(
                "there is no line information; build with -g, use s:symbolize{…}, or ask for the assembly"
                    .into(),
            );
        }
        let mut files: Vec<_> = files.into_iter().collect();
        files.sort_by_cached_key(|(file, lines)| {
            -lines.iter().map(|&line| weights[&Some((*file, line))].total).sum::<i64>()
        });
        let mut rows = Vec::new();
        for (file, lines) in files {
            let source = self.read_source(file, &credited)?;
            let mut shown = with_context(&lines, source.as_ref());
            if let (Found::File(_), Some(source)) = (&self.found, &source) {
                shown.extend(1..=source.lines.len() as u32);
            }
            rows.extend(shown.into_iter().map(|line| {
                (Some((file, line)), source.as_ref().and_then(|s| s.line(line)).map(String::from))
            }));
        }
        rows.extend(weights.contains_key(&None).then_some((None, None)));
        let weight = |place| weights.get(place).copied().unwrap_or_default();
        columns!(rows, |(place, text)|
            "file" => place.map(|(file, _)| file),
            "line" => place.map(|(_, line)| i64::from(line)),
            "self" => weight(place).own,
            "self_pct" => percent(weight(place).own, self.whole),
            "total_pct" => percent(weight(place).total, self.whole),
            "source" => text.as_deref())
    }

    fn instructions(&mut self) -> Result<DataFrame> {
        let (profile, credited) = (self.session.profile()?, self.credited()?);
        let code = |location: LocationId| match profile.locations[location as usize] {
            Location::Code { module, address } => credited[location as usize].map(|_| (module, address)),
            Location::Marker(_) => None,
        };
        let sampled: Vec<_> = (0..credited.len() as LocationId).map(code).collect();
        let mut by_module: BTreeMap<u32, BTreeSet<u64>> = BTreeMap::new();
        sampled
            .iter()
            .flatten()
            .for_each(|&(module, address)| _ = by_module.entry(module).or_default().insert(address));
        let mut listing = Vec::new();
        for (module, addresses) in by_module {
            let instructions = disassemble(
                &profile.modules[module as usize],
                self.session.info(),
                &Vec::from_iter(addresses),
            )?;
            listing.extend(instructions.into_iter().map(|instruction| (module, instruction)));
        }
        // A caller's address lies inside its call instruction.
        let row_of = |place: (u32, u64)| {
            listing.partition_point(|(module, at)| (*module, at.address) <= place).checked_sub(1)
        };
        let places: Vec<_> = sampled.iter().map(|place| place.and_then(row_of)).collect();
        let weights = weigh(profile, &self.stacks, &self.is_visible, &places);
        let rows = listing.iter().enumerate().map(|(row, (_, instruction))| {
            let frame = self
                .found
                .credited(&instruction.frames, self.options.fold_inlined)
                .or(instruction.frames.last());
            (instruction, frame, weights.get(&row).copied().unwrap_or_default())
        });
        let rows: Vec<_> = rows.collect();
        columns!(rows, |(instruction, frame, weight)|
            "address" => instruction.address as i64,
            "file" => frame.and_then(|frame| frame.file.as_deref()),
            "line" => frame.and_then(|frame| frame.line).map(i64::from),
            "self" => weight.own,
            "self_pct" => percent(weight.own, self.whole),
            "total_pct" => percent(weight.total, self.whole),
            "instruction" => &*instruction.text)
    }
}
