use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Args;
use mcpweave::{Json, Object};

use crate::{app::App, args::Services};

#[derive(Args)]
pub(crate) struct Call {
    /// The tool, as `tools` lists it
    tool: String,
    /// Its arguments, as a JSON object; `-` reads them from standard input
    #[arg(value_name = "JSON", value_parser = arguments, default_value = "{}")]
    arguments: Object,
    #[command(flatten)]
    services: Services,
}

impl Call {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let mut defaults = App::transient();
        // There is no later moment at which this caller could be told that the tool has arrived.
        defaults.limits.start_wait = Duration::MAX;
        let scope = app.scope_of(app.open(&self.services, defaults).await?);
        let result = scope.call_tool(&self.tool, &self.arguments).await?;
        app.output.print(&result, || as_text(&result))?;
        let failed = result.get("isError").is_some_and(|flag| flag.text() == "true");
        Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

fn arguments(text: &str) -> Result<Object, String> {
    let text = match text {
        "-" => std::io::read_to_string(std::io::stdin()).map_err(|error| error.to_string())?,
        text => text.to_owned(),
    };
    Object::parse(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!(r#"{error}; write an object, such as '{{"city": "Oslo"}}'"#))
}

/// Text content as it is, and anything else as JSON.
fn as_text(result: &Object) -> String {
    let content = result.get("content").and_then(Json::to_items).unwrap_or_default();
    if content.is_empty() {
        return result.get("structuredContent").map(Json::to_string).unwrap_or_default();
    }
    let block = |block: &Json| {
        let text = block.to_object().and_then(|block| block.get_str("text").map(String::from));
        text.unwrap_or_else(|| block.to_string())
    };
    content.iter().map(block).collect::<Vec<_>>().join("\n")
}
