//! Reports the pool's processes and their memory.

use mcpweave_pool::{PoolStatus, memory_of, memory_of_tree};
use serde::Serialize;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::common::{Reply, reply};
use crate::{failure::Failure, state::App};

#[derive(Serialize, ToSchema)]
pub(crate) struct Pool {
    /// The pool's process id, or null if it is not running or this gateway does not use one.
    pub(crate) pid: Option<u32>,
    /// The proportional set size of the pool's own process. Only Linux reports it.
    pub(crate) memory_bytes: Option<u64>,
    pub(crate) processes: Vec<PooledProcess>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct PooledProcess {
    pub(crate) service: String,
    pub(crate) pid: Option<u32>,
    pub(crate) folder: String,
    pub(crate) sessions: usize,
    /// The proportional set size of the process and its descendants.
    pub(crate) memory_bytes: Option<u64>,
}

/// Get the servers that the user's sessions share
#[utoipa::path(get, path = "/pool", responses((status = OK, body = Pool)))]
pub(crate) async fn get_pool(app: App) -> Reply<Pool> {
    let status = match &app.parts.pool {
        Some(pool) => pool.status().await.map_err(Failure::internal)?,
        None => PoolStatus::default(),
    };
    let measure = move || {
        let processes = status.processes.into_iter().map(|it| PooledProcess {
            memory_bytes: it.pid.and_then(memory_of_tree),
            service: it.service,
            pid: it.pid,
            folder: it.folder,
            sessions: it.sessions,
        });
        Pool {
            pid: status.pid,
            memory_bytes: status.pid.and_then(memory_of),
            processes: processes.collect(),
        }
    };
    reply(spawn_blocking(measure).await.map_err(Failure::internal)?)
}
