//! Runs a script, each statement as soon as its last line has been read.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;

use howdah_executor::STATEMENT_BYTES_MAX;

use crate::diagnostic::Diagnostic;
use crate::runner::Runner;
use crate::script::Splitter;

pub(crate) struct Script {
    /// What errors call it.
    name: String,
    text: Box<dyn BufRead>,
}

impl Script {
    pub fn open(path: &Path) -> Result<Script, Diagnostic> {
        if path == "-" {
            return Ok(Script::stdin());
        }
        let name = path.display().to_string();
        if path.is_dir() {
            return Err(Diagnostic::new(format!("cannot open {name}: it is a folder")));
        }
        let file = File::open(path)
            .map_err(|cause| Diagnostic::new(format!("cannot open {name}: {cause}")))?;
        Ok(Script { name, text: Box::new(BufReader::new(file)) })
    }

    pub fn text(sql: &str) -> Script {
        Script { name: "sql".to_owned(), text: Box::new(Cursor::new(sql.to_owned())) }
    }

    pub fn stdin() -> Script {
        Script { name: "stdin".to_owned(), text: Box::new(BufReader::new(std::io::stdin())) }
    }

    /// Whether every statement succeeded. Stops at the first that fails, unless told to go on.
    pub fn run(mut self, runner: &mut Runner, goes_on: bool) -> bool {
        let mut splitter = Some(Splitter::default());
        let mut succeeded = true;
        while let Some(open) = &mut splitter {
            let statements = match self.read_line(open.pending_bytes()) {
                Ok(line) if line.is_empty() => {
                    splitter.take().and_then(Splitter::finish).into_iter().collect()
                }
                Ok(line) => open.push(&line),
                Err(error) => {
                    error.at(&self.name, open.end()).print();
                    return false;
                }
            };
            for statement in statements {
                succeeded &= runner.run(&self.name, &statement);
                if !succeeded && (!goes_on || runner.was_interrupted()) {
                    return false;
                }
            }
        }
        succeeded
    }

    fn read_line(&mut self, pending_bytes: usize) -> Result<String, Diagnostic> {
        let room = STATEMENT_BYTES_MAX.saturating_sub(pending_bytes);
        let mut line = Vec::new();
        let read = self.text.by_ref().take(room as u64 + 1).read_until(b'\n', &mut line);
        if read.map_err(|cause| Diagnostic::new(format!("cannot read the script: {cause}")))? > room
        {
            let limit = STATEMENT_BYTES_MAX >> 20;
            return Err(Diagnostic::new(format!(
                "a statement or line is longer than the limit of {limit} MB"
            )));
        }
        String::from_utf8(line).map_err(|_| {
            Diagnostic::new("this line is not UTF-8")
                .with_hint(Some("save the file as UTF-8".to_owned()))
        })
    }
}
