//! Finds and calls tools.

use std::{borrow::Cow, cmp::Reverse, collections::HashSet};

use axum::Extension;
use mcpweave_registry_core::{CallContext, Caller, Json, Object, Request};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    common::{Body, Name, PAGE_SIZE, Params, Reply, milliseconds, reply},
    scope::InScope,
};
use crate::{
    failure::{Failure, Result},
    state::{
        App,
        tool_list::{ListedTool, Orders, Surface, ToolList},
    },
};

/// A search gives no more matches than one page holds.
const MAX_MATCHES: usize = PAGE_SIZE;
/// How many of the best matches are looked through for those of one service.
const MAX_RANKED_FOR_SERVICE: usize = 1_000;
const MAX_SUMMARY_BYTES: usize = 200;

#[derive(Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct ToolFilter {
    /// Part of a name, or words that describe the task. It gives the 50 best matches.
    pub(crate) q: Option<String>,
    pub(crate) service: Option<String>,
    /// `cost` puts the tools with the most tokens first.
    pub(crate) sort: Option<String>,
    /// The number of the page, from 1. A page has 50 tools.
    pub(crate) page: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Tools {
    pub(crate) tools: Vec<Tool>,
    /// How many tools match, on all pages.
    pub(crate) matching: usize,
    /// How many tools the scope has.
    pub(crate) total: usize,
    /// What all of those cost, by the tokenizer `o200k_base`.
    pub(crate) tokens: usize,
    /// The services that have any tools.
    pub(crate) services: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Tool {
    /// The name that clients see.
    pub(crate) name: String,
    pub(crate) service: Option<String>,
    /// The service's own name for it.
    pub(crate) own_name: Option<String>,
    /// The beginning of its description.
    pub(crate) summary: String,
    pub(crate) tokens: usize,
    /// Whether it declares that it changes nothing.
    pub(crate) read_only: bool,
}

impl From<&ListedTool> for Tool {
    fn from(ListedTool { definition, own_name, tokens, .. }: &ListedTool) -> Self {
        let description = definition.body().get_str("description").unwrap_or_default();
        let (start, rest) =
            description.split_at(description.floor_char_boundary(MAX_SUMMARY_BYTES));
        Self {
            name: definition.key().to_owned(),
            service: definition.origin().map(|it| it.key.clone()),
            own_name: own_name.clone(),
            summary: format!("{start}{}", if rest.is_empty() { "" } else { "…" }),
            tokens: *tokens,
            read_only: definition.hint("readOnlyHint") == Some(true),
        }
    }
}

/// Returns the tools `among` whose names contain `query`, and then those that search mode finds for it.
async fn search(
    surface: &Surface,
    list: &ToolList,
    among: &[usize],
    query: &str,
) -> Result<Vec<usize>> {
    let (part, mut found) = (query.to_lowercase(), Vec::new());
    // No served name has a space.
    if !part.contains(' ') {
        found.extend(
            among
                .iter()
                .filter(|&&it| list.tools[it].lowercase_name.contains(&part))
                .take(MAX_MATCHES),
        );
    }
    let limit = if among.len() < list.tools.len() { MAX_RANKED_FOR_SERVICE } else { MAX_MATCHES };
    let ranked =
        surface.finder.find(&*surface.provider, query, limit).await.map_err(Failure::internal)?;
    found.extend(ranked.iter().filter_map(|tool| list.position(tool.key())));
    let mut seen = HashSet::new();
    let all = list.position(query).into_iter().chain(found);
    Ok(all
        .filter(|it| among.binary_search(it).is_ok() && seen.insert(*it))
        .take(MAX_MATCHES)
        .collect())
}

/// List or search the tools, with what each costs in tokens
#[utoipa::path(get, path = "/tools", params(InScope, ToolFilter), responses((status = OK, body = Tools)))]
pub(crate) async fn list_tools(
    app: App,
    Params(place): Params<InScope>,
    Params(filter): Params<ToolFilter>,
) -> Reply<Tools> {
    let surface = place.surface(&app).await?;
    let (list, none) = (surface.list().await?, Orders::default());
    let orders = filter
        .service
        .as_ref()
        .map_or(&list.all, |name| list.by_service.get(name).unwrap_or(&none));
    let by_cost = filter.sort.as_deref() == Some("cost");
    let matching = match filter.q.as_deref().map(str::trim).filter(|it| !it.is_empty()) {
        Some(query) => {
            let mut found = search(&surface, &list, &orders.as_listed, query).await?;
            if by_cost {
                found.sort_by_key(|&it| Reverse(list.tools[it].tokens));
            }
            Cow::Owned(found)
        }
        None => Cow::Borrowed(if by_cost { &orders.by_cost[..] } else { &orders.as_listed }),
    };
    let page = matching
        .chunks(PAGE_SIZE)
        .nth(filter.page.unwrap_or(1).saturating_sub(1))
        .unwrap_or_default();
    reply(Tools {
        tools: page.iter().map(|&it| Tool::from(&list.tools[it])).collect(),
        matching: matching.len(),
        total: list.tools.len(),
        tokens: list.tokens,
        services: list.by_service.keys().cloned().collect(),
    })
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ToolDetails {
    pub(crate) tool: Tool,
    /// The tool as clients are sent it.
    #[schema(value_type = Object)]
    pub(crate) definition: Object,
}

/// Get a tool's definition
#[utoipa::path(get, path = "/tools/{name}", params(InScope), responses((status = OK, body = ToolDetails)))]
pub(crate) async fn get_tool(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
) -> Reply<ToolDetails> {
    let list = place.surface(&app).await?.list().await?;
    let tool =
        list.get(&name).ok_or_else(|| Failure::not_found(format!("there is no tool `{name}`")))?;
    reply(ToolDetails { tool: tool.into(), definition: tool.definition.body().clone() })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolCall {
    #[schema(value_type = Option<Object>)]
    arguments: Option<Json>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ToolResult {
    /// The MCP result, which may have `isError`.
    #[schema(value_type = Object)]
    pub(crate) result: Object,
    pub(crate) duration_ms: f64,
    #[serde(skip)]
    pub(crate) arguments: Json,
}

/// Call a tool as the administrator. Approvals, rates and the audit apply as to any call
#[utoipa::path(post, path = "/tools/{name}/call", params(InScope), request_body = ToolCall, responses((status = OK, body = ToolResult)))]
pub(crate) async fn call_tool(
    app: App,
    Name(name): Name,
    Params(place): Params<InScope>,
    Extension(mut caller): Extension<Caller>,
    Body(call): Body<ToolCall>,
) -> Reply<ToolResult> {
    let arguments = call.arguments.unwrap_or_else(|| Json::from(&Object::new()));
    if !arguments.is_object() {
        return Err(Failure::invalid("arguments", "the arguments must be a JSON object"));
    }
    let surface = place.surface(&app).await?;
    caller.surface = match place.scope.as_deref().and_then(|it| it.split_once(':')) {
        Some((kind @ ("composite" | "agent"), name)) => Some(format!("{kind}s/{name}").into()),
        _ => None,
    };
    let (context, began) = (CallContext::new().with_caller(caller), std::time::Instant::now());
    let request = Request::call_tool(&name, arguments.clone());
    let result =
        app.parts.registry.monitor().request(&*surface.provider, request, &context).await?;
    reply(ToolResult { result, duration_ms: milliseconds(began.elapsed()), arguments })
}
