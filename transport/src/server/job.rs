//! Parses a relayed request into a job, and runs it.

use std::sync::Arc;

use mcpweave_jsonrpc::message::{self, HEADER_MISMATCH, INTERNAL_ERROR, INVALID_PARAMS, Outcome};
use mcpweave_registry_core::{
    APPS_EXTENSION, CallContext, CallError, Caller, Denial, Freshness, Json, LogLevel, Method,
    Object, Provider, Request,
    monitor::{Actor, Event, EventKind},
};

use super::{
    Common,
    following::{self, Filter},
    outbox::Outbox,
    reply,
    session::Session,
    tasks::{Owner, TaskRequest},
};
use crate::protocol::{
    hop::{self, Era},
    methods::{self, CALLS, COMPLETIONS, LISTS, List},
    mirrored, tasks,
};

pub(super) enum Job {
    List(&'static List),
    Call(Request),
    Listen(Filter),
    Task(TaskRequest),
    Subscribe(Arc<Session>, String),
    Unsubscribe(Arc<Session>, String),
    SetLevel(Arc<Session>, LogLevel),
    Refuse(Object),
}

/// What a job needs in order to run.
pub(super) struct JobContext {
    pub(super) common: Arc<Common>,
    pub(super) provider: Arc<dyn Provider>,
    pub(super) outbox: Arc<Outbox>,
    pub(super) era: Era,
    pub(super) id: Json,
    /// Set if the job may have to do with tasks.
    pub(super) owner: Option<Box<Owner>>,
}

impl Job {
    /// Returns `None` if the relay has no such method in `era`, or an error for invalid `params`.
    pub(super) fn read(
        method: &str,
        era: Era,
        params: Object,
        session: Option<&Arc<Session>>,
    ) -> Option<Result<Self, String>> {
        if let Some(&(call, _)) = CALLS.iter().find(|(_, name)| *name == method) {
            return Some(read_call(call, era, params).map(Self::Call));
        }
        if let Some(list) = LISTS.iter().find(|list| list.method == method) {
            return Some(check_cursor(&params).map(|()| Self::List(list)));
        }
        Some(match (method, era, session.cloned()) {
            (methods::COMPLETE, ..) => read_completion(params).map(Self::Call),
            (methods::LISTEN, Era::Modern, _) => Filter::read(&params).map(Self::Listen),
            (methods::SUBSCRIBE, _, Some(session)) => {
                text(&params, "uri").map(|uri| Self::Subscribe(session, uri))
            }
            (methods::UNSUBSCRIBE, _, Some(session)) => {
                text(&params, "uri").map(|uri| Self::Unsubscribe(session, uri))
            }
            (methods::SET_LEVEL, _, Some(session)) => {
                level(params.get("level")).map(|level| Self::SetLevel(session, level))
            }
            _ if methods::is_of_extension(method) => {
                Ok(Self::Call(Request::new(Method::Extension, method, params)))
            }
            _ => TaskRequest::read(method, era, &params)?.map(Self::Task),
        })
    }

    /// Returns the task id or the `requestState` that the job is about, which only its maker may know.
    pub(super) fn earlier_id(&self) -> Option<String> {
        match self {
            Self::Task(request) => Some(request.id.clone()),
            Self::Listen(filter) => filter.task_ids.first().cloned(),
            Self::Call(request) => request.params.get_str(hop::REQUEST_STATE).map(String::from),
            _ => None,
        }
    }

    pub(super) fn invalid(problem: &str) -> Self {
        Self::Refuse(message::error(INVALID_PARAMS, problem))
    }

