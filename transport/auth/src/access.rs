//! Admits credentials to routes, and revokes those admissions when the rules change.

use std::{
    collections::{BTreeMap, HashMap},
    num::NonZeroU32,
    sync::{Arc, Weak},
    time::Duration,
};

use mcpweave_registry_core::{
    Fairness, Identity, Rate, Traffic,
    config::Secret,
    storage::{self, StorageError},
};
use parking_lot::RwLock;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use crate::{
    Grantee, Principal, Rejection, Target, Tokens, Verifier, digest,
    rules::{Credential, Rules, Standing, may_unlock},
};

/// How long a decision is reused before a JWT's signature is checked again.
const CACHE_TTL: Duration = Duration::from_secs(60);
const MAX_CACHED: usize = 10_000;
/// Above this many callers, the limits of those who have no open request or session are forgotten.
const MAX_CALLERS: usize = 200_000;
/// The credentials that one front accepts.
#[derive(Default)]
#[doc(hidden)]
pub struct Access {
    tokens: Option<Tokens>,
    /// The digest and principal of the fixed token, which is not stored.
    fixed: Option<(String, Arc<Principal>)>,
    pub verifier: Option<Verifier>,
    pub fairness: Arc<Fairness>,
    state: RwLock<State>,
}

#[derive(Default)]
struct State {
    revision: Option<u64>,
    rules: Rules,
    /// The principal of requests without a token. It is revoked while a token is required.
    anonymous: Arc<Principal>,
    /// The recent decisions, by the digest of a token and a route.
    decisions: BTreeMap<[u8; 32], (Decision, Instant)>,
    /// The principals that a request or a session may still have.
    admitted: Vec<(Weak<Principal>, Credential, Target)>,
    /// By the key of each caller's identity.
    limits: HashMap<Arc<str>, Limits>,
}

/// What a caller's credentials share. They can differ in their rate, since they can in their groups.
struct Limits {
    traffic: Arc<Traffic>,
    rates: HashMap<NonZeroU32, Arc<Rate>>,
}

type Decision = Result<Arc<Principal>, Rejection>;

impl Access {
    pub fn new(tokens: Option<Tokens>, fixed: Option<&Secret>, verifier: Option<Verifier>) -> Self {
        let fairness = Arc::<Fairness>::default();
        let fixed = fixed.map(|token| digest(token.expose())).map(|digest| {
            let principal = Principal {
                holder: Some(digest.as_str().into()),
                name: Some("(fixed token)".into()),
                traffic: Some(Arc::new(Traffic::new(fairness.clone()))),
                ..Principal::default()
            };
            (digest, Arc::new(principal))
        });
        Self { tokens, fixed, verifier, fairness, state: RwLock::default() }
    }

    /// Whether a fixed token or identity provider is set, or a token has been created.
    pub fn has_credentials(&self) -> bool {
        self.fixed.is_some() || self.verifier.is_some() || self.state.read().rules.is_locked
    }

    pub fn anonymous(&self) -> Arc<Principal> {
        self.state.read().anonymous.clone()
    }

    pub fn is_blocked(&self, subject: &str) -> bool {
        self.state.read().rules.blocked.contains(&Grantee::User(subject.into()))
    }

    /// Reads the rules whenever the store changes, and then runs `after_change`. Never returns.
    pub async fn follow(&self, after_change: impl Fn()) {
        if let Some(tokens) = &self.tokens {
            let mut signal = tokens.store.signal();
            signal.mark_changed();
            let read = || async { self.read_rules().await.inspect(|()| after_change()) };
            storage::follow(signal, "tokens and grants", read).await;
        }
        std::future::pending().await
    }

    pub async fn read_rules(&self) -> Result<(), StorageError> {
        let Some(tokens) = &self.tokens else { return Ok(()) };
        loop {
            let known = self.state.read().revision;
            // Reading all the rules costs as much as there are. A process that lacks the store's key
            // cannot read its changes, but can read the rules.
            let changes = match known {
                Some(known) => tokens.store.changes_since(known).await.ok(),
                None => None,
            };
            let changes = changes.filter(|it| Some(it.revision) >= known && !may_unlock(it));
            let (revision, all) = match &changes {
                Some(changes) => (changes.revision, None),
                None => (tokens.store.revision().await?, Some(Rules::read(tokens).await?)),
            };
            let mut state = self.state.write();
            if state.revision != known {
                continue;
            }
            state.revision = Some(revision);
            let has_changed = match all {
                Some(all) => std::mem::replace(&mut state.rules, all) != state.rules,
                None => changes.is_some_and(|changes| state.rules.update(&changes)),
            };
            if has_changed {
                state.apply_rules(self.trusts_scopes());
            }
            return Ok(());
        }
    }

