//! Runs one job: carries out the driver's actions, feeds it what happens, and keeps the time.

use std::collections::{HashSet, VecDeque};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use crossbeam_channel::Sender;
use howdah_planner::pipeline::{Pipeline, Sink, StageId};
use howdah_storage::{RunState, StageRecord, TaskRecord};

use crate::batches::{Batches, Limiter};
use crate::client::{Cancel, Progress};
use crate::driver::{Action, Driver, Event, Origin};
use crate::error::{Error, ErrorClass, Result};
use crate::task::{AttemptId, Figures, JobKey, Report, Task};

/// How soon a cancel is noticed, and how often progress is told.
const TICK: Duration = Duration::from_millis(25);

/// The nodes that a job's tasks run on.
pub(crate) trait Workers {
    /// Runs `task`, and sends exactly one report of it, even if it is cancelled first.
    fn launch(&self, task: Task, reports: &Sender<Finished>);

    fn cancel(&self, job: JobKey, attempt: AttemptId);

    /// The rows of a finished attempt, under the names of `schema`.
    fn fetch(&self, job: JobKey, attempt: AttemptId, schema: SchemaRef) -> Result<Batches>;

    /// Frees these outputs, and returns how many of their bytes had gone to disk.
    fn release(&self, job: JobKey, attempts: &[AttemptId]) -> u64;

    fn end_stage(&self, job: JobKey, stage: StageId);
}

pub(crate) struct Finished {
    pub attempt: AttemptId,
    pub node: &'static str,
    pub duration: Duration,
    pub result: Result<Report>,
}

/// Where a job's rows and progress go.
pub(crate) trait Listener {
    fn rows(&mut self, batch: &RecordBatch) -> ControlFlow<()>;
    fn progress(&mut self, progress: &Progress);
}

/// What a job did, for its history and for `EXPLAIN ANALYZE`.
#[derive(Default)]
pub(crate) struct Trace {
    /// Of the stages that started.
    pub stages: Vec<(StageRecord, Figures)>,
    pub tasks: Vec<TaskRecord>,
}

pub(crate) struct Job<'a> {
    pub key: JobKey,
    pub pipeline: &'a Pipeline,
    /// Of the rows that go to the listener.
    pub schema: SchemaRef,
    pub workers: &'a dyn Workers,
    pub cancel: &'a Cancel,
}

#[derive(Clone, Copy, Default)]
struct StageClock {
    started: Option<Instant>,
    ended: Option<Instant>,
    spill_bytes: u64,
}

pub(crate) fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

pub(crate) fn state_of<T>(result: &Result<T>) -> RunState {
    match result {
        Ok(_) => RunState::Succeeded,
        Err(error) if error.class == ErrorClass::Cancelled => RunState::Cancelled,
        Err(_) => RunState::Failed,
    }
}

impl Job<'_> {
    /// Returns only when no task is running and all output is freed, however the job ended.
    pub fn run(
        &self,
        driver: &mut Driver,
        listener: &mut dyn Listener,
        trace: &mut Trace,
    ) -> Result<()> {
        let (reports, reported) = crossbeam_channel::unbounded();
        let mut clocks = vec![StageClock::default(); self.pipeline.stages.len()];
        let mut block_readers = HashSet::new();
        let mut limiter = Limiter::new(self.pipeline.skip, self.pipeline.fetch);
        let mut last_tick = Instant::now();
        let mut events = VecDeque::from([Event::Started]);
        let outcome = loop {
            while let Some(event) = events.pop_front() {
                let mut deliveries = Vec::new();
                for action in driver.on(event) {
                    match action {
                        Action::Launch(task) => {
                            clocks[task.plan.stage.id.index()]
                                .started
                                .get_or_insert_with(Instant::now);
                            block_readers.extend(task.work.reads_blocks().then_some(task.attempt));
                            self.workers.launch(task, &reports);
                        }
                        Action::Cancel(attempt) => self.workers.cancel(self.key, attempt),
                        Action::Deliver(attempt) => deliveries.push(attempt),
                        Action::Release(stage, attempts) => {
                            clocks[stage.index()].spill_bytes +=
                                self.workers.release(self.key, &attempts);
                        }
                        Action::EndStage(stage) => {
                            clocks[stage.index()].ended = Some(Instant::now());
                            self.workers.end_stage(self.key, stage);
                        }
                    }
                }
                // Last, so that tasks run while the client is busy.
                events.extend(
                    deliveries
                        .into_iter()
                        .map(|attempt| self.deliver(attempt, &mut limiter, listener)),
                );
            }
            if let Some(outcome) = driver.outcome() {
                break outcome.clone();
            }
            if let Ok(Finished { attempt, node, duration, result }) = reported.recv_timeout(TICK) {
                let Origin { stage, task, number } = driver.origin(attempt);
                trace.tasks.push(TaskRecord {
                    stage_id: stage.0,
                    task: task as u32,
                    attempt: number,
                    node: node.to_owned(),
                    state: state_of(&result),
                    // The one datanode is in this process.
                    is_local: block_readers.remove(&attempt).then_some(true),
                    duration_ms: milliseconds(duration),
                });
                events.push_back(Event::Finished(attempt, result));
            }
            if self.cancel.is_cancelled() {
                events.push_front(Event::Stopped(Err(Error::cancelled())));
            } else if last_tick.elapsed() >= TICK {
                last_tick = Instant::now();
                listener.progress(&driver.progress());
            }
        };
        self.trace_stages(driver, &clocks, trace);
        outcome
    }

    fn deliver(
        &self,
        attempt: AttemptId,
        limiter: &mut Limiter,
        listener: &mut dyn Listener,
    ) -> Event {
        let mut send = || {
            for batch in self.workers.fetch(self.key, attempt, self.schema.clone())? {
                self.cancel.check()?;
                if listener.rows(&limiter.cut(&batch?)).is_break() || limiter.has_all() {
                    return Ok(Event::Stopped(Ok(())));
                }
            }
            Ok(Event::Delivered)
        };
        send().unwrap_or_else(|error| Event::Stopped(Err(error)))
    }

    fn trace_stages(&self, driver: &Driver, clocks: &[StageClock], trace: &mut Trace) {
        for (stage, clock) in self.pipeline.stages.iter().zip(clocks) {
            // A cancelled attempt may have built something for its stage after that had ended.
            self.workers.end_stage(self.key, stage.id);
            let Some(ended) = clock.ended else { continue };
            let (tasks, figures) = driver.figures(stage.id);
            let is_shuffled =
                stage.sink != Sink::Write && !self.pipeline.results.contains(&stage.id);
            let record = StageRecord {
                stage_id: stage.id.0,
                tasks: tasks as u32,
                input_rows: figures.input_rows,
                output_rows: figures.output_rows(),
                shuffle_bytes: if is_shuffled { figures.output_bytes } else { 0 },
                spill_bytes: figures.spill_bytes + clock.spill_bytes,
                duration_ms: milliseconds(ended - clock.started.unwrap_or(ended)),
            };
            trace.stages.push((record, figures.clone()));
        }
    }
}
