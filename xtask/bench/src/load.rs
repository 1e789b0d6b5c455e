//! A steady load, and what it costs its subject.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::client::{Client, Until};
use crate::upstream::Tool;
use crate::usage::cpu_time;

pub(crate) const IN_FLIGHT: usize = 32;
/// Long enough for Node to have compiled what it runs often, and for records to be written steadily.
const WARM_UP: Duration = Duration::from_millis(700);
pub(crate) const MEASURED: Duration = Duration::from_secs(1);

pub(crate) struct Cost {
    /// The subject's CPU time for each call.
    pub(crate) cpu_us: f64,
    /// The time that each call took.
    pub(crate) latencies_us: Vec<f64>,
}

/// After a warm-up, for a fixed time.
pub(crate) async fn steady(pid: u32, clients: &mut [Client], tool: Tool) -> Result<Cost> {
    cost(pid, clients, tool, Until::after(WARM_UP)).await?;
    cost(pid, clients, tool, Until::after(MEASURED)).await
}

pub(crate) async fn cost(
    pid: u32,
    clients: &mut [Client],
    tool: Tool,
    until: Until,
) -> Result<Cost> {
    let before = cpu_time(pid)?;
    let latencies = try_join_all(clients.iter_mut().map(|it| it.call(tool, until))).await?.concat();
    let cpu_us = (cpu_time(pid)? - before).as_secs_f64() * 1e6 / latencies.len() as f64;
    Ok(Cost { cpu_us, latencies_us: latencies.iter().map(|it| it.as_secs_f64() * 1e6).collect() })
}
