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
    Client, Entry, Secret,
    folder::BASE_DIR_VARIABLES,
    mask::{is_plain, is_secret_name, is_secret_variable},
    problem::quoted,
    references::Place,
    source,
    syntax::MAX_BYTES,
    variable::{self, Piece, Reference},
};

/// How many faults, and how many expanded secrets, one entry keeps.
const MAX_KEPT: usize = 100;

pub(super) struct Expander<'e> {
    environment: &'e Environment,
    base_dir: &'e Path,
    entry: &'e Entry,
    /// The entry's own variables, which come before the environment's, as they do for its process.
    pub(super) own: BTreeMap<String, Secret>,
    pub(super) faults: Vec<Fault>,
    pub(super) secrets: Vec<Secret>,
    pub(super) credentials: Vec<Secret>,
    expanded_bytes: usize,
}

impl<'e> Expander<'e> {
    pub(super) fn new(entry: &'e Entry, environment: &'e Environment, base_dir: &'e Path) -> Self {
        Self {
            environment,
            base_dir,
            entry,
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

    pub(super) fn argument(&mut self, text: &str) -> String {
        if self.expands_tilde() { self.path("args", text) } else { self.text("args", text) }
    }

    /// Expands a variable's or a header's value.
    pub(super) fn setting(&mut self, field: &str, text: &str) -> String {
        match text.starts_with("~/") && self.expands_tilde() {
            true => self.path(field, text),
            false => self.expand(field, text, Place::Setting),
        }
    }

    pub(super) fn text(&mut self, field: &str, text: &str) -> String {
        self.expand(field, text, Place::Other)
    }

    fn expands_tilde(&self) -> bool {
        !self.entry.variable_syntax.is_some_and(Client::is_exact)
    }

    fn expand(&mut self, field: &str, text: &str, place: Place) -> String {
        let mut expanded = String::new();
        for piece in self.entry.pieces(text, place == Place::Setting) {
            match piece {
                Piece::Literal(text) => expanded += text,
                Piece::Reference(..) if self.expanded_bytes > MAX_BYTES => {
                    self.fail(field, Cause::Other("expands past the limit of 8 MiB".into()));
                    break;
                }
                Piece::Reference(reference, typed) => {
                    match self.value(field, reference, typed, place) {
                        Ok(value) => {
                            self.expanded_bytes += value.len();
                            if value != typed {
                                self.remember_if_secret(reference, &value);
                            }
                            expanded += &value;
                        }
                        Err(cause) => self.fail(field, cause),
                    }
                }
            }
        }
        expanded
    }

    fn value(
        &mut self,
        field: &str,
        reference: Reference<'_>,
        typed: &str,
        place: Place,
    ) -> Result<String, Cause> {
        let given = self.environment.get(super::WORKSPACE_VARIABLE).map(Path::new);
        let workspace = given.filter(|folder| folder.is_absolute()).unwrap_or(self.base_dir);
        let base_dir = || workspace.to_string_lossy().into_owned();
        let client = self.entry.started_as;
        let as_client = |client: Client| if client.empties_unset(place) { "" } else { typed };
        match reference {
            Reference::Variable { name, default } => match (self.variable(name), default) {
                (Some(""), Some(_)) if client == Some(Client::ClaudeCode) => Ok(String::new()),
                (None | Some(""), Some(default)) => Ok(self.path(field, default)),
                (Some(value), _) => Ok(value.to_owned()),
                (None, None) if BASE_DIR_VARIABLES.contains(&name) => Ok(base_dir()),
                (None, None) if name == "HOME" => self.home(),
                // The program gets this variable, and may expand the reference itself.
                (None, None) if self.own.contains_key(name) => Ok(typed.to_owned()),
                (None, None) => {
                    client.map(|it| as_client(it).to_owned()).ok_or(Cause::Unset(name.to_owned()))
                }
            },
            Reference::Bare(name) => {
                Ok(self.variable(name).unwrap_or(client.map_or(typed, as_client)).to_owned())
            }
            Reference::Input(id) => {
                let name = variable::name_for(id);
                let value = self.variable(id).or_else(|| self.variable(&name));
                value.map(str::to_owned).ok_or(Cause::UnsetInput { id: id.into(), variable: name })
            }
            Reference::File(path) => {
                let text = self.file(field, path).unwrap_or_default();
                Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
            }
            Reference::Secret(name) => match self.environment.secrets.get(name) {
                Some(Ok(value)) => Ok(value.expose().to_owned()),
                Some(Err(reason)) => {
                    Err(Cause::Other(format!("needs the secret {}, {reason}", quoted(name))))
                }
                None => Err(Cause::Other(format!(
                    "needs the secret {}, which only a service of a registry can read",
                    quoted(name)
                ))),
            },
            Reference::BaseDir => Ok(base_dir()),
            Reference::BaseDirName => {
                Ok(workspace.file_name().unwrap_or_default().to_string_lossy().into_owned())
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
        // The entry's own server, or whatever it sends a header to, would get the key to all secrets.
        if name.eq_ignore_ascii_case(super::KEY_VARIABLE) {
            return None;
        }
        let own = self.own.get(name).filter(|_| self.entry.variable_syntax.is_none());
        own.map(Secret::expose).or_else(|| self.environment.get(name))
    }

    fn home(&self) -> Result<String, Cause> {
        self.environment.home().map(str::to_owned).ok_or_else(|| Cause::Unset("HOME".into()))
    }

    fn remember_if_secret(&mut self, reference: Reference<'_>, value: &str) {
        let is_secret = match reference {
            Reference::Variable { name, .. } | Reference::Bare(name) => {
                name != "PWD" && is_secret_name(name) || self.own.contains_key(name)
            }
            Reference::Input(_) | Reference::File(_) | Reference::Secret(_) => true,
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
            Reference::Secret(_) => true,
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
