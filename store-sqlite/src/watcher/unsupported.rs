//! Stands in for the events on systems where a store only polls.

use std::{io, path::Path, time::Duration};

pub(super) struct Events;

pub(super) enum Listener {}

impl Events {
    pub(super) fn of(_database: &Path) -> io::Result<Self> {
        Ok(Self)
    }

    pub(super) fn listen(&self, _avoids_inotify: bool) -> Option<Listener> {
        None
    }

    pub(super) fn announce(&self) {}
}

impl Listener {
    pub(super) fn wait(&self, _limit: Duration) -> bool {
        match *self {}
    }
}
