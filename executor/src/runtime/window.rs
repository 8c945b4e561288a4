//! The commonest window functions, a whole column at a time. The others go to the library's operator,
//! which works row by row.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray, RecordBatch, UInt32Array, UInt64Array,
};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{partition, take};
use arrow::datatypes::DecimalType;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Decimal128Type, FieldRef, Float64Type, Int64Type, Schema,
    SchemaRef,
};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::{
    Expr, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition,
};
use howdah_planner::pipeline::Scalar;
use itertools::Itertools;

use super::rowwise::{self, Evaluator};
use super::{Context, aggregate, library};
use crate::batches::{Batches, assemble, conform, merge, pick, slices};
use crate::error::{Error, ErrorClass, Result};
use crate::memory::Buffer;

enum Function<'a> {
    RowNumber,
    Rank,
    DenseRank,
    /// `lag` or `lead`: the value so many rows on, or else the default.
    Shift {
        value: &'a Expr,
        rows: i64,
        default: Option<&'a Expr>,
    },
    /// An aggregate over the whole partition.
    Total(Expr),
    /// A sum or count from the partition's start to this row, or to its last peer.
    Running {
        call: Expr,
        includes_peers: bool,
    },
}

/// `input` is sorted by the partition and order that all `calls` share.
pub(super) fn window(
    context: &Arc<Context>,
    mut input: Batches,
    schema: &SchemaRef,
    calls: &[(FieldRef, Scalar)],
    output: &SchemaRef,
) -> Result<Batches> {
    let windows = calls.iter().map(|(_, call)| match &call.0 {
        Expr::WindowFunction(window) => Some((window, Function::of(window)?)),
        _ => None,
    });
    let Some(functions) = windows.collect::<Option<Vec<_>>>() else {
        return library::window(context, input, schema, calls, output);
    };
    let mut buffer = Buffer::new(&context.node.budget, "a window");
    let is_whole = buffer.fill(&mut input)?;
    let Buffer { batches, held } = buffer;
    if !is_whole || batches.is_empty() {
        return library::window(
            context,
            Box::new(batches.into_iter().map(Ok).chain(input)),
            schema,
            calls,
            output,
        );
    }
    let rows = merge(schema, batches)?;
    let params = &functions[0].0.params;
    let peer_keys = params.partition_by.iter().chain(params.order_by.iter().map(|key| &key.expr));
    let frames = Frames {
        partitions: runs(&rows, params.partition_by.iter())?,
        peers: runs(&rows, peer_keys)?,
        rows,
    };
    let mut columns = frames.rows.columns().to_vec();
    for (_, function) in &functions {
        columns.push(frames.evaluate(function)?);
    }
    let all = Arc::new(Schema::new(
        schema.fields().iter().chain(calls.iter().map(|(field, _)| field)).cloned().collect_vec(),
    ));
    let batches = slices(assemble(&all, columns, frames.rows.num_rows())?).map(move |batch| {
        let _held = &held;
        Ok(batch)
    });
    rowwise::compute(Box::new(batches), &all, &[], output)
}

impl<'a> Function<'a> {
    fn of(WindowFunction { fun, params }: &'a WindowFunction) -> Option<Function<'a>> {
        if params.distinct || params.null_treatment == Some(NullTreatment::IgnoreNulls) {
            return None;
        }
        let WindowFunctionDefinition::AggregateUDF(aggregate) = fun else {
            return match (fun.name(), &params.args[..]) {
                ("row_number", _) => Some(Function::RowNumber),
                ("rank", _) => Some(Function::Rank),
                ("dense_rank", _) => Some(Function::DenseRank),
                (name @ ("lag" | "lead"), [value, rest @ ..]) => {
                    let rows = match rest.first() {
                        None => 1,
                        Some(Expr::Literal(ScalarValue::Int64(rows), _)) => (*rows)?,
                        Some(_) => return None,
                    };
                    Some(Function::Shift {
                        value,
                        rows: if name == "lag" { rows.checked_neg()? } else { rows },
                        default: rest.get(1),
                    })
                }
                _ => None,
            };
        };
        let mut call = aggregate.call(params.args.clone());
        if let Expr::AggregateFunction(call) = &mut call {
            call.params.filter = params.filter.clone();
        }
        let frame = &params.window_frame;
        match &frame.end_bound {
            _ if !frame.start_bound.is_unbounded() => None,
            end if end.is_unbounded() => Some(Function::Total(call)),
            WindowFrameBound::CurrentRow if matches!(aggregate.name(), "sum" | "count") => {
                Some(Function::Running {
                    call,
                    includes_peers: frame.units != WindowFrameUnits::Rows,
                })
            }
            _ => None,
        }
    }
}

fn evaluate(expr: &Expr, rows: &RecordBatch) -> Result<ArrayRef> {
    let evaluator = Evaluator::new(&Scalar(expr.clone()), rows.schema_ref())?;
    evaluator.evaluate(pick(rows.columns(), &evaluator.reads), rows.num_rows())
}

/// For each row, the number of its run of rows with equal `keys`.
fn runs<'a>(rows: &RecordBatch, keys: impl Iterator<Item = &'a Expr>) -> Result<Vec<usize>> {
    let columns: Vec<ArrayRef> = keys.map(|key| evaluate(key, rows)).try_collect()?;
    let mut numbers = vec![0; rows.num_rows()];
    if !columns.is_empty() {
        partition(&columns)?
            .ranges()
            .into_iter()
            .enumerate()
            .for_each(|(number, run)| numbers[run].fill(number));
    }
    Ok(numbers)
}

