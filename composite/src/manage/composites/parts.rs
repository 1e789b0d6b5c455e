//! Adding and removing single upstreams, tools and chains.

use mcpweave_registry_core::{
    Definition,
    config::{Diagnostic, Parsed, Source},
};
use serde_json::{Value, json};

use super::Composites;
use crate::{Error, Manifest, Saved, Subject, manifest::Rule};

impl Composites {
    /// Adds an entry to a composite's `upstreams`.
    pub async fn add_upstream(
        &self,
        composite: &str,
        upstream: impl Into<Source>,
    ) -> Result<Saved<Manifest>, Error> {
        self.append(composite, "upstreams", Parsed::read(&upstream.into())?.to_value()).await
    }

    /// Removes an upstream with all that was selected from it. Chains that call it stay.
    pub async fn remove_upstream(
        &self,
        composite: &str,
        key: &str,
    ) -> Result<Saved<Manifest>, Error> {
        self.change(composite, "upstreams", |manifest| {
            manifest.upstream(key)?;
            manifest.upstreams.retain(|upstream| upstream.key != key);
            Ok(())
        })
        .await
    }

    /// Selects a tool by name or glob, and fails if the upstream has no such tool.
    ///
    /// This queries the upstream if needed. If that is unreachable, the tool is added unchecked.
    pub async fn add_tool(
        &self,
        composite: &str,
        key: &str,
        tool: &str,
        alias: Option<&str>,
    ) -> Result<Saved<Manifest>, Error> {
        let alias = alias.filter(|alias| !alias.is_empty()).map(str::to_owned);
        let rule = Rule { upstream: key.into(), pattern: tool.into(), alias, ..Rule::default() };
        self.state.check_writable()?;
        let manifest = self.get(composite).await?;
        let is_there = |tools: &[Definition]| tools.iter().any(|it| rule.selects(it.key()));
        let unchecked = match self.tools_of(manifest.upstream(key)?, is_there).await {
            Ok(tools) if is_there(&tools) => None,
            Ok(tools) => {
                return Err(Error::unknown(Subject::Tool, tool, tools.iter().map(Definition::key)));
            }
            Err(error) => Some(Diagnostic::warning(format!("`{tool}` was not checked: {error}"))),
        };
        let add = |manifest: &mut Manifest| {
            let is_duplicate = |it: &Rule| {
                (&it.upstream, &it.pattern, &it.alias)
                    == (&rule.upstream, &rule.pattern, &rule.alias)
            };
            if manifest.tools.iter().any(is_duplicate) {
                return Err(Error::Exists { subject: Subject::SelectedTool, name: tool.into() });
            }
            manifest.tools.push(rule.clone());
            Ok(())
        };
        let mut saved = self.change(composite, "tools", add).await?;
        saved.diagnostics.extend(unchecked);
        Ok(saved)
    }

    /// Stops serving a tool: removes its entries, and excludes it from each glob that selects it.
    pub async fn remove_tool(
        &self,
        composite: &str,
        key: &str,
        tool: &str,
    ) -> Result<Saved<Manifest>, Error> {
        self.change(composite, "tools", |manifest| {
            manifest.upstream(key)?;
            let before = manifest.tools.clone();
            manifest.deselect(key, tool);
            if manifest.tools == before {
                let known = before.iter().filter(|it| it.upstream == key).map(|it| &it.pattern);
                return Err(Error::unknown(Subject::SelectedTool, tool, known));
            }
            Ok(())
        })
        .await
    }

    /// Adds an entry to a composite's `chains`.
    pub async fn add_chain(
        &self,
        composite: &str,
        chain: impl Into<Source>,
    ) -> Result<Saved<Manifest>, Error> {
        self.append(composite, "chains", Parsed::read(&chain.into())?.to_value()).await
    }

    /// Removes a chain.
    pub async fn remove_chain(
        &self,
        composite: &str,
        name: &str,
    ) -> Result<Saved<Manifest>, Error> {
        self.change(composite, "chains", |manifest| {
            let index = manifest.chains.iter().position(|chain| chain.name == name);
            let known = manifest.chains.iter().map(|chain| &chain.name);
            manifest
                .chains
                .remove(index.ok_or_else(|| Error::unknown(Subject::Chain, name, known))?);
            Ok(())
        })
        .await
    }

    async fn append(
        &self,
        composite: &str,
        list: &str,
        item: Value,
    ) -> Result<Saved<Manifest>, Error> {
        self.replace(composite, list, |old| Ok([items(old, list), vec![item.clone()]].concat()))
            .await
    }

    async fn change(
        &self,
        composite: &str,
        list: &str,
        change: impl Fn(&mut Manifest) -> Result<(), Error>,
    ) -> Result<Saved<Manifest>, Error> {
        self.replace(composite, list, |old| {
            let mut new = old.clone();
            change(&mut new).map(|()| items(&new, list))
        })
        .await
    }

    /// Replaces one list through a normal update, so that all the usual checks apply.
    async fn replace(
        &self,
        composite: &str,
        list: &str,
        new_items: impl Fn(&Manifest) -> Result<Vec<Value>, Error>,
    ) -> Result<Saved<Manifest>, Error> {
        self.store(|| async {
            let old = self.get(composite).await?;
            self.plan(&Parsed::read(&json!({list: new_items(&old)?}).into())?, Some(&old)).await
        })
        .await
    }
}

fn items(manifest: &Manifest, list: &str) -> Vec<Value> {
    manifest.to_value()[list].as_array().cloned().unwrap_or_default()
}
