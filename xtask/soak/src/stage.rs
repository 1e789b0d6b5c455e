//! What clients and faults act on.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;

use crate::gateway::Gateway;
use crate::upstream::{KINDS, Upstream};

pub(crate) struct Stage {
    pub(crate) gateway: Gateway,
    pub(crate) upstreams: Vec<Upstream>,
}

impl Stage {
    pub(crate) async fn start(program: &Path, folder: &Path) -> Result<Stage> {
        let mut upstreams = Vec::new();
        for kind in KINDS {
            upstreams.push(Upstream::prepare(kind, folder).await?);
        }
        let gateway = Gateway::start(program, folder).await;
        gateway.add(&upstreams).await?;
        Ok(Stage { gateway, upstreams })
    }
}

/// Sleeps for a random time, of at most `longest` milliseconds.
pub(crate) async fn pause(rng: &mut Rng, longest: u64) {
    tokio::time::sleep(Duration::from_millis(rng.u64(..=longest))).await;
}
