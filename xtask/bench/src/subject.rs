//! The programs to compare, and how each is started.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use mcpweave_fixture::Era;
use serde_json::{Value, json};

use crate::api::QUERY;
use crate::running::{Front, Launch};
use crate::upstream::{SERVICE, Upstream, sibling};

/// What a client speaks to a subject, and what is behind that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Route {
    HttpToStdio,
    HttpToHttp,
    StdioToStdio,
    HttpToGraphql,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Subject {
    Gateway,
    Floor,
    FloorOnOneThread,
    McpHub,
    Supergateway,
    FastMcp,
}

impl Subject {
    pub(crate) const OURS: [Subject; 3] = [Self::Gateway, Self::Floor, Self::FloorOnOneThread];
    pub(crate) const PEERS: [Subject; 3] = [Self::McpHub, Self::Supergateway, Self::FastMcp];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Gateway => "mcpweave",
            Self::Floor => "floor",
            Self::FloorOnOneThread => "floor, 1 thread",
            Self::McpHub => "mcp-hub",
            Self::Supergateway => "supergateway",
            Self::FastMcp => "FastMCP",
        }
    }

    /// `None` if it is not measured on that route, or does not speak that era. `peers` is the
    /// folder that they are installed in.
    pub(crate) fn launch(
        self,
        route: Route,
        era: Era,
        upstream: &Upstream,
        peers: Option<&Path>,
    ) -> Result<Option<Launch>> {
        Ok(Some(match (self, peers.filter(|_| route == Route::HttpToStdio), era) {
            (Self::Gateway, ..) => gateway(route, upstream)?,
            (Self::Floor, ..) => floor(route, upstream)?,
            // Without a listener, the floor has one thread anyway.
            (Self::FloorOnOneThread, ..) if route != Route::StdioToStdio => {
                let mut launch = floor(route, upstream)?;
                launch.command.env("ONE_THREAD", "1");
                launch
            }
            (Self::McpHub, Some(peers), Era::Legacy) => mcp_hub(peers, upstream)?,
            (Self::Supergateway, Some(peers), Era::Legacy) => supergateway(peers, upstream),
            (Self::FastMcp, Some(peers), _) => fastmcp(peers, upstream)?,
            _ => return Ok(None),
        }))
    }
}

/// The program in `MCPWEAVE`, with its database in `folder`.
pub(crate) fn mcpweave(folder: &Path) -> Result<Command> {
    let program = std::env::var_os("MCPWEAVE").context("run this through `cargo xtask bench`")?;
    let mut command = Command::new(program);
    command.env("MCPWEAVE_DB", folder.join("mcpweave.db"));
    command.env_remove("MCPWEAVE_TOKEN").env_remove("COMPOSITE").env_remove("FORGE_DEBUG");
    command.env_remove("MCPWEAVE_POOL");
    Ok(command)
}

/// Runs one of its commands to its end.
pub(crate) async fn run(folder: &Path, arguments: &[&str]) -> Result<Value> {
    let output = tokio::process::Command::from(mcpweave(folder)?)
        .arg("--json")
        .args(arguments)
        .output()
        .await?;
    ensure!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

/// `mcpweave serve` as it is by default, with a database and a config file in `folder`.
pub(crate) fn serve(folder: &Path, config: Option<&Value>, front: Front) -> Result<Launch> {
    let mut command = mcpweave(folder)?;
    command.arg("serve");
    if front == Front::Http {
        command.args(["--http", "127.0.0.1:0"]);
    }
    if let Some(config) = config {
        command.arg("--config").arg(write_config(folder, config)?);
    }
    Ok(Launch::new(command, front))
}

pub(crate) fn write_config(folder: &Path, config: &Value) -> Result<PathBuf> {
    let file = folder.join("mcp.json");
    fs::write(&file, config.to_string())?;
    Ok(file)
}

fn stdio_config(upstream: &Upstream) -> Value {
    json!({"mcpServers": {SERVICE: upstream.entry(&upstream.script)}})
}

pub(crate) fn gateway(route: Route, upstream: &Upstream) -> Result<Launch> {
    let (config, front) = match route {
        Route::HttpToStdio => (stdio_config(upstream), Front::Http),
        Route::StdioToStdio => (stdio_config(upstream), Front::Stdio),
        Route::HttpToHttp => (json!({"mcpServers": {SERVICE: {"url": upstream.url}}}), Front::Http),
        Route::HttpToGraphql => {
            let mut command = mcpweave(upstream.folder())?;
            command
                .args(["forge", "--http", "127.0.0.1:0", "--forgeConfig"])
                .arg(&upstream.api.folder);
            return Ok(Launch::new(command, Front::Http));
        }
    };
    serve(upstream.folder(), Some(&config), front)
}

fn floor(route: Route, upstream: &Upstream) -> Result<Launch> {
    let (prefix, is_stdio) = (format!("{SERVICE}_"), route == Route::StdioToStdio);
    let to_stdio = is_stdio || route == Route::HttpToStdio;
    let mut command =
        Command::new(sibling(if to_stdio { "bare-relay" } else { "bare-http-relay" })?);
    match route {
        Route::HttpToHttp => command.args(["mcp", &upstream.url, &prefix]),
        Route::HttpToGraphql => command.args(["graphql", &upstream.api.url, QUERY]),
        _ => command
            .args([if is_stdio { "stdio" } else { "http" }, &prefix])
            .args([&upstream.program, &upstream.script]),
    };
    Ok(Launch::new(command, if is_stdio { Front::Stdio } else { Front::Http }))
}

/// A peer keeps its files in a home of its own.
fn peer(program: impl AsRef<Path>, upstream: &Upstream) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", upstream.folder()).current_dir(upstream.folder());
    command
}

