//! Imports the servers that are configured in the MCP clients on this machine.

use serde_json::{Map, json};

use super::{Error, NewServices, Scope, ServiceInfo};
use crate::config::{
    Service,
    clients::{OnConflict, Outcome, Survey},
};

impl Scope {
    /// Adds the servers of `survey` in one write, and returns the outcome for each, in order.
    pub async fn import(
        &self,
        survey: &Survey,
        on_conflict: OnConflict,
    ) -> Result<Vec<Outcome>, Error> {
        let (new, outcomes) = survey.merge(&self.readable_services().await?, on_conflict);
        let entries: Map<_, _> = new.into_iter().map(|it| (it.name, it.entry.to_value())).collect();
        if !entries.is_empty() {
            let new = NewServices::new(json!({"mcpServers": entries}));
            self.add_service(new.replace(on_conflict == OnConflict::Replace)).await?;
        }
        Ok(outcomes)
    }

    /// Returns what [`import`](Self::import) would do, without changing anything.
    pub async fn plan_import(
        &self,
        survey: &Survey,
        on_conflict: OnConflict,
    ) -> Result<Vec<Outcome>, Error> {
        Ok(survey.merge(&self.readable_services().await?, on_conflict).1)
    }

    async fn readable_services(&self) -> Result<Vec<Service>, Error> {
        let service = |it: &ServiceInfo| Some(Service::new(it.name(), it.entry().ok()?.clone()));
        Ok(self.list_services().await?.iter().filter_map(service).collect())
    }
}
