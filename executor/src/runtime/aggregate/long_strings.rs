//! Numbers the strings of one key column that are too long to lie inside their views.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray, UInt32Array};
use arrow::buffer::Buffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::logical_expr::EmitTo;
use datafusion::physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion::physical_plan::aggregates::order::GroupOrdering;

use crate::error::Result;
use crate::runtime::keys::mix;

const RECENT_BITS: u32 = 14;

pub(super) struct LongStrings {
    numbers: Box<dyn GroupValues>,
    /// Views that have been looked up, with their numbers. Rows decoded from a dictionary share a
    /// few views, so most need no hashing of their bytes.
    recent: Vec<(u128, usize)>,
    /// What those views point into.
    buffers: Vec<Buffer>,
}

impl LongStrings {
    pub fn new() -> Result<LongStrings> {
        let schema = Arc::new(Schema::new(vec![Field::new("", DataType::Utf8View, true)]));
        Ok(LongStrings {
            numbers: new_group_values(schema, &GroupOrdering::None)?,
            recent: Vec::new(),
            buffers: Vec::new(),
        })
    }

    /// Calls `found` with each of `rows` and the number of its string.
    pub fn number(
        &mut self,
        strings: &StringViewArray,
        rows: &[u32],
        mut found: impl FnMut(usize, usize),
    ) -> Result<()> {
        let buffers = strings.data_buffers();
        if buffers.len() != self.buffers.len()
            || buffers.iter().zip(&self.buffers).any(|(a, b)| !a.ptr_eq(b))
        {
            self.buffers = buffers.to_vec();
            self.recent.clear();
        }
        self.recent.resize(1 << RECENT_BITS, (0, 0));
        let views = strings.views().as_ref();
        let slot = |view: u128| (mix((view >> 64) as u64) >> (64 - RECENT_BITS)) as usize;
        let mut unknown = Vec::new();
        for row in rows.iter().map(|row| *row as usize) {
            match self.recent[slot(views[row])] {
                (view, number) if view == views[row] => found(row, number),
                _ => unknown.push(row as u32),
            }
        }
        let (unknown, mut numbers) = (UInt32Array::from(unknown), Vec::new());
        self.numbers.intern(&[take(strings, &unknown, None)?], &mut numbers)?;
        for (row, number) in unknown.values().iter().map(|row| *row as usize).zip(numbers) {
            self.recent[slot(views[row])] = (views[row], number);
            found(row, number);
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    pub fn bytes(&self) -> usize {
        self.numbers.size()
    }

    /// The strings, by number.
    pub fn into_values(mut self) -> Result<ArrayRef> {
        Ok(self.numbers.emit(EmitTo::All)?.remove(0))
    }
}
