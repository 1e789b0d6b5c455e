//! Reads the entries of a file that is being edited.

use std::path::{Path, PathBuf};

use mcpweave_config::{Client, Diagnostic, Entry, base_of};
use serde_json::Value;

use crate::{
    Machine, ServeOptions, Survey,
    files::{ClientFile, Keys, Slot, name_of},
    machine::{project_files, real_path},
};

impl Machine {
    /// Returns the options of the gateway `name` in `file`, or with `None` those of its first one.
    /// They are empty if there is no such gateway.
    pub fn installed_options(
        &self,
        client: Client,
        file: &Path,
        name: Option<&str>,
    ) -> Result<ServeOptions, Diagnostic> {
        let file = ClientFile::open(client, &self.project.join(file))?;
        let named = file.entries().filter(|(slot, _)| name.is_none_or(|it| *slot == file.slot(it)));
        let mut entries =
            named.filter_map(|(slot, keys)| Some((self.parse(&file, &slot, keys)?, slot)));
        let Some((entry, slot)) = entries.find(|(entry, _)| self.runs_serve(entry)) else {
            return Ok(ServeOptions::default());
        };
        self.options_of(&entry).or(name.is_none().then(ServeOptions::default)).ok_or_else(|| {
            Diagnostic::error(format!(
                "`{}` is a shell script, whose options would be lost",
                name_of(&slot)
            ))
            .in_file(&file.path)
            .with_fix("edit that entry yourself, or remove it first")
        })
    }

    /// Returns whether `client`'s `file` can be read, and has an entry of mcpweave.
    pub fn has_gateway(&self, client: Client, file: &Path) -> bool {
        ClientFile::open(client, file)
            .is_ok_and(|file| file.entries().any(|(slot, keys)| self.is_ours(&file, &slot, keys)))
    }

    /// Returns the project that the entry at `slot` in `file` belongs to.
    pub(super) fn project_of(&self, file: &ClientFile, slot: &Slot) -> Option<PathBuf> {
        let folder = match &slot[..] {
            [first, folder, _, _] if first == "projects" => Path::new(folder),
            _ if self.user_files(file.client).contains(&file.path) => return None,
            _ => base_of(&file.path)
                .filter(|it| project_files(file.client, it).contains(&file.path))?,
        };
        Some(real_path(folder)).filter(|it| self.can_be_project(it))
    }

    pub(super) fn parse(&self, file: &ClientFile, slot: &Slot, keys: &Keys) -> Option<Entry> {
        let (value, project) = (Value::from(keys.clone()), self.project_of(file, slot));
        self.read_entry(
            file.client,
            (name_of(slot), &value),
            (&file.path, project.as_deref()),
            &mut Vec::new(),
        )
    }

    pub(super) fn is_ours(&self, file: &ClientFile, slot: &Slot, keys: &Keys) -> bool {
        self.parse(file, slot, keys).is_some_and(|entry| self.is_gateway(name_of(slot), &entry))
    }

    /// Returns this machine as the client sees it when it uses `file`.
    pub(super) fn at_file(&self, file: &ClientFile) -> Self {
        let mut machine = self.clone();
        match self.project_of(file, &Slot::new()) {
            Some(project) => machine.project = project,
            None => machine.extra_files.push(file.path.clone()),
        }
        machine
    }

    /// Reads the entries of every client but `client`. A setting that a service shares with one of
    /// them was imported from there, and not chosen for `client`.
    pub(super) fn other_clients(&self, client: Client) -> Survey {
        let others: Vec<_> = Client::ALL.iter().copied().filter(|it| *it != client).collect();
        Self { extra_files: Vec::new(), ..self.clone() }.survey(&others, None)
    }
}
