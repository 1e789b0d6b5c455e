//! Turns a document's bytes into JSON.

use std::{fs, path::Path};

use mcpweave_registry_core::{
    Json,
    config::{Diagnostic, decode_text},
};

use super::{Location, yaml};

/// The limit for a spec together with the documents that it refers to.
pub(crate) const MAX_BYTES: usize = 128 * 1024 * 1024;

pub(crate) fn too_large() -> Diagnostic {
    Diagnostic::error("the spec is larger than the limit of 128 MiB")
}

/// Checks that `path` is a regular file of at most `limit` bytes. Reading a pipe might never end.
pub(crate) fn check_file(path: &Path, limit: usize) -> Result<(), Diagnostic> {
    match fs::metadata(path).map_err(|error| unreadable(path, &error))? {
        file if !file.is_file() => Err(Diagnostic::error("this is not a file").in_file(path)),
        file if file.len() > limit as u64 => Err(too_large().in_file(path)),
        _ => Ok(()),
    }
}

pub(crate) fn read_file(path: &Path, limit: usize) -> Result<Vec<u8>, Diagnostic> {
    check_file(path, limit)?;
    fs::read(path).map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &Path, error: &std::io::Error) -> Diagnostic {
    let problem = Diagnostic::error(format!("the file cannot be read: {error}")).in_file(path);
    problem.with_fix("give a spec's path, or a URL that starts with `http://` or `https://`")
}

pub(super) fn parse(bytes: Vec<u8>, location: &Location) -> Result<Json, Diagnostic> {
    let text = decode_text(&bytes).map_err(|error| Diagnostic::error(format!("the spec {error}")));
    drop(bytes);
    let is_yaml = [".yaml", ".yml"].iter().any(|it| location.name().ends_with(it));
    let is_json = location.name().ends_with(".json");
    let parsed = text.and_then(|text| match text.trim_start().chars().next() {
        None => Err(Diagnostic::error("the spec is empty")),
        Some('<') => Err(Diagnostic::error("the spec is a web page")
            .with_fix("name the JSON or YAML document itself, such as `/openapi.json`")),
        Some(first) if is_json || first == '{' && !is_yaml => Json::parse(text)
            .map_err(|error| Diagnostic::error(format!("the spec is not valid JSON: {error}"))),
        Some(_) => yaml::to_json(&text),
    });
    parsed.map_err(|problem| location.place(problem))
}
