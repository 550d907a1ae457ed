//! The dataframe: a lazy polars frame that knows its columns' units, and runs at most once.

mod describe;
pub(crate) mod groups;
pub(crate) mod intervals;
mod joins;
mod read;
pub(crate) mod run;
pub(crate) mod sql;
mod value;
mod verbs;
mod write;

pub use joins::{AsOf, Join};
pub use run::stop_queries_on_ctrl_c;
pub use sql::Expressions;
pub use value::{Rows, Value};
pub use write::Format;

pub(crate) use joins::{SESSION_IDS, time_is_in};
pub(crate) use sql::Units;

use polars::prelude::*;
use rprof_model::{Error, Result, Unit};
use run::Checked;
use std::sync::OnceLock;

/// Builds a polars frame with a row for each item: `columns!(items, |item| "name" => item.name)`.
macro_rules! columns {
    ($items:expr, |$item:pat_param| $($name:expr => $value:expr),+ $(,)?) => {{
        #[allow(unused_variables)]
        let columns = vec![$(Column::new($name.into(), $items.iter().map(|$item| $value).collect::<Vec<_>>())),+];
        $crate::query::run::Checked::checked(DataFrame::new_infer_height(columns))
    }};
}
pub(crate) use columns;

/// The rows that are fetched for a first look at a table which may be huge.
const FIRST_ROWS: usize = 1024;

#[derive(Default)]
struct Cache {
    all: OnceLock<DataFrame>,
    first: OnceLock<DataFrame>,
    length: OnceLock<usize>,
}

/// A table, or the query that will give it.
#[derive(Clone)]
pub struct Dataframe {
    plan: LazyFrame,
    schema: SchemaRef,
    pub(crate) units: Units,
    /// The session whose stack and location ids it holds.
    origin: Option<u64>,
    /// Whether it only picks rows of a file, so that its first rows are cheap and always the same.
    is_scan: bool,
    /// For as long as it has a table's own columns.
    coder: Option<groups::Coder>,
    /// If it is a scan that was then sorted, whose first rows are cheaper than all.
    sorted: Option<Arc<verbs::Sorted>>,
    /// Whether the user chose its length, so that a terminal shows every row.
    pub(crate) is_shown_whole: bool,
    /// Whether `symbol` is shown indented by `depth`.
    pub(crate) is_tree: bool,
    /// The last line, if its rows are shown as a listing of GL calls.
    pub(crate) listing_footer: Option<Arc<str>>,
    /// The sessions that it compares.
    pub(crate) comparison: Option<Arc<crate::analysis::Comparison>>,
    /// What is printed under it.
    pub(crate) caption: Option<Arc<str>>,
    /// What `compare` made of all its metrics.
    pub(crate) outcome: Option<&'static str>,
    cache: Arc<Cache>,
}

impl From<DataFrame> for Dataframe {
    fn from(table: DataFrame) -> Self {
        let cache = Cache { all: table.clone().into(), ..Cache::default() };
        Self { cache: cache.into(), ..Self::with_schema(table.schema().clone(), table.lazy()) }
    }
}

impl Dataframe {
    fn with_schema(schema: SchemaRef, plan: LazyFrame) -> Self {
        let (units, cache) = (Units::default(), Arc::default());
        Self {
            plan,
            schema,
            units,
            origin: None,
            is_scan: false,
            coder: None,
            sorted: None,
            is_shown_whole: false,
            is_tree: false,
            listing_footer: None,
            comparison: None,
            caption: None,
            outcome: None,
            cache,
        }
    }

    /// Checks a query without running it.
    pub(crate) fn new(mut plan: LazyFrame) -> Result<Self> {
        let schema = run::guarded(|| plan.collect_schema())?;
        // polars counts in unsigned integers, whose differences would wrap.
        let unsigned = schema.iter().filter(|(_, kind)| kind.is_unsigned_integer());
        let signed: Vec<_> = unsigned.map(|(name, _)| col(name.clone()).cast(DataType::Int64)).collect();
        if signed.is_empty() {
            Ok(Self::with_schema(schema, plan))
        } else {
            Self::new(plan.with_columns(signed))
        }
    }

    /// A table in which these columns, where it has them, are weights.
    pub(crate) fn weighed(table: DataFrame, names: &[&str], unit: Unit) -> Result<Self> {
        let names: Vec<_> = names.iter().copied().filter(|name| table.schema().contains(name)).collect();
        let Unit::Shifted(digits) = unit else {
            return Ok(Self::from(table).with_units(names.into_iter().map(|name| (name, unit))));
        };
        run::collect(
            table
                .lazy()
                .with_columns(names.into_iter().map(|name| unshifted(name, digits)).collect::<Vec<_>>()),
        )
        .map(Self::from)
    }

    /// A table of a session.
    pub(crate) fn scan(plan: LazyFrame, session: u64) -> Result<Self> {
        Ok(Self { origin: Some(session), is_scan: true, ..Self::new(plan)? })
    }

