//! Numbers the distinct keys of an aggregate, in the order in which they first come.

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

use crate::error::Result;
use crate::shuffle::canonical;

pub(super) struct Groups {
    schema: SchemaRef,
    /// Absent if there are no keys. All rows are then one group, which exists even without rows.
    values: Option<Box<dyn GroupValues>>,
}

impl Groups {
    pub fn new(schema: SchemaRef) -> Result<Groups> {
        let values = (!schema.fields().is_empty())
            .then(|| new_group_values(schema.clone(), &GroupOrdering::None));
        Ok(Groups { values: values.transpose()?, schema })
    }

    /// Sets `ids` to the group of each row; to nothing if there are no keys.
    pub fn intern(&mut self, keys: &[ArrayRef], ids: &mut Vec<usize>) -> Result<()> {
        let keys: Vec<ArrayRef> = keys.iter().map(canonical).collect();
        Ok(self.values.iter_mut().try_for_each(|values| values.intern(&keys, ids))?)
    }

    pub fn len(&self) -> usize {
        self.values.as_ref().map_or(1, |values| values.len())
    }

    pub fn bytes(&self) -> usize {
        self.values.as_ref().map_or(0, |values| values.size())
    }

    /// The key columns of all groups, which it then forgets.
    pub fn take(&mut self) -> Result<Vec<ArrayRef>> {
        let full = std::mem::replace(self, Groups::new(self.schema.clone())?);
        Ok(full.values.map_or(Ok(Vec::new()), |mut values| values.emit(EmitTo::All))?)
    }
}
