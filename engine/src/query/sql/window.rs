//! Window functions. polars' own ignore ties, nulls and most frames.

use super::aggregate::{self, Call, Summary, sorting};
use super::expression::Translator;
use super::text::refuse;
use crate::query::run;
use polars::frame::group_by::GroupsIndicator;
use polars::prelude::*;
use rprof_model::{Result, error};
use sqlparser::ast::{WindowFrameBound, WindowFrameUnits, WindowSpec};
use std::ops::Range;

/// Where a row is, once the rows are in order.
struct Place {
    row: usize,
    partition: Range<usize>,
    /// The rows that tie with it.
    peers: Range<usize>,
    /// How many sets of peers its partition has before its own.
    earlier_ties: usize,
}

/// One end of a frame.
#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Partition,
    Peers,
    /// So many rows after the row, or before it if negative.
    Rows(i64),
    /// The same, in the units of the order's one key.
    Distance(i64),
}

#[derive(Clone, Copy)]
enum Work {
    Number(fn(&Place) -> usize),
    Shift(i64),
    First,
    Last,
    Summary(Summary),
}

struct Window {
    work: Work,
    frame: [Bound; 2],
    /// How many of the keys make the partition. The rest are the order.
    partition_keys: usize,
    options: SortMultipleOptions,
}

fn numbering(name: &str) -> Option<fn(&Place) -> usize> {
    match name {
        "row_number" => Some(|place| place.row - place.partition.start + 1),
        "rank" => Some(|place| place.peers.start - place.partition.start + 1),
        "dense_rank" => Some(|place| place.earlier_ties + 1),
        _ => None,
    }
}

pub fn needs_window(name: &str) -> bool {
    numbering(name).is_some() || ["lag", "lead", "first_value", "last_value"].contains(&name)
}

fn frame(translator: &Translator<'_>, over: &WindowSpec) -> Result<[Bound; 2]> {
    let Some(frame) = &over.window_frame else {
        return Ok([
            Bound::Partition,
            if over.order_by.is_empty() { Bound::Partition } else { Bound::Peers },
        ]);
    };
    let bound = |written: &WindowFrameBound, is_end: bool| {
        let offset = match written {
            WindowFrameBound::Preceding(None) if !is_end => return Ok(Bound::Partition),
            WindowFrameBound::Following(None) if is_end => return Ok(Bound::Partition),
            WindowFrameBound::Preceding(Some(offset)) => -translator.count(offset)?,
            WindowFrameBound::Following(Some(offset)) => translator.count(offset)?,
            WindowFrameBound::CurrentRow => 0,
            other => return Err(refuse(other)),
        };
        match (frame.units, &translator.order(&over.order_by)?[..]) {
            (WindowFrameUnits::Rows, _) => Ok(Bound::Rows(offset)),
            _ if offset == 0 => Ok(Bound::Peers),
            (WindowFrameUnits::Range, [(key, _)]) if translator.type_of(key)?.is_integer() => {
                Ok(Bound::Distance(offset))
            }
            (WindowFrameUnits::Range, _) => Err(error!("a range needs an order by one key of whole numbers")),
            (other, _) => Err(refuse(other)),
        }
    };
    let end = frame.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
    Ok([bound(&frame.start_bound, false)?, bound(end, true)?])
}

