//! Tool filters and the globs in them.

use crate::{Diagnostic, closest, problem::quoted};

/// Which of a service's tools are served, by the service's own names for them.
///
/// In a name, `*` stands for any text and `?` for one character.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolFilter {
    /// If set, only the tools that match these patterns are served.
    pub include: Option<Vec<String>>,
    /// The tools that match these patterns are never served.
    pub exclude: Vec<String>,
    /// The tools that a rule in one of the user's clients denies. They are served only where the
    /// service keeps its own names, so that the client's rules apply.
    pub denied: Vec<String>,
}

impl ToolFilter {
    /// Whether the tool of this name is served.
    pub fn allows(&self, tool: &str) -> bool {
        let names = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, tool));
        self.include.as_deref().is_none_or(names)
            && !names(&self.exclude)
            && !names(&self.denied)
            && !self.denied.iter().any(|pattern| matches(pattern, &sanitized(tool)))
    }

    /// Switches the tools that match `glob` on or off. A filter has no exceptions, so the error is
    /// a wider pattern that keeps them off.
    pub fn switch(&mut self, glob: &str, is_on: bool) -> Result<(), String> {
        if !is_on {
            add_pattern(&mut self.exclude, glob);
            return Ok(());
        }
        self.exclude.retain(|pattern| !matches(glob, pattern));
        self.denied.retain(|pattern| !matches(glob, pattern));
        self.include.iter_mut().for_each(|include| add_pattern(include, glob));
        let wider = self.exclude.iter().chain(&self.denied).find(|it| matches(it, glob));
        wider.map_or(Ok(()), |pattern| Err(pattern.clone()))
    }

    /// Adds `patterns` to the tools that are denied.
    pub fn deny(&mut self, patterns: &[String]) {
        patterns.iter().for_each(|pattern| add_pattern(&mut self.denied, pattern));
    }

    /// Returns the `names` that are served, and a warning for each pattern that matches none.
    ///
    /// If an exclusion looks misspelled, the tools that it probably meant are excluded too.
    pub fn apply<'n>(&self, names: &[&'n str]) -> (Vec<&'n str>, Vec<Diagnostic>) {
        self.apply_saying(names, "It is left out for now")
    }

    /// Like `apply`. `consequence` says what becomes of a tool that a misspelled exclusion meant.
    pub(crate) fn apply_saying<'n>(
        &self,
        names: &[&'n str],
        consequence: &str,
    ) -> (Vec<&'n str>, Vec<Diagnostic>) {
        let (mut meant_out, mut warnings) = (Self::default(), Vec::new());
        let included = self.include.iter().flatten().map(|pattern| (pattern, false));
        for (pattern, excludes) in included.chain(self.exclude.iter().map(|it| (it, true))) {
            if names.iter().any(|name| matches(pattern, name)) {
                continue;
            }
            let warning = Diagnostic::warning(format!("nothing is named {}", quoted(pattern)));
            warnings.push(match meant(pattern, names) {
                Some(meant) if excludes => {
                    let fix = format!("did you mean {}? {consequence}", quoted(&meant));
                    meant_out.exclude.push(meant);
                    warning.with_fix(fix)
                }
                Some(meant) => warning.with_fix(format!("did you mean {}?", quoted(&meant))),
                None => warning,
            });
        }
        let served = names.iter().filter(|name| self.allows(name) && meant_out.allows(name));
        (served.copied().collect(), warnings)
    }
}

/// Returns the likely intended pattern for one that matches none of `names`.
fn meant(pattern: &str, names: &[&str]) -> Option<String> {
    // Shorter stems are too much alike: `set_*` is not a typo for `get_*`.
    const SHORTEST_STEM: usize = 5;
    let Some(stem) = pattern.strip_suffix('*') else {
        let unprefixed = pattern.split_once('_').map(|(_, rest)| rest);
        let meant = closest(pattern, names.iter().copied());
        return meant.or(unprefixed.filter(|rest| names.contains(rest))).map(str::to_owned);
    };
    if stem.len() < SHORTEST_STEM {
        return None;
    }
    let ends = stem.len().saturating_sub(1)..=stem.len() + 1;
    let starts = names.iter().flat_map(|name| ends.clone().filter_map(|end| name.get(..end)));
    let meant = closest(stem, starts)?;
    Some(format!("{meant}*"))
}

/// Adds `pattern` to `patterns`, unless they already have it.
pub(crate) fn add_pattern(patterns: &mut Vec<String>, pattern: &str) {
    if !patterns.iter().any(|known| known == pattern) {
        patterns.push(pattern.to_owned());
    }
}

/// Returns the name of a server or tool as clients spell it in their rules.
pub fn sanitized(name: &str) -> String {
    name.replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_")
}

/// Whether `name` matches `pattern`, in which `*` stands for any text and `?` for one character.
pub fn matches(pattern: &str, name: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern == name;
    }
    remainders(pattern, name).contains(&"")
}

/// Returns the suffixes of `pattern` that can remain once it has matched `prefix`.
///
/// All of them advance together, because backtracking is exponential in the number of stars.
pub fn remainders<'p>(pattern: &'p str, prefix: &str) -> Vec<&'p str> {
    let mut live = Vec::new();
    add_remainder(&mut live, pattern);
    for wanted in prefix.chars() {
        for rest in std::mem::take(&mut live) {
            match rest.chars().next() {
                Some('*') => {
                    // A star can match whatever the remainders before it can.
                    live.clear();
                    add_remainder(&mut live, rest);
                }
                Some(first) if first == '?' || first == wanted => {
                    add_remainder(&mut live, &rest[first.len_utf8()..]);
                }
                _ => {}
            }
        }
    }
    live
}

fn add_remainder<'p>(live: &mut Vec<&'p str>, rest: &'p str) {
    live.push(rest);
    if rest.starts_with('*') {
        live.push(rest.trim_start_matches('*'));
    }
}
