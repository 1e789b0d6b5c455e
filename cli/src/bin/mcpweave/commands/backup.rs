//! `backup` and `restore`.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Read},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, anyhow, ensure};
use atomic_write_file::AtomicWriteFile;
use clap::Args;
use mcpweave::{BackupError, Contents, secrets::MasterKey};
use serde_json::json;

use crate::{app::App, args::Usage, output::count};

#[derive(Args)]
pub(crate) struct Backup {
    /// The file to write, which only you can read. Its secrets are encrypted if the registry has a key
    file: PathBuf,
}

#[derive(Args)]
pub(crate) struct Restore {
    /// A file that `mcpweave backup` wrote
    file: PathBuf,
    /// Delete whatever the registry holds now
    #[arg(long)]
    replace: bool,
    /// A file with the key that the backup was made with, if that is not the registry's
    #[arg(long, value_name = "PATH")]
    key_file: Option<PathBuf>,
}

impl Backup {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        refuse_part(app, &self.file)?;
        let shown = self.file.display();
        let unwritable = |error: io::Error| anyhow!("cannot write {shown}: {error}");
        ensure!(
            may_overwrite(&self.file).map_err(unwritable)?,
            "{shown} exists and is not a backup; give another name"
        );
        let weave = app.weave().await?;
        let mut file = create_private(&self.file).map_err(unwritable)?;
        let contents = weave.backup(BufWriter::new(&mut file)).await?;
        file.commit().map_err(unwritable)?;
        app.output.print(json!(contents), || {
            let note = match weave.key() {
                Some(_) => "it is encrypted, so keep the key in another place",
                None => "it holds your secrets and logins, so keep it private",
            };
            format!("wrote {} to {shown}\n{note}", summary(&contents))
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Restore {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        refuse_part(app, &self.file)?;
        let shown = self.file.display();
        let bytes =
            fs::read(&self.file).map_err(|error| anyhow!("cannot read {shown}: {error}"))?;
        let weave = app.weave().await?;
        let key = self.key_file.as_deref().map(MasterKey::read).transpose()?.or(weave.key());
        let contents =
            weave.restore_with_key(&bytes, self.replace, key.as_ref()).await.map_err(|error| {
                match error {
                    BackupError::NotEmpty => anyhow!(
                        "{error}; --replace deletes what it holds, and --db names a new one"
                    ),
                    BackupError::NotBackup => {
                        anyhow!("{shown}: {error}; `mcpweave add --file` reads a config")
                    }
                    BackupError::NoKey | BackupError::WrongKey => {
                        anyhow!("{shown}: {error}; --key-file names a file with its key")
                    }
                    BackupError::Storage(_) => error.into(),
                    _ => anyhow!("{shown}: {error}"),
                }
            })?;
        if !contents.revived.is_empty() {
            tracing::warn!(
                "these are valid again, so revoke any that should not be: {}",
                contents.revived.join(", ")
            );
        }
        if self.key_file.is_some() && weave.key().is_none() {
            tracing::warn!(
                "this registry is not encrypted; `mcpweave secret key --file PATH` encrypts it"
            );
        }
        app.output.print(json!(contents), || {
            let moved = match &contents.moved[..] {
                [] => String::new(),
                names => {
                    format!("\npaths now start at this home folder in `{}`", names.join("`, `"))
                }
            };
            format!("restored {}{moved}", summary(&contents))
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn refuse_part(app: &App, file: &Path) -> Result<()> {
    ensure!(
        app.global.agent.is_none(),
        Usage::new("a backup holds every scope; leave out --agent")
    );
    ensure!(file.as_os_str() != "-", Usage::new("give the name of a file"));
    Ok(())
}

/// Returns whether nothing is lost by writing to `path`: it is missing, empty or an older backup.
fn may_overwrite(path: &Path) -> io::Result<bool> {
    if !path.try_exists()? {
        return Ok(true);
    }
    let mut start = Vec::new();
    Ok(path.is_file()
        && (File::open(path)?.take(64).read_to_end(&mut start)? == 0
            || Contents::is_backup(&start)))
}

fn create_private(path: &Path) -> io::Result<AtomicWriteFile> {
    let mut options = AtomicWriteFile::options();
    #[cfg(unix)]
    {
        use std::os::unix::fs::OpenOptionsExt as _;

        use atomic_write_file::unix::OpenOptionsExt as _;
        options.mode(0o600).preserve_mode(false);
    }
    // A link stays a link.
    options.read(false).open(path.canonicalize().as_deref().unwrap_or(path))
}

fn summary(contents: &Contents) -> String {
    let parts = [
        (contents.services, "service"),
        (contents.composites, "composite"),
        (contents.workflows, "workflow version"),
        (contents.runs, "run"),
    ];
    let shown = parts.iter().enumerate().filter(|(index, (number, _))| *index == 0 || *number > 0);
    shown.map(|(_, (number, noun))| count(*number, noun)).collect::<Vec<_>>().join(", ")
}
