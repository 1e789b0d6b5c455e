use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use mcpweave::{Definition, Freshness, Json, ListKind, Object, Status};

use crate::{
    app::App,
    source::Services,
    spinner,
    styled::{Styled, columns},
    surface::Surface,
};

const SUMMARY_CHARS: usize = 80;

#[derive(Args)]
pub(crate) struct Tools {
    /// Show what each tool and each surface costs in a model's context, largest first
    #[arg(long)]
    tokens: bool,
    #[command(flatten)]
    surface: Surface,
    #[command(flatten)]
    services: Services,
}

impl Tools {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let weave = self.surface.open(app, &self.services, App::transient()).await?;
        let surface = self.surface.provider(app, weave).await?;
        spinner::during(super::STARTING, surface.ready(Freshness::Live)).await;
        let tools = surface.catalog().borrow().list(ListKind::Tools).to_vec();
        let statuses = match &self.surface.composite {
            Some(name) => weave.composites().statuses(name).await?,
            None => app.scope_of(weave).list_statuses().await?,
        };
        if statuses.is_empty() && tools.is_empty() && self.surface.composite.is_none() {
            tracing::warn!("{}", app.no_services().await?);
        }
        if statuses.iter().any(|(_, it)| it.status == Status::Initializing && it.tools.is_none()) {
            tracing::warn!("the list is incomplete; give slow servers more time with --start-wait");
        }
        if self.tokens {
            super::costs::print(app, weave, &self.surface, &tools).await?;
            return Ok(ExitCode::SUCCESS);
        }
        let json = Object::new().with("tools", Json::array(tools.iter().map(Definition::body)));
        app.output.print(json, || tool_table(&tools))?;
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn tool_table(tools: &[Definition]) -> Styled {
    columns(tools.iter().map(|tool| [tool.key().into(), summary(tool)]))
}

fn summary(tool: &Definition) -> String {
    let description = tool.body().get_str("description").unwrap_or_default();
    let line = description.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(SUMMARY_CHARS) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line.to_owned(),
    }
}
