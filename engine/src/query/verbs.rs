//! The verbs that take one dataframe.

use super::groups::grouped;
use super::sql::{Binder, Parsed};
use super::{Dataframe, Expressions, Value, named};
use polars::prelude::*;
use rprof_model::{Result, error};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A table, and the order that it was put in.
pub struct Sorted {
    pub source: Dataframe,
    by: Vec<Expr>,
    order: SortMultipleOptions,
}

impl Dataframe {
    /// The plan for its first rows. polars would hold every row while it looks for them, so each batch is cut first.
    pub(super) fn first(&self, count: IdxSize) -> LazyFrame {
        let Some(Sorted { source, by, order }) =
            self.sorted.as_deref().filter(|_| self.cache.all.get().is_none())
        else {
            return self.lazy().limit(count);
        };
        // polars takes two functions of one name on one input for the same, so no two get the same input.
        static MADE: AtomicU64 = AtomicU64::new(0);
        let names: Vec<String> = by.iter().map(|_| format!(" key {}", MADE.fetch_add(1, Relaxed))).collect();
        let keys: Vec<_> = by.iter().zip(&names).map(|(key, name)| key.clone().alias(name)).collect();
        let (sorted_by, order) = (names.clone(), order.clone());
        let cut = move |rows: LazyFrame| rows.sort(&sorted_by, order.clone()).limit(count);
        let cut_batch = cut.clone();
        let of_batch = move |batch: DataFrame| {
            cut_batch(batch.lazy()).collect_with_engine(Engine::InMemory).map(|rows| rows.unwrap_single())
        };
        cut(source.lazy().with_columns(keys).map(of_batch, OptFlags::STREAMING, None, Some("first")))
            .drop(cols(names))
    }

    fn parse(&self, expressions: &Expressions) -> Result<Vec<Parsed>> {
        Binder::run(&expressions.values, |binder| {
            let each = |(name, text): &(Option<String>, String)| {
                binder.expressions(name.as_deref(), text, &self.schema, &self.units)
            };
            Ok(expressions
                .items
                .iter()
                .map(each)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .collect())
        })
    }

    /// The step that `apply` makes of some expressions, with their units.
    fn computing(
        &self,
        parsed: Vec<Parsed>,
        apply: impl FnOnce(LazyFrame, Vec<Expr>) -> Result<LazyFrame>,
    ) -> Result<Self> {
        let mut next = self.then(apply(self.lazy(), parsed.iter().map(|one| one.expr.clone()).collect())?)?;
        for Parsed { name, unit, .. } in parsed {
            name.inspect(|name| next.units.set(name, unit));
        }
        Ok(next)
    }

    /// The rows where a condition holds.
    pub fn filter(&self, condition: &str, values: &[Value<'static>]) -> Result<Self> {
        let test = Binder::run(values, |binder| binder.condition(condition, &self.schema))?;
        self.then_picking(self.lazy().filter(test))
    }

    /// Only these columns.
    pub fn select(&self, expressions: &Expressions) -> Result<Self> {
        let next = self.computing(self.parse(expressions)?, |plan, exprs| Ok(plan.select(exprs)))?;
        Ok(Self { is_scan: self.is_scan, is_shown_whole: self.is_shown_whole, is_tree: self.is_tree, ..next })
    }

    /// With these columns added or replaced.
    pub fn with(&self, expressions: &Expressions) -> Result<Self> {
        let next = self.computing(self.parse(expressions)?, |plan, exprs| Ok(plan.with_columns(exprs)))?;
        Ok(Self { is_scan: self.is_scan, is_shown_whole: self.is_shown_whole, is_tree: self.is_tree, ..next })
    }

    /// A row for each distinct value of `keys`, in their order. With no keys, one row.
    pub fn aggregate(&self, keys: &Expressions, aggregates: &Expressions) -> Result<Self> {
        let mut parsed = self.parse(keys)?;
        let names: Vec<_> = parsed.iter().filter_map(|key| key.name.as_deref().map(named)).collect();
        let key_count = parsed.len();
        parsed.extend(self.parse(aggregates)?);
        self.computing(parsed, |plan, mut keys| match (keys.split_off(key_count), key_count) {
            (aggregates, 0) => Ok(plan.select(aggregates)),
            (aggregates, _) => Ok(grouped(plan, keys, aggregates, self.coder.as_ref())?
                .sort_by_exprs(names, SortMultipleOptions::new().with_nulls_last(true))),
        })
    }

    /// Checks keys ahead of [`Self::aggregate`].
    pub fn check_keys(&self, keys: &Expressions) -> Result<()> {
        self.parse(keys).map(drop)
    }

    /// In the order of `keys`. A key that starts with `-` or ends with `desc` descends.
    /// Ties keep their order, and nulls come last.
    pub fn sort(&self, keys: &[String]) -> Result<Self> {
        let key = |key: &String| {
            let key = key.trim();
            let (text, descends) = match key.rsplit_once(' ').map(|(text, last)| (text, last.to_lowercase()))
            {
                Some((text, order)) if order == "desc" || order == "asc" => (text, order == "desc"),
                _ => key.strip_prefix('-').map_or((key, false), |text| (text, true)),
            };
            let parsed = || Binder::run(&[], |binder| binder.expression(text, &self.schema, &self.units));
            Ok((if self.schema.contains(text) { named(text) } else { parsed()? }, descends))
        };
        let (by, descending): (Vec<_>, Vec<_>) = keys.iter().map(key).collect::<Result<_>>()?;
        if by.is_empty() {
            return Err(error!("sort needs a column").help("as in df:sort(\"-total\")"));
        }
        let order = SortMultipleOptions::new()
            .with_order_descending_multi(descending)
            .with_nulls_last(true)
            .with_maintain_order(true);
        let sorted = self
            .is_scan
            .then(|| Arc::new(Sorted { source: self.clone(), by: by.clone(), order: order.clone() }));
        Ok(Self {
            is_shown_whole: self.is_shown_whole,
            sorted,
            ..self.then(self.lazy().sort_by_exprs(by, order))?
        })
    }

    /// The first rows.
    pub fn head(&self, count: u32) -> Result<Self> {
        Ok(self.then_picking(self.first(count))?.shown_whole())
    }

    /// The last rows.
    pub fn tail(&self, count: u32) -> Result<Self> {
        Ok(self.then_picking(self.lazy().tail(count))?.shown_whole())
    }

    /// A query in which this table is called `df`.
    pub fn sql(&self, query: &str, values: &[Value<'static>]) -> Result<Self> {
        super::sql::query(query, values, &["df"], |_| Ok(self.clone()))
    }
}
