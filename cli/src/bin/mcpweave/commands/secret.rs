use std::{
    fs::OpenOptions,
    io::{self, IsTerminal, Write},
    path::{self, Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, anyhow, bail, ensure};
use clap::Subcommand;
use dialoguer::Password;
use mcpweave::{
    config::{KEY_VARIABLE, masked},
    secrets::{MasterKey, SecretError, SecretInfo, Secrets, Source},
};
use serde_json::{Value, json};

use crate::{
    app::App, args::Usage, input, reach::PROPAGATION_DELAY, source::Services, styled::table,
};

/// More than a secret may have, also in UTF-16, so that the library can name its limit.
const MAX_INPUT_BYTES: usize = 8 * 1024 * 1024;

#[derive(Subcommand)]
pub(crate) enum Secret {
    /// Store a secret for ${secret:NAME}, from a hidden prompt or standard input, and renew the
    /// services that use it
    #[command(after_help = "Examples:
  mcpweave secret set github
  mcpweave secret set billing --command 'vault kv get -field=key secret/billing'")]
    Set {
        /// The secret's name
        name: String,
        /// Store no value, but run this shell command whenever a service that needs it starts
        #[arg(long, value_name = "CMD")]
        command: Option<String>,
        // This is taken only to refuse it, since clap's own refusal would print it.
        #[arg(hide = true)]
        value: Vec<String>,
    },
    /// List the secrets and what uses them, without their values
    #[command(visible_alias = "ls", after_help = "Example:\n  mcpweave secret list")]
    List,
    /// Delete a secret
    #[command(visible_alias = "rm", after_help = "Example:\n  mcpweave secret remove github")]
    Remove {
        /// The secret's name
        name: String,
        /// Delete it even if services use it, which then stop working
        #[arg(long)]
        force: bool,
    },
    /// Print a new key for MCPWEAVE_KEY, which encrypts all stored credentials and backups
    #[command(after_help = "Examples:
  mcpweave secret key
  mcpweave secret key --file ~/.mcpweave.key
  mcpweave secret key --change")]
    Key {
        /// Encrypt the registry with a key in this file, where every gateway finds it. The file is
        /// created unless it holds a key already
        #[arg(long, value_name = "PATH")]
        file: Option<PathBuf>,
        /// Make the printed key the registry's, in place of the present one
        #[arg(long, conflicts_with = "file")]
        change: bool,
    },
}

impl Secret {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        match self {
            Self::Set { name, command, value } => {
                let has_value = !value.is_empty() || name.contains('=');
                ensure!(
                    !has_value,
                    Usage::new(
                        "a secret must not be on a command line, where others can see it; give only its name, and type or pipe the value"
                    )
                );
                Secrets::check_name(&name)?;
                let secrets = app.weave().await?.secrets();
                let source = match command {
                    Some(command) => Source::Command(command.into()),
                    None => Source::Value(read_value(name.clone()).await?.into()),
                };
                secrets.set(&name, source).await?;
                app.output.print(json!({"set": name}), || {
                    format!("stored {name}; an entry uses it as ${{secret:{name}}}")
                })?;
                tokio::time::sleep(PROPAGATION_DELAY).await;
            }
            Self::List => list(app, &app.weave().await?.secrets().list().await?)?,
            Self::Remove { name, force } => {
                match app.weave().await?.secrets().remove(&name, force).await {
                    Err(error @ SecretError::InUse(..)) => {
                        bail!("{error}; --force removes it all the same")
                    }
                    removed => removed?,
                }
                app.output.print(json!({"removed": name}), || format!("removed {name}"))?;
            }
            Self::Key { file: Some(file), .. } => use_key_file(app, &path::absolute(file)?).await?,
            Self::Key { file: None, change } => {
                let weave = if change { Some(app.weave().await?) } else { None };
                if let Some(weave) = weave {
                    ensure!(
                        weave.key().is_some(),
                        "the registry has no key to change; `mcpweave secret key --file PATH` encrypts it"
                    );
                    ensure!(
                        weave.key_file().await?.is_none(),
                        "the registry's key is in a file; `mcpweave secret key --file NEW-PATH` changes it"
                    );
                }
                let key = MasterKey::generate()?;
                // It is printed first, so that a registry is never encrypted with a key that nobody has.
                app.output
                    .print(json!({"key": key.expose()}), || key.expose().to_owned())
                    .map_err(|error| anyhow!("{error}"))?;
                if let Some(weave) = weave {
                    weave.set_key(key, None).await?;
                    tracing::warn!(
                        "the registry now opens only with this key in {KEY_VARIABLE}; keep the old one for old backups"
                    );
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn read_value(name: String) -> Result<String> {
    let read = move || {
        if io::stdin().is_terminal() {
            let prompt = Password::new()
                .with_prompt(format!("The value of {name}"))
                .allow_empty_password(true);
            return prompt.interact().map_err(|error| anyhow!("cannot ask for the value: {error}"));
        }
        // `echo` and editors end a text with a line break, which is no part of the secret.
        Ok(input::standard_input(MAX_INPUT_BYTES)?.trim_end_matches(['\r', '\n']).to_owned())
    };
    tokio::task::spawn_blocking(read).await?
}

fn list(app: &App, secrets: &[SecretInfo]) -> Result<()> {
    let command = |secret: &SecretInfo| {
        let line = Value::from(secret.command.as_ref()?.expose());
        (if app.global.show_secrets { line } else { masked(line) }).as_str().map(str::to_owned)
    };
    let as_json = |secret: &SecretInfo| json!({"name": secret.name, "command": command(secret), "used_by": secret.users});
    let row = |secret: &SecretInfo| {
        [secret.name.clone(), command(secret).unwrap_or("(stored)".into()), secret.users.join(", ")]
    };
    app.output.print(json!({"secrets": secrets.iter().map(as_json).collect::<Value>()}), || {
        match secrets {
            [] => "there are no secrets; `mcpweave secret set NAME` stores one".into(),
            _ => table(["NAME", "FROM", "USED BY"], secrets.iter().map(row)),
        }
    })
}

async fn use_key_file(app: &App, file: &Path) -> Result<()> {
    let existing = file.exists().then(|| MasterKey::read(file)).transpose();
    let not_a_key = || {
        anyhow!(
            "{} exists, and is not a file that holds only a key; give another path",
            file.display()
        )
    };
    let existing = existing.map_err(|_| not_a_key())?;
    let weave = match app.weave().await {
        // The file may be the registry's own key, which has been moved.
        Err(_) if existing.is_some() => {
            let mut options = App::transient();
            options.key = existing.clone();
            app.open(&Services::default(), options).await?
        }
        opened => opened?,
    };
    let key = match existing {
        // Any other file would be edited one day, and the registry would be lost with its text.
        Some(key) if !key.looks_generated() && weave.key().as_ref() != Some(&key) => {
            return Err(not_a_key());
        }
        Some(key) => key,
        None => {
            let key = MasterKey::generate()?;
            write_new(file, &key)
                .map_err(|error| anyhow!("cannot write {}: {error}", file.display()))?;
            key
        }
    };
    weave.set_key(key, Some(file)).await?;
    if std::env::var_os(KEY_VARIABLE).is_some() {
        tracing::warn!("unset {KEY_VARIABLE}, which is used in place of the file");
    }
    app.output.print(json!({"file": file}), || {
        format!("the registry is encrypted with the key in {}\nkeep a copy: without it, the registry and its backups cannot be read", file.display())
    })
}

fn write_new(file: &Path, key: &MasterKey) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut output = options.write(true).create_new(true).open(file)?;
    writeln!(output, "{}", key.expose())?;
    output.sync_all()
}
