//! Where a spec is, and which other documents it may refer to.

use std::path::{Component, Path, PathBuf};

use mcpweave_registry_core::config::Diagnostic;
use percent_encoding::percent_decode_str;
use reqwest::Url;

const EXTENSIONS: [&str; 3] = [".json", ".yaml", ".yml"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Location {
    File(PathBuf),
    Url(Url),
}

impl Location {
    /// Reads the `openapi` key of a resolved entry.
    pub(crate) fn of(spec: &str) -> Result<Self, Diagnostic> {
        if !spec.contains("://") {
            return Ok(Self::File(normalized(Path::new(spec))));
        }
        match Url::parse(spec) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self::Url(url)),
            _ => Err(Diagnostic::error("`openapi` is neither a path nor an http or https URL")),
        }
    }

    pub(crate) fn url(&self) -> Option<&Url> {
        match self {
            Self::File(_) => None,
            Self::Url(url) => Some(url),
        }
    }

    /// Returns the document that a `$ref` in this one names. Whoever wrote the spec may not be
    /// trusted, so it can name only JSON and YAML documents near itself.
    pub(super) fn neighbour(&self, reference: &str) -> Result<Self, &'static str> {
        let found = match self {
            Self::Url(own) => {
                let url = own.join(reference).ok();
                let url = url.filter(|url| url.origin() == own.origin() && url.query().is_none());
                Self::Url(url.ok_or("is not on the spec's own server, so it is not fetched")?)
            }
            Self::File(own) => {
                let decoded = percent_decode_str(reference).decode_utf8_lossy();
                let is_near = |part: Component<'_>| match part {
                    Component::Normal(name) => !name.as_encoded_bytes().starts_with(b"."),
                    other => matches!(other, Component::CurDir | Component::ParentDir),
                };
                if decoded.contains(':') || !Path::new(&*decoded).components().all(is_near) {
                    return Err("is not a relative path to a visible file, so it is not read");
                }
                Self::File(normalized(&own.with_file_name(&*decoded)))
            }
        };
        let is_document = EXTENSIONS.iter().any(|it| found.name().to_lowercase().ends_with(it));
        match is_document || found == *self {
            true => Ok(found),
            false => Err("is not a .json, .yaml or .yml document, so it is not read"),
        }
    }

    /// Returns the last part of the path. The rest of a URL may hold a credential.
    pub(super) fn name(&self) -> String {
        match self {
            Self::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into(),
            Self::Url(url) => url.path().rsplit('/').next().unwrap_or_default().to_owned(),
        }
    }

    pub(crate) fn place(&self, diagnostic: Diagnostic) -> Diagnostic {
        match self {
            Self::File(path) => diagnostic.in_file(path),
            Self::Url(_) => diagnostic,
        }
    }
}

/// Removes `..` from a path, so that documents that refer to each other are read only once.
fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            Component::CurDir => {}
            other => plain.push(other),
        }
    }
    plain
}
