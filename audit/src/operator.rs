//! Who is making a change.

use std::env;

use mcpweave_registry_core::monitor::{Actor, ActorKind};

/// Returns the caller whom this task acts for, or else the person behind the command, with the
/// account that they have switched to, if they have.
pub(crate) fn current() -> (Actor, Option<String>) {
    if let Some(caller) = Actor::current() {
        return (caller, None);
    }
    let account = whoami::username().ok().or_else(|| env::var("USER").ok());
    // A team's operators all run commands as the gateway's account.
    let person = env::var("SUDO_USER")
        .ok()
        .filter(|name| !name.is_empty() && Some(name) != account.as_ref());
    let from = env::var("SSH_CONNECTION").ok().and_then(|it| it.split(' ').next()?.parse().ok());
    let switched_to = person.as_ref().and(account.clone());
    (Actor::new(ActorKind::Operator, person.or(account).map(Into::into), from), switched_to)
}
