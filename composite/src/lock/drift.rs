//! How upstreams differ from a lock, in a form that a person can review.

use std::{collections::BTreeSet, fmt, time::Duration};

use mcpweave_registry_core::Json;
use serde::Serialize;
use similar::TextDiff;

use super::{Record, canonical::pretty};
use crate::store::targets::UpstreamId;

/// After this, a diff is still right, and may be longer than it has to be.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// One difference between a lock and an upstream.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// The service, or the key of an inline upstream, with whose it is.
    pub upstream: String,
    /// What of it differs.
    #[serde(flatten)]
    pub part: Part,
    /// In which way.
    pub change: Change,
    /// The lines that differ and those around them, each begun by `-`, `+` or a space.
    pub diff: String,
}

/// What a lock holds of an upstream.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "part", content = "tool", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Part {
    /// Its command or URL.
    Source,
    /// Its instructions.
    Instructions,
    /// The tool of this name.
    Tool(String),
}

/// How something differs from its lock.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Change {
    /// The lock does not have it.
    Added,
    /// The lock has it otherwise.
    Changed,
    /// Only the lock has it.
    Removed,
}

impl Drift {
    pub(crate) fn between(
        upstream_id: &UpstreamId,
        locked: Option<&Record>,
        live: Option<&Record>,
    ) -> Vec<Self> {
        let both = [locked, live];
        let names: BTreeSet<_> = both.iter().flatten().flat_map(|it| it.tools.keys()).collect();
        let tools = names.into_iter().map(|name| Part::Tool(name.clone()));
        let drift = |part: Part| {
            let [before, after] = both.map(|record| part.of(record?));
            let change = match (&before, &after) {
                _ if before == after => return None,
                (None, _) => Change::Added,
                (_, None) => Change::Removed,
                _ => Change::Changed,
            };
            // What is gone is no risk to anyone, so there is nothing in it to review.
            let diff = after.map(|after| diff(before.as_ref(), &after)).unwrap_or_default();
            Some(Self { upstream: upstream_id.to_string(), part, change, diff })
        };
        [Part::Source, Part::Instructions].into_iter().chain(tools).filter_map(drift).collect()
    }

    /// What has happened, without the upstream.
    pub(crate) fn headline(&self) -> String {
        let subject = match (&self.part, self.change) {
            (Part::Source, Change::Changed) => "its command or URL".to_owned(),
            (Part::Source, _) => "the upstream".to_owned(),
            (Part::Instructions, _) => "the text of its instructions".to_owned(),
            (Part::Tool(name), _) => format!("the tool `{}`", name.escape_debug()),
        };
        match self.change {
            Change::Added => subject + " is new",
            Change::Changed => subject + " has changed",
            Change::Removed => subject + " is gone",
        }
    }
}

/// One line, without the diff.
impl fmt::Display for Drift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.upstream, self.headline())
    }
}

impl Part {
    fn of(&self, record: &Record) -> Option<Json> {
        match self {
            Self::Source => Some(record.source.0.clone()),
            Self::Instructions => record.instructions.as_deref().map(Json::string),
            Self::Tool(name) => record.tools.get(name).map(|tool| tool.0.clone()),
        }
    }
}

fn diff(before: Option<&Json>, after: &Json) -> String {
    // Each line of a long description is a line here too.
    let lines = |json: &Json| pretty(json).replace(r"\n", "\\n\n    ");
    let (before, after) = (before.map(lines).unwrap_or_default(), lines(after));
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before, &after);
    let hunk = |ops: &Vec<_>| {
        let changes = ops.iter().flat_map(|op| diff.iter_changes(op));
        changes.map(|it| format!("{} {}", it.tag(), it.value())).collect::<String>()
    };
    diff.grouped_ops(3).iter().map(hunk).collect::<Vec<_>>().join("  …\n")
}
