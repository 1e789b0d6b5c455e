//! Lists the functions that a stdio gateway and the pool run, for `cli/build.rs`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::{Value, json};

use crate::bench::install_servers;
use crate::workspace::{CommandExt, build, empty_folder, root};

/// Long enough for the background tasks to have run, and for a stopped pool to have written its profile.
const SETTLING: Duration = Duration::from_secs(4);

const TOLERATED_UNUSED_BYTES: u64 = 4 * 1024;

pub(crate) fn run() -> Result<()> {
    let (gateway, folder) =
        (build("--release --package mcpweave", "mcpweave")?, empty_folder("hot-functions")?);
    let server = install_servers()?
        .join("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
    let command = |program: &Path| {
        let mut command = Command::new(program);
        command.env("MCPWEAVE_DB", folder.join("mcpweave.db")).current_dir(&folder);
        command
    };
    for isolation in ["per-client", "shared"] {
        let entry =
            json!({isolation: {"command": "node", "args": [server], "isolation": isolation}});
        command(&gateway).args(["add", "--text", &entry.to_string()]).read()?;
        // The second session finds its tools cached.
        for _ in 0..2 {
            let mut profiled = command(Path::new("valgrind"));
            profiled.args([
                "--quiet",
                "--tool=callgrind",
                "--demangle=no",
                "--compress-strings=no",
            ]);
            profiled.args(["--trace-children=yes", "--trace-children-skip=*/node"]);
            profiled
                .arg(format!("--callgrind-out-file={}/%p.profile", folder.display()))
                .arg(&gateway);
            profiled.args([
                "serve",
                "--service",
                isolation,
                "--scope",
                "global",
                "--client",
                "cursor",
            ]);
            use_session(profiled)?;
        }
    }
    command(&gateway).args(["pool", "stop"]).read()?;
    sleep(SETTLING);

    let patterns = patterns(&functions_in(&folder)?, &gateway)?;
    ensure!(
        patterns.iter().any(|it| it.contains("mcpweave_pool6server")),
        "the pool was not profiled"
    );
    eprintln!("{} functions", patterns.len());
    Ok(fs::write(
        root().join("cli/hot-functions.txt"),
        String::from_iter(patterns.iter().map(|it| format!("{it}\n"))),
    )?)
}

fn use_session(mut command: Command) -> Result<()> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start valgrind")?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    let mut lines = BufReader::new(output).lines();
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "xtask", "version": "0"}});
    let call = json!({"name": "echo", "arguments": {"message": "hello"}});
    for (id, (method, params)) in
        [("initialize", hello), ("tools/list", json!({})), ("tools/call", call)]
            .into_iter()
            .enumerate()
    {
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        )?;
        loop {
            let message: Value = lines.next().context("the gateway has ended")??.parse()?;
            match (message["id"] == id, message.get("error")) {
                (true, None) => break,
                (true, Some(error)) => bail!("{method} failed: {error}"),
                (false, _) => {}
            }
        }
        if id == 0 {
            writeln!(
                input,
                "{}",
                json!({"jsonrpc": "2.0", "method": "notifications/initialized"})
            )?;
        }
    }
    sleep(SETTLING);
    drop(input);
    Ok(child.wait().map(drop)?)
}

/// Returns the names of the functions that the profiles in `folder` have.
fn functions_in(folder: &Path) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for file in fs::read_dir(folder)? {
        let file = file?.path();
        if file.extension().is_some_and(|it| it == "profile") {
            let profile = fs::read_to_string(file)?;
            names.extend(
                profile.lines().filter_map(|line| line.strip_prefix("fn=")).map(str::to_owned),
            );
        }
    }
    Ok(names)
}

/// Returns patterns for the `used` functions of `program`, with `*` for what differs from build to build.
///
/// All instances of a generic function have one pattern. If that takes in much unused code, the used
/// instances are named exactly, and the pattern comes last, for builds in which those names differ.
fn patterns(used: &BTreeSet<String>, program: &Path) -> Result<Vec<String>> {
    // A function's hash, a crate's hash, and the suffix of a compiler's copy.
    let varying = Regex::new(
        r"(17h)[0-9a-f]{16}E.*|(Cs)[0-9a-zA-Z]{8,12}_|(?:\.(?:llvm|constprop|isra|part|cold|\d+))+$",
    )?;
    let symbols =
        Command::new("nm").args(["--defined-only", "--print-size"]).arg(program).read()?;
    let mut by_pattern = BTreeMap::<_, (Vec<_>, u64)>::new();
    for line in symbols.lines() {
        let [_, size, _, name] = Vec::from_iter(line.split(' '))[..] else { continue };
        let (instances, unused_bytes) =
            by_pattern.entry(varying.replace_all(name, "$1$2*")).or_default();
        match used.contains(name) {
            true => instances.push(name.to_owned()),
            false => *unused_bytes += u64::from_str_radix(size, 16)?,
        }
    }
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for (pattern, (instances, unused_bytes)) in
        by_pattern.into_iter().filter(|(_, it)| !it.0.is_empty())
    {
        if unused_bytes > TOLERATED_UNUSED_BYTES {
            first.extend(instances);
            last.push(pattern.into_owned());
        } else {
            first.push(pattern.into_owned());
        }
    }
    Ok([first, last].concat())
}
