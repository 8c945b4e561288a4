//! Splits an aggregate with one `DISTINCT` argument in two, so that both halves can combine.
//!
//! ```text
//! count(DISTINCT u), sum(x) by k      =>      count(u), sum(s) by k
//!                                               s = sum(x) by k, u
//! ```
//!
//! Any other `DISTINCT` is left to the aggregate operator, which then gets its rows uncombined.

use arrow::datatypes::DataType;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Expr, lit};
use itertools::Itertools;

use crate::bind::cast;
use crate::error::Result;
use crate::functions::LIBRARY;
use crate::rel::Rel;
use crate::var::{Var, Vars};

pub(super) fn apply(rel: Rel, vars: &mut Vars) -> Result<Rel> {
    let rel = rel.map_inputs(|input| apply(input, vars))?;
    let Rel::Aggregate { calls, .. } = &rel else { return Ok(rel) };
    let Some(arguments) = only_distinct_arguments(calls) else { return Ok(rel) };
    let Rel::Aggregate { input, keys, calls } = rel else { unreachable!() };

    let (mut below, mut above, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    for (var, mut call) in calls {
        let Expr::AggregateFunction(AggregateFunction { func, params }) = &mut call else {
            unreachable!()
        };
        if std::mem::take(&mut params.distinct) {
            above.push((var, call));
            continue;
        }
        let (name, part) = (func.name().to_owned(), vars.add_like(var));
        below.push((part, call));
        if name == "count" {
            let sum = LIBRARY.call("sum", vec![vars.expr(part)]);
            let total = vars.add_for("count", &sum)?;
            above.push((total, sum));
            let count = cast(vars.expr(total), &DataType::Int64, vars)?;
            counts.push((var, LIBRARY.call("coalesce", vec![count, lit(0_i64)])));
        } else {
            above.push((var, LIBRARY.call(&name, vec![vars.expr(part)])));
        }
    }
    Ok(input
        .aggregate([keys.clone(), arguments].concat(), below)
        .aggregate(keys, above)
        .extend(counts))
}

/// The arguments that all `DISTINCT` calls share, if the other calls can be taken in two parts.
fn only_distinct_arguments(calls: &[(Var, Expr)]) -> Option<Vec<Var>> {
    let mut arguments = Vec::new();
    for (_, call) in calls {
        let Expr::AggregateFunction(AggregateFunction { func, params }) = call else { return None };
        let splits = match params.distinct {
            true => params.filter.is_none() && params.order_by.is_empty(),
            false => matches!(func.name(), "count" | "sum" | "min" | "max"),
        };
        if !splits {
            return None;
        }
        if params.distinct {
            arguments.push(params.args.iter().filter_map(Var::of).collect_vec());
        }
    }
    arguments.into_iter().all_equal_value().ok().filter(|arguments| !arguments.is_empty())
}