    /// Decides whether `token` may use the route `path`, which leads to `target`.
    pub async fn admit(&self, token: &str, path: &str, target: &Target) -> Decision {
        // A lookup by digest can leak through its timing only the digest, and so nothing of the token.
        let key = Sha256::new()
            .chain_update(token)
            .chain_update(if *target == Target::Admin { "\n" } else { " " })
            .chain_update(path)
            .finalize()
            .into();
        let known = self
            .state
            .read()
            .decisions
            .get(&key)
            .filter(|it| it.1.elapsed() < CACHE_TTL)
            .map(|it| it.0.clone());
        let principal = match known {
            Some(decision) => decision?,
            None => Box::pin(self.decide(key, token, path, target)).await?,
        };
        if principal.has_expired() {
            Err(Rejection::Expired(principal.identity.clone()))
        } else {
            Ok(principal)
        }
    }

    /// Returns whom `token` belongs to, unless they are blocked. A JWT may be for the route `path`.
    pub async fn identify(&self, token: &str, path: &str) -> Option<Identity> {
        let credential = self.credential(token, path).await.ok()?;
        let standing = self.state.read().rules.standing(&credential, self.trusts_scopes())?;
        let is_current = standing.expires.is_none_or(|time| time > std::time::SystemTime::now());
        (is_current && !standing.is_blocked).then_some(standing.identity)
    }

    async fn decide(&self, key: [u8; 32], token: &str, path: &str, target: &Target) -> Decision {
        // The fixed token is shared, so the audit could not say who had made a change with it.
        let fixed = self.fixed.as_ref().filter(|_| *target != Target::Admin);
        if let Some((_, fixed)) = fixed.filter(|(known, _)| *known == digest(token)) {
            self.state.write().remember(key, Ok(fixed.clone()));
            return Ok(fixed.clone());
        }
        let credential = self.credential(token, path).await?;
        // One lock covers judging and registering, so that no change of the rules falls between them.
        let mut state = self.state.write();
        let standing = state
            .rules
            .standing(&credential, self.trusts_scopes())
            .ok_or(Rejection::Invalid(None))?;
        let identity = state.with_limits(&standing, &self.fairness);
        let decision = match standing.check(target) {
            Err(reason) => Err(Rejection::Forbidden(identity, reason)),
            Ok(()) => Ok(Arc::new(Principal {
                holder: Some(standing.holder.as_str().into()),
                name: Some(identity.name.clone()),
                traffic: identity.traffic.clone(),
                identity: Some(identity),
                is_limited: standing.is_limited(),
                expires: standing.expires,
                ..Principal::default()
            })),
        };
        if let Ok(principal) = &decision {
            if state.admitted.len() == state.admitted.capacity() {
                state.admitted.retain(|(principal, ..)| principal.strong_count() > 0);
                let live = state.admitted.len();
                state.admitted.reserve(live);
            }
            state.admitted.push((Arc::downgrade(principal), credential, target.clone()));
        }
        state.remember(key, decision.clone());
        decision
    }

    async fn credential(&self, token: &str, path: &str) -> Result<Credential, Rejection> {
        let digest = digest(token);
        let is_stored = self.state.read().rules.tokens.contains_key(&digest);
        match self.verifier.as_ref().filter(|_| !is_stored) {
            Some(verifier) => verifier.verify(token, path).await.map(Credential::Jwt),
            None => Ok(Credential::Token(digest)),
        }
    }

    fn trusts_scopes(&self) -> bool {
        self.verifier.as_ref().is_some_and(|it| it.provider.trusts_scopes)
    }
}

impl State {
    fn apply_rules(&mut self, trusts_scopes: bool) {
        self.decisions.clear();
        self.admitted.retain(|(principal, credential, target)| {
            let Some(principal) = principal.upgrade() else { return false };
            let holds = self.rules.standing(credential, trusts_scopes).is_some_and(|now| {
                now.check(target).is_ok() && (principal.is_limited || !now.is_limited())
            });
            if !holds {
                principal.revoked.cancel();
            }
            holds
        });
        if self.rules.is_locked {
            self.anonymous.revoked.cancel();
        } else if self.anonymous.revoked.is_cancelled() {
            self.anonymous = Arc::default();
        }
    }

    fn remember(&mut self, key: [u8; 32], decision: Decision) {
        if self.decisions.len() >= MAX_CACHED {
            self.decisions.clear();
        }
        self.decisions.insert(key, (decision, Instant::now()));
    }

    fn with_limits(&mut self, standing: &Standing, fairness: &Arc<Fairness>) -> Arc<Identity> {
        if self.limits.len() >= MAX_CALLERS {
            self.limits.retain(|_, limits| Arc::strong_count(&limits.traffic) > 1);
        }
        let mut identity = standing.identity.clone();
        let new =
            || Limits { traffic: Arc::new(Traffic::new(fairness.clone())), rates: HashMap::new() };
        let Limits { traffic, rates } = self.limits.entry(identity.key.clone()).or_insert_with(new);
        identity.traffic = Some(traffic.clone());
        identity.rate = standing.rate.map(|calls| {
            rates.entry(calls).or_insert_with(|| Arc::new(Rate::per_minute(calls))).clone()
        });
        Arc::new(identity)
    }
}
