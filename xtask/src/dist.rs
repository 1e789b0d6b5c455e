//! A release archive for this machine: the program, its completions, the manual and the licences.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use sha2::{Digest, Sha256};

use crate::workspace::{CommandExt, build, cargo, empty_folder, root};

/// Each shell, with the name by which it finds a script.
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "mcpweave.bash"),
    ("fish", "mcpweave.fish"),
    ("powershell", "mcpweave.ps1"),
    ("zsh", "_mcpweave"),
];

pub(crate) fn run() -> Result<()> {
    let program = build("--locked --release --package mcpweave", "mcpweave")?;
    let version = Command::new(&program).arg("--version").read()?;
    let about = cargo("--version --verbose").read()?;
    let host = about.lines().find_map(|line| line.strip_prefix("host: "));
    let name = format!("{}-{}", version.trim().replace(' ', "-"), host.context("no host")?);

    let (folder, archive_name) = (empty_folder("dist")?, format!("{name}.tar.gz"));
    let (path, top) = (folder.join(&archive_name), Path::new(&name));
    let mut archive = tar::Builder::new(GzEncoder::new(File::create(&path)?, Compression::best()));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_path_with_name(&program, top.join(program.file_name().context("no name")?))?;
    for file in ["README.md", "LICENSE-APACHE", "LICENSE-MIT"] {
        archive.append_path_with_name(root().join(file), top.join(file))?;
    }
    archive.append_dir_all(top.join("docs"), root().join("docs"))?;
    for (shell, file) in COMPLETIONS {
        let script = Command::new(&program).args(["completions", shell]).read()?;
        let mut header = tar::Header::new_gnu();
        header.set_size(script.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, top.join("completions").join(file), script.as_bytes())?;
    }
    archive.into_inner()?.finish()?;

    let digest: String = hex::encode(Sha256::digest(fs::read(&path)?));
    fs::write(path.with_added_extension("sha256"), format!("{digest}  {archive_name}\n"))?;
    println!("{}", path.display());
    Ok(())
}