fn starts_run(runs: &[usize], row: usize) -> bool {
    row == 0 || runs[row] != runs[row - 1]
}

struct Frames {
    rows: RecordBatch,
    partitions: Vec<usize>,
    peers: Vec<usize>,
}

impl Frames {
    fn evaluate(&self, function: &Function) -> Result<ArrayRef> {
        let spread = |values: ArrayRef, runs: &[usize]| {
            Ok(take(
                &values,
                &UInt32Array::from_iter_values(runs.iter().map(|run| *run as u32)),
                None,
            )?)
        };
        match function {
            Function::RowNumber => Ok(self.numbers(|number, _, _| number)),
            Function::Rank => {
                Ok(self.numbers(|number, last, is_new| if is_new { number } else { last }))
            }
            Function::DenseRank => Ok(self.numbers(|_, last, is_new| last + u64::from(is_new))),
            Function::Shift { value, rows, default } => self.shift(value, *rows, *default),
            Function::Total(call) => {
                spread(aggregate::by_group(call, &self.rows, &self.partitions)?, &self.partitions)
            }
            Function::Running { call, includes_peers } => {
                let steps = if *includes_peers {
                    self.peers.clone()
                } else {
                    (0..self.rows.num_rows()).collect()
                };
                let restarts = (0..steps.len())
                    .filter(|row| starts_run(&steps, *row))
                    .map(|row| starts_run(&self.partitions, row));
                let parts = aggregate::by_group(call, &self.rows, &steps)?;
                let fits = |sum: &i128| {
                    Decimal128Type::is_valid_decimal_precision(*sum, Decimal128Type::MAX_PRECISION)
                };
                let totals = match parts.data_type() {
                    DataType::Float64 => accumulate::<Float64Type>(&parts, restarts, |a, b| {
                        Some(if (a + b).is_nan() { f64::NAN } else { a + b })
                    }),
                    DataType::Int64 => accumulate::<Int64Type>(&parts, restarts, i64::checked_add),
                    _ => accumulate::<Decimal128Type>(&parts, restarts, |a, b| {
                        a.checked_add(b).filter(fits)
                    }),
                };
                spread(
                    totals.ok_or_else(|| {
                        Error::new(
                            ErrorClass::User,
                            "overflow: a running sum does not fit its type",
                        )
                    })?,
                    &steps,
                )
            }
        }
    }

    /// `next` takes a row's number in its partition, the last result there, and whether the row is
    /// the first of its peers.
    fn numbers(&self, next: impl Fn(u64, u64, bool) -> u64) -> ArrayRef {
        let (mut number, mut last) = (0, 0);
        let values = (0..self.rows.num_rows()).map(|row| {
            if starts_run(&self.partitions, row) {
                (number, last) = (0, 0);
            }
            number += 1;
            last = next(number, last, starts_run(&self.peers, row));
            last
        });
        Arc::new(UInt64Array::from_iter_values(values))
    }

    fn shift(&self, value: &Expr, rows: i64, default: Option<&Expr>) -> Result<ArrayRef> {
        let source = |(row, partition): (usize, &usize)| {
            let source = row.checked_add_signed(isize::try_from(rows).ok()?)?;
            (self.partitions.get(source)? == partition).then_some(source as u32)
        };
        let sources: UInt32Array = self.partitions.iter().enumerate().map(source).collect();
        let shifted = take(&evaluate(value, &self.rows)?, &sources, None)?;
        let (Some(default), Some(found)) = (default, sources.nulls()) else { return Ok(shifted) };
        let mut default = evaluate(default, &self.rows)?;
        conform(&mut default, shifted.data_type())?;
        Ok(zip(&BooleanArray::new(found.inner().clone(), None), &shifted, &default)?)
    }
}

/// The running total of `parts`, NULL until there has been a value. Nothing if it overflows.
fn accumulate<T: ArrowPrimitiveType>(
    parts: &ArrayRef,
    restarts: impl Iterator<Item = bool>,
    add: impl Fn(T::Native, T::Native) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let mut total = None;
    let totals = parts.as_primitive::<T>().iter().zip(restarts).map(|(part, restarts)| {
        total = match (total.filter(|_| !restarts), part) {
            (Some(total), Some(part)) => Some(add(total, part)?),
            (total, part) => total.or(part),
        };
        Some(total)
    });
    Some(Arc::new(
        totals.collect::<Option<PrimitiveArray<T>>>()?.with_data_type(parts.data_type().clone()),
    ))
}
