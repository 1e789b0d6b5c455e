//! Which requests take the relay path, and what they ask for.

use std::sync::Arc;

use mcpweave_registry_core::{Caller, Json, Object, Request};

use super::session::Session;
use crate::wire::{
    hop::{self, Era},
    message::{self, INVALID_PARAMS},
    methods::{CALLS, LISTS, List},
};

pub(super) struct Relayed {
    pub(super) id: Json,
    pub(super) era: Era,
    /// The revision that the request names itself. Without one, it relies on a session.
    pub(super) version: Option<String>,
    pub(super) caller: Caller,
    pub(super) progress_token: Option<Json>,
    /// The part of `_meta` that is passed on.
    pub(super) meta: Object,
    pub(super) job: Job,
}

pub(super) enum Job {
    List(&'static List),
    Call(Request),
    /// The parameters are wrong.
    Refuse {
        error: Object,
        target: Option<String>,
    },
}

impl Job {
    /// The name or URI that the request is about.
    pub(super) fn target(&self) -> Option<&str> {
        match self {
            Self::List(_) => None,
            Self::Call(request) => Some(&request.target),
            Self::Refuse { target, .. } => target.as_deref(),
        }
    }
}

impl Relayed {
    /// `None` if the request is not for this path, or is of no era: rmcp knows what to say then.
    pub(super) fn read(
        id: Json,
        method: &str,
        mut params: Object,
        session: Option<&Arc<Session>>,
    ) -> Option<Self> {
        let call = CALLS.iter().find(|(_, name)| *name == method).map(|&(call, _)| call);
        let list = LISTS.iter().find(|list| list.method == method);
        if call.is_none() && list.is_none() {
            return None;
        }
        let mut ambiguous = ambiguity(&params, &["name", "uri", "arguments", hop::META]);
        let mut meta = match params.remove(hop::META).filter(|meta| !meta.is_null()) {
            Some(meta) => meta.to_object()?,
            None => Object::new(),
        };
        ambiguous = ambiguous.or_else(|| ambiguity(&meta, &[hop::PROGRESS_TOKEN]));

        let version = meta.get_str(hop::PROTOCOL_VERSION).map(String::from);
        let mut caller = Caller::default();
        caller.session = session.map(|session| session.id.clone());
        let (era, capabilities) = match &version {
            Some(version) => {
                (Era::of(version)?, meta.get(hop::CLIENT_CAPABILITIES).filter(|it| it.is_object())?)
            }
            None => (Era::Legacy, session?.capabilities()?),
        };
        (caller.capabilities, caller.retries) = (Some(capabilities.clone()), era == Era::Modern);
        let progress_token = meta.remove(hop::PROGRESS_TOKEN).filter(message::is_id);
        hop::strip_reserved(&mut meta);

        let field = call.map(|call| call.list().key_field());
        let target = field.and_then(|field| params.remove(field)?.as_str().map(String::from));
        let problem = ambiguous.or_else(|| match field {
            Some(field) if target.is_none() => Some(format!("`{field}` must be a string")),
            Some(_) => tidy_call(&mut params).err(),
            None => check_cursor(&params).err(),
        });
        let job = match (problem, call) {
            (Some(problem), _) => {
                Job::Refuse { error: message::error(INVALID_PARAMS, &problem), target }
            }
            (None, Some(call)) => Job::Call(Request::new(call, target?, params)),
            (None, None) => Job::List(list?),
        };
        Some(Self { id, era, version, caller, progress_token, meta, job })
    }
}

/// A server that read such a key otherwise than we do could run what we did not route.
fn ambiguity(object: &Object, known: &[&str]) -> Option<String> {
    let key = object.ambiguous_key(known)?;
    Some(format!("`{key}` is given twice, or differs from a standard key only in case"))
}

fn tidy_call(params: &mut Object) -> Result<(), String> {
    match params.get("arguments") {
        Some(arguments) if arguments.is_null() => _ = params.remove("arguments"),
        Some(arguments) if !arguments.is_object() => {
            return Err("`arguments` must be an object".into());
        }
        _ => {}
    }
    // Tasks are not advertised, so the call is to be answered in the ordinary way.
    params.remove("task");
    Ok(())
}

fn check_cursor(params: &Object) -> Result<(), String> {
    match params.get("cursor") {
        Some(cursor) if !cursor.is_null() && cursor.text() != r#""""# => {
            Err("the cursor is not valid: every list comes on one page".into())
        }
        _ => Ok(()),
    }
}
