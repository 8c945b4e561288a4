//! What a session's user sees of a running statement, and how they stop it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use crate::error::{Error, Result};

/// Receives a statement's rows, on the thread that called [`execute`](crate::Session::execute).
/// While it is busy, the job runs only a few tasks ahead.
pub trait Client {
    /// Called once before any rows; for an empty result, when it is known to be empty.
    fn begin(&mut self, schema: &SchemaRef, kind: ResultKind);

    /// `Break` ends the statement early, and is no error.
    fn rows(&mut self, batch: &RecordBatch) -> ControlFlow<()>;

    /// Called every so often while a job runs.
    fn progress(&mut self, _progress: &Progress) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultKind {
    Table,
    /// One column, whose rows are lines to be read as a text, like those of `EXPLAIN`.
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// So many rows went to the client.
    Returned(u64),
    /// So many rows were committed.
    Written(u64),
    Done,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TaskCount {
    pub done: usize,
    pub total: usize,
}

/// Tasks are counted only for stages that have started, as the others do not know theirs yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub stages: TaskCount,
    pub maps: TaskCount,
    pub reduces: TaskCount,
}

/// Stops a statement from another thread or a signal handler. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(pub Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }
}
