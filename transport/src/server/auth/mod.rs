//! Decides whether an HTTP request is admitted, and words the refusal if it is not.

use std::{net::SocketAddr, sync::Arc};

use http::{HeaderName, StatusCode, header::WWW_AUTHENTICATE, request::Parts};
use mcpweave_auth::{
    Access, Forbidden, Peer, Principal, Rejection, Target, Verifier, is_proxied, listening_user,
};
use mcpweave_registry_core::Identity;

use crate::{FrontOptions, ServeError, protocol::headers::bearer};

const REMEDIES: &str = "run `mcpweave token create` and send that token, or start the gateway with \
                        --no-auth to let everyone in";

/// Decides who may make a request. The default admits everyone.
#[derive(Default)]
pub(crate) struct Authenticator {
    pub(crate) access: Access,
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

/// Why a request was refused.
pub(crate) struct Denial {
    pub(crate) status: StatusCode,
    pub(crate) reason: String,
    pub(crate) header: Option<(HeaderName, String)>,
    /// The reason as the audit has it, unless the request was merely malformed.
    pub(crate) audited_as: Option<&'static str>,
    /// Who was refused, if that is known.
    pub(crate) identity: Option<Arc<Identity>>,
}

impl From<(StatusCode, String)> for Denial {
    fn from((status, reason): (StatusCode, String)) -> Self {
        let audited_as = match status {
            StatusCode::UNAUTHORIZED => Some("invalid_token"),
            StatusCode::FORBIDDEN => Some("host_or_origin"),
            StatusCode::TOO_MANY_REQUESTS => Some("share"),
            StatusCode::SERVICE_UNAVAILABLE => Some("busy"),
            StatusCode::PAYLOAD_TOO_LARGE => Some("too_large"),
            _ => None,
        };
        Self { status, reason, header: None, audited_as, identity: None }
    }
}

impl Authenticator {
    pub(crate) async fn open(options: &FrontOptions) -> Result<Self, ServeError> {
        let verifier = options
            .identity_provider
            .as_ref()
            .map(|it| Verifier::new(it).ok_or(ServeError::Issuer));
        let access =
            Access::new(options.tokens.clone(), options.token.as_ref(), verifier.transpose()?);
        access.read_rules().await.map_err(ServeError::Tokens)?;
        Ok(Self { access, without_token: WithoutToken::Everyone })
    }

    pub(crate) fn needs_token(&self) -> bool {
        matches!(self.without_token, WithoutToken::Nobody) || self.access.has_credentials()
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
            WithoutToken::Local { .. } if peer.is_replica => None,
            WithoutToken::Local { .. } if is_proxied(request) => {
                Some("the request came through a proxy")
            }
            WithoutToken::Local { user: Some(user) } if peer.user() != Some(user) => {
                Some("the request is not from the user who runs this gateway")
            }
            WithoutToken::Local { .. } | WithoutToken::Everyone => None,
        }
    }

    /// Returns whether a request is known to be from an ordinary user other than the one who listens.
    pub(crate) fn is_other_user(&self, peer: &Peer) -> bool {
        let WithoutToken::Local { user: Some(owner) } = self.without_token else { return false };
        // Under WSL, the browser's requests are relayed by root.
        peer.user().is_some_and(|user| user != owner && user != 0)
    }

    fn challenge(
        &self,
        request: &Parts,
        path: &str,
        target: &Target,
        error: Option<&str>,
    ) -> Option<(HeaderName, String)> {
        let mut challenge = r#"Bearer realm="mcpweave""#.to_owned();
        challenge.extend(error.map(|error| format!(r#", error="{error}""#)));
        if let Some(verifier) = &self.access.verifier {
            let (scope, metadata) =
                (verifier.scope_for(target), verifier.metadata_url(&request.headers, path));
            challenge += &format!(r#", scope="{scope}", resource_metadata="{metadata}""#);
        }
        Some((WWW_AUTHENTICATE, challenge))
    }

    /// Authenticates and authorizes a request for `target` at `path`, and returns its principal.
    pub(crate) async fn admit(
        &self,
        request: &Parts,
        peer: &Peer,
        path: &str,
        target: &Target,
    ) -> Result<Arc<Principal>, Denial> {
        let no_token = |reason: String| Denial {
            header: self.challenge(request, path, target, None),
            audited_as: Some("no_token"),
            ..(StatusCode::UNAUTHORIZED, reason).into()
        };
        if !self.access.has_credentials() {
            return match self.reason_to_refuse(request, peer) {
                None => Ok(self.access.anonymous()),
                Some(objection) => {
                    Err(no_token(format!("a token is needed, since {objection}; {REMEDIES}")))
                }
            };
        }
        let token = bearer(&request.headers)
            .ok_or_else(|| no_token("send a token, as `Authorization: Bearer …`".into()))?;
        self.admit_token(token, request, path, target).await
    }

    /// Like [`admit`](Self::admit), for a request that has a token.
    pub(crate) async fn admit_token(
        &self,
        token: &str,
        request: &Parts,
        path: &str,
        target: &Target,
    ) -> Result<Arc<Principal>, Denial> {
        let challenge = |error| self.challenge(request, path, target, error);
        let invalid = |reason: String| Denial {
            header: challenge(Some("invalid_token")),
            ..(StatusCode::UNAUTHORIZED, reason).into()
        };
        self.access.admit(token, path, target).await.map_err(|rejection| match rejection {
            Rejection::Invalid(None) => invalid("the token is not valid".into()),
            Rejection::Invalid(Some(reason)) => {
                invalid(format!("the token is not valid: {reason}"))
            }
            Rejection::Expired(identity) => {
                Denial { identity, ..invalid("the token has expired".into()) }
            }
            Rejection::NoKeys => {
                let reason = "cannot fetch the identity provider's signing keys".into();
                Denial {
                    audited_as: Some("no_keys"),
                    ..(StatusCode::SERVICE_UNAVAILABLE, reason).into()
                }
            }
            Rejection::Forbidden(identity, why) => {
                // A challenge sends the client for another token, which helps only with a scope.
                let header =
                    challenge(Some("insufficient_scope")).filter(|_| why == Forbidden::OutOfScope);
                Denial { header, ..forbidden(identity, &why) }
            }
        })
    }
}

fn forbidden(identity: Arc<Identity>, why: &Forbidden) -> Denial {
    let (audited_as, reason) = match why {
        Forbidden::Blocked => ("blocked", format!("{identity} is blocked")),
        Forbidden::NotGranted { groups } => {
            let groups = if groups.is_empty() { "their JWT names none" } else { groups };
            let who = format!("neither {identity} nor any of their groups ({groups:.300})");
            ("not_granted", who + " is granted this route; an operator can run `mcpweave grant`")
        }
        Forbidden::OutOfScope => ("out_of_scope", "the token is not good for this route".into()),
    };
    Denial {
        audited_as: Some(audited_as),
        identity: Some(identity),
        ..(StatusCode::FORBIDDEN, reason).into()
    }
}
