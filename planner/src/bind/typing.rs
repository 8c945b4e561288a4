//! Gives the operands of every operator and function the types that it works on.
//!
//! DataFusion's coercion does most of this. Before it sees a node, we settle what DuckDB settles
//! otherwise: the width of literals, checked arithmetic, `/`, rounding casts, doubles beside decimals.

use arrow::datatypes::{DataType, IntervalUnit};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRewriter};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::type_coercion::binary::binary_numeric_coercion;
use datafusion::logical_expr::{Between, BinaryExpr, Cast, Expr, Operator, TryCast, lit};
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use itertools::Itertools;

use crate::error::{PlanError, Result};
use crate::functions::{Arithmetic, LIBRARY, round_half_even};
use crate::types::{HUGEINT, TIMESTAMP, lossless_common_type, sql_type_name};
use crate::var::{Vars, rewrite_up};

/// `schema` holds the variables of `expr`.
pub(super) fn assign_types(expr: Expr, schema: &DFSchema, vars: &Vars) -> Result<Expr> {
    let typer = Typer { schema, vars };
    rewrite_up(expr, |node| typer.node(node))
}

/// `expr` as a value of type `to`, by the rules of `CAST`.
pub(crate) fn cast(expr: Expr, to: &DataType, vars: &Vars) -> Result<Expr> {
    convert(expr, to, vars, |expr, to| Expr::Cast(Cast::new(Box::new(expr), to)))
}

fn convert(
    expr: Expr,
    to: &DataType,
    vars: &Vars,
    step: fn(Expr, DataType) -> Expr,
) -> Result<Expr> {
    let from = vars.type_of(&expr)?;
    if from == *to {
        return Ok(expr);
    }
    // Arrow would take the count of days or microseconds for the number.
    let reinterprets =
        (from.is_temporal() && to.is_numeric()) || (from.is_numeric() && to.is_temporal());
    if reinterprets || !arrow::compute::can_cast_types(&from, to) {
        return Err(PlanError::new(format!(
            "cannot cast {} to {}",
            sql_type_name(&from),
            sql_type_name(to)
        )));
    }
    let prepared = match from {
        _ if to.is_integer() && from.is_floating() => {
            round_half_even(cast(expr, &DataType::Float64, vars)?)
        }
        _ if to.is_integer() && from.is_decimal() => step(expr, HUGEINT),
        DataType::Timestamp(..) if to.is_string() => {
            LIBRARY.call("replace", vec![step(expr, DataType::Utf8), lit("T"), lit(" ")])
        }
        _ => expr,
    };
    Ok(step(prepared, to.clone()))
}

/// Makes `left` and `right` comparable, and tests them for equality.
pub(super) fn equals(left: Expr, right: Expr, vars: &Vars) -> Result<Expr> {
    let schema = vars.df_schema(&crate::var::vars_in([&left, &right]));
    Typer { schema: &schema, vars }.node(left.eq(right))
}

struct Typer<'a> {
    schema: &'a DFSchema,
    vars: &'a Vars,
}

