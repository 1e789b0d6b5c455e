//! Drives a gateway with many clients while its upstreams are killed, stalled and reconfigured.
//!
//! `phases` orders a run. Clients and faults note what they see in a `Tally`; `records` reads what
//! the upstreams saw, and `levels` what the gateway holds. `pool` is a second part, with stdio
//! sessions that share servers. `docs/soak.md` lists the checks.

#![cfg(target_os = "linux")]

mod client;
mod deadlines;
mod faults;
mod gateway;
mod levels;
mod pace;
mod phases;
mod pool;
mod processes;
mod records;
mod scenario;
mod stage;
mod tally;
mod upstream;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};

const USAGE: &str = "usage: mcpweave-soak GATEWAY [SECONDS] [SEED]";
const DEFAULT_SECONDS: u64 = 60;
const DEFAULT_SEED: u64 = 1;

/// Does what the command line says. The soak starts its own program again for each upstream.
pub fn run() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
    match &arguments[..] {
        [mode, script] if mode == "--stdio" => upstream::serve::stdio(script),
        [mode, script, path, port] if mode == "--http" => {
            runtime()?.block_on(upstream::serve::http(script, path, port.parse()?))
        }
        [gateway, numbers @ ..] if numbers.len() <= 2 => {
            let number = |index: usize, default| {
                numbers.get(index).map_or(Ok(default), |text| text.parse()).context(USAGE)
            };
            let length = Duration::from_secs(number(0, DEFAULT_SECONDS)?);
            runtime()?.block_on(phases::soak(Path::new(gateway), length, number(1, DEFAULT_SEED)?))
        }
        _ => bail!(USAGE),
    }
}
