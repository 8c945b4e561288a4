//! Sorts a task's rows in memory, or keeps the top few. What does not fit goes to the library's sort.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch, Scalar, UInt32Array};
use arrow::compute::kernels::cmp::{gt_eq, lt_eq};
use arrow::compute::{filter_record_batch, is_null, or_kleene, take_record_batch};
use arrow::datatypes::SchemaRef;
use arrow::row::Rows;
use howdah_planner::pipeline::SortColumn;

use super::{Context, library};
use crate::batches::{BATCH_ROWS, Batches, compact, merge, slices};
use crate::error::Result;
use crate::memory::{Buffered, buffer};
use crate::shuffle::SortKeys;

/// So many bytes of a key are sorted as part of a number, beside the row's position.
const PREFIX_BYTES: usize = 12;

/// How far into the keys to look for bytes that tell them apart.
const SEARCHED_BYTES: usize = 64;

/// Rows with equal keys keep their order.
pub(super) fn sort(
    context: &Arc<Context>,
    input: Batches,
    schema: &SchemaRef,
    columns: &[SortColumn],
    fetch: Option<usize>,
) -> Result<Batches> {
    let keys = SortKeys::new(columns, schema)?;
    if let Some(fetch) = fetch {
        return Ok(Box::new(
            slices(top(context, input, schema, &keys, &columns[0], fetch)?).map(Ok),
        ));
    }
    let (rows, held) = match buffer(input, schema, &context.node.budget, "a sort")? {
        Buffered::Whole(rows, held) => (rows, held),
        Buffered::TooLarge(input) => return library::sort(context, input, schema, columns),
    };
    let order = UInt32Array::from(order_of(&keys.of(&rows)?));
    Ok(Box::new((0..order.len()).step_by(BATCH_ROWS).map(move |start| {
        let _held = &held;
        Ok(take_record_batch(&rows, &order.slice(start, BATCH_ROWS.min(order.len() - start)))?)
    })))
}

fn top(
    context: &Context,
    input: Batches,
    schema: &SchemaRef,
    keys: &SortKeys,
    first: &SortColumn,
    fetch: usize,
) -> Result<RecordBatch> {
    let held = context.node.budget.reservation("the top rows of a sort");
    let best_of = |candidates: Vec<RecordBatch>| {
        let rows = merge(schema, candidates)?;
        let mut order = order_of(&keys.of(&rows)?);
        order.truncate(fetch);
        let best = compact(&take_record_batch(&rows, &UInt32Array::from(order))?)?;
        held.resize(best.get_array_memory_size());
        Ok(best)
    };
    let column = schema.index_of(&first.column)?;
    let (mut candidates, mut count, mut worst) = (Vec::new(), 0, None);
    for batch in input {
        let mut batch = batch?;
        if let Some(worst) = &worst {
            let values = batch.column(column);
            let as_good =
                if first.descending { gt_eq(values, worst)? } else { lt_eq(values, worst)? };
            let as_good =
                if first.nulls_first { or_kleene(&as_good, &is_null(values)?)? } else { as_good };
            batch = filter_record_batch(&batch, &as_good)?;
        }
        count += batch.num_rows();
        candidates.extend((batch.num_rows() > 0).then(|| compact(&batch)).transpose()?);
        if count >= 2 * fetch + BATCH_ROWS / 8 {
            let best: RecordBatch = best_of(candidates)?;
            let last = best.column(column).slice(fetch - 1, 1);
            worst = (last.logical_null_count() == 0 && !last.data_type().is_nested())
                .then(|| Scalar::new(last));
            (candidates, count) = (vec![best], fetch);
        }
    }
    best_of(candidates)
}

/// The positions of `keys` in ascending order.
///
/// Most bytes of most keys are the same in every row. The first few that are not make a number,
/// and numbers sort several times faster than byte strings do.
fn order_of(keys: &Rows) -> Vec<u32> {
    let Some(model) = keys.iter().next().map(|key| key.data()) else { return Vec::new() };
    let (mut differing, mut shortest, mut longest) = ([0_u8; SEARCHED_BYTES], usize::MAX, 0);
    for key in keys.iter().map(|key| key.data()) {
        differing.iter_mut().zip(key.iter().zip(model)).for_each(|(bits, (a, b))| *bits |= a ^ b);
        (shortest, longest) = (shortest.min(key.len()), longest.max(key.len()));
    }
    let telling: Vec<usize> = (0..longest.min(SEARCHED_BYTES))
        .filter(|at| *at >= shortest || differing[*at] != 0)
        .collect();
    let is_whole = telling.len() <= PREFIX_BYTES && longest <= SEARCHED_BYTES;
    let telling = &telling[..telling.len().min(PREFIX_BYTES)];

    // No key is the start of another, so filling up with zeros changes no order.
    let prefix = |key: &[u8]| {
        telling
            .iter()
            .fold(0, |prefix, at| prefix << 8 | u128::from(key.get(*at).copied().unwrap_or(0)))
    };
    let mut entries: Vec<u128> =
        keys.iter().zip(0..).map(|(key, row)| prefix(key.data()) << 32 | row).collect();
    entries.sort_unstable();
    if !is_whole {
        for ties in entries.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            ties.sort_by_key(|entry| keys.row(*entry as u32 as usize));
        }
    }
    entries.into_iter().map(|entry| entry as u32).collect()
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, Int64Array, StringViewArray};
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn order_is_that_of_a_stable_sort(
            rows in prop::collection::vec((prop::option::of("(x{70})?[\\x00a]{0,20}"), prop_oneof![-2..2_i64, any::<i64>()]), 0..60),
        ) {
            let texts: ArrayRef = Arc::new(rows.iter().map(|row| row.0.as_ref()).collect::<StringViewArray>());
            let numbers: ArrayRef = Arc::new(rows.iter().map(|row| row.1).collect::<Int64Array>());
            let batch = RecordBatch::try_from_iter_with_nullable([("text", texts, true), ("number", numbers, true)]).unwrap();
            let by = |names: &[&str]| {
                let key = |name: &&str| SortColumn { column: (*name).to_owned(), descending: false, nulls_first: true };
                order_of(&SortKeys::new(&names.iter().map(key).collect_vec(), batch.schema_ref()).unwrap().of(&batch).unwrap())
            };
            let positions = || 0..rows.len() as u32;
            prop_assert_eq!(by(&["text", "number"]), positions().sorted_by_key(|row| &rows[*row as usize]).collect_vec());
            prop_assert_eq!(by(&["number"]), positions().sorted_by_key(|row| rows[*row as usize].1).collect_vec());
        }
    }
}
