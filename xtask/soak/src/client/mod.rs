//! The clients, each of which connects to the gateway again and again.

mod call;
mod link;
mod response;

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryStreamExt};
use mcpweave_fixture::Era;
use serde_json::json;
use tokio::time::timeout_at;

use self::call::Call;
use self::link::Link;
use crate::deadlines::Wait;
use crate::scenario::{Observation, Outcome, Scenario};
use crate::stage::Stage;
use crate::tally::Tally;
use crate::upstream::tools::{ASKED_CLIENTS, question_for};
use crate::upstream::{KINDS, Kind};

pub(crate) const CLIENTS: usize = 200;

pub(crate) async fn drive_all(stage: &Stage, tally: &Tally, end: Instant, mut rng: Rng) {
    let client = |number| Client { number, stage, tally, end, rng: rng.fork() };
    let clients: FuturesUnordered<_> = (0..CLIENTS).map(client).map(Client::run).collect();
    clients.collect().await
}

/// Checks that an upstream which is said to be healthy answers.
pub(crate) async fn probe(stage: &Stage, kind: &Kind) -> Result<()> {
    let (tally, service) = (Tally::default(), kind.name);
    let link = &Link::open(&stage.gateway.url, Era::Modern, &tally).await?;
    let call =
        Call { link, client: 0, service, scenario: Scenario::Echo, nonce: fastrand::u64(..) };
    let outcome = call.make().await?;
    ensure!(matches!(outcome, Outcome::Answered), "at rest, {service} gave {outcome:?}");
    Ok(())
}

struct Client<'a> {
    number: usize,
    stage: &'a Stage,
    tally: &'a Tally,
    end: Instant,
    rng: Rng,
}

impl Client<'_> {
    async fn run(mut self) {
        self.rest().await;
        while Instant::now() < self.end {
            if let Err(error) = self.run_session().await {
                self.tally.violation(format!("client {}: {error:#}", self.number));
            }
            self.rest().await;
        }
    }

    async fn rest(&mut self) {
        let _ = timeout_at(self.end.into(), self.stage.pace.rest(&mut self.rng, 1000)).await;
    }

    async fn run_session(&mut self) -> Result<()> {
        let (era, started) = (Era::BOTH[self.number % 2], Instant::now());
        let link = Link::open(&self.stage.gateway.url, era, self.tally).await?;
        if era == Era::Legacy {
            self.stage.pace.note_greeting(started.elapsed());
        }
        let number = self.number;
        let outcome = match self.rng.u8(..4) {
            0 => tokio::select! {
                outcome = self.work(&link) => outcome,
                outcome = listen(&link, number) => outcome,
            },
            _ => self.work(&link).await,
        };
        outcome.and(link.close().await)
    }

    async fn work(&mut self, link: &Link<'_>) -> Result<()> {
        if self.rng.u8(..10) == 0 {
            list_tools(link).await?;
        }
        for _ in 0..self.rng.u8(1..=12) {
            if Instant::now() >= self.end {
                break;
            }
            let calls = self.next_calls(link).into_iter().map(Call::make_and_record);
            calls.collect::<FuturesUnordered<_>>().collect::<()>().await;
            self.rest().await;
        }
        Ok(())
    }

    /// A call that asks goes alone, since the question does not say for which of two it is.
    fn next_calls<'a>(&mut self, link: &'a Link<'a>) -> Vec<Call<'a>> {
        let (client, rng) = (self.number, &mut self.rng);
        let call = |kind: &Kind, scenario, nonce| Call {
            link,
            client,
            service: kind.name,
            scenario,
            nonce,
        };
        if client < ASKED_CLIENTS && rng.bool() {
            let asking: Vec<&Kind> = KINDS.iter().filter(|kind| kind.asks).collect();
            let scenario = if rng.u8(..10) == 0 { Scenario::Ignore } else { Scenario::Answer };
            return vec![call(asking[rng.usize(..asking.len())], scenario, rng.u64(..))];
        }
        let count = if rng.u8(..5) == 0 { 3 } else { 1 };
        let pick = |_| {
            let kind = &KINDS[rng.usize(..KINDS.len())];
            // Beside a call that hangs, a shared legacy server would have every question refused.
            let scenario = if kind.asks { Scenario::Echo } else { Scenario::pick(rng) };
            call(kind, scenario, rng.u64(..))
        };
        (0..count).map(pick).collect()
    }
}

async fn list_tools(link: &Link<'_>) -> Result<()> {
    let request = link.request("tools/list", json!({}));
    let reply = link.next(&mut link.post(request.clone()), Wait::First).await?.unwrap_or_default();
    let is_list = reply["id"] == request["id"] && reply["result"]["tools"].is_array();
    ensure!(is_list, "tools/list got {:.300}", reply.to_string());
    Ok(())
}

/// Returns only with an error.
async fn listen(link: &Link<'_>, client: usize) -> Result<()> {
    let mut messages = link.listen().await?;
    while let Some(message) = messages.try_next().await? {
        match message["method"].as_str().unwrap_or_default() {
            "notifications/subscriptions/acknowledged" => {}
            // It withdraws a question that was ignored, or whose call has ended.
            "notifications/cancelled" if link.era == Era::Legacy => {}
            // A client's own process may ask after a stall, when the call has timed out.
            "elicitation/create" if message["params"]["message"] == question_for(client) => {}
            change if change.ends_with("/list_changed") => {
                link.tally.sight(Observation::ListChange, link.era);
            }
            _ => bail!("a listener got {message}"),
        }
    }
    bail!("a listener's stream ended")
}
