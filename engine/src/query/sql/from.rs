//! The `from` and `where` of a query.

use super::join::{Kind, join};
use super::planner::Planner;
use super::scope::{Field, Scope};
use super::text::{refuse, refuse_rest};
use super::{contains, is_aggregate, unquote};
use crate::query::groups::Coder;
use crate::query::{named, run};
use polars::prelude::{Expr, IntoLazy, LazyFrame, Schema, coalesce, df};
use rprof_model::{Result, error};
use sqlparser::ast::{
    self, BinaryOperator, Ident, JoinConstraint, JoinOperator, SetExpr, TableAlias, TableFactor,
    TableWithJoins,
};
use std::mem::take;

/// Rows, and the names that a query has for their columns.
pub struct Relation {
    pub rows: LazyFrame,
    pub scope: Scope,
    pub coder: Option<Coder>,
}

impl Relation {
    pub fn schema(&mut self) -> Result<Schema> {
        run::guarded(|| self.rows.collect_schema()).map(|schema| (*schema).clone())
    }
}

/// The parts of a condition that are joined by `and`.
fn conjuncts(condition: ast::Expr) -> Vec<ast::Expr> {
    let (mut parts, mut left_over) = (Vec::new(), vec![condition]);
    while let Some(part) = left_over.pop() {
        match part {
            ast::Expr::BinaryOp { left, op: BinaryOperator::And, right } => left_over.extend([*right, *left]),
            ast::Expr::Nested(inner) => left_over.push(*inner),
            other => parts.push(other),
        }
    }
    parts
}

