//! Loads an entry's spec, from a file or a URL, and compiles it on a thread of its own.

use std::{sync::Arc, time::Duration};

use mcpweave_forge_common::{certificates, header_map, token_source};
use mcpweave_http_client::{Error as HttpError, Settings};
use mcpweave_registry_core::{
    ServiceId, TokenSource,
    config::{Diagnostic, Endpoint, Entry, OpenApi, Remote},
    storage::Store,
};
use reqwest::{
    Method, StatusCode, Url,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION},
};
use tokio::{
    sync::{mpsc, oneshot},
    task::spawn_blocking,
    time::timeout,
};

use crate::{
    SpecError,
    api::{Api, ApiError, Reply},
    compile::{Compiled, compile},
    credentials::{Given, Placement},
    hosts::KnownHost,
    request::Outgoing,
    setup::Setup,
    spec::{Fetch, Location, read_file, too_large},
};

const USER_AGENT: &str = concat!("mcpweave-forge/", env!("CARGO_PKG_VERSION"));
const FETCH_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) type LoginFactory =
    dyn Fn(&ServiceId, &Remote) -> Option<Arc<dyn TokenSource>> + Send + Sync;

/// What all the services of a connector share.
#[derive(Clone, Default)]
pub(crate) struct Shared {
    pub(crate) store: Option<Arc<dyn Store>>,
    pub(crate) logins: Option<Arc<LoginFactory>>,
}

/// An entry's settings, checked.
pub(crate) struct Source {
    pub(crate) setup: Arc<Setup>,
    api: Api,
}

impl Source {
    pub(crate) fn of(entry: &Entry) -> Result<Self, Diagnostic> {
        let Endpoint::OpenApi(settings) = &entry.endpoint else {
            return Err(Diagnostic::error("this is not an OpenAPI service"));
        };
        let mut http = Settings::default();
        (http.user_agent, http.certificates) = (USER_AGENT, certificates(&settings.remote)?);
        let mut headers = header_map(&settings.remote).map_err(Diagnostic::from)?;
        // Each operation's body has a type of its own.
        headers.remove(CONTENT_TYPE);
        let api = Api {
            headers,
            tokens: token_source(entry),
            prefers_forwarded: entry.requires_forwarded,
            redactor: entry.redactor(),
            settings: http,
            clients: Arc::default(),
        };
        let setup = Setup {
            location: Location::of(&settings.spec)?,
            base_url: base_url(settings)?,
            given: Given::of(entry, &settings.remote),
            named_tools: entry.tools.include.clone().unwrap_or_default(),
            settings: settings.clone(),
        };
        Ok(Self { setup: setup.into(), api })
    }
}

fn base_url(settings: &OpenApi) -> Result<Option<Url>, Diagnostic> {
    let parsed = settings.base_url().map(Url::parse).transpose();
    parsed.map_err(|error| Diagnostic::error(format!("`base_url` is not an address: {error}")))
}

/// One version of a spec, ready for calls.
pub(crate) struct Loaded {
    pub(crate) compiled: Compiled,
    pub(crate) api: Api,
}

pub(crate) struct Loader {
    pub(crate) source: Source,
    shared: Shared,
    service: ServiceId,
    /// `None` if the spec has no say in where anything of value goes.
    known_host: Option<KnownHost>,
    /// Whether the spec's server has been given the credentials.
    is_signed_in: bool,
}

impl Loader {
    pub(crate) async fn new(
        shared: &Shared,
        service: &ServiceId,
        entry: &Entry,
    ) -> Result<Self, SpecError> {
        let source = Source::of(entry)?;
        let Setup { location, .. } = &*source.setup;
        let known_host = match source.setup.is_confined_to_one_host() {
            true => Some(KnownHost::read(shared.store.as_ref(), service, location).await?),
            false => None,
        };
        let (shared, service) = (shared.clone(), service.clone());
        Ok(Self { source, shared, service, known_host, is_signed_in: false })
    }

    pub(crate) fn store_nothing(&mut self) {
        self.known_host.iter_mut().for_each(KnownHost::store_nothing);
    }

