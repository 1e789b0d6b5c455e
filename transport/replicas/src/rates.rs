//! Counts each rate at one gateway, which the others ask.
//!
//! Those remember its answers, so that the count goes on if it leaves.

use std::{collections::HashMap, num::NonZeroU32, time::Duration};

use bytes::Bytes;
use mcpweave_registry_core::Rate;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::peers::Peers;

pub(crate) const COUNT: &str = "rate";
/// A smaller difference between two gateways' counts is only the time that a message takes.
const TOLERANCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Rates(Mutex<HashMap<(String, NonZeroU32), Rate>>);

#[derive(Serialize, Deserialize)]
struct Question {
    owner: String,
    limit: NonZeroU32,
    gives_back: bool,
    /// As the asking gateway last heard it.
    time_to_refill: Duration,
}

#[derive(Serialize, Deserialize)]
struct Answer {
    /// Set if the call is refused.
    wait: Option<Duration>,
    time_to_refill: Duration,
}

impl Rates {
    fn with<T>(&self, owner: &str, limit: NonZeroU32, act: impl FnOnce(&Rate) -> T) -> T {
        let mut rates = self.0.lock();
        // Tidying only when the map would have to grow keeps a call cheap.
        if rates.len() == rates.capacity() {
            rates.retain(|_, rate| !rate.time_to_refill().is_zero());
            let in_use = rates.len();
            rates.reserve(in_use);
        }
        act(rates.entry((owner.to_owned(), limit)).or_insert_with(|| Rate::per_minute(limit)))
    }

    fn count(&self, question: &Question) -> Answer {
        self.with(&question.owner, question.limit, |rate| {
            if question.time_to_refill > rate.time_to_refill() + TOLERANCE {
                rate.set_time_to_refill(question.time_to_refill);
            }
            let wait = if question.gives_back {
                rate.give_back();
                None
            } else {
                rate.take().err()
            };
            Answer { wait, time_to_refill: rate.time_to_refill() }
        })
    }

    /// Answers another gateway.
    pub(crate) fn answer(&self, question: &[u8]) -> Option<Bytes> {
        serde_json::to_vec(&self.count(&serde_json::from_slice(question).ok()?))
            .ok()
            .map(Bytes::from)
    }

    /// Counts at the gateway that has this owner's rate. Returns how long to wait, if the call is refused.
    pub(crate) async fn count_for_all(
        &self,
        peers: &Peers,
        owner: &str,
        limit: NonZeroU32,
        gives_back: bool,
    ) -> Option<Duration> {
        let time_to_refill = self.with(owner, limit, Rate::time_to_refill);
        let question = Question { owner: owner.to_owned(), limit, gives_back, time_to_refill };
        for counter in peers.ranking(owner).into_iter().map_while(|link| link) {
            let reply =
                counter.ask(COUNT, serde_json::to_vec(&question).unwrap_or_default().into()).await;
            if let Some(Answer { wait, time_to_refill }) =
                reply.and_then(|it| serde_json::from_slice(&it).ok())
            {
                self.with(owner, limit, |rate| rate.set_time_to_refill(time_to_refill));
                return wait;
            }
        }
        self.count(&question).wait
    }
}
