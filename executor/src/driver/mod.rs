//! The driver: decides which tasks of a pipeline run, and when.
//!
//! It does no I/O and reads no clock. Its caller feeds it [`Event`]s and carries out its
//! [`Action`]s, so the same driver serves any way of running tasks.

mod sizing;
mod stage;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use howdah_planner::pipeline::{Pipeline, Sink, StageId};
use howdah_storage::Written;

pub(crate) use sizing::{Sizing, aim_of};
use stage::{Phase, StageState};

use crate::client::{Progress, TaskCount};
use crate::error::{Error, ErrorClass, Result};
use crate::task::{AttemptId, Figures, JobKey, Report, StagePlan, Task, Work, WriteSpec};

/// How often a task is tried when the machine, not the statement, is at fault.
const ATTEMPTS_MAX: u32 = 3;

/// How many tasks for each slot may run ahead of the client, or of a limit that may be reached.
const TASKS_AHEAD_PER_SLOT: usize = 3;

#[derive(Debug)]
pub(crate) enum Event {
    Started,
    Finished(AttemptId, Result<Report>),
    /// The client has taken the rows of the oldest [`Action::Deliver`].
    Delivered,
    /// The job is to end now, with this result.
    Stopped(Result<()>),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Action {
    Launch(Task),
    /// The attempt's report is no longer wanted, though it must still come.
    Cancel(AttemptId),
    /// Send this output to the client.
    Deliver(AttemptId),
    /// Nothing will read these outputs again.
    Release(StageId, Vec<AttemptId>),
    /// What nodes built once for this stage's tasks can go.
    EndStage(StageId),
}

/// Which task an attempt belongs to, and which try it is, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub stage: StageId,
    pub task: usize,
    pub number: u32,
}

pub(crate) struct Driver {
    job: JobKey,
    pipeline: Arc<Pipeline>,
    sizing: Sizing,
    write: Option<Arc<WriteSpec>>,
    /// The tasks of the stages that scan, which the statement's snapshot has settled.
    scans: HashMap<StageId, Vec<Work>>,
    stages: Vec<StageState>,
    /// By [`AttemptId`], with whether the attempt has yet to report.
    attempts: Vec<(Origin, bool)>,
    unreported: usize,
    /// The result stage and task whose rows the client gets next, and whether they are on their way.
    delivery: (usize, usize, bool),
    ending: Option<Result<()>>,
    actions: Vec<Action>,
}

impl Driver {
    pub fn new(
        job: JobKey,
        pipeline: Arc<Pipeline>,
        scans: HashMap<StageId, Vec<Work>>,
        write: Option<WriteSpec>,
        sizing: Sizing,
    ) -> Driver {
        Driver {
            job,
            stages: pipeline.stages.iter().map(|_| StageState::default()).collect(),
            pipeline,
            sizing,
            write: write.map(Arc::new),
            scans,
            attempts: Vec::new(),
            unreported: 0,
            delivery: (0, 0, false),
            ending: None,
            actions: Vec::new(),
        }
    }

    pub fn on(&mut self, event: Event) -> Vec<Action> {
        match event {
            Event::Started => {}
            Event::Finished(attempt, result) => self.finished(attempt, result),
            Event::Delivered => self.delivered(),
            Event::Stopped(result) => self.end(result),
        }
        if self.ending.is_none() {
            self.advance();
        }
        std::mem::take(&mut self.actions)
    }

    /// How the job ended, once it has and no attempt is still running.
    pub fn outcome(&self) -> Option<&Result<()>> {
        self.ending.as_ref().filter(|_| self.unreported == 0)
    }

    pub fn origin(&self, attempt: AttemptId) -> Origin {
        self.attempts[attempt.0 as usize].0
    }

    /// How many tasks a stage has, and the figures of those that are done.
    pub fn figures(&self, stage: StageId) -> (usize, &Figures) {
        let state = &self.stages[stage.index()];
        (state.tasks.len(), &state.figures)
    }

    /// The blocks of the accepted attempts, in row order.
    pub fn take_written(&mut self) -> Vec<Written> {
        let results = self.pipeline.results.iter();
        results.flat_map(|stage| self.stages[stage.index()].take_written()).collect()
    }

    pub fn progress(&self) -> Progress {
        let mut progress = Progress::default();
        progress.stages.total = self.stages.len();
        for (stage, state) in self.pipeline.stages.iter().zip(&self.stages) {
            progress.stages.done += usize::from(state.is_done());
            let count: &mut TaskCount =
                if stage.is_reduce() { &mut progress.reduces } else { &mut progress.maps };
            count.total += state.tasks.len();
            count.done += state.accepted;
        }
        progress
    }

    fn finished(&mut self, attempt: AttemptId, result: Result<Report>) {
        let (origin, awaited) = &mut self.attempts[attempt.0 as usize];
        if !std::mem::take(awaited) {
            return;
        }
        let origin = *origin;
        self.unreported -= 1;
        let state = &mut self.stages[origin.stage.index()];
        let is_wanted = self.ending.is_none() && !state.is_done();
        match result {
            Ok(report) if is_wanted => return state.accept(origin.task, attempt, report),
            Err(error)
                if is_wanted
                    && error.class == ErrorClass::External
                    && origin.number + 1 < ATTEMPTS_MAX =>
            {
                self.launch(Origin { number: origin.number + 1, ..origin });
            }
            Err(error) if is_wanted => self.end(Err(error)),
            _ => {}
        }
        self.actions.push(Action::Release(origin.stage, vec![attempt]));
    }

    fn delivered(&mut self) {
        let (result, task, _) = self.delivery;
        let stage = self.pipeline.results[result];
        let released = self.stages[stage.index()].take_outputs(task..task + 1);
        self.actions.push(Action::Release(stage, released));
        self.delivery = (result, task + 1, false);
    }

