//! The files that are made from the code: the JSON Schemas and the command reference.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace::{debug_program, root};

const SCHEMAS: [&str; 5] = ["project", "composite", "workflow", "forge", "forge-tool"];
const SHARED_OPTIONS: &str = "Options of every command:";
const INTRODUCTION: &str = "\
# Command reference

This is the output of `--help`, written by `cargo xtask generate`. The exit code is 0 when a command is done,
1 when it failed, and 2 for wrong usage. [The terminal](terminal.md) says what they all have in common.
";

pub(crate) fn write() -> Result<()> {
    fs::create_dir_all(root().join("docs/schemas"))?;
    files()?.into_iter().try_for_each(|(path, text)| Ok(fs::write(root().join(path), text)?))
}

pub(crate) fn check() -> Result<()> {
    let is_stale = |(path, text): &(String, String)| {
        !fs::read_to_string(root().join(path)).is_ok_and(|old| old.lines().eq(text.lines()))
    };
    let stale: Vec<_> = files()?.into_iter().filter(is_stale).map(|(path, _)| path).collect();
    ensure!(stale.is_empty(), "stale: {}; run `cargo xtask generate`", stale.join(", "));
    Ok(())
}

/// Each one's path and text.
fn files() -> Result<Vec<(String, String)>> {
    let program = debug_program("mcpweave")?;
    let mut reference = INTRODUCTION.to_owned();
    describe(&program, &[], &mut reference)?;
    let mut files = vec![("docs/reference.md".to_owned(), reference)];
    for kind in SCHEMAS {
        files.push((format!("docs/schemas/{kind}.json"), output(&program, &["schema", kind])?));
    }
    Ok(files)
}

/// Adds the help of a command, and then that of each below it.
fn describe(program: &Path, command: &[&str], page: &mut String) -> Result<()> {
    let help = output(program, &[command, &["-h"]].concat())?;
    let sections = help.trim_end().split("\n\n");
    let own = sections.clone().filter(|it| command.is_empty() || !it.starts_with(SHARED_OPTIONS));
    let (title, own) = ([&["mcpweave"], command].concat().join(" "), Vec::from_iter(own));
    *page += &format!("\n## `{title}`\n\n```text\n{}\n```\n", own.join("\n\n"));

    let list = sections.filter_map(|section| section.strip_prefix("Commands:\n"));
    for line in list.flat_map(str::lines) {
        let name = line.strip_prefix("  ").and_then(|it| it.split(' ').next());
        match name.context("the help has another form than it had")? {
            "" | "help" => {}
            name => describe(program, &[command, &[name]].concat(), page)?,
        }
    }
    Ok(())
}

/// Without the variables whose values help shows, or that shape it.
fn output(program: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(program);
    for name in ["MCPWEAVE_DB", "MCPWEAVE_LOG_FORMAT", "CLICOLOR_FORCE"] {
        command.env_remove(name);
    }
    // A terminal on any of the streams would set the width.
    command.env("COLUMNS", "100").stderr(std::process::Stdio::null());
    let output = command.args(arguments).output()?;
    ensure!(output.status.success(), "`mcpweave {}` failed", arguments.join(" "));
    Ok(String::from_utf8(output.stdout)?.replace("mcpweave.exe", "mcpweave"))
}
