//! The executor: runs statements against a warehouse.
//!
//! A [`Session`] has a statement planned, then runs its pipeline as a `job`. The job's `driver`
//! decides which `task`s exist and when they start; a `pool` of threads runs each in the `runtime`,
//! which keeps their output in the `shuffle`, all within one `memory` budget.

mod batches;
mod bitwise;
mod client;
mod driver;
mod engine;
mod error;
mod job;
mod memory;
mod pool;
mod pruning;
mod runtime;
mod session;
mod settings;
mod shuffle;
mod splits;
mod task;

pub use client::{Cancel, Client, Outcome, Progress, ResultKind, TaskCount};
pub use engine::Engine;
pub use error::{Error, ErrorClass, Result};
pub use howdah_planner::{Position, STATEMENT_BYTES_MAX, closest_name};
pub use session::{Names, Session};
