//! Shows how the servers differ from the lock, and accepts exactly what was shown.

use mcpweave_composite::{Drift, Focus};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::common::{Body, Done, Reply, done, reply};
use crate::{failure::Failure, state::App};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LockRequest {
    /// The only service to look at. By default all are, and those that composites define.
    pub(crate) service: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct LockReview {
    pub(crate) changes: Vec<LockChange>,
    /// Send this back to accept the changes.
    pub(crate) digest: String,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct LockChange {
    /// One line that names the upstream and what has changed.
    pub(crate) summary: String,
    /// The changed lines and their context, each beginning with `-`, `+` or a space.
    pub(crate) diff: String,
}

fn focus(service: Option<String>) -> Focus {
    service.map_or(Focus::All, |name| Focus::Services(vec![name]))
}

fn digest(changes: &[Drift]) -> String {
    hex::encode(Sha256::digest(json!(changes).to_string()))
}

/// Start the servers afresh, and compare what they list with the lock. Nothing is written
#[utoipa::path(post, path = "/lock/review", request_body = LockRequest, responses((status = OK, body = LockReview)))]
pub(crate) async fn review_lock(app: App, Body(request): Body<LockRequest>) -> Reply<LockReview> {
    let reopened = app.parts.host.reopen(None).await?;
    let changes = reopened.composites.review_lock(&focus(request.service)).await;
    reopened.shutdown().await;
    let changes = changes?;
    reply(LockReview {
        digest: digest(&changes),
        changes: changes
            .into_iter()
            .map(|it| LockChange { summary: it.to_string(), diff: it.diff })
            .collect(),
    })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LockAcceptance {
    /// The same as for the review.
    service: Option<String>,
    /// The review's digest.
    digest: String,
}

/// Write the reviewed changes to the lock, unless the servers or the lock have changed again
#[utoipa::path(put, path = "/lock", request_body = LockAcceptance, responses((status = OK, body = Done)))]
pub(crate) async fn accept_lock(app: App, Body(acceptance): Body<LockAcceptance>) -> Reply<Done> {
    let (reopened, mut is_as_reviewed) = (app.parts.host.reopen(None).await?, false);
    let accepts = |changes: &[Drift]| {
        is_as_reviewed = digest(changes) == acceptance.digest;
        is_as_reviewed
    };
    let locked = reopened.composites.lock_if(&focus(acceptance.service), accepts).await;
    reopened.shutdown().await;
    let is_in_file = locked?.file.is_some();
    if !is_as_reviewed {
        return Err(Failure::conflict(
            "the tools or the lock have changed since your review, so nothing was locked; compare again",
        ));
    }
    // A lock in the store has been audited together with its change.
    if is_in_file {
        app.parts.audit.record_change("lock", "changed").await?;
    }
    done()
}
