mod options;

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

use self::options::{ServeOptions, TurnOff};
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
    /// Serve only this composite to the client
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    composite: Option<String>,
    /// Remove the client's entries for the servers that the gateway serves
    #[arg(long)]
    replace: bool,
    /// Run the gateway in search mode, which lists search_tools and the call tools instead of every
    /// tool
    #[arg(long)]
    search: bool,
    /// The gateway's management tools: off, read, edit or full [default: read for a composite, else off]
    #[arg(long, value_name = "LEVEL")]
    manage: Option<Manage>,
    /// Have the gateway withhold tools that are new or changed since `mcpweave lock`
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
    /// Edit this client config file
    #[arg(long, value_name = "PATH", conflicts_with = "project")]
    file: Option<PathBuf>,
    /// Show what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Undo the last install in that file
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    turn_off: TurnOff,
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
            false => machine.install(client, &file, &self.gateway(app, &machine, &file).await?)?,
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

    async fn gateway(&self, app: &App, machine: &Machine, file: &Path) -> Result<Gateway> {
        let surface = self.composite.as_ref().or(app.global.agent.as_ref());
        let usual = surface.map_or("mcpweave".into(), |surface| format!("mcpweave-{surface}"));
        let name = self.name.clone().unwrap_or(usual);
        let mut options =
            ServeOptions::read(machine.installed_options(self.client, file, &name)?);
        self.apply_to(&mut options, app)?;
        let is_same = |config: String| {
            Path::new(&config).canonicalize().is_ok_and(|it| file.canonicalize().ok() == Some(it))
        };
        ensure!(
            !options.value("--config").is_some_and(is_same),
            Usage::new(
                "the gateway would start itself; give --config a file that is not the client's"
            )
        );
        let mut global = app.global.clone();
        (global.db, global.agent) =
            (options.value("--db").map(Into::into), options.value("--agent"));
        let as_gateway = App::new(global, app.output);
        let served = served(&as_gateway, &options).await;
        as_gateway.close().await;
        let mut gateway = Gateway::new(name, options.arguments());
        (gateway.serves, gateway.replaces) = (served?, self.replace);
        Ok(gateway)
    }

    /// Applies the flags that were given to the entry's `options`, and leaves the others unchanged.
    fn apply_to(&self, options: &mut ServeOptions, app: &App) -> Result<()> {
        if self.composite.is_some() || app.global.agent.is_some() {
            let kept = if self.composite.is_some() { "--composite" } else { "--agent" };
            let others =
                ["--composite", "--agent", "--service"].into_iter().filter(|it| *it != kept);
            others.for_each(|name| options.remove(name));
        }
        // The client starts the gateway in another folder, and without this shell's variables.
        let moves_database = app.global.db.is_some()
            || env::var_os("XDG_DATA_HOME").is_some() && !options.has("--db");
        let database = if moves_database { app.database() } else { None };
        let values = [
            ("--composite", self.composite.clone()),
            ("--agent", app.global.agent.clone()),
            ("--manage", self.manage.map(|level| level.to_string())),
            ("--config", self.source.config.as_deref().map(absolute_path).transpose()?),
            ("--db", database.as_deref().map(absolute_path).transpose()?),
        ];
        for (name, value) in values.into_iter().filter(|(_, value)| value.is_some()) {
            options.set(name, value);
        }
        let flags = [("--search", self.search), ("--locked", self.locked)];
        flags.iter().filter(|(_, is_set)| *is_set).for_each(|(name, _)| options.set(name, None));
        self.turn_off.apply_to(options);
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
            (_, Some(_), Some(_)) => {
                format!("restart {client} to use it; --undo takes this back")
            }
            (_, None, Some(backup)) => {
                format!("later edits are kept; the file from before is {}", short_path(&backup))
            }
            (.., None) => format!("{file} is as it was"),
        }
    }
}

/// Returns the entries that the gateway will serve. It opens them as the gateway will, so that a
/// missing composite or lock is reported now.
async fn served(app: &App, options: &ServeOptions) -> Result<Vec<Entry>> {
    let paths = ["--config", "--db"].into_iter().filter_map(|name| options.value(name));
    if let Some(path) = paths.into_iter().find(|path| !Path::new(path).is_absolute()) {
        tracing::warn!(
            "only the client knows where {path} is, so it is not checked, and no entry is replaced"
        );
        return Ok(Vec::new());
    }
    let mut services =
        Services::from(ConfigFile { config: options.value("--config").map(Into::into) });
    services.locked = options.has("--locked");
    let weave = app.open(&services, App::transient()).await?;
    let (focus, entries) = match options.value("--composite") {
        Some(name) => (Focus::Composite(name.clone()), weave.composites().entries(&name).await?),
        None => {
            let (mut all, only) =
                (app.scope_of(weave).list_services().await?, options.value("--service"));
            all.retain(|service| only.as_ref().is_none_or(|only| only == service.name()));
            if all.is_empty() {
                let message = app.no_services().await?;
                ensure!(app.global.agent.is_none(), message);
                tracing::warn!("{message}");
            }
            let global = || Focus::Services(all.iter().map(|it| it.name().into()).collect());
            let entries = all.iter().filter_map(|service| service.entry().ok().cloned());
            (app.global.agent.clone().map_or_else(global, Focus::Agent), entries.collect())
        }
    };
    if services.locked {
        require_lock(weave, focus).await?;
    }
    Ok(entries)
}

/// Fails if an upstream does not match the lock, since the gateway would withhold all its tools.
async fn require_lock(weave: &Weave, focus: Focus) -> Result<()> {
    let flag = if let Focus::Composite(name) = &focus {
        format!(" --composite {name}")
    } else {
        String::new()
    };
    let mut options = CheckOptions::default();
    (options.focus, options.offline) = (focus, true);
    let changes = weave.composites().check(&options).await?.changes;
    let unlocked: Vec<_> = changes.into_iter().map(|it| it.upstream).collect();
    ensure!(
        unlocked.is_empty(),
        "the lock does not cover `{}`; run `mcpweave lock{flag}` first",
        unlocked.join("`, `")
    );
    Ok(())
}

fn absolute_path(path: &Path) -> Result<String> {
    let whole = path::absolute(path)?.to_str().map(str::to_owned);
    whole.with_context(|| format!("{} is not UTF-8, so no config can hold it", path.display()))
}

/// Accepts any spelling of a client's name, and offers the usual ones in help and completions.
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
