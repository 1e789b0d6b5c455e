//! URI templates for tools that are also resources: the subset of RFC 6570 that can be matched
//! against a URI.

use std::collections::HashSet;

use apollo_compiler::collections::IndexMap;
use mcpweave_registry_core::config::Diagnostic;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::inputs::Inputs;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(crate) struct Template {
    pub(super) text: String,
    start: String,
    path: Vec<Part>,
    /// The names of a closing `{?a,b}`.
    query: Vec<String>,
}

/// `{name}` or `{+name}`, and the text after it.
struct Part {
    name: String,
    may_have_slash: bool,
    then: String,
}

impl Template {
    /// Returns the default template, with required inputs in the path and the others in the query.
    pub(super) fn default_text(server: &str, tool: &str, inputs: &Inputs) -> String {
        let host = server.to_lowercase().replace(' ', "-");
        let [host, tool] = [&*host, tool].map(|it| utf8_percent_encode(it, RESERVED));
        let mut text = format!("graphql://{host}/{tool}");
        text.extend(inputs.iter().filter(|it| it.required).map(|it| format!("/{{{}}}", it.name)));
        let optional: Vec<_> =
            inputs.iter().filter(|it| !it.required).map(|it| &*it.name).collect();
        if optional.is_empty() { text } else { format!("{text}{{?{}}}", optional.join(",")) }
    }

    pub(super) fn parse(text: &str, inputs: &Inputs) -> Result<Self, Diagnostic> {
        let malformed = || {
            Diagnostic::error("`resource` is not a URI template that can be read back").with_fix(
                "write it as `scheme://path/{name}/{+rest}{?a,b}`, with text between the names",
            )
        };
        let mut pieces = text.split('{');
        let start = pieces.next().unwrap_or_default().to_owned();
        let has_scheme = start.split_once(':').is_some_and(|(scheme, _)| !scheme.is_empty());
        if !has_scheme || start.contains('}') || text.contains(char::is_whitespace) {
            return Err(malformed());
        }
        let (mut path, mut query) = (Vec::<Part>::new(), Vec::new());
        for piece in pieces {
            let (expression, then) = piece.split_once('}').ok_or_else(malformed)?;
            let touches_last = path.last().is_some_and(|last| last.then.is_empty());
            match expression.strip_prefix('?') {
                _ if !query.is_empty() || then.contains('}') => return Err(malformed()),
                Some(names) if then.is_empty() => query.extend(names.split(',').map(str::to_owned)),
                None if !touches_last => path.push(Part {
                    name: expression.trim_start_matches('+').to_owned(),
                    may_have_slash: expression.starts_with('+'),
                    then: then.to_owned(),
                }),
                _ => return Err(malformed()),
            }
        }

        let known: HashSet<_> = inputs.iter().map(|input| input.name.as_str()).collect();
        let used = path.iter().map(|part| &part.name).chain(&query);
        if let Some(stray) = used.clone().find(|name| !known.contains(name.as_str())) {
            let message = format!("`resource` names `{stray:.80}`, which is not an input");
            return Err(Diagnostic::error(message).suggesting(stray, known));
        }
        let used: HashSet<_> = used.collect();
        if let Some(input) =
            inputs.iter().find(|input| input.required && !used.contains(&input.name))
        {
            let message = format!("`resource` leaves out the required input `{}`", input.name);
            return Err(Diagnostic::error(message).with_fix(format!("add `{{{}}}`", input.name)));
        }
        Ok(Self { text: text.to_owned(), start, path, query })
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.path.is_empty() && self.query.is_empty()
    }

    /// Returns the length of the literal text. If two templates match a URI, the longer one wins.
    pub(crate) fn literal_bytes(&self) -> usize {
        self.start.len() + self.path.iter().map(|part| part.then.len()).sum::<usize>()
    }

    /// Returns the values that `uri` gives each name, if it matches. Each value is split at its
    /// unescaped commas.
    pub(crate) fn read(&self, uri: &str) -> Option<IndexMap<&str, Vec<Vec<String>>>> {
        let (path, query) = match uri.split_once('?') {
            Some(halves) if !self.query.is_empty() => halves,
            _ => (uri, ""),
        };
        let decode = |text| percent_decode_str(text).decode_utf8().ok().map(String::from);
        let mut rest = path.strip_prefix(&self.start)?;
        let mut values = IndexMap::<_, Vec<_>>::default();
        let mut add = |name, value| {
            let pieces = str::split(value, ',').map(decode).collect::<Option<_>>()?;
            values.entry(name).or_default().push(pieces);
            Some(())
        };
        for (at, part) in self.path.iter().enumerate() {
            let value;
            (value, rest) = match at + 1 == self.path.len() {
                true => (rest.strip_suffix(&part.then)?, ""),
                false => rest.split_once(&part.then)?,
            };
            if value.is_empty() || value.contains(['/', '?']) && !part.may_have_slash {
                return None;
            }
            add(part.name.as_str(), value)?;
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=')?;
            add(self.query.iter().find(|known| *known == name)?, value)?;
        }
        rest.is_empty().then_some(values)
    }
}
