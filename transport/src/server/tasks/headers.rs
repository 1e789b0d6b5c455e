//! The headers that are forwarded for a task, which may outlast the token that its call came with.

use std::sync::Arc;

use mcpweave_registry_core::{Caller, CallerHeaders, config::Secret};
use parking_lot::Mutex;

/// The headers of a call, each with the value from the client's last request about its task.
#[derive(Debug)]
pub(super) struct LatestHeaders {
    first: Arc<dyn CallerHeaders>,
    last: Mutex<Option<Arc<dyn CallerHeaders>>>,
}

impl LatestHeaders {
    /// Puts these in place of the caller's own headers, if it has any.
    pub(super) fn install(caller: &mut Caller) -> Option<Arc<Self>> {
        let headers = Arc::new(Self { first: caller.headers.take()?, last: Mutex::default() });
        caller.headers = Some(headers.clone());
        Some(headers)
    }

    pub(super) fn renew(&self, caller: &Caller) {
        self.last.lock().clone_from(&caller.headers);
    }
}

impl CallerHeaders for LatestHeaders {
    fn get(&self, name: &str) -> Option<Secret> {
        let first = self.first.get(name)?;
        Some(self.last.lock().as_ref().and_then(|last| last.get(name)).unwrap_or(first))
    }

    fn origin(&self) -> Option<String> {
        self.first.origin()
    }

    fn names(&self, prefix: &str) -> Vec<String> {
        self.first.names(prefix)
    }
}
