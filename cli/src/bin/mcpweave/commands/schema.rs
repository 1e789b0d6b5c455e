use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use mcpweave::{composite, forge};

use crate::app::App;

#[derive(Args)]
pub(crate) struct Schema {
    /// The kind of file
    kind: Kind,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Project,
    Composite,
    Workflow,
    Forge,
    ForgeTool,
}

impl Schema {
    pub(crate) fn run(self, app: &App) -> Result<ExitCode> {
        let schema = match self.kind {
            Kind::Project => composite::json_schemas::project(),
            Kind::Composite => composite::json_schemas::manifest(),
            Kind::Workflow => composite::json_schemas::workflow(),
            Kind::Forge => forge::json_schemas::settings(),
            Kind::ForgeTool => forge::json_schemas::tool(),
        };
        app.output.print(&schema, || format!("{schema:#}"))?;
        Ok(ExitCode::SUCCESS)
    }
}
