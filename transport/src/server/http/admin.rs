//! Authenticates the requests for a dashboard and an admin API, and passes them on.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::{
    HeaderMap, Method, Request, StatusCode,
    header::{HOST, ORIGIN},
    request::Parts,
};
use http_body_util::{BodyExt, Full};
use hyper::body::Body;
use mcpweave_auth::{Peer, Principal, Target};
use mcpweave_registry_core::Caller;

use super::{guard, passing::Passage, response::Response, site::Site};
use crate::{protocol::headers, server::auth::Denial};

/// A dashboard and an admin API, which a [front](super::HttpFront::with_admin) serves beside MCP.
#[async_trait]
pub trait AdminSite: Send + Sync {
    /// Returns whether `path` is one of this site's.
    fn serves(&self, path: &str) -> bool;

    /// Returns the caller that `token` stands for, if this site has issued it.
    fn caller_of(&self, token: &str) -> Option<Caller>;

    /// Returns whether a request for `path` calls a tool, and so must end when its credential does.
    fn is_call(&self, path: &str) -> bool;

    /// Answers a request. Its body is empty unless the visitor is an administrator.
    async fn answer(&self, request: Request<Bytes>, visitor: Visitor) -> http::Response<Bytes>;
}

/// Who has made a request to an [`AdminSite`].
#[derive(Debug)]
pub enum Visitor {
    /// Someone with an admin credential.
    Admin(Box<Caller>),
    /// A browser that asks for something under `/ui`, and has sent no credential.
    Anonymous {
        /// Whether the request is known to be from another user of this machine.
        is_other_user: bool,
    },
    /// Someone who was refused, with the status and the reason. The audit has that already.
    Refused(StatusCode, String),
}

impl Site {
    pub(super) async fn answer_admin(
        &self,
        admin: &dyn AdminSite,
        head: Parts,
        body: &mut (impl Body<Data = Bytes> + Unpin),
        (peer, passage): (&Peer, Passage),
    ) -> Response {
        let request = |body| Request::from_parts(head.clone(), body);
        let is_for_page = [Method::GET, Method::HEAD].contains(&head.method)
            && !head.uri.path().starts_with("/api");
        let answer = async {
            if is_for_page && headers::bearer(&head.headers).is_none() {
                let is_other_user = self.authenticator.is_other_user(peer);
                return Ok(admin
                    .answer(request(Bytes::new()), Visitor::Anonymous { is_other_user })
                    .await);
            }
            check_same_origin(&head.headers)?;
            let (caller, principal) = self.admit_admin(admin, &head, passage).await?;
            let body =
                guard::read_body(body, &self.options, &self.uploads, "(admin)".into()).await?;
            tokio::select! {
                biased;
                response = admin.answer(request(body), Visitor::Admin(caller.into())) => Ok(response),
                // A tool can run for long. A change is let finish, since it may be this very revocation.
                () = principal.ended(), if admin.is_call(head.uri.path()) => {
                    Err(Denial::from((StatusCode::UNAUTHORIZED, "the token has expired or was revoked".into())))
                }
            }
        };
        let response = match answer.await {
            Ok(response) => response,
            Err(denial) => {
                self.note_refusal(&denial, "/api", passage.address).await;
                admin
                    .answer(request(Bytes::new()), Visitor::Refused(denial.status, denial.reason))
                    .await
            }
        };
        response.map(|body| Full::new(body).boxed_unsync())
    }

    async fn admit_admin(
        &self,
        admin: &dyn AdminSite,
        head: &Parts,
        passage: Passage,
    ) -> Result<(Caller, Arc<Principal>), Denial> {
        let Some(token) = headers::bearer(&head.headers) else {
            let reason = "send an admin token, as `Authorization: Bearer …`; `mcpweave token create NAME --admin` makes one";
            return Err(Denial {
                audited_as: Some("no_token"),
                ..(StatusCode::UNAUTHORIZED, reason.into()).into()
            });
        };
        if let Some(caller) = admin.caller_of(token) {
            return Ok((caller, Arc::default()));
        }
        let principal = self.authenticator.admit_token(token, head, "/api", &Target::Admin).await?;
        let mut caller = Caller::default();
        self.describe(&mut caller, &principal, passage.address, head.headers.clone());
        Ok((caller, principal))
    }
}

/// Refuses a request that a page of any other origin has made, also one on another local port. A proxy
/// may add the credential to whatever a browser sends, so the credential alone does not rule that out.
fn check_same_origin(all: &HeaderMap) -> Result<(), Denial> {
    let text = |name: &str| all.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_same = match (text("sec-fetch-site"), text(ORIGIN.as_str())) {
        (Some(site), _) if site != "same-origin" && site != "none" => false,
        (_, None) => true,
        // Behind a proxy, `Host` may not be the name that the browser has used.
        (Some(_), Some(_)) => true,
        (None, Some(origin)) => {
            origin.split_once("://").map(|(_, host)| host) == text(HOST.as_str())
        }
    };
    match is_same {
        true => Ok(()),
        false => Err((
            StatusCode::FORBIDDEN,
            "only the dashboard's own pages may make this request".into(),
        )
            .into()),
    }
}
