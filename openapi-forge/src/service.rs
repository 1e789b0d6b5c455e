//! Serves a spec's tools, and loads the spec again when it may have changed.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use async_trait::async_trait;
use mcpweave_file_watch::FileWatcher;
use mcpweave_forge_common::{arguments_of, forwarded};
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, Connection, Failure, Method, Object, Provider, Request,
    ServiceLog, config::Severity,
};
use tokio::{sync::watch, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    SpecError,
    call::Call,
    load::{Loaded, Loader},
    spec::Location,
};

const REFETCH_AFTER: Duration = Duration::from_secs(60 * 60);

pub(crate) struct Service {
    served: Arc<Served>,
    forward_headers: Vec<String>,
    reload_task: AbortOnDropHandle<()>,
}

/// The last load that succeeded.
struct Served {
    loaded: ArcSwap<Loaded>,
    catalog: watch::Sender<Arc<Catalog>>,
}

impl Service {
    pub(crate) async fn open(
        mut loader: Loader,
        forward_headers: Vec<String>,
        log: ServiceLog,
    ) -> Result<Self, SpecError> {
        // Watching begins before the reading, so that an edit during it is not missed.
        let mut watched = match &loader.source.setup.location {
            Location::File(path) => Some(Watched::new([path.clone()].into()).await),
            Location::Url(_) => None,
        };
        let loaded = loader.load().await?;
        Watched::adjust(&mut watched, &loaded).await;
        log_findings(&loaded, &log);
        let catalog = watch::Sender::new(loaded.compiled.catalog.clone());
        let served = Arc::new(Served { loaded: ArcSwap::from_pointee(loaded), catalog });
        let reload_task =
            AbortOnDropHandle::new(tokio::spawn(follow(loader, watched, served.clone(), log)));
        Ok(Self { served, forward_headers, reload_task })
    }
}

/// Tells of the findings in one line, since a large spec can have thousands.
fn log_findings(loaded: &Loaded, log: &ServiceLog) {
    let mut warnings =
        loaded.compiled.diagnostics.iter().filter(|it| it.severity != Severity::Note);
    match (warnings.next(), warnings.count()) {
        (None, _) => {}
        (Some(only), 0) => log.warn(only),
        (Some(first), more) => log.warn(format_args!("{first} (`mcpweave check` has {more} more)")),
    }
}

struct Watched {
    files: BTreeSet<PathBuf>,
    watcher: FileWatcher,
}

impl Watched {
    /// Watches the files of `loaded`, if those are others than before.
    async fn adjust(watched: &mut Option<Self>, loaded: &Loaded) {
        if let Some(watched) = watched.as_mut().filter(|it| it.files != loaded.compiled.files) {
            *watched = Self::new(loaded.compiled.files.clone()).await;
        }
    }

    async fn new(files: BTreeSet<PathBuf>) -> Self {
        let listed = Vec::from_iter(files.clone());
        Self { files, watcher: FileWatcher::files(move || listed.clone()).await }
    }
}

async fn follow(
    mut loader: Loader,
    mut watched: Option<Watched>,
    served: Arc<Served>,
    log: ServiceLog,
) {
    loop {
        match &mut watched {
            Some(watched) => watched.watcher.changed().await,
            None => sleep(REFETCH_AFTER).await,
        }
        match loader.load().await {
            Ok(loaded) => {
                Watched::adjust(&mut watched, &loaded).await;
                if loaded.compiled.diagnostics != served.loaded.load().compiled.diagnostics {
                    log_findings(&loaded, &log);
                }
                let catalog = loaded.compiled.catalog.clone();
                served.loaded.store(Arc::new(loaded));
                served.catalog.send_if_modified(|old| std::mem::replace(old, catalog) != *old);
            }
            Err(error) => log.warn(format_args!("{error} (the last good version is still served)")),
        }
    }
}

#[async_trait]
impl Provider for Service {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.served.catalog.subscribe()
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        if request.method != Method::CallTool {
            return Err(CallError::unsupported(&request));
        }
        let loaded = self.served.loaded.load_full();
        let tool = loaded.compiled.tools.get(&request.target);
        let call = Call {
            tool: tool.ok_or_else(|| CallError::not_found(&request, None))?,
            loaded: &loaded,
            forwarded: forwarded(context.caller().forwarded(&self.forward_headers)),
            wants_data: request.wants_data,
            context,
        };
        let work = async {
            let outcome = async { call.run(&arguments_of(&request)?).await }.await;
            Ok(outcome.unwrap_or_else(|failure| Object::text_result(&failure, true)))
        };
        // The registry applies the entry's timeout.
        context.bound(Duration::MAX, work).await
    }
}

/// There is no connection to lose, and an API may bill or rate-limit requests, so probes send none.
#[async_trait]
impl Connection for Service {
    async fn probe(&self) -> Result<(), Failure> {
        Ok(())
    }

    async fn lost(&self) -> Failure {
        std::future::pending().await
    }

    async fn close(&self) {
        self.reload_task.abort();
    }
}
