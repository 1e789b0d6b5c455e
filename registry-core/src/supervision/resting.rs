//! Decides when a server that need not run all the time starts and stops.

use std::{future::pending, sync::Arc, time::Duration};

use tokio::time::{sleep, timeout, timeout_at};

use super::driver::{Awaited, Driver};
use crate::{
    CallContext, Catalog, SoleClient,
    config::Entry,
    supervision::{
        attempt::Attempt,
        client_cache::{ClientCache, Listing, Validity},
        lost_state::idle_cause,
        service::STARTING,
    },
};

/// How long a server that was started only to be listed stays up, in case a call follows.
const LINGER_AFTER_LISTING: Duration = Duration::from_secs(1);
/// The same if a client has waited for that list, and so is more likely to call.
const LINGER_AFTER_MISS: Duration = Duration::from_secs(10);
/// A gateway at rest reads the cached catalog this often, since others may have refreshed it.
const CACHE_CHECK_INTERVAL: Duration = Duration::from_secs(60 * 60);
/// While another gateway refreshes it, the interval starts from this and doubles.
const FIRST_CACHE_CHECK: Duration = Duration::from_millis(500);

impl Driver<'_> {
    pub(super) fn rests(&self) -> bool {
        self.service.host.session.rests(&self.run.entry)
    }

    /// Serves the cached catalog, if there is one. Returns whether the server has to start now.
    pub(super) async fn load_cached_catalog(&mut self) -> bool {
        let (service, run) = (self.service, self.run);
        let Ok(attempt) = Attempt::resolved(service, &run.entry).await else { return true };
        let last = service.host.last_status(&service.id).await;
        if service.host.session.client.is_none() {
            self.listed = attempt.last_catalog().await.map(Arc::new);
            self.last_worked = last.as_ref().and_then(|it| it.last_worked);
            self.screen();
            // Even a lazy service has to run once after each change or restart, to list its tools.
            let has_changed = last.is_some_and(|last| last.generation != run.generation);
            return !self.rests() || self.listed.is_none() || has_changed;
        }
        let owner = match attempt.owner() {
            Some(client) => match self.introduction(client).await {
                None => return true,
                owner => owner,
            },
            None => None,
        };
        let cache = ClientCache::new(service, &attempt, owner.as_ref(), run.generation);
        let Some((listing, validity)) = cache.recall().await else {
            self.listed = attempt.last_catalog().await.map(Arc::new);
            self.screen();
            self.await_live_catalog();
            self.linger = self.rests().then_some(LINGER_AFTER_MISS);
            return true;
        };
        let is_first_list = service.current_catalog().missing.is_some();
        let has_changed = matches!(validity, Validity::Edited | Validity::Restarted);
        self.resources_vary = listing.resources_vary && !has_changed;
        let is_doubtful = self.rests()
            && (last.is_some_and(|last| last.has_failed())
                || self.resources_vary
                || validity == Validity::Edited
                || validity == Validity::Restarted && is_first_list);
        let was_in_use = service.usage.last_call_ended.lock().is_some() && !run.entry.lazy;
        let has_to_run = !self.rests() || self.resources_vary || was_in_use;
        if !has_to_run && is_doubtful {
            self.linger = Some(LINGER_AFTER_MISS);
        } else if !has_to_run && validity != Validity::Current && cache.claim_refresh().await {
            self.linger = Some(LINGER_AFTER_LISTING);
        }
        let starts = has_to_run || self.linger.is_some();
        self.client_cache = Some(cache);
        self.adopt_listing(listing);
        self.cached.take_if(|_| has_changed);
        if is_doubtful || starts && is_first_list && service.host.session.stands_in() {
            self.await_live_catalog();
        }
        starts
    }

    /// Makes lists wait for the server, since the catalog at hand may not be the right one.
    fn await_live_catalog(&mut self) {
        self.awaited = Some(Awaited::LiveCatalog);
        // Some clients keep the first list for good, so a stand-in has nothing to fall back on.
        if self.service.host.session.stands_in() {
            let mut waiting = Catalog::missing(STARTING);
            waiting.memo = self.listed.take().and_then(|it| it.memo.clone());
            self.catalog = Arc::new(waiting);
        }
    }

    /// Waits for the client to say what it can do. Returns `None` if the start cannot wait for it.
    async fn introduction(&mut self, client: &SoleClient) -> Option<CallContext> {
        if let Ok(introduced) = timeout_at(self.client_due, client.context()).await {
            return introduced;
        }
        if !self.rests() {
            return None;
        }
        self.awaited = Some(Awaited::Client);
        self.publish();
        let introduced = tokio::select! {
            biased;
            introduced = client.context() => introduced,
            () = self.service.demanded() => None,
        };
        self.awaited = None;
        introduced
    }

    fn adopt_listing(&mut self, listing: Listing) {
        self.listed = Some(Arc::new(listing.catalog));
        (self.cached, self.last_worked) = (self.listed.clone(), Some(listing.time));
        self.screen();
    }

    /// Waits until a caller needs the server, or this gateway has to refresh its catalog.
    pub(super) async fn rest(&mut self) {
        let (service, mut pause) = (self.service, FIRST_CACHE_CHECK);
        self.linger = None;
        while self.screening_until(timeout(pause, service.demanded())).await.is_err() {
            pause = CACHE_CHECK_INTERVAL.min(pause * 2);
            let Some(cache) = &self.client_cache else { continue };
            match cache.recall().await {
                Some((listing, Validity::Current)) => {
                    self.adopt_listing(listing);
                    self.publish();
                    pause = CACHE_CHECK_INTERVAL;
                }
                Some((_, Validity::Old | Validity::Restarted)) if cache.claim_refresh().await => {
                    self.linger = Some(LINGER_AFTER_LISTING);
                    return;
                }
                _ => {}
            }
        }
    }

    /// Resolves once the running server is to be stopped for lack of calls.
    pub(super) async fn unused(&self) {
        let Entry { lazy, idle_timeout, .. } = *self.run.entry;
        let holds_state = self.service.holds_clients_state(&self.run.entry);
        let allowed = idle_timeout.unwrap_or(self.service.host.limits.idle_timeout);
        // With a zero timeout, this loop would spin while a call is in flight.
        let allowed = allowed.max(Duration::from_millis(10));
        loop {
            let last_call = *self.service.usage.last_call_ended.lock();
            let last_call = last_call.filter(|&ended| ended >= self.running_since);
            let idle = last_call.unwrap_or(self.running_since).elapsed();
            let linger = lazy.then_some(allowed.min(LINGER_AFTER_LISTING)).or(self.linger);
            let allowed = if let Some(linger) = linger
                && self.only_listing
                && last_call.is_none()
            {
                linger
            } else if lazy || idle_timeout.is_some() && holds_state {
                allowed
            } else {
                return pending().await;
            };
            if idle < allowed {
                sleep(allowed - idle).await;
            } else if self.service.try_set_idle(&self.run.stop) {
                if holds_state {
                    self.service.lost_states.note_end(&idle_cause(allowed));
                }
                return;
            } else {
                sleep(allowed).await;
            }
        }
    }
}
