//! What the upstreams' tools do.

use mcpweave_fixture::{Script, Step};
use serde_json::json;

use super::kinds::{Kind, Transport};

/// The clients below this number have a tool that asks them for input.
pub(crate) const ASKED_CLIENTS: usize = 40;
pub(crate) const PROGRESS_STEPS: u32 = 3;
/// With a nonce of 16 characters, a large result has 256 KiB.
const LARGE_REPEATS: usize = 16 * 1024;

/// The text with which `service` answers the call with that nonce.
pub(crate) fn answer(service: &str, nonce: &str, is_large: bool) -> String {
    format!("{service} {}", nonce.repeat(if is_large { LARGE_REPEATS } else { 1 }))
}

pub(crate) fn question_for(client: usize) -> String {
    format!("What is the nonce of client {client}?")
}

pub(super) fn script(kind: &Kind) -> Script {
    let reply = |is_large| Step::Text(answer(kind.name, "{nonce}", is_large));
    let script = Script::new()
        .only(kind.era)
        .tool("echo", [reply(false)])
        .tool("progress", [Step::Progress(PROGRESS_STEPS), reply(false)]);
    let script = match kind.transport {
        Transport::Stubborn => script.ignore_end_of_input(),
        Transport::HttpStreaming => script.sse_replies(),
        _ => script,
    };
    if !kind.asks {
        return script.tool("large", [reply(true)]).tool("hang", [Step::Progress(1), Step::Hang]);
    }
    // A tool for each client, so that a question shows whose call caused it.
    (0..ASKED_CLIENTS).fold(script, |script, client| {
        let schema = json!({"type": "object", "properties": {"nonce": {"type": "string"}}});
        let params = json!({"message": question_for(client), "requestedSchema": schema});
        let ask = Step::Ask("elicitation/create".to_owned(), params.to_string());
        script.tool(&format!("ask{client}"), [ask])
    })
}
