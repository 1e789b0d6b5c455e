use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Args;
use mcpweave::{CallError, Caller, Json, Object, Request, Scope, config::closest, served_name};

use crate::{app::App, arguments::Arguments, source::Services, spinner, surface::Surface};

#[derive(Args)]
pub(crate) struct Call {
    /// The tool, as `tools` lists it
    tool: String,
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    surface: Surface,
    #[command(flatten)]
    services: Services,
}

impl Call {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let weave = self.surface.open(app, &self.services, App::transient_waiting()).await?;
        let surface = self.surface.provider(app, weave).await?;
        let mut caller = Caller::default();
        caller.name = Some("mcpweave call".into());
        caller.surface = app.surface_id(self.surface.composite.as_deref()).route().map(Into::into);
        let context = spinner::context().with_caller(caller);
        let schema = async {
            let tool = surface.find_tool(&self.tool).await;
            Ok(tool.and_then(|it| it.body().get("inputSchema")?.to().ok()).unwrap_or_default())
        };
        let call = async {
            let arguments = Json::from(&self.arguments.typed(schema).await?);
            let request = Request::call_tool(&self.tool, arguments);
            anyhow::Ok(weave.monitor().request(&*surface, request, &context).await)
        };
        let result = match spinner::during(&format!("calling {}", self.tool), call).await? {
            Err(error @ CallError::NotFound { hint: None, .. }) => {
                let advice = match &self.surface.composite {
                    Some(name) => format!("`mcpweave tools --composite {name}` lists its tools"),
                    None => advice(app.scope_of(weave), &self.tool).await?,
                };
                return Err(anyhow!("{error}; {advice}"));
            }
            result => result?,
        };
        app.output.print(&result, || as_text(&result))?;
        Ok(if result.is_error() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

/// Suggests a fix for an unknown tool name. A call starts only the services that its name points
/// to, so this searches every service's last known tool list.
async fn advice(scope: Scope, typed: &str) -> Result<String> {
    let mut names = Vec::new();
    for service in scope.list_services().await? {
        let tools = scope.get_service_info(service.name()).await?.tools;
        names.extend(tools.iter().map(|tool| served_name(Some(service.name()), tool.key())));
    }
    Ok(match closest(typed, names.iter().map(String::as_str)).filter(|meant| *meant != typed) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "`mcpweave tools` lists them, as SERVICE_TOOL".into(),
    })
}

/// Formats a result: text content as it is, and anything else as JSON.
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
