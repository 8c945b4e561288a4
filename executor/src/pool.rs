//! Runs tasks on threads of this process: the way of the embedded mode.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use arrow::datatypes::SchemaRef;
use crossbeam_channel::Sender;
use howdah_planner::pipeline::StageId;
use parking_lot::Mutex;

use crate::batches::Batches;
use crate::client::Cancel;
use crate::error::{Error, Result};
use crate::job::{Finished, Workers};
use crate::runtime::Node;
use crate::shuffle::ALL_BUCKETS;
use crate::task::{AttemptId, JobKey, Report, Task};

/// Expressions are evaluated recursively, as deep as the planner lets them nest.
const STACK_BYTES: usize = 256 << 20;

pub(crate) const NODE_NAME: &str = "embedded";

type Flags = Mutex<HashMap<(JobKey, AttemptId), Cancel>>;

/// Its threads end when it is dropped and they have run what was queued.
pub(crate) struct Pool {
    node: Arc<Node>,
    pub slots: usize,
    queue: Sender<(Task, Cancel, Sender<Finished>)>,
    flags: Arc<Flags>,
}

impl Pool {
    pub fn start(node: Arc<Node>, slots: usize) -> Result<Pool> {
        let (queue, queued) = crossbeam_channel::unbounded::<(Task, Cancel, Sender<Finished>)>();
        let flags = Arc::new(Flags::default());
        for slot in 0..slots {
            let (node, queued, flags) = (node.clone(), queued.clone(), flags.clone());
            let work = move || {
                for (task, cancel, reports) in queued {
                    let (job, attempt, started) = (task.job, task.attempt, Instant::now());
                    let result = run(&node, task, cancel);
                    flags.lock().remove(&(job, attempt));
                    let duration = started.elapsed();
                    // The job waits for every report, so it is gone only if its own thread panicked.
                    let _ = reports.send(Finished { attempt, node: NODE_NAME, duration, result });
                }
            };
            let thread =
                std::thread::Builder::new().name(format!("slot {slot}")).stack_size(STACK_BYTES);
            thread.spawn(work).map_err(|cause| Error::io("start a thread", &cause))?;
        }
        Ok(Pool { node, slots, queue, flags })
    }
}

fn run(node: &Arc<Node>, task: Task, cancel: Cancel) -> Result<Report> {
    let result = catch_unwind(AssertUnwindSafe(|| {
        cancel.check()?;
        over_the_wire(node.run(over_the_wire(task)?, cancel))?
    }));
    result.unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Error::internal(format!("a task panicked: {}", text.unwrap_or("for no stated reason"))))
    })
}

/// Test builds run what a remote node would receive, so nothing can creep in that cannot be sent.
fn over_the_wire<T: serde::Serialize + serde::de::DeserializeOwned>(message: T) -> Result<T> {
    if !cfg!(debug_assertions) {
        return Ok(message);
    }
    postcard::to_stdvec(&message)
        .and_then(|bytes| postcard::from_bytes(&bytes))
        .map_err(Error::internal)
}

impl Workers for Pool {
    fn launch(&self, task: Task, reports: &Sender<Finished>) {
        let cancel = Cancel::default();
        self.flags.lock().insert((task.job, task.attempt), cancel.clone());
        self.queue.send((task, cancel, reports.clone())).expect("the threads outlive the pool");
    }

    fn cancel(&self, job: JobKey, attempt: AttemptId) {
        self.flags.lock().get(&(job, attempt)).iter().for_each(|flag| flag.cancel());
    }

    fn fetch(&self, job: JobKey, attempt: AttemptId, schema: SchemaRef) -> Result<Batches> {
        self.node.shuffle.read(job, &[attempt], ALL_BUCKETS, schema)
    }

    fn release(&self, job: JobKey, attempts: &[AttemptId]) -> u64 {
        self.node.shuffle.release(job, attempts)
    }

    fn end_stage(&self, job: JobKey, stage: StageId) {
        self.node.end_stage(job, stage);
    }
}
