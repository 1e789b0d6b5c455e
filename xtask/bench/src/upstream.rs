//! The servers behind every subject, and the calls that they answer.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use mcpweave_fixture::{Era, Message, Script, Step};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::api::{Api, reply_to};
use crate::client::{INITIALIZE, call_text};
use crate::{catalog, search::TOOLS};

pub(crate) const SERVICE: &str = "bench";
const TEXT_BYTES: usize = 5_000_000;
const ROWS: usize = 50_000;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Tool {
    Echo,
    Text,
    Rows,
    Graphql,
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
            Tool::Workflow => "workflow",
            Tool::Search => "search_tools",
        }
    }

    pub(crate) fn served_name(self) -> String {
        match self {
            Tool::Search => self.name().to_owned(),
            _ => format!("{SERVICE}_{}", self.name()),
        }
    }

    /// Different for each call, so that a reply to another call cannot pass the check.
    pub(crate) fn arguments(self, id: u64) -> String {
        match self {
            Tool::Search => {
                format!(r#"{{"query":"{}"}}"#, catalog::query(&catalog::tool(id % TOOLS)))
            }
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
                    Tool::Search => {
                        structured.contains(&format!(r#"_{}","description""#, id % TOOLS))
                    }
                    Tool::Text => text.len() == TEXT_BYTES,
                    Tool::Graphql => text == reply_to(&self.arguments(id)),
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
    pub(crate) api: Api,
    folder: TempDir,
}

impl Upstream {
    pub(crate) async fn prepare() -> Result<Upstream> {
        let script = Script::new()
            .tool(Tool::Echo.name(), [Step::Echo])
            .tool(Tool::Text.name(), [Step::BigText(TEXT_BYTES)])
            .tool(Tool::Rows.name(), [Step::BigRows(ROWS)]);
        let folder = TempDir::new()?;
        let path = folder.path().join("script.json");
        fs::write(&path, serde_json::to_string(&script)?)?;
        let api = Api::start(folder.path()).await?;
        Ok(Upstream { program: sibling("mcpweave-fixture")?, script: path, api, folder })
    }

    /// A folder for the run's other files.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The time of each of `count` echo calls with nothing in between client and server.
    pub(crate) async fn direct_latencies(&self, era: Era, count: u64) -> Result<Vec<Duration>> {
        let mut command = tokio::process::Command::new(&self.program);
        command.arg(&self.script).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn()?;
        let (mut input, output) =
            child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
        let mut lines = BufReader::new(output).lines();
        let mut exchange = async |request: String| {
            input.write_all((request + "\n").as_bytes()).await?;
            lines.next_line().await?.context("the fixture ended")
        };

        if era == Era::Legacy {
            let reply = Message::new(exchange(INITIALIZE.to_owned()).await?);
            ensure!(reply.at("/result").is_some(), "initialize failed: {reply:?}");
        }
        let mut latencies = Vec::new();
        for id in 1..=count {
            let request = call_text(era, id, Tool::Echo, Tool::Echo.name());
            let started = Instant::now();
            let reply = exchange(request).await?;
            latencies.push(started.elapsed());
            Tool::Echo.check(id, &reply)?;
        }
        Ok(latencies)
    }
}

/// A program that was built beside this one.
pub(crate) fn sibling(name: &str) -> Result<PathBuf> {
    let path = env::current_exe()?.with_file_name(name);
    ensure!(path.exists(), "{} is not built; run `cargo xtask bench`", path.display());
    Ok(path)
}
