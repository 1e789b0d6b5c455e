//! Caches a token until it expires. Concurrent callers share one run of the token command.

use std::{
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use futures_util::future::{BoxFuture, FutureExt, WeakShared};
use http::HeaderValue;
use mcpweave_registry_core::{
    Failure, TokenSource,
    config::{Entry, Secret},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{TokenCommand, token_command};

/// How long a token is kept by default.
pub const TOKEN_TTL: Duration = Duration::from_secs(5 * 60);

/// A request takes time to arrive, and clocks differ.
const EXPIRY_MARGIN: Duration = Duration::from_secs(10);

const ENTRY_COMMAND_TIMEOUT: Duration = Duration::from_secs(60);

type Outcome = Result<Arc<Token>, String>;

/// The tokens that one command prints.
pub struct Tokens {
    command: Arc<TokenCommand>,
    timeout: Duration,
    state: Arc<Mutex<State>>,
}

enum State {
    Empty,
    /// Weak, so that the command is stopped when the last call that waits for it is cancelled.
    Running(WeakShared<BoxFuture<'static, Outcome>>),
    Known(Arc<Token>),
}

/// A token that a command printed.
pub struct Token {
    secret: Secret,
    /// The token as an `Authorization` header.
    pub header: HeaderValue,
    obtained: Instant,
    lifetime: Duration,
}

impl Tokens {
    /// Creates an empty cache. Each run of `command` may take up to `timeout`.
    pub fn new(command: TokenCommand, timeout: Duration) -> Self {
        Self { command: Arc::new(command), timeout, state: Arc::new(Mutex::new(State::Empty)) }
    }

    /// Returns a token that has not expired, or how the command failed.
    pub async fn current(&self) -> Outcome {
        if self.command.ttl.is_zero() {
            return obtain(&self.command, self.timeout).await;
        }
        let run = {
            let mut state = self.state.lock();
            let running = match &*state {
                State::Known(token) if token.obtained.elapsed() < token.lifetime => {
                    return Ok(token.clone());
                }
                State::Running(run) => run.upgrade(),
                _ => None,
            };
            running.unwrap_or_else(|| {
                let run = self.renewal().shared();
                *state = run.downgrade().map_or(State::Empty, State::Running);
                run
            })
        };
        run.await
    }

    /// Forgets a token that the API refused, unless another call has replaced it already.
    pub fn discard(&self, refused: &Arc<Token>) {
        let mut state = self.state.lock();
        if matches!(&*state, State::Known(token) if Arc::ptr_eq(token, refused)) {
            *state = State::Empty;
        }
    }

    fn renewal(&self) -> BoxFuture<'static, Outcome> {
        let (command, timeout, state) = (self.command.clone(), self.timeout, self.state.clone());
        Box::pin(async move {
            let outcome = obtain(&command, timeout).await;
            *state.lock() = outcome.clone().map_or(State::Empty, State::Known);
            outcome
        })
    }
}

/// Returns a token source for an entry's `token_command`, if it has one. The command runs in
/// the entry's base folder, with our environment.
pub fn token_source(entry: &Entry) -> Option<Arc<dyn TokenSource>> {
    let command = TokenCommand {
        line: entry.endpoint.http()?.token_command.clone()?,
        env: Default::default(),
        passthrough: true,
        folder: entry.base_dir.clone(),
        ttl: TOKEN_TTL,
    };
    Some(Arc::new(Tokens::new(command, ENTRY_COMMAND_TIMEOUT)))
}

#[async_trait]
impl TokenSource for Tokens {
    async fn token(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Failure> {
        let mut token = self.current().await;
        if let Some(known) = token.as_ref().ok().filter(|known| Some(&known.secret) == refused) {
            self.discard(known);
            token = self.current().await;
        }
        let failed = |reason| Failure::needing_login(format!("its `token_command` {reason}"));
        Ok(Some(token.map_err(failed)?.secret.clone()))
    }
}

async fn obtain(command: &TokenCommand, timeout: Duration) -> Outcome {
    let printed = token_command::run(command, timeout).await?;
    let token = printed.expose();
    let mut header = HeaderValue::try_from(format!("Bearer {token}"))
        .map_err(|_| "printed more than one line; it must print the token alone")?;
    header.set_sensitive(true);
    let lifetime = jwt_lifetime(token, SystemTime::now())
        .map_or(command.ttl, |lifetime| lifetime.min(command.ttl));
    Ok(Arc::new(Token { secret: printed, header, obtained: Instant::now(), lifetime }))
}

fn jwt_lifetime(token: &str, now: SystemTime) -> Option<Duration> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('='));
    let claims: serde_json::Value = serde_json::from_slice(&claims.ok()?).ok()?;
    let expiry = Duration::try_from_secs_f64(claims["exp"].as_f64()?).ok()?;
    let left = expiry.saturating_sub(now.duration_since(UNIX_EPOCH).ok()?);
    Some(left - EXPIRY_MARGIN.min(left / 10))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jwt_is_given_up_shortly_before_its_expiry() {
        let lifetime = |claims: &str| {
            let token = format!("e30.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(claims));
            jwt_lifetime(&token, UNIX_EPOCH + Duration::from_secs(1_000))
                .map(|lifetime| lifetime.as_secs())
        };
        assert_eq!(lifetime(r#"{"exp": 4600}"#), Some(3_590));
        assert_eq!(lifetime(r#"{"exp": 1010}"#), Some(9));
        assert_eq!(lifetime(r#"{"exp": 999.5}"#), Some(0));
        assert_eq!(lifetime(r#"{"sub": "me"}"#), None);
        assert_eq!(jwt_lifetime("ghp_opaque", SystemTime::now()), None);
    }
}
