//! From a request's `Authorization` to its pass.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use governor::{Quota, RateLimiter};
use http::{
    HeaderMap, HeaderName, StatusCode,
    header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE},
    request::Parts,
};
use mcpweave_registry_core::storage::StorageError;
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use super::{
    Pass, Peer, Target, TokenInfo, Tokens, digest,
    identity::{Rejection, Verifier, scope_for},
    peer,
};
use crate::{FrontOptions, ServeError, wire::headers};

const RETRY_READ_AFTER: Duration = Duration::from_secs(1);

const REMEDIES: &str = "run `mcpweave token create` and send that token, or start the gateway with \
                        --no-auth to let everyone in";

/// The default lets everyone in.
#[derive(Default)]
pub(crate) struct Gate {
    tokens: Option<Tokens>,
    table: watch::Sender<Table>,
    /// The token that is given, and not stored.
    fixed: Option<(String, Arc<Pass>)>,
    pub(crate) verifier: Option<Verifier>,
    /// Who is admitted without a token while none has been set or created.
    without_token: WithoutToken,
}

#[derive(Default)]
enum WithoutToken {
    #[default]
    Everyone,
    /// Requests that no proxy has relayed, from this user if the system can tell.
    Local { user: Option<u32> },
    /// Other machines can reach the gateway.
    Nobody,
}

#[derive(Default)]
struct Table {
    revision: Option<u64>,
    /// By the digest of each token.
    passes: Vec<(String, Arc<Pass>)>,
    /// It is revoked while a token is needed.
    anonymous: Arc<Pass>,
}

/// Why a request gets no further.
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

impl Gate {
    pub(crate) async fn open(options: &FrontOptions) -> Result<Self, ServeError> {
        let fixed = options.token.as_ref().map(|token| digest(token.expose())).map(|digest| {
            let pass = Pass {
                holder: Some(digest.as_str().into()),
                name: Some("(fixed token)".into()),
                ..Pass::default()
            };
            (digest, Arc::new(pass))
        });
        let verifier = options.identity_provider.as_ref().map(Verifier::new).transpose()?;
        let gate = Self { tokens: options.tokens.clone(), fixed, verifier, ..Self::default() };
        gate.read_tokens().await.map_err(ServeError::Tokens)?;
        Ok(gate)
    }

    /// Whether there is any way to get a credential that is accepted, or there has been.
    pub(crate) fn has_credentials(&self) -> bool {
        self.fixed.is_some()
            || self.verifier.is_some()
            || self.table.borrow().anonymous.revoked.is_cancelled()
    }

    pub(crate) fn needs_token(&self) -> bool {
        matches!(self.without_token, WithoutToken::Nobody) || self.has_credentials()
    }

    /// Requires a token from now on, whatever becomes of the stored ones.
    pub(crate) fn always_require_token(&mut self) {
        self.without_token = WithoutToken::Nobody;
    }

    /// Admits without a token only the user who listens at `address`.
    pub(crate) fn admit_only_owner_of(&mut self, address: SocketAddr) {
        self.without_token = WithoutToken::Local { user: peer::listening_user(address) };
    }

