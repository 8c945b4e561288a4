//! The line on standard error that shows how far a long query's maps and reduces are.

use std::time::{Duration, Instant};

use console::{Term, style, truncate_str};
use howdah_executor::{Progress, TaskCount};

/// A quicker query would only make the line flicker.
const QUIET: Duration = Duration::from_millis(400);

const BAR_WIDTH: usize = 20;

/// The terminal echoes `^C` after the line. If that wrapped, the line could not be erased.
const COLUMNS_KEPT_FREE: usize = 8;

pub(crate) struct ProgressLine {
    /// Absent if standard error is no terminal that can redraw a line.
    terminal: Option<Term>,
    started: Instant,
    is_shown: bool,
}

impl ProgressLine {
    pub fn new() -> Self {
        let can_redraw = std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        let terminal = Some(Term::stderr()).filter(|terminal| terminal.is_term() && can_redraw);
        ProgressLine { terminal, started: Instant::now(), is_shown: false }
    }

    pub fn show(&mut self, Progress { stages, maps, reduces }: &Progress) {
        let elapsed = self.started.elapsed();
        let Some(terminal) = self.terminal.as_ref().filter(|_| elapsed >= QUIET) else { return };
        let filled = BAR_WIDTH * (maps.done + reduces.done) / (maps.total + reduces.total).max(1);
        let count = |tasks: &TaskCount| format!("{}/{}", tasks.done, tasks.total);
        // The bar is last, so that a narrow terminal loses it rather than the counts.
        let line = format!(
            "{:>2}s  map {}  reduce {}  stages {}  {}{}",
            elapsed.as_secs(),
            count(maps),
            count(reduces),
            count(stages),
            style("█".repeat(filled)).for_stderr().cyan(),
            style("░".repeat(BAR_WIDTH.saturating_sub(filled))).for_stderr().dim(),
        );
        let width = usize::from(terminal.size().1).saturating_sub(COLUMNS_KEPT_FREE);
        let _ = terminal.write_str(&format!("\r{}\x1b[K", truncate_str(&line, width, "")));
        self.is_shown = true;
    }

    /// Removes the line until it is shown again.
    pub fn hide(&mut self) {
        if self.is_shown {
            self.erase();
        }
    }

    /// Empties the cursor's line, whatever is on it.
    pub fn erase(&mut self) {
        let _ = self.terminal.as_ref().map(Term::clear_line);
        self.is_shown = false;
    }
}
