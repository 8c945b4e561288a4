//! Scripts of events, and the actions that they cause.

use arrow::datatypes::Schema;
use howdah_planner::pipeline::{Input, Series, Source, Stage};
use itertools::Itertools;
use proptest::prelude::*;

use super::*;

const SLOTS: usize = 2;

/// So many rows of a series make one task of a stage that a client or a limit waits for.
const TASK_ROWS: u64 = 128 << 10;

fn stage(id: u32, source: Source, sink: Sink) -> Stage {
    Stage { id: StageId(id), source, steps: Vec::new(), sink, enough_rows: None }
}

fn series(tasks: u64) -> Source {
    let series = Series { start: 0, step: 1, count: tasks * TASK_ROWS };
    Source::Series { schema: Arc::new(Schema::empty()), series }
}

fn input(stage: u32) -> Input {
    Input { stages: vec![StageId(stage)], schema: Arc::new(Schema::empty()) }
}

fn map_then_reduce(maps: u64) -> Vec<Stage> {
    vec![
        stage(1, series(maps), Sink::Hash(Vec::new())),
        stage(2, Source::Buckets(input(1)), Sink::Keep),
    ]
}

fn report(rows: u64, bucket_bytes: &[u64]) -> Result<Report> {
    let figures = Figures { rows: vec![rows], ..Figures::default() };
    Ok(Report { figures, bucket_bytes: bucket_bytes.to_vec(), ..Report::default() })
}

fn failure(class: ErrorClass) -> Result<Report> {
    Err(Error::new(class, "it broke"))
}

/// A driver whose last stage is the result, and all tasks that it has launched.
struct Script {
    driver: Driver,
    launched: Vec<Task>,
}

impl Script {
    fn new(stages: Vec<Stage>, reducers: Option<usize>) -> Script {
        let results = vec![StageId(stages.len() as u32)];
        let pipeline = Pipeline {
            stages: stages.into_iter().map(Arc::new).collect(),
            results,
            skip: 0,
            fetch: None,
        };
        let sizing = Sizing {
            slots: SLOTS,
            reducers,
            memory_limit_bytes: 1 << 30,
            block_size_bytes: 1 << 26,
        };
        Script {
            driver: Driver::new(JobKey(0), Arc::new(pipeline), HashMap::new(), None, sizing),
            launched: Vec::new(),
        }
    }

    /// The actions in words, with a task as `stage.task` and an attempt by its number.
    fn on(&mut self, event: Event) -> String {
        let actions = self.driver.on(event);
        let mut words = actions.into_iter().filter_map(|action| match action {
            Action::Launch(task) => {
                let Origin { stage, task: index, .. } = self.driver.origin(task.attempt);
                let words = format!("run {stage}.{index} as {}", task.attempt.0);
                self.launched.push(task);
                Some(words)
            }
            Action::Cancel(attempt) => Some(format!("cancel {}", attempt.0)),
            Action::Deliver(attempt) => Some(format!("deliver {}", attempt.0)),
            Action::Release(_, attempts) => {
                Some(format!("release {}", attempts.iter().map(|id| id.0).join(" ")))
            }
            Action::EndStage(_) => None,
        });
        words.join(", ")
    }

    fn finish(&mut self, attempt: u32, result: Result<Report>) -> String {
        self.on(Event::Finished(AttemptId(attempt), result))
    }
}

#[test]
fn reduce_starts_when_all_maps_are_done_and_frees_them_after() {
    let mut job = Script::new(map_then_reduce(2), None);
    assert_eq!(job.on(Event::Started), "run 1.0 as 0, run 1.1 as 1");
    assert_eq!(job.finish(1, report(5, &[40, 0])), "");
    assert_eq!(job.finish(0, report(5, &[0, 40])), "run 2.0 as 2");
    assert_eq!(job.launched[2].plan.attempts(&input(1)), [AttemptId(0), AttemptId(1)]);
    assert_eq!(job.finish(2, report(1, &[])), "release 0 1, deliver 2");
    assert_eq!(job.driver.outcome(), None);
    assert_eq!(job.on(Event::Delivered), "release 2");
    assert_eq!(job.driver.outcome(), Some(&Ok(())));
}

#[test]
fn buckets_are_grouped_by_their_true_sizes() {
    const MB: u64 = 1 << 20;
    let mut job = Script::new(map_then_reduce(2), None);
    job.on(Event::Started);
    job.finish(0, report(MB, &[MB, 0, 9 * MB, 0, MB, 0]));
    job.finish(1, report(MB, &[0, MB, 9 * MB, 0, 0, 0]));
    let works = job.launched[2..].iter().map(|task| task.work.clone()).collect_vec();
    assert_eq!(works, [Work::Buckets(0..2), Work::Buckets(2..3), Work::Buckets(3..6)]);
}

#[test]
fn fixed_reducers_each_get_one_bucket_even_an_empty_one() {
    let mut job = Script::new(map_then_reduce(2), Some(3));
    job.on(Event::Started);
    assert_eq!(job.launched[0].plan.buckets, 3);
    job.finish(0, report(1, &[8, 0, 0]));
    assert_eq!(job.finish(1, report(0, &[])), "run 2.0 as 2, run 2.1 as 3, run 2.2 as 4");
}

