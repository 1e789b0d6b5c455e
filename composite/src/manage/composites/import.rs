//! Imports a composite, keeping as much of it as is usable.

use mcpweave_registry_core::config::{Diagnostic, Findings, Parsed};
use serde_json::{Value, json};

use super::Composites;
use crate::{
    Error, Manifest, Saved,
    store::{binding::RegisteredServices, validation::validate},
};

/// A manifest's lists, in dependency order.
const LISTS: [&str; 6] = ["upstreams", "tools", "prompts", "resources", "workflows", "chains"];

impl Composites {
    /// Like [`create`](Self::create), but skips and reports invalid entries, and keeps workflows
    /// that cannot run yet. Returns `None` if an equal composite is already stored.
    pub async fn import(&self, manifest: &Value) -> Result<Saved<Option<Manifest>>, Error> {
        let Saved { value: manifest, mut diagnostics } = self.usable_part(manifest)?;
        if self.get(&manifest.name).await.is_ok_and(|stored| stored == manifest) {
            return Ok(Saved { value: None, diagnostics });
        }
        let saved = self.store(|| async {
            self.check_free(&manifest.name).await?;
            let document = Parsed::read(&json!({}).into())?;
            let mut findings = Findings::new(&document);
            let (registry, registered) =
                (&self.state.registry, RegisteredServices::read(&self.state.registry).await?);
            validate(registry, &registered, &manifest, Some(&manifest), &mut findings).await?;
            let (value, diagnostics) = findings.finish(Some(manifest.clone()))?;
            Ok(Saved { value, diagnostics })
        });
        let saved = saved.await?;
        diagnostics.extend(saved.diagnostics);
        Ok(Saved { value: Some(saved.value), diagnostics })
    }

    fn usable_part(&self, whole: &Value) -> Result<Saved<Manifest>, Error> {
        let read = |value: &Value| {
            let (value, diagnostics) = Manifest::read_alone(
                &Parsed::read(&value.clone().into())?,
                &self.state.registry.reader(),
            )?;
            Ok::<_, Error>(Saved { value, diagnostics })
        };
        let (mut part, mut left_out) = match (read(whole), whole.as_object()) {
            (Err(_), Some(fields)) => (fields.clone(), Vec::new()),
            (outcome, _) => return outcome,
        };
        part.retain(|key, _| !LISTS.contains(&key.as_str()));
        let mut part = Value::from(part);
        read(&part)?;
        for list in LISTS {
            let mut kept = Vec::new();
            // Bisect, since few entries of a long list are invalid.
            let mut untried = Vec::from_iter(whole[list].as_array().map(Vec::as_slice));
            while let Some(items) = untried.pop() {
                part[list] = [&kept[..], items].concat().into();
                match (read(&part), items) {
                    (Ok(_), _) | (_, []) => kept.extend_from_slice(items),
                    (Err(error), [item]) => left_out.push(left_out_for(list, item, &error)),
                    (Err(_), _) => untried.extend(items.chunks(items.len().div_ceil(2)).rev()),
                }
            }
            part[list] = kept.into();
        }
        let mut saved = read(&part)?;
        saved.diagnostics.extend(left_out);
        Ok(saved)
    }
}

fn left_out_for(list: &str, item: &Value, error: &Error) -> Diagnostic {
    let name = ["key", "tool", "name"].iter().find_map(|key| item[key].as_str()).or(item.as_str());
    let cause = match error {
        Error::Invalid(all) => all.iter().find(|it| it.is_error()).map(|first| {
            // Drop the location: it refers to a partial manifest that the user has never seen.
            first
                .message
                .split_once(": ")
                .map_or(&*first.message, |(_, message)| message)
                .to_owned()
        }),
        _ => None,
    };
    let (name, cause) = (name.unwrap_or("an entry"), cause.unwrap_or_else(|| error.to_string()));
    Diagnostic::error(format!("`{name}` in `{list}`: {cause}"))
}
