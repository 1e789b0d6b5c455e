//! The `composites` and `workflows` of a project file.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;
use mcpweave_registry_core as core;
use mcpweave_registry_core::{
    Extension, Registry,
    config::{Diagnostic, Findings, Parsed, Reading, closest},
    storage::Batch,
};
use mcpweave_workflow::model::{Workflow, WorkflowSet};

use super::{CompositeStore, binding::RegisteredServices, validation::validate};
use crate::{Error, Manifest, WorkflowRecord, manifest::Target, store};

/// Lets a registry read the composites and workflows of a config file, and keeps it from deleting
/// a service that a composite uses.
///
/// An invalid entry does not affect the others, and its last valid version stays in use.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct CompositeExtension;

#[async_trait]
impl Extension for CompositeExtension {
    fn kinds_with_variables(&self) -> Vec<String> {
        vec![store::COMPOSITE.into(), store::WORKFLOW.into()]
    }

    async fn load(
        &self,
        registry: &Registry,
        config: &Reading,
    ) -> Result<Vec<Diagnostic>, core::Error> {
        let mut reported = Vec::new();
        let lists = OnceLock::new();
        if let Some(entries) = entries(config, "workflows", &lists, &mut reported) {
            load_workflows(registry, &entries, &mut reported).await?;
        }
        if let Some(entries) = entries(config, "composites", &lists, &mut reported) {
            load_composites(registry, &entries, &mut reported).await?;
        }
        Ok(reported)
    }

    async fn users_of(
        &self,
        registry: &Registry,
        service: &str,
    ) -> Result<Vec<String>, core::Error> {
        let target = Target::Service(service.to_owned());
        let manifests = CompositeStore(registry).readable_composites().await?.into_iter();
        let users = manifests
            .filter(|manifest| manifest.upstreams.iter().any(|upstream| upstream.target == target));
        Ok(users.map(|manifest| format!("composite {}", manifest.name)).collect())
    }
}

/// Returns a section's entries, or `None` if it is invalid. Fills `lists` only if it is absent.
fn entries(
    config: &Reading,
    key: &str,
    lists: &OnceLock<Option<Lists>>,
    reported: &mut Vec<Diagnostic>,
) -> Option<Vec<Parsed>> {
    let section = config.section(key).map_err(|problem| reported.push(problem)).ok()?;
    let Some(section) = section else {
        let lists = lists.get_or_init(|| Lists::of(config));
        let Some(problem) = lists.as_ref().and_then(|lists| lists.find_typo(key)) else {
            return Some(Vec::new());
        };
        reported.push(problem);
        return None;
    };
    match section.to_value() {
        serde_json::Value::Null => Some(Vec::new()),
        serde_json::Value::Array(items) => {
            (0..items.len()).map(|it| section.part(&it.to_string())).collect()
        }
        _ => {
            let problem = Diagnostic::error(format!("`{key}` must be a list of manifests"));
            reported.push(section.place("", problem));
            None
        }
    }
}

/// The top-level keys that hold lists, which are the candidates for a misspelled section name.
struct Lists {
    whole: Parsed,
    keys: Vec<String>,
}

impl Lists {
    fn of(config: &Reading) -> Option<Self> {
        let whole = config.section("").ok()??;
        let value = whole.to_value();
        let lists = value.as_object()?.iter().filter(|(_, value)| value.is_array());
        Some(Self { keys: lists.map(|(key, _)| key.clone()).collect(), whole })
    }

    fn find_typo(&self, key: &str) -> Option<Diagnostic> {
        let typed = closest(key, self.keys.iter().map(String::as_str))?;
        let problem = Diagnostic::error(format!("the key `{typed}` is not known"));
        Some(self.whole.place(typed, problem.with_fix(format!("did you mean `{key}`?"))))
    }
}

fn name_of(entry: &Parsed) -> Option<String> {
    entry.part("name")?.decode().0
}

fn report(error: Error, reported: &mut Vec<Diagnostic>) {
    match error {
        Error::Invalid(diagnostics) => reported.extend(diagnostics),
        other => reported.push(Diagnostic::error(other.to_string())),
    }
}

