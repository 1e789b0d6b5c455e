//! A gateway's side of an operator's approval: publishing the request, and learning the decision.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use serde_json::json;
use tokio::{
    runtime::Handle,
    sync::{oneshot, watch},
    time::timeout,
};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};

use super::{Approvals, Decision, KIND, PendingApproval, Shared, stored};
use crate::{
    CallContext,
    storage::{self, Batch, StorageError},
};

/// Progress keeps a client from giving up on the call.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);
/// Progress has to grow, and the tool's own is still to come, so ours stays tiny.
const PROGRESS_STEP: f64 = 1e-6;

impl Approvals {
    /// Returns the operator's decision. The error continues "… needs a person's approval, and ".
    pub(super) async fn wait_for_operator(
        &self,
        pending: PendingApproval,
        mut decided: oneshot::Receiver<Option<Decision>>,
        context: &CallContext,
    ) -> Result<Decision, String> {
        let note =
            format!("waiting for an operator to run `mcpweave approvals allow {}`", pending.id);
        let tool = pending.tool.escape_debug().to_string();
        let _published = self
            .publish(pending)
            .await
            .map_err(|error| format!("no operator can be asked: {error}"))?;
        tracing::warn!("a call of {tool} is {note}");
        let mut progress = 0.0;
        loop {
            progress += PROGRESS_STEP;
            context.progress(
                json!({"progress": progress, "message": note}).try_into().unwrap_or_default(),
            );
            if let Ok(decision) = timeout(PROGRESS_INTERVAL, &mut decided).await {
                return decision.ok().flatten().ok_or_else(|| "its request was removed".into());
            }
        }
    }

    /// Stores the request until the returned guard is dropped.
    async fn publish(&self, pending: PendingApproval) -> Result<DropGuard, StorageError> {
        let store = self.0.store.clone();
        if self.0.follower.get().is_none() {
            let (signal, revision) = (store.signal(), store.revision().await?);
            let follow = || tokio::spawn(follow(Arc::downgrade(&self.0), signal, revision));
            self.0.follower.get_or_init(|| AbortOnDropHandle::new(follow()));
        }
        let (ended, (report, written)) = (CancellationToken::new(), oneshot::channel());
        let guard = ended.clone().drop_guard();
        // One task writes and deletes, so that a call which ends during the write leaves nothing.
        let keep = async move {
            let (key, mut put, mut delete) =
                (stored::key(&pending.id), Batch::default(), Batch::default());
            put.put(&key, pending.body());
            let _ = report.send(store.apply(put).await);
            ended.cancelled().await;
            delete.delete(&key);
            // If this fails, the request is deleted once it has expired.
            let _ = store.apply(delete).await;
        };
        self.0.tasks.spawn_on(keep, &Handle::current());
        written.await.map_err(|error| StorageError::Backend(error.into()))?.map(|_| guard)
    }
}

/// Hands each decision in the store to the call that waits for it.
async fn follow(shared: Weak<Shared>, signal: watch::Receiver<()>, revision: u64) {
    let revision = AtomicU64::new(revision);
    let dispatch = || async {
        let Some(shared) = shared.upgrade() else { return Ok(()) };
        let changes = shared.store.changes_since(revision.load(SeqCst)).await?;
        let written = changes.written.iter().filter(|it| it.key.kind == KIND);
        let decided = written
            .filter_map(|it| Some((&it.key, Some(PendingApproval::read(&it.body)?.decision?))));
        let deleted = changes.deleted.iter().filter(|key| key.kind == KIND).map(|key| (key, None));
        for (key, decision) in decided.chain(deleted) {
            let waiter = shared.waiting.lock().get_mut(&key.name).and_then(|it| it.decided.take());
            waiter.map(|waiter| waiter.send(decision));
        }
        revision.store(changes.revision, SeqCst);
        Ok::<_, StorageError>(())
    };
    storage::follow(signal, "approvals", dispatch).await;
}
