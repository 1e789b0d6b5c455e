use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{ApprovalRule, ListKind, Trail};
use crate::{Json, Object, config::Secret};

const METHOD_NOT_FOUND: i32 = -32601;

/// The MCP method of a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Method {
    /// `tools/call`
    CallTool,
    /// `prompts/get`
    GetPrompt,
    /// `resources/read`
    ReadResource,
    /// `completion/complete`, for a prompt. The target stands for `ref`.
    CompletePrompt,
    /// `completion/complete`, for a resource template. The target stands for `ref`.
    CompleteResource,
    /// Subscribes to a resource until the future is dropped. The caller receives
    /// [notifications](super::Notice), and there is no result.
    Subscribe,
    /// A request of an extension that the gateway does not know. The target is its method.
    Extension,
    /// Like `Extension`, for a notification. The result is empty.
    ExtensionNotice,
}

impl Method {
    /// Returns whether a request of this method counts against a rate.
    pub fn is_counted(self) -> bool {
        matches!(self, Self::CallTool | Self::GetPrompt | Self::ReadResource | Self::Extension)
    }

    /// Returns the list that contains the targets of this method.
    pub fn list(self) -> ListKind {
        match self {
            Self::CallTool | Self::Extension | Self::ExtensionNotice => ListKind::Tools,
            Self::GetPrompt | Self::CompletePrompt => ListKind::Prompts,
            Self::ReadResource | Self::Subscribe => ListKind::Resources,
            Self::CompleteResource => ListKind::ResourceTemplates,
        }
    }
}

/// A request to a provider.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Request {
    /// The MCP method.
    pub method: Method,
    /// The tool's or prompt's name, or the resource's URI.
    pub target: String,
    /// The other parameters, such as `arguments`. `_meta` is in the call's context.
    pub params: Object,
    /// Credentials in `params` that are not the caller's own, for the service's log to mask.
    pub secrets: Vec<Secret>,
    /// Whether a program reads the result, in which case JSON is the preferred format.
    pub wants_data: bool,
    /// Whether an app's view makes the call, and so needs the result as the server gives it.
    pub is_from_view: bool,
    /// Whether the caller has not approved destructive calls. Tools that call other tools check it.
    pub refuses_destruction: bool,
    /// The tools that may not run as the [backing](super::Definition::backing_tool) of a resource.
    pub forbidden_tools: Vec<String>,
    /// Marks tools for approval, beside those that their service's entry marks.
    pub approval_rule: Option<Arc<dyn ApprovalRule>>,
    /// Collects routing details for the call record. It is set only while the call is recorded.
    #[doc(hidden)]
    pub trail: Option<Arc<Trail>>,
}

impl Request {
    /// Creates a request with any method and parameters.
    pub fn new(method: Method, target: impl Into<String>, params: Object) -> Self {
        Self {
            method,
            target: target.into(),
            params,
            secrets: Vec::new(),
            wants_data: false,
            is_from_view: false,
            refuses_destruction: false,
            forbidden_tools: Vec::new(),
            approval_rule: None,
            trail: None,
        }
    }

    /// Creates a request that calls `tool`.
    pub fn call_tool(tool: impl Into<String>, arguments: Json) -> Self {
        Self::new(Method::CallTool, tool, Object::new().with("arguments", arguments))
    }

    /// Makes the call record name `tool` instead of the tool that forwarded the call to it.
    pub fn record_as(&self, tool: &str) {
        if let Some(trail) = &self.trail {
            trail.forwarded_to.get_or_init(|| tool.to_owned());
        }
    }
}

