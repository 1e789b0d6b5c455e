//! Adds services atomically: either all of a batch or none of it.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{
    Difference, Error, NewServices, Scope, ServiceInfo, members::ScopeId, new_services::Input,
    record,
};
use crate::{
    ServiceId,
    config::{self, Diagnostic, Pinning, Reader, Reading, Source, check_name},
    storage::Batch,
};

/// What [`Scope::add_service`] did, or in a dry run would do.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Added {
    /// The services, in the config's order.
    pub services: Vec<(ServiceInfo, Change)>,
    /// Warnings, and notes on how ambiguous values were interpreted.
    pub diagnostics: Vec<Diagnostic>,
}

/// What adding did to one service.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// No service of that name existed.
    Added,
    /// An agent now shares the global service.
    Attached,
    /// A service of that name existed with other settings.
    Replaced,
    /// An identical service existed, and was left running.
    Unchanged,
}

/// One service to add or attach.
struct Item {
    id: ServiceId,
    /// The service's entry, or `None` to attach the global service.
    entry: Option<Value>,
}

impl Scope {
    /// Stores services and starts connecting to them in the background.
    ///
    /// If any of them has an error, none is added, and the error lists every problem.
    pub async fn add_service(&self, services: impl Into<NewServices>) -> Result<Added, Error> {
        let new = services.into();
        self.agent().into_iter().try_for_each(check_name)?;
        let (items, diagnostics) = self.items(&new).await?;
        let services = if new.dry_run {
            self.plan(&items, new.replace).await?.1
        } else {
            self.pool.commit(|| self.plan(&items, new.replace)).await?
        };
        if !new.dry_run && !self.pool.transient {
            let ids: Vec<_> = services.iter().map(|(info, _)| info.id()).collect();
            self.pool.host_all(ids).await?;
        }
        Ok(Added { services, diagnostics })
    }

    async fn items(&self, new: &NewServices) -> Result<(Vec<Item>, Vec<Diagnostic>), Error> {
        let reader = self.reader().pinning(Pinning::WhereNeeded).headers(new.headers.clone());
        let reading = match &new.input {
            Input::Attach(names) => return self.attachments(names, new),
            Input::Named(name, entry) => reader.read_named(name, entry),
            Input::Config(config) => match self.names_to_attach(config, &reader).await? {
                Some(names) => return self.attachments(&names, new),
                None => reader.read(config),
            },
        };
        if reading.has_errors() {
            return Err(Error::Config(reading.diagnostics));
        }
        let is_there = |key: &&&str| reading.section(key).is_ok_and(|section| section.is_some());
        let left_out = config::PROJECT_KEYS.iter().filter(is_there).map(|key| {
            Diagnostic::warning(format!("`{key}` is left out, since only services are added"))
                .with_fix("serve the file with `--config`, or store each from a file of its own")
        });
        let left_out: Vec<_> = left_out.collect();
        let Reading { services, mut diagnostics, .. } = reading;
        diagnostics.extend(left_out);
        let (mut items, own) = (Vec::new(), self.own_id("").await?);
        for service in services {
            let found = match service.entry.stands_in_for_service() {
                true => vec![Diagnostic::note(
                    "left out: `mcpweave install` has pointed it at the gateway",
                )],
                false => {
                    let placeholders = service.entry.placeholders();
                    items.extend(self.items_of(&own, service.clone())?);
                    placeholders
                }
            };
            diagnostics.extend(found.into_iter().map(|it| it.for_service(&service.name)));
        }
        Ok((items, diagnostics))
    }

    fn items_of(
        &self,
        own: &ServiceId,
        service: config::Service,
    ) -> Result<impl Iterator<Item = Item> + use<>, Diagnostic> {
        let config::Service { name, agent, entry, attached_agents, .. } = service;
        let for_others =
            agent.iter().chain(&attached_agents).any(|id| Some(id) != own.agent.as_ref());
        let is_global = self.id == ScopeId::Global;
        if !is_global && for_others {
            let error = Diagnostic::error("the config gives it to another agent").for_service(name);
            return Err(error.with_fix("add this config to the global scope"));
        }
        let mut id = own.clone();
        (id.agent, id.name) = (agent.or(id.agent), name.clone());
        let sharers = attached_agents.into_iter().filter(move |_| is_global);
        let attachments =
            sharers.map(move |agent| Item { id: ServiceId::of_agent(agent, &name), entry: None });
        Ok(std::iter::once(Item { id, entry: Some(entry.to_value()) }).chain(attachments))
    }

    /// Returns the names to attach, if this is an agent's scope and `config` contains only names.
    async fn names_to_attach(
        &self,
        config: &Source,
        reader: &Reader,
    ) -> Result<Option<Vec<String>>, Error> {
        if self.agent().is_none() {
            return Ok(None);
        }
        if let Source::Text(text) | Source::Value(Value::String(text)) = config
            && check_name(text).is_ok()
            && (!text.contains(['{', '[', ':', '='])
                || self.pool.store.get(&record::key(&ServiceId::global(text))).await?.is_some())
        {
            return Ok(Some(vec![text.clone()]));
        }
        // A file may be a pipe, which can be read only once.
        let value =
            Some(config).filter(|it| !matches!(it, Source::File(_))).map(|it| reader.parse(it));
        let names = value.and_then(|value| serde_json::from_value::<Vec<String>>(value.ok()?).ok());
        Ok(names.filter(|names| !names.is_empty()))
    }

