//! Which calls wait for a person's approval, and whom they wait for.

use serde_json::Value;

use crate::{Diagnostic, ToolFilter, filter::matches};

/// The tools whose calls wait for a person. By default there are none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Approval {
    /// Globs of the tools' names, or [`DESTRUCTIVE`](Self::DESTRUCTIVE).
    pub tools: Vec<String>,
    /// Who is asked.
    pub approver: Approver,
}

/// Who approves a call. The stricter one is the greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Approver {
    /// The caller, if their client can ask them, and otherwise an operator.
    #[default]
    Caller,
    /// An operator. The caller is never asked.
    Operator,
}

impl Approval {
    /// The word that marks each tool which declares neither `readOnlyHint: true` nor
    /// `destructiveHint: false`.
    pub const DESTRUCTIVE: &str = "destructive";

    /// Returns whether no tool is marked.
    pub fn is_empty(&self) -> bool {
        self.tools.is_empty()
    }

    /// Returns whether the tools that may be destructive are marked.
    pub fn marks_destructive(&self) -> bool {
        self.tools.iter().any(|pattern| is_keyword(pattern))
    }

    /// Returns the globs, without the word `destructive`.
    pub fn globs(&self) -> impl Iterator<Item = &String> {
        self.tools.iter().filter(|pattern| !is_keyword(pattern))
    }

    /// Returns the `names` that the globs mark, and a warning for each glob that matches none.
    ///
    /// If a glob looks misspelled, the tools that it probably meant are marked too. One may also
    /// begin with the name of their `service`, as the names that clients see do.
    pub fn marked<'n>(&self, service: &str, names: &[&'n str]) -> (Vec<&'n str>, Vec<Diagnostic>) {
        let matches_any = |glob: &str| names.iter().any(|name| matches(glob, name));
        let own =
            |glob: &String| match glob.strip_prefix(service).and_then(|it| it.strip_prefix('_')) {
                Some(rest) if !matches_any(glob) && matches_any(rest) => rest.to_owned(),
                _ => glob.clone(),
            };
        let filter = ToolFilter { exclude: self.globs().map(own).collect(), ..Default::default() };
        let (unmarked, warnings) = filter.apply_saying(names, "It needs approval for now");
        let unmarked: std::collections::HashSet<_> = unmarked.into_iter().collect();
        (names.iter().copied().filter(|name| !unmarked.contains(name)).collect(), warnings)
    }

    /// Returns the keys `approve` and `approver`, where they are set.
    pub fn to_keys(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let approve = match &self.tools[..] {
            [] => None,
            [only] if is_keyword(only) => Some(only.as_str().into()),
            patterns => Some(patterns.into()),
        };
        let approver = (self.approver == Approver::Operator).then(|| "operator".into());
        let keys = [("approve", approve), ("approver", approver)];
        keys.into_iter().filter_map(|(key, value)| Some((key, value?)))
    }

    /// Reads the value of `approve`. The error is the rest of a sentence that starts with the key.
    pub fn read_tools(value: &Value) -> Result<Vec<String>, &'static str> {
        const EXPECTED: &str =
            "must be a list of tools, such as `[\"delete_*\"]`, or `destructive`";
        match value {
            Value::String(word) if is_keyword(word) => Ok(vec![Self::DESTRUCTIVE.into()]),
            Value::Array(items) => {
                let pattern = |item: &Value| item.as_str().map(|it| it.trim().to_owned());
                items.iter().map(pattern).collect::<Option<_>>().ok_or(EXPECTED)
            }
            _ => Err(EXPECTED),
        }
    }
}

fn is_keyword(pattern: &str) -> bool {
    pattern.trim().eq_ignore_ascii_case(Approval::DESTRUCTIVE)
}
