//! Stands in for the pool's socket on systems that have no pool.

use std::{ffi::OsString, io, path::Path};

pub(crate) use tokio::io::{Empty as ReadHalf, Sink as WriteHalf};

pub(crate) struct Address;

impl Address {
    pub(crate) fn of(_database: &Path, _program: &Path) -> Self {
        Self
    }

    pub(crate) fn all_of(_database: &Path) -> Vec<Self> {
        Vec::new()
    }

    pub(crate) async fn connect(&self) -> io::Result<Option<(ReadHalf, WriteHalf)>> {
        Ok(None)
    }

    pub(crate) async fn start(&self, _program: &Path, _args: &[OsString]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Does nothing, since this system has no pool.
pub fn detach() {}

pub(crate) struct Listener;

impl Listener {
    pub(crate) fn inherited() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) async fn accept(&self) -> io::Result<(ReadHalf, WriteHalf)> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
