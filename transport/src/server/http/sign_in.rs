//! The pages at which a caller signs in to a service as themselves.
//!
//! A link alone proves nothing: someone could pass theirs on, and get the tokens of whoever signs in
//! at it. So the browser first has to show that it is the link's owner, and a cookie then ties each
//! redirect to that browser.

use bytes::Bytes;
use html_escape::encode_safe;
use http::{
    HeaderValue, Method, StatusCode,
    header::{self, COOKIE, ORIGIN},
    request::Parts,
};
use hyper::body::Body;
use mcpweave_auth::random_text;
use mcpweave_registry_core::{
    Identity, IdentityKind,
    monitor::{Actor, Event, EventKind},
};
use reqwest::Url;
use subtle::ConstantTimeEq;

use super::{
    guard,
    passing::{Passage, Passing},
    response::{self, Response},
    site::Site,
};
use crate::{
    Logins,
    client::oauth::{LOGIN_PATH, Link, Step},
    protocol::headers,
};

/// The page to which the identity provider and the services send the browser back.
const CALLBACK: &str = "callback";
const COOKIE_PREFIX: &str = "mcpweave-login-";
const MAX_COOKIES: usize = 8;
const STYLE: &str = "body{font:1.05rem/1.5 system-ui,sans-serif;max-width:34rem;margin:4rem auto;padding:0 1rem}\
                     input,button{font:inherit;padding:.4rem .7rem}:root{color-scheme:light dark}";

/// Returns the link's id or [`CALLBACK`], if `path` is one of these pages.
pub(super) fn page_at(path: &str) -> Option<&str> {
    // A link that is copied from a sentence often brings its punctuation along.
    let page = path.strip_prefix(LOGIN_PATH)?.trim_end_matches(['/', '.', ',', ')']);
    (!page.contains('/')).then_some(page)
}

/// One request of a browser.
pub(super) struct Visitor<'a> {
    pub(super) site: &'a Site,
    pub(super) logins: &'a Logins,
    pub(super) head: &'a Parts,
    pub(super) passage: Passage,
}

/// What a page says instead of going on.
type Problem = (StatusCode, String);

