//! Putting a gateway into a client's file, and taking it out again.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Map, Value, json};

use super::{
    Client, Edit, Machine,
    backups::{Backups, list_of_removed},
    edit::{Backup, read_or_empty},
    sameness,
    settings::{self, Changes, Entries},
};
use crate::{
    Diagnostic, Endpoint, Entry, Reader, Service, Severity, ToolFilter, check_name, command_line,
    variable::{self, Reference},
};

/// The gateway entry to write into a client's file.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Gateway {
    /// Its name in the client.
    pub name: String,
    /// The arguments of [`Machine::program`].
    pub args: Vec<String>,
    /// The servers that the gateway serves.
    pub serves: Vec<Entry>,
    /// Whether the client's own entries for those servers are removed.
    pub replaces: bool,
}

impl Gateway {
    /// Creates a gateway that replaces none of the client's entries.
    pub fn new(name: impl Into<String>, args: Vec<String>) -> Self {
        Self { name: name.into(), args, serves: Vec::new(), replaces: false }
    }

    /// Returns the variables that the servers read. Codex passes on only the variables that an
    /// entry names.
    fn variables(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for entry in &self.serves {
            names.extend(entry.references().filter_map(|reference| match reference {
                Reference::Variable { name, .. } | Reference::Bare(name) => Some(name.into()),
                Reference::Input(id) => Some(variable::name_for(id)),
                _ => None,
            }));
            if let Endpoint::Local(local) = &entry.endpoint {
                names.extend(local.env_vars.iter().cloned());
            }
        }
        names
    }
}

impl Machine {
    /// Returns the edit that adds `gateway` to `client`'s `file`, or updates it there.
    pub fn install(
        &self,
        client: Client,
        file: &Path,
        gateway: &Gateway,
    ) -> Result<Edit, Diagnostic> {
        check_name(&gateway.name)?;
        let file = &self.project.join(file);
        let (before, services, entries) = open(client, file)?;
        let old = entries.iter().find(|(name, _)| *name == gateway.name).map(|(_, keys)| keys);
        if old.is_some()
            && !services.iter().any(|it| it.name == gateway.name && self.is_gateway(it))
            || old.is_some_and(|keys| !keys.contains_key("command"))
        {
            let problem =
                Diagnostic::error(format!("another server has the name `{}`", gateway.name));
            return Err(problem.in_file(file).with_fix("give the gateway another name"));
        }
        let (mut changes, mut notes) = (Changes::default(), Vec::new());
        if client == Client::ClaudeDesktop && before.starts_with(settings::BOM) {
            let problem =
                Diagnostic::warning("its byte order mark may make Claude Desktop ignore it");
            notes.push(problem.in_file(file).with_fix("save it as UTF-8 without one"));
        }
        let is_of_project = !self.user_files(client).contains(file);
        for (name, _) in entries.iter().filter(|(name, _)| *name != gateway.name) {
            let Some(service) = services.iter().find(|it| it.name == *name && !self.is_gateway(it))
            else {
                continue;
            };
            match reason_to_keep(&service.entry, is_of_project, gateway) {
                None if gateway.replaces => changes.remove.push(name.clone()),
                Some(why) if gateway.replaces || why.severity == Severity::Warning => {
                    notes.push(why.for_service(name));
                }
                _ => {}
            }
        }
        let (entry, backups) = (self.entry(client, gateway, old), Backups::of(self, file));
        changes.set.push((gateway.name.clone(), entry.clone()));
        Ok(Edit {
            after: settings::changed(&before, client, &changes).map_err(uneditable(file))?,
            written: (old != Some(&entry)).then(|| gateway.name.clone()).into_iter().collect(),
            removed: changes.remove,
            entry: Some(entry.into()),
            backup: Backup::Make(backups.next()),
            backups,
            file: file.clone(),
            notes,
            before,
        })
    }

    /// Returns the arguments of the gateway `name` in `file`, except `serve`. The list is empty if
    /// there is no such gateway.
    pub fn installed_options(
        &self,
        client: Client,
        file: &Path,
        name: &str,
    ) -> Result<Vec<String>, Diagnostic> {
        let (_, services, _) = open(client, &self.project.join(file))?;
        let gateway = services.iter().find(|it| it.name == name && self.is_gateway(it));
        let Some(Endpoint::Local(local)) = gateway.map(|it| &it.entry.endpoint) else {
            return Ok(Vec::new());
        };
        let mut options = local.args.clone();
        if !self.is_our_program(&local.command) {
            // A shell has the whole command in one argument.
            let words = |arg: &String| match arg.split_whitespace().any(|word| word == "serve") {
                true => command_line::words(arg).ok(),
                false => Some(vec![arg.clone()]),
            };
            let words: Option<Vec<_>> = local.args.iter().map(words).collect();
            let words = words.ok_or_else(|| {
                Diagnostic::error(format!(
                    "`{name}` is a shell script, whose options would be lost"
                ))
                .in_file(file)
                .with_fix("edit that entry yourself, or remove it first")
            })?;
            let words = words.into_iter().flatten();
            options = words.skip_while(|word| !self.is_our_program(word)).skip(1).collect();
        }
        options.iter().position(|word| word == "serve").map(|place| options.remove(place));
        Ok(options)
    }

