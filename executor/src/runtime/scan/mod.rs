//! The scan: reads a task's splits, and decodes each column only for the rows that are still wanted.

mod column;
mod key_set;
mod parquet_file;
mod sieve;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Field, Schema};
use howdah_planner::pipeline::Scan;
use itertools::Itertools;

use super::context::{Context, Part};
use crate::batches::{self, BATCH_ROWS, Batches, generate};
use crate::error::Result;
use crate::task::{ParquetFile, Split};
use parquet_file::OpenFile;
use sieve::{Filters, Sieve};

pub(super) fn open(context: &Arc<Context>, scan: &Scan, splits: &[Split]) -> Result<Batches> {
    let filters = context.once(Part::Scanner, || Filters::new(context, scan))?;
    let splits = if filters.passes_nothing() { Vec::new() } else { splits.to_vec() };
    let mut scanner = Scanner {
        context: context.clone(),
        sieve: Sieve::new(filters),
        splits: splits.into_iter(),
        file: None,
        current: None,
    };
    Ok(generate(move || scanner.next()))
}

struct Scanner {
    context: Arc<Context>,
    sieve: Sieve,
    splits: std::vec::IntoIter<Split>,
    /// The last split's file, which is most often the next one's too.
    file: Option<Arc<OpenFile>>,
    current: Option<Reading>,
}

enum Reading {
    /// The rows that are left, and a reader for each column that has been needed.
    RowGroup {
        file: Arc<OpenFile>,
        row_group: usize,
        rows: Range<usize>,
        readers: Vec<Option<column::Reader>>,
    },
    Decoded(Batches),
}

impl Scanner {
    /// May give an empty batch, so that the task notices a cancel while no row passes.
    fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(batch) = self.next_of_split()? {
                return Ok(Some(batch));
            }
            let Some(split) = self.splits.next() else { return Ok(None) };
            self.current = self.start(split)?;
        }
    }

    fn start(&mut self, split: Split) -> Result<Option<Reading>> {
        let schema = self.sieve.filters.schema.clone();
        Ok(Some(match split {
            Split::Parquet { file, row_group, rows } => {
                let file = self.open_file(file)?;
                if !file.may_match(row_group) {
                    return Ok(None);
                }
                Reading::RowGroup {
                    file,
                    row_group,
                    rows,
                    readers: schema.fields().iter().map(|_| None).collect(),
                }
            }
            Split::Text(text, names) => {
                let fields = names
                    .iter()
                    .zip(schema.fields())
                    .map(|(name, field)| Field::new(name, field.data_type().clone(), true));
                let batches = text.read(&Arc::new(Schema::new(fields.collect_vec())))?;
                self.context
                    .input_bytes
                    .fetch_add(howdah_storage::files::FileSplit::Text(text).bytes(), Relaxed);
                Reading::Decoded(Box::new(batches.map(|batch| Ok(batch?))))
            }
            Split::Rows(bytes) => {
                Reading::Decoded(Box::new(batches::slices(batches::decode(&bytes)?).map(Ok)))
            }
        }))
    }

    fn open_file(&mut self, file: ParquetFile) -> Result<Arc<OpenFile>> {
        let open = match self.file.take().filter(|open| open.id == file) {
            Some(open) => open,
            None => Arc::new(OpenFile::open(&self.context, file, &self.sieve.filters)?),
        };
        Ok(self.file.insert(open).clone())
    }

    fn next_of_split(&mut self) -> Result<Option<RecordBatch>> {
        let (context, filters) = (&self.context, self.sieve.filters.clone());
        match &mut self.current {
            None => Ok(None),
            Some(Reading::RowGroup { rows, .. }) if rows.start == rows.end => Ok(None),
            Some(Reading::RowGroup { file, row_group, rows, readers }) => {
                let window = rows.start..rows.end.min(rows.start + BATCH_ROWS);
                rows.start = window.end;
                context.input_rows.fetch_add(window.len() as u64, Relaxed);
                let batch = self.sieve.apply(window.len(), |column, picks| {
                    let data_type = filters.schema.field(column).data_type();
                    let reader = match &mut readers[column] {
                        Some(reader) => reader,
                        unopened => {
                            unopened.insert(file.column(context, *row_group, column, data_type)?)
                        }
                    };
                    reader.read(window.clone(), picks).map_err(|error| file.damaged(error))
                });
                batch.map(Some)
            }
            Some(Reading::Decoded(batches)) => {
                let Some(batch) = batches.next().transpose()? else { return Ok(None) };
                context.input_rows.fetch_add(batch.num_rows() as u64, Relaxed);
                let batch = self.sieve.apply(batch.num_rows(), |column, picks| match picks {
                    None => Ok(batch.column(column).clone()),
                    Some(picks) => {
                        Ok(take(batch.column(column), &UInt32Array::from(picks.to_vec()), None)?)
                    }
                });
                batch.map(Some)
            }
        }
    }
}
