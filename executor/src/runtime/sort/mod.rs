//! Sorts a task's rows: in memory if they fit, else as runs on disk that are merged.

mod order;
mod runs;
mod top;

use std::sync::Arc;

use arrow::array::UInt32Array;
use arrow::compute::take_record_batch;
use arrow::datatypes::SchemaRef;
use howdah_planner::pipeline::SortColumn;

pub(super) use top::Cutoff;

use super::{Context, rowwise};
use crate::batches::{BATCH_ROWS, Batches, merge};
use crate::error::Result;
use crate::memory::Buffer;
use crate::shuffle::SortKeys;
use order::order_of;
use runs::Runs;

/// Rows with equal keys keep their order.
pub(super) fn sort(
    context: &Arc<Context>,
    mut input: Batches,
    schema: &SchemaRef,
    columns: &[SortColumn],
    fetch: Option<usize>,
    is_after_scan: bool,
) -> Result<Batches> {
    let keys = Arc::new(SortKeys::new(columns, schema)?);
    if let Some(fetch) = fetch {
        input = top::candidates(context, input, schema, &keys, &columns[0], fetch, is_after_scan)?;
    }
    let mut runs = Runs::new(context.clone(), keys.clone());
    loop {
        let mut buffer = Buffer::new(&context.node.budget, "a sort");
        let is_last = buffer.fill(&mut input)?;
        let sorted = sort_buffer(buffer, schema, &keys)?;
        if is_last {
            return Ok(rowwise::limit(runs.merge_with(sorted)?, 0, fetch));
        }
        runs.add(sorted)?;
    }
}

fn sort_buffer(
    Buffer { batches, held }: Buffer,
    schema: &SchemaRef,
    keys: &SortKeys,
) -> Result<Batches> {
    let rows = merge(schema, batches)?;
    let order = UInt32Array::from(order_of(&keys.of(&rows)?));
    Ok(Box::new((0..order.len()).step_by(BATCH_ROWS).map(move |start| {
        let _held = &held;
        Ok(take_record_batch(&rows, &order.slice(start, BATCH_ROWS.min(order.len() - start)))?)
    })))
}
