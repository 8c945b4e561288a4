//! Decodes one column of one row group, a window of rows at a time.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;
use bytes::{Buf, Bytes};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use crate::batches::{BATCH_ROWS, conform};

/// The parts of a file that have been read, each with its offset.
#[derive(Default)]
pub(super) struct Chunks(Vec<(u64, Bytes)>);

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

pub(super) struct Reader {
    data_type: DataType,
    decoder: Decoder,
}

enum Decoder {
    /// The file does not have the column.
    Missing,
    General(General),
}

impl Reader {
    pub fn missing(data_type: &DataType) -> Reader {
        Reader { data_type: data_type.clone(), decoder: Decoder::Missing }
    }

    /// For the file's top-level column at `position`, whose values are wanted as `data_type`.
    pub fn new(
        chunks: Chunks,
        metadata: &ArrowReaderMetadata,
        row_group: usize,
        position: usize,
        data_type: &DataType,
    ) -> Result<Reader> {
        let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(chunks, metadata.clone())
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), [position]))
            .with_row_groups(vec![row_group])
            .with_batch_size(BATCH_ROWS)
            .build()?;
        let decoder = Decoder::General(General {
            batches,
            last: new_null_array(data_type, 0),
            last_start: 0,
        });
        Ok(Reader { data_type: data_type.clone(), decoder })
    }

    /// The values of `window`, or of the `picks` counted from its start. Windows must come in order.
    pub fn read(&mut self, window: Range<usize>, picks: Option<&[u32]>) -> Result<ArrayRef> {
        let mut values = match &mut self.decoder {
            Decoder::Missing => {
                new_null_array(&self.data_type, picks.map_or(window.len(), <[u32]>::len))
            }
            Decoder::General(decoder) => decoder.read(window, picks)?,
        };
        conform(&mut values, &self.data_type)
            .map_err(|error| ParquetError::External(error.into()))?;
        Ok(values)
    }
}

/// The parquet crate's reader, which takes every type and encoding.
struct General {
    batches: ParquetRecordBatchReader,
    last: ArrayRef,
    last_start: usize,
}

impl General {
    fn read(&mut self, mut window: Range<usize>, picks: Option<&[u32]>) -> Result<ArrayRef> {
        let mut parts = Vec::new();
        while !window.is_empty() {
            while window.start >= self.last_start + self.last.len() {
                let batch = self
                    .batches
                    .next()
                    .ok_or_else(|| ParquetError::EOF("a column has too few rows".to_owned()))?;
                self.last_start += self.last.len();
                self.last = batch?.column(0).clone();
            }
            let offset = window.start - self.last_start;
            let rows = window.len().min(self.last.len() - offset);
            parts.push(self.last.slice(offset, rows));
            window.start += rows;
        }
        let values = concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        Ok(picks.map_or(Ok(values.clone()), |picks| {
            take(&values, &UInt32Array::from(picks.to_vec()), None)
        })?)
    }
}