impl Typer<'_> {
    /// The children of `node` have their types already.
    fn node(&self, node: Expr) -> Result<Expr> {
        match node {
            Expr::Alias(alias) => Ok(*alias.expr),
            Expr::Column(_) => Ok(node),
            Expr::Literal(value, _) => Ok(lit(literal(value)?)),
            Expr::Cast(Cast { expr, field }) => cast(*expr, field.data_type(), self.vars),
            Expr::TryCast(TryCast { expr, field }) => {
                convert(*expr, field.data_type(), self.vars, |e, to| {
                    Expr::TryCast(TryCast::new(Box::new(e), to))
                })
            }
            Expr::Negative(value) if self.vars.type_of(&value)?.is_integer() => {
                let zero = ScalarValue::new_zero(&self.vars.type_of(&value)?)?;
                Ok(Arithmetic::Subtract.call(lit(zero), *value))
            }
            Expr::Between(Between { expr, negated, low, high }) => {
                let within =
                    self.node(expr.clone().gt_eq(*low))?.and(self.node(expr.lt_eq(*high))?);
                Ok(if negated { !within } else { within })
            }
            Expr::BinaryExpr(binary) => self.binary(binary),
            Expr::InList(mut test) => {
                self.unify(std::iter::once(&mut *test.expr).chain(&mut test.list))?;
                self.coerce(Expr::InList(test))
            }
            Expr::Case(mut case) => {
                if let Some(subject) = &mut case.expr {
                    let tests = case.when_then_expr.iter_mut().map(|(when, _)| &mut **when);
                    self.unify(std::iter::once(&mut **subject).chain(tests))?;
                }
                let results = case.when_then_expr.iter_mut().map(|(_, then)| &mut **then);
                self.unify(results.chain(case.else_expr.as_deref_mut()))?;
                self.coerce(Expr::Case(case))
            }
            Expr::ScalarFunction(mut call) => {
                if matches!(
                    call.name(),
                    "coalesce" | "nvl" | "nullif" | "greatest" | "least" | "make_array"
                ) {
                    self.unify(&mut call.args)?;
                } else {
                    widen_literals(&mut call.args);
                }
                self.call(call.name().to_owned(), Expr::ScalarFunction(call))
            }
            Expr::AggregateFunction(mut call) => {
                widen_literals(&mut call.params.args);
                self.call(call.func.name().to_owned(), Expr::AggregateFunction(call))
            }
            Expr::WindowFunction(mut call) => {
                if let ("lag" | "lead", [value, _, default]) =
                    (call.fun.name(), &mut call.params.args[..])
                {
                    *default = cast(default.clone(), &self.vars.type_of(value)?, self.vars)?;
                }
                widen_literals(call.params.args.iter_mut().take(2));
                self.call(call.fun.name().to_owned(), Expr::WindowFunction(call))
            }
            other => self.coerce(other),
        }
    }

    fn coerce(&self, node: Expr) -> Result<Expr> {
        let coerced = TypeCoercionRewriter::new(self.schema).f_up(node)?.data;
        self.vars.type_of(&coerced)?;
        Ok(coerced)
    }

    fn call(&self, name: String, call: Expr) -> Result<Expr> {
        // Where a function wants a double, a decimal such as 0.5 will do.
        let with_doubles = || {
            let doubled = call.clone().map_children(|arg| {
                let is_decimal = self.vars.type_of(&arg).is_ok_and(|t| t.is_decimal());
                let doubled = |arg| Expr::Cast(Cast::new(Box::new(arg), DataType::Float64));
                Ok(Transformed::yes(if is_decimal { doubled(arg) } else { arg }))
            });
            self.coerce(doubled?.data)
        };
        let typed = self.coerce(call.clone()).or_else(|_| with_doubles()).map_err(|_| {
            let args = match &call {
                Expr::AggregateFunction(call) => &call.params.args,
                Expr::WindowFunction(call) => &call.params.args,
                Expr::ScalarFunction(call) => &call.args,
                _ => unreachable!("only calls come here"),
            };
            PlanError::new(format!("{name} cannot take ({})", self.type_names(args)))
        })?;
        // Counts and ranks are unsigned in DataFusion, and so could not be subtracted from.
        let counts =
            !matches!(name.as_str(), "min" | "max" | "lag" | "lead" | "coalesce" | "arrow_cast");
        match self.vars.type_of(&typed)? {
            DataType::UInt64 if counts && !name.ends_with("_value") => {
                cast(typed, &DataType::Int64, self.vars)
            }
            _ => Ok(typed),
        }
    }

    fn type_names<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        let name = |expr| self.vars.type_of(expr).map_or("*".to_owned(), |t| sql_type_name(&t));
        exprs.into_iter().map(name).join(", ")
    }

    /// Casts those of `exprs` that would lose values in the type that DataFusion picks for all.
    fn unify<'e>(&self, exprs: impl IntoIterator<Item = &'e mut Expr>) -> Result<()> {
        let exprs: Vec<&mut Expr> = exprs.into_iter().collect();
        let types: Vec<DataType> =
            exprs.iter().map(|expr| self.vars.type_of(expr)).try_collect()?;
        let distinct: Vec<&DataType> = types.iter().unique().collect();
        for (expr, own) in exprs.into_iter().zip(&types) {
            let wider = distinct.iter().filter_map(|other| lossless_common_type(own, other)).max();
            if let Some(wider) = wider {
                *expr = cast(std::mem::take(expr), &wider, self.vars)?;
            }
        }
        Ok(())
    }

    fn binary(&self, BinaryExpr { mut left, op, mut right }: BinaryExpr) -> Result<Expr> {
        let is_logic =
            |side: &Expr| matches!(side, Expr::BinaryExpr(inner) if inner.op.is_logic_operator());
        if op.is_logic_operator() {
            // Asking a long chain for its type at every link would take quadratic time.
            let boolean = |side: Box<Expr>| match is_logic(&side) {
                true => Ok(side),
                false => cast(*side, &DataType::Boolean, self.vars).map(Box::new),
            };
            return Ok(Expr::BinaryExpr(BinaryExpr::new(boolean(left)?, op, boolean(right)?)));
        }
        let (left_type, right_type) = (self.vars.type_of(&left)?, self.vars.type_of(&right)?);
        let is_number = |data_type: &DataType| data_type.is_numeric() || data_type.is_null();
        let arithmetic = match op {
            Operator::Plus => Some(Arithmetic::Add),
            Operator::Minus => Some(Arithmetic::Subtract),
            Operator::Multiply => Some(Arithmetic::Multiply),
            Operator::Divide | Operator::IntegerDivide => Some(Arithmetic::Divide),
            Operator::Modulo => Some(Arithmetic::Remainder),
            _ => None,
        };
        match arithmetic {
            Some(operator) if is_number(&left_type) && is_number(&right_type) => {
                let (left_to, right_to) = operand_types(op, &left_type, &right_type);
                return Ok(operator
                    .call(cast(*left, &left_to, self.vars)?, cast(*right, &right_to, self.vars)?));
            }
            // A date has no room for the hours of an interval.
            Some(_) => {
                for (side, own, other) in
                    [(&mut left, &left_type, &right_type), (&mut right, &right_type, &left_type)]
                {
                    let timed = matches!(
                        other,
                        DataType::Interval(IntervalUnit::MonthDayNano) | DataType::Timestamp(..)
                    );
                    if *own == DataType::Date32 && timed {
                        **side = cast(std::mem::take(side), &TIMESTAMP, self.vars)?;
                    }
                }
            }
            None if op == Operator::StringConcat
                && (left_type.is_string() || right_type.is_string()) =>
            {
                for (side, own) in [(&mut left, &left_type), (&mut right, &right_type)] {
                    if !own.is_string() && !own.is_nested() {
                        **side = cast(std::mem::take(side), &DataType::Utf8View, self.vars)?;
                    }
                }
            }
            None => self.unify([&mut *left, &mut *right])?,
        }
        self.coerce(Expr::BinaryExpr(BinaryExpr::new(left, op, right))).map_err(|_| {
            PlanError::new(format!(
                "{op} cannot take {} and {}",
                sql_type_name(&left_type),
                sql_type_name(&right_type)
            ))
        })
    }
}

