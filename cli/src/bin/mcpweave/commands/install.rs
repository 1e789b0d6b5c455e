use std::{
    env,
    ffi::OsStr,
    path::{self, Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::{
    Args,
    builder::{PossibleValue, StringValueParser, TypedValueParser},
};
use mcpweave::{
    Weave,
    composite::{CheckOptions, Focus, Manage},
    config::{
        Entry,
        clients::{Client, Edit, Gateway, Machine},
    },
};
use serde_json::json;

use crate::{
    app::App,
    args::Usage,
    output::short_path,
    source::{ConfigFile, Services},
};

#[derive(Args)]
pub(crate) struct Install {
    /// The client
    #[arg(value_parser = ClientName::EDITABLE)]
    client: Client,
    /// Give it only this composite
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    composite: Option<String>,
    /// Take out the client's entries for the servers that the gateway serves
    #[arg(long)]
    replace: bool,
    /// Have the gateway list search_tools and call_tool in place of the tools
    #[arg(long)]
    search: bool,
    /// The gateway's management tools: off, read, edit or full [default: read for a composite, else off]
    #[arg(long, value_name = "LEVEL")]
    manage: Option<Manage>,
    /// Have the gateway hold the tools to the lock
    #[arg(long)]
    locked: bool,
    #[command(flatten)]
    source: ConfigFile,
    /// The entry's name [default: mcpweave, or mcpweave-NAME for a composite or an agent]
    #[arg(long)]
    name: Option<String>,
    /// Edit the client's file in the current folder, not the user's own
    #[arg(long)]
    project: bool,
    /// Edit this file of the client
    #[arg(long, value_name = "PATH", conflicts_with = "project")]
    file: Option<PathBuf>,
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Take back the last install in that file
    #[arg(long)]
    undo: bool,
}

impl Install {
    pub(crate) async fn run(self, app: &App) -> Result<ExitCode> {
        let (machine, client) = (Machine::current()?, self.client);
        let file = match (&self.file, self.project) {
            (Some(file), _) => file.clone(),
            (None, false) => machine.user_file(client),
            (None, true) => machine.project_file(client).ok_or_else(|| {
                Usage::new(format!("{client} has no file for a project; leave out --project"))
            })?,
        };
        let edit = match self.undo {
            true => machine.undo(client, &file)?,
            false => machine.install(client, &file, &self.gateway(app, &file).await?)?,
        };
        if !self.dry_run {
            edit.apply()?;
        }
        app.output.diagnostics(&edit.notes);
        let json = json!({
            "client": client.as_str(),
            "file": edit.file.to_string_lossy(),
            "changed": !edit.is_empty(),
            "written": edit.written,
            "removed": edit.removed,
            "entry": edit.entry,
            "backup": edit.backup().filter(|_| !self.dry_run).as_deref().map(Path::to_string_lossy),
        });
        app.output.print(json, || self.text(&edit))?;
        Ok(ExitCode::SUCCESS)
    }

    async fn gateway(&self, app: &App, file: &Path) -> Result<Gateway> {
        let config = self.source.config.as_deref();
        let is_same = |config: &Path| {
            config.canonicalize().is_ok_and(|it| file.canonicalize().ok() == Some(it))
        };
        ensure!(
            !config.is_some_and(is_same),
            Usage::new(
                "the gateway would start itself; give --config a file that is not the client's"
            )
        );
        // The client starts it in another folder, and without the variables of this shell.
        let moves_database = app.global.db.is_some() || env::var_os("XDG_DATA_HOME").is_some();
        let database = app.database().filter(|_| moves_database);
        let options = [
            ("--composite", self.composite.clone()),
            ("--agent", app.global.agent.clone()),
            ("--manage", self.manage.map(|level| level.to_string())),
            ("--config", config.map(whole_path).transpose()?),
            ("--db", database.as_deref().map(whole_path).transpose()?),
        ];
        let mut args = vec!["serve".to_owned()];
        for (option, value) in options {
            args.extend(value.into_iter().flat_map(|value| [option.to_owned(), value]));
        }
        let flags = [("--search", self.search), ("--locked", self.locked)];
        args.extend(flags.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_string()));

        let surface = self.composite.as_ref().or(app.global.agent.as_ref());
        let usual = surface.map_or("mcpweave".into(), |surface| format!("mcpweave-{surface}"));
        let mut gateway = Gateway::new(self.name.clone().unwrap_or(usual), args);
        (gateway.serves, gateway.replaces) = (self.served(app).await?, self.replace);
        Ok(gateway)
    }

    /// It opens what the gateway will, so that a missing composite or lock is an error here and now.
    async fn served(&self, app: &App) -> Result<Vec<Entry>> {
        let mut services = Services::from(self.source.clone());
        services.locked = self.locked;
        let weave = app.open(&services, App::transient()).await?;
        if let Some(name) = &self.composite {
            self.require_lock(weave, Focus::Composite(name.clone())).await?;
            return Ok(weave.composites().entries(name).await?);
        }
        let services = app.scope_of(weave).list_services().await?;
        if services.is_empty() {
            let message = app.no_services().await?;
            ensure!(app.global.agent.is_none(), message);
            tracing::warn!("{message}");
        }
        let global = || Focus::Services(services.iter().map(|it| it.name().into()).collect());
        self.require_lock(weave, app.global.agent.clone().map_or_else(global, Focus::Agent))
            .await?;
        Ok(services.iter().filter_map(|service| service.entry().ok().cloned()).collect())
    }

    /// The gateway would withhold every tool of an upstream that the lock does not have as it is.
    async fn require_lock(&self, weave: &Weave, focus: Focus) -> Result<()> {
        if !self.locked {
            return Ok(());
        }
        let mut options = CheckOptions::default();
        (options.focus, options.offline) = (focus, true);
        let changes = weave.composites().check(&options).await?.changes;
        let unlocked: Vec<_> = changes.into_iter().map(|it| it.upstream).collect();
        let flag = self.composite.as_ref().map_or(String::new(), |it| format!(" --composite {it}"));
        ensure!(
            unlocked.is_empty(),
            "the lock does not cover `{}`; run `mcpweave lock{flag}` first",
            unlocked.join("`, `")
        );
        Ok(())
    }

    fn text(&self, edit: &Edit) -> String {
        let file = short_path(&edit.file);
        if edit.is_empty() {
            return format!("{file} needs no change");
        }
        let [wrote, removed] = match self.dry_run {
            true => ["would write", "would remove"],
            false => ["wrote", "removed"],
        };
        let mut text = String::new();
        for (verb, names, place) in [(wrote, &edit.written, "to"), (removed, &edit.removed, "from")]
        {
            if !names.is_empty() {
                text += &format!("{verb} `{}` {place} {file}\n", names.join("`, `"));
            }
        }
        let client = self.client;
        text + &match (self.dry_run, &edit.entry, edit.backup()) {
            (true, entry, _) => entry.iter().map(|entry| format!("{entry:#}")).collect(),
            (_, Some(_), Some(backup)) => {
                format!("restart {client} to use it; --undo restores {}", short_path(&backup))
            }
            (_, None, Some(backup)) => {
                format!("later edits are kept; the file from before is {}", short_path(&backup))
            }
            (.., None) => format!("{file} is as it was"),
        }
    }
}

fn whole_path(path: &Path) -> Result<String> {
    let whole = path::absolute(path)?.to_str().map(str::to_owned);
    whole.with_context(|| format!("{} is not UTF-8, so no config can hold it", path.display()))
}

/// Takes any spelling of a client's name, and offers the usual ones in help and completions.
#[derive(Clone)]
pub(super) struct ClientName {
    offers_all: bool,
}

impl ClientName {
    pub(super) const ANY: Self = Self { offers_all: true };
    const EDITABLE: Self = Self { offers_all: false };
}

impl TypedValueParser for ClientName {
    type Value = Client;

    fn parse_ref(
        &self,
        command: &clap::Command,
        argument: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Client, clap::Error> {
        let parser = StringValueParser::new().try_map(|name| name.parse::<Client>());
        parser.parse_ref(command, argument, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let offered = Client::ALL.iter().filter(|client| self.offers_all || client.is_editable());
        Some(Box::new(offered.map(|client| client.as_str().into())))
    }
}
