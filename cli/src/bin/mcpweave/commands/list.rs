use std::process::ExitCode;

use anyhow::Result;
use mcpweave::{ServiceInfo, config::Severity};

use crate::{
    app::App,
    output::{count, print_diagnostic, short_path},
    services,
    styled::table,
};

pub(crate) async fn run(app: &App) -> Result<ExitCode> {
    let all = app.scope().await?.list_services().await?;
    let no_services = app.no_services().await?;
    app.output.print(services::json(app, all.iter()), || {
        if all.is_empty() {
            return no_services.into();
        }
        let head = ["NAME", "TRANSPORT", "NOTES", "TARGET"];
        let row = |info: &ServiceInfo| {
            let transport = info.transport().unwrap_or("?");
            [
                info.name().into(),
                transport.into(),
                notes(info),
                info.target(app.global.show_secrets),
            ]
        };
        table(head, all.iter().map(row))
    })?;
    let weave = app.weave().await?;
    let here = weave.for_session().project().await?;
    let mut others = weave.projects().await?;
    others.retain(|folder| folder.to_str() != here.as_deref());
    if let Some(first) = others.first().filter(|_| !app.global.json && app.global.agent.is_none()) {
        let (projects, first) = (count(others.len(), "other project"), short_path(first));
        print_diagnostic(
            Severity::Note,
            &format!("not shown: {projects}, as in `mcpweave -C {first} list`"),
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn notes(info: &ServiceInfo) -> String {
    let notes = [
        ("project", info.id().project.is_some()),
        ("disabled", info.entry().is_ok_and(|entry| !entry.enabled)),
        ("lazy", info.entry().is_ok_and(|entry| entry.lazy)),
        ("attached", services::is_attached(info)),
    ];
    notes.iter().filter(|(_, holds)| *holds).map(|(note, _)| *note).collect::<Vec<_>>().join(", ")
}
