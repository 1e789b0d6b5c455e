//! Tool filters and the globs in them.

/// Which of a service's tools are served, by the service's own names for them.
///
/// In a name, `*` stands for any text and `?` for one character.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolFilter {
    /// If given, only these.
    pub include: Option<Vec<String>>,
    /// Never these.
    pub exclude: Vec<String>,
}

impl ToolFilter {
    /// Whether the tool of this name is served.
    pub fn allows(&self, tool: &str) -> bool {
        let names = |patterns: &[String]| patterns.iter().any(|pattern| matches(pattern, tool));
        self.include.as_deref().is_none_or(names) && !names(&self.exclude)
    }

    /// The filter's names that match none of `tools`: most likely misspelled.
    pub fn unmatched(&self, tools: &[&str]) -> Vec<&str> {
        let patterns = self.include.iter().flatten().chain(&self.exclude).map(String::as_str);
        patterns.filter(|pattern| !tools.iter().any(|tool| matches(pattern, tool))).collect()
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    if !pattern.contains(['*', '?']) {
        return pattern == name;
    }
    remainders(pattern, name).contains(&"")
}

/// The ends of `pattern` that can be left over once it has matched `prefix`.
///
/// All of them advance together, because backtracking is exponential in the number of stars.
pub(super) fn remainders<'p>(pattern: &'p str, prefix: &str) -> Vec<&'p str> {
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
