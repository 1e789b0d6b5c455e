//! Converts a provider's answers to the form of the client's era.

use std::borrow::Cow;

use mcpweave_jsonrpc::message::{
    self, INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND, MISSING_CAPABILITY, Outcome,
    URL_ELICITATION_REQUIRED,
};
use mcpweave_registry_core::{
    CallError, Caller, Catalog, Definition, Json, ListKind, Method, Object, Question, TaskSupport,
};
use serde_json::json;

use super::questions;
use crate::protocol::{
    hop::{self, Era},
    methods::{self, List},
};

const LEGACY_RESOURCE_NOT_FOUND: i32 = -32002;
const CACHE_SCOPE: &str = "cacheScope";
const OUTPUT_SCHEMA: &str = "outputSchema";
const STRUCTURED: &str = "structuredContent";

pub(super) fn list(era: Era, list: &List, catalog: &Catalog, caller: &Caller) -> Object {
    let definitions = catalog.list(list.kind).iter();
    let items = if list.kind == ListKind::Tools {
        // A client that knows no apps would show a view's tools to the model.
        let hosts_apps = caller.hosts_apps();
        let view_tools = catalog.view_tools.iter().filter(|_| hosts_apps);
        let listed =
            definitions.filter(|tool| hosts_apps || tool.is_for_models()).chain(view_tools);
        let knows_tasks = caller
            .capabilities
            .as_ref()
            .and_then(Json::to_object)
            .is_some_and(|it| it.get("tasks").is_some());
        let tools = listed.map(|tool| match era {
            Era::Legacy => legacy_tool(tool, knows_tasks),
            Era::Modern => Cow::Borrowed(tool.body()),
        });
        Json::array(tools.collect::<Vec<_>>().iter().map(|tool| &**tool))
    } else {
        Json::array(definitions.map(Definition::body))
    };
    with_hop_fields(era, true, Object::new().with(list.field, items))
}

fn legacy_tool(definition: &Definition, knows_tasks: bool) -> Cow<'_, Object> {
    let mut tool = Cow::Borrowed(definition.body());
    // A legacy client would refuse the list over an output schema that is not of type `object`.
    let schema = tool.get_object(OUTPUT_SCHEMA);
    if schema.is_some_and(|schema| schema.get_str("type").as_deref() != Some("object")) {
        tool.to_mut().remove(OUTPUT_SCHEMA);
    }
    // Here any tool takes a plain call, and a client's SDK would refuse to send one otherwise.
    let support = definition.task_support();
    if support == TaskSupport::Optional || (support == TaskSupport::Required && !knows_tasks) {
        let execution = tool.get_object("execution").unwrap_or_default();
        let execution = execution.with("taskSupport", Json::string("optional"));
        tool.to_mut().set("execution", Json::from(&execution));
    }
    tool
}

/// Converts a call's outcome. Returns `None` if the call was cancelled, and so gets no answer.
pub(super) fn call(
    era: Era,
    method: Method,
    caller: &Caller,
    outcome: Result<Object, CallError>,
) -> Option<Outcome> {
    let mut result = match outcome {
        Ok(result) if era == Era::Legacy && hop::needs_input(&result) => {
            let reason = "the server asks for input in a way that needs a client of MCP 2026-07-28";
            return call(era, method, caller, Err(CallError::Unavailable(reason.into())));
        }
        Ok(result) => result,
        Err(CallError::Cancelled) => return None,
        Err(CallError::Refused(error))
            if era == Era::Modern
                && message::error_code(&error) == Some(URL_ELICITATION_REQUIRED) =>
        {
            return Some(elicitations_by_url(error, caller));
        }
        Err(error) => match failure(era, method, error) {
            Ok(result) => result,
            Err(error) => return Some(Err(error)),
        },
    };
    if era == Era::Legacy && method == Method::CallTool {
        match result.get(STRUCTURED).filter(|it| !it.is_object()).cloned() {
            Some(null) if null.is_null() => _ = result.remove(STRUCTURED),
            Some(other) => result.set(STRUCTURED, Json::from(&Object::new().with("result", other))),
            None => {}
        }
    }
    let cacheable = method == Method::ReadResource && !hop::needs_input(&result);
    if cacheable && caller.token.is_some() {
        // The server does not know that we require a token, so its cache scope may be too wide.
        result.remove(CACHE_SCOPE);
    }
    Some(Ok(with_hop_fields(era, cacheable, result)))
}

/// Adds `uri` to a server's "resource not found" error, since older servers leave it out.
pub(super) fn add_resource_uri(uri: Option<String>, error: CallError) -> CallError {
    match (uri, error) {
        (Some(uri), CallError::Refused(error))
            if is_missing(&error) && error.get("data").is_none() =>
        {
            CallError::Refused(error.with("data", json!({"uri": uri}).into()))
        }
        (_, error) => error,
    }
}

/// Checks for a "resource not found" error, whose code differs between the eras.
fn is_missing(error: &Object) -> bool {
    matches!(message::error_code(error), Some(LEGACY_RESOURCE_NOT_FOUND | INVALID_PARAMS))
}

