use std::process::ExitCode;

use anyhow::Result;
use mcpweave::{Definition, Json, Object, ServiceDetails};
use serde_json::{Map, Value, json};

use super::status;
use crate::{
    app::App,
    services,
    styled::{Styled, columns},
};

pub(crate) async fn run(app: &App, name: &str) -> Result<ExitCode> {
    let details = app.scope().await?.get_service_info(name).await?;
    let entry = services::entry(app, &details.info);
    let mut fields = json!(details.status);
    fields["name"] = json!(name);
    fields["agent"] = json!(details.info.id().agent);
    fields["project"] = json!(details.info.id().project);
    fields["transport"] = json!(details.info.transport());
    fields["config"] = json!(entry);
    fields["used_by"] = json!(details.used_by);
    let tools = Json::array(details.tools.iter().map(Definition::body));
    app.output.print(Object::try_from(fields)?.with("tools", tools), || text(&details, &entry))?;
    Ok(ExitCode::SUCCESS)
}

fn text(details: &ServiceDetails, entry: &Map<String, Value>) -> Styled {
    let tools: Vec<_> = details.tools.iter().map(Definition::key).collect();
    let state = [
        ("name", services::with_owner(&details.info)),
        ("status", details.status.status.to_string()),
        ("detail", details.status.detail().unwrap_or_default()),
        ("protocol", details.status.protocol.clone().unwrap_or_default()),
        ("used by", details.used_by.join(", ")),
        ("tools", tools.join(", ")),
    ];
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let settings = entry.iter().map(|(key, value)| (key.as_str(), plain(value)));
    let rows = state.into_iter().chain(settings).filter(|(_, value)| !value.is_empty());
    columns(rows.map(|(key, value)| [key.to_owned(), value])) + status::last_output(&details.status)
}
