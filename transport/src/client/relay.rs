//! Sends requests to a server as raw JSON, and runs the rounds of `input_required`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures_util::future::try_join_all;
use http::HeaderMap;
use mcpweave_jsonrpc::message::{self, HEADER_MISMATCH, UNSUPPORTED_VERSION};
use mcpweave_registry_core::{
    APPS_EXTENSION, CallContext, CallError, Caller, Json, Object, Question,
};
use tokio_util::task::TaskTracker;

use super::{FIRST_RELAY_ID, Outbound, Wire, inbound::Inbound};
use crate::protocol::{
    hop::{self, Era},
    tasks,
};

const MAX_ROUNDS: usize = 100;
const MAX_QUESTIONS_IN_A_ROUND: usize = 64;
/// A round with no question is a server's way to say "not yet".
const PAUSE_AFTER_EMPTY_ROUND: Duration = Duration::from_millis(250);

/// Puts requests into the form that one server's revision of MCP asks for.
pub(super) struct Relay {
    pub(super) wire: Arc<dyn Wire>,
    pub(super) inbound: Arc<Inbound>,
    pub(super) era: Era,
    /// The `_meta` fields that identify us in a modern request.
    client_meta: Object,
    /// The whole `_meta` for the common case of a caller with no capabilities and no log level.
    plain_meta: Json,
    /// The context of our own requests. It declares the extensions that a server's lists depend on.
    own_context: CallContext,
    /// The requests that cancel tasks, which no caller waits for.
    pub(super) cancellations: TaskTracker,
    next_id: AtomicU64,
}

/// The parts of a caller's request that are the same in every round.
pub(super) struct Call<'a> {
    pub(super) method: &'a str,
    /// The name or URI that the request targets, if a header has to repeat it.
    pub(super) target: Option<&'a str>,
    pub(super) headers: HeaderMap,
    pub(super) context: &'a CallContext,
    /// Whether the server may answer with a task.
    pub(super) takes_task: bool,
}

impl Relay {
    pub(super) fn new(wire: Arc<dyn Wire>, inbound: Arc<Inbound>, version: &str) -> Self {
        let client_meta = Object::new()
            .with(hop::PROTOCOL_VERSION, Json::string(version))
            .with(hop::CLIENT_INFO, serde_json::json!(hop::identity()).into());
        let era = Era::of(version).unwrap_or(Era::Legacy);
        let none = Json::from(&Object::new());
        let plain_meta = Json::from(&client_meta.clone().with(hop::CLIENT_CAPABILITIES, none));
        let mut caller = Caller::default();
        caller.capabilities =
            Some(Json::from(&Object::new().with("extensions", inbound.extensions.clone())));
        caller.has_one_service = true;
        Self {
            own_context: CallContext::new().with_caller(caller),
            cancellations: TaskTracker::new(),
            wire,
            inbound,
            era,
            client_meta,
            plain_meta,
            next_id: AtomicU64::new(FIRST_RELAY_ID),
        }
    }

    /// Sends a request of our own.
    pub(super) async fn send(&self, method: &str, params: Object) -> Result<Object, CallError> {
        let (headers, context) = (HeaderMap::new(), &self.own_context);
        self.send_for(&Call { method, target: None, headers, context, takes_task: false }, params)
            .await
    }

    /// Sends a request of our own, with the headers and capabilities of a caller.
    pub(super) async fn send_for(
        &self,
        call: &Call<'_>,
        mut params: Object,
    ) -> Result<Object, CallError> {
        self.exchange(self.next_id(), call, &mut params).await
    }

    /// Sends a caller's request. If the server needs input and the caller cannot retry with it,
    /// this asks the caller for the input and retries.
    pub(super) async fn call(
        self: &Arc<Self>,
        call: &Call<'_>,
        mut params: Object,
    ) -> Result<Object, CallError> {
        if call.context.caller().retries {
            return self.round(call, &mut params).await;
        }
        for _ in 0..MAX_ROUNDS {
            let result = self.round(call, &mut params).await?;
            if !hop::needs_input(&result) {
                return Ok(result);
            }
            let answers = Box::pin(answers(&result, call.context)).await?;
            params.retain(|key, _| !matches!(key, hop::INPUT_RESPONSES | hop::REQUEST_STATE));
            match answers.is_empty() {
                true => tokio::time::sleep(PAUSE_AFTER_EMPTY_ROUND).await,
                false => params.set(hop::INPUT_RESPONSES, Json::from(&answers)),
            }
            if let Some(state) = result.get(hop::REQUEST_STATE) {
                params.set(hop::REQUEST_STATE, state.clone());
            }
        }
        Err(CallError::Unavailable(format!(
            "it still needs input after the limit of {MAX_ROUNDS} rounds"
        )))
    }

