//! Binds `UNION`, `INTERSECT` and `EXCEPT`.

use arrow::datatypes::DataType;
use datafusion::logical_expr::Expr;
use itertools::Itertools;
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier, Spanned};

use super::scope::Named;
use super::{Binder, Bound, cast};
use crate::error::{PlanError, Result};
use crate::rel::{JoinKind, Rel};
use crate::types::{common_type, sql_type_name};
use crate::var::Var;

impl Binder<'_> {
    pub(super) fn set_expr(&mut self, body: &SetExpr) -> Result<Bound> {
        match body {
            SetExpr::Select(select) => self.select(select, None),
            SetExpr::Query(query) => self.query(query),
            SetExpr::Values(values) => self.values(values, None),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let all = match set_quantifier {
                    SetQuantifier::All => true,
                    SetQuantifier::Distinct | SetQuantifier::None => false,
                    by_name => return Err(PlanError::unsupported(format!("{op} {by_name}"))),
                };
                let sides = [self.set_expr(left)?, self.set_expr(right)?];
                self.set_operation(*op, all, sides).map_err(|error| error.at(right.span()))
            }
            other => {
                Err(PlanError::unsupported(format!("{other} inside a query")).at(other.span()))
            }
        }
    }

    /// The type of a column that holds all of `values`.
    pub(super) fn shared_type<'e>(
        &self,
        values: impl Iterator<Item = &'e Expr>,
        clause: &str,
    ) -> Result<DataType> {
        let mut shared = DataType::Null;
        for value in values {
            let own = self.plan.vars.type_of(value)?;
            shared = common_type(&shared, &own).ok_or_else(|| {
                PlanError::new(format!(
                    "{clause} cannot put {} and {} in one column",
                    sql_type_name(&shared),
                    sql_type_name(&own)
                ))
            })?;
        }
        Ok(shared)
    }

    fn set_operation(&mut self, op: SetOperator, all: bool, sides: [Bound; 2]) -> Result<Bound> {
        let names = sides[0].scope.columns.iter().map(|column| column.name.clone()).collect_vec();
        let [(left, left_vars), (right, right_vars)] = self.line_up(op, sides)?;
        let (rel, vars) = if op == SetOperator::Union {
            let vars = left_vars.iter().map(|var| self.plan.vars.add_like(*var)).collect_vec();
            // A chain of unions becomes one node, however long it is.
            let mut inputs = match left {
                Rel::Union { inputs, vars } if vars == left_vars => inputs,
                other => vec![(other, left_vars)],
            };
            inputs.push((right, right_vars));
            let union = Rel::Union { inputs, vars: vars.clone() };
            (if all { union } else { union.aggregate(vars.clone(), Vec::new()) }, vars)
        } else {
            let kind = if op == SetOperator::Intersect { JoinKind::Semi } else { JoinKind::Anti };
            let mut on = self.plan.same_values(&left_vars, &right_vars);
            let rel = if all {
                // The nth copy of a row on the left pairs off with the nth on the right.
                let (left, left_copy) = self.plan.number_rows(left, left_vars.clone(), Vec::new());
                let (right, right_copy) = self.plan.number_rows(right, right_vars, Vec::new());
                on.extend(self.plan.same_values(&[left_copy], &[right_copy]));
                left.join(kind, right, on)
            } else {
                left.aggregate(left_vars.clone(), Vec::new()).join(kind, right, on)
            };
            (rel, left_vars)
        };
        Ok(Bound {
            rel,
            scope: names.into_iter().zip(vars).map(|(name, var)| Named::new(name, var)).collect(),
        })
    }

    /// Casts the columns of both sides to the types that they share.
    fn line_up(&mut self, op: SetOperator, sides: [Bound; 2]) -> Result<[(Rel, Vec<Var>); 2]> {
        let [left, right] = [&sides[0], &sides[1]].map(|side| side.scope.vars());
        if left.len() != right.len() {
            return Err(PlanError::new(format!(
                "the sides of {op} have {} and {} columns",
                left.len(),
                right.len()
            )));
        }
        let mut types = Vec::new();
        for pair in left.into_iter().zip(right) {
            let values = [pair.0, pair.1].map(|var| self.plan.vars.expr(var));
            types.push(self.shared_type(values.iter(), &op.to_string())?);
        }
        let [left, right] = sides.map(|Bound { mut rel, scope }| {
            let vars = &self.plan.vars;
            let columns = scope.vars().into_iter().zip(&types);
            let columns = columns.map(|(var, to)| cast(vars.expr(var), to, vars)).try_collect()?;
            let columns = self.plan.materialize(&mut rel, columns)?;
            Ok::<_, PlanError>((rel, columns))
        });
        Ok([left?, right?])
    }
}
