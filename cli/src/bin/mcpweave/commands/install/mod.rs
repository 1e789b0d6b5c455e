mod report;
mod served;
mod turn_off;
pub(crate) mod uninstall;

use std::{
    env,
    path::{self, Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use mcpweave::{
    Error,
    composite::Manage,
    config::{
        Client, Diagnostic, Endpoint, KEY_VARIABLE, Reader, Remote,
        clients::{Edit, Gateway, Machine, Replace, ServeOptions},
        masked,
    },
    database_url, run_trials,
};
use serde_json::{Value, json};

use self::{served::Need, turn_off::TurnOff};
use crate::{
    app::App,
    args::{Usage, headers},
    client_name::ClientName,
    lasting_copy,
    output::short_path,
    source::ConfigFile,
    spinner,
};

#[derive(Args)]
pub(crate) struct Install {
    /// The client
    #[arg(value_parser = ClientName::EDITABLE)]
    client: Client,
    /// Serve only this composite to the client
    #[arg(long, value_name = "NAME", conflicts_with = "agent")]
    composite: Option<String>,
    /// Also point each of the client's own entries at the gateway, under its own name
    #[arg(long)]
    replace: bool,
    /// Remove those entries instead, so that one entry serves them all. --composite, --agent and
    /// --search imply this
    #[arg(long, requires = "replace")]
    merge: bool,
    /// Point the client at a gateway that already runs at this address, such as a team's
    #[arg(long, value_name = "URL")]
    #[arg(conflicts_with_all = ["composite", "agent", "replace", "search", "manage", "locked", "config"])]
    url: Option<String>,
    /// A header for that gateway, such as 'Authorization: Bearer ${TOKEN}'
    #[arg(long, short = 'H', value_name = "'NAME: VALUE'", requires = "url")]
    header: Vec<String>,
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
    /// Edit the client's file in the current project, not the user's own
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
        let (mut machine, client) = (Machine::current()?, self.client);
        if let Some(copy) =
            lasting_copy::path_for(&machine.program).filter(|_| !self.undo && self.url.is_none())
        {
            if !self.dry_run {
                lasting_copy::write(&machine.program, &copy)
                    .with_context(|| format!("cannot copy this program to {}", copy.display()))?;
            }
            machine.program = copy;
        }
        let file = match (&self.file, self.project) {
            (Some(file), _) => file.clone(),
            (None, false) => machine.user_file(client),
            (None, true) => project_file(&machine, client)?,
        };
        let mut edit = match self.undo {
            true => machine.undo(client, &file)?,
            false => machine.install(client, &file, &self.gateway(app, &machine, &file).await?)?,
        };
        if !self.undo
            && self.url.is_none()
            && env::var_os(KEY_VARIABLE).is_some()
            && app.weave().await?.key_file().await?.is_none()
        {
            let problem = Diagnostic::warning(format!(
                "the registry is encrypted, and {client} may not pass {KEY_VARIABLE} on to the gateway"
            ));
            edit.notes.push(problem.with_fix(
                "run `mcpweave secret key --file PATH`, so that the gateway finds its key",
            ));
        }
        let backup = edit.backup().filter(|_| !self.dry_run);
        if !self.dry_run {
            edit.apply()?;
        }
        edit.notes.extend(self.project_note(&machine));
        edit.notes.extend(machine.earlier_merge(client, &edit.file).filter(|_| !self.undo));
        app.output.diagnostics(&edit.notes);
        let entry =
            edit.entry.clone().map(|it| if app.global.show_secrets { it } else { masked(it) });
        let mut json = report::json(&edit, backup.as_deref());
        (json["client"], json["entry"]) = (client.as_str().into(), json!(entry));
        app.output.print(json, || {
            report::text(&edit, self.dry_run) + &self.last_line(&edit, entry, backup)
        })?;
        Ok(ExitCode::SUCCESS)
    }

    async fn gateway(&self, app: &App, machine: &Machine, file: &Path) -> Result<Gateway> {
        let surface = self.composite.as_ref().or(app.global.agent.as_ref());
        let installed =
            |file: &Path, name| machine.installed_options(self.client, file, Some(name));
        let has_local_gateway =
            || installed(file, "mcpweave").is_ok_and(|it| it != ServeOptions::default());
        let usual = match surface {
            Some(surface) => format!("mcpweave-{surface}"),
            None if self.url.is_some() && has_local_gateway() => "mcpweave-team".into(),
            None => "mcpweave".into(),
        };
        let name = self.name.clone().unwrap_or(usual);
        if let Some(url) = &self.url {
            let mut gateway = Gateway::new(&name, ServeOptions::default());
            gateway.remote = Some(self.remote(app, &name, url)?);
            return Ok(gateway);
        }
        let mut options = installed(file, &name)?;
        // A project's entry hides the user-wide one of its name, so it must not lose that one's lock.
        if self.project && options == ServeOptions::default() {
            options = installed(&machine.user_file(self.client), &name).unwrap_or_default();
        }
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
        let merges =
            self.merge || ["--composite", "--agent", "--search"].iter().any(|it| options.has(it));
        let tries = self.replace && !self.dry_run;
        let services =
            served::services(app, &options, if tries { Need::Replace } else { Need::Install })
                .await?;
        let mut gateway = Gateway::new(name, options);
        (gateway.services, gateway.turned_off) = (services, self.turn_off.options());
        if self.replace {
            gateway.replace = if merges { Replace::Merge } else { Replace::Point };
        }
        if tries {
            let trials = run_trials(machine.trials(self.client, file, &gateway)?);
            gateway.results = Some(spinner::during("trying the servers", trials).await);
        }
        Ok(gateway)
    }

    /// Reads `--url` and `--header` as a config, so that they are checked and may name variables.
    fn remote(&self, app: &App, name: &str, url: &str) -> Result<Remote> {
        let headers =
            headers(&self.header)?.into_iter().map(|(name, value)| (name.into(), value.into()));
        let mut reading =
            Reader::default().headers(headers).read_named(name, &json!({"url": url}).into());
        let Some(service) = reading.services.pop() else {
            return Err(Error::Config(reading.diagnostics).into());
        };
        app.output.diagnostics(&reading.diagnostics);
        let Endpoint::Remote(remote) = service.entry.endpoint else {
            bail!(Usage::new("--url takes an HTTP address"))
        };
        Ok(remote)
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
            ("--db", database.as_deref().map(database_for_client).transpose()?),
        ];
        for (name, value) in values.into_iter().filter(|(_, value)| value.is_some()) {
            options.set(name, value);
        }
        let flags = [("--search", self.search), ("--locked", self.locked)];
        flags.iter().filter(|(_, is_set)| *is_set).for_each(|(name, _)| options.set(name, None));
        self.turn_off.options().iter().for_each(|name| options.remove(name));
        Ok(())
    }

    /// Returns a note if the project has its own file, since that is edited only on request.
    fn project_note(&self, machine: &Machine) -> Option<Diagnostic> {
        let is_user_wide = self.replace && !self.undo && !self.project && self.file.is_none();
        let file = machine
            .project_file(self.client)
            .filter(|it| is_user_wide && *it != machine.user_file(self.client))?;
        let has_servers = machine
            .servers(&[self.client])
            .servers
            .iter()
            .any(|it| it.file == file && it.service.entry.enabled);
        let note = Diagnostic::note(format!(
            "the servers in {} still run without the gateway",
            short_path(&file)
        ));
        has_servers.then(|| note.with_fix("add --project to edit that file too"))
    }

    fn last_line(&self, edit: &Edit, entry: Option<Value>, backup: Option<PathBuf>) -> String {
        match (entry, backup) {
            _ if edit.is_empty() => String::new(),
            (entry, _) if self.dry_run => entry.iter().map(|entry| format!("{entry:#}")).collect(),
            (Some(_), _) => format!(
                "restart {0} to use it; `mcpweave uninstall {0}` takes it out again",
                self.client
            ),
            (None, Some(backup)) => {
                format!("later edits are kept; the file from before is {}", short_path(&backup))
            }
            (None, None) => format!("{} is as it was", short_path(&edit.file)),
        }
    }
}

fn project_file(machine: &Machine, client: Client) -> Result<PathBuf, Usage> {
    machine.project_file(client).ok_or_else(|| {
        Usage::new(format!("{client} has no file for a project; leave out --project"))
    })
}

fn database_for_client(database: &Path) -> Result<String> {
    let Some(url) = database_url(database) else { return absolute_path(database) };
    let has_password =
        url.rsplit_once('@').is_some_and(|(start, _)| start.matches(':').count() > 1);
    anyhow::ensure!(
        !has_password && !url.contains("password="),
        "the database's URL has a password, which must not go into a client's config; give --url with a gateway's address, or let the client set PGPASSWORD"
    );
    Ok(url.to_owned())
}

fn absolute_path(path: &Path) -> Result<String> {
    let whole = path::absolute(path)?.to_str().map(str::to_owned);
    whole.with_context(|| format!("{} is not UTF-8, so no config can hold it", path.display()))
}
