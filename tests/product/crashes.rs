//! A write that is killed, cancelled or fails leaves its table whole, and one that is acknowledged
//! is on disk.

use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use nix::sys::signal::Signal;

use crate::process::{Ended, machine_allows};
use crate::sandbox::{Sandbox, numbers};
use crate::seeded;

const ROWS: usize = 3000;
const KILLS: usize = 40;

/// Printed by the statement after a write, and so only once that has been acknowledged.
const ACKNOWLEDGE: &str = "SELECT 'acknowledged' AS word";

#[derive(Clone, Copy, PartialEq)]
enum Write {
    Create,
    Insert,
    Overwrite,
}

/// A table whose rows are marked with the round that wrote them, and what it must hold.
struct Rounds {
    sandbox: Sandbox,
    write: Write,
    round: usize,
    /// Empty while there is no table.
    committed: Vec<usize>,
    kills_that_left_blocks: usize,
    kills_after_commit: usize,
}

impl Rounds {
    fn new(write: Write) -> Rounds {
        let sandbox = Sandbox::new().set("block_size=30KB");
        let mut rounds = Rounds {
            sandbox,
            write,
            round: 0,
            committed: Vec::new(),
            kills_that_left_blocks: 0,
            kills_after_commit: 0,
        };
        let first = rounds.sandbox.call(&["-e", &rounds.script()]);
        rounds.check(first);
        rounds
    }

    fn script(&self) -> String {
        let verb = match self.write {
            _ if self.committed.is_empty() => "CREATE TABLE t AS",
            Write::Create => unreachable!("the table is dropped after each round"),
            Write::Insert => "INSERT INTO t",
            Write::Overwrite => "INSERT OVERWRITE TABLE t",
        };
        format!("{verb} SELECT {} AS round, * FROM ({}); {ACKNOWLEDGE}", self.round, numbers(ROWS))
    }

    /// Checks what this round's writer left, and says whether it was killed.
    fn check(&mut self, writer: Ended) -> bool {
        let was_killed = writer.status.signal() == Some(Signal::SIGKILL as i32);
        assert!(was_killed || writer.status.success(), "{writer:?}");
        self.kills_that_left_blocks += usize::from(self.sandbox.has_pending_blocks());

        let kept = self.committed.iter().filter(|_| self.write == Write::Insert);
        let new: Vec<usize> = kept.copied().chain([self.round]).collect();
        let found = self.whole_rounds();
        if found != new {
            assert_eq!(found, self.committed, "round {}: neither old nor new", self.round);
            assert!(!writer.stdout.contains("acknowledged"), "round {} is lost", self.round);
        }
        self.kills_after_commit += usize::from(was_killed && found == new);
        self.committed = found;
        self.sandbox.assert_no_leftovers();
        if self.write == Write::Create && !std::mem::take(&mut self.committed).is_empty() {
            self.sandbox.run("DROP TABLE t");
        }
        self.round += 1;
        was_killed
    }

    fn whole_rounds(&self) -> Vec<usize> {
        let sql = "SELECT round, count(*), sum(n), sum(length(s)) FROM t GROUP BY 1 ORDER BY 1";
        let read = self.sandbox.call(&["-e", sql]);
        if read.stderr.contains("there is no table") {
            return Vec::new();
        }
        let whole = format!(",{ROWS},{},{}", ROWS * (ROWS - 1) / 2, ROWS * 32);
        let round = |row: &str| row.strip_suffix(&whole).expect("a whole round").parse().unwrap();
        let rounds: Vec<usize> = read.success().lines().skip(1).map(round).collect();
        assert!(!rounds.is_empty(), "the table has lost all its rows");
        rounds
    }
}

fn kill_at_seeded_moments(write: Write) {
    let mut rounds = Rounds::new(write);
    let started = Instant::now();
    let unharmed = rounds.sandbox.call(&["-e", &rounds.script()]);
    let duration = started.elapsed();
    rounds.check(unharmed);

    // A busy machine shifts the moments, so this goes on until some have struck among the blocks.
    for (kills, percent) in seeded::below(120).enumerate() {
        if kills >= KILLS && rounds.kills_that_left_blocks >= 3 {
            break;
        }
        assert!(kills < 5 * KILLS, "the kills keep missing the write");
        let mut writer = rounds.sandbox.start(&[]);
        writer.send(rounds.script() + ";\n");
        std::thread::sleep(duration * percent as u32 / 100);
        writer.signal(Signal::SIGKILL);
        assert!(rounds.check(writer.finish()));
    }
}

#[test]
fn killed_create_table_as_leaves_all_of_the_table_or_no_table() {
    kill_at_seeded_moments(Write::Create);
}

