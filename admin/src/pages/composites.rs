//! The composites, and picking the tools of one against its budget.

use axum::Json;
use maud::{Markup, html};
use mcpweave_registry_core::routing::served_name;
use serde_json::json;

use super::{
    layout::{COMPOSITES, Page, TOOLS},
    parts::{edit_buttons, tool_cell},
    tools::no_tools,
};
use crate::{
    api::{
        common::{Name, PAGE_SIZE, Params},
        composites::{Composite, CompositeSummary, get_composite, list_composites},
        scope::{COMPOSITE, GLOBAL, InScope},
        tools::{Tool, ToolFilter, list_tools},
    },
    failure::Result,
    html::{
        Action, Address, Field, Form, NAME_FIELD, Tone, badge, card, count, empty, notice, number,
        prose, table,
    },
    state::App,
};

pub(super) async fn list_page(app: App) -> Result<Markup> {
    let Json(all) = list_composites(app.clone()).await?;
    let form = Form::new("POST", Address::api("/composites")).then(COMPOSITES.address().at(NAME_FIELD)).with_fields("create", html! {
        div.columns {
            (Field { placeholder: "analyst", ..Field::required("name", "Name") })
            (Field { kind: Some("number"), placeholder: "8000", ..Field::new("budget", "Budget in tokens") })
        }
        (Field::new("description", "What it is for"))
    }, html! { button.primary { "Create" } });
    let rows = html! {
        @for composite in &all.composites {
            tr {
                td.main {
                    a.name href=(COMPOSITES.address().at(&composite.name)) { (composite.name) }
                    @if let Some(description) = &composite.description { p.summary { (description) } }
                }
                td.number.optional { (number(composite.tools)) }
                td.cost { (cost(composite)) }
            }
        }
    };
    let content = html! {
        div.card {
            @if all.composites.is_empty() {
                (empty("No composites yet", "With fewer tools in its context, a model chooses better and costs less.", html! {}))
            } @else {
                (table("Composites", &["Composite", "Tools.number.optional", "Cost"], rows))
            }
        }
        @if app.check_writable().is_ok() { (card("New composite", html! {}, html! { div.body { (form) } })) }
    };
    Page::of(COMPOSITES, "A composite serves an agent only the tools that you pick.")
        .live(true)
        .render(&app, content)
        .await
}

fn cost(&CompositeSummary { tokens, budget, .. }: &CompositeSummary) -> Markup {
    let excess = budget.and_then(|budget| tokens.checked_sub(budget)).filter(|&it| it > 0);
    html! {
        p.row {
            span { strong { (number(tokens)) } @if let Some(budget) = budget { " of " (number(budget)) } " tokens" }
            @if let Some(excess) = excess { (badge(Tone::Bad, format!("{} over budget", number(excess)))) }
        }
        @if let Some(budget) = budget {
            progress.over[excess.is_some()] value=(tokens.min(budget)) max=(budget) aria-label="Share of the budget" {}
        }
    }
}

