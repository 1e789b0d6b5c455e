//! How the session that a registry works for changes the way its services run.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    ServiceId, SoleClient,
    config::{Client, Endpoint, Entry, Isolation, Overrides, can_be_project},
};

/// A test of a service's name and entry.
pub type EntryTest = Arc<dyn Fn(&str, &Entry) -> bool + Send + Sync>;

/// Describes the one session that a registry works for: a client on stdio, or a command.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct SessionSettings {
    /// The folder that the session works in. Services without one of their own run there, and the
    /// switches of its project apply.
    pub folder: Option<PathBuf>,
    /// What the services are run for.
    pub purpose: Purpose,
    /// The session's client. Give the same one to the front.
    pub client: Option<SoleClient>,
    /// Whether a local server starts at its first call, if `client`'s catalog of it is cached.
    pub starts_on_demand: bool,
    /// Whether services run in `folder` even if they have a `base_dir`.
    pub ignores_base_dir: bool,
    /// The variables that entries may refer to, but that no server inherits.
    pub withheld_variables: Vec<String>,
    /// Whether the client only tries the service, and wants to hear if it would lose anything.
    pub is_trial: bool,
    /// The names under which the global service is served even if the project has its own.
    pub kept_global: Vec<String>,
    /// Picks the services that the session already has from elsewhere, and so is not served.
    pub leaves_out: Option<EntryTest>,
}

/// What a session runs services for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// To serve them under prefixes. No client's rules know those names, so denials apply.
    #[default]
    Prefixed,
    /// To serve one under its own names, so that the client's rules apply in place of denials.
    OneService,
    /// Like `OneService`, in place of this client's own entry. The client has then chosen the
    /// server's environment, and applies its own timeouts.
    InPlaceOf(Client),
    /// To check or lock them, which must see the tools that are served anywhere.
    Review,
}

impl fmt::Debug for SessionSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SessionSettings").field("folder", &self.folder).finish_non_exhaustive()
    }
}

impl SessionSettings {
    /// Returns whether the gateway stands in for one of its client's own entries.
    pub fn stands_in(&self) -> bool {
        matches!(self.purpose, Purpose::InPlaceOf(_))
    }

    /// Returns the client that the server of `entry` belongs to, if there is just one.
    pub(super) fn owner_of(&self, entry: &Entry) -> Option<&SoleClient> {
        self.client.as_ref().filter(|_| entry.isolation != Isolation::Shared)
    }

    /// Returns whether the server of `entry` does not run until it is needed.
    pub(super) fn rests(&self, entry: &Entry) -> bool {
        // Any other kind of service costs no process, and can change without our noticing.
        let is_local = matches!(entry.endpoint, Endpoint::Local(_));
        entry.lazy || self.starts_on_demand && self.client.is_some() && is_local && !entry.eager
    }

    /// Returns the entry to run, and the reason if the service is off in this session alone.
    pub(crate) fn adapt(
        &self,
        id: &ServiceId,
        stored: Entry,
        mut overrides: Overrides,
    ) -> (Entry, Option<&'static str>) {
        let (is_prefixed, was_enabled) = (self.purpose == Purpose::Prefixed, stored.enabled);
        if self.purpose == Purpose::Review {
            let is_enabled_here = overrides.enabled.filter(|&is_on| is_on);
            overrides = Overrides::default();
            overrides.enabled = is_enabled_here;
        }
        overrides.denied &= is_prefixed;
        let mut entry = overrides.applied_to(stored);
        if !is_prefixed {
            entry.tools.denied.clear();
        }
        if let Purpose::InPlaceOf(client) = self.purpose {
            (entry.started_as, entry.call_timeout, entry.start_timeout) =
                (Some(client), None, None);
        }
        let follows = entry.base_dir.is_none() || entry.follows_session || self.ignores_base_dir;
        let folder = self.folder.as_deref().or(id.project.as_deref().map(Path::new));
        entry.follows_session = follows && (folder.is_some() || entry.base_dir.is_none());
        if entry.follows_session && entry.depends_on_base_dir() {
            entry.base_dir = folder.map(Into::into).or_else(|| std::env::current_dir().ok());
        }
        let has_no_project = || entry.base_dir.as_deref().is_some_and(|it| !can_be_project(it));
        let off = if was_enabled && !entry.enabled {
            Some("it is disabled in this project")
        } else if self.leaves_out.as_ref().is_some_and(|test| test(&id.name, &entry)) {
            Some("this client has its own entry for it, or a rule against it")
        } else {
            (is_prefixed
                && entry.follows_session
                && entry.works_on_open_project()
                && has_no_project())
            .then_some(
                "it works on the open project, and here would reach the whole home or root folder",
            )
        };
        (entry, off)
    }
}
