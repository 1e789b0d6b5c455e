//! Implements the `composite_*` tools.

use mcpweave_registry_core::Definition;
use serde_json::{Value, json};

use super::{Manager, arguments::Arguments, with_warnings};
use crate::{Error, Manifest, Subject};

impl Manager {
    pub(super) async fn call_composite_tool(
        &self,
        tool: &str,
        given: &Arguments,
    ) -> Result<Value, Error> {
        let (all, text) = (&self.composites, |name| given.text(name));
        let (composite, name) = (&text("composite"), &text("name"));
        let (key, tool_name) = (&text("upstream_key"), &text("tool_name"));
        let saved = match tool {
            "composite_create" | "composite_create_manifest" => {
                all.create(given.without("")?).await
            }
            "composite_update_manifest" => all.update(name, given.without("name")?).await,
            "composite_add_upstream" => {
                all.add_upstream(composite, given.without("composite")?).await
            }
            "composite_remove_upstream" => all.remove_upstream(composite, &text("key")).await,
            "composite_add_tool" => {
                all.add_tool(composite, key, tool_name, given.optional_text("alias").as_deref())
                    .await
            }
            "composite_remove_tool" => all.remove_tool(composite, key, tool_name).await,
            "composite_add_chained_tool" => {
                all.add_chain(composite, given.without("composite")?).await
            }
            "composite_remove_chained_tool" => all.remove_chain(composite, name).await,
            "composite_delete_manifest" => {
                return all.delete(name).await.map(|()| json!({"deleted": name}));
            }
            _ => return self.list(tool, given).await,
        }?;
        Ok(with_warnings(saved.value.to_masked_value(), &saved.diagnostics))
    }

    pub(super) async fn visible_manifests(&self) -> Result<Vec<Manifest>, Error> {
        match self.only() {
            None => self.composites.list().await,
            // The error would reveal the names of the other composites.
            Some(only) => match self.composites.get(only).await {
                Err(Error::Unknown { .. }) => Ok(Vec::new()),
                found => Ok(vec![found?]),
            },
        }
    }

    async fn visible_manifest(&self, name: &str) -> Result<Manifest, Error> {
        if self.only().is_none() {
            return self.composites.get(name).await;
        }
        match self.visible_manifests().await?.pop() {
            Some(own) if own.name == name => Ok(own),
            own => Err(Error::unknown(Subject::Composite, name, own.map(|own| own.name))),
        }
    }

    async fn list(&self, tool: &str, given: &Arguments) -> Result<Value, Error> {
        let Some(composite) = given.optional_text("composite") else {
            let manifests = self.visible_manifests().await?;
            let brief = |it: &Manifest| json!({"name": it.name, "description": it.description});
            return Ok(match tool {
                "composite_list" => {
                    json!({"composites": manifests.iter().map(brief).collect::<Value>()})
                }
                _ => {
                    json!({"manifests": manifests.iter().map(Manifest::to_masked_value).collect::<Value>()})
                }
            });
        };
        let manifest = self.visible_manifest(&composite).await?;
        let part =
            |key: &str| json!({key: manifest.to_masked_value().get(key).unwrap_or(&json!([]))});
        Ok(match tool {
            "composite_list_upstreams" => part("upstreams"),
            "composite_list_chained_tools" => part("chains"),
            "composite_list_tools" => {
                let selected = self.composites.selected(&manifest).await?;
                with_warnings(json!({"tools": selected.value}), &selected.diagnostics)
            }
            _ => {
                let (key, query) = (given.text("upstream_key"), given.text("query"));
                let mut tools = self.composites.available_tools(&composite, &key, &query).await?;
                tools.retain(Definition::is_for_models);
                json!({"total": tools.len(), "tools": tools.iter().map(Definition::key).collect::<Value>()})
            }
        })
    }
}
