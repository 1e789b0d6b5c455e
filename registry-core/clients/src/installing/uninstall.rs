//! Gives a client its own entries back, with the settings that their services have today.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use mcpweave_config::{Client, Diagnostic, Endpoint, Entry, credentials_in};
use serde_json::{Value, json};

use super::{
    Served,
    matching::{launch_keys, with_client_keys},
    render::{Renderer, call_timeout_key},
    undo::PastInstall,
    variables,
};
use crate::{
    Edit, Machine, ServiceRef, Survey,
    files::{Backups, Change, ClientFile, Keys, Slot, is_under_version_control, name_of},
    machine::{project_files, real_path},
    sameness,
};

struct Uninstall<'a> {
    machine: Machine,
    file: &'a ClientFile,
    installs: &'a [PastInstall],
    services: &'a [Served],
    other_clients: Survey,
    notes: Vec<Diagnostic>,
}

impl Machine {
    /// Returns the files of `client` that may have a gateway: the user's own, and those of the
    /// current project, of `projects` and of earlier installs.
    pub fn installed_files(&self, client: Client, projects: &[PathBuf]) -> Vec<PathBuf> {
        let earlier = Backups::folders_with_installs(self);
        let folders =
            self.project.ancestors().chain(projects.iter().chain(&earlier).map(PathBuf::as_path));
        let (mut files, mut seen) = (self.user_files(client), HashSet::new());
        files.extend(folders.flat_map(|folder| project_files(client, folder)));
        files.retain(|file| file.is_file() && seen.insert(real_path(file)));
        files
    }

    /// Returns the edit that takes every gateway out of `client`'s `file`, and writes the present
    /// settings of `services` back as the entries that the client had.
    pub fn uninstall(
        &self,
        client: Client,
        file: &Path,
        services: &[Served],
    ) -> Result<Edit, Diagnostic> {
        let file = ClientFile::open(client, &self.project.join(file))?;
        let (installs, machine) = (self.past_installs(&file)?, self.at_file(&file));
        let other_clients = machine.other_clients(client);
        let mut uninstall = Uninstall {
            machine,
            file: &file,
            installs: &installs,
            services,
            other_clients,
            notes: Vec::new(),
        };
        let touched =
            || installs.iter().flat_map(|it| it.touched.iter().map(move |touched| (it, touched)));
        let mut slots: Vec<_> = file.entries().map(|(slot, _)| slot).collect();
        for (_, gone) in touched().filter(|(_, it)| it.was_removed) {
            slots.extend(Some(gone.slot.clone()).filter(|slot| !slots.contains(slot)));
        }
        let (mut changes, mut gateways, mut kept) = (Vec::<Change>::new(), Vec::new(), Vec::new());
        for slot in slots {
            let was_added = touched()
                .any(|(it, touched)| touched.slot == slot && it.before.get(&slot).is_none());
            let stand_in = match file.get(&slot).map(|keys| self.parse(&file, &slot, keys)) {
                None => None,
                Some(Some(entry)) if entry.stands_in_for_service() => Some(entry),
                Some(Some(entry)) if was_added || self.runs_serve(&entry) => {
                    let was_written = touched().any(|(_, it)| it.slot == slot);
                    uninstall.remove_gateway(slot, &entry, was_written, &mut gateways);
                    continue;
                }
                Some(_) => continue,
            };
            match uninstall.own_entry(&slot, stand_in.as_ref()) {
                Ok(keys) => changes.push((slot, keys)),
                Err(reason) => kept.push((slot, reason)),
            }
        }
        // An entry that was merged and cannot be written back is still served by the gateway.
        if kept.iter().all(|(slot, _)| file.get(slot).is_some()) {
            changes.extend(gateways);
        }
        let mut edit =
            self.edit_back(&file, changes, if kept.is_empty() { &installs } else { &[] })?;
        edit.kept =
            kept.into_iter().map(|(slot, reason)| (name_of(&slot).to_owned(), reason)).collect();
        edit.notes = uninstall.notes;
        Ok(edit)
    }
}