#[test]
fn killed_insert_adds_all_of_its_rows_or_none() {
    kill_at_seeded_moments(Write::Insert);
}

#[test]
fn killed_overwrite_leaves_the_old_rows_or_the_new() {
    kill_at_seeded_moments(Write::Overwrite);
}

fn can_trace() -> bool {
    machine_allows(&["strace", "-o", "/dev/null", "true"])
}

/// The commit and the collection after it are too brief for a kill by the clock to find.
#[test]
fn overwrite_killed_inside_its_commit_or_collection_is_old_or_new() {
    if !can_trace() {
        return;
    }
    let mut rounds = Rounds::new(Write::Overwrite);
    let log = rounds.sandbox.warehouse().join("catalog.db-wal");
    let only_log = format!("--trace-path={}", log.display());
    let sweeps = [
        ("pwrite64", only_log.as_str(), 2),
        ("fsync,fdatasync", only_log.as_str(), 1),
        ("?unlink,unlinkat", "-q", 1),
    ];
    for (calls, filter, stride) in sweeps {
        let survived_at = (1..).step_by(stride).find(|nth| {
            let inject = format!("--inject={calls}:signal=KILL:when={nth}");
            let traced = rounds.sandbox.under(&["strace", "-f", "-o", "trace", filter, &inject]);
            !rounds.check(traced.call(&["-e", &rounds.script()]))
        });
        assert_ne!(survived_at, Some(1), "no kill struck at {calls}");
    }
    assert!(rounds.kills_that_left_blocks > 0 && rounds.kills_after_commit > 0);
}

#[test]
fn blocks_then_their_folder_then_the_catalog_are_synced_before_the_acknowledgement() {
    if !can_trace() {
        return;
    }
    let sandbox = Sandbox::new().set("block_size=30KB");
    sandbox.run("CREATE TABLE t (n BIGINT, s STRING)");
    sandbox
        .under(&["strace", "-f", "-y", "-o", "trace", "--trace=fsync,fdatasync,write,pwrite64"])
        .run(&format!("INSERT INTO t {}; {ACKNOWLEDGE}", numbers(ROWS)));

    let trace = std::fs::read_to_string(sandbox.home().join("trace")).unwrap();
    let (before, _) = trace.split_once("write(1<").expect("the acknowledgement");
    let calls: Vec<&str> = before.lines().collect();
    let last = |call: &str, path: &std::path::Path| {
        let file = format!("<{}>", path.display());
        let found = calls.iter().rposition(|line| line.contains(call) && line.contains(&file));
        found.unwrap_or_else(|| panic!("no {call} of {file} before the acknowledgement"))
    };
    let folder_synced = last("sync(", &sandbox.warehouse().join("blocks"));
    let blocks = sandbox.blocks_on_disk();
    assert!(blocks.len() > 1);
    for block in &blocks {
        assert!(last("write", block) < last("sync(", block));
        assert!(last("sync(", block) < folder_synced);
    }
    assert!(folder_synced < last("sync(", &sandbox.warehouse().join("catalog.db-wal")));
}

#[test]
fn write_that_fails_on_its_last_row_commits_nothing() {
    let sandbox = Sandbox::with_table(ROWS, "30KB").set("task_input_size=0").set("threads=1");
    let (last, before) = (ROWS - 1, sandbox.rows("SELECT * FROM t"));
    let rows = format!("SELECT CAST(CASE n WHEN {last} THEN 'last' ELSE '1' END AS INT), s FROM t");
    for verb in ["INSERT INTO t", "INSERT OVERWRITE TABLE t", "CREATE OR REPLACE TABLE t AS"] {
        sandbox.fails(&format!("{verb} {rows}"), "string 'last'");
        assert_eq!(sandbox.rows("SELECT * FROM t"), before);
        sandbox.assert_no_leftovers();
    }
    let succeeded_tasks = "SELECT count(*) FROM system.tasks JOIN system.jobs USING (job_id)
                           WHERE jobs.state = 'failed' AND tasks.state = 'succeeded'";
    assert!(sandbox.number(succeeded_tasks) > 0, "the writes failed before they had any blocks");
}

#[test]
fn cancelled_insert_commits_nothing() {
    let sandbox = Sandbox::with_table(10, "30KB").set("block_size=30KB");
    let writer = sandbox.start_writing(&format!("INSERT INTO t {}", numbers(1_000_000_000)));
    writer.signal(Signal::SIGINT);
    writer.finish().failure(1, "cancelled");
    assert_eq!(sandbox.number("SELECT count(*) FROM t"), 10);
    sandbox.assert_no_leftovers();
}
