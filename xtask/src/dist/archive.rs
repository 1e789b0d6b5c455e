//! The release archive: the program, its completions, the manual and the licences.

use std::process::Command;

use anyhow::Result;

use super::{Member, Program, files_in, licences, tar_gz};
use crate::workspace::CommandExt;

/// Each shell, with the name by which it finds a script.
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "mcpweave.bash"),
    ("fish", "mcpweave.fish"),
    ("powershell", "mcpweave.ps1"),
    ("zsh", "_mcpweave"),
];

pub(super) fn build(program: &Program) -> Result<Member> {
    let mut members = vec![program.member("")?, Member::copy("README.md", "README.md")?];
    members.extend(licences("")?.into_iter().chain(files_in("docs", "docs/")?));
    for (shell, file) in COMPLETIONS {
        let script = Command::new(&program.path).args(["completions", shell]).read()?;
        members.push(Member::new(format!("completions/{file}"), script));
    }
    let name = format!("mcpweave-{}-{}", program.version, program.platform.target);
    Ok(Member::new(format!("{name}.tar.gz"), tar_gz(&name, &members)?))
}
