//! The tables of the `system` database.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringViewArray,
    TimestampMicrosecondArray,
};
use arrow::datatypes::SchemaRef;
use howdah_storage::{
    JobId, JobRecord, Relation, Snapshot, StageRecord, TableName, TaskRecord, Warehouse,
};

use crate::error::Result;
use crate::pool::NODE_NAME;

pub(super) const DATABASE: &str = "system";

/// For the planner, which sees the tables before their rows are fetched.
pub(super) const ROWS_GUESS: u64 = 1000;

#[derive(Clone, Copy)]
pub(super) enum SystemTable {
    Jobs,
    Nodes,
    Replicas,
    Stages,
    Tasks,
}

struct Replica {
    block_id: String,
    table: TableName,
    file: String,
    bytes: u64,
    rows: u64,
}

impl SystemTable {
    pub const ALL: [(&str, SystemTable); 5] = [
        ("jobs", SystemTable::Jobs),
        ("nodes", SystemTable::Nodes),
        ("replicas", SystemTable::Replicas),
        ("stages", SystemTable::Stages),
        ("tasks", SystemTable::Tasks),
    ];

    pub fn schema(self) -> SchemaRef {
        let empty = match self {
            SystemTable::Jobs => jobs(&[]),
            SystemTable::Nodes => nodes(&[]),
            SystemTable::Replicas => replicas(&[]),
            SystemTable::Stages => stages(&[]),
            SystemTable::Tasks => tasks(&[]),
        };
        empty.schema()
    }

    pub fn rows(
        self,
        warehouse: &Warehouse,
        snapshot: &Snapshot,
        slots: usize,
    ) -> Result<RecordBatch> {
        let history = warehouse.history();
        Ok(match self {
            SystemTable::Jobs => jobs(&history.jobs()?),
            SystemTable::Nodes => nodes(&[slots]),
            SystemTable::Replicas => replicas(&list_replicas(warehouse, snapshot)?),
            SystemTable::Stages => stages(&history.stages()?),
            SystemTable::Tasks => tasks(&history.tasks()?),
        })
    }
}

fn list_replicas(warehouse: &Warehouse, snapshot: &Snapshot) -> Result<Vec<Replica>> {
    let mut replicas = Vec::new();
    for database in snapshot.databases()? {
        for (name, _) in snapshot.relations(&database)? {
            let name = TableName { database: database.clone(), name };
            let Some(Relation::Table(table)) = snapshot.relation(&name)? else { continue };
            replicas.extend(snapshot.blocks(&table)?.iter().map(|block| Replica {
                block_id: block.file.id.to_string(),
                table: name.clone(),
                file: warehouse.datanode().path(block.file.id).display().to_string(),
                bytes: block.file.bytes,
                rows: block.rows(),
            }));
        }
    }
    Ok(replicas)
}

fn table<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    let columns = columns.into_iter().map(|(name, values)| (name, values, true));
    RecordBatch::try_from_iter_with_nullable(columns).expect("each column has a value for each row")
}

fn text<'a, T, S: Into<Option<&'a str>>>(rows: &'a [T], value: impl Fn(&'a T) -> S) -> ArrayRef {
    Arc::new(rows.iter().map(|row| value(row).into()).collect::<StringViewArray>())
}

fn integer<T, N: TryInto<i64>>(rows: &[T], value: impl Fn(&T) -> N) -> ArrayRef {
    Arc::new(rows.iter().map(|row| value(row).try_into().ok()).collect::<Int64Array>())
}

fn double<T, N: Into<Option<f64>>>(rows: &[T], value: impl Fn(&T) -> N) -> ArrayRef {
    Arc::new(rows.iter().map(|row| value(row).into()).collect::<Float64Array>())
}

fn jobs(rows: &[JobRecord]) -> RecordBatch {
    let started =
        TimestampMicrosecondArray::from_iter_values(rows.iter().map(|job| job.started_at_us));
    table([
        ("job_id", integer(rows, |job| job.id.0)),
        ("sql", text(rows, |job| job.sql.as_str())),
        ("state", text(rows, |job| job.state.name())),
        ("user_name", text(rows, |job| job.user_name.as_str())),
        ("started_at", Arc::new(started)),
        ("duration_ms", double(rows, |job| job.duration_ms)),
        ("error", text(rows, |job| job.error.as_deref())),
    ])
}

fn stages(rows: &[(JobId, StageRecord)]) -> RecordBatch {
    table([
        ("job_id", integer(rows, |(job, _)| job.0)),
        ("stage_id", integer(rows, |(_, stage)| stage.stage_id)),
        ("tasks", integer(rows, |(_, stage)| stage.tasks)),
        ("input_rows", integer(rows, |(_, stage)| stage.input_rows)),
        ("output_rows", integer(rows, |(_, stage)| stage.output_rows)),
        ("shuffle_bytes", integer(rows, |(_, stage)| stage.shuffle_bytes)),
        ("spill_bytes", integer(rows, |(_, stage)| stage.spill_bytes)),
        ("duration_ms", double(rows, |(_, stage)| stage.duration_ms)),
    ])
}

fn tasks(rows: &[(JobId, TaskRecord)]) -> RecordBatch {
    table([
        ("job_id", integer(rows, |(job, _)| job.0)),
        ("stage_id", integer(rows, |(_, task)| task.stage_id)),
        ("task", integer(rows, |(_, task)| task.task)),
        ("attempt", integer(rows, |(_, task)| task.attempt)),
        ("node", text(rows, |(_, task)| task.node.as_str())),
        ("state", text(rows, |(_, task)| task.state.name())),
        (
            "is_local",
            Arc::new(rows.iter().map(|(_, task)| task.is_local).collect::<BooleanArray>()),
        ),
        ("duration_ms", double(rows, |(_, task)| task.duration_ms)),
    ])
}

fn replicas(rows: &[Replica]) -> RecordBatch {
    table([
        ("block_id", text(rows, |replica| replica.block_id.as_str())),
        ("database_name", text(rows, |replica| replica.table.database.as_str())),
        ("table_name", text(rows, |replica| replica.table.name.as_str())),
        ("node", text(rows, |_| NODE_NAME)),
        ("file", text(rows, |replica| replica.file.as_str())),
        ("bytes", integer(rows, |replica| replica.bytes)),
        ("row_count", integer(rows, |replica| replica.rows)),
    ])
}

/// Takes the slots of each node. The embedded one has no address and no rack.
fn nodes(rows: &[usize]) -> RecordBatch {
    table([
        ("node", text(rows, |_| NODE_NAME)),
        ("state", text(rows, |_| "live")),
        ("address", text(rows, |_| None)),
        ("pid", integer(rows, |_| std::process::id())),
        ("rack", text(rows, |_| None)),
        ("slots", integer(rows, |slots| *slots)),
    ])
}