impl Visitor<'_> {
    pub(super) async fn answer(
        &self,
        page: &str,
        body: &mut (impl Body<Data = Bytes> + Unpin),
    ) -> Response {
        let outcome = match self.logins.open_link(page) {
            Some(link) => self.open(&link, body).await,
            None if page == CALLBACK => match self.come_back().await {
                Err(problem) if problem == gone() => {
                    self.pass_on(self.ids_in_cookies(), body).await
                }
                outcome => outcome,
            },
            None => self.pass_on(vec![page], body).await,
        };
        outcome.unwrap_or_else(|(status, text)| {
            html(status, "You are not signed in", &format!("<p>{}</p>", encode_safe(&text)))
        })
    }

    fn cookies(&self) -> impl Iterator<Item = &str> {
        let lists = self
            .head
            .headers
            .get_all(COOKIE)
            .iter()
            .flat_map(|all| all.as_bytes().split(|&byte| byte == b';'));
        lists.filter_map(|cookie| str::from_utf8(cookie.trim_ascii()).ok())
    }

    fn ids_in_cookies(&self) -> Vec<&str> {
        let ours =
            self.cookies().filter_map(|cookie| cookie.strip_prefix(COOKIE_PREFIX)?.split_once('='));
        ours.map(|(_, value)| value).take(MAX_COOKIES).collect()
    }

    /// Returns the response of the first replica that `ids` name and that knows the link.
    async fn pass_on(
        &self,
        ids: Vec<&str>,
        body: &mut (impl Body<Data = Bytes> + Unpin),
    ) -> Result<Response, Problem> {
        let Site { common, options, uploads, .. } = self.site;
        let replicas =
            common.replicas.as_ref().filter(|_| self.passage.hops == 0).ok_or_else(gone)?;
        let links: Vec<_> = ids.into_iter().filter_map(|id| replicas.link_named_in(id)).collect();
        links.first().ok_or_else(gone)?;
        let body = &guard::read_body(body, options, uploads, LOGIN_PATH.into()).await?;
        for link in links {
            let response = Passing { common, head: self.head, body, passage: self.passage }
                .to_owner(&link)
                .await;
            if let Some(response) = response.filter(|it| it.status() != gone().0) {
                return Ok(response);
            }
        }
        Err(gone())
    }

    /// Finds out who has opened `link`: by their token, or else at the identity provider.
    async fn open(
        &self,
        link: &Link,
        body: &mut (impl Body<Data = Bytes> + Unpin),
    ) -> Result<Response, Problem> {
        let access = &self.site.authenticator.access;
        let token = match self.head.method {
            Method::POST => Some(self.read_form(link, body).await?),
            _ => headers::bearer(&self.head.headers).map(str::to_owned),
        };
        if let Some(token) = token {
            return self
                .go_to_service(link, access.identify(token.trim(), &link.route).await)
                .await;
        }
        if let Some(verifier) =
            access.verifier.as_ref().filter(|_| link.user.kind == IdentityKind::User)
            && let Some(check) = verifier.begin_browser_check(&callback_of(link)).await
        {
            let check = check.map_err(|reason| (StatusCode::BAD_GATEWAY, reason))?;
            return redirect(link, check.url.to_string(), Step::Identity(check.into()));
        }
        Ok(token_form(link))
    }

    async fn read_form(
        &self,
        link: &Link,
        body: &mut (impl Body<Data = Bytes> + Unpin),
    ) -> Result<String, Problem> {
        // Another site could otherwise post the token of the link's owner from a victim's browser.
        if self
            .head
            .headers
            .get(ORIGIN)
            .is_some_and(|origin| !origin.as_bytes().eq_ignore_ascii_case(link.origin.as_bytes()))
        {
            return Err((StatusCode::FORBIDDEN, "The form was sent from another site.".into()));
        }
        let form =
            guard::read_body(body, &self.site.options, &self.site.uploads, link.user.key.clone())
                .await?;
        let token = form_urlencoded::parse(&form).find(|(name, _)| name == "token");
        Ok(token
            .map(|(_, token)| token.trim().trim_start_matches("Bearer ").to_owned())
            .unwrap_or_default())
    }

    /// Sends the browser to the service's authorization server, if `visitor` is the link's owner.
    async fn go_to_service(
        &self,
        link: &Link,
        visitor: Option<Identity>,
    ) -> Result<Response, Problem> {
        if visitor.as_ref().is_none_or(|visitor| visitor.key != link.user.key) {
            let text = match &visitor {
                Some(visitor) => format!(
                    "You are {visitor}, and this link was made for someone else. Call the tool from your own client to get your own link."
                ),
                None => {
                    "That token is not valid. Go back, and paste the one that your client uses."
                        .into()
                }
            };
            return Err(self.refuse(link, visitor.as_ref(), text));
        }
        let login = self.logins.begin_by_link(link, &callback_of(link)).await;
        let login = login.map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()))?;
        redirect(link, login.url().unwrap_or_default().to_owned(), Step::Service(login.into()))
    }

    async fn come_back(&self) -> Result<Response, Problem> {
        let url =
            Url::parse(&format!("http://localhost/?{}", self.head.uri.query().unwrap_or_default()))
                .map_err(|_| gone())?;
        let parameter =
            |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value);
        let (link, step, cookie) =
            parameter("state").and_then(|state| self.logins.take_step(&state)).ok_or_else(gone)?;
        if !self.cookies().any(|sent| sent.as_bytes().ct_eq(cookie.as_bytes()).into()) {
            return Err(self.refuse(
                &link,
                None,
                "This sign-in was begun in another browser. Open your own link in this one.".into(),
            ));
        }
        let access = &self.site.authenticator.access;
        if link.user.kind == IdentityKind::User && access.is_blocked(&link.user.name) {
            return Err(self.refuse(&link, Some(&link.user), format!("{} is blocked.", link.user)));
        }
        match step {
            Step::Identity(check) => {
                let declined = || {
                    (
                        StatusCode::FORBIDDEN,
                        format!(
                            "The identity provider said: {:.100}",
                            parameter("error").unwrap_or_default()
                        ),
                    )
                };
                let (verifier, code) =
                    access.verifier.as_ref().zip(parameter("code")).ok_or_else(declined)?;
                let visitor = verifier.finish_browser_check(&check, &code).await;
                self.go_to_service(
                    &link,
                    Some(visitor.map_err(|reason| (StatusCode::BAD_GATEWAY, reason))?),
                )
                .await
            }
            Step::Service(login) => {
                let finishing = Actor::of_request(Some(&link.user), self.passage.address)
                    .acting(login.finish_at(Some(&url)));
                finishing.await.map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()))?;
                link.mark_used();
                let title = format!("You are signed in to {}", link.service);
                Ok(html(
                    StatusCode::OK,
                    &title,
                    "<p>You can close this page, and go back to your client.</p>",
                ))
            }
        }
    }

    fn refuse(&self, link: &Link, visitor: Option<&Identity>, text: String) -> Problem {
        let (actor, target) =
            (Actor::of_request(visitor, self.passage.address), format!("login {}", link.service));
        let event = Event::new(EventKind::Refusal, actor, &target, "not_own_link")
            .with("owner", link.user.to_string());
        self.site.options.monitor.iter().for_each(|monitor| monitor.audit(event.clone()));
        (StatusCode::FORBIDDEN, text)
    }
}

