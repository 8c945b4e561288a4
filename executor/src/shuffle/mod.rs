//! Where a node keeps the output of its tasks until later stages, or the client, have read it.

mod output;
mod partition;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use parking_lot::Mutex;

pub(crate) use output::{Output, Segment};
pub(crate) use partition::{Partitioner, SortKeys, canonical, hash_columns};

use crate::batches::{self, BATCH_ROWS, Batches};
use crate::error::{Error, Result};
use crate::memory::Budget;
use crate::task::{AttemptId, JobKey};

pub(crate) const ALL_BUCKETS: Range<u32> = 0..u32::MAX;

pub(crate) struct Shuffle {
    budget: Arc<Budget>,
    spill_dir: PathBuf,
    outputs: Mutex<BTreeMap<(JobKey, AttemptId), Arc<Output>>>,
}

impl Shuffle {
    pub fn new(budget: Arc<Budget>, spill_dir: PathBuf) -> Arc<Shuffle> {
        Arc::new_cyclic(|shuffle: &Weak<Shuffle>| {
            let shuffle = shuffle.clone();
            budget.reclaim_with(move |bytes| {
                shuffle.upgrade().iter().for_each(|shuffle| shuffle.spill(bytes))
            });
            Shuffle { budget, spill_dir, outputs: Mutex::default() }
        })
    }

    /// Starts an attempt's output. Readers come only once the driver has accepted the attempt.
    pub fn create(&self, job: JobKey, attempt: AttemptId) -> Arc<Output> {
        let output = Arc::new(Output::new(self.budget.clone(), self.spill_dir.clone()));
        self.outputs.lock().insert((job, attempt), output.clone());
        output
    }

    /// These buckets of these outputs, in that order of outputs, under the names of `schema`.
    pub fn read(
        &self,
        job: JobKey,
        attempts: &[AttemptId],
        buckets: Range<u32>,
        schema: SchemaRef,
    ) -> Result<Batches> {
        let held = self.outputs.lock();
        let find = |attempt: &AttemptId| held.get(&(job, *attempt)).cloned();
        let outputs: Option<Vec<Arc<Output>>> = attempts.iter().map(find).collect();
        let outputs = outputs
            .ok_or_else(|| Error::internal("a task's output was released before it was read"))?;
        let pieces = outputs.into_iter().flat_map(move |output| output.read(buckets.clone()));
        let names = schema.clone();
        let named = pieces.map(move |piece| {
            let (_, columns, rows) = piece?.into_parts();
            batches::assemble(&names, columns, rows)
        });
        let sized = Box::new(named.map_ok(batches::slices).flatten_ok());
        Ok(batches::coalesce(sized, schema, Some(BATCH_ROWS / 8)))
    }

    /// Frees these outputs, and returns how many of their bytes had gone to disk.
    pub fn release(&self, job: JobKey, attempts: &[AttemptId]) -> u64 {
        let mut held = self.outputs.lock();
        let released =
            attempts.iter().filter_map(|attempt| held.remove(&(job, *attempt))).collect_vec();
        drop(held);
        released.iter().map(|output| output.spilled_bytes()).sum()
    }

    /// The newest outputs go first, as they are the last that will be read.
    fn spill(&self, bytes: usize) {
        let outputs = self.outputs.lock().values().cloned().collect_vec();
        let mut freed = 0;
        for output in outputs.iter().rev() {
            // If the disk is full, the task that next adds to the shuffle reports it.
            freed += output.spill().unwrap_or(0);
            if freed >= bytes {
                break;
            }
        }
    }
}