fn failure(era: Era, method: Method, error: CallError) -> Outcome {
    let not_found = if era == Era::Legacy { LEGACY_RESOURCE_NOT_FOUND } else { INVALID_PARAMS };
    match error {
        CallError::Refused(error) => match (method, message::error_code(&error)) {
            (Method::ReadResource, _) if is_missing(&error) => {
                Err(error.with("code", json!(not_found).into()))
            }
            // The gateway supports these methods even if this service does not.
            (Method::CompletePrompt | Method::CompleteResource, Some(METHOD_NOT_FOUND)) => {
                Ok(Object::new().with("completion", json!({"values": []}).into()))
            }
            (Method::Subscribe, Some(METHOD_NOT_FOUND)) => {
                Err(error.with("code", json!(INVALID_PARAMS).into()))
            }
            (_, Some(LEGACY_RESOURCE_NOT_FOUND)) => {
                Err(error.with("code", json!(not_found).into()))
            }
            _ => Err(error),
        },
        CallError::NotFound { kind: ListKind::Resources, ref target, .. } => {
            let data = json!({"uri": target}).into();
            Err(message::error(not_found, &error.to_string()).with("data", data))
        }
        CallError::NotFound { .. } => Err(message::error(INVALID_PARAMS, &error.to_string())),
        // In a tool result, the reason reaches the model, which can then try something else.
        _ if method == Method::CallTool => Ok(Object::text_result(&error.to_string(), true)),
        _ => Err(message::error(INTERNAL_ERROR, &error.to_string())),
    }
}

/// Reports a failed call as a missing capability, if a modern client could not be asked something.
pub(super) fn map_missing_capability(capabilities: &Object, outcome: Outcome) -> Outcome {
    if capabilities.is_empty() || outcome.as_ref().is_ok_and(|it| !it.is_error()) {
        return outcome;
    }
    let reason = format!("the server needs the client capabilities {capabilities}");
    let data = Object::new().with("requiredCapabilities", Json::from(capabilities));
    Err(message::error(MISSING_CAPABILITY, &reason).with("data", Json::from(&data)))
}

/// Converts a legacy server's "URL elicitation required" error into `input_required`.
fn elicitations_by_url(error: Object, caller: &Caller) -> Outcome {
    let (mut requests, mut missing) = (Object::new(), Object::new());
    for (index, params) in message::required_elicitations(&error).into_iter().enumerate() {
        let question = Question::new(index.to_string(), methods::ELICIT, params);
        let lacked = caller
            .capabilities
            .as_ref()
            .and_then(|it| questions::missing_capability(&question, it));
        lacked.into_iter().for_each(|(name, needed)| missing.set(&name, needed));
        requests.set(&index.to_string(), questions::input_request(question));
    }
    if requests.is_empty() || !missing.is_empty() {
        return map_missing_capability(
            &missing,
            Err(error.with("code", json!(INTERNAL_ERROR).into())),
        );
    }
    Ok(input_required(&requests))
}

pub(super) fn input_required(questions: &Object) -> Object {
    Object::new()
        .with(hop::RESULT_TYPE, Json::string(hop::INPUT_REQUIRED))
        .with(hop::INPUT_REQUESTS, Json::from(questions))
}

/// Marks a result of our own as complete, for a modern client.
pub(super) fn complete(result: Object) -> Object {
    with_hop_fields(Era::Modern, false, result)
}

fn with_hop_fields(era: Era, cacheable: bool, mut result: Object) -> Object {
    if era == Era::Legacy {
        result.retain(|key, _| !(cacheable && matches!(key, hop::TTL | CACHE_SCOPE)));
        return result;
    }
    let mut default = |key, value: fn() -> Json| {
        if result.get(key).is_none() {
            result.set(key, value());
        }
    };
    default(hop::RESULT_TYPE, || Json::string(hop::COMPLETE));
    if cacheable {
        // We do not know how long the result stays valid, or who else may see it.
        default(hop::TTL, || 0.into());
        default(CACHE_SCOPE, || Json::string("private"));
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_cache_hints_stand_unless_the_caller_has_a_token() {
        let result = Object::parse(r#"{"ttlMs":5,"cacheScope":"public"}"#).unwrap();
        for (token, scope) in [(None, "public"), (Some("digest".into()), "private")] {
            let mut caller = Caller::default();
            caller.token = token;
            let reply = call(Era::Modern, Method::ReadResource, &caller, Ok(result.clone()));
            let reply = reply.unwrap().unwrap();
            assert_eq!(reply.get_str(CACHE_SCOPE).unwrap(), scope);
            assert_eq!(reply.get(hop::TTL), Some(&5.into()));
        }
    }

    #[test]
    fn an_error_that_calls_for_a_url_is_a_question_for_a_modern_client() {
        let error =
            r#"{"code":-32042,"data":{"elicitations":[{"mode":"url","elicitationId":"e"}]}}"#;
        let reply = |capabilities: &str| {
            let mut caller = Caller::default();
            caller.capabilities = Json::parse(capabilities).ok();
            let refusal = Err(CallError::Refused(Object::parse(error).unwrap()));
            call(Era::Modern, Method::CallTool, &caller, refusal).unwrap()
        };
        assert_eq!(
            reply(r#"{"elicitation":{"url":{}}}"#)
                .unwrap()
                .get(hop::INPUT_REQUESTS)
                .unwrap()
                .text(),
            r#"{"0":{"method":"elicitation/create","params":{"mode":"url"}}}"#
        );
        assert_eq!(message::error_code(&reply("{}").unwrap_err()), Some(MISSING_CAPABILITY));
    }
}
