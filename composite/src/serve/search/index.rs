//! Searches a catalog's tools with `mcpweave-search`.

use std::sync::Arc;

use mcpweave_registry_core::{Catalog, Definition, ListKind, Provider, routing::served_name};
use mcpweave_search::{Index, Indexer, Tool};
use tokio::{
    sync::Mutex,
    task::{JoinError, spawn_blocking},
};

struct CatalogIndex {
    catalog: Arc<Catalog>,
    /// The catalog's tools that a model may see.
    tools: Vec<Definition>,
    index: Index,
}

/// Ranks a provider's tools as search mode does. The first search after each change builds its index.
#[derive(Default)]
pub struct ToolFinder(Arc<Mutex<(Indexer, Option<Arc<CatalogIndex>>)>>);

impl ToolFinder {
    /// Returns at most `limit` of the tools of `provider` that match `query`, the best first.
    pub async fn find(
        &self,
        provider: &dyn Provider,
        query: &str,
        limit: usize,
    ) -> Result<Vec<Definition>, JoinError> {
        Ok(self.of(provider).await?.search(query, limit).into_iter().cloned().collect())
    }
    /// Only one build runs at a time, also if its caller leaves. Those who wait share the next.
    async fn of(&self, provider: &dyn Provider) -> Result<Arc<CatalogIndex>, JoinError> {
        let current = || provider.catalog().borrow().clone();
        let (wanted, mut state) = (current(), self.0.clone().lock_owned().await);
        let catalog = current();
        let is_fresh = |it: &&Arc<CatalogIndex>| {
            [&wanted, &catalog].iter().any(|of| Arc::ptr_eq(of, &it.catalog))
        };
        if let Some(index) = state.1.as_ref().filter(is_fresh) {
            return Ok(index.clone());
        }
        spawn_blocking(move || {
            let (indexer, latest) = &mut *state;
            *latest = None;
            let tools: Vec<_> = catalog
                .list(ListKind::Tools)
                .iter()
                .filter(|it| it.is_for_models())
                .cloned()
                .collect();
            let index = indexer.index(tools.iter().map(searched_parts));
            latest.insert(Arc::new(CatalogIndex { catalog, tools, index })).clone()
        })
        .await
    }
}

impl CatalogIndex {
    /// Returns the best matches in order. A tool whose name is exactly `query` comes first.
    fn search(&self, query: &str, limit: usize) -> Vec<&Definition> {
        let (tools, named) =
            (&self.tools, self.catalog.tool(query.trim()).filter(|it| it.is_for_models()));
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
