//! Names for tools, arguments and definitions that strict clients accept.

use std::collections::HashMap;

use crate::spec::Operation;

/// Clients allow 64 characters. This leaves room for a suffix.
const MAX_IDENTIFIER: usize = 54;

/// Hands out names, and numbers those that are asked for again.
#[derive(Default)]
pub(crate) struct UniqueNames(HashMap<String, usize>);

impl UniqueNames {
    pub(crate) fn is_taken(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while self.is_taken(&name) {
            let count =
                self.0.entry(wanted.to_owned()).and_modify(|count| *count += 1).or_default();
            name = format!("{wanted}_{count}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == '-'
}

/// Whether clients accept `name` for an argument.
pub(crate) fn is_identifier(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|it| is_plain(it) || it == '.')
}

/// Returns `name` as clients accept it for an argument: `page[size]` gives `page_size`.
pub(crate) fn identifier(name: &str, if_empty: &str) -> String {
    if is_identifier(name) {
        return name.to_owned();
    }
    let words = name.split(|it| !is_plain(it) && it != '.').filter(|word| !word.is_empty());
    let joined = words.collect::<Vec<_>>().join("_");
    format!("{:.MAX_IDENTIFIER$}", if joined.is_empty() { if_empty } else { &joined })
}

/// Names all the `operations`, served or not, so that no filter changes what a name means.
pub(crate) fn tool_names(operations: &[Operation]) -> Vec<String> {
    let wanted = |operation: &Operation| match operation.node.text("operationId") {
        Some(id) if id.chars().all(is_plain) => (0, id.into_owned()),
        Some(id) => (1, id.replace(|it| !is_plain(it), "_")),
        None => {
            let words = operation.path.split(|it| !is_plain(it)).filter(|word| !word.is_empty());
            let method = operation.method.as_str().to_lowercase();
            (2, [&*method].into_iter().chain(words).collect::<Vec<_>>().join("_"))
        }
    };
    let mut wanted: Vec<_> = operations.iter().map(wanted).enumerate().collect();
    // A name goes to the operation that spells it exactly. Numbered names are given out last.
    wanted.sort_by_key(|(_, (rank, _))| *rank);
    let (mut taken, mut names) = (UniqueNames::default(), vec![String::new(); operations.len()]);
    for may_number in [false, true] {
        for (at, (_, name)) in &wanted {
            if names[*at].is_empty() && (may_number || !taken.is_taken(name)) {
                names[*at] = taken.claim(name);
            }
        }
    }
    names
}
