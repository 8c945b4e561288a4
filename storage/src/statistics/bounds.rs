//! Gives the stored bounds of blocks as Arrow arrays, for pruning.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, BinaryArray, BooleanArray, Float64Array, UInt64Array, make_array,
};
use arrow::buffer::{MutableBuffer, NullBuffer};
use arrow::compute::cast;
use arrow_schema::DataType;

use super::Extent;
use crate::{Block, Column};

/// One row for each block; NULL means unknown. Every value of the block that is not NULL lies
/// between `min` and `max`, though neither need occur in it.
#[derive(Clone, Debug)]
pub struct Bounds {
    pub min: ArrayRef,
    pub max: ArrayRef,
    pub nulls: UInt64Array,
}

#[derive(Clone, Copy)]
enum End {
    Min,
    Max,
}

impl End {
    fn pick<T>(self, min: T, max: T) -> T {
        match self {
            Self::Min => min,
            Self::Max => max,
        }
    }

    fn integer(self, extent: &Extent) -> Option<i128> {
        let Extent::Integers { min, max } = *extent else { return None };
        Some(self.pick(min, max))
    }

    fn float(self, extent: &Extent) -> Option<f64> {
        let Extent::Floats { min, max, has_nan: false } = *extent else { return None };
        let end = self.pick(min, max);
        // Arrow's comparisons put -0.0 below 0.0, and the block may hold either.
        Some(if end == 0.0 { self.pick(-0.0, 0.0) } else { end })
    }

    fn bytes(self, extent: &Extent) -> Option<&[u8]> {
        let Extent::Bytes { min, max } = extent else { return None };
        Some(self.pick(min, max))
    }
}

/// `None` if no bounds are kept for the column's type.
pub fn block_bounds(blocks: &[Block], column: &Column) -> Option<Bounds> {
    let summaries =
        blocks.iter().map(|block| block.columns.iter().find(|summary| summary.id == column.id));
    let (extents, nulls): (Vec<&Extent>, Vec<Option<u64>>) = summaries
        .map(|found| found.map_or((&Extent::Unknown, None), |it| (&it.extent, Some(it.nulls))))
        .unzip();
    Some(Bounds {
        min: ends(&extents, End::Min, &column.data_type)?,
        max: ends(&extents, End::Max, &column.data_type)?,
        nulls: nulls.into(),
    })
}

fn ends(extents: &[&Extent], end: End, data_type: &DataType) -> Option<ArrayRef> {
    use DataType::*;
    let integers = extents.iter().map(|extent| end.integer(extent));
    match data_type {
        Boolean => Some(Arc::new(BooleanArray::from_iter(integers.map(|it| Some(it? != 0))))),
        Float32 | Float64 => {
            let floats = Float64Array::from_iter(extents.iter().map(|extent| end.float(extent)));
            cast(&floats, data_type).ok()
        }
        Utf8View | Utf8 | LargeUtf8 | BinaryView | Binary | LargeBinary => {
            let bytes = BinaryArray::from_iter(extents.iter().map(|extent| end.bytes(extent)));
            cast(&bytes, data_type).ok()
        }
        Float16 | Decimal256(..) | Interval(_) => None,
        _ => integer_array(integers, data_type),
    }
}

/// Builds an array of any type that is an integer underneath, which no cast does for all of them.
fn integer_array(
    values: impl ExactSizeIterator<Item = Option<i128>> + Clone,
    data_type: &DataType,
) -> Option<ArrayRef> {
    let width = data_type.primitive_width()?;
    let mut buffer = MutableBuffer::new(values.len() * width);
    for value in values.clone() {
        buffer.extend_from_slice(&value.unwrap_or(0).to_le_bytes()[..width]);
    }
    let data = ArrayData::builder(data_type.clone())
        .len(values.len())
        .add_buffer(buffer.into())
        .nulls(Some(NullBuffer::from_iter(values.map(|value| value.is_some()))));
    data.build().ok().map(make_array)
}

#[cfg(test)]
mod tests {
    use arrow::array::{Array, AsArray, Float32Array, Int8Array, Int32Array, StringViewArray};
    use arrow::datatypes::Float32Type;
    use arrow_schema::TimeUnit;
    use proptest::prelude::*;

    use super::*;
    use crate::fixture::{Fixture, column, seeded};

    fn bounds_of(fixture: &Fixture, array: ArrayRef) -> Option<Bounds> {
        let column = column(0, array.data_type().clone());
        let written = fixture.write_arrays(&[array], 1 << 20).unwrap();
        block_bounds(written.blocks(), &column)
    }

    #[test]
    fn bounds_have_the_type_of_their_column() {
        use DataType::*;
        let fixture = Fixture::new();
        let numbers = Int32Array::from(vec![Some(1), None, Some(0)]);
        let zoned = Timestamp(TimeUnit::Microsecond, Some("+02:00".into()));
        for data_type in [Boolean, UInt8, Int64, Date32, zoned, Decimal128(30, 4), Utf8] {
            let array = cast(&numbers, &data_type).unwrap();
            let bounds = bounds_of(&fixture, array.clone()).unwrap();
            assert_eq!(&bounds.max, &array.slice(0, 1));
            assert_eq!(&bounds.min, &array.slice(2, 1));
            assert_eq!(bounds.nulls, UInt64Array::from(vec![1]));
        }
    }

    #[test]
    fn extreme_integers_keep_their_sign() {
        let fixture = Fixture::new();
        let arrays: [ArrayRef; 2] = [
            Arc::new(Int8Array::from(vec![i8::MIN, i8::MAX])),
            Arc::new(UInt64Array::from(vec![1, u64::MAX])),
        ];
        for array in arrays {
            let bounds = bounds_of(&fixture, array.clone()).unwrap();
            assert_eq!([bounds.min, bounds.max], [array.slice(0, 1), array.slice(1, 1)]);
        }
    }

    #[test]
    fn nan_or_no_value_leaves_bounds_unknown() {
        let fixture = Fixture::new();
        for values in [vec![Some(1.0), Some(f32::NAN)], vec![None]] {
            let bounds = bounds_of(&fixture, Arc::new(Float32Array::from(values))).unwrap();
            assert!(bounds.min.is_null(0) && bounds.max.is_null(0));
        }
    }

    #[test]
    fn zero_is_rounded_outward() {
        let bounds = bounds_of(&Fixture::new(), Arc::new(Float32Array::from(vec![0.0]))).unwrap();
        assert!(bounds.min.as_primitive::<Float32Type>().value(0).is_sign_negative());
        assert!(bounds.max.as_primitive::<Float32Type>().value(0).is_sign_positive());
    }

    #[test]
    fn long_strings_lie_within_short_bounds() {
        let fixture = Fixture::new();
        let strings = prop::collection::vec("[a\u{7f}é\u{d7ff}\u{10ffff}]{0,90}", 1..4);
        proptest!(seeded(32), |(strings in strings)| {
            let array = Arc::new(StringViewArray::from(strings.clone()));
            let bounds = bounds_of(&fixture, array).unwrap();
            let [min, max] = [&bounds.min, &bounds.max].map(|end| end.as_string_view().value(0));
            prop_assert!(bounds.min.is_valid(0) && min.len() <= 64 && max.len() <= 64);
            prop_assert!(strings.iter().all(|it| min <= it.as_str() && it.as_str() <= max));
        });
    }

    #[test]
    fn long_string_with_no_short_successor_leaves_bounds_unknown() {
        let array = StringViewArray::from(vec!["\u{10ffff}".repeat(100)]);
        assert!(bounds_of(&Fixture::new(), Arc::new(array)).unwrap().max.is_null(0));
    }
}
