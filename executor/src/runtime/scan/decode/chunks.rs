//! Hands the parquet crate bytes that the scan has already read, and verified.

use bytes::{Buf, Bytes};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

/// The parts of a file that have been read, each with its offset.
#[derive(Default)]
pub(crate) struct Chunks(Vec<(u64, Bytes)>);

impl Chunks {
    pub fn add(&mut self, start: u64, bytes: Bytes) {
        self.0.push((start, bytes));
    }

    /// From `start` to the end of the part that has it.
    fn from(&self, start: u64) -> Result<Bytes> {
        let part = self
            .0
            .iter()
            .find(|(first, bytes)| (*first..first + bytes.len() as u64).contains(&start));
        let (first, bytes) = part.ok_or_else(outside)?;
        Ok(bytes.slice((start - first) as usize..))
    }
}

fn outside() -> ParquetError {
    ParquetError::General("a page lies outside its column".to_owned())
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.iter().map(|(start, bytes)| start + bytes.len() as u64).max().unwrap_or(0)
    }
}

impl ChunkReader for Chunks {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        self.from(start).map(Buf::reader)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let rest = if length == 0 { Bytes::new() } else { self.from(start)? };
        if length <= rest.len() { Ok(rest.slice(..length)) } else { Err(outside()) }
    }
}
