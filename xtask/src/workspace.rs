//! Finding the workspace and running programs in it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// `cargo` with these space-separated arguments, at the root.
pub(crate) fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments.split_whitespace()).current_dir(root());
    // `cargo run` describes xtask in these. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

pub(crate) fn metadata() -> Result<Value> {
    Ok(serde_json::from_str(&cargo("metadata --no-deps --format-version 1").read()?)?)
}

/// A crate that is published.
pub(crate) struct Published {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) folder: PathBuf,
    /// Each feature, with those that it turns on.
    pub(crate) features: Value,
}

pub(crate) fn published() -> Result<Vec<Published>> {
    let read = |package: &Value| {
        Some(Published {
            name: package["name"].as_str()?.into(),
            version: package["version"].as_str()?.into(),
            folder: Path::new(package["manifest_path"].as_str()?).parent()?.into(),
            features: package["features"].clone(),
        })
    };
    let metadata = metadata()?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let published = packages.filter(|package| package["publish"].is_null());
    published.map(read).collect::<Option<_>>().context("cargo's metadata has another form")
}

/// A folder of that name under `target/`, with nothing in it.
pub(crate) fn empty_folder(name: &str) -> Result<PathBuf> {
    std::fs::remove_dir_all(scratch_folder(name)?)?;
    scratch_folder(name)
}

/// A folder of that name under `target/`, created if need be.
pub(crate) fn scratch_folder(name: &str) -> Result<PathBuf> {
    let metadata = metadata()?;
    let target = metadata["target_directory"].as_str().context("cargo names no target folder")?;
    let folder = Path::new(target).join(name);
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Runs `cargo build` with these arguments, and returns the path of the program called `name`.
pub(crate) fn build(arguments: &str, name: &str) -> Result<PathBuf> {
    let report =
        cargo(&format!("build {arguments} --message-format json-render-diagnostics")).read()?;
    report
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|artifact| artifact["target"]["name"] == name)
        .find_map(|artifact| artifact["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no program called {name}"))
}

/// Running a command that must succeed.
pub(crate) trait CommandExt {
    /// Lets its output through.
    fn run(&mut self) -> Result<()>;
    /// Returns its stdout.
    fn read(&mut self) -> Result<String>;
}

impl CommandExt for Command {
    fn run(&mut self) -> Result<()> {
        eprintln!("$ {}", describe(self));
        self.stdout(Stdio::inherit()).read().map(drop)
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot start `{}`", describe(self)))?;
        ensure!(output.status.success(), "`{}` failed ({})", describe(self), output.status);
        Ok(String::from_utf8(output.stdout)?)
    }
}

/// A command as one would type it.
pub(crate) fn describe(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_stem().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy());
    let quoted = words.map(|word| match word.contains([' ', '"', '{']) {
        true => format!("'{word}'"),
        false => word.into_owned(),
    });
    quoted.collect::<Vec<_>>().join(" ")
}
