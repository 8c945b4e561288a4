//! Folds constants, and puts conditions in the form that later rules look for.
//!
//! ```text
//! filter d::TIMESTAMP < DATE '1995-01-01' + INTERVAL 1 YEAR      filter d < '1996-01-01'
//! filter (a = b AND x > 1) OR (a = b AND y > 1)              =>  filter a = b, x > 1 OR y > 1
//! filter found OR NULL                                           filter found
//! ```

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::simplify::{SimplifyContext, SimplifyContextBuilder};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{BinaryExpr, Expr, lit};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use itertools::Itertools;

use crate::error::Result;
use crate::functions::LIBRARY;
use crate::rel::Rel;
use crate::var::{Vars, replace_parts, vars_in};

/// Made once for a statement, so that `now()` is the same throughout it.
pub(crate) struct Simplifier {
    started: SimplifyContext,
}

impl Default for Simplifier {
    fn default() -> Self {
        Simplifier { started: SimplifyContext::builder().with_current_time().build() }
    }
}

impl Simplifier {
    pub fn simplify(&self, expr: Expr, vars: &Vars) -> Result<Expr> {
        match &expr {
            Expr::Column(_) | Expr::Literal(..) => return Ok(expr),
            // What a long list of VALUES consists of.
            Expr::Cast(cast) if let Expr::Literal(value, _) = &*cast.expr => {
                return Ok(lit(value.cast_to(cast.field.data_type())?));
            }
            _ => {}
        }
        let context = SimplifyContextBuilder::default()
            .with_schema(Arc::new(vars.df_schema(&vars_in([&expr]))))
            .with_config_options(LIBRARY.options.clone())
            .with_query_execution_start_time(self.started.query_execution_start_time());
        let simplifier = ExprSimplifier::new(context.build());
        let data_type = vars.type_of(&expr)?;
        let simple = match expr {
            // A call must stay a call, whatever its function would rather be.
            Expr::AggregateFunction(_) | Expr::WindowFunction(_) => {
                return Ok(expr
                    .map_children(|arg| simplifier.simplify(arg).map(Transformed::yes))?
                    .data);
            }
            other => {
                replace_parts(simplifier.simplify(other)?, |part| compare_as_dates(part, vars))
            }
        };
        // Some of DataFusion's rewrites trade one string type for another.
        crate::bind::cast(simple, &data_type, vars)
    }

    pub(super) fn apply(&self, rel: Rel, vars: &Vars) -> Result<Rel> {
        let conditions = |conditions: Vec<Expr>| -> Result<Vec<Expr>> {
            let conjuncts = conditions.into_iter().map(|condition| self.condition(condition, vars));
            conjuncts.flatten_ok().filter_ok(|conjunct| *conjunct != lit(true)).collect()
        };
        Ok(match rel.map_inputs(|input| self.apply(input, vars))? {
            Rel::Filter { input, predicates } => input.filter(conditions(predicates)?),
            Rel::Join(mut join) => {
                join.on = conditions(join.on)?;
                Rel::Join(join)
            }
            other => other.map_exprs(|expr| self.simplify(expr, vars))?,
        })
    }

    fn condition(&self, condition: Expr, vars: &Vars) -> Result<Vec<Expr>> {
        let mut simple = self.simplify(condition, vars)?;
        if unknown_to_false(&mut simple) {
            simple = self.simplify(simple, vars)?;
        }
        Ok(split_conjunction_owned(simple))
    }
}

/// Among the ANDs and ORs at the top of a condition, NULL keeps the same rows as false.
fn unknown_to_false(condition: &mut Expr) -> bool {
    match condition {
        Expr::BinaryExpr(binary) if binary.op.is_logic_operator() => {
            unknown_to_false(&mut binary.left) | unknown_to_false(&mut binary.right)
        }
        Expr::Literal(value, _) if value.is_null() => {
            *condition = lit(false);
            true
        }
        _ => false,
    }
}

/// A date that is compared with a midnight need not become a timestamp first.
fn compare_as_dates(expr: &Expr, vars: &Vars) -> Option<Expr> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return None };
    let (Expr::Cast(cast), Expr::Literal(moment, _)) = (&**left, &**right) else { return None };
    let naive = matches!(moment.data_type(), DataType::Timestamp(_, None));
    if !naive || op.negate().is_none() || vars.type_of(&cast.expr).ok()? != DataType::Date32 {
        return None;
    }
    let date = moment.cast_to(&DataType::Date32).ok()?;
    let is_midnight = date.cast_to(&moment.data_type()).ok()? == *moment;
    is_midnight
        .then(|| Expr::BinaryExpr(BinaryExpr::new(cast.expr.clone(), *op, Box::new(lit(date)))))
}
