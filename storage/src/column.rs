//! A table's columns, and which types a block can hold.

use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Field, IntervalUnit, Schema};
use parquet::arrow::{ArrowSchemaConverter, PARQUET_FIELD_ID_META_KEY};
use serde::{Deserialize, Serialize};

use crate::{ColumnId, Error, Result};

/// Well inside what the readers of a block's footer and of the catalog's JSON accept.
const NESTING_DEPTH_MAX: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub data_type: DataType,
    pub nullable: bool,
}

impl Column {
    /// The column as a block declares it, with its id as the Parquet field id.
    pub fn field(&self) -> Field {
        let id = HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), self.id.0.to_string())]);
        Field::new(&self.name, self.data_type.clone(), self.nullable).with_metadata(id)
    }
}

/// Refuses a column that Parquet cannot hold, or would not give back unchanged.
pub fn check_storable(column: &Column) -> Result<()> {
    let refuse = |cause: String| Error::Unstorable {
        column: column.name.clone(),
        data_type: column.data_type.clone(),
        cause,
    };
    if let Some(cause) = objection(&column.data_type, 0) {
        return Err(refuse(cause.to_owned()));
    }
    // The converter knows the remaining limits, such as those on a decimal's scale.
    match ArrowSchemaConverter::new().convert(&Schema::new(vec![column.field()])) {
        Ok(_) => Ok(()),
        Err(cause) => Err(refuse(cause.to_string())),
    }
}

fn objection(data_type: &DataType, depth: usize) -> Option<&'static str> {
    use DataType::*;
    match data_type {
        _ if depth > NESTING_DEPTH_MAX => Some("it is nested too deeply"),
        Null => Some("NULL alone has no type; cast it to one"),
        Interval(IntervalUnit::MonthDayNano) => {
            Some("Parquet has no interval with nanoseconds; store a number or text instead")
        }
        Union(..) => Some("Parquet has no unions"),
        Dictionary(..) | RunEndEncoded(..) | ListView(_) | LargeListView(_) => {
            Some("that is an encoding in memory; cast it to the plain type")
        }
        FixedSizeBinary(..=0) | FixedSizeList(_, ..=0) => Some("its size is not positive"),
        Struct(fields) if fields.is_empty() => Some("Parquet has no struct without fields"),
        Struct(fields) => fields.iter().find_map(|field| objection(field.data_type(), depth + 1)),
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => {
            objection(item.data_type(), depth + 1)
        }
        _ => None,
    }
}

/// Checks that the columns can make up one table.
pub(crate) fn check_columns(columns: &[Column]) -> Result<()> {
    let invalid = |cause: String| Err(Error::InvalidColumns(cause));
    if columns.is_empty() {
        return invalid("a table needs at least one".to_owned());
    }
    let (mut names, mut ids) = (HashSet::new(), HashSet::new());
    for column in columns {
        check_storable(column)?;
        if !names.insert(&column.name) {
            return invalid(format!("two are named {}", column.name));
        }
        if !ids.insert(column.id) || i32::try_from(column.id.0).is_err() {
            return invalid(format!("{} cannot have the id {}", column.name, column.id.0));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use arrow_schema::{Fields, UnionFields, UnionMode};

    use super::*;
    use crate::fixture::{column, nested_lists};

    #[test]
    fn types_that_parquet_would_change_are_refused_by_name() {
        let interval = DataType::Interval(IntervalUnit::MonthDayNano);
        for data_type in [
            DataType::Null,
            interval.clone(),
            DataType::new_list(interval, true),
            DataType::Struct(Fields::empty()),
            DataType::Union(UnionFields::empty(), UnionMode::Dense),
            DataType::Decimal128(10, -2),
            DataType::FixedSizeBinary(0),
            nested_lists(NESTING_DEPTH_MAX + 1),
        ] {
            let error = check_storable(&column(7, data_type)).unwrap_err().to_string();
            assert!(error.starts_with("cannot store column c7 of type"), "{error}");
        }
        check_storable(&column(7, nested_lists(NESTING_DEPTH_MAX))).unwrap();
    }

    #[test]
    fn columns_need_distinct_names_and_ids() {
        let first = column(1, DataType::Int32);
        let same_name = Column { id: ColumnId(2), ..first.clone() };
        let same_id = Column { name: "other".into(), ..first.clone() };
        for columns in [vec![], vec![first.clone(), same_name], vec![first, same_id]] {
            assert!(matches!(check_columns(&columns), Err(Error::InvalidColumns(_))));
        }
    }
}
