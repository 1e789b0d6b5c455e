use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use mcpweave::pool::{PoolStatus, ProcessStatus};
use serde_json::json;

use crate::{
    app::{App, run_until_stopped},
    signals::Stop,
    styled::{Styled, table},
};

#[derive(Subcommand)]
pub(crate) enum Pool {
    /// Show the pool's processes, and how many sessions use each
    #[command(after_help = "Example:\n  mcpweave pool status")]
    Status,
    /// End the pool and its processes; the next call that needs them starts them again
    #[command(after_help = "Example:\n  mcpweave pool stop")]
    Stop,
    /// Be the pool. A gateway runs this when it needs one
    #[command(hide = true, after_help = "Example:\n  mcpweave pool run")]
    Run,
}

impl Pool {
    pub(crate) async fn run(self, app: &App, stop: Stop) -> Result<ExitCode> {
        match self {
            Self::Status => run_until_stopped(stop, show(app)).await,
            Self::Stop => run_until_stopped(stop, end(app)).await,
            Self::Run => {
                mcpweave::serve_pool(stop.requested()).await?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

async fn show(app: &App) -> Result<ExitCode> {
    let status = app.pool()?.status().await?;
    app.output.print(json!(status), || text(&status))?;
    Ok(ExitCode::SUCCESS)
}

async fn end(app: &App) -> Result<ExitCode> {
    let was_running = app.pool()?.stop().await?;
    let text = if was_running { "stopped the pool" } else { "the pool was not running" };
    app.output.print(json!({"stopped": was_running}), || text.to_owned())?;
    Ok(ExitCode::SUCCESS)
}

fn text(status: &PoolStatus) -> Styled {
    let Some(pid) = status.pid else {
        return "the pool is not running; it starts when a shared server is needed"
            .to_owned()
            .into();
    };
    let row = |process: &ProcessStatus| {
        let pid = process.pid.map_or("-".to_owned(), |pid| pid.to_string());
        [process.service.clone(), pid, process.sessions.to_string(), process.folder.clone()]
    };
    table(["SERVICE", "PID", "SESSIONS", "FOLDER"], status.processes.iter().map(row))
        + format!("\nThe pool is process {pid}.")
}
