//! One call, and the checks on all that comes back for it.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use mcpweave_fixture::Era;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{link::Link, response::Messages};
use crate::{
    deadlines::Wait,
    scenario::{Observation, Outcome, Scenario},
    tally::Ended,
    upstream::tools::{ASKED_CLIENTS, PROGRESS_STEPS, answer, question_for},
};

/// An earlier call of the same client can add a question, but not without end.
const MOST_ROUNDS: usize = 8;

pub(super) struct Call<'a> {
    pub(super) link: &'a Link<'a>,
    pub(super) client: usize,
    pub(super) service: &'static str,
    pub(super) scenario: Scenario,
    pub(super) nonce: u64,
}

impl Call<'_> {
    pub(super) async fn make_and_record(self) {
        let Call { link, client, service, scenario, .. } = self;
        let nonce = self.nonce();
        match self.make().await {
            Ok(outcome) => link.tally.call(Ended { nonce, service, scenario, outcome }),
            Err(error) => link.tally.violation(format!(
                "{:?} client {client}, {scenario:?} on {service}, nonce {nonce}: {:.600}",
                link.era,
                format!("{error:#}")
            )),
        }
    }

    /// An error is the gateway's fault, while a call that fails in good order is an outcome.
    pub(super) async fn make(&self) -> Result<Outcome> {
        if self.scenario != Scenario::Flee {
            return self.rounds().await;
        }
        let stay = Duration::from_millis(self.nonce % 8);
        timeout(stay, self.rounds()).await.unwrap_or(Ok(Outcome::Abandoned))
    }

    fn nonce(&self) -> String {
        format!("{:016x}", self.nonce)
    }

    async fn rounds(&self) -> Result<Outcome> {
        let name = format!("{}_{}", self.service, self.scenario.tool(self.client));
        let mut params = json!({"name": name, "arguments": {"nonce": self.nonce()}});
        if self.scenario.wants_progress() {
            params["_meta"]["progressToken"] = json!(self.nonce());
        }
        for _ in 0..MOST_ROUNDS {
            let request = self.link.request("tools/call", params.clone());
            let Some(reply) = self.exchange(&request).await? else { return Ok(Outcome::Abandoned) };
            let result = &reply["result"];
            if result["resultType"] != "input_required" {
                return self.judge(&reply);
            }
            ensure!(self.link.era == Era::Modern, "a legacy client got {reply}");
            params["inputResponses"] = json!({});
            for (key, question) in result["inputRequests"].as_object().into_iter().flatten() {
                params["inputResponses"][key] = self.answer_to(question)?;
            }
            if self.scenario == Scenario::Ignore {
                return Ok(Outcome::Abandoned);
            }
            if let Some(state) = result.get("requestState") {
                params["requestState"] = state.clone();
            }
        }
        bail!("input is still required after {MOST_ROUNDS} rounds")
    }

    /// The reply to a request, unless the scenario is to leave before it.
    async fn exchange(&self, request: &Value) -> Result<Option<Value>> {
        let mut messages = self.link.post(request.clone());
        let (mut steps, mut wait) = (0, Wait::First);
        loop {
            let message = self.link.next(&mut messages, wait).await?.context("no reply came")?;
            wait = Wait::Further;
            if message["method"] == "notifications/progress" {
                steps += 1;
                let params = &message["params"];
                ensure!(params["progressToken"] == self.nonce(), "foreign progress: {message}");
                ensure!(params["progress"].as_f64() == Some(steps.into()), "unordered: {message}");
                match self.scenario {
                    Scenario::Cancel => return self.cancel(request, messages).await.map(|()| None),
                    Scenario::Disconnect => return Ok(None),
                    _ => self.link.tally.sight(Observation::Progress, self.link.era),
                }
            } else if message["method"] == "notifications/cancelled" {
                ensure!(self.client < ASKED_CLIENTS, "no question was put, yet came {message}");
            } else if message.get("method").is_some() {
                let result = self.answer_to(&message)?;
                if self.scenario != Scenario::Ignore {
                    self.link.tell(json!({"id": message["id"], "result": result})).await?;
                }
            } else {
                ensure!(message["id"] == request["id"], "{} got {message}", request["id"]);
                let is_whole = self.scenario != Scenario::Progress || steps == PROGRESS_STEPS;
                ensure!(is_whole || failure(&message).is_some(), "only {steps} steps of progress");
                let more = self.link.next(&mut messages, Wait::Further).await?;
                ensure!(more.is_none(), "after the reply came {more:?}");
                return Ok(Some(message));
            }
        }
    }

    async fn cancel(&self, request: &Value, mut messages: Messages<'_>) -> Result<()> {
        if self.link.era == Era::Legacy {
            let params = json!({"requestId": request["id"]});
            self.link.tell(json!({"method": "notifications/cancelled", "params": params})).await?;
            // The response must end. An error may have been on its way already.
            while let Some(message) = self.link.next(&mut messages, Wait::Further).await? {
                let is_own_error = message["id"] == request["id"] && failure(&message).is_some();
                ensure!(is_own_error, "after its cancellation came {message}");
            }
        }
        self.link.tally.sight(Observation::Cancellation, self.link.era);
        Ok(())
    }

    fn answer_to(&self, question: &Value) -> Result<Value> {
        let is_own = question["params"]["message"] == question_for(self.client);
        ensure!(is_own, "not a question for this client: {question}");
        Ok(json!({"action": "accept", "content": {"nonce": self.nonce()}}))
    }

    fn judge(&self, reply: &Value) -> Result<Outcome> {
        if let Some(reason) = failure(reply) {
            return Ok(Outcome::Failed(reason.to_owned()));
        }
        let text = reply["result"]["content"][0]["text"].as_str().unwrap_or_default();
        if matches!(self.scenario, Scenario::Answer | Scenario::Ignore) {
            return self.judge_input(text);
        }
        let is_large = self.scenario == Scenario::Large;
        ensure!(text == answer(self.service, &self.nonce(), is_large), "a foreign answer: {reply}");
        if is_large {
            self.link.tally.sight(Observation::LargeResult, self.link.era);
        }
        Ok(Outcome::Answered)
    }

    /// An asking tool replies with whatever it got for its question.
    fn judge_input(&self, text: &str) -> Result<Outcome> {
        let input: Value = serde_json::from_str(text).with_context(|| format!("got {text}"))?;
        if input.get("code").is_some() {
            return Ok(Outcome::Failed(format!("its question got {}", input["message"])));
        }
        ensure!(input["content"]["nonce"] == self.nonce(), "the tool got foreign input: {text}");
        self.link.tally.sight(Observation::InputTaken, self.link.era);
        Ok(Outcome::Answered)
    }
}

fn failure(reply: &Value) -> Option<&str> {
    match reply["result"]["isError"] == true {
        true => reply["result"]["content"][0]["text"].as_str(),
        false => reply["error"]["message"].as_str(),
    }
}
