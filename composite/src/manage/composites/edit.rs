//! Storing and deleting whole manifests.

use mcpweave_registry_core::{
    Freshness, Provider as _, ServiceId,
    config::{Findings, Parsed, Source},
    storage::{Batch, Key},
};

use super::{Composites, confine::confine};
use crate::{
    Error, Manifest, Saved, Subject,
    manifest::Target,
    store::{
        self,
        binding::{RegisteredServices, unlisted},
        validation::validate,
    },
};

impl Composites {
    /// Stores a new composite. This starts nothing.
    pub async fn create(&self, manifest: impl Into<Source>) -> Result<Saved<Manifest>, Error> {
        let document = Parsed::read(&manifest.into())?;
        self.store(|| async { self.plan(&document, None).await }).await
    }

    /// Replaces each field that `changes` has, a list as a whole. The others stay as they are.
    pub async fn update(
        &self,
        name: &str,
        changes: impl Into<Source>,
    ) -> Result<Saved<Manifest>, Error> {
        let document = Parsed::read(&changes.into())?;
        self.store(|| async { self.plan(&document, Some(&self.get(name).await?)).await }).await
    }

    /// Deletes a composite and its upstreams, tools, chains, tokens and logins, not services or
    /// workflows.
    pub async fn delete(&self, name: &str) -> Result<(), Error> {
        let plan = || async {
            let mut batch = Batch::default();
            batch.delete(&self.state.store().composite_document(name).await?.key);
            if self.is_confined && self.get(name).await.is_ok_and(|it| !it.approval.is_empty()) {
                return Err(Error::Forbidden(format!(
                    "`{name}` has tools that need approval, and a new one of that name might not"
                )));
            }
            let withdrawn =
                self.state.registry.withdraw_access(&route(name), &mut batch, |_| true).await?;
            self.delete_logins_of(name, &mut batch).await?;
            Ok((batch, withdrawn))
        };
        self.state.commit(plan).await?.iter().for_each(|message| tracing::warn!("{message}"));
        Ok(())
    }

    /// Deletes the logins of its inline upstreams, unless a service or another composite shares them.
    async fn delete_logins_of(&self, name: &str, batch: &mut Batch) -> Result<(), Error> {
        let (own, others): (Vec<_>, Vec<_>) = self
            .state
            .store()
            .readable_composites()
            .await?
            .into_iter()
            .partition(|it| it.name == name);
        let inline_keys = |all: Vec<Manifest>| {
            let inline = all
                .into_iter()
                .flat_map(|it| it.upstreams)
                .filter(|it| matches!(it.target, Target::Inline(_)));
            inline.map(|upstream| upstream.key).collect::<Vec<_>>()
        };
        let (mut in_use, registry) = (inline_keys(others), &self.state.registry);
        in_use.extend(
            registry.for_store().list_services().await?.iter().map(|it| it.name().to_owned()),
        );
        let unused = inline_keys(own).into_iter().filter(|key| !in_use.contains(key));
        let owned: Vec<_> =
            unused.flat_map(|key| Key::kinds_owned_by(&ServiceId::global(key))).collect();
        for Key { kind, owner, .. } in owned {
            let logins = registry.store().snapshot(&kind, Some(&owner)).await?.documents;
            logins.iter().for_each(|login| _ = batch.delete(&login.key));
        }
        Ok(())
    }

    /// Revokes the tokens that an earlier release left behind when it deleted a composite `name`.
    async fn revoke_tokens_of_predecessor(
        &self,
        name: &str,
        batch: &mut Batch,
    ) -> Result<(), Error> {
        let (store, key) = (self.state.registry.store(), store::composite_key(name));
        if store.get(&key).await?.is_none() {
            let mut stale = Vec::new();
            for token in store
                .snapshot("token", Some(""))
                .await?
                .documents
                .iter()
                .filter(|it| it.body.contains("composites/"))
            {
                if store.changes_since(token.generation).await?.deleted.contains(&key) {
                    stale.push(token.key.clone());
                }
            }
            self.state
                .registry
                .withdraw_access(&route(name), batch, |key| stale.contains(key))
                .await?;
        }
        Ok(())
    }

    /// Returns the validated result of applying `document` to `old`, or else a new composite.
    pub(super) async fn plan(
        &self,
        document: &Parsed,
        old: Option<&Manifest>,
    ) -> Result<Saved<Manifest>, Error> {
        let (registry, mut findings) = (&self.state.registry, Findings::new(document));
        let reader = self.base_dir.iter().fold(registry.reader(), |it, folder| it.base_dir(folder));
        let mut manifest = Manifest::read(document, old, &reader, &mut findings);
        if !findings.has_errors()
            && let Some(manifest) = manifest.as_mut()
        {
            if old.is_none() {
                self.check_free(&manifest.name).await?;
            }
            manifest.check_encoder(&self.state.settings)?;
            let registered = RegisteredServices::read(registry).await?;
            if self.is_confined {
                confine(registry, &registered, manifest, old).await?;
            }
            for (key, tools) in
                validate(registry, &registered, manifest, old, &mut findings).await?
            {
                for problem in unlisted(registry, manifest.upstream(&key)?, &tools).await {
                    findings.add("", problem);
                }
            }
        }
        let (value, diagnostics) = findings.finish(manifest)?;
        Ok(Saved { value, diagnostics })
    }

    pub(super) async fn check_free(&self, name: &str) -> Result<(), Error> {
        match self.state.registry.store().get(&store::composite_key(name)).await? {
            Some(_) => Err(Error::Exists { subject: Subject::Composite, name: name.to_owned() }),
            None => Ok(()),
        }
    }

    pub(super) async fn store<F>(&self, plan: impl Fn() -> F) -> Result<Saved<Manifest>, Error>
    where
        F: Future<Output = Result<Saved<Manifest>, Error>>,
    {
        let write = || async {
            let (saved, mut batch) = (plan().await?, Batch::default());
            self.revoke_tokens_of_predecessor(&saved.value.name, &mut batch).await?;
            batch.put(&store::composite_key(&saved.value.name), saved.value.to_value().to_string());
            Ok((batch, saved))
        };
        let mut saved = self.state.commit(write).await?;
        // Whoever made the change is likely to list next, and should find the new tools.
        if let Some(surface) = self.state.served.hosted(&saved.value.name) {
            surface.ready(Freshness::Live).await;
        }
        if let Ok(selected) = self.selected(&saved.value).await {
            saved.diagnostics.extend(selected.diagnostics);
        }
        Ok(saved)
    }
}

fn route(composite: &str) -> String {
    format!("composites/{composite}")
}