/// Why a request has no result. A tool that ran and failed does have a result, with `isError`.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// Nothing of that name is served, and nothing ran.
    #[error("unknown {} `{target}`{}", kind.noun(), hint.as_deref().map_or(String::new(), |hint| format!("; {hint}")))]
    #[non_exhaustive]
    NotFound {
        /// The kind of item that was requested.
        kind: ListKind,
        /// The requested name or URI.
        target: String,
        /// A similar name, or a service that might have had the item.
        hint: Option<String>,
    },
    /// The other side answered with this JSON-RPC error object.
    #[error("{}", .0.get_str("message").unwrap_or_else(|| .0.to_string().into()))]
    Refused(Object),
    /// The other side cannot be reached, or did not answer properly.
    #[error("{0}")]
    Unavailable(String),
    /// The connection is lost, and the call is known not to have run, so it may be sent again.
    #[error("{0}")]
    NotExecuted(String),
    /// The caller's own process or session with a service has ended. The request was not sent.
    #[error(
        "{service} has lost your session's state, since {cause}; this call did not run, and the next one starts afresh"
    )]
    StateLost {
        /// The service that was called.
        service: String,
        /// Why the process or session ended.
        cause: String,
    },
    /// A limit is reached. The request was not sent.
    #[error("{service} is busy: it has {limit} {unit}, which is the limit; try again later")]
    Busy {
        /// The service that was called.
        service: String,
        /// The most that the service may have at once.
        limit: usize,
        /// What the limit counts, such as `calls in flight`.
        unit: &'static str,
    },
    /// The gateway does not let the caller make this call now. The request was not sent.
    #[error("{message}")]
    #[non_exhaustive]
    Denied {
        /// The rule that the call did not pass.
        denial: Denial,
        /// What the caller is told.
        message: String,
    },
    /// There was neither a result nor progress for this long.
    #[error("no answer within {0:?}; the call was cancelled, but may have had its effect")]
    TimedOut(Duration),
    /// The caller cancelled.
    #[error("the call was cancelled")]
    Cancelled,
}

/// Why the gateway does not let a call through.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Denial {
    /// The caller has reached its rate, and may call again after this time.
    CallerRate(Duration),
    /// The service has reached its rate.
    ServiceRate,
    /// The caller has its share of the service's calls or processes.
    Share,
    /// The request lacks a header that the service must be sent.
    MissingHeader,
    /// Nobody has approved the call.
    NotApproved,
    /// The caller has to sign in to the service first.
    NeedsLogin,
}

impl Denial {
    /// Returns the name under which the audit has this reason.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::CallerRate(_) => "caller_rate",
            Self::ServiceRate => "service_rate",
            Self::Share => "share",
            Self::MissingHeader => "missing_header",
            Self::NotApproved => "not_approved",
            Self::NeedsLogin => "needs_login",
        }
    }
}

impl CallError {
    /// Returns the error for a call that the gateway does not let through.
    pub fn denied(denial: Denial, message: impl Into<String>) -> Self {
        Self::Denied { denial, message: message.into() }
    }

    /// Returns the error for a caller who has reached its `rate`, and has to `wait`.
    pub fn over_rate(rate: &crate::Rate, wait: Duration) -> Self {
        let (limit, seconds) = (rate.limit(), wait.as_secs() + 1);
        Self::denied(
            Denial::CallerRate(wait),
            format!(
                "you have reached your rate limit of {limit} calls a minute; this call did not run, so try again in {seconds} s"
            ),
        )
    }
    /// Returns the error for a caller that cannot answer a request of this `method`.
    pub fn cannot_answer(method: &str) -> Self {
        Self::Unavailable(format!("the caller cannot answer `{method}`"))
    }

    /// Returns the error for a connection that failed for `reason` after the request was sent.
    pub fn unanswered(reason: impl std::fmt::Display) -> Self {
        Self::Unavailable(format!("{reason}; the call may have had its effect"))
    }

    /// Returns the error for a `service` that has reached its `limit` of `unit`.
    pub fn busy(service: impl Into<String>, limit: usize, unit: &'static str) -> Self {
        Self::Busy { service: service.into(), limit, unit }
    }

    /// Returns the error for a provider that does not support the method of `request`.
    pub fn unsupported(request: &Request) -> Self {
        let lacks = match request.method {
            Method::Subscribe => "does not support subscriptions",
            Method::CompletePrompt | Method::CompleteResource => "does not support completions",
            Method::Extension | Method::ExtensionNotice => {
                return Self::no_method(&format!("method not found: `{:.200}`", request.target));
            }
            _ => return Self::not_found(request, None),
        };
        Self::no_method(&format!("the service that has `{}` {lacks}", request.target))
    }

    /// Returns JSON-RPC's error for a method that does not exist.
    pub fn no_method(message: &str) -> Self {
        let code = serde_json::Value::from(METHOD_NOT_FOUND).into();
        Self::Refused(Object::new().with("code", code).with("message", Json::string(message)))
    }

    /// Returns the error for a `request` whose target is not served.
    pub fn not_found(request: &Request, hint: Option<String>) -> Self {
        Self::NotFound { kind: request.method.list(), target: request.target.clone(), hint }
    }
}
