//! Verifies the JWTs of a team's identity provider, as an OAuth resource server.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{HeaderMap, header::HOST};
use jsonwebtoken::{AlgorithmFamily, Validation, errors::ErrorKind};
use mcpweave_http_client::{Url, is_secure};
use mcpweave_registry_core::{Identity, IdentityKind, config::Secret};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{Reach, Rejection, Target, digest, keys::Keys};

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const EVERYTHING: &str = "mcpweave";
/// The characters that are not allowed in a scope or in a quoted header parameter.
const UNQUOTABLE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'\\');
const NOT_IN_A_SCOPE: &AsciiSet = &UNQUOTABLE.add(b'%');
/// The identity provider whose JWTs a front accepts.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct IdentityProvider {
    /// The provider's URL, exactly as in the `iss` claim of its tokens.
    pub issuer: String,
    /// The `aud` claim of tokens for this gateway, ideally the URL at which clients reach it.
    pub audience: String,
    /// What a client has to put before a scope when it asks the provider for it, such as
    /// `api://mcpweave/` for Entra ID. A token may have its scopes with or without it.
    pub scope_prefix: String,
    /// Whether a JWT's scopes alone decide what it reaches, because the provider decides who gets which
    /// scope. Otherwise it reaches what its user or groups are [granted](crate::Grants).
    pub trusts_scopes: bool,
    /// The gateway's own client ID at the provider. With it, the gateway can tell who has opened a link
    /// to sign in to a service.
    pub client_id: Option<String>,
    /// That client's secret, unless it is a public client.
    pub client_secret: Option<Secret>,
}

impl IdentityProvider {
    /// Describes the provider at `issuer`, whose tokens must be issued for `audience`.
    pub fn new(issuer: impl Into<String>, audience: impl Into<String>) -> Self {
        Self {
            issuer: issuer.into(),
            audience: audience.into(),
            scope_prefix: String::new(),
            trusts_scopes: false,
            client_id: None,
            client_secret: None,
        }
    }
}

#[doc(hidden)]
pub struct Verifier {
    pub(crate) provider: IdentityProvider,
    pub(crate) keys: Keys,
    scope_prefix: String,
    /// The audience, if it is the gateway's URL.
    public: Option<Url>,
}

/// What a verified JWT says.
pub(crate) struct Claims {
    pub(crate) identity: Identity,
    /// Stands for one client of the user. It stays the same when a token is renewed, so that its
    /// sessions continue.
    pub(crate) holder: String,
    pub(crate) groups: Vec<String>,
    /// What its scopes name. This is empty if it has none of ours.
    pub(crate) scopes: Reach,
    pub(crate) expires: SystemTime,
}

impl Verifier {
    /// Returns `None` unless the issuer's URL is one from which keys can be fetched securely.
    pub fn new(provider: &IdentityProvider) -> Option<Self> {
        let issuer = Url::parse(&provider.issuer).ok().filter(is_secure)?;
        Some(Self {
            keys: Keys::new(issuer, provider.issuer.clone()),
            provider: provider.clone(),
            scope_prefix: utf8_percent_encode(&provider.scope_prefix, UNQUOTABLE).to_string(),
            public: Url::parse(&provider.audience)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https")),
        })
    }

