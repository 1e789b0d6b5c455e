use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::config::{Entry, Secret, Source};

/// The services for [`Scope::add_service`](super::Scope::add_service) to add, with its options.
///
/// Text, a JSON value, a path, or a name with an [`Entry`] converts into one.
#[derive(Debug, Clone)]
#[must_use]
pub struct NewServices {
    pub(super) input: Input,
    pub(super) headers: Vec<(String, Secret)>,
    pub(super) replace: bool,
    pub(super) dry_run: bool,
}

#[derive(Debug, Clone)]
pub(super) enum Input {
    Config(Source),
    /// One entry, in any client's keys.
    Named(String, Source),
    Attach(Vec<String>),
}

impl NewServices {
    fn of(input: Input) -> Self {
        Self { input, headers: Vec::new(), replace: false, dry_run: false }
    }

    /// Adds every service of a config of any shape or dialect.
    ///
    /// In an agent's scope, a global service's name, or a JSON list of such names, attaches them.
    pub fn new(config: impl Into<Source>) -> Self {
        Self::of(Input::Config(config.into()))
    }

    /// Adds one service from its entry.
    pub fn named(name: impl Into<String>, entry: impl Into<Source>) -> Self {
        Self::of(Input::Named(name.into(), entry.into()))
    }

    /// Attaches the global service `name` to an agent, which then shares its process.
    pub fn attach(name: impl Into<String>) -> Self {
        Self::of(Input::Attach(vec![name.into()]))
    }

    /// Reads the services from this file instead of from the source that was given before.
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        Self { input: Input::Config(Source::File(path.into())), ..self }
    }

    /// Adds headers to each remote entry, replacing the entry's own headers of the same names.
    pub fn headers(
        mut self,
        headers: impl IntoIterator<Item = (impl Into<String>, impl Into<Secret>)>,
    ) -> Self {
        self.headers.extend(headers.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Overwrites a service that exists with other settings, which is otherwise an error.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// Reports what would happen, without changing anything.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }
}

macro_rules! from_config {
    ($($config:ty),*) => {$(
        impl From<$config> for NewServices {
            fn from(config: $config) -> Self {
                Self::new(config)
            }
        }
    )*};
}

from_config!(Source, &str, String, Value, &Path, PathBuf);

impl<N: Into<String>> From<(N, Entry)> for NewServices {
    fn from((name, entry): (N, Entry)) -> Self {
        Self::named(name, entry.to_value())
    }
}