    async fn round(
        self: &Arc<Self>,
        call: &Call<'_>,
        params: &mut Object,
    ) -> Result<Object, CallError> {
        let id = self.next_id();
        let may_log = self.era == Era::Legacy || call.context.caller().log_level.is_some();
        let open = self.inbound.callers.enter(id, call.context, may_log);
        let mut outcome = self.exchange(id, call, params).await;
        if let Some(task) = outcome
            .as_ref()
            .ok()
            .and_then(|it| super::tasks::created(self.era, call.takes_task, it))
        {
            open.note_task();
            outcome = Box::pin(super::tasks::follow(self, task, call.context)).await;
        }
        open.answered();
        let Inbound { log, stale, .. } = &*self.inbound;
        // A server that refuses credentials may quote them, and the caller must not see them.
        match outcome {
            Ok(result) if result.is_error() => Ok(log.masked(result)),
            Err(CallError::Refused(refusal)) => {
                for elicitation in message::required_elicitations(&refusal) {
                    self.inbound.note_elicitation(&elicitation, call.context);
                }
                let code = message::error_code(&refusal);
                let error = CallError::Refused(log.masked(refusal));
                // These are about our request, but the caller would take them for its own.
                if let Some(HEADER_MISMATCH | UNSUPPORTED_VERSION) = code {
                    stale.mark_all();
                    return Err(CallError::Unavailable(format!(
                        "it seems to have changed, and refused the call: {error}"
                    )));
                }
                Err(error)
            }
            Err(CallError::Unavailable(reason)) => Err(CallError::Unavailable(log.clean(&reason))),
            outcome => outcome,
        }
    }

    fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    fn meta(&self, id: u64, call: &Call<'_>) -> Option<Json> {
        let context = call.context;
        let (mut meta, caller) = (context.meta().clone(), context.caller());
        if context.wants_progress() && !call.method.starts_with("tasks/") {
            meta.set(hop::PROGRESS_TOKEN, id.into());
        }
        if self.era == Era::Modern {
            let offers_nothing = caller.capabilities.as_ref().is_none_or(|it| it.text() == "{}");
            if meta.is_empty() && offers_nothing && caller.log_level.is_none() && !call.takes_task {
                return Some(self.plain_meta.clone());
            }
            self.client_meta.iter().for_each(|(key, value)| meta.set(key, value.clone()));
            let offered = capabilities(caller, self.inbound.callers.private, call.takes_task);
            meta.set(hop::CLIENT_CAPABILITIES, offered);
            if let Some(level) = caller.log_level {
                meta.set(hop::LOG_LEVEL, Json::string(level.name()));
            }
        }
        (!meta.is_empty()).then(|| Json::from(&meta))
    }

    async fn exchange(
        &self,
        id: u64,
        call: &Call<'_>,
        params: &mut Object,
    ) -> Result<Object, CallError> {
        let &Call { method, target, ref headers, context, .. } = call;
        self.meta(id, call).into_iter().for_each(|meta| params.set(hop::META, meta));
        let message = message::request(&id.into(), method, params);
        let request = Outbound { id, method, target, headers, message };
        let mut result = self.wire.exchange(request, context).await?;
        hop::strip(&mut result);
        Ok(result)
    }
}

/// Returns the caller's capabilities that a server may use. Roots are offered only on a private
/// connection, since a shared filesystem server would use one client's roots for all clients.
pub(super) fn capabilities(caller: &Caller, private: bool, takes_task: bool) -> Json {
    let mut declared = caller.capabilities.as_ref().and_then(Json::to_object).unwrap_or_default();
    declared.retain(|name, _| {
        matches!(name, "elicitation" | "sampling") || (private && name == "roots")
    });
    let mut extensions = caller.extensions();
    extensions
        .retain(|id, _| id == APPS_EXTENSION || (caller.has_one_service && id != tasks::EXTENSION));
    if takes_task {
        extensions.set(tasks::EXTENSION, Json::from(&Object::new()));
    }
    if !extensions.is_empty() {
        declared.set("extensions", Json::from(&extensions));
    }
    Json::from(&declared)
}

/// Puts the questions of an `input_required` result to the caller, all at once.
async fn answers(result: &Object, context: &CallContext) -> Result<Object, CallError> {
    let asking = questions(result)?.into_iter().map(|question| answer(question, context));
    let answers = try_join_all(asking).await?.into_iter();
    Ok(answers.fold(Object::new(), |all, (key, answer)| all.with(&key, answer)))
}

/// Reads the `inputRequests` of a result or a task.
pub(super) fn questions(result: &Object) -> Result<Vec<Question>, CallError> {
    let requests = result.get_object(hop::INPUT_REQUESTS).unwrap_or_default();
    if requests.iter().count() > MAX_QUESTIONS_IN_A_ROUND {
        let reason =
            format!("it asks more than the limit of {MAX_QUESTIONS_IN_A_ROUND} questions at once");
        return Err(CallError::Unavailable(reason));
    }
    let mut questions = Vec::new();
    for (key, request) in requests.iter() {
        let key: String = serde_json::from_str(&format!("\"{key}\"")).unwrap_or_default();
        let request = request.to_object().unwrap_or_default();
        let method = request.get_str("method").unwrap_or_default();
        questions.push(Question::new(
            key,
            method,
            request.get_object("params").unwrap_or_default(),
        ));
    }
    Ok(questions)
}

/// Returns the key of `question`, and the caller's answer.
pub(super) async fn answer(
    question: Question,
    context: &CallContext,
) -> Result<(String, Json), CallError> {
    let (key, method) = (question.key.clone(), question.method.clone());
    match context.ask(question).await {
        Ok(answer) => Ok((key, Json::from(&answer))),
        Err(refusal @ CallError::Refused(_)) => {
            Err(CallError::Unavailable(format!("the caller refused `{method}`: {refusal}")))
        }
        Err(error) => Err(error),
    }
}