    pub(crate) async fn verify(&self, token: &str, path: &str) -> Result<Claims, Rejection> {
        // A client asks for a token by the URL of its route.
        let resource = self.public.as_ref().map(|url| url.origin().ascii_serialization() + path);
        let audience = &*self.provider.audience;
        let claims =
            self.decode(token, &[audience, resource.as_deref().unwrap_or(audience)]).await?;

        let texts = |names: &[&str]| -> Vec<&str> {
            let lists = names.iter().map(|name| &claims[name]);
            let items =
                lists.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
            items.filter_map(Value::as_str).collect()
        };
        // Entra ID gives an application `roles`, where a user has `scp`.
        let scopes = texts(&["scope", "scp", "roles"]).into_iter().flat_map(str::split_whitespace);
        let scopes = scopes
            .filter_map(|scope| reach_of(scope.strip_prefix(&self.scope_prefix).unwrap_or(scope)));
        let (user, client) =
            (claims["sub"].as_str(), texts(&["client_id", "azp"]).first().copied());
        let holder =
            digest(user.or(client).map_or(json!(token), |_| json!([user, client])).to_string());
        let expiry = claims["exp"].as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok());
        let expires = expiry.and_then(|it| UNIX_EPOCH.checked_add(it));
        Ok(Claims {
            identity: match user.or(client) {
                Some(subject) => self.identity_of(subject),
                None => Identity::new(IdentityKind::User, "(no subject)", &*holder),
            },
            holder,
            groups: texts(&["groups", "roles"]).into_iter().map(str::to_owned).collect(),
            scopes: scopes.fold(Reach::default(), |all, one| all.and(&one)),
            expires: expires.ok_or(Rejection::Invalid(Some("its `exp` is not a valid time")))?,
        })
    }

    /// Another provider may give the same subject to someone else, so the key covers the issuer.
    pub(crate) fn identity_of(&self, subject: &str) -> Identity {
        Identity::new(
            IdentityKind::User,
            subject,
            digest(json!([self.provider.issuer, subject]).to_string()),
        )
    }

    /// Returns the claims of a JWT that the provider has signed for one of `audiences`.
    pub(crate) async fn decode(&self, token: &str, audiences: &[&str]) -> Result<Value, Rejection> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| Rejection::Invalid(Some("it is neither a known token nor a JWT")))?;
        let keys = self.keys.key_set_for(header.kid.as_deref()).await.ok_or(Rejection::NoKeys)?;
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&self.keys.name]);
        validation.set_audience(audiences);
        validation.validate_nbf = true;

        let mut reason = "it is signed by no key of the issuer";
        // HMAC keys are skipped: once one is published, anyone can sign with it.
        let candidates = keys.iter().filter(|(_, key)| key.family() != AlgorithmFamily::Hmac);
        for (_, key) in candidates.filter(|(id, _)| header.kid.is_none() || *id == header.kid) {
            reason =
                match jsonwebtoken::decode(token, key, &validation).map_err(|it| it.into_kind()) {
                    Ok(decoded) => return Ok(decoded.claims),
                    Err(ErrorKind::ExpiredSignature) => "it has expired",
                    Err(ErrorKind::ImmatureSignature) => "it is not valid yet",
                    Err(ErrorKind::InvalidAudience) => "it is for another audience",
                    Err(ErrorKind::InvalidIssuer) => "it is from another issuer",
                    Err(ErrorKind::MissingRequiredClaim(_)) => "it lacks `exp`, `iss` or `aud`",
                    Err(_) => reason,
                };
        }
        Err(Rejection::Invalid(Some(reason)))
    }

    /// Returns the route that `path` describes, if `path` is a metadata path.
    pub fn described_route<'p>(&self, path: &'p str) -> Option<&'p str> {
        path.strip_prefix(METADATA_PATH).filter(|route| route.is_empty() || route.starts_with('/'))
    }

    /// Returns a route's RFC 9728 metadata, which does not reveal whether the route exists.
    pub fn metadata(&self, all: &HeaderMap, route: &str, target: &Target) -> Value {
        let resource = match &self.public {
            Some(_) if route.is_empty() => self.provider.audience.clone(),
            Some(url) => url.origin().ascii_serialization() + route,
            None => self.request_origin(all) + route,
        };
        json!({
            "resource": resource,
            "authorization_servers": [self.keys.name],
            "scopes_supported": [self.scope_for(target)],
            "bearer_methods_supported": ["header"],
        })
    }

    /// Returns the scope that a client has to ask for to reach `target`.
    pub fn scope_for(&self, target: &Target) -> String {
        self.scope_prefix.clone() + &scope_for(target)
    }

    pub fn metadata_url(&self, all: &HeaderMap, route: &str) -> String {
        format!(
            "{}{METADATA_PATH}{}",
            self.request_origin(all),
            utf8_percent_encode(route, UNQUOTABLE)
        )
    }

    /// Returns the origin that the client addressed. `Host` has already been checked.
    fn request_origin(&self, all: &HeaderMap) -> String {
        let host = all.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let public = self.public.as_ref().filter(|url| url.authority().eq_ignore_ascii_case(host));
        let is_proxied = all.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        format!(
            "{}://{host}",
            public.map_or(if is_proxied { "https" } else { "http" }, Url::scheme)
        )
    }
}

fn scope_for(target: &Target) -> String {
    match target {
        Target::Surface(surface) => {
            format!("{EVERYTHING}:{}", utf8_percent_encode(surface, NOT_IN_A_SCOPE))
        }
        Target::Metrics => format!("{EVERYTHING}:metrics"),
        Target::Admin => format!("{EVERYTHING}:admin"),
        Target::Everything => EVERYTHING.to_owned(),
    }
}

fn reach_of(scope: &str) -> Option<Reach> {
    Some(match scope.strip_prefix(EVERYTHING)? {
        "" => Reach::all(),
        ":metrics" => Reach::metrics(),
        ":admin" => Reach::admin(),
        // A scope that names nothing still narrows a token, so it is kept.
        rest => {
            Reach::surface(match percent_decode_str(rest.strip_prefix(':')?).decode_utf8_lossy() {
                surface if surface.contains('/') => surface.into_owned(),
                unknown => format!("unknown/{unknown}"),
            })
        }
    })
}
