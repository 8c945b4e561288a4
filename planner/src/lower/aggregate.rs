//! Lowers `GROUP BY` and `DISTINCT`: combine, shuffle by the keys, reduce.

use std::sync::Arc;

use arrow::datatypes::{Field, FieldRef, Schema};
use datafusion::logical_expr::Expr;
use itertools::Itertools;

use super::{Flow, Lowering};
use crate::error::{PlanError, Result};
use crate::pipeline::{Aggregate, Operator, Phase, Scalar};
use crate::rel::SortKey;
use crate::var::Var;

impl Lowering<'_> {
    pub(super) fn aggregate(
        &mut self,
        mut flow: Flow,
        keys: Vec<Var>,
        calls: Vec<(Var, Expr)>,
    ) -> Result<Flow> {
        let output = keys.iter().chain(calls.iter().map(|(var, _)| var)).copied().collect_vec();
        let calls =
            calls.into_iter().map(|(var, call)| (self.vars.field(var).clone(), Scalar(call)));
        let mut step = Aggregate {
            phase: Phase::Whole,
            keys: self.names(&keys),
            calls: calls.collect(),
            rows: self.vars.schema(&flow.vars),
        };

        let (mut states, mut needs_rows, mut orders) = (Vec::new(), false, Vec::new());
        for (call, function) in step.functions()? {
            states.extend(function.state_fields()?);
            needs_rows |= call.params.distinct || !function.order_bys().is_empty();
            if function.order_sensitivity().hard_requires() && !function.order_bys().is_empty() {
                orders.push(call.params.order_by.clone());
            }
        }
        if !needs_rows && !flow.spread.groups(&keys) {
            let state = |(at, field): (usize, FieldRef)| {
                Arc::new(Field::new(format!("state {at}"), field.data_type().clone(), true))
            };
            let fields = keys
                .iter()
                .map(|key| self.vars.field(*key).clone())
                .chain(states.into_iter().enumerate().map(state));
            let combine = Aggregate { phase: Phase::Combine, ..step.clone() };
            flow.push(Operator::Aggregate(combine), Arc::new(Schema::new(fields.collect_vec())));
            step.phase = Phase::Reduce;
        }
        flow = self.group(flow, &keys);

        // Most functions order their own values; the others rely on the order of the rows.
        if let Some(order) = orders.first() {
            if !orders.iter().all_equal() {
                return Err(PlanError::unsupported(
                    "more than one ORDER BY among these aggregates",
                ));
            }
            let key = |key: &datafusion::logical_expr::SortExpr| {
                Some(SortKey {
                    var: Var::of(&key.expr)?,
                    descending: !key.asc,
                    nulls_first: key.nulls_first,
                })
            };
            flow = self.sort_each_task(flow, &order.iter().filter_map(key).collect_vec(), None);
        }
        Ok(self.step(flow, Operator::Aggregate(step), output))
    }
}
