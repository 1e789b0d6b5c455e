//! `composite init`, which builds a starter manifest, interactively on a terminal.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use dialoguer::{Input, MultiSelect, console::Term};
use serde_json::Value;

use crate::{
    app::{App, NO_SERVICES},
    commands::STARTING,
    source::Services,
    spinner,
    styled::strip_controls,
};

#[derive(Args)]
pub(crate) struct Init {
    /// The composite's name
    name: String,
    /// The services to take tools from [default: all that are enabled]
    #[arg(value_name = "SERVICE")]
    from: Vec<String>,
    /// Select every tool without prompting
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    services: Services,
}

impl Init {
    pub(super) async fn run(self, app: &App) -> Result<()> {
        let weave = app.open(&self.services, App::transient_waiting()).await?;
        let composites = weave.composites();
        let starter = spinner::during(STARTING, composites.starter(&self.name, &self.from)).await?;
        ensure!(starter.value["upstreams"].get(0).is_some(), NO_SERVICES);
        app.output.diagnostics(&starter.diagnostics);
        let mut manifest = starter.value;
        // The questions go to standard error, so that the manifest can go to a file.
        if !self.all && !app.global.json && io::stdin().is_terminal() && io::stderr().is_terminal()
        {
            let mut workflows: Vec<_> =
                weave.workflows().list().await?.into_iter().map(|it| it.name).collect();
            workflows.dedup();
            let _cursor = ShowCursor;
            manifest = tokio::task::spawn_blocking(move || ask(manifest, workflows)).await??;
        }
        app.output.print(&manifest, || format!("{manifest:#}"))
    }
}

/// Restores the cursor on drop. A selection list hides it, and Ctrl-C ends the command before the
/// list can show it again.
struct ShowCursor;

impl Drop for ShowCursor {
    fn drop(&mut self) {
        let _ = Term::stderr().show_cursor();
    }
}

fn ask(mut manifest: Value, workflows: Vec<String>) -> Result<Value> {
    let text = |value: &Value| strip_controls(value.as_str().unwrap_or_default());
    let tools = manifest["tools"].as_array().cloned().unwrap_or_default();
    let label = |tool: &Value| match (text(&tool["upstream"]), text(&tool["tool"])) {
        (upstream, tool) if tool == "*" => {
            format!("{upstream}: all its tools, which are not known yet")
        }
        (upstream, tool) => format!("{upstream}: {tool}"),
    };
    manifest["tools"] = pick("Tools", tools, label)?;
    manifest["workflows"] =
        pick("Workflows", workflows.into_iter().map(Value::from).collect(), text)?;
    let has_any = ["tools", "workflows"].iter().any(|key| manifest[key].get(0).is_some());
    ensure!(has_any, "nothing was picked; press space on each line that you want, and then enter");
    let prompt =
        Input::<String>::new().with_prompt("Prompt, in a sentence or two").allow_empty(true);
    manifest["prompt"] = prompt.interact_text().map_err(prompt_error)?.into();
    Ok(manifest)
}

fn pick(what: &str, items: Vec<Value>, label: impl Fn(&Value) -> String) -> Result<Value> {
    if items.is_empty() {
        return Ok(items.into());
    }
    let prompt = format!("{what} (space picks, a picks all, enter ends)");
    let list = MultiSelect::new().with_prompt(prompt).items(items.iter().map(label));
    let picked = list.interact_opt().map_err(prompt_error)?.context("cancelled")?;
    Ok(picked.into_iter().map(|index| items[index].clone()).collect())
}

fn prompt_error(error: dialoguer::Error) -> anyhow::Error {
    match io::Error::from(error) {
        error if error.kind() == io::ErrorKind::Interrupted => anyhow!("interrupted"),
        error => error.into(),
    }
}
