//! Replaces the references in one value.

use std::{
    collections::BTreeMap,
    path::{MAIN_SEPARATOR_STR, Path},
};

use super::{
    Environment,
    error::{Cause, Fault},
};
use crate::{
    Secret,
    mask::{is_plain, is_secret_name, is_secret_variable},
    problem::quoted,
    source,
    syntax::MAX_BYTES,
    variable::{self, Piece, Reference},
};

/// How many faults, and how many expanded secrets, one entry keeps.
const MAX_KEPT: usize = 100;

pub(super) struct Expander<'e> {
    environment: &'e Environment,
    base_dir: &'e Path,
    bare_variables: bool,
    /// The entry's own variables, which come before the environment's, as they do for its process.
    pub(super) own: BTreeMap<String, Secret>,
    pub(super) faults: Vec<Fault>,
    pub(super) secrets: Vec<Secret>,
    pub(super) credentials: Vec<Secret>,
    expanded_bytes: usize,
}

impl<'e> Expander<'e> {
    pub(super) fn new(environment: &'e Environment, base_dir: &'e Path, bare: bool) -> Self {
        Self {
            environment,
            base_dir,
            bare_variables: bare,
            own: BTreeMap::new(),
            faults: Vec::new(),
            secrets: Vec::new(),
            credentials: Vec::new(),
            expanded_bytes: 0,
        }
    }

    /// Expands a value that may be a path, and so may start with `~`.
    pub(super) fn path(&mut self, field: &str, text: &str) -> String {
        match text.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
                let home = self.home().map_err(|cause| self.fail(field, cause));
                home.unwrap_or_default() + &self.text(field, rest)
            }
            _ => self.text(field, text),
        }
    }

    /// Expands a variable's or a header's value, where a lone `$NAME` counts in any dialect.
    pub(super) fn setting(&mut self, field: &str, text: &str) -> String {
        if variable::is_only_bare_variable(text) {
            self.expand(field, text, true)
        } else if text.starts_with("~/") {
            self.path(field, text)
        } else {
            self.text(field, text)
        }
    }

    pub(super) fn text(&mut self, field: &str, text: &str) -> String {
        self.expand(field, text, self.bare_variables)
    }

    fn expand(&mut self, field: &str, text: &str, bare_variables: bool) -> String {
        let mut expanded = String::new();
        for piece in variable::pieces(text) {
            match piece {
                Piece::Literal(text) => expanded += text,
                Piece::Reference(Reference::Bare(_), typed) if !bare_variables => expanded += typed,
                Piece::Reference(..) if self.expanded_bytes > MAX_BYTES => {
                    self.fail(field, Cause::Other("expands past the limit of 8 MiB".into()));
                    break;
                }
                Piece::Reference(reference, typed) => match self.value(field, reference, typed) {
                    Ok(value) => {
                        self.expanded_bytes += value.len();
                        if value != typed {
                            self.remember_if_secret(reference, &value);
                        }
                        expanded += &value;
                    }
                    Err(cause) => self.fail(field, cause),
                },
            }
        }
        expanded
    }

    fn value(
        &mut self,
        field: &str,
        reference: Reference<'_>,
        typed: &str,
    ) -> Result<String, Cause> {
        let base_dir = || self.base_dir.to_string_lossy().into_owned();
        match reference {
            Reference::Variable { name, default } => match (self.variable(name), default) {
                (None | Some(""), Some(default)) => Ok(self.path(field, default)),
                (Some(value), _) => Ok(value.to_owned()),
                (None, None) if super::BASE_DIR_VARIABLES.contains(&name) => Ok(base_dir()),
                (None, None) if name == "HOME" => self.home(),
                (None, None) => Err(Cause::Unset(name.to_owned())),
            },
            Reference::Bare(name) => Ok(self.variable(name).unwrap_or(typed).to_owned()),
            Reference::Input(id) => {
                let name = variable::name_for(id);
                let value = self.variable(id).or_else(|| self.variable(&name));
                value.map(str::to_owned).ok_or(Cause::UnsetInput { id: id.into(), variable: name })
            }
            Reference::File(path) => {
                let text = self.file(field, path).unwrap_or_default();
                Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
            }
            Reference::BaseDir => Ok(base_dir()),
            Reference::BaseDirName => {
                Ok(self.base_dir.file_name().unwrap_or_default().to_string_lossy().into_owned())
            }
            Reference::Home => self.home(),
            Reference::Separator => Ok(MAIN_SEPARATOR_STR.to_owned()),
            Reference::EditorOnly => Err(Cause::Other(format!(
                "uses {}, which only an editor can fill in; write the value or `${{NAME}}`",
                quoted(typed)
            ))),
        }
    }

    /// Reads the file at `path`, and reports a failure against `field`.
    pub(super) fn file(&mut self, field: &str, path: &str) -> Option<String> {
        let faults = self.faults.len();
        let path = self.base_dir.join(self.path(field, path.trim()));
        if self.faults.len() > faults {
            return None;
        }
        let text = source::read_text(&path).map_err(|error| {
            self.fail(field, Cause::Other(format!("needs {}, which {error}", path.display())));
        });
        text.inspect(|text| self.expanded_bytes += text.len()).ok()
    }

    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        self.own.get(name).map(Secret::expose).or_else(|| self.environment.get(name))
    }

    fn home(&self) -> Result<String, Cause> {
        self.environment.home().map(str::to_owned).ok_or_else(|| Cause::Unset("HOME".into()))
    }

    fn remember_if_secret(&mut self, reference: Reference<'_>, value: &str) {
        let is_secret = match reference {
            Reference::Variable { name, .. } | Reference::Bare(name) => {
                name != "PWD" && is_secret_name(name) || self.own.contains_key(name)
            }
            Reference::Input(_) | Reference::File(_) => true,
            _ => false,
        };
        if is_secret && !value.is_empty() && self.secrets.len() < MAX_KEPT {
            self.secrets.push(value.into());
        }
        let is_credential = match reference {
            Reference::Variable { name, .. } | Reference::Bare(name) => {
                is_secret_variable(name, value)
            }
            Reference::Input(_) | Reference::File(_) => !is_plain(value),
            _ => false,
        };
        if is_credential && self.credentials.len() < MAX_KEPT {
            self.credentials.push(value.into());
        }
    }

    pub(super) fn fail(&mut self, field: &str, cause: Cause) {
        if self.faults.len() < MAX_KEPT {
            let fault = Fault { field: field.to_owned(), cause };
            if !self.faults.contains(&fault) {
                self.faults.push(fault);
            }
        }
    }
}