    fn end(&mut self, result: Result<(), Error>) {
        if self.ending.is_some() {
            return;
        }
        self.ending = Some(result);
        for index in 0..self.stages.len() {
            let stage = self.pipeline.stages[index].id;
            if matches!(self.stages[index].phase, Phase::Running(_)) {
                self.end_stage(stage);
            }
            self.release(stage);
        }
    }

    /// A stage reads only those before it, so one pass in order does all that can be done.
    fn advance(&mut self) {
        for index in 0..self.stages.len() {
            let stage = self.pipeline.stages[index].clone();
            let is_ready = || {
                stage
                    .inputs()
                    .iter()
                    .flat_map(|input| &input.stages)
                    .all(|id| self.stages[id.index()].is_done())
            };
            if matches!(self.stages[index].phase, Phase::Waiting) && is_ready() {
                self.start_stage(stage.id);
            }
            if matches!(self.stages[index].phase, Phase::Running(_))
                && self.stages[index].has_enough(stage.enough_rows)
            {
                self.end_stage(stage.id);
                self.release_inputs(stage.id);
            }
        }
        self.deliver();
        for index in 0..self.stages.len() {
            let stage = self.pipeline.stages[index].id;
            while self.ending.is_none() && self.stages[index].launched < self.launch_limit(stage) {
                self.stages[index].launched += 1;
                self.launch(Origin { stage, task: self.stages[index].launched - 1, number: 0 });
            }
        }
    }

    fn start_stage(&mut self, id: StageId) {
        let stage = self.pipeline.stages[id.index()].clone();
        let inputs = stage.inputs().into_iter().flat_map(|input| &input.stages);
        let plan = StagePlan {
            inputs: inputs.map(|input| (*input, self.stages[input.index()].output())).collect(),
            buckets: self.sizing.buckets(),
            bounds: self.sizing.bounds(&stage, &self.stages),
            write: self.write.clone().filter(|_| stage.sink == Sink::Write),
            stage: stage.clone(),
        };
        let aim = aim_of(&self.pipeline, &stage);
        let works =
            self.scans.remove(&id).unwrap_or_else(|| self.sizing.tasks(&stage, aim, &self.stages));
        self.stages[id.index()].start(plan, works);
    }

    fn end_stage(&mut self, stage: StageId) {
        let surplus = self.stages[stage.index()].finish();
        if !surplus.is_empty() {
            self.actions.push(Action::Release(stage, surplus));
        }
        let running = self
            .attempts
            .iter()
            .zip(0..)
            .filter(|((origin, awaited), _)| *awaited && origin.stage == stage);
        self.actions.extend(running.map(|(_, id)| Action::Cancel(AttemptId(id))));
        self.actions.push(Action::EndStage(stage));
    }

    /// Releases what `reader`, which is done, was the last to read.
    fn release_inputs(&mut self, reader: StageId) {
        let pipeline = self.pipeline.clone();
        for input in pipeline.stage(reader).inputs().into_iter().flat_map(|input| &input.stages) {
            let mut unfinished =
                pipeline.stages.iter().filter(|other| !self.stages[other.id.index()].is_done());
            if !unfinished
                .any(|other| other.inputs().iter().any(|read| read.stages.contains(input)))
            {
                self.release(*input);
            }
        }
    }

    fn release(&mut self, stage: StageId) {
        let state = &mut self.stages[stage.index()];
        let outputs = state.take_outputs(0..state.tasks.len());
        if !outputs.is_empty() {
            self.actions.push(Action::Release(stage, outputs));
        }
    }

    /// Sends the client the next task's rows, or ends the job if it has had them all.
    fn deliver(&mut self) {
        while let (result, task, false) = self.delivery {
            let Some(stage) = self.pipeline.results.get(result) else { return self.end(Ok(())) };
            let state = &self.stages[stage.index()];
            if state.is_done() && (task == state.tasks.len() || self.write.is_some()) {
                self.delivery = (result + 1, 0, false);
                continue;
            }
            if let (Some(attempt), None) =
                (state.tasks.get(task).and_then(|task| task.output), &self.write)
            {
                self.actions.push(Action::Deliver(attempt));
                self.delivery.2 = true;
            }
            return;
        }
    }

    /// How many of the stage's tasks may have started by now.
    fn launch_limit(&self, stage: StageId) -> usize {
        let state = &self.stages[stage.index()];
        let ahead = TASKS_AHEAD_PER_SLOT * self.sizing.slots;
        let result = self
            .pipeline
            .results
            .iter()
            .position(|result| *result == stage)
            .filter(|_| self.write.is_none());
        let limit = match (&state.phase, result) {
            (Phase::Waiting | Phase::Done, _) => 0,
            (_, Some(result)) if result == self.delivery.0 => self.delivery.1 + ahead,
            (_, Some(result)) if result == self.delivery.0 + 1 => self.sizing.slots,
            (_, Some(_)) => 0,
            // Most limits are reached by the first task, so the others start only as it proves short.
            _ if self.pipeline.stage(stage).enough_rows.is_some() => {
                state.leading + ahead.min(self.sizing.slots + state.leading)
            }
            _ => usize::MAX,
        };
        limit.min(state.tasks.len())
    }

    fn launch(&mut self, origin: Origin) {
        let state = &self.stages[origin.stage.index()];
        let Phase::Running(plan) = &state.phase else {
            unreachable!("only a running stage has tasks to start")
        };
        let attempt = AttemptId(self.attempts.len() as u32);
        self.attempts.push((origin, true));
        self.unreported += 1;
        let work = state.tasks[origin.task].work.clone();
        self.actions.push(Action::Launch(Task {
            job: self.job,
            attempt,
            plan: plan.clone(),
            work,
        }));
    }
}
