use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;

use crate::{
    app::App,
    args::{Services, Usage},
    output::count,
    surface::Part,
};

#[derive(Args)]
#[command(mut_arg("locked", |flag| flag.hide(true)))]
pub(crate) struct Lock {
    #[command(flatten)]
    part: Part,
    #[command(flatten)]
    services: Services,
}

impl Lock {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        ensure!(!self.services.locked, Usage("`check --locked` compares without writing"));
        let weave = app.open(&self.services, App::patient()).await?;
        let locked = weave.composites().lock(&self.part.focus(app)).await?;
        let file = locked.file.as_ref().map(|file| file.display().to_string());
        let mut json = json!(locked);
        json["file"] = json!(file);
        app.output.print(json, || {
            let (tools, upstreams) =
                (count(locked.tools, "tool"), count(locked.upstreams, "upstream"));
            let summary =
                format!("{tools} of {upstreams} in {}", file.as_deref().unwrap_or("the database"));
            match locked.changes.as_deref() {
                Some([]) => format!("unchanged: {summary}"),
                changes => {
                    format!("{}locked {summary}", super::check::diffs(changes.unwrap_or_default()))
                }
            }
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
