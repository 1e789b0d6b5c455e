use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use clap::Args;
use mcpweave::{
    Imported,
    config::{
        Diagnostic,
        clients::{Client, Denial, ImportRow, Machine, OnConflict, Survey},
    },
};
use serde_json::{Value, json};

use crate::{
    app::App,
    client_name::ClientName,
    output::{count, short_path},
    styled::{Styled, table},
};

#[derive(Args)]
pub(crate) struct Import {
    /// Only these clients [default: all]
    #[arg(value_name = "CLIENT", value_parser = ClientName::ANY)]
    clients: Vec<Client>,
    /// If another server already has the name, add this one as NAME-CLIENT
    #[arg(long)]
    keep_both: bool,
    /// Overwrite a registered service that has different settings
    #[arg(long, conflicts_with = "keep_both")]
    replace: bool,
    /// Make the current project's servers global, and leave out other projects'
    #[arg(long, conflicts_with = "agent")]
    global: bool,
    /// Show what would be added, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Import from this fd-daas-mcp database instead of from clients; it is not modified
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["clients", "keep_both", "replace", "global", "dry_run"])]
    daas: Option<PathBuf>,
}

impl Import {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        if let Some(database) = &self.daas {
            return daas(app, database).await;
        }
        let clients = if self.clients.is_empty() { Client::ALL } else { &self.clients };
        let machine = Machine::current()?;
        let mut survey = machine.servers(clients);
        if self.global || app.global.agent.is_some() {
            survey = survey.without_projects();
        }
        let on_conflict = match (self.keep_both, self.replace) {
            (true, _) => OnConflict::KeepBoth,
            (_, true) => OnConflict::Replace,
            _ => OnConflict::Report,
        };
        let scope = app.scope().await?;
        let plan = scope.plan_import(&survey, on_conflict).await?;
        let outcomes = match self.dry_run {
            true => plan.outcomes,
            false => scope.import(&survey, on_conflict).await?,
        };
        survey.diagnostics.extend(plan.notes);
        for &client in clients.iter().filter(|it| it.is_editable()) {
            let files = machine
                .installed_files(client, &[])
                .into_iter()
                .filter(|it| survey.files.contains(it));
            survey.diagnostics.extend(Vec::from_iter(
                files.filter_map(|file| machine.earlier_merge(client, &file)),
            ));
        }
        app.output.diagnostics(&survey.diagnostics);
        let rows = survey.rows(&outcomes);
        let json = json!({
            "servers": rows.iter().map(row_json).collect::<Value>(),
            "denials": plan.denials.iter().map(denial_json).collect::<Value>(),
            "files": survey.files.iter().map(|it| it.to_string_lossy()).collect::<Value>(),
            "diagnostics": survey.diagnostics,
        });
        app.output.print(json, || {
            self.text(&survey, &rows).with_newline()
                + plan.denials.iter().map(denial_text).collect::<String>()
        })?;
        let failed = survey.diagnostics.iter().any(Diagnostic::is_error);
        Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    fn text(&self, survey: &Survey, rows: &[ImportRow<'_>]) -> Styled {
        match (rows.len(), survey.files.len()) {
            (0, 0) if let [client] = self.clients[..] => {
                return format!(
                    "{client} has no config here; `mcpweave add --file` reads any file"
                )
                .into();
            }
            (0, _) if !survey.stand_ins().is_empty() => {
                return "there is nothing new; the clients' servers already run through the gateway".into();
            }
            (0, 0) => {
                return "no client's config was found; `mcpweave add --file` reads any".into();
            }
            (0, files) => {
                return format!("there are no servers in {}", count(files, "file")).into();
            }
            _ => {}
        }
        let cells = |row: &ImportRow<'_>| {
            let is_change = ["added", "replaced"].contains(&row.outcome);
            let prefix = if self.dry_run && is_change { "would be " } else { "" };
            let (outcome, file) = (format!("{prefix}{}", row.outcome), short_path(&row.found.file));
            let scope = row.found.project.as_deref().map_or("global".into(), short_path);
            [row.name.to_owned(), outcome, scope, file, row.detail.clone().unwrap_or_default()]
        };
        let advice = match rows.iter().filter(|row| row.outcome == "conflict").count() {
            0 => String::new(),
            conflicts => format!(
                "{} left out; --keep-both adds each as NAME-CLIENT, and `import CLIENT --replace` takes one client's",
                count(conflicts, "conflict")
            ),
        };
        table(["NAME", "OUTCOME", "SCOPE", "FROM", ""], rows.iter().map(cells)) + advice
    }
}

pub(super) fn row_json(row: &ImportRow<'_>) -> Value {
    json!({
        "name": row.name,
        "outcome": row.outcome,
        "client": row.found.client.as_str(),
        "file": row.found.file.to_string_lossy(),
        "project": row.found.project.as_deref().map(Path::to_string_lossy),
        "detail": row.detail,
    })
}

fn denial_json(denial: &Denial) -> Value {
    let project = denial.project.as_deref().map(Path::to_string_lossy);
    json!({"client": denial.client.as_str(), "service": denial.service, "project": project, "tools": denial.tools})
}

fn denial_text(Denial { client, service, project, tools, .. }: &Denial) -> String {
    let tools = tools.as_ref().map(|it| format!("`{}` of ", it.join("`, `"))).unwrap_or_default();
    let place = project.as_deref().map(|it| format!(" in {}", short_path(it))).unwrap_or_default();
    format!(
        "{client} denies {tools}`{service}`{place}, so the gateway withholds that from the other clients too\n"
    )
}

async fn daas(app: &App, database: &Path) -> Result<ExitCode> {
    let Imported { added, unchanged, skipped, warnings, .. } =
        app.weave().await?.import_daas(database).await?;
    let json =
        json!({"added": added, "unchanged": unchanged, "skipped": skipped, "warnings": warnings});
    let lists =
        [("added", added), ("unchanged", unchanged), ("skipped", skipped), ("warning:", warnings)];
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
