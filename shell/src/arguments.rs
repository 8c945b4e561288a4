//! The command line.

use std::path::PathBuf;

use crate::diagnostic::Diagnostic;
use crate::output::Format;

/// SQL as map, combine and reduce stages over Parquet blocks.
///
/// Without -e or -f it opens the shell, or, if standard input is not a terminal, runs each statement
/// that arrives there. Rows go to standard output and all else to standard error. The exit status is
/// 1 if a statement failed, and 2 for a wrong call.
#[derive(clap::Parser)]
#[command(name = "howdah", version)]
pub(crate) struct Arguments {
    /// Run these statements
    #[arg(short = 'e', value_name = "SQL", conflicts_with = "files", allow_hyphen_values = true)]
    pub sql: Vec<String>,

    /// Run the statements in these files; - is standard input
    #[arg(short = 'f', value_name = "FILE", num_args = 1..)]
    pub files: Vec<PathBuf>,

    /// Run this file first
    #[arg(short = 'i', value_name = "FILE")]
    pub init: Vec<PathBuf>,

    /// The folder that holds the tables [default: howdah/warehouse in the user's data folder]
    #[arg(long, value_name = "DIR", env = "HOWDAH_WAREHOUSE")]
    warehouse: Option<PathBuf>,

    /// How rows are written [default: table on a terminal, else csv]
    #[arg(long, ignore_case = true)]
    pub format: Option<Format>,

    /// Put VALUE in place of ${NAME} and ${hivevar:NAME} in statements
    #[arg(long = "hivevar", value_name = "NAME=VALUE", value_parser = assignment)]
    pub variables: Vec<(String, String)>,

    /// Change a setting, as SET does
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    pub settings: Vec<(String, String)>,

    /// Go on after a statement fails
    #[arg(long)]
    pub force: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// Where the shell's history and the default warehouse are kept.
pub(crate) fn data_dir() -> Option<PathBuf> {
    Some(dirs::data_dir()?.join("howdah"))
}

impl Arguments {
    pub fn warehouse(&self) -> Result<PathBuf, Diagnostic> {
        let dir = self.warehouse.clone().or_else(|| Some(data_dir()?.join("warehouse")));
        dir.ok_or_else(|| Diagnostic::new("this user has no data folder, so --warehouse is needed"))
    }
}
