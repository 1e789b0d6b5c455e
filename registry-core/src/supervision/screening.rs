//! Decides which part of a service's catalog is served. The entry's tool filter applies first, then
//! the remaining definitions are repaired, and then the screen applies.

use std::collections::HashSet;

use super::{Service, admission::is_marked, per_user::remove_personal_parts};
use crate::{CallError, Catalog, Connection, Definition, ListKind, Request, config::Entry};

const RESOURCE_LISTS: [ListKind; 2] = [ListKind::Resources, ListKind::ResourceTemplates];

impl Service {
    pub(super) fn screened(&self, entry: &Entry, mut catalog: Catalog) -> Catalog {
        let tools = catalog.list_mut(ListKind::Tools);
        let names: Vec<_> = tools.iter().map(Definition::key).collect();
        let (served, warnings) = entry.tools.apply(&names);
        let served: HashSet<_> = served.into_iter().map(str::to_owned).collect();
        tools.retain(|tool| served.contains(tool.key()));
        (catalog.description, catalog.filter_warnings) = (entry.description.clone(), warnings);
        catalog.mend();
        if !entry.approval.is_empty() {
            let names: Vec<_> = catalog.list(ListKind::Tools).iter().map(Definition::key).collect();
            let (marked, warnings) = entry.approval.marked(&self.id.name, &names);
            catalog.marked_for_approval = marked.into_iter().map(str::to_owned).collect();
            catalog.filter_warnings.extend(warnings.into_iter().map(|mut warning| {
                warning.message += ", which `approve` names";
                warning
            }));
        }
        if entry.is_per_user() && self.host.session.client.is_none() {
            remove_personal_parts(&mut catalog);
        }
        if let Some(screen) = &self.host.screen {
            screen.apply(&self.id, entry, &mut catalog);
        }
        for kind in RESOURCE_LISTS {
            let is_open = |resource: &&Definition| {
                // Reading a resource cannot wait for approval.
                let is_unmarked = |tool| !is_marked(&entry.approval, &catalog, tool);
                resource
                    .backing_tool()
                    .is_none_or(|tool| catalog.tool(tool).is_some_and(is_unmarked))
            };
            *catalog.list_mut(kind) = catalog.list(kind).iter().filter(is_open).cloned().collect();
        }
        catalog
    }

    /// Returns the current definition in `connection` of the tool that `request` calls, if it is served.
    pub(super) async fn served_tool(
        &self,
        connection: &dyn Connection,
        request: &Request,
    ) -> Result<Definition, CallError> {
        connection.confirm_tools().await.map_err(|it| CallError::Unavailable(it.reason))?;
        let live = connection.catalog().borrow().clone();
        self.passes(&live, &request.target)
            .cloned()
            .map_err(|hint| CallError::not_found(request, hint))
    }

    /// Returns the tools that back resources of `connection`, but are not served or need approval.
    pub(super) fn forbidden_tools(
        &self,
        connection: &dyn Connection,
        request: &Request,
    ) -> Vec<String> {
        let live = connection.catalog().borrow().clone();
        let resources = RESOURCE_LISTS.iter().flat_map(|&kind| live.list(kind));
        let may_run = |name: &&str| {
            self.passes(&live, name).is_ok_and(|tool| self.approver(tool, request).is_none())
        };
        resources
            .filter_map(Definition::backing_tool)
            .filter(|name| !may_run(name))
            .map(str::to_owned)
            .collect()
    }

    /// Checks that the tool `name`, as `live` defines it, is served. The error is the screen's
    /// reason, if any.
    fn passes<'c>(&self, live: &'c Catalog, name: &str) -> Result<&'c Definition, Option<String>> {
        let (tool, (entry, published)) = live.tool(name).zip(self.published()).ok_or(None)?;
        match published.as_ref().map(|catalog| (catalog.tool(name), catalog.withholds(name))) {
            Some((Some(served), _)) if served == tool => return Ok(tool),
            // A misspelled exclusion can be recognized only against the whole list.
            Some((None, None)) if self.host.screen.is_none() => return Err(None),
            _ => {}
        }
        // The supervisor has not seen this definition yet, and never will if it is per-client.
        let mut alone = Catalog::default();
        alone.list_mut(ListKind::Tools).push(tool.clone());
        let passed = self.screened(&entry, alone);
        passed
            .tool(name)
            .map(|_| tool)
            .ok_or_else(|| passed.withholds(name).map(ToString::to_string))
    }
}
