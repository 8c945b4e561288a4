//! DataFusion's operators for windows of every function and frame.

use std::fmt;
use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::common::{DFSchema, DataFusionError};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlan, InputOrderMode};
use futures::StreamExt;
use howdah_planner::functions::compile_window;
use howdah_planner::pipeline::Scalar;
use itertools::Itertools;
use parking_lot::Mutex;

use super::{Context, rowwise};
use crate::batches::{Batches, assemble, generate, used_bytes};
use crate::error::Result;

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
    rowwise::compute(run(plan)?, &all, &[], output)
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

fn run(plan: Arc<dyn ExecutionPlan>) -> Result<Batches> {
    let (schema, mut stream) = (plan.schema(), plan.execute(0, Arc::new(TaskContext::default()))?);
    Ok(generate(move || {
        let next = pollster::block_on(stream.next()).transpose()?;
        next.map(|batch| assemble(&schema, batch.columns().to_vec(), batch.num_rows())).transpose()
    }))
}
