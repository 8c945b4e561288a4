//! Values as bits: masks of rows, and bytes read as a word.

use arrow::array::{Array, BooleanArray};
use arrow::buffer::BooleanBuffer;

/// Takes NULL as false.
pub(crate) fn truths(values: &BooleanArray) -> BooleanBuffer {
    values.nulls().map_or_else(|| values.values().clone(), |valid| values.values() & valid.inner())
}

/// One bit for each of `values`.
#[inline]
pub(crate) fn pack<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    let byte = |values: &[T]| {
        values
            .iter()
            .enumerate()
            .fold(0_u8, |byte, (bit, value)| byte | u8::from(test(*value)) << bit)
    };
    let (whole, rest) = values.as_chunks::<8>();
    let bytes: Vec<u8> = whole.iter().map(|eight| byte(eight)).chain([byte(rest)]).collect();
    BooleanBuffer::new(bytes.into(), 0, values.len())
}

/// The first `N` bytes of `bytes`, filled up with zeros.
#[inline]
pub(crate) fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
}