impl Planner<'_> {
    /// Gives each column a name that no other has in the whole statement.
    pub(super) fn relation(
        &mut self,
        mut rows: LazyFrame,
        table: Option<String>,
        mut coder: Option<Coder>,
    ) -> Result<Relation> {
        let schema = run::guarded(|| rows.collect_schema())?;
        let field = |name: &str| Field {
            table: table.clone(),
            name: name.into(),
            column: self.new_name(name),
            is_merged: false,
        };
        let fields: Vec<_> = schema.iter_names().map(|name| &**name).map(field).collect();
        if fields.iter().any(|field| field.name != field.column) {
            coder = None;
            rows = rows.select(
                fields.iter().map(|field| named(&field.name).alias(&field.column)).collect::<Vec<_>>(),
            );
        }
        Ok(Relation { rows, coder, scope: Scope { fields, ..Scope::default() } })
    }

    /// With the names that an alias has for its first columns.
    pub(super) fn renamed(mut rows: LazyFrame, alias: &TableAlias) -> Result<LazyFrame> {
        let schema = run::guarded(|| rows.collect_schema())?;
        if alias.columns.len() > schema.len() {
            return Err(error!("`{alias}` names more columns than the {} that there are", schema.len()));
        }
        let names = alias.columns.iter().map(|column| unquote(&column.name));
        Ok(rows.rename(schema.iter_names().take(names.len()), names, true))
    }

    fn factor(&mut self, mut factor: TableFactor) -> Result<Relation> {
        let ((rows, coder), name, alias) = match &mut factor {
            TableFactor::Table { name, alias, .. } => {
                let (alias, whole) = (alias.take(), name.to_string());
                let name = name.0.last().and_then(|part| part.as_ident()).map(unquote).unwrap_or_default();
                refuse_rest(&factor, &whole)?;
                (self.table(&name)?, Some(name), alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                ((self.query((**subquery).clone())?, None), None, alias.take())
            }
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return self.joined((**table_with_joins).clone());
            }
            other => return Err(refuse(other)),
        };
        match alias {
            Some(alias) => {
                let coder = coder.filter(|_| alias.columns.is_empty());
                self.relation(Self::renamed(rows, &alias)?, Some(unquote(&alias.name)), coder)
            }
            None => self.relation(rows, name, coder),
        }
    }

    fn joined(&mut self, tables: TableWithJoins) -> Result<Relation> {
        use JoinOperator as Sql;
        let mut left = self.factor(tables.relation)?;
        for next in tables.joins {
            let (kind, constraint) = match next.join_operator.clone() {
                Sql::Join(JoinConstraint::None) | Sql::Inner(JoinConstraint::None) => {
                    return Err(
                        error!("`{next}` needs `on` or `using`").help("for every pair, write `cross join`")
                    );
                }
                Sql::Join(on) | Sql::Inner(on) | Sql::CrossJoin(on) => (Kind::Inner, on),
                Sql::Left(on) | Sql::LeftOuter(on) => (Kind::Left, on),
                Sql::Right(on) | Sql::RightOuter(on) => (Kind::Right, on),
                Sql::FullOuter(on) => (Kind::Full, on),
                Sql::Semi(on) | Sql::LeftSemi(on) => (Kind::Semi, on),
                Sql::Anti(on) | Sql::LeftAnti(on) => (Kind::Anti, on),
                _ => return Err(refuse(next)),
            };
            let right = self.factor(next.relation)?;
            left = self.join(left, right, kind, constraint)?;
        }
        Ok(left)
    }

    fn join(
        &mut self,
        mut left: Relation,
        mut right: Relation,
        kind: Kind,
        on: JoinConstraint,
    ) -> Result<Relation> {
        let shared: Vec<Ident> = match &on {
            JoinConstraint::Using(names) => {
                names.iter().filter_map(|name| name.0.last()?.as_ident().cloned()).collect()
            }
            JoinConstraint::Natural => {
                let names = left.scope.visible(None)?.into_iter().map(|field| Ident::new(&field.name));
                names.filter(|name| right.scope.field(None, name).is_ok()).collect()
            }
            _ => Vec::new(),
        };
        let mut both =
            Scope { fields: [&left.scope.fields[..], &right.scope.fields].concat(), ..Scope::default() };
        let (mut conditions, mut merged) = (Vec::new(), Vec::new());
        for name in &shared {
            let pair = [left.scope.field(None, name)?, right.scope.field(None, name)?];
            let [a, b] = pair.map(|field| named(&field.column));
            conditions.push(a.clone().eq(b.clone()));
            let column = match kind {
                Kind::Full => self.new_name(&pair[0].name),
                _ => pair[usize::from(kind == Kind::Right)].column.clone(),
            };
            merged.extend((kind == Kind::Full).then(|| coalesce(&[a, b]).alias(&column)));
            let is_of_pair =
                |field: &Field| !field.is_merged && pair.iter().any(|one| one.column == field.column);
            let at = both.fields.iter().position(is_of_pair).unwrap_or_default();
            both.fields.iter_mut().for_each(|field| field.is_merged |= is_of_pair(field));
            both.fields.insert(at, Field { table: None, column, ..pair[0].clone() });
        }
        if let JoinConstraint::On(condition) = on {
            conditions = self.conditions(conjuncts(condition), &both, [&mut left, &mut right])?;
        }
        let rows = join(left.rows.clone(), right.rows, kind, conditions)?;
        Ok(match kind {
            Kind::Semi | Kind::Anti => Relation { rows, ..left },
            _ => Relation { rows: rows.with_columns(merged), scope: both, coder: None },
        })
    }

    fn conditions<const N: usize>(
        &mut self,
        written: Vec<ast::Expr>,
        scope: &Scope,
        over: [&mut Relation; N],
    ) -> Result<Vec<Expr>> {
        let mut schema = Schema::default();
        for relation in over {
            schema.merge(relation.schema()?);
        }
        let condition = |written: ast::Expr| {
            let resolved = self.resolve(&written, scope)?;
            self.translator(&schema).condition(&resolved, &written)
        };
        written.into_iter().map(condition).collect()
    }

    pub(super) fn from(&mut self, tables: Vec<TableWithJoins>) -> Result<Relation> {
        let mut tables = tables.into_iter();
        let Some(first) = tables.next() else {
            let one_row = run::guarded(|| df!(" " => [true]))?.lazy();
            return Ok(Relation { rows: one_row, scope: Scope::default(), coder: None });
        };
        tables.try_fold(self.joined(first)?, |left, tables| {
            let right = self.joined(tables)?;
            self.join(left, right, Kind::Inner, JoinConstraint::None)
        })
    }

    /// An `exists` that every row has to pass is a join, and so may refer to that row.
    pub(super) fn filtered(&mut self, mut relation: Relation, condition: ast::Expr) -> Result<Relation> {
        let (mut plain, mut joins) = (Vec::new(), Vec::new());
        for part in conjuncts(condition) {
            if let ast::Expr::Exists { subquery, negated } = &part
                && let SetExpr::Select(select) = &*subquery.body
                && !contains(&select.projection, is_aggregate)
            {
                let mut rest = select.clone();
                let (from, condition) = (take(&mut rest.from), rest.selection.take());
                rest.projection.clear();
                if rest.to_string().trim() == "SELECT" && subquery.to_string() == select.to_string() {
                    joins.push((from, condition, if *negated { Kind::Anti } else { Kind::Semi }));
                    continue;
                }
            }
            plain.push(part);
        }
        let scope = relation.scope.clone();
        if let Some(all) = self.conditions(plain, &scope, [&mut relation])?.into_iter().reduce(Expr::and) {
            relation.rows = relation.rows.filter(all);
        }
        for (from, condition, kind) in joins {
            let mut inner = self.from(from)?;
            let both = Scope { outer: Some(scope.clone().into()), ..inner.scope.clone() };
            let written = condition.map(conjuncts).unwrap_or_default();
            let conditions = self.conditions(written, &both, [&mut relation, &mut inner])?;
            relation.rows = join(relation.rows, inner.rows, kind, conditions)?;
        }
        Ok(relation)
    }
}
