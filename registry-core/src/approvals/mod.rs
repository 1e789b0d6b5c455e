//! Holds a call to a marked tool until a person has approved it.
//!
//! An approval is no object that could be reused: the one call that asked for it is waiting, with
//! its arguments, and goes on or ends.

mod stored;
mod waiting;

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::json;
use tokio::{sync::oneshot, time::timeout};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

pub use self::stored::{ApprovalError, Decision, KIND, PendingApproval};
use crate::{
    CallContext, CallError, Caller, Denial, Json, Question,
    config::{Approver, Secret},
    is_within_share,
    monitor::{Actor, Event, EventKind, Monitor},
    storage::{Journal, Store},
};

const MAX_WAITING: usize = 1_000;
/// A person has to be shown all that they approve.
const MAX_ARGUMENT_BYTES: usize = 1024 * 1024;

/// The calls that wait for approval, in all gateways that share a store. Clones share them.
#[derive(Clone)]
pub struct Approvals(Arc<Shared>);

struct Shared {
    store: Arc<dyn Store>,
    journal: Arc<dyn Journal>,
    monitor: Monitor,
    /// How long a call waits.
    wait: Duration,
    /// Returns this process's gateway id in the journal, if it has one.
    gateway: Box<dyn Fn() -> Option<u64> + Send + Sync>,
    /// Owns the removal of a request whose call has ended.
    tasks: TaskTracker,
    /// This process's waiting calls, by id.
    waiting: Mutex<HashMap<String, Waiter>>,
    follower: OnceLock<AbortOnDropHandle<()>>,
}

struct Waiter {
    /// The key of the caller's identity, if it has one.
    caller: Option<Arc<str>>,
    /// Takes an operator's decision, or `None` if the request has been deleted.
    decided: Option<oneshot::Sender<Option<Decision>>>,
}

/// A call that needs approval.
#[derive(Debug)]
#[non_exhaustive]
pub struct ApprovalRequest<'a> {
    /// The tool, by its service's own name for it, or a workflow.
    pub tool: &'a str,
    /// The tool's service.
    pub service: Option<&'a str>,
    /// The arguments, as the tool will get them.
    pub arguments: Option<&'a Json>,
    /// Credentials in the arguments that are not the caller's own, and so are not shown.
    pub secrets: &'a [Secret],
    /// Who is asked.
    pub approver: Approver,
}

impl<'a> ApprovalRequest<'a> {
    /// Creates a request for a call that belongs to no service.
    pub fn new(tool: &'a str, arguments: Option<&'a Json>, approver: Approver) -> Self {
        Self { tool, service: None, arguments, secrets: &[], approver }
    }

    fn shown_arguments(&self) -> Result<Json, CallError> {
        let mut text = self.arguments.map_or("{}", Json::text).to_owned();
        if text.len() > MAX_ARGUMENT_BYTES {
            return Err(self.refusal("its arguments are over 1 MiB, which is too much to show"));
        }
        for secret in self.secrets.iter().filter(|it| !it.expose().is_empty()) {
            let quoted = Json::string(secret.expose());
            text = text.replace(&quoted.text()[1..quoted.text().len() - 1], Secret::MASK);
        }
        // Masking a number leaves text that is no longer JSON.
        Ok(Json::parse(&*text).unwrap_or_else(|_| Json::string(&text)))
    }

    fn refusal(&self, reason: impl fmt::Display) -> CallError {
        CallError::denied(
            Denial::NotApproved,
            format!("{self} needs a person's approval, and {reason}; the call did not run"),
        )
    }
}

impl fmt::Display for ApprovalRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.tool)?;
        self.service.iter().try_for_each(|service| write!(f, " of {service}"))
    }
}

/// A waiting call's place among the others. Dropping it audits how the wait ended.
struct Place<'a> {
    approvals: &'a Approvals,
    id: String,
    /// The event for the end of the wait, without its outcome.
    event: Event,
    /// `None` if an operator has decided, which the store's audit has recorded.
    outcome: Option<&'static str>,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.approvals.0.waiting.lock().remove(&self.id);
        if let Some(outcome) = self.outcome {
            self.audit(outcome);
        }
    }
}

impl Place<'_> {
    fn audit(&self, outcome: &str) {
        let mut event =
            Event::new(EventKind::Approval, self.event.actor.clone(), &self.event.target, outcome);
        event.details = self.event.details.clone();
        self.approvals.0.monitor.audit(event);
    }
}

