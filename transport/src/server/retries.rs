//! Seals and opens `requestState`, which a modern client sends back when it retries with input.
//!
//! A server's own state is sealed inside ours, since the server cannot tell our clients apart. A
//! call that is waiting for an answer cannot be serialized, so it is held here under a number.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use mcpweave_registry_core::{Json, Request};
use mcpweave_replicas::Replicas;
use parking_lot::Mutex;
use rmcp::model::{RequestStateCodec, SealOptions};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::exchange::RunningJob;

const MAX_HELD_CALLS: usize = 10_000;
const HELD: u8 = b'h';
const UPSTREAM: u8 = b's';

pub(super) struct Retries {
    /// `None` if the system could not provide random bytes.
    codec: OnceLock<Option<RequestStateCodec>>,
    /// If this is set, the replicas share the key, and each state names the one that has made it.
    replicas: Option<Arc<Replicas>>,
    lifetime: Duration,
    held: Arc<Mutex<Held>>,
}

#[derive(Default)]
struct Held {
    last_number: u64,
    /// The held calls by number, each with the task that ends it if its client never retries.
    calls: HashMap<u64, (RunningJob, AbortOnDropHandle<()>)>,
}

/// What a state is bound to: it is valid only for this request, caller and route.
pub(super) struct Binding {
    pub(super) route: http::Uri,
    pub(super) token: Option<Arc<str>>,
    pub(super) request: Request,
}

pub(super) enum ResumedState {
    Held(RunningJob),
    Upstream(Json),
}

impl Binding {
    fn text(&self) -> String {
        // A client may serialize the same arguments differently on the retry.
        let arguments = self.request.params.get("arguments");
        let parsed = arguments.map(|json| json.to().unwrap_or_else(|_| Value::from(json.text())));
        let mut arguments = parsed.unwrap_or(json!({}));
        arguments.sort_all_objects();
        let (route, method) = (self.route.path().trim_end_matches('/'), self.request.method);
        json!([route, self.token.as_deref(), format!("{method:?}"), self.request.target, arguments])
            .to_string()
    }
}

impl Retries {
    pub(super) fn new(lifetime: Duration, replicas: Option<Arc<Replicas>>) -> Self {
        Self { codec: OnceLock::new(), replicas, lifetime, held: Arc::default() }
    }

    pub(super) fn seal(&self, upstream_state: &Json, binding: &Binding) -> Result<Json, String> {
        self.seal_as(UPSTREAM, upstream_state.text(), binding)
    }

    /// Keeps a call running until its client retries, and returns the state that resumes it.
    pub(super) fn hold(&self, mut call: RunningJob, binding: &Binding) -> Result<Json, String> {
        let mut held = self.held.lock();
        if held.calls.len() >= MAX_HELD_CALLS {
            return Err(format!("{MAX_HELD_CALLS} calls wait for input, which is the limit"));
        }
        held.last_number += 1;
        let (number, all, lifetime) = (held.last_number, Arc::downgrade(&self.held), self.lifetime);
        let state = self.seal_as(HELD, &json!([self.tag(), number]).to_string(), binding)?;
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(lifetime).await;
            let _expired = all.upgrade().and_then(|all| all.lock().calls.remove(&number));
        });
        call.run_unattended();
        held.calls.insert(number, (call, AbortOnDropHandle::new(expiry)));
        Ok(state)
    }

    pub(super) fn open(&self, state: &Json, binding: &Binding) -> Result<ResumedState, String> {
        let (sealed, codec) = (state.as_str().unwrap_or_default(), self.codec()?);
        let untagged = self
            .replicas
            .as_ref()
            .and_then(|_| sealed.split_once('.'))
            .map_or(&*sealed, |(_, rest)| rest);
        let opened = codec.open_with(untagged, binding.text().as_bytes());
        let content =
            opened.map_err(|error| format!("{error}; call again without `requestState`"))?;
        let resumed = match content.split_first() {
            Some((&HELD, place)) => serde_json::from_slice::<(String, u64)>(place)
                .ok()
                .filter(|(tag, _)| tag == self.tag())
                .and_then(|(_, number)| self.held.lock().calls.remove(&number))
                .map(|(call, _)| ResumedState::Held(call)),
            Some((_, state)) => serde_json::from_slice(state).ok().map(ResumedState::Upstream),
            None => None,
        };
        resumed.ok_or_else(|| {
            "the call of this `requestState` has been resumed already, has expired, or has ended with its gateway".into()
        })
    }

    pub(super) fn cancel_all(&self) {
        let _calls = std::mem::take(&mut self.held.lock().calls);
    }

    fn seal_as(&self, kind: u8, content: &str, binding: &Binding) -> Result<Json, String> {
        let binding = binding.text();
        let options = SealOptions::new().associated_data(binding.as_bytes()).ttl(self.lifetime);
        let sealed = self.codec()?.seal_with(&[&[kind], content.as_bytes()].concat(), &options);
        Ok(Json::string(&format!("{}{sealed}", self.tag())))
    }

    fn tag(&self) -> &str {
        self.replicas.as_deref().map_or("", Replicas::tag)
    }

    fn codec(&self) -> Result<&RequestStateCodec, String> {
        let codec = self.codec.get_or_init(|| {
            if let Some(replicas) = &self.replicas {
                return RequestStateCodec::try_new(replicas.key("request state")).ok();
            }
            let mut key = [0; RequestStateCodec::MIN_KEY_LENGTH];
            getrandom::fill(&mut key).ok()?;
            RequestStateCodec::try_new(key).ok()
        });
        codec.as_ref().ok_or_else(|| "there is no key for `requestState`".into())
    }
}
