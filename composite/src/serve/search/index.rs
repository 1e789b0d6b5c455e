//! Searches a catalog's tools with `mcpweave-search`.

use std::sync::Arc;

use mcpweave_registry_core::{Catalog, Definition, ListKind, routing::served_name};
use mcpweave_search::{Index, Tool};

pub(super) struct CatalogIndex {
    catalog: Arc<Catalog>,
    index: Index,
}

impl CatalogIndex {
    pub(super) fn build(catalog: Arc<Catalog>) -> Self {
        Self {
            index: Index::build(catalog.list(ListKind::Tools).iter().map(searched_parts)),
            catalog,
        }
    }

    /// Returns the best matches in order. A tool whose name is exactly `query` comes first.
    pub(super) fn search(&self, query: &str, limit: usize) -> Vec<&Definition> {
        let (tools, named) = (self.catalog.list(ListKind::Tools), self.catalog.tool(query.trim()));
        let others = self.index.search(query, limit).into_iter().map(|position| &tools[position]);
        let others = others.filter(|tool| named.is_none_or(|named| named.key() != tool.key()));
        named.into_iter().chain(others).take(limit).collect()
    }
}

fn searched_parts(definition: &Definition) -> Tool<'_> {
    let (key, body) = (definition.key(), definition.body());
    let (service, purpose) = definition.origin().map_or(("", ""), |it| (&it.key, &it.purpose));
    let annotated_title =
        || Some(body.get_object("annotations")?.get_str("title")?.into_owned().into());
    let mut tool = Tool::new(
        key.strip_prefix(&served_name(Some(service), "")).unwrap_or(key),
        body.get_str("description").unwrap_or_default(),
    );
    tool.title = body.get_str("title").or_else(annotated_title).unwrap_or_default();
    tool.input_schema = body.get("inputSchema").map_or("", |schema| schema.text());
    (tool.service, tool.service_purpose) = (service, purpose);
    tool
}

pub(super) fn by_service(tools: &[Definition]) -> impl Iterator<Item = &[Definition]> {
    tools.chunk_by(|a, b| a.origin().map(|it| &it.key) == b.origin().map(|it| &it.key))
}
