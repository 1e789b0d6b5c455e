use std::process::ExitCode;

use anyhow::Result;
use mcpweave::ServiceInfo;

use crate::{app::App, services, styled::table};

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
            [info.name().into(), transport.into(), notes(info), services::target(app, info)]
        };
        table(head, all.iter().map(row))
    })?;
    Ok(ExitCode::SUCCESS)
}

fn notes(info: &ServiceInfo) -> String {
    let notes = [
        ("disabled", info.entry().is_ok_and(|entry| !entry.enabled)),
        ("lazy", info.entry().is_ok_and(|entry| entry.lazy)),
        ("attached", services::is_attached(info)),
    ];
    notes.iter().filter(|(_, holds)| *holds).map(|(note, _)| *note).collect::<Vec<_>>().join(", ")
}
