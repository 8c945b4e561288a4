//! Standard output, or in the shell a pager once a result outgrows the screen.

use std::io::{self, IsTerminal, Write};
use std::process::{Child, Command, Stdio};

/// Whichever of the usual pagers this machine has.
const DEFAULT_PAGER: &str =
    "for pager in 'less -FRX' more cat; do command -v ${pager%% *} >/dev/null && exec $pager; done";

/// Room for the summary and the prompt.
const LINES_KEPT_FREE: usize = 2;

pub(super) enum Destination {
    Stdout,
    /// What has been written, and how many more lines the screen has room for.
    Undecided(Vec<u8>, usize),
    Pager(Child),
}

impl Destination {
    pub fn new(may_page: bool) -> Destination {
        if !may_page || !io::stdout().is_terminal() {
            return Destination::Stdout;
        }
        Destination::Undecided(
            Vec::new(),
            usize::from(console::Term::stdout().size().0).saturating_sub(LINES_KEPT_FREE),
        )
    }

    /// Waits until the user has left the pager.
    pub fn close(self) -> io::Result<()> {
        match self {
            Destination::Stdout => Ok(()),
            Destination::Undecided(held, _) => io::stdout().write_all(&held),
            // The shell's status for a command that it cannot find.
            Destination::Pager(mut pager) => match pager.wait()?.code() {
                Some(127) => Err(io::Error::other(
                    "the program that HOWDAH_PAGER or PAGER names was not found",
                )),
                _ => Ok(()),
            },
        }
    }
}

fn start_pager() -> io::Result<Destination> {
    let command = std::env::var_os("HOWDAH_PAGER")
        .or_else(|| std::env::var_os("PAGER"))
        .unwrap_or(DEFAULT_PAGER.into());
    if command.is_empty() {
        return Ok(Destination::Stdout);
    }
    let mut pager = Command::new("sh");
    pager
        .arg("-c")
        .arg(command)
        .stdin(Stdio::piped())
        .env("LESS", std::env::var_os("LESS").unwrap_or("FRX".into()));
    pager.spawn().map(Destination::Pager)
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Destination::Stdout => io::stdout().write(bytes),
            Destination::Pager(pager) => pager.stdin.as_mut().expect("it was piped").write(bytes),
            Destination::Undecided(held, lines_left) => {
                held.extend(bytes);
                match lines_left.checked_sub(bytes.iter().filter(|byte| **byte == b'\n').count()) {
                    Some(left) => *lines_left = left,
                    None => {
                        let held = std::mem::take(held);
                        *self = start_pager()?;
                        self.write_all(&held)?;
                    }
                }
                Ok(bytes.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
