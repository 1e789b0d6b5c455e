use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Args;
use mcpweave::Imported;
use serde_json::json;

use crate::app::App;

#[derive(Args)]
pub(crate) struct Import {
    /// The database of fd-daas-mcp, which is only read
    #[arg(long, value_name = "FILE")]
    daas: PathBuf,
}

impl Import {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let Imported { added, unchanged, skipped, warnings, .. } =
            app.weave().await?.import_daas(&self.daas).await?;
        let json = json!({"added": added, "unchanged": unchanged, "skipped": skipped, "warnings": warnings});
        let lists = [
            ("added", added),
            ("unchanged", unchanged),
            ("skipped", skipped),
            ("warning:", warnings),
        ];
        app.output.print(json, || {
            let lines = lists
                .iter()
                .flat_map(|(verb, list)| list.iter().map(move |it| format!("{verb} {it}\n")));
            Some(lines.collect::<String>())
                .filter(|text| !text.is_empty())
                .unwrap_or("it holds nothing".into())
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