    /// Runs the job. Returns `None` if it was cancelled, and so gets no answer.
    pub(super) async fn run(
        self,
        job_context: JobContext,
        context: &CallContext,
    ) -> Option<Outcome> {
        let JobContext { common, provider, outbox, era, id, owner } = job_context;
        let caller = context.caller();
        match self {
            Self::Refuse(error) => return Some(Err(error)),
            Self::List(list) => {
                provider.ready(Freshness::Cached).await;
                let catalog = provider.catalog().borrow().clone();
                return Some(Ok(reply::list(era, list, &catalog, caller)));
            }
            Self::Call(request) => {
                let method = request.method;
                if method == Method::Extension && !relays_extensions(&*provider, caller) {
                    return reply::call(era, method, caller, Err(CallError::unsupported(&request)));
                }
                if let Err(mismatch) = check_headers(&*provider, &request, context).await {
                    return Some(Err(message::error(HEADER_MISMATCH, &mismatch)));
                }
                let uri = (method == Method::ReadResource).then(|| request.target.clone());
                // A provider of another kind does not know of rates, so each call to it counts.
                let rate =
                    caller.own_rate().filter(|_| method.is_counted() && !provider.counts_calls());
                let over_rate = match rate {
                    Some((rate, owner)) => caller
                        .take_from(rate, owner)
                        .await
                        .err()
                        .map(|wait| CallError::over_rate(rate, wait)),
                    None => None,
                };
                let outcome = match &common.monitor {
                    _ if let Some(refusal) = over_rate => {
                        common.monitor.iter().for_each(|monitor| {
                            monitor.audit(Event::new(
                                EventKind::Refusal,
                                Actor::of(caller),
                                &request.target,
                                "caller_rate",
                            ));
                        });
                        Err(refusal)
                    }
                    Some(monitor) => monitor.request(&*provider, request, context).await,
                    None => provider.request(request, context).await,
                };
                if let Err(refusal @ CallError::Denied { denial: Denial::CallerRate(wait), .. }) =
                    &outcome
                {
                    outbox.note_over_rate(*wait);
                    return Some(Err(message::error(INTERNAL_ERROR, &refusal.to_string())));
                }
                return reply::call(
                    era,
                    method,
                    caller,
                    outcome.map_err(|it| reply::add_resource_uri(uri, it)),
                );
            }
            Self::Task(request) => {
                return Some(Box::pin(request.run(&common.tasks, &*owner?, caller, &outbox)).await);
            }
            Self::Listen(filter) => {
                if !filter.task_ids.is_empty()
                    && caller.extensions().get(tasks::EXTENSION).is_none()
                {
                    return Some(Err(tasks::undeclared()));
                }
                let owner = owner?;
                let tasks = filter
                    .task_ids
                    .iter()
                    .filter_map(|id| common.tasks.find(id, &owner))
                    .map(|task| (Json::string(&task.id), task.states()))
                    .collect();
                let listening =
                    Box::pin(following::listen(provider, filter, tasks, &id, context, &outbox));
                common.stopping.run_until_cancelled(listening).await;
                return Some(Ok(reply::complete(following::tagged(Object::new(), &id))));
            }
            Self::Subscribe(session, uri) => {
                let outcome =
                    Box::pin(following::subscribe(provider, &session, uri.clone(), context)).await;
                if outcome.is_ok() {
                    Box::pin(session.save(|saved| _ = saved.subscriptions.insert(uri))).await;
                }
                return reply::call(
                    era,
                    Method::Subscribe,
                    caller,
                    outcome.map(|()| Object::new()),
                );
            }
            Self::Unsubscribe(session, uri) => {
                session.subscriptions.lock().remove(&uri);
                Box::pin(session.save(|saved| _ = saved.subscriptions.remove(&uri))).await;
            }
            Self::SetLevel(session, level) => {
                *session.log_level.lock() = Some(level);
                Box::pin(session.save(|saved| saved.log_level = Some(level.name().into()))).await;
            }
        }
        Some(Ok(Object::new()))
    }
}

/// Returns whether the surface is one service that has an extension which we do not know.
pub(super) fn relays_extensions(provider: &dyn Provider, caller: &Caller) -> bool {
    let catalog = provider.catalog().borrow().clone();
    caller.has_one_service && catalog.extensions.iter().any(|(id, _)| id != APPS_EXTENSION)
}

/// Checks that the headers of a modern call match its arguments, since a proxy in front of us may
/// have trusted the headers.
async fn check_headers(
    provider: &dyn Provider,
    request: &Request,
    context: &CallContext,
) -> Result<(), String> {
    let caller = context.caller();
    if !caller.retries || request.method != Method::CallTool {
        return Ok(());
    }
    let Some(headers) = &caller.headers else { return Ok(()) };
    let tool = || provider.catalog().borrow().tool(&request.target).cloned();
    let mut known = tool();
    if known.is_none() && !headers.names(mirrored::PREFIX).is_empty() {
        provider.ready(Freshness::Live).await;
        known = tool();
    }
    let marked = known.and_then(|tool| mirrored::of(&tool).ok()).unwrap_or_default();
    marked.iter().try_for_each(|argument| argument.check(&request.params, caller))
}

/// Returns the name, URI or task id that a request targets.
pub(super) fn target(method: &str, params: &Object) -> Option<String> {
    if [tasks::GET, tasks::UPDATE, tasks::CANCEL].contains(&method) {
        return text(params, tasks::ID).ok();
    }
    let (call, _) = CALLS.iter().find(|(_, name)| *name == method)?;
    text(params, call.list().key_field()).ok()
}

/// Rejects ambiguous keys: a server that read one differently could run a call we did not route.
pub(super) fn unambiguous(object: &Object, known: &[&str]) -> Result<(), String> {
    object.ambiguous_key(known).map_or(Ok(()), |key| {
        Err(format!("`{key}` is given twice, or differs from a standard key only in case"))
    })
}

pub(super) fn level(name: Option<&Json>) -> Result<LogLevel, String> {
    let level = name.and_then(|name| LogLevel::named(&name.as_str()?));
    level.ok_or_else(|| "the log level must be one of MCP's, from `debug` to `emergency`".into())
}

fn text(params: &Object, field: &str) -> Result<String, String> {
    params.get_str(field).map(String::from).ok_or_else(|| format!("`{field}` must be a string"))
}

fn read_call(method: Method, era: Era, mut params: Object) -> Result<Request, String> {
    let field = method.list().key_field();
    let target = text(&params, field)?;
    params.retain(|key, value| match key {
        // The connection asks for a task in the way of its server's era.
        tasks::TASK => false,
        // Only a state that we have sealed reaches a server.
        hop::REQUEST_STATE => era == Era::Modern && !value.is_null(),
        "arguments" => !value.is_null(),
        _ => key != field,
    });
    if params.get("arguments").is_some_and(|arguments| !arguments.is_object()) {
        return Err("`arguments` must be an object".into());
    }
    Ok(Request::new(method, target, params))
}

fn read_completion(params: Object) -> Result<Request, String> {
    let reference = params.get_object("ref").ok_or("`ref` must be an object")?;
    unambiguous(&reference, &["type", "name", "uri"])?;
    let kind = reference.get_str("type");
    let known = COMPLETIONS.iter().find(|(_, name, _)| kind.as_deref() == Some(name));
    let &(method, _, field) = known.ok_or("`ref` must be of a prompt or a resource")?;
    Ok(Request::new(method, text(&reference, field)?, params))
}

fn check_cursor(params: &Object) -> Result<(), String> {
    match params.get("cursor") {
        Some(cursor) if !cursor.is_null() && cursor.text() != r#""""# => {
            Err("the cursor is not valid: every list comes on one page".into())
        }
        _ => Ok(()),
    }
}
