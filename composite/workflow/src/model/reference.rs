//! References, such as `$steps.fetch.result.rows.0`.

use mcpweave_registry_core::{Json, config::Diagnostic};

const MAX_SEGMENTS: usize = 64;

/// The words that a reference can begin with.
pub const ROOTS: [&str; 6] = ["params", "steps", "status", "env", "item", "index"];

pub struct Reference {
    /// The reference as it was written, for messages.
    pub text: String,
    pub root: Root,
    pub path: Vec<Segment>,
    /// Whether the value may be missing.
    pub optional: bool,
}

pub enum Root {
    Params,
    /// The result of the step at this index.
    Step(usize),
    /// How the step at this index ended.
    Status(usize),
    Env(String),
    Item,
    Index,
}

pub struct Segment {
    /// The key, JSON-escaped like the keys of raw objects.
    pub key: String,
    /// The key as a list index, if it is a number. A negative index counts from the end.
    pub index: Option<isize>,
}

impl Reference {
    /// Parses `text`, which is what follows the `$`. `find_step` maps a step id to its index.
    pub(super) fn parse(
        text: &str,
        find_step: impl Fn(&str) -> Result<usize, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let invalid = |reason: &str| Diagnostic::error(format!("`${}` {reason}", shortened(text)));
        let (body, optional) = text.strip_suffix('?').map_or((text, false), |body| (body, true));
        let words: Vec<_> = body.split('.').take(MAX_SEGMENTS + 1).collect();
        if ROOTS.contains(&words[0]) && words.iter().any(|word| word.ends_with(']')) {
            return Err(invalid("has brackets").with_fix("write an index as in `rows.0.id`"));
        }
        let (root, path) = match words[..] {
            ["params", ref path @ ..] => (Root::Params, path),
            ["steps", id, "result", ref path @ ..] | ["steps", id, ref path @ ..] => {
                (Root::Step(find_step(id)?), path)
            }
            ["status", id] => (Root::Status(find_step(id)?), &[][..]),
            ["env", name] if is_variable(name) => (Root::Env(name.to_owned()), &[][..]),
            ["item", ref path @ ..] => (Root::Item, path),
            ["index"] => (Root::Index, &[][..]),
            _ => {
                let fix = "use `$params.NAME`, `$steps.ID.result`, `$status.ID`, `$env.NAME`, \
                           `$item` or `$index`, or begin with `$$` for a plain `$`";
                let others = ROOTS.into_iter().filter(|root| *root != words[0]);
                return Err(invalid("is not a valid reference")
                    .with_fix(fix)
                    .suggesting(words[0], others));
            }
        };
        Self::check_depth(text, words.len())?;
        if path.iter().any(|word| word.is_empty() || word.contains(" $") || word.contains("/$")) {
            let fix = "to put a value into text, write `${params.name}`";
            return Err(invalid("is not one whole reference").with_fix(fix));
        }
        Ok(Self { optional, ..Self::new(format!("${}", shortened(body)), root, path) })
    }

    pub(super) fn check_depth(text: &str, parts: usize) -> Result<(), Diagnostic> {
        let message = || format!("`{}` has more than {MAX_SEGMENTS} parts", shortened(text));
        if parts > MAX_SEGMENTS { Err(Diagnostic::error(message())) } else { Ok(()) }
    }

    pub(super) fn new(text: String, root: Root, path: &[&str]) -> Self {
        let segment = |word: &&str| {
            let quoted = Json::string(word);
            let key = quoted.text()[1..quoted.text().len() - 1].to_owned();
            Segment { key, index: word.parse().ok() }
        };
        Self { text, root, path: path.iter().map(segment).collect(), optional: false }
    }
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

fn shortened(text: &str) -> String {
    const SHOWN: usize = 120;
    match text.char_indices().nth(SHOWN) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
