//! Finds the order of rows from their keys in Arrow's row format.

use arrow::row::Rows;

/// So many bytes of a key are sorted as part of a number, beside the row's position.
const PREFIX_BYTES: usize = 12;

/// How far into the keys to look for bytes that tell them apart.
const SEARCHED_BYTES: usize = 64;

/// The positions of `keys` in ascending order.
///
/// Most bytes of most keys are the same in every row. The first few that are not make a number,
/// and numbers sort several times faster than byte strings do.
pub(super) fn order_of(keys: &Rows) -> Vec<u32> {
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
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
    use howdah_planner::pipeline::SortColumn;
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::*;
    use crate::shuffle::SortKeys;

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