impl fmt::Debug for Approvals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Approvals")
    }
}

impl Approvals {
    pub(crate) fn new(
        (store, journal): (Arc<dyn Store>, Arc<dyn Journal>),
        monitor: Monitor,
        wait: Duration,
        gateway: impl Fn() -> Option<u64> + Send + Sync + 'static,
        tasks: TaskTracker,
    ) -> Self {
        let (gateway, waiting, follower) = (Box::new(gateway), Mutex::default(), OnceLock::new());
        Self(Arc::new(Shared { store, journal, monitor, wait, gateway, tasks, waiting, follower }))
    }

    /// Returns once a person has approved the call. It fails if they refuse, if nobody decides in
    /// time, or if the caller cancels or leaves.
    pub async fn obtain(
        &self,
        request: ApprovalRequest<'_>,
        context: &CallContext,
    ) -> Result<(), CallError> {
        let (arguments, wait) = (request.shown_arguments()?, self.0.wait);
        let (mut place, decided) = self.take_place(&request, context.caller())?;
        place.audit("requested");
        let _waiting = context.wait_for_person();
        let deciding = async {
            if request.approver == Approver::Caller
                && let Some(decision) = ask_caller(&request, &arguments, context).await?
            {
                return Ok((decision, Some(decision.as_str())));
            }
            let pending = PendingApproval::new(
                &place.id,
                &request,
                arguments,
                context.caller(),
                wait,
                (self.0.gateway)(),
            );
            let decision = self.wait_for_operator(pending, decided, context).await;
            Ok((decision.map_err(|reason| request.refusal(reason))?, None))
        };
        let outcome = tokio::select! {
            biased;
            () = context.caller_left() => return Err(request.refusal("its caller has left")),
            outcome = context.bound(Duration::MAX, async { Ok(timeout(wait, deciding).await) }) => outcome?,
        };
        let Ok(outcome) = outcome else {
            place.outcome = Some("expired");
            return Err(request.refusal(format_args!("nobody gave it within {wait:?}")));
        };
        let decision;
        (decision, place.outcome) = outcome?;
        match decision {
            Decision::Allowed => Ok(()),
            Decision::Denied => Err(request.refusal("it was denied")),
        }
    }

    fn take_place(
        &self,
        request: &ApprovalRequest<'_>,
        caller: &Caller,
    ) -> Result<(Place<'_>, oneshot::Receiver<Option<Decision>>), CallError> {
        let (mut waiting, key) =
            (self.0.waiting.lock(), caller.identity.as_ref().map(|it| it.key.clone()));
        let own = waiting.values().filter(|it| key.is_some() && it.caller == key).count();
        if !is_within_share(own, MAX_WAITING.saturating_sub(waiting.len())) {
            return Err(request.refusal("too many calls are waiting for one"));
        }
        let (id, (sender, decided)) =
            (format!("{:010x}", fastrand::u64(..1 << 40)), oneshot::channel());
        waiting.insert(id.clone(), Waiter { caller: key, decided: Some(sender) });
        let event = Event::new(EventKind::Approval, Actor::of(caller), request.tool, "")
            .with("id", &id)
            .with("service", request.service)
            .with("surface", &caller.surface);
        Ok((Place { approvals: self, id, event, outcome: Some("withdrawn") }, decided))
    }
}

/// Returns the caller's decision, or `None` if their client cannot ask them.
async fn ask_caller(
    request: &ApprovalRequest<'_>,
    arguments: &Json,
    context: &CallContext,
) -> Result<Option<Decision>, CallError> {
    if !context.caller().can_elicit(false) {
        return Ok(None);
    }
    let params = json!({
        "message": format!("Allow this call of {request}?\n\n{}", stored::visible(arguments.text())),
        "requestedSchema": {"type": "object", "properties": {}},
    });
    let question =
        Question::new("approval", "elicitation/create", params.try_into().unwrap_or_default());
    match context.ask(question).await {
        Ok(answer) if answer.get_str("action").as_deref() == Some("accept") => {
            Ok(Some(Decision::Allowed))
        }
        Ok(_) => Ok(Some(Decision::Denied)),
        Err(CallError::Cancelled) => Err(CallError::Cancelled),
        Err(_) => Ok(None),
    }
}
