//! A streamable HTTP server that speaks both eras.
//!
//! Many such servers send questions, logs or resource updates only in a legacy session. A legacy
//! client that wants those gets such a session, as it would without us. That needs no process.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::FutureExt;
use mcpweave_registry_core::{
    CallContext, CallError, Catalog, ConnectContext, Connection, Failure, Freshness, Json, Method,
    Object, Provider, Request, TaskPreference,
};
use tokio::{
    sync::{Mutex, watch},
    time::{Instant, timeout},
};

use super::{Address, errors::ConnectError, streamable};
use crate::{
    client::{connection::Upstream, opening::HandshakeMode},
    protocol::hop::Era,
};

const OPEN_TIMEOUT: Duration = Duration::from_secs(5);
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(600);

pub(super) async fn connect(
    address: &Address,
    mode: HandshakeMode,
    context: &ConnectContext,
) -> Result<Arc<dyn Connection>, ConnectError> {
    let first = match streamable::connect(address, mode, context).await {
        // The server may now support only the modern era.
        Err(_) if mode == HandshakeMode::Remembered => {
            streamable::connect(address, HandshakeMode::Probe, context).await?
        }
        connected => connected?,
    };
    if first.era() == Era::Legacy {
        return Ok(first);
    }
    let (address, context) = (address.clone(), context.clone());
    Ok(Arc::new(BothEras { modern: first, legacy: Mutex::new(Legacy::Untried), address, context }))
}

struct BothEras {
    /// The connection that provides the catalog and the health checks.
    modern: Arc<Upstream>,
    legacy: Mutex<Legacy>,
    address: Address,
    context: ConnectContext,
}

enum Legacy {
    Untried,
    Open(Arc<Upstream>),
    Refused(Instant),
}

impl BothEras {
    fn would_miss_something(&self, request: &Request, context: &CallContext) -> bool {
        let caller = context.caller();
        if caller.retries || caller.session.is_none() || caller.tasks != TaskPreference::Plain {
            return false;
        }
        let declared = caller.capabilities.as_ref().and_then(Json::to_object).unwrap_or_default();
        declared.iter().any(|(name, _)| matches!(name, "elicitation" | "sampling"))
            || caller.log_level.is_some()
            || (request.method == Method::Subscribe
                && !self.modern.catalog().borrow().features.subscriptions)
    }

    /// Checks that `legacy` defines the tool as `modern` does, since that definition was screened.
    async fn agrees(&self, legacy: &Upstream, request: &Request) -> bool {
        let tool = |upstream: &Upstream| {
            let catalog = upstream.catalog().borrow().clone();
            Json::from(catalog.tool(&request.target)?.body()).to::<serde_json::Value>().ok()
        };
        request.method != Method::CallTool
            || legacy.confirm_tools().await.is_ok() && tool(legacy) == tool(&self.modern)
    }

    async fn legacy(&self) -> Option<Arc<Upstream>> {
        let mut legacy = self.legacy.lock().await;
        match &*legacy {
            Legacy::Open(open) if open.lost().now_or_never().is_none() => {
                return Some(open.clone());
            }
            Legacy::Refused(when) if when.elapsed() < TRY_AGAIN_AFTER => return None,
            _ => {}
        }
        let connecting =
            streamable::connect(&self.address, HandshakeMode::Initialize, &self.context);
        let opened = timeout(OPEN_TIMEOUT, connecting).await.ok().and_then(Result::ok);
        *legacy = opened.clone().map_or(Legacy::Refused(Instant::now()), Legacy::Open);
        opened
    }
}

fn has_tasks(upstream: &Upstream) -> bool {
    upstream.catalog().borrow().features.tasks
}

/// Whether `request` is for a tool or prompt that `upstream` does not list.
fn lacks(upstream: &Upstream, request: &Request) -> bool {
    let catalog = upstream.catalog().borrow().clone();
    match request.method {
        Method::CallTool => catalog.tool(&request.target).is_none(),
        Method::GetPrompt | Method::CompletePrompt => {
            !catalog.list(request.method.list()).iter().any(|it| it.key() == request.target)
        }
        Method::Subscribe => !catalog.features.subscriptions,
        _ => false,
    }
}

#[async_trait]
impl Provider for BothEras {
    fn catalog(&self) -> watch::Receiver<Arc<Catalog>> {
        self.modern.catalog()
    }

    async fn ready(&self, freshness: Freshness) {
        self.modern.ready(freshness).await;
    }

    async fn request(&self, request: Request, context: &CallContext) -> Result<Object, CallError> {
        if self.would_miss_something(&request, context)
            && let Some(legacy) = Box::pin(self.legacy()).await.filter(|it| !lacks(it, &request))
            && (has_tasks(&legacy)
                || !has_tasks(&self.modern)
                || request.method != Method::CallTool)
            && (!self.context.screened || Box::pin(self.agrees(&legacy, &request)).await)
        {
            return legacy.request(request, context).await;
        }
        self.modern.request(request, context).await
    }
}

#[async_trait]
impl Connection for BothEras {
    async fn probe(&self) -> Result<(), Failure> {
        self.modern.probe().await
    }

    async fn confirm_tools(&self) -> Result<(), Failure> {
        self.modern.confirm_tools().await
    }

    async fn lost(&self) -> Failure {
        self.modern.lost().await
    }

    async fn drained(&self) {
        let legacy = match &*self.legacy.lock().await {
            Legacy::Open(open) => Some(open.clone()),
            _ => None,
        };
        self.modern.drained().await;
        if let Some(legacy) = legacy {
            legacy.drained().await;
        }
    }

    async fn close(&self) {
        let legacy = async {
            let last =
                std::mem::replace(&mut *self.legacy.lock().await, Legacy::Refused(Instant::now()));
            if let Legacy::Open(open) = last {
                open.close().await;
            }
        };
        tokio::join!(self.modern.close(), legacy);
    }
}
