//! The operators that are DataFusion's: the sort that spills, and windows in general.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use arrow::compute::SortOptions;
use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::{DFSchema, DataFusionError};
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use howdah_planner::functions::compile_window;
use howdah_planner::pipeline::{Scalar, SortColumn};
use itertools::Itertools;
use parking_lot::Mutex;

use super::{Context, Node, rowwise};
use crate::batches::{BATCH_ROWS, Batches, assemble, coalesce, generate, used_bytes};
use crate::error::{Error, Result};

/// DataFusion reads its spill files through tokio. All else runs on the task's own thread.
static SPILL_IO: LazyLock<std::io::Result<tokio::runtime::Runtime>> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("spill").build()
});

pub(super) fn sort(
    context: &Arc<Context>,
    input: Batches,
    schema: &SchemaRef,
    keys: &[SortColumn],
) -> Result<Batches> {
    let key = |key: &SortColumn| {
        col(&key.column, schema).map(|column| PhysicalSortExpr::new(column, key.options()))
    };
    let keys: Vec<PhysicalSortExpr> = keys.iter().map(key).try_collect()?;
    let order = LexOrdering::new(keys).ok_or_else(|| Error::internal("a sort has no keys"))?;
    // The sorter charges a slice for the whole buffer that it is in, so it gets copies.
    let input = coalesce(input, schema.clone(), None);
    run(context, Arc::new(SortExec::new(order, feed(input, schema, None)?)))
}

pub(super) fn window(
    context: &Arc<Context>,
    input: Batches,
    schema: &SchemaRef,
    calls: &[(FieldRef, Scalar)],
    output: &SchemaRef,
) -> Result<Batches> {
    let columns = DFSchema::try_from(schema.clone())?;
    let calls: Vec<_> = calls
        .iter()
        .map(|(field, call)| compile_window(&call.0, field.name(), &columns))
        .try_collect()?;
    let by_partition = calls[0]
        .partition_by()
        .iter()
        .map(|key| PhysicalSortExpr::new(key.clone(), SortOptions::new(false, false)));
    let order = LexOrdering::new(by_partition.chain(calls[0].order_by().iter().cloned()));
    let plan: Arc<dyn ExecutionPlan> = if calls.iter().all(|call| call.uses_bounded_memory()) {
        Arc::new(BoundedWindowAggExec::try_new(
            calls,
            feed(input, schema, order)?,
            InputOrderMode::Sorted,
            true,
        )?)
    } else {
        // This operator holds all its rows, and a copy of them, without asking.
        let held = context.node.budget.reservation("a window");
        let input = input.map(move |batch| {
            batch.and_then(|batch| Ok(held.try_grow(2 * used_bytes(&batch)).map(|()| batch)?))
        });
        Arc::new(WindowAggExec::try_new(calls, feed(Box::new(input), schema, order)?, true)?)
    };
    let all = plan.schema();
    rowwise::compute(run(context, plan)?, &all, &[], output)
}

/// `input` as the leaf of one of DataFusion's plans.
fn feed(
    input: Batches,
    schema: &SchemaRef,
    order: Option<LexOrdering>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let rows = Arc::new(Feed { schema: schema.clone(), input: Mutex::new(Some(input)) });
    Ok(Arc::new(StreamingTableExec::try_new(schema.clone(), vec![rows], None, order, false, None)?))
}

struct Feed {
    schema: SchemaRef,
    input: Mutex<Option<Batches>>,
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the previous step")
    }
}

impl PartitionStream for Feed {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let input = self.input.lock().take().expect("a task runs its plan once");
        let batches =
            input.map(|batch| batch.map_err(|error| DataFusionError::External(Box::new(error))));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), futures::stream::iter(batches)))
    }
}

/// Has DataFusion draw on the node's budget, and spill to its scratch folder.
fn environment(node: &Node) -> Result<Arc<RuntimeEnv>> {
    let mut held = node.library.lock();
    if let Some(environment) = &*held {
        return Ok(environment.clone());
    }
    let disk = DiskManagerBuilder::default()
        .with_mode(DiskManagerMode::Directories(vec![node.scratch_dir.clone()]))
        .with_max_temp_directory_size(u64::MAX);
    let builder = RuntimeEnvBuilder::new()
        .with_memory_pool(node.budget.clone())
        .with_disk_manager_builder(disk);
    Ok(held.insert(builder.build_arc()?).clone())
}

fn run(context: &Arc<Context>, plan: Arc<dyn ExecutionPlan>) -> Result<Batches> {
    let io = SPILL_IO.as_ref().map_err(|cause| Error::io("start a thread", cause))?;
    let budget = &context.node.budget;
    let environment = environment(&context.node)?;
    let config = SessionConfig::new().with_batch_size(BATCH_ROWS);
    let merge_bytes =
        config.options().execution.sort_spill_reservation_bytes.min(budget.buffer_bytes());
    let config = config.with_sort_spill_reservation_bytes(merge_bytes);
    let task = TaskContext::new(
        None,
        String::new(),
        config,
        Default::default(),
        Default::default(),
        Default::default(),
        Default::default(),
        environment,
    );

    let mut stream = {
        let _io = io.enter();
        plan.execute(0, Arc::new(task))?
    };
    let (context, schema, mut reported_bytes) = (context.clone(), plan.schema(), 0);
    Ok(generate(move || {
        let _io = io.enter();
        let next = pollster::block_on(stream.next()).transpose()?;
        let spilled_bytes =
            plan.metrics().and_then(|metrics| metrics.spilled_bytes()).unwrap_or(0) as u64;
        context.spill_bytes.fetch_add(spilled_bytes - reported_bytes, Relaxed);
        reported_bytes = spilled_bytes;
        next.map(|batch| assemble(&schema, batch.columns().to_vec(), batch.num_rows())).transpose()
    }))
}