/// A literal in the type that DuckDB gives it.
fn literal(value: ScalarValue) -> Result<ScalarValue> {
    Ok(match value {
        ScalarValue::Int64(Some(n)) if let Ok(small) = i32::try_from(n) => small.into(),
        ScalarValue::UInt64(_) => value.cast_to(&HUGEINT)?,
        ScalarValue::Decimal256(..) => value.cast_to(&DataType::Float64)?,
        other => other,
    })
}

/// DataFusion's functions look for their constant arguments in 64 bits.
fn widen_literals<'e>(args: impl IntoIterator<Item = &'e mut Expr>) {
    for arg in args {
        if let Expr::Literal(ScalarValue::Int32(Some(n)), _) = arg {
            *arg = lit(i64::from(*n));
        }
    }
}

/// What two numbers become before an arithmetic operator takes them.
fn operand_types(op: Operator, left: &DataType, right: &DataType) -> (DataType, DataType) {
    use DataType::*;
    let known = |own: &DataType, other: &DataType| match (own, other) {
        (Null, Null) => Int32,
        (Null, other) => other.clone(),
        (own, _) => own.clone(),
    };
    let (left, right) = (known(left, right), known(right, left));
    let either = |test: &dyn Fn(&DataType) -> bool| test(&left) || test(&right);
    let has_fraction = either(&|t| matches!(t, Decimal128(_, scale) if *scale != 0));
    let shared = match () {
        _ if either(&|t| matches!(t, Float64 | Decimal256(..))) => Float64,
        _ if either(&|t| t.is_floating()) => Float32,
        _ if op == Operator::Divide || (op == Operator::IntegerDivide && has_fraction) => Float64,
        _ if either(&|t| t.is_decimal()) => {
            // Decimals keep their own scales: the operator lines them up as it goes.
            let decimal =
                |t: &DataType| binary_numeric_coercion(t, &Decimal128(1, 0)).unwrap_or(HUGEINT);
            let own = |t: DataType| if matches!(t, Decimal128(..)) { t } else { decimal(&t) };
            return (own(left), own(right));
        }
        _ => binary_numeric_coercion(&left, &right).unwrap_or(Float64),
    };
    (shared.clone(), shared)
}
