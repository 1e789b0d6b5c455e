//! Finds the gateway that holds a session, and takes it over from one that is gone.

use std::{sync::Arc, time::Duration};

use crate::{
    Error, Link, Replica, Replicas,
    records::{Held, Record},
};

/// Gateways can disagree for a moment, and must not pass a request around for ever.
const MAX_HOPS: u8 = 3;

/// Who held something before it had a record, as its seal says.
#[derive(Debug, Clone)]
pub struct Origin {
    /// The gateway that has made it.
    pub replica: Replica,
    /// Whether it is recent enough to be taken over without a record.
    pub is_recent: bool,
}

/// One request's search for a holder.
#[derive(Debug, Clone)]
pub struct Search<'a> {
    key: &'a str,
    origin: Option<Origin>,
    hops: u8,
    declined: Vec<Replica>,
}

impl<'a> Search<'a> {
    /// `hops` is how often the request has been passed on. Without an `origin`, `key` is free at first.
    pub fn new(key: &'a str, origin: Option<Origin>, hops: u8) -> Self {
        Self { key, origin, hops, declined: Vec::new() }
    }

    /// Notes that this gateway has not taken the request.
    pub fn note_declined(&mut self, link: &Link) {
        self.declined.push(link.replica().clone());
    }

    async fn may_use(&self, link: &Arc<Link>) -> bool {
        self.hops < MAX_HOPS && !self.declined.contains(link.replica()) && link.is_reachable().await
    }
}

/// Where a request belongs.
pub enum Place {
    /// With this gateway, which is the holder or is to become it.
    At(Arc<Link>),
    /// Here, after a [takeover](Replicas::take_over).
    Vacant(Vacancy),
    /// Nowhere, since the session has ended.
    Ended,
}

/// Something whose holder is gone.
pub struct Vacancy {
    /// What that holder has [saved](Replicas::save). It is empty if it has saved nothing.
    pub state: String,
    /// That holder, which may still be finishing its calls.
    pub former: Option<Arc<Link>>,
    version: u64,
}

impl Replicas {
    /// Finds the place of something that this gateway does not hold.
    pub async fn find(&self, search: &Search<'_>) -> Result<Place, Error> {
        let holder_in = |record: &Option<Record>| match record {
            Some(record) => self.peers.link(&record.held.as_ref()?.holder),
            None => self.peers.link(&search.origin.as_ref()?.replica),
        };
        let is_first_try = search.hops == 0 && search.declined.is_empty();
        if let Some(holder) = holder_in(&self.records.known(search.key)).filter(|_| is_first_try)
            && search.may_use(&holder).await
        {
            return Ok(Place::At(holder));
        }
        let record = Box::pin(self.records.read(search.key)).await?;
        let former = holder_in(&record);
        if let Some(holder) = &former
            && search.may_use(holder).await
        {
            return Ok(Place::At(holder.clone()));
        }
        let state = match &record {
            Some(record) => record.held.as_ref().and_then(|held| held.state.clone()),
            None => {
                let has_ended = |origin: &Origin| !origin.is_recent || origin.replica == self.own;
                (!search.origin.as_ref().is_some_and(has_ended)).then(String::new)
            }
        };
        let Some(state) = state else { return Ok(Place::Ended) };
        // All gateways choose the same successor, so they agree even without the database.
        for candidate in self.peers.ranking(search.key).into_iter().filter(|_| search.hops == 0) {
            match candidate {
                Some(link) if search.may_use(&link).await => return Ok(Place::At(link)),
                None if !self.is_leaving() => break,
                _ => {}
            }
        }
        Ok(Place::Vacant(Vacancy { state, former, version: record.map_or(0, |it| it.version) }))
    }

    /// Makes this gateway the holder of `key`. Returns `false` if another has been faster.
    pub async fn take_over(
        &self,
        key: &str,
        vacancy: &Vacancy,
        lifetime: Duration,
    ) -> Result<bool, Error> {
        let held = Held { holder: self.own.clone(), state: Some(vacancy.state.clone()) };
        self.records.replace(key, Record::new(vacancy.version, Some(held), lifetime)).await
    }

    /// Records in the background what a later holder of `key` needs. With `None`, nobody can take over.
    pub fn save(&self, key: &str, state: Option<String>, lifetime: Duration) {
        self.records.write_soon(
            key,
            Record::new(0, Some(Held { holder: self.own.clone(), state }), lifetime),
        );
    }

    /// Records in the background that `key` has ended. The record must outlast the seal, and any that it replaces.
    pub fn end(&self, key: &str, lifetime: Duration) {
        self.records.write_soon(key, Record::new(0, None, lifetime));
    }

    /// Waits until what was saved of `key` is in the journal. During an outage, that happens later.
    pub async fn written(&self, key: &str) {
        self.records.written(Some(key)).await;
    }

    /// Has `release` called with each key that is found to have ended or to have another holder.
    pub fn on_release(&self, release: impl Fn(&str) + Send + Sync + 'static) {
        self.records.on_release.get_or_init(|| Box::new(release));
    }
}
