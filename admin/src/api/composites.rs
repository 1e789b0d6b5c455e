//! Reads and changes composites.

use futures_util::future::try_join_all;
use mcpweave_composite::Manifest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{
    common::{Body, Done, Name, Reply, done, done_with, reply},
    scope::{COMPOSITE, InScope},
};
use crate::{
    failure::{Failure, Result, at},
    state::{AdminState, App},
};

#[derive(Serialize, ToSchema)]
pub(crate) struct Composites {
    pub(crate) composites: Vec<CompositeSummary>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct CompositeSummary {
    pub(crate) name: String,
    pub(crate) description: Option<String>,
    /// How many tools a client is sent, with its workflows and management tools.
    pub(crate) tools: usize,
    /// What those cost.
    pub(crate) tokens: usize,
    pub(crate) budget: Option<usize>,
}

async fn summary(state: &AdminState, manifest: &Manifest) -> Result<CompositeSummary> {
    let list = InScope::named(format!("{COMPOSITE}{}", manifest.name()))
        .surface(state)
        .await?
        .list()
        .await?;
    Ok(CompositeSummary {
        name: manifest.name().to_owned(),
        description: manifest.description().map(str::to_owned),
        tools: list.tools.len(),
        tokens: list.tokens,
        budget: manifest.budget(),
    })
}

/// List the composites, with their costs
#[utoipa::path(get, path = "/composites", responses((status = OK, body = Composites)))]
pub(crate) async fn list_composites(app: App) -> Reply<Composites> {
    let manifests = app.parts.composites.list().await?;
    reply(Composites {
        composites: try_join_all(manifests.iter().map(|it| summary(&app, it))).await?,
    })
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Composite {
    pub(crate) summary: CompositeSummary,
    /// Send this back with an edit.
    pub(crate) version: u64,
    /// The manifest, with secrets masked.
    #[schema(value_type = Object)]
    pub(crate) manifest: Value,
    #[serde(skip)]
    pub(crate) parsed: Manifest,
}

/// Get a composite's manifest and cost
#[utoipa::path(get, path = "/composites/{name}", responses((status = OK, body = Composite)))]
pub(crate) async fn get_composite(app: App, Name(name): Name) -> Reply<Composite> {
    let (parsed, version) = app.parts.composites.get_with_version(&name).await?;
    reply(Composite {
        summary: summary(&app, &parsed).await?,
        version,
        manifest: parsed.to_masked_value(),
        parsed,
    })
}

/// Create a composite from its manifest, of which only `name` is required
#[utoipa::path(post, path = "/composites", request_body = Object, responses((status = OK, body = Done)))]
pub(crate) async fn create_composite(app: App, Body(manifest): Body<Value>) -> Reply<Done> {
    done_with(app.parts.composites.create(manifest).await.map_err(at("name"))?.diagnostics)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ManifestEdit {
    /// The version that was edited.
    version: u64,
    /// The whole manifest, as an object or as text. An item that is still as it was shown keeps its secrets.
    manifest: Value,
}

/// Replace a composite's manifest, unless someone else has changed it
#[utoipa::path(put, path = "/composites/{name}", request_body = ManifestEdit, responses((status = OK, body = Done)))]
pub(crate) async fn replace_composite(
    app: App,
    Name(name): Name,
    Body(edit): Body<ManifestEdit>,
) -> Reply<Done> {
    let saved = app.parts.composites.replace_version(&name, edit.version, edit.manifest).await;
    done_with(saved.map_err(at("manifest"))?.diagnostics)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BudgetEdit {
    /// The budget that is being replaced, if it has one.
    previous: Option<usize>,
    /// The most tokens that its tools may cost. Without it, there is no budget.
    budget: Option<usize>,
}

/// Set a composite's budget, unless someone else has changed that
#[utoipa::path(patch, path = "/composites/{name}", request_body = BudgetEdit, responses((status = OK, body = Done)))]
pub(crate) async fn set_budget(
    app: App,
    Name(name): Name,
    Body(edit): Body<BudgetEdit>,
) -> Reply<Done> {
    let (composites, changes) =
        (&app.parts.composites, json!({"budget": edit.budget.unwrap_or(0)}));
    let (manifest, version) = composites.get_with_version(&name).await?;
    if manifest.budget() != edit.previous {
        return Err(Failure::conflict(
            "someone else has changed the budget, so yours was not saved",
        )
        .at("budget"));
    }
    let saved = composites.update_version(&name, version, changes).await;
    done_with(saved.map_err(at("budget"))?.diagnostics)
}

/// Delete a composite, and take it out of tokens and grants
#[utoipa::path(delete, path = "/composites/{name}", responses((status = OK, body = Done)))]
pub(crate) async fn delete_composite(app: App, Name(name): Name) -> Reply<Done> {
    app.parts.composites.delete(&name).await?;
    app.tool_lists.remove(&format!("{COMPOSITE}{name}"));
    done()
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pick {
    /// A global service.
    service: String,
    /// That service's own name for the tool.
    tool: String,
    picked: bool,
}

/// Add one tool to a composite, or take it out
#[utoipa::path(put, path = "/composites/{name}/tools", request_body = Pick, responses((status = OK, body = Done)))]
pub(crate) async fn pick_tool(app: App, Name(name): Name, Body(pick): Body<Pick>) -> Reply<Done> {
    let saved = app.parts.composites.pick_tool(&name, &pick.service, &pick.tool, pick.picked).await;
    done_with(saved.map_err(Failure::from)?.diagnostics)
}
