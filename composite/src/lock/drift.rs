//! How upstreams differ from a lock, in a form that a person can review.

use std::{collections::BTreeSet, fmt, time::Duration};

use mcpweave_registry_core::Json;
use serde::Serialize;
use similar::TextDiff;

use super::{Record, canonical::pretty};
use crate::store::targets::UpstreamId;

/// After this timeout a diff is still correct, but may not be minimal.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// One difference between a lock and an upstream.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Drift {
    /// The service's name or the inline upstream's key, with its agent or composite if it has one.
    pub upstream: String,
    /// The part of the upstream that differs.
    #[serde(flatten)]
    pub part: Part,
    /// The kind of difference.
    pub change: Change,
    /// The changed lines and their context, each prefixed with `-`, `+` or a space.
    pub diff: String,
}

/// A part of an upstream that a lock records.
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
    /// The lock has a different version of it.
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
            // A removal poses no risk, so it needs no diff to review.
            let diff = after.map(|after| diff(before.as_ref(), &after)).unwrap_or_default();
            Some(Self { upstream: upstream_id.to_string(), part, change, diff })
        };
        [Part::Source, Part::Instructions].into_iter().chain(tools).filter_map(drift).collect()
    }

    /// Describes the change without naming the upstream.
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

/// Prints one line, without the diff.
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
    // Break at escaped newlines, so that a long description is compared line by line.
    let lines = |json: &Json| pretty(json).replace(r"\n", "\\n\n    ");
    let (before, after) = (before.map(lines).unwrap_or_default(), lines(after));
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&before, &after);
    let hunk = |ops: &Vec<_>| {
        let changes = ops.iter().flat_map(|op| diff.iter_changes(op));
        changes.map(|it| format!("{} {}", it.tag(), it.value())).collect::<String>()
    };
    diff.grouped_ops(3).iter().map(hunk).collect::<Vec<_>>().join("  …\n")
}
