//! Decides whether a caller's request may reach the service.
//!
//! Every way to a tool ends here: a direct call, search mode, an alias, a task, an app and a
//! workflow's step.

use super::Service;
use crate::{
    CallContext, CallError, Caller, Catalog, Definition, Denial, Method, Object, Request,
    approvals::ApprovalRequest,
    config::{Approval, Approver, Entry, glob_matches},
};

impl Service {
    /// Sends `request` to the service, once the caller has all that the service asks of it.
    pub(super) async fn admit(
        &self,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        let (missing, has_marks) = self
            .setting(|entry| (missing_header(entry, context.caller()), !entry.approval.is_empty()));
        if let Some(name) = missing {
            let message = format!(
                "{} needs your own `{name}` header, and your request has none; the call did not run",
                self.id
            );
            return Err(CallError::denied(Denial::MissingHeader, message));
        }
        match request.method {
            Method::Subscribe => Box::pin(self.subscribe(request, context)).await,
            Method::CallTool if self.is_sign_in_tool(&request.target) => {
                Box::pin(self.call_sign_in_tool(context)).await
            }
            Method::CallTool if has_marks || request.approval_rule.is_some() => {
                Box::pin(self.call_once_approved(request, context)).await
            }
            Method::Extension | Method::ExtensionNotice if has_marks => {
                Err(CallError::no_method(&format!(
                    "`{:.200}` is not relayed, since tools of {} need approval",
                    request.target, self.id
                )))
            }
            _ => self.call(request, context).await,
        }
    }

    async fn call_once_approved(
        &self,
        request: Request,
        context: &CallContext,
    ) -> Result<Object, CallError> {
        // A cached definition may be out of date, and a server may accept a name that it does not list.
        let connection = self.wait_for_connection(request.method, context, None).await?;
        let tool = self.served_tool(&*connection.get().await?, &request).await?;
        let Some(approver) = self.approver(&tool, &request) else {
            return self.call(request, context).await;
        };
        // Nobody should be asked about a call that would then be refused.
        self.count(context.caller()).await?;
        self.uncount(context.caller()).await;

        let mut approval =
            ApprovalRequest::new(&request.target, request.params.get("arguments"), approver);
        (approval.service, approval.secrets) = (Some(&*self.label), &request.secrets);
        let endpoint = self.setting(|entry| Some(entry.endpoint.clone()));
        tokio::select! {
            biased;
            () = self.until_entry(|entry| entry.map(|it| &it.endpoint) != endpoint.as_ref()) => {
                let message = format!("{} was changed while the call waited for approval", self.id);
                return Err(CallError::denied(Denial::NotApproved, message + "; it did not run"));
            }
            approved = self.host.approvals.obtain(approval, context) => approved?,
        }

        // If the server asks for input, the client's retry would be a new call, in need of approval.
        let mut caller = context.caller().clone();
        caller.retries = false;
        let outcome = self.call(request, &context.clone().with_caller(caller)).await;
        // A caller's own process has been kept from closing as idle until now.
        drop(connection);
        outcome
    }

    /// Returns who has to approve a call to `tool`, by the service's entry or by `request`'s rule.
    pub(super) fn approver(&self, tool: &Definition, request: &Request) -> Option<Approver> {
        let catalog = self.current_catalog();
        let by_entry = self.setting(|entry| {
            is_marked(&entry.approval, &catalog, tool).then_some(entry.approval.approver)
        });
        by_entry.max(request.approval_rule.as_ref().and_then(|rule| rule.approver(tool)))
    }

    /// Counts a call against its caller's rate and the service's, or against neither if it fails.
    pub(super) async fn count(&self, caller: &Caller) -> Result<(), CallError> {
        if let Some((rate, owner)) = caller.own_rate() {
            caller.take_from(rate, owner).await.map_err(|wait| CallError::over_rate(rate, wait))?;
        }
        let Some(rate) = self.rate() else { return Ok(()) };
        let Err(wait) = caller.take_from(&rate, self.unique_name()).await else { return Ok(()) };
        if let Some((rate, owner)) = caller.own_rate() {
            caller.give_back_to(rate, owner).await;
        }
        let (limit, seconds) = (rate.limit(), wait.as_secs() + 1);
        let cause = format!("{} has reached its rate limit of {limit} calls a minute", self.id);
        let message = format!("{cause}; this call did not run, so try again in {seconds} s");
        Err(CallError::denied(Denial::ServiceRate, message))
    }

    async fn uncount(&self, caller: &Caller) {
        let of_service = self.rate();
        for (rate, owner) in
            [caller.own_rate(), of_service.as_deref().map(|it| (it, self.unique_name()))]
                .into_iter()
                .flatten()
        {
            caller.give_back_to(rate, owner).await;
        }
    }
}

pub(super) fn is_marked(approval: &Approval, catalog: &Catalog, tool: &Definition) -> bool {
    approval.marks_destructive() && tool.may_be_destructive()
        || catalog.marked_for_approval.contains(tool.key())
        || approval.globs().any(|glob| glob_matches(glob, tool.key()))
}

/// Returns a header that the entry requires and the caller has not sent.
fn missing_header(entry: &Entry, caller: &Caller) -> Option<String> {
    let is_sent = |name: &&String| {
        caller
            .headers
            .as_ref()
            .and_then(|all| all.get(name))
            .is_some_and(|it| !it.expose().trim().is_empty())
    };
    entry.forward_headers.iter().find(|name| entry.requires_forwarded && !is_sent(name)).cloned()
}
