//! Decides what each visitor gets, and adds the headers that every response has.

use std::{io, sync::Arc};

use async_trait::async_trait;
use axum::{
    Router,
    body::{Body, to_bytes},
    http::{HeaderName, HeaderValue, Request, StatusCode, header},
    response::{IntoResponse, Redirect, Response},
};
use bytes::Bytes;
use mcpweave_registry_core::{Caller, monitor::Actor};
use mcpweave_transport::{AdminSite, Visitor};
use tower_service::Service;

use crate::{Parts, api, assets, failure::Failure, pages, state::AdminState};

const LAUNCH_PATH: &str = "/ui/open";
/// The script sets this cookie once it has a credential. It proves nothing, and only picks a status.
const HAS_CREDENTIAL_COOKIE: &str = "mcpweave-ui=1";

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; media-src data:; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// The dashboard at `/ui`, and the admin API at `/api/v1`.
pub struct Admin {
    state: Arc<AdminState>,
    router: Router,
}

impl Admin {
    /// Creates the site, for [`HttpFront::with_admin`](mcpweave_transport::HttpFront::with_admin).
    pub fn new(parts: Parts) -> Self {
        let state = Arc::new(AdminState::new(parts));
        Self { router: api::router().merge(pages::router()).with_state(state.clone()), state }
    }

    /// Returns the path and query of a link that signs one browser in as `caller`, and then stops working.
    pub fn launch_path(&self, caller: Caller) -> io::Result<String> {
        Ok(format!("{LAUNCH_PATH}?code={}", self.state.launch.new_code(caller)?))
    }

    async fn answer_admin(&self, mut request: Request<Bytes>, caller: Caller) -> Response {
        // Whoever has opened the link is the user who runs this process.
        let actor =
            if caller.identity.is_some() { Actor::of(&caller) } else { mcpweave_audit::operator() };
        request.extensions_mut().insert(caller);
        let Ok(response) = actor.acting(self.router.clone().call(request.map(Body::from))).await;
        response
    }

    /// A browser cannot send a credential when it navigates, so it gets a page that has no data. That
    /// page's script then asks for the same address again.
    fn answer_anonymous(&self, request: &Request<Bytes>, is_other_user: bool) -> Response {
        if request.uri().path() == LAUNCH_PATH {
            // Other users can read the link in the browser's command line.
            let code = request
                .uri()
                .query()
                .and_then(|it| it.strip_prefix("code="))
                .filter(|_| !is_other_user);
            return match code.and_then(|code| self.state.launch.redeem(code)) {
                Some(token) => pages::entrance::launched(&token).into_response(),
                None => (StatusCode::UNAUTHORIZED, pages::entrance::sign_in(true)).into_response(),
            };
        }
        let cookies =
            request.headers().get_all(header::COOKIE).iter().filter_map(|it| it.to_str().ok());
        let expects_page =
            cookies.flat_map(|it| it.split("; ")).any(|it| it == HAS_CREDENTIAL_COOKIE);
        let status = if expects_page { StatusCode::OK } else { StatusCode::UNAUTHORIZED };
        (status, pages::entrance::sign_in(false)).into_response()
    }
}

#[async_trait]
impl AdminSite for Admin {
    fn serves(&self, path: &str) -> bool {
        matches!(path.split('/').nth(1), Some("ui" | "api")) || path == "/"
    }

    fn is_call(&self, path: &str) -> bool {
        path.ends_with("/call")
    }

    fn caller_of(&self, token: &str) -> Option<Caller> {
        self.state.launch.caller_of(token)
    }

    async fn answer(
        &self,
        request: Request<Bytes>,
        visitor: Visitor,
    ) -> axum::http::Response<Bytes> {
        let response = match (assets::at(request.uri().path()), visitor) {
            (Some(asset), _) => asset,
            (_, Visitor::Refused(status, reason)) => Failure::new(status, reason).into_response(),
            _ if ["/", "/ui/"].contains(&request.uri().path()) => {
                Redirect::temporary("/ui").into_response()
            }
            (_, Visitor::Admin(caller)) => self.answer_admin(request, *caller).await,
            (_, Visitor::Anonymous { is_other_user }) => {
                self.answer_anonymous(&request, is_other_user)
            }
        };
        let (mut head, body) = response.into_parts();
        for (name, value) in HEADERS {
            head.headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
        }
        head.headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if head.status == StatusCode::UNAUTHORIZED {
            head.headers.insert(
                header::WWW_AUTHENTICATE,
                HeaderValue::from_static(r#"Bearer realm="mcpweave""#),
            );
        }
        // Every body is already in memory, so this cannot fail.
        axum::http::Response::from_parts(head, to_bytes(body, usize::MAX).await.unwrap_or_default())
    }
}
