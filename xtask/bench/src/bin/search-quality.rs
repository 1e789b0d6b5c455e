//! Measures search mode on labelled tasks: `search-quality GATEWAY FOLDER`.
//!
//! The folder has `tool-catalog.json`, which maps each server to its tools, and `search-tasks.json`,
//! a list of `{"steps": [TEXT], "tools": [NAME]}`. A fixture stands in for each server.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use mcpweave_fixture::{Client, Era, Fixture, Script};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use tempfile::TempDir;

const RESULTS: usize = 5;

#[derive(Deserialize)]
struct Task {
    steps: Vec<String>,
    tools: HashSet<String>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = env::args_os().skip(1);
    let (gateway, data) =
        arguments.next().zip(arguments.next()).context("usage: search-quality GATEWAY FOLDER")?;
    let catalog: BTreeMap<String, Vec<Value>> = read(&Path::new(&data).join("tool-catalog.json"))?;
    let tasks: Vec<Task> = read(&Path::new(&data).join("search-tasks.json"))?;

    let script = |tools: &[Value]| {
        tools.iter().fold(Script::new(), |script, tool| script.raw_tool(&tool.to_string(), []))
    };
    let servers: Vec<_> =
        catalog.iter().map(|(name, it)| (name, Fixture::stdio(script(it)))).collect();
    let entries: Map<_, _> =
        servers.iter().map(|(name, it)| (name.to_string(), it.entry())).collect();
    let folder = TempDir::new()?;
    fs::write(folder.path().join("mcp.json"), json!({"mcpServers": entries}).to_string())?;
    let serve = async |flags: &[&str]| {
        let mut command = Command::new(&gateway);
        command.args([
            "serve",
            "--config",
            "mcp.json",
            "--db",
            "mcpweave.db",
            "--start-wait",
            "25",
        ]);
        command.args(flags).current_dir(&folder).env_remove("COMPOSITE");
        let client = Client::stdio(command, Era::Legacy).await;
        let listing = client.request("tools/list", "{}").await.value("/result/tools");
        (client, listing)
    };
    let (_, whole) = serve(&[]).await;
    let (client, small) = serve(&["--search"]).await;

    // The whole list has the tools in the catalog's order, under their served names.
    let (served, own) = (whole.as_array().context("no list")?, catalog.values().flatten());
    ensure!(served.len() == own.clone().count(), "not every tool is served");
    let own_names: HashMap<_, _> = served.iter().map(name).zip(own.map(name)).collect();
    let (mut found, mut labelled) = (0, 0);
    for task in &tasks {
        let mut results = HashSet::new();
        for step in &task.steps {
            let arguments = json!({"query": step, "limit": RESULTS}).to_string();
            let reply = client.call("search_tools", &arguments).await;
            let tools = reply.value("/result/structuredContent/tools");
            let tools = tools.as_array().with_context(|| format!("{reply:?}"))?;
            results.extend(tools.iter().map(|tool| own_names[name(tool)]));
        }
        found += task.tools.iter().filter(|tool| results.contains(tool.as_str())).count();
        labelled += task.tools.len();
    }
    let [whole, small] = [&whole, &small].map(|listing| listing.to_string().len());
    println!("{} tools of {} servers, {} tasks", own_names.len(), catalog.len(), tasks.len());
    println!("found {found} of {labelled} labelled tools: {:.3}", found as f64 / labelled as f64);
    println!(
        "the listing has {small} of {whole} bytes: {:.2}%",
        100.0 * small as f64 / whole as f64
    );
    Ok(())
}

fn name(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

fn read<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_str(&fs::read_to_string(file)?)?);
    read().with_context(|| format!("cannot read {}", file.display()))
}
