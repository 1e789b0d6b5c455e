//! The servers behind every subject, and the calls that they answer.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use mcpweave_fixture::{Script, Step};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json, value::RawValue};
use tempfile::TempDir;

use crate::api::{Api, reply_to, template_named};
use crate::catalog;
use crate::running::{Front, Launch, Running};
use crate::search::TOOLS;

pub(crate) const SERVICE: &str = "bench";
const TEXT_BYTES: usize = 5_000_000;
const ROWS: usize = 50_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Tool {
    Echo,
    Text,
    Rows,
    Graphql,
    Rest,
    /// Gives its `message` back, as `Echo` does.
    Workflow,
    Search,
}

impl Tool {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Tool::Echo => "echo",
            Tool::Text => "text",
            Tool::Rows => "rows",
            Tool::Graphql => "graphql",
            Tool::Rest => "template",
            Tool::Workflow => "workflow",
            Tool::Search => "search_tools",
        }
    }

    pub(crate) fn served_name(self, prefix: &str) -> String {
        match self {
            Tool::Search => self.name().to_owned(),
            _ => format!("{prefix}{}", self.name()),
        }
    }

    /// Different for each call, so that a reply to another call cannot pass the check.
    pub(crate) fn arguments(self, id: u64) -> String {
        match self {
            Tool::Search => {
                format!(r#"{{"query":"{}"}}"#, catalog::query(&catalog::tool(1 + id % (TOOLS - 1))))
            }
            Tool::Rest => format!(r#"{{"name":"t{id}"}}"#),
            _ => format!(r#"{{"message":"hello {id}"}}"#),
        }
    }

    pub(crate) fn check(self, id: u64, reply: &str) -> Result<()> {
        let read = || -> Result<bool> {
            let Reply { id: answered, result } = serde_json::from_str(reply)?;
            let structured = result.structured.map_or("null", RawValue::get);
            let text = result.content.first().map_or("", |block| &block.text);
            Ok(answered == id
                && match self {
                    Tool::Echo | Tool::Workflow => structured == self.arguments(id),
                    Tool::Search => structured.contains(&format!(r#"_{}""#, 1 + id % (TOOLS - 1))),
                    Tool::Text => text.len() == TEXT_BYTES,
                    Tool::Graphql => text == reply_to(&self.arguments(id)),
                    Tool::Rest => text == template_named(&format!("t{id}")),
                    Tool::Rows => serde_json::from_str::<Rows>(structured)?.rows.len() == ROWS,
                })
        };
        ensure!(read().unwrap_or(false), "wrong reply to call {id}: {reply:.300}");
        Ok(())
    }
}

#[derive(Deserialize)]
struct Reply<'a> {
    id: u64,
    #[serde(borrow)]
    result: CallResult<'a>,
}

#[derive(Deserialize)]
struct CallResult<'a> {
    content: Vec<Block>,
    #[serde(borrow, rename = "structuredContent")]
    structured: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Block {
    text: String,
}

#[derive(Deserialize)]
struct Rows {
    rows: Vec<IgnoredAny>,
}

pub(crate) struct Upstream {
    pub(crate) program: PathBuf,
    pub(crate) script: PathBuf,
    /// Where the same script is served over HTTP.
    pub(crate) url: String,
    pub(crate) api: Api,
    _server: Running,
    folder: TempDir,
}

impl Upstream {
    pub(crate) async fn prepare() -> Result<Upstream> {
        let tools = Script::new()
            .tool(Tool::Echo.name(), [Step::Echo])
            .tool(Tool::Text.name(), [Step::BigText(TEXT_BYTES)])
            .tool(Tool::Rows.name(), [Step::BigRows(ROWS)]);
        let (program, folder) = (sibling("mcpweave-fixture")?, TempDir::new()?);
        let script = write_script(folder.path(), &tools)?;
        let mut command = Command::new(&program);
        command.arg(&script).arg("--http");
        let server = Launch::new(command, Front::Http).start().await?;
        let api = Api::start(folder.path()).await?;
        Ok(Upstream { program, script, url: server.url.clone(), api, _server: server, folder })
    }

    /// A folder for the run's other files.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A config's entry for a stdio server of `script`.
    pub(crate) fn entry(&self, script: &Path) -> Value {
        json!({"command": self.program, "args": [script]})
    }

    /// The stdio server, with nothing before it.
    pub(crate) fn alone(&self) -> Launch {
        let mut command = Command::new(&self.program);
        command.arg(&self.script);
        Launch { prefix: String::new(), ..Launch::new(command, Front::Stdio) }
    }
}

pub(crate) fn write_script(folder: &Path, script: &Script) -> Result<PathBuf> {
    let path = folder.join("script.json");
    fs::write(&path, serde_json::to_string(script)?)?;
    Ok(path)
}

/// A program that was built beside this one.
pub(crate) fn sibling(name: &str) -> Result<PathBuf> {
    let path = env::current_exe()?.with_file_name(name);
    ensure!(path.exists(), "{} is not built; run `cargo xtask bench`", path.display());
    Ok(path)
}
