//! The packages of a release for this machine: an archive, a wheel and npm packages.

mod archive;
mod npm;
mod program;
mod wheel;

use std::fs;
use std::path::Path;

use anyhow::Result;
use flate2::{Compression, write::GzEncoder};
use sha2::{Digest, Sha256};

use self::program::Program;
use crate::workspace::{empty_folder, root};

/// A file in a package.
struct Member {
    path: String,
    content: Vec<u8>,
    is_executable: bool,
}

impl Member {
    fn new(path: impl Into<String>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: content.into(), is_executable: false }
    }

    /// A copy of `source`, which is relative to the repository.
    fn copy(path: impl Into<String>, source: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::new(path, fs::read(root().join(source))?))
    }

    fn executable(self) -> Self {
        Self { is_executable: true, ..self }
    }

    fn mode(&self) -> u32 {
        if self.is_executable { 0o755 } else { 0o644 }
    }
}

fn licences(folder: &str) -> Result<Vec<Member>> {
    ["LICENSE-APACHE", "LICENSE-MIT"]
        .into_iter()
        .map(|file| Member::copy(format!("{folder}{file}"), file))
        .collect()
}

/// Returns the files below `source`, each under `folder`.
fn files_in(source: &str, folder: &str) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    for entry in walkdir::WalkDir::new(root().join(source)).sort_by_file_name() {
        let entry = entry?;
        let inner =
            entry.path().strip_prefix(root().join(source))?.to_string_lossy().replace('\\', "/");
        if entry.file_type().is_file() && !inner.contains("__pycache__") {
            members.push(Member::copy(format!("{folder}{inner}"), entry.path())?);
        }
    }
    Ok(members)
}

fn tar_gz(top: &str, members: &[Member]) -> Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for member in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(member.content.len() as u64);
        header.set_mode(member.mode());
        archive.append_data(&mut header, format!("{top}/{}", member.path), &member.content[..])?;
    }
    Ok(archive.into_inner()?.finish()?)
}

pub(crate) fn run() -> Result<()> {
    let (program, folder) = (Program::build()?, empty_folder("dist")?);
    let packages = [
        archive::build(&program)?,
        wheel::build(&program)?,
        npm::launcher(&program)?,
        npm::for_platform(&program)?,
    ];
    for Member { path: name, content, .. } in packages {
        let path = folder.join(&name);
        fs::write(
            path.with_added_extension("sha256"),
            format!("{}  {name}\n", hex::encode(Sha256::digest(&content))),
        )?;
        fs::write(&path, content)?;
        println!("{}", path.display());
    }
    Ok(())
}
