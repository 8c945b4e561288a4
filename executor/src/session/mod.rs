//! A session: one user's settings and current database, and the statements that they run.

mod catalog;
mod explain;
mod run;
mod system;

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use howdah_planner::{Catalog, Command, Options, Relation, TableName};
use howdah_storage::{DEFAULT_DATABASE, JobEnd};
use itertools::Itertools;

use crate::client::{Cancel, Client, Outcome, ResultKind};
use crate::engine::Engine;
use crate::error::{ErrorClass, Result};
use crate::job::{Trace, milliseconds, state_of};
use crate::settings::{self, Settings};
use catalog::StatementCatalog;
use run::Run;

/// Whoever can open the warehouse's folder has every right in it.
const EMBEDDED_USER: &str = "admin";

pub struct Session {
    engine: Arc<Engine>,
    settings: Settings,
    database: String,
}

/// What can be named in a statement, for completion.
#[derive(Debug, Default)]
pub struct Names {
    pub databases: Vec<String>,
    /// The tables and views of the current database and, as `database.table`, of all; with their columns.
    pub tables: Vec<(String, Vec<String>)>,
    pub functions: Vec<&'static str>,
    pub settings: Vec<&'static str>,
}

impl Session {
    pub(crate) fn new(engine: Arc<Engine>) -> Session {
        Session { engine, settings: Settings::default(), database: DEFAULT_DATABASE.to_owned() }
    }

    pub fn database(&self) -> &str {
        &self.database
    }

    /// As `SET name = value` does.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        self.settings.set(name, Some(value))
    }

    /// Runs one statement to its end. It reads one snapshot, and commits all or nothing.
    pub fn execute(
        &mut self,
        sql: &str,
        client: &mut dyn Client,
        cancel: &Cancel,
    ) -> Result<Outcome> {
        let broadcast_limit_bytes = self.settings.broadcast_limit_bytes();
        let mut can_rerun = false;
        match self.attempt(sql, broadcast_limit_bytes, client, cancel, &mut can_rerun) {
            // A side that was thought small enough to broadcast was not. Shuffled, it comes in parts.
            Err(error) if error.class == ErrorClass::Broadcast && can_rerun => {
                self.attempt(sql, 0, client, cancel, &mut false)
            }
            result => result,
        }
    }

    fn attempt(
        &mut self,
        sql: &str,
        broadcast_limit_bytes: u64,
        client: &mut dyn Client,
        cancel: &Cancel,
        can_rerun: &mut bool,
    ) -> Result<Outcome> {
        let started = Instant::now();
        let engine = self.engine.clone();
        let catalog = StatementCatalog::new(&engine.warehouse)?;
        let options = Options {
            database: self.database.clone(),
            broadcast_limit_bytes,
            reducers: self.settings.reducers(),
        };
        let planned = match howdah_planner::plan(sql, &catalog, &options) {
            Ok(Command::Nothing) => return Ok(Outcome::Done),
            Ok(Command::Rows(rows)) => return Ok(send(client, &rows, ResultKind::Table)),
            Ok(Command::ShowSetting { name }) => {
                return Ok(send(client, &self.show(name)?, ResultKind::Table));
            }
            Ok(Command::Set { name, value }) => {
                return self.settings.set(&name, value.as_deref()).map(|()| Outcome::Done);
            }
            Ok(Command::Use { database }) => {
                self.database = database;
                return Ok(Outcome::Done);
            }
            planned => planned,
        };

        // A history that cannot be written, as on a full disk, must not keep a statement from running.
        let history = engine.warehouse.history();
        let job = history.start(sql.trim(), EMBEDDED_USER);
        let may_leave_garbage = !matches!(planned, Ok(Command::Query(_)) | Err(_));
        let mut run = Run {
            engine: &engine,
            settings: &self.settings,
            catalog: &catalog,
            client,
            cancel,
            trace: Trace::default(),
            can_rerun: false,
        };
        let result = planned.map_err(Into::into).and_then(|command| run.command(command));
        *can_rerun = run.can_rerun;
        let end = JobEnd {
            state: state_of(&result),
            duration_ms: milliseconds(started.elapsed()),
            error: result.as_ref().err().map(ToString::to_string),
            stages: run.trace.stages.into_iter().map(|(record, _)| record).collect(),
            tasks: run.trace.tasks,
        };
        if let Err(error) = job.and_then(|job| history.finish(job, &end)) {
            tracing::warn!(%error, "a job is missing from the history");
        }
        drop(catalog);
        if may_leave_garbage {
            engine.collect_garbage();
        }
        result
    }

    fn show(&self, name: Option<String>) -> Result<RecordBatch> {
        let only = name.as_deref().map(settings::canonical).transpose()?;
        let shown = settings::NAMES
            .into_iter()
            .filter(|(name, _)| only.is_none_or(|only| only == *name))
            .collect_vec();
        let values: Vec<String> =
            shown.iter().map(|(name, _)| self.settings.get(name)).try_collect()?;
        Ok(RecordBatch::try_from_iter([
            ("name", strings(shown.iter().map(|(name, _)| name))),
            ("value", strings(values)),
            ("meaning", strings(shown.iter().map(|(_, meaning)| meaning))),
        ])?)
    }

    pub fn names(&self) -> Result<Names> {
        let catalog = StatementCatalog::new(&self.engine.warehouse)?;
        let mut names = Names {
            databases: catalog.databases()?,
            tables: Vec::new(),
            functions: howdah_planner::functions::names(),
            settings: settings::NAMES.iter().map(|(name, _)| *name).collect(),
        };
        for database in &names.databases {
            for (name, _) in catalog.relations(database)? {
                let table = TableName { database: database.clone(), name };
                let columns = match catalog.relation(&table)? {
                    Some(Relation::Table(table)) => {
                        crate::batches::names(&table.schema).cloned().collect()
                    }
                    Some(Relation::View(view)) => view.columns,
                    None => Vec::new(),
                };
                names.tables.push((table.to_string(), columns.clone()));
                names.tables.extend((*database == self.database).then_some((table.name, columns)));
            }
        }
        Ok(names)
    }
}

fn strings(values: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values))
}

/// Hands the client a result that is already whole.
fn send(client: &mut dyn Client, rows: &RecordBatch, kind: ResultKind) -> Outcome {
    client.begin(rows.schema_ref(), kind);
    let _ = client.rows(rows);
    Outcome::Returned(rows.num_rows() as u64)
}