    pub(crate) async fn load(&mut self) -> Result<Loaded, SpecError> {
        // The thread asks for each URL, so it ends as soon as this future is dropped.
        let (asking, mut asked) = mpsc::channel(1);
        let fetch: Fetch = Box::new(move |location, limit| match location {
            Location::File(path) => Ok(read_file(path, limit)?),
            Location::Url(url) => {
                let (answering, answer) = oneshot::channel();
                let _ = asking.blocking_send((url.clone(), limit, answering));
                answer
                    .blocking_recv()
                    .unwrap_or_else(|_| Err(SpecError::unavailable("it was stopped")))
            }
        });
        let setup = self.source.setup.clone();
        let compiling = spawn_blocking(move || compile(&setup, fetch));
        while let Some((url, limit, answering)) = asked.recv().await {
            let fetched = timeout(FETCH_TIMEOUT, self.fetch(url, limit)).await;
            let late = |_| Err(SpecError::unavailable("the spec did not arrive within 2 minutes"));
            let _ = answering.send(fetched.unwrap_or_else(late));
        }
        let compiled =
            compiling.await.map_err(|error| SpecError::unavailable(error.to_string()))??;
        if let Some(known_host) = &mut self.known_host {
            known_host.confirm(&compiled.base, self.is_signed_in).await?;
        }
        Ok(Loaded { api: self.api_at(&compiled.base), compiled })
    }

    /// Returns the API with the login for `base`, unless its tokens come from a command.
    fn api_at(&self, base: &Url) -> Api {
        let mut api = self.source.api.clone();
        if let (None, Some(login_of)) = (&api.tokens, &self.shared.logins) {
            api.tokens =
                login_of(&self.service, &self.source.setup.settings.remote_at(base.as_str()));
        }
        api
    }

    /// Fetches a document. Its server gets the credentials only if it asks, and is the API's own.
    async fn fetch(&mut self, url: Url, limit: usize) -> Result<Vec<u8>, SpecError> {
        let base_url = self.source.setup.base_url.clone();
        let is_trusted = match &base_url {
            Some(base) => base.origin() == url.origin(),
            None => self.known_host.as_ref().is_some_and(|known| known.trusts_spec_server(&url)),
        };
        let accept = HeaderValue::from_static("application/json, application/yaml, */*;q=0.5");
        let headers = HeaderMap::from_iter([(ACCEPT, accept)]);
        let request = Outgoing { method: Method::GET, url, headers, body: None };
        loop {
            let mut api =
                base_url.as_ref().map_or_else(|| self.source.api.clone(), |it| self.api_at(it));
            if !self.is_signed_in {
                (api.headers, api.tokens) = (HeaderMap::new(), None);
            }
            let reply = api.send(&request, &Placement::default(), &HeaderMap::new(), limit).await;
            let reply = reply.map_err(|error| match error {
                ApiError::Http(HttpError::TooLarge(_)) => too_large().into(),
                other => SpecError::unavailable(format!("the spec cannot be fetched: {other}")),
            })?;
            // Elsewhere than at the API, a 403 is more likely a rate limit or a firewall.
            let asks_who = reply.status == StatusCode::UNAUTHORIZED
                || reply.status == StatusCode::FORBIDDEN && base_url.is_some();
            match reply.status.is_success() {
                true => return Ok(reply.body.into()),
                false if asks_who && is_trusted && !self.is_signed_in => self.is_signed_in = true,
                false => return Err(refusal(&reply, &request.url, asks_who && !is_trusted)),
            }
        }
    }
}

fn refusal(reply: &Reply, url: &Url, is_untrusted: bool) -> SpecError {
    let problem = Diagnostic::error(format!("the spec's server answered HTTP {}", reply.status));
    let moved = reply.headers.get(LOCATION).and_then(|it| url.join(it.to_str().ok()?).ok());
    match (reply.status, moved) {
        (status, Some(to)) if status.is_redirection() => {
            let to = to.origin().ascii_serialization() + to.path();
            SpecError::Invalid(problem.with_fix(format!("it points to {to}")))
        }
        (StatusCode::NOT_FOUND, _) => SpecError::Invalid(problem.with_fix("check the URL")),
        _ if is_untrusted => SpecError::Unavailable(
            problem
                .with_fix("credentials go only to the API's host, so download the spec to a file"),
        ),
        _ => SpecError::Unavailable(problem),
    }
}
