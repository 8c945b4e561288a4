//! Applies a scan's filters one by one, asking for each column only when it is needed.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::SchemaRef;
use howdah_planner::pipeline::{Scan, ScanFilter};

use super::key_set::KeySet;
use crate::batches::{BATCH_ROWS, assemble, names, positions};
use crate::error::Result;
use crate::pruning::Pruner;
use crate::runtime::context::Context;
use crate::runtime::rowwise::{Evaluator, select};

/// A key filter is dropped if, after this many rows, it has passed more than this share of them.
const TRIAL_ROWS: usize = 8 * BATCH_ROWS;
const PASSED_SHARE_MAX: f64 = 0.8;

enum Filter {
    Predicate(Evaluator),
    Keys([usize; 1], KeySet),
}

impl Filter {
    fn reads(&self) -> &[usize] {
        match self {
            Filter::Predicate(predicate) => &predicate.reads,
            Filter::Keys(column, _) => column,
        }
    }
}

/// A scan's filters, ready for all its tasks on a node.
pub(super) struct Filters {
    pub schema: SchemaRef,
    pub pruner: Option<Pruner>,
    filters: Vec<Filter>,
    output: SchemaRef,
    output_columns: Vec<usize>,
}

impl Filters {
    pub fn new(context: &Context, scan: &Scan) -> Result<Filters> {
        let mut filters = Vec::new();
        for filter in &scan.filters {
            match filter {
                ScanFilter::Predicate(predicate) => {
                    filters.push(Filter::Predicate(Evaluator::new(predicate, &scan.schema)?))
                }
                // Collecting more keys than there are rows to test would cost more than it saves.
                ScanFilter::Keys { build, .. }
                    if context.task.plan.rows(build) >= scan.table_rows => {}
                ScanFilter::Keys { column, build, key } => {
                    let column = scan.schema.index_of(column)?;
                    filters.extend(
                        KeySet::build(context, build, *key)?
                            .map(|keys| Filter::Keys([column], keys)),
                    );
                }
            }
        }
        let output_columns = positions(&scan.schema, names(&scan.output))?;
        Ok(Filters {
            schema: scan.schema.clone(),
            pruner: Pruner::new(scan),
            filters,
            output: scan.output.clone(),
            output_columns,
        })
    }

    /// Each key set, with the column that it tests.
    pub fn key_sets(&self) -> impl Iterator<Item = (usize, &KeySet)> {
        self.filters.iter().filter_map(|filter| match filter {
            Filter::Keys([column], keys) => Some((*column, keys)),
            Filter::Predicate(_) => None,
        })
    }

    pub fn passes_nothing(&self) -> bool {
        self.key_sets().any(|(_, keys)| keys.is_empty())
    }
}

/// One task's use of the filters.
pub(super) struct Sieve {
    pub filters: Arc<Filters>,
    /// For each filter, the rows that it has tested and passed.
    tallies: Vec<(usize, usize)>,
}

impl Sieve {
    pub fn new(filters: Arc<Filters>) -> Sieve {
        Sieve { tallies: vec![(0, 0); filters.filters.len()], filters }
    }

    /// The output columns of those of so many `rows` that pass. `read` gives a column for the listed
    /// rows, or for all; it is called at most once for each column.
    pub fn apply(
        &mut self,
        mut rows: usize,
        mut read: impl FnMut(usize, Option<&[u32]>) -> Result<ArrayRef>,
    ) -> Result<RecordBatch> {
        let Filters { schema, filters, output, output_columns, .. } = &*self.filters;
        let mut columns: Vec<Option<ArrayRef>> = vec![None; schema.fields().len()];
        let mut picks: Option<Vec<u32>> = None;
        let mut load =
            |columns: &mut [Option<ArrayRef>], wanted: &[usize], picks: Option<&[u32]>| {
                let column = |at: &usize| match &mut columns[*at] {
                    Some(column) => Ok(column.clone()),
                    unread => Ok(unread.insert(read(*at, picks)?).clone()),
                };
                wanted.iter().map(column).collect::<Result<Vec<ArrayRef>>>()
            };
        for (at, (filter, (tested, passed))) in filters.iter().zip(&mut self.tallies).enumerate() {
            let mask: BooleanBuffer = match filter {
                Filter::Predicate(predicate) => {
                    predicate.test(load(&mut columns, &predicate.reads, picks.as_deref())?, rows)?
                }
                Filter::Keys(..)
                    if *tested >= TRIAL_ROWS
                        && *passed as f64 > PASSED_SHARE_MAX * *tested as f64 =>
                {
                    continue;
                }
                Filter::Keys(column, keys) => {
                    keys.test(&load(&mut columns, column, picks.as_deref())?[0])?
                }
            };
            let passing = mask.count_set_bits();
            (*tested, *passed) = (*tested + rows, *passed + passing);
            if passing == 0 {
                return Ok(RecordBatch::new_empty(output.clone()));
            } else if passing == rows {
                continue;
            }

            rows = passing;
            let mut narrowed = Vec::with_capacity(rows);
            match &picks {
                None => narrowed.extend(mask.set_indices_u32()),
                Some(picks) => narrowed.extend(mask.set_indices().map(|row| picks[row])),
            }
            picks = Some(narrowed);
            let later = filters[at + 1..].iter().flat_map(Filter::reads).chain(output_columns);
            for (position, column) in columns.iter_mut().enumerate() {
                let still_needed =
                    column.take().filter(|_| later.clone().any(|needed| *needed == position));
                *column = still_needed
                    .map(|column| select(&[column], &mask))
                    .transpose()?
                    .and_then(|mut one| one.pop());
            }
        }
        assemble(output, load(&mut columns, output_columns, picks.as_deref())?, rows)
    }
}