pub(super) async fn picker_page(
    app: App,
    Name(name): Name,
    Params(filter): Params<ToolFilter>,
) -> Result<Markup> {
    let Json(composite) = get_composite(app.clone(), Name(name.clone())).await?;
    let global = InScope::named(GLOBAL);
    let Json(tools) =
        list_tools(app.clone(), Params(global.clone()), Params(filter.clone())).await?;
    let (page, api) = (COMPOSITES.address().at(&name), Address::api("/composites").at(&name));
    let (summary, is_writable) = (&composite.summary, app.check_writable().is_ok());
    let budget = summary.budget.map(|it| it.to_string()).unwrap_or_default();
    let budget = Form::new("PATCH", api.clone()).sending(json!({"previous": summary.budget})).saying("Saved the budget.").with_fields(
        "budget",
        html! { (Field { kind: Some("number"), value: &budget, ..Field::new("budget", "Budget in tokens") }) },
        html! { button { "Save the budget" } },
    );
    let available = global.surface(&app).await?.list().await?;
    let is_gone =
        |service: &str, tool: &str| available.get(&served_name(Some(service), tool)).is_none();
    let served = TOOLS.address().with("scope", Some(format!("{COMPOSITE}{name}")));
    let content = html! {
        div.picker {
            aside.card.body.fields aria-label="Cost" {
                div #total .cost role="status" { (cost(summary)) }
                p.hint { "That is for " a href=(served) { (count(summary.tools, "tool")) } ", with its workflows and management tools. A tick takes effect at once." }
                @if is_writable { details { summary { "Change the budget" } (budget) } }
            }
            div.stack {
                @for (service, tool) in composite.parsed.picks().filter(|it| is_gone(it.0, it.1)).take(PAGE_SIZE) {
                    (notice(Tone::Warning, html! {
                        p { (prose(&format!("`{tool}` is picked, but `{service}` does not serve it now."))) }
                        div.row {
                            (Form::new("PUT", api.at("tools"))
                                .sending(json!({"service": service, "tool": tool, "picked": false}))
                                .asking(format!("Take `{tool}` out, with any settings that it has here?"))
                                .button(Action::InRow("Take out", &format!("{tool} of {service}"))))
                        }
                    }))
                }
                @if tools.total > 0 { (filter.controls(&tools)) }
                div.card {
                    @if tools.tools.is_empty() {
                        (no_tools(&tools))
                    } @else {
                        (table("Tools to pick", &["Picked.actions", "Tool", "Tokens.number"], html! {
                            @for tool in &tools.tools {
                                tr { td { (tick(&composite, tool, &api)) } (tool_cell(tool, &global)) td.number { (number(tool.tokens)) } }
                            }
                        }))
                    }
                    (filter.pager(page.clone(), &tools))
                }
            }
        }
    };
    let actions = html! {
        @if is_writable {
            a.button href=(page.at("edit")) { "Edit the manifest" }
            (Form::new("DELETE", api)
                .asking(format!("Delete the composite `{name}`? Tokens and grants lose it too. This cannot be undone."))
                .saying(format!("Deleted `{name}`."))
                .then(COMPOSITES.address())
                .button(Action::Danger("Delete")))
        }
    };
    Page::within(COMPOSITES, &name, summary.description.as_deref().unwrap_or_default())
        .actions(actions)
        .live(true)
        .render(&app, content)
        .await
}

fn tick(composite: &Composite, tool: &Tool, api: &Address) -> Markup {
    let (Some(service), Some(own_name)) = (&tool.service, &tool.own_name) else { return html! {} };
    let is_picked = composite.parsed.selects(service, own_name);
    let question = || {
        format!(
            "`{}` has settings of its own here, such as an alias or fixed arguments. Take it out, and delete those?",
            tool.name
        )
    };
    Form::new("PUT", api.at("tools"))
        .sending(json!({"service": service, "tool": own_name, "picked": !is_picked}))
        .asking(composite.parsed.customizes(service, own_name).then(question))
        .button(Action::Tick(is_picked, &tool.name))
}

pub(super) async fn edit_page(app: App, Name(name): Name) -> Result<Markup> {
    let Json(composite) = get_composite(app.clone(), Name(name.clone())).await?;
    let (back, text) = (COMPOSITES.address().at(&name), format!("{:#}", composite.manifest));
    let manifest = Field {
        hint: "JSON or YAML. An item with `********` keeps its secrets if you leave that item as it is.",
        value: &text,
        rows: 20,
        ..Field::required("manifest", "Manifest")
    };
    let form = Form::new("PUT", Address::api("/composites").at(&name))
        .sending(json!({"version": composite.version}))
        .saying(format!("Saved `{name}`."))
        .then(back.clone())
        .with_fields("edit", html! { (manifest) }, edit_buttons(&back));
    let lead = "Here you can also give it a prompt, workflows, aliases and fixed arguments.";
    Page::within(COMPOSITES, &format!("Edit {name}"), lead)
        .render(&app, html! { div.card.body { (form) } })
        .await
}
