//! The task runtime: builds a task's operators from its stage, and runs them on the calling thread.

mod aggregate;
mod context;
mod join;
mod kernels;
mod keys;
mod library;
mod rowwise;
mod scan;
mod sink;
mod sort;
mod source;
mod window;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use howdah_planner::pipeline::{Operator, StageId, Step};
use howdah_storage::Datanode;
use parking_lot::Mutex;

use crate::batches::Batches;
use crate::client::Cancel;
use crate::error::Result;
use crate::memory::Budget;
use crate::shuffle::Shuffle;
use crate::task::{JobKey, Report, Task};
use context::{Built, Context};

/// What one machine offers its tasks.
pub(crate) struct Node {
    datanode: Arc<Datanode>,
    pub budget: Arc<Budget>,
    pub shuffle: Arc<Shuffle>,
    built: Mutex<HashMap<(JobKey, StageId), Arc<Built>>>,
}

impl Node {
    pub fn new(datanode: Arc<Datanode>, scratch_dir: PathBuf) -> Arc<Node> {
        let budget = Arc::new(Budget::default());
        let shuffle = Shuffle::new(budget.clone(), scratch_dir);
        Arc::new(Node { datanode, budget, shuffle, built: Mutex::default() })
    }

    pub fn run(self: &Arc<Self>, task: Task, cancel: Cancel) -> Result<Report> {
        let built = self.built.lock().entry((task.job, task.plan.stage.id)).or_default().clone();
        let context = Context::new(self.clone(), task, built, cancel);
        let stage = context.stage();
        let mut rows = context.watch(source::open(&context)?, 0);
        let mut schema = stage.source.schema();
        for (at, step) in stage.steps.iter().enumerate() {
            rows = context.watch(apply(&context, at, step, rows, schema)?, at + 1);
            schema = &step.output;
        }
        let mut report = sink::drain(&context, rows)?;
        report.figures =
            crate::task::Figures { output_bytes: report.figures.output_bytes, ..context.figures() };
        Ok(report)
    }

    pub fn end_stage(&self, job: JobKey, stage: StageId) {
        let built = self.built.lock().remove(&(job, stage));
        drop(built);
    }
}

fn apply(
    context: &Arc<Context>,
    at: usize,
    step: &Step,
    input: Batches,
    schema: &SchemaRef,
) -> Result<Batches> {
    let output = &step.output;
    match &step.operator {
        Operator::Filter(predicates) => rowwise::filter(input, schema, predicates, output),
        Operator::Compute(columns) => rowwise::compute(input, schema, columns, output),
        Operator::Limit { skip, fetch } => {
            rowwise::compute(rowwise::limit(input, *skip, *fetch), schema, &[], output)
        }
        Operator::Join(join) => join::join(context, at, join, input, schema, output),
        Operator::Aggregate(step) => aggregate::aggregate(context, step, input, schema, output),
        Operator::Sort { keys, fetch } => {
            let is_rowwise =
                |step: &Step| matches!(step.operator, Operator::Filter(_) | Operator::Compute(_));
            let is_after_scan = context.stage().steps[..at].iter().all(is_rowwise);
            rowwise::compute(
                sort::sort(context, input, schema, keys, *fetch, is_after_scan)?,
                schema,
                &[],
                output,
            )
        }
        Operator::Window(calls) => window::window(context, input, schema, calls, output),
    }
}
