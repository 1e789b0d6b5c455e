//! Authenticates a request: finds the principal for its `Authorization` header.

use std::{collections::HashMap, net::SocketAddr, sync::Arc};

use governor::{Quota, RateLimiter};
use http::{
    HeaderName, StatusCode,
    header::{RETRY_AFTER, WWW_AUTHENTICATE},
    request::Parts,
};
use mcpweave_auth::{
    Peer, Principal, Rejection, Target, TokenInfo, Tokens, Verifier, digest, is_proxied,
    listening_user,
};
use mcpweave_registry_core::storage::{self, StorageError};
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use crate::{FrontOptions, ServeError, protocol::headers::bearer};

const REMEDIES: &str = "run `mcpweave token create` and send that token, or start the gateway with \
                        --no-auth to let everyone in";

/// Decides who may make a request. The default admits everyone.
#[derive(Default)]
pub(crate) struct Authenticator {
    tokens: Option<Tokens>,
    table: watch::Sender<Table>,
    /// The digest and principal of the fixed token, which comes from the options and is not stored.
    fixed: Option<(String, Arc<Principal>)>,
    pub(crate) verifier: Option<Verifier>,
    /// Who is admitted without a token while none has been set or created.
    without_token: WithoutToken,
}

#[derive(Default)]
enum WithoutToken {
    #[default]
    Everyone,
    /// Requests that came through no proxy, and from this user if the system can tell.
    Local { user: Option<u32> },
    /// No one, since other machines can reach the gateway.
    Nobody,
}

#[derive(Default)]
struct Table {
    revision: Option<u64>,
    /// The principal of each stored token, with the token's digest.
    principals: Vec<(String, Arc<Principal>)>,
    /// The principal of requests without a token. It is revoked while a token is required.
    anonymous: Arc<Principal>,
}

/// Why a request was refused.
pub(crate) struct Denial {
    pub(crate) status: StatusCode,
    pub(crate) reason: String,
    pub(crate) header: Option<(HeaderName, String)>,
}

impl From<(StatusCode, String)> for Denial {
    fn from((status, reason): (StatusCode, String)) -> Self {
        Self { status, reason, header: None }
    }
}

impl Authenticator {
    pub(crate) async fn open(options: &FrontOptions) -> Result<Self, ServeError> {
        let fixed = options.token.as_ref().map(|token| digest(token.expose())).map(|digest| {
            let principal = Principal {
                holder: Some(digest.as_str().into()),
                name: Some("(fixed token)".into()),
                ..Principal::default()
            };
            (digest, Arc::new(principal))
        });
        let verifier = options
            .identity_provider
            .as_ref()
            .map(|provider| Verifier::new(provider).ok_or(ServeError::Issuer))
            .transpose()?;
        let authenticator =
            Self { tokens: options.tokens.clone(), fixed, verifier, ..Self::default() };
        authenticator.read_tokens().await.map_err(ServeError::Tokens)?;
        Ok(authenticator)
    }

    /// Whether a fixed token or identity provider is set, or a token has been created.
    pub(crate) fn has_credentials(&self) -> bool {
        self.fixed.is_some()
            || self.verifier.is_some()
            || self.table.borrow().anonymous.revoked.is_cancelled()
    }

    pub(crate) fn needs_token(&self) -> bool {
        matches!(self.without_token, WithoutToken::Nobody) || self.has_credentials()
    }

    /// Requires a token from now on, even if the stored tokens are reset.
    pub(crate) fn always_require_token(&mut self) {
        self.without_token = WithoutToken::Nobody;
    }

    /// Admits without a token only the user who listens at `address`.
    pub(crate) fn admit_only_owner_of(&mut self, address: SocketAddr) {
        self.without_token = WithoutToken::Local { user: listening_user(address) };
    }

