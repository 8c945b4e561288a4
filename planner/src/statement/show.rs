//! `SHOW` and `DESCRIBE`, which the catalog alone answers.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::filter;
use arrow::compute::kernels::comparison::ilike;
use arrow::datatypes::Schema;
use itertools::Itertools;
use sqlparser::ast::{self, ShowStatementFilter, ShowStatementFilterPosition, Spanned, Statement};

use super::{Command, Planner};
use crate::catalog::{Relation, RelationKind};
use crate::error::{PlanError, Result, refuse};
use crate::functions;
use crate::types::sql_type_name;

fn strings(values: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

pub(super) fn columns(schema: &Schema) -> Result<Command> {
    let fields = || schema.fields().iter();
    Ok(Command::Rows(RecordBatch::try_from_iter([
        ("column_name", strings(fields().map(|field| field.name()))),
        ("column_type", strings(fields().map(|field| sql_type_name(field.data_type())))),
        ("null", strings(fields().map(|field| if field.is_nullable() { "YES" } else { "NO" }))),
    ])?))
}

/// The names that match the statement's pattern, in which Hive's `*` is as good as `%`.
fn names(
    column: &str,
    mut names: ArrayRef,
    options: Option<&ast::ShowStatementOptions>,
) -> Result<Command> {
    use ShowStatementFilter::{ILike, Like, NoKeyword};
    use ShowStatementFilterPosition::{Infix, Suffix};
    if let Some(ast::ShowStatementOptions {
        show_in: _,
        starts_with,
        limit,
        limit_from,
        filter_position,
    }) = options
    {
        refuse([(
            starts_with.is_some() || limit.is_some() || limit_from.is_some(),
            "an option of SHOW",
        )])?;
        if let Some(Infix(test) | Suffix(test)) = filter_position {
            let (Like(pattern) | ILike(pattern) | NoKeyword(pattern)) = test else {
                return Err(PlanError::unsupported("WHERE in SHOW"));
            };
            names = filter(
                &names,
                &ilike(&names, &StringArray::new_scalar(pattern.replace('*', "%")))?,
            )?;
        }
    }
    Ok(Command::Rows(RecordBatch::try_from_iter([(column, names)])?))
}

fn parent(options: &ast::ShowStatementOptions) -> Option<&ast::ObjectName> {
    options.show_in.as_ref()?.parent_name.as_ref()
}

impl Planner<'_> {
    pub(super) fn show(&self, statement: &Statement) -> Result<Command> {
        match statement {
            Statement::ShowDatabases { terse: _, history: false, show_options }
            | Statement::ShowSchemas { terse: _, history: false, show_options } => {
                names("database_name", strings(self.catalog.databases()?), Some(show_options))
            }
            Statement::ShowTables {
                terse: _,
                history: false,
                extended: false,
                full: false,
                external: false,
                show_options,
            } => self.relations(show_options, None),
            Statement::ShowViews { terse: _, materialized: false, show_options } => {
                self.relations(show_options, Some(RelationKind::View))
            }
            Statement::ShowFunctions { filter: None } => {
                names("name", strings(functions::names()), None)
            }
            Statement::ShowColumns { extended: false, full: false, show_options }
                if let (Some(table), None) =
                    (parent(show_options), &show_options.filter_position) =>
            {
                self.describe(table)
            }
            Statement::ExplainTable {
                describe_alias: _,
                hive_format: None,
                has_table_keyword: _,
                table_name,
            } => self.describe(table_name),
            other => {
                Err(PlanError::unsupported(other.to_string().split_whitespace().take(2).join(" ")))
            }
        }
    }

    fn relations(
        &self,
        options: &ast::ShowStatementOptions,
        only: Option<RelationKind>,
    ) -> Result<Command> {
        let database = parent(options)
            .map_or(Ok(self.options.database.clone()), |name| self.known_database(name))?;
        let relations = self.catalog.relations(&database)?;
        let listed = relations.iter().filter(|(_, kind)| only.is_none_or(|only| only == *kind));
        names("name", strings(listed.map(|(name, _)| name).collect_vec()), Some(options))
    }

    fn describe(&self, written: &ast::ObjectName) -> Result<Command> {
        if let Some(Relation::Table(table)) = self.catalog.relation(&self.table_name(written)?)? {
            return columns(&table.schema);
        }
        let mut binder = self.binder();
        let bound = binder.named_table(written).map_err(|error| error.at(written.span()))?;
        columns(&binder.schema_of(&bound.scope))
    }
}
