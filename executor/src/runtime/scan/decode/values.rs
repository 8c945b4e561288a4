//! Makes Arrow arrays of a page's values.

use std::sync::Arc;

use arrow::array::builder::make_view;
use arrow::array::{
    ArrayRef, Decimal128Array, Float32Array, Float64Array, Int32Array, Int64Array, StringViewArray,
    make_array,
};
use arrow::datatypes::DataType;
use bytes::Bytes;
use parquet::basic::Type;
use parquet::errors::{ParquetError, Result};

/// How a column's values are stored, and what they are to become.
pub(super) struct Shape {
    pub physical: Type,
    pub data_type: DataType,
}

impl Shape {
    pub fn is_supported(&self) -> bool {
        use DataType::*;
        match self.physical {
            Type::INT32 => matches!(self.data_type, Int32 | Date32 | Decimal128(..)),
            Type::INT64 => matches!(self.data_type, Int64 | Timestamp(..) | Decimal128(..)),
            Type::FLOAT | Type::DOUBLE => true,
            Type::BYTE_ARRAY => self.data_type == Utf8View,
            _ => false,
        }
    }

    /// The `picks`, or all, of the `count` values that lie one after the other in `bytes`.
    pub fn plain(&self, bytes: &Bytes, count: usize, picks: Option<&[u32]>) -> Result<ArrayRef> {
        match self.physical {
            Type::BYTE_ARRAY => strings(bytes, count, picks),
            Type::INT32 | Type::FLOAT => self.words(&bytes.as_chunks().0[..count], picks, |word| {
                i32::from_le_bytes(word).into()
            }),
            _ => self.words(&bytes.as_chunks().0[..count], picks, i64::from_le_bytes),
        }
    }

    /// The `picks`, or all, of `stored`, each of which `word` turns into an integer or a float's bits.
    pub fn words<T: Copy>(
        &self,
        stored: &[T],
        picks: Option<&[u32]>,
        word: impl Fn(T) -> i64,
    ) -> Result<ArrayRef> {
        fn gather<T: Copy, V>(
            stored: &[T],
            picks: Option<&[u32]>,
            value: impl Fn(T) -> V,
        ) -> Vec<V> {
            match picks {
                None => stored.iter().map(|stored| value(*stored)).collect(),
                Some(picks) => picks.iter().map(|pick| value(stored[*pick as usize])).collect(),
            }
        }
        let is_decimal = self.data_type.is_decimal();
        let array: ArrayRef = match self.physical {
            Type::FLOAT => Arc::new(Float32Array::from(gather(stored, picks, |v| {
                f32::from_bits(word(v) as u32)
            }))),
            Type::DOUBLE => Arc::new(Float64Array::from(gather(stored, picks, |v| {
                f64::from_bits(word(v) as u64)
            }))),
            Type::INT32 if is_decimal => {
                Arc::new(Decimal128Array::from(gather(stored, picks, |v| {
                    i128::from(word(v) as i32)
                })))
            }
            Type::INT32 => Arc::new(Int32Array::from(gather(stored, picks, |v| word(v) as i32))),
            _ if is_decimal => {
                Arc::new(Decimal128Array::from(gather(stored, picks, |v| i128::from(word(v)))))
            }
            _ => Arc::new(Int64Array::from(gather(stored, picks, word))),
        };
        Ok(make_array(array.to_data().into_builder().data_type(self.data_type.clone()).build()?))
    }
}

/// Views of strings that each follow their length. They share the page's memory.
fn strings(bytes: &Bytes, count: usize, picks: Option<&[u32]>) -> Result<ArrayRef> {
    let damaged = || ParquetError::General("a page of strings is damaged".to_owned());
    let page: &[u8] = bytes;
    u32::try_from(page.len()).map_err(|_| damaged())?;
    // Lengths below 128 are ASCII too, so one quick look settles most pages.
    let is_ascii = page.is_ascii();
    let mut views = Vec::with_capacity(picks.map_or(count, <[u32]>::len));
    let (mut row, mut offset) = (0, 0);
    let mut add = |wanted: usize| loop {
        let length = u32::from_le_bytes(*page.get(offset..)?.first_chunk()?) as usize;
        let start = offset + size_of::<u32>();
        (row, offset) = (row + 1, start + length);
        if row > wanted {
            let value = page
                .get(start..offset)
                .filter(|value| is_ascii || simdutf8::basic::from_utf8(value).is_ok())?;
            views.push(make_view(value, 0, start as u32));
            return Some(());
        }
    };
    let added = match picks {
        None => (0..count).try_for_each(&mut add),
        Some(picks) => picks.iter().try_for_each(|pick| add(*pick as usize)),
    };
    added.ok_or_else(damaged)?;
    // SAFETY: each view was made from a slice of the one buffer, at its offset, and that slice is UTF-8.
    #[expect(unsafe_code, reason = "checking each view again takes longer than decoding it")]
    Ok(Arc::new(unsafe {
        StringViewArray::new_unchecked(views.into(), vec![bytes.clone().into()], None)
    }))
}