impl<'a> Uninstall<'a> {
    /// Adds the removal of a gateway's entry to `changes`, unless the user wrote it by hand.
    fn remove_gateway(
        &mut self,
        slot: Slot,
        entry: &Entry,
        was_written: bool,
        changes: &mut Vec<Change>,
    ) {
        let (client, name) = (self.file.client, name_of(&slot));
        let names_client = self.machine.options_of(entry).is_some_and(|it| it.has("--client"));
        if !(was_written || names_client || name.starts_with("mcpweave")) {
            let note =
                Diagnostic::note("it runs mcpweave, but `install` did not write it, so it stays");
            return self.notes.push(note.for_service(name));
        }
        if self
            .machine
            .verdict_on(client, name, entry)
            .is_ok_and(|it| it.is_named && it.off.is_none())
        {
            let problem = Diagnostic::warning(
                "a rule or a hook may name this entry, and will no longer match its tools",
            );
            self.notes.push(
                problem.for_service(name).with_fix("rewrite it for the names of the servers"),
            );
        }
        changes.push((slot, None));
    }

    fn warn(&mut self, name: &str, problem: String, fix: &str) {
        self.notes.push(Diagnostic::warning(problem).for_service(name).with_fix(fix));
    }

    /// Returns the client's own entry for `slot`, where `stand_in` is now, or `None` to have none.
    fn own_entry(&mut self, slot: &Slot, stand_in: Option<&Entry>) -> Result<Option<Keys>, String> {
        let (client, name) = (self.file.client, name_of(slot));
        let earlier = self.installs.iter().rev().filter_map(|it| it.before.get(slot));
        let earlier: Vec<_> = earlier
            .filter_map(|keys| Some((self.machine.parse(self.file, slot, keys)?, keys)))
            .collect();
        let original = earlier.iter().find(|(entry, _)| !self.machine.is_gateway(name, entry));
        let original = original.map(|(entry, keys)| (entry, *keys));
        // An entry that was merged is as its last backup has it.
        let last = stand_in
            .zip(self.file.get(slot))
            .or(earlier.first().map(|(entry, keys)| (entry, *keys)));
        let Some((last, last_keys)) = last else { return Ok(None) };
        let Some(served) = self.service(slot, last, original.map(|(entry, _)| entry)) else {
            let (_, keys) = original
                .ok_or("its service is not in the registry, and no backup has its settings")?;
            let note = Diagnostic::note(
                "its service is not in the registry, so it gets its earlier settings",
            );
            self.notes.push(note.for_service(name));
            return Ok(Some(with_client_keys(launch_keys(keys), last_keys)));
        };
        let entry = &served.entry;
        let mut launch = self.launch(slot, entry, last, original)?;
        let credentials = |keys: &Keys| credentials_in(keys.clone().into());
        let had = original.map(|(_, keys)| credentials(keys)).unwrap_or_default();
        if credentials(&launch).iter().any(|it| !had.contains(it))
            && is_under_version_control(&self.file.path)
        {
            return Err("it has a secret that must not go into a file under version control; patch a variable in for it".into());
        }
        if stand_in.is_some() {
            variables::keep_edits(last_keys, &mut launch);
        }
        let mut keys = with_client_keys(launch, last_keys);
        let was_chosen = |is_same: &dyn Fn(&Entry) -> bool| {
            !is_same(last)
                && !original.is_some_and(|(it, _)| is_same(it))
                && !self.other_clients.has_entry(name, is_same)
        };
        if was_chosen(&|it| it.call_timeout == entry.call_timeout) {
            keys.extend(entry.call_timeout.and_then(|it| call_timeout_key(client, it)));
        }
        if was_chosen(&|it| sameness::filter_differences(it, entry).is_empty())
            && !write_filter(client, served, &mut keys)
        {
            let problem = format!(
                "its tool filter in the registry cannot be written for {client}, so it no longer applies"
            );
            self.warn(name, problem, "deny those tools in the client's own rules");
        }
        for folder in &served.limited_in {
            let problem =
                format!("what you switched off in {} no longer applies", folder.display());
            self.warn(name, problem, "switch it off there in the client's own settings");
        }
        match client {
            _ if entry.enabled => {}
            Client::Codex | Client::Opencode | Client::Zed => {
                _ = keys.insert("enabled".into(), false.into())
            }
            Client::Windsurf => _ = keys.insert("disabled".into(), true.into()),
            _ => {
                let problem = format!(
                    "it is left out, since it is disabled and {client} has no key for that"
                );
                self.warn(
                    name,
                    problem,
                    "`mcpweave config show --show-secrets` still prints its settings",
                );
                return Ok(None);
            }
        }
        Ok(Some(keys))
    }

