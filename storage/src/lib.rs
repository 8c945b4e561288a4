//! Where howdah's data lives: the namenode and its catalog, the datanode and its blocks, the job
//! history, and readers of outside files. It knows no SQL and no plans.
//!
//! A statement takes a [`Snapshot`] from the [`Namenode`] and reads the blocks that it lists from
//! the [`Datanode`]. To change a table it writes new blocks under the snapshot's [`WriteId`], and
//! commits them as one [`Change`]. Every call blocks. `docs/storage.md` has the layout on disk.

mod block;
mod catalog;
mod column;
mod datanode;
mod error;
pub mod files;
#[cfg(test)]
mod fixture;
mod folder;
mod history;
mod ids;
mod namenode;
mod process;
mod statistics;
mod warehouse;

pub use block::{Block, BlockRef, Written};
pub use catalog::FORMAT_VERSION;
pub use column::{Column, check_storable};
pub use datanode::{BlockCursor, BlockFile, BlockWriter, Datanode};
pub use error::{Error, ErrorClass, Result};
pub use history::{History, JobEnd, JobId, JobRecord, RunState, StageRecord, TaskRecord};
pub use ids::{BlockId, ColumnId, TableId, WriteId};
pub use namenode::{
    Change, DEFAULT_DATABASE, Namenode, OnExists, Relation, RelationKind, Snapshot, Table,
    TableName, View,
};
pub use statistics::{Bounds, ColumnStatistics, block_bounds};
pub use warehouse::Warehouse;
