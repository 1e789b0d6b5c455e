//! What of a service's own catalog is served: its entry's filter decides, and then the screen.

use std::collections::HashSet;

use super::Service;
use crate::{CallError, Catalog, Connection, Definition, ListKind, Request, config::Entry};

impl Service {
    pub(super) fn screened(&self, entry: &Entry, mut catalog: Catalog) -> Catalog {
        let tools = catalog.list_mut(ListKind::Tools);
        let names: Vec<_> = tools.iter().map(Definition::key).collect();
        let (served, warnings) = entry.tools.apply(&names);
        let served: HashSet<_> = served.into_iter().map(str::to_owned).collect();
        tools.retain(|tool| served.contains(tool.key()));
        (catalog.description, catalog.filter_warnings) = (entry.description.clone(), warnings);
        if let Some(screen) = &self.host.screen {
            screen.apply(&self.id, entry, &mut catalog);
        }
        catalog
    }

    /// Refuses a call unless the screen passes its tool as `connection` has it now.
    pub(super) async fn verify(
        &self,
        connection: &dyn Connection,
        request: &Request,
    ) -> Result<(), CallError> {
        connection.confirm_tools().await.map_err(|it| CallError::Unavailable(it.reason))?;
        let (live, name) = (connection.catalog().borrow().clone(), &request.target);
        let Some(tool) = live.tool(name) else { return Err(CallError::not_found(request, None)) };
        let Some((entry, published)) = self.published() else {
            return Err(CallError::not_found(request, None));
        };
        if published.is_some_and(|catalog| catalog.tool(name) == Some(tool)) {
            return Ok(());
        }
        // The supervisor has yet to see this definition, or never will, if it is one client's alone.
        let mut alone = Catalog::default();
        alone.list_mut(ListKind::Tools).push(tool.clone());
        let passed = self.screened(&entry, alone);
        match passed.tool(name) {
            Some(_) => Ok(()),
            None => {
                Err(CallError::not_found(request, passed.withholds(name).map(|it| it.to_string())))
            }
        }
    }
}
