//! The line on standard error that shows how far a long query's maps and reduces are.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use howdah_executor::{Progress, TaskCount};
use indicatif::{ProgressBar, ProgressStyle};

/// A quicker query would only make the line flicker.
const QUIET: Duration = Duration::from_millis(400);

pub(crate) enum ProgressLine {
    Waiting(Instant),
    Shown(ProgressBar),
    Off,
}

impl ProgressLine {
    pub fn new() -> Self {
        if std::io::stderr().is_terminal() {
            ProgressLine::Waiting(Instant::now())
        } else {
            ProgressLine::Off
        }
    }

    pub fn show(&mut self, Progress { stages, maps, reduces }: &Progress) {
        if let ProgressLine::Waiting(started) = self
            && started.elapsed() >= QUIET
        {
            let style = ProgressStyle::with_template("{elapsed:>3} {bar:20.cyan/dim} {wide_msg}")
                .expect("a valid template");
            *self = ProgressLine::Shown(
                ProgressBar::no_length().with_style(style).with_elapsed(started.elapsed()),
            );
        }
        let ProgressLine::Shown(bar) = self else { return };
        let count =
            |name: &str, tasks: &TaskCount| format!("{name} {}/{}", tasks.done, tasks.total);
        bar.set_length((maps.total + reduces.total) as u64);
        bar.set_position((maps.done + reduces.done) as u64);
        bar.set_message(
            [count("map", maps), count("reduce", reduces), count("stages", stages)].join("  "),
        );
    }

    /// Removes the line for good.
    pub fn clear(&mut self) {
        if let ProgressLine::Shown(bar) = std::mem::replace(self, ProgressLine::Off) {
            bar.finish_and_clear();
        }
    }
}
