//! What all sessions of one process share: the warehouse, the node, and its task slots.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use howdah_storage::Warehouse;
use parking_lot::Mutex;

use crate::error::Result;
use crate::pool::Pool;
use crate::runtime::Node;
use crate::session::Session;
use crate::settings::Settings;
use crate::task::JobKey;

pub struct Engine {
    pub(crate) warehouse: Warehouse,
    node: Arc<Node>,
    /// Started by the first job.
    pool: Mutex<Option<Arc<Pool>>>,
    jobs_started: AtomicU64,
}

impl Engine {
    /// Opens the warehouse in `dir`, and makes it if there is none.
    pub fn open(dir: &Path) -> Result<Arc<Engine>> {
        let warehouse = Warehouse::open(dir)?;
        let node = Node::new(warehouse.datanode().clone(), warehouse.scratch_dir().to_owned());
        Ok(Arc::new(Engine {
            warehouse,
            node,
            pool: Mutex::new(None),
            jobs_started: AtomicU64::new(0),
        }))
    }

    pub fn session(self: &Arc<Self>) -> Session {
        Session::new(self.clone())
    }

    /// Readies the process for a job. Slots and memory are the process's, so the newest job sets them.
    pub(crate) fn start_job(&self, settings: &Settings) -> Result<(JobKey, Arc<Pool>)> {
        let slots = settings.threads();
        self.node
            .budget
            .configure(usize::try_from(settings.memory_limit_bytes()).unwrap_or(usize::MAX), slots);
        let mut current = self.pool.lock();
        let pool = match current.take().filter(|pool| pool.slots == slots) {
            Some(pool) => pool,
            None => Arc::new(Pool::start(self.node.clone(), slots)?),
        };
        Ok((
            JobKey(self.jobs_started.fetch_add(1, Ordering::Relaxed)),
            current.insert(pool).clone(),
        ))
    }

    /// What cannot be collected now, as on a full disk, is left for the next time.
    pub(crate) fn collect_garbage(&self) {
        if let Err(error) = self.warehouse.collect_garbage() {
            tracing::warn!(%error, "unused blocks were not collected");
        }
    }
}

impl Drop for Engine {
    /// This process may have been the last reader of blocks that another has replaced.
    fn drop(&mut self) {
        self.collect_garbage();
    }
}
