//! `tools --tokens`, which shows how many tokens tool definitions take in a model's context.

use std::cmp::Reverse;

use anyhow::Result;
use mcpweave::{
    Definition, Freshness, Json, ListKind, Object, Provider, SurfaceId, Weave, composite::Cost,
    config::Severity,
};
use serde_json::json;

use crate::{
    app::App,
    output::print_diagnostic,
    styled::{Styled, table},
    surface::Surface,
};

const ALL_SERVICES: &str = "all services";

struct Row {
    name: String,
    cost: Cost,
    budget: Option<usize>,
}

/// Prints the cost of each of `tools`, which belong to `chosen`. If that is the global surface,
/// also prints the total for each composite and agent.
pub(super) async fn print(
    app: &App,
    weave: &Weave,
    chosen: &Surface,
    tools: &[Definition],
) -> Result<()> {
    let (name, cost) = (app.surface_id(chosen.composite.as_deref()).route(), Cost::of(tools));
    let budget = match &chosen.composite {
        Some(name) => weave.composites().get(name).await?.budget(),
        None => None,
    };
    let mut rows = if name.is_none() { others(weave, chosen).await? } else { Vec::new() };
    rows.insert(0, Row { name: name.unwrap_or(ALL_SERVICES.into()), cost: cost.clone(), budget });
    rows.sort_by_key(|row| Reverse(row.cost.tokens));
    for Row { name, cost, budget } in &rows {
        let over = budget.filter(|&budget| cost.tokens > budget);
        let over =
            over.map(|budget| format!("{} tokens are over its budget of {budget}", cost.tokens));
        for warning in over.into_iter().chain(cost.beyond_clients()) {
            print_diagnostic(Severity::Warning, &format!("{name}: {warning}"));
        }
    }
    app.output.print(json(&cost, &rows), || text(&cost, &rows))
}

async fn others(weave: &Weave, chosen: &Surface) -> Result<Vec<Row>> {
    let (composites, mut surfaces) = (weave.composites(), Vec::new());
    for agent in weave.agents().await? {
        let surface =
            weave.surfaces(chosen.manage).provider(&SurfaceId::Agent(agent.clone())).await?;
        surfaces.push((format!("agents/{agent}"), surface, None));
    }
    for manifest in composites.list().await? {
        let name = manifest.name();
        let surface =
            weave.surfaces(chosen.manage).provider(&SurfaceId::Composite(name.to_owned())).await?;
        surfaces.push((format!("composites/{name}"), surface, manifest.budget()));
    }
    let mut rows = Vec::new();
    for (name, surface, budget) in surfaces {
        surface.ready(Freshness::Live).await;
        rows.push(Row { name, cost: cost_of(&*surface), budget });
    }
    Ok(rows)
}

fn cost_of(surface: &dyn Provider) -> Cost {
    let catalog = surface.catalog().borrow().clone();
    Cost::of(catalog.list(ListKind::Tools))
}

fn json(cost: &Cost, rows: &[Row]) -> Object {
    let tool = |(tool, tokens): &(Definition, usize)| {
        Json::from(&tool.body().clone().with("tokens", json!(tokens).into()))
    };
    let surface = |Row { name, cost, budget }: &Row| {
        Json::from(
            json!({"name": name, "tools": cost.tools.len(), "tokens": cost.tokens, "budget": budget, "warnings": cost.beyond_clients()}),
        )
    };
    Object::new()
        .with("tools", cost.tools.iter().map(tool).collect())
        .with("tokens", json!(cost.tokens).into())
        .with("tokenizer", Json::string(Cost::TOKENIZER))
        .with("surfaces", rows.iter().map(surface).collect())
}

fn text(cost: &Cost, rows: &[Row]) -> Styled {
    let tools = cost.tools.iter().map(|(tool, tokens)| [format!("{tokens:>6}"), tool.key().into()]);
    let surfaces = rows.iter().map(|Row { name, cost, budget }| {
        let budget = budget.map_or("-".into(), |budget| budget.to_string());
        [format!("{:>6}", cost.tokens), name.clone(), cost.tools.len().to_string(), budget]
    });
    let tools = table(["TOKENS", "TOOL"], tools);
    let head = ["TOKENS", "SURFACE", "TOOLS", "BUDGET"];
    let surfaces = table(head, surfaces);
    if cost.tools.is_empty() { surfaces } else { tools + "\n" + surfaces }
}
