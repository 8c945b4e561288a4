//! `sum` and `avg` that never wrap: integers and decimals add up in 128 bits, checked.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, PrimitiveArray,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DECIMAL128_MAX_PRECISION, DataType, Decimal128Type,
    Field, FieldRef, Float64Type, Int32Type, Int64Type,
};
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};

use super::arithmetic::fits_decimal;
use crate::types::{HUGEINT, sql_type_name};

pub(super) fn functions() -> impl Iterator<Item = Arc<AggregateUDF>> {
    [(false, vec![]), (true, vec!["mean".to_owned()])].into_iter().map(|(average, aliases)| {
        Arc::new(
            Function {
                average,
                aliases,
                signature: Signature::user_defined(Volatility::Immutable),
            }
            .into(),
        )
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Function {
    average: bool,
    aliases: Vec<String>,
    signature: Signature,
}

fn total_type(input: &DataType) -> DataType {
    match input {
        DataType::Float64 => DataType::Float64,
        DataType::Decimal128(_, scale) => DataType::Decimal128(DECIMAL128_MAX_PRECISION, *scale),
        _ => HUGEINT,
    }
}

impl Function {
    fn totals<T: Total>(&self, args: &AccumulatorArgs) -> Totals<T> {
        let total_type = total_type(args.expr_fields[0].data_type());
        Totals { groups: Vec::new(), total_type, average: self.average }
    }
}

impl AggregateUDFImpl for Function {
    fn name(&self) -> &str {
        if self.average { "avg" } else { "sum" }
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, args: &[DataType]) -> Result<Vec<DataType>> {
        use DataType::*;
        Ok(vec![match args {
            [Null | Boolean | Int8 | Int16 | Int32 | UInt8 | UInt16] => Int32,
            [Int64 | UInt32] => Int64,
            [UInt64] => HUGEINT,
            [Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s)] => Decimal128(*p, *s),
            [Float16 | Float32 | Float64 | Decimal256(..)] => Float64,
            [other] => {
                return plan_err!("{} takes a number, not {}", self.name(), sql_type_name(other));
            }
            _ => return plan_err!("{} takes one argument", self.name()),
        }])
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(if self.average { DataType::Float64 } else { total_type(&args[0]) })
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let total = Field::new("total", total_type(args.input_fields[0].data_type()), true);
        let count = self.average.then(|| Field::new("count", DataType::Int64, true));
        Ok(std::iter::once(total).chain(count).map(Arc::new).collect())
    }

    fn groups_accumulator_supported(&self, _args: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(match args.expr_fields[0].data_type() {
            DataType::Float64 => Box::new(self.totals::<f64>(&args)),
            _ => Box::new(self.totals::<i128>(&args)),
        })
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(match args.expr_fields[0].data_type() {
            DataType::Float64 => Box::new(Frame::new(self.totals::<f64>(&args), false)),
            _ => Box::new(Frame::new(self.totals::<i128>(&args), false)),
        })
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(match args.expr_fields[0].data_type() {
            DataType::Float64 => Box::new(Frame::new(self.totals::<f64>(&args), true)),
            _ => Box::new(Frame::new(self.totals::<i128>(&args), true)),
        })
    }
}

/// A type that values add up in.
trait Total: ArrowNativeTypeOp + Debug {
    type Arrow: ArrowPrimitiveType<Native = Self>;

    /// The sum, and whether it wrapped.
    fn plus(self, other: Self) -> (Self, bool);
    fn fits(self) -> bool;
    fn to_double(self) -> f64;

    /// Calls `add` with the number and value of each of `rows`, or of all rows.
    fn each(values: &dyn Array, rows: Option<&NullBuffer>, add: impl FnMut(usize, Self));
}

fn each_of<A: ArrowPrimitiveType, T: From<A::Native>>(
    values: &dyn Array,
    rows: Option<&NullBuffer>,
    mut add: impl FnMut(usize, T),
) {
    let values = values.as_primitive::<A>().values().as_ref();
    match rows {
        None => values.iter().enumerate().for_each(|(row, value)| add(row, T::from(*value))),
        Some(rows) => rows.valid_indices().for_each(|row| add(row, T::from(values[row]))),
    }
}

impl Total for i128 {
    type Arrow = Decimal128Type;

    fn plus(self, other: Self) -> (Self, bool) {
        self.overflowing_add(other)
    }

    fn fits(self) -> bool {
        fits_decimal(self)
    }

    fn to_double(self) -> f64 {
        self as f64
    }

    fn each(values: &dyn Array, rows: Option<&NullBuffer>, add: impl FnMut(usize, Self)) {
        match values.data_type() {
            DataType::Int32 => each_of::<Int32Type, _>(values, rows, add),
            DataType::Int64 => each_of::<Int64Type, _>(values, rows, add),
            _ => each_of::<Decimal128Type, _>(values, rows, add),
        }
    }
}

impl Total for f64 {
    type Arrow = Float64Type;

    fn plus(self, other: Self) -> (Self, bool) {
        (self + other, false)
    }

    fn fits(self) -> bool {
        true
    }

    fn to_double(self) -> f64 {
        self
    }

    fn each(values: &dyn Array, rows: Option<&NullBuffer>, add: impl FnMut(usize, Self)) {
        each_of::<Float64Type, _>(values, rows, add);
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally<T> {
    total: T,
    count: i64,
}

impl<T: Total> Tally<T> {
    /// Returns whether the total wrapped.
    fn add(&mut self, total: T, count: i64) -> bool {
        let wrapped;
        (self.total, wrapped) = self.total.plus(total);
        self.count += count;
        wrapped
    }
}

#[derive(Debug)]
struct Totals<T> {
    groups: Vec<Tally<T>>,
    total_type: DataType,
    average: bool,
}

impl<T: Total> Totals<T> {
    fn check(&self, overflowed: bool) -> Result<()> {
        match overflowed {
            true => exec_err!("overflow: a sum does not fit {}", sql_type_name(&self.total_type)),
            false => Ok(()),
        }
    }

    fn sums(&self, tallies: &[Tally<T>]) -> ArrayRef {
        let nulls = NullBuffer::from_iter(tallies.iter().map(|tally| tally.count > 0));
        let totals = tallies.iter().map(|tally| tally.total).collect();
        let nulls = Some(nulls).filter(|nulls| nulls.null_count() > 0);
        Arc::new(
            PrimitiveArray::<T::Arrow>::new(totals, nulls).with_data_type(self.total_type.clone()),
        )
    }

    fn states(&self, tallies: &[Tally<T>]) -> Vec<ArrayRef> {
        let counts =
            || Arc::new(Int64Array::from_iter_values(tallies.iter().map(|t| t.count))) as ArrayRef;
        std::iter::once(self.sums(tallies)).chain(self.average.then(counts)).collect()
    }

    fn values(&self, tallies: &[Tally<T>]) -> Result<ArrayRef> {
        if !self.average {
            self.check(tallies.iter().any(|tally| !tally.total.fits()))?;
            return Ok(self.sums(tallies));
        }
        let unit = match self.total_type {
            DataType::Decimal128(_, scale) => 10_f64.powi(scale.into()),
            _ => 1.0,
        };
        let mean =
            |t: &Tally<T>| (t.count > 0).then(|| t.total.to_double() / (t.count as f64 * unit));
        Ok(Arc::new(tallies.iter().map(mean).collect::<Float64Array>()))
    }
}

/// The rows that count: those that pass the filter and are not NULL.
fn counted(values: &dyn Array, filter: Option<&BooleanArray>) -> Option<NullBuffer> {
    let passing = filter.map(|filter| NullBuffer::new(filter.values().clone()));
    let passing = NullBuffer::union(passing.as_ref(), filter.and_then(|filter| filter.nulls()));
    NullBuffer::union(values.nulls(), passing.as_ref())
}

impl<T: Total> GroupsAccumulator for Totals<T> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.groups.resize(group_count, Tally::default());
        let tallies = self.groups.as_mut_slice();
        let mut wrapped = false;
        T::each(&values[0], counted(&values[0], filter).as_ref(), |row, value| {
            wrapped |= tallies[groups[row]].add(value, 1);
        });
        self.check(wrapped)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.groups.resize(group_count, Tally::default());
        let counts = states.get(1).map(|counts| counts.as_primitive::<Int64Type>().values());
        let mut wrapped = false;
        T::each(&states[0], states[0].nulls(), |row, total| {
            wrapped |= self.groups[groups[row]].add(total, counts.map_or(1, |counts| counts[row]));
        });
        self.check(wrapped)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let mut tallies = vec![Tally::default(); values[0].len()];
        T::each(&values[0], counted(&values[0], filter).as_ref(), |row, total| {
            tallies[row] = Tally { total, count: 1 };
        });
        Ok(self.states(&tallies))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        let tallies = emit.take_needed(&mut self.groups);
        Ok(self.states(&tallies))
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let tallies = emit.take_needed(&mut self.groups);
        self.values(&tallies)
    }

    fn size(&self) -> usize {
        self.groups.capacity() * size_of::<Tally<T>>()
    }
}

/// The total of a window frame. Rows leave in the order in which they came, and are never
/// subtracted: with floats that would leave rounding errors, and infinities, behind.
#[derive(Debug)]
struct Frame<T> {
    totals: Totals<T>,
    slides: bool,
    /// The newer values, oldest first, and their tally.
    newer: Vec<T>,
    newer_tally: Tally<T>,
    /// For each older value, newest first, the tally of it and the older values that came after it.
    older: Vec<Tally<T>>,
}

impl<T: Total> Frame<T> {
    fn new(totals: Totals<T>, slides: bool) -> Self {
        Frame {
            totals,
            slides,
            newer: Vec::new(),
            newer_tally: Tally::default(),
            older: Vec::new(),
        }
    }

    fn tally(&self) -> Result<Tally<T>> {
        let mut tally = self.older.last().copied().unwrap_or_default();
        self.totals.check(tally.add(self.newer_tally.total, self.newer_tally.count))?;
        Ok(tally)
    }
}

impl<T: Total> Accumulator for Frame<T> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let mut wrapped = false;
        T::each(&values[0], values[0].nulls(), |_, value| {
            wrapped |= self.newer_tally.add(value, 1);
            if self.slides {
                self.newer.push(value);
            }
        });
        self.totals.check(wrapped)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        for _ in 0..values[0].len() - values[0].null_count() {
            if self.older.is_empty() {
                let mut tally = Tally::default();
                while let Some(value) = self.newer.pop() {
                    self.totals.check(tally.add(value, 1))?;
                    self.older.push(tally);
                }
                self.newer_tally = Tally::default();
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        self.slides
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.totals.values(&[self.tally()?])?, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let states = self.totals.states(&[self.tally()?]);
        states.iter().map(|state| ScalarValue::try_from_array(state, 0)).collect()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.totals.groups = vec![self.newer_tally];
        self.totals.merge_batch(states, &vec![0; states[0].len()], 1)?;
        self.newer_tally = self.totals.groups[0];
        Ok(())
    }

    fn size(&self) -> usize {
        size_of::<Self>() + size_of_val(self.newer.as_slice()) + size_of_val(self.older.as_slice())
    }
}
