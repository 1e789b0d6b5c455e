//! What a token or a grant gives access to.

use std::{collections::BTreeSet, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

const ALL: &str = "all";
const METRICS: &str = "metrics";
const ADMIN: &str = "admin";

/// A set of things that may be accessed. By default it is empty.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Reach(BTreeSet<String>);

/// What a route leads to.
#[derive(Debug, Clone, PartialEq)]
#[doc(hidden)]
pub enum Target {
    /// A surface, such as `composites/analyst`.
    Surface(Arc<str>),
    Metrics,
    /// The dashboard and the admin API.
    Admin,
    /// All global services, or a route that does not exist.
    Everything,
}

/// The form of a reach in a store. Stored registries depend on it.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    /// One surface, or `None` for everything.
    One(Option<String>),
    Several(BTreeSet<String>),
}

impl From<Stored> for Reach {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::One(surface) => surface.map_or_else(Self::all, Self::surface),
            Stored::Several(names) => Self(names),
        }
    }
}

impl FromIterator<String> for Reach {
    /// Collects [names](Self::names). They are checked when the reach is stored.
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        Self(names.into_iter().collect())
    }
}

impl From<Reach> for Stored {
    fn from(reach: Reach) -> Self {
        match Vec::from_iter(reach.names())[..] {
            [ALL] => Self::One(None),
            [surface] if surface.contains('/') => Self::One(Some(surface.to_owned())),
            _ => Self::Several(reach.0),
        }
    }
}

impl Reach {
    /// Every surface, and the metrics.
    pub fn all() -> Self {
        Self::surface(ALL)
    }

    /// One surface, such as `composites/analyst`, `agents/coder` or `services/weather`.
    pub fn surface(name: impl Into<String>) -> Self {
        Self([name.into()].into())
    }

    /// The route `/metrics`.
    pub fn metrics() -> Self {
        Self::surface(METRICS)
    }

    /// The administration of the gateway. [`all`](Self::all) does not include it.
    pub fn admin() -> Self {
        Self::surface(ADMIN)
    }

    /// Returns what either reaches.
    #[must_use]
    pub fn and(mut self, other: &Self) -> Self {
        self.0.extend(other.0.iter().cloned());
        self
    }

    /// Returns this without the names that `other` has.
    #[must_use]
    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    /// Returns whether nothing is reached.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether every surface is reached.
    pub fn is_all(&self) -> bool {
        self.0.contains(ALL)
    }

    /// Returns the surfaces' names, and the words `all`, `metrics` and `admin`, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Returns whether this is not empty, and each surface has the form `KIND/NAME`.
    pub(crate) fn is_valid(&self) -> bool {
        let is_surface = |name: &str| {
            name.split_once('/').is_some_and(|(kind, name)| !kind.is_empty() && !name.is_empty())
        };
        !self.is_empty()
            && self.names().all(|name| is_surface(name) || [ALL, METRICS, ADMIN].contains(&name))
    }

    pub(crate) fn includes(&self, target: &Target) -> bool {
        match target {
            Target::Admin => self.0.contains(ADMIN),
            _ if self.is_all() => true,
            Target::Surface(name) => name.contains('/') && self.0.contains(&**name),
            Target::Metrics => self.0.contains(METRICS),
            Target::Everything => false,
        }
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.names().map(|name| if name == ALL { "everything" } else { name });
        f.write_str(&Vec::from_iter(names).join(", "))
    }
}
