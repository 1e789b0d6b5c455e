use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use crate::app::App;

#[derive(Subcommand)]
pub(crate) enum Config {
    /// Print the services as an `mcpServers` config; with --show-secrets, `add` reads it back
    #[command(after_help = "Example:\n  mcpweave config show --show-secrets > backup.json")]
    Show,
    /// Delete every service, agents' too; with --agent, only that agent's
    #[command(after_help = "Example:\n  mcpweave config reset --yes")]
    Reset {
        /// Confirm it
        #[arg(long, required = true)]
        yes: bool,
    },
}

impl Config {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let scope = app.scope().await?;
        match self {
            Self::Show => {
                let config = match app.global.show_secrets {
                    true => scope.show_config_with_secrets().await?,
                    false => scope.show_config().await?,
                };
                app.output.print(&config, || format!("{config:#}"))?;
            }
            Self::Reset { .. } => {
                let count = scope.reset_config().await?;
                app.output.print(json!({"removed": count}), || format!("removed {count}"))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
