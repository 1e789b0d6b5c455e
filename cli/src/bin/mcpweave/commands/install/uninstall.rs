use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::Args;
use mcpweave::config::{
    Client,
    clients::{Edit, Machine},
};
use serde_json::{Value, json};

use super::{
    absolute_path, project_file, report,
    served::{self, Need},
};
use crate::{app::App, client_name::ClientName};

#[derive(Args)]
pub(crate) struct Uninstall {
    /// The client
    #[arg(value_parser = ClientName::EDITABLE)]
    client: Client,
    /// Edit only the client's file in the current project [default: every file that has the gateway]
    #[arg(long)]
    project: bool,
    /// Edit only this client config file
    #[arg(long, value_name = "PATH", conflicts_with = "project")]
    file: Option<PathBuf>,
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Uninstall {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let (machine, client) = (Machine::current()?, self.client);
        let files = match (&self.file, self.project) {
            (Some(file), _) => vec![file.clone()],
            (None, true) => vec![project_file(&machine, client)?],
            (None, false) => machine.installed_files(client, &app.weave().await?.projects().await?),
        };
        let (mut edits, mut reports, mut is_done) = (Vec::new(), Vec::new(), true);
        // A file that cannot be edited does not keep the others from it.
        for file in files {
            match self.edit(app, &machine, &file).await {
                Ok((edit, _)) if edit.is_empty() && edit.kept.is_empty() => {}
                Ok((edit, backup)) => {
                    app.output.diagnostics(&edit.notes);
                    is_done &= edit.kept.is_empty();
                    reports.push(report::json(&edit, backup.as_deref()));
                    edits.push(edit);
                }
                Err(error) => {
                    tracing::error!("{error}");
                    reports
                        .push(json!({"file": file.to_string_lossy(), "error": error.to_string()}));
                    is_done = false;
                }
            }
        }
        let is_changed = edits.iter().any(|it| !it.is_empty());
        let json = json!({"client": client.as_str(), "changed": is_changed, "files": Value::from(reports)});
        app.output.print(json, || {
            let text: String = edits.iter().map(|it| report::text(it, self.dry_run)).collect();
            match (is_changed && !self.dry_run, edits.is_empty() && is_done) {
                (true, _) if !is_done => format!(
                    "{text}what is left still needs mcpweave; change it, and uninstall again"
                ),
                (true, _) => format!("{text}restart {client} to use its own entries again"),
                (_, true) => format!("{client} has no entry of mcpweave"),
                _ => text,
            }
        })?;
        Ok(if is_done { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn edit(
        &self,
        app: &App,
        machine: &Machine,
        file: &Path,
    ) -> Result<(Edit, Option<PathBuf>)> {
        let mut options = machine.installed_options(self.client, file, None)?;
        if let Some(database) = app.database().filter(|_| !options.has("--db")) {
            let url = mcpweave::database_url(&database).map(str::to_owned);
            options.set("--db", Some(url.map_or_else(|| absolute_path(&database), Ok)?));
        }
        let edit = machine.uninstall(
            self.client,
            file,
            &served::services(app, &options, Need::Uninstall).await?,
        )?;
        let backup = edit.backup().filter(|_| !self.dry_run);
        if !self.dry_run {
            edit.apply()?;
        }
        Ok((edit, backup))
    }
}
