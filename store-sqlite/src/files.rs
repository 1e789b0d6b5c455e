//! Creates files and folders that only their owner can access, since entries hold secrets.

use std::{
    fs::{DirBuilder, OpenOptions},
    io,
    path::Path,
};

use parking_lot::Mutex;

pub(crate) fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Creates an empty file with its folders, unless it exists. SQLite gives its `-wal` and `-shm`
/// files the same mode.
pub(crate) fn ensure_exists(path: &Path) -> io::Result<()> {
    // Closing any descriptor of a file drops all of this process's SQLite locks on it. So an
    // existing file is never opened here, and other threads wait until a new one is closed.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    if path.exists() {
        return Ok(());
    }
    let mut folders = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    path.parent().map_or(Ok(()), |parent| folders.recursive(true).create(parent))?;
    match private_file().create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
