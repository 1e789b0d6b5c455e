//! Finding the workspace and running programs in it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Message, Metadata, MetadataCommand, Package};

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

pub(crate) fn metadata() -> Result<Metadata> {
    Ok(MetadataCommand::new().cargo_path(env!("CARGO")).current_dir(root()).no_deps().exec()?)
}

/// The crates that are published.
pub(crate) fn published() -> Result<Vec<Package>> {
    Ok(metadata()?.packages.into_iter().filter(|package| package.publish.is_none()).collect())
}

pub(crate) fn folder_of(package: &Package) -> &Path {
    package.manifest_path.as_std_path().parent().expect("a manifest is in a folder")
}

/// A folder of that name under `target/`, with nothing in it.
pub(crate) fn empty_folder(name: &str) -> Result<PathBuf> {
    std::fs::remove_dir_all(scratch_folder(name)?)?;
    scratch_folder(name)
}

/// A folder of that name under `target/`, created if need be.
pub(crate) fn scratch_folder(name: &str) -> Result<PathBuf> {
    let folder = metadata()?.target_directory.into_std_path_buf().join(name);
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Runs `cargo build` with these arguments, and returns the path of the program called `name`.
pub(crate) fn build(arguments: &str, name: &str) -> Result<PathBuf> {
    built_program(&mut cargo(&format!("build {arguments}")), name)
}

/// Like [`build`], for any command that takes the arguments of `cargo build`.
pub(crate) fn built_program(command: &mut Command, name: &str) -> Result<PathBuf> {
    let report = command.args(["--message-format", "json-render-diagnostics"]).read()?;
    Message::parse_stream(report.as_bytes())
        .find_map(|message| match message {
            Ok(Message::CompilerArtifact(built))
                if built.target.name == name && !built.profile.test =>
            {
                built.executable
            }
            _ => None,
        })
        .map(PathBuf::from)
        .with_context(|| format!("cargo built no program called {name}"))
}

/// The arguments that select the whole workspace. Cargo unifies features by selection, so every chore
/// that uses these reuses one build.
pub(crate) const EVERYTHING: &str = "--workspace --all-features";

/// The path of the program called `name`, from the build that the tests use.
pub(crate) fn debug_program(name: &str) -> Result<PathBuf> {
    build(&format!("{EVERYTHING} --bins --tests"), name)
}

/// Running a command that must succeed.
pub(crate) trait CommandExt {
    /// Lets its output through, and prints how long it took.
    fn run(&mut self) -> Result<()>;
    /// Returns its stdout.
    fn read(&mut self) -> Result<String>;
}

impl CommandExt for Command {
    fn run(&mut self) -> Result<()> {
        eprintln!("$ {}", describe(self));
        let started = Instant::now();
        self.stdout(Stdio::inherit()).read()?;
        eprintln!("({:.0} s)", started.elapsed().as_secs_f64());
        Ok(())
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