async fn load_workflows(
    registry: &Registry,
    entries: &[Parsed],
    reported: &mut Vec<Diagnostic>,
) -> Result<(), Error> {
    let mut broken = HashSet::new();
    let mut versions = BTreeMap::<String, BTreeMap<u32, _>>::new();
    for entry in entries {
        let read =
            Workflow::read(entry, None).map_err(Error::from).and_then(|(workflow, warnings)| {
                reported.extend(warnings);
                let known = versions.entry(workflow.name.clone()).or_default();
                let record = WorkflowRecord::new(&workflow, known.keys().next_back().copied());
                if known.contains_key(&record.version) {
                    let message = format!("`{}` has version {} twice", record.name, record.version);
                    return Err(entry.place("version", Diagnostic::error(message)).into());
                }
                known.insert(record.version, (record, Arc::new(workflow), entry));
                Ok(())
            });
        if let Err(error) = read {
            report(error, reported);
            broken.extend(name_of(entry));
        }
    }
    let highest = |(name, known): (&String, &BTreeMap<_, (_, Arc<Workflow>, _)>)| {
        Some((name.clone(), known.values().next_back()?.1.clone()))
    };
    let mut nested: BTreeMap<_, _> = versions.iter().filter_map(highest).collect();
    for (record, root, entry) in versions.values().flat_map(BTreeMap::values) {
        let workflow_set = WorkflowSet { root: root.clone(), nested };
        if let Err(problem) = workflow_set.check() {
            reported.push(entry.place("steps", problem));
            broken.insert(record.name.clone());
        }
        nested = workflow_set.nested;
    }

    let stored = CompositeStore(registry).workflows(None).await?.into_iter();
    let mut stored: BTreeMap<_, _> = stored.map(|it| (store::workflow_key(&it), it)).collect();
    let mut batch = Batch::default();
    let records = versions.values().flat_map(BTreeMap::values).map(|(record, ..)| record);
    for record in records.filter(|record| !broken.contains(&record.name)) {
        let key = store::workflow_key(record);
        if stored.remove(&key).is_none_or(|stored| stored.manifest != record.manifest) {
            batch.put(&key, store::workflow_body(record));
        }
    }
    for key in stored.keys().filter(|key| !broken.contains(&key.owner)) {
        batch.delete(key);
    }
    Ok(registry.store().apply(batch).await.map(drop)?)
}

async fn load_composites(
    registry: &Registry,
    entries: &[Parsed],
    reported: &mut Vec<Diagnostic>,
) -> Result<(), Error> {
    let stored = CompositeStore(registry).composites().await?.into_iter();
    let mut stored: BTreeMap<_, _> = stored.map(|it| (it.key.name.clone(), it)).collect();
    // Most config files have no composite.
    let registered = if entries.is_empty() {
        RegisteredServices::none()
    } else {
        RegisteredServices::read(registry).await?
    };
    let (mut batch, mut seen) = (Batch::default(), HashSet::new());
    for entry in entries {
        let name = name_of(entry);
        if let Some(name) = name.as_ref().filter(|name| !seen.insert(name.to_string())) {
            reported.push(
                entry
                    .place("name", Diagnostic::error(format!("there are two composites `{name}`"))),
            );
            continue;
        }
        let mut findings = Findings::new(entry);
        let manifest = Manifest::read(entry, None, &registry.reader(), &mut findings);
        if !findings.has_errors()
            && let Some(manifest) = &manifest
        {
            validate(registry, &registered, manifest, None, &mut findings).await?;
        }
        let old = name.as_ref().and_then(|name| stored.remove(name));
        let body = match findings.finish(manifest).map_err(Error::from) {
            Ok((manifest, warnings)) => {
                reported.extend(warnings);
                Some(manifest.to_value().to_string())
            }
            Err(error) => {
                let was_good =
                    old.as_ref().is_some_and(|old| CompositeStore(registry).manifest(old).is_ok());
                let body = (!was_good).then(|| store::broken_composite(&error));
                report(error, reported);
                body
            }
        };
        if let Some((name, body)) =
            name.zip(body).filter(|(_, body)| old.is_none_or(|it| it.body != *body))
        {
            batch.put(&store::composite_key(&name), body);
        }
    }
    for document in stored.values() {
        batch.delete(&document.key);
    }
    Ok(registry.store().apply(batch).await.map(drop)?)
}
