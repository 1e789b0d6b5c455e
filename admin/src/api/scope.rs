//! The parameter that says whose services or tools a request is about.

use std::{path::Path, sync::Arc};

use mcpweave_registry_core::{Scope, ServiceId, config::Overrides};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::common::{Reply, reply};
use crate::{
    failure::{Failure, Result},
    state::{AdminState, App, tool_list::Surface},
};

pub(crate) const GLOBAL: &str = "global";
pub(crate) const COMPOSITE: &str = "composite:";

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct InScope {
    /// `global`, `agent:ID` or `project:FOLDER`, and for tools also `composite:NAME`. The default is what
    /// a command sees in the gateway's folder.
    pub(crate) scope: Option<String>,
}

/// Returns the name of the scope that owns a service.
pub(crate) fn owner_of(service: &ServiceId) -> String {
    match (&service.agent, &service.project) {
        (Some(agent), _) => format!("agent:{agent}"),
        (_, Some(folder)) => format!("project:{folder}"),
        _ => GLOBAL.to_owned(),
    }
}

impl InScope {
    pub(crate) fn named(name: impl Into<String>) -> Self {
        Self { scope: Some(name.into()) }
    }

    pub(crate) fn is_agent(&self) -> bool {
        self.scope.as_ref().is_some_and(|it| it.starts_with("agent:"))
    }

    pub(crate) fn composite(&self) -> Option<&str> {
        self.scope.as_deref()?.strip_prefix(COMPOSITE)
    }

    /// Returns the scope, which may have no services yet.
    pub(crate) fn open(&self, state: &AdminState) -> Result<Scope> {
        let registry = &state.parts.registry;
        let Some(name) = &self.scope else { return Ok(registry.for_session()) };
        match name.split_once(':') {
            None if name == GLOBAL => Ok(registry.for_store()),
            Some(("agent", id)) if !id.is_empty() => Ok(registry.for_agent(id)),
            Some(("project", folder)) if Path::new(folder).is_absolute() => {
                Ok(registry.for_project(folder))
            }
            _ => Err(Failure::invalid(
                "scope",
                "the scope must be `global`, `agent:ID` or `project:FOLDER`",
            )),
        }
    }

    /// Returns the scope in which to change a service. Without a given scope, that is its owner's, as for a command.
    pub(crate) async fn to_change(&self, state: &AdminState, service: &str) -> Result<Scope> {
        state.check_writable()?;
        let scope = self.open(state)?;
        match self.scope {
            Some(_) => Ok(scope),
            None => Ok(state.parts.registry.for_owner(scope.get_service(service).await?.id())),
        }
    }

    /// Like [`to_change`](Self::to_change), but a project that has its own switches for the service would hide the change.
    pub(crate) async fn to_switch(&self, state: &AdminState, service: &str) -> Result<Scope> {
        let (owner, here) = (self.to_change(state, service).await?, self.open(state)?);
        Ok(if *here.get_service(service).await?.overrides() == Overrides::default() {
            owner
        } else {
            here
        })
    }

    /// Returns what the scope's clients are served.
    pub(crate) async fn surface(&self, state: &AdminState) -> Result<Arc<Surface>> {
        let name = self.scope.clone().unwrap_or_default();
        if let Some(composite) = self.composite() {
            state
                .parts
                .composites
                .get(composite)
                .await
                .inspect_err(|_| state.tool_lists.remove(&name))?;
        }
        if let Some(known) = state.tool_lists.get(&name) {
            return Ok(known);
        }
        Ok(match self.composite() {
            Some(composite) => {
                state.tool_lists.insert(name, state.parts.host.composite(composite).await?, None)
            }
            None => {
                let scope = self.open(state)?;
                state.tool_lists.insert(name, scope.provider().await?, Some(scope))
            }
        })
    }
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Scopes {
    /// The scope that applies when none is given.
    pub(crate) default: String,
    pub(crate) scopes: Vec<String>,
}

/// List the global scope, the projects and the agents
#[utoipa::path(get, path = "/scopes", responses((status = OK, body = Scopes)))]
pub(crate) async fn list_scopes(app: App) -> Reply<Scopes> {
    let (registry, mut scopes) = (&app.parts.registry, vec![GLOBAL.to_owned()]);
    scopes.extend(registry.projects().await?.iter().map(|it| format!("project:{}", it.display())));
    scopes.extend(registry.agents().await?.iter().map(|it| format!("agent:{it}")));
    reply(Scopes {
        default: registry.project().map_or(GLOBAL.into(), |it| format!("project:{it}")),
        scopes,
    })
}
