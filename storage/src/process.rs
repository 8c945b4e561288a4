//! Which processes have the warehouse open: each holds a lock on a scratch folder of its own.
//!
//! The kernel drops a lock when its holder dies, however it dies, so no clock and no process id
//! takes part in telling the living from the dead.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::ids::ProcessId;
use crate::{Error, Result, folder};

const REGISTER_ATTEMPTS_MAX: usize = 16;

/// This process's registration, which ends on drop.
#[derive(Debug)]
pub(crate) struct Process {
    id: ProcessId,
    all_dir: PathBuf,
    own_dir: PathBuf,
    _lock: File,
}

enum Probe {
    Alive,
    /// Holds a shared lock on the folder, if there is one. That keeps out a process that has made
    /// the folder and not yet locked it, but does not make it look alive to another prober.
    Dead(Option<File>),
}

impl Process {
    pub(crate) fn register(all_dir: &Path) -> Result<Self> {
        for _ in 0..REGISTER_ATTEMPTS_MAX {
            let id = ProcessId::random();
            let own_dir = all_dir.join(id.to_string());
            folder::create(&own_dir)?;
            let locked = File::open(&own_dir).and_then(|lock| lock.lock().map(|()| lock));
            let locked = folder::if_found(locked).map_err(Error::io("lock", &own_dir))?;
            // Until it is locked, the folder looks like a dead process's and may be swept.
            if let Some(lock) = locked
                && own_dir.exists()
            {
                return Ok(Self { id, all_dir: all_dir.to_owned(), own_dir, _lock: lock });
            }
        }
        Err(Error::io("keep a scratch folder in", all_dir)(ErrorKind::NotFound.into()))
    }

    pub(crate) fn id(&self) -> ProcessId {
        self.id
    }

    pub(crate) fn scratch_dir(&self) -> &Path {
        &self.own_dir
    }

    /// For an id read from the catalog, `false` is final: a process locks before it writes there.
    pub(crate) fn is_alive(&self, id: ProcessId) -> Result<bool> {
        Ok(matches!(self.probe(id)?, Probe::Alive))
    }

    /// Removes the scratch folders of dead processes.
    pub(crate) fn sweep(&self) -> Result<()> {
        for id in folder::list(&self.all_dir, ProcessId::parse)? {
            if let Probe::Dead(Some(_held)) = self.probe(id)? {
                remove_scratch(&self.all_dir.join(id.to_string()));
            }
        }
        Ok(())
    }

    fn probe(&self, id: ProcessId) -> Result<Probe> {
        if id == self.id {
            return Ok(Probe::Alive);
        }
        let dir = self.all_dir.join(id.to_string());
        let Some(lock) = folder::if_found(File::open(&dir)).map_err(Error::io("open", &dir))?
        else {
            return Ok(Probe::Dead(None));
        };
        match lock.try_lock_shared() {
            Ok(()) => Ok(Probe::Dead(Some(lock))),
            Err(TryLockError::WouldBlock) => Ok(Probe::Alive),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", &dir)(cause)),
        }
    }

    /// Lets go of the lock and nothing else, as `kill -9` does.
    #[cfg(test)]
    pub(crate) fn die(&self) {
        self._lock.unlock().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        remove_scratch(&self.own_dir);
    }
}

/// A failure harms no data, and the next sweep tries again.
fn remove_scratch(dir: &Path) {
    let removed = folder::if_found(fs::remove_dir_all(dir));
    if let Err(error) = removed {
        tracing::warn!(dir = %dir.display(), %error, "cannot remove a scratch folder");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sweep_removes_only_the_folders_of_the_dead() {
        let dir = tempfile::tempdir().unwrap();
        let [sweeper, alive, dead] = [(); 3].map(|()| Process::register(dir.path()).unwrap());
        fs::write(dead.scratch_dir().join("spill"), "rows").unwrap();
        fs::create_dir(dir.path().join("notes")).unwrap();
        dead.die();

        sweeper.sweep().unwrap();

        assert!(sweeper.scratch_dir().exists() && alive.scratch_dir().exists());
        assert!(dir.path().join("notes").exists());
        assert!(!dead.scratch_dir().exists());
        assert!(sweeper.is_alive(alive.id()).unwrap());
        assert!(!sweeper.is_alive(dead.id()).unwrap());
    }

    #[test]
    fn scratch_folder_goes_with_its_process() {
        let dir = tempfile::tempdir().unwrap();
        let scratch = Process::register(dir.path()).unwrap().scratch_dir().to_owned();
        assert!(!scratch.exists());
    }
}
