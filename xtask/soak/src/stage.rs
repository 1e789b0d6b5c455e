//! What clients and faults act on.

use std::path::Path;

use anyhow::Result;

use crate::gateway::Gateway;
use crate::pace::Pace;
use crate::upstream::{KINDS, Upstream};

pub(crate) struct Stage {
    pub(crate) gateway: Gateway,
    pub(crate) upstreams: Vec<Upstream>,
    pub(crate) pace: Pace,
}

impl Stage {
    pub(crate) async fn start(program: &Path, folder: &Path, threads: u8) -> Result<Stage> {
        let mut upstreams = Vec::new();
        for kind in KINDS {
            upstreams.push(Upstream::prepare(kind, folder).await?);
        }
        let gateway = Gateway::start(program, folder, threads).await;
        gateway.add(&upstreams).await?;
        Ok(Stage { gateway, upstreams, pace: Pace::default() })
    }
}
