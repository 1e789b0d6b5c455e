//! The changes that a person makes while looking at a composite, which others may change meanwhile.

use mcpweave_registry_core::{
    self as core,
    config::{Parsed, Source, glob_matches},
};
use serde_json::json;

use super::Composites;
use crate::{
    Error, Manifest, Saved,
    manifest::{Rule, Upstream},
};

impl Composites {
    /// Returns a composite's manifest, and a number that changes whenever that does.
    pub async fn get_with_version(&self, name: &str) -> Result<(Manifest, u64), Error> {
        let store = self.state.store();
        let document = store.composite_document(name).await?;
        Ok((store.manifest(&document)?, document.generation))
    }

    /// Like [`update`](Self::update), but fails with [`core::Error::Outdated`] if the composite has
    /// changed since `version`.
    pub async fn update_version(
        &self,
        name: &str,
        version: u64,
        changes: impl Into<Source>,
    ) -> Result<Saved<Manifest>, Error> {
        let document = Parsed::read(&changes.into())?;
        self.store(|| async {
            match self.get_with_version(name).await? {
                (old, current) if current == version => self.plan(&document, Some(&old)).await,
                _ => Err(core::Error::Outdated(name.to_owned()).into()),
            }
        })
        .await
    }

    /// Like [`update_version`](Self::update_version), but the fields that `manifest` leaves out are cleared.
    pub async fn replace_version(
        &self,
        name: &str,
        version: u64,
        manifest: impl Into<Source>,
    ) -> Result<Saved<Manifest>, Error> {
        let mut whole = Parsed::read(&manifest.into())?.to_value();
        let cleared = json!({
            "description": "", "upstreams": [], "tools": [], "prompts": [], "resources": [], "workflows": [],
            "chains": [], "prompt": "", "search": false, "listed": [], "budget": 0, "output": "raw",
            "max_bytes": 0, "approve": [], "approver": "caller",
        });
        let fields =
            whole.as_object_mut().ok_or_else(|| Error::invalid("a manifest must be an object"))?;
        for (key, nothing) in cleared.as_object().into_iter().flatten() {
            if fields.get(key).is_none_or(|value| value.is_null()) {
                fields.insert(key.clone(), nothing.clone());
            }
        }
        self.update_version(name, version, whole).await
    }

    /// Selects or deselects one tool of a registered service, which becomes an upstream if need be.
    pub async fn pick_tool(
        &self,
        composite: &str,
        service: &str,
        tool: &str,
        is_picked: bool,
    ) -> Result<Saved<Manifest>, Error> {
        if tool.contains(['*', '?']) {
            return Err(Error::invalid(format!(
                "`{tool}` would be read as a glob; edit the manifest instead"
            )));
        }
        self.store(|| async {
            let old = self.get(composite).await?;
            let mut new = old.clone();
            match is_picked {
                true => new.pick(service, tool),
                false => old.keys_of(service).for_each(|key| new.deselect(key, tool)),
            }
            let new = new.to_value();
            let changes = json!({"upstreams": new["upstreams"], "tools": new["tools"]});
            self.plan(&Parsed::read(&changes.into())?, Some(&old)).await
        })
        .await
    }
}

impl Manifest {
    fn pick(&mut self, service: &str, tool: &str) {
        if self.selects(service, tool) {
            return;
        }
        let known = self.keys_of(service).next().map(str::to_owned);
        if known.is_none() {
            self.upstreams.push(Upstream::of_service(service));
        }
        let key = known.unwrap_or_else(|| service.to_owned());
        // A glob that selects the tool again also gives it its fixed arguments back.
        for glob in self.tools.iter_mut().filter(|rule| rule.upstream == key) {
            glob.exclude.retain(|name| name != tool);
        }
        if !self.selects(service, tool) {
            let mut own = Rule { upstream: key.clone(), pattern: tool.into(), ..Rule::default() };
            // A wider exclusion still keeps the tool out of these globs, whose settings are meant for it.
            for glob in
                self.tools.iter().filter(|it| it.upstream == key && glob_matches(&it.pattern, tool))
            {
                own.arguments.extend(glob.arguments.clone());
                own.annotations.extend(glob.annotations.clone());
                (own.output, own.max_bytes) =
                    (glob.output.or(own.output), glob.max_bytes.or(own.max_bytes));
                own.select = glob.select.clone().or(own.select);
                own.description = glob.description.clone().or(own.description);
            }
            self.tools.push(own);
        }
    }
}
