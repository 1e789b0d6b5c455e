//! Inspects the tools, status and logs of a composite's upstreams.

use std::{collections::HashSet, sync::Arc};

use futures_util::future::join_all;
use mcpweave_registry_core as core;
use mcpweave_registry_core::{
    CallError, Definition, Freshness, ListKind, Provider, ServiceStatus, Status,
    config::{Diagnostic, Entry, check_name},
    routing::{Selection, served_name},
    storage::{LogLine, LogQuery},
};
use serde_json::{Value, json};

use super::Composites;
use crate::{
    Error, Manifest, Saved,
    manifest::{Target, Upstream, reserved::MANAGEMENT_TOOLS},
    serve::curation::UpstreamSelection,
    store::{
        binding::{RegisteredServices, hold},
        targets::ResolvedComposite,
    },
};

impl Composites {
    /// Starts one of a composite's upstreams, and returns its tools whose unprefixed names contain
    /// `query`, ignoring case.
    pub async fn available_tools(
        &self,
        composite: &str,
        key: &str,
        query: &str,
    ) -> Result<Vec<Definition>, Error> {
        let mut tools = self.tools_of(self.get(composite).await?.upstream(key)?, |_| false).await?;
        let query = query.to_lowercase();
        tools.retain(|tool| tool.key().to_lowercase().contains(&query));
        Ok(tools)
    }

    /// Returns the key and settings of each upstream that a composite actually uses.
    pub async fn entries(&self, composite: &str) -> Result<Vec<(String, Entry)>, Error> {
        let registered = RegisteredServices::read(&self.state.registry).await?;
        let resolved =
            ResolvedComposite::of(self.state.store(), &registered, self.get(composite).await?)
                .await?;
        let used =
            resolved.manifest.upstreams.iter().filter(|upstream| resolved.uses(&upstream.key));
        Ok(used.filter_map(|it| Some((it.key.clone(), registered.entry_of(it)?.clone()))).collect())
    }

    /// Returns the service behind one of a composite's upstreams, with its entry if the manifest
    /// defines it.
    pub async fn service_of(
        &self,
        composite: &str,
        key: &str,
    ) -> Result<(core::ServiceId, Option<Entry>), Error> {
        let manifest = self.get(composite).await?;
        let upstream = manifest.upstream(key)?;
        let id = hold(&self.state.registry, upstream).await?.id().clone();
        Ok(match &upstream.target {
            Target::Inline(entry) => (id, Some(Entry::clone(entry))),
            Target::Service(_) => (id, None),
        })
    }

    /// Returns the key and status of each of a composite's upstreams, without starting them.
    pub async fn statuses(&self, composite: &str) -> Result<Vec<(String, ServiceStatus)>, Error> {
        let (registry, mut statuses) = (&self.state.registry, Vec::new());
        let (registered, manifest) =
            (RegisteredServices::read(registry).await?, self.get(composite).await?);
        let resolved = ResolvedComposite::of(self.state.store(), &registered, manifest).await?;
        for upstream in &resolved.manifest.upstreams {
            let handle = hold(registry, upstream).await?;
            let mut status = match registry.status_of(&handle).await {
                Err(error @ core::Error::UnknownService { .. }) => {
                    let mut status = ServiceStatus::new(Status::Unreachable);
                    status.error = Some(error.to_string());
                    status
                }
                status => status?,
            };
            if handle.id().inline.is_some() {
                status.withheld.retain(|withheld| {
                    withheld.tool.as_ref().is_none_or(|tool| resolved.has(&upstream.key, tool))
                });
                status.warn_of_withheld();
            }
            statuses.push((upstream.key.clone(), status));
        }
        Ok(statuses)
    }

    /// Like [`Scope::logs`](core::Scope::logs), for one or all of a composite's upstreams.
    pub async fn logs(
        &self,
        composite: &str,
        key: Option<&str>,
        after: Option<u64>,
        limit: usize,
    ) -> Result<Vec<LogLine>, Error> {
        let (registry, manifest) = (&self.state.registry, self.get(composite).await?);
        let only = key.map(|key| manifest.upstream(key)).transpose()?;
        let mut services = Vec::new();
        for upstream in only.map_or(&manifest.upstreams[..], std::slice::from_ref) {
            services.push(hold(registry, upstream).await?.id().clone());
        }
        let mut query = LogQuery::last(limit);
        (query.services, query.after) = (Some(services), after);
        Ok(registry.journal().logs(&query).await?)
    }

