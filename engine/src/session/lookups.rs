//! The columns of `samples` that are looked up by stack or task when a query asks for them.

use super::{Session, columns};
use crate::analysis::HIDDEN;
use crate::query::groups::{Coded, Coder};
use crate::query::run::Checked;
use crate::query::{columns, named, once};
use polars::prelude::*;
use rprof_model::schema::{Column as Declared, SAMPLES, Type};
use rprof_model::{Frame, LocationId, Result};

/// What is at the end of each stack.
pub struct Leaves {
    /// A row for each distinct end.
    rows: DataFrame,
    /// By stack.
    row_of: Vec<IdxSize>,
    threads: DataFrame,
}

/// The stored column that a joined one is looked up by.
pub fn key_of(name: &str) -> &'static str {
    if rprof_model::schema::THREADS.has(name) { "task" } else { "stack" }
}

impl Session {
    fn leaves(&self) -> Result<&Leaves> {
        once(&self.names.leaves, || {
            let (profile, symbols) = (self.profile()?, self.symbols()?);
            // The locations of the last function and of the last frame. `hide` can make them differ.
            type End = (Option<LocationId>, Option<LocationId>);
            let ends =
                profile.stacks.inherit((None, None), |above: End, location| match symbols.of(location) {
                    [] => above,
                    [first, ..] => (if first.inlined { above.0 } else { Some(location) }, Some(location)),
                });
            let mut distinct: PlIndexSet<End> = PlIndexSet::default();
            let row_of = ends.into_iter().map(|end| distinct.insert_full(end).0 as IdxSize).collect();
            let innermost = |location: Option<LocationId>| -> Option<&Frame> { symbols.of(location?).last() };
            let rows = columns!(distinct, |&(function, last)|
                "symbol" => function.map_or(HIDDEN, |location| &*symbols.of(location)[0].symbol),
                "inlined" => innermost(last).filter(|frame| frame.inlined).map(|frame| &*frame.symbol),
                "module" => function.and_then(|location| profile.module_name(location)),
                "file" => innermost(last).and_then(|frame| frame.file.as_deref()),
                "line" => innermost(last).and_then(|frame| frame.line).map(i64::from),
            )?;
            Ok(Leaves { rows, row_of, threads: columns::of_tasks(&profile.tasks)? })
        })
    }

    /// The values of a joined column, for the ids in the column that [`key_of`] names.
    pub(crate) fn look_up(&self, name: &str, ids: &Column) -> PolarsResult<Column> {
        let leaves = self.leaves().map_err(|error| polars_err!(ComputeError: "{}", error.message))?;
        let is_of_thread = key_of(name) == "task";
        let row = |id: Option<i64>| match id? as usize {
            task if is_of_thread => (task < leaves.threads.height()).then_some(task as IdxSize),
            stack => leaves.row_of.get(stack).copied(),
        };
        let rows = ids.i64()?.iter().map(row).collect::<Option<Vec<_>>>();
        let rows = rows.ok_or_else(|| polars_err!(ComputeError: "{}", self.store.dangling()))?;
        let values = if is_of_thread { &leaves.threads } else { &leaves.rows };
        values.column(name)?.take(&IdxCa::from_vec(name.into(), rows))
    }

    pub(super) fn looked_up(&self, column: &Declared) -> Expr {
        // The closure keeps the names alive, and none of the query.
        let (session, name, kind) =
            (Self { narrowed: None, ..self.clone() }, column.name, columns::data_type(column.kind));
        named(key_of(name))
            .map(
                move |ids| session.look_up(name, &ids),
                move |_, _| Ok(Field::new(name.into(), kind.clone())),
            )
            .alias(name)
    }

    fn coded(&self, name: &str) -> Result<Coded> {
        let leaves = self.leaves()?;
        let is_of_thread = key_of(name) == "task";
        let column = if is_of_thread { &leaves.threads } else { &leaves.rows }.column(name).checked()?;
        let mut distinct = PlIndexSet::default();
        let texts = column.str().checked()?.iter();
        let mut code_of: Vec<_> = texts.map(|text| distinct.insert_full(text).0 as u32).collect();
        if !is_of_thread {
            code_of = leaves.row_of.iter().map(|&row| code_of[row as usize]).collect();
        }
        let dangling = self.store.dangling();
        let encode = move |ids: Column| {
            let codes = ids.i64()?.iter().map(|id| code_of.get(id? as usize).copied()).collect::<Option<_>>();
            let codes = codes.ok_or_else(|| polars_err!(ComputeError: "{}", dangling))?;
            Ok(UInt32Chunked::from_vec(ids.name().clone(), codes).into_column())
        };
        let codes =
            named(key_of(name)).map(encode, |_, id| Ok(Field::new(id.name.clone(), DataType::UInt32)));
        Ok(Coded { codes, values: Column::new(name.into(), Vec::from_iter(distinct)) })
    }

    /// Gives the joined columns of text as numbers.
    pub(super) fn coder(&self) -> Coder {
        let session = Self { narrowed: None, ..self.clone() };
        Arc::new(move |name| {
            let is_it = |column: &Declared| column.name == name && column.joined && column.kind == Type::Text;
            SAMPLES.columns.iter().any(is_it).then(|| session.coded(name)).transpose()
        })
    }

    /// Adds up a column of some samples by one of their id columns, which has `count` ids.
    pub(crate) fn sum_by(
        &self,
        samples: LazyFrame,
        id: &'static str,
        column: &'static str,
        count: usize,
    ) -> Result<Vec<i64>> {
        let dangling = self.store.dangling();
        crate::query::run::fold(
            samples.select([
                named(id),
                if column == "weight" { named(column) } else { named(column).fill_null(0) },
            ]),
            vec![0i64; count],
            move |sums, batch| {
                let columns = batch.columns();
                let (ids, values) =
                    columns[0].i64().ok().zip(columns[1].i64().ok()).ok_or_else(|| dangling.clone())?;
                let (ids, values) = (ids.rechunk(), values.rechunk());
                let (ids, values) =
                    ids.cont_slice().ok().zip(values.cont_slice().ok()).ok_or_else(|| dangling.clone())?;
                for (&id, &value) in ids.iter().zip(values) {
                    let sum = sums.get_mut(id as usize).ok_or_else(|| dangling.clone())?;
                    *sum = sum.saturating_add(value);
                }
                Ok(())
            },
        )
    }
}
