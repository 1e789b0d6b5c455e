//! Verifies the JWTs of a team's identity provider, as an OAuth resource server.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use http::{HeaderMap, header::HOST};
use jsonwebtoken::{AlgorithmFamily, Validation, errors::ErrorKind};
use mcpweave_http_client::{Url, is_secure};
use parking_lot::RwLock;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{Principal, Target, digest, keys::Keys};

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const EVERYTHING: &str = "mcpweave";
/// The characters that are not allowed in a scope or in a quoted header parameter.
const UNQUOTABLE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'\\');
const NOT_IN_A_SCOPE: &AsciiSet = &UNQUOTABLE.add(b'%');
/// How long a verified token is cached before its signature is checked again.
const CACHE_TTL: Duration = Duration::from_secs(60);
const MAX_CACHED_TOKENS: usize = 10_000;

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
}

impl IdentityProvider {
    /// Describes the provider at `issuer`, whose tokens must be issued for `audience`.
    pub fn new(issuer: impl Into<String>, audience: impl Into<String>) -> Self {
        Self { issuer: issuer.into(), audience: audience.into(), scope_prefix: String::new() }
    }
}

#[doc(hidden)]
pub struct Verifier {
    keys: Keys,
    audience: String,
    scope_prefix: String,
    /// The audience, if it is the gateway's URL.
    public: Option<Url>,
    /// The principals of verified tokens, by the digest of the token and its route.
    cache: RwLock<HashMap<String, (Arc<Principal>, Instant)>>,
}

#[doc(hidden)]
pub enum Rejection {
    Invalid(&'static str),
    NoKeys,
}

impl Verifier {
    /// Returns `None` unless the issuer's URL is one from which keys can be fetched securely.
    pub fn new(provider: &IdentityProvider) -> Option<Self> {
        let issuer = Url::parse(&provider.issuer).ok().filter(is_secure)?;
        Some(Self {
            keys: Keys::new(issuer, provider.issuer.clone()),
            audience: provider.audience.clone(),
            scope_prefix: utf8_percent_encode(&provider.scope_prefix, UNQUOTABLE).to_string(),
            public: Url::parse(&provider.audience)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https")),
            cache: RwLock::default(),
        })
    }

    pub async fn verify(&self, token: &str, path: &str) -> Result<Arc<Principal>, Rejection> {
        let cache_key = digest(format!("{token} {path}"));
        if let Some((principal, _)) =
            self.cache.read().get(&cache_key).filter(|it| it.1.elapsed() < CACHE_TTL)
        {
            return Ok(principal.clone());
        }
        let principal =
            Arc::new(principal_of(&self.claims(token, path).await?, token, &self.scope_prefix)?);
        let mut cache = self.cache.write();
        if cache.len() >= MAX_CACHED_TOKENS {
            cache.clear();
        }
        cache.insert(cache_key, (principal.clone(), Instant::now()));
        Ok(principal)
    }

    async fn claims(&self, token: &str, path: &str) -> Result<Value, Rejection> {
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| Rejection::Invalid("it is neither a known token nor a JWT"))?;
        let keys = self.keys.key_set_for(header.kid.as_deref()).await.ok_or(Rejection::NoKeys)?;
        let mut validation = Validation::new(header.alg);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.set_issuer(&[&self.keys.name]);
        // A client asks for a token by the URL of its route.
        let resource = self.public.as_ref().map(|url| url.origin().ascii_serialization() + path);
        validation.set_audience(&[&self.audience, resource.as_ref().unwrap_or(&self.audience)]);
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
        Err(Rejection::Invalid(reason))
    }

    /// Returns the route that `path` describes, if `path` is a metadata path.
    pub fn described_route<'p>(&self, path: &'p str) -> Option<&'p str> {
        path.strip_prefix(METADATA_PATH).filter(|route| route.is_empty() || route.starts_with('/'))
    }

    /// Returns a route's RFC 9728 metadata, which does not reveal whether the route exists.
    pub fn metadata(&self, all: &HeaderMap, route: &str, target: &Target) -> Value {
        let resource = match &self.public {
            Some(_) if route.is_empty() => self.audience.clone(),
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
        Target::Everything => EVERYTHING.to_owned(),
    }
}

fn target_of(scope: &str) -> Option<Target> {
    Some(match scope.strip_prefix(EVERYTHING)?.strip_prefix(':')? {
        "metrics" => Target::Metrics,
        surface => Target::Surface(percent_decode_str(surface).decode_utf8().ok()?.into()),
    })
}

fn principal_of(claims: &Value, token: &str, prefix: &str) -> Result<Principal, Rejection> {
    // Entra ID gives an application `roles`, where a user has `scp`.
    let granted = [&claims["scope"], &claims["scp"], &claims["roles"]].into_iter();
    let granted =
        granted.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    let scopes: Vec<_> = granted
        .filter_map(Value::as_str)
        .flat_map(str::split_whitespace)
        .map(|scope| scope.strip_prefix(prefix).unwrap_or(scope))
        .collect();
    let first = |names: &[&str]| names.iter().find_map(|name| claims[name].as_str());
    let (user, client) = (first(&["sub"]), first(&["client_id", "azp"]));
    let expiry = claims["exp"].as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok());
    let expires = expiry.and_then(|it| UNIX_EPOCH.checked_add(it));
    Ok(Principal {
        // This stays the same when a token is renewed, so that its sessions continue.
        holder: Some(
            digest(user.or(client).map_or(json!(token), |_| json!([user, client])).to_string())
                .into(),
        ),
        name: user.or(client).map(Arc::from),
        is_personal: true,
        reach: (!scopes.contains(&EVERYTHING))
            .then(|| scopes.into_iter().filter_map(target_of).collect()),
        expires: Some(expires.ok_or(Rejection::Invalid("its `exp` is not a valid time"))?),
        ..Principal::default()
    })
}