    /// Returns a manifest that lists every tool of `services`, or of all enabled services if that
    /// is empty. This starts them. An unreachable service gets a glob and a warning.
    pub async fn starter(&self, name: &str, services: &[String]) -> Result<Saved<Value>, Error> {
        check_name(name)?;
        let scope = self.state.registry.for_store();
        let mut services = services.to_vec();
        let registered = RegisteredServices::read(&self.state.registry).await?;
        services.iter().try_for_each(|service| registered.check(service))?;
        if services.is_empty() {
            let all = scope.list_services().await?;
            let enabled = all.iter().filter(|it| it.entry().is_ok_and(|entry| entry.enabled));
            services.extend(enabled.map(|service| service.name().to_owned()));
        }
        let mut seen = HashSet::new();
        let distinct = services.iter().filter(|service| seen.insert(*service));
        let upstreams: Vec<_> = distinct.map(|service| Upstream::of_service(service)).collect();
        let lists = upstreams.iter().map(|upstream| self.tools_of(upstream, |_| false));
        let lists = join_all(lists).await;

        let (mut tools, mut diagnostics) = (Vec::new(), Vec::new());
        for (Upstream { key, .. }, list) in upstreams.iter().zip(lists) {
            let entry = |tool: &str| match MANAGEMENT_TOOLS
                .contains(&&*served_name(Some(key), tool))
            {
                true => json!({"upstream": key, "tool": tool, "alias": format!("{key}-{tool}")}),
                false => json!({"upstream": key, "tool": tool}),
            };
            match list {
                Ok(list) => tools.extend(list.iter().map(|tool| entry(tool.key()))),
                Err(error) => {
                    diagnostics
                        .push(Diagnostic::warning(format!("{error}; `*` stands for its tools")));
                    tools.push(entry("*"));
                }
            }
        }
        let mut value = Manifest { name: name.into(), upstreams, ..Manifest::default() }.to_value();
        (value["tools"], value["description"], value["prompt"]) =
            (tools.into(), "".into(), "".into());
        Ok(Saved { value, diagnostics })
    }

    /// Returns the names of the tools that `manifest` selects from its upstreams' cached catalogs.
    pub(crate) async fn selected(&self, manifest: &Manifest) -> Result<Saved<Vec<String>>, Error> {
        let (mut names, mut diagnostics, mut catalogs) = (Vec::new(), Vec::new(), Vec::new());
        for upstream in &manifest.upstreams {
            let (handle, key) =
                (Arc::new(hold(&self.state.registry, upstream).await?), &upstream.key);
            let catalog = handle.last_catalog().await;
            catalogs.push((key.as_str(), catalog.clone()));
            if catalog.missing.is_some() {
                let rules = manifest.tools.iter().filter(|rule| rule.upstream == *key);
                names.extend(rules.map(|rule| match rule.is_glob() {
                    true => format!("{key}_{}", rule.pattern),
                    false => rule.served_name(&rule.pattern),
                }));
                continue;
            }
            let (selection, tools) =
                (UpstreamSelection::new(manifest, key, handle), ListKind::Tools);
            for offer in selection.offers(tools, catalog.list(tools), &mut diagnostics) {
                names.push(
                    offer.alias.unwrap_or_else(|| served_name(Some(key), offer.definition.key())),
                );
            }
        }
        diagnostics.extend(crate::serve::curation::unmatched_marks(manifest, catalogs.into_iter()));
        names.sort();
        Ok(Saved { value: names, diagnostics })
    }

    /// Returns an upstream's cached tools if they `suffice`, and otherwise its current ones.
    pub(super) async fn tools_of(
        &self,
        upstream: &Upstream,
        suffice: impl Fn(&[Definition]) -> bool,
    ) -> Result<Vec<Definition>, Error> {
        let handle = hold(&self.state.registry, upstream).await?;
        let mut catalog = handle.last_catalog().await;
        if !suffice(catalog.list(ListKind::Tools)) {
            handle.ready(Freshness::Awake).await;
            catalog = handle.catalog().borrow().clone();
        }
        match &catalog.missing {
            Some(reason) => {
                let reason = CallError::Unavailable(format!("{}: {reason}", upstream.key));
                Err(core::Error::from(reason).into())
            }
            None => Ok(catalog.list(ListKind::Tools).to_vec()),
        }
    }
}
