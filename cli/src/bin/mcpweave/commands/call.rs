use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use mcpweave::{CallContext, Caller, Json, Object, Request};

use crate::{app::App, args::Services, input, surface::Surface};

#[derive(Args)]
pub(crate) struct Call {
    /// The tool, as `tools` lists it
    tool: String,
    /// Its arguments, as a JSON object; `-` reads them from standard input
    #[arg(value_name = "JSON", value_parser = input::object, default_value = "{}")]
    arguments: Object,
    #[command(flatten)]
    surface: Surface,
    #[command(flatten)]
    services: Services,
}

impl Call {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let weave = app.open(&self.services, self.surface.apply_to(App::patient())).await?;
        let request = Request::call_tool(self.tool, Json::from(&self.arguments));
        let surface = self.surface.provider(app, weave).await?;
        let mut caller = Caller::default();
        caller.name = Some("mcpweave call".into());
        caller.surface = app.surface_name(self.surface.composite.as_deref()).map(Into::into);
        let context = CallContext::new().with_caller(caller);
        let result = weave.monitor().request(&*surface, request, &context).await?;
        app.output.print(&result, || as_text(&result))?;
        let failed = result.get("isError").is_some_and(|flag| flag.text() == "true");
        Ok(if failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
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
