//! Narrows a sort's input to the rows that can be among the first few.

use arrow::array::{Array, ArrayRef, RecordBatch, Scalar, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::{gt_eq, lt_eq};
use arrow::compute::{is_null, or_kleene, take_record_batch};
use arrow::datatypes::SchemaRef;
use howdah_planner::pipeline::SortColumn;

use super::order_of;
use crate::batches::{Batches, assemble, compact, merge, slices};
use crate::bitwise::truths;
use crate::error::Result;
use crate::memory::Buffer;
use crate::runtime::Context;
use crate::runtime::rowwise::select;
use crate::shuffle::SortKeys;

/// The first sort key of the worst row that is still among the top. A row beyond it is of no use.
#[derive(Clone)]
pub(crate) struct Cutoff {
    pub key: SortColumn,
    worst: Scalar<ArrayRef>,
}

impl Cutoff {
    pub fn admits(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        let within = if self.key.descending {
            gt_eq(values, &self.worst)?
        } else {
            lt_eq(values, &self.worst)?
        };
        Ok(truths(&if self.key.nulls_first {
            or_kleene(&within, &is_null(values)?)?
        } else {
            within
        }))
    }
}

/// Rows of `input`, among which are its first `fetch`. They are few, unless memory ran out.
/// A sort that `is_after_scan` has the scan drop what is beyond the cutoff, before it decodes the rest.
pub(super) fn candidates(
    context: &Context,
    mut input: Batches,
    schema: &SchemaRef,
    keys: &SortKeys,
    first: &SortColumn,
    fetch: usize,
    is_after_scan: bool,
) -> Result<Batches> {
    let column = schema.index_of(&first.column)?;
    let new_buffer = || Buffer::new(&context.node.budget, "a sort");
    let (mut buffer, mut count, mut cutoff) = (new_buffer(), 0, None::<Cutoff>);
    while let Some(mut batch) = input.next().transpose()? {
        if let Some(cutoff) = &cutoff {
            let admitted = cutoff.admits(batch.column(column))?;
            batch =
                assemble(schema, select(batch.columns(), &admitted)?, admitted.count_set_bits())?;
        }
        count += batch.num_rows();
        if !buffer.push(&batch)? {
            break;
        }
        if count >= 2 * fetch {
            let best = best_of(merge(schema, buffer.batches)?, keys, fetch)?;
            let last = best.column(column).slice(fetch - 1, 1);
            let is_comparable = last.logical_null_count() == 0 && !last.data_type().is_nested();
            cutoff = is_comparable
                .then(|| Cutoff { key: first.clone(), worst: Scalar::new(last.clone()) });
            if let Some(own) = cutoff.as_ref().filter(|_| is_after_scan) {
                let mut shared = context.built.cutoff.lock();
                if shared
                    .as_ref()
                    .map_or(Ok(true), |shared| shared.admits(&last).map(|within| within.value(0)))?
                {
                    *shared = Some(own.clone());
                }
            }
            buffer.held.free();
            (buffer, count) = (new_buffer(), fetch);
            buffer.push(&best)?;
        }
    }
    Ok(Box::new(buffer.batches.into_iter().flat_map(slices).map(Ok).chain(input)))
}

fn best_of(rows: RecordBatch, keys: &SortKeys, fetch: usize) -> Result<RecordBatch> {
    let mut order = order_of(&keys.of(&rows)?);
    order.truncate(fetch);
    compact(&take_record_batch(&rows, &UInt32Array::from(order))?)
}