pub fn translate(translator: &Translator<'_>, call: &Call, over: &WindowSpec) -> Result<Expr> {
    let frame = frame(translator, over)?;
    let partition = over.partition_by.iter().map(|key| translator.for_each_row(key));
    let partition = partition.collect::<Result<Vec<_>>>()?;
    if aggregate::is_known(&call.name) && frame == [Bound::Partition; 2] {
        let whole = aggregate::translate(translator, call)?;
        return match partition.is_empty() {
            true => Ok(translator.repeated(whole)),
            false => run::guarded(|| whole.over(partition)),
        };
    }
    let (by, options) = sorting(&translator.order(&over.order_by)?);
    let keys = [partition, by].concat();
    let apply = |work, values: Expr, kind: DataType| {
        let options = options.clone().with_maintain_order(true);
        let window = Window { work, frame, partition_keys: over.partition_by.len(), options };
        let field = Field::new("window".into(), kind.clone());
        let run = move |columns: &mut [Column]| window.run(&columns[0], &columns[1..])?.strict_cast(&kind);
        apply_multiple(run, [&[values], &keys[..]].concat(), move |_, _| Ok(field.clone()), false)
    };
    let picked = |work, value| {
        let values = translator.for_each_row(value)?;
        Ok(apply(work, values.clone(), translator.type_of(&values)?))
    };
    let every_row = || translator.repeated(lit(true));
    if let (Some(number), []) = (numbering(&call.name), &call.arguments[..]) {
        return Ok(apply(Work::Number(number), every_row(), DataType::Int64));
    }
    match (&*call.name, &call.arguments[..]) {
        ("first_value", [value]) => picked(Work::First, value),
        ("last_value", [value]) => picked(Work::Last, value),
        (name @ ("lag" | "lead"), [value, more @ ..]) if more.len() <= 2 => {
            let rows = more.first().map_or(Ok(1), |rows| translator.count(rows))?;
            let shift = Work::Shift(if name == "lag" { -rows } else { rows });
            let Some(default) = more.get(1) else { return picked(shift, value) };
            let is_past_end = apply(shift, every_row(), DataType::Boolean).is_null();
            Ok(when(is_past_end).then(translator.by_polars(default)?).otherwise(picked(shift, value)?))
        }
        (name, _) if needs_window(name) => Err(call.misused()),
        (name, _) => match Summary::of(translator, call)?.filter(|_| !call.is_distinct) {
            Some(summary) => {
                let kind = translator.type_of(&aggregate::translate(translator, call)?)?;
                Ok(apply(Work::Summary(summary), summary.input(translator, call)?, kind))
            }
            None => Err(refuse(format!(
                "{name}({}…) over such a window",
                ["", "distinct "][call.is_distinct as usize]
            ))),
        },
    }
}

/// The runs of rows in `within` that end where `changes` says that the next row differs.
fn runs(changes: &[bool], within: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut start = within.start;
    within.filter(|&row| changes[row]).map(move |row| std::mem::replace(&mut start, row + 1)..row + 1)
}

/// Notes the rows whose next differs in any of the keys.
fn note_changes(changes: &mut [bool], keys: &[Column]) -> PolarsResult<()> {
    for key in keys {
        let differs = key.not_equal_missing(&key.shift(-1))?;
        changes.iter_mut().zip(differs.iter()).for_each(|(change, differs)| *change |= differs == Some(true));
    }
    Ok(())
}

fn taken(columns: &[Column], rows: &IdxCa) -> PolarsResult<Vec<Column>> {
    columns.iter().map(|column| column.take(rows)).collect()
}

impl Window {
    /// The rows by partition and in order, and whether each is the last of its partition.
    fn arrange(&self, count: usize, partition: &[Column], by: &[Column]) -> PolarsResult<(IdxCa, Vec<bool>)> {
        let order = match by {
            [] => (0..count as IdxSize).collect_ca("".into()),
            [only] => only.arg_sort((&self.options).into()),
            [first, rest @ ..] => first.arg_sort_multiple(rest, &self.options)?,
        };
        let mut ends = vec![false; count];
        if partition.is_empty() || count == 0 {
            ends.last_mut().into_iter().for_each(|end| *end = true);
            return Ok((order, ends));
        }
        // Hashing the partitions' keys is much quicker than sorting by them too.
        let frame = DataFrame::empty_with_height(count);
        let groups = frame.group_by_with_series(taken(partition, &order)?, true, false)?;
        let mut places = Vec::with_capacity(count);
        for group in groups.get_groups().iter() {
            match group {
                GroupsIndicator::Idx((_, rows)) => places.extend_from_slice(rows),
                GroupsIndicator::Slice([first, length]) => places.extend(first..first + length),
            }
            ends[places.len() - 1] = true;
        }
        Ok((order.take(&places)?, ends))
    }