#[test]
fn only_the_accepted_attempt_is_read() {
    let mut job = Script::new(map_then_reduce(2), None);
    job.on(Event::Started);
    assert_eq!(job.finish(0, failure(ErrorClass::External)), "run 1.0 as 2, release 0");
    assert_eq!(job.finish(0, report(5, &[40])), "", "a second report of one attempt counted");
    job.finish(1, report(5, &[40]));
    job.finish(2, report(5, &[40]));
    assert_eq!(job.launched[3].plan.attempts(&input(1)), [AttemptId(2), AttemptId(1)]);
    assert_eq!(job.launched[3].plan.rows(&input(1)), 10);
}

#[test]
fn attempts_are_capped() {
    let mut job = Script::new(
        vec![stage(1, Source::Values { schema: input(0).schema, rows: vec![] }, Sink::Keep)],
        None,
    );
    job.on(Event::Started);
    assert_eq!(job.finish(0, failure(ErrorClass::External)), "run 1.0 as 1, release 0");
    assert_eq!(job.finish(1, failure(ErrorClass::External)), "run 1.0 as 2, release 1");
    assert_eq!(job.finish(2, failure(ErrorClass::External)), "release 2");
    assert_eq!(job.driver.outcome(), Some(&failure(ErrorClass::External).map(drop)));
}

#[test]
fn users_error_is_not_retried_and_the_job_waits_for_what_it_cancelled() {
    let mut job = Script::new(map_then_reduce(3), None);
    job.on(Event::Started);
    job.finish(0, report(5, &[40]));
    assert_eq!(job.finish(1, failure(ErrorClass::User)), "cancel 2, release 0, release 1");
    assert_eq!(job.driver.outcome(), None);
    assert_eq!(job.finish(2, failure(ErrorClass::Cancelled)), "release 2");
    assert_eq!(job.driver.outcome(), Some(&failure(ErrorClass::User).map(drop)));
}

#[test]
fn rows_are_delivered_in_task_order_and_tasks_stay_near_the_client() {
    let mut job = Script::new(vec![stage(1, series(100), Sink::Keep)], None);
    job.on(Event::Started);
    assert_eq!(job.launched.len(), SLOTS * TASKS_AHEAD_PER_SLOT);
    assert_eq!(job.finish(1, report(1, &[])), "");
    assert_eq!(job.finish(0, report(1, &[])), "deliver 0");
    assert_eq!(job.finish(2, report(1, &[])), "");
    assert_eq!(job.on(Event::Delivered), "release 0, deliver 1, run 1.6 as 6");
}

#[test]
fn stage_ends_once_its_first_tasks_reach_the_limit() {
    let limited = Stage { enough_rows: Some(10), ..stage(1, series(100), Sink::Keep) };
    let mut job = Script::new(vec![limited, stage(2, Source::Gather(input(1)), Sink::Keep)], None);
    assert_eq!(job.on(Event::Started), "run 1.0 as 0, run 1.1 as 1");
    assert_eq!(job.finish(1, report(10, &[])), "", "the first task's rows come first");
    assert_eq!(job.finish(0, report(0, &[])), "run 2.0 as 2");
    assert_eq!(job.launched[2].plan.attempts(&input(1)), [AttemptId(0), AttemptId(1)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    /// Tasks finish in any order, some fail, and the job may be stopped at any moment.
    #[test]
    fn every_job_ends_and_releases_each_output_once(
        choices in prop::collection::vec((any::<prop::sample::Index>(), 0..12_u8), 200),
        stop_at in 0..60_usize,
        enough_rows in prop::option::of(0..8_u64),
    ) {
        let stages = vec![
            Stage { enough_rows, ..stage(1, series(6), Sink::Keep) },
            stage(2, Source::Outputs(input(1)), Sink::Hash(Vec::new())),
            stage(3, Source::Buckets(input(2)), Sink::Keep),
        ];
        let mut driver = Script::new(stages, Some(9)).driver;
        let (mut running, mut released, mut delivered) = (Vec::new(), Vec::new(), Vec::new());
        let (mut launched, mut is_delivering, mut event) = (0, false, Event::Started);
        for (step, (pick, fate)) in choices.into_iter().enumerate() {
            for action in driver.on(event) {
                match action {
                    Action::Launch(task) => {
                        let mut inputs = task.plan.inputs.values().flat_map(|output| &output.attempts);
                        prop_assert!(inputs.all(|attempt| !released.contains(attempt) && !running.contains(attempt)));
                        running.push(task.attempt);
                        launched += 1;
                    }
                    Action::Deliver(attempt) => {
                        prop_assert!(!std::mem::replace(&mut is_delivering, true) && !released.contains(&attempt));
                        delivered.push(driver.origin(attempt).task);
                    }
                    Action::Release(_, attempts) => released.extend(attempts),
                    Action::Cancel(_) | Action::EndStage(_) => {}
                }
            }
            if let Some(outcome) = driver.outcome() {
                prop_assert_eq!(released.into_iter().sorted().collect_vec(), (0..launched).map(AttemptId).collect_vec());
                prop_assert_eq!(&delivered, &(0..if outcome.is_ok() { 9 } else { delivered.len() }).collect_vec());
                return Ok(());
            }
            event = if step == stop_at {
                Event::Stopped(Err(Error::cancelled()))
            } else if is_delivering && (running.is_empty() || fate % 2 == 1) {
                is_delivering = false;
                Event::Delivered
            } else {
                prop_assert!(!running.is_empty(), "the job waits for nothing");
                let result = if fate == 0 { failure(ErrorClass::External) } else { report(2, &[16]) };
                Event::Finished(running.remove(pick.index(running.len())), result)
            };
        }
        prop_assert!(false, "the job did not end");
    }
}
