//! A provider's answers, in the form of the client's era.

use mcpweave_registry_core::{CallError, Catalog, Definition, Json, ListKind, Method, Object};
use serde_json::json;

use crate::wire::{
    hop::{self, Era},
    message::{self, INTERNAL_ERROR, INVALID_PARAMS, Outcome},
    methods::List,
};

const LEGACY_RESOURCE_NOT_FOUND: i32 = -32002;
const TTL: &str = "ttlMs";
const CACHE_SCOPE: &str = "cacheScope";

pub(super) fn list(era: Era, list: &List, catalog: &Catalog) -> Outcome {
    let items = Json::array(catalog.list(list.kind).iter().map(Definition::body));
    Ok(with_hop_fields(era, true, Object::new().with(list.field, items)))
}

/// `None` if the call was cancelled, and so gets no answer.
pub(super) fn call(
    era: Era,
    method: Method,
    outcome: Result<Object, CallError>,
) -> Option<Outcome> {
    let reading = method == Method::ReadResource;
    let not_found = if era == Era::Legacy { LEGACY_RESOURCE_NOT_FOUND } else { INVALID_PARAMS };
    let result = match outcome {
        Ok(result) if era == Era::Legacy && needs_input(&result) => {
            let reason = "the server asks for input in a way that needs a client of MCP 2026-07-28";
            return call(era, method, Err(CallError::Unavailable(reason.into())));
        }
        Ok(result) => result,
        Err(CallError::Cancelled) => return None,
        Err(CallError::Refused(error)) => {
            // The eras differ in their code for a missing resource.
            let code = message::error_code(&error);
            let missing =
                reading && matches!(code, Some(LEGACY_RESOURCE_NOT_FOUND | INVALID_PARAMS));
            return Some(Err(if missing {
                error.with("code", json!(not_found).into())
            } else {
                error
            }));
        }
        Err(ref error @ CallError::NotFound { kind: ListKind::Resources, ref target, .. }) => {
            let data = json!({"uri": target}).into();
            return Some(Err(message::error(not_found, &error.to_string()).with("data", data)));
        }
        Err(error @ CallError::NotFound { .. }) => {
            return Some(Err(message::error(INVALID_PARAMS, &error.to_string())));
        }
        // As a result, the reason reaches the model, which can then try something else.
        Err(error) if method == Method::CallTool => Object::text_result(&error.to_string(), true),
        Err(error) => return Some(Err(message::error(INTERNAL_ERROR, &error.to_string()))),
    };
    Some(Ok(with_hop_fields(era, reading && !needs_input(&result), result)))
}

fn needs_input(result: &Object) -> bool {
    result.get_str(hop::RESULT_TYPE).as_deref() == Some("input_required")
}

fn with_hop_fields(era: Era, cacheable: bool, mut result: Object) -> Object {
    if era == Era::Legacy {
        result.retain(|key, _| !(cacheable && matches!(key, TTL | CACHE_SCOPE)));
        return result;
    }
    let mut default = |key, value: fn() -> Json| {
        if result.get(key).is_none() {
            result.set(key, value());
        }
    };
    default(hop::RESULT_TYPE, || Json::string(hop::COMPLETE));
    if cacheable {
        // We cannot tell how long it holds, or whom else it may be shown to.
        default(TTL, || 0.into());
        default(CACHE_SCOPE, || Json::string("private"));
    }
    result
}