    /// Returns the reason to refuse a request, if any, while no token has been set or created.
    fn reason_to_refuse(&self, request: &Parts, peer: &Peer) -> Option<&'static str> {
        match self.without_token {
            WithoutToken::Nobody => Some("this gateway can be reached from other machines"),
            WithoutToken::Local { .. } if is_proxied(request) => {
                Some("the request came through a proxy")
            }
            WithoutToken::Local { user: Some(user) } if !peer.is_user(user) => {
                Some("the request is not from the user who runs this gateway")
            }
            WithoutToken::Local { .. } | WithoutToken::Everyone => None,
        }
    }

    /// Reloads the tokens whenever the store changes, and then runs `after_change`. Never returns.
    pub(crate) async fn follow(&self, after_change: impl Fn()) {
        if let Some(tokens) = &self.tokens {
            let mut signal = tokens.signal();
            signal.mark_changed();
            let read = || async {
                let outcome = self.read_tokens().await;
                after_change();
                outcome
            };
            storage::follow(signal, "tokens", read).await;
        }
        std::future::pending().await
    }

    async fn read_tokens(&self) -> Result<(), StorageError> {
        let Some(tokens) = &self.tokens else { return Ok(()) };
        let issued = tokens.issued().await?;
        self.table.send_modify(|table| {
            if table.revision.replace(issued.revision) == Some(issued.revision) {
                return;
            }
            let mut former: HashMap<_, _> = table.principals.drain(..).collect();
            table.principals.extend(issued.tokens.into_iter().map(|(digest, info)| {
                let principal =
                    former.remove(&digest).unwrap_or_else(|| principal_of(&digest, info));
                (digest, principal)
            }));
            former.values().for_each(|principal| principal.revoked.cancel());
            if issued.locked {
                table.anonymous.revoked.cancel();
            } else if table.anonymous.revoked.is_cancelled() {
                table.anonymous = Arc::default();
            }
        });
        Ok(())
    }

    /// Authenticates and authorizes a request for `target` at `path`, and returns its principal.
    pub(crate) async fn admit(
        &self,
        request: &Parts,
        peer: &Peer,
        path: &str,
        target: &Target,
    ) -> Result<Arc<Principal>, Denial> {
        let all = &request.headers;
        let deny = |status, error: Option<&str>, reason: &str| {
            let mut challenge = r#"Bearer realm="mcpweave""#.to_owned();
            challenge.extend(error.map(|error| format!(r#", error="{error}""#)));
            if let Some(verifier) = &self.verifier {
                let (scope, metadata) =
                    (verifier.scope_for(target), verifier.metadata_url(all, path));
                challenge += &format!(r#", scope="{scope}", resource_metadata="{metadata}""#);
            }
            Denial { status, reason: reason.into(), header: Some((WWW_AUTHENTICATE, challenge)) }
        };
        if !self.has_credentials() {
            let Some(objection) = self.reason_to_refuse(request, peer) else {
                return Ok(self.table.borrow().anonymous.clone());
            };
            let reason = format!("a token is needed, since {objection}; {REMEDIES}");
            return Err(deny(StatusCode::UNAUTHORIZED, None, &reason));
        }
        let invalid = |reason: &str| deny(StatusCode::UNAUTHORIZED, Some("invalid_token"), reason);
        let token = bearer(all).ok_or_else(|| {
            deny(StatusCode::UNAUTHORIZED, None, "send a token, as `Authorization: Bearer …`")
        })?;
        let principal = match (self.find(token), &self.verifier) {
            (Some(principal), _) => principal,
            (None, Some(verifier)) => Box::pin(verifier.verify(token, path)).await.map_err(
                |rejection| match rejection {
                    Rejection::Invalid(reason) => {
                        invalid(&format!("the token is not valid: {reason}"))
                    }
                    Rejection::NoKeys => (
                        StatusCode::SERVICE_UNAVAILABLE,
                        "cannot fetch the identity provider's signing keys".into(),
                    )
                        .into(),
                },
            )?,
            (None, None) => return Err(invalid("the token is not valid")),
        };
        if principal.has_expired() {
            return Err(invalid("the token has expired"));
        }
        if !principal.reaches(target) {
            return Err(deny(
                StatusCode::FORBIDDEN,
                Some("insufficient_scope"),
                "the token is not good for this route",
            ));
        }
        principal.spend().map_err(|wait| Denial {
            status: StatusCode::TOO_MANY_REQUESTS,
            reason: "the token has reached its rate limit".into(),
            header: Some((RETRY_AFTER, (wait.as_secs() + 1).to_string())),
        })?;
        Ok(principal)
    }

    /// Finds a token's principal. To leak no timing, it compares every token, in constant time.
    fn find(&self, token: &str) -> Option<Arc<Principal>> {
        let (given, table) = (digest(token), self.table.borrow());
        let all = table.principals.iter().chain(&self.fixed);
        let matching = all.filter(|(known, _)| known.as_bytes().ct_eq(given.as_bytes()).into());
        matching.fold(None, |_, (_, principal)| Some(principal.clone()))
    }
}

fn principal_of(digest: &str, info: TokenInfo) -> Arc<Principal> {
    Arc::new(Principal {
        holder: Some(digest.into()),
        name: Some(info.name.into()),
        is_personal: true,
        reach: info.surface.map(|surface| vec![Target::Surface(surface.into())]),
        expires: info.expires,
        limiter: info.rate.map(|rate| RateLimiter::direct(Quota::per_minute(rate))),
        ..Principal::default()
    })
}