    /// Returns the keys that start or reach `service`. `last` is the entry that the client has had.
    fn launch(
        &self,
        slot: &Slot,
        service: &Entry,
        last: &Entry,
        original: Option<(&Entry, &Keys)>,
    ) -> Result<Keys, String> {
        if !service.approval.is_empty() || service.rate.is_some() {
            return Err("only mcpweave can enforce its `approve` or `rate`".into());
        }
        if let Some((_, keys)) = original.filter(|(it, _)| is_unchanged(it, service)) {
            return Ok(launch_keys(keys));
        }
        let follows = last.stands_in_for_service()
            && self.machine.options_of(last).is_some_and(|it| it.has("--here"));
        // The client needs no key for the folder that it starts the server in anyway.
        let usual = [
            self.machine.project_of(self.file, slot),
            original.and_then(|(it, _)| it.base_dir.clone()),
        ];
        let folder = sameness::needed_folder(service)
            .filter(|&it| !follows && !usual.contains(&Some(it.into())));
        let mut service = service.clone();
        if let (Endpoint::Local(local), Endpoint::Local(asked)) =
            (&mut service.endpoint, &last.endpoint)
        {
            let is_new =
                |name: &&String| !local.env.contains_key(*name) && !local.env_vars.contains(name);
            let more: Vec<_> = asked.env_vars.iter().filter(is_new).cloned().collect();
            local.env_vars.extend(more);
        }
        Renderer { machine: &self.machine, client: self.file.client, original }
            .launch_keys(&service, folder)
    }

    /// Returns the service that `last` was pointed at, or else the one that it was merged into.
    fn service(&self, slot: &Slot, last: &Entry, original: Option<&Entry>) -> Option<&'a Served> {
        let with_id = |id: &ServiceRef| self.services.iter().find(|it| it.id.as_ref() == Some(id));
        if let Some(target) = self.machine.target_of(last) {
            return with_id(&target);
        }
        let (name, project) = (name_of(slot), self.machine.project_of(self.file, slot));
        let names = [format!("{name}-{}", self.file.client), name.into()];
        let in_own_scope =
            || names.iter().filter_map(|it| with_id(&ServiceRef::new(project.clone(), it)));
        let is_same = |it: &&Served| {
            original.is_some_and(|own| sameness::differences(own, &it.entry).is_empty())
        };
        // A project's entry must not get the settings of a global service that only shares its name.
        let global =
            self.services.iter().filter(|it| it.id.as_ref().is_some_and(|id| id.project.is_none()));
        in_own_scope()
            .find(is_same)
            .or_else(|| global.clone().find(is_same))
            .or_else(|| in_own_scope().next())
    }
}

fn is_unchanged(original: &Entry, service: &Entry) -> bool {
    let has_same_environment = match (&original.endpoint, &service.endpoint) {
        (Endpoint::Local(own), Endpoint::Local(now)) => own.inherit_env == now.inherit_env,
        _ => true,
    };
    has_same_environment && sameness::differences(original, service).is_empty()
}

/// Writes the service's tool filter into `keys`. Returns `false` if the client cannot express it.
fn write_filter(client: Client, served: &Served, keys: &mut Keys) -> bool {
    let filter = &served.entry.tools;
    let (include, exclude) = match client {
        Client::Codex => ("enabled_tools", "disabled_tools"),
        Client::Gemini => ("includeTools", "excludeTools"),
        Client::Windsurf if filter.include.is_none() => ("", "disabledTools"),
        _ => return filter.include.is_none() && filter.exclude.is_empty(),
    };
    // The clients take only exact names, so a pattern becomes the list of the tools that it leaves.
    let has_patterns =
        filter.include.iter().flatten().chain(&filter.exclude).any(|it| it.contains(['*', '?']));
    let (included, excluded): (Option<&Vec<String>>, &[String]) = match has_patterns {
        true if include.is_empty() || served.tools.is_empty() => return false,
        true => (Some(&served.tools), &[]),
        false => (filter.include.as_ref(), &filter.exclude),
    };
    keys.retain(|key, _| key != include && key != exclude);
    keys.extend(included.map(|it| (include.to_owned(), json!(it))));
    keys.extend((!excluded.is_empty()).then(|| (exclude.to_owned(), Value::from(excluded))));
    true
}
