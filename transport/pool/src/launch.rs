//! Decides whether a server is shared, and with which variables and folder it then runs.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use mcpweave_config::{Endpoint, Entry, Isolation, Local};
use mcpweave_process::{CodeVersion, code_version, inherited_variables, locate};
use serde::{Deserialize, Serialize};

use crate::stateless::Server;

/// The variables of the minimal environment that vary between one user's editors and terminals.
/// Counting them would give each its own process. Of `PATH`, only the program that it finds counts.
const INCIDENTAL: [&str; 7] =
    ["LANG", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "__CF_USER_TEXT_ENCODING"];

/// How a pooled server is started. It has no `Debug`, since it holds credentials.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub(crate) identity: Identity,
    /// The variables that the process gets from whichever session starts it.
    pub(crate) incidental: BTreeMap<String, String>,
}

/// Sessions share a process only if all of this is equal.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    program: String,
    args: Vec<String>,
    variables: BTreeMap<String, String>,
    pub(crate) folder: String,
    /// Tells the folder from one that was deleted, in which a process may still be running.
    folder_id: Option<u64>,
    is_legacy: bool,
}

impl Launch {
    /// Returns the launch of a resolved entry, or `None` if its server is not shared. This reads
    /// files. The process inherits none of the `withheld` variables.
    pub(crate) fn of(entry: &Entry, withheld: &[String]) -> Option<Self> {
        let Endpoint::Local(local) = &entry.endpoint else { return None };
        let known = Server::started_by(local);
        let is_shared = entry.isolation == Isolation::Shared
            || entry.isolation == Isolation::Auto && known.is_some();
        // `inherit_env: true` asks for this session's whole environment.
        if !is_shared || local.inherits_credentials {
            return None;
        }
        let mut isolated = local.clone();
        isolated.inherit_env = false;
        let is_read = |name: &str| known.is_some_and(|server| server.reads_variable(name));
        let read = inherited_variables(local, withheld)
            .filter(|(name, _)| name.to_str().is_some_and(is_read));
        let (mut variables, mut incidental) = (BTreeMap::new(), BTreeMap::new());
        for (name, value) in inherited_variables(&isolated, &[]).chain(read) {
            let name = name.into_string().ok()?;
            let group = if INCIDENTAL.contains(&&*name) { &mut incidental } else { &mut variables };
            group.insert(name, value.into_string().ok()?);
        }
        variables.extend(local.env.iter().map(|(name, it)| (name.clone(), it.expose().into())));
        let folder = folder(entry, local, known)?;
        let identity = Identity {
            program: program(local)?.to_str()?.into(),
            args: local.args.clone(),
            variables,
            folder: folder.to_str()?.into(),
            folder_id: folder_id(&folder),
            is_legacy: entry.legacy,
        };
        Some(Self { identity, incidental })
    }

    /// Returns the entry that starts the process.
    pub(crate) fn to_entry(&self) -> Entry {
        self.identity.to_entry(&self.incidental)
    }

    pub(crate) fn code_version(&self) -> CodeVersion {
        code_version(&self.identity.to_local(&BTreeMap::new()))
    }
}

impl Identity {
    /// Returns an entry with the `further` variables, where it does not set them itself.
    pub(crate) fn to_entry(&self, further: &BTreeMap<String, String>) -> Entry {
        let mut entry = Entry::new(Endpoint::Local(self.to_local(further)));
        (entry.isolation, entry.legacy) = (Isolation::Shared, self.is_legacy);
        entry
    }

    fn to_local(&self, further: &BTreeMap<String, String>) -> Local {
        let mut local = Local::new(&self.program);
        (local.args, local.cwd) = (self.args.clone(), Some(self.folder.clone()));
        let variables = further.iter().chain(&self.variables);
        local.env = variables.map(|(name, value)| (name.clone(), value.into())).collect();
        local.inherit_env = false;
        local
    }
}

/// Version managers give each terminal its own link to the folder of programs, so that is resolved.
/// A link to the program itself is not: a virtual environment's `python` is one.
fn program(local: &Local) -> Option<PathBuf> {
    let found = locate(local).ok()?;
    Some(dunce::canonicalize(found.parent()?).ok()?.join(found.file_name()?))
}

/// Returns the entry's folder, or else the root folder if the server is known not to use it.
fn folder(entry: &Entry, local: &Local, known: Option<&Server>) -> Option<PathBuf> {
    let folder = Path::new(local.cwd.as_deref()?);
    let mut anywhere = local.clone();
    anywhere.cwd = None;
    let matters = entry.base_dir.as_deref() != Some(folder)
        || known.is_none_or(|it| it.depends_on(folder))
        || Entry::new(Endpoint::Local(anywhere)).needs_folder(folder);
    if matters { dunce::canonicalize(folder).ok() } else { Some("/".into()) }
}

/// A process keeps its folder's inode in use, so a new folder at the same path has another.
#[cfg(unix)]
fn folder_id(folder: &Path) -> Option<u64> {
    folder.metadata().ok().map(|it| std::os::unix::fs::MetadataExt::ino(&it))
}

#[cfg(not(unix))]
fn folder_id(_folder: &Path) -> Option<u64> {
    None
}
