//! Functions that only the planner calls. Their names start with `$`, which no user can write.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::LIBRARY;

/// `value`, or an error if it was picked from more than one row.
pub(crate) fn only_row(value: Expr, rows: Expr) -> Expr {
    LIBRARY.call("$only_row", vec![value, rows])
}

/// How a double becomes an integer.
pub(crate) fn round_half_even(value: Expr) -> Expr {
    LIBRARY.call("$round_half_even", vec![value])
}

pub(super) fn functions() -> impl Iterator<Item = Arc<ScalarUDF>> {
    [Kind::OnlyRow, Kind::RoundHalfEven].into_iter().map(|kind| {
        Arc::new(
            Internal { kind, signature: Signature::variadic_any(Volatility::Immutable) }.into(),
        )
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Kind {
    OnlyRow,
    RoundHalfEven,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Internal {
    kind: Kind,
    signature: Signature,
}

impl ScalarUDFImpl for Internal {
    fn name(&self) -> &str {
        match self.kind {
            Kind::OnlyRow => "$only_row",
            Kind::RoundHalfEven => "$round_half_even",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, args: &[DataType]) -> Result<DataType> {
        Ok(args[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arg = |index: usize| call.args[index].to_array(call.number_rows);
        Ok(ColumnarValue::Array(match self.kind {
            Kind::OnlyRow => {
                if arrow::compute::max(arg(1)?.as_primitive::<Int64Type>()) > Some(1) {
                    return exec_err!("a subquery used as a value returned more than one row");
                }
                arg(0)?
            }
            Kind::RoundHalfEven => {
                let values = arg(0)?;
                Arc::new(
                    values
                        .as_primitive::<Float64Type>()
                        .unary::<_, Float64Type>(f64::round_ties_even),
                )
            }
        }))
    }
}