/// These have no flag for the host, so a preloaded script binds a free port on loopback.
fn node(peers: &Path, script: &str, upstream: &Upstream) -> Command {
    let mut command = peer("node", upstream);
    command.arg("--import").arg(peers.join("loopback.mjs"));
    command.arg(peers.join("node_modules").join(script)).args(["--port", "1"]);
    command
}

fn mcp_hub(peers: &Path, upstream: &Upstream) -> Result<Launch> {
    // With a fresh copy of its marketplace, it fetches none.
    let cache = upstream.folder().join(".local/share/mcp-hub/cache");
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() * 1_000;
    let servers = json!([{"id": "none", "name": "none"}]);
    let marketplace =
        json!({"registry": {"servers": servers}, "lastFetchedAt": now, "serverDocumentation": {}});
    fs::create_dir_all(&cache)?;
    fs::write(cache.join("registry.json"), marketplace.to_string())?;

    let mut command = node(peers, "mcp-hub/dist/cli.js", upstream);
    command.arg("--config").arg(write_config(upstream.folder(), &stdio_config(upstream))?);
    Ok(Launch { prefix: format!("{SERVICE}__"), ..Launch::new(command, Front::Sse) })
}

fn supergateway(peers: &Path, upstream: &Upstream) -> Launch {
    let mut command = node(peers, "supergateway/dist/index.js", upstream);
    command.args(["--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"]);
    command.args(["--stdio", r#"exec "$PROGRAM" "$SCRIPT""#]);
    command.env("PROGRAM", &upstream.program).env("SCRIPT", &upstream.script);
    Launch { prefix: String::new(), ..Launch::new(command, Front::Http) }
}

fn fastmcp(peers: &Path, upstream: &Upstream) -> Result<Launch> {
    let mut command = peer(peers.join("venv/bin/fastmcp"), upstream);
    command.arg("run").arg(write_config(upstream.folder(), &stdio_config(upstream))?);
    command.args(["--no-banner", "--log-level", "ERROR"]);
    command.args(["--transport", "http", "--host", "127.0.0.1", "--port"]);
    fastmcp_on_free_port(command)
}

pub(crate) fn fastmcp_openapi(peers: &Path, spec: &Path, upstream: &Upstream) -> Result<Launch> {
    let mut command = peer(peers.join("venv/bin/python"), upstream);
    command.arg(peers.join("openapi_server.py")).arg(spec).arg(&upstream.api.origin);
    fastmcp_on_free_port(command)
}

/// The port becomes the last argument of `command`.
fn fastmcp_on_free_port(mut command: Command) -> Result<Launch> {
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    command.arg(port.to_string());
    command.env("FASTMCP_CHECK_FOR_UPDATES", "off").env("FASTMCP_TELEMETRY_MODE", "off");
    Ok(Launch { prefix: String::new(), port: Some(port), ..Launch::new(command, Front::Http) })
}