    /// Returns the edit that undoes the last install in `file`. Later changes to the file are kept.
    pub fn undo(&self, client: Client, file: &Path) -> Result<Edit, Diagnostic> {
        let file = &self.project.join(file);
        let backups = Backups::of(self, file);
        let Some((backup, moved)) = backups.last() else {
            return Err(Diagnostic::error("there is no install to undo").in_file(file));
        };
        let (original, (before, services, now)) = (read_or_empty(&backup)?, open(client, file)?);
        let then = settings::entries(&original, client).map_err(uneditable(&backup))?;
        let has = |entries: &Entries, name: &str| entries.iter().any(|(it, _)| it == name);
        let is_gateway =
            |name: &str| services.iter().any(|it| it.name == name && self.is_gateway(it));
        // A backup from an earlier release has no such list, so every missing entry is restored.
        let taken_out: Option<Vec<String>> =
            serde_json::from_str(&read_or_empty(&list_of_removed(&backup))?).ok();
        let was_taken_out = |name: &String| taken_out.as_ref().is_none_or(|all| all.contains(name));
        let gone = then.iter().map(|(name, _)| name.clone());
        let gone = gone.filter(|name| !has(&now, name) && was_taken_out(name));
        let installed = now.iter().filter(|entry| is_gateway(&entry.0) && !then.contains(entry));
        let install = Changes {
            remove: gone.collect(),
            set: installed.cloned().collect(),
            ..Changes::default()
        };

        let (updated, removed): (Vec<_>, Vec<_>) =
            install.set.iter().map(|(name, _)| name.clone()).partition(|name| has(&then, name));
        let written = [install.remove.clone(), updated].concat();
        let is_as_installed =
            settings::changed(&original, client, &install).is_ok_and(|it| it == before);
        let (after, backup) = if is_as_installed || before.is_empty() {
            (original, Backup::Restore(moved))
        } else {
            let undo = Changes {
                remove: removed.clone(),
                copy: (written.clone(), &original),
                ..Changes::default()
            };
            (
                settings::changed(&before, client, &undo).map_err(uneditable(file))?,
                Backup::SetAside { from: moved, to: backups.next_undone() },
            )
        };
        let (file, entry, notes) = (file.clone(), None, Vec::new());
        Ok(Edit { file, written, removed, entry, notes, before, after, backup, backups })
    }

    /// Builds the gateway's entry. It uses the program's full path, because a desktop application
    /// does not have a shell's `PATH`.
    fn entry(
        &self,
        client: Client,
        gateway: &Gateway,
        old: Option<&Map<String, Value>>,
    ) -> Map<String, Value> {
        let (program, args) = (self.program.to_string_lossy().into_owned(), &gateway.args);
        let mut entry = Map::new();
        if client == Client::Opencode {
            entry.insert("type".into(), "local".into());
            entry.insert("command".into(), [&[program], &args[..]].concat().into());
            return entry;
        }
        if matches!(client, Client::ClaudeCode | Client::VsCode) {
            entry.insert("type".into(), "stdio".into());
        }
        entry.extend([("command".into(), program.into()), ("args".into(), json!(args))]);
        let named = old.and_then(|old| old.get("env_vars")?.as_array()).into_iter().flatten();
        let mut variables = gateway.variables();
        variables.extend(named.filter_map(Value::as_str).map(String::from));
        if client == Client::Codex && !variables.is_empty() {
            entry.insert("env_vars".into(), json!(variables));
        }
        entry
    }
}

/// Returns a file's text, its parsed services, and its raw entries.
fn open(client: Client, file: &Path) -> Result<(String, Vec<Service>, Entries), Diagnostic> {
    if !client.is_editable() {
        let problem = Diagnostic::error(format!("the files of {client} are only read"));
        return Err(problem.with_fix("add the command `mcpweave serve` in its own settings"));
    }
    let text = read_or_empty(file)?;
    // No project is at this path, so none of Claude Code's projects overrides an entry.
    let reading = Reader::default().base_dir(file).read_settings(file);
    let fault = reading.diagnostics.iter().find(|it| it.is_error());
    if let Some(fault) = fault.filter(|_| reading.is_unreadable() && !text.is_empty()) {
        return Err(fault.clone());
    }
    let entries = settings::entries(&text, client).map_err(uneditable(file))?;
    Ok((text, reading.services, entries))
}

fn uneditable(file: &Path) -> impl Fn(String) -> Diagnostic {
    move |cause| Diagnostic::error(format!("the file cannot be edited: {cause}")).in_file(file)
}

fn reason_to_keep(entry: &Entry, is_of_project: bool, gateway: &Gateway) -> Option<Diagnostic> {
    let is_same_server =
        |it: &&Entry| it.enabled && sameness::differences(entry, is_of_project, it).is_empty();
    let served: Vec<_> = gateway.serves.iter().filter(is_same_server).collect();
    let is_filtered = entry.tools != ToolFilter::default();
    if served.is_empty() {
        Some(Diagnostic::note("it stays, since the gateway does not serve it"))
    } else if !entry.enabled || is_filtered && served.iter().any(|it| it.tools != entry.tools) {
        let problem = Diagnostic::warning(
            "the gateway may serve tools of this server that the client has disabled",
        );
        Some(
            problem.with_fix(
                "give this client a composite without them, or the service `exclude_tools`",
            ),
        )
    } else if sameness::needs_client(entry) || !is_of_project && sameness::follows_workspace(entry)
    {
        Some(Diagnostic::note("it stays, since it takes a value that only the client has"))
    } else {
        None
    }
}
