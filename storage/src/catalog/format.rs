//! The stored format's version, and the numbered migrations that lead to it.

use std::path::Path;

use sqlx::query;

use super::Connection;
use crate::{Error, Result};

/// Migration N takes format N - 1 to format N. One that has been released never changes.
const MIGRATIONS: &[&str] = &[include_str!("0001_catalog.sql")];

/// The stored format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: u32 = MIGRATIONS.len() as u32;

pub(crate) fn check_format(path: &Path, found: u32) -> Result<()> {
    if found > FORMAT_VERSION {
        return Err(Error::NewerFormat { path: path.to_owned(), found, supported: FORMAT_VERSION });
    }
    Ok(())
}

/// The caller makes this atomic.
pub(super) fn migrate(connection: &mut Connection, from: u32) -> Result<()> {
    for migration in MIGRATIONS.iter().skip(from as usize) {
        connection.script(migration)?;
    }
    connection.execute(query("UPDATE warehouse SET format = $1").bind(FORMAT_VERSION)).map(drop)
}
