//! Changing and deleting services.

use serde_json::Value;

use super::{Error, Registry, Scope, access, add::with_denials, members::ScopeId, record};
use crate::{
    config::{self, Diagnostic, Pinning, Source},
    storage::{Batch, Document, Key},
};

impl Scope {
    /// Replaces a service's entry, and restarts it if that changes anything. Returns warnings.
    pub async fn update_service(
        &self,
        name: &str,
        entry: impl Into<Source>,
    ) -> Result<Vec<Diagnostic>, Error> {
        let entry = self.entry_for(name, entry.into())?;
        self.rewrite(name, |stored| *stored = with_denials(entry.clone(), Some(stored))).await
    }

    /// Like [`update_service`](Self::update_service), for an edited copy of the
    /// [masked](crate::config::Entry::to_masked_value) entry that the service had at `version`. What is still
    /// masked keeps its value. If the service has changed since then, this fails with [`Error::Outdated`].
    pub async fn edit_service(
        &self,
        name: &str,
        version: u64,
        entry: impl Into<Source>,
    ) -> Result<Vec<Diagnostic>, Error> {
        let edited = self.entry_for(name, entry.into())?;
        self.try_rewrite(name, |document, stored| {
            if document.generation != version {
                return Err(Error::Outdated(name.to_owned()));
            }
            let entry = match record::entry(name, Some(stored), self.reader()) {
                Ok(old) => old.restore_masked(edited.clone())?,
                Err(_) => edited.clone(),
            };
            *stored = with_denials(entry, Some(stored));
            Ok(())
        })
        .await
    }

    /// Merges `patch` into a service's entry by RFC 7396, where `null` removes a key, and restarts
    /// it if that changes anything. Returns warnings.
    pub async fn patch_service(
        &self,
        name: &str,
        patch: impl Into<Source>,
    ) -> Result<Vec<Diagnostic>, Error> {
        let patch = self.entry_for(name, patch.into())?;
        let mut warnings = self.rewrite(name, |stored| config::merge_patch(stored, &patch)).await?;
        let syntax = self.get_service(name).await?.entry().ok().and_then(|it| it.variable_syntax);
        if let Some(client) = syntax.filter(|_| patch.to_string().contains("${")) {
            let problem = format!(
                "its text means what it means in {client}, so `${{…}}` may be passed on as it is"
            );
            let fix = r#"patch in {"variable_syntax": null} to have every reference expanded"#;
            warnings.push(Diagnostic::warning(problem).for_service(name).with_fix(fix));
        }
        Ok(warnings)
    }

    /// Restarts a service in every gateway that runs it, and resets its failure count.
    pub async fn restart_service(&self, name: &str) -> Result<(), Error> {
        // Rewriting the document gives it a new generation, which triggers the restart.
        self.pool
            .commit(|| async {
                let (document, mut batch) = (self.find(name).await?.document, Batch::default());
                batch.expect(&document.key, Some(&document)).put(&document.key, &document.body);
                Ok((batch, ()))
            })
            .await
    }

    /// Deletes a service. For a service that an agent has attached, this only detaches it.
    ///
    /// A global service that agents or composites use is not deleted, and the error names them.
    pub async fn delete_service(&self, name: &str) -> Result<(), Error> {
        self.delete(name, false).await.map(drop)
    }

    /// Deletes a service even if it is in use, and returns the agents and composites that used it.
    pub async fn force_delete_service(&self, name: &str) -> Result<Vec<String>, Error> {
        self.delete(name, true).await
    }

    /// Deletes all of an agent's or a project's services. In the global scope, deletes every service,
    /// including theirs. Takes them out of tokens and grants, and returns how many services and attachments it
    /// deleted.
    pub async fn reset_config(&self) -> Result<usize, Error> {
        let owner = Some(record::key(&self.own_id("").await?).owner).filter(|it| !it.is_empty());
        let (count, withdrawn) = self
            .pool
            .commit(|| async {
                let snapshot = self.pool.store.snapshot(record::KIND, owner.as_deref()).await?;
                let mut batch =
                    Batch { expected_revision: Some(snapshot.revision), ..Batch::default() };
                for document in &snapshot.documents {
                    self.delete_with_credentials(&document.key, &mut batch).await?;
                }
                let is_reset = |surface: &str, _: &Document| match surface.split_once('/') {
                    Some(("agents", agent)) => {
                        self.id == ScopeId::Global || self.agent() == Some(agent)
                    }
                    Some(("services", _)) => self.id == ScopeId::Global,
                    _ => false,
                };
                let withdrawn = access::withdraw(&*self.pool.store, &mut batch, is_reset).await?;
                Ok::<_, Error>((batch, (snapshot.documents.len(), withdrawn)))
            })
            .await?;
        withdrawn.iter().for_each(|message| tracing::warn!("{message}"));
        Ok(count)
    }

