//! What the upstreams say that they ran.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use mcpweave_fixture::Event;
use serde_json::Value;

/// Returns a violation for each call that ran twice, or succeeded without running. `logs` has each
/// upstream's name and log file.
pub(crate) fn check(
    logs: impl IntoIterator<Item = (&'static str, PathBuf)>,
    successes: Vec<String>,
) -> Result<Vec<String>> {
    let (mut runs, mut violations) = (HashMap::new(), Vec::new());
    for (name, log) in logs {
        for round in fs::read_to_string(log)?.lines().filter_map(round) {
            if let Some(first) = runs.insert(round.clone(), name) {
                violations.push(format!("{round:?} ran on {first}, and again on {name}"));
            }
        }
    }
    for nonce in successes {
        let round = Round { nonce, brings_input: false };
        if !runs.contains_key(&round) {
            violations.push(format!("{round:?} succeeded, but no upstream has a record of it"));
        }
    }
    println!("the upstreams recorded {} runs", runs.len());
    Ok(violations)
}

/// A 2026 server that asks for input gets one call in two rounds. Each may run once.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
struct Round {
    nonce: String,
    brings_input: bool,
}

fn round(line: &str) -> Option<Round> {
    // A kill may cut a line short. The next line is that of a start, so no run is lost with it.
    let Event::Received(message) = serde_json::from_str(line).ok()? else { return None };
    let params = &serde_json::from_str::<Value>(message.raw()).ok()?["params"];
    let nonce = params["arguments"]["nonce"].as_str()?.to_owned();
    Some(Round { nonce, brings_input: params.get("inputResponses").is_some() })
}
