//! The client capability that a server's question needs, and the question's form in each era.

use mcpweave_registry_core::{Json, Object, Question};
use serde_json::json;

use crate::protocol::{hop::ELICITATION_ID, methods};

/// Returns the name and value of a capability that `question` needs and `declared` lacks.
pub(super) fn missing_capability(question: &Question, declared: &Json) -> Option<(String, Json)> {
    if methods::is_of_extension(&question.method)
        && declared.to_object()?.get("extensions").is_some()
    {
        return None;
    }
    let name = question.method.split('/').next().unwrap_or_default();
    let given = declared.to_object().and_then(|all| all.get_object(name));
    let has = |part| given.as_ref().is_some_and(|given| given.get(part).is_some());
    let part = match question.method.as_str() {
        methods::ELICIT if is_by_url(question) => Some("url"),
        // A client that declares neither mode supports forms.
        methods::ELICIT if has("url") => Some("form"),
        methods::SAMPLE if question.params.get("tools").is_some_and(|it| !it.is_null()) => {
            Some("tools")
        }
        _ => None,
    };
    let needed = part.map_or(json!({}), |part| json!({part: {}}));
    (!part.map_or(given.is_some(), has)).then(|| (name.to_owned(), needed.into()))
}

fn is_by_url(question: &Question) -> bool {
    question.method == methods::ELICIT && question.params.get_str("mode").as_deref() == Some("url")
}

/// Returns the parameters of the request `id` that puts `question` to a legacy client.
pub(super) fn legacy_params(question: &Question, id: &Json) -> Object {
    let params = question.params.clone();
    match is_by_url(question) && params.get(ELICITATION_ID).is_none() {
        true => params.with(ELICITATION_ID, id.clone()),
        false => params,
    }
}

/// Returns the entry of `inputRequests` that puts `question` to a modern client.
pub(super) fn input_request(mut question: Question) -> Json {
    question.params.remove(ELICITATION_ID);
    let request = Object::new().with("method", Json::string(&question.method));
    Json::from(&request.with("params", Json::from(&question.params)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_and_tools_have_to_be_declared() {
        let (url, tools) = (r#"{"mode":"url"}"#, r#"{"tools":[]}"#);
        for (method, params, declared, missing) in [
            (methods::ELICIT, "{}", r#"{"elicitation":{}}"#, None),
            (methods::ELICIT, "{}", r#"{"sampling":{}}"#, Some("elicitation {}")),
            (
                methods::ELICIT,
                "{}",
                r#"{"elicitation":{"url":{}}}"#,
                Some(r#"elicitation {"form":{}}"#),
            ),
            (methods::ELICIT, url, r#"{"elicitation":{}}"#, Some(r#"elicitation {"url":{}}"#)),
            (methods::ELICIT, url, r#"{"elicitation":{"url":{}}}"#, None),
            (methods::SAMPLE, tools, r#"{"sampling":{}}"#, Some(r#"sampling {"tools":{}}"#)),
            (methods::LIST_ROOTS, "{}", r#"{"roots":null}"#, Some("roots {}")),
        ] {
            let question = Question::new("q", method, Object::parse(params).unwrap());
            let found = missing_capability(&question, &Json::parse(declared).unwrap());
            assert_eq!(
                found.map(|(name, it)| format!("{name} {it}")).as_deref(),
                missing,
                "{declared}"
            );
        }
    }
}
