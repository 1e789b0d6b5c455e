//! What `pool status` reports.

use serde::{Deserialize, Serialize};

/// What a pool is running.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PoolStatus {
    /// The pool's process id, or `None` if it is not running.
    pub pid: Option<u32>,
    /// The servers, sorted by service.
    pub processes: Vec<ProcessStatus>,
}

/// A server in the pool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProcessStatus {
    /// The service for which it was started.
    pub service: String,
    /// Its process id, or `None` while it is starting.
    pub pid: Option<u32>,
    /// The folder that it runs in.
    pub folder: String,
    /// How many sessions are using it.
    pub sessions: usize,
}