    /// Why a request is refused although no token has been set or created, if it is.
    fn objection(&self, request: &Parts, peer: &Peer) -> Option<&'static str> {
        match self.without_token {
            WithoutToken::Nobody => Some("this gateway can be reached from other machines"),
            WithoutToken::Local { .. } if peer::is_proxied(request) => {
                Some("the request came through a proxy")
            }
            WithoutToken::Local { user: Some(user) } if !peer.is_user(user) => {
                Some("the request is not from the user who runs this gateway")
            }
            WithoutToken::Local { .. } | WithoutToken::Everyone => None,
        }
    }

    /// Follows the store for ever, and runs `after_change` each time that it has.
    pub(crate) async fn follow<F: Future>(&self, after_change: impl Fn() -> F) {
        if let Some(tokens) = &self.tokens {
            let mut signal = tokens.store.signal();
            signal.mark_changed();
            while signal.changed().await.is_ok() {
                if let Err(error) = self.read_tokens().await {
                    tracing::warn!("cannot read the changes to tokens: {error}");
                    tokio::time::sleep(RETRY_READ_AFTER).await;
                    signal.mark_changed();
                }
                after_change().await;
            }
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
            let mut former: HashMap<_, _> = table.passes.drain(..).collect();
            table.passes.extend(issued.tokens.into_iter().map(|(digest, info)| {
                let pass = former.remove(&digest).unwrap_or_else(|| pass_of(&digest, info));
                (digest, pass)
            }));
            former.values().for_each(|pass| pass.revoked.cancel());
            if issued.locked {
                table.anonymous.revoked.cancel();
            } else if table.anonymous.revoked.is_cancelled() {
                table.anonymous = Arc::default();
            }
        });
        Ok(())
    }

    /// The pass of a request for `target`, whose path is `path`.
    pub(crate) async fn admit(
        &self,
        request: &Parts,
        peer: &Peer,
        path: &str,
        target: &Target,
    ) -> Result<Arc<Pass>, Denial> {
        let all = &request.headers;
        let deny = |status, error: Option<&str>, reason: &str| {
            let mut challenge = r#"Bearer realm="mcpweave""#.to_owned();
            challenge.extend(error.map(|error| format!(r#", error="{error}""#)));
            if let Some(verifier) = &self.verifier {
                let (scope, metadata) = (scope_for(target), verifier.metadata_url(all, path));
                challenge += &format!(r#", scope="{scope}", resource_metadata="{metadata}""#);
            }
            Denial { status, reason: reason.into(), header: Some((WWW_AUTHENTICATE, challenge)) }
        };
        if !self.has_credentials() {
            let Some(objection) = self.objection(request, peer) else {
                return Ok(self.table.borrow().anonymous.clone());
            };
            let reason = format!("a token is needed, since {objection}; {REMEDIES}");
            return Err(deny(StatusCode::UNAUTHORIZED, None, &reason));
        }
        let invalid = |reason: &str| deny(StatusCode::UNAUTHORIZED, Some("invalid_token"), reason);
        let token = bearer(all).ok_or_else(|| {
            deny(StatusCode::UNAUTHORIZED, None, "send a token, as `Authorization: Bearer …`")
        })?;
        let pass = match (self.find(token), &self.verifier) {
            (Some(pass), _) => pass,
            (None, Some(verifier)) => Box::pin(verifier.verify(token, path)).await.map_err(
                |rejection| match rejection {
                    Rejection::Invalid(reason) => {
                        invalid(&format!("the token is not valid: {reason}"))
                    }
                    Rejection::NoKeys => (
                        StatusCode::SERVICE_UNAVAILABLE,
                        "the identity provider's keys cannot be had".into(),
                    )
                        .into(),
                },
            )?,
            (None, None) => return Err(invalid("the token is not valid")),
        };
        if pass.has_expired() {
            return Err(invalid("the token has expired"));
        }
        if !pass.reaches(target) {
            return Err(deny(
                StatusCode::FORBIDDEN,
                Some("insufficient_scope"),
                "the token is not good for this route",
            ));
        }
        pass.spend().map_err(|wait| Denial {
            status: StatusCode::TOO_MANY_REQUESTS,
            reason: "the token has reached its rate limit".into(),
            header: Some((RETRY_AFTER, (wait.as_secs() + 1).to_string())),
        })?;
        Ok(pass)
    }

    /// Every token is compared, and each in constant time.
    fn find(&self, token: &str) -> Option<Arc<Pass>> {
        let (given, table) = (digest(token), self.table.borrow());
        let all = table.passes.iter().chain(&self.fixed);
        let matching = all.filter(|(known, _)| known.as_bytes().ct_eq(given.as_bytes()).into());
        matching.fold(None, |_, (_, pass)| Some(pass.clone()))
    }
}

fn pass_of(digest: &str, info: TokenInfo) -> Arc<Pass> {
    Arc::new(Pass {
        holder: Some(digest.into()),
        name: Some(info.name.into()),
        is_personal: true,
        reach: info.surface.map(|surface| vec![Target::Surface(surface.into())]),
        expires: info.expires,
        limiter: info.rate.map(|rate| RateLimiter::direct(Quota::per_minute(rate))),
        ..Pass::default()
    })
}

pub(crate) fn bearer(all: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers::single(all, &AUTHORIZATION)?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}
