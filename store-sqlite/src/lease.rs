//! Tracks whether a gateway is alive with a file lock, which the OS releases when the process ends.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use crate::files;

pub(crate) struct LivenessLock {
    file: File,
    path: PathBuf,
}

fn path(folder: &Path, gateway: u64) -> PathBuf {
    folder.join(format!("gateway-{gateway}.lock"))
}

impl LivenessLock {
    pub(crate) fn take(folder: &Path, gateway: u64) -> io::Result<Self> {
        let path = path(folder, gateway);
        let file = files::private_file().create(true).open(&path)?;
        file.try_lock()?;
        Ok(Self { file, path })
    }
}

impl Drop for LivenessLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being started still shares the descriptor.
        let _ = self.file.unlock();
        let _ = fs::remove_file(&self.path);
    }
}

pub(crate) fn is_alive(folder: &Path, gateway: u64) -> bool {
    // Use a shared lock, so that two concurrent checks do not mistake each other for the gateway.
    let attempt = File::open(path(folder, gateway)).map(|file| file.try_lock_shared());
    matches!(attempt, Ok(Err(TryLockError::WouldBlock)))
}

/// Removes the lock file that a killed gateway left behind.
pub(crate) fn clear(folder: &Path, gateway: u64) {
    let _ = fs::remove_file(path(folder, gateway));
}