    /// The next step of this query.
    fn then(&self, plan: LazyFrame) -> Result<Self> {
        Ok(Self {
            units: self.units.clone(),
            origin: self.origin,
            comparison: self.comparison.clone(),
            caption: self.caption.clone(),
            outcome: self.outcome,
            ..Self::new(plan)?
        })
    }

    /// A step that keeps or drops whole rows, in their order.
    fn then_picking(&self, plan: LazyFrame) -> Result<Self> {
        Ok(Self {
            is_scan: self.is_scan,
            coder: self.coder.clone(),
            is_shown_whole: self.is_shown_whole,
            is_tree: self.is_tree,
            listing_footer: self.listing_footer.clone(),
            ..self.then(plan)?
        })
    }

    pub(crate) fn with_coder(self, coder: Option<groups::Coder>) -> Self {
        Self { coder, ..self }
    }

    /// With these columns shown in these units.
    pub fn with_units<'a>(mut self, units: impl IntoIterator<Item = (&'a str, Unit)>) -> Self {
        units.into_iter().for_each(|(name, unit)| self.units.set(name, Some(unit)));
        self
    }

    /// What is printed under it: the basis of a diff, or the conclusion of a comparison.
    pub fn caption(&self) -> Option<&str> {
        self.caption.as_deref()
    }

    /// For a comparison: `regression`, `improvement`, `same` or `too few runs`.
    pub fn outcome(&self) -> Option<&'static str> {
        self.outcome
    }

    /// Whether the user has not chosen its length, so that only its first rows are shown.
    pub fn is_long(&self) -> bool {
        !self.is_shown_whole
    }

    /// To be shown with every row.
    pub fn shown_whole(self) -> Self {
        Self { is_shown_whole: true, ..self }
    }

    pub(crate) fn lazy(&self) -> LazyFrame {
        self.cache.all.get().map_or_else(|| self.plan.clone(), |all| all.clone().lazy())
    }

    /// The names of its columns.
    pub fn columns(&self) -> Vec<String> {
        self.schema.iter_names().map(ToString::to_string).collect()
    }

    pub(crate) fn require(&self, column: &str) -> Result<&DataType> {
        self.schema.get(column).ok_or_else(|| Error::unknown("column", column, self.schema.iter_names()))
    }

    /// Runs the query, unless it has been.
    pub(crate) fn collect(&self) -> Result<&DataFrame> {
        once(&self.cache.all, || {
            // In one piece, so that a row can be found without a search.
            let mut rows = run::collect(self.plan.clone())?;
            rows.rechunk_mut_par();
            Ok(rows)
        })
    }

    /// A table that starts with the first `count` rows, if there are as many.
    pub(crate) fn at_least(&self, count: usize) -> Result<&DataFrame> {
        if !self.is_scan && self.sorted.is_none() || count > FIRST_ROWS || self.cache.all.get().is_some() {
            return self.collect();
        }
        once(&self.cache.first, || run::collect(self.first(FIRST_ROWS as IdxSize)))
    }

    /// The number of rows.
    pub fn count(&self) -> Result<usize> {
        if let Some(sorted) = &self.sorted {
            return sorted.source.count();
        }
        if !self.is_scan || self.cache.all.get().is_some() {
            return Ok(self.collect()?.height());
        }
        let count = || {
            let counted = run::collect(self.plan.clone().select([len()]))?;
            counted.columns()[0].get(0).and_then(|count| count.try_extract()).checked()
        };
        once(&self.cache.length, count).copied()
    }

    /// At least its first `count` rows, or with no count all of them.
    pub fn rows(&self, count: Option<usize>) -> Result<Rows> {
        Ok(Rows(self.at_least(count.unwrap_or(usize::MAX))?.clone()))
    }

    /// The values of one column.
    pub fn column(&self, name: &str) -> Result<Rows> {
        self.require(name)?;
        let mut rows = run::collect(self.repeatable()?.select([named(name)]))?;
        rows.rechunk_mut();
        Ok(Rows(rows))
    }

    /// A plan that is cheap to run again, and gives the same rows each time.
    fn repeatable(&self) -> Result<LazyFrame> {
        Ok(if self.is_scan { self.lazy() } else { self.collect()?.clone().lazy() })
    }
}

/// A column by its exact name. `col` would take `*` and `^…$` as patterns.
pub(crate) fn named(name: &str) -> Expr {
    Expr::Column(name.into())
}

/// The values at the rows that a column of `u32` names.
pub(crate) fn looked_up_in(rows: &str, values: Column) -> Expr {
    let (field, name) = (values.field().into_owned(), values.name().clone());
    named(rows).map(move |rows| values.take(rows.u32()?), move |_, _| Ok(field.clone())).alias(name)
}

/// A column of weights that are held whole, with its point put back. polars would multiply by the
/// reciprocal, which is not exact.
pub(crate) fn unshifted(name: &str, digits: u8) -> Expr {
    let divide = move |column: Column| {
        Ok(column.f64()?.apply_values(|value| value / 10f64.powi(digits.into())).into_column())
    };
    named(name).cast(DataType::Float64).map(divide, |_, field| Ok(field.clone()))
}

/// `OnceLock::get_or_try_init`, which is not stable yet.
pub(crate) fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