    fn run(&self, values: &Column, keys: &[Column]) -> PolarsResult<Column> {
        let (count, (partition, by)) = (values.len(), keys.split_at(self.partition_keys));
        let (order, partition_ends) = self.arrange(count, partition, by)?;
        let by = &taken(by, &order)?;
        let mut peer_ends = partition_ends.clone();
        note_changes(&mut peer_ends, by)?;
        let places = runs(&partition_ends, 0..count).flat_map(|partition| {
            runs(&peer_ends, partition.clone()).enumerate().flat_map(move |(earlier_ties, peers)| {
                let partition = partition.clone();
                let place =
                    move |row, peers| Place { row, partition: partition.clone(), peers, earlier_ties };
                peers.clone().map(move |row| place(row, peers.clone()))
            })
        });
        let positions = self.positions(by)?;
        let frame = |place: &Place| {
            let [start, end] = [0, 1].map(|end| edge(self.frame[end], end, place, &positions));
            start..end.max(start)
        };
        let values = values.take(&order)?.rechunk();
        let pick = |places: &mut dyn Iterator<Item = Option<usize>>| {
            values.take(&places.map(|row| Some(row? as IdxSize)).collect_ca("".into()))
        };
        let in_order = match self.work {
            Work::Number(number) => {
                Column::new("".into(), places.map(|place| number(&place) as i64).collect::<Vec<_>>())
            }
            Work::Shift(rows) => pick(&mut places.map(|place| {
                place.row.checked_add_signed(rows as isize).filter(|row| place.partition.contains(row))
            }))?,
            Work::First => pick(&mut places.map(|place| frame(&place).next()))?,
            Work::Last => pick(&mut places.map(|place| frame(&place).next_back()))?,
            Work::Summary(summary) => summarize(summary, &values, places.map(|place| frame(&place)))?,
        };
        let mut back = vec![0; count];
        order.into_no_null_iter().zip(0..).for_each(|(row, place)| back[row as usize] = place);
        in_order.take_slice(&back)
    }

    /// For a frame that is a range, the order's key as numbers that rise, with its nulls out of reach.
    fn positions(&self, by: &[Column]) -> PolarsResult<Vec<i128>> {
        if !self.frame.iter().any(|bound| matches!(bound, Bound::Distance(_))) {
            return Ok(Vec::new());
        }
        let sign = if self.options.descending[0] { -1 } else { 1 };
        let null = if self.options.nulls_last[0] { 1 << 100 } else { -1 << 100 };
        Ok(by[0].i64()?.iter().map(|key| key.map_or(null, |key| sign * i128::from(key))).collect())
    }
}

/// The first row of a frame if `end` is 0, and the one past its last if it is 1.
fn edge(bound: Bound, end: usize, place: &Place, positions: &[i128]) -> usize {
    let Place { row, partition, peers, .. } = place;
    match bound {
        Bound::Partition => [partition.start, partition.end][end],
        Bound::Peers => [peers.start, peers.end][end],
        Bound::Rows(rows) => {
            (row + end).saturating_add_signed(rows as isize).clamp(partition.start, partition.end)
        }
        Bound::Distance(distance) => {
            let limit = positions[*row] + i128::from(distance) + end as i128;
            partition.start + positions[partition.clone()].partition_point(|&position| position < limit)
        }
    }
}

/// Neither end of the frames ever moves back, which lets polars slide along them.
fn summarize(
    summary: Summary,
    values: &Column,
    frames: impl Iterator<Item = Range<usize>>,
) -> PolarsResult<Column> {
    let mut known_before = vec![0];
    let is_known = values.is_not_null();
    known_before.extend(
        is_known.iter().scan(0, |known, is| Some(*known + i64::from(is?)).inspect(|now| *known = *now)),
    );
    let (counts, slices): (Vec<_>, Vec<_>) = frames
        .map(|rows| {
            (
                known_before[rows.end] - known_before[rows.start],
                [rows.start as IdxSize, rows.len() as IdxSize],
            )
        })
        .unzip();
    let (counts, groups) = (Column::new("".into(), counts), GroupsType::new_slice(slices, true, true));
    // SAFETY: every frame lies within a partition, and so within the values.
    let summaries = unsafe {
        match summary {
            Summary::Count => return Ok(counts),
            Summary::Sum => values.agg_sum(&groups),
            Summary::Mean => values.agg_mean(&groups),
            Summary::Min => values.agg_min(&groups),
            Summary::Max => values.agg_max(&groups),
            Summary::Quantile(share, method) => values.agg_quantile(&groups, share, method),
            Summary::Deviation => values.agg_std(&groups, 1),
            Summary::Variance => values.agg_var(&groups, 1),
        }
    };
    summaries.zip_with(&counts.i64()?.gt(0), &Column::full_null("".into(), counts.len(), summaries.dtype()))
}