    fn attachments(
        &self,
        names: &[String],
        new: &NewServices,
    ) -> Result<(Vec<Item>, Vec<Diagnostic>), Error> {
        let Some(agent) = self.agent() else {
            return Err(Diagnostic::error("only an agent can attach a service by its name").into());
        };
        if !new.headers.is_empty() {
            let error = Diagnostic::error("an attached service is shared, so it takes no headers");
            return Err(error.with_fix("give the agent a private service instead").into());
        }
        let mut seen = HashSet::new();
        let names = names.iter().filter(|name| seen.insert(*name));
        Ok((
            names.map(|name| Item { id: ServiceId::of_agent(agent, name), entry: None }).collect(),
            Vec::new(),
        ))
    }

    async fn plan(
        &self,
        items: &[Item],
        replace: bool,
    ) -> Result<(Batch, Vec<(ServiceInfo, Change)>), Error> {
        let (mut batch, mut services, mut differences) = (Batch::default(), Vec::new(), Vec::new());
        // The last service in this batch that has an entry. The attachments after it refer to it.
        let mut in_this_batch = None;
        for Item { id, entry } in items {
            let key = record::key(id);
            let stored = self.pool.store.get(&key).await?;
            batch.expect(&key, stored.as_ref());
            let stored = stored.filter(|document| record::overrides(document).is_none());
            let was_attached = stored.as_ref().is_some_and(record::is_attachment);
            let global = ServiceId::global(&id.name);
            let shared = match in_this_batch.filter(|(of, _)| *of == &global) {
                Some((_, entry)) => Some(Value::clone(entry)),
                None if entry.is_none() || was_attached => {
                    let document = self.global().document(&id.name).await?;
                    batch.expect(&document.key, Some(&document));
                    record::value(&document)
                }
                None => None,
            };
            let old =
                if was_attached { shared.clone() } else { stored.as_ref().and_then(record::value) };
            let new = entry.clone().or(shared);
            let change = match (&stored, entry) {
                (None, Some(_)) => Change::Added,
                (None, None) => Change::Attached,
                (Some(_), None) if was_attached => Change::Unchanged,
                (Some(_), _)
                    if (if replace {
                        old == new && entry.is_some()
                    } else {
                        is_same(old.as_ref(), new.as_ref())
                    }) =>
                {
                    Change::Unchanged
                }
                (Some(_), _) if replace => Change::Replaced,
                (Some(_), _) => {
                    differences.push(difference(id, old.as_ref(), new.as_ref()));
                    continue;
                }
            };
            let attached = if change == Change::Unchanged { was_attached } else { entry.is_none() };
            if change != Change::Unchanged {
                batch.put(
                    &key,
                    record::body(entry.clone().map(|it| with_denials(it, old.as_ref()))),
                );
            }
            in_this_batch = entry.as_ref().map(|entry| (id, entry)).or(in_this_batch);
            let own = if attached { global } else { id.clone() };
            services.push((self.pool.info(own, id.agent.clone(), new.as_ref()), change));
        }
        if differences.is_empty() {
            Ok((batch, services))
        } else {
            Err(Error::Differs(differences))
        }
    }
}

/// The key of the denials that `import` has recorded. Adding or updating a service does not lift them.
const DENIED: &str = "denied_by_clients";

pub(super) fn with_denials(mut entry: Value, old: Option<&Value>) -> Value {
    if let (Some(keys), Some(denied)) = (entry.as_object_mut(), old.and_then(|it| it.get(DENIED))) {
        keys.entry(DENIED).or_insert(denied.clone());
    }
    entry
}

/// Earlier releases stored a folder that no path needed, which is no difference.
fn is_same(old: Option<&Value>, new: Option<&Value>) -> bool {
    let (Some(old), Some(new)) = (old, new) else { return old == new };
    let mut new = with_denials(new.clone(), Some(old));
    if let (None, None, Some(folder)) =
        (new.get("base_dir"), new.get("follow_session"), old.get("base_dir"))
    {
        new["base_dir"] = folder.clone();
    }
    *old == new
}

fn difference(id: &ServiceId, old: Option<&Value>, new: Option<&Value>) -> Difference {
    let all =
        [old, new].into_iter().filter_map(|entry| entry?.as_object()).flat_map(|it| it.keys());
    let differs = |key: &&String| old.and_then(|it| it.get(key)) != new.and_then(|it| it.get(key));
    let keys: BTreeSet<_> = all.filter(differs).cloned().collect();
    Difference { service: id.clone(), keys: keys.into_iter().collect() }
}
