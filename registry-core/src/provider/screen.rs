use std::fmt;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{Catalog, ServiceId, config::Entry};

/// Says what of each service's catalog may be served, as a lock does.
///
/// A registry that has one sends a call only once the tool's present definition has passed.
pub trait Screen: Send + Sync {
    /// Takes out of `catalog` what may not be served, and says so in its `withheld`.
    fn apply(&self, service: &ServiceId, entry: &Entry, catalog: &mut Catalog);

    /// Signals that it may now decide otherwise.
    fn changes(&self) -> watch::Receiver<()>;
}

/// Something that a [`Screen`] keeps from being served.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Withheld {
    /// The tool, by its service's name for it; `None` for the service's instructions.
    pub tool: Option<String>,
    /// Why, and what to do about it.
    pub reason: String,
}

impl Withheld {
    /// A `tool`, or without one the instructions.
    pub fn new(tool: Option<&str>, reason: impl Into<String>) -> Self {
        Self { tool: tool.map(str::to_owned), reason: reason.into() }
    }

    /// One line for all of them, if there are any.
    pub fn summary(all: &[Self]) -> Option<String> {
        const NAMED: usize = 5;
        let first = all.first()?;
        let names: Vec<_> = all.iter().take(NAMED).map(Self::subject).collect();
        let more = all.len().checked_sub(NAMED).filter(|&more| more > 0);
        let more = more.map_or(String::new(), |more| format!(" and {more} more"));
        let why = match all.iter().all(|it| it.reason == first.reason) {
            true => first.reason.clone(),
            false => format!("of these, {}: {}", first.subject(), first.reason),
        };
        Some(format!("withholding {}{more} ({why})", names.join(", ")))
    }

    fn subject(&self) -> String {
        let tool =
            self.tool.as_ref().map(|tool| format!("`{:.80}`", tool.escape_debug().to_string()));
        tool.unwrap_or_else(|| "its instructions".into())
    }
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "withholding {} ({})", self.subject(), self.reason)
    }
}
