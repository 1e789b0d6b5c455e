//! What a registry asks other parts for: the values of secrets, and each user's own logins.

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use crate::{
    Caller, ServiceId,
    config::{Entry, Environment, Secret, SecretValues, secrets_named_in},
};

/// Supplies the values for `${secret:NAME}`.
#[async_trait]
pub trait SecretSource: Send + Sync {
    /// Returns the value of a secret. The error continues "… needs the secret NAME, ".
    async fn value(&self, name: &str) -> Result<Secret, String>;

    /// Returns a number that changes whenever the secret is set or removed, if that can be read now.
    async fn version(&self, name: &str) -> Option<u64>;

    /// Returns this process's variables, with the secrets that `entry` names.
    async fn environment_for(&self, entry: &Entry) -> Environment {
        let mut values = SecretValues::new();
        for name in secrets_named_in(&entry.to_value()) {
            let value = self.value(&name).await;
            values.insert(name, value);
        }
        Environment::current().with_secrets(values)
    }
}

/// Signs callers in to the services whose entries say `per_user`.
///
/// Each `entry` is resolved, and names the caller whose login it is about.
#[async_trait]
pub trait UserLogins: Send + Sync {
    /// Returns the state of the caller's login at the service.
    async fn state(&self, service: &ServiceId, entry: &Entry) -> Result<LoginState, String>;

    /// Returns a link at which the caller, and nobody else, can sign in.
    async fn link(
        &self,
        service: &ServiceId,
        entry: &Entry,
        caller: &Caller,
    ) -> Result<LoginLink, String>;
}

/// Whether a caller has signed in to a service.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LoginState {
    /// There is no login, or it has ended.
    Missing,
    /// The service has refused the login, or has asked for a scope that it lacks.
    Insufficient,
    /// The login is good, as far as is known.
    Good,
}

/// Where a caller signs in.
pub struct LoginLink {
    /// The page to open.
    pub url: String,
    /// Resolves with whether the caller has signed in, once they have or the link has expired.
    pub outcome: BoxFuture<'static, bool>,
}
