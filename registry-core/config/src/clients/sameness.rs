//! Decides whether two clients' entries describe the same server, whatever their dialects.

use std::path::{Component, Path};

use serde_json::{Map, Value};

use crate::{
    Endpoint, Entry,
    variable::{self, Piece, Reference},
};

/// Returns the keys in which `found` differs from `known`. `is_of_project` says whether `found`
/// comes from a project's file.
pub(super) fn differences(found: &Entry, is_of_project: bool, known: &Entry) -> Vec<String> {
    let (ours, theirs) = (comparable_settings(found), comparable_settings(known));
    let only_theirs = theirs.keys().filter(|key| !ours.contains_key(*key));
    let differing = ours.keys().filter(|key| ours.get(*key) != theirs.get(*key));
    let mut keys: Vec<_> = differing.chain(only_theirs).cloned().collect();
    // For the user's own entries, `.` is wherever the client happens to run.
    let uses_folder = |entry| {
        let mut paths = relative_paths(entry);
        match is_of_project {
            true => paths.next().is_some() || follows_workspace(entry),
            false => {
                paths.any(|path| path.components().any(|part| matches!(part, Component::Normal(_))))
            }
        }
    };
    if keys.is_empty()
        && found.base_dir != known.base_dir
        && [found, known].into_iter().any(uses_folder)
    {
        keys.push("base_dir".into());
    }
    keys
}

/// Returns a key that is equal for any two entries that may be the same server.
pub(super) fn identity(entry: &Entry) -> String {
    Value::from(comparable_settings(entry)).to_string()
}

pub(super) fn follows_workspace(entry: &Entry) -> bool {
    entry.references().any(|it| matches!(it, Reference::BaseDir | Reference::BaseDirName))
}

/// Checks whether the entry uses a value that only its client can prompt for or supply.
pub(super) fn needs_client(entry: &Entry) -> bool {
    entry.references().any(|it| matches!(it, Reference::Input(_) | Reference::EditorOnly))
}

/// Returns the endpoint's settings, without the keys that only some clients write out.
fn comparable_settings(entry: &Entry) -> Map<String, Value> {
    let mut settings = entry.endpoint.to_map();
    settings.retain(|key, _| !matches!(key.as_str(), "transport" | "inherit_env" | "env_vars"));
    settings.values_mut().for_each(|value| normalize_variables(value, entry.bare_variables));
    if let Some(Value::String(url)) = settings.get_mut("url") {
        url.truncate(url.trim_end_matches('/').len());
    }
    settings
}

/// Rewrites each variable reference as `${NAME}`, so that dialects compare equal.
fn normalize_variables(value: &mut Value, has_bare: bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| normalize_variables(it, has_bare)),
        Value::Object(members) => {
            members.values_mut().for_each(|it| normalize_variables(it, has_bare))
        }
        Value::String(text) => {
            let has_bare = has_bare || variable::is_only_bare_variable(text);
            let spell = |piece| match piece {
                Piece::Reference(Reference::Variable { name, default: None }, _) => {
                    format!("${{{name}}}")
                }
                Piece::Reference(Reference::Bare(name), _) if has_bare => format!("${{{name}}}"),
                Piece::Reference(_, text) | Piece::Literal(text) => text.to_owned(),
            };
            *text = variable::pieces(text).map(spell).collect();
        }
        _ => {}
    }
}

/// Returns the words of a command that name an existing path in its base folder.
fn relative_paths(entry: &Entry) -> impl Iterator<Item = &Path> {
    let local = if let Endpoint::Local(local) = &entry.endpoint { Some(local) } else { None };
    let words = local.into_iter().flat_map(|local| {
        local
            .args
            .iter()
            .chain([&local.command])
            .chain(&local.cwd)
            .chain(&local.env_file)
            .map(Path::new)
    });
    let is_there = |path: &Path| entry.base_dir.as_ref().is_some_and(|it| it.join(path).exists());
    words.filter(move |path| !path.as_os_str().is_empty() && path.is_relative() && is_there(path))
}