fn callback_of(link: &Link) -> String {
    format!("{}{LOGIN_PATH}{CALLBACK}", link.origin)
}

fn gone() -> Problem {
    (
        StatusCode::NOT_FOUND,
        "This link has expired or has been used. Call the tool again to get a new one.".into(),
    )
}

/// Sends the browser to `url`, with the cookie that it has to bring back.
fn redirect(link: &Link, url: String, step: Step) -> Result<Response, Problem> {
    let failed =
        || (StatusCode::INTERNAL_SERVER_ERROR, "The redirect could not be made.".to_owned());
    // The value names this replica, as the link does, since the redirect may come back to another.
    let (replica, own_part) = link.id.split_at(link.id.find('.').map_or(0, |dot| dot + 1));
    let cookie =
        format!("{COOKIE_PREFIX}{own_part:.8}={replica}{}", random_text().ok_or_else(failed)?);
    let secure = if link.origin.starts_with("https:") { "; Secure" } else { "" };
    let attributes =
        format!("{cookie}; Path={LOGIN_PATH}; Max-Age=1800; HttpOnly; SameSite=Lax{secure}");
    let mut response = html(StatusCode::SEE_OTHER, "Signing in", "");
    for (name, value) in [(header::LOCATION, url), (header::SET_COOKIE, attributes)] {
        response.headers_mut().insert(name, value.try_into().map_err(|_| failed())?);
    }
    link.expect(step, cookie);
    Ok(response)
}

fn token_form(link: &Link) -> Response {
    let note = match link.user.kind {
        IdentityKind::User => {
            "<p>If you cannot see your client’s token, ask whoever runs this gateway to start it with <code>--oidc-client-id</code>. This page then signs you in by itself.</p>"
        }
        _ => "",
    };
    let form = format!(
        r#"<p>This link is only for <strong>{}</strong>. To show that this is you, paste the token with which your own client connects to this gateway. Never use a token that someone else has sent you.</p>
<form method="post"><label>Your token <input name="token" type="password" autocomplete="off" required autofocus></label> <button>Continue</button></form>{note}"#,
        encode_safe(&link.user.to_string())
    );
    html(StatusCode::OK, &format!("Sign in to {}", link.service), &form)
}

/// `title` is text, and `content` is HTML.
fn html(status: StatusCode, title: &str, content: &str) -> Response {
    let title = encode_safe(title);
    let page = format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{title}</title><style>{STYLE}</style><main><h1>{title}</h1>{content}</main></html>"#
    );
    let mut response = response::json(status, page.into());
    for (name, value) in [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
        ),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
