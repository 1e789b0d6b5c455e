//! The main job, shown on the sample servers in `examples/demo`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::workspace::{CommandExt, build, describe, root, scratch_folder};

const DEADLINE: Duration = Duration::from_secs(30);
const PROTOCOL: &str = "2026-07-28";

pub(crate) fn run() -> Result<()> {
    let gateway = build("--package mcpweave --package mcpweave-fixture", "mcpweave")?;
    let samples = root().join("examples/demo");
    let database = scratch_folder("demo")?.join("demo.db");
    let programs = gateway.parent().context("the gateway is in no folder")?.to_owned();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([programs].into_iter().chain(env::split_paths(&inherited)))?;
    let mcpweave = |arguments: &[&str]| {
        let mut command = Command::new(&gateway);
        command.args(arguments).args(["--config", "mcp.json"]).current_dir(&samples);
        command.env("PATH", &path).env("MCPWEAVE_DB", &database).env_remove("MCPWEAVE_TOKEN");
        println!("$ {}", describe(&command));
        command
    };

    println!("\n# Two sample MCP servers, in the config format that MCP clients use.");
    println!("$ cd examples/demo && cat mcp.json");
    print!("{}", fs::read_to_string(samples.join("mcp.json"))?);

    println!("\n# Their tools, as one list.");
    print!("{}", mcpweave(&["tools"]).read()?);

    println!("\n# A call from the terminal.");
    print!("{}", mcpweave(&["call", "greeter_greet", r#"{"name":"world"}"#]).read()?);

    println!("\n# The same tools behind one HTTP endpoint.");
    let server = Server::start(mcpweave(&["serve", "--http", "127.0.0.1:0"]))?;

    println!("\n# Two clients call it. They share one server process, so the count goes on.");
    for _ in 0..2 {
        call(&server.url, "tickets_take")?;
    }

    println!("\n# For your own servers: mcpweave serve --config YOUR_FILE");
    Ok(())
}

/// A running gateway. Dropping it ends the gateway, and so its servers' input.
struct Server {
    child: Child,
    url: String,
}

impl Server {
    fn start(mut command: Command) -> Result<Server> {
        let child = command.stderr(Stdio::piped()).spawn()?;
        let mut server = Server { child, url: String::new() };
        let stderr = BufReader::new(server.child.stderr.take().context("stderr is not piped")?);
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            stderr.lines().map_while(Result::ok).for_each(|l| _ = sender.send(l))
        });
        loop {
            let line = lines.recv_timeout(DEADLINE).context("the gateway did not start")?;
            println!("{line}");
            if let Some((_, rest)) = line.split_once("listening on ") {
                server.url = rest.split_whitespace().take(1).collect();
                return Ok(server);
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn call(url: &str, tool: &str) -> Result<()> {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": PROTOCOL,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"name": tool, "arguments": {}, "_meta": meta});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});

    println!("> POST {url}  tools/call {tool}");
    let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(DEADLINE)).build();
    let body = ureq::Agent::from(config)
        .post(url)
        .content_type("application/json")
        .header("accept", "application/json, text/event-stream")
        .header("mcp-protocol-version", PROTOCOL)
        .header("mcp-method", "tools/call")
        .header("mcp-name", tool)
        .send(request.to_string())?
        .body_mut()
        .read_to_string()?;

    // A server may answer with a JSON body or with an event stream.
    let event = body.lines().filter_map(|line| line.strip_prefix("data:")).next_back();
    let reply = event.unwrap_or(&body).trim();
    println!("< {reply}");
    let result = &serde_json::from_str::<Value>(reply)?["result"];
    ensure!(result.is_object() && result["isError"] != true, "the call to {tool} failed");
    Ok(())
}
