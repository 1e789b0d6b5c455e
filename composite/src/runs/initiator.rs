//! The caller who started a paused run, and as whom it resumes. Journals depend on this format.
//!
//! The values of forwarded headers are never stored. A run that needs them waits until its caller
//! sends them again.

use std::{collections::BTreeSet, sync::Arc};

use mcpweave_registry_core::{
    CallContext, Caller, CallerHeaders, Identity, Registry,
    config::{Diagnostic, Secret},
};
use mcpweave_workflow::model::secrets;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::BoundWorkflow;
use crate::Error;

#[derive(Serialize, Deserialize)]
pub(crate) struct Initiator {
    name: Option<String>,
    surface: Option<String>,
    token: Option<String>,
    has_personal_token: bool,
    #[serde(default)]
    identity: Option<Arc<Identity>>,
    /// `None` in a run that an earlier release has paused.
    #[serde(default)]
    is_remote: Option<bool>,
    /// A (service, header name) pair for each of the caller's headers that was forwarded.
    forwarded: BTreeSet<(String, String)>,
    /// A digest of those headers' values, which identifies a caller who has no personal token.
    sha256: String,
}

impl Initiator {
    pub(super) fn new(caller: &Caller, bound: &BoundWorkflow, run_id: &str) -> Self {
        let mut forwarded = bound.forwarding();
        forwarded.retain(|(_, name)| header(caller, name).is_some());
        // The token id of an unverified header is an unsalted digest of it, so it is not stored.
        let keeps_token = caller.has_personal_token || forwarded.is_empty();
        Self {
            name: caller.name.as_deref().map(Into::into),
            surface: caller.surface.as_deref().map(Into::into),
            token: caller.token.as_deref().filter(|_| keeps_token).map(Into::into),
            has_personal_token: caller.has_personal_token,
            identity: caller.identity.clone(),
            is_remote: Some(caller.is_remote),
            sha256: digest(&forwarded, caller, run_id).unwrap_or_default(),
            forwarded,
        }
    }

    /// Checks whether `caller` started the run and has all the headers that it needs.
    pub(crate) fn is(&self, caller: &Caller, run_id: &str) -> bool {
        let Some(sha256) = digest(&self.forwarded, caller, run_id) else { return false };
        match self.has_personal_token || self.forwarded.is_empty() {
            // A forwarded access token may have been renewed since.
            true => self.token.as_deref() == caller.token.as_deref(),
            false => self.sha256 == sha256,
        }
    }

    /// Fails if a step would now run as its service's own user, and not as the caller.
    pub(crate) fn check_forwarding(&self, bound: &BoundWorkflow) -> Result<(), Diagnostic> {
        let now = bound.forwarding();
        self.forwarded.difference(&now).next().map_or(Ok(()), |(service, name)| {
            let problem =
                format!("the run began with its caller's `{name}`, which {service} no longer gets");
            Err(Diagnostic::error(problem).with_fix("restore `forward_headers`, or reject the run"))
        })
    }

    /// Fails if the run would go on as a caller who has since been blocked or revoked, or has lost their grant.
    pub(crate) async fn check_access(&self, registry: &Registry) -> Result<(), Error> {
        let Some(caller) = &self.identity else { return Ok(()) };
        let (problem, fix) = if registry.is_shut_out(caller).await? {
            ("which has been blocked or revoked", "reject it")
        } else if registry.has_lost_grant(caller, self.surface.as_deref()).await? {
            ("whose grant has been revoked", "grant it again, or reject the run")
        } else {
            return Ok(());
        };
        Err(Diagnostic::error(format!("the run belongs to {caller}, {problem}"))
            .with_fix(fix)
            .into())
    }

    /// Returns the context for the run when `context` resumes it, or `None` if the run must wait
    /// for its original caller.
    pub(super) fn context(&self, context: &CallContext, run_id: &str) -> Option<CallContext> {
        let mut caller = context.caller().clone();
        if !self.is(&caller, run_id) {
            if !self.forwarded.is_empty() {
                return None;
            }
            // The approver gets progress and questions, but the run must not use their identity.
            (caller.session, caller.token) = (None, self.token.as_deref().map(Into::into));
            caller.has_personal_token = self.has_personal_token;
            (caller.identity, caller.is_absent) = (self.identity.clone(), true);
        }
        caller.is_remote = self.is_remote.unwrap_or(self.token.is_some());
        let headers = self.forwarded.iter();
        let headers = headers.filter_map(|(_, name)| Some((name.clone(), header(&caller, name)?)));
        let origin =
            caller.headers.as_ref().filter(|_| !caller.is_absent).and_then(|it| it.origin());
        caller.headers = Some(Arc::new(Forwarded(headers.collect(), origin)));
        caller.name = self.name.as_deref().map(Into::into);
        caller.surface = self.surface.as_deref().map(Into::into);
        Some(context.clone().with_caller(caller))
    }
}

fn header(caller: &Caller, name: &str) -> Option<Secret> {
    caller.headers.as_ref()?.get(name)
}

/// Returns a salted digest of the forwarded headers, or `None` if the caller lacks one.
fn digest(forwarded: &BTreeSet<(String, String)>, caller: &Caller, salt: &str) -> Option<String> {
    let values = forwarded.iter().map(|(_, name)| Some(header(caller, name)?.expose().to_owned()));
    Some(secrets::digest(&json!([salt, values.collect::<Option<Vec<_>>>()?])))
}

/// The headers that a run began with, and no others, and the gateway's origin if its caller is present.
#[derive(Debug)]
struct Forwarded(Vec<(String, Secret)>, Option<String>);

impl CallerHeaders for Forwarded {
    fn origin(&self) -> Option<String> {
        self.1.clone()
    }
    fn get(&self, name: &str) -> Option<Secret> {
        self.0.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, it)| it.clone())
    }
}
