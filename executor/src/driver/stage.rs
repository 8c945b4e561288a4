//! What the driver knows of one stage: a little for each task and each bucket, never for each pair.

use std::ops::Range;
use std::sync::Arc;

use howdah_storage::Written;

use crate::task::{AttemptId, Figures, Report, StageOutput, StagePlan, Work, add_each};

#[derive(Default)]
pub(super) enum Phase {
    #[default]
    Waiting,
    Running(Arc<StagePlan>),
    Done,
}

pub(super) struct TaskState {
    pub work: Work,
    /// The one attempt that counts, until its output is released.
    pub output: Option<AttemptId>,
    /// The rows and bytes that it made.
    pub size: Option<(u64, u64)>,
    written: Option<Written>,
}

#[derive(Default)]
pub(super) struct StageState {
    pub phase: Phase,
    pub tasks: Vec<TaskState>,
    pub launched: usize,
    pub accepted: usize,
    /// How many tasks are done with none missing before them, and their rows.
    pub leading: usize,
    leading_rows: u64,
    pub figures: Figures,
    pub bucket_bytes: Vec<u64>,
    /// Sort keys, each with the number of rows that it stands for.
    pub samples: Vec<(Vec<u8>, f64)>,
}

impl StageState {
    pub fn is_done(&self) -> bool {
        matches!(self.phase, Phase::Done)
    }

    pub fn start(&mut self, plan: StagePlan, works: Vec<Work>) {
        self.tasks = works
            .into_iter()
            .map(|work| TaskState { work, output: None, size: None, written: None })
            .collect();
        self.phase = Phase::Running(Arc::new(plan));
    }

    pub fn accept(&mut self, task: usize, attempt: AttemptId, report: Report) {
        let Report { figures, bucket_bytes, samples, written } = report;
        let task = &mut self.tasks[task];
        assert!(task.size.is_none(), "a task has one attempt running at a time");
        (task.output, task.size, task.written) =
            (Some(attempt), Some((figures.output_rows(), figures.output_bytes)), written);
        self.accepted += 1;
        let weight = figures.output_rows() as f64 / samples.len() as f64;
        self.samples.extend(samples.into_iter().map(|key| (key, weight)));
        self.figures.add(&figures);
        add_each(&mut self.bucket_bytes, &bucket_bytes);
        while let Some((rows, _)) = self.tasks.get(self.leading).and_then(|task| task.size) {
            self.leading += 1;
            self.leading_rows += rows;
        }
    }

    pub fn has_enough(&self, enough_rows: Option<u64>) -> bool {
        self.leading == self.tasks.len()
            || enough_rows.is_some_and(|enough| self.leading_rows >= enough)
    }

    /// Ends the stage with its leading tasks, and returns the outputs of any that came after a gap.
    pub fn finish(&mut self) -> Vec<AttemptId> {
        self.phase = Phase::Done;
        let surplus = self.take_outputs(self.leading..self.tasks.len());
        self.tasks.truncate(self.leading);
        self.accepted = self.leading;
        surplus
    }

    pub fn output(&self) -> StageOutput {
        StageOutput {
            attempts: self.tasks.iter().filter_map(|task| task.output).collect(),
            rows: self.leading_rows,
        }
    }

    pub fn take_outputs(&mut self, tasks: Range<usize>) -> Vec<AttemptId> {
        self.tasks
            .iter_mut()
            .take(tasks.end)
            .skip(tasks.start)
            .filter_map(|task| task.output.take())
            .collect()
    }

    pub fn take_written(&mut self) -> Vec<Written> {
        self.tasks.iter_mut().filter_map(|task| task.written.take()).collect()
    }
}
