//! Finds the blocks or row groups that a scan's predicates rule out by their minimum and maximum.

use std::collections::{HashMap, HashSet};

use arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use howdah_planner::functions::compile;
use howdah_planner::pipeline::{Scan, ScanFilter};
use howdah_storage::Bounds;

/// The time to ready them grows much faster than their number, and any few prune safely.
const PREDICATES_MAX: usize = 64;

pub(crate) struct Pruner {
    predicate: PruningPredicate,
    /// The columns that the predicates read, by name and position in the scan.
    columns: Vec<(String, usize)>,
}

impl Pruner {
    /// Nothing if bounds can tell nothing about this scan.
    pub fn new(scan: &Scan) -> Option<Pruner> {
        let predicates = scan.filters.iter().filter_map(|filter| match filter {
            ScanFilter::Predicate(predicate) => Some(predicate.0.clone()),
            ScanFilter::Keys { .. } => None,
        });
        // DataFusion takes nearly every cast to keep order and value, even one that rounds. Those that
        // do keep them the planner has moved to the constant.
        let casts = |part: &Expr| Ok(matches!(part, Expr::Cast(_) | Expr::TryCast(_)));
        let conjuncts = predicates
            .flat_map(split_conjunction_owned)
            .filter(|conjunct| !conjunct.exists(casts).unwrap_or(true));
        let all = conjunction(conjuncts.take(PREDICATES_MAX))?;
        let columns = all
            .column_refs()
            .into_iter()
            .map(|c| Some((c.name.clone(), scan.schema.index_of(&c.name).ok()?)));
        let columns = columns.collect::<Option<_>>()?;
        let compiled = compile(&all, &DFSchema::try_from(scan.schema.clone()).ok()?).ok()?;
        let predicate = PruningPredicateBuilder::new()
            .with_file_schema(scan.schema.clone())
            .try_build(compiled)
            .ok()?;
        (!predicate.always_true()).then_some(Pruner { predicate, columns })
    }

    /// For each container of so many `rows`, whether it can hold a row that passes. `bounds` gives
    /// what is known of a column of the scan.
    pub fn keeps(&self, rows: Vec<u64>, bounds: impl Fn(usize) -> Option<Bounds>) -> Vec<bool> {
        let bounds = self
            .columns
            .iter()
            .filter_map(|(name, at)| Some((name.as_str(), bounds(*at)?)))
            .collect();
        let known = Known { rows: rows.into(), bounds };
        // Where bounds cannot be judged, the scan finds out for itself.
        self.predicate.prune(&known).unwrap_or_else(|_| vec![true; known.rows.len()])
    }
}

struct Known<'a> {
    rows: UInt64Array,
    bounds: HashMap<&'a str, Bounds>,
}

impl PruningStatistics for Known<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.bounds.get(column.name())?.min.clone())
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        Some(self.bounds.get(column.name())?.max.clone())
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(std::sync::Arc::new(self.bounds.get(column.name())?.nulls.clone()))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(std::sync::Arc::new(self.rows.clone()))
    }

    fn num_containers(&self) -> usize {
        self.rows.len()
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
