//! Decides which requests take the relay path, and identifies their callers.

use std::sync::Arc;

use mcpweave_auth::Principal;
use mcpweave_jsonrpc::message;
use mcpweave_registry_core::{Caller, Json, Object, TaskPreference};

use super::{
    job::{self, Job},
    session::Session,
};
use crate::protocol::{
    hop::{self, Era},
    tasks,
};

pub(super) struct RelayedRequest {
    pub(super) id: Json,
    pub(super) era: Era,
    /// The revision that the request names in its `_meta`.
    pub(super) version: Option<String>,
    /// Whether it brings its own revision and capabilities, and so belongs to no session.
    pub(super) is_stateless: bool,
    /// The URI that the request was sent to, if it came over HTTP.
    pub(super) route: http::Uri,
    pub(super) caller: Caller,
    /// The authenticated principal, if the request came over HTTP.
    pub(super) principal: Option<Arc<Principal>>,
    pub(super) progress_token: Option<Json>,
    /// The part of `_meta` that is forwarded.
    pub(super) meta: Object,
    /// The name or URI that a header has to repeat.
    pub(super) target: Option<String>,
    pub(super) job: Job,
}

impl RelayedRequest {
    /// Returns `None` if the request is not for the relay or fits neither era. rmcp then answers.
    pub(super) fn read(
        id: Json,
        method: &str,
        mut params: Object,
        session: Option<&Arc<Session>>,
    ) -> Option<Self> {
        let known = ["name", "uri", "ref", "arguments", tasks::TASK, hop::REQUEST_STATE, hop::META];
        let mut problem = job::unambiguous(&params, &known).err();
        let mut meta = match params.remove(hop::META).filter(|meta| !meta.is_null()) {
            Some(meta) => meta.to_object()?,
            None => Object::new(),
        };
        problem = problem.or_else(|| job::unambiguous(&meta, &[hop::PROGRESS_TOKEN]).err());

        let version = meta.get_str(hop::PROTOCOL_VERSION).map(String::from);
        let era = version.as_deref().map_or(Some(Era::Legacy), Era::of)?;
        let own_capabilities = meta.get(hop::CLIENT_CAPABILITIES).filter(|it| it.is_object());
        let (capabilities, is_stateless) = match (own_capabilities, era) {
            (Some(own), _) if version.is_some() => (own, true),
            (_, Era::Legacy) => (session?.capabilities()?, false),
            (_, Era::Modern) => return None,
        };
        let mut caller = Caller::default();
        caller.session = session.map(|session| session.client.clone());
        caller.state_record =
            session.filter(|_| !is_stateless).and_then(|it| Some(it.holding.clone()? as _));
        (caller.capabilities, caller.retries) = (Some(capabilities.clone()), era == Era::Modern);
        caller.name =
            meta.get(hop::CLIENT_INFO).and_then(hop::client_name).or_else(|| session?.name());
        caller.log_level = match era {
            Era::Legacy => session.and_then(|session| *session.log_level.lock()),
            Era::Modern => {
                let asked = meta.get(hop::LOG_LEVEL).filter(|level| !level.is_null());
                asked.and_then(|level| {
                    job::level(Some(level)).map_err(|wrong| problem = Some(wrong)).ok()
                })
            }
        };
        if method == "tools/call" {
            caller.tasks = match (era, params.get_object(tasks::TASK)) {
                (Era::Legacy, Some(task)) => {
                    TaskPreference::Requested { ttl_ms: tasks::milliseconds(&task, "ttl") }
                }
                (Era::Modern, _) if caller.extensions().get(tasks::EXTENSION).is_some() => {
                    TaskPreference::Accepted
                }
                _ => TaskPreference::Plain,
            };
        }
        let progress_token = meta.remove(hop::PROGRESS_TOKEN).filter(message::is_id);
        hop::strip_reserved(&mut meta);

        let target = job::target(method, &params);
        let job = Job::read(method, era, params, session.filter(|_| !is_stateless))?;
        let job = problem.map_or(job, Err).unwrap_or_else(|problem| Job::invalid(&problem));
        let route = http::Uri::default();
        Some(Self {
            id,
            era,
            version,
            is_stateless,
            route,
            caller,
            principal: None,
            progress_token,
            meta,
            target,
            job,
        })
    }
}

/// Records that `caller` has called the surface of this name.
pub(super) fn set_surface(caller: &mut Caller, surface: Option<Arc<str>>) {
    (caller.has_one_service, caller.surface) = (is_one_service(surface.as_deref()), surface);
}

pub(super) fn is_one_service(surface: Option<&str>) -> bool {
    surface.is_some_and(|name| name.starts_with("services/"))
}
