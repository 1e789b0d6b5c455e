//! The state that all commands share. Closing it stops whatever a command started.

use std::{
    cell::OnceCell,
    env,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use mcpweave::{
    Options, Purpose, Scope, SurfaceId, Weave, config::closest, database_url, pool::Pool,
};

use crate::{
    ancestry::Mark,
    args::{Global, Usage},
    output::Output,
    signals::Stop,
    source::Services,
};

pub(crate) const NO_SERVICES: &str =
    "there are no services; `mcpweave import` or `mcpweave add` adds some";

pub(crate) struct App {
    pub(crate) global: Global,
    pub(crate) output: Output,
    /// The folder that `-C` names, if it does not exist.
    pub(crate) missing_folder: Option<PathBuf>,
    weave: OnceCell<Weave>,
}

impl App {
    pub(crate) fn new(global: Global, output: Output) -> Self {
        Self { global, output, missing_folder: None, weave: OnceCell::new() }
    }

    pub(crate) async fn close(self) {
        if let Some(weave) = self.weave.get() {
            weave.shutdown().await;
        }
    }

    /// Returns the options for a short-lived command.
    pub(crate) fn transient() -> Options {
        let mut options = Options::default();
        options.transient = true;
        options
    }

    /// Returns the options for a short-lived command that waits for slow services to start, because
    /// it cannot pick up their tools later.
    pub(crate) fn transient_waiting() -> Options {
        let mut options = Self::transient();
        options.limits.start_wait = Duration::MAX;
        options
    }

    /// Returns the options for a command that judges the services as `serve` would run them, on stdio
    /// or with `--http`.
    pub(crate) fn reviewing(is_http: bool) -> Options {
        let mut options = Self::transient_waiting();
        (options.shared, options.session.purpose) = (is_http, Purpose::Review);
        options
    }

    /// Opens the registry in the database.
    pub(crate) async fn weave(&self) -> Result<&Weave> {
        self.open(&Services::default(), Self::transient()).await
    }

    /// Opens the database and returns the scope that `--agent` or the current folder selects.
    pub(crate) async fn scope(&self) -> Result<Scope> {
        Ok(self.scope_of(self.weave().await?))
    }

    pub(crate) fn scope_of(&self, weave: &Weave) -> Scope {
        self.global.agent.as_ref().map_or_else(|| weave.for_session(), |id| weave.for_agent(id))
    }

    /// Returns the message for an empty scope. For an agent, the cause may be a typo in its id.
    pub(crate) async fn no_services(&self) -> Result<String> {
        let (Some(id), Some(weave)) = (&self.global.agent, self.weave.get()) else {
            return Ok(NO_SERVICES.into());
        };
        let agents = weave.agents().await?;
        let fix = match closest(id, agents.iter().map(String::as_str)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "`mcpweave add NAME --agent ID` gives it one".into(),
        };
        Ok(format!("the agent `{id}` has no services; {fix}"))
    }

    pub(crate) fn refuse_agent(&self) -> Result<(), Usage> {
        match self.global.agent {
            Some(_) => {
                Err(Usage::new("composites and workflows belong to no agent; leave out --agent"))
            }
            None => Ok(()),
        }
    }

    pub(crate) async fn open(&self, services: &Services, defaults: Options) -> Result<&Weave> {
        let weave = self.open_unmanaged(services, defaults).await?;
        Ok(self.weave.get_or_init(|| weave))
    }

    /// Opens the registry as a program that uses the library does: in no project, and without the pool.
    pub(crate) async fn open_as_library(&self, mut options: Options) -> Result<&Weave> {
        let database =
            self.database().context("there is no home folder; give the database's path")?;
        options.server_variables.push(self.mark(&Services::default(), None).publish());
        let weave = options.open(database).await?;
        Ok(self.weave.get_or_init(|| weave))
    }

    /// Like [`Self::open`], but the caller has to shut the result down.
    pub(crate) async fn open_unmanaged(
        &self,
        services: &Services,
        defaults: Options,
    ) -> Result<Weave> {
        let (mut options, database) = (services.apply_to(defaults), self.database());
        let folder = self.missing_folder.clone().or(env::current_dir().ok());
        if let Some(folder) =
            folder.as_deref().and_then(|it| it.to_str()).filter(|_| self.global.folder.is_some())
        {
            options.server_variables.push(("PWD".into(), folder.into()));
        }
        // The clients of an HTTP gateway work in folders that it knows nothing about.
        if !options.shared && !services.no_project {
            options.session.folder = options.session.folder.or(folder);
        }
        // A review judges a fresh process, and a trial must leave nothing running.
        let keeps_own_processes = options.shared
            || options.session.purpose == Purpose::Review
            || options.session.is_trial;
        if !keeps_own_processes && services.allow_pool()? {
            options.pool = self.pool().ok();
        }
        let weave = match &services.file.config {
            Some(file) => options.open_config(file, database.as_deref()).await?,
            None => {
                let database = database.context("there is no home folder; give --db a path")?;
                options.open(database).await?
            }
        };
        self.output.diagnostics(weave.upgrade_notes());
        if let Some(folder) = &self.missing_folder
            && !weave.projects().await?.contains(folder)
        {
            bail!("cannot work in {}: there is no such folder or project", folder.display());
        }
        Ok(weave)
    }

    pub(crate) fn pool(&self) -> Result<Pool> {
        let database = self.database().context("there is no home folder; give --db a path")?;
        // A relative path would name another pool in each folder.
        let database =
            database_url(&database).map_or(database.clone(), |url| Path::new("/").join(url));
        Ok(Pool::new(database, env::current_exe()?, ["pool", "run"]))
    }

    /// Returns the ancestry mark of a command that serves or calls `surface`.
    pub(crate) fn mark(&self, services: &Services, surface: Option<&str>) -> Mark {
        let source = services.file.config.clone().or_else(|| self.database());
        Mark::new(&source.unwrap_or_default(), surface)
    }

    /// Opens the database for its tokens and call records, without its services.
    pub(crate) async fn open_empty(&self) -> Result<&Weave> {
        let weave = Options::default().open_empty(self.database().as_deref()).await?;
        Ok(self.weave.get_or_init(|| weave))
    }

    /// Returns the surface that `--composite` or `--agent` names.
    pub(crate) fn surface_id(&self, composite: Option<&str>) -> SurfaceId {
        match (composite, &self.global.agent) {
            (Some(name), _) => SurfaceId::Composite(name.to_owned()),
            (None, Some(agent)) => SurfaceId::Agent(agent.clone()),
            (None, None) => SurfaceId::Global,
        }
    }

    pub(crate) fn database(&self) -> Option<PathBuf> {
        let given = self.global.db.as_ref().filter(|path| !path.is_empty());
        given.map(PathBuf::from).or_else(mcpweave::default_database)
    }
}

pub(crate) async fn run_until_stopped(
    stop: Stop,
    command: impl Future<Output = Result<ExitCode>>,
) -> Result<ExitCode> {
    stop.interrupt(command).await.unwrap_or_else(|| Err(anyhow!("interrupted")))
}
