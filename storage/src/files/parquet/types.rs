//! The type that a table gives a Parquet column, when its files may disagree.

use std::sync::Arc;

use arrow_schema::DataType::{self, *};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, Field, FieldRef, TimeUnit};

/// The type of a top-level column, less what differs only by writer: the names of list items and
/// map entries, nullability and metadata.
pub(super) fn table_type(decoded: &DataType) -> DataType {
    match decoded {
        FixedSizeBinary(_) => BinaryView,
        other => plain(other),
    }
}

fn plain(data_type: &DataType) -> DataType {
    let field =
        |name: &str, of: &FieldRef, nullable| Field::new(name, plain(of.data_type()), nullable);
    match data_type {
        Float16 => Float32,
        FixedSizeBinary(_) => Binary,
        List(item) => List(Arc::new(field("item", item, true))),
        Struct(fields) => Struct(fields.iter().map(|f| field(f.name(), f, true)).collect()),
        Map(entries, sorted) => {
            let Struct(pair) = entries.data_type() else { unreachable!("map entries are structs") };
            let pair = vec![field("key", &pair[0], false), field("value", &pair[1], true)];
            Map(Arc::new(Field::new_struct("entries", pair, false)), *sorted)
        }
        other => other.clone(),
    }
}

/// The narrowest type that holds the values of both types without rounding, if there is one.
pub(super) fn widen(a: &DataType, b: &DataType) -> Option<DataType> {
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Float32 | Float64, other) | (other, Float32 | Float64) => {
            let is_exact =
                other.is_floating() || (other.is_integer() && other.primitive_width()? <= 4);
            is_exact.then_some(Float64)?
        }
        (Timestamp(a_unit, a_zone), Timestamp(b_unit, b_zone)) if a_zone == b_zone => {
            Timestamp(*a_unit.max(b_unit), a_zone.clone())
        }
        (Date32, timestamp @ Timestamp(_, None)) | (timestamp @ Timestamp(_, None), Date32) => {
            timestamp.clone()
        }
        (List(a), List(b)) => List(widen_field(a, b)?),
        (Map(a, sorted), Map(b, _)) => Map(widen_field(a, b)?, *sorted),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            Struct(a.iter().zip(b).map(|(a, b)| widen_field(a, b)).collect::<Option<_>>()?)
        }
        _ => return widen_integers(a, b).or_else(|| widen_decimals(a, b)),
    })
}

fn widen_field(a: &Field, b: &Field) -> Option<FieldRef> {
    let data_type = widen(a.data_type(), b.data_type())?;
    (a.name() == b.name()).then(|| Arc::new(a.clone().with_data_type(data_type)))
}

fn widen_integers(a: &DataType, b: &DataType) -> Option<DataType> {
    let holds = |wide: &DataType, narrow: &DataType| {
        let is_wider = wide.primitive_width() > narrow.primitive_width();
        let keeps_sign = wide.is_signed_integer() || narrow.is_unsigned_integer();
        wide == narrow || (narrow.is_integer() && is_wider && keeps_sign)
    };
    [UInt16, Int16, UInt32, Int32, UInt64, Int64].into_iter().find(|t| holds(t, a) && holds(t, b))
}

fn widen_decimals(a: &DataType, b: &DataType) -> Option<DataType> {
    let ((a_whole, a_scale), (b_whole, b_scale)) = (digits(a)?, digits(b)?);
    let scale = a_scale.max(b_scale);
    let precision = a_whole.max(b_whole) + scale;
    if precision <= DECIMAL128_MAX_PRECISION {
        return Some(Decimal128(precision, scale as i8));
    }
    (precision <= DECIMAL256_MAX_PRECISION).then_some(Decimal256(precision, scale as i8))
}

/// The digits before and after the point.
fn digits(data_type: &DataType) -> Option<(u8, u8)> {
    Some(match *data_type {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        UInt64 => (20, 0),
        Decimal128(precision, scale) | Decimal256(precision, scale)
            if precision <= DECIMAL256_MAX_PRECISION =>
        {
            let scale = u8::try_from(scale).ok()?;
            (precision.checked_sub(scale)?, scale)
        }
        _ => return None,
    })
}

pub(super) fn units_per_second(unit: TimeUnit) -> f64 {
    match unit {
        TimeUnit::Second => 1.0,
        TimeUnit::Millisecond => 1e3,
        TimeUnit::Microsecond => 1e6,
        TimeUnit::Nanosecond => 1e9,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_widen_only_without_loss() {
        let micros = Timestamp(TimeUnit::Microsecond, None);
        let list = |item| DataType::new_list(item, true);
        let record = |name: &str, of| Struct(vec![Field::new(name, of, true)].into());
        let cases = [
            (Int32, Int64, Some(Int64)),
            (UInt8, UInt32, Some(UInt32)),
            (Int8, UInt8, Some(Int16)),
            (Int16, UInt32, Some(Int64)),
            (Int8, UInt64, Some(Decimal128(20, 0))),
            (Int32, Float32, Some(Float64)),
            (Int64, Float64, None),
            (Decimal128(9, 2), Float64, None),
            (Decimal128(9, 2), Decimal128(5, 4), Some(Decimal128(11, 4))),
            (Decimal128(38, 30), Int64, Some(Decimal256(49, 30))),
            (Null, Utf8View, Some(Utf8View)),
            (Int32, Utf8View, None),
            (Int32, Date32, None),
            (Date32, micros.clone(), Some(micros.clone())),
            (Timestamp(TimeUnit::Millisecond, None), micros.clone(), Some(micros.clone())),
            (Timestamp(TimeUnit::Microsecond, Some("UTC".into())), micros, None),
            (list(Int8), list(Int32), Some(list(Int32))),
            (record("x", Int8), record("x", Int32), Some(record("x", Int32))),
            (record("x", Int8), record("y", Int8), None),
        ];
        for (a, b, wide) in cases {
            assert_eq!((widen(&a, &b), widen(&b, &a)), (wide.clone(), wide), "{a} and {b}");
        }
    }
}
