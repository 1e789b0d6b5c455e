//! The main job, shown on the samples in `examples`.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::workspace::{CommandExt, build, describe, empty_folder, root};

const DEADLINE: Duration = Duration::from_secs(30);
const PROTOCOL: &str = "2026-07-28";

pub(crate) fn run() -> Result<()> {
    let gateway = build("--package mcpweave --package mcpweave-fixture", "mcpweave")?;
    let programs = gateway.parent().context("the gateway is in no folder")?.to_owned();
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([programs.clone()].into_iter().chain(env::split_paths(&inherited)))?;

    let demo = Demo { programs, path, database: empty_folder("demo")?.join("demo.db") };
    demo.gateway()?;
    demo.composite()?;
    demo.three_kinds()?;
    demo.dashboard()?;
    println!("\n# For your own servers: mcpweave serve --config YOUR_FILE");
    Ok(())
}

struct Demo {
    programs: PathBuf,
    path: OsString,
    database: PathBuf,
}

impl Demo {
    fn gateway(&self) -> Result<()> {
        let mcpweave = |arguments: &[&str]| {
            self.command("demo", "mcpweave", &[arguments, &["--config", "mcp.json"]].concat())
        };
        println!("\n# Two sample MCP servers, in the config format that MCP clients use.");
        show("demo", "mcp.json")?;

        println!("\n# Their tools, as one list.");
        print!("{}", mcpweave(&["tools"]).read()?);

        println!("\n# A call from the terminal.");
        print!("{}", mcpweave(&["call", "greeter_greet", r#"{"name":"world"}"#]).read()?);

        println!("\n# The same tools behind one HTTP endpoint.");
        let server = Server::start(mcpweave(&["serve", "--http", "127.0.0.1:0"]))?;

        println!("\n# Two clients call it. They share one server process, so the count goes on.");
        (0..2).try_for_each(|_| call(&server.url, "tickets_take").map(drop))
    }

    fn composite(&self) -> Result<()> {
        println!("\n# A project file: a GraphQL API, an MCP server, and a composite over both.");
        show("triage", "mcpweave.yaml")?;

        println!("\n# A stand-in for the API.");
        let api = self.command("triage", "mcpweave-fixture", &["tracker-reply.json", "--graphql"]);
        let api = Server::start(api)?;
        let mcpweave = |arguments: &[&str]| {
            let arguments = [arguments, &["--config", "mcpweave.yaml"]].concat();
            let mut command = self.command("triage", "mcpweave", &arguments);
            command.env("TRACKER_URL", &api.url);
            command
        };

        println!(
            "\n# The composite has only what was chosen: the chat's `delete_channel` is not there."
        );
        print!("{}", mcpweave(&["tools", "--composite", "triage", "--manage", "off"]).read()?);

        println!("\n# One call reads from the API, and writes through the server.");
        let server =
            Server::start(mcpweave(&["serve", "--composite", "triage", "--http", "127.0.0.1:0"]))?;
        let posted = call(&server.url, "announce")?["structuredContent"]["posted"].take();
        ensure!(posted.as_array().is_some_and(|lines| lines.len() == 2), "it posted {posted}");

        println!("\n# The run is on record.");
        print!("{}", mcpweave(&["workflow", "runs", "-n", "1"]).read()?);
        Ok(())
    }

    fn three_kinds(&self) -> Result<()> {
        println!("\n# A workflow over a REST API, a GraphQL API and an MCP server.");
        show("orders", "mcpweave.yaml")?;

        println!("\n# Stand-ins for the two APIs.");
        let stand_in =
            |arguments| Server::start(self.command("orders", "mcpweave-fixture", arguments));
        let shop = stand_in(&["shop-reply.json", "--rest"])?;
        let crm = stand_in(&["crm-reply.json", "--graphql"])?;
        let mcpweave = |arguments: &[&str]| {
            let arguments = [arguments, &["--config", "mcpweave.yaml"]].concat();
            self.command("orders", "mcpweave", &arguments)
                .env("SHOP_URL", &shop.url)
                .env("CRM_URL", &crm.url)
                .read()
        };

        println!("\n# The REST API's `cancelOrder` is not served, since it writes.");
        print!("{}", mcpweave(&["tools"])?);
        let output = mcpweave(&["workflow", "run", "escalate"])?;
        print!("{output}");
        ensure!(output.contains("Order 1041 of a premium customer is late"), "it gave {output}");
        Ok(())
    }

    fn dashboard(&self) -> Result<()> {
        println!(
            "\n# The first samples go into a registry, with a composite and a run that waits for a decision."
        );
        // The dashboard is started later, without this `PATH`.
        let fixture = self.programs.join("mcpweave-fixture").to_string_lossy().into_owned();
        for arguments in [
            &["add", "greeter", "--", &fixture, "greeter.json"][..],
            &["add", "tickets", "--", &fixture, "tickets.json"],
            &["workflow", "register", "welcome.yaml"],
            &["composite", "create", "desk.yaml"],
            &["workflow", "run", "welcome"],
        ] {
            print!("{}", self.command("demo", "mcpweave", arguments).read()?);
        }
        println!("\n# To open the dashboard on all of this, run:");
        println!(
            "{} ui --db {}",
            self.programs.join("mcpweave").display(),
            self.database.display()
        );
        Ok(())
    }

    /// One of our programs, in an example's folder. It is shown as it would be typed.
    fn command(&self, example: &str, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.args(arguments).current_dir(root().join("examples").join(example));
        command.env("PATH", &self.path).env("MCPWEAVE_DB", &self.database);
        command.env_remove("MCPWEAVE_TOKEN").env_remove("COMPOSITE");
        println!("$ {}", describe(&command));
        command
    }
}

fn show(example: &str, file: &str) -> Result<()> {
    println!("$ cd examples/{example} && cat {file}");
    print!("{}", fs::read_to_string(root().join("examples").join(example).join(file))?);
    Ok(())
}

/// A program that serves HTTP. Dropping it ends the program, and so its children's input.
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
            let line = lines.recv_timeout(DEADLINE).context("the server did not start")?;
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

fn call(url: &str, tool: &str) -> Result<Value> {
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
    let result = serde_json::from_str::<Value>(reply)?["result"].take();
    ensure!(result.is_object() && result["isError"] != true, "the call to {tool} failed");
    Ok(result)
}