    async fn delete(&self, name: &str, force: bool) -> Result<Vec<String>, Error> {
        let (users, withdrawn) = self
            .pool
            .commit(|| async {
                // Expect the whole store to be unchanged, since any agent could attach the service.
                let revision = self.pool.store.revision().await?;
                let mut batch = Batch { expected_revision: Some(revision), ..Batch::default() };
                self.delete_with_credentials(&self.document(name).await?.key, &mut batch).await?;
                let (agents, others) = self.users_of(name).await?;
                if !(force || agents.is_empty() && others.is_empty()) {
                    return Err(Error::InUse { service: name.to_owned(), agents, others });
                }
                let mut withdrawn = Vec::new();
                if self.id == ScopeId::Global {
                    let surface = format!("services/{name}");
                    withdrawn =
                        access::withdraw(&*self.pool.store, &mut batch, |it, _| it == surface)
                            .await?;
                    let all = self.pool.store.snapshot(record::KIND, None).await?.documents;
                    let switches = all
                        .iter()
                        .filter(|it| it.key.name == name && record::overrides(it).is_some());
                    switches.for_each(|document| _ = batch.delete(&document.key));
                }
                for agent in &agents {
                    batch.delete(&record::key(&crate::ServiceId::of_agent(agent, name)));
                }
                Ok((batch, ([agents, others].concat(), withdrawn)))
            })
            .await?;
        withdrawn.iter().for_each(|message| tracing::warn!("{message}"));
        Ok(users)
    }

    async fn delete_with_credentials(&self, service: &Key, batch: &mut Batch) -> Result<(), Error> {
        batch.delete(service);
        for Key { kind, owner, .. } in record::id(service).iter().flat_map(Key::kinds_owned_by) {
            for document in self.pool.store.snapshot(&kind, Some(&owner)).await?.documents {
                batch.delete(&document.key);
            }
        }
        Ok(())
    }

    /// Returns the agents that have attached `name`, and its other users (global scope only).
    pub(super) async fn users_of(&self, name: &str) -> Result<(Vec<String>, Vec<String>), Error> {
        if self.id != ScopeId::Global {
            return Ok(Default::default());
        }
        let mut others = Vec::new();
        for extension in &self.pool.extensions {
            others.extend(extension.users_of(&Registry { pool: self.pool.clone() }, name).await?);
        }
        let all = self.pool.store.snapshot(record::KIND, None).await?.documents;
        let attachments = all.iter().filter(|it| it.key.name == name && record::is_attachment(it));
        Ok((attachments.filter_map(|document| record::id(&document.key)?.agent).collect(), others))
    }

    /// Parses an entry that is either bare or wrapped in `mcpServers`, as `config show` prints it.
    fn entry_for(&self, name: &str, source: Source) -> Result<Value, Error> {
        let mut value = self.reader().parse(&source)?;
        match value.get_mut("mcpServers") {
            Some(servers) => servers.get_mut(name).map(Value::take).ok_or_else(|| {
                Diagnostic::error("`mcpServers` has no entry of this name").for_service(name).into()
            }),
            None => Ok(value),
        }
    }

    pub(super) async fn rewrite(
        &self,
        name: &str,
        change: impl Fn(&mut Value) + Sync,
    ) -> Result<Vec<Diagnostic>, Error> {
        self.try_rewrite(name, |_, stored| {
            change(stored);
            Ok(())
        })
        .await
    }

    async fn try_rewrite(
        &self,
        name: &str,
        change: impl Fn(&Document, &mut Value) -> Result<(), Error> + Sync,
    ) -> Result<Vec<Diagnostic>, Error> {
        self.pool
            .commit(|| async {
                let document = self.document(name).await?;
                if record::is_attachment(&document) {
                    return Err(Error::Shared(name.to_owned()));
                }
                let old = record::value(&document);
                let mut value = old.clone().unwrap_or_default();
                change(&document, &mut value)?;
                // Only a new relative path ties the service to the current folder.
                let before = record::entry(name, old.as_ref(), self.reader()).ok();
                let after = record::entry(name, Some(&value), self.reader()).ok();
                let keeps_following = before.zip(after).is_some_and(|(before, after)| {
                    before.base_dir.is_none() && before.endpoint == after.endpoint
                });
                let pinning = if keeps_following { Pinning::Never } else { Pinning::WhereNeeded };
                let mut reading = self.reader().pinning(pinning).read_entry(name, &value);
                let Some(service) = reading.services.pop() else {
                    return Err(Error::Config(reading.diagnostics));
                };
                let (new, mut batch) = (Some(service.entry.to_value()), Batch::default());
                if new != old {
                    batch
                        .expect(&document.key, Some(&document))
                        .put(&document.key, record::body(new));
                }
                Ok((batch, reading.diagnostics))
            })
            .await
    }
}
